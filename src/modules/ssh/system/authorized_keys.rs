//! The lines of an authorized_keys file.

use super::{append, lines};
use crate::base::known_hosts::decode;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AuthorizedKey {
    /// As written: with commas between them.
    pub options: String,
    pub kind: String,
    /// In base64.
    pub key: String,
    pub comment: String,
}

fn is_kind(word: &str) -> bool {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "@._-".contains(c));
    is_plain && ["ssh-", "ecdsa-", "sk-", "rsa-sha2-"].iter().any(|start| word.starts_with(start))
}

/// The first word and the rest. As for sshd, a space between double quotes belongs to the word.
fn first_word(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut previous) = (false, ' ');
    let end = text.find(|c: char| {
        is_quoted ^= c == '"' && previous != '\\';
        previous = c;
        !is_quoted && c.is_ascii_whitespace()
    });
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

impl AuthorizedKey {
    /// `None` for a comment, or for a line without a kind of key.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim_start_matches('\u{feff}').trim_ascii();
        let (options, rest) = Some(first_word(line)).filter(|(word, _)| !is_kind(word)).unwrap_or(("", line));
        let (kind, rest) = first_word(rest);
        let (key, comment) = first_word(rest);
        let [options, kind, key, comment] = [options, kind, key, comment].map(String::from);
        (!line.starts_with('#') && is_kind(&kind) && !key.is_empty()).then_some(Self { options, kind, key, comment })
    }

    fn of_bytes(line: &[u8]) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(line))
    }

    pub fn line(&self) -> String {
        let Self { options, kind, key, comment } = self;
        format!("{options}{}{kind} {key} {comment}\n", if options.is_empty() { "" } else { " " })
    }

    fn means(&self, other: &Self) -> bool {
        (&self.options, &self.kind, &self.key) == (&other.options, &other.kind, &other.key)
            && self.comment.split_whitespace().eq(other.comment.split_whitespace())
    }

    /// Whether it makes one line, which reads back as this key with these options.
    pub fn is_valid(&self) -> bool {
        let line = self.line();
        let is_one_line = !line[..line.len() - 1].contains(['\n', '\r', '\0']);
        is_one_line && decode(&self.key).is_some() && Self::parse(&line).is_some_and(|read| read.means(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Missing,
    /// The key is there with other options or another comment.
    Differs,
    Same,
}

/// A file's content.
#[derive(Clone, Default, PartialEq)]
pub struct AuthorizedKeys(pub Vec<u8>);

impl AuthorizedKeys {
    pub fn keys(&self) -> impl Iterator<Item = AuthorizedKey> {
        lines(&self.0).filter_map(AuthorizedKey::of_bytes).filter(|found| decode(&found.key).is_some())
    }

    /// Each state looks for its own key, so the other lines are not parsed.
    fn with_key(&self, key: &str) -> Vec<AuthorizedKey> {
        let finder = memchr::memmem::Finder::new(key);
        let candidates = lines(&self.0).filter(|line| finder.find(line).is_some()).filter_map(AuthorizedKey::of_bytes);
        candidates.filter(|found| found.key == key && decode(key).is_some()).collect()
    }

    /// sshd takes the first line that lets a key in, so every line with the key counts.
    pub fn presence(&self, wanted: &AuthorizedKey) -> Presence {
        match &self.with_key(&wanted.key)[..] {
            [] => Presence::Missing,
            found if found.iter().all(|found| found.means(wanted)) => Presence::Same,
            _ => Presence::Differs,
        }
    }

    /// Returns how it was before.
    pub fn set(&mut self, wanted: &AuthorizedKey) -> Presence {
        let before = self.presence(wanted);
        match before {
            Presence::Missing => append(&mut self.0, &wanted.line()),
            Presence::Differs => self.replace(&wanted.key, &wanted.line()),
            Presence::Same => {}
        }
        before
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, key: &str) -> bool {
        let is_there = !self.with_key(key).is_empty();
        if is_there {
            self.replace(key, "");
        }
        is_there
    }

    /// As in Salt, the other lines lose the spaces at their ends, and empty ones go.
    fn replace(&mut self, key: &str, with: &str) {
        let mut new = Vec::new();
        for line in lines(&self.0).filter(|line| !line.trim_ascii().is_empty()) {
            if AuthorizedKey::of_bytes(line).is_some_and(|found| found.key == key) {
                new.extend_from_slice(with.as_bytes());
            } else {
                new.extend_from_slice(line.trim_ascii());
                new.extend_from_slice(if line.ends_with(b"\r\n") { b"\r\n" } else { b"\n" });
            }
        }
        self.0 = new;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn a_kind_of_key_between_quotes_is_part_of_an_option() {
        let found = AuthorizedKey::parse(r#"command="ssh-agent \"a b\"",no-pty ssh-rsa AAAA it's "mine"#).unwrap();
        assert_eq!((&*found.options, &*found.key), (r#"command="ssh-agent \"a b\"",no-pty"#, "AAAA"));
        assert_eq!(AuthorizedKey::parse("#old ssh-rsa AAAA"), None);
    }

    #[test]
    fn lines_that_are_no_keys_stay() {
        let mut file =
            AuthorizedKeys(b"\xef\xbb\xbf# caf\xe9\r\nssh-rsa AAAA a\r\nnew-kind BBBB\nssh-rsa CCCC \xff".into());
        assert!(file.remove("AAAA"));
        assert_eq!(file.0, b"\xef\xbb\xbf# caf\xe9\r\nnew-kind BBBB\nssh-rsa CCCC \xff\n");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_valid_key_adds_itself_and_nothing_else(options in any_text(), comment in any_text(), old in any_text()) {
            let wanted = AuthorizedKey { options, kind: "ssh-rsa".into(), key: "AAAA".into(), comment };
            let mut file = AuthorizedKeys(old.into());
            let before = file.keys().count();
            if wanted.is_valid() && file.set(&wanted) == Presence::Missing {
                prop_assert_eq!((file.presence(&wanted), file.keys().count()), (Presence::Same, before + 1));
            }
        }
    }
}
