//! Who this machine is, by a minion's configuration.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use super::name;
use crate::base::config::{self, Role, Setting, Settings};
use crate::base::job::{Argument, Request};
use crate::base::{Result, Value};
use crate::engine::Identity;
use crate::engine::fileserver::FileRoots;
use crate::engine::runtime::{self, LocalFiles};
use crate::host::{DEFAULT_MAX_OUTPUT, Observer};

pub fn identity(settings: &Settings) -> Result<Identity> {
    find(settings).map(|(identity, _)| identity)
}

/// The same, and a name that had to be chosen is remembered, so that it outlasts a change of the machine's.
pub fn lasting_identity(settings: &Settings) -> Result<Identity> {
    let (mut identity, chosen) = find(settings)?;
    if settings.role() == Role::Proxy {
        identity.policy.proxy_type = Some(String::new());
    } else {
        identity.fixed_grains = crate::engine::grains::HostGrains::new(&identity).fixed();
    }
    crate::pki::check_id(&identity.id)?;
    if let (Some(name), Some(file)) = (chosen, id_file(settings)?) {
        let remembered = runtime::own_host().edit(&file, &mut |_| Ok(name.clone()));
        remembered.unwrap_or_else(|error| log::warn!("The id will follow the machine's name: {error}"));
    }
    Ok(identity)
}

/// With the name that was chosen, if it was neither configured nor remembered.
fn find(settings: &Settings) -> Result<(Identity, Option<String>)> {
    let mut opts = settings.to_map();
    config::rename_environment(&mut opts);
    opts.insert("conf_file".into(), settings.config_dir().join(settings.role().name()).display().to_string().into());
    opts.insert("cachedir".into(), settings.cache_dir().display().to_string().into());
    let mut nameless = Identity { grains: settings.map("grains")?, opts, ..Identity::default() };
    nameless.policy.max_output = Some(settings.size("max_output")?.unwrap_or(DEFAULT_MAX_OUTPUT));
    let known = settings.text("id")?.map_or_else(|| remembered(settings), |id| Ok(Some(id)))?;
    let chosen = known.is_none().then(|| choose(settings, &nameless)).transpose()?;
    let mut id = known.or(chosen.clone()).unwrap_or_default();
    let takes_domain = !id.ends_with('.') && chosen.as_ref().is_none_or(|name| name.parse::<Ipv4Addr>().is_err());
    if let Some(domain) = settings.text("append_domain")?.filter(|domain| takes_domain && !id.ends_with(domain)) {
        id = format!("{id}.{domain}");
    }
    Ok((Identity { id, ..nameless }, chosen))
}

/// Where an id that is not configured is remembered.
pub fn id_file(settings: &Settings) -> Result<Option<PathBuf>> {
    let is_used = settings.text("id")?.is_none() && settings.flag("minion_id_caching")? != Some(false);
    let root = settings.path("root_dir")?.unwrap_or_else(|| "/".into());
    Ok(is_used.then(|| root.join("etc/salt/minion_id")))
}

fn remembered(settings: &Settings) -> Result<Option<String>> {
    let Some(file) = id_file(settings)?.filter(|file| Observer.is_readable(file)) else { return Ok(None) };
    let text = crate::base::text::read_file(&file)?;
    Ok(text.lines().next().map(str::trim).filter(|name| !["", "localhost"].contains(name)).map(Into::into))
}

fn choose(settings: &Settings, nameless: &Identity) -> Result<String> {
    let mut name = match settings.get("id_function").filter(|setting| setting.node.to_value().is_truthy()) {
        Some(setting) => ask_function(setting, nameless)?,
        None => name::of_machine(&Observer),
    };
    if settings.is_on("minion_id_lowercase")? {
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

/// `id_function` is a function's name, or a map from that to its keywords.
fn ask_function(setting: &Setting, nameless: &Identity) -> Result<String> {
    let (function, keywords) = match setting.node.to_value() {
        Value::Map(call) => call.into_iter().next().unwrap_or_default(),
        name => (name, Value::Null),
    };
    let named = |(name, value): (&Value, &Value)| Argument::named(&name.to_string(), value.clone());
    let arguments = keywords.as_map().into_iter().flatten().map(named).collect();
    let request = Request { jid: String::new(), function: function.to_string(), arguments };
    let no_files = LocalFiles::new(FileRoots::new(Default::default()).into(), nameless);
    let mut identity = nameless.clone();
    identity.policy.has_no_pillar = true;
    let answer = runtime::run(&request, identity, &no_files);
    let answer =
        answer.map_err(|error| setting.fault(format_args!("failed: {}", error.message)).hint("or set `id`"))?;
    let name = answer.value.as_str().filter(|name| !name.is_empty() && answer.retcode == 0);
    name.map(Into::into).ok_or_else(|| setting.fault(format_args!("gave no name: {function} must return text")))
}
