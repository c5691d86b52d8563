//! Jinja's filters on text.

use std::fmt::Write;

use super::arguments::{self, Arguments, Filter, count, flag, given, most, to_float};
use super::text_methods::{self, join, justify, lines, recase};
use crate::base::value::python::is_space;
use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::limits;
use crate::render::jinja::object::format::percent;
use crate::render::jinja::object::{Dict, Object};

pub fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "lower" | "upper" | "capitalize" => {
            |_, name, value, arguments| text_methods::call(&value.text()?, name, arguments)
        }
        "trim" => |_, _, value, arguments| text_methods::call(&value.text()?, "strip", arguments),
        "string" | "safe" | "title" | "escape" | "e" | "forceescape" | "wordcount" | "striptags" => plain,
        "replace" => |_, name, value, arguments| {
            let ([old, new], [limit]) = arguments.bind(name, ["old", "new"], ["count"])?;
            text_methods::replace(&value.text()?, &old.text()?, &new.text()?, most(limit)?)
        },
        "center" => |_, name, value, arguments| {
            let ([], [width]) = arguments.bind(name, [], ["width"])?;
            justify(&value.text()?, name, count(width, 80)?, " ").map(Into::into)
        },
        "format" => format,
        "indent" => indent,
        "truncate" => truncate,
        "wordwrap" => wordwrap,
        "filesizeformat" => file_size,
        "urlencode" => url_encode,
        "xmlattr" => xml_attributes,
        "urlize" => |_, _, _, _| Err(Fault::unsupported(&"the urlize filter")),
        _ => return None,
    })
}

const ENTITIES: [(&str, &str); 5] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&#34;"), ("'", "&#39;")];

fn escape(text: &str) -> String {
    ENTITIES.iter().fold(text.to_owned(), |text, (sign, entity)| text.replace(sign, entity))
}

fn plain(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    arguments.none(name)?;
    let text = value.text()?;
    limits::text_fits(text.len())?;
    Ok(match name {
        "string" | "safe" => Object::Str(text),
        "title" => recase(&text, &|before, _| before.is_none_or(|c| is_space(c) || "-({[<".contains(c))).into(),
        "wordcount" => {
            text.split(|c: char| c != '_' && !c.is_alphanumeric()).filter(|word| !word.is_empty()).count().into()
        }
        "striptags" => {
            let bare = without_spans(&without_spans(&text, "<!--", "-->"), "<", ">");
            let words = join(&mut bare.split(is_space).filter(|word| !word.is_empty()), " ")?.replace("&quot;", "\"");
            ENTITIES.iter().rfold(words, |text, (sign, entity)| text.replace(entity, sign)).into()
        }
        _ => escape(&text).into(),
    })
}

fn without_spans(mut rest: &str, open: &str, close: &str) -> String {
    let mut out = String::new();
    while let Some((before, after)) =
        rest.split_once(open).and_then(|(before, inside)| Some((before, inside.split_once(close)?.1)))
    {
        out.push_str(before);
        rest = after;
    }
    out + rest
}

fn format(_: &Interpreter, _: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let values = match (arguments.positional.is_empty(), arguments.keywords.is_empty()) {
        (_, true) => Object::tuple(arguments.positional),
        (true, _) => Object::Dict(Dict::of(false, arguments.keyword_pairs())),
        _ => return Err(Fault::syntax(&"can't handle positional and keyword arguments at the same time")),
    };
    percent(&value.text()?, &values).map(Into::into)
}

fn indent(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [width, first, blank]) = arguments.bind(name, [], ["width", "first", "blank"])?;
    let margin = match width {
        Some(Object::Str(margin)) => margin.to_string(),
        width => justify("", "ljust", count(width, 4)?, " ")?,
    };
    let Some(text) = value.defined()?.as_str() else {
        fail!("unsupported operand type(s) for +=: '{}' and 'str'", value.type_name())
    };
    let (first, blank, mut out) = (flag(first, false)?, flag(blank, false)?, String::new());
    for (index, line) in lines(&format!("{text}\n"), false).enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.extend([if index == 0 { "" } else { "\n" }, if is_indented { &margin } else { "" }, line]);
        limits::text_fits(out.len())?;
    }
    Ok(out.into())
}

fn split_after(text: &str, characters: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at))
}

fn truncate(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [length, kill_words, end, leeway]) = arguments.bind(name, [], ["length", "killwords", "end", "leeway"])?;
    let (length, end) = (count(length, 255)?, arguments::text(end, "...")?);
    let Some(room) = length.checked_sub(end.chars().count()) else {
        fail!("expected length >= {}, got {length}", end.chars().count())
    };
    if value.length()? <= length + count(leeway, 5)? {
        return Ok(value.clone());
    }
    let (kept, _) = split_after(value.string()?, room);
    let kept = if flag(kill_words, false)? { kept } else { kept.rsplit_once(' ').map_or(kept, |(words, _)| words) };
    Ok([kept, &end].concat().into())
}

/// Runs of spaces and words, as Python's `textwrap` has them: a word may also end after a hyphen between letters.
fn chunks(line: &str, at_hyphens: bool) -> Vec<&str> {
    let characters: Vec<(usize, char)> = line.char_indices().collect();
    let is = |at: usize, test: &dyn Fn(char) -> bool| characters.get(at).is_some_and(|&(_, c)| test(c));
    let (letter, hyphen) = (|at| is(at, &|c| c == '_' || c.is_alphabetic()), |at| is(at, &|c| c == '-'));
    let blank = |at| is(at, &|c| c.is_ascii_whitespace());
    // Two or more hyphens between words are a dash, and a chunk of their own.
    let dash_end = |at: usize| {
        let follows_word = is(at.wrapping_sub(1), &|c| c.is_alphanumeric() || "_!\"'&.,?".contains(c));
        let end = follows_word.then(|| (at..).find(|&end| !hyphen(end)))??;
        (end >= at + 2 && is(end, &|c| c == '_' || c.is_alphanumeric())).then_some(end)
    };
    let mut last_dash_end = 0;
    let (mut chunks, mut start) = (Vec::new(), 0);
    for (at, &(offset, _)) in characters.iter().enumerate().skip(1) {
        let back = |steps| at.wrapping_sub(steps);
        let after_hyphen = hyphen(back(1))
            && letter(back(2))
            && (letter(back(3)) || hyphen(back(3)) && letter(back(4)))
            && letter(at)
            && (letter(at + 1) || hyphen(at + 1) && letter(at + 2));
        let starts_dash = dash_end(at).inspect(|&end| last_dash_end = end).is_some();
        if blank(at) != blank(at - 1) || (at_hyphens && (after_hyphen || starts_dash || at == last_dash_end)) {
            chunks.push(&line[std::mem::replace(&mut start, offset)..offset]);
        }
    }
    chunks.push(&line[start..]);
    chunks
}

fn wrap(line: &str, width: usize, break_long: bool, at_hyphens: bool) -> Vec<String> {
    let mut waiting = chunks(line, at_hyphens);
    waiting.reverse();
    let is_blank = |chunk: &mut &str| chunk.trim_matches(is_space).is_empty();
    let is_longer = |chunk: &str, room: usize| chunk.chars().nth(room).is_some();
    let mut wrapped = Vec::new();
    while !waiting.is_empty() {
        waiting.pop_if(|chunk| !wrapped.is_empty() && is_blank(chunk));
        let (mut taken, mut room) = (Vec::new(), width);
        while let Some(chunk) = waiting.pop_if(|chunk| !is_longer(chunk, room)) {
            room -= chunk.chars().count();
            taken.push(chunk);
        }
        if let Some(long) = waiting.pop_if(|chunk| is_longer(chunk, width) && (break_long || taken.is_empty())) {
            let fitting = if break_long { split_after(long, room).0 } else { long };
            let hyphen =
                fitting.rfind('-').filter(|&at| break_long && at_hyphens && fitting[..at].contains(|c| c != '-'));
            let (now, later) = long.split_at(hyphen.map_or(fitting.len(), |at| at + 1));
            taken.push(now);
            waiting.extend(Some(later).filter(|later| !later.is_empty()));
        }
        taken.pop_if(is_blank);
        wrapped.extend((!taken.is_empty()).then(|| taken.concat()));
    }
    wrapped
}

fn wordwrap(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let names = ["width", "break_long_words", "wrapstring", "break_on_hyphens"];
    let ([], [width, break_long, newline, at_hyphens]) = arguments.bind(name, [], names)?;
    let (width, break_long, at_hyphens) = (count(width, 79)?, flag(break_long, true)?, flag(at_hyphens, true)?);
    if width == 0 {
        fail!("invalid width 0 (must be > 0)");
    }
    limits::items_fit(value.length()?)?;
    let mut all = Vec::new();
    for line in lines(value.string()?, false) {
        let wrapped = wrap(line, width, break_long, at_hyphens);
        all.extend(if wrapped.is_empty() { vec![String::new()] } else { wrapped });
    }
    join(&mut all.iter().map(String::as_str), &arguments::text(given(newline), "\n")?).map(Into::into)
}

fn file_size(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [binary]) = arguments.bind(name, [], ["binary"])?;
    let Some(bytes) = to_float(value)? else { fail!("could not convert {} to float", value.type_name()) };
    let (base, prefixes, unit) =
        if flag(binary, false)? { (1024f64, "KMGTPEZY", "iB") } else { (1000f64, "kMGTPEZY", "B") };
    Ok(match (0..8).find(|&power| bytes < base.powi(power + 1)).unwrap_or(8) {
        _ if bytes == 1.0 => "1 Byte".into(),
        0 => format!("{} Bytes", bytes as i128).into(),
        power => format!("{:.1} {}{unit}", bytes / base.powi(power), &prefixes[power as usize - 1..][..1]).into(),
    })
}

fn url_encode(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    arguments.none(name)?;
    let mut out = String::new();
    let mut quote = |lead: &str, part: &Object, in_query: bool| {
        out.push_str(lead);
        for byte in part.text()?.bytes() {
            match byte {
                b' ' if in_query => out.push('+'),
                b'/' if !in_query => out.push('/'),
                _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) => out.push(byte.into()),
                _ => _ = write!(out, "%{byte:02X}"),
            }
        }
        limits::text_fits(out.len())
    };
    if value.as_str().is_some() || !value.is_iterable() {
        quote("", value, false)?;
    } else {
        for (index, (key, value)) in value.pairs()?.iter().enumerate() {
            quote(if index == 0 { "" } else { "&" }, key, true)?;
            quote("=", value, true)?;
        }
    }
    Ok(out.into())
}

fn xml_attributes(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [lead]) = arguments.bind(name, [], ["autospace"])?;
    let mut out = String::new();
    for (key, value) in value.pairs()?.iter().filter(|(_, value)| !value.is_none() && !value.is_undefined()) {
        if key.string()?.contains(|c: char| c.is_ascii_whitespace() || "/>=".contains(c)) {
            fail!("Invalid character in attribute name: {}", key.repr()?);
        }
        out.extend([" ", &escape(key.string()?), "=\"", &escape(&value.text()?), "\""]);
        limits::text_fits(out.len())?;
    }
    Ok(if flag(lead, true)? { &out } else { out.trim_start() }.into())
}
