//! `cp.*`: copies and describes source files.

mod list;
mod push;
mod receive;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Context, Error, Result, Value};
use crate::engine::files::cache::cache_folder;
use crate::engine::fileserver::{FileInfo, normalize};
use crate::engine::{Ctx, Expect, Identity, Ignored, Keywords, OneOrMany, Url, functions};
use crate::host::web::Address;
use crate::host::{Follow, Ownership};
use crate::modules::common::walk;

pub const PRIVATE_FOLDER: Ownership = Ownership { uid: None, gid: None, mode: Some(0o700) };
/// The folder of the cache for `cp.cache_local_file`.
const LOCAL_FILES: &str = "localfiles";

functions! {
    /// Copy a `salt://` file to the host, unless it is there already. Returns its path, or nothing if there is no such file.
    ///
    /// Example:
    ///
    ///     natron ssh '*' cp.get_file salt://motd /etc/motd
    pub struct GetFile as "cp.get_file" => get_file {
        /// The source.
        path: String,
        /// The file to write, or a folder.
        dest: String,
        /// The source's environment.
        saltenv: Option<String> = None,
        /// Make the folders above `dest`.
        makedirs: bool = false,
        /// Render `path` and `dest` with this engine first.
        template: Option<String> = None,
        _gzip: Ignored = None,
    }

    /// Return a source file's text, or false if there is no such file.
    pub struct GetFileStr as "cp.get_file_str", Reads => get_file_str {
        /// A `salt://`, http(s) or local source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
    }

    /// Copy a `salt://` folder into a folder of the host. Returns the paths of its files.
    pub struct GetDir as "cp.get_dir" => get_dir {
        /// The source.
        path: String,
        /// The folder that it is put into.
        dest: String,
        /// The source's environment.
        saltenv: Option<String> = None,
        /// Render `path` and `dest` with this engine first.
        template: Option<String> = None,
        _gzip: Ignored = None,
    }

    /// Render a template and write it to the host. Returns its path, or nothing if there is no such file.
    pub struct GetTemplate as "cp.get_template" => get_template {
        /// The source.
        path: String,
        /// The file to write; if empty, one in the cache.
        dest: String,
        /// The engine.
        template: String = "jinja",
        /// The source's environment.
        saltenv: Option<String> = None,
        /// Make the folders above `dest`.
        makedirs: bool = false,
        /// The template's variables.
        kwargs: Keywords,
    }

    /// Copy a `salt://`, http(s) or local source to the host. Returns its path, or false if there is no such file.
    pub struct GetUrl as "cp.get_url" => get_url {
        /// The source.
        path: String,
        /// The file to write, or a folder. If empty, it goes into the cache; if `None`, its text is returned.
        dest: Option<String> = "",
        /// The source's environment.
        saltenv: Option<String> = None,
        /// Make the folders above `dest`.
        makedirs: bool = false,
        /// A file that is there already with this SHA-256 is not downloaded again.
        source_hash: Option<String> = None,
    }

    /// Copy a source into the host's cache. Returns its path, or false if there is no such file.
    pub struct CacheFile as "cp.cache_file" => cache_file {
        /// A `salt://`, http(s) or local source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
        /// A file that is there already with this SHA-256 is not downloaded again.
        source_hash: Option<String> = None,
        /// Check an https server's certificate.
        verify_ssl: bool = true,
        _use_etag: Ignored = false,
    }

    /// Copy several sources into the host's cache. Returns their paths.
    pub struct CacheFiles as "cp.cache_files" => cache_files {
        /// A list, or text with commas between.
        paths: OneOrMany<String>,
        /// The sources' environment.
        saltenv: Option<String> = None,
    }

    /// Copy a `salt://` folder into the host's cache. Returns the paths of its files.
    pub struct CacheDir as "cp.cache_dir" => cache_dir {
        /// The source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
        _include_empty: Ignored = false,
        /// Copy only the paths that match: a glob, or `E@` and a regular expression.
        include_pat: OneOrMany<String> = None,
        /// Leave out the paths that match.
        exclude_pat: OneOrMany<String> = None,
    }

    /// Copy every file of an environment into the host's cache. Returns their paths.
    pub struct CacheMaster as "cp.cache_master" => cache_master {
        /// The environment.
        saltenv: Option<String> = None,
    }

    /// Copy a file of the host into its cache. Returns the copy's path, or nothing if there is no such file.
    pub struct CacheLocalFile as "cp.cache_local_file" => cache_local_file {
        /// Its absolute path.
        path: String,
    }

    /// Return the path that a source has in the host's cache, whether it is there or not.
    pub struct CacheDest as "cp.cache_dest", Reads => cache_dest {
        /// The source.
        url: String,
        /// The source's environment.
        saltenv: Option<String> = None,
    }

    /// List the `salt://` and local files in the host's cache.
    pub struct ListMinion as "cp.list_minion", Reads => list_minion {
        /// The environment.
        saltenv: Option<String> = None,
    }

    /// Return the path of a source in the host's cache, or nothing.
    pub struct IsCached as "cp.is_cached", Reads => is_cached {
        /// The source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
    }
}

fn environment(cx: &Ctx, saltenv: Option<String>) -> String {
    let configured = || cx.opts.get("saltenv").and_then(Value::as_str).unwrap_or("base").into();
    saltenv.filter(|name| !name.is_empty()).unwrap_or_else(configured)
}

/// Where a source is kept between jobs. A local one stays where it is.
pub fn cache_path(identity: &Identity, url: &Url, saltenv: &str) -> Result<PathBuf> {
    let below = match url {
        Url::Local(path) => return Ok(path.clone()),
        Url::Salt { saltenv, path } => format!("files/{}/{path}", normalize(saltenv)?),
        Url::Web(address) => {
            const LONGEST_NAME: usize = 255;
            let Address { authority, path, .. } = Address::parse(address);
            let name = normalize(&format!("{}/{}", authority.replace(':', ""), path.replacen('?', "-", 1)));
            let name = name.ok().filter(|name| name.len() <= LONGEST_NAME && !path.ends_with('/'));
            let name = name.unwrap_or_else(|| FileInfo::of_bytes(address.as_bytes(), 0).sha256);
            format!("extrn_files/{}/{name}", normalize(saltenv)?)
        }
    };
    Ok(cache_folder(identity)?.join(below))
}

/// Makes `dest` hold the source, in one step; `false` if there is no such source.
fn copy(cx: &Ctx, url: &Url, dest: &Path, folders: Option<Ownership>, known_hash: Option<&str>) -> Result<bool> {
    let wanted = match url {
        Url::Web(_) => known_hash.map(|hash| hash.trim_start_matches("sha256=").to_ascii_lowercase()),
        _ => match cx.files.hash(url)? {
            None => return Ok(false),
            info => info.map(|info| info.sha256),
        },
    };
    let is_right =
        |wanted| cx.files.hash(&Url::Local(dest.into())).is_ok_and(|now| now.is_some_and(|now| now.sha256 == wanted));
    if wanted.is_some_and(is_right) {
        return Ok(true);
    }
    write(cx, dest, folders, &mut |sink| cx.files.copy_to(url, sink))
}

fn write(
    cx: &Ctx,
    dest: &Path,
    folders: Option<Ownership>,
    fill: &mut dyn FnMut(&mut dyn Write) -> Result<bool>,
) -> Result<bool> {
    let (dest, follow) =
        (&std::path::absolute(dest).context(|| "cannot find the working folder")?, Follow::from_argument(None));
    let folder = dest.parent().unwrap_or(dest);
    match folders {
        _ if cx.host().is_dir(folder) => {}
        Some(ownership) => cx.host().make_folders(folder, follow, ownership)?,
        None => return Err(Error::execution(format!("{} is not a folder", folder.display())).hint("add makedirs=True")),
    }
    let mut draft = cx.host().draft(dest, follow, Ownership::default())?;
    if fill(&mut draft)? { draft.commit_as_edit().map(|()| true) } else { Ok(false) }
}

/// The path of the copy. An empty `dest` is the cache.
fn place(cx: &Ctx, url: &Url, saltenv: &str, dest: &str, makedirs: bool, hash: Option<&str>) -> Result<Option<String>> {
    let (path, folders) = match dest {
        "" => (cache_path(cx.identity, url, saltenv)?, Some(PRIVATE_FOLDER)),
        _ if dest.ends_with('/') || cx.host().is_dir(dest.as_ref()) => {
            let name = Some(url.file_name()).filter(|name| !name.is_empty()).unwrap_or("index.html");
            (Path::new(dest).join(name), makedirs.then(Ownership::default))
        }
        _ => (dest.into(), makedirs.then(Ownership::default)),
    };
    if !copy(cx, url, &path, folders, hash)? {
        return Ok(missing(cx, url));
    }
    Ok(Some(path.display().to_string()))
}

/// Templates test the empty value that Salt returns, so it stays; the job fails.
fn missing<T: Default>(cx: &Ctx, url: &Url) -> T {
    let place = if let Url::Salt { saltenv, .. } = url { format!(" from saltenv {saltenv}") } else { String::new() };
    log::error!("Unable to fetch file {url}{place}.");
    cx.set_retcode(1);
    T::default()
}

fn or_false(text: Option<String>) -> Value {
    text.map_or(false.into(), Into::into)
}

fn text_of(cx: &Ctx, url: &Url) -> Result<Value> {
    let decode = |bytes: &[u8]| {
        str::from_utf8(bytes).map(Value::from).map_err(|_| Error::execution(format!("{url} is not UTF-8 text")))
    };
    cx.files
        .load(url)?
        .map_or_else(|| Ok(Value::Bool(cx.is_called_directly() && missing(cx, url))), |bytes| decode(&bytes))
}

/// The files below a `salt://` folder, which are then fetched together.
fn files_below(cx: &Ctx, url: &Url, mut keep: impl FnMut(&str) -> Result<bool>) -> Result<Vec<(String, Url)>> {
    let Url::Salt { saltenv, path } = url else { return Err(Error::execution(format!("Unsupported path: {url}"))) };
    let (listing, mut found) = (cx.files.listing_of(saltenv, path)?, Vec::new());
    if !path.is_empty() && !listing.has_dir(path) && listing.files_with_prefix(&format!("{path}/")).is_empty() {
        return Ok(missing(cx, url));
    }
    for file in listing.files_with_prefix(format!("{path}/").trim_start_matches('/')) {
        if keep(file)? {
            found.push((file.clone(), Url::salt(saltenv, file)?));
        }
    }
    cx.files.prefetch(&found.iter().map(|(_, url)| url.clone()).collect::<Vec<_>>(), Expect::Hash);
    Ok(found)
}

fn get_file(args: GetFile, cx: &Ctx) -> Result<String> {
    let saltenv = environment(cx, args.saltenv);
    let render = |text| cx.render_argument(args.template.as_deref(), text, &saltenv);
    let url = Url::parse(&render(args.path)?, &saltenv)?;
    Ok(place(cx, &url, &saltenv, &render(args.dest)?, args.makedirs, None)?.unwrap_or_default())
}

fn get_file_str(args: GetFileStr, cx: &Ctx) -> Result<Value> {
    text_of(cx, &Url::parse(&args.path, &environment(cx, args.saltenv))?)
}

fn get_dir(args: GetDir, cx: &Ctx) -> Result<Value> {
    let saltenv = environment(cx, args.saltenv);
    let render = |text| cx.render_argument(args.template.as_deref(), text, &saltenv);
    let (url, dest) = (Url::parse(&render(args.path)?, &saltenv)?, render(args.dest)?);
    if dest.is_empty() {
        return Err(Error::invocation("dest is empty"));
    }
    let above = if let Url::Salt { path, .. } = &url { path.len() - url.file_name().len() } else { 0 };
    let mut paths = Vec::new();
    for (file, url) in files_below(cx, &url, |_| Ok(true))? {
        paths.push(or_false(place(cx, &url, &saltenv, &format!("{dest}/{}", &file[above..]), true, None)?));
    }
    Ok(Value::List(paths))
}

fn get_template(args: GetTemplate, cx: &Ctx) -> Result<String> {
    let saltenv = environment(cx, args.saltenv);
    let url = Url::parse(&args.path, &saltenv)?;
    let Some(content) = cx.files.load(&url)? else { return Ok(missing(cx, &url)) };
    let mut variables = args.kwargs.into_map();
    variables.extend(variables.get("context").and_then(Value::as_map).cloned().unwrap_or_default());
    let rendered = cx.render_source(&args.template, &url, &content, &saltenv, variables)?;
    let (dest, folders) = if args.dest.is_empty() {
        let unique =
            Url::Web(format!("salt://{}", url.to_string().trim_start_matches("salt://").trim_start_matches('/')));
        (cache_path(cx.identity, &unique, &saltenv)?, Some(PRIVATE_FOLDER))
    } else {
        (PathBuf::from(&args.dest), args.makedirs.then(Ownership::default))
    };
    let mut fill =
        |sink: &mut dyn Write| sink.write_all(rendered.as_bytes()).map(|()| true).context(|| "cannot write it");
    write(cx, &dest, folders, &mut fill).map(|_| dest.display().to_string())
}

fn get_url(args: GetUrl, cx: &Ctx) -> Result<Value> {
    let saltenv = environment(cx, args.saltenv);
    let url = Url::parse(&args.path, &saltenv)?;
    let Some(dest) = args.dest else { return text_of(cx, &url) };
    place(cx, &url, &saltenv, &dest, args.makedirs, args.source_hash.as_deref()).map(or_false)
}

fn cache_file(args: CacheFile, cx: &Ctx) -> Result<Value> {
    let saltenv = environment(cx, args.saltenv);
    let url = Url::parse(&args.path, &saltenv)?;
    let cache = || place(cx, &url, &saltenv, "", true, args.source_hash.as_deref());
    cx.files.verifying(args.verify_ssl, cache).map(or_false)
}

fn cache_files(args: CacheFiles, cx: &Ctx) -> Result<Value> {
    let saltenv = environment(cx, args.saltenv);
    let urls = args.paths.0.iter().flat_map(|paths| paths.split(',')).map(|path| Url::parse(path.trim(), &saltenv));
    let urls = urls.collect::<Result<Vec<_>>>()?;
    cx.files.prefetch(&urls, Expect::Hash);
    urls.iter().map(|url| place(cx, url, &saltenv, "", true, None).map(or_false)).collect()
}

fn cache_dir(args: CacheDir, cx: &Ctx) -> Result<Value> {
    let saltenv = environment(cx, args.saltenv);
    let any = |patterns: &[String], path: &str| {
        patterns.iter().try_fold(false, |found, pattern| match pattern.strip_prefix("E@") {
            Some(regex) => Ok::<_, Error>(found || Regex::new(regex)?.occurs_in(path)?),
            None => Ok(found || glob_matches(pattern, path)),
        })
    };
    let (include, exclude) = (&args.include_pat.0, &args.exclude_pat.0);
    let keep = |path: &str| Ok((include.is_empty() || any(include, path)?) && !any(exclude, path)?);
    let files = files_below(cx, &Url::parse(&args.path, &saltenv)?, keep)?;
    files
        .iter()
        .filter_map(|(_, url)| place(cx, url, &saltenv, "", true, None).map(|path| path.map(Value::from)).transpose())
        .collect()
}

fn cache_master(args: CacheMaster, cx: &Ctx) -> Result<Value> {
    let all = || OneOrMany(Vec::new());
    let (path, saltenv) = ("salt://".into(), args.saltenv);
    cache_dir(CacheDir { path, saltenv, _include_empty: Ignored, include_pat: all(), exclude_pat: all() }, cx)
}

fn local_copy(cx: &Ctx, path: &str) -> Result<PathBuf> {
    Ok(cache_folder(cx.identity)?.join(LOCAL_FILES).join(normalize(path.trim_start_matches('/'))?))
}

fn cache_local_file(args: CacheLocalFile, cx: &Ctx) -> Result<String> {
    let url = Url::Local(std::path::absolute(&args.path).context(|| "the path is empty")?);
    let dest = local_copy(cx, &args.path)?;
    Ok(if copy(cx, &url, &dest, Some(PRIVATE_FOLDER), None)? { dest.display().to_string() } else { missing(cx, &url) })
}

fn cache_dest(args: CacheDest, cx: &Ctx) -> Result<String> {
    let saltenv = environment(cx, args.saltenv);
    Ok(cache_path(cx.identity, &Url::parse(&args.url, &saltenv)?, &saltenv)?.display().to_string())
}

fn list_minion(args: ListMinion, cx: &Ctx) -> Result<Value> {
    let (cache, saltenv) = (cache_folder(cx.identity)?, normalize(&environment(cx, args.saltenv))?);
    let mut paths = BTreeSet::new();
    for folder in [cache.join("files").join(saltenv), cache.join(LOCAL_FILES)] {
        let files = walk(cx.host(), &folder, None)?.into_iter().filter(|(_, info)| !info.is_dir());
        paths.extend(files.map(|(path, _)| path.display().to_string()));
    }
    Ok(paths.into_iter().collect())
}

fn is_cached(args: IsCached, cx: &Ctx) -> Result<String> {
    if args.path.starts_with('/') {
        let copy = local_copy(cx, &args.path).ok().filter(|copy| cx.host().is_file(copy));
        if let Some(copy) = copy {
            return Ok(copy.display().to_string());
        }
    }
    let saltenv = environment(cx, args.saltenv);
    let url =
        if args.path.contains("://") { Url::parse(&args.path, &saltenv) } else { Url::salt(&saltenv, &args.path) };
    let path = cache_path(cx.identity, &url?, &saltenv)?;
    Ok(if cx.host().exists(&path) { path.display().to_string() } else { String::new() })
}
