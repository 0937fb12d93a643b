use std::io::Read;
use std::time::{Duration, Instant};

use towline_openwire::{Command, Frame};

use crate::clients::{Client, assert_refused, over_both_protocols, start, users};
use crate::peer::{Peer, connection};

over_both_protocols!(
    only_the_right_password_is_let_in_and_none_is_logged,
    a_message_names_the_user_who_sent_it,
    with_no_users_anyone_is_let_in_as_anonymous,
);

fn only_the_right_password_is_let_in_and_none_is_logged<C: Client>() {
    let broker = start(&users(&["shop", "clerk"]));
    // The second round meets remembered verdicts.
    for _ in 0..2 {
        C::of(&broker, "shop");
        for (user, password) in
            [("shop", "clerk secret"), ("shop", ""), ("clerk", "shop secret"), ("shop secret", "shop")]
        {
            let refusal = C::log_in(&broker, user, password).err().unwrap();
            assert!(refusal.contains("the user name or the password is wrong") && !refusal.contains("secret"));
        }
    }
    assert_refused(C::log_in(&broker, "", ""), "a user name and a password are required");
    broker.await_log("are required");
    assert!(broker.log().contains("user=\"clerk\"") && !broker.log().contains("secret"), "{}", broker.log());
}

fn a_message_names_the_user_who_sent_it<C: Client>() {
    let broker = start(&format!("allow-anonymous = true\n{}", users(&["shop"])));
    assert_refused(C::log_in(&broker, "shop", "guess"), "wrong");
    let mut receiver = C::of(&broker, "");
    receiver.subscribe("orders").unwrap();
    for (user, stamp) in [("shop", Some("shop")), ("", None)] {
        C::of(&broker, user).send("orders", "hello").unwrap();
        assert_eq!(receiver.receive().unwrap().user.as_deref(), stamp);
    }
}

fn with_no_users_anyone_is_let_in_as_anonymous<C: Client>() {
    let broker = start("stamp-user-id = true");
    let mut client = C::of(&broker, "admin");
    client.subscribe("orders").unwrap();
    client.send("orders", "hello").unwrap();
    assert_eq!(client.receive().unwrap().user, None);
}

/// A failover client replays its messages without waiting for the answer to its login.
#[test]
fn what_follows_a_refused_login_is_skipped_unread() {
    let broker = start(&users(&["shop"]));
    let mut peer = Peer::greet(broker.address());
    let (began, start_of_a_large_frame) = (Instant::now(), vec![1; 100]);
    peer.write(&[peer.encode(&Frame::request(1, connection("stranger"))), start_of_a_large_frame].concat());
    assert!(matches!(peer.read(), Command::ExceptionResponse(_)));
    peer.socket.read_to_end(&mut Vec::new()).unwrap();
    assert!(began.elapsed() >= Duration::from_secs(2), "it was closed before it could read its refusal");
}
