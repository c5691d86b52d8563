//! Goes through a journal from its end to its start.

mod packages;

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;

use super::kinds::{self, PACKAGE, Reading};
use super::reports::Reports;
use super::services;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::undo::step::COMMAND;
use crate::engine::{Ctx, Outcome};
use crate::host::journal::{self, AFTERWARDS, Contents, Ending, Entry, Journal, LASTING, Record, Subject, digest};
use crate::host::process::refuse_if_stopped;
use crate::host::{Aspect, Tool};
use crate::modules::file::functions::backups;
use crate::modules::pkg::system::journal::AROUND;
use crate::modules::service::system::journal::{DEFINED, ENABLED, RESTART, RUNNING};

/// Where a run was cut short, a file that changed this soon after its last note is taken for its work.
const FILE_GRACE_MICROS: i64 = 60_000_000;
/// Other subjects have no time of change, so the undo must come this soon.
const OTHER_GRACE_MICROS: i64 = 3_600_000_000;

struct Undo<'u, 'a> {
    cx: &'u Ctx<'a>,
    journal: &'u mut Journal,
    is_dry_run: bool,
    is_forced: bool,
    /// Judged before the first subject is put back, which may change others.
    changed_since: HashSet<usize>,
    reports: Reports,
    /// No further attempt could revert more.
    is_final: bool,
}

fn at(contents: &Contents, index: usize) -> (&Subject, &Entry) {
    contents.entries.get_index(index).expect("the index is that of an entry")
}

fn has_state(subject: &Subject) -> bool {
    ![LASTING, AFTERWARDS, COMMAND, RESTART, RUNNING, DEFINED, AROUND].contains(&&*subject.kind)
}

/// Returns the reports.
pub fn revert(cx: &Ctx, journal: &mut Journal, is_dry_run: bool, is_forced: bool) -> Result<Map> {
    let mut undo = Undo {
        cx,
        journal,
        is_dry_run,
        is_forced,
        changed_since: HashSet::new(),
        reports: Reports::new(),
        is_final: true,
    };
    undo.close_tables()?;
    let (entries, mut reading) = (&undo.journal.contents.entries, Reading::default());
    let open: Vec<_> = (0..entries.len()).rev().filter(|index| !entries[*index].is_reverted).collect();
    let follows_files = |(subject, entry): (&Subject, &Entry)| {
        subject.kind == AFTERWARDS
            || (subject.kind == RUNNING && services::should_run(&undo.journal.contents, subject, entry))
    };
    let mut afterwards: Vec<_> =
        (0..entries.len()).filter(|index| follows_files(at(&undo.journal.contents, *index))).collect();
    for &index in open.iter().filter(|index| has_state(at(&undo.journal.contents, **index).0)) {
        let found = reading.state(cx, at(&undo.journal.contents, index).0);
        if !found.is_ok_and(|found| !undo.has_changed_since(index, &found)) {
            undo.changed_since.insert(index);
        }
    }
    undo.remove_drafts(&open)?;
    let is_package = |index: &usize| at(&undo.journal.contents, *index).0.kind == PACKAGE;
    let groups: Vec<_> = open.chunk_by(|a, b| is_package(a) && is_package(b)).collect();
    for group in groups {
        refuse_if_stopped()?;
        match &*at(&undo.journal.contents, group[0]).0.kind {
            _ if afterwards.binary_search(&group[0]).is_ok() => {}
            RESTART | DEFINED | AROUND => {}
            RUNNING => undo.service(group[0]),
            LASTING => undo.lasting(group[0]),
            COMMAND => undo.command(group[0]),
            PACKAGE => undo.packages(group),
            _ => undo.subject(group[0]),
        }
    }
    // An earlier undo has told them already, but not of what this one has put back.
    let has_acted = undo.reports.all.values().any(|report| report.get("changes").is_some_and(Value::is_truthy));
    afterwards.retain(|index| has_acted || !undo.journal.contents.entries[*index].is_reverted);
    undo.finish(afterwards)
}

impl Undo<'_, '_> {
    /// A step that was cut short has not said which rows it changed.
    fn close_tables(&mut self) -> Result<()> {
        let contents = &mut self.journal.contents;
        let open = contents.tables.iter().filter_map(|(kind, table)| Some((kind.clone(), table.open_for?)));
        for (kind, step) in open.collect::<Vec<_>>() {
            let rows = self
                .journal
                .contents
                .changed_rows(&kind, kinds::table(self.cx, &kind).transpose()?.unwrap_or_default());
            if self.is_dry_run {
                self.journal.contents.close_table(step, &kind, rows, false);
            } else {
                self.journal.write(Record::RowsAfter { step, kind, rows, is_certain: false })?;
            }
        }
        Ok(())
    }

    fn remove_drafts(&self, open: &[usize]) -> Result<()> {
        let entries = open.iter().map(|index| at(&self.journal.contents, *index));
        let in_flight = entries.filter(|(_, entry)| !self.is_dry_run && (entry.after.is_none() || entry.is_reverting));
        let mut folders = HashSet::new();
        let mut paths =
            in_flight.filter_map(|(subject, _)| Aspect::of(subject)).filter(|it| folders.insert(it.1.parent()));
        paths.try_for_each(|(_, path)| self.cx.host().remove_drafts_beside(path))
    }

    /// Whether it is neither as the run left it nor as it was before.
    fn has_changed_since(&self, index: usize, found: &Value) -> bool {
        let contents = &self.journal.contents;
        let (subject, entry) = at(contents, index);
        let is_begun = |subject: &Subject| contents.entries.get(subject).is_some_and(|it| it.is_reverting);
        match (&entry.after, Aspect::of(subject)) {
            _ if entry.is_reverting || digest(found) == digest(&entry.before) => false,
            // An undo that was cut short may have put it back under another name, or in another aspect.
            _ if found.traverse("hints:names", ":").is_some_and(|names| *names != 1.into())
                && contents.undone.is_none()
                && contents.has_begun_undoing() =>
            {
                false
            }
            (_, Some((_, path))) if Aspect::ALL.iter().any(|aspect| is_begun(&aspect.subject(path))) => false,
            (Some(after), _) => digest(found) != *after,
            (None, Some((_, path))) => {
                let changed = self.cx.host().info(path, false).ok().flatten().map(|info| info.ctime() * 1_000_000);
                changed.is_some_and(|time| time > contents.last_time + FILE_GRACE_MICROS)
            }
            (None, None) => journal::now() > contents.last_time + OTHER_GRACE_MICROS,
        }
    }

    fn refuse_if_changed(&self, index: usize) -> Result<()> {
        match self.changed_since.contains(&index) && !self.is_forced {
            true => Err(Error::execution("it has changed since the run").hint("force=True overwrites it")),
            false => Ok(()),
        }
    }

    fn report(&mut self, index: usize, name: &str, outcome: Outcome) {
        let (subject, entry) = at(&self.journal.contents, index);
        self.reports.add(&self.journal.contents.steps[entry.steps[0]].label, &subject.kind, name, outcome);
    }

    fn report_failure(&mut self, index: usize, name: &str, error: Error) {
        self.is_final = false;
        self.report(index, name, Outcome::failed(error.at("Not reverted")));
    }

    /// Does `work` and reports it, unless this is a dry run.
    fn attempt(
        &mut self,
        indices: &[usize],
        name: &str,
        mut outcome: Outcome,
        work: impl FnOnce(&Journal) -> Result<()>,
    ) {
        if self.is_dry_run {
            outcome.comment = format!("{name} would be {}", outcome.comment);
            return self.report(indices[0], name, outcome);
        }
        // A full disk must not stop an undo, which may be what frees it.
        let note = |journal: &mut Journal, record: fn(usize) -> Record| {
            let noted = indices.iter().try_for_each(|entry| journal.write(record(*entry)));
            noted.unwrap_or_else(|error| log::warn!("{error}"));
        };
        note(self.journal, |entry| Record::Reverting { entry });
        match work(self.journal) {
            Ok(()) => {
                note(self.journal, |entry| Record::Reverted { entry });
                (outcome.result, outcome.comment) = (Some(true), format!("{name} is {}", outcome.comment));
                self.report(indices[0], name, outcome);
            }
            Err(error) => {
                note(self.journal, |entry| Record::NotReverted { entry });
                self.report_failure(indices[0], name, error);
            }
        }
    }

    fn subject(&mut self, index: usize) {
        let (cx, contents) = (self.cx, &self.journal.contents);
        let ((subject, entry), name) = (at(contents, index), at(contents, index).0.text());
        let now = match Reading::default().state(cx, subject) {
            Ok(now) if self.is_settled(subject, entry, &now) => return self.settle(index),
            Ok(now) => self.refuse_if_changed(index).map(|()| now),
            failed => failed,
        };
        let now = match now {
            Ok(now) => now,
            Err(error) => return self.report_failure(index, &name, error),
        };
        let is_foreign = entry.is_foreign || self.changed_since.contains(&index);
        let has_shown = |ending: &Ending| {
            ending.is_public && (Aspect::of(subject).is_none() || ending.shown_file.as_ref() == Some(subject))
        };
        let may_show = !is_foreign && entry.steps.iter().all(|step| has_shown(&contents.steps[*step].ending));
        let changes = kinds::changes(cx.host(), self.journal, (subject, entry), &now, may_show);
        let mut outcome = Outcome::pending(if entry.before.is_null() { "removed" } else { "put back" }, changes);
        let hint = |state: &Value, key| state.get(journal::HINTS).and_then(|hints| hints.get(key)).cloned();
        if hint(&entry.before, "names").is_some_and(|names| names != 1.into())
            && hint(&now, "inode") != hint(&entry.before, "inode")
        {
            outcome.extra = map! { "warnings" => vec!["It was a hard link, and comes back as a file of its own"] };
        }
        let is_kept = is_foreign && now.get("type") == Some(&"file".into()) && subject.kind == "file";
        if is_kept {
            outcome.extra = map! { "warnings" => vec!["Others have written to it, so a copy is kept in file_backup"] };
        }
        self.attempt(&[index], &name, outcome, |journal| {
            let (subject, entry) = at(&journal.contents, index);
            Aspect::of(subject).filter(|_| is_kept).map_or(Ok(()), |(_, path)| backups::keep(cx, path))?;
            kinds::restore(cx, journal, subject, entry)
        });
    }

    /// Whether nothing is left to do for it.
    fn is_settled(&self, subject: &Subject, entry: &Entry, now: &Value) -> bool {
        let contents = &self.journal.contents;
        let did_not_exist = |path| {
            let whole = contents.entries.get(&Aspect::Whole.subject(path));
            whole.is_some_and(|entry| entry.before.get("type") != Some(&"directory".into()))
        };
        match Aspect::of(subject) {
            // A restore that was cut short may lack only its time, which is not compared.
            Some((Aspect::Whole, _)) if entry.is_reverting && !now.is_null() => false,
            _ if digest(now) == digest(&entry.before) => {
                let time = |state: &'_ Value| state.traverse("hints:modified", ":").cloned();
                now.get("type") == Some(&"directory".into()) || time(now) == time(&entry.before)
            }
            // A program of the run made it, in a folder that the run made too.
            Some((_, path)) => now.is_null() && path.ancestors().skip(1).any(did_not_exist),
            None => {
                subject.kind == ENABLED && services::came_with_package(contents, &subject.text()) && !now.is_truthy()
            }
        }
    }

    fn settle(&mut self, entry: usize) {
        if !self.is_dry_run {
            self.journal.write(Record::Reverted { entry }).unwrap_or_else(|error| log::warn!("{error}"));
        }
    }

    fn lasting(&mut self, index: usize) {
        let entry = at(&self.journal.contents, index).1;
        let step = &self.journal.contents.steps[entry.steps[0]];
        let name = step.label.get("function").map(Value::to_string).unwrap_or_default();
        let outcome = match (step.has_changes(), name.starts_with("cmd.")) {
            _ if step.label.get("has_command").is_some_and(Value::is_truthy) => return,
            (true, _) => {
                let comment = format!("Not reverted: {}\nhint: a state can give its own `undo` command", entry.before);
                Outcome::settled(false, comment, Map::new())
            }
            (false, true) => {
                Outcome::settled(true, "Its command has run, and said that it changed nothing", Map::new())
            }
            (false, false) => return,
        };
        self.report(index, &name, outcome);
    }

    fn command(&mut self, index: usize) {
        let (cx, entry) = (self.cx, at(&self.journal.contents, index).1);
        match self.journal.contents.steps[entry.steps[0]].ending {
            // If `createdb` has failed since the database was there, `dropdb` must not run.
            Ending { has_succeeded: false, .. } => {
                let comment = "Not reverted: the state failed or was cut short, so its undo command is not run";
                return self.report(index, "Its undo command", Outcome::settled(false, comment, Map::new()));
            }
            Ending { reports_changes: false, .. } => return,
            _ => {}
        }
        let given = entry
            .before
            .as_map()
            .into_iter()
            .flatten()
            .map(|(key, value)| Argument::named(&key.to_string(), value.clone()));
        let arguments = given.chain([Argument::named("python_shell", true)]).collect();
        // Neither it nor its output is shown, since the run's secrets are not known now.
        let run = |_: &Journal| match cx.call("cmd.run_all", arguments)?.get("retcode") {
            Some(Value::Int(0)) => Ok(()),
            status => Err(Error::execution(format!("its undo command exited with {}", Value::from(status.cloned())))),
        };
        self.attempt(&[index], "Its undo command", Outcome::pending("run", map! { "undo" => "its own command" }), run);
    }

    fn service(&mut self, index: usize) {
        let (host, (subject, entry)) = (self.cx.host(), at(&self.journal.contents, index));
        let name = subject.text();
        match services::action(host, &self.journal.contents, subject, entry) {
            Ok(None) => self.settle(index),
            Ok(Some(action)) => {
                let outcome = Outcome::pending(format!("told to {}", action.verb()), map! { &name => action.verb() });
                self.attempt(&[index], &name, outcome, |_| services::carry_out(host, &name, action));
            }
            Err(error) => self.report_failure(index, &name, error),
        }
    }

    /// Programs are told of their old files first, and then services start in the run's order.
    fn finish(mut self, mut afterwards: Vec<usize>) -> Result<Map> {
        afterwards.sort_by_key(|index| (at(&self.journal.contents, *index).0.kind == RUNNING, *index));
        let (host, mut told) = (self.cx.host(), HashSet::new());
        for index in afterwards {
            let (subject, entry) = at(&self.journal.contents, index);
            let words: Vec<_> = entry.before.as_list().unwrap_or_default().iter().map(Value::to_string).collect();
            match &words[..] {
                _ if subject.kind == RUNNING => self.service(index),
                // Its package may be gone by now.
                [program, rest @ ..] if told.insert(words.clone()) && host.which(program).is_some() => {
                    let run = |_: &Journal| host.perform(Tool::new(program).args(rest))?.checked().map(drop);
                    self.attempt(&[index], &words.join(" "), Outcome::pending("run", map! { "ran" => program }), run);
                }
                _ => self.settle(index),
            }
        }
        if !self.is_dry_run {
            self.name_leftovers();
            let undone = Record::Undone { reports: self.reports.all.clone(), is_final: self.is_final };
            self.journal.write(undone).and_then(|()| self.journal.sync()).unwrap_or_else(|error| log::warn!("{error}"));
        }
        Ok(self.reports.all)
    }
}
