//! Artemis's federations.

use super::{Outcome, import};

const MEMBERS: &str = "<static-connectors><connector-ref>west</connector-ref></static-connectors>";

fn artemis(core: &str, url: &str, federation: &str) -> Outcome {
    import(&format!(
        "<configuration xmlns='urn:activemq'><core xmlns='urn:activemq:core'>{core}<connectors>\
         <connector name='west'>{url}</connector><connector name='spare'>tcp://spare</connector></connectors>\
         <federations><federation name='f' user='link' password='secret'>{federation}</federation></federations>\
         </core></configuration>"
    ))
}

fn with_policy(core: &str, url: &str, policy: &str) -> Outcome {
    artemis(core, url, &format!("<upstream name='u'>{MEMBERS}<policy ref='p'/></upstream>{policy}"))
}

#[test]
fn links_get_their_logins_policies_and_priorities() {
    let outcome = artemis(
        "<acceptors><acceptor name='a'>tcp://0.0.0.0:61617?protocols=CORE</acceptor></acceptors><security-settings/>",
        "tcp://west:1?tcpNoDelay=true",
        &format!(
            "<upstream name='u' user='other' priority-adjustment='-2'>{MEMBERS}<policy ref='all'/></upstream>
             <downstream name='d'><static-connectors><connector-ref>west</connector-ref>
             <connector-ref>spare</connector-ref></static-connectors><policy ref='q'/><policy ref='gone'/></downstream>
             <upstream name='found'><discovery-group-ref discovery-group-name='g'/><policy ref='q'/></upstream>
             <policy-set name='all'><policy ref='q'/><policy ref='t'/><policy ref='all'/></policy-set>
             <queue-policy name='q'><include queue-match='#' address-match='orders.#'/>
             <exclude queue-match='orders.*.local' address-match='#'/></queue-policy>
             <address-policy name='t' max-hops='-1' transformer-ref='x'/>"
        ),
    );
    outcome.says("unsupported <security-settings>").says("no discovery groups").says("no policy \"gone\"").gives(
        "openwire = '127.0.0.1:61617'
         virtual-topic = []
         [[federation]]
         name = 'f'
         queue-policy = [
           { name = 'q -2', include = ['orders.>'], exclude = ['orders.*.local'], priority = -3 },
           { name = 'q', include = ['orders.>'], exclude = ['orders.*.local'], priority = -1 },
         ]
         topic-policy = [{ name = 't', max-hops = 16 }]
         upstream = [{ name = 'u', url = 'tcp://west:1', policies = ['q -2', 't'], user = 'other', password = 'secret' }]
         [[federation.downstream]]
         name = 'd'
         url = 'failover:(tcp://west:1,tcp://spare:61616)?randomize=false'
         policies = ['q']
         user = 'link'
         password = 'secret'",
    );
    assert!(!outcome.report.concat().contains("secret"));
}

#[test]
fn a_pattern_that_cannot_be_said_never_lets_more_cross() {
    let with = |core, matchers| {
        with_policy(core, "tcp://west:1", &format!("<address-policy name='p'>{matchers}</address-policy>"))
    };
    with("", "<include address-match='#.eu'/>").lacks("upstream").lacks("topic-policy");
    with("", "<exclude address-match='#.secret'/>").refuses("<exclude>");
    let signs = "<wildcard-addresses><any-words>></any-words></wildcard-addresses>";
    with(signs, "<include address-match='a.*.>'/>").says("mapped <include>: \"a.*.>\"");
    with("<wildcard-addresses><delimiter>/</delimiter></wildcard-addresses>", "<exclude address-match='a/#'/>")
        .refuses("<exclude>");
}

#[test]
fn no_security_setting_of_a_link_is_dropped() {
    let with = |core, options| with_policy(core, &format!("tcp://west:1?{options}"), "<queue-policy name='p'/>");
    let toml = with("", "sslEnabled=true;trustStorePath=/ca.pem;trustStoreType=PEM").toml.unwrap();
    assert!(toml.contains("url = \"ssl://west:1\"") && toml.contains("tls-roots = \"/ca.pem\""), "{toml}");
    with("", "sslEnabled=true;trustStorePath=/ca.jks").refuses("only PEM");
    with("", "sslEnabled=true&amp;crlPath=/revoked").refuses("crlPath");
    with("<mask-password>true</mask-password>", "").refuses("masked");
    import("<configuration><core/></configuration>").refuses("no <federations>");
}
