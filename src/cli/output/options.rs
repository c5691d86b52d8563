//! What the user asked the output to look like.

use std::str::FromStr;

use crate::base::{Error, Result, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub format: Format,
    /// `None` leaves it to the format.
    pub indent: Option<Indent>,
    pub color: bool,
    /// The text goes to a terminal, which a host must not be able to drive.
    pub terminal: bool,
    pub states: super::highstate::Style,
}

impl Options {
    pub(super) fn spaces(&self) -> Option<usize> {
        if let Some(Indent::Spaces(spaces)) = self.indent { Some(spaces) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Nested,
    Json,
    Yaml,
    Txt,
    Raw,
    Pprint,
    Quiet,
    Key,
    Highstate,
    Jsonl,
    Grouped,
    Table,
    Junit,
    Markdown,
    Bare,
}

const OTHER_SALT_OUTPUTTERS: [&str; 8] =
    ["dson", "newline_values_only", "no_return", "overstatestage", "pony", "profile", "progress", "virt_query"];

impl Format {
    pub const NAMED: [(&str, Self); 15] = [
        ("nested", Self::Nested),
        ("json", Self::Json),
        ("yaml", Self::Yaml),
        ("txt", Self::Txt),
        ("raw", Self::Raw),
        ("pprint", Self::Pprint),
        ("quiet", Self::Quiet),
        ("key", Self::Key),
        ("highstate", Self::Highstate),
        ("jsonl", Self::Jsonl),
        ("grouped", Self::Grouped),
        ("table", Self::Table),
        ("junit", Self::Junit),
        ("markdown", Self::Markdown),
        ("bare", Self::Bare),
    ];

    pub fn from_name(name: &str) -> Result<Self> {
        let name = match name {
            "" => "nested",
            "text" => "txt",
            other => other,
        };
        if let Some((_, format)) = Self::NAMED.iter().find(|(known, _)| *known == name) {
            return Ok(*format);
        }
        let names = Self::NAMED.map(|(name, _)| name);
        let choices = format!("use one of: {}", names.join(", "));
        if OTHER_SALT_OUTPUTTERS.contains(&name) {
            return Err(Error::unsupported(format!("Salt's '{name}' outputter is not supported")).hint(choices));
        }
        let hint = text::nearest(name, names).map_or(choices, |near| format!("did you mean '{near}'?"));
        Err(Error::usage(format!("unknown output format '{}'", name.escape_debug())).hint(hint))
    }

    /// Whether nothing can be printed until every host has answered.
    pub fn needs_all_results(self) -> bool {
        matches!(self, Self::Grouped | Self::Table | Self::Junit | Self::Markdown)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indent {
    /// Any negative number.
    Off,
    Spaces(usize),
    /// For JSON: four spaces and sorted keys.
    Pretty,
}

const MAX_INDENT: usize = 100;

impl FromStr for Indent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse::<isize>().map(usize::try_from) {
            Ok(Ok(spaces @ ..=MAX_INDENT)) => Ok(Self::Spaces(spaces)),
            Ok(Err(_)) => Ok(Self::Off),
            _ if text.trim().eq_ignore_ascii_case("pretty") => Ok(Self::Pretty),
            _ => Err(Error::usage(format!("'{}' is not an indent", text.escape_debug()))
                .hint(format!("give a number up to {MAX_INDENT}, -1 for none, or 'pretty'"))),
        }
    }
}
