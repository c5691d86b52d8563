//! Paths as text, by the rules of Python's `os.path`.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::path::Path;

use crate::base::pattern::glob_matches;
use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, FromArgument, Rest, functions};
use crate::host::Observer;

/// A path argument, with `~` and `~user` expanded. It prints as it was written.
#[derive(Clone)]
pub struct Name(pub String);

impl FromArgument for Name {
    const KIND: &'static str = "path";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let path = String::from_argument(value, spelling)?;
        let Some(rest) = path.strip_prefix('~') else { return Ok(Self(path)) };
        let ((user, below), host) = (rest.split_at(rest.find('/').unwrap_or(rest.len())), Observer);
        let home = match user {
            "" => host.variable("HOME").map(Into::into).or_else(|| Some(host.user_by_id(host.own_ids().0)?.home)),
            user => host.user(user).map(|user| user.home),
        };
        let expanded = home.map(|home| format!("{}{below}", home.to_string_lossy().trim_end_matches('/')));
        Ok(Self(expanded.map_or(path, |path| if path.is_empty() { "/".into() } else { path })))
    }
}

impl Name {
    pub fn absolute(&self, refusal: &str) -> Result<&Path> {
        if self.is_absolute() { Ok(self) } else { Err(Error::invocation(refusal)) }
    }

    /// The absolute path of a directory that exists.
    pub fn folder(&self, host: &Observer, if_relative: &str) -> Result<&Path> {
        let folder = Some(self.absolute(if_relative)?).filter(|path| host.is_dir(path));
        folder.ok_or_else(|| Error::invocation(format!("A valid directory was not specified: {self}")))
    }
}

impl Deref for Name {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn dirname(path: &str) -> &str {
    let head = &path[..path.len() - basename(path).len()];
    Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head)
}

pub fn join(folder: &str, name: &str) -> String {
    match () {
        () if name.starts_with('/') || folder.is_empty() => name.into(),
        () if folder.ends_with('/') => format!("{folder}{name}"),
        () => format!("{folder}/{name}"),
    }
}

pub fn normpath(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut steps = Vec::new();
    for step in path.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if step != ".." || (root.is_empty() && steps.last().is_none_or(|last| *last == "..")) {
            steps.push(step);
        } else {
            steps.pop();
        }
    }
    if root.is_empty() && steps.is_empty() { ".".into() } else { format!("{root}{}", steps.join("/")) }
}

/// The paths that match a glob, as a shell finds them. One that is not absolute starts at `folder`, which may be empty.
pub fn expand_glob(host: &Observer, folder: &str, pattern: &str) -> Vec<String> {
    let mut found = vec![if pattern.starts_with('/') { String::new() } else { join(folder, "") }];
    for step in pattern.split_inclusive('/') {
        let (glob, slash) = step.split_at(step.trim_end_matches('/').len());
        let below = |folder: &String| {
            let mut names = vec![glob.to_owned()];
            if glob.contains(['*', '?', '[']) {
                names = host.list(if folder.is_empty() { "." } else { folder });
                names.retain(|name| (glob.starts_with('.') || !name.starts_with('.')) && glob_matches(glob, name));
            }
            names.iter().map(|name| format!("{folder}{name}{slash}")).collect::<Vec<_>>()
        };
        found = found.iter().flat_map(below).collect();
    }
    found.retain(|path| host.info(Path::new(path), false).is_ok_and(|info| info.is_some()));
    found
}

functions! {
    /// Return the last part of a path.
    pub struct Basename as "file.basename", Reads => file_basename {
        /// The path, which need not exist.
        path: String,
    }

    /// Return a path without its last part.
    pub struct Dirname as "file.dirname", Reads => file_dirname {
        /// The path, which need not exist.
        path: String,
    }

    /// Join the parts of a path. An absolute part drops those before it.
    pub struct Join as "file.join", Reads => file_join {
        /// The parts.
        args: Rest<String>,
    }

    /// Return a path without `.`, `..` and doubled slashes.
    pub struct Normpath as "file.normpath", Reads => file_normpath {
        /// The path, which need not exist.
        path: String,
    }

    /// Return `..`.
    pub struct Pardir as "file.pardir", Reads => pardir {}
}

fn file_basename(args: Basename, _: &Ctx) -> Result<String> {
    Ok(basename(&args.path).into())
}

fn file_dirname(args: Dirname, _: &Ctx) -> Result<String> {
    Ok(dirname(&args.path).into())
}

fn file_join(args: Join, _: &Ctx) -> Result<String> {
    let joined = args.args.0.into_iter().reduce(|folder, name| join(&folder, &name));
    joined.ok_or_else(|| Error::invocation("file.join needs at least one part of a path"))
}

fn file_normpath(args: Normpath, _: &Ctx) -> Result<String> {
    Ok(normpath(&args.path))
}

fn pardir(_: Pardir, _: &Ctx) -> Result<&'static str> {
    Ok("..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_and_tidies_as_python() {
        for (path, folder, name, tidy) in [
            ("", "", "", "."),
            ("/", "/", "", "/"),
            ("//a", "//", "a", "//a"),
            ("///a//b/", "///a//b", "", "/a/b"),
            ("/../a/./b/..", "/../a/./b", "..", "/a"),
            ("../a/../../b", "../a/../..", "b", "../../b"),
            ("a//b", "a", "b", "a/b"),
        ] {
            assert_eq!((dirname(path), basename(path), &*normpath(path)), (folder, name, tidy), "{path}");
        }
    }
}
