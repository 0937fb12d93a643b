//! Classic can pass over an acknowledgement and still answer the prepare. The link must not store that batch.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use bytes::Buf;
use parking_lot::Mutex;
use towline_openwire::{AckKind, Command, Decoder, Encoder, Format, Frame, MessageAck, Options, Output, RemoveInfo};
use towline_testbed::{Broker, Kind};

use crate::rig::*;

/// As its policies for slow consumers do. The notice that they send can be overtaken by a vote.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_consumer_that_classic_removes_repeats_nothing() {
    let remove = |ack: &MessageAck| {
        let object_id = ack.consumer_id.clone().into();
        Frame::one_way(RemoveInfo { object_id, last_delivered_sequence_id: RemoveInfo::NONE_DELIVERED })
    };
    assert_eq!(cross_despite(20, "does not exist", in_a_shared_branch(remove)).await, 0);
}

/// Classic tells of the failure, but that notice too can be overtaken by the vote.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_range_that_classic_does_not_know_repeats_nothing() {
    let take_one = |ack: &MessageAck| {
        Frame::one_way(MessageAck { kind: AckKind::Individual, transaction_id: None, message_count: 1, ..ack.clone() })
    };
    assert_eq!(cross_despite(20, "Could not correlate", in_a_shared_branch(take_one)).await, 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_acknowledgement_without_effect_repeats_nothing() {
    let lose = |frame: &Frame| matches!(frame.command, Command::MessageAck(_)).then(Vec::new);
    assert_eq!(cross_despite(1, "ignored", lose).await, 0);
}

/// Puts a frame before an acknowledgement whose branch has work from another queue, so that the vote is to commit.
fn in_a_shared_branch(before: fn(&MessageAck) -> Frame) -> impl FnMut(&Frame) -> Option<Vec<Frame>> {
    let mut last_branch = None;
    move |frame| match &frame.command {
        Command::MessageAck(ack) if ack.kind == AckKind::Standard => {
            let is_shared = last_branch.replace(ack.transaction_id.clone()).as_ref() == Some(&ack.transaction_id);
            is_shared.then(|| vec![before(ack), frame.clone()])
        }
        _ => None,
    }
}

/// Drains queues through a relay. The first time that `mishap` returns frames, they are sent in place of the link's.
///
/// Nothing may be repeated, out of order or left behind. Returns how many messages are missing.
async fn cross_despite(
    queues: usize,
    error: &str,
    mishap: impl FnMut(&Frame) -> Option<Vec<Frame>> + Send + 'static,
) -> usize {
    const EACH: usize = 200;
    let queues = Vec::from_iter((0..queues).map(|_| unique()));
    let far = connect(Broker::shared(Kind::Classic)).await;
    for queue in &queues {
        send(&far, queue, numbers(0..EACH)).await;
    }

    let plain = "wireFormat.cacheEnabled=false&wireFormat.stackTraceEnabled=false";
    let link = format!("url = 'tcp://{}?{plain}'", relay(mishap));
    let near = Near::start(&config("upstream", &link, "queue", &format!("include = {queues:?}\ndrain = true")));
    near.await_link(|link| link["last_error"]["cause"].as_str().is_some_and(|cause| cause.contains(error)));

    let (local, mut missing) = (near.connect().await, 0);
    for queue in &queues {
        send(&far, queue, ["end"]).await;
        let texts = texts_until_end(&mut local.consumer(queue).await.unwrap()).await;
        assert!(texts.iter().map(|text| text.parse::<usize>().unwrap()).is_sorted_by(|a, b| a < b), "{texts:?}");
        missing += EACH - texts.len();
    }
    assert!(near.broker.reload(""));
    near.await_link(serde_json::Value::is_null);
    for queue in &queues {
        assert_eq!(empty(&far, queue).await, NOTHING);
    }
    missing
}

fn relay(mishap: impl FnMut(&Frame) -> Option<Vec<Frame>> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (address, mishap) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(Some(mishap))));
    thread::spawn(move || {
        for link in listener.incoming().flatten() {
            let classic = TcpStream::connect(Broker::shared(Kind::Classic).address()).unwrap();
            let [from, to] = [&classic, &link].map(|stream| stream.try_clone().unwrap());
            let overtaken = |frame: &Frame| matches!(frame.command, Command::ConnectionError(_)).then(Vec::new);
            thread::spawn(move || forward(&from, &to, overtaken));
            let mishap = mishap.clone();
            thread::spawn(move || {
                let edit = |frame: &Frame| {
                    // Classic 6.3 would refuse one for a removed consumer, and so give the mishap away.
                    if matches!(frame.command, Command::ConsumerControl(_)) {
                        return Some(Vec::new());
                    }
                    let mut mishap = mishap.lock();
                    mishap.as_mut().and_then(|mishap| mishap(frame)).inspect(|_| *mishap = None)
                };
                forward(&link, &classic, edit).ok();
                classic.shutdown(Shutdown::Both).ok();
            });
        }
    });
    address
}

/// Both ends offer the same but for the cache and stack traces, which the link refuses. So either offer gives the format.
fn forward(mut from: &TcpStream, mut to: &TcpStream, edit: impl Fn(&Frame) -> Option<Vec<Frame>>) -> io::Result<()> {
    let mut format = Format::HANDSHAKE;
    loop {
        let mut prefix = [0; 4];
        from.read_exact(&mut prefix)?;
        let mut bytes = prefix.to_vec();
        bytes.resize(prefix.len() + u32::from_be_bytes(prefix) as usize, 0);
        from.read_exact(&mut bytes[prefix.len()..])?;
        let (frame, _) = Decoder::new(format).decode(&bytes).unwrap().unwrap();
        let (mut encoder, mut output) = (Encoder::new(format), Output::new());
        if let Command::WireFormatInfo(offer) = &frame.command {
            let offer = Options::try_from(offer).unwrap();
            format = offer.negotiate(&Options { cache_size: None, stack_traces: false, ..offer.clone() });
        }
        if let Some(frames) = edit(&frame) {
            frames.iter().for_each(|frame| encoder.encode(frame, &mut output).unwrap());
            bytes = output.copy_to_bytes(output.remaining()).into();
        }
        to.write_all(&bytes)?;
    }
}
