//! Applies a target to the roster.

use std::collections::HashSet;
use std::net::{IpAddr, ToSocketAddrs};

use super::host::{Defaults, split_address};
use super::{Entry, Host, Problems, Roster, Severity, openssh, scan};
use crate::base::config::{Setting, Settings};
use crate::base::target::{Kind, KnownGrains, Options, Target};
use crate::base::yaml::Content;
use crate::base::{Error, ErrorKind, Map, Result, Value, text};

const MAX_UNKNOWN_IDS_SHOWN: usize = 20;

#[derive(Debug, Default)]
pub struct Selection {
    pub matched: Vec<Host>,
    /// Whether these match depends on grains that only the hosts know.
    pub undecided: Vec<Host>,
}

impl Roster {
    /// The delimiter and nodegroups of the settings, and the groups of an Ansible inventory.
    pub fn target_options(&self, settings: &Settings) -> Result<Options> {
        let mut list_nodegroups = nodegroups(settings.get("ssh_list_nodegroups"))?;
        list_nodegroups.extend(self.groups.clone());
        Ok(Options {
            delimiter: settings.text("delimiter")?.unwrap_or_else(|| Options::default().delimiter),
            nodegroups: nodegroups(settings.get("nodegroups"))?,
            list_nodegroups,
            ..Options::default()
        })
    }

    /// For a master's jobs, whose targets also name hosts that are reached in other ways.
    #[must_use]
    pub fn only(self, ids: &HashSet<String>) -> Self {
        let hosts = self.hosts.iter().filter(|host| ids.contains(&host.id)).cloned().collect::<Vec<_>>().into();
        Self { hosts, is_part_of_fleet: true, ..self }
    }

    /// That nothing matched is left to the caller, unless the cause is a missing roster file.
    pub fn select(&self, target: &Target, settings: &Settings) -> Result<Selection> {
        let mut selection = Selection::default();
        for host in self.hosts() {
            match target.matches(&host.id, &KnownGrains { values: &host.grains, complete: false })? {
                Some(true) => selection.matched.push(host.clone()),
                Some(false) => {}
                None => selection.undecided.push(host.clone()),
            }
        }
        if self.is_part_of_fleet {
            return Ok(selection);
        }
        let mut listed = target.listed_ids();
        if let Some(scan) = &self.scan {
            let known = self.ids();
            let mut words = target.plain_names();
            words.retain(|word| scan::is_scannable(word) && !known.contains(word));
            if words.is_empty() && known.is_empty() {
                let error = Error::usage("the scan roster needs an address or a network as its target");
                return Err(error.hint("such as 192.0.2.0/24; give several with -L"));
            }
            selection.matched.extend(resolve(&scan.entries(&words)?, settings)?);
            listed.retain(|id| !words.contains(&id.as_str()));
        }
        if let Some(name) = target.plain_name().filter(|name| selection.matched.is_empty() && !self.scans(name)) {
            selection.matched.extend(self.named_directly(name, settings)?);
        }
        if selection.matched.is_empty() {
            self.require_file()?;
        }
        self.require_ids(&listed, &self.ids())?;
        Ok(selection)
    }

    pub fn scans(&self, word: &str) -> bool {
        self.scan.is_some() && scan::is_scannable(word)
    }

    fn ids(&self) -> HashSet<&str> {
        self.hosts.iter().map(|host| host.id.as_str()).collect()
    }

    fn require_ids(&self, ids: &[String], known: &HashSet<&str>) -> Result<()> {
        let unknown: Vec<_> = ids.iter().map(String::as_str).filter(|id| !known.contains(id)).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let shown = &unknown[..unknown.len().min(MAX_UNKNOWN_IDS_SHOWN)];
        let more = if shown.len() < unknown.len() {
            format!(" and {} more", unknown.len() - shown.len())
        } else {
            String::new()
        };
        let near: indexmap::IndexSet<_> = shown.iter().filter_map(|id| self.nearest_id(id)).collect();
        let error = Error::new(ErrorKind::NoMatch, format!("not in the roster: {}{more}", shown.join(", ")));
        Err(if near.is_empty() {
            error
        } else {
            error.hint(format!("did you mean {}?", Vec::from_iter(near).join(", ")))
        })
    }

    pub fn nearest_id(&self, typed: &str) -> Option<&str> {
        text::nearest(typed, self.hosts.iter().map(|host| host.id.as_str()))
    }

    /// `host` or `user@host`, where no id is spelled so.
    fn named_directly(&self, written: &str, settings: &Settings) -> Result<Option<Host>> {
        let Ok((user, name)) = split_address(written) else { return Ok(None) };
        if let Some(listed) = self.hosts.iter().find(|host| host.id == name && user.is_some()) {
            let mut host = listed.clone();
            host.login.user = user;
            return Ok(Some(host));
        }
        if !is_reachable(&name, settings) {
            return Ok(None);
        }
        let entry = Entry::of_values(&name, [("host", written.into())], "command line");
        Ok(resolve(&[entry], settings)?.pop().map(|host| Host { direct: true, ..host }))
    }

    pub(super) fn inspect_nodegroups(&self, settings: &Settings, problems: &mut Problems) {
        let (options, known) = (problems.keep(self.target_options(settings)), self.ids());
        let groups = ["ssh_list_nodegroups", "nodegroups"].into_iter().filter_map(|key| settings.get(key));
        for group in groups.flat_map(Setting::items).flat_map(|groups| groups.entries().unwrap_or_default()) {
            let target = Target::parse(&group.key, Kind::Nodegroup, &options);
            if let Err(error) = target.and_then(|target| self.require_ids(&target.listed_ids(), &known)) {
                let severity = if error.kind == ErrorKind::Unsupported { Severity::Remark } else { Severity::Mistake };
                problems.add(severity, error.at(group.place()));
            }
        }
    }
}

/// Hosts that only the target names.
fn resolve(entries: &[Entry], settings: &Settings) -> Result<Vec<Host>> {
    // The defaults' own problems were reported when the roster was loaded.
    let (defaults, mut problems) = (Defaults::read(settings, &mut Problems::default()), Problems::default());
    let hosts = entries.iter().map(|entry| defaults.resolve(entry, &mut problems)).collect();
    problems.stop_or_warn().map(|()| hosts)
}

fn is_reachable(name: &str, settings: &Settings) -> bool {
    // The resolver would read a mistyped id such as `7` or `10.1` as an address.
    let looks_numeric =
        name.split('.').all(|part| part.starts_with("0x") || part.bytes().all(|byte| byte.is_ascii_digit()));
    name.parse::<IpAddr>().is_ok()
        || openssh::is_alias(name, settings)
        || (!looks_numeric && (name, 22).to_socket_addrs().is_ok())
}

/// Names and ids keep their spelling. Salt also takes a list of one-key maps.
fn nodegroups(setting: Option<&Setting>) -> Result<Map> {
    let mut groups = Map::new();
    for part in setting.map(Setting::items).unwrap_or_default() {
        for group in part.entries()? {
            let members = match group.node.content {
                Content::Scalar { .. } => Value::from(group.text()?),
                _ => Value::from(group.list()?),
            };
            groups.insert(group.key.into(), members);
        }
    }
    Ok(groups)
}
