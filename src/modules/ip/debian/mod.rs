//! ifupdown's files.

mod file;
mod settings;
mod stanza;

use std::path::{Path, PathBuf};

pub use settings::settings;

use self::file::Definition;
use super::edit::{Edit, Interface};
use crate::base::Result;
use crate::base::pattern::glob_matches;
use crate::host::lines::{joined, one_word};
use crate::host::{Observer, TextFile};
use crate::modules::options::Options;

const MAIN: &str = "/etc/network/interfaces";

/// The main file, and all that it includes.
fn files(host: &Observer) -> Result<Vec<TextFile>> {
    let (mut files, mut next) = (vec![TextFile::open(host, MAIN)?], 0);
    while let Some(file) = files.get(next) {
        let beside = file.path.parent().unwrap_or(Path::new("/"));
        let mut included = Vec::new();
        for (is_folder, path) in file::sources(&file.text) {
            let pattern = if is_folder { beside.join(path).join("*") } else { beside.join(path) };
            let pattern = pattern.to_string_lossy();
            let (folder, pattern) = pattern.rsplit_once('/').unwrap_or_default();
            let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            let mut names = host.list(folder);
            names
                .retain(|name| glob_matches(pattern, name) && !name.starts_with('.') && (!is_folder || is_plain(name)));
            names.sort();
            included.extend(names.iter().map(|name| Path::new(folder).join(name)));
        }
        for path in included.iter().filter(|path| host.is_file(path)) {
            if !files.iter().any(|known| host.real_path(&known.path) == host.real_path(path)) {
                files.push(TextFile::open(host, path)?);
            }
        }
        next += 1;
    }
    Ok(files)
}

fn shown(text: &str) -> Vec<String> {
    if text.is_empty() { Vec::new() } else { text.split('\n').map(|line| format!("{line}\n")).collect() }
}

fn defined(files: &[TextFile], name: &str) -> Definition {
    let mut definition = Definition::default();
    files.iter().for_each(|file| definition.read(&file.text, name));
    definition
}

pub fn current(host: &Observer, name: &str) -> Result<Vec<String>> {
    Ok(shown(&defined(&files(host)?, name).text(name)))
}

/// Only the lines of this interface change, in the file that has them.
pub fn interface(host: &Observer, wanted: &Interface, options: &mut Options) -> Result<Edit> {
    let (name, mut files) = (wanted.name, files(host)?);
    if wanted.kind == "source" {
        let (path, main) = (options.required("source", "source lines")?, files.swap_remove(0));
        one_word("source", &path)?;
        let (line, is_there) = (format!("source {path}\n"), file::sources(&main.text).contains(&(false, path)));
        let text = if is_there { main.text.clone() } else { joined(main.text.lines()) + &line };
        let old = if is_there { shown(&line) } else { Vec::new() };
        return Ok(Edit { old, new: shown(&line), files: vec![(main, text)], ..Edit::default() });
    }
    let has_it = |file: &TextFile| !defined(std::slice::from_ref(file), name).stanzas.is_empty();
    let home = match options.take::<PathBuf>("filename")?.map(|file| Path::new("/etc/network/interfaces.d").join(file))
    {
        None => files.iter().position(has_it).unwrap_or(0),
        Some(path) => match files.iter().position(|file| host.real_path(&file.path) == host.real_path(&path)) {
            Some(at) => at,
            None => {
                files.push(TextFile::open(host, path)?);
                files.len() - 1
            }
        },
    };
    let (old, mut new) = (defined(&files, name), stanza::wanted(wanted, options)?);
    if !host.exists("/usr/share/ifupdown2") {
        new.separate_addresses();
    }
    new.keep_foreign_options(&old);
    let (old, new) = (old.text(name), new.text(name));
    let is_only_moved = old == new && !has_it(&files[home]);
    let mut edit = Edit { old: shown(if is_only_moved { "" } else { &old }), new: shown(&new), ..Edit::default() };
    // The new stanza is written before an old one is taken out of another file.
    files.swap(0, home);
    for (at, file) in files.into_iter().enumerate() {
        let text = file::replaced(&file.text, name, if at == 0 { &new } else { "" });
        if text != file.text {
            edit.files.push((file, text));
        }
    }
    edit.package = match wanted.kind {
        "vlan" => Some("vlan"),
        "bridge" => Some("bridge-utils"),
        _ => None,
    };
    Ok(edit)
}
