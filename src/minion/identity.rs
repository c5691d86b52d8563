//! Who this machine is, by a minion's configuration.

use std::path::PathBuf;

use crate::config::Settings;
use crate::engine::Identity;
use crate::host::{DEFAULT_MAX_OUTPUT, Observer};
use crate::value::{Result, text};

pub fn identity(settings: &Settings) -> Result<Identity> {
    let mut opts = settings.to_map();
    crate::config::rename_environment(&mut opts);
    opts.insert("conf_file".into(), settings.config_dir().join("minion").display().to_string().into());
    opts.insert("cachedir".into(), settings.cache_dir().display().to_string().into());
    opts.insert("max_output".into(), settings.size("max_output")?.unwrap_or(DEFAULT_MAX_OUTPUT).into());
    let mut id = settings.text("id")?.map_or_else(|| unconfigured_id(settings), Ok)?;
    if let Some(domain) = settings.text("append_domain")?.filter(|domain| !id.ends_with(domain) && !id.ends_with('.')) {
        id = format!("{id}.{domain}");
    }
    Ok(Identity { id, grains: settings.map("grains")?, opts })
}

/// Where an id that is not configured is remembered, so that it outlasts a change of the machine's name.
pub fn id_file(settings: &Settings) -> Result<Option<PathBuf>> {
    let is_used = settings.text("id")?.is_none() && settings.flag("minion_id_caching")? != Some(false);
    let root = settings.path("root_dir")?.unwrap_or_else(|| "/".into());
    Ok(is_used.then(|| root.join("etc/salt/minion_id")))
}

/// The id that was remembered, or else the machine's name. DNS is not asked.
fn unconfigured_id(settings: &Settings) -> Result<String> {
    let host = Observer;
    let remembered = id_file(settings)?.filter(|file| host.is_readable(file));
    let remembered = remembered.map(|file| text::read_file(&file)).transpose()?.unwrap_or_default();
    if let Some(id) = remembered.lines().next().map(str::trim).filter(|id| !["", "localhost"].contains(id)) {
        return Ok(id.into());
    }
    let nodename = host.uname().nodename;
    let mut name = host.listed_name(&nodename).filter(|name| !name.starts_with("localhost")).unwrap_or(nodename);
    if settings.flag("minion_id_lowercase")? == Some(true) {
        name = name.to_lowercase();
    }
    // The setting is true for any domain, or names one.
    let short = match settings.flag("minion_id_remove_domain") {
        Ok(Some(true)) => name.split('.').next(),
        Ok(_) => None,
        Err(_) => settings.text("minion_id_remove_domain")?.and_then(|domain| {
            let (short, rest) = name.split_at_checked(name.len().checked_sub(domain.len())?)?;
            short.strip_suffix('.').filter(|_| rest.eq_ignore_ascii_case(&domain))
        }),
    };
    Ok(short.unwrap_or(&name).into())
}
