//! A pair on PostgreSQL under load from Rust's and Java's failover clients, through one fault after another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use tokio::runtime::Runtime;
use towline_client::{AckMode, ConnectOptions, Connection, ConsumerOptions};
use towline_testbed::java::Load;
use towline_testbed::{Broker, PATIENCE, Postgres, Proxy};

use super::{ENDLESS_LEASE, SHORT_LEASE, await_that, is_ready, on_database};

const IN_FLIGHT: u64 = 20;

/// Notes each transaction that changes the store without being the holder's when it commits.
const WITNESS: &str = "
    CREATE TABLE strays (writer text);
    CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
        INSERT INTO strays SELECT current_setting('towline.holder') FROM lease
        WHERE holder <> current_setting('towline.holder');
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER witness AFTER INSERT OR UPDATE OR DELETE ON shelves INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION witness();
    CREATE CONSTRAINT TRIGGER witness AFTER INSERT OR UPDATE OR DELETE ON records INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION witness()";

/// A broker, and its own way to the database.
struct Member {
    broker: Broker,
    network: Proxy,
}

#[derive(Default)]
struct Progress {
    sent: AtomicU64,
    moved: AtomicU64,
    is_finishing: AtomicBool,
}

#[test]
fn nothing_confirmed_is_lost_or_stored_twice_and_no_deposed_write_commits() {
    let database = Postgres::start();
    let pair = [(); 2].map(|()| {
        let network = Proxy::start(database.address());
        let broker = on_database(&Postgres::url_at(network.address(), "pair"), SHORT_LEASE).stopped();
        Member { broker, network }
    });
    pair[0].broker.restart();
    database.sql("pair", WITNESS);
    launch(&pair[1].broker);

    let url = format!("failover:({},{})?maxReconnectDelay=100", pair[0].broker.url(), pair[1].broker.url());
    let (runtime, progress, java) = (Runtime::new().unwrap(), Arc::<Progress>::default(), Load::start(&url));
    let options = ConnectOptions::new().timeout(PATIENCE).max_in_flight(IN_FLIGHT as usize);
    let connection = runtime.block_on(options.connect(&url)).unwrap();
    let sender = runtime.spawn(send(connection.clone(), progress.clone()));
    let mover = runtime.spawn(relay(connection.clone(), progress.clone()));
    // Returns the holder and the standby, once all the clients have work confirmed again.
    let under_load = || {
        java.await_progress();
        let counts = [&progress.sent, &progress.moved].map(|count| (count, count.load(SeqCst)));
        await_that(|| counts.iter().all(|(count, before)| count.load(SeqCst) > before + IN_FLIGHT));
        if is_ready(&pair[0].broker) { (&pair[0], &pair[1]) } else { (&pair[1], &pair[0]) }
    };

    let (holder, standby) = under_load();
    holder.broker.kill();
    await_that(|| is_ready(&standby.broker));
    launch(&holder.broker);

    let (holder, standby) = under_load();
    holder.broker.freeze();
    await_that(|| is_ready(&standby.broker));
    holder.broker.thaw();

    for cut_off in [Proxy::black_hole, Proxy::lose_replies] {
        let (holder, standby) = under_load();
        cut_off(&holder.network);
        await_that(|| is_ready(&standby.broker));
        under_load();
        holder.network.heal();
    }

    // The database's clock jumps. The holder goes on writing, and only the fence stops it.
    let ((_, standby), name) = (under_load(), database.sql("pair", "SELECT holder FROM lease"));
    await_that(|| {
        database.sql("pair", &format!("UPDATE lease SET expires = now() WHERE holder = '{name}'"));
        is_ready(&standby.broker)
    });

    under_load().0.network.cut();
    under_load();
    database.restart();
    under_load();
    database.crash();
    await_that(|| pair.iter().all(|member| !is_ready(&member.broker)));
    database.restart();
    under_load().0.broker.stop();
    java.await_progress();

    progress.is_finishing.store(true, SeqCst);
    let rust_count = runtime.block_on(async {
        connection.send("java.finish", "").await.unwrap().await.unwrap();
        mover.await.unwrap();
        sender.await.unwrap()
    });
    let java_count = java.finish();
    pair.iter().for_each(|member| member.broker.kill());
    assert_eq!(database.sql("pair", "SELECT * FROM strays"), "");
    assert!(database.sql("pair", "SELECT epoch FROM lease").parse::<u32>().unwrap() >= 8);

    let inspector = on_database(&database.url("pair"), ENDLESS_LEASE).start();
    runtime.block_on(async {
        let connection = options.connect(&inspector.url()).await.unwrap();
        assert_once_in_order(&connection, "rust", rust_count).await;
        assert_once_in_order(&connection, "java", java_count).await;
    });
}

fn launch(broker: &Broker) {
    broker.launch();
    await_that(|| ["standing by", "took the lease"].iter().any(|line| broker.log().contains(line)));
}

/// Returns how many numbers it sent. Each must be confirmed.
async fn send(connection: Connection, progress: Arc<Progress>) -> u64 {
    let producer = connection.producer("rust.in").await.unwrap();
    while !progress.is_finishing.load(SeqCst) {
        let first = progress.sent.load(SeqCst);
        let batch = producer.send_batch((first..first + IN_FLIGHT).map(|number| number.to_string())).await;
        batch.await.into_iter().for_each(Result::unwrap);
        progress.sent.fetch_add(IN_FLIGHT, SeqCst);
    }
    progress.sent.load(SeqCst)
}

async fn relay(connection: Connection, progress: Arc<Progress>) {
    let options = ConsumerOptions::new().ack_mode(AckMode::Individual).prefetch(10);
    let mut consumer = connection.consumer_with("rust.in", options).await.unwrap();
    while !progress.is_finishing.load(SeqCst) {
        let Some(delivery) = consumer.receive(Duration::from_millis(100)).await.unwrap() else { continue };
        let mut transaction = connection.transaction();
        transaction.send("rust.out", &*delivery.message().text().unwrap()).unwrap();
        // Whether or not one that fails was committed, the number is in exactly one of the queues.
        if transaction.ack(&delivery).is_ok() && transaction.commit().await.is_ok() {
            progress.moved.fetch_add(1, SeqCst);
        }
    }
    consumer.close().await.unwrap();
}

async fn assert_once_in_order(connection: &Connection, client: &str, count: u64) {
    let mut queues = Vec::new();
    for queue in ["in", "out"] {
        let mut browser = connection.browse(&format!("{client}.{queue}"), None).await.unwrap();
        let mut numbers = Vec::<u64>::new();
        while let Some(message) = browser.next().await.unwrap() {
            numbers.push(message.text().unwrap().parse().unwrap());
        }
        queues.push(numbers);
    }
    assert!(queues[0].is_sorted(), "{client}'s sends are out of order");
    let mut all = queues.concat();
    all.sort_unstable();
    assert_eq!((0..).zip(&all).find(|(expected, found)| expected != *found), None, "{client}");
    assert_eq!(all.len() as u64, count, "{client}");
}
