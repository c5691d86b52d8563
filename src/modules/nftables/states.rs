//! `nftables.*`: tables, chains, rules and policies.

use super::functions::{Base, Within, flush, need_chain};
use super::system::{self, Chain, Rule, Table};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Keywords, Probe, State, states};
use crate::modules::firewall::{ChainName, changed, pending, unless_done};

states! {
    /// Have a table.
    struct TablePresent as "nftables.table_present", Reads {
        table: OneTable,
    }

    /// Remove a table with all that is in it.
    struct TableAbsent as "nftables.table_absent", Reads {
        table: OneTable,
    }

    struct OneTable {
        /// The table.
        name: String,
        within: Within,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Have a chain.
    struct ChainPresent as "nftables.chain_present", Reads {
        /// The chain.
        name: String,
        /// Its table.
        table: String = "filter",
        base: Base,
        within: Within,
    }

    /// Remove a chain with its rules.
    struct ChainAbsent as "nftables.chain_absent", Reads {
        /// The chain.
        name: String,
        /// Its table.
        table: String = "filter",
        within: Within,
    }

    /// Have a rule in a chain. A new one goes at the end.
    struct Append as "nftables.append", Reads {
        one: OneRule,
    }

    /// Have a rule in a chain. A new one goes first, or before `position`.
    struct Insert as "nftables.insert", Reads {
        one: OneRule,
    }

    /// Remove a rule from a chain.
    struct Delete as "nftables.delete", Reads {
        one: OneRule,
    }

    struct OneRule {
        /// Any name.
        name: String,
        within: Within,
        /// The table.
        table: String = "filter",
        /// The chain.
        chain: String,
        /// A rule's handle.
        position: Option<u64> = None,
        /// Save all rules after a change: True for /etc/nftables, or a path.
        save: Value = false,
        /// `if`, `of`, `proto`, `connstate`, `icmp-type`, `icmpv6-type`, `pkttype`, `counter`, `source`, `destination`,
        /// `dport`, `sport`, `dports`, `sports`, `jump`, `redirect-to`, `to-source`, `to-destination`, `reject-with`.
        options: Keywords,
    }

    /// Set a chain's policy.
    struct SetPolicy as "nftables.set_policy", Reads {
        /// Any name.
        name: String,
        /// The table.
        table: String = "filter",
        within: Within,
        /// The chain.
        chain: String,
        /// `accept` or `drop`.
        policy: String,
        /// Save all rules after a change.
        save: bool = false,
        /// The file for that; /etc/nftables unless given.
        save_filename: Option<String> = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Remove all rules, on every run.
    struct Flush as "nftables.flush", Reads {
        /// Any name.
        name: String,
        within: Within,
        /// Succeed if the table or chain does not exist.
        ignore_absence: bool = false,
        /// The table.
        table: String = "filter",
        /// Only this chain's.
        chain: String = "",
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }
}

impl OneTable {
    fn get(&self) -> Table {
        Table { family: self.within.family.clone(), name: self.name.clone() }
    }

    fn said(&self, what: &str) -> String {
        format!("nftables table {} {what} family {}", self.name, self.within.family)
    }

    fn change(&self, cx: &Ctx, verb: &str, done: &str, changes: &mut Map) -> Result<String> {
        self.get()
            .change(cx.host(), verb)
            .map_err(|error| error.at(format!("Failed to {verb} table {}", self.name)))?;
        *changes = changed(&self.name);
        Ok(self.said(done))
    }
}

impl State for TablePresent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let exists = self.table.get().exists(probe.host())?;
        Ok(unless_done(exists, self.table.said("already exists in"), self.table.said("would be created in")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.table.change(cx, "add", "successfully created in", changes)
    }
}

impl State for TableAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let is_gone = !self.table.get().exists(probe.host())?;
        Ok(unless_done(is_gone, self.table.said("is already absent from"), self.table.said("would be deleted from")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.table.change(cx, "delete", "successfully deleted from", changes)
    }
}

impl Within {
    fn named<'a>(&'a self, table: &'a str, chain: &'a str) -> ChainName<'a> {
        ChainName { module: "nftables", name: chain, table, family: &self.family }
    }
}

impl State for ChainPresent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Self { name, table, within, .. } = self;
        let exists = within.chain(table, name).describe(probe.host())?.is_some();
        let to_do = format!("nftables chain {name} would be created in table {table} for family {}", within.family);
        Ok(unless_done(exists, within.named(table, name).already("exist"), to_do))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { name, table, within, .. } = self;
        within.named(table, name).report("create", self.base.create(cx, &within.chain(table, name)), changes)
    }
}

impl State for ChainAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Self { name, table, within } = self;
        let is_gone = within.chain(table, name).describe(probe.host())?.is_none();
        let to_do = format!("nftables chain {name} would be deleted from table {table} for family {}", within.family);
        Ok(unless_done(is_gone, within.named(table, name).already("absent"), to_do))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { name, table, within } = self;
        within.named(table, name).report("delete", within.chain(table, name).remove(cx.host(), true), changes)
    }
}

impl OneRule {
    fn chain(&self) -> Chain {
        self.within.chain(&self.table, &self.chain)
    }

    fn rule(&self) -> Result<Rule> {
        let options = self.options.0.iter().map(|given| (given.name.clone().into(), given.value.clone()));
        let rule = Some(Rule::build(&self.within.family, options.collect())?).filter(|rule| !rule.is_empty());
        rule.ok_or_else(|| Error::execution("Rule needs to be specified").hint("give options such as jump"))
    }

    fn said(&self, what: &str, rule: &Rule, is_append: bool) -> String {
        let (name, family) = (&self.name, &self.within.family);
        match is_append {
            true => format!("nftables rule for {name} {what} ({rule}) for {family}"),
            false => format!("nftables rule for {name} {what} for {family} ({rule})"),
        }
    }

    fn check_presence(&self, probe: &Probe, is_append: bool) -> Result<Check<Rule>> {
        let rule = self.rule()?;
        Ok(match self.chain().find(probe.host(), &rule)?.is_empty() {
            true => pending(rule.clone(), self.said("needs to be set", &rule, is_append)),
            false => Check::Satisfied(self.said("already set", &rule, is_append)),
        })
    }

    /// Whether it was asked for.
    fn save(&self, cx: &Ctx) -> Result<bool> {
        Ok(self.save.is_truthy() && system::save(cx.host(), self.save.as_str()).map(|_| true)?)
    }

    fn add(&self, rule: &Rule, is_append: bool, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, family, chain) = (&self.name, &self.within.family, self.chain());
        let (verb, position) = if is_append { ("add", None) } else { ("insert", self.position) };
        let is_new =
            need_chain(cx.host(), &chain).and_then(|()| chain.add(cx.host(), verb, position, rule)).map_err(|why| {
                Error::execution(format!(
                    "Failed to set nftables rule for {name}.\nAttempted rule was {rule} for {family}.\n{why}"
                ))
            })?;
        if !is_new {
            return Ok(self.said("already set", rule, is_append));
        }
        *changes = changed(name);
        Ok(format!(
            "{} nftables rule for {name} to: {rule} for {family}",
            if self.save(cx)? { "Set and Saved" } else { "Set" }
        ))
    }
}

impl State for Append {
    type Plan = Rule;

    fn check(&self, probe: &Probe) -> Result<Check<Rule>> {
        self.one.check_presence(probe, true)
    }

    fn apply(&self, rule: Rule, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.one.add(&rule, true, cx, changes)
    }
}

impl State for Insert {
    type Plan = Rule;

    fn check(&self, probe: &Probe) -> Result<Check<Rule>> {
        self.one.check_presence(probe, false)
    }

    fn apply(&self, rule: Rule, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.one.add(&rule, false, cx, changes)
    }
}

impl State for Delete {
    /// The rule, and the handles under which the chain has it.
    type Plan = (Rule, Vec<u64>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (one, rule) = (&self.one, self.one.rule()?);
        let handles = one.chain().find(probe.host(), &rule)?;
        let comment = one.said(if handles.is_empty() { "already absent" } else { "needs to be deleted" }, &rule, false);
        match one.position {
            _ if handles.is_empty() => Ok(Check::Satisfied(comment)),
            None => Ok(pending((rule, handles), comment)),
            Some(handle) if handles.contains(&handle) => Ok(pending((rule, vec![handle]), comment)),
            Some(handle) => Err(Error::execution(format!("The rule ({rule}) does not have the handle {handle}"))
                .hint("leave position out")),
        }
    }

    fn apply(&self, (rule, handles): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let OneRule { name, within: Within { family }, .. } = &self.one;
        for handle in handles {
            self.one
                .chain()
                .delete(cx.host(), handle)
                .map_err(|error| error.at(format!("Failed to delete nftables rule for {name}")))?;
            *changes = changed(name);
        }
        Ok(match self.one.save(cx)? {
            true => format!("Deleted and Saved nftables rule for {name} for {rule}{family}"),
            false => format!("Delete nftables rule for {name} {rule}"),
        })
    }
}

impl State for SetPolicy {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Self { table, chain, policy, within, .. } = self;
        let is_set = within.chain(table, chain).policy(probe.host())? == Some(policy.to_lowercase());
        Ok(within.named(table, chain).check_policy(policy, is_set))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { table, chain, policy, within: Within { family }, .. } = self;
        let set = self.within.chain(table, chain).set_policy(cx.host(), &policy.to_lowercase());
        set.map_err(|error| error.at("Failed to set nftables default policy"))?;
        *changes = changed(&self.name);
        let verb = if self.save {
            system::save(cx.host(), self.save_filename.as_deref()).map(|_| "Set and saved")?
        } else {
            "Set"
        };
        Ok(format!("{verb} default policy for {chain} to {policy} family {family}"))
    }
}

impl State for Flush {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(pending((), "nftables flush not performed in test mode.".into()))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Self { table, chain: name, within: Within { family }, .. }, host) = (self, cx.host());
        let chain = self.within.chain(table, name);
        let absence = if !chain.table.exists(host)? {
            Some(format!("Failed to flush table {table} in family {family}, table does not exist."))
        } else if !name.is_empty() && chain.describe(host)?.is_none() {
            Some(format!("Failed to flush chain {name} in table {table} in family {family}, chain does not exist."))
        } else {
            flush(cx, &chain).map(|_| None).map_err(|error| error.at("Failed to flush nftables rules"))?
        };
        if let Some(absence) = absence.filter(|_| !self.ignore_absence) {
            return Err(Error::execution(absence));
        }
        *changes = changed(&self.name);
        Ok(format!("Flush nftables rules in {table} table {name} chain {family} family"))
    }
}
