//! One line of an ssh configuration, or one `-o` option.

use std::time::Duration;

use super::keywords;
use crate::base::{Error, Result};

#[derive(Clone, Debug)]
pub struct Line {
    /// Spelled as in OpenSSH's manual, if it is known.
    pub keyword: String,
    /// All that follows the keyword, as written.
    pub rest: String,
    /// Never empty.
    pub words: Vec<String>,
    pub place: String,
}

impl Line {
    /// `None` for a blank line or a comment.
    pub fn parse(text: &str, place: String) -> Result<Option<Self>> {
        let text = text.trim();
        if text.is_empty() || text.starts_with('#') {
            return Ok(None);
        }
        let (keyword, rest) = text.split_at(text.find([' ', '\t', '=']).unwrap_or(text.len()));
        let rest = rest.trim_start();
        let rest = rest.strip_prefix('=').unwrap_or(rest).trim_start();
        let keyword = keywords::spelling(keyword.trim_matches('"')).to_owned();
        let words = split(rest);
        let line = Self { keyword, rest: rest.to_owned(), words: words.clone().unwrap_or_default(), place };
        match words {
            None => Err(line.fault("has a quote that is not closed")),
            Some(words) if words.is_empty() => Err(line.fault("has no value").hint("write `Keyword value`")),
            Some(_) => Ok(Some(line)),
        }
    }

    pub fn fault(&self, complaint: &str) -> Error {
        Error::config(format!("{} {complaint}", self.keyword.escape_debug())).at(&self.place)
    }

    pub fn expected(&self, what: &str) -> Error {
        self.fault(&format!("must be {what}, not '{}'", self.rest.escape_debug()))
    }

    pub fn word(&self) -> Result<&str> {
        match &self.words[..] {
            [word] if !word.is_empty() => Ok(word),
            _ => Err(self.expected("one word").hint("put a value that has spaces in double quotes")),
        }
    }

    pub fn is(&self, word: &str) -> bool {
        self.words[0].eq_ignore_ascii_case(word)
    }

    pub fn is_off(&self) -> bool {
        self.is("no") || self.is("false") || self.is("none")
    }

    pub fn parsed<T>(&self, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        parse(&self.word()?.to_ascii_lowercase()).ok_or_else(|| self.expected(what))
    }

    pub fn flag(&self) -> Result<bool> {
        self.parsed("yes or no", |word| match word {
            "yes" | "true" => Some(true),
            "no" | "false" => Some(false),
            _ => None,
        })
    }

    pub fn number(&self) -> Result<u32> {
        self.parsed("a number", |word| word.parse().ok())
    }

    pub fn port(&self) -> Result<u16> {
        self.parsed("a number from 1 to 65535", |word| word.parse().ok().filter(|port| *port != 0))
    }

    /// `none` is zero.
    pub fn time(&self) -> Result<Duration> {
        self.parsed("a time such as 30 or 1m30s", |word| if word == "none" { Some(0) } else { seconds(word) })
            .map(|seconds| Duration::from_secs(seconds.into()))
    }
}

fn seconds(text: &str) -> Option<u32> {
    text.split_inclusive(|c: char| !c.is_ascii_digit()).try_fold(0_u32, |total, part| {
        let digits = part.trim_end_matches(|c: char| !c.is_ascii_digit());
        let unit = match &part[digits.len()..] {
            "" | "s" => 1,
            "m" => 60,
            "h" => 3600,
            "d" => 86_400,
            "w" => 604_800,
            _ => return None,
        };
        total.checked_add(digits.parse::<u32>().ok()?.checked_mul(unit)?)
    })
}

/// Unlike a shell, ssh keeps a backslash unless a quote, a backslash or an unquoted space follows it.
pub fn split(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut chars = text.chars().peekable();
    loop {
        while chars.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
        if matches!(chars.peek(), None | Some('#')) {
            return Some(words);
        }
        let (mut word, mut quote) = (String::new(), None);
        while let Some(c) = chars.next() {
            let is_escaped = |next: &char| matches!(next, '\'' | '"' | '\\') || (*next == ' ' && quote.is_none());
            match c {
                '\\' => word.push(chars.next_if(is_escaped).unwrap_or(c)),
                ' ' | '\t' if quote.is_none() => break,
                '"' | '\'' if quote.is_none() => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                _ => word.push(c),
            }
        }
        if quote.is_some() {
            return None;
        }
        words.push(word);
    }
}
