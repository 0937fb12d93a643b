//! A real file system that runs out of space.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use towline_testbed::PATIENCE;

use super::{Home, broker_on, check, send};
use crate::run::{Running, command, drain, numbers, piped, towline};

/// A tmpfs of 4 MiB in a mount namespace of its own, which ends with this.
struct SmallDisk {
    path: String,
    _holder: Running,
}

impl SmallDisk {
    fn mount(home: &Home) -> Self {
        let (mut unshare, point) = (Command::new("unshare"), home.path(""));
        let namespaces = if rustix::process::geteuid().is_root() { "-m" } else { "-rm" };
        let script = r#"mount -t tmpfs -o size=4m tmpfs "$0" && echo $$ && read -r _"#;
        unshare.args([namespaces, "sh", "-c", script, &point]);
        let mut holder = Running::start(unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
        // Other processes of the same user see its mounts by this way.
        Self { path: format!("/proc/{}/root{point}", holder.line()), _holder: holder }
    }
}

/// Sends until that is refused, and returns what was confirmed.
fn fill(url: &str) -> Vec<String> {
    let mut lines: Vec<_> = numbers(500).into_iter().map(|number| number + &" ".repeat(10_000)).collect();
    let log = piped(lines.join("\n"), &["send", url, "orders", "--in-flight", "1"]).failed(1, &["disk is full"]);
    let confirmed = log.split(" lines were confirmed").next().and_then(|it| it.rsplit(' ').next()?.parse().ok());
    lines.truncate(confirmed.unwrap_or_else(|| panic!("{log}")));
    lines
}

/// Room comes back a moment after the acknowledgements.
fn await_room(url: &str) {
    let deadline = Instant::now() + PATIENCE;
    while !command(&["send", url, "orders", "probe"]).output().unwrap().status.success() {
        assert!(Instant::now() < deadline, "sends are still refused");
    }
    assert_eq!(receive(url, 1), ["probe"]);
}

fn receive(url: &str, count: usize) -> Vec<String> {
    towline(&["receive", url, "orders", "--count", &count.to_string()]).succeeded().lines().map(String::from).collect()
}

#[test]
fn a_full_disk_refuses_sends_lets_consumers_drain_and_recovers() {
    let home = Home::new();
    let disk = SmallDisk::mount(&home);
    let (data, filler) = (format!("{}data", disk.path), format!("{}filler", disk.path));
    let broker = broker_on(&data).start();
    for is_killed in [false, true] {
        let confirmed = fill(&broker.url());
        assert!(confirmed.len() > 250, "{} messages of 10 kB on 4 MiB", confirmed.len());
        // Another program takes the last bytes, and keeps them.
        assert_eq!(fs::write(&filler, vec![1; 4 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
        if is_killed {
            broker.restart();
        }
        assert!(check(&data).starts_with(&format!("{} messages", confirmed.len())));
        assert!(receive(&broker.url(), confirmed.len()) == confirmed);
        await_room(&broker.url());
        send(&broker, "orders", &numbers(100));
        assert_eq!(drain(&broker.url(), "orders"), numbers(100));
        fs::remove_file(&filler).unwrap();
    }
    broker.stop();
    assert!(check(&data).starts_with("0 messages"));
}

#[test]
fn an_import_or_export_that_does_not_fit_leaves_nothing_behind() {
    let (home, point) = (Home::new(), Home::new());
    let (disk, broker) = (SmallDisk::mount(&point), broker_on(&home.path("data")).start());
    send(&broker, "orders", &Vec::from_iter(numbers(5).into_iter().map(|number| number.repeat(1 << 20))));
    towline(&["store", "export", &home.path("data"), &home.path("backup")]).succeeded();

    let target = format!("{}target", disk.path);
    towline(&["store", "export", &home.path("data"), &target]).failed(1, &["No space left"]);
    towline(&["store", "import", &home.path("backup"), &target]).failed(1, &["disk is full; nothing was imported"]);
    assert_eq!(fs::read_dir(&disk.path).unwrap().count(), 0);
}
