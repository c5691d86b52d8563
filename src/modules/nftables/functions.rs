//! `nftables.*`: the kernel's firewall, through nft. Most return a map with `result` and `comment`.

use super::system::{self, Chain, Family, Rule, SAVED_RULES, Table};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, FromArgument, Ignored, Keywords, functions};
use crate::host::Observer;
use crate::modules::firewall::{read_saved, rule_options};

impl FromArgument for Family {
    const KIND: &'static str = "text";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        value.as_str().and_then(Self::parse).ok_or_else(|| "must be ipv4, ipv6, inet, arp, bridge or netdev".into())
    }
}

impl FromArgument for Rule {
    const KIND: &'static str = "text";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let rule = Self::parse(&String::from_argument(value, spelling)?).ok().filter(|rule| !rule.is_empty());
        rule.ok_or_else(|| "must be one rule, without line breaks, ';' or '#'".into())
    }
}

functions! {
    pub struct Within {
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        pub family: Family = "ipv4",
    }

    struct OneTable {
        /// The table.
        table: String,
        within: Within,
    }

    struct Place {
        /// The table.
        table: String = "filter",
        /// The chain.
        chain: String,
    }

    struct OneRule {
        place: Place,
        /// The rule, in nft's language.
        rule: Rule,
        within: Within,
    }

    pub struct Base {
        /// For a chain that the kernel calls: `filter`, `nat` or `route`.
        table_type: Option<String> = None,
        /// Where it is called, such as `input`.
        hook: Option<String> = None,
        /// Its place among the chains there.
        priority: Option<String> = None,
    }

    /// Return the version of nft.
    struct Version as "nftables.version", Reads => version {}

    /// Return a rule in nft's language.
    struct BuildRule as "nftables.build_rule", Reads => build_rule {
        /// The table.
        table: Option<String> = None,
        /// The chain.
        chain: Option<String> = None,
        /// `add` or `insert`.
        command: Option<String> = None,
        /// The handle of the rule to insert it before.
        position: String = "",
        /// Return a whole command line.
        full: bool = false,
        within: Within,
        /// The rule's parts, as for the `nftables.append` state.
        options: Keywords,
    }

    /// Return the tables.
    struct ListTables as "nftables.list_tables", Reads => list_tables {
        within: Within,
    }

    /// Return each table as a script.
    struct GetRules as "nftables.get_rules", Reads => get_rules {
        within: Within,
    }

    /// Return the tables, chains and rules as nft's JSON.
    struct GetRulesJson as "nftables.get_rules_json", Reads => get_rules_json {
        within: Within,
    }

    /// Return the saved lines, less comments.
    struct GetSavedRules as "nftables.get_saved_rules", Reads => get_saved_rules {
        /// The file; /etc/nftables unless given.
        conf_file: Option<String> = None,
    }

    /// Save the rules of all families, and return them.
    struct Save as "nftables.save" => save {
        /// The file, or a directory for `salt-all-in-one.nft`; /etc/nftables unless given.
        filename: Option<String> = None,
        _family: Ignored = "ipv4",
    }

    /// Tell whether a table exists.
    struct CheckTable as "nftables.check_table", Reads => check_table {
        table: OneTable,
    }

    /// Make a table.
    struct NewTable as "nftables.new_table" => new_table {
        table: OneTable,
    }

    /// Remove a table with all that is in it.
    struct DeleteTable as "nftables.delete_table" => delete_table {
        table: OneTable,
    }

    /// Tell whether a chain exists.
    struct CheckChain as "nftables.check_chain", Reads => check_chain {
        place: Place,
        within: Within,
    }

    /// Make a chain.
    struct NewChain as "nftables.new_chain" => new_chain {
        place: Place,
        base: Base,
        within: Within,
    }

    /// Remove a chain.
    struct DeleteChain as "nftables.delete_chain" => delete_chain {
        place: Place,
        within: Within,
    }

    /// Return a chain's policy.
    struct GetPolicy as "nftables.get_policy", Reads => get_policy {
        place: Place,
        within: Within,
    }

    /// Set a chain's policy.
    struct SetPolicy as "nftables.set_policy" => set_policy {
        place: Place,
        /// `accept` or `drop`.
        policy: String,
        within: Within,
    }

    /// Tell whether a chain has a rule.
    struct Check as "nftables.check", Reads => check {
        one: OneRule,
    }

    /// Return a rule's handle.
    struct GetRuleHandle as "nftables.get_rule_handle", Reads => get_rule_handle {
        one: OneRule,
    }

    /// Add a rule at the end of a chain.
    struct Append as "nftables.append" => append {
        one: OneRule,
    }

    /// Add a rule at the start of a chain, or before another.
    struct Insert as "nftables.insert" => insert {
        place: Place,
        /// The other rule's handle.
        position: Option<u64> = None,
        /// The rule, in nft's language.
        rule: Rule,
        within: Within,
    }

    /// Remove a rule.
    struct Delete as "nftables.delete" => delete {
        place: Place,
        /// Its handle.
        position: Option<u64> = None,
        /// Or the rule, in nft's language.
        rule: Option<Rule> = None,
        within: Within,
    }

    /// Remove all rules.
    struct Flush as "nftables.flush" => nftables_flush {
        /// The table.
        table: String = "filter",
        /// Only this chain's.
        chain: String = "",
        within: Within,
    }
}

fn version(_: Version, cx: &Ctx) -> Result<Option<String>> {
    crate::modules::common::version(cx, "nft")
}

fn build_rule(args: BuildRule, _: &Ctx) -> Result<Map> {
    args.build()
}

fn list_tables(args: ListTables, cx: &Ctx) -> Result<Vec<Value>> {
    args.within.family.tables(cx.host())
}

fn get_rules(args: GetRules, cx: &Ctx) -> Result<Vec<String>> {
    args.within.family.scripts(cx.host())
}

fn get_rules_json(args: GetRulesJson, cx: &Ctx) -> Result<Vec<Value>> {
    args.within.family.objects(cx.host(), "ruleset")
}

fn get_saved_rules(args: GetSavedRules, cx: &Ctx) -> Result<Value> {
    let text = read_saved(cx.host(), args.conf_file.as_deref().unwrap_or(SAVED_RULES))?;
    let is_rule = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with('#');
    Ok(Value::from_iter(text.split_inclusive('\n').filter(is_rule)))
}

fn save(args: Save, cx: &Ctx) -> Result<String> {
    system::save(cx.host(), args.filename.as_deref())
}

fn check_table(args: CheckTable, cx: &Ctx) -> Result<Map> {
    let table = args.table.get();
    Ok(existence(table.exists(cx.host())?, &about_table(&table)))
}

fn new_table(args: NewTable, cx: &Ctx) -> Result<Map> {
    Ok(match args.table.get() {
        table if table.exists(cx.host())? => existence(true, &about_table(&table)),
        table => answer(table.change(cx.host(), "add").map(|()| about_table(&table) + " created")),
    })
}

fn delete_table(args: DeleteTable, cx: &Ctx) -> Result<Map> {
    let (table, host) = (args.table.get(), cx.host());
    let done = need_table(host, &table).and_then(|()| table.change(host, "delete"));
    Ok(answer(done.map(|()| about_table(&table) + " deleted")))
}

fn check_chain(args: CheckChain, cx: &Ctx) -> Result<Map> {
    let chain = args.place.of(args.within);
    Ok(existence(chain.describe(cx.host())?.is_some(), &about_chain(&chain)))
}

fn new_chain(args: NewChain, cx: &Ctx) -> Result<Map> {
    Ok(match args.place.of(args.within) {
        chain if chain.describe(cx.host())?.is_some() => {
            answer(Err(Error::execution(about_chain(&chain) + " already exists")))
        }
        chain => answer(args.base.create(cx, &chain).map(|()| about_chain(&chain) + " created")),
    })
}

fn delete_chain(args: DeleteChain, cx: &Ctx) -> Result<Map> {
    let (chain, host) = (args.place.of(args.within), cx.host());
    let done = need_chain(host, &chain).and_then(|()| chain.remove(host, false));
    Ok(answer(done.map(|()| about_chain(&chain) + " deleted")))
}

fn get_policy(args: GetPolicy, cx: &Ctx) -> Result<Option<String>> {
    args.place.of(args.within).policy(cx.host())
}

fn set_policy(args: SetPolicy, cx: &Ctx) -> Result<bool> {
    args.place.of(args.within).set_policy(cx.host(), &args.policy).map(|()| true)
}

fn check(args: Check, cx: &Ctx) -> Result<Map> {
    let (chain, rule) = (args.one.place.of(args.one.within), args.one.rule);
    Ok(match need_chain(cx.host(), &chain) {
        Ok(()) => existence(!chain.find(cx.host(), &rule)?.is_empty(), &format!("Rule {rule} in {}", place(&chain))),
        Err(error) => answer(Err(error)),
    })
}

fn get_rule_handle(args: GetRuleHandle, cx: &Ctx) -> Result<Map> {
    Ok(match handle(cx.host(), &args.one.place.of(args.one.within), &args.one.rule) {
        Ok(handle) => map! { "result" => true, "handle" => handle.to_string() },
        Err(error) => answer(Err(error)),
    })
}

fn append(args: Append, cx: &Ctx) -> Result<Map> {
    Ok(answer(add(cx, &args.one.place.of(args.one.within), "add", None, &args.one.rule)))
}

fn insert(args: Insert, cx: &Ctx) -> Result<Map> {
    Ok(answer(add(cx, &args.place.of(args.within), "insert", args.position, &args.rule)))
}

fn delete(args: Delete, cx: &Ctx) -> Result<Map> {
    Ok(answer(args.perform(cx)))
}

fn nftables_flush(args: Flush, cx: &Ctx) -> Result<Map> {
    Ok(answer(flush(cx, &Place { table: args.table, chain: args.chain }.of(args.within))))
}

impl OneTable {
    fn get(self) -> Table {
        Table { family: self.within.family, name: self.table }
    }
}

impl Place {
    fn of(self, within: Within) -> Chain {
        within.chain(&self.table, &self.chain)
    }
}

impl Within {
    pub fn chain(&self, table: &str, name: &str) -> Chain {
        Chain { table: Table { family: self.family.clone(), name: table.into() }, name: name.into() }
    }
}

impl Base {
    pub fn create(&self, cx: &Ctx, chain: &Chain) -> Result<()> {
        need_table(cx.host(), &chain.table)?;
        chain.create(cx.host(), [&self.table_type, &self.hook, &self.priority].map(Option::as_deref))
    }
}

impl BuildRule {
    fn build(self) -> Result<Map> {
        let (family, options) = (self.within.family, rule_options(self.options));
        let rule = match (Rule::build(&family, options)?, self.table, self.chain, self.command) {
            (rule, ..) if !self.full => rule.to_string(),
            (rule, Some(table), Some(chain), Some(verb)) => {
                let position =
                    if self.position.is_empty() { String::new() } else { format!("position {} ", self.position) };
                format!("nft {} rule {} {table} {chain} {position}{rule}", verb.to_lowercase(), family.name)
            }
            _ => return Err(Error::invocation("A whole command line needs a table, a chain and a command")),
        };
        let comment = if rule.is_empty() { "" } else { "Successfully built rule" };
        Ok(map! { "comment" => comment, "rule" => rule, "result" => true })
    }
}

impl Delete {
    fn perform(self, cx: &Ctx) -> Result<String> {
        let chain = self.place.of(self.within);
        let (handle, rule) = match (self.position, self.rule) {
            (Some(handle), None) => (handle, handle.to_string()),
            (None, Some(rule)) => (handle(cx.host(), &chain, &rule)?, rule.to_string()),
            _ => return Err(Error::execution("Only specify a position or a rule, not both")),
        };
        chain.delete(cx.host(), handle).map(|()| format!("Deleted rule \"{rule}\" in {}.", place(&chain)))
    }
}

fn answer(done: Result<String>) -> Map {
    map! { "result" => done.is_ok(), "comment" => done.unwrap_or_else(|error| error.to_string()) }
}

fn existence(exists: bool, subject: &str) -> Map {
    map! { "result" => exists, "comment" => format!("{subject} {}", if exists { "exists" } else { "does not exist" }) }
}

fn about_table(table: &Table) -> String {
    format!("Table {} in family {}", table.name, table.family)
}

fn about_chain(chain: &Chain) -> String {
    place(chain).replacen('c', "C", 1)
}

fn place(Chain { table, name }: &Chain) -> String {
    format!("chain {name} in table {} in family {}", table.name, table.family)
}

fn need_table(host: &Observer, table: &Table) -> Result<()> {
    if table.exists(host)? { Ok(()) } else { Err(Error::execution(about_table(table) + " does not exist")) }
}

pub fn need_chain(host: &Observer, chain: &Chain) -> Result<()> {
    need_table(host, &chain.table)?;
    chain.describe(host)?.map(drop).ok_or_else(|| Error::execution(about_chain(chain) + " does not exist"))
}

fn handle(host: &Observer, chain: &Chain, rule: &Rule) -> Result<u64> {
    need_chain(host, chain)?;
    chain
        .find(host, rule)?
        .pop()
        .ok_or_else(|| Error::execution(format!("Rule {rule} in {} does not exist", place(chain))))
}

fn add(cx: &Ctx, chain: &Chain, verb: &str, position: Option<u64>, rule: &Rule) -> Result<String> {
    need_chain(cx.host(), chain)?;
    if !chain.find(cx.host(), rule)?.is_empty() || !chain.add(cx.host(), verb, position, rule)? {
        return Err(Error::execution(format!("Rule {rule} {} already exists", place(chain))));
    }
    Ok(format!("Added rule \"{rule}\" {}.", place(chain)))
}

/// Without a chain's name, the whole table.
pub fn flush(cx: &Ctx, chain: &Chain) -> Result<String> {
    let (host, table) = (cx.host(), &chain.table);
    if chain.name.is_empty() {
        need_table(host, table).and_then(|()| table.change(host, "flush"))?;
        return Ok(format!("Flushed rules from table {} in family {}.", table.name, table.family));
    }
    need_chain(host, chain).and_then(|()| chain.flush(host)).map(|()| format!("Flushed rules from {}.", place(chain)))
}
