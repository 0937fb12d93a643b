use std::io::Write;
use std::time::Instant;

use towline_testbed::{Broker, Kind, PATIENCE, Postgres, Proxy};

use super::{Caller, dial_http, sample, start, start_with_users};

#[test]
fn the_oldest_message_is_found_in_the_store_after_a_restart() {
    let (broker, before) = (start(""), Instant::now());
    let anyone = Caller(&broker, "");
    (0..3).for_each(|_| anyone.send("orders", ""));
    anyone.send("orders", "AMQ_SCHEDULED_DELAY=3600000");
    let (after, page) = (Instant::now(), anyone.scrape());
    assert!(sample(&page, "towline_store_sync_seconds_count") >= 4.0);
    assert_eq!(sample(&page, r#"towline_queue_enqueued_total{queue="orders"}"#), 3.0);

    broker.restart();
    let (at_least, page) = (after.elapsed(), anyone.scrape());
    let age = sample(&page, r#"towline_queue_oldest_message_age_seconds{queue="orders"}"#);
    assert!((at_least.as_secs_f64() - 0.001..before.elapsed().as_secs_f64() + 0.001).contains(&age), "{age}");
    for (series, value) in [
        (r#"towline_queue_messages{queue="orders"}"#, 3.0),
        (r#"activemq_queue_queue_size{destination="orders"}"#, 3.0),
        (r#"activemq_queue_dlq{destination="orders"}"#, 0.0),
        (r#"towline_queue_obstacle{queue="orders",reason="no-consumer"}"#, 1.0),
        ("towline_scheduled_messages", 1.0),
        ("activemq_message_total", 3.0),
    ] {
        assert_eq!(sample(&page, series), value, "{series}");
    }
    anyone.call("POST /api/v1/queues/orders/purge", &[], "").text();
    assert_eq!(sample(&anyone.scrape(), r#"towline_queue_oldest_message_age_seconds{queue="orders"}"#), 0.0);
}

#[test]
fn a_scrape_has_the_names_asked_for_and_the_queues_that_its_user_sees() {
    let broker = start_with_users();
    let [nobody, watcher, shop] = ["", "watcher", "shop"].map(|user| Caller(&broker, user));
    nobody.get("/metrics").refused(401, "");
    let has = |page: String| ["\"orders\"", "\"payments\"", "towline_queue", "activemq_"].map(|it| page.contains(it));
    assert_eq!(has(watcher.scrape()), [true; 4]);
    assert_eq!(has(shop.scrape()), [true, false, true, true]);
    assert_eq!(has(watcher.get("/metrics?names=towline").text()), [true, true, true, false]);
    assert_eq!(has(watcher.get("/metrics?names=activemq").text()), [true, true, false, true]);
    watcher.get("/metrics?names=all").refused(400, "names=towline or names=activemq");
}

#[test]
fn a_holder_and_its_standby_tell_of_the_lease_even_while_the_database_hangs() {
    let database = Postgres::shared();
    let (group, proxy) = (database.new_group(), Proxy::start(database.address()));
    let on = |url: String| Broker::builder(Kind::Towline).http().flags(&["--store", &url, "--lease", "1h"]);
    let (holder, standby) = (on(Postgres::url_at(proxy.address(), &group)).start(), on(database.url(&group)).stopped());
    standby.launch();
    standby.await_log("standing by");

    let pages = [&holder, &standby].map(|broker| Caller(broker, "").scrape());
    let both = |series| pages.each_ref().map(|page| sample(page, series));
    assert_eq!([both("towline_serving"), both("towline_lease_held")], [[1.0, 0.0]; 2]);
    assert!(both("towline_lease_remaining_seconds").iter().all(|left| (3000.0..=3600.0).contains(left)));
    assert_eq!(["towline_lease_epoch", "towline_store_responsive"].map(|series| sample(&pages[0], series)), [1.0; 2]);
    let slave = "/api/jolokia/read/org.apache.activemq:type=Broker,brokerName=localhost/Slave";
    assert_eq!([&holder, &standby].map(|broker| broker.api().get(slave)["value"].clone()), [false, true]);

    proxy.black_hole();
    let mut sender = dial_http(&holder);
    write!(sender, "POST /api/message/orders?type=queue HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let deadline = Instant::now() + PATIENCE;
    while sample(&Caller(&holder, "").scrape(), "towline_store_responsive") == 1.0 {
        assert!(Instant::now() < deadline, "the store still answers");
    }
}
