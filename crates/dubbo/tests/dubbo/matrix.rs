//! Every kind of value, typed and generic, on both releases, both protocols and both layouts of the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use towline_dubbo::java::{self, BigDecimal, BigInteger, Bytes, Date, LocalDate, LocalDateTime, Object, Set};
use towline_dubbo::{Arguments, Client, ErrorKind, Fault, FaultKind, Layout, Outcome, Service, Settings};
use towline_testbed::dubbo::{ORDERS, Provider, Release, VALUES};
use towline_testbed::{PATIENCE, ZooKeeper};

const TEXTS: [&str; 5] = ["", "plain", "Zoë 张三 Привет مرحبا नमस्ते", "😀 𝄞 \0 \u{ffff}", "\"\\\n"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "towline.Status", rename_all = "UPPERCASE")]
enum Status {
    New,
    Paid,
    Shipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "towline.Order")]
struct Order {
    id: i64,
    status: Status,
    placed: Option<Date>,
    total: BigDecimal,
    customer: Option<Customer>,
    lines: Vec<Line>,
    notes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "towline.Customer")]
struct Customer {
    name: String,
    regular: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "towline.Line")]
struct Line {
    article: String,
    quantity: i32,
    price: BigDecimal,
}

/// `Order.sample()`, whose two lines are one object in Java.
fn sample() -> Order {
    Order {
        id: 7,
        status: Status::Paid,
        placed: Some(Date("2023-11-14T22:13:20.123Z".into())),
        total: BigDecimal("39.80".into()),
        customer: Some(Customer { name: "Zoë 张 😀".into(), regular: true }),
        lines: vec![Line { article: "rope".into(), quantity: 2, price: BigDecimal("9.95".into()) }; 2],
        notes: [("gate".into(), "B".into())].into(),
    }
}

/// How Java prints the sample, which shows that it has understood each field.
const DESCRIPTION: &str =
    "[7, PAID, 1700000000123, 39.80, [Zoë 张 😀, true], [[rope, 2, 9.95], [rope, 2, 9.95]], {gate=B}]";

struct Cell {
    name: &'static str,
    provider: &'static Provider,
    values: Service,
    orders: Service,
    extras: Service,
}

impl Cell {
    async fn open(name: &'static str, release: Release, scheme: &str, layout: Layout) -> Self {
        static REGISTERED: [OnceLock<(ZooKeeper, Provider)>; 2] = [const { OnceLock::new() }; 2];
        let (zookeeper, provider) = REGISTERED[release as usize].get_or_init(|| {
            let zookeeper = ZooKeeper::start();
            let provider = Provider::builder(release, "matrix").extras().registry(&zookeeper.url("")).start();
            (zookeeper, provider)
        });
        let client = Client::builder().layout(layout).registry_timeout(PATIENCE);
        let client = client.connect(&zookeeper.url("")).await.unwrap();
        // Nothing but the kind of failure may keep an exception from being retried.
        let settings = Settings::new().timeout(PATIENCE).idempotent(true).retries(2);
        let open = |interface| client.service(interface).protocol(scheme).settings(settings.clone()).open();
        let (values, orders, extras) = tokio::try_join!(open(VALUES), open(ORDERS), open("towline.Extras")).unwrap();
        Self { name, provider, values, orders, extras }
    }

    async fn echoes<T>(&self, method: &str, values: impl IntoIterator<Item = T>)
    where
        T: Serialize + DeserializeOwned + PartialEq + Debug,
    {
        for value in values {
            let reply = self.values.request(method, (&value,)).send().await.unwrap_or_else(|error| panic!("{error}"));
            let echoed: T = reply.decode().unwrap_or_else(|fault| panic!("{fault} in {:?}", reply.to_json()));
            assert!(echoed == value, "{method} gave {:.200}", format!("{echoed:?}"));
        }
    }

    async fn json(&self, method: &str, array: &str) -> String {
        let reply = self.values.request_json(method, array).send().await;
        reply.unwrap_or_else(|error| panic!("{method}{array:.200}: {error}")).to_json().unwrap()
    }

    async fn primitives(&self) {
        let edges = [3, 4, 5, 11, 18, 31, 62].into_iter().flat_map(|bits| [1_i64 << bits, -1 << bits]);
        let edges: Vec<_> = edges.flat_map(|edge| [edge - 1, edge]).chain([0, 47, 48, i64::MIN, i64::MAX]).collect();
        self.echoes("echoBoolean", [true, false]).await;
        self.echoes("echoByte", [i8::MIN, 0, i8::MAX]).await;
        self.echoes("echoShort", [i16::MIN, i16::MAX]).await;
        self.echoes("echoInt", edges.iter().filter_map(|&edge| i32::try_from(edge).ok())).await;
        self.echoes("echoLong", edges).await;
        self.echoes("echoFloat", [0.1_f32, -3.0, f32::MAX]).await;
        self.echoes("echoDouble", [0.0, 1.0, -128.0, 32767.0, 12.25, 0.1 + 0.2, f64::MIN, f64::INFINITY]).await;
        self.echoes("echoChar", ['a', '张']).await;
        self.echoes("echoBoxed", [Some(7)]).await;
        assert_eq!(self.values.call::<i64>("add", (1, 1_i64 << 40)).await.unwrap(), (1 << 40) + 1);
    }

    async fn nulls(&self) {
        self.values.call::<()>("nothing", ()).await.unwrap();
        assert_eq!(self.values.call::<Option<String>>("none", ()).await.unwrap(), None);
        for (method, class) in [("echoBoxed", "java.lang.Integer"), ("echoOrder", "towline.Order")] {
            let null = Arguments::with_types(&[class], (None::<i32>,)).unwrap();
            assert_eq!(self.values.call::<Option<i32>>(method, null).await.unwrap(), None);
        }
        self.echoes("echoList", [vec![None, Some("a".to_owned())]]).await;
    }

    async fn text_and_bytes(&self) {
        self.echoes("echoText", TEXTS.map(String::from)).await;
        let lengths = [31, 32, 1023, 1024, 32_767, 32_768, 70_000];
        self.echoes("echoText", lengths.map(|length| "x".repeat(length) + "😀é")).await;
        self.echoes(
            "echoBytes",
            [0, 15, 16, 1024, 200_000].map(|n| Bytes((0..n).map(|n| n as u8).collect::<Vec<_>>())),
        )
        .await;
    }

    async fn dates_and_decimals(&self) {
        let text = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect::<Vec<_>>().into_iter();
        let dates = text(&["1969-12-31T23:59:59.999Z", "2024-02-29T08:30:00Z", "9999-12-31T23:59:59Z"]);
        self.echoes("echoDate", dates.map(Date)).await;
        let millis: i64 = self.values.call("millisOf", (Date("1970-01-01T08:00:01+08:00"),)).await.unwrap();
        assert_eq!(millis, 1000);
        self.echoes("echoDate", [Date(i64::MAX)]).await;
        self.echoes("echoLocalDate", text(&["2024-02-29"]).map(LocalDate)).await;
        self.echoes("echoLocalDateTime", text(&["2024-02-29T08:30:00.000000001"]).map(LocalDateTime)).await;
        self.echoes("echoDecimal", text(&["0.10", "-12345678901234567890.123456789", "1E+30"]).map(BigDecimal)).await;
        self.echoes("echoBigInteger", text(&["0", "-4294967296", &"9".repeat(100)]).map(BigInteger)).await;
        self.echoes("echoBigInteger", [i128::MIN]).await;
    }

    async fn library_classes(&self) {
        macro_rules! check {
            ($($wrapper:ident as $class:literal: $text:literal,)*) => {$(
                self.echoes("echoObject", [Object(java::$wrapper($text.to_owned()))]).await;
                let array = json!([{ "class": $class, "value": $text }]).to_string();
                assert_eq!(self.json("echoObject", &array).await, json!($text).to_string());
            )*
                let described = "[2024-02-29T08:30:00.250Z, 1969-12-31T23:59:59.000000001Z, 08:30:01, \
                    2024-02-29T08:30-03:30, 2024-02-29T08:30+08:00[Asia/Shanghai], PT-1H-30M-0.5S, \
                    f23e4567-e89b-12d3-a456-426614174000]";
                let array = json!([$($text),*]).to_string();
                let typed = self.extras.request("describe", ($(java::$wrapper($text),)*));
                for call in [typed, self.extras.request_json("describe", &array)] {
                    assert_eq!(call.send().await.unwrap().decode::<&str>().unwrap(), described);
                }
            };
        }
        check! {
            Timestamp as "java.sql.Timestamp": "2024-02-29T08:30:00.25Z",
            Instant as "java.time.Instant": "1969-12-31T23:59:59.000000001Z",
            LocalTime as "java.time.LocalTime": "08:30:01",
            OffsetDateTime as "java.time.OffsetDateTime": "2024-02-29T08:30:00-03:30",
            ZonedDateTime as "java.time.ZonedDateTime": "2024-02-29T08:30:00+08:00[Asia/Shanghai]",
            Duration as "java.time.Duration": "-PT1H30M0.5S",
            Uuid as "java.util.UUID": "f23e4567-e89b-12d3-a456-426614174000",
        }
    }

    async fn collections(&self) {
        self.echoes("echoList", [vec![], TEXTS.map(String::from).to_vec()]).await;
        self.echoes("echoLongs", [(0..1000).collect::<Vec<i64>>()]).await;
        self.echoes("echoSet", [Set(BTreeSet::from(TEXTS.map(String::from)))]).await;
        self.echoes("echoMap", [BTreeMap::new(), BTreeMap::from([("张".to_owned(), 1)])]).await;
        self.echoes("echoNumberedMap", [BTreeMap::from([(1, "one".to_owned())])]).await;
        let ints = Arguments::with_types(&["int[]"], ([1, -2],)).unwrap();
        assert_eq!(self.values.call::<Vec<i32>>("echoInts", ints).await.unwrap(), [1, -2]);
    }

    async fn beans_and_enums(&self) {
        self.echoes("echoStatus", [Status::New, Status::Shipped]).await;
        assert_eq!(self.values.call::<Order>("sampleOrder", ()).await.unwrap(), sample());
        assert_eq!(self.values.call::<String>("describeOrder", (sample(),)).await.unwrap(), DESCRIPTION);
        let bare = Order { placed: None, customer: None, lines: Vec::new(), ..sample() };
        self.echoes("echoOrders", [vec![sample(), bare, sample()]]).await;
    }

    async fn overloads(&self) {
        let values = &self.values;
        let results: [String; 6] = [
            values.call("overloaded", ()).await.unwrap(),
            values.call("overloaded", (1,)).await.unwrap(),
            values.call("overloaded", (1_i64,)).await.unwrap(),
            values.call("overloaded", ("1",)).await.unwrap(),
            values.call("overloaded", (sample(),)).await.unwrap(),
            values.call("overloaded", ("a", 1)).await.unwrap(),
        ];
        assert_eq!(results, ["none", "int 1", "long 1", "String 1", "Order 7", "String,int a 1"]);
        for (method, array, result) in [
            ("overloaded()", "[]", "none"),
            ("overloaded(int)", "[1]", "int 1"),
            ("overloaded(long)", "[1]", "long 1"),
            ("overloaded(towline.Order)", r#"[{"id": 7}]"#, "Order 7"),
            ("overloaded", r#"["a", 1]"#, "String,int a 1"),
        ] {
            assert_eq!(self.json(method, array).await, format!("{result:?}"));
        }
    }

    async fn generic_values(&self) {
        for (method, value) in [
            ("echoBoolean", "true"),
            ("echoByte", "-128"),
            ("echoShort", "32767"),
            ("echoInt", "-2147483648"),
            ("echoLong", "9223372036854775807"),
            ("echoFloat", "0.1"),
            ("echoDouble", "0.30000000000000004"),
            ("echoDouble", r#""NaN""#),
            ("echoChar", r#""张""#),
            ("echoBoxed", "null"),
            ("echoBytes", r#""AAH/""#),
            ("echoDate", r#""2024-02-29T08:30:00.25Z""#),
            ("echoLocalDate", r#""2024-02-29""#),
            ("echoLocalDateTime", r#""2024-02-29T08:30:01""#),
            ("echoDecimal", "-12345678901234567890.1234567890"),
            ("echoBigInteger", "123456789012345678901234567890"),
            ("echoInts", "[1,-2]"),
            ("echoList", r#"["a",null]"#),
            ("echoLongs", "[1,9007199254740993]"),
            ("echoSet", r#"["a"]"#),
            ("echoMap", r#"{"张":1}"#),
            ("echoNumberedMap", r#"{"1":"one"}"#),
            ("echoStatus", r#""PAID""#),
            ("echoObject", r#"[{"a":[1.5,0.10,100000000000000000000]}]"#),
        ] {
            assert_eq!(self.json(method, &format!("[{value}]")).await, value, "{method}");
        }
        for text in TEXTS {
            assert_eq!(self.json("echoText", &json!([text]).to_string()).await, json!(text).to_string());
        }
        assert_eq!([self.json("nothing", "[]").await, self.json("none", "[]").await], ["null", "null"]);
    }

    async fn generic_beans(&self) {
        let reply = self.values.request_json("sampleOrder", "[]").send().await.unwrap();
        assert_eq!(reply.decode::<Order>().unwrap(), sample());
        let order = reply.to_json().unwrap();
        for part in [r#""total":39.80"#, r#""placed":"2023-11-14T22:13:20.123Z""#, r#""status":"PAID""#] {
            assert!(order.contains(part), "{order}");
        }
        let order = r#"[{
            "id": 7, "status": "PAID", "placed": 1700000000123, "total": 39.80, "notes": {"gate": "B"},
            "customer": {"name": "Zoë 张 😀", "regular": true},
            "lines": [{"article": "rope", "quantity": 2, "price": 9.95}, {"article": "rope", "quantity": 2, "price": "9.95"}]
        }]"#;
        assert_eq!(self.json("describeOrder", order).await, json!(DESCRIPTION).to_string());
    }

    async fn a_result_that_java_cannot_write(&self) {
        let error = self.extras.call::<()>("unserializable", ()).await.unwrap_err();
        let kind = error.fault().map(Fault::kind);
        let outcome = if self.name.starts_with("v3_3_tri") { Outcome::MaybeRun } else { Outcome::Ran };
        assert_eq!(
            (kind, error.outcome(), error.attempts().len()),
            (Some(FaultKind::BadResult), outcome, 1),
            "{error}"
        );
    }

    async fn exceptions(&self) {
        let message = "no: 张 😀 100%+\nand a second line";
        for (kind, class) in [
            ("declared", "towline.OrderException"),
            ("standard", "java.lang.IllegalArgumentException"),
            ("caused", "java.lang.IllegalStateException"),
            ("undeclared", "org.yaml.snakeyaml.error.YAMLException"),
        ] {
            let [typed_id, generic_id] = ["typed", "generic"].map(|style| format!("{} {style} {kind}", self.name));
            let array = json!([generic_id, kind, message]).to_string();
            let typed = self.orders.request("fail", (&typed_id, kind, message));
            for (id, call) in [(&typed_id, typed), (&generic_id, self.orders.request_json("fail", &array))] {
                let error = call.send().await.unwrap_err();
                assert_eq!((self.provider.attempts()[id], self.provider.runs()[id]), (1, 1));
                // Dubbo 3.3 will not write the cause, an `ArithmeticException`, and on Triple it then tells nothing.
                if id.starts_with("v3_3_tri") && id.ends_with("typed caused") {
                    assert_eq!(error.fault().map(Fault::kind), Some(FaultKind::BadResult), "{error}");
                    continue;
                }
                assert_eq!((error.kind(), error.outcome()), (ErrorKind::Exception, Outcome::Ran), "{error}");
                let exception = error.exception().unwrap();
                assert_eq!((exception.class(), exception.message()), (class, Some(message)));
            }
        }
    }
}

macro_rules! matrix {
    ($($name:ident: $release:ident, $scheme:literal, $layout:ident;)*) => {$(
        #[tokio::test]
        async fn $name() {
            let cell = Cell::open(stringify!($name), Release::$release, $scheme, Layout::$layout).await;
            cell.primitives().await;
            cell.nulls().await;
            cell.text_and_bytes().await;
            cell.dates_and_decimals().await;
            cell.library_classes().await;
            cell.collections().await;
            cell.beans_and_enums().await;
            cell.overloads().await;
            cell.generic_values().await;
            cell.generic_beans().await;
            cell.exceptions().await;
            cell.a_result_that_java_cannot_write().await;
        }
    )*};
}

matrix! {
    v3_3_dubbo_by_interface: V3_3, "dubbo", Interface;
    v3_3_dubbo_by_application: V3_3, "dubbo", Application;
    v3_3_tri_by_interface: V3_3, "tri", Interface;
    v3_3_tri_by_application: V3_3, "tri", Application;
    v3_2_dubbo_by_interface: V3_2, "dubbo", Interface;
    v3_2_dubbo_by_application: V3_2, "dubbo", Application;
    v3_2_tri_by_interface: V3_2, "tri", Interface;
    v3_2_tri_by_application: V3_2, "tri", Application;
}
