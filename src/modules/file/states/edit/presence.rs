//! Whether a file already has a text, whatever white space parts its words.

use std::collections::HashMap;

pub struct Lines<'a> {
    text: &'a str,
    /// Where each line starts, by the line without its white space.
    starts: HashMap<String, Vec<usize>>,
    longest: usize,
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Self {
        let (mut starts, mut start) = (HashMap::<String, Vec<_>>::new(), 0);
        for line in text.split_inclusive('\n') {
            starts.entry(line.split_whitespace().collect()).or_default().push(start);
            start += line.len();
        }
        Self { text, longest: starts.keys().map(String::len).max().unwrap_or(0), starts }
    }

    /// Whether `wanted` stands there from the start of a line to the end of one.
    pub fn have(&self, wanted: &str) -> bool {
        if wanted.trim().is_empty() {
            return self.text.is_empty() || self.text.ends_with('\n') || self.starts.contains_key("");
        }
        let mut first_line = String::new();
        for word in wanted.split_whitespace() {
            first_line += word;
            if first_line.len() > self.longest {
                break;
            }
            if self.starts.get(&first_line).is_some_and(|starts| starts.iter().any(|at| self.have_at(*at, wanted))) {
                return true;
            }
        }
        false
    }

    /// The same, with all its white space.
    pub fn have_exactly(&self, wanted: &str) -> bool {
        let first_line: String = wanted.lines().next().unwrap_or_default().split_whitespace().collect();
        let is_at = |start: &usize| {
            self.text[*start..].strip_prefix(wanted).is_some_and(|it| it.is_empty() || it.starts_with('\n'))
        };
        self.starts.get(&first_line).is_some_and(|starts| starts.iter().any(is_at))
    }

    fn have_at(&self, start: usize, wanted: &str) -> bool {
        let is_letter = |c: char| c.is_alphanumeric();
        let (mut rest, mut needs_space) = (Some(&self.text[start..]), false);
        for word in wanted.split_whitespace() {
            // `80 80` is not `8080`, though `a = b` is `a=b`.
            let is_parted = |rest: &&str| !(needs_space && word.starts_with(is_letter) && rest.starts_with(is_letter));
            rest = rest.filter(is_parted).and_then(|rest| rest.trim_start().strip_prefix(word));
            needs_space = word.ends_with(is_letter);
        }
        rest.is_some_and(|rest| rest.lines().next().is_none_or(|end| end.trim().is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn the_index_finds_what_a_search_of_every_line_does(text in "[ab \n]{0,12}", wanted in "[ab \n]{0,5}") {
            let lines = Lines::of(&text);
            let mut starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
            prop_assert_eq!(lines.have(&wanted), starts.any(|start| lines.have_at(start, &wanted)));
        }
    }
}
