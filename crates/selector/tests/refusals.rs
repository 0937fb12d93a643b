//! Bad selectors, and selectors at the limits.

use towline_message::{Message, Value};
use towline_selector::Selector;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (selector, expected) in cases {
        assert_eq!(Selector::parse(selector).expect_err(selector).to_string(), *expected);
    }
}

/// Parses, evaluates and drops a selector on a stack of the size that worker threads have.
fn selects(selector: String) -> Result<bool, String> {
    let run = move || {
        let properties = [("n", Value::Int(1)), ("s", Value::String("a".repeat(100_000).into()))];
        let message = Message { properties: properties.into_iter().collect(), ..Message::default() };
        Selector::parse(&selector).map(|selector| selector.matches(&message, 0)).map_err(|error| error.to_string())
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap()
}

#[test]
fn bad_syntax_is_located() {
    check(&[
        ("a =", "expected a value but found the end at position 4"),
        ("(a = 1", r#"expected ")" but found the end at position 7"#),
        ("a = 1 b", r#"expected an operator or the end but found "b" at position 7"#),
        ("a IS NULL + 1", r#"expected an operator or the end but found "+" at position 11"#),
        ("a IS 1", r#"expected "NULL" but found "1" at position 6"#),
        ("a NOT 1", r#"expected BETWEEN, IN or LIKE but found "1" at position 7"#),
        ("a IN ()", r#"expected a string but found ")" at position 7"#),
        ("a LIKE 5", r#"expected a string but found "5" at position 8"#),
        ("a BETWEEN 1", r#"expected "AND" but found the end at position 12"#),
        ("'世界' != a", r#"unexpected character "!" at position 6"#),
        ("a = 'it''s", "unclosed string at position 5"),
        ("\"a = 1", "unclosed quoted name at position 1"),
        ("a /*/", "unclosed comment at position 3"),
        ("a = 09", "malformed number at position 5"),
        ("a = 0x", "malformed number at position 5"),
        ("a = 1e+", "malformed number at position 5"),
        ("a = 9223372036854775808", "number too large for a long at position 5"),
        ("a = -99999999999999999999", "number too large for a long at position 6"),
    ]);
}

#[test]
fn operands_that_can_never_fit_are_refused() {
    check(&[
        ("1 + 1", "expected a condition but found a value at position 1"),
        ("a OR 'b'", "expected a condition but found a value at position 6"),
        ("NOT -a", "expected a condition but found a value at position 5"),
        ("a > 'b'", "<, >, <=, >= and BETWEEN need a number at position 5"),
        ("1 < a < 3", "<, >, <=, >= and BETWEEN need a number at position 1"),
        ("a BETWEEN 1 AND TRUE", "<, >, <=, >= and BETWEEN need a number at position 17"),
        ("a = NULL", "only IS NULL and IS NOT NULL can test for NULL at position 5"),
        ("TRUE = 1", "a boolean can equal only a boolean at position 8"),
        ("'a' IN ('a')", "IN needs a property or header on its left at position 1"),
        ("a LIKE 'b' ESCAPE '!!'", "ESCAPE needs exactly one character at position 19"),
    ]);
}

#[test]
fn what_is_not_implemented_is_refused_by_name() {
    check(&[
        ("a OR xpath '//b'", "XPATH is not supported at position 6"),
        ("XQUERY '//b'", "XQUERY is not supported at position 1"),
        ("regex('a', b)", r#"unknown function "regex" at position 1"#),
        ("REGEX('a')", "wrong number of arguments for REGEX at position 1"),
        (r"REGEX('(a)\1', b)", "bad regular expression (backreferences are not supported) at position 7"),
    ]);
}

#[test]
fn an_error_quotes_little_and_stays_on_one_line() {
    let selector = format!("a '\n{}'", "é".repeat(1000));
    let expected = format!(r#"expected an operator or the end but found "'\n{}"... at position 3"#, "é".repeat(19));
    check(&[(&selector, &expected)]);
}

#[test]
fn sizes_are_bounded() {
    let like = |wildcards| format!("s LIKE '%{}%'", "_".repeat(wildcards));
    assert_eq!(selects(like(128)), Ok(true));
    check(&[
        (&like(129), "LIKE has a part with _ of more than 128 characters between two % at position 8"),
        (&" ".repeat((1 << 20) + 1), "the selector passes its limit of 1048576 bytes at position 1048577"),
        (&"REGEX('a', s) OR ".repeat(101), "more than 100 regular expressions at position 1707"),
        (&format!("REGEX('{}', s)", "a".repeat(8193)), "regular expression longer than 8192 bytes at position 7"),
    ]);
    assert!(selects("REGEX('(a{1000}){1000}', s)".into()).unwrap_err().contains("size limit"));
}

#[test]
fn a_string_that_grows_too_long_is_null() {
    assert_eq!(selects(format!("s{} IS NULL", " + s".repeat(9))), Ok(false));
    assert_eq!(selects(format!("s{} IS NULL", " + s".repeat(10))), Ok(true));
    assert_eq!(selects("REPLACE(s, 'a', s) IS NULL".into()), Ok(true));
}

#[test]
fn like_does_not_backtrack() {
    for part in ["%a", "%a_"] {
        assert_eq!(selects(format!("s LIKE '{}%b%'", part.repeat(10_000))), Ok(false));
    }
}

#[test]
fn flat_chains_may_be_long() {
    for (start, link, end) in [
        ("", "n = 0 OR ", "n = 1"),
        ("", "n = 1 AND ", "TRUE"),
        ("", "n + ", "0 = 50000"),
        ("", "n * ", "1 = 1"),
        ("TRUE", " = TRUE", ""),
        ("n", " IS NOT NULL", ""),
        ("s NOT IN (", "'b', ", "'c')"),
        ("INLIST(MAKELIST(", "0, ", "1), n)"),
    ] {
        assert_eq!(selects(format!("{start}{}{end}", link.repeat(50_000))), Ok(true), "{link}");
    }
}

#[test]
fn nesting_is_bounded_within_the_stack() {
    // What is opened, what closes it, and how many levels that takes.
    for (open, close, levels) in [
        ("(", ")", 1),
        ("NOT ", "", 1),
        ("-", "", 1),
        ("INLIST(n, ", ")", 1),
        ("INLIST(MAKELIST(", "), n)", 2),
        ("FALSE OR (", ")", 2),
        ("n BETWEEN 0 AND 0 + (", ")", 3),
        ("FALSE OR TRUE AND n = n < n + n * (", ")", 7),
    ] {
        let nested = |times| format!("{}x{} IS NULL", open.repeat(times), close.repeat(times));
        assert!(selects(nested(500 / levels)).is_ok(), "{open}");
        for times in [500 / levels + 1, 20_000] {
            let error = selects(nested(times)).unwrap_err();
            assert!(error.starts_with("the selector nests more than 500 deep at position "), "{open}: {error}");
        }
    }
    let regex = format!("REGEX('{}a{}', s)", "(".repeat(24), ")+".repeat(24));
    assert!(selects(format!("{}{regex}{}", "INLIST(n, ".repeat(499), ")".repeat(499))).is_ok());
}
