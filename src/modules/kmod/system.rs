//! Kernel modules: which exist, which are loaded, and which a file loads at boot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};
use crate::host::lines::{joined, one_line};
use crate::host::{Host, Observer, TextFile, Tool};

pub type Names = BTreeSet<String>;

pub struct Loaded {
    pub name: String,
    pub size: String,
    pub use_count: String,
    pub users: Vec<String>,
}

/// The kernel's spelling of the module that a line names before its parameters.
pub fn name_of(line: &str) -> String {
    line.split_whitespace().next().unwrap_or_default().replace('-', "_")
}

pub fn check_name(line: &str) -> Result<()> {
    one_line("A kernel module's name", line)?;
    let mut words = line.split_whitespace();
    let is_name = |word: &str| !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if words.next().is_some_and(is_name) && words.all(|word| word.split_once('=').is_some_and(|it| is_name(it.0))) {
        return Ok(());
    }
    Err(Error::execution(format!("'{line}' is not the name of a kernel module")))
}

pub fn details(host: &Observer) -> Result<Vec<Loaded>> {
    let module = |line: &str| {
        let mut words = line.split_whitespace().map(String::from);
        let (name, size, use_count) = (words.next()?, words.next()?, words.next()?);
        let users = words.next().map(|users| users.split(',').map(Into::into).collect()).unwrap_or_default();
        Some(Loaded { name, size, use_count, users })
    };
    Ok(host.consult(Tool::new("lsmod"))?.checked()?.lines().skip(1).filter_map(module).collect())
}

pub fn loaded(host: &Observer) -> Result<Names> {
    Ok(details(host)?.into_iter().map(|module| module.name).collect())
}

fn folder() -> PathBuf {
    Path::new("/lib/modules").join(Observer.uname().release)
}

fn module_in(path: &Path) -> Option<String> {
    Some(name_of(path.file_name()?.to_str()?.split_once(".ko")?.0))
}

pub fn built_in(host: &Observer) -> Names {
    let list = host.peek(folder().join("modules.builtin")).unwrap_or_default();
    list.lines().filter_map(|line| module_in(line.as_ref())).collect()
}

pub fn available(host: &Observer) -> Names {
    let (mut names, mut folders) = (built_in(host), vec![folder()]);
    while let Some(folder) = folders.pop() {
        for (path, info) in host.children(&folder).unwrap_or_default() {
            if info.is_dir() { folders.push(path) } else { names.extend(module_in(&path)) }
        }
    }
    names
}

/// The file of modules to load at boot.
#[derive(Clone, Copy)]
pub struct BootList(&'static str);

impl BootList {
    pub fn new(has_systemd: bool) -> Self {
        Self(if has_systemd { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" })
    }

    pub fn names(self, host: &Observer) -> Result<Names> {
        let text = TextFile::open(host, self.0)?.text;
        Ok(text.lines().map(name_of).filter(|name| !name.is_empty() && !name.starts_with(['#', ';'])).collect())
    }

    /// Whether it had to.
    fn add(self, host: &Host, module: &str) -> Result<bool> {
        if self.names(host)?.contains(&name_of(module)) {
            return Ok(false);
        }
        let file = TextFile::open(host, self.0)?;
        let mut lines: Vec<_> = file.text.lines().collect();
        match lines.iter_mut().find(|line| line.strip_prefix('#').map(str::trim) == Some(module)) {
            Some(line) => *line = module,
            None => lines.push(module),
        }
        file.save_making_folders(host, &joined(lines)).map(|()| true)
    }

    fn remove(self, host: &Host, module: &str, comment: bool) -> Result<bool> {
        if !self.names(host)?.contains(&name_of(module)) {
            return Ok(false);
        }
        let file = TextFile::open(host, self.0)?;
        let lines = file.text.lines().map(|line| match name_of(line) == name_of(module) {
            false => line.into(),
            true if comment => format!("#{line}"),
            true => String::new(),
        });
        file.save(host, &joined(lines)).map(|()| true)
    }
}

/// Returns the modules that were loaded or listed.
pub fn load(host: &Host, module: &str, persist: Option<BootList>) -> Result<Names> {
    check_name(module)?;
    let before = loaded(host)?;
    let reply = host.perform(Tool::new("modprobe").operands(module.split_whitespace()))?;
    if !reply.succeeded() {
        return Err(Error::execution(format!("Error loading module {module}: {}", reply.complaint())));
    }
    let mut changed = &loaded(host)? - &before;
    if persist.map_or(Ok(false), |list| list.add(host, module))? {
        changed.insert(name_of(module));
    }
    Ok(changed)
}

/// Returns the modules that were unloaded or taken off the list.
pub fn remove(host: &Host, module: &str, persist: Option<BootList>, comment: bool) -> Result<Names> {
    check_name(module)?;
    let (before, name) = (loaded(host)?, name_of(module));
    if before.contains(&name) || persist.is_none() {
        let reply = host.perform(Tool::new("rmmod").operands([&name]))?;
        if !reply.succeeded() {
            return Err(Error::execution(format!("Error removing module {module}: {}", reply.complaint())));
        }
    }
    let mut changed = &before - &loaded(host)?;
    if persist.map_or(Ok(false), |list| list.remove(host, module, comment))? {
        changed.insert(name);
    }
    Ok(changed)
}
