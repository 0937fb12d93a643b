//! One suite over both protocols and both releases: what travels with a call, and how each failure is classed.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde::Deserialize;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use towline_dubbo::cluster::Ejection;
use towline_dubbo::java::Date;
use towline_dubbo::{Arguments, Call, Client, Error, ErrorKind, FaultKind, IntoArguments, Outcome, Service, Settings};
use towline_testbed::dubbo::{ORDERS, Provider, Release, VALUES};
use towline_testbed::{PATIENCE, Port, Proxy};

use FaultKind::{BadArgument, BadResult, Denied, Overloaded, TooLarge, Unavailable, UnknownMethod, UnknownService};
use Outcome::{MaybeRun, NotRun, Ran};

/// A service whose calls make one attempt.
async fn open(url: &str, service: &str) -> Service {
    let settings = Settings::new().timeout(PATIENCE).retries(0);
    let client = Client::builder().application("tests").connect(url).await.unwrap();
    client.service(service).settings(settings).ejection(Ejection::never()).open().await.unwrap()
}

#[track_caller]
fn assert_fault(error: &Error, kind: FaultKind, outcome: Outcome, words: &str) {
    let fault = error.fault().unwrap_or_else(|| panic!("no fault in: {error}"));
    let message = fault.to_string();
    assert_eq!((fault.kind(), error.outcome()), (kind, outcome), "{error}");
    assert!(message.contains(words) && message.len() < 500 && !message.contains('\n'), "{message}");
}

/// Makes a call that would be retried if that could cure it, and gives its error.
async fn refused(call: Call<'_>) -> Error {
    let error = call.settings(Settings::new().retries(2).idempotent(true)).send().await.unwrap_err();
    assert!(error.attempts().len() <= 1, "{error}");
    error
}

/// For what the provider shows only through its files, or through its answers to calls.
async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, waiting).await.expect("it should have come about");
}

#[derive(Clone, Copy)]
struct Cell {
    release: Release,
    scheme: &'static str,
}

impl Cell {
    fn provider(self) -> &'static Provider {
        Provider::shared(self.release)
    }

    fn url(self) -> String {
        self.provider().url(self.scheme)
    }

    fn id(self, name: &str) -> String {
        format!("{} {name}", self.scheme)
    }

    /// A proxy before the provider, and `Orders` through it, connected.
    async fn proxied(self, options: &str) -> (&'static Proxy, Service) {
        let proxy = Box::leak(Box::new(Proxy::start(self.provider().address(self.scheme))));
        let orders = open(&format!("{}://{}{options}", self.scheme, proxy.address()), ORDERS).await;
        assert_eq!(proxy.connections(), 0);
        orders.call::<String>("who", ("",)).await.unwrap();
        (proxy, orders)
    }

    async fn attachments_and_the_deadline_travel(self) {
        let orders = open(&self.url(), ORDERS).await;
        let call = orders.request("attachments", ()).attach("traceId", "a b=c%").attach("plain", "");
        let reply = call.settings(Settings::new().timeout(Duration::from_secs(100))).send().await.unwrap();
        assert_eq!(reply.attachments().collect::<Vec<_>>(), [("served-by", "shared")]);
        let seen: BTreeMap<&str, &str> = reply.decode().unwrap();
        assert_eq!((seen["traceId"], seen["plain"]), ("a b=c%", ""));
        let remaining: u32 = seen["timeout-countdown"].rsplit(' ').next().unwrap().parse().unwrap();
        assert!((1..=100_000).contains(&remaining), "{seen:?}");

        let error = refused(orders.request("who", ("",)).attach("Version", "9")).await;
        assert_fault(&error, BadArgument, NotRun, "Dubbo's own");
        let long = "x".repeat(40_000);
        for (value, kind) in [("张", BadArgument), (long.as_str(), TooLarge)] {
            match orders.request("attachments", ()).attach("note", value).send().await {
                Ok(reply) if self.scheme == "dubbo" => {
                    assert_eq!(reply.decode::<BTreeMap<&str, String>>().unwrap()["note"], value)
                }
                result => assert_fault(&result.unwrap_err(), kind, NotRun, "tri://"),
            }
        }
        orders.request("who", ("",)).attach("note", &long[..29_000]).send().await.unwrap();
    }

    async fn group_version_and_token_choose_the_export(self) {
        for (options, export) in [
            ("", ""),
            ("?group=eu&version=2.0", "group=eu&version=2.0"),
            ("?group=locked&token=secret", "group=locked&token=secret"),
        ] {
            let orders = open(&(self.url() + options), ORDERS).await;
            assert_eq!(orders.call::<String>("export", ()).await.unwrap(), export);
        }
        let locked = open(&(self.url() + "?group=locked&token=guess"), ORDERS).await;
        if (self.release, self.scheme) == (Release::V3_2, "tri") {
            // Dubbo 3.2 never answers.
            let call = locked.request("export", ()).settings(Settings::new().timeout(Duration::from_millis(500)));
            return assert_eq!(call.send().await.unwrap_err().kind(), ErrorKind::TimedOut);
        }
        for call in [locked.request("export", ()), locked.request_json("export", "[]")] {
            let error = refused(call).await;
            assert_fault(&error, Denied, NotRun, "refuses the token");
            assert!(!error.to_string().contains("guess"));
        }
    }

    async fn what_does_not_exist_is_named(self) {
        let mut missing = vec![("no.Such", "does not export no.Such")];
        // Triple falls back to the default export.
        if self.scheme == "dubbo" {
            missing.push(("eu/towline.Orders:9", "does not export eu/towline.Orders:9"));
            missing.push(("us/towline.Orders", "only eu/towline.Orders:2.0, locked/towline.Orders, towline.Orders"));
        }
        for (name, words) in missing {
            let service = open(&self.url(), name).await;
            for call in [service.request("who", ("",)), service.request_json("who", r#"[""]"#)] {
                assert_fault(&refused(call).await, UnknownService, NotRun, words);
            }
        }
        let values = open(&self.url(), VALUES).await;
        for (call, words) in [
            (values.request("nope", (1,)), "no method towline.Values.nope(int)"),
            (values.request("nope", ()), "no method towline.Values.nope()"),
            (values.request("overloaded", (true,)), "no method towline.Values.overloaded(boolean)"),
            (values.request_json("nope", "[]"), "no method towline.Values.nope"),
            (values.request_json("echoInt(no.Such)", "[1]"), "no method towline.Values.echoInt(no.Such)"),
            (values.request("overloaded", Arguments::from_json("[1]").unwrap()), "is overloaded"),
        ] {
            assert_fault(&refused(call).await, UnknownMethod, NotRun, words);
        }
    }

    async fn wrong_arguments_fail_at_once(self) {
        let values = open(&self.url(), VALUES).await;
        // On Triple, Dubbo 3.2 does not tell where an exception was thrown.
        let unconverted = if (self.release, self.scheme) == (Release::V3_2, "tri") { MaybeRun } else { NotRun };
        for (call, outcome, words) in [
            (values.request_json("echoInt", r#"["a"]"#), unconverted, "NumberFormatException"),
            (values.request_json("echoInt", "[1, 2]"), NotRun, "another number"),
            (values.request_json("echoStatus", r#"["LOST"]"#), unconverted, "No enum constant"),
            (values.request_json("echoOrder", r#"[{"id": []}]"#), unconverted, "towline.Order.id"),
            (values.request_json("echoInt", "[[]]"), MaybeRun, "ClassCastException"),
            (values.request_json("echoInt(int)", "[2147483648]"), NotRun, "argument 1: expected int"),
            (values.request("echoDate", (Date("yesterday"),)), NotRun, "argument 1: expected a java.util.Date"),
            (values.request("echoText", (None::<&str>,)), NotRun, "Arguments::with_types"),
        ] {
            assert_fault(&refused(call).await, BadArgument, outcome, words);
        }
        // What the provider says of these differs, but none is retried. Each has a connection of its own, since Dubbo 3.3
        // may answer twice on Triple, and then close it.
        for (method, arguments) in [
            ("echoInt", Arguments::with_types(&["int"], ("a",))),
            ("echoInt", ().into_arguments()),
            ("echoInt", (1, 2).into_arguments()),
            ("echoDate", Arguments::from_json(r#"["yesterday"]"#)),
        ] {
            let error = refused(open(&self.url(), VALUES).await.request(method, arguments.unwrap())).await;
            assert!(matches!(error.fault().unwrap().kind(), BadArgument | UnknownMethod | BadResult), "{error}");
        }
        // Triple compares no types unless the method is overloaded.
        let cut_down = open(&self.url(), VALUES).await.call::<i32>("echoInt", ((1_i64 << 32) + 7,)).await;
        assert_eq!(cut_down.ok(), (self.scheme == "tri").then_some(7));
    }

    async fn results_that_do_not_arrive_have_run(self) {
        #[derive(Debug, Deserialize)]
        struct Mistyped {
            #[serde(rename = "lines")]
            _lines: Vec<i32>,
        }
        let values = open(&self.url(), VALUES).await;
        let error = values.call::<Mistyped>("sampleOrder", ()).await.unwrap_err();
        assert_fault(&error, BadResult, Ran, "expected i32, found map, at .lines[0]");
        assert_fault(&refused(values.request("repeat", ("0123456789", 900_000))).await, TooLarge, Ran, "payload limit");
    }

    async fn the_payload_limit_fails_one_call(self) {
        let values = open(&(self.url() + "?payload=100000"), VALUES).await;
        let calls = [100_000, 1, 99_000].map(|times| values.call::<String>("repeat", ("x", times)));
        let [large, small, fitting] = join_all(calls).await.try_into().unwrap();
        assert_fault(&large.unwrap_err(), TooLarge, Ran, "the payload limit is 100000");
        assert_eq!((small.unwrap().len(), fitting.unwrap().len()), (1, 99_000));
        let error = refused(values.request("echoText", ("x".repeat(100_000),))).await;
        assert_fault(&error, TooLarge, NotRun, "the payload limit is 100000");

        let text = "张".repeat(2_500_000);
        assert!(open(&self.url(), VALUES).await.call::<String>("echoText", (&text,)).await.unwrap() == text);
    }

    async fn a_lost_connection_is_opened_again(self) {
        let (proxy, orders) = self.proxied("").await;
        let id = self.id("cut");
        let cutting = async {
            until(async || self.provider().runs().contains_key(&id)).await;
            proxy.cut();
        };
        let (result, ()) = tokio::join!(orders.call::<String>("sleep", (&id, 60_000)), cutting);
        assert_fault(&result.unwrap_err(), Unavailable, MaybeRun, "the connection was lost");
        // No call asks for it.
        spawn_blocking(|| proxy.await_connections(2)).await.unwrap();
        orders.call::<String>("who", ("",)).await.unwrap();
        drop(orders);
        spawn_blocking(|| proxy.await_disconnection()).await.unwrap();
    }

    async fn heartbeats_find_a_silent_peer(self) {
        let (proxy, orders) = self.proxied("?heartbeat=1000").await;
        orders.call::<String>("sleep", (self.id("slow"), 4500)).await.unwrap();
        assert_eq!(proxy.connections(), 1);
        proxy.black_hole();
        assert_eq!(orders.call::<String>("who", ("",)).await.unwrap_err().outcome(), MaybeRun);
        spawn_blocking(|| proxy.await_connections(2)).await.unwrap();
    }

    async fn cancelled_calls_leave_the_others_alone(self) {
        let (proxy, orders) = self.proxied("").await;
        for round in 0..3 {
            let id = self.id(&format!("cancelled {round}"));
            let calls = join_all((0..100).map(|_| orders.call::<String>("sleep", (&id, 500))));
            tokio::select! {
                biased;
                () = until(async || self.provider().runs().get(&id) == Some(&100)) => {}
                results = calls => assert!(results.iter().all(Result::is_ok)),
            }
            orders.call::<String>("sleep", ("after", 500)).await.unwrap();
        }
        let hasty = orders.request("sleep", ("late", 60_000)).settings(Settings::new().timeout(Duration::from_secs(1)));
        let error = hasty.send().await.unwrap_err();
        assert_eq!((error.kind(), error.outcome(), proxy.connections()), (ErrorKind::TimedOut, MaybeRun, 1));
    }
}

macro_rules! suite {
    ($($test:ident)*) => {
        suite!(@v3_3_dubbo V3_3 "dubbo" $($test)*);
        suite!(@v3_3_tri V3_3 "tri" $($test)*);
        suite!(@v3_2_dubbo V3_2 "dubbo" $($test)*);
        suite!(@v3_2_tri V3_2 "tri" $($test)*);
    };
    (@$name:ident $release:ident $scheme:literal $($test:ident)*) => {
        mod $name {$(
            #[tokio::test]
            async fn $test() {
                super::Cell { release: super::Release::$release, scheme: $scheme }.$test().await;
            }
        )*}
    };
}

suite! {
    attachments_and_the_deadline_travel
    group_version_and_token_choose_the_export
    what_does_not_exist_is_named
    wrong_arguments_fail_at_once
    results_that_do_not_arrive_have_run
    the_payload_limit_fails_one_call
    a_lost_connection_is_opened_again
    heartbeats_find_a_silent_peer
    cancelled_calls_leave_the_others_alone
}

async fn limits_refuse_calls_unrun(provider: &Provider, release: Release, scheme: &str) {
    let url = provider.url(scheme);
    let slow = open(&url, "slow/towline.Orders").await;
    // It spends the allowance, unless the other protocol has.
    slow.call::<String>("who", ("",)).await.ok();
    for call in [slow.request("who", ("",)), slow.request_json("who", r#"[""]"#)] {
        assert_fault(&call.send().await.unwrap_err(), Overloaded, NotRun, "tps");
    }

    // On Triple, Dubbo 3.2 shows a full pool by a reset that a proxy could also send after the method has run.
    let is_vague = (release, scheme) == (Release::V3_2, "tri");
    for (service, words, is_vague) in
        [("narrow/towline.Orders", "executes", false), (ORDERS, "thread pool is full", is_vague)]
    {
        let (orders, mut calls) = (&open(&url, service).await, FuturesUnordered::new());
        provider.stall();
        let (id, result) = loop {
            let id = format!("{scheme} {words} {}", calls.len());
            calls.push(async move { (id.clone(), orders.call::<String>("place", (id,)).await) });
            if let Ok(first_to_end) = timeout(Duration::from_millis(5), calls.next()).await {
                break first_to_end.unwrap();
            }
        };
        provider.resume();
        let (kind, outcome) = if is_vague { (FaultKind::Provider, MaybeRun) } else { (Overloaded, NotRun) };
        assert_fault(&result.unwrap_err(), kind, outcome, words);
        // Dubbo 3.2 leaves some of the calls that it has no thread for unanswered.
        timeout(Duration::from_secs(3), calls.count()).await.ok();
        assert!(!provider.runs().contains_key(&id));
    }
}

/// The call in flight is answered, and on `dubbo://` no other is left in doubt.
async fn outlast_a_shutdown(provider: &Provider, release: Release, scheme: &str) {
    let orders = open(&provider.url(scheme), ORDERS).await;
    let others = async {
        until(async || match orders.call::<String>("who", ("",)).await {
            Ok(_) => false,
            // Dubbo stops serving Triple before it sends its GOAWAY. Only the registry warns in time.
            Err(error) if scheme == "tri" && error.outcome() == MaybeRun => false,
            Err(error) => {
                assert_fault(&error, Unavailable, NotRun, "");
                true
            }
        })
        .await;
    };
    let (last, ()) = tokio::join!(orders.call::<String>("sleep", (format!("last {scheme}"), 1500)), others);
    match last {
        // Dubbo 3.3 sometimes closes the connection with no answer.
        Err(error) if (release, scheme) == (Release::V3_3, "tri") => {
            assert_fault(&error, Unavailable, MaybeRun, "the connection was lost");
        }
        last => assert_eq!(last.unwrap(), "own"),
    }
}

/// One provider serves for all that needs it stalled or stopped.
async fn overload_and_shutdown(release: Release) {
    let provider = Provider::builder(release, "own").export("").export("group=narrow&executes=1");
    let provider = Arc::new(provider.export("group=slow&tps=1&tps.interval=600000").start());
    limits_refuse_calls_unrun(&provider, release, "dubbo").await;
    limits_refuse_calls_unrun(&provider, release, "tri").await;

    let stopping = async {
        until(async || provider.runs().keys().filter(|id| id.starts_with("last")).count() == 2).await;
        let provider = Arc::clone(&provider);
        spawn_blocking(move || provider.stop()).await.unwrap();
    };
    tokio::join!(
        outlast_a_shutdown(&provider, release, "dubbo"),
        outlast_a_shutdown(&provider, release, "tri"),
        stopping
    );
}

#[tokio::test]
async fn v3_3_overload_and_shutdown() {
    overload_and_shutdown(Release::V3_3).await;
}

#[tokio::test]
async fn v3_2_overload_and_shutdown() {
    overload_and_shutdown(Release::V3_2).await;
}

#[tokio::test]
async fn a_peer_that_is_no_provider_is_named() {
    let closed = Port::reserve();
    for (scheme, outcome) in [("dubbo", MaybeRun), ("tri", NotRun)] {
        let orders = open(&format!("{scheme}://{}", closed.address()), ORDERS).await;
        assert_fault(&orders.call::<()>("who", ()).await.unwrap_err(), Unavailable, NotRun, "cannot connect");

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let orders = open(&format!("{scheme}://{}", listener.local_addr().unwrap()), ORDERS).await;
        let web_server = spawn_blocking(move || {
            let (mut socket, _) = listener.accept().unwrap();
            socket.read_exact(&mut [0; 16]).unwrap();
            socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
            socket
        });
        let error = orders.call::<()>("who", ()).await.unwrap_err();
        assert_fault(&error, Unavailable, outcome, &format!("does not speak {scheme}://"));
        web_server.await.unwrap();
    }
}

#[tokio::test]
async fn after_a_goaway_new_calls_take_a_new_connection() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let orders = open(&format!("tri://{}", listener.local_addr().unwrap()), ORDERS).await;
    let (announce_second, second_is_open) = oneshot::channel();
    tokio::spawn(async move {
        let accept = async || h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
        let mut first = accept().await;
        let held = first.accept().await.unwrap().unwrap().1;
        first.graceful_shutdown();
        tokio::spawn(async move { assert!(first.accept().await.is_none()) });

        let mut second = accept().await;
        announce_second.send(()).unwrap();
        answer(second.accept().await.unwrap().unwrap().1, 2);
        answer(held, 1);
        second.accept().await;
    });
    let later = async {
        second_is_open.await.unwrap();
        orders.call::<i32>("who", ()).await
    };
    assert_eq!(tokio::try_join!(orders.call::<i32>("who", ()), later).unwrap(), (1, 2));
}

#[tokio::test]
async fn a_refusal_that_may_follow_the_method_leaves_the_outcome_unknown() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let orders = open(&format!("tri://{}", listener.local_addr().unwrap()), ORDERS).await;
    tokio::spawn(async move {
        let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
        let forbidden = http::Response::builder().header("grpc-status", 7).header("grpc-message", "No provider");
        let (_request, mut stream) = connection.accept().await.unwrap().unwrap();
        stream.send_response(forbidden.body(()).unwrap(), true).unwrap();

        let (_request, mut stream) = connection.accept().await.unwrap().unwrap();
        let mut body = stream.send_response(http::Response::new(()), false).unwrap();
        // A reset discards whatever has not been written, and the head goes out no later than this ping.
        let mut pings = connection.ping_pong().unwrap();
        tokio::spawn(async move { connection.accept().await.map(drop) });
        pings.ping(h2::Ping::opaque()).await.unwrap();
        body.send_reset(h2::Reason::REFUSED_STREAM);
    });
    assert_fault(&orders.call::<()>("who", ()).await.unwrap_err(), Denied, MaybeRun, "No provider");
    assert_fault(&orders.call::<()>("who", ()).await.unwrap_err(), FaultKind::Provider, MaybeRun, "reset the call");
}

fn answer(mut stream: h2::server::SendResponse<Bytes>, number: u8) {
    let mut body = stream.send_response(http::Response::new(()), false).unwrap();
    body.send_data([&b"\0\0\0\0\x0d\x0a\x08hessian4\x12\x01"[..], &[0x90 + number]].concat().into(), false).unwrap();
    body.send_trailers([("grpc-status".parse().unwrap(), 0.into())].into_iter().collect()).unwrap();
}
