//! `file.*`, and the parts that the file states share with them.

pub mod changes;
pub mod paths;

use crate::engine::Entry;

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<paths::Basename>(),
    Entry::of::<paths::Dirname>(),
    Entry::of::<paths::Join>(),
    Entry::of::<paths::Normpath>(),
    Entry::of::<paths::Pardir>(),
    // Functions that edit text within a file follow.
];
