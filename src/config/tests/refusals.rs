use towline_testbed::Certificates;

use super::{HASH, REFERENCE, assert_blames_last_line, load, load_in};

/// In each text, the last line is the wrong one.
const WRONG: &[(&str, &str)] = &[
    ("name = 'a'\nnmae = 'b'", "did you mean `name`?"),
    ("memoryLimit = '1MiB'", "did you mean `memory-limit`?"),
    ("[[users]]", "did you mean `user`?"),
    ("[limits]\nconnections = 5", "did you mean `max-connections`?"),
    ("max-connections = 5", "belongs in the table `limits`"),
    ("[limits]\nstomp = '127.0.0.1:1'", "belongs at the top"),
    ("[[user]]\nname = 'a'\npassword = 'x'", "did you mean `password-hash`?"),
    ("openwire = '127.0.0.1:1'\nhttp = '0.0.0.0:1'", "cannot share its port with OpenWire"),
    ("http = ['127.0.0.1:1', '[::]:1']", "cannot share its port with HTTP"),
    ("http-hosts = 'broker:8161'", "no scheme, port or wildcard"),
    ("name = 'a'\nname = 'b'", "duplicate key"),
    ("# é\nname = \"east", "invalid basic string"),
    ("name = ['a']", "expected a single value"),
    ("limits = 5", "written [limits]"),
    ("name = '${NOWHERE}'", "the variable NOWHERE is not set"),
    ("name = '${A:-b}'", "a variable is written ${NAME}"),
    ("memory-limit = 64", "at least 1KiB"),
    ("transaction-limit = '2GiB'", "the most is 1.0 GiB"),
    ("duplicate-window = 5", "with a unit"),
    ("openwire = 61616", "give HOST:PORT"),
    ("openwire = '127.0.0.1:1'\nstomp = '127.0.0.1:1'", "cannot share"),
    ("allow-anonymous = true\nopenwire = ['0.0.0.0:1', '[::]:1']", "cannot share"),
    ("allow-anonymous = true\nopenwire = '0.0.0.0:1'\nstomp = '127.0.0.1:1'", "cannot share"),
    ("openwire = []\nstomp = []", "at least one listener"),
    ("rebalance = true", "set `announce`"),
    ("advertise = 'tcp://a:1'", "advertise needs registry"),
    ("stomp = '127.0.0.1:1'\nregistry = 'zookeeper://127.0.0.1:1/a'", "needs an OpenWire listener"),
    ("limits.max-connections = 0", "from 1 to"),
    ("limits.login-timeout = '9999999999y'", "under 100 years"),
    ("destinations = 'a.*'", "cannot have a wildcard"),
    ("destinations = 'a,b'", "no comma"),
    ("destinations = '/topic/a'", "the prefixes are"),
    ("[[grant]]\ndestination = 'orders*'", "whole segments"),
    ("[[grant]]\ndestination = 'a.>.b'", "nothing can follow >"),
    ("[[grant]]\ndestination = 'a'", "needs `read`, `write` or `admin`"),
    ("groups.shops = []\n[[grant]]\ndestination = 'a'\nread = ['*', 'shop']", "did you mean \"shops\"?"),
    ("groups.shops = ['nobody']", "there is no user \"nobody\""),
    ("groups.anonymous = []", "built in"),
    ("[[user]]", "needs `name`"),
    ("[[user]]\nname = 'a'", "needs a `password-hash`"),
    ("[[user]]\nname = 'a'\ncertificate-subject = 'CN=a'\n[[user]]\nname = 'a'", "already a user"),
    ("[[user]]\nname = 'a'\ncertificate-subject = ['CN=a', 'cn=a']", "already has this subject"),
    ("[[policy]]\ndestination = 'a'\n[[policy]]\ndestination = 'queue://a'", "already has a policy"),
    ("[[policy]]\ndestination = ['topic://a', 'a']\npending-limit = 1", "only to topics"),
    ("[[policy]]\ndestination = 'temp-queue://>'\nremove-idle-after = '1s'", "temporary"),
    ("[[policy]]\ndestination = 'a'\nfail-after = '1s'", "needs when-full"),
    ("[[policy]]\ndestination = 'a'\ndead-letters.prefix = 'x.'", "needs strategy"),
    ("[[policy]]\ndestination = 'a'\nredelivery = { delay = '2s', max-delay = '1s' }", "shorter"),
    ("[[policy]]\ndestination = 'a'\nredelivery.multiplier = nan", "give 1 to 1000"),
    ("[[virtual-topic]]\nprefix = 'Consumer'", "up to a dot"),
    ("[[virtual-topic]]\n[[virtual-topic]]", "the same"),
    ("[[composite]]\ndestination = 'a'\nforward = { destination = 'b', selector = 'a >' }", "wrong `selector`"),
    ("[[composite]]\ndestination = '>'\nforward.destination = 'b'\n[[composite]]\ndestination = 'a'", "covers it"),
];

#[test]
fn a_mistake_is_shown_at_its_line() {
    for (text, cause) in WRONG {
        let problem = load(text, &[]).err();
        assert_eq!(load(&format!("\u{feff}{}", text.replace('\n', "\r\n")), &[]).err(), problem);
        assert_blames_last_line(problem, text, cause);
    }
    let problem = load("name = 'a'\n\n[limits]\nmax-conections = 5000", &[]).err().unwrap();
    assert!(REFERENCE.contains(&problem.replace("etc/", "")), "{problem}");
}

#[test]
fn only_a_whole_and_affordable_argon2id_hash_is_taken() {
    for (hash, cause) in [
        (HASH.replace("argon2id", "argon2i"), "not an Argon2id hash"),
        (HASH.rsplit_once('$').unwrap().0.into(), "not an Argon2id hash"),
        (HASH.replace("m=256", "m=4000000"), "at most"),
    ] {
        let text = format!("[[user]]\nname = 'a'\npassword-hash = '{hash}'");
        assert_blames_last_line(load(&text, &[]).err(), &text, cause);
    }
}

#[test]
fn certificates_are_read_and_checked() {
    let certificates = Certificates::generate();
    std::fs::write(certificates.folder().join("old.ks"), b"\xfe\xed\xfe\xed").unwrap();
    let pem = "certificate = 'server.pem'\nkey = 'server.key'";
    for (keys, cause) in [
        ("certificate = 'missing.pem'", "cannot read"),
        ("certificate = 'server.key'", "found no certificate"),
        ("certificate = 'server.pem'", "found no unencrypted private key"),
        ("certificate = 'server.pem'\nkey = 'client.key'", "does not belong"),
        ("keystore-password = 'wrong'\nkeystore = 'server.p12'", "password is wrong"),
        ("keystore-password = '${STORE_PASSWORD}'\nkeystore = 'roots.p12'", "holds 0"),
        ("keystore = 'old.ks'", "convert it"),
        ("keystore = 'server.p12'\nkey = 'server.key'", "cannot go with"),
        (&format!("{pem}\nclient-ca = 'roots.pem'"), "needs `client-certificates`"),
        (&format!("{pem}\nclient-certificates = 'required'\nclient-ca = 'server.key'"), "found no certificate"),
    ] {
        let text = format!("[[tls-listener]]\nprotocol = 'stomp'\naddress = '127.0.0.1:1'\n{keys}");
        assert_blames_last_line(load_in(certificates.folder(), &text, &[]).err(), &text, cause);
    }
}

#[test]
fn no_error_shows_a_password() {
    let tls = "[[tls-listener]]\nprotocol = 'stomp'\naddress = '127.0.0.1:1'\ncertificate";
    for text in [
        "[[user]]\nname = 'a'\npassword-hash = 'hunter2'",
        "[[user]]\npwd = 'hunter2'",
        "[[user]]\npassword-hash = hunter2",
        "[[user]]\npassword-hash: 'hunter2='",
        "[[user]]\npassword-hash = '''\nhunter2",
        "user = [{ pwd = 'hunter2', nmae = 'a' }]",
        "user = [\n{ password-hash = 'hunter2' }]",
        "[[tls-listener]]\nkeystore-password = \"hunter2\\q\"",
        "registry = 'zookeeper://me:hunter2@127.0.0.1:1'",
        "announce = 'tcp://me:hunter2@127.0.0.1:1'",
        &format!("{tls} = '${{SECRET}}'"),
        &format!("{tls} = \"-----BEGIN PRIVATE KEY-----\\nhunter2\""),
        &format!("{tls} = '''\n-----BEGIN PRIVATE KEY-----\nhunter2'''"),
    ] {
        let problem = load(text, &[]).err().unwrap();
        assert!(!problem.contains("hunter"), "{problem}");
    }
}

#[test]
fn a_file_cut_anywhere_gives_a_setup_or_a_problem() {
    let text =
        "# é\r\nname = \"é\"\n[[policy]]\r\ndestination = ['é', \"\"\"b\"\"\"]\n\tredelivery = { delay = '1s' }\n";
    let problems = text.char_indices().filter_map(|(end, _)| load(&text[..end], &[]).err());
    assert!(problems.inspect(|problem| assert!(problem.contains("towline.toml:"), "{problem}")).count() > 50);
}
