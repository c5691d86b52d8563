//! The order of versions, and the conditions that a user sets on them.

use std::cmp::Ordering;

use super::Manager;
use crate::base::pattern::glob_matches;

impl Manager {
    pub fn compare(self, a: &str, b: &str) -> Ordering {
        let order = match self {
            Self::Apt => dpkg_order,
            Self::Dnf | Self::Zypper => rpm_order,
            Self::Pacman => pacman_order,
            Self::Apk => return apk_key(a).cmp(&apk_key(b)),
        };
        let parts = |whole| {
            let (epoch, rest) = str::split_once(whole, ':').unwrap_or(("0", whole));
            let split = if self == Self::Apt { rest.rsplit_once('-') } else { rest.split_once('-') };
            split.map_or([epoch, rest, ""], |(version, release)| [epoch, version, release])
        };
        let (a, b) = (parts(a), parts(b));
        // Except for dpkg, a version without a release equals each of its releases.
        let compared = if self != Self::Apt && (a[2].is_empty() || b[2].is_empty()) { 2 } else { 3 };
        a.iter().zip(b).take(compared).fold(Ordering::Equal, |so_far, (a, b)| so_far.then(order(a, b)))
    }
}

pub fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

/// Conditions that must all hold, such as `1.2*` or `>=1.2, <2`.
pub struct Requirement<'a> {
    conditions: Vec<(Accepts, &'a str)>,
    ignore_epoch: Option<bool>,
}

/// Whether an older, an equal and a newer version will do.
type Accepts = [bool; 3];

const EQUAL: Accepts = [false, true, false];
const AT_LEAST: Accepts = [false, true, true];
const UNEQUAL: Accepts = [true, false, true];
const OPERATORS: [(&str, Accepts); 10] = [
    ("==", EQUAL),
    ("!=", UNEQUAL),
    ("<>", UNEQUAL),
    (">=", AT_LEAST),
    ("<=", [true, true, false]),
    (">>", [false, false, true]),
    ("<<", [true, false, false]),
    (">", [false, false, true]),
    ("<", [true, false, false]),
    ("=", EQUAL),
];

impl<'a> Requirement<'a> {
    /// Unless `ignore_epoch` decides, an epoch counts in a range, and where the text has one.
    pub fn new(text: &'a str, ignore_epoch: Option<bool>) -> Self {
        let condition = |text: &'a str| {
            let operator = OPERATORS.iter().find_map(|(sign, accepts)| Some((*accepts, text.strip_prefix(sign)?)));
            operator.map_or((EQUAL, text), |(accepts, version)| (accepts, version.trim_start()))
        };
        Self { conditions: text.split(',').map(str::trim).map(condition).collect(), ignore_epoch }
    }

    /// Makes a single version a minimum.
    #[must_use]
    pub fn or_newer(mut self) -> Self {
        if let [(accepts @ EQUAL, _)] = &mut self.conditions[..] {
            *accepts = AT_LEAST;
        }
        self
    }

    /// The version or glob, if no range is given.
    pub fn pattern(&self) -> Option<&'a str> {
        if let [(EQUAL, version)] = self.conditions[..] { Some(version) } else { None }
    }

    pub fn exact(&self) -> Option<&'a str> {
        self.pattern().filter(|version| !version.contains(['*', '?', '[']))
    }

    pub fn is_met_by(&self, version: &str, manager: Manager) -> bool {
        self.conditions.iter().all(|&(accepts, bound)| {
            let is_range = accepts != EQUAL && accepts != UNEQUAL;
            let ignores_epoch = self.ignore_epoch.unwrap_or(!is_range && !bound.contains(':'));
            let [version, bound] = [version, bound].map(|it| if ignores_epoch { without_epoch(it) } else { it });
            if accepts == EQUAL && bound.contains('*') {
                return glob_matches(bound, version);
            }
            let place = (manager.compare(version, bound) as isize + 1).unsigned_abs();
            accepts[place] || (accepts == EQUAL && glob_matches(bound, version))
        })
    }
}

fn take<'a>(text: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    taken
}

/// Sorts as the number does, whatever its length.
fn take_number<'a>(text: &mut &'a str) -> (usize, &'a str) {
    let digits = take(text, |c| c.is_ascii_digit()).trim_start_matches('0');
    (digits.len(), digits)
}

fn dpkg_order(mut a: &str, mut b: &str) -> Ordering {
    // A tilde comes before the end, and letters before other signs.
    let take_signs = |text: &mut &str| {
        let weight = |c: char| if c == '~' { -1 } else { c as i32 + if c.is_ascii_alphabetic() { 0 } else { 256 } };
        take(text, |c| !c.is_ascii_digit()).chars().map(weight).chain([0]).collect::<Vec<_>>()
    };
    while !(a.is_empty() && b.is_empty()) {
        let order = take_signs(&mut a).cmp(&take_signs(&mut b)).then(take_number(&mut a).cmp(&take_number(&mut b)));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

fn rpm_order(a: &str, b: &str) -> Ordering {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Segment<'a> {
        Tilde,
        End,
        Caret,
        Letters(&'a str),
        Number((usize, &'a str)),
    }
    fn segments(mut text: &str) -> Vec<Segment<'_>> {
        let mut segments = Vec::new();
        while let Some(c) = text.chars().next() {
            match c {
                '0'..='9' => segments.push(Segment::Number(take_number(&mut text))),
                'a'..='z' | 'A'..='Z' => segments.push(Segment::Letters(take(&mut text, |c| c.is_ascii_alphabetic()))),
                _ => {
                    segments.extend(
                        [('~', Segment::Tilde), ('^', Segment::Caret)]
                            .into_iter()
                            .filter(|(sign, _)| *sign == c)
                            .map(|(_, segment)| segment),
                    );
                    text = &text[c.len_utf8()..];
                }
            }
        }
        segments.push(Segment::End);
        segments
    }
    segments(a).cmp(&segments(b))
}

/// As rpm's, but `1.0rc1` comes before `1.0`, and `1.0.a` after it.
fn pacman_order(a: &str, b: &str) -> Ordering {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Segment<'a> {
        Letters(&'a str),
        End,
        Number((usize, &'a str)),
    }
    fn segments(mut text: &str) -> Vec<(usize, Segment<'_>)> {
        let mut segments = Vec::new();
        loop {
            let gap = take(&mut text, |c| !c.is_ascii_alphanumeric()).len();
            let segment = match text.chars().next() {
                Some('0'..='9') => Segment::Number(take_number(&mut text)),
                Some(_) => Segment::Letters(take(&mut text, |c| c.is_ascii_alphabetic())),
                None => break segments.push((gap, Segment::End)),
            };
            segments.push((gap, segment));
        }
        segments
    }
    segments(a).cmp(&segments(b))
}

/// Numbers, a letter, suffixes such as `_rc1` or `_p2`, and `-r` with the release.
fn apk_key(mut text: &str) -> Vec<(usize, (usize, &str))> {
    const RANKS: [&str; 13] =
        ["_alpha", "_beta", "_pre", "_rc", "", "-r", "_cvs", "_svn", "_git", "_hg", "_p", "letter", "."];
    let rank = |mark: &str| RANKS.iter().position(|it| *it == mark);
    let mut key = vec![(0, take_number(&mut text))];
    while let Some(first) = text.chars().next() {
        let (whole, rest) = (text, &text[first.len_utf8()..]);
        text = if first.is_ascii_alphabetic() { rest } else { rest.trim_start_matches(char::is_alphabetic) };
        let mark = &whole[..whole.len() - text.len()];
        key.extend(rank(mark).is_none().then(|| (rank("letter").unwrap_or_default(), (0, mark))));
        key.push((rank(mark).unwrap_or_default(), take_number(&mut text)));
    }
    key.push((rank("").unwrap_or_default(), (0, "")));
    key
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{answers_as_salt, any_text, seeded};

    #[test]
    fn versions_compare_as_salt() {
        answers_as_salt("version", |question| {
            let manager = if question[0] == "rpm".into() { Manager::Dnf } else { Manager::Apt };
            Some((manager.compare(question[1].as_str()?, question[2].as_str()?) as i32).into())
        });
    }

    #[test]
    fn pacman_and_apk_have_orders_of_their_own() {
        let pacman = "1.0a 1.0b 1.0beta 1.0p 1.0pre 1.0rc 1.0 1.0.a 1.0.1 1.1-1 1.1-2 1.10 1:0.1";
        let apk = "1.0_alpha 1.0_rc1 1.0_rc2 1.0 1.0-r1 1.0-r10 1.0_git2 1.0_p1 1.0a 1.0b 1.0.1 1.2 1.10";
        for (manager, rising) in [(Manager::Pacman, pacman), (Manager::Apk, apk)] {
            for pair in rising.split(' ').collect::<Vec<_>>().windows(2) {
                assert!(manager.compare(pair[0], pair[1]).is_lt(), "{manager:?}: {pair:?}");
            }
        }
    }

    #[test]
    fn requirements_take_globs_ranges_and_epochs() {
        let meets = |version, text| Requirement::new(text, None).is_met_by(version, Manager::Apt);
        assert!(meets("1:1.2-3", "1.2-3") && !meets("1:1.2-3", "2:1.2-3") && meets("1:0.1", ">5"));
        assert!(meets("1.2.9", "1.2*") && !meets("1.3", "1.2*") && meets("1.2", "== 1.2"));
        assert!(meets("1.5", ">=1.2, <2, !=1.4") && !meets("1.4", ">=1.2, <2, !=1.4") && !meets("2", ">=1.2,<2"));
        assert!(Requirement::new("1.2", None).or_newer().is_met_by("1.3", Manager::Apt));
        assert!(!Requirement::new(">5", Some(true)).is_met_by("1:0.1", Manager::Apt));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_two_texts_have_an_order(a in any_text(), b in any_text()) {
            for manager in [Manager::Apt, Manager::Dnf, Manager::Pacman, Manager::Apk] {
                prop_assert_eq!(manager.compare(&a, &b), manager.compare(&b, &a).reverse());
                prop_assert!(manager.compare(&a, &a).is_eq());
                Requirement::new(&a, None).is_met_by(&b, manager);
            }
        }
    }
}
