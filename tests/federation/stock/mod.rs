//! Links to ActiveMQ Classic and Artemis as they come. The far broker is the stock one, and the near one is Towline.

/// Makes a test for each stock broker out of each `async fn(Kind)`.
macro_rules! on_stock_brokers {
    ($($test:ident),* $(,)?) => { on_brokers!([classic: Classic, artemis: Artemis] $($test),*); };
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

mod acknowledgements;
mod connecting;
mod messages;
mod queues;
mod storms;
mod topics;
