//! The policy's labels for files and ports.

use super::system::listing;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Probe, args};
use crate::host::{Host, Reply, Tool};
use crate::modules::common::{Given, named};

pub fn file_type(letter: &str) -> Result<&'static str> {
    Ok(match letter {
        "a" => "all files",
        "f" => "regular file",
        "d" => "directory",
        "c" => "character device",
        "b" => "block device",
        "s" => "socket",
        "l" => "symbolic link",
        "p" => "named pipe",
        _ => return Err(Error::execution(format!("'{letter}' is no file type")).hint("use one of: a f d c b s l p")),
    })
}

fn context(text: &str) -> Map {
    let parts = if text == "<<None>>" { "::<<none>>:" } else { text };
    named("sel_user sel_role sel_type sel_level", parts.splitn(4, ':'))
}

fn file_rule(line: &str, pattern: &str) -> Option<Map> {
    let (kind, label) = line.strip_prefix(pattern)?.strip_prefix(' ')?.trim().rsplit_once(' ')?;
    let mut rule = map! { "filespec" => pattern, "filetype" => kind.trim() };
    rule.extend(context(label));
    (kind.trim() != "=").then_some(rule)
}

args! {
    pub struct Owner {
        /// The SELinux user.
        pub sel_user: Given<String> = None,
        /// The MLS range.
        pub sel_level: Given<String> = None,
    }

    pub struct Port {
        /// `tcp` or `udp`, unless the name has it.
        pub protocol: Given<String> = None,
        /// The port or range, unless the name has it.
        pub port: Given<String> = None,
    }
}

pub struct FileRule<'a> {
    pub pattern: &'a str,
    pub letter: Option<&'a str>,
    pub sel_type: Option<&'a str>,
    pub owner: Option<&'a Owner>,
}

impl FileRule<'_> {
    fn user_and_level(&self) -> [Option<&str>; 2] {
        self.owner.map_or([None; 2], |owner| [owner.sel_user.0.as_deref(), owner.sel_level.0.as_deref()])
    }

    pub fn find(&self, probe: &Probe) -> Result<Option<Map>> {
        let ([user, level], kind) = (self.user_and_level(), self.letter.map(file_type).transpose()?);
        let wanted = [("filetype", kind), ("sel_type", self.sel_type), ("sel_user", user), ("sel_level", level)];
        let suits = |rule: &Map| {
            wanted.iter().all(|(key, value)| value.is_none() || rule.get(*key).and_then(Value::as_str) == *value)
        };
        Ok(listing(probe, "fcontext --list")?.lines().filter_map(|line| file_rule(line, self.pattern)).find(suits))
    }

    /// `--modify` if the policy has this pattern for this kind of file, with whatever label.
    pub fn adding(&self, probe: &Probe) -> Result<&'static str> {
        let any = Self { letter: self.letter.or(Some("a")), sel_type: None, owner: None, ..*self };
        Ok(if any.find(probe)?.is_some() { "--modify" } else { "--add" })
    }

    pub fn change(&self, host: &Host, action: &str) -> Result<Reply> {
        let [user, level] = self.user_and_level();
        let semanage = Tool::new("semanage").args(["fcontext", action]).option("--ftype", self.letter);
        let semanage = semanage.option("--type", self.sel_type).option("--seuser", user).option("--range", level);
        host.perform(semanage.operands([self.pattern]))
    }
}

/// By file, the parts of its label that restorecon has changed.
pub fn relabelled(printed: &str) -> Map {
    let change = |line: &str| {
        let (line, [from, to]) = match line.strip_prefix("Relabeled ") {
            Some(line) => (line, [" from ", " to "]),
            None => (line.split_once("restorecon reset ")?.1, [" context ", "->"]),
        };
        let (path, labels) = line.rsplit_once(from)?;
        let (old, new) = labels.split_once(to).map(|(old, new)| (context(old), context(new)))?;
        let unlike = |one: &Map, other: &Map| -> Map {
            one.clone().into_iter().filter(|(key, value)| other.get(key) != Some(value)).collect()
        };
        Some((path.into(), map! { "old" => unlike(&old, &new), "new" => unlike(&new, &old) }.into()))
    };
    printed.lines().filter_map(change).collect()
}

impl Port {
    fn parts<'a>(&'a self, name: &'a str) -> Result<(&'a str, &'a str)> {
        let is_valid = |(protocol, port): &(&str, &str)| {
            ["tcp", "udp", "sctp", "dccp"].contains(protocol) && port.splitn(2, '-').all(|it| it.parse::<u16>().is_ok())
        };
        let given = self.protocol.0.as_deref().zip(self.port.0.as_deref());
        name.split_once('/').filter(is_valid).or(given.filter(is_valid)).ok_or_else(|| {
            Error::execution(format!("'{name}' names no port")).hint("write it as tcp/8080, or give protocol and port")
        })
    }

    pub fn find(&self, probe: &Probe, name: &str, sel_type: Option<&str>) -> Result<Option<Map>> {
        let (protocol, port) = self.parts(name)?;
        let find = |words, sel_type: Option<&str>| {
            let rule = |line: &str| {
                let (label, rest) = line.split_once(' ')?;
                let ports = rest.trim_start().strip_prefix(protocol)?.trim();
                (ports.split(", ").any(|it| it == port) && sel_type.is_none_or(|it| it == label))
                    .then(|| named("sel_type protocol port", [label, protocol, ports]))
            };
            Ok::<_, Error>(listing(probe, words)?.lines().find_map(rule))
        };
        // The whole list still has the policy's own label for a port that has been given another.
        let local = find("port --list --locallist", None)?.and_then(|rule| Some(rule.get("sel_type")?.to_string()));
        match (local.as_deref(), sel_type) {
            (Some(local), Some(wanted)) if local != wanted => Ok(None),
            (local, wanted) => find("port --list", local.or(wanted)),
        }
    }

    pub fn change(&self, host: &Host, action: &str, name: &str, [label, range]: [Option<&str>; 2]) -> Result<Reply> {
        let (protocol, port) = self.parts(name)?;
        let semanage = Tool::new("semanage").args(["port", action, "--proto", protocol]);
        host.perform(semanage.option("--type", label).option("--range", range).args([port]))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_rule_is_found_by_its_whole_pattern(pattern in r"/[a-c/.*()?\\é]{0,60}") {
            let line = format!("{pattern:50} {:18} u:r:t:s0:c1 ", "regular file");
            let expected = [&pattern, "regular file", "u", "r", "t", "s0:c1"];
            prop_assert_eq!(file_rule(&line, &pattern), Some(named("filespec filetype sel_user sel_role sel_type sel_level", expected)));
            prop_assert_eq!(file_rule(&line.replacen(' ', "a ", 1), &pattern), None);
            prop_assert_eq!(file_rule(&format!("{pattern} = /run"), &pattern), None);
        }

        #[test]
        fn any_relabelled_path_is_read_back(path in "/( from | to |[a-c é]){0,6}") {
            let change = map! { "old" => map! { "sel_type" => "a" }, "new" => map! { "sel_type" => "b" } };
            let expected = map! { &path => change };
            prop_assert_eq!(&relabelled(&format!("Relabeled {path} from u:r:a:s0 to u:r:b:s0")), &expected);
            prop_assert_eq!(&relabelled(&format!("restorecon reset {path} context u:r:a:s0->u:r:b:s0")), &expected);
        }
    }
}
