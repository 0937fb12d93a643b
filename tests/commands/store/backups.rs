//! `export` and `import`.

use std::fs;
use std::io::Write;

use towline_testbed::{Port, Postgres};

use super::{Home, broker_on, check, send};
use crate::run::{Running, command, drain, numbers, piped, start, towline};

/// Makes an export of some megabytes, which is more than a pipe holds and an import writes at once.
fn large_export(home: &Home) -> (Vec<u8>, Vec<String>) {
    let lines: Vec<_> = numbers(60).into_iter().map(|number| number + &" ".repeat(50_000)).collect();
    let broker = broker_on(&home.path("source")).start();
    send(&broker, "orders", &lines);
    towline(&["store", "export", &home.path("source"), &home.path("backup")]).succeeded();
    (fs::read(home.path("backup")).unwrap(), lines)
}

fn new_database() -> String {
    Postgres::shared().url(&Postgres::shared().new_group())
}

#[test]
fn a_busy_broker_is_copied_through_a_pipe_with_all_that_it_had_confirmed() {
    let home = Home::new();
    for (source, copy) in [(home.path("data"), new_database()), (new_database(), home.path("new/copy"))] {
        let broker = broker_on(&source).start();
        send(&broker, "orders", &numbers(500));
        let mut sender = start(&["send", &broker.url(), "orders", "--in-flight", "1"]);
        (501..=800).for_each(|number| writeln!(sender.stdin(), "{number}").unwrap());

        let mut exporter = command(&["store", "export", &source, "-"]).spawn().unwrap();
        let mut importer = command(&["store", "import", "-", &copy]);
        Running::start(importer.stdin(exporter.stdout.take().unwrap())).finish().succeeded();
        let exported = exporter.wait_with_output().unwrap();
        assert!(exported.status.success(), "{exported:?}");
        sender.finish().succeeded();

        let copied = drain(&broker_on(&copy).start().url(), "orders");
        assert!(copied.len() >= 500 && copied == numbers(copied.len()), "{copied:?}");
        assert_eq!(drain(&broker.url(), "orders"), numbers(800));
    }
}

#[test]
fn a_bad_export_is_refused_with_nothing_changed() {
    let (home, database) = (Home::new(), new_database());
    let (bytes, _) = large_export(&home);
    assert!(check(&home.path("backup")).starts_with("60 messages and "));
    let (mut flipped, newer) = (bytes.clone(), b"TOWLINEX\x02\0\0\0\xAB\x27\x6F\xBD");
    flipped[bytes.len() - 100] ^= 1;
    fs::create_dir(home.path("empty")).unwrap();
    let before = home.tree();
    for (bad, cause) in [
        (&bytes[..bytes.len() - 1], "cut short"),
        (&flipped, "is damaged at offset"),
        (newer, "version 2, which is newer"),
        (b"\x1F\x8B\x08 as gzip starts", "not an export"),
        (b"", "cut short"),
    ] {
        piped(bad, &["store", "check", "-"]).failed(1, &[cause]);
        for target in [&home.path("new/data"), &home.path("empty"), &database] {
            piped(bad, &["store", "import", "-", target]).failed(1, &[cause]);
        }
        assert!(home.tree() == before, "{cause}");
    }
    assert_eq!(check(&database), "0 messages and 0 records are sound\n");
}

#[test]
fn an_import_that_is_killed_leaves_an_empty_store_and_one_that_is_repeated_is_refused() {
    let home = Home::new();
    let (bytes, lines) = large_export(&home);
    let (server, group) = (Postgres::shared(), Postgres::shared().new_group());
    for target in [home.path("data"), server.url(&group)] {
        let mut importer = start(&["store", "import", "-", &target]);
        importer.stdin().write_all(&bytes[..bytes.len() - 1]).unwrap();
        drop(importer);
        if target.starts_with("postgres") {
            // The next import has to wait for the lease, but need not wait as long as it usually would.
            server.sql(&group, "UPDATE lease SET expires = clock_timestamp() + '500 ms'");
        }

        let import = ["store", "import", &home.path("backup"), &target];
        towline(&import).succeeded();
        let (before, contents) = (home.tree(), check(&target));
        let log = towline(&import).failed(1, &["is not empty"]);
        assert!(home.tree() == before && check(&target) == contents && !log.contains(Postgres::PASSWORD));
        assert!(drain(&broker_on(&target).start().url(), "orders") == lines);
    }
}

#[test]
fn a_failed_export_leaves_the_last_one_as_it_was() {
    let home = Home::new();
    let broker = broker_on(&home.path("data")).start();
    send(&broker, "orders", &["fragile".into()]);
    broker.kill();
    towline(&["store", "export", &home.path("data"), &home.path("backup")]).succeeded();
    towline(&["store", "export", &home.path("data"), "/dev/full"]).failed(1, &["/dev/full", "No space left"]);

    super::flip_after(home.path("data"), "fragile", 0);
    let before = home.tree();
    towline(&["store", "export", &home.path("data"), &home.path("backup")]).failed(1, &["towline store salvage"]);
    assert!(home.tree() == before);
}

#[test]
fn wrong_arguments_are_named_and_no_password_is_shown() {
    let (home, closed) = (Home::new(), Port::reserve());
    let (folder, file, absent) = (home.path(""), home.path("file"), home.path("absent"));
    fs::write(&file, "mine").unwrap();
    let (unused, unreachable) = (new_database(), Postgres::url_at(closed.address(), "any"));
    let wrong_password = unused.replace(Postgres::PASSWORD, &format!("{}-not", Postgres::PASSWORD));
    let (other_scheme, typo) = (unused.replace("postgres:", "mysql:"), unused.replace("://", ":/"));
    let before = home.tree();
    for (arguments, status, cause) in [
        (&["check", &absent][..], 1, "No such file"),
        (&["check", &folder], 1, "there is no journal in"),
        (&["check", &file], 1, "not an export"),
        (&["check", &unused], 1, "has no store for the group"),
        (&["check", &unreachable], 1, "Connection refused"),
        (&["check", &wrong_password], 1, "password authentication failed"),
        (&["check", &other_scheme], 2, "must start with postgres://"),
        (&["check", &typo], 2, "must start with postgres://"),
        (&["salvage", &absent], 1, "No such file"),
        (&["salvage", &unused], 2, "name the new folder"),
        (&["salvage", &folder, &unused], 2, "not to a URL"),
        (&["export", &file, &folder], 2, "the source comes first"),
        (&["export", &folder, &unused], 2, "the source comes first"),
        (&["import", &unused, &file], 2, "the source comes first"),
        (&["import", &absent, &folder], 1, "absent: No such file"),
    ] {
        let log = towline(&[&["store"], arguments].concat()).failed(status, &[cause]);
        assert!(!log.contains(Postgres::PASSWORD) && home.tree() == before, "{log}");
    }
}
