//! The `terraform` roster: the `salt_host` resources of a state file.

use std::collections::HashSet;

use super::{Draft, Entry, Severity, flat};
use crate::base::config::Settings;
use crate::base::{Error, ErrorKind, Result, Value, json};

const KEYS: [&str; 12] = [
    "host",
    "user",
    "passwd",
    "port",
    "sudo",
    "sudo_user",
    "tty",
    "priv",
    "timeout",
    "minion_opts",
    "thin_dir",
    "cmd_umask",
];

pub fn read(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let path = settings.path("roster_file")?.unwrap_or_else(|| "terraform.tfstate".into());
    let origin = path.display().to_string();
    let text = flat::read_text(&path).map_err(|error| error.hint("for a remote state: terraform state pull >FILE"))?;
    let state = json::parse(&text).map_err(|error| error.of_kind(ErrorKind::Config).at(&origin))?;
    let hosts = salt_hosts(&state).ok_or_else(|| Error::config("this is not a Terraform state").at(&origin))?;
    if hosts.is_empty() {
        draft.problems.add(Severity::Mistake, Error::config("no resource is a salt_host").at(&origin));
    }
    let mut ids = HashSet::new();
    for attributes in hosts {
        let given = |key| attributes.get(key).filter(|value| is_set(value));
        let id = given("salt_id").ok_or_else(|| Error::config("a salt_host has no salt_id").at(&origin))?.to_string();
        if !ids.insert(id.clone()) {
            return Err(Error::config(format!("two resources have the salt_id '{}'", id.escape_debug())).at(&origin));
        }
        let values = KEYS.into_iter().filter_map(|key| Some((key, given(key)?.clone())));
        let no_address = || Error::config(format!("{id} has no host")).at(&origin).hint("run terraform refresh");
        draft
            .add(Entry { refusal: given("host").is_none().then(no_address), ..Entry::of_values(&id, values, &origin) });
    }
    Ok(())
}

/// Terraform writes a type's zero for an attribute that was left out.
fn is_set(value: &Value) -> bool {
    value.is_truthy() || value.as_bool().is_some()
}

/// The attributes of each.
fn salt_hosts(state: &Value) -> Option<Vec<&Value>> {
    let is_host = |resource: &&Value| resource.get("type").and_then(Value::as_str) == Some("salt_host");
    if let Some(resources) = state.get("resources") {
        let instances = resources.as_list()?.iter().filter(is_host).filter_map(|it| it.get("instances")?.as_list());
        // A deposed one has been replaced, and waits to be destroyed.
        return instances.flatten().filter(|it| it.get("deposed").is_none()).map(|it| it.get("attributes")).collect();
    }
    // Before Terraform 0.12.
    let modules = state.get("modules")?.as_list()?.iter().filter_map(|module| module.get("resources")?.as_map());
    modules
        .flat_map(|resources| resources.values())
        .filter(is_host)
        .map(|it| it.get("primary")?.get("attributes"))
        .collect()
}
