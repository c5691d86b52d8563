//! rsync, and what it prints.

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, map};
use crate::engine::{Ctx, OneOrMany, args};
use crate::host::files::ScratchFolder;
use crate::host::{Reply, Tool};
use crate::modules::common::Given;

/// The first letter of an itemised line, which has eleven and a space before the name.
const ITEM_KINDS: [char; 6] = ['<', '>', 'c', 'h', '.', '*'];

args! {
    pub struct Transfer {
        /// Remove what the source lacks.
        delete: bool = false,
        /// Let a file replace a folder that is not empty.
        pub force: bool = false,
        /// Leave files that are newer than the source's.
        update: bool = false,
        /// The file with the daemon's password.
        passwordfile: Given<String> = None,
        /// Patterns to leave out.
        exclude: OneOrMany<String> = None,
        /// A file of such patterns.
        excludefrom: Given<String> = None,
        /// Only say what would be done.
        pub dryrun: bool = false,
        /// The remote shell.
        rsh: Given<String> = None,
        /// Further options for rsync.
        additional_opts: OneOrMany<String> = None,
    }
}

impl Transfer {
    pub fn run(&self, cx: &Ctx, source: &str, destination: &str, is_dry_run: bool) -> Result<Reply> {
        // Only an itemised list has the files whose mode or owner alone differs.
        let mut rsync = Tool::new("rsync")
            .args(["-avz", "--out-format=%i %n"])
            .flag("--delete", self.delete)
            .flag("--force", self.force);
        rsync = rsync
            .flag("--update", self.update)
            .option("--rsh", self.rsh.0.as_ref())
            .flag("--dry-run", is_dry_run || self.dryrun);
        rsync = rsync
            .option("--password-file", self.passwordfile.0.as_ref())
            .option("--exclude-from", self.excludefrom.0.as_ref());
        rsync = rsync.args(self.exclude.0.iter().map(|pattern| format!("--exclude={pattern}")));
        let folder = source.starts_with("salt://").then(|| ScratchFolder::new(true)).transpose()?;
        let copy = folder.as_ref().map(|folder| fetch(cx, source, &folder.path().display().to_string())).transpose()?;
        // A fresh copy's times and owner say nothing.
        rsync = rsync
            .args(copy.iter().flat_map(|_| ["--checksum", "--no-times", "--no-owner", "--no-group", "--no-perms"]));
        cx.host().perform(
            rsync.args(&self.additional_opts.0).args(["--"]).operands([copy.as_deref().unwrap_or(source), destination]),
        )
    }
}

/// Returns the copy's path, which for a folder means its content.
fn fetch(cx: &Ctx, source: &str, folder: &str) -> Result<String> {
    let name = source.split('?').next().unwrap_or(source).trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let get =
        |function, place: &str| cx.call(function, vec![Argument::positional(source), Argument::positional(place)]);
    let path = format!("{folder}/{name}");
    if get("cp.get_dir", folder)?.is_truthy() && cx.host().is_dir(path.as_ref()) {
        return Ok(path + "/");
    }
    Some(get("cp.get_file", &path)?)
        .filter(|it| it.is_truthy())
        .map(|_| path)
        .ok_or_else(|| Error::execution(format!("{source} does not exist")))
}

pub fn summary(printed: &str) -> String {
    let lines = printed.trim_end().rsplit("\n\n").next().unwrap_or_default().replace("  ", "\n");
    lines.lines().filter(|line| !line.is_empty()).map(|line| format!("- {line}")).collect::<Vec<_>>().join("\n")
}

/// Empty if nothing was copied or deleted.
pub fn changes(printed: &str) -> Map {
    let lines = printed.split("\n\n").next().unwrap_or_default().lines().filter(|line| line.starts_with(ITEM_KINDS));
    let mut lines: Vec<_> =
        lines.filter_map(|line| line.split_at_checked(12)).filter(|it| it.0.ends_with(' ')).collect();
    lines.sort_by_key(|(_, name)| *name);
    let listed = |names: Vec<&str>| if names.is_empty() { "N/A".into() } else { names.join("\n") };
    let names =
        |are_deleted| lines.iter().filter(move |it| it.0.starts_with('*') == are_deleted).map(|it| it.1).collect();
    let (copied, deleted) = (names(false), names(true));
    if lines.is_empty() {
        Map::new()
    } else {
        map! { "copied" => listed(copied), "deleted" => listed(deleted) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mode_is_a_change() {
        let printed = "sending incremental file list\ncreated directory /a\n*deleting   b c\n.f...p..... d\n\nsent 1";
        assert_eq!(changes(printed), map! { "copied" => "d", "deleted" => "b c" });
    }
}
