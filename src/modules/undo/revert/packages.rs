//! Packages that changed together go back together.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Undo, at};
use crate::base::{Error, Map, Value, map};
use crate::engine::{Outcome, Probe};
use crate::host::journal::{Entry, Subject};
use crate::modules::pkg;
use crate::modules::pkg::system::journal::{AROUND, surroundings};
use crate::modules::undo::kinds::{self, Reading};

const SCRIPTS_STAY: &str = "What the packages' own scripts did stays, as do the configuration files and data of those that are \
    removed";

impl Undo<'_, '_> {
    pub(super) fn packages(&mut self, indices: &[usize]) {
        let (cx, mut changes, mut due) = (self.cx, Map::new(), Vec::new());
        let mut packages = match pkg::functions::packages(&Probe::new(cx)) {
            Ok(packages) => packages,
            Err(error) => return self.report_failure(indices[0], "packages", error),
        };
        let mut reading = Reading::default();
        for &index in indices {
            let (subject, entry) = at(&self.journal.contents, index);
            let name = subject.text();
            let change = reading.state(cx, subject).and_then(|now| {
                if now == entry.before {
                    return Ok(Map::new());
                }
                self.refuse_if_changed(index)?;
                match packages.lost_versions(&name, &entry.before)?.first() {
                    Some(version) => Err(Error::execution(format!("version {version} is no longer on offer"))),
                    None => Ok(kinds::changes(cx.host(), self.journal, (subject, entry), &now, true)),
                }
            });
            match change {
                Ok(change) if change.is_empty() => self.settle(index),
                Ok(change) => {
                    due.push(index);
                    changes.extend(change);
                }
                Err(error) => self.report_failure(index, &name, error),
            }
        }
        if due.is_empty() {
            return;
        }
        let outcome =
            Outcome { extra: map! { "warnings" => vec![SCRIPTS_STAY] }, ..Outcome::pending("put back", changes) };
        self.attempt(&due, "The list of packages", outcome, |journal| {
            let entries = due.iter().map(|index| at(&journal.contents, *index));
            let rows: Vec<_> = entries.map(|(subject, entry)| (subject.text(), &entry.before)).collect();
            packages.restore(cx.host(), &rows)?;
            let now = packages.rows()?;
            match rows.iter().find(|(name, before)| now.get(name.as_str()).unwrap_or(&Value::Null) != *before) {
                Some((name, _)) => Err(Error::execution(format!("{name} is not as it was before"))),
                None => Ok(()),
            }
        });
    }

    pub(super) fn name_leftovers(&mut self) {
        let entries = self.journal.contents.entries.iter().enumerate();
        let noted: Vec<_> = entries.filter(|(_, (subject, _))| subject.kind == AROUND).collect();
        let Some(&(first, _)) = noted.first() else { return };
        let now = surroundings(self.cx.host());
        let stays = |(subject, entry): (&Subject, &Entry)| {
            let path = subject.text();
            (now.get(path.as_str()).unwrap_or(&Value::Null) != &entry.before).then(|| PathBuf::from(path))
        };
        let left: BTreeSet<_> = noted.into_iter().filter_map(|(_, noted)| stays(noted)).collect();
        let tops = left.iter().filter(|path| path.parent().is_none_or(|folder| !left.contains(folder)));
        let lines: String = tops.map(|path| format!("\n{}", path.display())).collect();
        if !lines.is_empty() {
            let comment = format!("The packages or their scripts have made or changed these, which stay:{lines}");
            let extra = map! { "warnings" => vec![SCRIPTS_STAY] };
            self.report(first, "What packages leave", Outcome { extra, ..Outcome::settled(true, comment, Map::new()) });
        }
    }
}
