//! `archive.*`: lists, packs and unpacks archives.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, Unsupported, Url, Words, functions};
use crate::host::archive::{Archive, Format, Kind, Member, Selection, Unpacking};
use crate::host::{Follow, Ownership, Reply, Tool};
use crate::modules::file::functions::paths::expand_glob;

functions! {
    struct Running {
        /// Render the paths with this engine first.
        template: Option<String> = None,
        /// The user that runs the program.
        runas: Option<String> = None,
    }

    /// Return the names in a tar or zip archive.
    struct List as "archive.list" => list {
        /// A `salt://`, http(s) or local source.
        name: String,
        /// `tar` or `zip`, if its name does not say.
        archive_format: Option<String> = None,
        _options: Ignored = None,
        /// Drop this many leading folders from each name.
        strip_components: Option<u32> = None,
        /// Do not keep a downloaded archive in the cache.
        clean: bool = false,
        /// Return folders, files and links apart, and those at the top level.
        verbose: bool = false,
        /// The source's environment.
        saltenv: String = "base",
        /// A cached copy with this SHA-256 is not downloaded again.
        source_hash: Option<String> = None,
        _use_etag: Ignored = false,
    }

    /// Tell whether a zip archive needs a password.
    struct IsEncrypted as "archive.is_encrypted" => is_encrypted {
        /// A `salt://`, http(s) or local source.
        name: String,
        /// Do not keep a downloaded archive in the cache.
        clean: bool = false,
        /// The source's environment.
        saltenv: String = "base",
        /// A cached copy with this SHA-256 is not downloaded again.
        source_hash: Option<String> = None,
        _use_etag: Ignored = false,
    }

    /// Extract a zip archive, and return the names in it.
    struct Unzip as "archive.unzip" => unzip {
        /// The archive.
        zip_file: String,
        /// The folder to extract into.
        dest: String,
        /// Names to leave out.
        excludes: Option<Words> = None,
        _options: Unsupported = None,
        /// Render the paths with this engine first.
        template: Option<String> = None,
        _runas: Unsupported = None,
        /// Return at most this many names; 100 if True.
        trim_output: Value = false,
        /// The archive's password.
        password: Option<String> = None,
        /// Give each file its mode from the archive.
        extract_perms: bool = true,
    }

    /// Run `unzip`, and return its lines.
    struct CmdUnzip as "archive.cmd_unzip" => cmd_unzip {
        /// The archive.
        zip_file: String,
        /// The folder to extract into.
        dest: String,
        /// Globs for names to leave out.
        excludes: Option<Words> = None,
        /// Its options.
        options: String = "",
        running: Running,
        /// Return at most this many lines; 100 if True.
        trim_output: Value = false,
        _password: Unsupported = None,
    }

    /// Run `zip -r`, and return its lines.
    struct CmdZip as "archive.cmd_zip" => cmd_zip {
        /// The archive to write.
        zip_file: String,
        /// Paths or globs.
        sources: Words,
        /// Render the paths with this engine first.
        template: Option<String> = None,
        /// The folder to run in.
        cwd: Option<String> = None,
        /// The user that runs it.
        runas: Option<String> = None,
    }

    /// Run `tar`, and return its lines.
    struct Tar as "archive.tar" => tar {
        /// Its options, ending with `f`: `czvf`.
        options: String,
        /// The archive.
        tarfile: String,
        /// Paths or globs to pack or to extract.
        sources: Option<Words> = None,
        /// The folder to extract into.
        dest: Option<String> = None,
        /// The folder to run in.
        cwd: Option<String> = None,
        running: Running,
    }

    /// Run `gzip` on a file, and return its lines.
    struct Gzip as "archive.gzip" => gzip {
        /// The file.
        sourcefile: String,
        running: Running,
        /// Its options.
        options: String = "",
    }

    /// Run `gunzip` on a file, and return its lines.
    struct Gunzip as "archive.gunzip" => gunzip {
        /// The file.
        gzipfile: String,
        running: Running,
        /// Its options.
        options: String = "",
    }
}

/// An archive's names by kind, each list sorted.
pub struct Listing {
    dirs: BTreeSet<String>,
    files: BTreeSet<String>,
    links: BTreeSet<String>,
}

impl Listing {
    pub fn of(members: &[Member], format: Format) -> Self {
        let [mut dirs, mut files, mut links] = [(); 3].map(|()| BTreeSet::new());
        for Member { listed, kind, .. } in members {
            let list = match kind {
                Kind::Folder => &mut dirs,
                Kind::Link(_) => &mut links,
                _ => &mut files,
            };
            list.insert(listed.clone());
            if let (Format::Zip, Kind::File, Some(slash)) = (format, kind, listed.rfind('/')) {
                dirs.insert(listed[..=slash].into());
            }
        }
        Self { dirs, files, links }
    }

    fn all(&self) -> BTreeSet<&String> {
        self.dirs.iter().chain(&self.files).chain(&self.links).collect()
    }

    /// Folders, files and links. As in Salt, a folder that has no entry counts only if everything is in it.
    pub fn top_level(&self) -> [Vec<&str>; 3] {
        let with_slashes = |count: usize| move |name: &&str| name.matches('/').count() == count;
        let [mut dirs, files, links] = [(&self.dirs, 1), (&self.files, 0), (&self.links, 0)]
            .map(|(names, count)| names.iter().map(String::as_str).filter(with_slashes(count)).collect::<Vec<_>>());
        let all = self.all();
        let common = all.first().and_then(|first| Some(&first[..=first.find('/')?]));
        dirs.extend(common.filter(|common| !dirs.contains(common) && all.iter().all(|name| name.starts_with(common))));
        [dirs, files, links]
    }

    fn verbose(&self) -> Map {
        let [dirs, files, links] = self.top_level();
        map! {
            "dirs" => Value::from_iter(&self.dirs), "files" => Value::from_iter(&self.files),
            "links" => Value::from_iter(&self.links),
            "top_level_dirs" => dirs, "top_level_files" => files, "top_level_links" => links,
        }
    }
}

/// The number that a `trim_output` argument stands for.
pub fn trim_limit(given: &Value) -> Result<Option<usize>> {
    let refusal = || Error::execution("Invalid value for trim_output, must be True/False or an integer");
    match given {
        Value::Bool(true) => Ok(Some(100)),
        _ if !given.is_truthy() => Ok(None),
        number => number.to_string().trim().parse().map(Some).map_err(|_| refusal()),
    }
}

pub fn trimmed(mut names: Vec<String>, limit: Option<usize>) -> Vec<String> {
    if let Some(limit) = limit.filter(|limit| names.len() > *limit) {
        names.truncate(limit);
        names.push(format!("List trimmed after {limit} files."));
    }
    names
}

pub fn option_words(options: &str) -> Result<Vec<String>> {
    shlex::split(options).ok_or_else(|| Error::invocation("The options have a quote that is not closed"))
}

/// Looks at a source's copy in the cache. A local source is never removed.
fn with_cached(
    cx: &Ctx,
    (name, saltenv, hash): (&str, &str, Option<String>),
    clean: bool,
    look: &dyn Fn(&Path) -> Result<Value>,
) -> Result<Value> {
    let url = Url::parse(name, saltenv)?;
    let arguments = vec![Argument::positional(name), Argument::positional(saltenv), Argument::positional(hash)];
    let Value::Str(path) = cx.call("cp.cache_file", arguments)? else {
        return Err(Error::execution(format!("Failed to cache {url}")));
    };
    let seen = look(path.as_ref())?;
    if clean && !matches!(url, Url::Local(_)) {
        cx.host().remove(path.as_ref())?;
    }
    Ok(seen)
}

fn list(args: List, cx: &Ctx) -> Result<Value> {
    let format = match &args.archive_format {
        Some(name) => Format::named(name).ok_or_else(|| format!("Unsupported archive format '{name}'")),
        None => Format::guess(Url::parse(&args.name, &args.saltenv)?.file_name())
            .ok_or_else(|| "Unable to guess archive format, please pass an 'archive_format' argument.".into()),
    };
    let format = format.map_err(Error::execution)?;
    with_cached(cx, (&args.name, &args.saltenv, args.source_hash), args.clean, &|path| {
        let selection = Selection { strip: args.strip_components.unwrap_or(0) as usize, ..Selection::default() };
        let listing = Listing::of(&Archive { path: path.into(), format, password: None, selection }.members()?, format);
        Ok(if args.verbose { listing.verbose().into() } else { listing.all().into_iter().collect() })
    })
}

fn unzip(args: Unzip, cx: &Ctx) -> Result<Vec<String>> {
    let absolute = |path| {
        let path = cx.render_argument(args.template.as_deref(), path, &cx.saltenv())?;
        std::path::absolute(&path).map_err(|_| Error::invocation(format!("'{path}' is not a path")))
    };
    let (path, dest, limit) = (absolute(args.zip_file)?, absolute(args.dest)?, trim_limit(&args.trim_output)?);
    let selection =
        Selection { excluded_names: args.excludes.map(|it| it.0).unwrap_or_default(), ..Selection::default() };
    let (archive, mut done) = (Archive { path, format: Format::Zip, password: args.password, selection }, Vec::new());
    archive.members()?;
    cx.host().make_folders(&dest, Follow::Trusted, Ownership::default())?;
    cx.host().unpack(&archive, &dest, Unpacking { modes: args.extract_perms, ..Unpacking::default() }, &mut done)?;
    Ok(trimmed(done.into_iter().map(|member| member.name).collect(), limit))
}

impl Running {
    fn tool(&self, cx: &Ctx, program: &str, cwd: Option<&str>) -> Result<Tool> {
        let tool = cx.host().actor(self.runas.as_deref())?.tool(program, cwd)?;
        Ok(tool.with(|command| command.stderr_to_stdout = true))
    }

    fn path(&self, cx: &Ctx, path: &str) -> Result<[String; 1]> {
        Ok([cx.render_argument(self.template.as_deref(), path.into(), &cx.saltenv())?])
    }

    /// A glob that matches nothing is passed on, for the program to match members with or to complain of.
    fn sources(&self, cx: &Ctx, given: &[String], cwd: Option<&str>) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for source in given {
            let [source] = self.path(cx, source)?;
            let above = cwd.filter(|_| !source.starts_with('/')).map(|cwd| format!("{}/", cwd.trim_end_matches('/')));
            let above = above.unwrap_or_default();
            let is_glob = source.contains(['*', '?', '[']);
            let found = if is_glob { expand_glob(cx.host(), &above, &source) } else { Vec::new() };
            all.extend(found.is_empty().then_some(source));
            all.extend(found.iter().map(|path| path.strip_prefix(&above).unwrap_or(path).to_owned()));
        }
        Ok(all)
    }

    fn on_file(&self, cx: &Ctx, program: &str, options: &str, file: &str) -> Result<Vec<String>> {
        let tool = self.tool(cx, program, None)?.args(option_words(options)?).args(["--"]);
        lines(cx, tool.operands(self.path(cx, file)?))
    }
}

/// The program's status becomes the job's.
fn lines(cx: &Ctx, tool: Tool) -> Result<Vec<String>> {
    let Reply { status, stdout, .. } = cx.host().perform(tool)?;
    cx.set_retcode(status);
    Ok(stdout.trim_end().lines().map(Into::into).collect())
}

fn is_encrypted(args: IsEncrypted, cx: &Ctx) -> Result<Value> {
    with_cached(cx, (&args.name, &args.saltenv, args.source_hash), args.clean, &|path| {
        let archive =
            Archive { path: path.into(), format: Format::Zip, password: None, selection: Selection::default() };
        archive.is_encrypted().map(Into::into)
    })
}

fn gzip(args: Gzip, cx: &Ctx) -> Result<Vec<String>> {
    args.running.on_file(cx, "gzip", &args.options, &args.sourcefile)
}

fn gunzip(args: Gunzip, cx: &Ctx) -> Result<Vec<String>> {
    args.running.on_file(cx, "gunzip", &args.options, &args.gzipfile)
}

fn tar(args: Tar, cx: &Ctx) -> Result<Vec<String>> {
    let (running, cwd) = (&args.running, args.cwd.as_deref());
    if args.options.trim().is_empty() {
        return Err(Error::invocation("Tar options can not be empty"));
    }
    let dest = args.dest.map(|dest| running.path(cx, &dest)).transpose()?.map(|[dest]| dest);
    let sources = running.sources(cx, &args.sources.map(|it| it.0).unwrap_or_default(), cwd)?;
    let tool = running.tool(cx, "tar", cwd)?.args(args.options.split_whitespace());
    let tool = tool.operands(running.path(cx, &args.tarfile)?).option("-C", dest);
    lines(cx, tool.args(["--"]).operands(sources))
}

fn cmd_zip(args: CmdZip, cx: &Ctx) -> Result<Vec<String>> {
    let (running, cwd) = (Running { template: args.template, runas: args.runas }, args.cwd.as_deref());
    let tool = running.tool(cx, "zip", cwd)?.args(["-r"]).operands(running.path(cx, &args.zip_file)?);
    lines(cx, tool.operands(running.sources(cx, &args.sources.0, cwd)?))
}

fn cmd_unzip(args: CmdUnzip, cx: &Ctx) -> Result<Vec<String>> {
    let (running, excludes) = (&args.running, args.excludes.map(|it| it.0).unwrap_or_default());
    let tool = running.tool(cx, "unzip", None)?.args(option_words(&args.options)?);
    let tool = tool.operands(running.path(cx, &args.zip_file)?).args(["-d"]).operands(running.path(cx, &args.dest)?);
    let limit = trim_limit(&args.trim_output)?;
    let said = cx.host().perform(tool.flag("-x", !excludes.is_empty()).operands(excludes))?.checked()?;
    Ok(trimmed(said.trim_end().lines().map(Into::into).collect(), limit))
}
