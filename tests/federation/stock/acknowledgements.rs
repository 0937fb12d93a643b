//! Classic can pass over an acknowledgement and still answer the prepare. The link must not store that batch.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use bytes::Buf;
use parking_lot::Mutex;
use towline_openwire::{Command, Decoder, Encoder, Format, Frame, Options, Output, RemoveInfo};
use towline_testbed::{Broker, Kind};

use crate::rig::*;

/// As its policies for slow consumers do. The notice that they send can be overtaken by a vote.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_consumer_that_classic_removes_repeats_nothing() {
    let mut last_branch = None;
    cross_despite(20, "does not exist", move |frame| {
        let Command::MessageAck(ack) = &frame.command else { return None };
        // Another queue's acknowledgement gives the branch work, so the vote is to commit.
        let is_shared = last_branch.replace(ack.transaction_id.clone()).as_ref() == Some(&ack.transaction_id);
        let object_id = ack.consumer_id.clone().into();
        let removal = RemoveInfo { object_id, last_delivered_sequence_id: RemoveInfo::NONE_DELIVERED };
        is_shared.then(|| vec![Frame::one_way(removal), frame.clone()])
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_acknowledgement_without_effect_repeats_nothing() {
    cross_despite(1, "ignored", |frame| matches!(frame.command, Command::MessageAck(_)).then(Vec::new)).await;
}

/// Drains queues through a relay. The first time that `mishap` returns frames, they are sent in place of the link's.
async fn cross_despite(queues: usize, error: &str, mishap: impl FnMut(&Frame) -> Option<Vec<Frame>> + Send + 'static) {
    const EACH: usize = 200;
    let queues = Vec::from_iter((0..queues).map(|_| unique()));
    let far = connect(Broker::shared(Kind::Classic)).await;
    for queue in &queues {
        send(&far, queue, numbers(0..EACH)).await;
    }

    let link = format!("url = 'tcp://{}?wireFormat.cacheEnabled=false'", relay(mishap));
    let near = Near::start(&config("upstream", &link, "queue", &format!("include = {queues:?}\ndrain = true")));
    near.await_link(|link| link["last_error"]["cause"].as_str().is_some_and(|cause| cause.contains(error)));
    near.await_moved((queues.len() * EACH) as u64);
    assert!(near.broker.reload(""));
    near.await_link(serde_json::Value::is_null);

    let local = near.connect().await;
    for queue in &queues {
        assert_eq!(empty(&local, queue).await, Vec::from_iter(numbers(0..EACH)));
        assert_eq!(empty(&far, queue).await, NOTHING);
    }
}

fn relay(mishap: impl FnMut(&Frame) -> Option<Vec<Frame>> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (address, mishap) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(Some(mishap))));
    thread::spawn(move || {
        for link in listener.incoming().flatten() {
            let classic = TcpStream::connect(Broker::shared(Kind::Classic).address()).unwrap();
            let [mut from, mut to] = [&classic, &link].map(|stream| stream.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            let mishap = mishap.clone();
            thread::spawn(move || {
                let edit = |frame: Frame| {
                    // Classic 6.3 would refuse one for a removed consumer, and so give the mishap away.
                    if matches!(frame.command, Command::ConsumerControl(_)) {
                        return Vec::new();
                    }
                    let mut mishap = mishap.lock();
                    let instead = mishap.as_mut().and_then(|mishap| mishap(&frame));
                    instead.inspect(|_| *mishap = None).unwrap_or_else(|| vec![frame])
                };
                forward(&link, &classic, edit).ok();
                classic.shutdown(Shutdown::Both).ok();
            });
        }
    });
    address
}

/// Classic accepts all that a link offers, so the offer alone gives the format.
fn forward(mut from: &TcpStream, mut to: &TcpStream, edit: impl Fn(Frame) -> Vec<Frame>) -> io::Result<()> {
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
            format = offer.negotiate(&offer);
        }
        edit(frame).iter().for_each(|frame| encoder.encode(frame, &mut output).unwrap());
        to.write_all(&output.copy_to_bytes(output.remaining()))?;
    }
}
