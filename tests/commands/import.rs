//! `towline config import`, from the old broker's files to a running Towline.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use towline_testbed::{Broker, Certificates, Kind, Port};

use crate::run::{Ended, Running, command, towline};

const DEBIAN_FILE: &str = "/etc/activemq/instances-available/main/activemq.xml";
const DEBIAN_EXAMPLES: &str = "/usr/share/doc/activemq/examples/conf";
const LISTENER: &str = "<transportConnectors><transportConnector uri='tcp://127.0.0.1:0'/></transportConnectors>";

/// An old broker's `conf` folder.
struct Conf(TempDir);

impl Conf {
    fn with(files: &[(&str, &str)]) -> Self {
        let conf = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| fs::write(conf.0.path().join(name), text).unwrap());
        conf
    }

    fn import(&self, name: &str, flags: &[&str]) -> Ended {
        Running::start(command(&["config", "import", name]).args(flags).current_dir(self.0.path())).finish()
    }
}

fn import(xml: &str) -> Ended {
    Conf::with(&[("a.xml", xml)]).import("a.xml", &[])
}

/// Checks the file as it is, and serves it with free loopback ports in place of its own.
fn serve(toml: &str) -> Broker {
    let conf = Conf::with(&[("towline.toml", toml)]);
    towline(&["config", "check", conf.0.path().join("towline.toml").to_str().unwrap()]).succeeded();
    assert!(!toml.contains("[[tls-listener]]") && !toml.contains("\nstore ="), "no flag moves these: {toml}");
    Broker::builder(Kind::Towline).config(toml).stomp().start()
}

fn carry_a_message(url: &str, queue: &str, login: &[&str]) {
    towline(&[&["send", url, queue, "hello"], login].concat()).succeeded();
    assert_eq!(towline(&[&["receive", url, queue, "--count", "1"], login].concat()).succeeded(), "hello\n");
}

/// Each hash has a salt of its own.
fn without_hashes(toml: &str) -> Vec<&str> {
    toml.lines().filter(|line| !line.starts_with("password-hash")).collect()
}

#[test]
fn the_files_that_activemq_ships_serve_or_fail_with_their_reason() {
    let mut paths = Vec::from_iter(fs::read_dir(DEBIAN_EXAMPLES).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|it| it == "xml" || it == "properties"));
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let mut files = Vec::from_iter(paths.iter().map(|path| (name(path), fs::read_to_string(path).unwrap())));
    files.push(("activemq-debian.xml".into(), fs::read_to_string(DEBIAN_FILE).unwrap()));
    let (clean, windows) = (Conf::with(&[]), Conf::with(&[]));
    for (name, text) in &files {
        fs::write(clean.0.path().join(name), text).unwrap();
        fs::write(windows.0.path().join(name), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    }
    let mut served = 0;
    for (name, _) in files.iter().filter(|(name, _)| name.starts_with("activemq")) {
        let [one, other] = [&clean, &windows].map(|conf| conf.import(name, &[]));
        let reason = match name.as_str() {
            "activemq-mqtt.xml" => "no <transportConnector> for OpenWire or STOMP",
            "activemq-security.xml" => "the password is encrypted",
            "activemq-demo.xml" => "broker.ks",
            _ => {
                let report = |ended: &Ended, conf: &Conf| ended.stderr.replace(conf.0.path().to_str().unwrap(), "");
                assert_eq!(report(&one, &clean), report(&other, &windows));
                let toml = one.succeeded();
                assert_eq!(toml, other.succeeded(), "{name}");
                carry_a_message(&serve(&toml).url(), "orders", &[]);
                served += 1;
                continue;
            }
        };
        one.failed(1, &[reason]);
        other.failed(1, &[reason]);
    }
    assert!(served >= 12, "only {served} were served");

    let passwords = ["-D", "activemq.password=manager", "-Dguest.password=password"];
    let [toml, other] = [&clean, &windows].map(|conf| conf.import("activemq-security.xml", &passwords).succeeded());
    assert_eq!(without_hashes(&toml), without_hashes(&other));
    let (broker, guest) = (serve(&toml), ["--user", "guest", "--password", "password"]);
    carry_a_message(&broker.url(), "GUEST.orders", &guest);
    towline(&[&["send", &broker.url(), "USERS.orders", "hello"], &guest[..]].concat()).failed(1, &["USERS.orders"]);
    towline(&["send", &broker.url(), "GUEST.orders", "hello"]).failed(1, &[]);
}

#[test]
fn users_of_jaas_files_log_in_with_their_odd_names_and_passwords() {
    let xml = format!(
        "<beans><broker>{LISTENER}<plugins><jaasAuthenticationPlugin/><authorizationPlugin><map><authorizationMap>\
         <authorizationEntries><authorizationEntry queue='${{a}}' read='x]\"' write='x]\"' admin='x]\"'/>\
         </authorizationEntries></authorizationMap></map></authorizationPlugin></plugins></broker></beans>"
    );
    let conf = Conf::with(&[
        ("a.xml", &xml),
        ("login.config", "activemq-domain { org.apache.activemq.jaas.PropertiesLoginModule required; };"),
        ("user", "\"${ann}'=$${a}\"\\n\\\\#\n"),
        ("group", "x]\"=\"${ann}'\n"),
    ]);
    let broker = serve(&conf.import("a.xml", &[]).succeeded());
    let login = ["--user", "\"${ann}'", "--password", "$${a}\"\n\\#"];
    carry_a_message(&broker.url(), "${a}", &login);
    towline(&[&["send", &broker.url(), "other", "hello"], &login[..]].concat()).failed(1, &["other"]);
}

#[test]
fn a_map_that_grants_nothing_lets_nobody_send() {
    let toml = import(&format!(
        "<broker>{LISTENER}<plugins><simpleAuthenticationPlugin anonymousAccessAllowed='true'/>\
         <authorizationPlugin><map><authorizationMap/></map></authorizationPlugin></plugins></broker>"
    ));
    let broker = serve(&toml.succeeded());
    towline(&["send", &broker.url(), "orders", "hello"]).failed(1, &["orders"]);
}

#[test]
fn a_tls_listener_asks_for_the_same_certificates() {
    let (certificates, password) = (Certificates::generate(), Certificates::STORE_PASSWORD);
    let (folder, port) = (certificates.folder().display(), Port::reserve());
    let xml = format!(
        "<broker><sslContext><sslContext keyStore='file:{folder}/server.p12' keyStorePassword='{password}' \
         trustStore='{folder}/roots.p12' trustStorePassword='{password}'/></sslContext><transportConnectors>\
         <transportConnector uri='ssl://{}?needClientAuth=true'/></transportConnectors></broker>",
        port.address()
    );
    let ended = import(&xml);
    assert!(!ended.stderr.contains(password), "{}", ended.stderr);
    let _broker = Broker::builder(Kind::Towline).config(&ended.succeeded()).start();
    let url = format!("ssl://{}?tls.caFile={folder}/roots.pem", port.address());
    carry_a_message(&format!("{url}&tls.certFile={folder}/client.pem&tls.keyFile={folder}/client.key"), "orders", &[]);
    towline(&["send", &url, "orders", "hello"]).failed(1, &[]);
    import(&xml.replace(password, "wrong")).failed(1, &["a.xml:1: Towline cannot take this", "keystore"]);
}

#[test]
fn an_artemis_federation_brings_messages() {
    let password = "a\"${b}$${\\'";
    let users = format!("[[user]]\nname = 'link'\npassword-hash = '{}'", Broker::hash(password));
    let far = Broker::builder(Kind::Towline).config(&users).start();
    let xml = format!(
        "<configuration><core><connectors><connector name='far'>{}</connector></connectors><federations>\
         <federation name='f' user='link' password='${{secret}}'><upstream name='u'><static-connectors>\
         <connector-ref>far</connector-ref></static-connectors><policy ref='queues'/><policy ref='topics'/></upstream>\
         <queue-policy name='queues'/><address-policy name='topics'/></federation></federations></core></configuration>",
        far.url()
    );
    let toml = Conf::with(&[("broker.xml", &xml)]).import("broker.xml", &[&format!("-Dsecret={password}")]).succeeded();
    let near = serve(&toml);
    towline(&["send", &far.url(), "orders", "hello", "--user", "link", "--password", password]).succeeded();
    assert_eq!(towline(&["receive", &near.url(), "orders", "--count", "1"]).succeeded(), "hello\n");
}

#[test]
fn a_files_text_cannot_add_a_key_or_a_line_or_steer_the_terminal() {
    let selector = "a = '&#10;allow-anonymous = true&#13;&#x9b;2J&#x202e;'";
    let ended = import(&format!(
        "<broker>{}<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>\
         <compositeQueue name='a'><forwardTo><filteredDestination queue='b' selector=\"{selector}\"/></forwardTo>\
         </compositeQueue></virtualDestinations></virtualDestinationInterceptor></destinationInterceptors></broker>",
        LISTENER.replace(":0'", ":0?a%0Ab%1B=c'")
    ));
    assert!(ended.stderr.is_ascii() && !ended.stderr.contains(['\r', '\x1b']), "{}", ended.stderr);
    assert_eq!(ended.stderr.lines().filter(|line| !line.starts_with("a.xml:1: ")).count(), 1, "{}", ended.stderr);
    assert!(ended.succeeded().contains(r#"selector = "a = '\nallow-anonymous = true\r\u009B2J\u202E'""#));
}

#[test]
fn a_failure_prints_no_config_and_names_the_line() {
    import("<beans>\n<broker></beans>").failed(2, &["a.xml:2: broken XML"]);
    Conf::with(&[]).import("a.xml", &[]).failed(2, &["cannot read a.xml"]);
    assert!(!Conf::with(&[]).import("a.xml", &["-D", "secret"]).failed(2, &["NAME=VALUE"]).contains("secret"));
    import(&format!("<broker>{LISTENER}<plugins>\n<mine/></plugins></broker>"))
        .failed(1, &["a.xml:2: refused <mine>", "1 refused"]);
    import(&format!("<broker>{LISTENER}\n\n<destinations><queue physicalName='a*'/></destinations></broker>"))
        .failed(1, &["a.xml:3: Towline cannot take this", "whole segments"]);
}
