//! The URL that a client is given.

use towline_zookeeper::Url;

use crate::Export;

/// The options of a direct URL that take effect, for the service or as `method.option`. Any other is refused.
const OPTIONS: [&str; 21] = [
    "application",
    "broadcast.fail.percent",
    "cluster",
    "dubbo.tag",
    "forks",
    "group",
    "hash.arguments",
    "hash.nodes",
    "heartbeat",
    "interface",
    "loadbalance",
    "methods",
    "payload",
    "retries",
    "sticky",
    "timeout",
    "timestamp",
    "token",
    "version",
    "warmup",
    "weight",
];

#[derive(Debug)]
pub(crate) enum Target {
    Registry(Url),
    Direct(Vec<Export>),
}

impl Target {
    /// The error does not repeat the URL, which may hold a token.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if has_scheme(text, "zookeeper") {
            return text.parse().map(Self::Registry).map_err(|error| error.to_string());
        }
        split(text).into_iter().map(direct).collect::<Result<_, _>>().map(Self::Direct)
    }
}

fn has_scheme(url: &str, scheme: &str) -> bool {
    url.split_once("://").is_some_and(|(own, _)| own.eq_ignore_ascii_case(scheme))
}

/// Splits at each `;` or `,` that a scheme follows, since an option's value may have commas too.
fn split(list: &str) -> Vec<&str> {
    let starts_url = |rest: &str| {
        let scheme_end = rest.trim_start().trim_start_matches(|c: char| c.is_ascii_alphabetic());
        scheme_end.starts_with("://")
    };
    let (mut urls, mut start) = (Vec::new(), 0);
    for (at, _) in list.match_indices([';', ',']).filter(|(at, _)| starts_url(&list[at + 1..])) {
        urls.push(list[start..at].trim());
        start = at + 1;
    }
    urls.push(list[start..].trim());
    urls
}

fn direct(url: &str) -> Result<Export, String> {
    if !has_scheme(url, "dubbo") && !has_scheme(url, "tri") {
        return Err(
            "the URL must be one that starts with zookeeper://, or any that start with dubbo:// or tri://".into()
        );
    }
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    if place.contains('@') {
        return Err("the URL takes no user or password".into());
    }
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (key, _) = option.split_once('=').ok_or("each option of the URL needs a `=` and a value")?;
        let is_known = |key| OPTIONS.contains(&key);
        if !is_known(key) && !key.split_once('.').is_some_and(|(_, key)| is_known(key)) {
            return Err(format!("the URL has the unknown option {key:?}; the options are {}", OPTIONS.join(", ")));
        }
    }
    Export::parse(url).map_err(|cause| format!("the URL {place:?} is wrong: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_lists_of_providers() {
        let Ok(Target::Direct(exports)) = Target::parse(" dubbo://a:1?hash.arguments=0,1, tri://b;dubbo://c/ \n")
        else {
            panic!("not a list");
        };
        let urls: Vec<_> = exports.iter().map(ToString::to_string).collect();
        assert_eq!(urls, ["dubbo://a:1", "tri://b:50051", "dubbo://c:20880"]);
        assert_eq!(exports[0].parameter("hash.arguments"), Some("0,1"));
    }

    #[test]
    fn names_what_is_wrong_and_keeps_secrets() {
        for (url, cause) in [
            ("", "starts with zookeeper://"),
            ("http://a", "starts with zookeeper://"),
            ("dubbo://a,zookeeper://b", "starts with zookeeper://"),
            ("dubbo://a:x?token=secret", r#""x" is not a port"#),
            ("dubbo://a:1,b:2", "not a host"),
            ("dubbo://me:secret@a", "no user or password"),
            ("dubbo://a?secret", "needs a `=`"),
            ("dubbo://a?tokn=secret", r#"unknown option "tokn""#),
            ("dubbo://a?timeout=1s", "not a whole number"),
        ] {
            let error = Target::parse(url).unwrap_err();
            assert!(error.contains(cause) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
