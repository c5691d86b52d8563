//! /etc/hosts.

use std::net::IpAddr;

use indexmap::{IndexMap, IndexSet};

use crate::base::{Error, Result};
use crate::host::lines::{joined, one_line, one_word};
use crate::host::{Host, Observer, TextFile};

pub struct HostsFile {
    file: TextFile,
    text: String,
}

/// All the lines of one address, or one line of comment.
#[derive(Default)]
pub struct Listing {
    pub names: Vec<String>,
    pub comment: Option<String>,
    earlier_comments: Vec<String>,
    pub is_comment: bool,
}

/// A line's address, names and comment.
fn fields(line: &str) -> Option<(&str, Vec<&str>, Option<&str>)> {
    let (entry, comment) = line.split_once('#').unwrap_or((line, ""));
    let mut words = entry.split_whitespace();
    Some((words.next()?, words.collect(), Some(comment.trim()).filter(|comment| !comment.is_empty())))
}

fn line(address: &str, names: &str, comment: Option<&str>) -> String {
    let comment = comment.map(|comment| format!("\t\t# {comment}")).unwrap_or_default();
    format!("{address}\t\t{names}{comment}")
}

/// It may name its interface: `fe80::1%eth0`.
pub fn is_address(text: &str) -> bool {
    one_word("", text).is_ok() && text.split('%').next().is_some_and(|address| address.parse::<IpAddr>().is_ok())
}

fn check_address(text: &str) -> Result<()> {
    if is_address(text) { Ok(()) } else { Err(Error::execution(format!("'{text}' is not an IP address"))) }
}

impl HostsFile {
    pub fn open(host: &Observer, path: &str) -> Result<Self> {
        TextFile::open(host, path).map(|file| Self { text: file.text.clone(), file })
    }

    pub fn save(&self, host: &Host) -> Result<()> {
        self.file.save(host, &self.text)
    }

    /// By address, in the file's order. Comments are under `comment-0`, `comment-1` and so on.
    pub fn listings(&self) -> IndexMap<String, Listing> {
        let (mut all, mut comments) = (IndexMap::<_, Listing>::new(), 0);
        for line in self.text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if let Some((address, names, comment)) = fields(line) {
                let listing = all.entry(address.into()).or_default();
                listing.names.extend(names.into_iter().map(Into::into));
                let replaced =
                    comment.and_then(|comment| listing.comment.replace(comment.into()).filter(|old| old != comment));
                listing.earlier_comments.extend(replaced);
            } else {
                let listing = Listing { comment: Some(line.into()), is_comment: true, ..Listing::default() };
                all.insert(format!("comment-{comments}"), listing);
                comments += 1;
            }
        }
        all
    }

    pub fn names(&self, address: &str) -> Vec<String> {
        let own = self.entries_with(address).filter(|(listed, ..)| *listed == address);
        own.flat_map(|(_, names, _)| names).map(Into::into).collect()
    }

    pub fn comment(&self, address: &str) -> Option<&str> {
        self.entries_with(address).filter(|(listed, ..)| *listed == address).filter_map(|(.., comment)| comment).last()
    }

    /// In the file's order.
    pub fn addresses(&self, name: &str) -> Vec<String> {
        let own = self.entries_with(name).filter(|(_, names, _)| names.contains(&name));
        own.map(|(address, ..)| address.into()).collect::<IndexSet<_>>().into_iter().collect()
    }

    pub fn has(&self, address: &str, name: &str) -> bool {
        self.entries_with(name).any(|(listed, names, _)| listed == address && names.contains(&name))
    }

    /// The fields of the lines that hold `word`. The others, of which there may be thousands, are not parsed.
    fn entries_with<'a>(
        &'a self,
        word: &str,
    ) -> impl Iterator<Item = (&'a str, Vec<&'a str>, Option<&'a str>)> + use<'a> {
        let start_of_line = |at: usize| self.text[..at].rfind('\n').map_or(0, |end| end + 1);
        let starts: IndexSet<_> = memchr::memmem::find_iter(self.text.as_bytes(), word)
            .filter(|_| !word.is_empty())
            .map(start_of_line)
            .collect();
        starts.into_iter().filter_map(|start| fields(self.text[start..].lines().next()?))
    }

    /// Lays the whole file out afresh, a line to an address, as Salt does. Where an address has several comments, the
    /// earlier ones go above it.
    fn rewrite(&mut self, address: &str, change: impl FnOnce(&mut Listing)) {
        let mut all = self.listings();
        change(all.entry(address.into()).or_default());
        self.text =
            joined(all.into_iter().flat_map(|(address, Listing { names, comment, earlier_comments, is_comment })| {
                let own = if is_comment {
                    comment.unwrap_or_default()
                } else {
                    line(&address, &names.join(" "), comment.as_deref())
                };
                earlier_comments.into_iter().map(|comment| format!("# {comment}")).chain([own.trim().into()])
            }));
    }

    pub fn add(&mut self, address: &str, name: &str) -> Result<()> {
        check_address(address)?;
        one_word("A host name", name)?;
        if !self.has(address, name) {
            self.rewrite(address, |listing| listing.names.push(name.into()));
        }
        Ok(())
    }

    /// `false` if the address is not listed.
    pub fn set_comment(&mut self, address: &str, comment: &str) -> Result<bool> {
        one_line("A comment", comment)?;
        let Some(old) = self.listings().swap_remove(address).filter(|old| !old.is_comment) else { return Ok(false) };
        if old.comment.as_deref() != Some(comment) {
            self.rewrite(address, |listing| listing.comment = Some(comment.into()));
        }
        Ok(true)
    }

    pub fn remove(&mut self, address: &str, name: &str) {
        if !self.has(address, name) {
            return;
        }
        self.text = joined(self.text.lines().filter_map(|line| {
            let Some((_, names, comment)) = fields(line).filter(|it| it.0 == address) else { return Some(line.into()) };
            let names: String = names.iter().filter(|it| **it != name).flat_map(|it| [*it, " "]).collect();
            let comment = comment.map(|comment| format!("# {comment}")).unwrap_or_default();
            (!names.is_empty()).then(|| format!("{address}\t\t{names}{comment}"))
        }));
    }

    /// Gives an address these names alone, which spaces separate. Without any, it is removed.
    pub fn set(&mut self, address: &str, names: &str, comment: Option<&str>) -> Result<()> {
        one_line("A list of host names", names)?;
        one_line("A comment", comment.unwrap_or_default())?;
        names.split_whitespace().try_for_each(|name| check_address(address).and(one_word("A host name", name)))?;
        let mut new = (!names.trim().is_empty()).then(|| line(address, names, comment));
        let replace =
            |old: &str| if fields(old).is_some_and(|it| it.0 == address) { new.take() } else { Some(old.into()) };
        let kept: Vec<_> = self.text.lines().filter_map(replace).collect();
        self.text = joined(kept.into_iter().chain(new));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_name_is_refused_or_comes_and_goes_alone(noise in any_text(), name in any_text()) {
            let mut hosts = HostsFile { file: TextFile::default(), text: format!("::1 localhost\n{noise}") };
            if hosts.add("::1", &name).is_ok() {
                prop_assert_eq!(hosts.names("::1"), ["localhost", &name]);
                hosts.remove("::1", &name);
            }
            prop_assert_eq!(hosts.names("::1"), ["localhost"]);
        }
    }
}
