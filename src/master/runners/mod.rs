//! What `natron run` offers. A runner works in the command's own process; only some need a running master.

mod events;
mod jobs;
mod manage;
mod python;
mod served;

use crate::base::config::Settings;
use crate::base::job::Argument;
use crate::base::{Error, ErrorKind, Result, Value, text};
use crate::engine::{Bound, Declared, Signature};

pub use served::FILES_CHANGED;

const ALL: [&[Entry]; 5] = [events::RUNNERS, jobs::RUNNERS, manage::RUNNERS, python::RUNNERS, served::RUNNERS];

pub struct Run<'a> {
    pub settings: &'a Settings,
    /// Prints a line at once; `false` if nobody reads on.
    pub print: &'a mut dyn FnMut(&str) -> bool,
    /// Set if the answer holds the returns of this function, and should look like them.
    pub returns_of: Option<String>,
    /// Set if the answer tells of a failure.
    pub has_failed: bool,
}

trait Runner: Declared {
    /// `Null` prints nothing.
    fn run(self, run: &mut Run) -> Result<Value>;
}

struct Entry {
    signature: Signature,
    run: fn(&mut Bound, &mut Run) -> Result<Value>,
}

impl Entry {
    const fn of<R: Runner>() -> Self {
        Self { signature: R::SIGNATURE, run: |bound, run| R::take(bound)?.run(run) }
    }
}

fn named() -> impl Iterator<Item = (&'static str, &'static Entry)> {
    ALL.into_iter().flatten().flat_map(|entry| entry.signature.names.iter().map(move |name| (*name, entry)))
}

/// Each name with its description, sorted.
pub fn docs() -> Vec<(&'static str, String)> {
    let mut docs: Vec<_> = named().map(|(name, entry)| (name, entry.signature.doc())).collect();
    docs.sort();
    docs
}

pub fn call(name: &str, arguments: Vec<Argument>, run: &mut Run) -> Result<Value> {
    let is_built_in = named().any(|(known, _)| known == name);
    python::call(name, &arguments, is_built_in, run)?.map_or_else(|| call_built_in(name, arguments, run), Ok)
}

fn call_built_in(name: &str, arguments: Vec<Argument>, run: &mut Run) -> Result<Value> {
    let Some((_, entry)) = named().find(|(known, _)| *known == name) else {
        let near = text::nearest(name, named().map(|(name, _)| name));
        return Err(Error::new(ErrorKind::UnknownFunction, format!("'{name}' is not available."))
            .hint(near.map_or("`natron run -d` lists the runners".into(), |near| format!("did you mean {near}?"))));
    };
    (entry.run)(&mut Bound::new(name, &entry.signature, arguments)?, run)
}
