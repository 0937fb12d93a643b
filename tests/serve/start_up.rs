use std::fs;
use std::process::Command;

use tempfile::tempdir;

use crate::broker::{Broker, serve};

fn refusal(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_port_in_use_is_named_before_any_data_is_touched() {
    let home = tempdir().unwrap();
    let first = Broker::start(&home.path().join("first"));
    let (status, log) = refusal(&mut serve(&home.path().join("second"), &first.address));
    assert_eq!(status, Some(1));
    assert!(log.contains(&format!("cannot listen on {}: Address already in use", first.address)), "{log}");
    assert!(!home.path().join("second").exists());
}

#[test]
fn a_folder_serves_one_broker_at_a_time() {
    let data = tempdir().unwrap();
    let first = Broker::start(data.path());
    let (status, log) = refusal(&mut serve(data.path(), "127.0.0.1:0"));
    assert_eq!(status, Some(1));
    assert!(log.contains(data.path().to_str().unwrap()) && log.contains("another"), "{log}");
    assert_eq!(first.terminate(), Some(0));
    Broker::start(data.path());
}

#[test]
fn a_file_in_place_of_the_folder_is_named_and_left_alone() {
    let home = tempdir().unwrap();
    let file = home.path().join("data");
    fs::write(&file, "mine").unwrap();
    let (status, log) = refusal(&mut serve(&file, "127.0.0.1:0"));
    assert_eq!((status, fs::read_to_string(&file).unwrap().as_str()), (Some(1), "mine"));
    assert!(log.contains(file.to_str().unwrap()), "{log}");
}

#[test]
fn a_wrong_flag_is_named_with_status_2() {
    let data = tempdir().unwrap();
    for (flag, value) in [
        ("--memory-limit", "64"),
        ("--store-limit", "lots"),
        ("--transaction-limit", "2GiB"),
        ("--duplicate-window", "5"),
        ("--announce", "b:61616"),
    ] {
        let (status, log) = refusal(serve(data.path(), "127.0.0.1:0").args([flag, value]));
        assert_eq!(status, Some(2));
        assert!(log.contains(flag), "{log}");
    }
    assert_eq!(refusal(&mut serve(data.path(), "61616")).0, Some(2));
}
