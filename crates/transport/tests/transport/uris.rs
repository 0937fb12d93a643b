//! Spellings, mistakes and secrets.

use std::time::Duration;

use towline_transport::{Failover, Uri, UriError};

use crate::wire::{Line, connector};

/// Checks a URI as a client would, and connects to nothing.
fn check(text: &str) -> Result<Failover<Line>, UriError> {
    let mut uri: Uri = text.parse()?;
    uri.options().text("jms.password");
    uri.options().flag("jms.useAsyncSend")?;
    connector().failover(uri)
}

#[test]
fn every_spelling_reads_the_same() {
    let spellings = [
        "failover:(tcp://a:1,ssl://[::1]:2)",
        "failover://(tcp://a:1,ssl://[::1]:2)",
        "failover:tcp://a:1,ssl://[::1]:2",
        "failover://tcp://a:1,ssl://[::1]:2",
        "failover://tcp://a:1?trace=true,ssl://[::1]:2?keepAlive=true&jms.useAsyncSend=true",
        " FAILOVER:( TCP://a:1 ,\n\tssl://[::1]:2, )? ",
        "failover:(tcp://a:1,ssl://[::1]:2?socket.enabledProtocols=TLSv1.2,TLSv1.3)?randomize=FALSE&amp;timeout=-1&",
        "failover:(tcp://a:1,ssl://[::1]:2)/?priorityURIs=tcp://a:1,ssl://[::1]:2&jms.password=(a,b",
    ];
    for text in spellings {
        assert_eq!(text.parse::<Uri>().unwrap().to_string(), "failover:(tcp://a:1,ssl://[::1]:2)", "{text}");
        assert_eq!(check(text).map(|failover| failover.warnings().to_vec()), Ok(Vec::new()), "{text}");
    }
}

#[test]
fn options_are_decoded_as_forms_and_the_last_duplicate_wins() {
    let mut uri: Uri = "tcp://my_host:1?a=1&b=x+y%26z=&a=2".parse().unwrap();
    assert_eq!(uri.host_and_port(), Ok(("my_host", 1)));
    assert_eq!(["a", "b", "a"].map(|name| uri.options().text(name)), [Some("2".into()), Some("x y&z=".into()), None]);
}

#[test]
fn every_failover_option_is_taken() {
    let failover = check(
        "failover:(tcp://a:1?soTimeout=1,tcp://b:1?soTimeout=1)?initialReconnectDelay=1&maxReconnectDelay=2\
         &useExponentialBackOff=true&reconnectDelayExponent=1.5&reconnectDelay=3&maxReconnectAttempts=-1\
         &startupMaxReconnectAttempts=4&warnAfterReconnectAttempts=-1&timeout=3000&randomize=true&backup=true\
         &backupPoolSize=2&priorityBackup=true&priorityURIs=tcp://b:1&trackMessages=true&maxCacheSize=5\
         &trackTransactionProducers=true&updateURIsSupported=true&updateURIsURL=uris.txt&rebalanceUpdateURIs=true\
         &reconnectSupported=true&nestedExtraQueryOptions=x&nested.wireFormat.maxInactivityDuration=1",
    )
    .unwrap();
    let warned: Vec<_> = failover.warnings().iter().map(|warning| warning.split('`').nth(1).unwrap()).collect();
    assert_eq!(
        warned,
        ["maxCacheSize", "nestedExtraQueryOptions", "soTimeout", "trackMessages", "trackTransactionProducers"]
    );
    assert_eq!((failover.send_timeout(), failover.reconnects()), (Some(Duration::from_secs(3)), true));
    assert!(!check("tcp://a:1").unwrap().reconnects());
}

#[test]
fn a_mistake_is_named_with_the_nearest_right_piece() {
    let cases = [
        ("", "`` is not a URI"),
        ("localhost:61616", "`localhost:61616` is not a URI like `tcp://host:61616`"),
        ("tpc://a:1", "unknown scheme `tpc`; did you mean `tcp`?"),
        ("failovr:(tcp://a:1)", "unknown scheme `failovr`; did you mean `failover`?"),
        ("failover:(tcp://a:1,amqp://b:1)", "in `amqp://b:1`: unknown scheme `amqp`; the schemes are auto,"),
        ("failover:(tcp://a:1", "unbalanced parenthesis at character 10: `(` is never closed"),
        ("failover:(tcp://a:1))", "unbalanced parenthesis at character 21: `)` closes nothing"),
        ("failover:tcp://a:1)?timeout=1", "unbalanced parenthesis at character 19"),
        ("failover:(tcp://a:1)randomize=false", "options must follow a `?`, but `randomize` follows `)`"),
        ("tcp://a:1&trace=true", "options must follow a `?`, but `a:1` has none"),
        ("failover://a:1", "`failover://a:1` needs a list"),
        ("failover:(a:1,b:1)", "`a:1,b:1` is not a URI"),
        ("failover:(tcp://a:1,b:2)", "names several hosts; write `failover:(…,tcp://b:2)`"),
        ("tcp://a:1,tcp://b:2", "separate URIs with commas, within `failover:(…)`"),
        ("failover:(tcp://a:1;tcp://b:2)", "separate URIs with commas"),
        ("failover:(tcp://a:1 tcp://b:2)", "separate URIs with commas"),
        ("tcp:(tcp://a:1)", "did you mean `failover:(…)`?"),
        ("tcp://a", "`tcp://a` has no port"),
        ("tcp://[::1]", "has no port"),
        ("tcp://a:65536", "has a port that is not from 1 to 65535"),
        ("tcp://:1", "has a wrong host"),
        ("tcp://a:1/queue", "must be a local `host:port`"),
        ("tcp://a:1\u{1b}", "control character"),
        ("failover:(tcp://a:1)?randomise=false", "unknown option `randomise`; did you mean `randomize`?"),
        ("failover:(tcp://a:1)?maxreconnectattempts=1", "did you mean `maxReconnectAttempts`?"),
        ("failover:(tcp://a:1)?useAsyncSend=true", "did you mean `jms.useAsyncSend`?"),
        ("failover:(tcp://a:1)?jms.useAsincSend=true", "did you mean `jms.useAsyncSend`?"),
        ("failover:(tcp://a:1?keepAlve=true)", "in `tcp://a:1`: unknown option `keepAlve`; did you mean `keepAlive`?"),
        ("failover:(tcp://a:1)?nested.wireFormat.maxFramSize=1", "did you mean `wireFormat.maxFrameSize`?"),
        ("failover:()?nested.trcae=true", "did you mean `trace`?"),
        ("failover:(tcp://a:1)?wireFormat.maxFrameSize=1", "so write `nested.wireFormat.maxFrameSize`"),
        ("failover:(tcp://a:1?jms.useAsyncSend=true)", "it belongs after the list"),
        ("failover:tcp://a:1?randomize=false", "it belongs after the list"),
        ("tcp://a:1?maxReconnectAttempts=1", "it needs a list"),
        ("tcp://a:1?transport.trace=true", "`transport.trace` is an option of a broker's listener"),
        ("tcp://a:1?diffServ=1", "`diffServ` is not supported"),
        ("failover:(tcp://a:1)?backOffMultiplier=2", "`reconnectDelayExponent`"),
        ("failover:(tcp://a:1)?backup=yes", "`backup` must be `true` or `false`, not `yes`"),
        ("failover:(tcp://a:1)?timeout=3s", "`timeout` must be a whole number of milliseconds, not `3s`"),
        ("failover:(tcp://a:1)?maxReconnectAttempts=-2", "must be a whole number from 0, or -1"),
        ("failover:(tcp://a:1)?reconnectDelayExponent=NaN", "must be a number from 1 to 1000"),
        ("failover:(tcp://a:1)?priorityBackup=true&priorityURIs=tcp://a", "in `priorityURIs`: `tcp://a` has no port"),
        ("failover:(tcp://a:1)?priorityBackup=true&priorityURIs=tpc://a:1", "did you mean `tcp`?"),
        ("tcp://a:1?verifyHostName=false", "it needs TLS, as in `ssl://host:port`"),
        ("failover:()?updateURIsURL=ftp://a/b", "`updateURIsURL` must be a path"),
        ("ssl://a:1?socket.enabledProtocols=SSLv3", "must name `TLSv1.3` or `TLSv1.2`"),
        ("ssl://a:1?socket.enabledCipherSuites=RC4", "TLS_AES_256_GCM_SHA384"),
        ("ssl://a:1?tls.caFile=Cargo.toml", "cannot use `tls.caFile`: found no certificate in PEM form"),
        (&format!("{}tcp://a:1{}", "failover:(".repeat(1000), ")".repeat(1000)), "nested more than 8 deep"),
        (&"x".repeat(1 << 20), "longer than 65536 bytes"),
    ];
    let wrong: Vec<_> = cases
        .iter()
        .map(|(text, expected)| (expected, check(text).map(drop)))
        .filter(|(expected, outcome)| !outcome.as_ref().is_err_and(|error| error.to_string().contains(**expected)))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_piece_of_a_password_is_ever_shown() {
    let passwords = ["qq", "qq&zz", "qq&zz=qq", "qq,zz", "qq(zz", "qq)zz", "qq?zz", "qq/zz", "qq zz", "qq@zz"];
    let places = [
        "tcp://a:1?jms.password={}",
        "tcp://a:1?jms.pasword={}",
        "tcp://a:1?jms.password:{}",
        "tcp://a:1&jms.password={}",
        "tcp://a:1/jms.password={}",
        "tcp://a:1?trace=true?jms.password={}",
        "tcp://user:{}@a:1",
        "user:{}@a:1",
        "failover:(tcp://user:{}@a:1)",
        "failover:(tcp://a:1?jms.password={})",
        "failover:tcp://a:1?jms.password={}",
        "failover:(tcp://a:1)jms.password={}",
        "failover:(tcp://a:1?jms.password={}",
        "failover:(tcp://a:1)?nested.password={}",
        "failover:(tcp://a:1)?priorityURIs=tcp://user:{}@a:1",
        "failover:()?updateURIsURL=http://user:{}@a:1",
    ];
    let mut leaks = Vec::new();
    for text in places.iter().flat_map(|place| passwords.map(|password| place.replace("{}", password))) {
        let shown = format!("{:?} {:?}", text.parse::<Uri>(), check(&text));
        if shown.contains("qq") || shown.contains("zz") {
            leaks.push(format!("{text} shows {shown}"));
        }
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn no_text_makes_it_panic() {
    let pieces =
        ["failover:", "tcp://", "(", ")", ",", "?", "&", "=", "a", ":1", "/", "@", "é", " ", "password", "%", "["];
    let mut rng = fastrand::Rng::with_seed(1);
    let texts = (0..20_000).map(|_| (0..rng.u8(1..10)).map(|_| rng.choice(pieces).unwrap()).collect::<String>());
    let parsed: Vec<Uri> = texts.filter_map(|text| text.parse().ok()).collect();
    assert!(parsed.len() > 100);
    parsed.into_iter().for_each(|uri| drop(connector().failover(uri)));
}
