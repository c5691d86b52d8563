//! The old contents that `backup: minion` keeps.

use std::path::{Path, PathBuf};

use jiff::civil::DateTime;

use super::paths::{Name, basename, dirname, text};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions};
use crate::host::{Follow, Ownership};

/// The length of a stamp such as `_Fri_Dec_25_08:00:00_000000_2026`.
const STAMP_LENGTH: usize = 32;

functions! {
    pub struct Listing {
        /// The file.
        path: Name,
        /// Only this many of the newest.
        limit: Option<u32> = None,
    }

    pub struct Choice {
        /// The file.
        path: Name,
        /// The backup's number in `file.list_backups`.
        backup_id: String,
    }

    /// Return the time, size and place of a file's backups, numbered from the newest.
    pub struct List as "file.list_backups" | "file.list_backup", Reads => list { listing: Listing }

    /// The same for each file of a directory, whose path must end with a slash.
    pub struct ListFolder as "file.list_backups_dir", Reads => list_folder { listing: Listing }

    /// Give a file the content of a backup, after backing up the present one.
    pub struct Restore as "file.restore_backup" => restore { choice: Choice }

    /// Remove one of a file's backups.
    pub struct Delete as "file.delete_backup" | "file.remove_backup" => delete { choice: Choice }
}

struct Backup {
    /// The name of the original.
    of: String,
    time: DateTime,
    size: u64,
    path: PathBuf,
}

fn list(args: List, cx: &Ctx) -> Result<Map> {
    Ok(args.listing.describe(&backups_of(cx, &args.listing.path)?))
}

fn list_folder(args: ListFolder, cx: &Ctx) -> Result<Map> {
    let all = backups_in(cx, &cx.host().real_path(dirname(&args.listing.path.0).as_ref()))?;
    let by_file = all.chunk_by(|a, b| a.of == b.of);
    Ok(by_file.map(|same| ((&same[0].of).into(), args.listing.describe(same).into())).collect::<Map>())
}

fn restore(args: Restore, cx: &Ctx) -> Result<Map> {
    Ok(args.choice.answer(cx, &|backup| {
        let (host, path) = (cx.host(), &args.choice.path);
        let now = host.info(path, true)?;
        keep(cx, path)?;
        host.copy_file(backup, path, Follow::Trusted, now.as_ref().map(Ownership::of).unwrap_or_default())?;
        Ok(format!("Successfully restored {} to {path}", backup.display()))
    }))
}

fn delete(args: Delete, cx: &Ctx) -> Result<Map> {
    Ok(args
        .choice
        .answer(cx, &|backup| cx.host().remove(backup).map(|_| format!("Successfully removed {}", backup.display()))))
}

fn cache(cx: &Ctx) -> PathBuf {
    match (cx.opts.get("cachedir").and_then(Value::as_str), cx.host().variable("HOME")) {
        (Some(folder), _) => PathBuf::from(folder),
        (None, Some(home)) if cx.host().own_ids().0 != 0 => Path::new(&home).join(".cache/natron"),
        (None, _) => "/var/cache/salt/minion".into(),
    }
}

/// Copies a file's present content, if it has one.
pub fn keep(cx: &Ctx, path: &Path) -> Result<()> {
    let (host, cache) = (cx.host(), cache(cx));
    if !host.is_file(path) {
        return Ok(());
    }
    // A copy is no longer guarded by the directories above its original.
    let root = cache.join("file_backup");
    host.make_folders(&cache, Follow::Folders, Ownership::default())?;
    host.make_folders(&root, Follow::Folders, Ownership { mode: Some(0o700), ..Ownership::default() })?;
    let original = host.real_path(path);
    let stamp = jiff::ZonedDateTime::now().strftime("%a_%b_%d_%H:%M:%S_%6f_%Y").to_string();
    let copy = PathBuf::from(format!("{}{}_{stamp}", text(&root), text(&original)));
    host.make_folders(copy.parent().unwrap_or(&root), Follow::Folders, Ownership::default())?;
    host.copy_file(&original, &copy, Follow::Folders, Ownership::default())
}

/// Those of a directory's files: by file, and the newest first.
fn backups_in(cx: &Ctx, folder: &Path) -> Result<Vec<Backup>> {
    let folder = cache(cx).join("file_backup").join(folder.strip_prefix("/").unwrap_or(folder));
    let files = if cx.host().is_dir(&folder) { cx.host().children(&folder)? } else { Vec::new() };
    let describe = |(path, info): (PathBuf, std::fs::Metadata)| {
        let name = path.file_name()?.to_str().filter(|_| info.is_file())?;
        let (of, stamp) = name.split_at_checked(name.len().checked_sub(STAMP_LENGTH)?)?;
        let time = DateTime::strptime("_%a_%b_%d_%H:%M:%S_%f_%Y", stamp).ok()?;
        Some(Backup { of: of.into(), time, size: info.len(), path: path.clone() })
    };
    let mut all: Vec<_> = files.into_iter().filter_map(describe).collect();
    all.sort_by(|a, b| a.of.cmp(&b.of).then(b.time.cmp(&a.time)));
    Ok(all)
}

fn backups_of(cx: &Ctx, path: &Path) -> Result<Vec<Backup>> {
    let original = text(&cx.host().real_path(path));
    let mut all = backups_in(cx, dirname(&original).as_ref())?;
    all.retain(|backup| backup.of == basename(&original));
    Ok(all)
}

impl Listing {
    fn describe(&self, backups: &[Backup]) -> Map {
        let entry = |(number, backup): (usize, &Backup)| {
            let time = backup.time.strftime("%a %b %d %Y %H:%M:%S.%6f").to_string();
            (
                number.into(),
                map! { "Backup Time" => time, "Size" => backup.size, "Location" => text(&backup.path) }.into(),
            )
        };
        backups.iter().take(self.limit.map_or(usize::MAX, |most| most as usize)).enumerate().map(entry).collect()
    }
}

impl Choice {
    /// `act` gets the backup's path, and returns the comment.
    fn answer(&self, cx: &Ctx, act: &dyn Fn(&Path) -> Result<String>) -> Map {
        let Self { path, backup_id } = self;
        let outcome = backups_of(cx, path).and_then(|all| {
            let number: usize =
                backup_id.parse().map_err(|_| Error::execution(format!("Invalid backup_id '{backup_id}'")))?;
            let missing = || Error::execution(format!("backup_id '{backup_id}' does not exist for {path}"));
            act(&all.get(number).ok_or_else(missing)?.path)
        });
        map! { "result" => outcome.is_ok(), "comment" => outcome.unwrap_or_else(|error| error.to_string()) }
    }
}
