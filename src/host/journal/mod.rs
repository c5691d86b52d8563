//! The undo journal: what a run is about to replace, written before it does.
//!
//! Each change of a [`Host`] passes one of the `note_*` methods here, which do nothing unless the thread is in a step.
//! A program that is started without a note of what it changes counts as a change that lasts.

pub mod confirmation;
mod files;
mod log;
mod record;
mod recorder;
mod store;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

pub use record::{Contents, Ending, Entry, HINTS, Record, Subject, digest};
pub use recorder::Recorder;
use recorder::{Shared, Step};
pub use store::{Journal, Limits, Store, now};

use super::process::running;
use super::{Aspect, Follow, Host, Observer};
use crate::base::{Error, Map, Result, Value};

/// The kind of a change that cannot be reverted. Its state says what it is.
pub const LASTING: &str = "lasting";
/// The kind of a program that is to run once files are back. Its state is a list of words.
pub const AFTERWARDS: &str = "afterwards";
/// These only bring labels and caches into line with files.
const HARMLESS: [&str; 2] = ["nscd", "restorecon"];
/// As in a removal.
const MAX_DEPTH: usize = 900;

thread_local! {
    static STEP: RefCell<Option<Step>> = const { RefCell::new(None) };
}

/// Until it is dropped, this thread's changes are one step of a run.
pub struct InStep(Option<Step>);

impl Recorder {
    pub fn begin_step(&self, label: Map) -> InStep {
        InStep(STEP.replace(Some(Step { recorder: self.clone(), label, number: None, entries: Default::default() })))
    }
}

impl InStep {
    pub fn has_notes(&self) -> bool {
        STEP.with_borrow(|step| step.as_ref().is_some_and(|step| step.number.is_some()))
    }

    pub fn end(self, ending: Ending) -> Result<()> {
        in_step(|step, shared| step.end(shared, ending))
    }
}

impl Drop for InStep {
    fn drop(&mut self) {
        STEP.set(self.0.take());
    }
}

fn in_step(note: impl FnOnce(&mut Step, &mut Shared) -> Result<()>) -> Result<()> {
    STEP.with_borrow_mut(|step| {
        let Some(step) = step else { return Ok(()) };
        let recorder = step.recorder.clone();
        let shared = &mut *recorder.lock();
        note(step, shared).and_then(|()| shared.sync())
    })
}

/// With no links among its folders; `None` if it is natron's own.
fn locate(shared: &Shared, path: &Path, follow: Follow) -> Option<PathBuf> {
    let given = std::path::absolute(path).ok()?;
    let real = match given.parent().zip(given.file_name()).filter(|_| !follow.reaches_target()) {
        Some((folder, name)) => Observer.real_path(folder).join(name),
        None => Observer.real_path(&given),
    };
    let holds_it = |folder: &PathBuf| real.starts_with(folder) || given.starts_with(folder);
    let is_own = shared.passed_over.iter().any(holds_it) || running().scratch_files.iter().any(holds_it);
    (!is_own).then_some(real)
}

/// A folder comes after all that it holds.
fn tree(top: &Path, depth: usize, paths: &mut Vec<PathBuf>) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::execution(format!("{} is nested more than {MAX_DEPTH} deep", top.display())));
    }
    if Observer.info(top, false)?.is_some_and(|info| info.is_dir()) {
        Observer.children(top)?.iter().try_for_each(|(path, _)| tree(path, depth + 1, paths))?;
    }
    paths.push(top.into());
    Ok(())
}

/// For a [`super::Draft`], which has had its leave already.
pub(super) fn note_file(path: &Path, follow: Follow, aspect: Aspect) -> Result<()> {
    in_step(|step, shared| locate(shared, path, follow).map_or(Ok(()), |path| step.note_file(shared, &path, aspect)))
}

/// Like every way to a change, these fail in read-only mode. After an error, the change must not be made.
impl Host {
    pub fn note_file(&self, path: &Path, follow: Follow, aspect: Aspect) -> Result<()> {
        self.refuse_if_read_only()?;
        note_file(path, follow, aspect)
    }

    /// The same for a folder and all in it.
    pub fn note_tree(&self, path: &Path, follow: Follow, aspect: Aspect) -> Result<()> {
        self.refuse_if_read_only()?;
        in_step(|step, shared| {
            let mut paths = Vec::new();
            locate(shared, path, follow).map_or(Ok(()), |top| tree(&top, 0, &mut paths))?;
            paths.iter().try_for_each(|path| step.note_file(shared, path, aspect))
        })
    }

    /// A file, and the folders above it that are missing.
    pub fn note_with_folders(&self, path: &Path) -> Result<()> {
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| *it != Path::new("") && !it.exists()).collect();
        missing
            .into_iter()
            .rev()
            .chain([path])
            .try_for_each(|path| self.note_file(path, Follow::Folders, Aspect::Whole))
    }

    /// `path` is about to hold what `model` does.
    pub fn note_copy(&self, model: &Path, path: &Path) -> Result<()> {
        self.note_with_folders(path)?;
        in_step(|step, shared| {
            let (Some(top), mut paths) = (locate(shared, path, Follow::Folders), Vec::new()) else { return Ok(()) };
            tree(model, 0, &mut paths)?;
            let mut inner = paths.iter().rev().skip(1).filter_map(|it| it.strip_prefix(model).ok());
            inner.try_for_each(|it| step.note_file(shared, &top.join(it), Aspect::Whole))
        })
    }

    /// `what` completes "It cannot revert ...".
    pub fn note_lasting(&self, what: &str) -> Result<()> {
        self.mark(LASTING, what, what.into())
    }

    pub fn run_after_undo(&self, words: &[String]) -> Result<()> {
        self.mark(AFTERWARDS, &words.join(" "), words.iter().collect())
    }

    pub(super) fn note_program(&self, program: &Path) -> Result<()> {
        match program.file_name().unwrap_or_default().to_string_lossy() {
            name if self.is_for_queries || HARMLESS.contains(&&*name) => self.refuse_if_read_only(),
            name => self.note_lasting(&format!("what {name} did")),
        }
    }

    /// Something for an undo to do that has no state to compare, such as a restart.
    pub fn mark(&self, kind: &str, name: &str, state: Value) -> Result<()> {
        self.refuse_if_read_only()?;
        in_step(|step, shared| {
            shared.may_be_stale = true;
            step.mark(shared, kind, name, state)
        })
    }

    /// Notes what `read` gives, and then runs `change`, all of whose work a restore of that undoes.
    pub fn noting<T>(
        &self,
        subject: Subject,
        read: impl Fn(&Observer, &str) -> Result<Value> + Send + 'static,
        change: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.refuse_if_read_only()?;
        let name = subject.text();
        in_step(|step, shared| step.note(shared, subject, Box::new(move |host| read(host, &name))))?;
        self.without_notes(change)
    }

    /// The same for a table of which others change rows too. Only those that `change` changes are reverted.
    pub fn noting_rows<T>(
        &self,
        kind: &str,
        read: &dyn Fn() -> Result<Map>,
        change: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.refuse_if_read_only()?;
        in_step(|step, shared| step.open_table(shared, kind, read()?))?;
        let outcome = change();
        let closed = in_step(|step, shared| step.close_table(shared, kind, read()?));
        // An undo then compares the rows itself.
        closed.unwrap_or_else(|error| ::log::info!("{error}"));
        outcome
    }

    /// For work whose changes have been noted, or need no undoing.
    pub fn without_notes<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = InStep(STEP.take());
        outer.0.iter().for_each(|step| step.recorder.lock().may_be_stale = true);
        work()
    }
}
