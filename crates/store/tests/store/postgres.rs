//! What the store on PostgreSQL does beyond the contract: its lease, its faults, its tables and its connections.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use towline_message::Message;
use towline_postgres::{Attempt, Candidate, PostgresError, PostgresStore, PostgresUrl, Snapshot};
use towline_store::{Change, List, Position, Query, Slot, Store, backup};
use towline_testbed::{Certificates, PATIENCE, Postgres, Proxy};

use crate::model::Contents;
use crate::support::*;

/// No test waits for a lease this long to lapse, however loaded the machine is.
const LONG: Duration = Duration::from_secs(300);

/// A broker group of its own on the shared server.
pub(crate) struct Group(String);

impl Group {
    pub(crate) fn new() -> Self {
        Self(Postgres::shared().new_group())
    }

    pub(crate) fn open(&self) -> PostgresStore {
        take(&self.url())
    }

    fn url(&self) -> String {
        Postgres::shared().url(&self.0)
    }

    fn open_through(&self, proxy: &Proxy) -> PostgresStore {
        take(&Postgres::url_at(proxy.address(), &self.0))
    }

    fn snapshot(&self) -> Result<Snapshot, PostgresError> {
        Snapshot::open(&self.url().parse().unwrap())
    }

    fn sql(&self, script: &str) -> String {
        Postgres::shared().sql(&self.0, script)
    }

    /// Has the database believe that the lease has lapsed, while its holder believes that it has not.
    fn expire(&self) {
        self.sql("UPDATE lease SET expires = now()");
    }
}

fn connect(url: &str) -> Result<Candidate, PostgresError> {
    Candidate::connect(&url.parse::<PostgresUrl>()?, "tester", LONG)
}

fn take(url: &str) -> PostgresStore {
    match connect(url).unwrap().try_take().unwrap() {
        Attempt::Taken(store) => *store,
        Attempt::Held { by, .. } => panic!("{by} holds the lease"),
    }
}

fn refusal(url: &str) -> String {
    let error = connect(url).err().expect("it should be refused").to_string();
    assert!(!error.contains("secret"), "{error}");
    error
}

fn inserts(list: u64, sequences: std::ops::Range<u64>, padding_bytes: usize) -> Vec<Change> {
    sequences.map(|sequence| insert(list, sequence, padding_bytes)).collect()
}

/// Polls for what the database gives no notice of.
fn await_that(mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !has_happened() {
        assert!(Instant::now() < deadline, "waited in vain");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn one_candidate_holds_a_group_until_it_closes_the_store() {
    let (group, other) = (Group::new(), Group::new());
    let mut first = group.open();
    commit(&mut first, &[insert(1, 1, 0)]);
    assert_eq!(other.open().lists().unwrap(), []);

    let mut rival = connect(&group.url()).unwrap();
    assert!(matches!(rival.try_take().unwrap(), Attempt::Held { by, .. } if by.starts_with("tester (")));
    first.close().unwrap();
    let Attempt::Taken(mut second) = rival.try_take().unwrap() else { panic!("the lease should be free") };
    assert_eq!((first.lease().is_held(), second.lease().epoch()), (false, 2));
    assert_eq!(sequences(&mut *second, 1), [1]);
}

#[test]
fn no_write_of_a_deposed_epoch_commits() {
    let group = Group::new();
    let mut deposed = group.open();
    group.expire();
    // Both are now at step 0, so only the epoch tells them apart.
    let mut holder = group.open();
    assert!(deposed.lease().is_held());
    let error = try_commit(&mut deposed, &[put("late", "")]).unwrap_err();
    assert_eq!(error.to_string(), "the lease has ended: another process has taken it");
    assert!(!deposed.lease().is_held());

    drop(deposed);
    commit(&mut holder, &[insert(1, 1, 0)]);
    assert_eq!(holder.records(b"").unwrap(), []);
    assert!(matches!(connect(&group.url()).unwrap().try_take().unwrap(), Attempt::Held { .. }));
}

#[test]
fn the_lease_is_renewed_and_freed_without_a_new_login_and_freed_with_one_if_need_be() {
    let (group, proxy) = (Group::new(), Proxy::start(Postgres::shared().address()));
    let url = Postgres::url_at(proxy.address(), &group.0).parse().unwrap();
    let mut candidate = Candidate::connect(&url, "tester", Duration::from_secs(15)).unwrap();
    let store = candidate.try_take().unwrap();
    let first = group.sql("SELECT expires FROM lease");
    await_that(|| group.sql("SELECT expires FROM lease") != first);
    assert_eq!(proxy.connections(), 2, "one is for the lease, and one for the store");
    drop(store);
    group.expire();

    let store = group.open_through(&proxy);
    proxy.cut();
    drop(store);
    assert_eq!(group.sql("SELECT epoch, holder FROM lease"), "2|");
}

#[test]
fn a_database_that_is_shut_for_maintenance_is_waited_for() {
    let server = Postgres::shared();
    server.sql("a", "CREATE DATABASE shut OWNER towline");
    let mut candidate = connect(&server.url("a").replace("/towline?", "/shut?")).unwrap();
    drop(candidate.try_take().unwrap());
    server.sql("a", "ALTER DATABASE shut ALLOW_CONNECTIONS false");
    assert!(candidate.try_take().is_err_and(|error| error.is_transient()));
    server.sql("a", "ALTER DATABASE shut ALLOW_CONNECTIONS true");
    assert!(matches!(candidate.try_take(), Ok(Attempt::Taken(_))));
}

/// PostgreSQL refuses to change a published table that has no key.
#[test]
fn every_table_has_a_key_so_logical_replication_does_not_stop_the_store() {
    let group = Group::new();
    drop(group.open());
    group.sql(&format!("CREATE PUBLICATION {} FOR TABLE lease, head, shelves, entries, messages, records", group.0));
    let mut store = group.open();
    commit(&mut store, &[insert(1, 1, 0), put("key", "")]);
    commit(&mut store, &[remove(1, 1), Change::Delete("key".into())]);
    assert_eq!(Contents::of(&mut store).unwrap(), Contents::default());
}

#[test]
fn a_holder_that_stalls_within_a_transaction_does_not_hold_up_the_next() {
    let group = Group::new();
    let mut stalled = group.open();
    stalled.begin().unwrap();
    stalled.write(&[insert(1, 1, 0)]).unwrap();
    assert_eq!(sequences(&mut stalled, 1), [1]);
    group.expire();
    let mut holder = group.open();
    assert!(stalled.sync().is_err());
    assert_eq!(holder.lists().unwrap(), []);
}

#[test]
fn a_commit_is_made_once_whether_its_request_or_its_reply_is_lost() {
    let (group, proxy) = (Group::new(), Proxy::start(Postgres::shared().address()));
    let mut store = group.open_through(&proxy);
    commit(&mut store, &[insert(1, 1, 0)]);

    proxy.lose_replies();
    thread::scope(|scope| {
        scope.spawn(|| commit(&mut store, &[remove(1, 1), insert(1, 2, 0), insert(2, 2, 0)]));
        await_that(|| group.sql("SELECT step FROM head") == "2");
        proxy.heal();
    });
    // The new connection prepares its statement first.
    commit(&mut store, &[put("key", "")]);
    proxy.black_hole();
    thread::scope(|scope| {
        scope.spawn(|| commit(&mut store, &[insert(1, 3, 0)]));
        proxy.await_lost(label(3).as_bytes());
        proxy.heal();
    });
    assert_eq!(Contents::of(&mut store).unwrap().entries.len(), 3);
    assert_eq!(group.sql("SELECT step, (SELECT count(*) FROM messages) FROM head"), "4|3");
}

#[test]
fn a_silent_connection_is_replaced_although_renewals_go_on() {
    let server = Postgres::start();
    let mut candidate =
        Candidate::connect(&server.url("a").parse().unwrap(), "tester", Duration::from_secs(8)).unwrap();
    let Attempt::Taken(mut store) = candidate.try_take().unwrap() else { panic!("the lease should be free") };
    commit(&mut *store, &[insert(1, 1, 0)]);
    let backend = server.sql("a", "SELECT pid FROM pg_stat_activity WHERE query LIKE 'SELECT * FROM apply%'");
    let signal = |signal| kill_process(Pid::from_raw(backend.parse().unwrap()).unwrap(), signal).unwrap();
    signal(Signal::STOP);
    let outcome = try_commit(&mut *store, &[insert(1, 2, 0)]);
    // It now finds the request that it was sent, which must be refused.
    signal(Signal::CONT);
    outcome.unwrap();
    await_that(|| server.sql("a", &format!("SELECT 1 FROM pg_stat_activity WHERE pid = {backend}")).is_empty());
    assert_eq!(Contents::of(&mut *store).unwrap().entries.len(), 2);
}

#[test]
fn a_crash_of_the_server_loses_nothing_synced_and_the_store_goes_on() {
    let server = Postgres::start();
    let mut store = take(&server.url("a"));
    (1..=3).for_each(|sequence| commit(&mut store, &[insert(1, sequence, 0)]));
    server.restart();
    commit(&mut store, &[insert(1, 4, 0)]);
    assert_eq!(sequences(&mut store, 1), [1, 2, 3, 4]);

    // As after the promotion of a replica that lagged.
    server.sql("a", "UPDATE head SET step = 2");
    let (outcome, log) = logged(|| try_commit(&mut store, &[insert(1, 5, 0)]));
    assert!(outcome.is_err() && log.contains("lost 2 confirmed commits"), "{log}");
}

#[test]
fn a_snapshot_sees_one_moment_and_needs_no_lease() {
    let group = Group::new();
    assert!(matches!(group.snapshot(), Err(PostgresError::NoStore(_))));
    let mut store = group.open();
    commit(&mut store, &[insert(1, 1, 0), put("key", "old")]);
    let before = Contents::of(&mut store).unwrap();
    commit(&mut store, &[insert_at(message(2, 0), [Slot { place: place(1, 2), volatile: true }])]);

    let mut snapshot = group.snapshot().unwrap();
    commit(&mut store, &[remove(1, 1), insert(1, 3, 0), put("key", "new")]);
    assert_eq!(Contents::of(&mut snapshot).unwrap(), before);
    assert!(snapshot.write(&[remove(1, 1)]).is_err());
}

#[test]
fn a_snapshot_is_of_a_replica_only_if_the_url_allows_it() {
    let group = Group::new();
    drop(group.open());
    // This is how the client tells a replica.
    let replica = group.url() + "&options=-cdefault_transaction_read_only%3Don";
    let open = |url: &str| Snapshot::open(&url.parse().unwrap());
    assert!(open(&replica).is_err_and(|error| error.to_string().contains("does not allow writes")));
    assert!(open(&format!("{replica}&target_session_attrs=any")).is_ok());
    assert!(refusal(&format!("{replica}&target_session_attrs=any")).contains("does not allow writes"));
}

#[test]
fn the_timeouts_that_the_server_sets_do_not_apply() {
    let (group, kinds) = (Group::new(), ["idle_session", "idle_in_transaction_session"]);
    let mut store =
        take(&format!("{}&options={}", group.url(), kinds.map(|it| format!("-c{it}_timeout%3D1h%20")).concat()));
    group.sql(
        "ALTER TABLE records ADD CHECK (
            current_setting('idle_session_timeout') = '0' AND current_setting('idle_in_transaction_session_timeout') = '0')",
    );
    commit(&mut store, &[put("key", "")]);
    assert_eq!(store.records(b"").unwrap().len(), 1);
}

#[test]
fn a_server_without_syncs_or_page_checksums_is_warned_of() {
    let group = Group::new();
    let (_, log) = logged(|| connect(&group.url()).unwrap());
    for setting in ["fsync", "data_checksums"] {
        let is_off = group.sql(&format!("SHOW {setting}")) == "off";
        assert_eq!(log.contains(&format!("{setting} = off")), is_off, "{log}");
    }
}

#[test]
fn a_load_of_any_size_is_all_or_nothing() {
    let group = Group::new();
    for is_finished in [false, true] {
        let mut store = group.open();
        store.begin().unwrap();
        store.write(&inserts(1, 0..3, 7 << 20)).unwrap();
        store.write(&[insert(1, 3, 0)]).unwrap();
        assert_eq!(group.sql("SELECT count(*) FROM messages"), "0");
        if is_finished {
            store.close().unwrap();
        }
    }
    let mut store = group.open();
    commit(&mut store, &inserts(1, 4..7, 7 << 20));
    assert_eq!(sequences(&mut store, 1), numbers(0..7));
}

#[test]
fn a_message_is_stored_once_and_goes_with_its_last_entry() {
    let group = Group::new();
    let count = || group.sql("SELECT count(*) FROM messages");
    let mut store = group.open();
    let spilled = Slot { place: place(3, 1), volatile: true };
    commit(&mut store, &[insert_at(message(1, 0), [lasting(place(1, 1)), lasting(place(2, 1)), spilled])]);
    commit(&mut store, &inserts(2, 2..1500, 0));
    commit(&mut store, &[Change::Link { from: place(2, 2), to: lasting(place(1, 2)) }, remove(1, 1)]);
    assert_eq!(count(), "1499");
    commit(&mut store, &[Change::Clear(List(2))]);
    settle(&mut store);
    assert_eq!(count(), "2");

    drop(store);
    let mut store = group.open();
    commit(&mut store, &[remove(1, 2)]);
    settle(&mut store);
    assert_eq!(group.sql("SELECT id FROM messages UNION SELECT shelf FROM entries UNION SELECT id FROM shelves"), "");
}

/// The commit of an XA branch links and clears in one write.
#[test]
fn emptying_a_cleared_list_after_a_take_over_spares_newer_messages() {
    let group = Group::new();
    let mut store = group.open();
    commit(&mut store, &[insert(1, 1, 0)]);
    let moved = [Change::Link { from: place(1, 1), to: lasting(place(2, 2)) }, Change::Clear(List(1))];
    // No housekeeping comes between.
    for changes in [&moved[..], &[remove(2, 2)]] {
        store.write(changes).and_then(|()| store.sync()).unwrap();
    }
    drop(store);

    let mut store = group.open();
    commit(&mut store, &[insert(2, 3, 0)]);
    settle(&mut store);
    assert_eq!(sequences(&mut store, 2), [3]);
}

#[test]
fn steady_traffic_around_a_few_old_messages_does_not_bloat_the_tables() {
    // On the shared server, another test's snapshot could keep rows from being freed.
    let server = Postgres::start();
    let number = |sql| server.sql("a", sql).parse::<u64>().unwrap();
    let mut store = take(&server.url("a"));
    for round in 0..4 {
        for first in (round * 5000..).step_by(100).take(50) {
            commit(&mut store, &[inserts(1, first..first + 100, 7000), inserts(2, first..first + 1, 0)].concat());
            commit(&mut store, &(first..first + 100).map(|sequence| remove(1, sequence)).collect::<Vec<_>>());
        }
        // The test bed has no autovacuum, so each of these is the store's.
        await_that(|| number("SELECT pg_stat_get_vacuum_count('messages'::regclass)") > round);
    }
    let bytes = number("SELECT sum(pg_total_relation_size(name)) FROM unnest('{messages,entries}'::text[]) name");
    assert!(bytes < 90 << 20, "160 MB of traffic left {bytes} bytes");
    assert_eq!(sequences(&mut store, 2).len(), 200);
}

#[test]
fn many_expired_messages_are_found_in_order() {
    let mut store = Group::new().open();
    let expiring = |sequence: u64| {
        let expiration = 10_000 - sequence.cast_signed();
        insert_at(Message { expiration, ..message(sequence, 0) }, [lasting(place(1, sequence))])
    };
    commit(&mut store, &(0..6000).map(expiring).collect::<Vec<_>>());
    let mut query = Query { expired_by: Some(9001), max_bytes: 100_000, ..everything(1) };
    let mut pages = Vec::new();
    while query.range.start < Position::END {
        pages.push(store.read(&query).unwrap());
        query.range.start = pages.last().unwrap().end;
    }
    assert_eq!(pages.iter().flat_map(sequences_of).collect::<Vec<_>>(), numbers(1000..6000));
    assert_eq!(pages.iter().filter_map(|page| page.next_expiration).collect::<Vec<_>>(), [9001]);
}

#[test]
fn changed_rows_are_reported_and_never_delivered() {
    let group = Group::new();
    let mut store = group.open();
    let long_key = (0..20_000).map(|_| fastrand::u8(..)).collect();
    commit(&mut store, &[inserts(1, 1..7, 9), vec![Change::Put { key: long_key, value: "value".into() }]].concat());
    group.sql(
        "UPDATE messages SET body = set_bit(body, 8 * length(body) - 1, 1) WHERE id = 1;
        DELETE FROM messages WHERE id = 2;
        UPDATE entries SET place = set_byte(place, 15, 9) WHERE message = 4;
        UPDATE entries SET message = 5 WHERE message = 3;
        UPDATE entries SET expiration = 1 WHERE message = 6;
        UPDATE records SET value = 'valve'",
    );
    let page = store.read(&everything(1)).unwrap();
    assert_eq!(sequences_of(&page), [5]);
    assert_eq!(page.damaged.iter().map(|position| position.sequence).collect::<Vec<_>>(), [1, 2, 3, 6, 9]);
    assert!(store.records(b"").unwrap_err().to_string().contains("fails its checksum"));
}

/// Statements that each flip the lowest or the highest bit of one column in a table's first row.
const FLIPS: &str = "
    SELECT format('UPDATE %1$s SET %2$s = ' || flipped || ' WHERE ctid = (SELECT min(ctid) FROM %1$s)',
        table_name, column_name)
    FROM information_schema.columns JOIN (VALUES
        ('boolean', 'NOT %2$s'),
        ('integer', '%2$s # 1'), ('integer', '%2$s # (1 << 31)'),
        ('bigint', '%2$s # 1'), ('bigint', '%2$s # (1::bigint << 63)'),
        ('bytea', 'set_byte(%2$s, 0, get_byte(%2$s, 0) # 128)'),
        ('bytea', 'set_byte(%2$s, length(%2$s) - 1, get_byte(%2$s, length(%2$s) - 1) # 1)')
    ) flips (data_type, flipped) USING (data_type)
    WHERE table_schema = current_schema()";

/// As on a server without page checksums.
#[test]
fn a_bit_flipped_in_any_column_is_harmless_or_reported() {
    let group = Group::new();
    let mut store = group.open();
    commit(&mut store, &[inserts(2, 1..4, 9), vec![put("key", "value")]].concat());
    commit(&mut store, &[Change::Recount { place: place(2, 2), redeliveries: 5 }]);
    let sound = Contents::of(&mut store).unwrap();
    drop(store);

    let flips = group.sql(FLIPS);
    assert!(flips.lines().count() > 40, "{flips}");
    let for_each_table = |sql: &str| {
        ["lease", "head", "shelves", "entries", "messages", "records"].map(|name| sql.replace('?', name)).concat()
    };
    group.sql(&for_each_table("CREATE TABLE sound_? AS TABLE ?;"));
    let restore = for_each_table("DELETE FROM ?; INSERT INTO ? TABLE sound_?;");
    // This role needs no password, which takes long to check in a debug build.
    let url = group.url().replace("//towline", "//admin");
    let mut candidate = connect(&url).unwrap();
    for flip in flips.lines() {
        group.sql(&format!("{restore} {flip}"));
        let mut is_served = false;
        if let Ok(Attempt::Taken(mut store)) = candidate.try_take() {
            for entry in store.read(&everything(2)).unwrap().entries {
                assert_eq!(Some(&entry), sound.entries.get(&place(2, entry.position.sequence)), "{flip}");
            }
            is_served = [insert(9, 9, 0), remove(9, 9)].into_iter().all(|it| try_commit(&mut *store, &[it]).is_ok());
        }
        let Ok(mut snapshot) = Snapshot::open(&url.parse().unwrap()) else { continue };
        let mut is_reported = !snapshot.damaged_rows().is_empty();
        backup::check(&mut snapshot, |_| is_reported = true).unwrap();
        assert!(is_reported || is_served && Contents::of(&mut snapshot).unwrap() == sound, "{flip}");
    }
}

#[test]
fn a_damaged_shelf_fails_its_next_write_and_every_take_over_and_keeps_its_messages() {
    let group = Group::new();
    let mut store = group.open();
    commit(&mut store, &inserts(1, 1..4, 0));
    group.sql("UPDATE shelves SET entries = 1, volatile = true");
    let cause = "the shelf 1 fails its checksum";
    assert!(try_commit(&mut store, &[remove(1, 1)]).unwrap_err().to_string().contains(cause));
    drop(store);
    assert!(connect(&group.url()).unwrap().try_take().is_err_and(|error| error.to_string().contains(cause)));
    assert_eq!(sequences(&mut group.snapshot().unwrap(), 1), [1, 2, 3]);
}

#[test]
fn a_newer_schema_is_refused_untouched_also_by_a_candidate_that_has_waited() {
    let group = Group::new();
    let holder = group.open();
    let mut standby = connect(&group.url()).unwrap();
    drop(holder);
    group.sql("UPDATE lease SET version = 2");
    let state = || group.sql("SELECT * FROM lease, head");
    let before = state();
    assert!(matches!(standby.try_take(), Err(PostgresError::NewerSchema { found: 2, known: 1 })));
    assert!(matches!(group.snapshot(), Err(PostgresError::NewerSchema { .. })));
    assert!(refusal(&group.url()).contains("version 2, which is newer"));
    assert_eq!(state(), before);
}

#[test]
fn a_wrong_login_or_a_missing_privilege_is_named() {
    let (group, other) = (Group::new(), Group::new());
    drop(group.open());
    group.sql("CREATE ROLE guest LOGIN PASSWORD 'pg-secret'");
    let as_guest = |group: &Group| group.url().replace("//towline", "//guest");
    assert!(refusal(&group.url().replace("pg-secret", "no-secret")).contains("password authentication failed"));
    assert!(refusal(&group.url().replace("/towline?", "/other?")).contains("database \"other\" does not exist"));
    assert!(refusal(&as_guest(&group)).contains("belong to the role \"towline\""));
    assert!(refusal(&as_guest(&other)).contains("permission denied for database"));

    other.sql(&format!("CREATE SCHEMA towline_{} AUTHORIZATION guest", other.0));
    commit(&mut take(&as_guest(&other)), &[insert(1, 1, 0)]);
}

#[test]
fn tls_checks_as_much_as_the_mode_asks() {
    let (ours, theirs) = (Certificates::for_server(&["localhost"]), Certificates::generate());
    let server = Postgres::start_with_mutual_tls(&ours);
    let (certificate, key) = (ours.client_certificate(), ours.client_key());
    let url = format!("{}&sslcert={}&sslkey={}", server.url("a"), certificate.display(), key.display());
    let with =
        |mode: &str, roots: &Certificates| format!("{url}&sslmode={mode}&sslrootcert={}", roots.roots().display());

    let by_name = with("verify-full", &ours).replace("@127.0.0.1", "@localhost") + "&hostaddr=127.0.0.1";
    for good in
        [url.clone(), format!("{url}&sslmode=require&channel_binding=require"), with("verify-ca", &ours), by_name]
    {
        commit(&mut take(&good), &[insert(1, 1, 0)]);
    }
    assert!(refusal(&with("verify-full", &ours)).contains("not valid for name"));
    assert!(refusal(&with("require", &theirs)).contains("invalid peer certificate"));
    assert!(refusal(&server.url("a")).contains("requires a valid client certificate"));
    assert!(refusal(&format!("{url}&sslmode=verify-ca&sslrootcert=/missing")).contains("`sslrootcert` \"/missing\""));
    assert!(refusal(&(Group::new().url() + "&sslmode=require")).contains("does not support TLS"));
}

/// OpenSSL makes these for one who follows PostgreSQL's manual: the first is an authority, the second of version 1.
#[test]
fn tls_takes_a_self_signed_certificate() {
    let request = "openssl req -new -nodes -newkey rsa:2048 -subj /CN=db -keyout server.key";
    for signing in ["-x509", "-out request && openssl x509 -req -in request -signkey server.key"] {
        let files = Certificates::generate();
        let script = format!("{request} {signing} -out server.pem");
        assert!(
            Command::new("sh").args(["-c", &script]).current_dir(files.folder()).output().unwrap().status.success()
        );
        let server = Postgres::start_with_mutual_tls(&files);
        let file = |name: &str| files.folder().join(name).display().to_string();
        let url = format!("{}&sslcert={}&sslkey={}", server.url("a"), file("client.pem"), file("client.key"));
        let trusting = |name| format!("{url}&sslmode=verify-ca&sslrootcert={}", file(name));
        for good in [url.clone(), trusting("server.pem")] {
            commit(&mut take(&good), &[insert(1, 1, 0)]);
        }
        for bad in [trusting("roots.pem"), trusting("server.pem").replace("verify-ca", "verify-full")] {
            assert!(refusal(&bad).contains("invalid peer certificate"));
        }
    }
}
