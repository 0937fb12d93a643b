//! Users, rights and TLS.

use super::{LISTENER, Outcome, broker, import, import_files};

const USERS: &str = "<users><authenticationUser username='ann' password='secret' groups='staff, anonymous'/></users>";
const FILES: &str = "org.apache.activemq.jaas.PropertiesLoginModule FLAG reload=true
    org.apache.activemq.jaas.properties.user=\"u\" /* and */ org.apache.activemq.jaas.properties.group=g;";
const GUESTS: &str = "org.apache.activemq.jaas.GuestLoginModule sufficient";

fn plugins(plugins: &str) -> Outcome {
    broker("", &format!("<plugins>{plugins}</plugins>"))
}

fn rights(login: &str, map: &str) -> Outcome {
    plugins(&format!(
        "<simpleAuthenticationPlugin {login}>{USERS}</simpleAuthenticationPlugin>\
         <authorizationPlugin><map><authorizationMap>{map}</authorizationMap></map></authorizationPlugin>"
    ))
}

fn entries(entries: &str) -> String {
    format!("<authorizationEntries>{entries}</authorizationEntries>")
}

fn jaas(plugin: &str, modules: &str, users: &str) -> Outcome {
    let xml = format!("<broker>{LISTENER}<plugins><{plugin} configuration='mq'/></plugins></broker>");
    let login = format!("// Domains\nother {{ Ldap required; }};\nmq {{\n{modules}\n}};");
    let files = [("a.xml", &*xml), ("login.config", &login), ("u", users), ("g", "staff=ann, bob,gone\nall=ann,bob")];
    import_files(&files, &[]).unwrap()
}

fn passwords(modules: &str, users: &str) -> Outcome {
    jaas("jaasAuthenticationPlugin", modules, users)
}

fn tls(options: &str, context: &str) -> Outcome {
    import(&format!(
        "<broker><sslContext><sslContext keyStore='file:/k.p12' keyStorePassword='secret' {context}/></sslContext>\
         <transportConnectors><transportConnector uri='nio+ssl://127.0.0.1:1?{options}'/></transportConnectors></broker>"
    ))
}

#[test]
fn users_groups_and_rights_are_kept() {
    let map = entries("<authorizationEntry queue='a.>,topic://b' read='staff,nobody' write='*'/>")
        + "<defaultEntry><authorizationEntry admin='staff'/></defaultEntry>\
           <tempDestinationAuthorizationEntry><tempDestinationAuthorizationEntry/></tempDestinationAuthorizationEntry>";
    let outcome = rights("", &map);
    outcome.lacks("allow-anonymous").gives(
        "stamp-user-id = false
         user = [{ name = 'ann', password-hash = '<secret>' }]
         groups = { staff = ['ann'], nobody = [], anonymous-users = ['ann'] }
         grant = [
           { destination = ['a.>', 'topic://b'], read = ['nobody', 'staff'], write = ['*'], admin = [] },
           { destination = ['>', 'topic://>'], read = [], write = [], admin = ['staff'] },
           { destination = ['temp-queue://>', 'temp-topic://>'], read = [], write = [], admin = [] },
         ]",
    );
    assert!(!outcome.report.concat().contains("secret"));
}

#[test]
fn the_report_says_where_a_topic_no_longer_needs_an_admin() {
    for (attributes, differs) in [
        ("topic='a' write='staff' admin='others'", true),
        ("topic='a' read='staff' admin='staff,others'", false),
        ("topic='a' read='staff' admin='*'", false),
        ("queue='a' read='staff'", false),
    ] {
        let report = rights("", &entries(&format!("<authorizationEntry {attributes}/>"))).report.concat();
        assert_eq!(report.contains("unsupported <authorizationEntry> first use"), differs, "{attributes}");
    }
}

#[test]
fn a_map_that_grants_nothing_still_denies_everything() {
    rights("", "").gives("grant = []");
    rights("", &entries("<authorizationEntry tempQueue='true' read='*'/>")).gives("grant = []");
}

#[test]
fn only_the_guests_own_group_reaches_anonymous_clients() {
    let map = entries("<authorizationEntry queue='a' read='anonymous' write='guests' admin='staff'/>");
    for (login, holders) in [
        ("", "read = ['anonymous-users'], write = ['guests'], admin = ['staff']"),
        (
            "anonymousAccessAllowed='true'",
            "read = ['anonymous-users', 'anonymous'], write = ['guests'], admin = ['staff']",
        ),
        (
            "anonymousAccessAllowed='true' anonymousGroup='guests'",
            "read = ['anonymous-users'], write = ['anonymous'], admin = ['staff']",
        ),
    ] {
        let outcome = rights(login, &map);
        outcome.gives(&format!("grant = [{{ destination = ['a'], {holders} }}]"));
        assert_eq!(outcome.toml.unwrap().contains("allow-anonymous = true"), !login.is_empty());
    }
}

#[test]
fn no_security_setting_is_dropped() {
    let simple = format!("<simpleAuthenticationPlugin>{USERS}</simpleAuthenticationPlugin>");
    let ldap = "<authorizationPlugin><map><cachedLDAPAuthorizationMap/></map></authorizationPlugin>";
    for (outcome, refused) in [
        (plugins("<bean class='Mine'/>"), "<bean>"),
        (plugins("<shiroPlugin/>"), "<shiroPlugin>"),
        (plugins("<jaasDualAuthenticationPlugin/>"), "one set of users"),
        (plugins("<simpleAuthenticationPlugin/>"), "would let everyone in"),
        (plugins("<authorizationPlugin/>"), "who the users are"),
        (plugins(&simple.repeat(2)), "an earlier plugin"),
        (plugins(&format!("{simple}{ldap}")), "LDAP"),
        (plugins(&simple.replace("secret", "ENC(abc)")), "encrypted"),
        (plugins(&simple.replace("groups", "gruops")), "gruops"),
        (plugins(&format!("</plugins><plugins>{simple}")), "<plugins>"),
        (broker("plugins='#mine'", ""), "<broker plugins>"),
        (broker("", "<property name='plugins' ref='mine'/>"), "<property>"),
        (broker("", "<messageAuthorizationPolicy/>"), "Java class"),
        (broker("rejectDurableConsumers='true'", ""), "durable"),
        (rights("", &entries("<authorizationEntry queue='a' read='ann' groupClass='User'/>")), "only to groups"),
        (rights("", &entries("<authorizationEntry read='ann'/>")), "exactly one"),
        (tls("", "crlPath='revoked.crl'"), "revocation"),
        (tls("", "keyStoreKeyPassword='other'"), "its store's password"),
        (tls("needClientAuth=true", ""), "trustStore"),
        (tls("needClientAuth=ture", ""), "true or false"),
        (tls("transport.needClientAuht=true", ""), "needClientAuht"),
        (tls("transport.enabledProtocols=TLSv1.3", ""), "1.2"),
        (tls("transport.enabledCipherSuites=A", ""), "cipher suites"),
        (tls("transport.verifyHostName=true", ""), "its address"),
        (import(&format!("<broker>{}</broker>", LISTENER.replace("tcp", "ssl"))), "<sslContext>"),
        (passwords("LDAPLoginModule required;", ""), "login.config:4: refused LDAPLoginModule"),
        (passwords(&format!("{} Mine required;", FILES.replace("FLAG", "required")), "ann=a"), "Mine"),
        (passwords(&format!("{} {GUESTS};", FILES.replace("FLAG", "required")), "ann=a"), "cannot combine"),
        (passwords(&FILES.replace("FLAG", "required"), "# Nobody"), "would let everyone in"),
        (passwords(&FILES.replace("FLAG", "required").replace("=g", "=gone"), "ann=a"), "cannot read gone"),
        (passwords(FILES, ""), "login.config:4: expected required"),
        (passwords("", ""), "no login module in the domain mq"),
    ] {
        outcome.refuses(refused);
    }
}

#[test]
fn jaas_files_give_users_groups_and_guests() {
    let users = "ann=old\nann = a\nbob:b ";
    passwords(&FILES.replace("FLAG", "required"), users)
        .lacks("allow-anonymous")
        .gives("user = [{ name = 'ann', password-hash = '<a>' }, { name = 'bob', password-hash = '<b >' }]")
        .gives("groups = { staff = ['ann'], all = ['ann', 'bob'] }")
        .says("u:1: ignored user: a later user")
        .says("g:1: ignored group member \" bob\"");
    for modules in [
        format!("{} {GUESTS};", FILES.replace("FLAG", "sufficient")),
        format!("{GUESTS} credentialsInvalidate=true; {}", FILES.replace("FLAG", "requisite")),
    ] {
        passwords(&modules, users).gives("allow-anonymous = true").says("the user \"bob\"");
    }
}

#[test]
fn certificates_prove_users() {
    let module = "org.apache.activemq.jaas.TextFileCertificateLoginModule required \
        org.apache.activemq.jaas.textfiledn.user=u org.apache.activemq.jaas.textfiledn.group=g;";
    let with = |users| jaas("jaasCertificateAuthenticationPlugin", module, users);
    with("ann=CN=ann, O=Shop").gives("user = [{ name = 'ann', certificate-subject = 'CN=ann, O=Shop' }]");
    with(r##"ann=CN="#1 \\"a\\"", O="Shop, Inc.""##)
        .gives(r#"user = [{ name = 'ann', certificate-subject = 'CN=\#1 \"a\", O=Shop\, Inc.' }]"#);
    with("ann=/CN=.*/").refuses("regular expression");
    tls("wantClientAuth=true&amp;transport.needClientAuth=true", "trustStore='file:///t%20s.p12'").gives(
        "[[tls-listener]]
         protocol = 'openwire'
         address = '127.0.0.1:1'
         keystore = '/k.p12'
         keystore-password = 'secret'
         client-certificates = 'required'
         truststore = '/t s.p12'",
    );
}
