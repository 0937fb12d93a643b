use towline_client::{AckMode, ErrorKind, Outcome};
use towline_openwire::ExceptionKind;
use towline_openwire::TransactionOperation::{Begin, CommitOnePhase, Rollback};

use crate::peer::*;

/// Confirms the beginning and the one other command of a transaction, and gives the id of its commit.
async fn stage(peer: &mut Peer) -> i32 {
    let (begin, info) = read!(peer, TransactionInfo);
    assert_eq!(info.operation, Begin);
    let work = peer.read().await.unwrap().id;
    peer.confirm(begin).await;
    peer.assert_quiet().await;
    peer.confirm(work).await;
    let (commit, info) = read!(peer, TransactionInfo);
    assert_eq!(info.operation, CommitOnePhase);
    commit
}

/// AMQ-2590, AMQ-4636.
#[tokio::test(start_paused = true)]
async fn a_commit_whose_reply_was_lost_has_an_unknown_outcome() {
    let mut scene = Scene::new().await;
    let mut transaction = scene.connection.transaction();
    transaction.send("queue", "a").unwrap();
    let commit = tokio::spawn(transaction.commit());
    scene.peer.accept_producer().await;
    stage(&mut scene.peer).await;
    scene.fail_over().await;
    assert_eq!(verdict(commit.await.unwrap()), (ErrorKind::Interrupted, Outcome::Unknown));
    scene.peer.accept_producer().await;
    scene.peer.assert_quiet().await;
}

/// AMQ-5854.
#[tokio::test(start_paused = true)]
async fn a_transaction_fails_if_its_input_came_by_a_lost_link() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Individual).await;
    scene.peer.dispatch(&id, 1).await;
    scene.peer.dispatch(&id, 2).await;
    let (mut before, mut after) = (scene.connection.transaction(), scene.connection.transaction());
    before.ack(&receive(&mut consumer, 1).await).unwrap();
    let stale = receive(&mut consumer, 2).await;
    scene.fail_over().await;
    scene.peer.accept_consumer().await;
    assert_eq!(verdict(after.ack(&stale)).0, ErrorKind::Interrupted);
    for transaction in [before, after] {
        assert_eq!(verdict(transaction.commit().await), (ErrorKind::RolledBack, Outcome::NotDone));
    }
    scene.peer.assert_quiet().await;
}

#[tokio::test(start_paused = true)]
async fn a_timeout_rolls_back_only_until_the_commit_is_written() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Individual).await;
    scene.peer.dispatch(&id, 1).await;

    let mut transaction = scene.connection.transaction();
    transaction.ack(&receive(&mut consumer, 1).await).unwrap();
    assert_eq!(verdict(taking(TIMEOUT, transaction.commit()).await), (ErrorKind::Timeout, Outcome::NotDone));
    read!(scene.peer, TransactionInfo);
    read!(scene.peer, MessageAck);
    assert_eq!(read!(scene.peer, TransactionInfo).1.operation, Rollback);

    let mut transaction = scene.connection.transaction();
    transaction.ack(&receive(&mut consumer, 1).await).unwrap();
    let (outcome, commit) = tokio::join!(transaction.commit(), stage(&mut scene.peer));
    assert_eq!(verdict(outcome), (ErrorKind::Timeout, Outcome::Unknown));
    assert!(consumer.receive(TIMEOUT).await.unwrap().is_none());
    scene.peer.refuse(commit, ExceptionKind::TransactionRolledBack).await;
    assert_eq!(receive(&mut consumer, 1).await.redeliveries(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_refused_commit_is_not_done_only_if_the_refusal_says_so() {
    for (refusal, expected) in [
        (ExceptionKind::TransactionRolledBack, (ErrorKind::RolledBack, Outcome::NotDone)),
        (ExceptionKind::Xa, (ErrorKind::Refused, Outcome::Unknown)),
    ] {
        let mut scene = Scene::new().await;
        let mut transaction = scene.connection.transaction();
        transaction.send("queue", "a").unwrap();
        let outcome = tokio::spawn(transaction.commit());
        scene.peer.accept_producer().await;
        let commit = stage(&mut scene.peer).await;
        scene.peer.refuse(commit, refusal).await;
        assert_eq!(verdict(outcome.await.unwrap()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn commits_that_time_out_on_a_blocked_link_leave_nothing_behind() {
    let mut scene = Scene::new().await;
    let _blocking = scene.connection.send("queue", vec![0; 8 << 20]).await.unwrap();
    tokio::task::yield_now().await;
    for _ in 0..3 {
        let mut transaction = scene.connection.transaction();
        transaction.send("queue", "a").unwrap();
        assert_eq!(verdict(transaction.commit().await), (ErrorKind::Timeout, Outcome::NotDone));
    }
    read!(scene.peer, Message);
    scene.peer.accept_producer().await;
    scene.peer.assert_quiet().await;
}
