use std::fmt::Write;

use super::Class;
use crate::Value;

/// Changing a number's base takes time in the square of its length.
const MAX_DIGITS: usize = 10_000;
/// A word of 32 bits holds more than nine digits.
const MAX_WORDS: usize = MAX_DIGITS / 9;

const BILLION: u64 = 1_000_000_000;

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

/// Whether `new BigDecimal(text)` takes it.
pub(super) fn is_decimal(text: &str) -> bool {
    let (number, exponent) = unsigned(text).split_once(['e', 'E']).unwrap_or((unsigned(text), "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    whole.len() + fraction.len() > 0 && is_digits(whole) && is_digits(fraction) && exponent.parse::<i32>().is_ok()
}

/// Java writes a `BigInteger` field by field: its sign, and its magnitude in words with the highest first.
pub(super) fn big_integer(text: &str) -> Option<Value> {
    let digits = Some(unsigned(text)).filter(|digits| (1..=MAX_DIGITS).contains(&digits.len()) && is_digits(digits))?;
    let mut words: Vec<u32> = Vec::new();
    for digit in digits.bytes() {
        let mut carry = u64::from(digit - b'0');
        for word in &mut words {
            carry += u64::from(*word) * 10;
            (*word, carry) = (carry as u32, carry >> 32);
        }
        words.extend((carry > 0).then_some(carry as u32));
    }
    let sign = i32::from(!words.is_empty()) * if text.starts_with('-') { -1 } else { 1 };
    let items = words.iter().rev().map(|word| Value::Int(word.cast_signed())).collect();
    let magnitude = Value::List { class: Some("[int".into()), items };
    Some(Value::object(Class::BigInteger.name(), [("signum", Value::Int(sign)), ("mag", magnitude)]))
}

pub(super) fn big_integer_text(object: &Value) -> Option<String> {
    let Value::List { items: words, .. } = object.get("mag")? else { return None };
    if words.len() > MAX_WORDS {
        return None;
    }
    // Nine digits each, the lowest first.
    let mut groups = vec![0];
    for word in words {
        let mut carry = u64::from(word.as_i64()? as u32);
        for group in &mut groups {
            carry += *group << 32;
            (*group, carry) = (carry % BILLION, carry / BILLION);
        }
        while carry > 0 {
            groups.push(carry % BILLION);
            carry /= BILLION;
        }
    }
    let mut text = format!("{}{}", if object.get("signum")?.as_i64()? < 0 { "-" } else { "" }, groups.pop()?);
    groups.iter().rev().try_for_each(|group| write!(text, "{group:09}")).ok()?;
    Some(text)
}
