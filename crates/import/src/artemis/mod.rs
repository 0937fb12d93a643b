//! The federations of an Artemis `broker.xml`.

mod connectors;
mod links;
mod policies;
mod wildcards;

use self::connectors::Connectors;
use self::wildcards::Wildcards;
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Unsupported};
use crate::xml::Element;

const INCLUDED: &str = "XInclude is not followed; `xmllint --xinclude` makes one file of them";

/// What a federation takes from the rest of the file.
struct Context<'a> {
    connectors: Connectors<'a>,
    wildcards: Wildcards,
    masks_passwords: bool,
}

/// None if the file has no federation.
pub(crate) fn read(root: Element) -> Option<Table> {
    let core = if root.name() == "core" { Some(root) } else { root.child("core") };
    let Some(core) = core.filter(|core| core.child("federations").is_some_and(|it| it.children().next().is_some()))
    else {
        let has_includes = core.unwrap_or(root).child("include").is_some();
        root.refused(if has_includes { INCLUDED } else { "it has no <federations>, and nothing else is imported" });
        return None;
    };
    let mut config = Table::default();
    if let Some((name, element)) = setting(core.opened(), "name") {
        config.set("name", name, &element);
    }
    listener(core, &mut config);
    config.put("virtual-topic", Value::empty_list(), &core);
    config.remark("Artemis has no built-in virtual topic.");
    let masks =
        setting(core, "mask-password").inspect(|(_, it)| it.ignored("a masked password is refused where it stands"));
    let context = Context {
        connectors: Connectors::read(core),
        wildcards: Wildcards::read(core),
        masks_passwords: masks.is_some_and(|(text, _)| text.eq_ignore_ascii_case("true")),
    };
    for federation in core.within(&["federations"]) {
        match federation.name() {
            "federation" => links::federation(federation, &context, &mut config),
            "include" => federation.refused(INCLUDED),
            _ => {}
        }
    }
    context.connectors.leave_the_rest();
    core.apply(&[
        (
            "security-settings security-enabled",
            Unsupported,
            "only federations are imported, so the result listens on loopback alone; add users and grants to open it",
        ),
        ("broker-connections", Unsupported, "of the kinds of federation, only <federations> is imported"),
        ("include", Unsupported, INCLUDED),
    ]);
    core.rest(Unsupported, "only federations are imported");
    root.opened().rest(Ignored, "it is not part of the broker's core");
    Some(config)
}

/// The text of a child.
fn setting<'a>(parent: Element<'a>, name: &str) -> Option<(String, Element<'a>)> {
    let child = parent.child(name)?;
    Some((child.content()?, child))
}

/// Takes the first acceptor's port, so that a link to another broker on this machine is not one to Towline's default.
fn listener(core: Element, config: &mut Table) {
    let Some(acceptors) = core.child("acceptors") else { return };
    let port = |acceptor: Element| {
        let text = acceptor.source.placeholders.borrow().replace(acceptor.raw_content().split('?').next()?).ok()?;
        text.strip_prefix("tcp://")?.trim_end_matches('/').rsplit_once(':')?.1.parse::<u16>().ok()
    };
    if let Some((port, acceptor)) = acceptors.named("acceptor").find_map(|acceptor| Some((port(acceptor)?, acceptor))) {
        config.put("openwire", format!("127.0.0.1:{port}"), &acceptor);
        config
            .remark("Users, rights and TLS are not imported from Artemis. Add them before you listen beyond loopback.");
        acceptor.unsupported(format_args!("only its port is kept, on loopback: openwire = \"127.0.0.1:{port}\""));
    }
}
