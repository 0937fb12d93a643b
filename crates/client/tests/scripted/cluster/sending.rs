use towline_client::Confirmation;
use towline_openwire::ConnectionControl;

use super::*;

impl Pair {
    async fn send(&self, messages: impl IntoIterator<Item = Message>) -> Vec<Confirmation> {
        let mut confirmations = Vec::new();
        for message in messages {
            confirmations.push(self.connection.send("queue", message).await.unwrap());
        }
        confirmations
    }

    /// Gives each broker a send, and has `b` confirm its own. Returns the one that `a` has yet to answer.
    async fn leave_one_in_doubt(&mut self) -> (Confirmation, Envelope) {
        let mut confirmations = self.send((0..2).map(labelled)).await;
        let stored: usize = self.store(1).await[0].parse().unwrap();
        confirmations.remove(stored).await.unwrap();
        let (_, envelope) = self.sends(0).await.remove(0);
        self.hang_up(0).await;
        (confirmations.remove(0), envelope)
    }
}

async fn all_succeed(confirmations: Vec<Confirmation>) {
    for confirmation in confirmations {
        confirmation.await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn sends_are_spread_evenly_under_ids_of_each_brokers_own_connection() {
    let mut pair = Pair::new("").await;
    let confirmations = pair.send((0..10).map(labelled)).await;
    for index in 0..2 {
        let ids: Vec<_> = pair.sends(index).await.into_iter().map(|(_, sent)| sent.message.id.clone()).collect();
        assert!(ids.iter().map(|id| id.sequence).eq(1..=5));
        assert!(ids.iter().all(|id| confirmations.iter().any(|it| it.id().to_string() == id.to_string())));
    }
}

#[tokio::test(start_paused = true)]
async fn a_send_of_unknown_outcome_goes_again_only_to_its_broker() {
    let mut pair = Pair::new("").await;
    let reconnect_to = Some("fake://b".into());
    pair.peers[0].write(ConnectionControl { reconnect_to, ..<_>::default() }).await;
    let (confirmation, first) = pair.leave_one_in_doubt().await;
    sleep(TIMEOUT / 2).await;
    pair.peers[1].assert_quiet().await;

    pair.bring_back(0).await;
    let (id, again) = read!(pair.peers[0], Message);
    assert_eq!(again, first);
    pair.peers[0].confirm(id).await;
    confirmation.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn it_ends_as_unknown_by_its_deadline_and_names_the_broker() {
    let mut pair = Pair::new("").await;
    let (confirmation, _) = pair.leave_one_in_doubt().await;
    let error = timeout(TIMEOUT, confirmation).await.unwrap().unwrap_err();
    assert!(error.outcome() == Outcome::Unknown && error.to_string().contains("fake://a"), "{error}");
    pair.peers[1].assert_quiet().await;
}

#[tokio::test(start_paused = true)]
async fn it_moves_if_the_caller_chose_that_and_keeps_its_message_id() {
    let mut pair = Pair::new("moveUnconfirmedAfter=5000").await;
    let (confirmation, first) = pair.leave_one_in_doubt().await;
    let (id, moved) = taking(Duration::from_secs(5) - MOMENT, async { read!(pair.peers[1], Message) }).await;
    assert_eq!(moved.message.id.to_string(), first.message.id.to_string());
    assert_ne!(moved.message.id.producer, first.message.id.producer);
    pair.bring_back(0).await;
    pair.peers[0].assert_quiet().await;
    // The first broker may have it, so a refusal here is not the whole truth.
    pair.peers[1].refuse(id, ExceptionKind::ResourceAllocation).await;
    assert_eq!(verdict(confirmation.await), (ErrorKind::NoRoom, Outcome::Unknown));
}

#[tokio::test(start_paused = true)]
async fn with_nowhere_to_move_it_keeps_the_id_that_its_broker_recognises() {
    let mut pair = Pair::new("moveUnconfirmedAfter=1000").await;
    pair.hang_up(1).await;
    let confirmations = pair.send([labelled(1)]).await;
    let (_, first) = pair.sends(0).await.remove(0);
    pair.hang_up(0).await;
    sleep(Duration::from_secs(2)).await;
    pair.bring_back(0).await;
    let (id, again) = read!(pair.peers[0], Message);
    assert_eq!(again, first);
    pair.peers[0].confirm(id).await;
    all_succeed(confirmations).await;
}

#[tokio::test(start_paused = true)]
async fn a_group_moves_in_order_from_a_member_that_has_given_up() {
    let mut pair = Pair::new("moveUnconfirmedAfter=5000&maxReconnectAttempts=0").await;
    let group = pair.group_of(0).await;
    // Hundreds are written, and the rest wait behind them.
    let member = |label: usize| Message::from(vec![0; 1000]).with_correlation_id(&label.to_string()).with_group(&group);
    let confirmations = pair.send((0..1000).map(member)).await;
    sleep(MOMENT).await;
    pair.hang_up(0).await;
    assert!(pair.store(1).await.into_iter().eq((0..1000).map(|label| label.to_string())));
    all_succeed(confirmations).await;
}

#[tokio::test(start_paused = true)]
async fn a_group_waits_for_a_broker_that_is_away_at_the_start() {
    let group = Pair::new("").await.group_of(0).await;
    let (mut network, options) = Network::new(ConnectOptions::new());
    let (connection, mut b) = tokio::join!(options.connect("cluster:(fake://a,fake://b)"), network.accept_from("b"));
    let connection = connection.unwrap();
    let confirmation = connection.send("queue", labelled(1).with_group(&group)).await.unwrap();
    assert!(timeout(MOMENT, b.read()).await.is_err());
    let mut a = network.accept_from("a").await;
    let (id, _) = read!(a, Message);
    a.confirm(id).await;
    confirmation.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn sends_that_were_never_written_move_and_none_goes_to_both() {
    let mut pair = Pair::new("").await;
    // Far more than a socket and a link's batch hold, while `a` reads nothing.
    let large = |label: usize| Message::from(vec![0; 100_000]).with_correlation_id(&label.to_string());
    let confirmations = pair.send((0..100).map(large)).await;
    let mut stored = pair.store(1).await;
    assert_eq!(stored.len(), 50);

    pair.hang_up(0).await;
    stored.extend(pair.store(1).await);
    assert!(stored.len() > 75, "only {} are with the broker that is left", stored.len());
    pair.bring_back(0).await;
    stored.extend(pair.store(0).await);
    all_succeed(confirmations).await;
    let mut stored: Vec<usize> = stored.iter().map(|label| label.parse().unwrap()).collect();
    stored.sort();
    assert!(stored.into_iter().eq(0..100));
}

#[tokio::test(start_paused = true)]
async fn without_any_broker_a_send_waits_and_ends_as_not_done() {
    let mut pair = Pair::new("").await;
    pair.hang_up(0).await;
    pair.hang_up(1).await;
    let late = pair.send([labelled("late")]).await.remove(0);
    assert_eq!(verdict(taking(TIMEOUT, late).await), (ErrorKind::Timeout, Outcome::NotDone));
    let confirmations = pair.send([labelled("in time")]).await;
    pair.bring_back(1).await;
    assert_eq!(pair.store(1).await, ["in time"]);
    all_succeed(confirmations).await;
}

#[tokio::test(start_paused = true)]
async fn a_stalled_broker_takes_only_its_share_of_the_window() {
    let mut pair = Pair::with(ConnectOptions::new().max_in_flight(10), "").await;
    let mut stored = 0;
    for label in 0..100 {
        drop(pair.send([labelled(label)]).await);
        stored += pair.store(1).await.len();
    }
    assert_eq!((pair.sends(0).await.len(), stored), (5, 95));
}

#[tokio::test(start_paused = true)]
async fn a_group_waits_in_order_for_its_broker_and_moves_only_after_the_wait() {
    let mut pair = Pair::new("groupWait=5000").await;
    let group = pair.group_of(0).await;
    let member = |label| labelled(label).with_group(&group);
    let mut confirmations = pair.send([member(1)]).await;
    pair.sends(0).await;
    pair.hang_up(0).await;
    confirmations.extend(pair.send([member(2), labelled("free"), member(3)]).await);
    assert_eq!(pair.store(1).await, ["free"]);
    pair.bring_back(0).await;
    assert_eq!(pair.store(0).await, ["1", "2", "3"]);

    pair.hang_up(0).await;
    confirmations.extend(pair.send([member(4), member(5)]).await);
    sleep(Duration::from_secs(4)).await;
    pair.peers[1].assert_quiet().await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(pair.store(1).await, ["4", "5"]);
    all_succeed(confirmations).await;
}

#[tokio::test(start_paused = true)]
async fn a_close_waits_for_a_send_in_doubt() {
    let mut pair = Pair::new("").await;
    let (confirmation, _) = pair.leave_one_in_doubt().await;
    let connection = pair.connection.clone();
    let closing = tokio::spawn(async move { connection.close().await });
    sleep(TIMEOUT / 2).await;
    pair.bring_back(0).await;
    let (id, _) = read!(pair.peers[0], Message);
    pair.peers[0].confirm(id).await;
    confirmation.await.unwrap();
    for peer in &mut pair.peers {
        let (id, _) = read!(peer, RemoveInfo);
        peer.confirm(id).await;
    }
    closing.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_transaction_whose_groups_belong_to_different_brokers_is_refused() {
    let mut pair = Pair::new("").await;
    let mut transaction = pair.connection.transaction();
    for index in 0..2 {
        transaction.send("queue", labelled("").with_group(&pair.group_of(index).await)).unwrap();
    }
    assert_eq!(verdict(transaction.commit().await), (ErrorKind::InvalidOptions, Outcome::NotDone));
    for peer in &mut pair.peers {
        peer.assert_quiet().await;
    }
}
