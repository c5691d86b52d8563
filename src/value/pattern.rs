//! Globs and regular expressions in Python's dialects.

use super::{Error, Result};

/// Python's `fnmatch`: `*` and `?` match any character, and a backslash is nothing special.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the latest star ever needs to take more, which keeps the work polynomial.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((pattern, text));
            continue;
        }
        let Some((c, text_rest)) = split_first(text) else { return pattern.is_empty() };
        if let Some(pattern_rest) = match_one(pattern, c) {
            (pattern, text) = (pattern_rest, text_rest);
            continue;
        }
        let Some((after_star, taken)) = retry else { return false };
        (pattern, text) = (after_star, split_first(taken).unwrap_or_default().1);
        retry = Some((pattern, text));
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

/// The rest of the glob, if its first part matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '['
        && let Some((negated, members, rest)) = split_class(rest)
    {
        return (class_contains(members, c) != negated).then_some(rest);
    }
    (first == '?' || first == c).then_some(rest)
}

/// Splits what follows a `[`. A `]` in the first place is a member; without a later one there is no class.
fn split_class(text: &str) -> Option<(bool, &str, &str)> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let (end, _) = body.char_indices().skip(1).find(|&(_, c)| c == ']')?;
    Some((body.len() < text.len(), &body[..end], &body[end + 1..]))
}

fn class_contains(mut members: &str, c: char) -> bool {
    while let Some((low, rest)) = split_first(members) {
        let (high, rest) = rest.strip_prefix('-').and_then(split_first).unwrap_or((low, rest));
        if (low..=high).contains(&c) {
            return true;
        }
        members = rest;
    }
    false
}

const MAX_BACKTRACKS: usize = 1_000_000;

/// A regular expression as Python's `re` reads it.
#[derive(Clone, Debug)]
pub struct Regex {
    source: String,
    usual: fancy_regex::Regex,
    /// Python's `$` also matches before a last newline. Saying so takes a look-ahead, and with it backtracking, so
    /// this form is kept for text that ends in one.
    for_last_newline: Option<fancy_regex::Regex>,
}

impl Regex {
    pub fn new(source: &str) -> Result<Self> {
        let compile = |dollar| {
            translate(source, dollar)
                .and_then(|pattern| {
                    let built = fancy_regex::RegexBuilder::new(&pattern).backtrack_limit(MAX_BACKTRACKS).build();
                    built.map_err(|cause| cause.to_string())
                })
                .map_err(|cause| Error::usage(format!("invalid regular expression '{source}': {cause}")))
        };
        let usual = compile("$")?;
        let for_last_newline = source.contains('$').then(|| compile(r"(?:$|(?=\n\z))")).transpose()?;
        Ok(Self { source: source.to_owned(), usual, for_last_newline })
    }

    /// Python's `re.match`. Giving up is an error, since "no" would select hosts under a `not`.
    pub fn matches_start(&self, text: &str) -> Result<bool> {
        let regex = self.for_last_newline.as_ref().filter(|_| text.ends_with('\n')).unwrap_or(&self.usual);
        let found = regex.find_input(fancy_regex::RegexInput::new(text).anchored(true)).map_err(|_| {
            Error::usage(format!("the regular expression '{}' takes more than {MAX_BACKTRACKS} steps", self.source))
                .hint("avoid a repetition inside a repetition")
        })?;
        Ok(found.is_some())
    }
}

/// Rewrites what the two dialects read differently.
fn translate(mut source: &str, dollar: &str) -> Result<String, String> {
    let mut out = String::new();
    while let Some((c, rest)) = split_first(source) {
        source = rest;
        match c {
            '\\' => out += &escape(&mut source, false)?,
            '[' => out += &class(&mut source)?,
            '$' => out += dollar,
            '{' => out += &repetition(&mut source).unwrap_or_else(|| literal('{')),
            '(' if rest.starts_with("?#") => source = rest.split_once(')').ok_or("unterminated comment")?.1,
            '*' | '+' | '?' if out.is_empty() => return Err("nothing to repeat".into()),
            _ => out.push(c),
        }
    }
    Ok(out)
}

fn literal(c: char) -> String {
    format!("\\x{{{:x}}}", u32::from(c))
}

/// Takes `2,5}` and the like; any other brace is an ordinary character.
fn repetition(source: &mut &str) -> Option<String> {
    let (counts, rest) = source.split_at(source.find(|c: char| !c.is_ascii_digit() && c != ',')?);
    *source = rest.strip_prefix('}').filter(|_| !counts.is_empty() && counts.matches(',').count() <= 1)?;
    Some(format!("{{{}{counts}}}", if counts.starts_with(',') { "0" } else { "" }))
}

/// Takes what follows a backslash.
fn escape(source: &mut &str, in_class: bool) -> Result<String, String> {
    let octal_digits = source.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    let (c, rest) = split_first(source).ok_or("a backslash at the end")?;
    let (radix, digits) = match c {
        'x' => (16, 1..3),
        'u' => (16, 1..5),
        'U' => (16, 1..9),
        '0'..='7' if c == '0' || in_class || octal_digits == 3 => (8, 0..octal_digits),
        _ => {
            *source = rest;
            return letter_escape(c, in_class);
        }
    };
    let code = source.get(digits.clone()).and_then(|digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?));
    let code = code.ok_or_else(|| format!("incomplete escape \\{c}"))?;
    *source = &source[digits.end..];
    Ok(literal(code))
}

fn letter_escape(c: char, in_class: bool) -> Result<String, String> {
    match c {
        'b' if in_class => Ok(literal('\x08')),
        'Z' if !in_class => Ok(r"\z".into()),
        'A' | 'b' | 'B' | '1'..='9' if !in_class => Ok(format!("\\{c}")),
        'a' | 'f' | 'n' | 'r' | 't' | 'v' | 'd' | 'D' | 's' | 'S' | 'w' | 'W' => Ok(format!("\\{c}")),
        _ if c.is_ascii_alphanumeric() => Err(format!("bad escape \\{c}")),
        _ => Ok(literal(c)),
    }
}

/// Takes what follows a `[`. Python has no nested classes and no `&&`, `--` or `~~`, so every member is spelled out.
fn class(source: &mut &str) -> Result<String, String> {
    fn member(source: &mut &str) -> Result<String, String> {
        let (c, rest) = split_first(source).ok_or("unterminated character set")?;
        *source = rest;
        if c == '\\' { escape(source, true) } else { Ok(literal(c)) }
    }
    let mut out = String::from(if source.starts_with('^') { "[^" } else { "[" });
    *source = source.strip_prefix('^').unwrap_or(source);
    loop {
        out += &member(source)?;
        if let Some(rest) = source.strip_prefix('-').filter(|rest| !rest.starts_with(']')) {
            *source = rest;
            out = out + "-" + &member(source)?;
        }
        if let Some(rest) = source.strip_prefix(']') {
            *source = rest;
            return Ok(out + "]");
        }
    }
}
