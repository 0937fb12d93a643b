//! Routing rules as Dubbo's console writes them.

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use towline_cluster::{Condition, TagRule};

/// The parser's time is the number of tokens times the depth of brackets, so both have a limit.
const MAX_BYTES: usize = 256 << 10;
const MAX_BRACKETS: usize = 2000;

/// A few bytes of a regular expression can compile to megabytes.
const MAX_REGEXES: usize = 100;
const MAX_REGEX_BYTES: usize = 1 << 20;

pub(super) type Conditions = Vec<Condition>;

#[derive(Default)]
pub(super) struct Tags {
    pub(super) force: bool,
    tags: Vec<Tag>,
}

/// What both kinds of rule start with. The flags are text, since Dubbo takes them in quotes too.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a rule, which is a YAML map")]
struct Header {
    config_version: Option<String>,
    enabled: Option<String>,
    force: Option<String>,
}

#[derive(Deserialize)]
struct Tag<T = Test> {
    name: String,
    addresses: Option<Vec<String>>,
    #[serde(rename = "match")]
    tests: Option<Vec<ParameterTest<T>>>,
}

#[derive(Deserialize)]
struct ParameterTest<T> {
    key: String,
    value: T,
}

/// A test of a provider's parameter.
#[derive(Clone, Deserialize)]
#[serde(try_from = "TestFields")]
enum Test {
    Exact(String),
    Prefix(String),
    Regex(Regex),
    Present,
    Empty(bool),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFields {
    exact: Option<String>,
    prefix: Option<String>,
    regex: Option<String>,
    wildcard: Option<String>,
    empty: Option<String>,
    noempty: Option<String>,
}

pub(super) fn conditions(yaml: &[u8]) -> Result<Conditions, String> {
    #[derive(Deserialize)]
    struct Rule {
        conditions: Vec<String>,
    }

    let Some((force, Rule { conditions })) = enabled_rule(yaml)? else { return Ok(Vec::new()) };
    let parse = |text: &String| text.parse().map(|condition: Condition| condition.force(force));
    conditions.iter().map(parse).collect::<Result<_, _>>().map_err(|error| error.to_string())
}

pub(super) fn tags(yaml: &[u8]) -> Result<Tags, String> {
    #[derive(Deserialize)]
    struct Rule<T> {
        tags: Vec<Tag<T>>,
    }

    let Some((_, Rule::<TestFields> { tags })) = enabled_rule(yaml)? else { return Ok(Tags::default()) };
    let tests = tags.iter().flat_map(|tag| tag.tests.iter().flatten());
    if tests.filter(|test| test.value.regex.is_some()).count() > MAX_REGEXES {
        return Err(format!("it has more than {MAX_REGEXES} regular expressions"));
    }
    Ok(enabled_rule(yaml)?.map(|(force, Rule { tags })| Tags { force, tags }).unwrap_or_default())
}

/// The rule's `force` and its body, unless it is blank or disabled.
fn enabled_rule<T: DeserializeOwned>(yaml: &[u8]) -> Result<Option<(bool, T)>, String> {
    if yaml.len() > MAX_BYTES || yaml.iter().filter(|byte| b"[{".contains(byte)).count() > MAX_BRACKETS {
        return Err(format!("it has more than {MAX_BYTES} bytes, or more than {MAX_BRACKETS} opening brackets"));
    }
    let yaml = str::from_utf8(yaml).map_err(|error| format!("it is not UTF-8: {error}"))?;
    let Some(Header { config_version, enabled, force }) = parse(yaml)? else { return Ok(None) };
    if !flag("enabled", enabled, true)? {
        return Ok(None);
    }
    if let Some(version) = config_version.filter(|version| version.to_ascii_lowercase().as_str() >= "v3.1") {
        return Err(format!("its configVersion is {version:?}, and the newest that can be read is v3.0"));
    }
    Ok(Some((flag("force", force, false)?, parse(yaml)?)))
}

fn parse<T: DeserializeOwned>(yaml: &str) -> Result<T, String> {
    yaml_serde::from_str(yaml.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())
}

fn flag(name: &str, text: Option<String>, default: bool) -> Result<bool, String> {
    match text.as_deref().map(str::to_ascii_lowercase).as_deref() {
        None => Ok(default),
        Some("true" | "yes" | "on") => Ok(true),
        Some("false" | "no" | "off") => Ok(false),
        Some(other) => Err(format!("{name} is {other:?}, not true or false")),
    }
}

impl Tags {
    pub(super) fn add_to(&self, mut rule: TagRule) -> TagRule {
        for Tag { name, addresses, tests } in &self.tags {
            rule = rule.addresses(name, addresses.iter().flatten());
            for ParameterTest { key, value } in tests.iter().flatten() {
                let test = value.clone();
                rule = rule.matching(name, key, move |value| test.passes(value));
            }
        }
        rule
    }
}

impl Test {
    fn passes(&self, value: Option<&str>) -> bool {
        match (self, value) {
            (Self::Empty(empty), _) => value.is_none_or(str::is_empty) == *empty,
            (_, None) => false,
            (Self::Exact(text), Some(value)) => value == text,
            (Self::Prefix(text), Some(value)) => value.starts_with(text),
            (Self::Regex(regex), Some(value)) => regex.is_match(value),
            (Self::Present, Some(_)) => true,
        }
    }
}

impl TryFrom<TestFields> for Test {
    type Error = String;

    fn try_from(fields: TestFields) -> Result<Self, String> {
        match fields {
            TestFields { exact: Some(text), .. } => Ok(Self::Exact(text)),
            TestFields { prefix: Some(text), .. } => Ok(Self::Prefix(text)),
            TestFields { regex: Some(text), .. } => {
                let regex = RegexBuilder::new(&format!("^(?:{text})$")).size_limit(MAX_REGEX_BYTES).build();
                regex.map(Self::Regex).map_err(|error| error.to_string())
            }
            TestFields { wildcard: Some(text), .. } => Ok(if text == "*" { Self::Present } else { Self::Exact(text) }),
            TestFields { empty: Some(_), .. } => Ok(Self::Empty(true)),
            TestFields { noempty: Some(_), .. } => Ok(Self::Empty(false)),
            _ => Err("a value needs one of exact, prefix, regex, wildcard, empty and noempty".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_conditions_as_users_save_them() {
        let clean = "configVersion: v3.0\nscope: service\nforce: true\nconditions:\n  - method = get => port = 1\n";
        let expected = vec!["method = get => port = 1".parse::<Condition>().unwrap().force(true)];
        for yaml in [
            clean.to_owned(),
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
            format!("---\n# A comment\n{}...\n", clean.replace("true", "'True'")),
            r#"{"force": true, "conditions": ["method = get => port = 1"]}"#.to_owned(),
        ] {
            assert_eq!(conditions(yaml.as_bytes()), Ok(expected.clone()), "{yaml}");
        }
        for yaml in ["", " \n", "# Nothing\n", "conditions: []", "enabled: false\nconditions: [nonsense]"] {
            assert_eq!(conditions(yaml.as_bytes()), Ok(Vec::new()), "{yaml}");
        }
    }

    #[test]
    fn names_what_is_wrong_with_a_rule() {
        for (yaml, cause) in [
            ("conditions: [a", "line 1"),
            ("just words", "a YAML map"),
            ("condition: []", "missing field `conditions`"),
            ("force: maybe\nconditions: []", r#"force is "maybe""#),
            ("configVersion: v3.1\nconditions: [{from: {match: a=b}}]", "the newest that can be read is v3.0"),
            ("conditions: ['method = => => b']", "method = => => b"),
        ] {
            let error = conditions(yaml.as_bytes()).unwrap_err();
            assert!(error.contains(cause), "{yaml}: {error}");
        }
        for (value, cause) in [("{regex: '('}", "unclosed group"), ("{}", "needs one of"), ("{exakt: a}", "`exakt`")] {
            let error =
                tags(format!("tags: [{{name: a, match: [{{key: k, value: {value}}}]}}]").as_bytes()).err().unwrap();
            assert!(error.contains(cause), "{value}: {error}");
        }
    }

    #[test]
    fn refuses_deep_and_self_multiplying_rules() {
        let deep = format!("conditions: {}", "[".repeat(MAX_BRACKETS));
        let deeper = "[".repeat(MAX_BYTES);
        let laughs: String = (0..40).map(|n| format!("k{}: &a{} [*a{n}, *a{n}]\n", n + 1, n + 1)).collect();
        for yaml in [deep, deeper, format!("k0: &a0 x\n{laughs}conditions: *a40")] {
            assert!(conditions(yaml.as_bytes()).is_err());
        }
    }

    #[test]
    fn bounds_the_memory_of_regular_expressions() {
        let rule = |regex: &str, count| {
            let test = format!("{{key: k, value: {{regex: '{regex}'}}}},");
            tags(format!("tags: [{{name: a, match: [{}]}}]", test.repeat(count)).as_bytes())
        };
        assert!(rule("gray-.*", MAX_REGEXES).is_ok());
        assert!(rule("a", MAX_REGEXES + 1).err().unwrap().contains("more than 100 regular expressions"));
        assert!(rule(r"\w{100}", 1).err().unwrap().contains("size limit"));
    }

    #[test]
    fn tests_parameters_as_dubbo_does() {
        for (test, passing) in [
            ("exact: 12", [false, false, true, false]),
            ("prefix: '1'", [false, false, true, true]),
            (r"regex: '\d\d'", [false, false, true, false]),
            ("wildcard: '*'", [false, true, true, true]),
            ("empty: true", [true, true, false, false]),
            ("noempty: true", [false, false, true, true]),
        ] {
            let parsed: Test = parse(test).unwrap();
            assert_eq!([None, Some(""), Some("12"), Some("123")].map(|value| parsed.passes(value)), passing, "{test}");
        }
    }
}
