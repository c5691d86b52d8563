//! `file.recurse`.

use std::path::{Path, PathBuf};

use super::clean::{self, Kept};
use super::directory::Folder;
use super::layout::{Layout, Selection};
use super::managed::Shared;
use super::symlink::Link;
use super::{fail, require_absolute};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, Expect, OneOrMany, Outcome, Probe, State, Url, states};
use crate::host::process::refuse_if_stopped;
use crate::modules::file::functions::owner::{Mode, Owner};
use crate::modules::file::functions::paths::{Name, text};
use crate::modules::file::functions::tree::{walk, with_paths_cleared};

states! {
    /// Copy a `salt://` directory, treating each file as `file.managed` does. `check_cmd` runs once, afterwards.
    ///
    /// Example:
    ///
    ///     /srv/site:
    ///       file.recurse:
    ///         - source: salt://site/files
    ///         - clean: True
    pub struct Recurse as "file.recurse", Reads {
        /// The directory on the host.
        name: Name,
        selection: Selection,
        /// Remove what is neither in the source nor managed by a state under `require`.
        clean: bool = false,
        /// The states whose files `clean` spares.
        require: OneOrMany<Value> = None,
        /// The files' mode, or `keep` for that of each source.
        file_mode: Mode = None,
        /// The mode of directories that are made for a link.
        sym_mode: Mode = None,
        /// Let links replace files.
        force_symlinks: bool = false,
        shared: Shared,
    }
}

pub struct RecursePlan {
    owner: Owner,
    /// Those that need work. Each is checked again in its turn, so that no content is held meanwhile.
    items: Vec<(PathBuf, Item)>,
    kept: Option<Kept>,
}

enum Item {
    Folder,
    File(Url),
    Link(String),
}

/// The reports of the items, joined.
struct Tally {
    result: Option<bool>,
    notes: Vec<String>,
}

impl Tally {
    fn add(&mut self, path: &str, outcome: Outcome, changes: &mut Map) {
        if outcome.result == Some(false) || self.result == Some(true) {
            self.result = outcome.result;
        }
        if outcome.result != Some(true) && !outcome.comment.is_empty() {
            self.notes.push(format!("\n#### {path} ####\n{}", outcome.comment));
        }
        if !outcome.changes.is_empty() {
            changes.insert(path.into(), outcome.changes.into());
        }
    }

    fn comment(&self, name: &Name, changes: &Map) -> String {
        match self.notes.join("\n").trim() {
            _ if changes.is_empty() && self.result == Some(true) => {
                format!("The directory {name} is in the correct state")
            }
            "" => format!("Recursively updated {name}"),
            notes => notes.into(),
        }
    }
}

/// An item's check, with its plan as the work to do.
type Step<'a> = Check<Box<dyn FnOnce(&Ctx, &mut Map) -> Result<String> + 'a>>;

fn step<'a, P: 'a>(check: Check<P>, apply: impl FnOnce(P, &Ctx, &mut Map) -> Result<String> + 'a) -> Step<'a> {
    check.map(|plan| Box::new(|cx: &Ctx, changes: &mut Map| apply(plan, cx, changes)) as Box<_>)
}

impl Recurse {
    fn examine(&self, probe: &Probe, owner: &Owner, path: &Path, item: &Item) -> Result<Step<'static>> {
        let name = Name(text(path));
        Ok(match item {
            Item::Folder => {
                let folder = Folder::plain(name, owner.clone());
                step(folder.check(probe)?, move |plan, cx, changes| folder.apply(plan, cx, changes))
            }
            Item::File(url) => {
                let source = match url {
                    Url::Salt { saltenv, path } => format!("salt://{path}?saltenv={saltenv}"),
                    other => other.to_string(),
                };
                let (owner, keeps_mode) = (owner.with_mode(self.file_mode.bits), self.file_mode.is_kept);
                let check = self.shared.check(probe, &name, &source.into(), None, owner, keeps_mode)?;
                step(check, move |plan, cx, changes| plan.apply(&name, cx, changes))
            }
            Item::Link(_) if !self.shared.replace && probe.host().info(path, false)?.is_some() => {
                Check::Satisfied(String::new())
            }
            Item::Link(target) => {
                let owner = Owner::or_usual(probe.host(), &owner.user, &owner.group, self.sym_mode.bits);
                let link = Link::plain(name, target.clone(), owner, self.force_symlinks);
                step(link.check(probe)?, move |plan, cx, changes| link.apply(plan, cx, changes))
            }
        })
    }

    /// What a link leads to is not lost with it.
    fn back_up(&self, cx: &Ctx, path: &Path) -> Result<()> {
        if cx.host().link_target(path).is_none() { self.shared.writing.back_up(cx, path) } else { Ok(()) }
    }

    fn back_up_all(&self, cx: &Ctx, path: &Path) -> Result<()> {
        let below = if cx.host().link_target(path).is_none() { walk(cx.host(), path, None)? } else { Vec::new() };
        below.iter().map(|(path, _)| path.as_path()).chain([path]).try_for_each(|path| self.back_up(cx, path))
    }

    /// Whether `clean` takes away something of the wrong kind first.
    fn is_in_the_way(&self, probe: &Probe, path: &Path, item: &Item) -> bool {
        let host = probe.host();
        self.clean
            && match item {
                Item::Folder => host.exists(path) && !host.is_dir(path),
                Item::File(_) => self.shared.replace && host.is_dir(path),
                Item::Link(_) => false,
            }
    }
}

impl State for Recurse {
    type Plan = RecursePlan;
    const DEFERS: &[&str] = &["check_cmd"];

    fn check(&self, probe: &Probe) -> Result<Check<RecursePlan>> {
        let (name, host) = (&self.name, probe.host());
        if self.shared.has_keyword("mode") {
            return fail("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
        }
        require_absolute(name, "recurse")?;
        let owner = self.shared.owner(probe, self.shared.writing.dir_mode.bits);
        let layout = self.selection.layout(probe, name, &probe.saltenv())?;
        if host.exists(&**name) && !host.is_dir(name) {
            return fail(format!("The path {name} exists and is not a directory"));
        }
        let mut kept = self.clean.then(|| Kept::required(probe, name, &self.require.0)).transpose()?;
        kept.iter_mut().for_each(|kept| kept.add_layout(&layout));
        let Layout { folders, files, links } = layout;
        let expect = if self.shared.template.is_some() { Expect::Content } else { Expect::Hash };
        probe.files().prefetch(&files.values().cloned().collect::<Vec<_>>(), expect);

        let itself =
            self.selection.takes_itself()?.then(|| PathBuf::from(format!("{}/.", name.0.trim_end_matches('/'))));
        let all = folders.into_iter().chain(itself).map(|path| (path, Item::Folder));
        let all = all.chain(files.into_iter().map(|(path, url)| (path, Item::File(url))));
        let (mut tally, mut changes, mut items) =
            (Tally { result: Some(true), notes: Vec::new() }, Map::new(), Vec::new());
        for (path, item) in all.chain(links.into_iter().map(|(path, target)| (path, Item::Link(target)))) {
            refuse_if_stopped()?;
            let shown = text(&path);
            let preview = match (self.is_in_the_way(probe, &path, &item), &item) {
                (true, Item::Folder) => Outcome::pending(format!("Replacing {shown} with a directory"), Map::new()),
                (true, _) => Outcome::pending(format!("Replacing directory {shown} with a file"), Map::new()),
                (false, _) => match self.examine(probe, &owner, &path, &item) {
                    Ok(Check::Satisfied(_)) => continue,
                    Ok(Check::Change(_, preview) | Check::Unmet { preview, .. } | Check::Settled(preview)) => preview,
                    Err(error) => Outcome::of(Err(error), Map::new()),
                },
            };
            if preview.result != Some(true) {
                tally.add(&shown, preview, &mut changes);
                items.push((path, item));
            }
        }
        let strays = kept.as_ref().map(|kept| kept.strays(probe, name, &self.selection.exclude_pat)).transpose()?;
        if let Some(strays) = strays.filter(|strays| !strays.is_empty()) {
            let list: Vec<_> = strays.iter().map(|path| text(path)).collect();
            tally.add("removed", Outcome::pending(list.join("\n"), Map::new()), &mut changes);
        }
        let preview = Outcome { result: tally.result, ..Outcome::pending(tally.comment(name, &changes), changes) };
        Ok(match owner.lack() {
            Some(why) => Check::Unmet { why, preview },
            None => Check::Change(RecursePlan { owner, items, kept }, preview),
        })
    }

    fn apply(&self, RecursePlan { owner, items, kept }: RecursePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (probe, follow) = (Probe::new(cx), self.shared.writing.follow());
        let mut tally = Tally { result: Some(true), notes: Vec::new() };
        cx.host().make_folders(&self.name, follow, owner.ids)?;
        for (path, item) in items {
            refuse_if_stopped()?;
            let mut done = Map::new();
            let mut work = || {
                if let (Item::File(_), Some(folder)) = (&item, path.parent()) {
                    cx.host().make_folders(folder, follow, owner.ids)?;
                }
                match self.examine(&probe, &owner, &path, &item)? {
                    Check::Change(apply, _) => apply(cx, &mut done),
                    Check::Satisfied(comment) => Ok(comment),
                    Check::Settled(outcome) => outcome.into_applied(&mut done),
                    Check::Unmet { why, .. } => fail(why),
                }
            };
            let is_in_the_way = self.is_in_the_way(&probe, &path, &item);
            if is_in_the_way || (self.force_symlinks && matches!(item, Item::Link(_))) {
                self.back_up_all(cx, &path)?;
            }
            let applied = if is_in_the_way {
                let paths = std::slice::from_ref(&path);
                with_paths_cleared(cx.host(), paths, &self.name, || work().map(drop)).map(|()| {
                    changes.insert(text(&path).into(), map! { "diff" => "Removed to make way" }.into());
                    String::new()
                })
            } else {
                work()
            };
            tally.add(&text(&path), Outcome::of(applied, done), changes);
        }
        if let Some(kept) = kept {
            let strays = kept.strays(&probe, &self.name, &self.selection.exclude_pat)?;
            strays.iter().try_for_each(|stray| self.back_up(cx, stray))?;
            clean::remove(cx, &strays, changes)?;
        }
        let comment = tally.comment(&self.name, changes);
        if tally.result == Some(false) { fail(comment) } else { Ok(comment) }
    }
}
