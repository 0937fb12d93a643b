mod keys;
mod refusals;

use std::env::VarError;
use std::path::Path;

use clap::Parser;
use towline_testbed::Certificates;

use super::{Flags, Setup, federation, parse, schema};

/// Well formed, and of no password.
const HASH: &str = "$argon2id$v=19$m=256,t=2,p=1$AAAAAAAAAAA$AAAAAAAAAAAAAAAAAAAAAA";

fn variable(name: &str) -> Result<String, VarError> {
    match name {
        "SHOP_HASH" | "OPERATOR_HASH" | "HUB_HASH" => Ok(HASH.into()),
        "STORE_PASSWORD" => Ok(Certificates::STORE_PASSWORD.into()),
        "SECRET" | "LINK_PASSWORD" => Ok("hunter2".into()),
        "SEVEN" => Ok("7".into()),
        "TRICK" => Ok("a\", stomp = \"${SEVEN}".into()),
        _ => Err(VarError::NotPresent),
    }
}

pub(super) fn load_in(folder: &Path, text: &str, flags: &[&str]) -> Result<Setup, String> {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: Flags,
    }
    parse(text, &folder.join("towline.toml"), &Line::parse_from([&["serve"], flags].concat()).flags, &variable)
}

pub(super) fn load(text: &str, flags: &[&str]) -> Result<Setup, String> {
    load_in(Path::new("etc"), text, flags)
}

pub(super) fn assert_blames_last_line(problem: Option<String>, text: &str, cause: &str) {
    let problem = problem.unwrap_or_else(|| panic!("{text:?} was accepted"));
    let place = format!("towline.toml:{}:", text.lines().count());
    assert!(problem.contains(cause) && problem.contains(&place), "{text:?} gave\n{problem}");
}

fn listeners(setup: &Setup) -> Vec<String> {
    let http = setup.startup.http.iter().map(|address| format!("HTTP on {address}"));
    setup.startup.listeners.iter().map(ToString::to_string).chain(http).collect()
}

fn examples(page: &str) -> impl Iterator<Item = &str> {
    page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap())
}

const REFERENCE: &str = include_str!("../../../docs/configuration.md");
const FEDERATION: &str = include_str!("../../../docs/federation.md");

#[test]
fn the_manuals_examples_load_however_they_are_saved() {
    let certificates = Certificates::generate();
    let outcome = |text: &str| {
        let setup = load_in(certificates.folder(), text, &[]).unwrap_or_else(|problem| panic!("{problem}"));
        format!("{:?}", (setup.startup, setup.rules, setup.admission.limits, setup.federation))
    };
    let others = [include_str!("../../../docs/security.md"), include_str!("../../../docs/policies.md")];
    for page in [REFERENCE, FEDERATION].into_iter().chain(others) {
        assert_ne!(examples(page).count(), 0);
        for clean in examples(page) {
            for saved in [&clean.replace('\n', "\r\n"), &format!("\u{feff}{clean}"), clean.trim_end()] {
                assert_eq!(outcome(saved), outcome(clean));
            }
        }
    }
}

#[test]
fn the_manual_has_every_key_and_every_flag_is_one() {
    for key in schema::TABLES.iter().flat_map(|(_, keys)| *keys) {
        assert!([format!("`{key}`"), format!("[{key}]")].iter().any(|form| REFERENCE.contains(form)), "{key}");
    }
    for (table, keys) in federation::schema::TABLES {
        let section = FEDERATION.rsplit("\n### ").find(|section| section.contains(&format!("`[[{table}]]`")));
        for key in *keys {
            assert!(section.is_some_and(|section| section.contains(&format!("`{key}`"))), "{table}.{key}");
        }
    }
    for flag in <Flags as clap::Args>::augment_args(clap::Command::new("serve")).get_arguments() {
        let name = flag.get_long().unwrap();
        assert_eq!(schema::home(name), Some(""), "{name}");
        assert_eq!(flag.get_env().unwrap(), &*format!("TOWLINE_{}", name.to_uppercase().replace('-', "_")));
    }
}

#[test]
fn only_the_named_listeners_open() {
    let open = |text, flags| listeners(&load(text, flags).unwrap());
    assert_eq!(open("", &[]), ["OpenWire on 127.0.0.1:61616", "STOMP on 127.0.0.1:61613", "HTTP on 127.0.0.1:8161"]);
    assert_eq!(open("stomp = []\nhttp = []", &[]), ["OpenWire on 127.0.0.1:61616"]);
    assert_eq!(open("http = '127.0.0.1:1'", &["--http", "0.0.0.0:2"]), ["HTTP on 0.0.0.0:2"]);
    assert_eq!(open("openwire = ['0.0.0.0:1', '[::1]:1']", &["--allow-anonymous"]).len(), 2);
    assert_eq!(open("", &["--stomp", "[::1]:1"]), ["STOMP on [::1]:1"]);
    assert_eq!(
        open("openwire = '127.0.0.1:1'\nstomp = '127.0.0.1:2'", &["--openwire", "127.0.0.1:3"]),
        ["OpenWire on 127.0.0.1:3", "STOMP on 127.0.0.1:2"]
    );
}

#[test]
fn a_variable_stays_one_value() {
    let setup = load("name = '${TRICK}$${SEVEN}'\nlimits.max-connections = '1${SEVEN}'", &[]).unwrap();
    assert_eq!(setup.startup.name.as_str(), "a\", stomp = \"${SEVEN}${SEVEN}");
    assert_eq!(setup.admission.limits.connections, 17);
}

#[test]
fn the_network_needs_users_or_a_named_consent_also_after_a_reload() {
    let (open, user) = ("stomp = '0.0.0.0:1'\n", "[[user]]\nname = 'shop'\npassword-hash = '${SHOP_HASH}'");
    let consenting = format!("{open}allow-anonymous = true");
    assert!(load(open, &[]).err().unwrap().contains("--allow-anonymous"));
    assert!(load(&consenting, &["--allow-anonymous=false"]).is_err());
    assert!(load(open, &["--allow-anonymous"]).is_ok() && load(&consenting, &[]).is_ok());

    let running = load(&format!("{open}{user}"), &[]).unwrap().startup;
    assert!(running.reload_as(&load("", &[]).unwrap()).unwrap_err().contains("STOMP on 0.0.0.0:1"));
    assert_eq!(
        running.reload_as(&load(user, &["--name", "b"]).unwrap()).unwrap(),
        ["http", "name", "openwire", "stomp"]
    );
}
