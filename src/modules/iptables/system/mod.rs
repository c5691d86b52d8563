//! iptables and ip6tables.

pub mod journal;
mod rule;
mod saved;

use std::cell::OnceCell;
use std::collections::HashSet;

pub use self::rule::Rule;
pub use self::saved::{parse, rule_lines};
use crate::base::pattern::Regex;
use crate::base::{Error, Result, Value};
use crate::host::journal::Subject;
use crate::host::lines::one_word;
use crate::host::{Host, Observer, TextFile, Tool};
use crate::modules::firewall::Listings;

/// One run's lists of the plain rules in force, each as its chain and then [`rule::plain_form`].
#[derive(Default)]
pub struct PlainRules {
    /// Whether each family's program drives nf_tables, which alone says when a list is out of date.
    on_nf_tables: [OnceCell<bool>; 2],
    by_table: Listings<HashSet<Vec<String>>>,
}

impl PlainRules {
    /// `iptables --check` reads the whole chain for each rule. `false` leaves the question to it.
    pub fn surely_include(&self, host: &Observer, chain: &Chain, rule: &Rule) -> Result<bool> {
        let Chain { family, table, name } = chain;
        let version = || host.consult(Tool::new(family.program()).args(["--version"]));
        let on_nf_tables = || version().is_ok_and(|reply| reply.stdout.contains("(nf_tables)"));
        let wanted = rule::plain_form(name, &rule.words);
        let Some(wanted) = wanted.filter(|_| *self.on_nf_tables[*family as usize].get_or_init(on_nf_tables)) else {
            return Ok(false);
        };
        let plain =
            |(_, line): (&str, &str)| shlex::split(line)?.split_first().and_then(|it| rule::plain_form(it.0, it.1));
        let read = || {
            Ok(rule_lines(&family.dump(host, Some(table)).unwrap_or_default()).into_iter().filter_map(plain).collect())
        };
        Ok(self.by_table.get(host, format!("{family} {table}"), read)?.contains(&wanted))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    V4,
    V6,
}

impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::V4 { "ipv4" } else { "ipv6" })
    }
}

impl Family {
    pub fn program(self) -> &'static str {
        if self == Self::V4 { "iptables" } else { "ip6tables" }
    }

    /// What iptables-save prints.
    pub fn dump(self, host: &Observer, table: Option<&str>) -> Result<String> {
        host.consult(Tool::new(format!("{}-save", self.program())).option("-t", table))?.checked()
    }

    /// The same, less the lines that match a pattern.
    pub fn filtered_dump(self, host: &Observer, filters: &[Regex]) -> Result<String> {
        let mut kept = String::new();
        for line in self.dump(host, None)?.lines() {
            if !filters.iter().try_fold(false, |found, filter| filter.occurs_in(line).map(|occurs| found || occurs))? {
                kept.extend([line, "\n"]);
            }
        }
        Ok(kept)
    }

    /// The file that a distribution loads at boot, by its `os_family` grain.
    pub fn boot_file(self, os_family: &str) -> Result<&'static str> {
        let files = match os_family {
            "Debian" => ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"],
            "RedHat" => ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"],
            "Arch" | "Void" => ["/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"],
            "Alpine" => ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"],
            "Gentoo" => ["/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"],
            other => return Err(Error::execution(format!("{other} has no usual file of rules")).hint("name a file")),
        };
        Ok(files[usize::from(self == Self::V6)])
    }

    /// Returns Salt's words for it.
    pub fn save(self, host: &Host, path: &str, filters: &[Regex]) -> Result<String> {
        let dump = self.filtered_dump(host, filters)?;
        TextFile::open(host, path)?.save_making_folders(host, &format!("{}\n", dump.trim_end()))?;
        Ok(format!("Wrote 1 lines to \"{path}\""))
    }
}

#[derive(Clone)]
pub struct Chain {
    pub family: Family,
    pub table: String,
    pub name: String,
}

impl Chain {
    fn tool(&self, action: &str) -> Result<Tool> {
        let tool = Tool::new(self.family.program()).args(["--wait", "-t", &self.table, action]);
        if action == "-F" && self.name.is_empty() {
            return Ok(tool);
        }
        one_word("A chain's name", &self.name)?;
        Ok(tool.operands([&self.name]))
    }

    /// An error is in iptables' own words.
    fn change(&self, host: &Host, action: &str, words: &[String]) -> Result<()> {
        let (tool, name) = (self.tool(action)?.args(words), format!("{} {}", self.family.program(), self.table));
        let reply = host.noting(Subject::new(journal::KIND, name), journal::state, || host.perform(tool))?;
        if reply.succeeded() { Ok(()) } else { Err(Error::execution(reply.complaint())) }
    }

    /// What [`parse`] says of it, if it exists.
    pub fn describe(&self, host: &Observer) -> Result<Option<Value>> {
        let tables = parse(&self.family.dump(host, Some(&self.table))?);
        Ok(tables.get(self.table.as_str()).and_then(|table| table.get(&self.name)).cloned())
    }

    pub fn policy(&self, host: &Observer) -> Result<Option<String>> {
        Ok(self.describe(host)?.and_then(|chain| chain.get("policy").map(Value::to_string)))
    }

    pub fn has(&self, host: &Observer, rule: &Rule) -> Result<bool> {
        let reply = host.consult(self.tool("-C")?.args(&rule.words))?;
        // 2 also means a chain to jump to that is yet to be made. More means that the kernel could not be asked.
        if matches!(reply.status, 1 | 2) && !reply.stderr.contains("unknown option") {
            Ok(false)
        } else {
            reply.checked().map(|_| true)
        }
    }

    pub fn append(&self, host: &Host, rule: &Rule) -> Result<()> {
        self.change(host, "-A", &rule.words)
    }

    /// A negative position counts from the end: -1 is before the last rule.
    pub fn insert(&self, host: &Host, mut position: i64, rule: &Rule) -> Result<()> {
        if position < 0 {
            let count = self.describe(host)?.and_then(|chain| Some(chain.get("rules")?.as_list()?.len()));
            position = (count.unwrap_or_default() as i64 + position + 1).max(1);
        }
        self.change(host, "-I", &[vec![position.to_string()], rule.words.clone()].concat())
    }

    pub fn delete(&self, host: &Host, rule: &Rule) -> Result<()> {
        self.change(host, "-D", &rule.words)
    }

    pub fn delete_at(&self, host: &Host, position: u64) -> Result<()> {
        self.change(host, "-D", &[position.to_string()])
    }

    pub fn set_policy(&self, host: &Host, policy: &str) -> Result<()> {
        if policy.is_empty() || !policy.chars().all(|c| c.is_ascii_alphabetic()) {
            return Err(Error::execution(format!("'{policy}' is not a policy")).hint("use ACCEPT or DROP"));
        }
        self.change(host, "-P", &[policy.into()])
    }

    /// Without a name, the whole table.
    pub fn flush(&self, host: &Host) -> Result<()> {
        self.change(host, "-F", &[])
    }

    pub fn create(&self, host: &Host) -> Result<()> {
        self.change(host, "-N", &[])
    }

    /// An error if it is built in, or a rule leads to it.
    pub fn refuse_if_in_use(&self, host: &Observer) -> Result<()> {
        let (dump, name) = (self.family.dump(host, Some(&self.table))?, &self.name);
        let leads_here = |rule: &str| ["j", "g"].iter().any(|option| rule.ends_with(&format!(" -{option} {name}")));
        if let Some((_, rule)) = rule_lines(&dump).into_iter().find(|(_, rule)| leads_here(rule)) {
            return Err(Error::execution(format!("the rule '{rule}' still leads to it")));
        }
        if self.policy(host)?.is_some_and(|policy| policy != "-") {
            Err(Error::execution("it is built in"))
        } else {
            Ok(())
        }
    }

    pub fn remove(&self, host: &Host) -> Result<()> {
        self.change(host, "-X", &[])
    }
}
