//! Changes to a managed file that are written, but set off no other state.

use std::cell::Cell;

use crate::base::{Map, Result, map};
use crate::engine::{Bound, Field, OneOrMany, Shape, args};

args! {
    struct Rules {
        /// If only the order of the lines changes, states that watch the file do not react.
        ignore_ordering: bool = false,
        /// The same for their order, the white space around them, and blank lines.
        ignore_whitespace: bool = false,
        /// The same for their order, and for comments that start with one of these.
        ignore_comment_characters: OneOrMany<String> = None,
    }
}

pub struct Ignoring {
    rules: Rules,
    /// What the state's check found, for its report.
    is_change_immaterial: Cell<bool>,
}

impl Field for Ignoring {
    const SHAPE: Shape = Rules::SHAPE;

    fn take(bound: &mut Bound) -> Result<Self> {
        Ok(Self { rules: Rules::take(bound)?, is_change_immaterial: false.into() })
    }
}

impl Ignoring {
    fn marks(&self) -> impl Iterator<Item = &String> {
        self.rules.ignore_comment_characters.0.iter().filter(|mark| !mark.is_empty())
    }

    pub fn is_wanted(&self) -> bool {
        self.rules.ignore_ordering || self.rules.ignore_whitespace || self.marks().next().is_some()
    }

    fn essence<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let bare = |line: &'a str| {
            let line = self.marks().fold(line, |line, mark| line.split(mark.as_str()).next().unwrap_or(line));
            if self.rules.ignore_whitespace { line.trim() } else { line }
        };
        let mut lines: Vec<_> = text.split_inclusive('\n').map(bare).filter(|line| !line.is_empty()).collect();
        lines.sort();
        lines
    }

    pub fn weigh(&self, old: &str, new: &str) {
        self.is_change_immaterial.set(self.essence(old) == self.essence(new));
    }

    pub fn extra_keys(&self) -> Map {
        if self.is_change_immaterial.get() {
            map! { "skip_req" => true }
        } else {
            Map::new()
        }
    }
}
