//! Messages of every body and property type cross between this client and ActiveMQ's Java client.

use std::time::Duration;

use towline_client::{Body, Bytes, Message, Value};
use towline_testbed::{Broker, Kind, java};

use crate::support::*;

on_every_broker!(java_reads_what_rust_sends, rust_reads_what_java_sends);

const TEXT: &str = "Grüße \0 😀";
const HOUR: Duration = Duration::from_hours(1);

fn samples() -> [Message; 7] {
    let values: [(&str, Value); _] = [
        ("boolean", true.into()),
        ("byte", (-8_i8).into()),
        ("short", (-1_600_i16).into()),
        ("int", (-320_000_i32).into()),
        ("long", (-6_400_000_000_i64).into()),
        ("float", 1.5_f32.into()),
        ("double", (-2.25_f64).into()),
        ("string", "Grüße €".into()),
        ("longString", "x".repeat(10_000).into()),
        ("char", Value::Char('é' as u16)),
        ("bytes", vec![0, 1, 255].into()),
    ];
    let bodies = [
        ("empty", Body::Empty),
        ("text", Body::Text(TEXT.into())),
        ("long text", Body::Text("é".repeat(100_000))),
        ("bytes", Body::Bytes((0..=255).collect())),
        ("map", Body::Map(values.iter().map(|(name, value)| (name.to_string(), value.clone())).collect())),
        ("stream", Body::Stream(values.iter().map(|(_, value)| value.clone()).collect())),
        // ActiveMQ resets the object stream before it closes it, which adds the last byte.
        ("object", Body::Object(Bytes::from_static(b"\xAC\xED\x00\x05\x74\x00\x07towline\x79"))),
    ];
    bodies.map(|(name, body)| {
        let message = Message::new(body).with_jms_type(name).with_priority(7).with_time_to_live(HOUR);
        let message = message.with_correlation_id("order-7").with_reply_to("replies");
        let message = message.with_group("group-1").with_group_sequence(3);
        values[..9].iter().fold(message, |message, (name, value)| message.with_property(name, value.clone()))
    })
}

async fn java_reads_what_rust_sends(kind: Kind) {
    for compressed in [false, true] {
        let queue = unique();
        let producer = connect(kind).await.producer(&queue).await.unwrap();
        let samples = samples().map(|sample| if compressed { sample.compressed() } else { sample });
        producer.send_batch(samples).await.await.into_iter().for_each(Result::unwrap);
        java::check_samples(&Broker::shared(kind).url(), &queue);
    }
}

async fn rust_reads_what_java_sends(kind: Kind) {
    fn headers(message: &Message) -> impl PartialEq + std::fmt::Debug {
        let addressing = (message.correlation_id(), message.reply_to(), message.group(), message.group_sequence());
        (message.jms_type(), message.is_persistent(), message.priority(), addressing)
    }

    for compressed in [false, true] {
        let queue = unique();
        java::send_samples(&Broker::shared(kind).url(), &queue, compressed);
        let mut consumer = connect(kind).await.consumer(&queue).await.unwrap();
        for sample in samples() {
            let delivery = next(&mut consumer).await;
            assert_eq!(headers(&delivery), headers(&sample));
            assert_eq!(delivery.body().unwrap(), sample.body().unwrap());
            assert_eq!(delivery.expiration(), delivery.timestamp().map(|sent| sent + HOUR));
            for (name, value) in sample.properties().unwrap() {
                assert_eq!(delivery.property(&name), Some(value));
            }
        }
    }
}
