//! `iptables.*`: the kernel's firewall, through iptables and ip6tables.

use super::system::{Chain, Family, Rule, parse};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, FromArgument, Keywords, OneOrMany, Probe, functions};
use crate::host::Observer;
use crate::modules::common::{option, text_grain, version};
use crate::modules::firewall::{read_saved, rule_options};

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

functions! {
    /// Return the version of iptables.
    struct Version as "iptables.version", Reads => iptables_version {
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Return the options of a rule as text.
    struct BuildRule as "iptables.build_rule", Reads => build_rule {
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
    struct GetRules as "iptables.get_rules", Reads => get_rules {
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Return the tables, chains and rules that are saved.
    struct GetSavedRules as "iptables.get_saved_rules", Reads => get_saved_rules {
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
    struct GetPolicy as "iptables.get_policy", Reads => get_policy {
        chain: OneChain,
    }

    /// Return a chain's saved policy.
    struct GetSavedPolicy as "iptables.get_saved_policy", Reads => get_saved_policy {
        place: Place,
        saved: Saved,
    }

    /// Set a chain's policy.
    struct SetPolicy as "iptables.set_policy" => set_policy {
        place: Place,
        /// `ACCEPT` or `DROP`.
        policy: String,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Save the rules, less the lines that match a pattern of the `iptables.save_filters` setting.
    struct Save as "iptables.save" => iptables_save {
        /// The file; the distribution's own unless given.
        filename: Option<String> = None,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Tell whether a chain has a rule.
    struct Check as "iptables.check" => check {
        one: OneRule,
    }

    /// Tell whether a chain exists.
    struct CheckChain as "iptables.check_chain", Reads => check_chain {
        chain: OneChain,
    }

    /// Make a chain.
    struct NewChain as "iptables.new_chain" => new_chain {
        chain: OneChain,
    }

    /// Remove an empty chain.
    struct DeleteChain as "iptables.delete_chain" => delete_chain {
        chain: OneChain,
    }

    /// Add a rule at the end of a chain. False if the chain has it.
    struct Append as "iptables.append" => append {
        one: OneRule,
    }

    /// Add a rule at a place in a chain. False if the chain has it.
    struct Insert as "iptables.insert" => insert {
        place: Place,
        /// Its number, from 1. A negative one counts from the end.
        position: i64,
        /// The rule's options, as they would be typed.
        rule: Rule,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Remove a rule.
    struct Delete as "iptables.delete" => delete {
        place: Place,
        /// Its number.
        position: Option<u64> = None,
        /// Or its options.
        rule: Option<Rule> = None,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Remove all rules.
    struct Flush as "iptables.flush" => flush {
        /// The table.
        table: String = "filter",
        /// Only this chain's.
        chain: String = "",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }
}

fn iptables_version(args: Version, cx: &Ctx) -> Result<Option<String>> {
    version(cx, args.family.program())
}

fn build_rule(args: BuildRule, cx: &Ctx) -> Result<String> {
    Ok(match (Rule::build(rule_options(args.options))?, args.chain, args.command) {
        (rule, ..) if !args.full => rule.text(),
        (rule, Some(name), Some(action)) => {
            let chain = Chain { family: args.family, table: args.table, name };
            command_line(cx.host(), &chain, &action, &args.position, &rule)
        }
        _ => return Err(Error::invocation("A whole command line needs a chain and a command")),
    })
}

fn get_rules(args: GetRules, cx: &Ctx) -> Result<Map> {
    Ok(parse(&args.family.dump(cx.host(), None)?))
}

fn get_saved_rules(args: GetSavedRules, cx: &Ctx) -> Result<Map> {
    args.saved.read(cx)
}

fn get_policy(args: GetPolicy, cx: &Ctx) -> Result<Option<String>> {
    args.chain.get().policy(cx.host())
}

fn get_saved_policy(args: GetSavedPolicy, cx: &Ctx) -> Result<Option<Value>> {
    let tables = args.saved.read(cx)?;
    Ok(tables.get(args.place.table.as_str()).and_then(|table| table.get(&args.place.chain)?.get("policy")).cloned())
}

fn set_policy(args: SetPolicy, cx: &Ctx) -> Result<&'static str> {
    args.place.of(args.family).set_policy(cx.host(), &args.policy).map(|()| "")
}

fn iptables_save(args: Save, cx: &Ctx) -> Result<String> {
    save(cx, args.family, args.filename.as_deref())
}

fn check(args: Check, cx: &Ctx) -> Result<bool> {
    args.one.place.of(args.one.family).has(cx.host(), &args.one.rule)
}

fn check_chain(args: CheckChain, cx: &Ctx) -> Result<bool> {
    Ok(args.chain.get().describe(cx.host())?.is_some())
}

fn new_chain(args: NewChain, cx: &Ctx) -> Result<bool> {
    args.chain.get().create(cx.host()).map(|()| true)
}

fn delete_chain(args: DeleteChain, cx: &Ctx) -> Result<bool> {
    args.chain.get().remove(cx.host()).map(|()| true)
}

fn append(args: Append, cx: &Ctx) -> Result<bool> {
    let (chain, rule) = (args.one.place.of(args.one.family), &args.one.rule);
    Ok(!chain.has(cx.host(), rule)? && chain.append(cx.host(), rule).map(|()| true)?)
}

fn insert(args: Insert, cx: &Ctx) -> Result<Value> {
    Ok(match args.place.of(args.family) {
        chain if chain.has(cx.host(), &args.rule)? => Value::Bool(false),
        chain => chain.insert(cx.host(), args.position, &args.rule).map(|()| "".into())?,
    })
}

fn delete(args: Delete, cx: &Ctx) -> Result<&'static str> {
    Ok(match (args.position, args.rule) {
        (Some(position), None) => args.place.of(args.family).delete_at(cx.host(), position).map(|()| "")?,
        (None, Some(rule)) => args.place.of(args.family).delete(cx.host(), &rule).map(|()| "")?,
        _ => return Err(Error::invocation("Only specify a position or a rule, not both")),
    })
}

fn flush(args: Flush, cx: &Ctx) -> Result<&'static str> {
    Chain { family: args.family, table: args.table, name: args.chain }.flush(cx.host()).map(|()| "")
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
