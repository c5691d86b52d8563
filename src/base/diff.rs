//! Unified diffs, hunk for hunk as Python's `difflib` makes them.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

const CONTEXT: usize = 3;
/// difflib's search can take quadratic time. After this many steps a quick one takes over, whose diff is as
/// correct but may be longer.
const EXACT_STEPS: usize = 20_000_000;

/// The diff of two files' contents, under empty file names. Empty if they are equal.
pub fn of_bytes(old: &[u8], new: &[u8]) -> String {
    unified(&lines(old), &lines(new), ["", ""])
}

/// The lines with their ends.
pub fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Lines are shown as they are given, so they should have their ends. One that is not UTF-8 is read as Latin-1.
pub fn unified(old: &[&[u8]], new: &[&[u8]], [from, to]: [&str; 2]) -> String {
    let edits = edits(old, new, EXACT_STEPS);
    let mut text = if edits.is_empty() { String::new() } else { format!("--- {from}\n+++ {to}\n") };
    for hunk in edits.chunk_by(|earlier, later| later.0.start - earlier.0.end <= 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (before, after) = (first.0.start.min(CONTEXT), (old.len() - last.0.end).min(CONTEXT));
        let [old_span, new_span] = [(&first.0, &last.0), (&first.1, &last.1)].map(|(first, last)| {
            let start = first.start - before;
            match last.end + after - start {
                0 => format!("{start},0"),
                1 => (start + 1).to_string(),
                length => format!("{},{length}", start + 1),
            }
        });
        let _ = writeln!(text, "@@ -{old_span} +{new_span} @@");
        let mut shown = first.0.start - before;
        for (removed, added) in hunk {
            push(&mut text, ' ', &old[shown..removed.start]);
            push(&mut text, '-', &old[removed.clone()]);
            push(&mut text, '+', &new[added.clone()]);
            shown = removed.end;
        }
        push(&mut text, ' ', &old[shown..shown + after]);
    }
    text
}

fn push(text: &mut String, mark: char, lines: &[&[u8]]) {
    for line in lines {
        text.push(mark);
        match std::str::from_utf8(line) {
            Ok(line) => text.push_str(line),
            Err(_) => text.extend(line.iter().copied().map(char::from)),
        }
    }
}

/// Lines of the old text, and those of the new.
type Spans = (Range<usize>, Range<usize>);

/// What is removed and what takes its place, in order.
fn edits(old: &[&[u8]], new: &[&[u8]], steps: usize) -> Vec<Spans> {
    let mut matcher = Matcher::new(old, new, steps);
    let (mut edits, mut pending) = (Vec::new(), vec![(0..old.len(), 0..new.len())]);
    while let Some((a, b)) = pending.pop() {
        match matcher.longest_match(&a, &b) {
            (_, _, 0) if a.is_empty() && b.is_empty() => {}
            (_, _, 0) => edits.push((a, b)),
            (i, j, size) => pending.extend([(i + size..a.end, j + size..b.end), (a.start..i, b.start..j)]),
        }
    }
    edits
}

struct Matcher {
    /// Each line as a number, which equal lines share.
    old: Vec<u32>,
    new: Vec<u32>,
    /// Where each number stands in `new`. Empty for those so common that difflib starts no match from them.
    places: Vec<Vec<u32>>,
    steps_left: usize,
}

impl Matcher {
    fn new(old: &[&[u8]], new: &[&[u8]], steps_left: usize) -> Self {
        let (mut numbers, mut places) = (HashMap::new(), vec![Vec::new()]);
        let number = |(place, line)| {
            let number = *numbers.entry(line).or_insert(places.len() as u32);
            if number as usize == places.len() {
                places.push(Vec::new());
            }
            places[number as usize].push(place as u32);
            number
        };
        let new: Vec<_> = new.iter().copied().enumerate().map(number).collect();
        if new.len() >= 200 {
            places.iter_mut().filter(|places| places.len() > new.len() / 100 + 1).for_each(Vec::clear);
        }
        let old = old.iter().map(|line| numbers.get(line).copied().unwrap_or(0)).collect();
        Self { old, new, places, steps_left }
    }

    /// Its start in both texts, and its length.
    fn longest_match(&mut self, a: &Range<usize>, b: &Range<usize>) -> (usize, usize, usize) {
        if a.is_empty() || b.is_empty() {
            return (a.start, b.start, 0);
        }
        let found = self.search(a, b).or_else(|| self.guess(a, b));
        let (mut i, mut j, mut size) = found.unwrap_or((a.start, b.start, 0));
        while i > a.start && j > b.start && self.old[i - 1] == self.new[j - 1] {
            (i, j, size) = (i - 1, j - 1, size + 1);
        }
        while i + size < a.end && j + size < b.end && self.old[i + size] == self.new[j + size] {
            size += 1;
        }
        (i, j, size)
    }

    fn places_of(&self, i: usize, b: &Range<usize>) -> &[u32] {
        let all = &self.places[self.old[i] as usize];
        &all[all.partition_point(|j| (*j as usize) < b.start)..all.partition_point(|j| (*j as usize) < b.end)]
    }

    /// `None` once the steps are used up.
    fn search(&mut self, a: &Range<usize>, b: &Range<usize>) -> Option<(usize, usize, usize)> {
        let mut best = (a.start, b.start, 0);
        // Where in `new` the matches that reach the line before end, and their lengths.
        let (mut runs, mut next): (Vec<(u32, usize)>, _) = (Vec::new(), Vec::new());
        for i in a.clone() {
            let mut earlier = 0;
            for &j in self.places_of(i, b) {
                while earlier < runs.len() && runs[earlier].0 + 1 < j {
                    earlier += 1;
                }
                let size = 1 + runs.get(earlier).filter(|(end, _)| end + 1 == j).map_or(0, |(_, size)| *size);
                next.push((j, size));
                if size > best.2 {
                    best = (i + 1 - size, j as usize + 1 - size, size);
                }
            }
            self.steps_left = self.steps_left.saturating_sub(1 + next.len());
            if self.steps_left == 0 {
                return None;
            }
            std::mem::swap(&mut runs, &mut next);
            next.clear();
        }
        Some(best)
    }

    /// A match near the middle of both, which halves what is left to do.
    fn guess(&self, a: &Range<usize>, b: &Range<usize>) -> Option<(usize, usize, usize)> {
        let middle = a.start + a.len() / 2;
        let outwards = (0..=a.len() / 2).flat_map(|distance| [middle + distance, middle - distance]);
        outwards.filter(|i| a.contains(i)).find_map(|i| {
            let places = self.places_of(i, b);
            let nearest = places.partition_point(|j| (*j as usize) < b.start + (i - a.start));
            places.get(nearest).or(places.last()).map(|j| (i, *j as usize, 1))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines drawn from `kinds` different ones, and a copy with some removed, added and changed.
    fn pair(seed: u64, length: u64, kinds: u64) -> [Vec<u8>; 2] {
        let mut state = seed;
        let mut random = |below: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % below
        };
        let (mut old, mut new) = (String::new(), String::new());
        for _ in 0..length {
            let line = format!("{}\n", if random(4) == 0 { 0 } else { random(kinds) });
            old += &line;
            match random(24) {
                0 => {}
                1 => new += &format!("{}\n", random(kinds)),
                2 => new += &format!("{}\n{line}", random(kinds)),
                _ => new += &line,
            }
        }
        [old.into(), new.into()]
    }

    #[test]
    fn shows_edges_as_difflib() {
        assert_eq!(of_bytes(b"a\n", b"a\n"), "");
        assert_eq!(of_bytes(b"", b"a\n"), "--- \n+++ \n@@ -0,0 +1 @@\n+a\n");
        assert_eq!(of_bytes(b"a\nb", b"a\n\xe9"), "--- \n+++ \n@@ -1,2 +1,2 @@\n a\n-b+\u{e9}");
    }

    /// The sum is that of `difflib.unified_diff` over the same pairs.
    #[test]
    fn random_diffs_equal_difflibs() {
        let pairs = (0..300).map(|seed| pair(seed, seed * 2, [2, 5, 40, 1000][seed as usize % 4]));
        let all: String = pairs.map(|[old, new]| of_bytes(&old, &new)).collect();
        assert_eq!(format!("{:x}", md5::compute(all)), "ae16ffc05c7c3fcbb220bd127043efde");
    }

    #[test]
    fn the_quick_search_still_turns_old_into_new() {
        for (length, kinds, steps) in [(300, 3, 0), (300, 50, 500), (50_000, 150, 10_000), (50_000, 1 << 30, 10_000)] {
            let [old, new] = pair(7, length, kinds);
            let (old, new) = (lines(&old), lines(&new));
            let (mut patched, mut kept) = (Vec::<&[u8]>::new(), 0);
            for (removed, added) in edits(&old, &new, steps) {
                patched.extend(old[kept..removed.start].iter().chain(&new[added]));
                kept = removed.end;
            }
            patched.extend(&old[kept..]);
            assert!(patched == new);
        }
    }
}
