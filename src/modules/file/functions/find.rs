//! `file.find`.

use std::fs::Metadata;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::checksum;
use super::owner::{gid_of, group_name, uid_of, user_name};
use super::paths::{Name, basename, expand_glob, text};
use crate::base::pattern::Regex;
use crate::base::value::python;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Keywords, Rest, functions};
use crate::host::process::refuse_if_stopped;
use crate::host::{Host, Observer, Tool};

/// Each type's letter, and its bits in a mode.
const TYPES: [(char, u32); 7] = [('p', 1), ('c', 2), ('d', 4), ('b', 6), ('f', 8), ('l', 10), ('s', 12)];
const FACTS: [&str; 9] = ["group", "md5", "mode", "mtime", "name", "path", "size", "type", "user"];

functions! {
    /// List, describe or delete the paths below a directory that pass all of some tests.
    pub struct Find as "file.find", Reads => find {
        /// Where to start. It may hold wildcards.
        path: Name,
        /// `delete` stands for `delete=f`, and `print` for `print=path`.
        args: Rest<String>,
        /// The tests name, iname, regex, iregex, type, owner, group, size, mtime and grep; mindepth and maxdepth; and
        /// the actions print, exec and delete, which `test=True` holds back.
        kwargs: Keywords,
    }
}

enum Test {
    Name(Regex),
    Type(String),
    Owner(Vec<u32>),
    Group(Vec<u32>),
    Size(u64, u64),
    ChangedSince(f64),
    ChangedBefore(f64),
    Content(Regex),
}

#[derive(Default)]
struct Search {
    tests: Vec<Test>,
    min_depth: u32,
    max_depth: Option<u32>,
    facts: Vec<String>,
    command: Option<(String, Vec<String>)>,
    deletes: bool,
    is_dry: bool,
}

fn type_letter(info: &Metadata) -> char {
    TYPES.iter().find(|(_, bits)| info.mode() >> 12 == *bits).map_or('?', |(letter, _)| *letter)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ']).filter(|word| !word.is_empty())
}

/// The least and most bytes that `10k`, `+1.5m` or `-100` allow.
fn size_range(text: &str) -> Option<(u64, u64)> {
    let text = text.trim().to_lowercase();
    let number = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let power = number.chars().last().and_then(|unit| "bkmgt".find(unit));
    let (number, unit) = (&number[..number.len() - usize::from(power.is_some())], 1_u64 << (10 * power.unwrap_or(0)));
    let size = (number.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)? * unit as f64) as u64;
    Some(match text.chars().next()? {
        '-' => (0, size),
        '+' => (size, u64::MAX),
        _ => (size, size.saturating_add(unit - 1)),
    })
}

/// The seconds in `1w 2d 3h 4m 5s`, cut to a whole number of its smallest unit. A bare number is days.
fn age(text: &str) -> Option<f64> {
    const UNITS: [(char, f64); 5] = [('w', 604_800.0), ('d', 86_400.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)];
    let (mut seconds, mut smallest) = (0.0, None::<f64>);
    for part in text.to_lowercase().replace(' ', "").split_inclusive(char::is_alphabetic) {
        let united = UNITS.iter().find_map(|(letter, unit)| Some((part.strip_suffix(*letter)?, *unit)));
        let (count, unit) = united.unwrap_or((part, 86_400.0));
        seconds += count.parse().ok().filter(|count: &f64| count.is_sign_positive())? * unit;
        smallest = Some(smallest.map_or(unit, |known| known.min(unit)));
    }
    smallest.map(|unit| (seconds / unit).floor() * unit)
}

impl Search {
    /// The error is in Salt's words.
    fn read(host: &Observer, options: &Map) -> Result<Self, String> {
        let mut search = Self::default();
        for (key, value) in options {
            let (key, text) = (key.to_string(), value.to_string());
            let depth = || text.parse().map_err(|_| format!("invalid {key}: \"{text}\""));
            match &*key {
                "mindepth" => search.min_depth = depth()?,
                "maxdepth" if value.is_null() => {}
                "maxdepth" => search.max_depth = Some(depth()?),
                "test" => search.is_dry = value.is_truthy(),
                _ if key.starts_with('_') => {}
                _ if !value.is_truthy() && *value != Value::Int(0) => {
                    return Err(format!("missing value for \"{key}\" option"));
                }
                _ => search.take(host, &key, &text)?,
            }
        }
        if search.facts.is_empty() && search.command.is_none() && !search.deletes {
            search.facts.push("path".into());
        }
        search.tests.sort_by_key(|test| matches!(test, Test::Content(_)));
        Ok(search)
    }

    fn take(&mut self, host: &Observer, key: &str, text: &str) -> Result<(), String> {
        let regex = |pattern: &str| {
            let flags = if key.starts_with('i') { "(?i)" } else { "" };
            Regex::new(&format!("{flags}{pattern}")).map_err(|_| format!("invalid regular expression: \"{text}\""))
        };
        let ids = |kind: &str, find: fn(&Observer, &Value) -> Option<u32>| {
            let id = |name: &str| name.parse().ok().or_else(|| find(host, &name.into()));
            words(text)
                .map(|name| id(name).ok_or_else(|| format!("no such {kind} \"{name}\"")))
                .collect::<Result<_, _>>()
        };
        let test = match key {
            "name" | "iname" => Test::Name(regex(&glob_pattern(text))?),
            "regex" | "iregex" => Test::Name(regex(text)?),
            "grep" => Test::Content(regex(&format!("(?m){text}"))?),
            "owner" => Test::Owner(ids("user", uid_of)?),
            "group" => Test::Group(ids("group", gid_of)?),
            "size" => {
                let (least, most) = size_range(text).ok_or_else(|| format!("invalid size: \"{text}\""))?;
                Test::Size(least, most)
            }
            "mtime" => {
                let span = age(text.trim().strip_prefix(['+', '-']).unwrap_or(text));
                let span = span.ok_or_else(|| format!("invalid time interval: '{text}'"))?;
                let moment = jiff::Timestamp::now().as_second() as f64 - span;
                if text.trim().starts_with('-') { Test::ChangedSince(moment) } else { Test::ChangedBefore(moment) }
            }
            "type" | "delete" => {
                self.deletes |= key == "delete";
                let letters: String = words(text).collect();
                let letters =
                    if key == "delete" && matches!(&*letters, "a" | "all") { "bcdpfls".into() } else { letters };
                match letters.chars().find(|letter| TYPES.iter().all(|(known, _)| known != letter)) {
                    Some(letter) => return Err(format!("invalid file type \"{letter}\"")),
                    None => Test::Type(letters),
                }
            }
            "print" => {
                self.facts = words(text).map(Into::into).collect();
                let unknown = self.facts.iter().find(|fact| !FACTS.contains(&fact.as_str()));
                return unknown
                    .map_or(Ok(()), |fact| Err(format!("cannot print \"{fact}\", only {}", FACTS.join(", "))));
            }
            "exec" => {
                let words = shlex::split(text).filter(|words| !words.is_empty());
                self.command = Some((text.into(), words.ok_or_else(|| format!("invalid command: \"{text}\""))?));
                return Ok(());
            }
            _ => return Err(format!("invalid option \"{key}\"")),
        };
        self.tests.push(test);
        Ok(())
    }

    fn run(&self, host: &Host, top: &Path, found: &mut Vec<Value>) -> Result<()> {
        let mut pending = Vec::from_iter(host.info(top, false)?.map(|info| (top.to_owned(), info, 0)));
        while let Some((path, own, depth)) = pending.pop() {
            refuse_if_stopped()?;
            // A link is judged by what it leads to, but only one at the top is entered.
            let target = own.is_symlink().then(|| host.info(&path, true).ok().flatten()).flatten();
            let info = target.as_ref().unwrap_or(&own);
            if depth >= self.min_depth && self.admits(host, &path, info)? {
                self.act(host, &path, info, found)?;
            }
            if info.is_dir() && (depth == 0 || own.is_dir()) && self.max_depth.is_none_or(|most| depth < most) {
                let children = host.children(&path).unwrap_or_default();
                pending.extend(children.into_iter().map(|(path, info)| (path, info, depth + 1)));
            }
        }
        Ok(())
    }

    fn admits(&self, host: &Observer, path: &Path, info: &Metadata) -> Result<bool> {
        for test in &self.tests {
            let passes = match test {
                Test::Name(regex) => regex.matches_start(basename(&text(path)))?,
                Test::Type(letters) => letters.contains(type_letter(info)),
                Test::Owner(ids) => ids.contains(&info.uid()),
                Test::Group(ids) => ids.contains(&info.gid()),
                Test::Size(least, most) => (*least..=*most).contains(&info.len()),
                Test::ChangedSince(moment) => info.mtime() as f64 >= *moment,
                Test::ChangedBefore(moment) => info.mtime() as f64 <= *moment,
                Test::Content(regex) => info.is_file() && holds(host, path, regex)?,
            };
            if !passes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn act(&self, host: &Host, path: &Path, info: &Metadata, found: &mut Vec<Value>) -> Result<()> {
        let facts = self.facts.iter().map(|name| fact(host, path, info, name)).collect::<Result<Vec<_>>>()?;
        found.extend(if facts.len() > 1 { vec![facts.into()] } else { facts });
        if let Some((line, words)) = &self.command {
            let shown = text(path);
            let reply = (!self.is_dry).then(|| host.perform(command_for(words, path)));
            found.push(Value::Str(match reply.transpose() {
                Ok(reply) => {
                    format!("{}:\n{}\n", line.replace("{}", &shown), reply.map(|it| it.stdout).unwrap_or_default())
                }
                Err(_) => format!("{shown}: Failed"),
            }));
        }
        if self.deletes && (self.is_dry || host.remove(path)?) {
            found.push(text(path).into());
        }
        Ok(())
    }
}

/// Salt's wildcards: `?` is at most one character, and brackets are a regular expression's.
fn glob_pattern(glob: &str) -> String {
    let translate = |c: char| match c {
        '*' => "(?s:.*)".into(),
        '?' => "(?s:.?)".into(),
        '.' | '+' | '$' | '{' | '}' => format!("\\{c}"),
        other => String::from(other),
    };
    glob.chars().map(translate).collect::<String>() + "$"
}

/// The path goes in after the command is split, so it stays one word.
fn command_for(words: &[String], path: &Path) -> Tool {
    let path = Path::new(if text(path).starts_with('-') { "." } else { "" }).join(path);
    let fill = |word: &String| word.split("{}").map(std::ffi::OsStr::new).collect::<Vec<_>>().join(path.as_os_str());
    Tool::new(fill(&words[0])).args(words[1..].iter().map(fill))
}

/// A file is searched in pieces that end with a line, so its size does not matter.
fn holds(host: &Observer, path: &Path, regex: &Regex) -> Result<bool> {
    const PIECE: u64 = 1 << 20;
    let Ok(mut file) = host.open_regular(path).map(BufReader::new) else { return Ok(false) };
    loop {
        let mut piece = Vec::new();
        let read = file.by_ref().take(PIECE).read_to_end(&mut piece);
        if read.and_then(|_| file.by_ref().take(PIECE).read_until(b'\n', &mut piece)).is_err() || piece.is_empty() {
            return Ok(false);
        }
        if regex.occurs_in(&String::from_utf8_lossy(&piece))? {
            return Ok(true);
        }
    }
}

fn fact(host: &Observer, path: &Path, info: &Metadata, name: &str) -> Result<Value> {
    Ok(match name {
        "group" => group_name(host, info.gid()),
        "md5" if info.is_file() => checksum::of_file(host, path, "md5")?.into(),
        "md5" => "".into(),
        "mode" => (info.mode() & 0o777).into(),
        "mtime" => info.mtime().into(),
        "name" => basename(&text(path)).into(),
        "size" => info.len().into(),
        "type" => type_letter(info).to_string().into(),
        "user" => user_name(host, info.uid()),
        _ => text(path).into(),
    })
}

fn find(args: Find, cx: &Ctx) -> Result<Value> {
    let mut options = args.kwargs.into_map();
    for word in &args.args.0 {
        match word.as_str() {
            "delete" => options.insert("delete".into(), "f".into()),
            "print" => options.insert("print".into(), "path".into()),
            // Salt passes over it, and so would delete what it was meant to spare.
            _ => {
                return Err(Error::invocation(format!("'{word}' is no option")).hint("write tests as name='*.log'"));
            }
        };
    }
    let search = match Search::read(cx.host(), &options) {
        Ok(search) => search,
        Err(why) => {
            if cx.is_called_directly() {
                cx.set_retcode(1);
            }
            return Ok(format!("error: {why}").into());
        }
    };
    if (search.deletes || search.command.is_some()) && !search.is_dry {
        cx.withhold("file.find with delete or exec")?;
    }
    let mut found = Vec::new();
    for top in expand_glob(cx.host(), "", &args.path.0) {
        search.run(cx.host(), top.as_ref(), &mut found)?;
    }
    found.sort_by(in_order);
    Ok(found.into())
}

fn in_order(a: &Value, b: &Value) -> std::cmp::Ordering {
    match (a.as_list(), b.as_list()) {
        (Some(a), Some(b)) => {
            a.iter().zip(b).map(|(a, b)| python::order(a, b)).find(|it| it.is_ne()).unwrap_or(a.len().cmp(&b.len()))
        }
        (None, None) => python::order(a, b),
        (a, b) => a.is_some().cmp(&b.is_some()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn reads_sizes_and_ages() {
        let sizes = ["2k", "+1.5M", "-10", "k", "--1"].map(size_range);
        assert_eq!(sizes, [Some((2048, 3071)), Some((3 << 19, u64::MAX)), Some((0, 10)), None, None]);
        let ages = ["2", "1w 1h", "1.9d", "", "3y", "-1d"].map(age);
        assert_eq!(ages, [Some(172_800.0), Some(608_400.0), Some(86_400.0), None, None, None]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn no_text_gives_an_empty_range_or_a_negative_age(text in any_text()) {
            prop_assert!(size_range(&text).is_none_or(|(least, most)| least <= most));
            prop_assert!(age(&text).is_none_or(|seconds| seconds >= 0.0));
        }
    }
}
