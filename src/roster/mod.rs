//! Roster sources, turned into typed hosts. It never knows how to log in.

mod ansible;
mod cache;
mod flat;
mod host;
mod openssh;
mod problems;
mod python;
mod scan;
mod select;
mod spelling;
mod template;
mod terraform;
#[cfg(test)]
mod tests;
mod update;
mod vagrant;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::base::config::{Setting, Settings};
use crate::base::{Error, Map, Result, Value, text};
use crate::ssh::Login;
use host::Defaults;
pub use host::Host;
use problems::Problems;
pub use problems::{Problem, Severity};
use scan::Scan;
pub use update::update;

const TYPES: [&str; 9] =
    ["flat", "dir", "sshconfig", "sshknownhosts", "ansible", "vagrant", "terraform", "scan", "cache"];
const UNSUPPORTED_TYPES: [&str; 3] = ["range", "cloud", "clustershell"];

#[derive(Debug, Default)]
pub struct Roster {
    hosts: Arc<Vec<Host>>,
    /// The groups of an Ansible inventory, as lists of ids.
    groups: Map,
    /// The default roster file, if it does not exist. Hosts can still be named directly.
    absent_file: Option<PathBuf>,
    /// It finds its hosts once there is a target.
    scan: Option<Scan>,
    /// A target may name others, and adds no host.
    is_part_of_fleet: bool,
}

/// A host as its source gives it, under the keys of a flat roster.
#[derive(Debug, Default)]
struct Entry {
    id: String,
    /// `file:line`
    place: String,
    fields: Vec<Setting>,
    refusal: Option<Error>,
}

impl Entry {
    fn of_values<'k>(id: &str, values: impl IntoIterator<Item = (&'k str, Value)>, place: &str) -> Self {
        let fields = values.into_iter().map(|(key, value)| Setting::from_value(key, &value, place)).collect();
        Self { id: id.into(), place: place.into(), fields, refusal: None }
    }

    fn place_of(&self, key: &str) -> String {
        self.fields.iter().find(|field| field.key == key).map_or_else(|| self.place.clone(), Setting::place)
    }
}

/// All that the sources have given so far.
#[derive(Default)]
struct Draft {
    entries: IndexMap<String, Entry>,
    groups: Map,
    absent_file: Option<PathBuf>,
    scan: Option<Scan>,
    problems: Problems,
}

impl Roster {
    pub fn load(settings: &Settings) -> Result<Self> {
        let (roster, problems) = Draft::read(settings).finish(settings);
        problems.stop_or_warn().map(|()| roster)
    }

    /// Reads on past mistakes, and also looks at the files that the roster names. `try_login` judges ssh options.
    pub fn check(settings: &Settings, try_login: impl Fn(&Login) -> Result<()>) -> (Self, Vec<Problem>) {
        let mut draft = Draft::read(settings);
        problems::inspect_files(&mut draft, settings);
        let places: Vec<_> = draft.entries.values().map(|entry| entry.place_of("ssh_options")).collect();
        let (roster, mut problems) = draft.finish(settings);
        let mut told = HashSet::new();
        for (host, place) in roster.hosts.iter().zip(places).filter(|(host, _)| !host.login.host.is_empty()) {
            if let Some(error) = try_login(&host.login).err().filter(|error| told.insert(error.message.clone())) {
                problems.add(Severity::Mistake, error.at(&host.id).at(place));
            }
        }
        roster.inspect_nodegroups(settings, &mut problems);
        (roster, problems.into_sorted())
    }

    pub fn from_hosts(hosts: Vec<Host>) -> Self {
        Self { hosts: hosts.into(), ..Self::default() }
    }

    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    pub fn shared_hosts(&self) -> Arc<Vec<Host>> {
        self.hosts.clone()
    }

    /// Each id with its address, for `-H`.
    pub fn address_map(&self) -> Result<Map> {
        self.require_file()?;
        Ok(self.hosts.iter().map(|host| (Value::from(&host.id), Value::from(&host.login.host))).collect())
    }

    fn require_file(&self) -> Result<()> {
        self.absent_file
            .as_ref()
            .filter(|_| self.hosts.is_empty())
            .map_or(Ok(()), |path| Err(problems::no_roster(path)))
    }
}

impl Draft {
    fn read(settings: &Settings) -> Self {
        let mut draft = Self::default();
        let types = draft.problems.keep(roster_types(settings));
        for name in types {
            let outcome = match name.as_str() {
                "flat" => flat::read_file(settings, &mut draft),
                "dir" => flat::read_folder(settings, &mut draft),
                "sshconfig" => openssh::read_config(settings, &mut draft),
                "sshknownhosts" => openssh::read_known_hosts(settings, &mut draft),
                "ansible" => ansible::read(settings, &mut draft),
                "vagrant" => vagrant::read(settings, &mut draft),
                "terraform" => terraform::read(settings, &mut draft),
                "scan" => Scan::read(settings).map(|scan| draft.scan = Some(scan)),
                "cache" => cache::read(settings, &mut draft),
                other => python::read(other, settings, &mut draft)
                    .and_then(|found| found.then_some(()).ok_or_else(|| unknown_type(other))),
            };
            draft.problems.keep(outcome);
        }
        draft
    }

    /// A later source replaces an earlier one's host.
    fn add(&mut self, entry: Entry) {
        self.entries.insert(entry.id.clone(), entry);
    }

    fn finish(self, settings: &Settings) -> (Roster, Problems) {
        let Self { entries, groups, absent_file, scan, mut problems } = self;
        let defaults = Defaults::read(settings, &mut problems);
        let mut hosts = Vec::with_capacity(entries.len());
        for entry in entries.into_values() {
            // What else is wrong with a host that cannot be served should not stop the others.
            let sink = if entry.refusal.is_some() { &mut Problems::default() } else { &mut problems };
            let host = defaults.resolve(&entry, sink);
            if let Some(refusal) = &host.refusal {
                problems.add(Severity::Remark, refusal.clone());
            }
            hosts.push(host);
        }
        (Roster { hosts: hosts.into(), groups, absent_file, scan, is_part_of_fleet: false }, problems)
    }
}

fn roster_types(settings: &Settings) -> Result<Vec<String>> {
    let names: Vec<_> = settings
        .list("roster")?
        .iter()
        .flat_map(|names| names.split(','))
        .map(|name| name.trim().to_lowercase())
        .collect();
    Ok(if names.is_empty() { vec!["flat".to_owned()] } else { names })
}

fn unknown_type(name: &str) -> Error {
    let types = format!("the roster types are {}, and those in the tree's _roster", TYPES.join(", "));
    if UNSUPPORTED_TYPES.contains(&name) {
        return Error::unsupported(format!("the {name} roster is not supported")).hint(types);
    }
    Error::config(format!("there is no roster type '{name}'")).hint(match text::nearest(name, TYPES) {
        Some(near) => format!("did you mean '{near}'?"),
        None => format!("{types}; a file is named with --roster-file"),
    })
}

/// The file of the flat and Ansible rosters.
pub fn file_path(settings: &Settings) -> Result<PathBuf> {
    Ok(settings.path("roster_file")?.unwrap_or_else(|| settings.config_dir().join("roster")))
}

/// Tells one roster's ids from another's.
pub fn source(settings: &Settings) -> Result<String> {
    let is_of_folder =
        |name: &String| name == "vagrant" || (name == "terraform" && settings.get("roster_file").is_none());
    let path = if roster_types(settings)?.iter().any(is_of_folder) { ".".into() } else { file_path(settings)? };
    Ok(format!("{:?} {:?}", settings.list("roster")?, std::path::absolute(path).ok()))
}
