//! Reads the main file, what it includes, and the Saltfile.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{Role, Setting, expand_home};
use crate::base::pattern::glob_matches;
use crate::base::yaml::{self, Content, Node};
use crate::base::{Result, text};

pub type Layer = IndexMap<String, Setting>;

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDED_FILES: usize = 10_000;

/// Names of flags that people put in a Saltfile, where only the name with `ssh_` before it counts.
const FLAG_NAMES: [&str; 9] =
    ["user", "port", "passwd", "priv", "priv_passwd", "sudo", "sudo_user", "max_procs", "identities_only"];

/// The main file need not exist.
pub fn read_configuration(main_file: &Path, role: Role) -> Result<Layer> {
    let is_absent = main_file.symlink_metadata().is_err_and(|cause| cause.kind() == std::io::ErrorKind::NotFound);
    let mut values = if is_absent { Layer::new() } else { read_layer(main_file)? };
    let usual = Setting::from_value("default_include", &format!("{}.d/*.conf", role.name()).into(), "defaults");
    let default_include = values.get("default_include").cloned().unwrap_or(usual);
    let mut includes = Includes { open: vec![identity(main_file)], files_read: 0 };
    for include in [Some(default_include), values.get("include").cloned()].iter().flatten() {
        values.extend(includes.read(include, main_file)?);
    }
    Ok(values)
}

pub fn read_included(pattern: &str, main_file: &Path) -> Result<Layer> {
    let include = Setting::from_value("default_include", &pattern.into(), "defaults");
    Includes { open: vec![identity(main_file)], files_read: 0 }.read(&include, main_file)
}

pub fn read_saltfile(path: &Path, command: &str) -> Result<Layer> {
    let sections = read_layer(path)?;
    let Some(section) = sections.get(command) else {
        let is_near =
            |section: &&Setting| !command.is_empty() && section.key.to_lowercase().replace('_', "-") == command;
        if let Some(section) = sections.values().find(is_near) {
            log::warn!("{}", section.fault(format_args!("is ignored; did you mean `{command}`?")));
        }
        return Ok(Layer::new());
    };
    let mut values = layer(section.entries()?);
    for setting in FLAG_NAMES.iter().filter(|_| command == "salt-ssh").filter_map(|name| values.shift_remove(*name)) {
        log::warn!("{}", setting.fault(format_args!("is ignored; did you mean `ssh_{}`?", setting.key)));
    }
    Ok(values)
}

fn read_layer(path: &Path) -> Result<Layer> {
    let origin = path.display().to_string();
    let node = yaml::parse(&text::read_file(path)?, &origin)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(layer(Setting::document(&name, node, &origin).entries()?))
}

fn layer(settings: Vec<Setting>) -> Layer {
    settings.into_iter().map(|setting| (setting.key.clone(), setting)).collect()
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

struct Includes {
    /// The chain of files that are being read.
    open: Vec<PathBuf>,
    files_read: usize,
}

impl Includes {
    /// As in Salt, the files of one include are merged with each other, and then replace the including file's keys.
    fn read(&mut self, include: &Setting, from: &Path) -> Result<Layer> {
        let mut merged = Layer::new();
        for pattern in include.list()? {
            let mut paths = matching_paths(&from.parent().unwrap_or(Path::new("")).join(expand_home(&pattern)));
            paths.retain(|path| !path.is_dir());
            if paths.is_empty() && include.key == "include" {
                log::warn!("{}", include.fault(format_args!("matches no file: {pattern}")));
            }
            for path in paths {
                for (key, newer) in self.read_file(include, &path)? {
                    let setting = match merged.get(&key) {
                        Some(older) => merge(older, newer),
                        None => newer,
                    };
                    merged.insert(key, setting);
                }
            }
        }
        Ok(merged)
    }

    fn read_file(&mut self, include: &Setting, path: &Path) -> Result<Layer> {
        self.files_read += 1;
        if self.open.contains(&identity(path)) {
            return Err(include.fault(format_args!("makes {} include itself", path.display())));
        }
        if self.open.len() > MAX_INCLUDE_DEPTH || self.files_read > MAX_INCLUDED_FILES {
            return Err(
                include.fault(format_args!("goes past {MAX_INCLUDE_DEPTH} levels or {MAX_INCLUDED_FILES} files"))
            );
        }
        let mut values = read_layer(path)?;
        if let Some(nested) = values.get("include").cloned() {
            self.open.push(identity(path));
            values.extend(self.read(&nested, path)?);
            self.open.pop();
        }
        Ok(values)
    }
}

fn merge(older: &Setting, newer: Setting) -> Setting {
    match (&older.node.content, &newer.node.content) {
        (Content::Map(_), Content::Map(_)) | (Content::List(_), Content::List(_)) => {
            let origin = format!("{} and {}", older.place(), newer.place()).into();
            let mut node = older.node.clone();
            merge_nodes(&mut node, newer.node);
            forget_lines(&mut node);
            Setting { key: newer.key, node, origin, line: 0, project: None }
        }
        _ => newer,
    }
}

/// Maps merge by key, and a list gains the items that it lacks.
fn merge_nodes(older: &mut Node, newer: Node) {
    match (&mut older.content, newer.content) {
        (Content::Map(pairs), Content::Map(more)) => {
            let mut by_key: IndexMap<_, _> = pairs.drain(..).map(|pair| (pair.0.to_value(), pair)).collect();
            for (key, node) in more {
                match by_key.get_mut(&key.to_value()) {
                    Some((_, existing)) => merge_nodes(existing, node),
                    None => drop(by_key.insert(key.to_value(), (key, node))),
                }
            }
            pairs.extend(by_key.into_values());
        }
        (Content::List(items), Content::List(more)) => {
            let present: std::collections::HashSet<_> = items.iter().map(Node::to_value).collect();
            items.extend(more.into_iter().filter(|item| !present.contains(&item.to_value())));
        }
        (content, replacement) => *content = replacement,
    }
}

/// A merged value has lines from several files, which would mislead.
fn forget_lines(node: &mut Node) {
    node.line = 0;
    match &mut node.content {
        Content::Scalar { .. } => {}
        Content::List(items) => items.iter_mut().for_each(forget_lines),
        Content::Map(pairs) => pairs.iter_mut().flat_map(|(key, value)| [key, value]).for_each(forget_lines),
    }
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The existing paths that match, sorted. A wildcard does not match a leading dot.
pub fn matching_paths(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let wanted = part.to_string_lossy();
        let matches = |name: &str| glob_matches(&wanted, name) && (wanted.starts_with('.') || !name.starts_with('.'));
        let step = |folder: &PathBuf| -> Vec<PathBuf> {
            if !has_wildcard(&wanted) || folder.join(part).exists() {
                return vec![folder.join(part)];
            }
            let names = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
            names
                .map(|entry| entry.file_name())
                .filter(|name| matches(&name.to_string_lossy()))
                .map(|name| folder.join(name))
                .collect()
        };
        found = found.iter().flat_map(step).collect();
    }
    found.retain(|path| path.exists());
    found.sort();
    found
}
