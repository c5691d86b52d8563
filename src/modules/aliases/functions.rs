//! `aliases.*`.

use super::system::{self, Aliases};
use crate::base::{Map, Result};
use crate::engine::{Ctx, OneOrMany, Probe, functions};

functions! {
    struct Entry {
        /// The name.
        alias: String,
        /// Where its mail goes, or a list of such.
        target: OneOrMany<String>,
    }

    /// Return each mail alias with its target.
    struct ListAliases as "aliases.list_aliases", Reads => list_aliases {}

    /// Return a mail alias's target, or empty text.
    struct GetTarget as "aliases.get_target", Reads => get_target {
        /// The name.
        alias: String,
    }

    /// Tell whether a mail alias has this target.
    struct HasTarget as "aliases.has_target", Reads => has_target { entry: Entry }

    /// Add a mail alias, or replace its target.
    struct SetTarget as "aliases.set_target" => set_target { entry: Entry }

    /// Remove a mail alias.
    struct RmAlias as "aliases.rm_alias" => rm_alias {
        /// The name.
        alias: String,
    }
}

fn list_aliases(_: ListAliases, cx: &Ctx) -> Result<Map> {
    let mut all = Map::new();
    for (name, target) in Aliases::open(&Probe::new(cx))?.all() {
        all.entry(name.into()).or_insert(target.into());
    }
    Ok(all)
}

fn get_target(args: GetTarget, cx: &Ctx) -> Result<String> {
    Ok(Aliases::open(&Probe::new(cx))?.target(&args.alias).unwrap_or_default())
}

fn has_target(HasTarget { entry }: HasTarget, cx: &Ctx) -> Result<bool> {
    Ok(Aliases::open(&Probe::new(cx))?.target(&entry.alias) == Some(system::target(&entry.alias, &entry.target.0)?))
}

fn set_target(SetTarget { entry }: SetTarget, cx: &Ctx) -> Result<bool> {
    let target = system::target(&entry.alias, &entry.target.0)?;
    Aliases::open(&Probe::new(cx))?.set(cx.host(), &entry.alias, Some(&target)).map(|()| true)
}

fn rm_alias(args: RmAlias, cx: &Ctx) -> Result<bool> {
    Aliases::open(&Probe::new(cx))?.set(cx.host(), &args.alias, None).map(|()| true)
}
