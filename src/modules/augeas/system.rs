//! Scripts for augtool.

use crate::base::{Error, Map, Result, Value};
use crate::host::{Host, Observer, Reply, Tool};

const SAVED: &str = "/augeas/events/saved";

#[derive(Default)]
pub struct Session<'a> {
    /// The path that others are below, such as `/files/etc/hosts`.
    pub context: Option<&'a str>,
    pub lens: Option<&'a str>,
    /// Folders of further lenses.
    pub load_path: Vec<String>,
}

pub fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// The lines that `print` gives: a path, and perhaps its value.
fn nodes(printed: &str) -> Map {
    let node = |line: &str| match line.split_once(" = \"") {
        Some((path, value)) => (path.into(), unescaped(value.strip_suffix('"').unwrap_or(value)).into()),
        None => (line.into(), Value::Null),
    };
    printed.lines().filter(|line| line.starts_with('/')).map(node).collect()
}

fn unescaped(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let (byte, after) = match (first, after) {
            (b'\\', [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..]) => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, after)
            }
            (b'\\', [letter, after @ ..]) => {
                (b"abtnvfr".iter().position(|it| it == letter).map_or(*letter, |at| at as u8 + 7), after)
            }
            _ => (*first, after),
        };
        bytes.push(byte);
        rest = after;
    }
    crate::base::text::lossy(bytes)
}

/// augtool starts an empty history in the user's home, and no option or variable stops it.
fn without_history<T>(run: impl FnOnce() -> T) -> T {
    let folder = Observer.user_by_id(Observer.own_ids().0).map(|user| user.home.join(".augeas"));
    let new_folder = folder.filter(|folder| folder.symlink_metadata().is_err());
    let outcome = run();
    if let Some(folder) = new_folder {
        let _ = std::fs::remove_file(folder.join("history"));
        let _ = std::fs::remove_dir(folder);
    }
    outcome
}

/// It goes on after a command has failed, so its status does not tell.
fn checked(run: impl FnOnce() -> Result<Reply>) -> Result<String> {
    let reply = without_history(run)?;
    let has_failed = !reply.succeeded() || reply.stderr.contains("error") || reply.stdout.contains("Saving failed");
    if has_failed {
        Err(Error::execution(format!("{}\n{}", reply.stderr.trim(), reply.stdout.trim()).trim()))
    } else {
        Ok(reply.stdout)
    }
}

impl Session<'_> {
    fn tool(&self, script: String) -> Tool {
        let tool = self.load_path.iter().fold(Tool::new("augtool"), |tool, folder| tool.args(["--include", folder]));
        let transform = self.lens.zip(self.context).map(|(lens, context)| {
            format!("{lens} incl {}", context.trim_start_matches("/files").trim_end_matches('/'))
        });
        tool.flag("--noautoload", transform.is_some()).option("--transform", transform).stdin(script)
    }

    fn path(&self, given: &str) -> String {
        quoted(&match self.context.filter(|context| !given.starts_with(context)) {
            Some(context) => format!("{}/{}", context.trim_end_matches('/'), given.trim_start_matches('/'))
                .trim_end_matches('/')
                .into(),
            None => given.to_owned(),
        })
    }

    /// One of Salt's commands in augtool's words.
    pub fn translate(&self, command: &str) -> Result<String> {
        let words = shlex::split(&command.replace('#', "\0")).unwrap_or_default();
        let words: Vec<_> = words.iter().map(|word| word.replace('\0', "#")).collect();
        Ok(match &words.iter().map(|word| &**word).collect::<Vec<_>>()[..] {
            ["set", path] => format!("clear {}", self.path(path)),
            ["set", path, value] => format!("set {} {}", self.path(path), quoted(value)),
            ["setm", base, below] => format!("clearm {} {}", self.path(base), quoted(below)),
            ["setm", base, below, value] => format!("setm {} {} {}", self.path(base), quoted(below), quoted(value)),
            ["mv" | "move", from, to] => format!("mv {} {}", self.path(from), self.path(to)),
            ["ins" | "insert", label, side @ ("before" | "after"), path] => {
                format!("ins {} {side} {}", quoted(label), self.path(path))
            }
            ["rm" | "remove", path] => format!("rm {}", self.path(path)),
            _ => {
                return Err(Error::execution(format!("Invalid formatted command: {command}"))
                    .hint("use set, setm, mv, ins or rm"));
            }
        })
    }

    /// The files that the commands would change. Nothing is written.
    pub fn rehearse(&self, commands: &[String]) -> Result<Vec<String>> {
        let script = format!(
            "set /augeas/save noop\n{}\nsave\nprint {SAVED}\nprint /augeas/files//error\n",
            commands.join("\n")
        );
        let mut files = Vec::new();
        for (node, value) in nodes(&checked(|| Observer.consult(self.tool(script)))?) {
            let node = node.to_string();
            files.extend(node.starts_with(SAVED).then(|| value.to_string().trim_start_matches("/files").to_owned()));
            // A file that its lens cannot read has an empty tree, in which there is nothing to remove.
            if let Some(file) = node.strip_prefix("/augeas/files").and_then(|rest| rest.strip_suffix("/error"))
                && commands.iter().any(|command| command.contains(&format!("\"/files{file}/")))
            {
                return Err(
                    Error::execution(format!("Augeas cannot read {file}: {value}")).hint("check it, and the lens")
                );
            }
        }
        Ok(files)
    }

    /// Nothing is saved if a command would fail.
    pub fn perform(&self, host: &Host, commands: &[String]) -> Result<String> {
        self.rehearse(commands)?;
        checked(|| host.perform(self.tool(format!("{}\nsave\n", commands.join("\n")))))
    }

    /// The matching nodes and all below them.
    pub fn tree(&self, path: &str) -> Result<Map> {
        Ok(nodes(&checked(|| Observer.consult(self.tool(format!("print {}\n", quoted(path)))))?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_value_comes_back(value in "[an\"\\\\\n =é]{0,8}") {
            prop_assert_eq!(&nodes(&format!("/a = {}\n/b\n", quoted(&value)))["/a"], &Value::from(value));
        }
    }
}
