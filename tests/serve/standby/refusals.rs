//! What ends a broker instead of making it stand by.

use std::process::Command;

use towline_testbed::{Port, Postgres};

use super::{ENDLESS_LEASE, on_database, stand_by};

#[test]
fn a_wrong_store_ends_start_up_with_the_cause_and_without_the_password() {
    let (database, closed) = (Postgres::shared(), Port::reserve());
    let url = database.url(&database.new_group());
    for (url, status, cause) in [
        (url.replace("pg-secret", "no-secret"), 1, "password authentication failed"),
        (url.replace("/towline?", "/postgres?"), 1, "permission denied for database postgres"),
        (Postgres::url_at(closed.address(), "a"), 1, "Connection refused"),
        (url.replace("postgres:", "mysql:"), 2, "must start with postgres://"),
        (format!("{url}&ssl=true"), 2, "unknown option `ssl`"),
    ] {
        let mut serve = Command::new(env!("CARGO_BIN_EXE_towline"));
        let output = serve.args(["serve", "--openwire", "127.0.0.1:0", "--store", &url]).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && log.contains(cause) && !log.contains("secret"), "{log}");
    }
}

#[test]
fn a_url_in_the_wrong_place_is_refused_without_its_password() {
    let (folder, closed) = (tempfile::tempdir().unwrap(), Port::reserve());
    let url = Postgres::url_at(closed.address(), "a");
    let connection_string = format!("dbname=mq password={}", Postgres::PASSWORD);
    for (arguments, cause) in [
        (&["serve", "--openwire", "127.0.0.1:0", "--data", &url][..], "goes in `store` or --store"),
        (&["serve", &url], "unexpected argument"),
        (&["serve", "--lease", &url], "invalid value"),
        (&["store", &url], "unrecognized subcommand"),
        (&["store", "check", &url, &url], "unexpected argument"),
        (&["store", "check", &connection_string], "must start with postgres://"),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_towline")).args(arguments).current_dir(&folder).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && log.contains(cause) && !log.contains("secret"), "{log}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_standby_ends_when_a_newer_release_has_migrated_the_schema() {
    let (database, group) = (Postgres::shared(), Postgres::shared().new_group());
    let _holder = on_database(&database.url(&group), ENDLESS_LEASE).start();
    let standby = stand_by(on_database(&database.url(&group), ENDLESS_LEASE));
    database.sql(&group, "UPDATE lease SET version = 2, expires = now()");
    let log = standby.await_end().unwrap_err();
    assert!(log.contains("the schema has version 2"), "{log}");
    assert_eq!(database.sql(&group, "SELECT version, epoch FROM lease"), "2|1");
}
