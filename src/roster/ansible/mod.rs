//! The `ansible` roster: INI and YAML inventories, read as Ansible reads them but without it.

mod connection;
mod ini;
mod inventory;
mod literal;
mod ranges;
#[cfg(test)]
mod tests;
mod vars_files;
mod yaml;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use inventory::{Inventory, Variables};

use super::{Draft, Problems, file_path, flat};
use crate::base::config::Settings;
use crate::base::{Error, Result, Value};

const EXPORT_HINT: &str = "save its result with `ansible-inventory -i FILE --list --yaml`, and name that file";
/// Files that Ansible passes over in an inventory folder.
const IGNORED_ENDINGS: [&str; 11] = ["bak", "cfg", "md", "orig", "pyc", "pyo", "retry", "rpm", "rst", "swp", "txt"];
const VAULT_HEADER: &str = "$ANSIBLE_VAULT;";

pub fn read(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let path = file_path(settings)?;
    let (files, folder) = if path.is_dir() {
        let is_wanted = |file: &PathBuf| !IGNORED_ENDINGS.contains(&ending(file));
        (flat::files_in(&path)?.into_iter().filter(is_wanted).collect(), path.as_path())
    } else {
        (vec![path.clone()], path.parent().unwrap_or(Path::new("")))
    };
    let mut inventory = Inventory::new();
    for file in &files {
        parse(&flat::read_text(file)?, file, &mut inventory, &mut draft.problems)?;
    }
    add_hosts(&inventory, folder, draft)
}

fn ending(path: &Path) -> &str {
    path.extension().and_then(|ending| ending.to_str()).unwrap_or_default()
}

fn parse(text: &str, path: &Path, inventory: &mut Inventory, problems: &mut Problems) -> Result<()> {
    let origin = path.display().to_string();
    let refuse = |what: &str| Err(Error::unsupported(format!("{origin}:1: {what} not supported")).hint(EXPORT_HINT));
    let first_line = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let first_word = first_line.and_then(|line| line.split_whitespace().next()).unwrap_or_default();
    let looks_like_yaml = first_word.ends_with(':') || first_word == "---" || first_word.starts_with(['{', '%']);
    match ending(path) {
        _ if text.starts_with("#!/") || text.starts_with("#! /") => refuse("inventory scripts are"),
        _ if text.starts_with(VAULT_HEADER) => refuse("Ansible Vault is"),
        "toml" => refuse("TOML inventories are"),
        "yml" | "yaml" | "json" if !first_word.starts_with('[') => yaml::parse(text, &origin, inventory, problems),
        _ if looks_like_yaml => yaml::parse(text, &origin, inventory, problems),
        _ => {
            ini::parse(text, &origin, inventory, problems);
            Ok(())
        }
    }
}

/// Weakest first: the groups' variables in the inventory, those in `group_vars`, the host's own, those in `host_vars`.
fn add_hosts(inventory: &Inventory, folder: &Path, draft: &mut Draft) -> Result<()> {
    let memberships = inventory.memberships()?;
    let mut members: HashMap<&str, Vec<Value>> = inventory.groups.keys().map(|name| (&**name, Vec::new())).collect();
    let mut group_files = HashMap::new();
    for ((id, host), groups) in inventory.hosts.iter().zip(memberships) {
        for group in &groups {
            members.entry(group).or_default().push(id.into());
            group_files.entry(*group).or_insert_with(|| vars_files::read(&folder.join("group_vars"), group, draft));
        }
        let host_files = vars_files::read(&folder.join("host_vars"), id, draft);
        let files = || groups.iter().map(|group| &group_files[group]);
        let layers = (groups.iter().map(|group| &inventory.groups[*group].variables))
            .chain(files().map(|files| &files.variables))
            .chain([&host.variables, &host_files.variables]);
        let variables = layers.flat_map(Variables::iter).map(|(name, value)| (name.as_str(), value)).collect();
        let mut entry = connection::entry(id, &host.place, &variables, &mut draft.problems);
        entry.refusal = files().chain([&host_files]).find_map(|files| files.refusal.clone()).or(entry.refusal);
        draft.add(entry);
    }
    for name in inventory.groups.keys() {
        draft.groups.insert(name.into(), members.remove(name.as_str()).unwrap_or_default().into());
    }
    Ok(())
}
