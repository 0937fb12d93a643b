//! The URLs of listeners, connectors and databases.

use crate::report::{Item, Setting};

/// `scheme://authority/path?options`.
pub(crate) struct Url<'a> {
    pub(crate) scheme: String,
    pub(crate) authority: String,
    pub(crate) path: String,
    /// Those that nobody has taken yet.
    pub(crate) options: Vec<UrlOption<'a>>,
}

pub(crate) struct UrlOption<'a> {
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) item: Item<'a>,
}

impl<'a> Url<'a> {
    /// What is not a URL is refused.
    pub(crate) fn parse(text: &str, setting: &impl Setting<'a>) -> Option<Self> {
        let (base, query) = text.trim().split_once('?').unwrap_or((text.trim(), ""));
        let parts = base.split_once("://").filter(|(_, rest)| !rest.contains('@'));
        let (scheme, rest) =
            setting.check(parts.ok_or("give a URL as scheme://host:port, with no login before the host"))?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let options = form_urlencoded::parse(query.as_bytes()).map(|(name, value)| UrlOption {
            item: setting.part(format_args!("option {}", name.trim())),
            name: name.trim().into(),
            value: value.into(),
        });
        let options = options.collect();
        Some(Self { scheme: scheme.to_ascii_lowercase(), authority: authority.into(), path: path.into(), options })
    }

    /// As in Java, the last of that name counts.
    pub(crate) fn take(&mut self, name: &str) -> Option<UrlOption<'a>> {
        self.options.extract_if(.., |option| option.name == name).last()
    }
}

impl UrlOption<'_> {
    /// Java takes any other word for false, which would hide a misspelt security setting.
    pub(crate) fn is_true(&self) -> bool {
        self.item.check(self.value.trim().to_ascii_lowercase().parse().map_err(|_| "give true or false")) == Some(true)
    }

    /// For a list of TLS versions.
    pub(crate) fn judge_tls_versions(&self) {
        if self.value.split(',').any(|version| version.trim() == "TLSv1.2") {
            self.item.ignored("Towline speaks TLS 1.2 and 1.3, and nothing older");
        } else {
            self.item.refused("Towline speaks TLS 1.2 and 1.3, and cannot be kept from 1.2");
        }
    }
}
