//! Against Debian's ZooKeeper.

use std::sync::Arc;

use tokio::time::{interval, timeout};
use towline_cluster::{Cluster, Directory, ErrorKind, Settings};
use towline_testbed::{PATIENCE, ZooKeeper};

use crate::rig::*;

fn follow(url: &str) -> Directory<Peer> {
    let describe =
        |name: &str, data: &[u8]| Ok(Peer::new(name, OK).member().weight(str::from_utf8(data)?.parse()?).build());
    Directory::zookeeper(url, describe).unwrap()
}

async fn becomes(directory: &Directory<Peer>, expected: &str) {
    let watch = async {
        let mut members = directory.changed(None).await;
        while members.iter().map(|member| member.address()).collect::<String>() != expected {
            members = directory.changed(Some(&members)).await;
        }
    };
    timeout(PATIENCE, watch).await.unwrap_or_else(|_| panic!("{directory:?} never became {expected}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_directory_follows_zookeeper_through_its_absence() {
    let (server, mut poll) = (ZooKeeper::stopped(), interval(ms(20)));
    let directory = follow(&server.url("/members"));
    let cluster = Cluster::builder("Orders", directory.clone()).build();
    let explained = async {
        loop {
            let error = cluster.call(ask("get")).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NotListed);
            if error.to_string().contains("which is unreachable") {
                break;
            }
        }
    };
    timeout(PATIENCE, explained).await.unwrap();

    server.restart();
    server.put("/members/a", "100");
    server.put("/members/b", "not a weight");
    server.put("/members/c", "100");
    becomes(&directory, "ac").await;
    let first = Arc::downgrade(&directory.members().unwrap()[0].service().0);

    server.kill();
    let nobody = Ask { tag: Some("none"), force_tag: true, ..ask("get") };
    let noticed = async {
        while !cluster.pick(&nobody, &[]).unwrap_err().to_string().contains("which is unreachable") {
            poll.tick().await;
        }
    };
    timeout(PATIENCE, noticed).await.unwrap();
    cluster.set_overrides(Settings::new().timeout(PATIENCE));
    cluster.call(ask("get")).await.unwrap();

    // The outage ends although the list is the same.
    server.restart();
    let ended = async {
        while cluster.pick(&nobody, &[]).unwrap_err().to_string().contains("which is unreachable") {
            poll.tick().await;
        }
    };
    timeout(PATIENCE, ended).await.unwrap();
    server.put("/members/b", "100");
    server.delete("/members/c");
    becomes(&directory, "ab").await;
    assert!(first.upgrade().is_some(), "a member whose entry is unchanged is not made again");

    drop((cluster, directory));
    let released = async {
        while first.strong_count() > 0 {
            poll.tick().await;
        }
    };
    timeout(PATIENCE, released).await.expect("the task should end with the directory");
}

#[test]
fn a_bad_url_is_refused_at_once() {
    let error = Directory::<()>::zookeeper("zookeeper://host:port/x", |_, _| Err("unused".into())).unwrap_err();
    assert!(error.to_string().contains(r#""host:port" is not a host"#), "{error}");
}
