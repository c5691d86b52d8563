//! `iptables.*`: rules, chains and policies.

use super::functions::{command_line, save, save_filters, saved_file};
use super::system::{Chain, Family, PlainRules, Rule, rule_lines};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, FromArgument, Keywords, OneOrMany, Probe, State, states};
use crate::host::TextFile;
use crate::modules::firewall::{ChainName, changed, pending, unless_done};

states! {
    /// Have a rule in a chain. A new one goes at the end.
    struct Append as "iptables.append", Reads {
        rules: Rules,
    }

    /// Have a rule in a chain. A new one goes at `position`.
    struct Insert as "iptables.insert", Reads {
        rules: Rules,
    }

    /// Remove a rule from a chain. With `position` alone, each run removes whichever rule is there.
    struct Delete as "iptables.delete", Reads {
        rules: Rules,
    }

    /// Have a chain.
    struct ChainPresent as "iptables.chain_present", Reads {
        /// The chain.
        name: String,
        table: Table,
    }

    /// Remove a chain with its rules.
    struct ChainAbsent as "iptables.chain_absent", Reads {
        /// The chain.
        name: String,
        table: Table,
    }

    /// Set a chain's policy.
    struct SetPolicy as "iptables.set_policy", Reads {
        /// Any name.
        name: String,
        table: Table,
        /// The chain.
        chain: String,
        /// `ACCEPT` or `DROP`.
        policy: String,
        /// Save all rules after a change: True for the distribution's file, or a path.
        save: Value = false,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Remove all rules, on every run.
    struct Flush as "iptables.flush", Reads {
        /// Any name.
        name: String,
        table: Table,
        /// Only this chain's.
        chain: String = "",
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    struct Table {
        /// The table.
        table: String = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    struct Rules {
        /// Any name.
        name: String,
        table: Table,
        /// The chain.
        chain: Option<String> = None,
        /// The rule's number, from 1. A negative one counts from the end.
        position: Value = None,
        /// Keep the saved rules as those in force: True for the distribution's file, or a path.
        save: Value = false,
        /// Several rules, each a map of these same arguments.
        rules: OneOrMany<Map> = None,
        /// iptables' options without their dashes, such as `jump`, `proto` and `dport`. A value may start with `!`.
        options: Keywords,
    }
}

impl Table {
    fn chain(&self, name: &str) -> Chain {
        Chain { family: self.family, table: self.table.clone(), name: name.into() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Append,
    Insert,
    Delete,
}

/// One rule, and what is to become of it.
struct Task {
    action: Action,
    name: String,
    chain: Chain,
    position: Option<i64>,
    save: Value,
    rule: Rule,
    /// As Salt shows it.
    command: String,
}

impl Task {
    fn new(probe: &Probe, action: Action, mut options: Map) -> Result<Self> {
        let mut take = |key: &str| options.shift_remove(key).filter(|value| !value.is_null());
        let family = Family::from_argument(take("family").unwrap_or("ipv4".into()), None);
        let chain = Chain {
            family: family.map_err(|why| Error::execution(format!("'family' {why}")))?,
            table: take("table").map_or("filter".into(), |table| table.to_string()),
            name: take("chain").ok_or_else(|| Error::execution("Chain needs to be specified"))?.to_string(),
        };
        let [name, shown_position] =
            ["name", "position"].map(|key| take(key).map(|it| it.to_string()).unwrap_or_default());
        let save = take("save").unwrap_or_default();
        let (rule, position) = (Rule::build(options)?, shown_position.parse().ok().filter(|number| *number != 0));
        let needs_position = action == Action::Insert || (action == Action::Delete && !shown_position.is_empty());
        if needs_position && position.is_none_or(|number| action == Action::Delete && number < 0) {
            return Err(Error::execution("'position' must be a rule's number, from 1"));
        }
        if rule.is_empty() && (action != Action::Delete || position.is_none()) {
            return Err(Error::execution("Rule needs to be specified").hint("give options such as jump"));
        }
        let letter = ["A", "I", "D"][action as usize];
        let command = command_line(probe.host(), &chain, letter, &shown_position, &rule).trim().into();
        Ok(Self { action, name, chain, position, save, rule, command })
    }

    fn is_needed(&self, probe: &Probe) -> Result<bool> {
        if self.rule.may_name_a_program() {
            probe.withhold("iptables with --modprobe")?;
        }
        let (Self { chain, rule, .. }, host, plain) = (self, probe.host(), probe.run_data().cache::<PlainRules>());
        let is_there = || Ok::<_, Error>(plain.surely_include(host, chain, rule)? || chain.has(host, rule)?);
        Ok(rule.is_empty() || is_there()? == (self.action == Action::Delete))
    }

    /// Whether the rules in force are to be saved even if this one needs no change.
    fn is_unsaved(&self, probe: &Probe) -> Result<bool> {
        if !self.save.is_truthy() || self.action == Action::Delete {
            return Ok(false);
        }
        let saved = TextFile::open(probe.host(), saved_file(probe, self.chain.family, self.save.as_str())?)?.text;
        Ok(rule_lines(&saved) != rule_lines(&self.chain.family.filtered_dump(probe.host(), &save_filters(probe)?)?))
    }

    fn status(&self, is_needed: bool) -> String {
        let (Self { name, command, .. }, family) = (self, self.chain.family);
        let status = match (is_needed, self.action == Action::Delete) {
            (true, false) => "needs to be set",
            (true, true) => "needs to be deleted",
            (false, false) => "already set",
            (false, true) => "already absent",
        };
        match self.action {
            Action::Append => format!("iptables rule for {name} {status} ({command}) for {family}"),
            _ => format!("iptables rule for {name} {status} for {family} ({command})"),
        }
    }

    /// Returns the comment.
    fn change(&self, cx: &Ctx) -> Result<String> {
        let (Self { name, chain, rule, command, .. }, host) = (self, cx.host());
        let done = match (self.action, self.position) {
            (Action::Append, _) => chain.append(host, rule),
            (Action::Insert, position) => chain.insert(host, position.unwrap_or(1), rule),
            (Action::Delete, Some(position)) if rule.is_empty() => chain.delete_at(host, position.unsigned_abs()),
            (Action::Delete, _) => {
                while chain.has(host, rule)? {
                    chain.delete(host, rule)?;
                }
                Ok(())
            }
        };
        let verb = if self.action == Action::Delete { "delete" } else { "set" };
        done.map_err(|why| {
            Error::execution(format!("Failed to {verb} iptables rule for {name}.\nAttempted rule was {command}\n{why}"))
        })?;
        Ok(match self.action {
            Action::Delete => format!("Delete iptables rule for {name} {command}"),
            _ => format!("Set iptables rule for {name} to: {command} for {}", chain.family),
        })
    }

    fn save(&self, cx: &Ctx, verb: &str) -> Result<String> {
        let (Self { name, command, .. }, family) = (self, self.chain.family);
        Ok(format!("{verb} iptables rule {name} for {family}\n{command}\n{}", save(cx, family, self.save.as_str())?))
    }
}

impl Rules {
    fn check(&self, probe: &Probe, action: Action) -> Result<Check<Vec<Task>>> {
        let mut all: Vec<Map> = self
            .rules
            .0
            .iter()
            .map(|rule| map! { "name" => &self.name }.into_iter().chain(rule.clone()).collect())
            .collect();
        if all.is_empty() {
            let mut own = map! {
                "name" => &self.name,
                "table" => &self.table.table,
                "family" => self.table.family.to_string(),
                "chain" => self.chain.clone(),
                "position" => self.position.clone(),
                "save" => self.save.clone(),
            };
            own.extend(self.options.0.iter().map(|given| (given.name.clone().into(), given.value.clone())));
            all.push(own);
        }
        let tasks = all.into_iter().map(|options| Task::new(probe, action, options)).collect::<Result<Vec<_>>>()?;
        let (mut lines, mut has_work) = (Vec::new(), false);
        for task in &tasks {
            let is_needed = task.is_needed(probe)?;
            let is_unsaved = !is_needed && task.is_unsaved(probe)?;
            lines.push(task.status(is_needed));
            lines.extend(is_unsaved.then(|| "The rules need to be saved".into()));
            has_work |= is_needed || is_unsaved;
        }
        Ok(if has_work { pending(tasks, lines.join("\n")) } else { Check::Satisfied(lines.join("\n")) })
    }

    fn apply(&self, tasks: Vec<Task>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (probe, is_list, mut lines, mut names) =
            (&Probe::new(cx), !self.rules.0.is_empty(), Vec::new(), Vec::new());
        for task in &tasks {
            if !task.is_needed(probe)? {
                lines.push(task.status(false));
                lines.extend((!is_list && task.is_unsaved(probe)?).then(|| task.save(cx, "Saved")).transpose()?);
                continue;
            }
            let comment = task.change(cx)?;
            names.push(&task.name);
            *changes = if is_list { changed(names.clone()) } else { changed(&task.name) };
            let verb = if task.action == Action::Delete { "Deleted and saved" } else { "Set and saved" };
            lines.push(if !is_list && task.save.is_truthy() { task.save(cx, verb)? } else { comment });
        }
        let files: indexmap::IndexSet<_> = tasks
            .iter()
            .filter(|task| is_list && task.save.is_truthy())
            .map(|task| (task.chain.family, task.save.as_str()))
            .collect();
        files.into_iter().try_for_each(|(family, path)| save(cx, family, path).map(drop))?;
        Ok(lines.join("\n"))
    }
}

macro_rules! rule_states {
    ($($state:ident),*) => {$(
        impl State for $state {
            type Plan = Vec<Task>;

            fn check(&self, probe: &Probe) -> Result<Check<Vec<Task>>> {
                self.rules.check(probe, Action::$state)
            }

            fn apply(&self, tasks: Vec<Task>, cx: &Ctx, changes: &mut Map) -> Result<String> {
                self.rules.apply(tasks, cx, changes)
            }
        }
    )*};
}
rule_states!(Append, Insert, Delete);

impl Table {
    fn named<'a>(&'a self, chain: &'a str) -> ChainName<'a> {
        ChainName { module: "iptables", name: chain, table: &self.table, family: &self.family }
    }
}

impl State for ChainPresent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Self { name, table: Table { table, family } } = self;
        let exists = self.table.chain(name).describe(probe.host())?.is_some();
        let to_do = format!("iptables {name} chain in {table} table needs to be set for {family}");
        Ok(unless_done(exists, self.table.named(name).already("exist"), to_do))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.table.named(&self.name).report("create", self.table.chain(&self.name).create(cx.host()), changes)
    }
}

impl State for ChainAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Self { name, table: Table { table, family } } = self;
        let is_gone = self.table.chain(name).describe(probe.host())?.is_none();
        let to_do = format!("iptables {name} chain in {table} table needs to be removed {family}");
        Ok(unless_done(is_gone, self.table.named(name).already("absent"), to_do))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (chain, host) = (self.table.chain(&self.name), cx.host());
        // A chain that cannot go must keep its rules.
        let attempt = chain.refuse_if_in_use(host).and_then(|()| chain.flush(host)).and_then(|()| chain.remove(host));
        self.table.named(&self.name).report("delete", attempt, changes)
    }
}

impl State for SetPolicy {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Self { chain, policy, table, .. } = self;
        Ok(table.named(chain).check_policy(policy, table.chain(chain).policy(probe.host())?.as_ref() == Some(policy)))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { chain, policy, table: Table { family, .. }, .. } = self;
        self.table
            .chain(chain)
            .set_policy(cx.host(), policy)
            .map_err(|error| error.at("Failed to set iptables default policy"))?;
        *changes = changed(&self.name);
        let verb =
            if self.save.is_truthy() { save(cx, *family, self.save.as_str()).map(|_| "Set and saved")? } else { "Set" };
        Ok(format!("{verb} default policy for {chain} to {policy} family {family}"))
    }
}

impl State for Flush {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let Self { name, table: Table { table, family }, .. } = self;
        Ok(pending((), format!("iptables rules in {name} table {table} chain {family} family needs to be flushed")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { chain, table: Table { table, family }, .. } = self;
        self.table.chain(chain).flush(cx.host()).map_err(|error| error.at("Failed to flush iptables rules"))?;
        *changes = changed(&self.name);
        Ok(format!("Flush iptables rules in {table} table {chain} chain {family} family"))
    }
}
