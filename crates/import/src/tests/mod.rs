mod artemis;
mod broker;
mod reading;
mod security;

use std::convert::Infallible;
use std::fs;

use toml::de::{DeTable, DeValue};

use crate::{Variables, Verdict};

const LISTENER: &str = "<transportConnectors><transportConnector uri='tcp://127.0.0.1:61616'/></transportConnectors>";

/// What came of some files, with the folder's name taken out.
#[derive(Debug, PartialEq)]
struct Outcome {
    toml: Option<String>,
    report: Vec<String>,
}

/// Imports the first of the files. A password's "hash" is the password in angle brackets.
fn import_files(files: &[(&str, impl AsRef<[u8]>)], defined: &[(&str, &str)]) -> Result<Outcome, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let tidy = |text: String| text.replace(&format!("{}/", folder.path().display()), "");
    let defined = defined.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let variables = Variables { defined, environment: [("FROM_ENV".into(), "env".into())].into() };
    let import = crate::import(&folder.path().join(files[0].0), variables).map_err(|error| tidy(error.to_string()))?;
    assert_eq!(import.config.is_none(), import.findings.iter().any(|finding| finding.verdict == Verdict::Refused));
    let toml = import.config.map(|config| config.to_toml(|it| Ok::<_, Infallible>(format!("<{it}>"))).unwrap().text);
    Ok(Outcome { toml: toml.map(tidy), report: import.findings.iter().map(|it| tidy(it.to_string())).collect() })
}

fn import(xml: &str) -> Outcome {
    import_files(&[("a.xml", xml)], &[]).unwrap()
}

/// A broker with a listener, and these attributes and children.
fn broker(attributes: &str, children: &str) -> Outcome {
    import(&format!("<beans><broker {attributes}>{LISTENER}{children}</broker></beans>"))
}

impl Outcome {
    /// Checks that these keys have these values, and that none has more. `expected` is TOML.
    #[track_caller]
    fn gives(&self, expected: &str) -> &Self {
        let toml = self.toml.as_ref().unwrap_or_else(|| panic!("{:#?}", self.report));
        let (actual, expected) = (DeTable::parse(toml).unwrap(), DeTable::parse(expected).unwrap());
        for (key, value) in expected.get_ref() {
            let found = actual.get_ref().get(key.get_ref().as_ref()).map(|found| spelled(found.get_ref()));
            assert_eq!(found, Some(spelled(value.get_ref())), "{key} in\n{toml}");
        }
        self
    }

    #[track_caller]
    fn lacks(&self, text: &str) -> &Self {
        assert!(!self.toml.as_ref().unwrap_or_else(|| panic!("{:#?}", self.report)).contains(text), "{self:#?}");
        self
    }

    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.report.iter().any(|line| line.contains(text)), "{text:?} is not in {:#?}", self.report);
        self
    }

    #[track_caller]
    fn refuses(&self, text: &str) {
        let is_it = |line: &String| line.contains(" refused ") && line.contains(text);
        assert!(self.toml.is_none() && self.report.iter().any(is_it), "{text:?} is not refused in {self:#?}");
    }
}

/// Without its place in the file, and with keys in order.
fn spelled(value: &DeValue) -> String {
    match value {
        DeValue::Table(table) => {
            let mut keys = Vec::from_iter(table.iter().map(|(key, it)| format!("{key}={}", spelled(it.get_ref()))));
            keys.sort();
            format!("{{{}}}", keys.join(" "))
        }
        DeValue::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|it| spelled(it.get_ref()))).join(" "))
        }
        DeValue::String(text) => format!("{text:?}"),
        other => format!("{other:?}"),
    }
}
