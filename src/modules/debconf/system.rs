//! Debian's database of answers to packages' questions.

use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use crate::base::{Error, Result};
use crate::host::{Host, Observer, Tool};

const LISTED_KINDS: [&str; 5] = ["boolean", "multiselect", "password", "select", "string"];
/// These can be set, but the listing does not show them as they were set.
const OTHER_KINDS: [&str; 4] = ["note", "seen", "text", "title"];

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub package: String,
    pub question: String,
    pub kind: String,
    pub value: String,
}

impl Answer {
    fn parse(line: &str) -> Option<Self> {
        let [package, question, kind, value] = line.splitn(4, '\t').collect::<Vec<_>>()[..] else { return None };
        let [package, question, kind, value] = [package, question, kind, value].map(String::from);
        (!line.starts_with('#')).then_some(Self { package, question, kind, value })
    }

    /// The error never quotes the value, which may be a password.
    pub fn line(&self) -> Result<String> {
        let Self { package, question, kind, value } = self;
        let is_word = |text: &str| !text.is_empty() && !text.starts_with('#') && !text.contains(char::is_whitespace);
        let fault = if !is_word(package) || !is_word(question) {
            "the package and the question must each be one word".into()
        } else if !self.is_listed() && !OTHER_KINDS.contains(&kind.as_str()) {
            format!("its type must be one of {}, {}", LISTED_KINDS.join(", "), OTHER_KINDS.join(", "))
        } else if value.contains(['\n', '\r']) {
            "its value must be one line".into()
        } else {
            return Ok(format!("{package}\t{question}\t{kind}\t{value}"));
        };
        Err(Error::execution(format!("Cannot answer {question:?} of {package:?}: {fault}")))
    }

    pub fn is_listed(&self) -> bool {
        LISTED_KINDS.contains(&self.kind.as_str())
    }
}

/// The answers as a run last listed them, since listing starts Perl.
#[derive(Default)]
pub struct LastListing(RefCell<Option<(Versions, Rc<[Answer]>)>>);

/// Of each of the database's files, its inode and when it last changed.
type Versions = Vec<Option<(u64, i64, i64)>>;

impl LastListing {
    pub fn answers(&self, host: &Observer) -> Result<Rc<[Answer]>> {
        let files = ["config", "passwords", "templates"].map(|name| format!("/var/cache/debconf/{name}.dat"));
        let version =
            |file: &String| host.info(file.as_ref(), true).ok()?.map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
        let now: Vec<_> = files.iter().map(version).collect();
        // The database may be anywhere else.
        let is_there = host.peek("/etc/debconf.conf").is_some_and(|text| files.iter().all(|file| text.contains(file)));
        let answers = match self.0.take().filter(|(then, _)| is_there && *then == now) {
            Some((_, answers)) => answers,
            None => host.debconf_answers()?.into(),
        };
        self.0.replace(Some((now, answers.clone())));
        Ok(answers)
    }
}

impl Observer {
    pub fn debconf_answers(&self) -> Result<Vec<Answer>> {
        const LISTER: &str = "debconf-get-selections";
        if self.which(LISTER).is_none() {
            return Err(Error::absent(format!("{LISTER} is not installed")).hint("install debconf-utils"));
        }
        Ok(self.consult(Tool::new(LISTER))?.checked()?.split('\n').filter_map(Answer::parse).collect())
    }
}

impl Host {
    pub fn load_debconf_answers(&self, lines: impl Into<Vec<u8>>) -> Result<()> {
        let reply = self.perform(Tool::new("debconf-set-selections").stdin(lines))?;
        // It passes over a line of an unknown type, and still succeeds.
        let skipped = reply.stderr.lines().find(|line| line.contains("skipping line")).map(Error::execution);
        reply.checked()?;
        skipped.map_or(Ok(()), |error| Err(error.at("debconf-set-selections")))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn an_answer_is_refused_or_is_one_line_that_reads_back(question in any_text(), value in any_text()) {
            let answer = Answer { package: "p".into(), question, kind: "string".into(), value };
            if let Ok(line) = answer.line() {
                prop_assert!(!line.contains(['\n', '\r']));
                prop_assert_eq!(Answer::parse(&line), Some(answer));
            }
        }
    }
}
