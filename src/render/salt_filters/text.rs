//! Filters for text: regular expressions, quoting, and conversions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::call::{Call, bytes, expected, fault, items, text};
use super::{Table, table};
use crate::base::pattern::{Regex, glob_matches};
use crate::base::value::python;
use crate::base::{Result, Value, yaml};

pub const TESTS: Table = table! {
    "match"("rgx", "ignorecase", "multiline") => |call| Ok(regex(call)?.matches_start(text(call.value)?)?.into()),
};

pub const FILTERS: Table = table! {
    "regex_search"("rgx", "ignorecase", "multiline") => |call| groups(call, false),
    "regex_match"("rgx", "ignorecase", "multiline") => |call| groups(call, true),
    "regex_replace"("rgx", "val", "ignorecase", "multiline") => |call| {
        Ok(regex(call)?.replace_all(text(call.value)?, text(call.required("val")?)?)?.into())
    },
    "regex_escape"() => |call| {
        let needs_escape = |c: char| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c);
        let escaped = text(call.value)?.chars().flat_map(|c| needs_escape(c).then_some('\\').into_iter().chain([c]));
        Ok(escaped.collect::<String>().into())
    },
    "quote"() => |call| Ok(shell_quoted(if call.value.is_truthy() { text(call.value)? } else { "" }).into()),
    "yaml_dquote"() => |call| Ok(double_quoted(&call.value.to_string()).into()),
    "yaml_squote"() => |call| Ok(single_quoted(&call.value.to_string()).into()),
    "yaml_encode"() => |call| match call.value {
        Value::Str(text) => Ok(double_quoted(text).into()),
        Value::Bytes(bytes) => Ok(super::digests::base64_lines(bytes).into()),
        Value::List(_) | Value::Map(_) => Err(expected("a single value", call.value)),
        scalar => Ok(yaml::dump::to_string(scalar, &Default::default())?.lines().next().into()),
    },
    "to_bool"() => |call| Ok(Value::Bool(match call.value {
        Value::Str(text) => ["yes", "1", "true"].contains(&text.to_lowercase().as_str()),
        Value::Int(number) => *number > 0,
        Value::Float(_) | Value::Bytes(_) => false,
        other => other.is_truthy(),
    })),
    "to_num" | "str_to_num"() => |call| match call.value {
        Value::Float(number) if number.abs() < 1e38 => Ok(Value::Int(*number as i128)),
        other => to_number(other),
    },
    "to_bytes"("encoding") => |call| match call.text_or("encoding", "utf-8")?.to_lowercase().as_str() {
        "utf-8" | "utf8" | "utf_8" => Ok(Value::Bytes(bytes(call.value)?.into())),
        "ascii" if bytes(call.value)?.is_ascii() => Ok(Value::Bytes(bytes(call.value)?.into())),
        other => Err(fault(format!("cannot encode the text as {other}")).hint("use UTF-8")),
    },
    "is_hex"() => |call| {
        let number = call.value.as_str().unwrap_or_default().trim().to_lowercase();
        let digits = number.strip_prefix(['+', '-']).unwrap_or(&number);
        let digits = digits.strip_prefix("0x_").or(digits.strip_prefix("0x")).unwrap_or(digits);
        Ok(digits.split('_').all(|run| !run.is_empty() && run.bytes().all(|byte| byte.is_ascii_hexdigit())).into())
    },
    "contains_whitespace"() => |call| Ok(text(call.value)?.contains(python::is_space).into()),
    "human_to_bytes"("default_unit", "handle_metric") => size_in_bytes,
    "to_snake_case"() => |call| Ok(snake_case(text(call.value)?).into()),
    "to_camelcase"("uppercamel") => |call| {
        let words = text(call.value)?.split('_').enumerate();
        let cased = words.map(|(at, word)| if at == 0 && !call.flag("uppercamel") { word.into() } else { capital(word) });
        Ok(cased.collect::<String>().into())
    },
    "check_whitelist_blacklist"("whitelist", "blacklist") => |call| {
        let is_listed = |name| call.optional(name).filter(|list| list.is_truthy()).map(|list| lists(list, call.value));
        let (allowed, denied) = (is_listed("whitelist").transpose()?, is_listed("blacklist").transpose()?);
        Ok((allowed != Some(false) && denied != Some(true)).into())
    },
    "path_join"("*", "use_posixpath") => |call| {
        let mut path = normal_path(text(call.value)?);
        for part in call.arguments {
            let slash = if path.ends_with('/') { "" } else { "/" };
            path = format!("{path}{slash}{}", normal_path(text(part)?).trim_start_matches('/'));
        }
        Ok(normal_path(&path).into())
    },
};

/// A filter in a loop gets the same expression each time, and compiling it costs far more than using it.
fn regex(call: &Call) -> Result<Rc<Regex>> {
    const MOST_KEPT: usize = 64;
    thread_local!(static KEPT: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());

    let flag = |name, inline| if call.flag(name) { inline } else { "" };
    let source = [flag("ignorecase", "(?i)"), flag("multiline", "(?m)"), text(call.required("rgx")?)?].concat();
    KEPT.with_borrow_mut(|kept| {
        if let Some(regex) = kept.get(&source) {
            return Ok(regex.clone());
        }
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        let regex = Rc::new(Regex::new(&source)?);
        kept.insert(source, regex.clone());
        Ok(regex)
    })
}

/// The groups of the first match, or the whole of it if it has none.
fn groups(call: &Call, at_start: bool) -> Result<Value> {
    let found = regex(call)?.groups(text(call.value)?, at_start)?;
    Ok(found.map(|groups| groups[usize::from(groups.len() > 1)..].to_vec()).into())
}

fn shell_quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}

fn double_quoted(text: &str) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    const LETTERS: &[u8] = br#"0abtnvfre"\N_LP"#;

    let mut quoted = String::from('"');
    for c in text.chars() {
        match (NAMED.chars().position(|named| named == c), u32::from(c)) {
            (Some(at), _) => quoted.extend(['\\', LETTERS[at].into()]),
            (_, 0x20..=0x7e) => quoted.push(c),
            (_, code @ ..=0xff) => quoted += &format!("\\x{code:02X}"),
            (_, code @ ..=0xffff) => quoted += &format!("\\u{code:04X}"),
            (_, code) => quoted += &format!("\\U{code:08X}"),
        }
    }
    quoted + "\""
}

/// Between single quotes YAML reads one line break as a space, so each run of them gets one more.
fn single_quoted(text: &str) -> String {
    let (mut quoted, mut after_break) = (String::from('\''), false);
    for c in text.chars() {
        if c == '\'' || (c == '\n' && !after_break) {
            quoted.push(c);
        }
        quoted.push(c);
        after_break = matches!(c, '\n' | '\u{85}' | '\u{2028}' | '\u{2029}');
    }
    quoted + "'"
}

/// Text that is no number stays as it is.
pub fn to_number(value: &Value) -> Result<Value> {
    let spelling = match value {
        Value::Str(text) => text.trim(),
        Value::Bool(flag) => return Ok(Value::Int((*flag).into())),
        Value::Int(_) | Value::Float(_) => return Ok(value.clone()),
        _ => return Err(expected("text or a number", value)),
    };
    let is_digit = |c: char| c.is_ascii_digit();
    let mut underscores = spelling.match_indices('_');
    if !underscores.all(|(at, _)| spelling[..at].ends_with(is_digit) && spelling[at + 1..].starts_with(is_digit)) {
        return Ok(value.clone());
    }
    let digits = spelling.replace('_', "");
    Ok(digits.parse().map(Value::Int).or_else(|_| digits.parse().map(Value::Float)).unwrap_or_else(|_| value.clone()))
}

/// Zero for what is no size, as in Salt.
fn size_in_bytes(call: &Call) -> Result<Value> {
    let size = call.value.to_string().trim().to_lowercase();
    let unit = size.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = to_number(&size[..size.len() - unit.len()].into())?;
    let unit = if unit.is_empty() { call.text_or("default_unit", "b")? } else { unit.trim_start() }.to_lowercase();
    let factor = unit.split_at_checked(1).and_then(|(prefix, rest)| {
        let power = "bkmgtpezy".find(prefix)? as u32;
        match rest {
            "b" if power > 0 && call.flag("handle_metric") => Some(1000_i128.pow(power)),
            "b" | "ib" if power == 0 => None,
            "" | "b" | "ib" => Some(1024_i128.pow(power)),
            _ => None,
        }
    });
    Ok(Value::Int(match (amount, factor) {
        (Value::Int(amount), Some(factor)) => {
            amount.checked_mul(factor).ok_or_else(|| fault("the size is too large"))?
        }
        (Value::Float(amount), Some(factor)) => (amount * factor as f64) as i128,
        _ => 0,
    }))
}

fn snake_case(text: &str) -> String {
    let (letters, mut snake) = (Vec::from_iter(text.chars()), String::new());
    let is_lower = |at: usize| letters.get(at).is_some_and(|c| c.is_lowercase());
    for (at, c) in letters.iter().enumerate() {
        if at > 0 && c.is_uppercase() && (is_lower(at - 1) || is_lower(at + 1)) {
            snake.push('_');
        }
        snake.extend(c.to_lowercase());
    }
    snake
}

fn capital(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).collect::<String>() + &letters.as_str().to_lowercase()
}

/// Whether any of the globs or regular expressions matches the whole value.
fn lists(patterns: &Value, value: &Value) -> Result<bool> {
    let patterns = if patterns.as_str().is_some() { std::slice::from_ref(patterns).into() } else { items(patterns)? };
    for (pattern, value) in patterns.iter().filter_map(|pattern| pattern.as_str().zip(value.as_str())) {
        let as_regex = || Regex::new(&format!(r"\A{pattern}\Z")).map_or(Ok(false), |regex| regex.matches_start(value));
        if glob_matches(pattern, value) || as_regex()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Python's `os.path.normpath`.
pub fn normal_path(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        slashes @ 0..=2 => &path[..slashes],
        _ => "/",
    };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || (root.is_empty() && parts.last().is_none_or(|last| *last == "..")) {
            parts.push(part);
        } else {
            parts.pop();
        }
    }
    if root.is_empty() && parts.is_empty() { ".".into() } else { root.to_owned() + &parts.join("/") }
}
