//! Python's `%` formatting and `str.format`.

use crate::base::value::python;
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::limits;
use crate::render::jinja::object::{Kind, Object};

const MAX_PRECISION: usize = 10_000;

#[derive(Default)]
struct Spec {
    fill: Option<char>,
    /// One of `<>^=`.
    align: Option<char>,
    /// One of `+`, `-` and a space.
    sign: Option<char>,
    alternate: bool,
    zero: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

pub fn take(rest: &mut &str, choices: &str) -> Option<char> {
    let found = rest.chars().next().filter(|&c| choices.contains(c))?;
    *rest = &rest[1..];
    Some(found)
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

impl Spec {
    fn parse(mut rest: &str) -> Outcome<Self> {
        let (mut spec, rest) = (Self::default(), &mut rest);
        let mut characters = rest.chars();
        if let (fill, true) = (characters.next(), characters.as_str().starts_with(['<', '>', '^', '='])) {
            (spec.fill, *rest) = (fill, characters.as_str());
        }
        (spec.align, spec.sign) = (take(rest, "<>^="), take(rest, "+- "));
        (spec.alternate, spec.zero) = (take(rest, "#").is_some(), take(rest, "0").is_some());
        (spec.width, spec.grouping) = (take_number(rest).unwrap_or(0), take(rest, ",_"));
        spec.precision = take(rest, ".").and_then(|_| take_number(rest));
        spec.kind = take(rest, "bcdeEfFgGnosxX%");
        if !rest.is_empty() {
            fail!("Invalid format specifier");
        }
        Ok(spec)
    }

    fn pad(&self, lead: &str, body: &str, usual: char) -> Outcome<String> {
        limits::text_fits(self.width)?;
        let missing = self.width.saturating_sub(lead.len() + body.chars().count());
        let fill = |count| self.fill.unwrap_or(if self.zero { '0' } else { ' ' }).to_string().repeat(count);
        let (left, between) = match self.align.unwrap_or(if self.zero && usual == '>' { '=' } else { usual }) {
            '<' => (0, 0),
            '>' => (missing, 0),
            '^' => (missing / 2, 0),
            _ => (0, missing),
        };
        Ok([&fill(left), lead, &fill(between), body, &fill(missing - left - between)].concat())
    }

    fn text(&self, text: &str) -> Outcome<String> {
        let end = self.precision.and_then(|most| text.char_indices().nth(most)).map_or(text.len(), |(at, _)| at);
        self.pad("", &text[..end], '<')
    }

    fn number(&self, value: &Object) -> Outcome<String> {
        if self.precision.is_some_and(|precision| precision > MAX_PRECISION) {
            fail!("precision is larger than the limit of {MAX_PRECISION}");
        }
        let (mut lead, mut group) = (String::new(), 3);
        let is_negative = value.as_float().is_some_and(|number| number.is_sign_negative() && !number.is_nan());
        lead.extend(if is_negative { Some('-') } else { self.sign.filter(|&sign| sign != '-') });
        let mut digits = match (value.as_int().map(i128::unsigned_abs), self.kind, value.as_float()) {
            (Some(code), Some('c'), _) => {
                let Some(c) = u32::try_from(code).ok().and_then(char::from_u32) else { fail!("%c arg not in range") };
                return self.pad("", &c.to_string(), '>');
            }
            (Some(number), None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X'), _) => {
                let (prefix, digits) = match self.kind {
                    Some('b') => ("0b", format!("{number:b}")),
                    Some('o') => ("0o", format!("{number:o}")),
                    Some('x' | 'X') => ("0x", format!("{number:x}")),
                    _ => ("", number.to_string()),
                };
                group += usize::from(!prefix.is_empty());
                lead.push_str(if self.alternate { prefix } else { "" });
                format!("{digits:0>width$}", width = self.precision.unwrap_or(0))
            }
            (_, None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%'), Some(number)) => self.float(number.abs()),
            _ => fail!("Unknown format code '{}' for object of type '{}'", self.kind.unwrap_or(' '), value.type_name()),
        };
        if let Some(separator) = self.grouping {
            let whole = digits.find(|c: char| group == 3 && !c.is_ascii_digit()).unwrap_or(digits.len());
            (1..whole).rev().filter(|at| (whole - at) % group == 0).for_each(|at| digits.insert(at, separator));
        }
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            (lead, digits) = (lead.to_uppercase(), digits.to_uppercase());
        }
        self.pad(&lead, &digits, '>')
    }

    fn float(&self, number: f64) -> String {
        let precision = self.precision.unwrap_or(6);
        let scientific = |places: usize| {
            let text = format!("{number:.places$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            (mantissa.to_owned(), exponent.parse::<i32>().unwrap_or_default())
        };
        match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !number.is_finite() => python::float(number),
            None if self.precision.is_none() => python::float(number),
            Some('f') => format!("{number:.precision$}"),
            Some('%') => format!("{:.precision$}%", number * 100.0),
            Some('e') => {
                let (mantissa, exponent) = scientific(precision);
                format!("{mantissa}e{exponent:+03}")
            }
            kind => {
                let places = precision.max(1) - 1;
                let (mantissa, exponent) = scientific(places);
                let trim = |text: String| match text.contains('.') && !self.alternate {
                    true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
                    false => text,
                };
                if exponent < -4 || exponent > places as i32 - i32::from(kind.is_none()) {
                    return format!("{}e{exponent:+03}", trim(mantissa));
                }
                let text = trim(format!("{number:.*}", (places as i32 - exponent) as usize));
                if kind.is_none() && !text.contains('.') { text + ".0" } else { text }
            }
        }
    }
}

/// `!s`, `!r` and `!a`.
pub fn converted(value: &Object, conversion: char) -> Outcome<String> {
    let text = if conversion == 's' { value.text()?.to_string() } else { value.repr()? };
    let mut out = String::new();
    for c in text.chars() {
        if conversion == 'a' && !c.is_ascii() { _ = python::write_escape(&mut out, c) } else { out.push(c) }
    }
    Ok(out)
}

pub fn percent(mut rest: &str, values: &Object) -> Outcome<String> {
    let tuple = values.as_sequence(Kind::Tuple);
    let mut unused = tuple.map_or_else(|| vec![values.clone()], |tuple| tuple.to_vec()).into_iter();
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        if take(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        if take(&mut rest, "(").is_some() {
            let Some((key, after)) = rest.split_once(')') else { fail!("incomplete format key") };
            let Some(dict) = values.defined()?.as_dict() else { fail!("format requires a mapping") };
            let Some(value) = dict.get(&key.into()) else { fail!("'{key}'") };
            (unused, rest) = (vec![value].into_iter(), after);
        }
        out.push_str(&percent_field(&mut rest, &mut unused)?);
        limits::text_fits(out.len())?;
    }
    if unused.len() > 0 && values.as_dict().is_none() && values.as_sequence(Kind::List).is_none() {
        fail!("not all arguments converted during string formatting");
    }
    Ok(out + rest)
}

fn percent_field(rest: &mut &str, values: &mut dyn Iterator<Item = Object>) -> Outcome<String> {
    let mut next = || {
        let Some(value) = values.next() else { fail!("not enough arguments for format string") };
        Ok(value)
    };
    let flags: String = std::iter::from_fn(|| take(rest, "-+ #0")).collect();
    let mut number = |rest: &mut &str| match take(rest, "*") {
        Some(_) => next()?.integer().map(|number| number.clamp(-1 << 30, 1 << 30) as i64),
        None => Ok(take_number(rest).unwrap_or(0).min(1 << 30) as i64),
    };
    let width = number(rest)?;
    let precision = take(rest, ".").map(|_| number(rest)).transpose()?.map(|precision| precision.max(0) as usize);
    take(rest, "hlL");
    let Some(kind) = take(rest, "sradiuoxXeEfFgGc") else {
        match rest.chars().next() {
            Some(c) => fail!("unsupported format character '{c}'"),
            None => fail!("incomplete format"),
        }
    };
    let is_left = flags.contains('-') || width < 0;
    let zero = flags.contains('0') && !is_left && !"srac".contains(kind);
    let spec = Spec {
        align: (!zero).then_some(if is_left { '<' } else { '>' }),
        sign: ['+', ' '].into_iter().find(|&sign| flags.contains(sign)),
        alternate: flags.contains('#'),
        zero,
        width: width.unsigned_abs() as usize,
        precision,
        kind: Some(if "iu".contains(kind) { 'd' } else { kind }),
        ..Spec::default()
    };
    let value = next()?;
    match (kind, &value) {
        ('s' | 'r' | 'a', _) => spec.text(&converted(&value, kind)?),
        ('c', Object::Str(text)) if text.chars().count() == 1 => spec.text(text),
        ('d' | 'i' | 'u', Object::Float(number)) if number.is_finite() => spec.number(&Object::Int(*number as i128)),
        _ if value.defined()?.as_float().is_some() => spec.number(&value),
        _ => fail!("%{kind} format: a real number is required, not {}", value.type_name()),
    }
}

pub fn formatted(value: &Object, spec: &str) -> Outcome<String> {
    if spec.is_empty() {
        return Ok(value.text()?.to_string());
    }
    let spec = Spec::parse(spec)?;
    match value.defined()? {
        Object::Str(text) if matches!(spec.kind, None | Some('s')) => spec.text(text),
        Object::Str(_) | Object::Int(_) | Object::Float(_) | Object::Bool(_) => spec.number(value),
        _ => fail!("unsupported format string passed to {}.__format__", value.type_name()),
    }
}
