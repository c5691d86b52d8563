//! The beacons. Building one only reads its configuration; its first look is what starts to watch.

mod certificates;
#[cfg(target_os = "linux")]
mod inotify;
mod logins;
mod logs;
mod network;
mod programs;
mod python;
mod usage;

use std::os::fd::BorrowedFd;

pub use python::Python;

use crate::base::fields::Fields;
use crate::base::{Map, Result};
use crate::engine::Ctx;

pub trait Beacon {
    /// Adds its events, in which `tag` is the end of the tag. They are sent even if it then fails.
    fn look(&mut self, cx: &Ctx, events: &mut Vec<Map>) -> Result<()>;

    /// In place of a look during a state run. `None` if it does nothing then.
    fn skip(&mut self) -> Option<Result<()>> {
        None
    }

    /// Readable when a look would find something.
    fn signal(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

type Built = Result<Box<dyn Beacon>>;
type Build = fn(&mut Fields) -> Built;

pub const BUILT_IN: [(&str, Build); 14] = [
    ("btmp", logins::btmp),
    ("cert_info", certificates::cert_info),
    ("diskusage", usage::diskusage),
    #[cfg(target_os = "linux")]
    ("inotify", inotify::inotify),
    #[cfg(not(target_os = "linux"))]
    ("inotify", |_| Err(crate::base::Error::unsupported("only Linux has inotify"))),
    ("journald", logs::journald),
    ("load", usage::load),
    ("log", logs::log),
    ("memusage", usage::memusage),
    ("network_settings", network::network_settings),
    ("pkg", programs::pkg),
    ("ps", programs::ps),
    ("service", programs::service),
    ("status", usage::status),
    ("wtmp", logins::wtmp),
];

struct Polled<F>(F);

impl<F: FnMut(&Ctx, &mut Vec<Map>) -> Result<()>> Beacon for Polled<F> {
    fn look(&mut self, cx: &Ctx, events: &mut Vec<Map>) -> Result<()> {
        self.0(cx, events)
    }
}

/// A beacon that only looks.
fn polled(look: impl FnMut(&Ctx, &mut Vec<Map>) -> Result<()> + 'static) -> Built {
    Ok(Box::new(Polled(look)))
}

/// Goes on after a failure, so that one missing thing hides no other. Returns the first.
fn for_all<T>(items: impl IntoIterator<Item = T>, work: impl FnMut(T) -> Result<()>) -> Result<()> {
    items.into_iter().map(work).collect::<Vec<_>>().into_iter().collect()
}
