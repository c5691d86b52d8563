//! Python's requirements and versions (PEP 508 and PEP 440), as far as is needed to tell whether one is met.

use crate::base::{Error, Result};

const OPERATORS: [&str; 8] = ["===", "==", "!=", "~=", "<=", ">=", "<", ">"];

/// Ordered as Python orders versions. It ignores what follows a `+`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    epoch: u64,
    /// Without zeros at its end.
    release: Vec<u64>,
    /// 0 for a plain development release, 1 to 3 for alpha, beta and candidate, 4 for a final one; then its number.
    stage: (u8, u64),
    post: Option<u64>,
    /// The largest number unless it is a development release.
    dev: u64,
}

/// Takes one of the words, with any separators and its number, from the start of `rest`.
fn take_suffix(rest: &mut &str, words: &[&str]) -> Option<(usize, u64)> {
    let text = rest.trim_start_matches(['.', '-', '_']);
    let (index, after) = words.iter().enumerate().find_map(|(index, word)| Some((index, text.strip_prefix(word)?)))?;
    let digits = after.trim_start_matches(['.', '-', '_']);
    *rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((index, digits[..digits.len() - rest.len()].parse().unwrap_or(0)))
}

impl Version {
    /// With the numbers of its release as they were written.
    fn read(text: &str) -> Option<(Self, Vec<u64>)> {
        let text = text.trim().to_lowercase();
        let public = text.trim_start_matches('v').split('+').next()?;
        let (epoch, rest) = public.split_once('!').unwrap_or(("0", public));
        let (numbers, mut rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        let written: Vec<u64> =
            numbers.trim_end_matches('.').split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
        let pre = take_suffix(&mut rest, &["alpha", "a", "beta", "b", "rc", "c", "preview", "pre"]);
        let is_bare_post = rest.starts_with('-') && rest[1..].starts_with(|c: char| c.is_ascii_digit());
        let post = take_suffix(&mut rest, if is_bare_post { &[""] } else { &["post", "rev", "r"] }).map(|it| it.1);
        let dev = take_suffix(&mut rest, &["dev"]).map(|it| it.1);
        let plain_stage = if post.is_none() && dev.is_some() { 0 } else { 4 };
        let stage = pre.map_or((plain_stage, 0), |(index, number)| ((index as u8 / 2 + 1).min(3), number));
        let release = written[..written.iter().rposition(|number| *number != 0).map_or(0, |last| last + 1)].to_vec();
        let version = Self { epoch: epoch.parse().ok()?, release, stage, post, dev: dev.unwrap_or(u64::MAX) };
        rest.is_empty().then_some((version, written))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::read(text).map(|(version, _)| version)
    }

    fn starts_with(&self, epoch: u64, numbers: &[u64]) -> bool {
        self.epoch == epoch && numbers.iter().enumerate().all(|(index, it)| self.release.get(index).unwrap_or(&0) == it)
    }

    fn is_early(&self) -> bool {
        self.stage.0 < 4 || self.dev != u64::MAX
    }
}

/// `None` if either is no version.
fn holds(installed: &str, operator: &str, bound: &str) -> Option<bool> {
    if operator == "===" {
        return Some(installed.eq_ignore_ascii_case(bound));
    }
    let (version, (other, numbers)) = (Version::parse(installed)?, Version::read(bound.trim_end_matches(".*"))?);
    let is_equal = match bound.split_once('+') {
        _ if bound.ends_with(".*") => version.starts_with(other.epoch, &numbers),
        Some((_, local)) => {
            version == other && installed.split_once('+').is_some_and(|it| it.1.eq_ignore_ascii_case(local))
        }
        None => version == other,
    };
    let is_same_release = (version.epoch, &version.release) == (other.epoch, &other.release);
    Some(match operator {
        "==" => is_equal,
        "!=" => !is_equal,
        "~=" => version >= other && version.starts_with(other.epoch, &numbers[..numbers.len() - 1]),
        "<=" => version <= other,
        ">=" => version >= other,
        "<" => version < other && !(is_same_release && version.is_early() && !other.is_early()),
        _ => version > other && !(is_same_release && version.post.is_some() && other.post.is_none()),
    })
}

/// The spelling by which packages' names are compared.
pub fn normalize(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

#[derive(Debug)]
pub struct Requirement {
    /// As it was written.
    pub text: String,
    /// Empty for an address or a path that does not say.
    pub name: String,
    bounds: Vec<(&'static str, String)>,
    /// It comes from an address or a path, not from an index.
    pub is_direct: bool,
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let plain = text.split(';').next().unwrap_or_default().trim();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let (name, rest) = plain.split_at(plain.find(|c| !is_in_name(c)).unwrap_or(plain.len()));
        let rest = rest.trim_start();
        let rest = rest.split_once(']').filter(|_| rest.starts_with('[')).map_or(rest, |(_, rest)| rest.trim_start());
        let is_file = [".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz"].iter().any(|ending| plain.ends_with(ending));
        let is_direct = is_file || plain.contains('/') || plain.starts_with('.');
        let made = |name: &str, bounds| Ok(Self { text: text.into(), name: normalize(name), bounds, is_direct });
        let invalid =
            |why: &str| Err(Error::execution(format!("Invalid version specification in package {text}. {why}")));
        if text.trim_start().starts_with('-') || text.contains(['\n', '\r', '\0']) {
            return Err(Error::execution(format!("{text:?} is not the name or address of a Python package")));
        } else if is_direct {
            let wheel = plain.rsplit('/').next().filter(|file| file.ends_with(".whl")).unwrap_or_default();
            return match (plain.split_once("egg="), &wheel.split('-').collect::<Vec<_>>()[..]) {
                (_, [name, version, _, ..]) => made(name, vec![("==", version.replace("%2B", "+"))]),
                _ if rest.starts_with('@') && rest.contains("://") => made(name, Vec::new()),
                (Some((_, egg)), _) => made(egg.split(|c| !is_in_name(c)).next().unwrap_or_default(), Vec::new()),
                _ => made("", Vec::new()),
            };
        } else if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return invalid("It does not start with a name.");
        }
        let mut bounds = Vec::new();
        for bound in rest.trim_matches(['(', ')']).split(',').map(str::trim).filter(|bound| !bound.is_empty()) {
            match OPERATORS.iter().find_map(|operator| Some((*operator, bound.strip_prefix(operator)?.trim()))) {
                Some((operator, version)) if holds("0", operator, version).is_some() => {
                    bounds.push((operator, version.into()))
                }
                None if bound.starts_with('=') => return invalid("'=' is not supported, use '==' instead."),
                _ => return invalid(&format!("'{bound}' is not a comparison with a version.")),
            }
        }
        made(name, bounds)
    }

    pub fn allows(&self, version: &str) -> bool {
        self.bounds.iter().all(|(operator, bound)| holds(version, operator, bound) == Some(true))
    }

    pub fn names_a_prerelease(&self) -> bool {
        self.bounds.iter().any(|(_, bound)| Version::parse(bound).is_some_and(|version| version.is_early()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn versions_are_in_pythons_order() {
        let ascending = "0.9 1.0.dev4 1.0a1 1.0a2.dev1 1.0a2 1.0b2 1.0b2.post3.dev1 1.0b2.post3 1.0rc1 1.0 1.0.post1.dev2 \
                         1.0-1 1.0.post2 1.0.1 1.10 1!0.1";
        let versions: Vec<_> = ascending.split(' ').map(|text| Version::parse(text).unwrap()).collect();
        assert!(versions.windows(2).all(|pair| pair[0] < pair[1]), "{versions:?}");
        assert_eq!(Version::parse("v1.0.0-RC.1+x"), Version::parse("1c1"));
    }

    #[test]
    fn bounds_mean_what_they_do_to_pip() {
        for (text, allowed, refused) in [
            ("A_b[x,y] >= 1.2, < 2 ; os_name == 'posix'", "1.10", "2.0rc1"),
            ("a.b~=1.4.2", "1.4.9", "1.5"),
            ("a-b==1.0.*", "1", "1.1"),
            ("a-b (!=1.5)", "1.5.1", "1.5.0"),
            ("a-b>1.7", "1.7.1", "1.7.post1"),
            ("/w/a_b-1.0-py3-none-any.whl", "1.0+local", "1.1"),
        ] {
            let requirement = Requirement::parse(text).unwrap();
            assert!(requirement.name == "a-b" && requirement.allows(allowed) && !requirement.allows(refused), "{text}");
        }
        let name = |text| Requirement::parse(text).map(|it| it.name).ok();
        let names =
            ["git+https://h/r.git@v1#egg=R&x=1", "r @ https://h/r.zip", "git+ssh://git@h/r", "r=1", "-e x"].map(name);
        assert_eq!(names, [Some("r".into()), Some("r".into()), Some(String::new()), None, None]);
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn a_version_equals_itself(tail in any_text()) {
            let version = format!("1{tail}");
            if let (Ok(requirement), Some(_)) = (Requirement::parse(&format!("a>={version}")), Version::parse(&version)) {
                prop_assert!(requirement.is_direct || tail.contains(',') || requirement.allows(&version));
            }
        }
    }
}
