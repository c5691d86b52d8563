//! What the `iptables` and `nftables` modules share.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::rc::Rc;

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Keywords, Outcome};
use crate::host::{Observer, TextFile};

/// The keywords of `build_rule`, less those that a state passes along with them.
pub fn rule_options(given: Keywords) -> Map {
    let mut options = given.into_map();
    options.retain(|key, _| !matches!(key.as_str(), Some("name" | "state" | "save")));
    options
}

pub fn read_saved(host: &Observer, path: &str) -> Result<String> {
    let file = Some(TextFile::open(host, path)?).filter(|file| file.exists);
    Ok(file.ok_or_else(|| Error::execution(format!("File not found: {path}")))?.text)
}

/// What has been read of nf_tables, for as long as the kernel says that nothing has changed there.
#[derive(Default)]
pub struct Listings<T>(RefCell<HashMap<String, (u32, Rc<T>)>>);

impl<T> Listings<T> {
    pub fn get(&self, host: &Observer, name: String, read: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        let generation = host.ruleset_generation();
        if let Some((_, listing)) = self.0.borrow().get(&name).filter(|(known, _)| Some(*known) == generation) {
            return Ok(listing.clone());
        }
        let listing = Rc::new(read()?);
        self.0.borrow_mut().extend(generation.map(|generation| (name, (generation, listing.clone()))));
        Ok(listing)
    }
}

pub fn pending<Plan>(plan: Plan, comment: String) -> Check<Plan> {
    Check::Change(plan, Outcome::pending(comment, Map::new()))
}

/// Salt's own key for a changed firewall.
pub fn changed(name: impl Into<Value>) -> Map {
    map! { "locale" => name.into() }
}

/// For a state whose check is one question.
pub fn unless_done(is_done: bool, done: String, to_do: String) -> Check<()> {
    if is_done { Check::Satisfied(done) } else { pending((), to_do) }
}

/// A chain, as the comments of both modules name it.
pub struct ChainName<'a> {
    pub module: &'static str,
    pub name: &'a str,
    pub table: &'a str,
    pub family: &'a dyn Display,
}

impl ChainName<'_> {
    /// `state` is `exist` or `absent`.
    pub fn already(&self, state: &str) -> String {
        let Self { module, name, table, family } = self;
        format!("{module} {name} chain is already {state} in {table} table for {family}")
    }

    /// The comment and changes for an attempt to `create` or `delete` it.
    pub fn report(&self, verb: &str, attempt: Result<()>, changes: &mut Map) -> Result<String> {
        let Self { module, name, table, family } = self;
        let failure = |why| format!("Failed to {verb} {name} chain in {table} table: {why} for {family}");
        attempt.map_err(|why| Error::execution(failure(why)))?;
        *changes = changed(*name);
        Ok(format!("{module} {name} chain in {table} table {verb} success for {family}"))
    }

    pub fn check_policy(&self, policy: &str, is_set: bool) -> Check<()> {
        let Self { module, name, table, family } = self;
        let said =
            |what| format!("{module} default policy for chain {name} on table {table} for {family} {what} to {policy}");
        unless_done(is_set, said("already set"), said("needs to be set"))
    }
}
