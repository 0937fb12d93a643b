//! `<connectors>`: where a link's other broker is, and the TLS on the way.

use std::collections::{BTreeMap, HashMap};

use crate::report::Setting;
use crate::report::Verdict::Ignored;
use crate::url::Url;
use crate::xml::Element;

pub(super) struct Connectors<'a> {
    list: Option<Element<'a>>,
    by_name: HashMap<String, Element<'a>>,
}

pub(super) struct Connector {
    pub(super) url: String,
    /// A link's keys for TLS, and their files.
    pub(super) files: BTreeMap<&'static str, String>,
}

impl<'a> Connectors<'a> {
    pub(super) fn read(core: Element<'a>) -> Self {
        let named = core.within(&["connectors"]).filter(|child| child.name() == "connector");
        let by_name = named.filter_map(|connector| Some((connector.require("name")?, connector))).collect();
        Self { list: core.child("connectors"), by_name }
    }

    /// What a `<connector-ref>` names. None if that is refused.
    pub(super) fn get(&self, reference: Element) -> Option<Connector> {
        let name = reference.content()?;
        let element = reference.check(self.by_name.get(&name).ok_or(format!("there is no connector \"{name}\"")))?;
        reference.mapped("a member of the link's `url`");
        // Artemis takes either sign between options.
        let mut url = Url::parse(&element.content()?.replace(';', "&"), element)?;
        if url.scheme != "tcp" {
            element.refused("a link can use only a tcp:// connector");
            return None;
        }
        let switch = url.take("sslEnabled");
        let is_tls = switch.as_ref().is_some_and(|option| option.is_true());
        let address = if url.authority.rsplit(']').next().is_some_and(|end| end.contains(':')) { "" } else { ":61616" };
        let text = format!("{}://{}{address}", if is_tls { "ssl" } else { "tcp" }, url.authority);
        switch.inspect(|option| option.item.mapped("the link's scheme"));
        element.mapped(format_args!("{text}, which must accept OpenWire"));
        let files = if is_tls { tls_files(&mut url) } else { BTreeMap::new() };
        for option in &url.options {
            match option.name.as_str() {
                "host" | "port" => option.item.refused("give the address before the question mark"),
                "verifyHost" | "trustAll" if is_tls => {
                    option.item.unsupported("a link always checks the other broker's certificate and name")
                }
                "enabledProtocols" if is_tls => option.judge_tls_versions(),
                name if is_tls && is_about_tls(name) || name.starts_with("socks") => {
                    option.item.refused("a link has no such option, and security may depend on it");
                }
                _ => option.item.ignored("it is for Artemis's own client"),
            }
        }
        Some(Connector { url: text, files })
    }

    pub(super) fn leave_the_rest(&self) {
        self.list.inspect(|list| list.rest(Ignored, "no link that is mapped uses it"));
    }
}

fn tls_files(url: &mut Url) -> BTreeMap<&'static str, String> {
    let mut files = BTreeMap::new();
    for (store, key) in [("trustStore", "tls-roots"), ("keyStore", "tls-certificate")] {
        let [path, kind, password] = ["Path", "Type", "Password"].map(|part| url.take(&format!("{store}{part}")));
        let is_pem = kind.as_ref().is_some_and(|kind| kind.value.eq_ignore_ascii_case("PEM"));
        kind.iter().chain(&password).for_each(|option| option.item.ignored("a link reads unencrypted PEM files"));
        let Some(path) = path else { continue };
        if !is_pem {
            path.item.refused(format_args!("a link reads only PEM files; convert this one, and set {store}Type=PEM"));
        } else if let Some(file) = path.item.check(std::path::absolute(&path.value)) {
            path.item.mapped(key);
            files.insert(key, file.display().to_string());
        }
    }
    files
}

fn is_about_tls(option: &str) -> bool {
    let option = option.to_ascii_lowercase();
    ["ssl", "store", "cipher", "trust", "crl", "sni"].iter().any(|word| option.contains(word))
}
