//! `archive.zip`, which needs no program.

use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::{Context, Error, Result};
use crate::engine::{Ctx, Unsupported, Words, functions};
use crate::host::archive::ZipWriter;
use crate::host::process::refuse_if_stopped;
use crate::host::{Follow, Observer, Ownership};
use crate::modules::common::walk;
use crate::modules::file::functions::paths::{expand_glob, join, normpath, text};

functions! {
    /// Write a zip archive, and return the names in it.
    struct Zip as "archive.zip" => zip {
        /// The archive to write.
        zip_file: String,
        /// Paths or globs. A link to a file is stored as that file.
        sources: Words,
        /// Render the paths with this engine first.
        template: Option<String> = None,
        /// The folder that relative sources are in. Names in the archive start below it.
        cwd: Option<String> = None,
        _runas: Unsupported = None,
        _zip64: Unsupported = false,
    }
}

/// What a source stands for, with all below it.
fn find(host: &Observer, source: &str, cwd: Option<&str>) -> Result<Vec<(PathBuf, Metadata)>> {
    let above = match cwd {
        _ if source.starts_with('/') => String::new(),
        Some(cwd) => format!("{}/", cwd.trim_end_matches('/')),
        None => return Err(Error::invocation("Relative paths require the 'cwd' parameter")),
    };
    let whole = join(&above, source);
    let tops = if host.exists(&whole) { vec![whole.clone()] } else { expand_glob(host, &above, source) };
    let mut all = Vec::new();
    for top in tops.iter().map(|top| PathBuf::from(normpath(top))) {
        all.extend(host.info(&top, true)?.or(host.info(&top, false)?).map(|info| (top.clone(), info)));
        all.extend(walk(host, &top, None)?);
    }
    if all.is_empty() { Err(Error::execution(format!("The source {whole} does not exist"))) } else { Ok(all) }
}

fn zip(args: Zip, cx: &Ctx) -> Result<Vec<String>> {
    let (host, cwd) = (cx.host(), args.cwd.as_deref().filter(|cwd| !cwd.is_empty()));
    if cwd.is_some_and(|cwd| !cwd.starts_with('/')) {
        return Err(Error::invocation("cwd must be absolute"));
    }
    let render = |path: &str| cx.render_argument(args.template.as_deref(), path.into(), &cx.saltenv());
    let archive = std::path::absolute(render(&args.zip_file)?).context(|| "zip_file is not a path")?;
    let found = args.sources.0.iter().map(|source| find(host, &render(source)?, cwd));
    let found = found.collect::<Result<Vec<_>>>()?.concat();

    let mut writer = ZipWriter::new(host.draft(&archive, Follow::Trusted, Ownership::default())?);
    let (itself, root) = (host.real_path(&archive), PathBuf::from(normpath(cwd.unwrap_or("/"))));
    let mut names = indexmap::IndexSet::new();
    for (path, info) in found.into_iter().filter(|(path, _)| host.real_path(path) != itself) {
        refuse_if_stopped()?;
        let info = host.info(&path, true).ok().flatten().filter(Metadata::is_file).unwrap_or(info);
        let below = path.strip_prefix(&root).or_else(|_| path.strip_prefix("/")).unwrap_or(&path);
        let name = text(below) + if info.is_dir() { "/" } else { "" };
        if name != "/" && names.insert(name.clone()) {
            let mut content = content_of(host, &path, &info)?;
            writer.add(&name, &info, &mut content).context(|| format!("cannot pack {}", path.display()))?;
        }
    }
    writer.finish().context(|| format!("cannot write {}", archive.display()))?.commit()?;
    Ok(names.into_iter().collect())
}

fn content_of(host: &Observer, path: &Path, info: &Metadata) -> Result<Box<dyn Read>> {
    Ok(match host.link_target(path).filter(|_| info.is_symlink()) {
        Some(target) => Box::new(io::Cursor::new(target.as_os_str().as_bytes().to_vec())),
        None if info.is_dir() => Box::new(io::empty()),
        None => {
            // Root must not pack, for a user to read, what that user's link leads to.
            host.refuse_planted(path, Follow::Trusted)?;
            Box::new(host.open_regular(path)?)
        }
    })
}
