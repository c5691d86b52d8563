//! The types of YAML 1.1 scalars, with Salt's changes: `0644` is decimal, and dates stay text.

use std::num::IntErrorKind;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Null,
    Bool,
    Int,
    Float,
    Str,
    Binary,
    Timestamp,
    /// `<<` and `=`, which mean something only as keys.
    Reserved,
}

impl Type {
    pub fn from_tag(name: &str) -> Option<Self> {
        Some(match name {
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "str" | "python/unicode" => Self::Str,
            "binary" => Self::Binary,
            "timestamp" => Self::Timestamp,
            _ => return None,
        })
    }

    /// The type of text that has neither quotes nor a tag.
    pub fn of_plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool,
            "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool,
            ".nan" | ".NaN" | ".NAN" => Self::Float,
            "<<" | "=" => Self::Reserved,
            _ if !text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) => Self::Str,
            _ if is_int(split_sign(text).1) => Self::Int,
            _ if is_float(text) => Self::Float,
            _ if is_timestamp(text) => Self::Timestamp,
            _ => Self::Str,
        }
    }
}

/// `None` if the text is not of that type.
pub fn value(kind: Type, text: &str) -> Option<Value> {
    match kind {
        Type::Null => Some(Value::Null),
        Type::Bool => match text.to_ascii_lowercase().as_str() {
            "yes" | "true" | "on" => Some(true.into()),
            "no" | "false" | "off" => Some(false.into()),
            _ => None,
        },
        Type::Int => match int(text) {
            Ok(number) => Some(number.into()),
            // Python's integers have no limit. As text, such a number at least keeps every digit.
            Err(IntErrorKind::PosOverflow) => Some(text.into()),
            Err(_) => None,
        },
        Type::Float => float(text).map(Value::Float),
        Type::Str | Type::Timestamp => Some(text.into()),
        Type::Binary => binary(text).map(Value::Bytes),
        Type::Reserved => None,
    }
}

/// Whether there is a minus, and the rest.
fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn only_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && only_digits(text, 10)
}

/// `12` or `12:30:05`.
fn is_base_60(text: &str) -> bool {
    let mut places = text.split(':');
    places.next().is_some_and(is_decimal)
        && places.all(|place| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn is_int(unsigned: &str) -> bool {
    match unsigned.as_bytes() {
        [b'0', b'b', _, ..] => only_digits(&unsigned[2..], 2),
        [b'0', b'x', _, ..] => only_digits(&unsigned[2..], 16),
        [b'0', ..] => only_digits(unsigned, 8),
        _ => is_base_60(unsigned),
    }
}

fn is_float(text: &str) -> bool {
    let unsigned = split_sign(text).1;
    let Some((whole, rest)) = unsigned.split_once('.') else { return false };
    let (fraction, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let exponent_fits = match exponent.as_bytes() {
        [] => true,
        [_, b'+' | b'-', digits @ ..] => !digits.is_empty() && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    };
    match whole {
        "" if matches!(rest, "inf" | "Inf" | "INF") => true,
        "" => unsigned == text && is_decimal(fraction) && exponent_fits,
        _ if whole.contains(':') => is_base_60(whole) && only_digits(rest, 10),
        _ => is_decimal(whole) && only_digits(fraction, 10) && exponent_fits,
    }
}

fn is_timestamp(text: &str) -> bool {
    fn digits(text: &str, least: usize, most: usize) -> Option<&str> {
        let count = text.bytes().take_while(u8::is_ascii_digit).count();
        (least..=most).contains(&count).then(|| &text[count..])
    }
    fn after_date(text: &str, least: usize) -> Option<&str> {
        digits(digits(digits(text, 4, 4)?.strip_prefix('-')?, least, 2)?.strip_prefix('-')?, least, 2)
    }
    fn after_time(text: &str) -> Option<&str> {
        let time = text.strip_prefix(['T', 't']).unwrap_or(text.trim_start_matches([' ', '\t']));
        let rest = digits(digits(digits(time, 1, 2)?.strip_prefix(':')?, 2, 2)?.strip_prefix(':')?, 2, 2)?;
        rest.strip_prefix('.').map_or(Some(rest), |fraction| digits(fraction, 0, usize::MAX))
    }
    fn after_zone(text: &str) -> Option<&str> {
        let zone = text.trim_start_matches([' ', '\t']);
        if text.is_empty() || zone == "Z" {
            return Some("");
        }
        let rest = digits(zone.strip_prefix(['+', '-'])?, 1, 2)?;
        rest.strip_prefix(':').map_or(Some(rest), |minutes| digits(minutes, 2, 2))
    }
    after_date(text, 2) == Some("") || after_date(text, 1).and_then(after_time).and_then(after_zone) == Some("")
}

fn int(text: &str) -> Result<i128, IntErrorKind> {
    // Salt drops leading zeros, so that a mode such as 0644 keeps its digits. After a sign they still mean octal.
    let text = match text.trim_start_matches('0') {
        _ if text.starts_with("0b") || text.starts_with("0x") => text,
        "" if !text.is_empty() => "0",
        rest => rest,
    };
    let text = text.trim().replace('_', "");
    let (negative, unsigned) = split_sign(&text);
    let parse = |digits, radix| i128::from_str_radix(digits, radix).map_err(|bad| *bad.kind());
    let number = match unsigned.as_bytes() {
        [b'0', b'b', ..] => parse(&unsigned[2..], 2)?,
        [b'0', b'x', ..] => parse(&unsigned[2..], 16)?,
        [b'0', ..] => parse(unsigned, 8)?,
        _ => unsigned.split(':').try_fold(0_i128, |sum, place| {
            let place = parse(place, 10)?;
            sum.checked_mul(60).and_then(|sum| sum.checked_add(place)).ok_or(IntErrorKind::PosOverflow)
        })?,
    };
    Ok(if negative { number.saturating_neg() } else { number })
}

fn float(text: &str) -> Option<f64> {
    let text = text.trim().replace('_', "").to_ascii_lowercase();
    let (negative, unsigned) = split_sign(&text);
    let number = match unsigned {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        _ => (0..)
            .zip(unsigned.rsplit(':'))
            .try_fold(0.0, |sum, (power, place)| Some(sum + place.parse::<f64>().ok()? * 60_f64.powi(power)))?,
    };
    Some(if negative { -number } else { number })
}

/// Line breaks and missing padding are fine.
fn binary(text: &str) -> Option<Vec<u8>> {
    let mut digits: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
    let length = digits.len();
    // Filling up with zero digits also forgives spare bits in the last digit, as Python does.
    digits.resize(length.next_multiple_of(4), b'A');
    let mut bytes = STANDARD.decode(digits).ok().filter(|_| length % 4 != 1)?;
    bytes.truncate(length * 3 / 4);
    Some(bytes)
}
