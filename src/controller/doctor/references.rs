//! Requisites that name no state in the whole tree.

use std::collections::{HashMap, HashSet};

use super::outline::UNKNOWN;
use super::report::Report;
use crate::base::pattern::glob_matches;
use crate::base::{Error, text};

pub struct Reference {
    pub file: String,
    pub line: usize,
    /// Of the file that has it.
    pub sls: String,
    /// A state module, `id` or `sls`.
    pub module: String,
    pub name: String,
}

#[derive(Default)]
pub struct References {
    pub all: Vec<Reference>,
    /// By module: IDs and names.
    known: HashMap<String, HashSet<String>>,
    /// Those that Jinja has a part in: the SLS name, the module, and a glob.
    patterns: Vec<(String, String, String)>,
    /// The texts from which Jinja or Python may take a name: the pillar, imported files, and SLS files in Python.
    pub data: String,
    pub includes: HashMap<String, Vec<String>>,
}

impl References {
    /// An empty `module` is any.
    pub fn declare(&mut self, sls: &str, module: &str, name: &str) {
        if name.contains(UNKNOWN) {
            self.patterns.push((sls.into(), module.into(), name.replace('[', "[[]").replace(UNKNOWN, "*")));
        } else {
            [module, "id"]
                .into_iter()
                .for_each(|key| _ = self.known.entry(key.into()).or_default().insert(name.into()));
        }
    }

    /// The file, and all that it includes.
    fn reach<'s>(&'s self, sls: &'s str) -> HashSet<&'s str> {
        let (mut reached, mut pending) = (HashSet::new(), vec![sls]);
        while let Some(sls) = pending.pop() {
            if reached.insert(sls) {
                pending.extend(self.includes.get(sls).into_iter().flatten().map(String::as_str));
            }
        }
        reached
    }

    /// A name that is wholly unknown counts only near the requisite, or if data spells it; else it would excuse every mistake.
    fn is_met(&self, Reference { sls, module, name, .. }: &Reference) -> bool {
        let (known, is_glob) = (self.known.get(module), name.contains(['*', '?', '[']));
        if known.is_some_and(|known| known.contains(name) || (is_glob && known.iter().any(|it| glob_matches(name, it))))
        {
            return true;
        }
        let is_apart = |side: Option<char>| !side.is_some_and(|c| c.is_alphanumeric() || c == '_');
        let is_in_data = self.data.match_indices(name).any(|(at, _)| {
            is_apart(self.data[..at].chars().next_back()) && is_apart(self.data[at + name.len()..].chars().next())
        });
        let near = self.reach(sls);
        self.patterns.iter().any(|(home, own, pattern)| {
            let is_telling = is_in_data || pattern.contains(char::is_alphanumeric) || near.contains(home.as_str());
            (own.is_empty() || own == module || module == "id")
                && is_telling
                && (is_glob || glob_matches(pattern, name))
        })
    }

    pub fn examine(&self, has_sls: &dyn Fn(&str) -> bool, report: &mut Report) {
        for reference @ Reference { file, line, module, name, .. } in &self.all {
            if !(if module == "sls" { has_sls(name) } else { self.is_met(reference) }) {
                let mut error = Error::config(format!("the requisite `{module}: {name}` names no state"));
                let known = self.known.get(module).into_iter().flatten().map(String::as_str);
                error.hint = text::nearest(name, known).map(|near| format!("did you mean {near}?"));
                report.error_at(file, *line, error);
            }
        }
    }
}
