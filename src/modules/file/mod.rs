//! `file.*`, and the parts that the file states share with them.

pub mod changes;
pub mod edit;
pub mod paths;

use crate::engine::Entry;

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<paths::Basename>(),
    Entry::of::<paths::Dirname>(),
    Entry::of::<paths::Join>(),
    Entry::of::<paths::Normpath>(),
    Entry::of::<paths::Pardir>(),
    Entry::of::<edit::append::Append>(),
    Entry::of::<edit::append::Prepend>(),
    Entry::of::<edit::block::BlockReplace>(),
    Entry::of::<edit::comment::Comment>(),
    Entry::of::<edit::comment::Uncomment>(),
    Entry::of::<edit::line::Line>(),
    Entry::of::<edit::replace::Replace>(),
    Entry::of::<edit::replace::Search>(),
    Entry::of::<edit::replace::Contains>(),
    Entry::of::<edit::replace::ContainsRegex>(),
];
