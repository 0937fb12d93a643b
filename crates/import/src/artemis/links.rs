//! `<federation>`, with its `<upstream>` and `<downstream>` links.

use super::Context;
use super::policies::Catalog;
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Unsupported};
use crate::secret;
use crate::xml::{Attribute, Element, Rule};

const LINK: &[Rule] = &[
    (
        "circuit-breaker-timeout retry-interval retry-interval-multiplier max-retry-interval",
        Ignored,
        "a link has its own back-off, with jitter, which its URL can change",
    ),
    (
        "check-period connection-ttl call-timeout call-failover-timeout",
        Ignored,
        "a link has its own keep-alives and timeouts",
    ),
    ("initial-connect-attempts reconnect-attempts", Ignored, "a link reconnects for ever"),
    ("share-connection", Ignored, "links to the same URL with the same login always share their connection"),
    ("upstream-connector-ref", Ignored, "the other broker does not dial back"),
];

type Given<'a> = Option<(String, Attribute<'a>)>;

/// Artemis inherits the user and the password each by itself, so each link gets both.
#[derive(Clone, Default)]
struct Login<'a> {
    user: Given<'a>,
    password: Given<'a>,
}

impl<'a> Login<'a> {
    fn read(element: Element<'a>, inherited: Self) -> Self {
        let given = |name| {
            let given = element.text(name).inspect(|(_, attribute)| attribute.ignored("no link logs in with it"));
            given.filter(|(text, _)| !text.is_empty())
        };
        Self { user: given("user").or(inherited.user), password: given("password").or(inherited.password) }
    }

    fn write(self, context: &Context, link: &mut Table) {
        let Some((user, attribute)) = self.user else { return };
        link.set("user", user, &attribute);
        let Some((password, attribute)) = self.password else { return };
        if context.masks_passwords {
            attribute.refused("<mask-password> says that it is masked; give it in the clear, and turn that off");
        } else if let Some(password) = attribute.check(secret::plain(password)) {
            link.set_secret("password", password, &attribute);
        }
    }
}

pub(super) fn federation<'a>(element: Element<'a>, context: &Context<'a>, config: &mut Table) {
    let (Some(name), mut table) = (element.opened().require("name"), Table::default()) else { return };
    table.put("name", name, &element);
    let (login, mut catalog) = (Login::read(element, Login::default()), Catalog::read(element, &context.wildcards));
    for role in ["upstream", "downstream"] {
        for stream in element.named(role) {
            if let Some(link) = link(stream, &login, &mut catalog, context) {
                table.push(role, link);
            }
        }
    }
    catalog.write(&mut table);
    config.push("federation", table);
}

fn link<'a>(stream: Element<'a>, login: &Login<'a>, catalog: &mut Catalog, context: &Context) -> Option<Table> {
    let references = Vec::from_iter(stream.within(&["static-connectors"]).filter(|it| it.name() == "connector-ref"));
    if references.is_empty() {
        stream.unsupported("it names no connector, and Towline has no discovery groups; the link is left out");
        return None;
    }
    let connectors = Vec::from_iter(references.into_iter().map(|reference| context.connectors.get(reference)));
    let adjustment =
        stream.number("priority-adjustment").inspect(|(_, it)| it.mapped("part of its policies' priority"));
    let policies = catalog.take_for(stream, adjustment.map_or(0, |(adjustment, _)| adjustment));
    let known = stream.require("name").zip(connectors.into_iter().collect::<Option<Vec<_>>>());
    let Some((name, connectors)) = known.filter(|_| !policies.is_empty()) else {
        stream.unsupported("it has no policy that can be used, or no address; the link is left out");
        return None;
    };
    let mut table = Table::default();
    stream.mapped(match stream.name() {
        "upstream" => "a [[federation.upstream]]",
        _ => "a [[federation.downstream]]; the other broker must be a Towline with a [[downstream-grant]]",
    });
    table.put("name", name, &stream);
    let urls = Vec::from_iter(connectors.iter().map(|connector| connector.url.as_str()));
    if let [url] = urls[..] {
        table.put("url", url, &stream);
    } else {
        table.put("url", format!("failover:({})?randomize=false", urls.join(",")), &stream);
        table.remark("These must be one broker and its backups. Give any other broker a link of its own.");
    }
    table.put("policies", Value::list(policies), &stream);
    Login::read(stream, login.clone()).write(context, &mut table);
    if connectors.iter().any(|connector| connector.files != connectors[0].files) {
        stream.part("certificates").refused("its connectors differ in them, and a link has one set");
    }
    connectors[0].files.iter().for_each(|(key, file)| table.put(key, file.as_str(), &stream));
    stream.apply(LINK);
    if let Some((text, element)) = super::setting(stream, "ha") {
        let verdict = if text.eq_ignore_ascii_case("true") { Unsupported } else { Ignored };
        element.judge(verdict, "a link tries only the brokers in its URL, so list any backup there");
    }
    Some(table)
}
