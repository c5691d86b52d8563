//! `ipset.*`

use super::system::{self, Entry, Set};
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, Ignored, Keywords, OneOrMany, functions};
use crate::modules::common::{self, succeeded};
use crate::modules::options::Options;

functions! {
    /// Return ipset's version.
    struct Version as "ipset.version", Reads => version {}

    /// Make a set.
    struct NewSet as "ipset.new_set" => new_set {
        /// Its name.
        name: String,
        /// Such as `hash:ip`.
        set_type: String,
        /// `ipv4` or `ipv6`.
        family: String = "ipv4",
        /// Whether its entries can have comments.
        comment: bool = false,
        /// ipset's other options, such as `timeout` and `maxelem`.
        kwargs: Keywords,
    }

    struct Named {
        /// The set.
        name: String,
        _family: Ignored = "ipv4",
    }

    /// Remove a set.
    struct DeleteSet as "ipset.delete_set" => delete_set { set: Named }

    /// Return whether a set exists.
    struct CheckSet as "ipset.check_set", Reads => check_set { set: Named }

    /// Rename a set.
    struct RenameSet as "ipset.rename_set" => rename_set {
        /// The set.
        name: String,
        /// Its new name.
        new_set: String,
        _family: Ignored = "ipv4",
    }

    /// Describe every set.
    struct ListSets as "ipset.list_sets", Reads => list_sets { _family: Ignored = "ipv4" }

    struct Member {
        /// The set.
        name: String,
        /// The entry.
        entry: String,
        _family: Ignored = "ipv4",
    }

    /// Add an entry to a set.
    struct Add as "ipset.add" => add {
        member: Member,
        /// ipset's options, such as `timeout` and `comment`.
        kwargs: Keywords,
    }

    /// Remove an entry from a set.
    struct Delete as "ipset.delete" => delete { member: Member }

    /// Return whether a set matches an entry.
    struct Test as "ipset.test", Reads => test { member: Member }

    /// Return whether a set has an entry.
    struct CheckEntry as "ipset.check", Reads => check {
        /// The set.
        name: String,
        /// The entry, or several of which one will do.
        entry: OneOrMany<String>,
        _family: Ignored = "ipv4",
    }

    /// Empty a set.
    struct Flush as "ipset.flush" => flush {
        /// The set. Without one, every set.
        name: Option<String> = None,
        _family: Ignored = "ipv4",
    }
}

fn version(_: Version, cx: &Ctx) -> Result<Option<String>> {
    common::version(cx, "ipset")
}

fn new_set(args: NewSet, cx: &Ctx) -> Result<bool> {
    let mut options = Options::new(&args.kwargs);
    options.0.insert("comment".into(), args.comment.into());
    system::change(cx.host(), "create", &system::definition(&args.name, &args.set_type, &args.family, options)?)
        .map(|()| true)
}

fn delete_set(args: DeleteSet, cx: &Ctx) -> Result<bool> {
    system::change(cx.host(), "destroy", &[args.set.name]).map(|()| true)
}

fn check_set(args: CheckSet, cx: &Ctx) -> Result<bool> {
    system::exists(cx.host(), &args.set.name)
}

fn rename_set(args: RenameSet, cx: &Ctx) -> Result<bool> {
    system::change(cx.host(), "rename", &[args.name, args.new_set]).map(|()| true)
}

fn list_sets(_: ListSets, cx: &Ctx) -> Result<Vec<Map>> {
    let field = |line: &str| line.split_once(':').map(|(key, value)| (Value::from(key), Value::from(value.trim())));
    let listed = system::ask(cx.host(), "list -terse", &[])?;
    Ok(listed.split_terminator("\n\n").map(|set| set.lines().filter_map(field).collect()).collect())
}

fn add(Add { member: Member { name, entry, .. }, kwargs }: Add, cx: &Ctx) -> Result<String> {
    let wanted = Entry::new(&entry, Options::new(&kwargs))?;
    if wanted.0.len() == 1 && Set::existing(cx.host(), &name)?.members.get(&entry).is_some_and(|it| it.0.len() == 1) {
        return Ok(format!("Warn: Entry {entry} already exists in set {name}"));
    }
    wanted.add(cx.host(), &name).map(|()| "Success".into())
}

fn delete(Delete { member }: Delete, cx: &Ctx) -> Result<&'static str> {
    system::change(cx.host(), "del", &[member.name, member.entry]).map(|()| "Success")
}

fn test(Test { member }: Test, cx: &Ctx) -> Result<bool> {
    Set::existing(cx.host(), &member.name)?.has_all(cx.host(), &Entry(vec![member.entry]))
}

fn check(args: CheckEntry, cx: &Ctx) -> Result<bool> {
    let set = Set::existing(cx.host(), &args.name)?;
    let has = |text: &str| set.has_all(cx.host(), &Entry::new(text, Options(Map::new()))?);
    args.entry.0.iter().try_fold(false, |is_found, text| Ok(is_found || has(text)?))
}

fn flush(args: Flush, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, system::change(cx.host(), "flush", args.name.as_slice())))
}
