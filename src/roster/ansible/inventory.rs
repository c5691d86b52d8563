//! Hosts, groups and their variables, whichever format they came in.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::ranges;
use crate::base::config::Setting;
use crate::base::{Error, Result};

pub const ALL: &str = "all";
pub const UNGROUPED: &str = "ungrouped";
const MAX_GROUP_DEPTH: usize = 64;

pub type Variables = IndexMap<String, Setting>;

#[derive(Default)]
pub struct Group {
    pub variables: Variables,
    /// Each with the place that makes it a parent.
    parents: IndexMap<String, String>,
    /// `ansible_group_priority`, which orders groups of equal depth.
    priority: Option<i64>,
}

pub struct Member {
    pub place: String,
    pub variables: Variables,
    groups: IndexSet<String>,
}

pub struct Inventory {
    pub hosts: IndexMap<String, Member>,
    pub groups: IndexMap<String, Group>,
}

impl Inventory {
    pub fn new() -> Self {
        Self { hosts: IndexMap::new(), groups: [ALL, UNGROUPED].map(|name| (name.to_owned(), Group::default())).into() }
    }

    pub fn add_group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    pub fn add_child(&mut self, parent: &str, child: &str, place: String) {
        self.add_group(child).parents.insert(parent.to_owned(), place);
    }

    pub fn set_group_variable(&mut self, group: &str, variable: Setting) -> Result<()> {
        let group = self.add_group(group);
        if variable.key == "ansible_group_priority" {
            group.priority = variable.number()?;
        } else {
            group.variables.insert(variable.key.clone(), variable);
        }
        Ok(())
    }

    /// The key of `pattern` is a name, perhaps with ranges and a port. Ansible takes a port only where a host first
    /// appears.
    pub fn add_hosts(&mut self, group: &str, pattern: &Setting, variables: &[Setting]) -> Result<()> {
        let room = ranges::MAX_HOSTS - self.hosts.len();
        let (names, port) = ranges::expand(&pattern.key, room).map_err(|error| error.at(pattern.place()))?;
        let port = port.map(|port| pattern.beside("ansible_port", &port.into()));
        for name in names {
            let host = self.hosts.entry(name).or_insert_with(|| Member {
                place: pattern.place(),
                variables: port.iter().map(|port| (port.key.clone(), port.clone())).collect(),
                groups: IndexSet::new(),
            });
            host.groups.insert(group.to_owned());
            host.variables.extend(variables.iter().map(|variable| (variable.key.clone(), variable.clone())));
        }
        Ok(())
    }

    /// For each host, all its groups. A later group's variables win.
    pub fn memberships(&self) -> Result<Vec<Vec<&str>>> {
        let mut depths = HashMap::new();
        for name in self.groups.keys() {
            self.depth(name, &mut Vec::new(), &mut depths)?;
        }
        let in_order = |host| {
            let mut groups = self.groups_of(host);
            groups.sort_by_cached_key(|name| (depths[name], self.groups[*name].priority.unwrap_or(1), *name));
            groups
        };
        Ok(self.hosts.values().map(in_order).collect())
    }

    fn groups_of<'a>(&'a self, host: &'a Member) -> Vec<&'a str> {
        let named = host.groups.iter().map(String::as_str).filter(|name| ![ALL, UNGROUPED].contains(name));
        let mut groups: IndexSet<_> = named.collect();
        if groups.is_empty() {
            groups.insert(UNGROUPED);
        }
        let mut next = 0;
        while let Some(name) = groups.get_index(next) {
            groups.extend(self.groups[*name].parents.keys().map(String::as_str));
            next += 1;
        }
        groups.insert(ALL);
        groups.into_iter().collect()
    }

    /// The longest way up to `all`. `below` holds the groups that led here.
    fn depth<'a>(
        &'a self,
        name: &'a str,
        below: &mut Vec<&'a str>,
        known: &mut HashMap<&'a str, usize>,
    ) -> Result<usize> {
        if let Some(depth) = known.get(name) {
            return Ok(*depth);
        }
        let mut depth = usize::from(name != ALL);
        below.push(name);
        for (parent, place) in &self.groups[name].parents {
            if name == ALL || below.contains(&parent.as_str()) {
                return Err(Error::config(format!("the group '{}' contains itself", name.escape_debug())).at(place));
            }
            let too_deep = || Error::config(format!("groups are nested more than {MAX_GROUP_DEPTH} deep")).at(place);
            if below.len() > MAX_GROUP_DEPTH {
                return Err(too_deep());
            }
            depth = depth.max(self.depth(parent, below, known)? + 1);
            if depth > MAX_GROUP_DEPTH {
                return Err(too_deep());
            }
        }
        below.pop();
        known.insert(name, depth);
        Ok(depth)
    }
}
