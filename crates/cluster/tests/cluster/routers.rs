use towline_cluster::{Cluster, Condition, Directory, ErrorKind, Routes, Settings, TagRule};

use crate::rig::*;

fn tagged(tag: &'static str, force_tag: bool) -> Ask {
    Ask { tag: Some(tag), force_tag, ..ask("get") }
}

fn with_tags() -> Cluster<()> {
    let members = [member("a:1"), member("b:1").parameters([("env", "canary")]), member("c:1").tag("gray")];
    cluster_of(Settings::new(), members.map(|member| member.build()))
}

#[test]
fn members_own_tags_apply_without_a_rule() {
    let cluster = with_tags();
    for (tag, force, expected) in
        [("", false, "a:1 b:1"), ("gray", false, "c:1"), ("x", false, "a:1 b:1"), ("x", true, "")]
    {
        assert_eq!(reach(&cluster, &tagged(tag, force)), expected, "{tag}");
    }
    cluster.directory().set([member("c:1").tag("gray").build()]);
    assert_eq!(cluster.pick(&ask("get"), &[]).unwrap_err().kind(), ErrorKind::NoRoute);
}

#[test]
fn a_tag_rule_beats_members_own_tags() {
    let cluster = with_tags();
    let rule = || TagRule::new().addresses("gray", ["b:1"]).addresses("gone", ["z:1"]);
    let by_parameter = |value| TagRule::new().matching("gray", "env", move |env| env == Some(value));
    for (rule, request, expected) in [
        (rule(), tagged("gray", false), "b:1"),
        (rule(), ask("get"), "a:1"),
        (rule(), tagged("gone", false), "a:1"),
        (rule(), tagged("gone", true), ""),
        (rule().force(true), tagged("gone", false), ""),
        (rule().force(true), tagged("other", false), "a:1"),
        (rule(), tagged("gray|x|y", false), "b:1"),
        (rule(), tagged("gray|x|y", true), ""),
        (by_parameter("canary"), tagged("gray", false), "b:1"),
        (by_parameter("other"), tagged("gray", false), "c:1"),
        (TagRule::new(), ask("get"), "a:1 b:1"),
    ] {
        cluster.set_routes(Routes::new().tags(rule.clone()));
        assert_eq!(reach(&cluster, &request), expected, "{:?} under {rule:?}", request.tag);
    }
}

#[test]
fn a_tag_rule_takes_address_patterns() {
    let cluster = cluster_of(Settings::new(), ["10.0.0.1:1", "10.0.1.9:2", "[::1]:2"].map(|it| member(it).build()));
    for (pattern, expected) in [
        ("10.0.0.1", "10.0.0.1:1"),
        ("10.0.0.1:2", ""),
        ("0.0.0.0:2", "10.0.1.9:2 [::1]:2"),
        ("10.0.*.*", "10.0.0.1:1 10.0.1.9:2"),
        ("10.0.1.5-10:2", "10.0.1.9:2"),
        ("::1", "[::1]:2"),
    ] {
        cluster.set_routes(Routes::new().tags(TagRule::new().addresses("t", [pattern])));
        assert_eq!(reach(&cluster, &tagged("t", true)), expected, "{pattern}");
    }
}

fn with_conditions(conditions: &[&str], force: bool) -> Cluster<()> {
    let members =
        [member("a:1").parameters([("region", "east")]), member("b:2").parameters([("region", "west")]), member("c:3")];
    let builder = Cluster::builder("Orders", Directory::fixed(members.map(|member| member.build())));
    let cluster = builder.parameters([("host", "10.0.0.7"), ("region", "west")]).build();
    fastrand::seed(7);
    cluster.set_routes(
        Routes::new().conditions(conditions.iter().map(|it| it.parse::<Condition>().unwrap().force(force))),
    );
    cluster
}

#[test]
fn conditions_narrow_the_members() {
    const ALL: &str = "a:1 b:2 c:3";
    let request =
        Ask { arguments: vec!["42".into(), "Zoë".into()], attachment: Some(("lane", "fast")), ..ask("findAll") };
    for (condition, expected) in [
        ("=> host = a", "a:1"),
        ("host != a", "b:2 c:3"),
        ("true=>port=1,3,", "a:1 c:3"),
        ("false => host = a", ALL),
        ("\tconsumer.host = 10.0.*  =>\r\n provider.address = b:2\r\n", "b:2"),
        ("host = 10.0.0.8 => host = a", ALL),
        ("host = 10.0.0.7 =>", ""),
        ("=> false", ""),
        ("method = get*,find* => region = $region", "b:2"),
        ("method = *All & method != findAll => host = a", ALL),
        ("method = f*l => region != west", "a:1"),
        ("missing != x => host = a", ALL),
        ("arguments[0] = 1~100 & arguments[1] = Zoë => port = 2~", "b:2 c:3"),
        ("arguments[0] = ~41 => host = a", ALL),
        ("arguments[1] = 0~9 => host = a", ALL),
        ("arguments[2] = x,1~ => host = a", ALL),
        ("arguments[2] = * => host = a", "a:1"),
        ("arguments[2] != x => host = a", "a:1"),
        ("attachments[missing] != x => host = a", ALL),
        ("attachments[lane] = fast & => region = * & port != 1", "b:2"),
        ("=> host = nowhere", ALL),
    ] {
        assert_eq!(reach(&with_conditions(&[condition], false), &request), expected, "{condition}");
    }
    assert_eq!(reach(&with_conditions(&["=> host = nowhere"], true), &request), "");
    assert_eq!(reach(&with_conditions(&["=> host != a", "=> host = a", "=> port != 3"], false), &request), "b:2");
}

#[test]
fn each_request_meets_its_own_conditions_among_many() {
    let host = |key: usize| ["a", "b", "c"][key % 3];
    let conditions: Vec<_> = (0..150).map(|key| format!("arguments[0] = {key} => host = {}", host(key))).collect();
    let cluster = with_conditions(&conditions.iter().map(String::as_str).collect::<Vec<_>>(), false);
    for key in (0..150).chain(0..150) {
        assert!(pick(&cluster, &keyed(key)).starts_with(host(key)));
    }
}

#[test]
fn a_condition_that_does_not_parse_says_why() {
    for (text, cause) in [
        (" ", "it is empty"),
        ("host => a = b", r#"expected `key = value` or `key != value`, found "host""#),
        ("= a => b = c", r#"expected a key, found """#),
        ("a == b => c = d", r#"expected a value, found "= b""#),
        ("=> host = a b", r#"expected a value, found "a b""#),
        ("=> host =", r#"expected a value, found """#),
        ("a = b => c = d => e = f", "more than one `=>`"),
        ("a = 1~x =>", r#""1~x" is not a range of integers"#),
        ("arguments[x] = 1 =>", "expected `arguments[number]`"),
        ("=> arguments[0] = 1", "belongs on the left"),
        (&"a".repeat(2 << 20), "over the limit of 1 MiB"),
    ] {
        let error = text.parse::<Condition>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn any_text_is_refused_or_routes() {
    let pieces = ["=>", "=", "!=", "&", ",", " ", "host", "*", "~", "$", "1", "é", "arguments[", "]", "false"];
    let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        if text.parse::<Condition>().is_ok() {
            let outcome = with_conditions(&[&text], true).pick(&keyed("é"), &[]);
            assert!(outcome.err().is_none_or(|error| error.kind() == ErrorKind::NoRoute), "{text}");
            parsed += 1;
        }
    }
    assert!(parsed > 200, "{parsed}");
}
