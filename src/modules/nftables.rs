//! `nftables.*`: the kernel's firewall, through nft. Most return a map with `result` and `comment`.

use super::firewall::{read_saved, rule_options};
use crate::engine::{Cosmetic, Ctx, Entry, FromArgument, Keywords, args};
use crate::host::Observer;
use crate::host::settings::nftables::{self, Chain, Family, Rule, SAVED_RULES, Table};
use crate::value::{Error, Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Version>(),
    Entry::of::<BuildRule>(),
    Entry::of::<ListTables>(),
    Entry::of::<GetRules>(),
    Entry::of::<GetRulesJson>(),
    Entry::of::<GetSavedRules>(),
    Entry::of::<Save>(),
    Entry::of::<CheckTable>(),
    Entry::of::<NewTable>(),
    Entry::of::<DeleteTable>(),
    Entry::of::<CheckChain>(),
    Entry::of::<NewChain>(),
    Entry::of::<DeleteChain>(),
    Entry::of::<GetPolicy>(),
    Entry::of::<SetPolicy>(),
    Entry::of::<Check>(),
    Entry::of::<GetRuleHandle>(),
    Entry::of::<Append>(),
    Entry::of::<Insert>(),
    Entry::of::<Delete>(),
    Entry::of::<Flush>(),
];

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

args! {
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
    struct Version as "nftables.version", Reads {}

    /// Return a rule in nft's language.
    struct BuildRule as "nftables.build_rule", Reads {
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
    struct ListTables as "nftables.list_tables", Reads {
        within: Within,
    }

    /// Return each table as a script.
    struct GetRules as "nftables.get_rules", Reads {
        within: Within,
    }

    /// Return the tables, chains and rules as nft's JSON.
    struct GetRulesJson as "nftables.get_rules_json", Reads {
        within: Within,
    }

    /// Return the saved lines, less comments.
    struct GetSavedRules as "nftables.get_saved_rules", Reads {
        /// The file; /etc/nftables unless given.
        conf_file: Option<String> = None,
    }

    /// Save the rules of all families, and return them.
    struct Save as "nftables.save" {
        /// The file, or a directory for `salt-all-in-one.nft`; /etc/nftables unless given.
        filename: Option<String> = None,
        _family: Cosmetic = "ipv4",
    }

    /// Tell whether a table exists.
    struct CheckTable as "nftables.check_table", Reads {
        table: OneTable,
    }

    /// Make a table.
    struct NewTable as "nftables.new_table" {
        table: OneTable,
    }

    /// Remove a table with all that is in it.
    struct DeleteTable as "nftables.delete_table" {
        table: OneTable,
    }

    /// Tell whether a chain exists.
    struct CheckChain as "nftables.check_chain", Reads {
        place: Place,
        within: Within,
    }

    /// Make a chain.
    struct NewChain as "nftables.new_chain" {
        place: Place,
        base: Base,
        within: Within,
    }

    /// Remove a chain.
    struct DeleteChain as "nftables.delete_chain" {
        place: Place,
        within: Within,
    }

    /// Return a chain's policy.
    struct GetPolicy as "nftables.get_policy", Reads {
        place: Place,
        within: Within,
    }

    /// Set a chain's policy.
    struct SetPolicy as "nftables.set_policy" {
        place: Place,
        /// `accept` or `drop`.
        policy: String,
        within: Within,
    }

    /// Tell whether a chain has a rule.
    struct Check as "nftables.check", Reads {
        one: OneRule,
    }

    /// Return a rule's handle.
    struct GetRuleHandle as "nftables.get_rule_handle", Reads {
        one: OneRule,
    }

    /// Add a rule at the end of a chain.
    struct Append as "nftables.append" {
        one: OneRule,
    }

    /// Add a rule at the start of a chain, or before another.
    struct Insert as "nftables.insert" {
        place: Place,
        /// The other rule's handle.
        position: Option<u64> = None,
        /// The rule, in nft's language.
        rule: Rule,
        within: Within,
    }

    /// Remove a rule.
    struct Delete as "nftables.delete" {
        place: Place,
        /// Its handle.
        position: Option<u64> = None,
        /// Or the rule, in nft's language.
        rule: Option<Rule> = None,
        within: Within,
    }

    /// Remove all rules.
    struct Flush as "nftables.flush" {
        /// The table.
        table: String = "filter",
        /// Only this chain's.
        chain: String = "",
        within: Within,
    }
}

functions! {
    Version(_it, cx) => super::system::version(cx, "nft")?,
    BuildRule(it, _cx) => it.build()?,
    ListTables(it, cx) => it.within.family.tables(cx.host())?,
    GetRules(it, cx) => it.within.family.scripts(cx.host())?,
    GetRulesJson(it, cx) => it.within.family.objects(cx.host(), "ruleset")?,
    GetSavedRules(it, cx) => {
        let text = read_saved(cx.host(), it.conf_file.as_deref().unwrap_or(SAVED_RULES))?;
        let is_rule = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with('#');
        Value::from_iter(text.split_inclusive('\n').filter(is_rule))
    },
    Save(it, cx) => nftables::save(cx.host(), it.filename.as_deref())?,
    CheckTable(it, cx) => {
        let table = it.table.get();
        existence(table.exists(cx.host())?, &about_table(&table))
    },
    NewTable(it, cx) => match it.table.get() {
        table if table.exists(cx.host())? => existence(true, &about_table(&table)),
        table => answer(table.change(cx.host(), "add").map(|()| about_table(&table) + " created")),
    },
    DeleteTable(it, cx) => {
        let (table, host) = (it.table.get(), cx.host());
        let done = need_table(host, &table).and_then(|()| table.change(host, "delete"));
        answer(done.map(|()| about_table(&table) + " deleted"))
    },
    CheckChain(it, cx) => {
        let chain = it.place.of(it.within);
        existence(chain.describe(cx.host())?.is_some(), &about_chain(&chain))
    },
    NewChain(it, cx) => match it.place.of(it.within) {
        chain if chain.describe(cx.host())?.is_some() => {
            answer(Err(Error::execution(about_chain(&chain) + " already exists")))
        }
        chain => answer(it.base.create(cx, &chain).map(|()| about_chain(&chain) + " created")),
    },
    DeleteChain(it, cx) => {
        let (chain, host) = (it.place.of(it.within), cx.host());
        let done = need_chain(host, &chain).and_then(|()| chain.remove(host, false));
        answer(done.map(|()| about_chain(&chain) + " deleted"))
    },
    GetPolicy(it, cx) => it.place.of(it.within).policy(cx.host())?,
    SetPolicy(it, cx) => it.place.of(it.within).set_policy(cx.host(), &it.policy).map(|()| true)?,
    Check(it, cx) => {
        let (chain, rule) = (it.one.place.of(it.one.within), it.one.rule);
        match need_chain(cx.host(), &chain) {
            Ok(()) => {
                existence(!chain.find(cx.host(), &rule)?.is_empty(), &format!("Rule {rule} in {}", place(&chain)))
            }
            Err(error) => answer(Err(error)),
        }
    },
    GetRuleHandle(it, cx) => match handle(cx.host(), &it.one.place.of(it.one.within), &it.one.rule) {
        Ok(handle) => map! { "result" => true, "handle" => handle.to_string() },
        Err(error) => answer(Err(error)),
    },
    Append(it, cx) => answer(add(cx, &it.one.place.of(it.one.within), "add", None, &it.one.rule)),
    Insert(it, cx) => answer(add(cx, &it.place.of(it.within), "insert", it.position, &it.rule)),
    Delete(it, cx) => answer(it.perform(cx)),
    Flush(it, cx) => answer(flush(cx, &Place { table: it.table, chain: it.chain }.of(it.within))),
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
