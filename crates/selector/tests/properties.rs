//! Seeded random selectors, checked against models too simple to be wrong.

use fastrand::Rng;
use towline_message::{Message, Value};
use towline_selector::{Scope, Selector};

fn selects(selector: &str, message: &Message) -> bool {
    Selector::parse(selector).unwrap_or_else(|error| panic!("{selector}: {error}")).matches(message, 0)
}

fn words(random: &mut Rng, alphabet: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| *random.choice(alphabet).unwrap()).collect()
}

fn like_by_backtracking(pattern: &[char], text: &[char]) -> bool {
    let then = |pattern| !text.is_empty() && like_by_backtracking(pattern, &text[1..]);
    match pattern {
        [] => text.is_empty(),
        ['!', literal @ ('!' | '%' | '_'), rest @ ..] => text.first() == Some(literal) && then(rest),
        ['%', rest @ ..] => like_by_backtracking(rest, text) || then(pattern),
        ['_', rest @ ..] => then(rest),
        [literal, rest @ ..] => text.first() == Some(literal) && then(rest),
    }
}

#[test]
fn like_agrees_with_backtracking() {
    let mut random = Rng::with_seed(1);
    let mut matched = 0;
    for _ in 0..30_000 {
        let pattern = words(&mut random, &["a", "a", "🚢", "%", "%", "%", "_", "_", "!"], 8);
        let text = words(&mut random, &["a", "a", "a", "🚢", "🚢", "%", "_", "!"], 9);
        let expected = like_by_backtracking(&Vec::from_iter(pattern.chars()), &Vec::from_iter(text.chars()));
        let selector = format!("'{text}' LIKE '{pattern}' ESCAPE '!'");
        assert_eq!(selects(&selector, &Message::default()), expected, "{selector}");
        matched += usize::from(expected);
    }
    assert!(matched > 1000);
}

/// A random tree, written with only the parentheses that precedence needs, and its value.
struct Tree {
    text: String,
    precedence: usize,
    value: i32,
}

type Operator = (&'static str, usize, fn(i32, i32) -> i32);

fn tree(random: &mut Rng, depth: usize, leaves: &[(&str, i32)], prefix: Operator, infixes: &[Operator]) -> Tree {
    if depth == 0 {
        let (text, value) = *random.choice(leaves).unwrap();
        return Tree { text: text.into(), precedence: usize::MAX, value };
    }
    let is_prefix = random.usize(..4) == 0;
    let (symbol, precedence, apply) = if is_prefix { prefix } else { *random.choice(infixes).unwrap() };
    let mut operand = |loosest| {
        let depth = random.usize(depth / 2..depth);
        let child = tree(random, depth, leaves, prefix, infixes);
        (if child.precedence < loosest { format!("({})", child.text) } else { child.text }, child.value)
    };
    let left = if is_prefix { (String::new(), 0) } else { operand(precedence) };
    let right = operand(precedence + usize::from(!is_prefix));
    Tree { text: format!("{} {symbol} {}", left.0, right.0), precedence, value: apply(left.1, right.1) }
}

#[test]
fn logic_agrees_with_kleenes() {
    // With false, unknown and true as -1, 0 and 1, the connectives are arithmetic.
    let leaves = [("FALSE", -1), ("missing", 0), ("TRUE", 1)];
    let infixes: [Operator; _] = [("OR", 0, i32::max), ("AND", 1, i32::min)];
    let mut random = Rng::with_seed(2);
    for _ in 0..3000 {
        let Tree { text, value, .. } = tree(&mut random, 6, &leaves, ("NOT", 2, |_, a| -a), &infixes);
        assert_eq!(selects(&text, &Message::default()), value == 1, "{text}");
        assert_eq!(selects(&format!("NOT ({text})"), &Message::default()), value == -1, "{text}");
    }
}

#[test]
fn integer_arithmetic_agrees_with_wrapping_ints() {
    let properties = [("byte", Value::Byte(-128)), ("short", Value::Short(300)), ("int", Value::Int(i32::MIN))];
    let message = Message { properties: properties.into_iter().collect(), ..Message::default() };
    let leaves = [("byte", -128), ("short", 300), ("int", i32::MIN), ("7", 7), ("0x7fffffff", i32::MAX)];
    let infixes: [Operator; _] =
        [("+", 0, i32::wrapping_add), ("-", 0, i32::wrapping_sub), ("*", 1, i32::wrapping_mul)];
    let mut random = Rng::with_seed(3);
    for _ in 0..3000 {
        let Tree { text, value, .. } = tree(&mut random, 5, &leaves, ("-", 2, i32::wrapping_sub), &infixes);
        assert!(selects(&format!("{text} = {value}"), &message), "{text} = {value}");
    }
}

#[test]
fn any_text_is_refused_within_its_length_or_evaluates_to_one_answer() {
    let alphabet = "a|é|🚢| | |\n|'|'a'|'%_'|\"|\\|$|0|1|9|.|e|x|L|(|)|,|=|<|>|+|-|*|/|%| AND | OR |NOT | IS |NULL\
                    | IN | LIKE | ESCAPE | BETWEEN |TRUE|REGEX(|REPLACE(|SPLIT(|INLIST(|MAKELIST(";
    let alphabet: Vec<_> = alphabet.split('|').collect();
    let message = Message { properties: [("a", Value::Int(1))].into_iter().collect(), ..Message::default() };
    let mut random = Rng::with_seed(4);
    let mut parsed = 0;
    for _ in 0..100_000 {
        let text = words(&mut random, &alphabet, 8);
        match Selector::parse(&text) {
            Ok(selector) => {
                let negation = Selector::parse(&format!("NOT ({text})"));
                assert!(!(selector.matches(&message, 0) && negation.is_ok_and(|it| it.matches(&message, 0))), "{text}");
                parsed += 1;
            }
            Err(error) => assert!((1..=text.chars().count() + 1).contains(&error.position()), "{text}: {error}"),
        }
    }
    assert!(parsed > 1000);
}

#[test]
fn selectors_that_share_a_scope_each_read_their_own_properties() {
    let properties = [("a", Value::Int(1)), ("ab", Value::String("x".into()))];
    let message = Message { properties: properties.into_iter().collect(), ..Message::default() };
    let scope = Scope::new(&message, 0);
    let cases =
        [("a = 1", true), ("a = 2", false), ("ab = 'x'", true), ("b = 'x'", false), ("b IS NULL AND a = 1", true)];
    for (text, is_selected) in cases.into_iter().chain(cases) {
        assert_eq!(Selector::parse(text).unwrap().selects(&scope), is_selected, "{text}");
    }
}
