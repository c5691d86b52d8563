//! `pkg.*`: packages.
//!
//! What is on offer is known only after a refresh, and what a source holds only once it is fetched. A check does
//! neither: it settles what the package database alone can, and leaves the rest to `dry_run` or `apply`.

mod downloaded;
mod group;
mod held;
mod installed;
mod latest;
mod removed;

use super::functions::arguments::Choices;
use super::system::{Packages, Transaction, Want};
use crate::base::{Cause, Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe};

const WHILE_INSTALLING: &str = "An error was encountered while installing package(s)";
const NONE_TO_INSTALL: &str = "No packages to install provided";

/// Its preview comes from `dry_run`.
fn undecided() -> Check<()> {
    Check::Change((), Outcome::default())
}

fn rehearsal(preview: Result<Outcome>) -> Option<Outcome> {
    Some(preview.unwrap_or_else(|error| Outcome::of(Err(error), Map::new())))
}

/// The run's first `pkg.installed` or `pkg.latest` makes the lists stale, whatever refreshed them before it.
fn note_wanted_packages(probe: &Probe) {
    let mut run_data = probe.run_data();
    run_data.package_lists_are_stale |= !std::mem::replace(&mut run_data.has_wanted_packages, true);
}

/// Templates write a missing value as the text `None`, which Salt takes for neither yes nor no.
fn is_refresh_due(refresh: &Value, cx: &Ctx) -> bool {
    let is_forced = refresh.as_str().map_or(refresh.is_truthy(), |text| text.eq_ignore_ascii_case("true"));
    is_forced || (cx.run_data.borrow().package_lists_are_stale && refresh.as_bool() != Some(false))
}

/// The packages as a dry run sees them.
fn in_dry_run(choices: &Choices, refresh: bool, cx: &Ctx) -> Result<Packages> {
    let mut packages = choices.packages(&Probe::new(cx))?;
    packages.refresh_in_dry_run(refresh).map(|()| packages)
}

/// In `pkg.installed`, a failure of the package manager's own gets no second heading.
fn while_installing(error: Error) -> Error {
    if error.cause == Some(Cause::ToolFailed) {
        return error;
    }
    error.at(WHILE_INSTALLING)
}

fn is_empty_list(value: &Value) -> bool {
    value.as_list().is_some_and(<[Value]>::is_empty)
}

fn change(name: &str, old: &str, new: &str) -> (Value, Value) {
    (name.into(), map! { "new" => new, "old" => old }.into())
}

/// Adds to a preview the packages that would go though no one named them.
fn with_others_removed(
    mut preview: Outcome,
    packages: &Packages,
    transaction: Transaction,
    names: &[String],
) -> Outcome {
    // An earlier state may yet add the repository that has them.
    let others = packages.also_removed(transaction, names).unwrap_or_default();
    let done = if transaction == Transaction::Purge { "purged" } else { "removed" };
    if !others.is_empty() {
        preview.comment += &format!("\nThe following packages would be {done} too: {}", joined(&others));
        preview.changes.extend(others.iter().map(|name| change(name, "", done)));
    }
    preview
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn sorted_names<'a>(wants: impl IntoIterator<Item = &'a Want>) -> Vec<String> {
    let names: std::collections::BTreeSet<_> = wants.into_iter().map(|want| want.name.clone()).collect();
    names.into_iter().collect()
}

fn verdict(has_succeeded: bool, comment: String) -> Result<String> {
    if has_succeeded { Ok(comment) } else { Err(Error::execution(comment)) }
}
