//! `config check`, `hash-password`, and what beats what.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use tempfile::tempdir;
use towline_testbed::{Broker, Kind};

use crate::clients::{Client, OpenWire, start};

fn towline(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_towline"));
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

fn run(command: &mut Command) -> (Option<i32>, String, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_check_opens_no_port_and_no_store() {
    let (home, running) = (tempdir().unwrap(), Broker::start(Kind::Towline));
    fs::write(home.path().join("a.toml"), format!("openwire = '{}'\ndata = '${{DATA}}'", running.address())).unwrap();
    let checked = run(towline(home.path(), "config check a.toml").env("DATA", "journal"));
    assert_eq!(checked, (Some(0), "a.toml is valid\n".into(), String::new()));
    for command in ["config check a.toml", "serve --config a.toml"] {
        let (status, _, log) = run(towline(home.path(), command).env_remove("DATA"));
        assert!(status == Some(2) && log.contains("DATA is not set") && log.contains("a.toml:2:8"), "{log}");
    }
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1);
    assert_eq!(run(&mut towline(home.path(), "config check missing.toml")).0, Some(2));
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let home = tempdir().unwrap();
    fs::create_dir(home.path().join("etc")).unwrap();
    fs::write(home.path().join("etc/a.toml"), "openwire = '127.0.0.1:0'\ndata = 'key'").unwrap();
    // A file in the folder's place ends the broker, with the path that it chose.
    ["etc/key", "variable", "flag"].iter().for_each(|name| fs::write(home.path().join(name), "").unwrap());
    let serve = || towline(home.path(), "serve --config etc/a.toml");
    assert!(run(&mut serve()).2.contains("etc/key"));
    assert!(run(serve().env("TOWLINE_DATA", "variable")).2.contains("variable"));
    assert!(run(serve().env("TOWLINE_DATA", "variable").arg("--data=flag")).2.contains("flag"));
}

#[test]
fn a_password_is_one_line_however_it_ends() {
    let hash = Broker::hash("\u{feff} grüße \r\n");
    assert!(hash.starts_with("$argon2id$v=19$m=19456,t=2,p=1$"));
    let broker = start(&format!("[[user]]\nname = 'shop'\npassword-hash = '{hash}'"));
    OpenWire::log_in(&broker, "shop", " grüße ").unwrap();

    let home = tempdir().unwrap();
    for text in ["", "\n", "two\nlines", &"x".repeat(10_000)] {
        fs::write(home.path().join("input"), text).unwrap();
        let input = File::open(home.path().join("input")).unwrap();
        assert_eq!(run(towline(home.path(), "hash-password").stdin(input)).0, Some(2));
    }
}
