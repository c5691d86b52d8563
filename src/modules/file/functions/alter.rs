//! Functions that make, change and remove whole files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use super::owner::{Mode, Owner, mode_text};
use super::paths::{Name, basename, dirname, normpath, text};
use super::tree;
use crate::base::text::os_error;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, FromArgument, Ignored, Keywords, Rest, Seconds, functions};
use crate::host::{Follow, Host, Ownership};

const NOT_ABSOLUTE: &str = "File path must be absolute.";

functions! {
    pub struct NewOwner {
        /// The path.
        path: Name,
        /// The user's name or id.
        user: Value,
        /// The group's name or id.
        group: Value,
    }

    pub struct FolderOwner {
        /// The owner of the new directories.
        user: Value = None,
        /// Their group.
        group: Value = None,
        /// Their mode.
        mode: Mode = None,
    }

    /// Set a path's mode, and return it.
    pub struct SetMode as "file.set_mode" => set_mode {
        /// The path.
        path: Name,
        /// Octal digits, such as `0644`.
        mode: Mode,
    }

    /// Set the owner and group of a path, or of what it points to.
    pub struct Chown as "file.chown" => chown { owner: NewOwner }

    /// Set the owner and group of a path, without following a link.
    pub struct Lchown as "file.lchown" => lchown { owner: NewOwner }

    /// Set a path's group.
    pub struct Chgrp as "file.chgrp" => chgrp {
        /// The path.
        path: Name,
        /// The group's name or id.
        group: Value,
    }

    /// Make a directory, and those above it.
    pub struct Mkdir as "file.mkdir" => mkdir {
        /// The directory.
        dir_path: Name,
        owner: FolderOwner,
    }

    /// Make the directories above a path. To make the last part too, end it with a slash.
    pub struct Makedirs as "file.makedirs" => makedirs {
        /// The path.
        path: Name,
        owner: FolderOwner,
    }

    /// Make a directory and those above it, all with one owner and mode.
    pub struct MakedirsPerms as "file.makedirs_perms" => makedirs_perms {
        /// The directory.
        name: Name,
        /// The owner.
        user: Value = None,
        /// The group.
        group: Value = None,
        /// The mode.
        mode: Mode = "0755",
    }

    /// Remove a file, a link, or a directory with all that it holds. Return whether there was one.
    ///
    /// Example:
    ///
    ///     natron ssh '*' file.remove /tmp/old.tar
    pub struct Remove as "file.remove" => remove {
        /// The path.
        path: Name,
        _force: Ignored = false,
    }

    /// Remove an empty directory.
    pub struct Rmdir as "file.rmdir" => rmdir {
        /// The directory.
        path: Name,
        /// First remove the empty directories in it.
        recurse: bool = false,
        /// Return what was removed, and the errors.
        verbose: bool = false,
        /// Remove only directories that have not changed for this many days.
        older_than: Option<u32> = None,
    }

    /// Make a symbolic link.
    pub struct Symlink as "file.symlink" => symlink {
        /// What it points to.
        src: String,
        /// The link.
        path: Name,
        /// Replace a file or link that is there.
        force: bool = false,
        /// The same: a link is always replaced in one step.
        atomic: bool = false,
        _follow_symlinks: Ignored = true,
    }

    /// Give a file another name as well: a hard link.
    pub struct Link as "file.link" => link {
        /// The file.
        src: Name,
        /// The new name.
        path: Name,
    }

    /// Copy a file or directory, with its owner and mode.
    pub struct Copy as "file.copy" => copy {
        /// The original.
        src: Name,
        /// The copy.
        dst: Name,
        /// Needed for a directory.
        recurse: bool = false,
        /// First remove the directory at `dst`.
        remove_existing: bool = false,
    }

    /// Move a file or directory, to another file system too.
    pub struct Move as "file.move" => file_move {
        /// What to move.
        src: Name,
        /// Its new path, or a directory to move it into.
        dst: Name,
        /// Only rename, as `file.rename` does.
        disallow_copy_and_unlink: bool = false,
    }

    /// Rename a file or directory.
    pub struct Rename as "file.rename" => rename {
        /// The old path.
        src: Name,
        /// The new path.
        dst: Name,
    }

    /// Make an empty file, or set the times of one that exists.
    pub struct Touch as "file.touch" => touch {
        /// The path.
        pub name: Name,
        /// The time of last access, in seconds since 1970; now unless given.
        pub atime: Option<FileTime> = None,
        /// The time of last change.
        pub mtime: Option<FileTime> = None,
    }

    /// Replace a file's content with some lines.
    pub struct Write as "file.write" => write {
        /// The file.
        path: Name,
        /// The lines.
        lines: Rest<String>,
        /// `args` gives the lines as a list, which may hold `=`.
        kwargs: Keywords,
    }
}

impl NewOwner {
    /// As in Salt, a mistake is the answer, not an error.
    fn give(&self, cx: &Ctx, follow: bool) -> Result<Value> {
        let host = cx.host();
        let owner = Owner::new(host, &self.user, &self.group, None);
        let ([no_user, no_group], no_file) = (owner.unknown(), host.info(&self.path, false)?.is_none());
        let faults =
            [(no_user, "User does not exist\n"), (no_group, "Group does not exist\n"), (no_file, "File not found")];
        let faults: String = faults.iter().filter(|(is_so, _)| *is_so).map(|(_, fault)| *fault).collect();
        if !faults.is_empty() {
            return Ok(cx.failing(faults.into()));
        }
        let follow = if follow && host.exists(&*self.path) { Follow::Trusted } else { Follow::Folders };
        host.set_ownership(&self.path, follow, owner.ids).map(|()| Value::Null)
    }
}

impl FolderOwner {
    fn make(&self, cx: &Ctx, folder: &str) -> Result<()> {
        let host = cx.host();
        let owner = Owner::new(host, &self.user, &self.group, self.mode.bits);
        match owner.lack() {
            _ if host.is_dir(Path::new(folder)) => Ok(()),
            // An earlier state may yet add the user.
            Some(lack) if !cx.is_dry_run() => Err(Error::execution(lack.trim_end())),
            _ => {
                let path = Path::new(folder).to_owned();
                cx.make_unless_dry(folder.as_ref(), move |host| host.make_folders(&path, Follow::Folders, owner.ids))
            }
        }
    }
}

fn chown(args: Chown, cx: &Ctx) -> Result<Value> {
    args.owner.give(cx, true)
}

fn lchown(args: Lchown, cx: &Ctx) -> Result<Value> {
    args.owner.give(cx, false)
}

fn chgrp(args: Chgrp, cx: &Ctx) -> Result<Value> {
    NewOwner { path: args.path, user: Value::Null, group: args.group }.give(cx, true)
}

fn mkdir(args: Mkdir, cx: &Ctx) -> Result<bool> {
    args.owner.make(cx, &normpath(&args.dir_path.0)).map(|()| true)
}

fn makedirs_perms(args: MakedirsPerms, cx: &Ctx) -> Result<Value> {
    FolderOwner { user: args.user, group: args.group, mode: args.mode }.make(cx, &args.name.0).map(|()| Value::Null)
}

fn remove(args: Remove, cx: &Ctx) -> Result<bool> {
    cx.host().remove(args.path.absolute(&format!("File path must be absolute: {}", args.path))?)
}

fn link(args: Link, cx: &Ctx) -> Result<bool> {
    cx.host().make_hard_link(&args.path, args.src.absolute(NOT_ABSOLUTE)?).map(|()| true)
}

/// Since 1970.
#[derive(Clone, Copy)]
pub struct FileTime(Duration);

impl FromArgument for FileTime {
    const KIND: &'static str = Seconds::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let refusal = |_| "is no time: atime and mtime must be integers, the seconds since 1970".into();
        Seconds::from_argument(value, spelling).map(|seconds| Self(seconds.0)).map_err(refusal)
    }
}

fn touch(args: Touch, cx: &Ctx) -> Result<bool> {
    args.perform(cx.host()).map(|()| true)
}

impl Touch {
    pub fn perform(&self, host: &Host) -> Result<()> {
        if !host.exists(&*self.name) {
            host.write_file(&self.name, Follow::Trusted, Ownership::default(), b"")?;
        }
        let parts = |FileTime(span): FileTime| (span.as_secs() as i64, span.subsec_nanos().into());
        host.set_times(&self.name, Follow::Trusted, [self.atime.map(parts), self.mtime.map(parts)])
    }
}

fn set_mode(args: SetMode, cx: &Ctx) -> Result<String> {
    let mode = args.mode.bits.ok_or_else(|| Error::invocation("The mode must be octal digits, such as '0644'"))?;
    if !cx.host().exists(&*args.path) {
        return Err(Error::execution(format!("{}: File not found", args.path)));
    }
    cx.host().set_ownership(&args.path, Follow::Trusted, Ownership { mode: Some(mode), ..Ownership::default() })?;
    Ok(mode_text(cx.host().info(&args.path, true)?.map_or(mode, |info| info.mode())))
}

fn makedirs(args: Makedirs, cx: &Ctx) -> Result<Option<String>> {
    let folder = normpath(dirname(&args.path.0));
    match cx.host().info(Path::new(&folder), true)? {
        Some(info) if info.is_dir() => Ok(Some(format!("Directory '{folder}' already exists"))),
        None if cx.is_unmade(folder.as_ref()) => Ok(Some(format!("Directory '{folder}' already exists"))),
        Some(_) => Ok(cx.failing(Some(format!("The path '{folder}' already exists and is not a directory")))),
        None => args.path.absolute(NOT_ABSOLUTE).and_then(|_| args.owner.make(cx, &folder)).map(|()| None),
    }
}

/// What came of removing empty directories.
pub struct Pruning {
    pub deleted: Vec<String>,
    /// Each is a directory and why it stayed.
    pub errors: Vec<Vec<String>>,
    pub result: bool,
}

impl Pruning {
    pub fn of(host: &Host, top: &Path, recurse: bool, older_than: Option<u32>) -> Result<Self> {
        let now = jiff::Timestamp::now().as_second();
        let below = tree::walk(host, top, (!recurse).then_some(0))?;
        let folders = below.iter().rev().filter(|(_, info)| info.is_dir()).map(|(path, _)| path.as_path());
        let (mut deleted, mut errors) = (Vec::new(), Vec::new());
        for folder in folders.chain([top]) {
            let changed = host.info(folder, false)?.map_or(now, |info| info.mtime());
            if older_than.is_none_or(|days| days == 0 || changed < now - i64::from(days) * 86_400) {
                match host.remove_empty_folder(folder) {
                    Ok(()) => deleted.push(text(folder)),
                    Err(cause) => {
                        let (number, folder) = (cause.raw_os_error().unwrap_or_default(), text(folder));
                        errors.push(vec![folder.clone(), format!("[Errno {number}] {}: '{folder}'", os_error(&cause))]);
                    }
                }
            }
        }
        Ok(Self { result: errors.is_empty() && (recurse || !deleted.is_empty()), deleted, errors })
    }
}

fn rmdir(args: Rmdir, cx: &Ctx) -> Result<Value> {
    let top = args.path.folder(cx.host(), NOT_ABSOLUTE)?;
    let Pruning { deleted, errors, result } = Pruning::of(cx.host(), top, args.recurse, args.older_than)?;
    if !errors.is_empty() && !args.recurse {
        cx.set_retcode(1);
    }
    Ok(if args.verbose {
        map! { "deleted" => deleted, "errors" => errors, "result" => result }.into()
    } else {
        result.into()
    })
}

fn symlink(args: Symlink, cx: &Ctx) -> Result<bool> {
    let (host, name) = (cx.host(), &args.path);
    let path = name.absolute(&format!("Link path must be absolute: {name}"))?;
    let obstacle = match host.link_target(path) {
        Some(target) if normpath(&text(&target)) == normpath(&args.src) => return Ok(true),
        Some(_) => Some("Found existing symlink"),
        None => host.exists(path).then_some("Existing path is not a symlink"),
    };
    match obstacle.filter(|_| !args.force && !args.atomic) {
        Some(obstacle) => Err(Error::execution(format!("{obstacle}: {name}"))),
        None => host.make_link(path, Path::new(&args.src), Ownership::default()).map(|()| true),
    }
}

fn copy(args: Copy, cx: &Ctx) -> Result<bool> {
    if !cx.is_unmade(args.src.absolute(NOT_ABSOLUTE)?) {
        args.check(cx.host())?;
    }
    let target = args.dst.to_path_buf();
    cx.make_unless_dry(&target, move |host| args.perform(host)).map(|()| true)
}

impl Copy {
    /// Describes the source.
    fn check(&self, host: &Host) -> Result<Metadata> {
        let info = host.info(&self.src, true)?;
        let info = info.ok_or_else(|| Error::execution(format!("No such file or directory '{}'", self.src)))?;
        match (info.is_dir(), host.is_dir(&self.dst)) {
            (true, _) | (_, true) if !self.recurse => {
                Err(Error::invocation("Cannot copy overwriting a directory without recurse flag set to true!"))
            }
            (false, true) => Err(Error::execution(format!(
                "Could not copy the file '{}' over the directory '{}'",
                self.src, self.dst
            ))),
            _ => Ok(info),
        }
    }

    fn perform(&self, host: &Host) -> Result<()> {
        let (source, info): (&Path, _) = (&self.src, self.check(host)?);
        if !info.is_dir() {
            return host.draft_copy(source, &self.dst, Follow::Trusted, tree::own_unless_root(host))?.commit_as_edit();
        }
        if self.remove_existing && host.info(&self.dst, false)?.is_some() {
            tree::refuse_to_lose(host, source, &self.dst)?;
            let copy = |to: &std::path::Path| tree::copy(host, source, &info, to, tree::own_unless_root(host));
            return tree::replace(host, self.dst.components().as_path(), &copy).map(drop);
        }
        let copy = if host.is_dir(&self.dst) {
            host.refuse_planted(&self.dst, Follow::Trusted).map(|()| host.real_path(&self.dst))?
        } else {
            self.dst.to_path_buf()
        };
        host.make_folders(copy.parent().unwrap_or(&copy), Follow::Folders, Ownership::default())?;
        tree::copy(host, source, &info, &copy, tree::own_unless_root(host))
    }
}

fn rename(args: Rename, cx: &Ctx) -> Result<bool> {
    if cx.host().rename(args.src.absolute(NOT_ABSOLUTE)?, &args.dst)? {
        return Ok(true);
    }
    let error = Error::execution(format!("Could not rename '{}' to '{}'", args.src, args.dst));
    Err(error.hint("they are on different file systems; use file.move"))
}

fn file_move(Move { src, dst, disallow_copy_and_unlink }: Move, cx: &Ctx) -> Result<Value> {
    if disallow_copy_and_unlink {
        return rename(Rename { src, dst }, cx).map(Into::into);
    }
    let from = src.absolute("Source path must be absolute.")?;
    let mut to = dst.absolute("Destination path must be absolute.")?.to_owned();
    if cx.host().is_dir(&to) {
        to.push(basename(src.0.trim_end_matches('/')));
        if cx.host().exists(&to) {
            return Err(Error::execution(format!(
                "Unable to move '{src}' to '{dst}': '{}' already exists",
                to.display()
            )));
        }
    }
    tree::relocate(cx.host(), from, &to)?;
    Ok(map! { "result" => true, "comment" => format!("'{src}' moved to '{dst}'") }.into())
}

fn write(args: Write, cx: &Ctx) -> Result<String> {
    let mut keywords: Map = args.kwargs.into_map();
    let lines = match keywords.shift_remove("args") {
        Some(Value::List(lines)) => lines.iter().map(Value::to_string).collect(),
        Some(line) => vec![line.to_string()],
        None => args.lines.0,
    };
    // Salt drops such a line, and empties the file.
    if let Some((name, _)) = keywords.first() {
        let error = Error::invocation(format!("The line that starts with '{name}=' was taken for a keyword"));
        return Err(error.hint("pass the lines as args=\"['a=b']\""));
    }
    let content: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
    cx.host().rewrite_file(&args.path, Follow::Trusted, Ownership::default(), content.as_bytes())?;
    Ok(format!("Wrote {} lines to \"{}\"", lines.len(), args.path))
}
