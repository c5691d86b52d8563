//! Reads a configuration file, and those it includes, into blocks.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::criteria::{self, Criterion};
use super::line::Line;
use super::tokens::{LocalUser, expand_variables};
use crate::base::pattern::matching_files;
use crate::base::{Error, Result, ssh_pattern};
use crate::ssh::files::read_if_present;

/// As in OpenSSH.
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_FILES: usize = 10_000;

pub struct Block {
    pub condition: Condition,
    pub items: Vec<Item>,
}

pub enum Condition {
    Always,
    Host(Vec<String>),
    Match(Line, Vec<Criterion>),
}

pub enum Item {
    Option(Line),
    Included(Blocks),
}

/// Blocks in their order, indexed so that thousands of aliases do not each try thousands of `Host` lines.
pub struct Blocks {
    pub all: Vec<Block>,
    /// The `Host` blocks that hold only plain names.
    by_name: HashMap<String, Vec<usize>>,
    others: Vec<usize>,
}

impl Blocks {
    pub fn new(all: Vec<Block>) -> Self {
        let (mut by_name, mut others) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, block) in all.iter().enumerate() {
            match &block.condition {
                Condition::Host(names) if names.iter().all(|name| ssh_pattern::is_literal(name)) => {
                    names.iter().for_each(|name| by_name.entry(name.clone()).or_default().push(index));
                }
                Condition::Always if block.items.is_empty() => {}
                _ => others.push(index),
            }
        }
        Self { all, by_name, others }
    }

    /// In their order, those that may apply to a host of this name.
    pub fn candidates(&self, name: &str) -> Vec<&Block> {
        let mut indices: Vec<usize> =
            self.by_name.get(name).into_iter().flatten().chain(&self.others).copied().collect();
        indices.sort();
        indices.dedup();
        indices.into_iter().map(|index| &self.all[index]).collect()
    }
}

pub struct Reader<'a> {
    local: &'a LocalUser,
    /// Where a relative `Include` starts.
    base: PathBuf,
    files_read: usize,
    /// Some `Match final` asks for a second pass.
    pub saw_final: bool,
    /// Of every file that has been read.
    pub digest: Sha256,
}

impl<'a> Reader<'a> {
    pub fn new(local: &'a LocalUser, base: PathBuf) -> Self {
        Self { local, base, files_read: 0, saw_final: false, digest: Sha256::new() }
    }

    /// A file that does not exist has no blocks.
    pub fn read(&mut self, path: &Path, depth: usize) -> Result<Vec<Block>> {
        let Some(text) = read_if_present(path)? else { return Ok(Vec::new()) };
        self.files_read += 1;
        self.digest.update(&text);
        let mut blocks = Vec::new();
        let mut block = Block { condition: Condition::Always, items: Vec::new() };
        for (index, text) in text.lines().enumerate() {
            let Some(line) = Line::parse(text, format!("{}:{}", path.display(), index + 1))? else { continue };
            let condition = match line.keyword.as_str() {
                "Host" => Condition::Host(line.words),
                "Match" => {
                    let criteria = criteria::parse(&line)?;
                    self.saw_final |= criteria.iter().any(|criterion| criterion.name == "final" && !criterion.negated);
                    Condition::Match(line, criteria)
                }
                "Include" if !line.words.iter().any(|word| word.replace("%d", "").contains('%')) => {
                    block.items.push(Item::Included(Blocks::new(self.include(&line, depth + 1)?)));
                    continue;
                }
                _ => {
                    block.items.push(Item::Option(line));
                    continue;
                }
            };
            blocks.push(std::mem::replace(&mut block, Block { condition, items: Vec::new() }));
        }
        blocks.push(block);
        Ok(blocks)
    }

    fn include(&mut self, line: &Line, depth: usize) -> Result<Vec<Block>> {
        if depth > MAX_INCLUDE_DEPTH || self.files_read > MAX_FILES {
            let limits = format!("goes past the limit of {MAX_INCLUDE_DEPTH} levels or {MAX_FILES} files");
            return Err(line.fault(&limits).hint("look for a file that includes itself"));
        }
        let mut blocks = Vec::new();
        for word in &line.words {
            let written = expand_variables(word).map_err(|error| error.at(&line.place))?;
            let written = written.replace("%d", &self.local.home.to_string_lossy());
            for path in matching_files(&self.base.join(self.local.expand_tilde(&written))) {
                check_owner(&path, self.local)?;
                blocks.extend(self.read(&path, depth)?);
            }
        }
        Ok(blocks)
    }
}

/// Whoever can write a configuration can run commands as us.
pub fn check_owner(path: &Path, local: &LocalUser) -> Result<()> {
    let Some(file) = path.metadata().ok().filter(|file| file.is_file()) else { return Ok(()) };
    let owns_home = || local.home.metadata().is_ok_and(|home| home.uid() == file.uid());
    if file.mode() & 0o002 == 0 && (file.uid() == 0 || file.uid() == local.uid || owns_home()) {
        return Ok(());
    }
    Err(Error::config(format!("Bad owner or permissions on {}", path.display()))
        .hint("it must belong to you or to root, and others must not be able to write to it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_meets_only_its_own_blocks_and_those_with_patterns() {
        let lines = (0..5000).map(|n| format!("h{n}")).chain(["h*", "h7 h7 x", "!x h7"].map(String::from));
        let host = |line: String| Condition::Host(line.split(' ').map(String::from).collect());
        let blocks = Blocks::new(lines.map(|line| Block { condition: host(line), items: Vec::new() }).collect());
        let expected = [7, 5000, 5001, 5002].map(|index| std::ptr::from_ref(&blocks.all[index]));
        assert_eq!(blocks.candidates("h7").into_iter().map(std::ptr::from_ref).collect::<Vec<_>>(), expected);
    }
}
