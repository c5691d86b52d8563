//! The options in force for one host.

use super::keywords::{self, Support};
use super::line::Line;
use super::tokens;
use crate::base::{Error, Result, ssh_pattern};
use crate::ssh::USE_OPENSSH;

#[derive(Default)]
pub struct Options<'a> {
    lines: Vec<&'a Line>,
    /// A `Match` block that may apply, by a criterion that we lack.
    pub(super) undecided: Option<Error>,
}

impl<'a> Options<'a> {
    /// The first value wins. `ProxyCommand` and `ProxyJump` compete with each other.
    pub fn add(&mut self, line: &'a Line) {
        let is_proxy = |line: &Line| matches!(line.keyword.as_str(), "ProxyCommand" | "ProxyJump");
        let is_beaten = |earlier: &&Line| match keywords::adds_up(&line.keyword) {
            true => std::ptr::eq(*earlier, line),
            false => earlier.keyword == line.keyword || (is_proxy(earlier) && is_proxy(line)),
        };
        if !self.lines.iter().any(is_beaten) {
            self.lines.push(line);
        }
    }

    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Line> {
        self.lines.iter().copied().filter(move |line| line.keyword == keyword)
    }

    pub fn get(&self, keyword: &'static str) -> Option<&'a Line> {
        self.all(keyword).next()
    }

    pub fn read<T>(&self, keyword: &'static str, read: impl FnOnce(&'a Line) -> Result<T>) -> Result<Option<T>> {
        self.get(keyword).map(read).transpose()
    }

    pub fn flag(&self, keyword: &'static str, default: bool) -> Result<bool> {
        Ok(self.read(keyword, Line::flag)?.unwrap_or(default))
    }

    pub fn is_on(&self, keyword: &'static str) -> bool {
        self.get(keyword).is_some_and(|line| !line.is_off())
    }

    pub fn host_name(&self, alias: &str) -> Result<String> {
        let value = |token| if token == 'h' { Ok(alias.to_owned()) } else { Err(tokens::unknown(token)) };
        let name = self.read("HostName", |line| tokens::expand(line.word()?, value).map_err(|e| e.at(&line.place)))?;
        let name = name.as_deref().unwrap_or(alias);
        // The name of an interface, after an IPv6 address, keeps its case.
        Ok(if name.contains(':') { name.to_owned() } else { name.to_ascii_lowercase() })
    }

    pub fn refuse_unsupported(&self) -> Result<()> {
        let excused = self.get("IgnoreUnknown").map(|line| line.words[0].to_ascii_lowercase()).unwrap_or_default();
        for line in &self.lines {
            match keywords::support(&line.keyword) {
                Some(Support::Unsupported) if self.takes_effect(line) => return Err(refusal(line, &line.keyword)),
                None if !ssh_pattern::list_matches(excused.split(','), &line.keyword.to_ascii_lowercase()) => {
                    let near = keywords::nearest(&line.keyword).map(|near| format!("did you mean `{near}`?"));
                    let cure = near.unwrap_or_else(|| format!("name it in IgnoreUnknown, or {USE_OPENSSH}"));
                    return Err(line.fault("is not an ssh option that natron knows").hint(cure));
                }
                _ => {}
            }
        }
        self.undecided.clone().map_or(Ok(()), Err)
    }

    fn takes_effect(&self, line: &Line) -> bool {
        !line.is_off()
            && match line.keyword.as_str() {
                "CanonicalDomains" | "CanonicalizePermittedCNAMEs" => self.is_on("CanonicalizeHostname"),
                "LocalCommand" => self.is_on("PermitLocalCommand"),
                _ => true,
            }
    }
}

pub fn refusal(line: &Line, what: &str) -> Error {
    let what = if what == "Include" { "Include with a % token" } else { what };
    Error::unsupported(format!("{} is not supported", what.escape_debug())).at(&line.place).hint(USE_OPENSSH)
}
