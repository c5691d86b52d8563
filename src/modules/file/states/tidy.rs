//! States that thin a directory out: `file.tidied` and `file.pruned`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{fail, require_absolute};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, FromArgument, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::host::{Follow, Observer};
use crate::modules::file::functions::alter::Pruning;
use crate::modules::file::functions::paths::{Name, basename, text};

/// The kernel's limit on a path allows no more.
const MAX_DEPTH: usize = 2048;

states! {
    /// Remove what is old or large below a directory.
    pub struct Tidied as "file.tidied", Reads {
        /// The directory.
        name: Name,
        /// Remove what is at least this many days old.
        age: Option<u32> = None,
        /// Only names that one of these regular expressions matches from the start.
        matches: Option<OneOrMany<String>> = None,
        /// Remove directories too, unless they hold what is excluded, or too young or small.
        rmdirs: bool = false,
        /// Remove files of at least this size: bytes, or such as `10MB` or `1GiB`.
        size: Option<Size> = None,
        /// Spare names that one of these matches.
        exclude: OneOrMany<String> = None,
        /// Match whole paths, not names.
        full_path_match: bool = false,
        /// Enter links to directories.
        followlinks: bool = false,
        /// The time that gives the age: `atime`, `mtime` or `ctime`.
        time_comparison: String = "atime",
        /// `OR` if either of `age` and `size` is enough, or `AND`.
        age_size_logical_operator: String = "OR",
        /// Heed only `age`, or only `size`.
        age_size_only: Option<String> = None,
        /// Remove symbolic links too.
        rmlinks: bool = true,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Remove a directory if it is empty.
    pub struct Pruned as "file.pruned", Reads {
        /// The directory.
        name: Name,
        /// First remove the empty directories in it.
        recurse: bool = false,
        /// The same, and those that are not empty are no failure.
        ignore_errors: bool = false,
        /// Remove only directories that have not changed for this many days.
        older_than: Option<u32> = None,
    }
}

/// In bytes. `kB` and the like are powers of 1000; `k` and `KiB` are powers of 1024.
pub struct Size(u64);

impl FromArgument for Size {
    const KIND: &'static str = "size";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        let text = value.to_string().to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let power = |letter: u8| "kmgtpe".find(char::from(letter)).map(|place| place as i32 + 1);
        let unit = match unit.trim().as_bytes() {
            [] | [b'b'] => Some(1.0),
            [letter, b'b'] => power(*letter).map(|power| 1000_f64.powi(power)),
            [letter] | [letter, b'i', b'b'] => power(*letter).map(|power| 1024_f64.powi(power)),
            _ => None,
        };
        let bytes = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0).zip(unit);
        bytes
            .map(|(number, unit)| Self((number * unit) as u64))
            .ok_or_else(|| "must be bytes, or a size such as 10MB".into())
    }
}

struct Sweep<'a> {
    rules: &'a Tidied,
    host: &'a Observer,
    matches: Option<Vec<Regex>>,
    exclude: Vec<Regex>,
    time_of: fn(&Metadata) -> i64,
    /// The limits that count, and whether both must be reached.
    limits: (Option<u32>, Option<u64>, bool),
    zone: TimeZone,
    doomed: Vec<PathBuf>,
}

fn any_matches(patterns: &[Regex], text: &str) -> Result<bool> {
    patterns.iter().try_fold(false, |found, pattern| Ok(found || pattern.matches_start(text)?))
}

impl<'a> Sweep<'a> {
    fn new(rules: &'a Tidied, host: &'a Observer) -> Result<Self> {
        let compile = |patterns: &OneOrMany<String>| {
            patterns.0.iter().filter(|it| !it.is_empty()).map(|it| Regex::new(it)).collect::<Result<Vec<_>>>()
        };
        let time_of: fn(&Metadata) -> i64 = match &*rules.time_comparison.to_lowercase() {
            "atime" => Metadata::atime,
            "mtime" => Metadata::mtime,
            "ctime" => Metadata::ctime,
            _ => return fail("time_comparison must be atime, mtime or ctime"),
        };
        let (age, size) = (rules.age, rules.size.as_ref().map(|size| size.0));
        let only = rules.age_size_only.as_deref().unwrap_or_default().to_lowercase();
        let limits = match (&*only, &*rules.age_size_logical_operator.to_lowercase()) {
            ("age", _) if age.is_none() => return fail("age_size_only is age, but no age is given"),
            ("size", _) if size.is_none() => return fail("age_size_only is size, but no size is given"),
            ("age", _) => (age, None, false),
            ("size", _) => (None, size, false),
            ("" | "false", operator @ ("and" | "or")) => (age, size, operator == "and"),
            ("" | "false", _) => return fail("age_size_logical_operator must be AND or OR"),
            _ => return fail("age_size_only must be age or size"),
        };
        let (matches, exclude) = (rules.matches.as_ref().map(compile).transpose()?, compile(&rules.exclude)?);
        Ok(Self { rules, host, matches, exclude, time_of, limits, zone: TimeZone::system(), doomed: Vec::new() })
    }

    fn is_named_by(&self, patterns: &[Regex], path: &Path) -> Result<bool> {
        let whole = text(path);
        any_matches(patterns, if self.rules.full_path_match { &whole } else { basename(&whole) })
    }

    /// Depth first. Returns whether something below is to be spared, which the folder must not take with it.
    fn visit(&mut self, folder: &Path, above: &mut Vec<(u64, u64)>) -> Result<bool> {
        let id = self.host.info(folder, true)?.map(|info| (info.dev(), info.ino()));
        let Some(id) = id.filter(|id| !above.contains(id)) else { return Ok(false) };
        let (Ok(children), true) = (self.host.children(folder), above.len() < MAX_DEPTH) else { return Ok(true) };
        let mut judged = Vec::new();
        above.push(id);
        for (path, info) in children {
            let is_entered = info.is_dir() || (self.rules.followlinks && self.host.is_dir(&path));
            let is_spared = self.is_named_by(&self.exclude, &path)?
                || (is_entered && self.visit(&path, above)?)
                || (!info.is_dir() && !self.is_due(&info));
            judged.push((path, info.is_dir(), is_spared));
        }
        above.pop();
        judged.sort_by_key(|(_, is_folder, _)| *is_folder);
        for (path, ..) in judged.iter().filter(|(.., is_spared)| !is_spared) {
            // Listing a folder may have changed its time of access.
            if self.matches.as_ref().map_or(Ok(true), |all| self.is_named_by(all, path))?
                && self.host.info(path, false)?.is_some_and(|info| self.is_due(&info))
            {
                self.doomed.push(path.clone());
            }
        }
        Ok(judged.iter().any(|(.., is_spared)| *is_spared))
    }

    fn day(&self, time: Timestamp) -> Date {
        self.zone.to_datetime(time).date()
    }

    fn is_due(&self, info: &Metadata) -> bool {
        if (info.is_dir() && !self.rules.rmdirs) || (info.is_symlink() && !self.rules.rmlinks) {
            return false;
        }
        let Ok(then) = Timestamp::from_second((self.time_of)(info)) else { return false };
        let days = self.day(Timestamp::now()).duration_since(self.day(then)).as_secs().abs() / 86_400;
        let bytes = if info.is_dir() || info.is_symlink() { 0 } else { info.len() };
        let (age, size, needs_both) = self.limits;
        match (age.map(|age| days >= age.into()), size.map(|size| bytes >= size)) {
            (Some(is_old), Some(is_large)) if needs_both => is_old && is_large,
            (Some(is_old), Some(is_large)) => is_old || is_large,
            (is_old, is_large) => is_old.or(is_large).unwrap_or(true),
        }
    }
}

impl State for Tidied {
    type Plan = Vec<PathBuf>;

    fn check(&self, probe: &Probe) -> Result<Check<Vec<PathBuf>>> {
        let (name, host) = (&self.name, probe.host());
        if !name.is_absolute() {
            return fail(format!("Specified file {name} is not an absolute path"));
        }
        if !host.is_dir(name) {
            return Err(Error::absent(format!("{name} does not exist or is not a directory.")));
        }
        if host.real_path(name).parent().is_none() && self.matches.is_none() {
            return fail("Refusing to tidy \"/\" without matches");
        }
        host.refuse_planted(name, Follow::Trusted)?;
        let mut sweep = Sweep::new(self, host)?;
        sweep.visit(name, &mut Vec::new())?;
        if sweep.doomed.is_empty() {
            return Ok(Check::Satisfied(format!("Nothing to remove from directory {name}")));
        }
        let changes = map! { "removed" => Value::from_iter(sweep.doomed.iter().map(|path| text(path))) };
        Ok(Check::Change(sweep.doomed, Outcome::pending(format!("{name} is set for tidy"), changes)))
    }

    fn apply(&self, doomed: Vec<PathBuf>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let mut removed = Vec::new();
        let outcome = doomed.iter().try_for_each(|path| cx.host().remove(path).map(|_| removed.push(text(path))));
        *changes = map! { "removed" => removed };
        outcome.map(|()| format!("Removed {} files or directories from directory {}", doomed.len(), self.name))
    }
}

impl State for Pruned {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let name = &self.name;
        if !probe.host().is_dir(name) {
            return Ok(Check::Satisfied(format!("Directory {name} is not present")));
        }
        require_absolute(name, "pruned")?;
        Ok(Check::Change(
            (),
            Outcome::pending(format!("Directory {name} is set for removal"), map! { "deleted" => &name.0 }),
        ))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, recurses) = (&self.name, self.recurse || self.ignore_errors);
        let Pruning { mut deleted, errors, result } = Pruning::of(cx.host(), name, recurses, self.older_than)?;
        if !result && !self.ignore_errors {
            *changes = map! { "deleted" => deleted, "errors" => errors };
            return fail(format!("Failed to remove directory {name}"));
        }
        if deleted.is_empty() {
            return Ok(String::new());
        }
        deleted.sort();
        *changes = map! { "deleted" => if recurses { Value::from(deleted) } else { (&name.0).into() } };
        Ok(if recurses {
            format!("Recursively removed empty directories under {name}")
        } else {
            format!("Removed directory {name}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_cannot_be_read_is_not_zero() {
        let read = |text: &str| Size::from_argument(text.into(), None).ok().map(|size| size.0);
        let sizes = ["12", "2k", "2 kB", "1.5MiB", "3 bytes", "big", "", "-1", "1é"].map(read);
        assert_eq!(sizes, [Some(12), Some(2048), Some(2000), Some(3 << 19), None, None, None, None, None]);
    }
}
