//! The `flat` roster, one YAML file, and the `dir` roster, one YAML file a host.

use std::path::{Path, PathBuf};

use super::spelling::{ANSIBLE_HINT, KEYS};
use super::{Draft, Entry, Severity, file_path, template};
use crate::base::config::{Setting, Settings};
use crate::base::yaml::{self, Content};
use crate::base::{Context, Error, ErrorKind, Result, Value, text};

pub fn read_file(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let path = file_path(settings)?;
    let is_absent = path.symlink_metadata().is_err_and(|cause| cause.kind() == std::io::ErrorKind::NotFound);
    let may_be_absent = settings.path("roster_file")?.is_none() || settings.is_on("ssh_update_roster")?;
    if is_absent && may_be_absent {
        draft.absent_file = Some(path);
        return Ok(());
    }
    parse(&read_text(&path)?, &path.display().to_string(), settings, draft)
}

pub fn read_text(path: &Path) -> Result<String> {
    text::read_file(path).map_err(|error| error.of_kind(ErrorKind::Config))
}

fn parse(text: &str, origin: &str, settings: &Settings, draft: &mut Draft) -> Result<()> {
    let has_sections = || text.lines().any(|line| line.starts_with('[') && line.trim_end().ends_with(']'));
    let node = template::load(text, origin, settings, yaml::parse_with_text_keys)
        .map_err(|error| if has_sections() { error.hint(ANSIBLE_HINT) } else { error })?;
    let project = settings.project_of(origin.as_ref());
    add_hosts(Setting { project, ..Setting::document("roster", node, origin) }, settings, draft)
}

pub fn add_hosts(mut document: Setting, settings: &Settings, draft: &mut Draft) -> Result<()> {
    // Else a mistyped key would log in with a default, such as the user root.
    crate::engine::runtime::fill_from_sdb(&mut document, settings, true)?;
    let (is_map, place) = (matches!(document.node.content, Content::Map(_)), document.place());
    let hosts = document.into_entries().map_err(|error| match is_map {
        true => error,
        false => Error::config("a roster is a map from ids to hosts")
            .at(place)
            .hint(format!("write `web1: 192.0.2.1`; {ANSIBLE_HINT}")),
    })?;
    let has_defaults = settings.get("roster_defaults").is_some_and(|defaults| defaults.node.to_value().is_truthy());
    // Beside other hosts, an empty entry is how people switch one off for Salt.
    let (mut follows_empty, has_only_ids) = (false, hosts.iter().all(Setting::is_null));
    for host in hosts {
        let is_empty = refuse_stray_key(&host, follows_empty).and_then(|()| is_empty(&host, has_defaults));
        follows_empty = host.is_null();
        let (id, place) = (host.key.clone(), host.place());
        let fields = match is_empty {
            Ok(true) if !has_only_ids => {
                draft.problems.add(Severity::Remark, empty_entry(&host));
                continue;
            }
            checked => checked.and_then(|_| fields(host)),
        };
        match fields {
            Ok(fields) => draft.add(Entry { id, place, fields, refusal: None }),
            Err(error) => draft.problems.add(Severity::Fatal, error),
        }
    }
    Ok(())
}

/// A key that has lost its indentation would become a host, and its value, perhaps a password, a name to look up.
fn refuse_stray_key(host: &Setting, follows_empty: bool) -> Result<()> {
    let is_key = KEYS.iter().any(|(name, _)| *name == host.key) && (host.key != "host" || follows_empty);
    match host.node.content {
        Content::Scalar { .. } if is_key => {
            Err(host.fault("is a host's key, but stands where an id should").hint("indent it under its host"))
        }
        _ if host.key == "roster_defaults" => Err(host.fault("belongs in the master file or the Saltfile")),
        _ => Ok(()),
    }
}

fn fields(host: Setting) -> Result<Vec<Setting>> {
    match host.node.content {
        Content::Scalar { value: Value::Str(_), .. } => Ok(vec![Setting { key: "host".into(), ..host }]),
        _ => host.into_entries(),
    }
}

/// Whether Salt passes over the entry.
fn is_empty(host: &Setting, has_defaults: bool) -> Result<bool> {
    match &host.node.content {
        Content::Map(pairs) => Ok(pairs.is_empty() && !has_defaults),
        Content::Scalar { value: Value::Null | Value::Bool(false), .. } => Ok(true),
        Content::Scalar { value: Value::Str(_), .. } => Ok(false),
        _ => Err(host
            .expected("an address or a map of keys such as `host` and `user`")
            .hint("are its keys indented, without dashes?")),
    }
}

fn empty_entry(host: &Setting) -> Error {
    host.fault("is empty, so it is skipped").hint(format!("give it a key, such as `host: {}`", host.key.escape_debug()))
}

pub fn read_folder(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let folder = settings.path("roster_dir")?.unwrap_or_else(|| settings.config_dir().join("roster.d"));
    let domain = settings.text("roster_domain")?;
    for path in files_in(&folder)? {
        match folder_entry(&path, domain.as_deref(), settings) {
            Ok(entry) => draft.add(entry),
            Err(error) => draft.problems.add(Severity::Fatal, error),
        }
    }
    Ok(())
}

pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(paths_in(folder)?.into_iter().filter(|path| !path.is_dir()).collect())
}

/// Sorted, without hidden files and editors' backups.
pub fn paths_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let is_wanted = |name: &str| !name.starts_with(['.', '#']) && !name.ends_with('~');
    let mut paths: Vec<_> = listing
        .context(|| format!("cannot read {}", folder.display()))?
        .iter()
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(std::fs::DirEntry::path)
        .collect();
    paths.sort();
    Ok(paths)
}

fn folder_entry(path: &Path, domain: Option<&str>, settings: &Settings) -> Result<Entry> {
    let (text, origin) = (read_text(path)?, path.display().to_string());
    let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let document = Setting::document(&id, template::load(&text, &origin, settings, yaml::parse)?, &origin);
    let mut fields = Setting { project: settings.project_of(path), ..document }.entries()?;
    if let Some(domain) = domain.filter(|_| !fields.iter().any(|field| field.key == "host")) {
        fields.push(Setting::from_value("host", &format!("{id}.{}", domain.trim_start_matches('.')).into(), &origin));
    }
    Ok(Entry { id, place: origin, fields, refusal: None })
}
