//! Reloading, deploying, standing by, and TLS.

use serde_json::json;
use tempfile::tempdir;
use towline_testbed::{Broker, Certificates, Kind, Port};

use super::queue_command::towline;
use super::{call, idle, start};
use crate::clients::{Client, OpenWire, users};

#[test]
fn a_reload_says_what_must_wait_or_what_is_wrong() {
    let broker = start("name = 'east'");
    broker.rewrite("name = 'west'\ndestinations = 'orders'");
    assert_eq!(call(&broker, "POST /reload", "").ok(), json!({ "needs_restart": ["name"] }));
    call(&broker, "GET /queues/orders", "").ok();
    broker.rewrite("http-viewers = 'nobody'");
    call(&broker, "POST /reload", "").refused(409, "there is no group \"nobody\"");
}

#[test]
fn a_standby_says_why_it_waits_and_reloads() {
    let data = tempdir().unwrap();
    let config = format!("data = {:?}\nstandby = true\nhttp = '127.0.0.1:0'", data.path());
    let journal = towline_store::Journal::open(data.path()).unwrap();
    let standby = Broker::builder(Kind::Towline).http().config(&config).stopped();
    standby.launch();
    let session = standby.api().await_that("/api/v1/session", |session| session["state"] == "standing-by");
    assert!(session["state_reason"].is_string());
    call(&standby, "POST /reload", "").ok();
    call(&standby, "GET /queues", "").refused(503, "not serving");
    drop(journal);
    standby.api().await_that("/api/v1/session", |session| session["state"] == "serving");
}

#[test]
fn a_federation_is_deployed_checked_against_the_others_and_undeployed() {
    let (west, east) = (Broker::start(Kind::Towline), start(&idle("filed")));
    let link = |name, role, more| {
        let (head, url) = (idle(name), west.url());
        format!(
            "{head}queue-policy = [{{ name = 'all', drain = true }}]\n[[federation.{role}]]\nname = 'west'\npolicies = 'all'\nurl = '{url}{more}"
        )
    };
    let deploy = |text: &str| call(&east, "POST /federations", text);
    assert_eq!(deploy(&format!("\u{feff}{}", link("in", "upstream", "'").replace('\n', "\r\n"))).ok()["name"], "in");
    OpenWire::of(&west, "").send("orders", "hello").unwrap();
    east.api().await_that("/api/v1/queues/orders", |queue| queue["depth"] == 1);

    deploy(&link("out", "push", "'")).refused(400, "back and forth for ever");
    deploy(&link("x", "push", "'\nurll = 1")).refused(400, "line 8: unknown key `urll`");
    deploy(&link("x", "push", "'\nuser = '${HOME}'")).refused(400, "a variable can be used only in the config file");
    deploy(&link("x", "push", "'\ntls-roots = 'roots.pem'")).refused(400, "`tls-roots` can be used only");
    deploy(&link("x", "push", "?tls.%63aFile=roots.pem'")).refused(400, "`tls.caFile` can be used only");
    deploy(&format!("name = 'x'\n{}", idle("x"))).refused(400, "give one [[federation]]");
    call(&east, "DELETE /federations/in", "").done();
    call(&east, "DELETE /federations/in", "").refused(404, "there is no federation");
    east.await_log(r#"action="deploy-federation" target="in" outcome="done""#);

    deploy(&idle("passing")).ok();
    call(&east, "POST /reload", "").ok();
    call(&east, "GET /federations/passing", "").refused(404, "there is no federation");
}

#[test]
fn https_serves_the_api_with_the_certificate_of_the_latest_reload() {
    let (port, old, new) = (Port::reserve(), Certificates::generate(), Certificates::generate());
    let config = |own: &Certificates| {
        let (users, address, own) = (users(&["shop"]), port.address(), own.folder().display());
        format!(
            "{users}[[tls-listener]]\nprotocol = 'http'\naddress = '{address}'\ncertificate = '{own}/server.pem'\nkey = '{own}/server.key'\n"
        )
    };
    let (broker, admin) = (start(&config(&old)), format!("https://localhost:{}", port.address().port()));
    let list = |trusted: &Certificates| {
        let roots = trusted.roots().display().to_string();
        towline(&admin, &["queue", "list", "--tls-roots", &roots, "--user", "shop", "--password", "shop secret"])
    };
    assert_eq!(list(&old), (0, "there is no queue\n".into()));
    assert!(broker.reload(&config(&new)));
    assert!(list(&old).1.contains("invalid peer certificate"));
    assert_eq!(list(&new).0, 0);
    assert!(!broker.reload(&(config(&new) + "client-certificates = 'required'")));
    broker.await_log("is not for HTTP");
}
