//! The installed packages, and the order of their versions.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use super::Host;
use crate::value::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Database {
    Dpkg,
    Rpm,
}

impl Host {
    /// Each package's versions, oldest first. The name of one for a foreign architecture ends in that.
    pub fn packages(&self, database: Database, architecture: &str) -> Result<BTreeMap<String, Vec<String>>> {
        let argv = match database {
            Database::Dpkg => {
                ["dpkg-query", "-W", "-f", r"${db:Status-Abbrev}|${Package}|${Version}|${Architecture}\n"]
            }
            Database::Rpm => ["rpm", "-qa", "--queryformat", r"ii|%{NAME}|%{EPOCH}:%{VERSION}-%{RELEASE}|%{ARCH}\n"],
        };
        let listing = self.ask(&argv, PATIENCE);
        let listing =
            listing.ok_or_else(|| Error::execution(format!("cannot list the packages: {} failed", argv[0])))?;
        Ok(database.read_listing(&listing, architecture))
    }
}

impl Database {
    fn read_listing(self, listing: &str, native: &str) -> BTreeMap<String, Vec<String>> {
        let mut packages = BTreeMap::<_, Vec<String>>::new();
        for line in listing.lines() {
            let [status, name, version, architecture] = line.split('|').collect::<Vec<_>>()[..] else { continue };
            // The first letter is what is wanted, and the second what is the case.
            if status.get(1..2) != Some("i") || name == "gpg-pubkey" {
                continue;
            }
            let mark = if self == Self::Dpkg { ':' } else { '.' };
            let is_native = [native, "all", "noarch", "(none)"].contains(&architecture);
            let versions = packages
                .entry(if is_native { name.into() } else { format!("{name}{mark}{architecture}") })
                .or_default();
            let version = if self == Self::Rpm {
                version.trim_start_matches("(none):").trim_start_matches("0:")
            } else {
                version
            };
            let place = versions.partition_point(|other| self.compare(other, version).is_le());
            versions.insert(place, version.into());
        }
        packages
    }

    pub fn compare(self, a: &str, b: &str) -> Ordering {
        let parts = |whole| {
            let (epoch, rest) = str::split_once(whole, ':').unwrap_or(("0", whole));
            let split = if self == Self::Dpkg { rest.rsplit_once('-') } else { rest.split_once('-') };
            split.map_or([epoch, rest, ""], |(version, release)| [epoch, version, release])
        };
        let (a, b) = (parts(a), parts(b));
        // For rpm, a version without a release equals each of its releases.
        let compared = if self == Self::Rpm && (a[2].is_empty() || b[2].is_empty()) { 2 } else { 3 };
        let order = if self == Self::Dpkg { dpkg_order } else { rpm_order };
        a.iter().zip(b).take(compared).fold(Ordering::Equal, |so_far, (a, b)| so_far.then(order(a, b)))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::testing::answers_as_salt;

    #[test]
    fn versions_compare_as_salt() {
        answers_as_salt("version", |question| {
            let database = if question[0] == "rpm".into() { Database::Rpm } else { Database::Dpkg };
            Some((database.compare(question[1].as_str()?, question[2].as_str()?) as i32).into())
        });
    }

    #[test]
    fn a_listing_gives_what_is_installed() {
        let show = |packages: BTreeMap<_, Vec<_>>| format!("{packages:?}");
        let dpkg =
            "ii |bash|5.2-1|amd64\nrc |old|1|amd64\nhi |tzdata|0:2024a|all\nii |libc6|2.36|i386\niU |half|1|amd64\n";
        let expected = r#"{"bash": ["5.2-1"], "libc6:i386": ["2.36"], "tzdata": ["0:2024a"]}"#;
        assert_eq!(show(Database::Dpkg.read_listing(dpkg, "amd64")), expected);
        let rpm = "ii|kernel|(none):5.14-10|x86_64\nii|kernel|0:5.14-9|x86_64\nii|gpg-pubkey|(none):a-b|(none)\nii|vim|2:9-1|i686";
        let expected = r#"{"kernel": ["5.14-9", "5.14-10"], "vim.i686": ["2:9-1"]}"#;
        assert_eq!(show(Database::Rpm.read_listing(rpm, "x86_64")), expected);
    }
}
