//! Functions that read files and their facts.

use std::fs::Metadata;
use std::io::Read as _;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::owner::{gid_of, group_name, mode_text, uid_of, user_name};
use super::paths::{Name, expand_glob, join, normpath, text};
use super::{changes, checksum};
use crate::base::text::MAX_FILE_BYTES;
use crate::base::value::merge;
use crate::base::{Context, Error, Map, Result, Value, diff, map};
use crate::engine::{Ctx, Ignored, Unsupported, Url, functions};
use crate::host::Observer;
use crate::render::Template;

functions! {
    pub struct Subject {
        /// The path.
        path: Name,
        /// Describe what a link points to, not the link.
        follow_symlinks: bool = true,
    }

    /// Say whether a path is a regular file, or a link to one.
    ///
    /// Example:
    ///
    ///     natron ssh '*' file.file_exists /var/run/reboot-required
    pub struct FileExists as "file.file_exists", Reads => file_exists {
        /// The path.
        path: Name,
    }

    /// Say whether a path is a directory, or a link to one.
    pub struct DirectoryExists as "file.directory_exists", Reads => directory_exists {
        /// The path.
        path: Name,
    }

    /// Say whether any path matches a pattern.
    pub struct PathExistsGlob as "file.path_exists_glob", Reads => path_exists_glob {
        /// A path with wildcards.
        path: Name,
    }

    /// Say whether a path is a symbolic link.
    pub struct IsLink as "file.is_link", Reads => is_link {
        /// The path.
        path: Name,
        _nostat: Ignored = false,
    }

    /// Say whether a file has more than one name.
    pub struct IsHardlink as "file.is_hardlink", Reads => is_hardlink {
        /// The path.
        path: Name,
    }

    /// Return the path that a symbolic link points to.
    pub struct Readlink as "file.readlink", Reads => readlink {
        /// The link.
        path: Name,
        /// Resolve every link along the way.
        canonicalize: bool = false,
    }

    /// Return a path's type, owner, mode, size and times.
    ///
    /// Example:
    ///
    ///     natron ssh '*' file.stats /etc/passwd
    pub struct Stats as "file.stats", Reads => stats {
        /// The path.
        path: Name,
        /// Add a checksum of this kind, such as sha256.
        hash_type: Option<String> = None,
        /// Describe what a link points to, not the link.
        follow_symlinks: bool = true,
    }

    /// Return a path's mode, such as `0644`.
    pub struct GetMode as "file.get_mode", Reads => get_mode { subject: Subject }

    /// Return the name of a path's owner.
    pub struct GetUser as "file.get_user", Reads => get_user { subject: Subject }

    /// Return the name of a path's group.
    pub struct GetGroup as "file.get_group", Reads => get_group { subject: Subject }

    /// Return the id of a path's owner.
    pub struct GetUid as "file.get_uid", Reads => get_uid { subject: Subject }

    /// Return the id of a path's group.
    pub struct GetGid as "file.get_gid", Reads => get_gid { subject: Subject }

    /// Return a user's id, or empty text if there is no such user.
    pub struct UserToUid as "file.user_to_uid", Reads => user_to_uid {
        /// The name; `None` is the running user.
        user: Value,
    }

    /// Return a group's id, or empty text if there is no such group.
    pub struct GroupToGid as "file.group_to_gid", Reads => group_to_gid {
        /// The name.
        group: Value,
    }

    /// Return a user's name, or the id if it has none.
    pub struct UidToUser as "file.uid_to_user", Reads => uid_to_user {
        /// The id.
        uid: u32,
    }

    /// Return a group's name, or the id if it has none.
    pub struct GidToGroup as "file.gid_to_group", Reads => gid_to_group {
        /// The id.
        gid: Value,
    }

    /// Return a file's content, up to 64 MiB.
    ///
    /// Example:
    ///
    ///     natron ssh '*' file.read /etc/timezone --out=grouped
    pub struct Read as "file.read", Reads => read {
        /// The file.
        path: Name,
        /// Return bytes, not text.
        binary: bool = false,
    }

    /// List the names in a directory, with `.` and `..`.
    pub struct Readdir as "file.readdir", Reads => readdir {
        /// The directory.
        path: Name,
    }

    /// Say whether the running user has a right to a path.
    pub struct Access as "file.access", Reads => access {
        /// The path.
        path: Name,
        /// `f` (exists), `r`, `w` or `x`.
        mode: String,
    }

    /// Return the unified diff of two files.
    pub struct GetDiff as "file.get_diff", Reads => get_diff {
        /// The old file: a path or a URL.
        file1: String,
        /// The new file.
        file2: String,
        /// The environment of `salt://` files.
        saltenv: String = "base",
        /// Name the files in the diff's heading.
        show_filenames: bool = true,
        /// If false, say only whether they differ.
        show_changes: bool = true,
        /// Hide the diff if `obfuscate_templates` is set.
        template: bool = false,
        _source_hash_file1: Ignored = None,
        _source_hash_file2: Ignored = None,
        _ignore_ordering: Unsupported = false,
        _ignore_whitespace: Unsupported = false,
        _ignore_comment_characters: Unsupported = None,
    }

    /// Render text as a template.
    pub struct ApplyTemplateOnContents as "file.apply_template_on_contents", Reads => apply_template_on_contents {
        /// The text.
        contents: String,
        /// The engine: `jinja`.
        template: String,
        /// Variables for the template.
        context: Value,
        /// Variables that `context` may override.
        defaults: Value,
        /// The environment of the files that it imports.
        saltenv: String,
    }
}

/// A link that leads nowhere is described itself.
fn info(host: &Observer, path: &Name, follow: bool) -> Result<Metadata> {
    let info = host.info(path, follow)?.or(host.info(path, false)?);
    info.ok_or_else(|| Error::execution(format!("Path not found: {path}")))
}

impl Subject {
    fn info(&self, cx: &Ctx) -> Result<Metadata> {
        info(cx.host(), &self.path, self.follow_symlinks)
    }
}

fn or_empty(id: Option<u32>) -> Value {
    id.map_or("".into(), Into::into)
}

fn file_exists(args: FileExists, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().is_file(&args.path))
}

fn directory_exists(args: DirectoryExists, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().is_dir(&args.path))
}

fn path_exists_glob(args: PathExistsGlob, cx: &Ctx) -> Result<bool> {
    Ok(!expand_glob(cx.host(), "", &args.path.0).is_empty())
}

fn is_link(args: IsLink, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().link_target(&args.path).is_some())
}

fn is_hardlink(args: IsHardlink, cx: &Ctx) -> Result<Value> {
    Ok(cx.host().info(&args.path, false)?.map_or(Value::from(Map::new()), |info| (info.nlink() > 1).into()))
}

fn get_mode(args: GetMode, cx: &Ctx) -> Result<String> {
    Ok(mode_text(args.subject.info(cx)?.mode()))
}

fn get_user(args: GetUser, cx: &Ctx) -> Result<Value> {
    Ok(user_name(cx.host(), args.subject.info(cx)?.uid()))
}

fn get_group(args: GetGroup, cx: &Ctx) -> Result<Value> {
    Ok(group_name(cx.host(), args.subject.info(cx)?.gid()))
}

fn get_uid(args: GetUid, cx: &Ctx) -> Result<u32> {
    Ok(args.subject.info(cx)?.uid())
}

fn get_gid(args: GetGid, cx: &Ctx) -> Result<u32> {
    Ok(args.subject.info(cx)?.gid())
}

fn user_to_uid(args: UserToUid, cx: &Ctx) -> Result<Value> {
    Ok(or_empty(if args.user.is_null() { Some(cx.host().own_ids().0) } else { uid_of(cx.host(), &args.user) }))
}

fn group_to_gid(args: GroupToGid, cx: &Ctx) -> Result<Value> {
    Ok(or_empty(gid_of(cx.host(), &args.group)))
}

fn uid_to_user(args: UidToUser, cx: &Ctx) -> Result<Value> {
    Ok(user_name(cx.host(), args.uid))
}

fn gid_to_group(args: GidToGroup, cx: &Ctx) -> Result<Value> {
    let gid = args.gid.to_string().parse().ok().or_else(|| gid_of(cx.host(), &args.gid));
    Ok(gid.map_or("".into(), |gid| group_name(cx.host(), gid)))
}

fn readlink(args: Readlink, cx: &Ctx) -> Result<String> {
    let path = args.path.absolute(&format!("Path to link must be absolute: {}", args.path))?;
    let target = cx.host().link_target(path);
    let target = target.ok_or_else(|| Error::invocation(format!("A valid link was not specified: {}", args.path)))?;
    Ok(text(&if args.canonicalize { cx.host().real_path(path) } else { target }))
}

fn stats(args: Stats, cx: &Ctx) -> Result<Map> {
    let (host, path) = (cx.host(), &args.path);
    let info = info(host, path, args.follow_symlinks)?;
    let seconds = |whole: i64, nanoseconds: i64| whole as f64 + nanoseconds as f64 * 1e-9;
    let mut stats = map! {
        "inode" => info.ino(),
        "uid" => info.uid(),
        "gid" => info.gid(),
        "group" => group_name(host, info.gid()),
        "user" => user_name(host, info.uid()),
        "atime" => seconds(info.atime(), info.atime_nsec()),
        "mtime" => seconds(info.mtime(), info.mtime_nsec()),
        "ctime" => seconds(info.ctime(), info.ctime_nsec()),
        "size" => info.len(),
        "mode" => mode_text(info.mode()),
    };
    if let Some(kind) = &args.hash_type {
        stats.insert("sum".into(), checksum::of_file(host, path, kind)?.into());
    }
    let kind = match info.file_type() {
        kind if kind.is_dir() => "dir",
        kind if kind.is_symlink() => "link",
        kind if kind.is_char_device() => "char",
        kind if kind.is_block_device() => "block",
        kind if kind.is_fifo() => "pipe",
        kind if kind.is_socket() => "socket",
        _ => "file",
    };
    let whole = normpath(&join(&host.working_folder().unwrap_or_default(), &path.0));
    stats.extend(
        map! { "type" => kind, "target" => if args.follow_symlinks { text(&host.real_path(path)) } else { whole } },
    );
    Ok(stats)
}

fn read(args: Read, cx: &Ctx) -> Result<Value> {
    let (path, mut bytes) = (&args.path, Vec::new());
    cx.host()
        .open_regular(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .context(|| format!("cannot read {path}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::execution(format!("{path} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    if args.binary {
        return Ok(Value::Bytes(bytes));
    }
    let text = String::from_utf8(bytes);
    let text = text.map_err(|_| Error::execution(format!("{path} is not UTF-8 text")).hint("pass binary=True"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").into())
}

fn readdir(args: Readdir, cx: &Ctx) -> Result<Vec<String>> {
    let children = cx.host().children(args.path.folder(cx.host(), "Dir path must be absolute.")?)?;
    let names = children.iter().filter_map(|(path, _)| Some(path.file_name()?.to_string_lossy().into_owned()));
    Ok([".".into(), "..".into()].into_iter().chain(names).collect())
}

fn access(args: Access, cx: &Ctx) -> Result<bool> {
    let path = args.path.absolute("Path to link must be absolute.")?;
    let rights = match args.mode.as_str() {
        "f" | "0" => 0,
        "x" | "1" => 1,
        "w" | "2" => 2,
        "r" | "4" => 4,
        _ => return Err(Error::invocation("Invalid mode specified.")),
    };
    Ok(cx.host().has_rights(path, rights))
}

fn get_diff(args: GetDiff, cx: &Ctx) -> Result<String> {
    let load = |name: &str| {
        let content = cx.files.load(&Url::parse(name, &args.saltenv)?)?;
        content.ok_or_else(|| Error::execution(format!("File {name} not found")))
    };
    let (old, new) = (load(&args.file1)?, load(&args.file2)?);
    let names = if args.show_filenames { [&*args.file1, &*args.file2] } else { ["", ""] };
    let note = match () {
        () if old == new => Some(""),
        () if args.template && changes::are_obfuscated(cx.opts) => Some(changes::OBFUSCATED),
        () if !args.show_changes => Some(changes::HIDDEN),
        () => changes::binary_note(&old, &new),
    };
    Ok(note.map_or_else(|| diff::unified(&diff::lines(&old), &diff::lines(&new), names), Into::into))
}

fn apply_template_on_contents(args: ApplyTemplateOnContents, cx: &Ctx) -> Result<String> {
    let variables = merge::shallow(args.defaults.as_map(), args.context.as_map());
    let template =
        Template { text: &args.contents, origin: "contents", saltenv: &args.saltenv, variables, ..Template::default() };
    cx.render_text(&args.template, &template)
}
