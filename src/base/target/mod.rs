//! Which hosts a target expression means.

#[cfg(all(feature = "controller", any(test, fuzzing)))]
pub mod fuzzing;
mod parse;
mod subdict;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use indexmap::IndexSet;
use ipnet::IpNet;
use subdict::Query;

use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Error, Map, Result, Value};

/// What [`Target::grain_names`] gives for an expression that may read any grain.
pub const ANY_GRAIN: &str = "*";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Glob,
    Pcre,
    List,
    Nodegroup,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    PillarExact,
    Subnet,
    Compound,
}

impl Kind {
    /// By Salt's `tgt_type`.
    pub fn from_name(name: &str) -> Result<Self> {
        Ok(match name {
            "glob" => Self::Glob,
            "pcre" => Self::Pcre,
            "list" => Self::List,
            "nodegroup" => Self::Nodegroup,
            "grain" => Self::Grain,
            "grain_pcre" => Self::GrainPcre,
            "pillar" => Self::Pillar,
            "pillar_pcre" => Self::PillarPcre,
            "pillar_exact" => Self::PillarExact,
            "ipcidr" => Self::Subnet,
            "compound" => Self::Compound,
            _ => return Err(Error::unsupported(format!("targets of the type '{name}' are not supported"))),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Separates the levels of a grain's path, and the path from the pattern.
    pub delimiter: String,
    /// Salt's `nodegroups`: compound expressions.
    pub nodegroups: Map,
    /// Salt's `ssh_list_nodegroups`: lists of ids. They win over `nodegroups`.
    pub list_nodegroups: Map,
    /// Read `(web*` as a glob, as Salt does, where it would be an error.
    pub allows_glued_parentheses: bool,
    /// Compare the pillar with plain text, never with a pattern.
    pub is_pillar_exact: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            delimiter: ":".into(),
            nodegroups: Map::new(),
            list_nodegroups: Map::new(),
            allows_glued_parentheses: false,
            is_pillar_exact: false,
        }
    }
}

#[derive(Clone, Copy)]
pub struct KnownGrains<'a> {
    pub values: &'a Map,
    /// Whether a grain that is not in `values` is known not to exist.
    pub complete: bool,
}

#[derive(Debug)]
pub struct Target {
    expression: String,
    kind: Kind,
    test: Test,
    listed_ids: IndexSet<String>,
    grain_names: IndexSet<String>,
}

#[derive(Debug)]
enum Test {
    Glob(String),
    Regex(Regex),
    List(IndexSet<String>),
    Grain(Query),
    Pillar(Query),
    Subnet(IpNet),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Target {
    pub fn parse(expression: &str, kind: Kind, options: &Options) -> Result<Self> {
        parse::target(expression, kind, options)
    }

    /// `None` when the answer depends on a grain that is not known yet. Fails if a regular expression gives up.
    pub fn matches(&self, id: &str, grains: &KnownGrains) -> Result<Option<bool>> {
        self.matches_with_pillar(id, grains, &KnownGrains { values: &Map::new(), complete: false })
    }

    pub fn matches_with_pillar(&self, id: &str, grains: &KnownGrains, pillar: &KnownGrains) -> Result<Option<bool>> {
        self.test.matches(Subject { id, grains, pillar })
    }

    /// The top-level grains that matching reads. [`ANY_GRAIN`] among them stands for all.
    pub fn grain_names(&self) -> Vec<String> {
        self.grain_names.iter().cloned().collect()
    }

    pub fn reads_pillar(&self) -> bool {
        self.test.reads_pillar()
    }

    /// The ids that were named one by one, and so must exist. Those in `nodegroups` may be minions, and are left out.
    pub fn listed_ids(&self) -> Vec<String> {
        self.listed_ids.iter().cloned().collect()
    }

    /// The words of a target that is only a plain name or a list.
    pub fn plain_names(&self) -> Vec<&str> {
        let listed = self.listed_ids.iter().map(String::as_str).filter(|_| self.kind == Kind::List);
        listed.chain(self.plain_name()).collect()
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn expression(&self) -> &str {
        &self.expression
    }

    /// The expression, if it is a glob without wildcards.
    pub fn plain_name(&self) -> Option<&str> {
        Some(self.expression.as_str()).filter(|name| self.kind == Kind::Glob && !name.contains(['*', '?', '[']))
    }
}

#[derive(Clone, Copy)]
struct Subject<'a> {
    id: &'a str,
    grains: &'a KnownGrains<'a>,
    pillar: &'a KnownGrains<'a>,
}

impl Test {
    fn reads_pillar(&self) -> bool {
        match self {
            Self::Not(test) => test.reads_pillar(),
            Self::All(tests) | Self::Any(tests) => tests.iter().any(Self::reads_pillar),
            other => matches!(other, Self::Pillar(_)),
        }
    }

    fn matches(&self, subject: Subject) -> Result<Option<bool>> {
        let Subject { id, grains, pillar } = subject;
        Ok(match self {
            Self::Glob(pattern) => Some(glob_matches(pattern, id)),
            Self::Regex(regex) => Some(regex.matches_start(id)?),
            Self::List(ids) => Some(ids.contains(id)),
            Self::Grain(query) => grains.verdict(query.top_key(), query.matches(grains.values)?),
            Self::Pillar(query) => pillar.verdict(query.top_key(), query.matches(pillar.values)?),
            Self::Subnet(subnet) => {
                let name = address_grain(subnet);
                grains.verdict(name, grains.values.get(name).is_some_and(|addresses| in_subnet(subnet, addresses)))
            }
            Self::Not(test) => test.matches(subject)?.map(|matched| !matched),
            Self::All(tests) => settle(tests, false, subject)?,
            Self::Any(tests) => settle(tests, true, subject)?,
        })
    }
}

/// One `decisive` answer settles `and` or `or`, whatever is unknown beside it.
fn settle(tests: &[Test], decisive: bool, subject: Subject) -> Result<Option<bool>> {
    let mut answer = Some(!decisive);
    for test in tests {
        match test.matches(subject)? {
            Some(matched) if matched == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => answer = None,
        }
    }
    Ok(answer)
}

impl KnownGrains<'_> {
    fn verdict(&self, name: &str, matched: bool) -> Option<bool> {
        (matched || self.complete || (name != ANY_GRAIN && self.values.contains_key(name))).then_some(matched)
    }
}

fn address_grain(subnet: &IpNet) -> &'static str {
    if subnet.addr().is_ipv4() { "ipv4" } else { "ipv6" }
}

fn in_subnet(subnet: &IpNet, addresses: &Value) -> bool {
    let parse = |address: &Value| address.as_str()?.split('%').next()?.parse::<IpAddr>().ok();
    let addresses = addresses.as_list().unwrap_or(std::slice::from_ref(addresses));
    addresses.iter().filter_map(parse).any(|address| subnet.contains(&address))
}
