//! A host's request that another run a function, and the `peer` setting that allows it.

use serde::{Deserialize, Serialize};

use super::mine;
use crate::base::config::{Setting, Settings};
use crate::base::job::{Argument, Request};
use crate::base::pattern::Regex;
use crate::base::target::{KnownGrains, Options, Target};
use crate::base::{Error, Map, Result, Value};

/// The functions that sign for another host, each with the setting that holds its policies.
const SIGNING: [(&str, &str); 2] = [
    ("x509.sign_remote_certificate", "x509_signing_policies"),
    ("ssh_pki.sign_remote_certificate", "ssh_signing_policies"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeerRequest {
    /// A glob for the other's id.
    pub target: String,
    pub function: String,
    pub arguments: Vec<Value>,
    pub work: PeerWork,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PeerWork {
    /// The answer is that of the first host, or of the master itself.
    Signing,
    /// The answer has each result by its host, under `ret`.
    Everyone { target_type: String, timeout: std::time::Duration },
    /// The function is a runner, and there is no target.
    Runner,
}

impl PeerRequest {
    pub fn to_request(&self) -> Request {
        Request {
            arguments: self.arguments.iter().cloned().map(Argument::positional).collect(),
            ..Request::own(&self.function)
        }
    }

    pub fn is_for_signing(&self) -> bool {
        self.work == PeerWork::Signing && SIGNING.iter().any(|(function, _)| *function == self.function)
    }

    /// Whether these settings hold the signing policy that it names.
    pub fn has_policy_in(&self, settings: &Settings) -> bool {
        let Some((_, setting)) = SIGNING.iter().find(|(function, _)| *function == self.function) else { return false };
        self.arguments.first().is_some_and(|name| settings.map(setting).is_ok_and(|all| all.contains_key(name)))
    }

    pub fn unanswered(&self) -> Error {
        Error::execution(format!("ca_server '{}' did not respond", self.target))
            .hint(format!("it must be a known host, and the master's `peer` setting must allow {}", self.function))
    }
}

struct Rule {
    askers: Regex,
    /// `None` allows any.
    hosts: Option<Target>,
    functions: Vec<Regex>,
}

pub struct PeerRules(Vec<Rule>);

impl PeerRules {
    /// `key` is `peer` or `peer_run`.
    pub fn read(settings: &Settings, key: &str) -> Result<Self> {
        let mut rules = Vec::new();
        for entry in settings.get(key).map(Setting::entries).transpose()?.unwrap_or_default() {
            let pattern = |source: &str| Regex::new(source).map_err(|error| entry.fault(&error.message));
            let mut add = |hosts, functions: &Setting| {
                let functions = functions.list()?.iter().map(|it| pattern(it)).collect::<Result<_>>()?;
                pattern(&entry.key).map(|askers| rules.push(Rule { askers, hosts, functions }))
            };
            for item in entry.items() {
                let Ok(limited) = item.entries() else {
                    add(None, &item)?;
                    continue;
                };
                for it in limited {
                    let hosts = mine::target(&(&it.key).into(), "compound", &Options::default());
                    add(Some(hosts.map_err(|error| it.fault(&error.message))?), &it)?;
                }
            }
        }
        Ok(Self(rules))
    }

    /// A rule's hosts are matched by id alone, since a host chooses its own grains.
    pub fn allow(&self, asker: &str, function: &str, host: &str) -> bool {
        let unknown = KnownGrains { values: &Map::new(), complete: false };
        self.0.iter().any(|rule| {
            rule.askers.matches_start(asker) == Ok(true)
                && rule.functions.iter().any(|pattern| pattern.matches_start(function) == Ok(true))
                && rule.hosts.as_ref().is_none_or(|hosts| hosts.matches(host, &unknown) == Ok(Some(true)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    #[test]
    fn a_rule_names_who_may_ask_what_of_whom() {
        let settings = yaml::load("peer: {'web.*': [test.ping, {'ca*': ['x509\\..*']}]}", "test").unwrap();
        let rules = PeerRules::read(&Settings::from_flags(settings.as_map().unwrap().clone()), "peer").unwrap();
        assert!(rules.allow("web1", "test.ping", "db1") && rules.allow("web1", "x509.a", "ca1"));
        assert!(
            !rules.allow("db1", "test.ping", "db1")
                && !rules.allow("web1", "x509.a", "db1")
                && !rules.allow("web1", "cmd.run", "ca1")
        );
    }
}
