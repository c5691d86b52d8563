//! Which files are withheld: from all by `file_ignore_glob` and `file_ignore_regex`, from some by `file_acl`.

use super::with_folders_above;
use crate::base::config::{Refusals, Settings, Use};
use crate::base::pattern::{Regex, glob_matches};
use crate::base::target::{self, KnownGrains, Target};
use crate::base::{Map, Result};

#[derive(Debug, Default)]
pub struct Rules {
    ignored_globs: Vec<String>,
    ignored_regexes: Vec<Regex>,
    acl: Vec<(String, Vec<Target>)>,
    refusals: Refusals,
}

/// The globs of `file_acl` that are closed to one host.
#[derive(Clone, Debug, Default)]
pub struct Withheld(Vec<String>);

impl Rules {
    pub fn read(settings: &Settings) -> Result<Self> {
        let mut rules = Self { ignored_globs: settings.list("file_ignore_glob")?, ..Self::default() };
        rules.refusals = settings.refusals().clone();
        if let Some(setting) = settings.get("file_ignore_regex") {
            for source in setting.list()? {
                rules
                    .ignored_regexes
                    .push(Regex::new(&source).map_err(|error| setting.fault(error.into_details().message))?);
            }
        }
        let Some(acl) = settings.get("file_acl").filter(|acl| !acl.is_null()) else { return Ok(rules) };
        let (nodegroups, list_nodegroups) = (settings.map("nodegroups")?, settings.map("ssh_list_nodegroups")?);
        let options = target::Options { nodegroups, list_nodegroups, ..Default::default() };
        for rule in acl.entries()? {
            let parse = |expression: &String| {
                Target::parse(expression, target::Kind::Compound, &options)
                    .map_err(|error| rule.fault(format_args!("has a wrong target: {}", error.message)))
            };
            let glob = rule.key.trim().trim_start_matches("salt://").trim_start_matches("./").trim_matches('/');
            rules.acl.push((glob.into(), rule.list()?.iter().map(parse).collect::<Result<_>>()?));
        }
        Ok(rules)
    }

    /// A grain that is not among `trusted_grains` opens nothing, even under a `not`.
    pub fn withheld_from(&self, id: &str, trusted_grains: &Map) -> Withheld {
        let grains = KnownGrains { values: trusted_grains, complete: false };
        let admits = |target: &Target| target.matches(id, &grains) == Ok(Some(true));
        let closed = self.acl.iter().filter(|(_, targets)| !targets.iter().any(admits));
        Withheld(closed.map(|(glob, _)| glob.clone()).collect())
    }

    /// Fails if a setting asks for other files than these folders have.
    pub fn admit(&self) -> Result<()> {
        self.refusals.admit(&[Use::Files])
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.ignored_globs.iter().any(|glob| glob_matches(glob, path))
            || self.ignored_regexes.iter().any(|regex| regex.occurs_in(path) != Ok(false))
    }
}

impl Withheld {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A glob that matches a folder covers all that is below it.
    pub fn covers(&self, path: &str) -> bool {
        with_folders_above(path).skip(1).any(|part| self.0.iter().any(|glob| glob_matches(glob, part)))
    }
}
