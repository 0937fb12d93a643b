use towline_client::{AckMode, Consumer};
use towline_message::ConsumerId;
use towline_openwire::AckKind;

use super::*;

impl Pair {
    async fn consumer(&mut self, mode: AckMode) -> (Consumer, [ConsumerId; 2]) {
        let ([a, b], options) = (&mut self.peers, ConsumerOptions::new().ack_mode(mode).prefetch(16));
        let opening = self.connection.consumer_with("queue", options);
        let (consumer, a, b) = tokio::join!(opening, a.accept_consumer(), b.accept_consumer());
        (consumer.unwrap(), [a.consumer_id, b.consumer_id])
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_acknowledgement_covers_what_came_before_from_every_broker_and_nothing_later() {
    let mut pair = Pair::new("").await;
    let (mut consumer, ids) = pair.consumer(AckMode::Client).await;
    let mut deliveries = Vec::new();
    for (number, index) in (1..).zip([0, 0, 0, 1, 0]) {
        pair.peers[index].dispatch(&ids[index], number).await;
        deliveries.push(receive(&mut consumer, number).await);
    }
    deliveries.remove(2).reject("the last before it is settled already");
    assert_eq!(pair.peers[0].read_ack().await.1, 3);
    deliveries[2].ack();
    assert_eq!(pair.peers[0].read_ack().await, (AckKind::Standard, 1, 2));
    assert_eq!(pair.peers[1].read_ack().await, (AckKind::Standard, 4, 4));
    pair.peers[0].assert_quiet().await;
}

#[tokio::test(start_paused = true)]
async fn an_acknowledgement_has_the_timeout_of_its_consumers_handle() {
    let (mut pair, limit) = (Pair::new("").await, Duration::from_secs(1));
    pair.connection = pair.connection.with_timeout(limit);
    let (mut consumer, ids) = pair.consumer(AckMode::Individual).await;
    pair.peers[0].dispatch(&ids[0], 1).await;
    let outcome = taking(limit, receive(&mut consumer, 1).await.ack_confirmed()).await;
    assert_eq!(verdict(outcome), (ErrorKind::Timeout, Outcome::Unknown));
}

#[tokio::test(start_paused = true)]
async fn a_busy_broker_does_not_starve_another() {
    let mut pair = Pair::new("").await;
    let (mut consumer, ids) = pair.consumer(AckMode::Auto).await;
    for (index, id) in ids.iter().enumerate() {
        for number in 1..=50 {
            pair.peers[index].dispatch(id, index as i64 * 100 + number).await;
        }
    }
    sleep(MOMENT).await;
    let first = std::iter::repeat_with(|| consumer.try_receive().unwrap().unwrap()).take(64);
    assert_eq!(first.filter(|delivery| delivery.text().unwrap().len() == 3).count(), 32);
}

#[tokio::test(start_paused = true)]
async fn a_consumer_opens_without_a_broker_that_is_down_and_reads_it_later() {
    let mut pair = Pair::new("").await;
    pair.hang_up(0).await;
    let opening = taking(Duration::ZERO, pair.connection.consumer("queue"));
    let mut consumer = tokio::join!(opening, pair.peers[1].accept_consumer()).0.unwrap();
    pair.bring_back(0).await;
    let id = pair.peers[0].accept_consumer().await.consumer_id;
    pair.peers[0].dispatch(&id, 1).await;
    receive(&mut consumer, 1).await;
}

#[tokio::test(start_paused = true)]
async fn one_brokers_refusal_fails_a_consumer_at_its_opening_or_later() {
    let mut pair = Pair::new("").await;
    let (mut consumer, _) = pair.consumer(AckMode::Auto).await;
    pair.hang_up(0).await;
    pair.bring_back(0).await;
    let [a, b] = &mut pair.peers;
    let mut refuse = async || {
        let (id, _) = read!(a, ConsumerInfo);
        a.refuse(id, ExceptionKind::Security).await;
    };
    refuse().await;
    assert_eq!(verdict(consumer.next().await.unwrap()).0, ErrorKind::Unauthorized);
    assert!(consumer.next().await.is_none());

    let (opened, ..) = tokio::join!(pair.connection.consumer("queue"), b.accept_consumer(), refuse());
    assert_eq!(verdict(opened), (ErrorKind::Unauthorized, Outcome::NotDone));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_takes_acknowledgements_of_one_broker_only() {
    let mut pair = Pair::new("").await;
    let (mut consumer, ids) = pair.consumer(AckMode::Individual).await;
    let mut transaction = pair.connection.transaction();
    pair.peers[0].dispatch(&ids[0], 1).await;
    transaction.ack(&receive(&mut consumer, 1).await).unwrap();
    pair.peers[1].dispatch(&ids[1], 2).await;
    let error = transaction.ack(&receive(&mut consumer, 2).await).unwrap_err();
    assert!(error.to_string().contains("over several brokers"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_browse_and_a_durable_subscription_need_every_broker() {
    let mut pair = Pair::new("jms.clientID=me").await;
    pair.hang_up(0).await;
    let (browser, _) = tokio::join!(pair.connection.browse("queue", None), pair.peers[1].accept_consumer());
    assert_eq!(verdict(browser), (ErrorKind::Timeout, Outcome::NotDone));
    read!(pair.peers[1], RemoveInfo);
    let opening = pair.connection.consumer_with("topic://news", ConsumerOptions::new().durable("mine"));
    let (consumer, _) = tokio::join!(opening, pair.peers[1].accept_consumer());
    assert_eq!(verdict(consumer), (ErrorKind::Timeout, Outcome::Unknown));
}
