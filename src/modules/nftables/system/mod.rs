//! nftables.

pub mod journal;
mod rule;

use std::collections::HashMap;

pub use self::rule::Rule;
use crate::base::pattern::glob_matches;
use crate::base::{Error, Result, Value, json};
use crate::host::journal::Subject;
use crate::host::{Host, Observer, TextFile, Tool};
use crate::modules::firewall::Listings;

const FAMILIES: [&str; 6] = ["ip", "ip6", "inet", "arp", "bridge", "netdev"];
pub const SAVED_RULES: &str = "/etc/nftables";
/// What the service loads: on Red Hat, SUSE, Alpine, and Debian or Arch.
const BOOT_SCRIPTS: [&str; 4] =
    ["/etc/sysconfig/nftables.conf", "/etc/nftables/rules/main.nft", "/etc/nftables.nft", "/etc/nftables.conf"];

/// A chain's rules, by what they say.
type Handles = HashMap<Vec<String>, Vec<u64>>;

thread_local! {
    static HANDLES: Listings<Handles> = Listings::default();
}

/// It displays as the user spelled it.
#[derive(Clone)]
pub struct Family {
    spelling: String,
    pub name: &'static str,
}

impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.spelling)
    }
}

fn nft(options: &[&str], command: &str) -> Tool {
    Tool::new("nft").args(options).args(["--", command])
}

/// An error is in nft's own words.
fn change(host: &Host, table: &Table, options: &[&str], command: &str) -> Result<String> {
    let subject = Subject::new(journal::KIND, table.path()?);
    let reply = host.noting(subject, journal::state, || host.perform(nft(options, command)))?;
    if reply.succeeded() { Ok(reply.stdout) } else { Err(Error::execution(reply.complaint())) }
}

/// nft reads its arguments as a script, so a name must be no more than a name.
fn identifier(text: &str) -> Result<&str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain && text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        return Ok(text);
    }
    Err(Error::execution(format!("'{text}' is not a name that nft takes")).hint("use letters, digits, '_' and '-'"))
}

impl Family {
    pub fn parse(spelling: &str) -> Option<Self> {
        let usual = match spelling {
            "ipv4" | "ip4" => "ip",
            "ipv6" => "ip6",
            other => other,
        };
        FAMILIES.into_iter().find(|name| *name == usual).map(|name| Self { spelling: spelling.into(), name })
    }

    /// nft's JSON for the `ruleset`, or for all `tables` or `chains`.
    pub fn objects(&self, host: &Observer, what: &str) -> Result<Vec<Value>> {
        let text = host.consult(nft(&["--json", "--numeric"], &format!("list {what} {}", self.name)))?.checked()?;
        Ok(json::parse(&text)?.get("nftables").and_then(Value::as_list).unwrap_or_default().to_vec())
    }

    pub fn tables(&self, host: &Observer) -> Result<Vec<Value>> {
        Ok(self.objects(host, "tables")?.iter().filter_map(|object| object.get("table")).cloned().collect())
    }

    /// Each table as a script.
    pub fn scripts(&self, host: &Observer) -> Result<Vec<String>> {
        let script = |name: &Value| {
            let command = format!("list table {} {}", self.name, identifier(&name.to_string())?);
            Ok(host.consult(nft(&["--numeric"], &command))?.checked()?.trim_end().to_owned())
        };
        self.tables(host)?.iter().filter_map(|table| table.get("name")).map(script).collect()
    }
}

/// Writes every family's rules, and returns them.
pub fn save(host: &Host, path: Option<&str>) -> Result<String> {
    let mut text = "#! nft -f\n".to_owned();
    for name in FAMILIES {
        let scripts = Family { spelling: name.into(), name }.scripts(host)?;
        text.extend(scripts.iter().flat_map(|script| ["\n", script]));
    }
    text.push('\n');
    let (is_for_boot, path) = (path.is_none(), path.unwrap_or(SAVED_RULES));
    let path = if host.is_dir(path.as_ref()) { format!("{path}/salt-all-in-one.nft") } else { path.into() };
    TextFile::open(host, &path)?.save(host, &text)?;
    if is_for_boot {
        load_at_boot(host, &path)?;
    }
    Ok(text)
}

/// The service's own script is someone's work, so it is added to, and not replaced.
fn load_at_boot(host: &Host, saved: &str) -> Result<()> {
    let Some(path) = BOOT_SCRIPTS.into_iter().find(|path| host.exists(path)) else { return Ok(()) };
    let script = TextFile::open(host, path)?;
    let mut included = script.text.lines().filter_map(|line| line.trim().strip_prefix("include")?.split('"').nth(1));
    if included.any(|pattern| glob_matches(pattern, saved)) {
        return Ok(());
    }
    let ending = format!("# The rules that were last saved replace those above.\nflush ruleset\ninclude \"{saved}\"\n");
    script.save(host, &format!("{}\n\n{ending}", script.text.trim_end()))
}

#[derive(Clone)]
pub struct Table {
    pub family: Family,
    pub name: String,
}

impl Table {
    fn path(&self) -> Result<String> {
        Ok(format!("{} {}", self.family.name, identifier(&self.name)?))
    }

    pub fn exists(&self, host: &Observer) -> Result<bool> {
        identifier(&self.name)?;
        Ok(self.family.tables(host)?.iter().any(|table| table.get("name").and_then(Value::as_str) == Some(&self.name)))
    }

    /// `verb` is `add`, `flush` or `delete`.
    pub fn change(&self, host: &Host, verb: &str) -> Result<()> {
        change(host, self, &[], &format!("{verb} table {}", self.path()?)).map(drop)
    }
}

#[derive(Clone)]
pub struct Chain {
    pub table: Table,
    pub name: String,
}

impl Chain {
    fn path(&self) -> Result<String> {
        Ok(format!("{} {}", self.table.path()?, identifier(&self.name)?))
    }

    /// nft's JSON for it, if it exists.
    pub fn describe(&self, host: &Observer) -> Result<Option<Value>> {
        self.path()?;
        let has = |chain: &Value, key: &str, text: &str| chain.get(key).and_then(Value::as_str) == Some(text);
        let objects = self.table.family.objects(host, "chains")?;
        let mut chains = objects.iter().filter_map(|object| object.get("chain"));
        Ok(chains.find(|chain| has(chain, "table", &self.table.name) && has(chain, "name", &self.name)).cloned())
    }

    pub fn policy(&self, host: &Observer) -> Result<Option<String>> {
        Ok(self.describe(host)?.and_then(|chain| chain.get("policy").map(Value::to_string)))
    }

    /// `base` is the type, hook and priority of a chain that the kernel calls; all three, or none.
    pub fn create(&self, host: &Host, base: [Option<&str>; 3]) -> Result<()> {
        let settings = match base {
            [None, None, None] => String::new(),
            [Some(kind), Some(hook), Some(priority)] => {
                if !priority.chars().all(|c| c.is_ascii_alphanumeric() || "+- ".contains(c)) {
                    return Err(Error::execution(format!("'{priority}' is not a chain's priority")));
                }
                format!(" {{ type {} hook {} priority {priority}; }}", identifier(kind)?, identifier(hook)?)
            }
            _ => return Err(Error::execution("Table_type, hook, and priority required.")),
        };
        change(host, &self.table, &[], &format!("add chain {}{settings}", self.path()?)).map(drop)
    }

    pub fn set_policy(&self, host: &Host, policy: &str) -> Result<()> {
        if self.policy(host)?.is_none() {
            return Err(Error::execution(format!("{} is not a chain with a hook, so it has no policy", self.name)));
        }
        change(host, &self.table, &[], &format!("add chain {} {{ policy {}; }}", self.path()?, identifier(policy)?))
            .map(drop)
    }

    pub fn flush(&self, host: &Host) -> Result<()> {
        change(host, &self.table, &[], &format!("flush chain {}", self.path()?)).map(drop)
    }

    /// In one transaction, so that a chain that is still in use keeps its rules.
    pub fn remove(&self, host: &Host, with_rules: bool) -> Result<()> {
        let path = self.path()?;
        let flush = if with_rules { format!("flush chain {path}; ") } else { String::new() };
        change(host, &self.table, &[], &format!("{flush}delete chain {path}")).map(drop)
    }

    /// The handles of the rules that say the same as this one.
    pub fn find(&self, host: &Observer, rule: &Rule) -> Result<Vec<u64>> {
        let services = host.peek("/etc/services").unwrap_or_default();
        let handles = HANDLES.with(|all| all.get(host, self.path()?, || self.handles(host, &services)))?;
        Ok(handles.get(&rule::essence(&rule.0, &services)).cloned().unwrap_or_default())
    }

    fn handles(&self, host: &Observer, services: &str) -> Result<Handles> {
        let mut handles = Handles::new();
        if self.describe(host)?.is_some() {
            let listing = host.consult(nft(&["--handle"], &format!("list chain {}", self.path()?)))?.checked()?;
            for (text, handle) in listing.lines().filter_map(with_handle) {
                handles.entry(rule::essence(text, services)).or_default().push(handle);
            }
        }
        Ok(handles)
    }

    /// `verb` is `add` or `insert`, and `position` a handle. `false` if the chain turns out to have the rule
    /// already, in another spelling.
    pub fn add(&self, host: &Host, verb: &str, position: Option<u64>, rule: &Rule) -> Result<bool> {
        let start = format!("{verb} rule {} ", self.path()?);
        let position = position.map(|handle| format!("position {handle} ")).unwrap_or_default();
        let echo = change(host, &self.table, &["--echo", "--handle"], &format!("{start}{position}{}", rule.0))?;
        let Some((_, handle)) = echo.lines().find_map(with_handle) else { return Ok(true) };
        let listing =
            host.consult(nft(&["--handle", "--stateless"], &format!("list chain {}", self.path()?)))?.checked()?;
        let rules: Vec<_> = listing.lines().filter_map(with_handle).collect();
        let text = rules.iter().find(|it| it.1 == handle).map(|it| it.0);
        if rules.iter().any(|other| Some(other.0) == text && other.1 != handle) {
            return self.delete(host, handle).map(|()| false);
        }
        Ok(true)
    }

    pub fn delete(&self, host: &Host, handle: u64) -> Result<()> {
        change(host, &self.table, &[], &format!("delete rule {} handle {handle}", self.path()?)).map(drop)
    }
}

fn with_handle(line: &str) -> Option<(&str, u64)> {
    let (text, handle) = line.rsplit_once(" # handle ").filter(|(text, _)| !text.ends_with('{'))?;
    Some((text.trim(), handle.trim().parse().ok()?))
}
