//! Writes a run's journal, one step at a time.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;

use super::files;
use super::record::{Ending, Record, Subject, digest};
use super::store::{Journal, failure, now};
use crate::base::{Context, Error, Map, Result, Value, message};
use crate::host::{Aspect, Observer};

pub type Reader = Box<dyn Fn(&Observer) -> Result<Value> + Send>;

/// Parallel steps share one.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<Shared>>);

pub(super) struct Shared {
    pub journal: Journal,
    max_bytes: u64,
    /// natron's own folders.
    pub passed_over: Vec<PathBuf>,
    /// By entry.
    readers: BTreeMap<usize, Reader>,
    /// A change under one name of a file is one under its others too.
    names: HashMap<(u64, u64), IndexSet<PathBuf>>,
    /// A subject may have changed without being noted again, as by a program.
    pub may_be_stale: bool,
    is_synced: bool,
}

/// It gets its record with its first note.
pub(super) struct Step {
    pub recorder: Recorder,
    pub label: Map,
    pub number: Option<usize>,
    pub entries: IndexSet<usize>,
}

impl Recorder {
    pub fn new(journal: Journal, max_bytes: u64, passed_over: &[PathBuf]) -> Self {
        let passed_over = passed_over.iter().map(|folder| Observer.real_path(folder)).collect();
        let (readers, names) = Default::default();
        Self(Arc::new(
            Shared { journal, max_bytes, passed_over, readers, names, may_be_stale: false, is_synced: true }.into(),
        ))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the run has left is not a change since.
    pub fn finish(self) -> Result<()> {
        let mut shared = self.lock();
        let entries: Vec<_> = shared.readers.keys().copied().filter(|_| shared.may_be_stale).collect();
        entries.into_iter().try_for_each(|entry| shared.note_foreign(entry))?;
        shared.journal.sync()
    }
}

fn too_large(max_bytes: u64) -> Error {
    Error::execution(format!("the undo journal would have more than {max_bytes} bytes, so the change is not made"))
        .hint("raise undo_max_size, or apply this without a journal")
}

impl Shared {
    fn write_ahead(&mut self, record: Record) -> Result<()> {
        if self.journal.log.end > self.max_bytes {
            return Err(too_large(self.max_bytes));
        }
        self.is_synced = false;
        self.journal.write(record)
    }

    /// Must come between a note and its change.
    pub fn sync(&mut self) -> Result<()> {
        if !self.is_synced {
            self.journal.sync()?;
            self.is_synced = true;
        }
        Ok(())
    }

    fn note_foreign(&mut self, entry: usize) -> Result<()> {
        let known = self.journal.contents.entries[entry].after.clone();
        self.note_after(entry)?;
        match known.is_some() && known != self.journal.contents.entries[entry].after {
            true => self.journal.write(Record::Foreign { entry }),
            false => Ok(()),
        }
    }

    /// One that cannot be read stays unknown.
    fn note_after(&mut self, entry: usize) -> Result<()> {
        if let Some((_, path)) = self.journal.contents.entries.get_index(entry).and_then(|it| Aspect::of(it.0))
            && let Some(inode) = shared_inode(path)
        {
            self.names.entry(inode).or_default().insert(path.into());
        }
        match self.readers.get(&entry).and_then(|read| read(&Observer).ok()).as_ref().map(digest) {
            Some(digest) if self.journal.contents.entries[entry].after.as_ref() != Some(&digest) => {
                self.journal.write(Record::After { entry, digest })
            }
            _ => Ok(()),
        }
    }
}

struct Limited<'w>(&'w mut dyn Write, u64);

impl Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 = self.1.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::QuotaExceeded)?;
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Step {
    fn number(&mut self, shared: &mut Shared) -> Result<usize> {
        if self.number.is_none() {
            shared.write_ahead(Record::Step { label: self.label.clone() })?;
        }
        Ok(*self.number.get_or_insert(shared.journal.contents.steps.len() - 1))
    }

    /// `false` if the subject has no entry yet.
    fn note_again(&mut self, shared: &mut Shared, subject: &Subject) -> Result<bool> {
        let Some(entry) = shared.journal.contents.entries.get_index_of(subject) else { return Ok(false) };
        if !self.entries.contains(&entry) {
            let step = self.number(shared)?;
            if Aspect::of(subject).is_some() {
                shared.note_foreign(entry)?;
            }
            shared.journal.write(Record::Again { step, entry, time: now() })?;
            self.entries.insert(entry);
        }
        Ok(true)
    }

    fn watch(&mut self, shared: &mut Shared, subject: &Subject, read: Reader) {
        if let Some(entry) = shared.journal.contents.entries.get_index_of(subject) {
            shared.readers.insert(entry, read);
            self.entries.insert(entry);
        }
    }

    pub fn note(&mut self, shared: &mut Shared, subject: Subject, read: Reader) -> Result<()> {
        if !self.note_again(shared, &subject)? {
            let (state, step) = (read(&Observer)?, self.number(shared)?);
            shared.write_ahead(Record::Before { step, subject: subject.clone(), state, time: now() })?;
        }
        self.watch(shared, &subject, read);
        Ok(())
    }

    /// An entry of this step alone, with nothing to compare.
    pub fn mark(&mut self, shared: &mut Shared, kind: &str, name: &str, state: Value) -> Result<()> {
        let step = self.number(shared)?;
        let subject = Subject::new(kind, format!("{step} {name}"));
        match shared.journal.contents.entries.contains_key(&subject) {
            true => Ok(()),
            false => shared.write_ahead(Record::Before { step, subject, state, time: now() }),
        }
    }

    /// `path` has no links among its folders.
    pub fn note_file(&mut self, shared: &mut Shared, path: &Path, aspect: Aspect) -> Result<()> {
        let mut is_known = false;
        let others = shared_inode(path).and_then(|inode| shared.names.get(&inode)).cloned().unwrap_or_default();
        for name in others.iter().map(PathBuf::as_path).chain([path]) {
            for other in Aspect::ALL {
                let subject = other.subject(name);
                if self.note_again(shared, &subject)? {
                    is_known |= name == path && (other == aspect || other == Aspect::Whole);
                    self.watch(shared, &subject, file_reader(name, other));
                }
            }
        }
        if is_known {
            return Ok(());
        }
        let (step, subject, mut record) = (self.number(shared)?, aspect.subject(path), None);
        let room = shared.max_bytes.checked_sub(shared.journal.log.end).ok_or_else(|| too_large(shared.max_bytes))?;
        shared.is_synced = false;
        let copied = shared.journal.log.append_with(|sink| {
            let state = files::read(path, aspect, &mut Limited(sink, room))?;
            let record = record.insert(Record::Before { step, subject: subject.clone(), state, time: now() });
            message::to_bytes(record).map_err(io::Error::other)
        });
        let content = match copied {
            Err(cause) if cause.kind() == io::ErrorKind::QuotaExceeded && cause.raw_os_error().is_none() => {
                return Err(too_large(shared.max_bytes));
            }
            copied => copied.context(|| format!("{} for {}", failure(&shared.journal.path), path.display()))?,
        };
        record.and_then(|record| shared.journal.contents.apply(record, content));
        self.watch(shared, &subject, file_reader(path, aspect));
        Ok(())
    }

    pub fn open_table(&mut self, shared: &mut Shared, kind: &str, rows: Map) -> Result<()> {
        let (step, rows) = (self.number(shared)?, shared.journal.contents.changed_rows(kind, rows));
        shared.write_ahead(Record::RowsBefore { step, kind: kind.into(), rows, time: now() })
    }

    pub fn close_table(&mut self, shared: &mut Shared, kind: &str, rows: Map) -> Result<()> {
        let (step, rows) = (self.number(shared)?, shared.journal.contents.changed_rows(kind, rows));
        shared.journal.write(Record::RowsAfter { step, kind: kind.into(), rows, is_certain: true })
    }

    pub fn end(&mut self, shared: &mut Shared, ending: Ending) -> Result<()> {
        let Some(step) = self.number else { return Ok(()) };
        self.entries.iter().try_for_each(|entry| shared.note_after(*entry))?;
        shared.journal.write(Record::StepEnd { step, ending })
    }
}

fn file_reader(path: &Path, aspect: Aspect) -> Reader {
    let path = path.to_owned();
    Box::new(move |host| host.file_state(&path, aspect))
}

/// `None` unless it is a file with several names.
fn shared_inode(path: &Path) -> Option<(u64, u64)> {
    path.symlink_metadata().ok().filter(|info| !info.is_dir() && info.nlink() > 1).map(|info| (info.dev(), info.ino()))
}
