//! The methods of Python's `str`.

use super::arguments::{self, Arguments, count, flag, given, most};
use crate::base::value::python::{is_line_break, is_space};
use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::limits;
use crate::render::jinja::object::{Kind, Object};
use crate::render::jinja::text::Text;

pub const NAMES: &str = "split strip startswith format endswith join replace lower upper lstrip rstrip rsplit \
    splitlines capitalize casefold center count encode expandtabs find format_map index isalnum isalpha isascii \
    isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper ljust partition removeprefix \
    removesuffix rfind rindex rjust rpartition swapcase title zfill";

pub fn call(text: &Text, name: &str, arguments: Arguments) -> Outcome<Object> {
    Ok(match name {
        "split" | "rsplit" => {
            let ([], [separator, limit]) = arguments.bind(name, [], ["sep", "maxsplit"])?;
            split(text, given(separator).as_ref().map(Object::string).transpose()?, most(limit)?, name == "rsplit")?
        }
        "splitlines" => {
            let ([], [keep]) = arguments.bind(name, [], ["keepends"])?;
            list(lines(text, flag(keep, false)?))?
        }
        "strip" | "lstrip" | "rstrip" => {
            let ([], [characters]) = arguments.bind(name, [], ["chars"])?;
            let characters = given(characters);
            let characters = characters.as_ref().map(Object::string).transpose()?;
            let goes = |c| characters.map_or(is_space(c), |characters| characters.contains(c));
            let text = if name == "rstrip" { text } else { text.trim_start_matches(goes) };
            if name == "lstrip" { text } else { text.trim_end_matches(goes) }.into()
        }
        "startswith" | "endswith" | "find" | "rfind" | "index" | "rindex" | "count" => search(text, name, arguments)?,
        "join" => {
            let ([items], []) = arguments.bind(name, ["iterable"], [])?;
            let items = items.items()?;
            if let Some(at) = items.iter().position(|item| item.as_str().is_none()) {
                fail!("sequence item {at}: expected str instance, {} found", items[at].defined()?.type_name());
            }
            join(&mut items.iter().filter_map(Object::as_str), text)?.into()
        }
        "replace" => {
            let ([old, new], [limit]) = arguments.bind(name, ["old", "new"], ["count"])?;
            replace(text, old.string()?, new.string()?, most(limit)?)?
        }
        "partition" | "rpartition" => {
            let ([separator], []) = arguments.bind(name, ["sep"], [])?;
            let (separator, is_first) = (separator.string()?, name == "partition");
            let parts = match if is_first { text.split_once(separator) } else { text.rsplit_once(separator) } {
                _ if separator.is_empty() => fail!("empty separator"),
                Some((before, after)) => [before, separator, after],
                None if is_first => [text, "", ""],
                None => ["", "", text],
            };
            Object::tuple(parts.map(Object::from).into())
        }
        "removeprefix" | "removesuffix" => {
            let ([part], []) = arguments.bind(name, ["part"], [])?;
            let part = part.string()?;
            if name == "removeprefix" { text.strip_prefix(part) } else { text.strip_suffix(part) }
                .unwrap_or(text)
                .into()
        }
        "zfill" => {
            let ([width], []) = arguments.bind(name, ["width"], [])?;
            justify(text, name, width.count()?, "0")?.into()
        }
        "ljust" | "rjust" | "center" => {
            let ([width], [fill]) = arguments.bind(name, ["width"], ["fillchar"])?;
            justify(text, name, width.count()?, fill.as_ref().map_or(Ok(" "), Object::string)?)?.into()
        }
        "expandtabs" => {
            let ([], [size]) = arguments.bind(name, [], ["tabsize"])?;
            expand_tabs(text, count(size, 8)?)?.into()
        }
        "encode" => {
            limits::items_fit(text.len())?;
            Object::Bytes(recode(text, arguments, "?")?.as_bytes().into())
        }
        _ => arguments.none(name).map(|()| plain(text, name))?,
    })
}

fn list<'a>(parts: impl Iterator<Item = &'a str>) -> Outcome<Object> {
    let parts: Vec<&str> = parts.take(limits::MAX_ITEMS + 1).collect();
    limits::items_fit(parts.len())?;
    Ok(Object::list(parts.into_iter().map(Object::from).collect()))
}

pub fn join(parts: &mut dyn Iterator<Item = &str>, separator: &str) -> Outcome<String> {
    let mut out = String::new();
    for (index, part) in parts.enumerate() {
        out.extend([if index == 0 { "" } else { separator }, part]);
        limits::text_fits(out.len())?;
    }
    Ok(out)
}

pub fn replace(text: &str, old: &str, new: &str, most: usize) -> Outcome<Object> {
    limits::text_fits(text.matches(old).take(most).count() * new.len().saturating_sub(old.len()) + text.len())?;
    Ok(text.replacen(old, new, most).into())
}

pub fn lines(mut rest: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = rest.find(is_line_break).or((!rest.is_empty()).then_some(rest.len()))?;
        let ending =
            if rest[end..].starts_with("\r\n") { 2 } else { rest[end..].chars().next().map_or(0, char::len_utf8) };
        let line = &rest[..if keep_ends { end + ending } else { end }];
        rest = &rest[end + ending..];
        Some(line)
    })
}

fn split(text: &str, separator: Option<&str>, mut most: usize, from_end: bool) -> Outcome<Object> {
    let mut rest = Some(text);
    let parts = list(std::iter::from_fn(|| {
        let text = match (separator, rest.take()?) {
            (Some(_), text) => text,
            (None, text) if from_end => Some(text.trim_end_matches(is_space)).filter(|text| !text.is_empty())?,
            (None, text) => Some(text.trim_start_matches(is_space)).filter(|text| !text.is_empty())?,
        };
        let cut = match separator {
            Some("") => None,
            _ if most == 0 => None,
            Some(separator) if from_end => text.rsplit_once(separator),
            Some(separator) => text.split_once(separator),
            None if from_end => text.rsplit_once(is_space),
            None => text.split_once(is_space),
        };
        let Some((before, after)) = cut else { return Some(text) };
        most -= 1;
        rest = Some(if from_end { before } else { after });
        Some(if from_end { after } else { before })
    }))?;
    if separator == Some("") {
        fail!("empty separator");
    }
    if let Some(parts) = parts.as_sequence(Kind::List).filter(|_| from_end) {
        parts.change(|parts| parts.reverse());
    }
    Ok(parts)
}

fn search(text: &Text, name: &str, arguments: Arguments) -> Outcome<Object> {
    let ([part], [start, end]) = arguments.bind(name, ["sub"], ["start", "end"])?;
    let (whole, start) = (Object::Str(text.clone()), given(start));
    let skipped = match &start {
        Some(start) => whole.slice(&[Object::None, start.clone(), Object::None])?.length()?,
        None => 0,
    };
    let within = match (start, end) {
        (None, None) => whole,
        (start, end) => whole.slice(&[start.unwrap_or_default(), end.unwrap_or_default(), Object::None])?,
    };
    let text = within.string()?;
    if name.ends_with("with") {
        let choices = part.as_sequence(Kind::Tuple).map_or_else(|| vec![part.clone()], |parts| parts.to_vec());
        for choice in choices {
            let Some(part) = choice.defined()?.as_str() else {
                fail!("{name} first arg must be str or a tuple of str, not {}", choice.type_name())
            };
            if if name == "startswith" { text.starts_with(part) } else { text.ends_with(part) } {
                return Ok(true.into());
            }
        }
        return Ok(false.into());
    }
    let part = part.string()?;
    Ok(match if name.starts_with('r') { text.rfind(part) } else { text.find(part) } {
        _ if name == "count" => text.matches(part).count().into(),
        Some(at) => (skipped + text[..at].chars().count()).into(),
        None if name.ends_with("find") => Object::Int(-1),
        None => fail!("substring not found"),
    })
}

pub fn justify(text: &str, name: &str, width: usize, fill: &str) -> Outcome<String> {
    if fill.chars().count() != 1 {
        fail!("The fill character must be exactly one character long");
    }
    limits::text_fits(width)?;
    let missing = width.saturating_sub(text.chars().count());
    let left = match name {
        "zfill" => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            return Ok([sign, &"0".repeat(missing), digits].concat());
        }
        "ljust" => 0,
        "rjust" => missing,
        _ => missing / 2 + (missing & width & 1),
    };
    Ok([&fill.repeat(left), text, &fill.repeat(missing - left)].concat())
}

fn expand_tabs(text: &str, size: usize) -> Outcome<String> {
    let (mut out, mut column) = (String::new(), 0usize);
    for c in text.chars() {
        let width = if c == '\t' { column.checked_rem(size).map_or(0, |past| size - past) } else { 1 };
        limits::text_fits(out.len() + width)?;
        out.extend(std::iter::repeat_n(if c == '\t' { ' ' } else { c }, width));
        column = if matches!(c, '\n' | '\r') { 0 } else { column + width };
    }
    Ok(out)
}

/// Applies `errors` to what the encoding lacks.
fn recode(text: &str, arguments: Arguments, stand_in: &str) -> Outcome<String> {
    let ([], [encoding, errors]) = arguments.bind("encode", [], ["encoding", "errors"])?;
    let encoding = arguments::text(encoding, "utf-8")?.to_lowercase();
    let is_bad = |c: char| match &*encoding {
        "ascii" | "us-ascii" => !c.is_ascii(),
        _ => c == char::REPLACEMENT_CHARACTER && stand_in != "?",
    };
    if !["utf-8", "utf8", "utf_8", "ascii", "us-ascii"].contains(&&*encoding) {
        return Err(Fault::unsupported(&format_args!("the encoding '{encoding}'")).hint("use UTF-8"));
    }
    Ok(match &*arguments::text(errors, "strict")? {
        _ if !text.contains(is_bad) => text.into(),
        "ignore" => text.replace(is_bad, ""),
        "replace" => text.replace(is_bad, stand_in),
        _ => fail!("'{encoding}' codec can't convert a character"),
    })
}

pub fn decode(bytes: &[u8], arguments: Arguments) -> Outcome<Object> {
    recode(&String::from_utf8_lossy(bytes), arguments, "\u{fffd}").map(Into::into)
}

/// Upper case for each character that `starts_word`, given the one before it; lower case for the others.
pub fn recase(text: &str, starts_word: &dyn Fn(Option<char>, char) -> bool) -> String {
    let (mut out, mut before) = (String::new(), None);
    for c in text.chars() {
        if starts_word(before.replace(c), c) { out.extend(c.to_uppercase()) } else { out.extend(c.to_lowercase()) }
    }
    out
}

/// The methods without arguments.
pub fn plain(text: &str, name: &str) -> Object {
    let all = |is: fn(char) -> bool| !text.is_empty() && text.chars().all(is);
    let is_cased = |c: char| c.is_lowercase() || c.is_uppercase();
    let title = || recase(text, &|before, _| !before.is_some_and(is_cased));
    match name {
        "lower" => text.to_lowercase().into(),
        "casefold" => text.to_lowercase().replace('ß', "ss").into(),
        "upper" => text.to_uppercase().into(),
        "capitalize" => recase(text, &|before, _| before.is_none()).into(),
        "swapcase" => recase(text, &|_, c| c.is_lowercase()).into(),
        "title" => title().into(),
        "isalnum" => all(char::is_alphanumeric).into(),
        "isalpha" => all(char::is_alphabetic).into(),
        "isascii" => text.is_ascii().into(),
        "isspace" => all(is_space).into(),
        "isprintable" => (!text.contains(|c: char| c.is_control() || c != ' ' && is_space(c))).into(),
        "isidentifier" => (all(|c| c == '_' || c.is_alphanumeric()) && !text.starts_with(char::is_numeric)).into(),
        "islower" => (text.contains(is_cased) && !text.contains(char::is_uppercase)).into(),
        "isupper" => (text.contains(is_cased) && !text.contains(char::is_lowercase)).into(),
        "istitle" => (text.contains(is_cased) && title() == text).into(),
        _ => all(char::is_numeric).into(),
    }
}
