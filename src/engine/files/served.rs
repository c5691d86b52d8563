//! Remembers a job's `salt://` files, and asks for many at once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;
use std::rc::Rc;

use indexmap::IndexSet;

use super::Memory;
use crate::base::{Context, Error, Result};
use crate::engine::fileserver::{
    BundledFile, FileInfo, Hashing, Listing, MAX_BUNDLED_FILE, Need, Wanted, with_folders_above,
};
use crate::engine::remote::Traces;
use crate::engine::{Grains, Upstream};

/// All content is forgotten when there is more than this.
const MAX_HELD_BYTES: usize = 16 << 20;
/// The most files, and bytes, that are asked for ahead of need at once.
const MAX_AHEAD: usize = 5_000;
const MAX_AHEAD_BYTES: u64 = 4 << 20;

/// What will be needed of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expect {
    /// It will be compared, and copied only if it differs.
    Hash,
    /// It will be read, as an SLS file or a template is.
    Content,
}

pub struct Served<'a> {
    upstream: &'a dyn Upstream,
    pub traces: Traces<'a>,
    known: RefCell<Known>,
}

#[derive(Default)]
struct Known {
    names: Option<Vec<String>>,
    environments: HashMap<String, Environment>,
    /// By SHA-256.
    contents: HashMap<String, Rc<[u8]>>,
    /// What was read without a hash, as all is from a master. By environment and path.
    streamed: HashMap<(String, String), Option<Rc<[u8]>>>,
    held_bytes: usize,
    is_local: bool,
    has_copied: bool,
}

#[derive(Default)]
struct Environment {
    listing: Option<Rc<Listing>>,
    /// `None` for a file that is known not to exist.
    infos: HashMap<String, Option<FileInfo>>,
    to_compare: IndexSet<String>,
    /// How many of those have been asked about.
    asked: usize,
    to_read: IndexSet<String>,
    asked_to_read: usize,
}

impl<'a> Served<'a> {
    pub fn new(upstream: &'a dyn Upstream, grains: &'a dyn Grains) -> Self {
        Self { upstream, traces: Traces::new(upstream.controller(), grains), known: RefCell::default() }
    }

    pub fn expect(&self, saltenv: &str, path: &str, expect: Expect) {
        let mut known = self.known.borrow_mut();
        let environment = known.environment(saltenv);
        if expect == Expect::Hash { &mut environment.to_compare } else { &mut environment.to_read }.insert(path.into());
    }

    pub fn environments(&self) -> Result<Vec<String>> {
        if self.known.borrow().names.is_none() {
            self.gather("base", Need::Environments, Vec::new())?;
        }
        self.known.borrow().names.clone().ok_or_else(unanswered)
    }

    pub fn listing(&self, saltenv: &str, folder: &str) -> Result<Rc<Listing>> {
        let remembered = || self.known.borrow_mut().environment(saltenv).listing.clone().filter(|it| it.covers(folder));
        if remembered().is_none() {
            self.gather(saltenv, Need::Listing { folder: folder.into() }, Vec::new())?;
        }
        remembered().ok_or_else(unanswered)
    }

    pub fn info(&self, saltenv: &str, path: &str) -> Result<Option<FileInfo>> {
        if let Some(info) = self.known.borrow().info(saltenv, path) {
            return Ok(info);
        }
        Ok(self.gather(saltenv, Need::Info { path: path.into() }, Vec::new())?.ok_or_else(unanswered)?.info)
    }

    pub fn load(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        let key = (saltenv.to_owned(), path.to_owned());
        if let Some(content) = self.known.borrow().streamed.get(&key) {
            return Ok(content.clone());
        }
        if let Some(content) = self.small(saltenv, path, Expect::Content)? {
            return Ok(content);
        }
        let mut memory = Memory::default();
        let content: Option<Rc<[u8]>> = self.stream(saltenv, path, &mut memory)?.then(|| memory.0.into());
        let (mut known, size) = (self.known.borrow_mut(), content.as_ref().map_or(0, |bytes| bytes.len()));
        if !known.is_local && known.held_bytes + size <= MAX_HELD_BYTES {
            known.held_bytes += size;
            known.streamed.insert(key, content.clone());
        }
        Ok(content)
    }

    pub fn copy_to(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        match self.small(saltenv, path, Expect::Hash)? {
            Some(Some(content)) => {
                sink.write_all(&content).map(|()| true).context(|| format!("cannot store salt://{path}"))
            }
            Some(None) => Ok(false),
            None => self.stream(saltenv, path, sink),
        }
    }

    /// A file's content, or that there is no such file; `None` if it must be streamed.
    fn small(&self, saltenv: &str, path: &str, kind: Expect) -> Result<Option<Option<Rc<[u8]>>>> {
        let before = self.known.borrow().info(saltenv, path);
        match &before {
            Some(None) => return Ok(Some(None)),
            Some(Some(info)) if info.size > MAX_BUNDLED_FILE => return Ok(None),
            Some(Some(info)) => {
                if let Some(content) = self.known.borrow().contents.get(&info.sha256) {
                    return Ok(Some(Some(content.clone())));
                }
            }
            None => {}
        }
        let ahead = self.known.borrow_mut().following(saltenv, path, kind);
        let Some(bundled) = self.gather(saltenv, Need::Content { path: path.into() }, ahead)? else { return Ok(None) };
        if before.flatten().is_some_and(|old| bundled.info.as_ref().is_none_or(|new| new.sha256 != old.sha256)) {
            return Err(changed(path));
        }
        Ok(if bundled.info.is_none() { Some(None) } else { bundled.content.map(|bytes| Some(bytes.into())) })
    }

    fn stream(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        self.traces.explain()?;
        let Some(Some(expected)) = self.known.borrow().info(saltenv, path) else {
            return self.upstream.fetch(saltenv, path, sink);
        };
        let mut hashing = Hashing::new(sink);
        if !self.upstream.fetch(saltenv, path, &mut hashing)? || hashing.finish(0).sha256 != expected.sha256 {
            self.known.borrow_mut().environment(saltenv).infos.remove(path);
            return Err(changed(path));
        }
        Ok(true)
    }

    /// One round trip. Returns the parcel of the file that is needed.
    fn gather(&self, saltenv: &str, need: Need, ahead: Vec<String>) -> Result<Option<BundledFile>> {
        let wanted = self.known.borrow_mut().wanted(saltenv, need, ahead);
        let needed =
            if let Need::Info { path } | Need::Content { path } = &wanted.need { Some(path.clone()) } else { None };
        self.traces.explain()?;
        let bundle = self.upstream.gather(wanted)?;
        let answer = bundle.bundled_files.iter().find(|bundled| Some(&bundled.path) == needed.as_ref()).cloned();
        let known = &mut *self.known.borrow_mut();
        known.is_local = bundle.is_local;
        known.names = bundle.environments.or(known.names.take());
        if let Some(listing) = bundle.listing {
            known.environment(saltenv).listing = Some(listing.into());
        }
        if known.held_bytes > MAX_HELD_BYTES {
            (known.contents, known.streamed, known.held_bytes) = Default::default();
        }
        for BundledFile { path, info, content } in bundle.bundled_files.into_iter().filter(|_| !bundle.is_local) {
            if let (Some(info), Some(content)) = (&info, content) {
                known.held_bytes += content.len();
                known.contents.insert(info.sha256.clone(), content.into());
            }
            known.environment(saltenv).infos.insert(path, info);
        }
        Ok(answer)
    }
}

impl Known {
    fn environment(&mut self, saltenv: &str) -> &mut Environment {
        self.environments.entry(saltenv.into()).or_default()
    }

    fn info(&self, saltenv: &str, path: &str) -> Option<Option<FileInfo>> {
        let environment = self.environments.get(saltenv).filter(|_| !self.is_local)?;
        // A folder that is listed as a file cannot be entered, and asking tells why.
        let rules_out = |listing: &Rc<Listing>| {
            listing.is_current && listing.covers(path) && !with_folders_above(path).any(|part| listing.has_file(part))
        };
        environment.infos.get(path).cloned().or(environment.listing.as_ref().is_some_and(rules_out).then_some(None))
    }

    fn lacks_content(&self, saltenv: &str, path: &str) -> bool {
        let is_missing = |info: FileInfo| info.size <= MAX_BUNDLED_FILE && !self.contents.contains_key(&info.sha256);
        self.info(saltenv, path).is_none_or(|info| info.is_some_and(is_missing))
    }

    /// The expected files after `path` whose content is worth bringing along. One file that differs says nothing
    /// of the others, but a second suggests that they do too.
    fn following(&mut self, saltenv: &str, path: &str, kind: Expect) -> Vec<String> {
        let is_first_copy = kind == Expect::Hash && !std::mem::replace(&mut self.has_copied, true);
        let environment = self.environments.get(saltenv).filter(|_| !is_first_copy && !self.is_local);
        let Some(environment) = environment else { return Vec::new() };
        let list = if kind == Expect::Hash { &environment.to_compare } else { &environment.to_read };
        let Some(index) = list.get_index_of(path) else { return Vec::new() };
        let mut bytes = 0;
        let lacking = list[index + 1..].iter().take(MAX_AHEAD).filter(|path| self.lacks_content(saltenv, path));
        let within_budget = lacking.take_while(|path| {
            bytes += self.info(saltenv, path).flatten().map_or(0, |info| info.size);
            bytes <= MAX_AHEAD_BYTES
        });
        within_budget.cloned().collect()
    }

    fn wanted(&mut self, saltenv: &str, need: Need, ahead: Vec<String>) -> Wanted {
        let next = |list: &IndexSet<String>, asked: &mut usize| -> Vec<String> {
            let start = std::mem::replace(asked, list.len().min(*asked + MAX_AHEAD));
            list[start..*asked].iter().cloned().collect()
        };
        let Environment { to_compare, asked, to_read, asked_to_read, .. } = self.environment(saltenv);
        let (mut infos_soon, to_read) = (next(to_compare, asked), next(to_read, asked_to_read));
        infos_soon.retain(|path| self.info(saltenv, path).is_none());
        let to_read = to_read.into_iter().filter(|path| self.lacks_content(saltenv, path));
        let mut contents_soon: IndexSet<_> = ahead.into_iter().chain(to_read).collect();
        if let Need::Content { path } = &need {
            contents_soon.shift_remove(path);
        }
        Wanted { saltenv: saltenv.into(), need, infos_soon, contents_soon: contents_soon.into_iter().collect() }
    }
}

fn changed(path: &str) -> Error {
    Error::execution(format!("salt://{path} changed during the run")).hint("run it again")
}

fn unanswered() -> Error {
    Error::protocol("the file server left a request unanswered")
}
