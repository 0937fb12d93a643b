use crate::peer::{Frame, Peer, SHARED};

fn within(peer: &mut Peer, command: &str, message: &Frame) {
    peer.request(&format!("{command}\ntransaction:t\n{}", message.reference()), "");
}

#[test]
fn an_abort_leaves_messages_to_be_acknowledged_again() {
    for mode in ["client", "client-individual"] {
        let (mut peer, queue) = (SHARED.connect(), "/queue/aborted");
        peer.send(queue, &["a", "b", "c"]);
        peer.subscribe(queue, &format!("id:1\nack:{mode}\nactivemq.prefetchSize:1"));
        peer.request("BEGIN\ntransaction:t", "");
        let [first] = peer.expect(["a"]);
        within(&mut peer, "ACK", &first);
        let [second] = peer.expect(["b"]);
        peer.request("ABORT\ntransaction:t", "");

        peer.request("BEGIN\ntransaction:t", "");
        within(&mut peer, "ACK", &second);
        within(&mut peer, "ACK", &first);
        peer.request("COMMIT\ntransaction:t", "");
        peer.disconnect();
        assert_eq!(SHARED.drain(queue), ["c"], "{mode}");
    }
}

#[test]
fn a_nack_takes_effect_with_its_commit() {
    for (ending, left) in [("ABORT", &["a", "b"][..]), ("COMMIT", &[])] {
        let (mut peer, queue) = (SHARED.connect(), "/queue/nacked.within");
        peer.send(queue, &["a", "b"]);
        peer.subscribe(queue, "id:1\nack:client");
        let [first, second] = peer.expect(["a", "b"]);
        peer.request("BEGIN\ntransaction:t", "");
        within(&mut peer, "NACK", &first);
        within(&mut peer, "ACK", &second);
        peer.request(&format!("{ending}\ntransaction:t"), "");
        peer.disconnect();
        assert_eq!(SHARED.drain(queue), left);
    }
}

#[test]
fn a_refused_send_that_nobody_waited_for_fails_the_commit() {
    // The front end refuses the first, and the broker the second.
    for bad in ["destination:doomed.out\npriority:high", "destination:/remote-temp-queue/gone"] {
        let (mut peer, queue) = (SHARED.connect(), "/queue/doomed.in");
        peer.send(queue, &["job"]);
        peer.subscribe(queue, "id:1\nack:client");
        let [job] = peer.expect(["job"]);
        peer.request("BEGIN\ntransaction:t", "");
        within(&mut peer, "ACK", &job);
        peer.post("SEND\ntransaction:t\ndestination:doomed.out", "half");
        peer.post(&format!("SEND\ntransaction:t\n{bad}"), "");
        assert_eq!(peer.next().command, "ERROR");
        peer.ask("COMMIT\ntransaction:t", "").assert_error("rolled back because");
        peer.ack(&job);
        assert_eq!(SHARED.drain("doomed.out"), [""; 0]);
        peer.disconnect();
    }
}

#[test]
fn answers_keep_the_order_of_their_frames() {
    let mut peer = SHARED.connect();
    let heads = [
        "SEND\ndestination:ordered\npersistent:true",
        "SEND\ndestination:/remote-temp-queue/gone",
        "BEGIN\ntransaction:t",
        "SEND\ndestination:ordered\ntransaction:t",
        "ABORT\ntransaction:none",
        "COMMIT\ntransaction:t",
        "DISCONNECT",
    ];
    peer.write(heads.iter().zip(0..).map(|(head, id)| format!("{head}\nreceipt:{id}\n\n\0")).collect::<String>());
    (0..heads.len()).for_each(|id| assert_eq!(peer.next().get("receipt-id"), Some(&*id.to_string())));
}
