//! Which exports a service stands for.

use std::fmt;
use std::sync::Arc;

use crate::error::choices;
use crate::export::service_key;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Export};

#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub(crate) interface: String,
    pub(crate) group: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) scheme: Option<String>,
}

impl Wanted {
    /// Reads `[group/]interface[:version]`.
    pub(crate) fn new(name: &str) -> Self {
        let name = name.trim();
        let (group, name) = name.rsplit_once('/').unwrap_or(("", name));
        let (interface, version) = name.split_once(':').unwrap_or((name, ""));
        Self { interface: interface.into(), group: given(group), version: given(version), scheme: None }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_$-".contains(c));
        if !self.interface.split('.').all(is_name) {
            return Err(format!("{:?} is not the name of an interface, such as com.example.Orders", self.interface));
        }
        match self.scheme.as_deref() {
            None | Some("dubbo" | "tri") => Ok(()),
            Some(other) => Err(format!("the protocol is dubbo or tri, not {other:?}")),
        }
    }

    /// As in Dubbo, no group matches only no group, `*` matches any, and so does each name in a list.
    pub(crate) fn matches(&self, export: &Export) -> bool {
        self.has_group(export) && self.has_version(export) && self.speaks(export)
    }

    /// As [`matches`](Self::matches), but what is not named may be anything.
    pub(crate) fn covers(&self, export: &Export) -> bool {
        (self.group.is_none() || self.has_group(export)) && (self.version.is_none() || self.has_version(export))
    }

    /// The error for a registry that has only these other `exports` of the interface.
    pub(crate) async fn missing_from(&self, registry: &Registry, url: &str, exports: &[Arc<Export>]) -> Error {
        let hint = if exports.is_empty() {
            registry.interfaces().await.ok().map(|interfaces| match &interfaces[..] {
                [] => "it has no services".into(),
                _ => format!("its services are: {}", choices(interfaces, &self.interface)),
            })
        } else {
            Some(offers(exports, &self.to_string()))
        };
        let over = self.scheme.as_ref().map(|scheme| format!(" over {scheme}")).unwrap_or_default();
        Error::new(ErrorKind::UnknownService, format!("{url} has no provider of {self}{over}")).with_hint(hint)
    }

    /// The service at an address that was given directly, if it is of the right protocol. Its URL has the last word.
    pub(crate) fn at(&self, address: &Export) -> Result<Option<Export>, String> {
        let mut export = address.clone();
        for (key, value) in [("group", &self.group), ("version", &self.version)] {
            if value.as_ref().is_some_and(|value| value.contains(['*', ','])) {
                return Err(format!("without a registry, the {key} must be one name"));
            }
            export.fill(key, value.as_deref());
        }
        export.fill("interface", Some(&self.interface));
        let differs = |wanted: &Option<String>, key| wanted.is_some() && wanted.as_deref() != export.parameter(key);
        if export.interface() != self.interface || differs(&self.group, "group") || differs(&self.version, "version") {
            return Err(format!("the URL {export} names {}, but the service is {self}", export.service()));
        }
        Ok(self.speaks(&export).then_some(export))
    }

    /// The name of its condition rule.
    pub(crate) fn rule_key(&self) -> String {
        let [version, group] = [&self.version, &self.group].map(|part| part.as_deref().unwrap_or_default());
        format!("{}:{version}:{group}", self.interface)
    }

    fn has_group(&self, export: &Export) -> bool {
        let is_among = |groups: &str| groups.split(',').any(|name| name == "*" || Some(name.trim()) == export.group());
        self.group.as_deref().map_or(export.group().is_none(), is_among)
    }

    fn has_version(&self, export: &Export) -> bool {
        let version = self.version.as_deref().filter(|version| *version != "0.0.0");
        version == Some("*") || version == export.version()
    }

    fn speaks(&self, export: &Export) -> bool {
        export.protocol().is_some() && self.scheme.as_ref().is_none_or(|scheme| scheme == export.scheme())
    }
}

/// Says what there is in place of `wanted`.
pub(crate) fn offers(exports: &[Arc<Export>], wanted: &str) -> String {
    let offers = exports.iter().map(|export| format!("{} over {}", export.service(), export.scheme()));
    format!("it has, as group/interface:version: {}", choices(offers, wanted))
}

pub(crate) fn given(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into)
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = service_key(self.group.as_deref(), &self.interface, self.version.as_deref());
        write!(f, "{}", key.escape_debug())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_groups_and_versions_as_dubbo_does() {
        let exports = ["", "group=eu", "version=2", "group=us&version=2"];
        let exports = exports.map(|query| Export::parse(&format!("dubbo://a/x.Y?{query}")).unwrap());
        for (name, matching) in [
            ("x.Y", [true, false, false, false]),
            ("x.Y:0.0.0", [true, false, false, false]),
            ("eu/x.Y", [false, true, false, false]),
            ("x.Y:*", [true, false, true, false]),
            ("*/x.Y:2", [false, false, true, true]),
            ("eu,us/x.Y:*", [false, true, false, true]),
        ] {
            assert_eq!(exports.each_ref().map(|export| Wanted::new(name).matches(export)), matching, "{name}");
        }
    }
}
