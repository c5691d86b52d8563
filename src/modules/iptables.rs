//! `iptables.*`: the kernel's firewall, through iptables and ip6tables.

use super::firewall::{read_saved, rule_options};
use super::system::{option, text_grain, version};
use crate::engine::{Ctx, Entry, FromArgument, Keywords, OneOrMany, Probe, args};
use crate::host::Observer;
use crate::host::settings::iptables::{Chain, Family, Rule, parse};
use crate::value::pattern::Regex;
use crate::value::{Error, Map, Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Version>(),
    Entry::of::<BuildRule>(),
    Entry::of::<GetRules>(),
    Entry::of::<GetSavedRules>(),
    Entry::of::<GetPolicy>(),
    Entry::of::<GetSavedPolicy>(),
    Entry::of::<SetPolicy>(),
    Entry::of::<Save>(),
    Entry::of::<Check>(),
    Entry::of::<CheckChain>(),
    Entry::of::<NewChain>(),
    Entry::of::<DeleteChain>(),
    Entry::of::<Append>(),
    Entry::of::<Insert>(),
    Entry::of::<Delete>(),
    Entry::of::<Flush>(),
];

impl FromArgument for Family {
    const KIND: &'static str = "text";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        match value.as_str() {
            Some("ipv4") => Ok(Self::V4),
            Some("ipv6") => Ok(Self::V6),
            _ => Err("must be ipv4 or ipv6".into()),
        }
    }
}

impl FromArgument for Rule {
    const KIND: &'static str = "text";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let rule = Self::parse(&String::from_argument(value, spelling)?).ok().filter(|rule| !rule.is_empty());
        rule.ok_or_else(|| "must be one line of iptables' options, with its quotes closed".into())
    }
}

args! {
    /// Return the version of iptables.
    struct Version as "iptables.version", Reads {
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Return the options of a rule as text.
    struct BuildRule as "iptables.build_rule", Reads {
        /// The table.
        table: String = "filter",
        /// The chain.
        chain: Option<String> = None,
        /// What to do with it, such as `A` or `insert`.
        command: Option<String> = None,
        /// The rule's number.
        position: String = "",
        /// Return a whole command line.
        full: bool = false,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// iptables' options without their dashes. A value may start with `!`.
        options: Keywords,
    }

    /// Return the tables, chains and rules that are in force.
    struct GetRules as "iptables.get_rules", Reads {
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Return the tables, chains and rules that are saved.
    struct GetSavedRules as "iptables.get_saved_rules", Reads {
        saved: Saved,
    }

    struct Saved {
        /// The file; the distribution's own unless given.
        conf_file: Option<String> = None,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    struct Place {
        /// The table.
        table: String = "filter",
        /// The chain.
        chain: String,
    }

    struct OneChain {
        place: Place,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    struct OneRule {
        place: Place,
        /// The rule's options, as they would be typed.
        rule: Rule,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Return a chain's policy.
    struct GetPolicy as "iptables.get_policy", Reads {
        chain: OneChain,
    }

    /// Return a chain's saved policy.
    struct GetSavedPolicy as "iptables.get_saved_policy", Reads {
        place: Place,
        saved: Saved,
    }

    /// Set a chain's policy.
    struct SetPolicy as "iptables.set_policy" {
        place: Place,
        /// `ACCEPT` or `DROP`.
        policy: String,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Save the rules, less the lines that match a pattern of the `iptables.save_filters` setting.
    struct Save as "iptables.save" {
        /// The file; the distribution's own unless given.
        filename: Option<String> = None,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Tell whether a chain has a rule.
    struct Check as "iptables.check" {
        one: OneRule,
    }

    /// Tell whether a chain exists.
    struct CheckChain as "iptables.check_chain", Reads {
        chain: OneChain,
    }

    /// Make a chain.
    struct NewChain as "iptables.new_chain" {
        chain: OneChain,
    }

    /// Remove an empty chain.
    struct DeleteChain as "iptables.delete_chain" {
        chain: OneChain,
    }

    /// Add a rule at the end of a chain. False if the chain has it.
    struct Append as "iptables.append" {
        one: OneRule,
    }

    /// Add a rule at a place in a chain. False if the chain has it.
    struct Insert as "iptables.insert" {
        place: Place,
        /// Its number, from 1. A negative one counts from the end.
        position: i64,
        /// The rule's options, as they would be typed.
        rule: Rule,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Remove a rule.
    struct Delete as "iptables.delete" {
        place: Place,
        /// Its number.
        position: Option<u64> = None,
        /// Or its options.
        rule: Option<Rule> = None,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Remove all rules.
    struct Flush as "iptables.flush" {
        /// The table.
        table: String = "filter",
        /// Only this chain's.
        chain: String = "",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }
}

functions! {
    Version(it, cx) => version(cx, it.family.program())?,
    BuildRule(it, cx) => {
        match (Rule::build(rule_options(it.options))?, it.chain, it.command) {
            (rule, ..) if !it.full => rule.text(),
            (rule, Some(name), Some(action)) => {
                let chain = Chain { family: it.family, table: it.table, name };
                command_line(cx.host(), &chain, &action, &it.position, &rule)
            }
            _ => return Err(Error::invocation("A whole command line needs a chain and a command")),
        }
    },
    GetRules(it, cx) => parse(&it.family.dump(cx.host(), None)?),
    GetSavedRules(it, cx) => it.saved.read(cx)?,
    GetPolicy(it, cx) => it.chain.get().policy(cx.host())?,
    GetSavedPolicy(it, cx) => {
        let tables = it.saved.read(cx)?;
        tables.get(it.place.table.as_str()).and_then(|table| table.get(&it.place.chain)?.get("policy")).cloned()
    },
    SetPolicy(it, cx) => it.place.of(it.family).set_policy(cx.host(), &it.policy).map(|()| "")?,
    Save(it, cx) => save(cx, it.family, it.filename.as_deref())?,
    Check(it, cx) => it.one.place.of(it.one.family).has(cx.host(), &it.one.rule)?,
    CheckChain(it, cx) => it.chain.get().describe(cx.host())?.is_some(),
    NewChain(it, cx) => it.chain.get().create(cx.host()).map(|()| true)?,
    DeleteChain(it, cx) => it.chain.get().remove(cx.host()).map(|()| true)?,
    Append(it, cx) => {
        let (chain, rule) = (it.one.place.of(it.one.family), &it.one.rule);
        !chain.has(cx.host(), rule)? && chain.append(cx.host(), rule).map(|()| true)?
    },
    Insert(it, cx) => match it.place.of(it.family) {
        chain if chain.has(cx.host(), &it.rule)? => Value::Bool(false),
        chain => chain.insert(cx.host(), it.position, &it.rule).map(|()| "".into())?,
    },
    Delete(it, cx) => match (it.position, it.rule) {
        (Some(position), None) => it.place.of(it.family).delete_at(cx.host(), position).map(|()| "")?,
        (None, Some(rule)) => it.place.of(it.family).delete(cx.host(), &rule).map(|()| "")?,
        _ => return Err(Error::invocation("Only specify a position or a rule, not both")),
    },
    Flush(it, cx) => Chain { family: it.family, table: it.table, name: it.chain }.flush(cx.host()).map(|()| "")?,
}

impl Place {
    fn of(self, family: Family) -> Chain {
        Chain { family, table: self.table, name: self.chain }
    }
}

impl OneChain {
    fn get(self) -> Chain {
        self.place.of(self.family)
    }
}

impl Saved {
    fn read(&self, cx: &Ctx) -> Result<Map> {
        let path = saved_file(&Probe::new(cx), self.family, self.conf_file.as_deref())?;
        Ok(parse(&read_saved(cx.host(), &path)?))
    }
}

/// How Salt shows a command. It is never run.
pub fn command_line(host: &Observer, chain: &Chain, action: &str, position: &str, rule: &Rule) -> String {
    let Chain { family, table, name } = chain;
    let program = host.which(family.program()).unwrap_or_else(|| family.program().into());
    let dashes = if action.len() == 1 { "-" } else { "--" };
    format!("{} --wait -t {table} {dashes}{action} {name} {position} {}", program.display(), rule.text())
}

pub fn saved_file(probe: &Probe, family: Family, given: Option<&str>) -> Result<String> {
    match given.filter(|path| !path.is_empty()) {
        Some(path) => Ok(path.into()),
        None => family.boot_file(&text_grain(probe, "os_family")?).map(Into::into),
    }
}

pub fn save_filters(probe: &Probe) -> Result<Vec<Regex>> {
    let patterns = OneOrMany::<String>::from_argument(option(probe, "iptables.save_filters")?, None);
    let patterns = patterns.map_err(|why| Error::execution(format!("each of iptables.save_filters {why}")))?;
    patterns.0.iter().map(|pattern| Regex::new(pattern)).collect()
}

pub fn save(cx: &Ctx, family: Family, path: Option<&str>) -> Result<String> {
    let probe = &Probe::new(cx);
    family.save(cx.host(), &saved_file(probe, family, path)?, &save_filters(probe)?)
}
