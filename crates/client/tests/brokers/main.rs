//! One suite, run against Towline, ActiveMQ Classic and Artemis.

/// Makes a test for each kind of broker out of each `async fn(Kind)`.
macro_rules! on_every_broker {
    ($($test:ident),* $(,)?) => { on_brokers!([towline: Towline, classic: Classic, artemis: Artemis] $($test),*); };
}

macro_rules! on_brokers {
    ($kinds:tt $($test:ident),* $(,)?) => { $(on_brokers!(@one $test $kinds);)* };
    (@one $test:ident [$($name:ident: $kind:ident),*]) => {
        mod $test {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $name() {
                super::$test(towline_testbed::Kind::$kind).await;
            }
        )*}
    };
}

mod acknowledging;
mod cluster;
mod examples;
mod failing_over;
mod java;
mod messaging;
mod security;
mod support;
mod transactions;
