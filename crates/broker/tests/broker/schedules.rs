use std::collections::HashSet;
use std::time::Duration;

use towline_broker::{AckKind, Delivery, DropCause, ErrorKind, Policy, Receipt, Redelivery, TransactionId};
use towline_message::{Message, Value};

use crate::harness::{App, START, World, all, numbers, place, set};

const MINUTE: i64 = 60_000;

fn scheduled(app: &mut App, destination: &str, n: u32, plan: &[(&str, &str)]) -> Message {
    let mut message = app.message(destination, n);
    plan.iter()
        .for_each(|(name, value)| set(&mut message, &format!("AMQ_SCHEDULED_{name}"), Value::String((*value).into())));
    message
}

fn schedule(app: &mut App, world: &mut World, n: u32, plan: &[(&str, &str)]) -> Result<(), ErrorKind> {
    let message = scheduled(app, "q", n, plan);
    app.post(message);
    app.outcome(world)
}

/// The seconds since the start at which `q` gets a message, with a restart now and then.
fn times(plan: &[(&str, &str)], seconds: i64) -> Vec<i64> {
    let mut world = World::new();
    schedule(&mut world.connect("app"), &mut world, 0, plan).unwrap();
    let mut times = Vec::new();
    for second in 0..seconds {
        if second % 7 == 3 {
            world.restart();
        }
        world.advance(START + second * 1000 - world.now());
        times.extend(world.drain("q").iter().map(|_| second));
    }
    times
}

fn ask(app: &mut App, world: &mut World, action: &str, details: &[(&str, Value)]) -> Result<(), ErrorKind> {
    let mut request = app.message("topic://ActiveMQ.Scheduler.Management", 0);
    request.reply_to = Some(place("listing"));
    set(&mut request, "AMQ_SCHEDULER_ACTION", Value::String(action.into()));
    details.iter().for_each(|(name, value)| set(&mut request, name, value.clone()));
    app.post(request);
    app.outcome(world)
}

fn browse(app: &mut App, world: &mut World, details: &[(&str, Value)]) -> Vec<Delivery> {
    ask(app, world, "BROWSE", details).unwrap();
    let mut reader = world.connect("reader");
    let consumer = reader.consume("listing", 1000);
    let listed = reader.receive(world, &consumer);
    listed.iter().for_each(|delivery| reader.ack(delivery, AckKind::Consumed));
    listed
}

#[test]
fn delay_period_repeat_and_cron_combine_as_in_activemq() {
    assert_eq!(START % MINUTE, 0);
    assert_eq!(times(&[("DELAY", "5000")], 20), [5]);
    assert_eq!(times(&[("DELAY", "-1")], 5), [0]);
    assert_eq!(times(&[("REPEAT", "3")], 5), [0]);
    assert_eq!(times(&[("PERIOD", "4000"), ("REPEAT", "2")], 20), [4, 8, 12]);
    assert_eq!(times(&[("DELAY", "1000"), ("PERIOD", "6000"), ("REPEAT", "-1")], 20), [1, 7, 13, 19]);
    assert_eq!(times(&[("CRON", "* * * * *")], 130), [60, 120]);
    let bursts = [("CRON", "* * * * *"), ("DELAY", "1000"), ("PERIOD", "2000"), ("REPEAT", "1")];
    assert_eq!(times(&bursts, 130), [61, 63, 121, 123]);
}

#[test]
fn times_that_were_missed_are_not_made_up_for() {
    let mut world = World::new();
    schedule(&mut world.connect("app"), &mut world, 0, &[("PERIOD", "1000"), ("REPEAT", "-1")]).unwrap();
    world.wait(60 * MINUTE);
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn a_delivery_is_no_longer_scheduled_and_lives_from_when_it_is_due() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let mut message = scheduled(&mut app, "q", 0, &[("PERIOD", "5000"), ("REPEAT", "1")]);
    (message.timestamp, message.expiration) = (START, START + 1000);
    app.post(message);
    let consumer = app.consume("q", 10);
    (0..2).for_each(|_| world.wait(5000));

    let deliveries = app.receive(&mut world, &consumer);
    assert_eq!(deliveries.iter().map(|delivery| &delivery.message.id).collect::<HashSet<_>>().len(), 2);
    let last = &deliveries[1].message;
    let names: Vec<_> = last.properties.iter().map(|entry| entry.unwrap().0).collect();
    assert_eq!((names, last.expiration), (vec!["n".into(), "scheduledJobId".into()], START + 11_000));
}

#[test]
fn a_wrong_schedule_fails_that_send_alone() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let wrong: [&[_]; 5] = [
        &[("CRON", "every day")],
        &[("CRON", "0 0 30 2 *")],
        &[("DELAY", "soon")],
        &[("DELAY", "1"), ("REPEAT", "-1")],
        &[("DELAY", "1"), ("REPEAT", "1001")],
    ];
    app.client.begin(TransactionId::Local(1)).unwrap();
    for plan in wrong {
        assert_eq!(schedule(&mut app, &mut world, 9, plan), Err(ErrorKind::InvalidMessage), "{plan:?}");
        let message = scheduled(&mut app, "q", 9, plan);
        app.client.send(message.into(), Some(&TransactionId::Local(1)), Receipt::Reply(0));
        assert_eq!(app.outcome(&mut world), Err(ErrorKind::InvalidMessage), "{plan:?}");
    }
    app.client.commit(&TransactionId::Local(1), Receipt::Reply(0));
    app.outcome(&mut world).unwrap();
    schedule(&mut app, &mut world, 9, &[("DELAY", &i64::MAX.to_string())]).unwrap();
    app.send(&mut world, "q", 0..1);
    world.wait(MINUTE);
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn a_deep_schedule_comes_out_in_order_of_time() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    let delay = |n: u32| i64::from(3000 - n);
    app.send_with(&mut world, "q", 0..3000, |n, message| set(message, "AMQ_SCHEDULED_DELAY", Value::Long(delay(n))));
    world.wait(3000);
    assert_eq!(world.drain("q"), Vec::from_iter((0..3000).rev()));
}

#[test]
fn a_disk_that_is_full_of_scheduled_messages_drains() {
    let mut world = World::new();
    world.disk.set_capacity(world.disk.used_bytes() + (2 << 20));
    let mut app = world.connect("app");
    let taken = (0..100_000).find(|&n| schedule(&mut app, &mut world, n, &[("DELAY", "1000")]).is_err()).unwrap();
    let mut delivered = Vec::new();
    for _ in 0..10 {
        world.wait(1000);
        delivered.extend(world.drain("q"));
    }
    assert_eq!(delivered, all(0..taken));
}

#[test]
fn each_run_of_the_broker_numbers_its_own_messages_from_one() {
    let mut world = World::new();
    schedule(&mut world.connect("app"), &mut world, 0, &[("PERIOD", "1000"), ("REPEAT", "-1")]).unwrap();
    world.wait(1000);
    world.restart();
    world.wait(1000);
    let mut app = world.connect("app");
    let consumer = app.consume("q", 2);
    let ids: HashSet<_> =
        app.receive(&mut world, &consumer).iter().map(|delivery| delivery.message.id.clone()).collect();
    assert_eq!(Vec::from_iter(ids.iter().map(|id| id.sequence)), [1, 1]);
}

#[test]
fn jobs_are_browsed_and_removed_by_id_or_by_time() {
    let mut world = World::new();
    let mut app = world.connect("app");
    for n in 0..4 {
        schedule(&mut app, &mut world, n, &[("DELAY", &format!("{}000", n + 1))]).unwrap();
    }
    schedule(&mut app, &mut world, 4, &[("PERIOD", "400"), ("REPEAT", "-1")]).unwrap();
    let listed = browse(&mut app, &mut world, &[]);
    assert_eq!((numbers(&listed), listed[0].original_destination()), (all(0..5), Some(&place("q"))));
    world.wait(500);
    assert_eq!(world.drain("q"), [4]);

    for job in [&listed[0], &listed[4]] {
        let id = job.message.properties.get("scheduledJobId").unwrap();
        ask(&mut app, &mut world, "REMOVE", &[("scheduledJobId", id)]).unwrap();
    }
    let third = [("ACTION_START_TIME", Value::Long(START + 2500)), ("ACTION_END_TIME", Value::Long(START + 3000))];
    assert_eq!(numbers(&browse(&mut app, &mut world, &third)), [2]);
    ask(&mut app, &mut world, "REMOVEALL", &third).unwrap();
    assert_eq!(ask(&mut app, &mut world, "PAUSE", &[]), Err(ErrorKind::InvalidMessage));
    world.restart();
    world.wait(MINUTE);
    assert_eq!(world.drain("q"), [1, 3]);
}

#[test]
fn a_request_covers_a_schedule_of_many_pages() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send_with(&mut world, "q", 0..3000, |_, message| set(message, "AMQ_SCHEDULED_DELAY", Value::Int(1000)));
    ask(&mut app, &mut world, "BROWSE", &[]).unwrap();
    assert_eq!(world.drain("listing"), all(0..3000));
    ask(&mut app, &mut world, "REMOVEALL", &[]).unwrap();
    world.wait(1000);
    assert_eq!(world.drain("q"), []);
}

#[test]
fn a_job_ends_with_its_temporary_destination() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.client.create(&place("temp-queue://app:1")).unwrap();
    let message = scheduled(&mut app, "temp-queue://app:1", 0, &[("PERIOD", "1000"), ("REPEAT", "-1")]);
    app.post(message);
    drop(app);
    (0..3).for_each(|_| world.wait(1000));
    assert_eq!(world.broker.dropped(), [(DropCause::Undeliverable, 1)].into());
}

fn backing_off() -> Policy {
    let (delay, max_delay) = (Duration::from_secs(1), Duration::from_secs(3));
    let redelivery = Redelivery { max_redeliveries: Some(3), delay, multiplier: 2.0, max_delay };
    Policy { redelivery: Some(redelivery), ..Policy::default() }
}

#[test]
fn a_rejected_message_comes_back_after_growing_pauses_and_then_is_a_dead_letter() {
    let mut world = World::with_policy("q", backing_off());
    world.connect("sender").send(&mut world, "q", 0..1);
    for (redeliveries, pause) in [(0, 1000), (1, 2000), (2, 3000), (3, 3000)] {
        let mut app = world.connect("app");
        let consumer = app.consume("q", 1);
        let delivery = app.receive(&mut world, &consumer).remove(0);
        assert_eq!(delivery.redeliveries, redeliveries);
        app.ack(&delivery, AckKind::Rejected(None));
        drop(app);
        world.restart();
        world.wait(pause - 2);
        assert_eq!(world.drain("q"), []);
        world.wait(1);
    }
    assert_eq!((world.drain("q"), world.drain("ActiveMQ.DLQ")), (vec![], vec![0]));
}

#[test]
fn a_message_goes_back_only_to_the_subscription_that_rejected_it() {
    let mut world = World::with_policy("topic://t", backing_off());
    let mut app = world.connect("app");
    let [fussy, content] = ["fussy", "content"]
        .map(|name| app.consume_with("topic://t", 1, |request| request.durable_name = Some(name.into())));
    app.send(&mut world, "topic://t", 0..1);
    assert_eq!(app.drain(&mut world, &content), [0]);
    let delivery = app.receive(&mut world, &fussy).remove(0);
    app.ack(&delivery, AckKind::Rejected(None));
    app.sync(&mut world);
    world.wait(1000);
    assert_eq!((app.drain(&mut world, &fussy), app.drain(&mut world, &content)), (vec![0], vec![]));
}
