//! Copies a minion's files to its master.

use std::io::Read;
use std::path::Path;

use crate::base::pattern::glob_matches;
use crate::base::{Context, Error, ErrorKind, Result};
use crate::engine::fileserver::normalize;
use crate::engine::{Ctx, Upload, functions};
use crate::modules::common::{succeeded, walk};

const PIECE_BYTES: u64 = 256 << 10;

functions! {
    /// Copy a file to `minions/ID/files` in the master's cache. The master needs `file_recv: True`.
    struct Push as "cp.push" => push {
        /// Its absolute path.
        path: String,
        /// Store a link's content under the link's path, not its target's.
        keep_symlinks: bool = false,
        /// Store it under this path instead.
        upload_path: Option<String> = None,
        /// Remove it once the master has it all.
        remove_source: bool = false,
    }

    /// Copy the files below a folder, as `cp.push` does.
    struct PushDir as "cp.push_dir" => push_dir {
        /// Its absolute path.
        path: String,
        /// Only the files whose names match.
        glob: Option<String> = None,
        /// Store them below this path instead.
        upload_path: Option<String> = None,
    }
}

fn require_absolute(path: &str) -> Result<&Path> {
    if !path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(Error::execution(format!("'{path}' is not an absolute path without '..'")));
    }
    Ok(path.as_ref())
}

fn send(cx: &Ctx, file: &Path, upload_path: Option<&str>) -> Result<()> {
    let stored_as = upload_path.filter(|path| !path.is_empty()).map_or_else(|| file.display().to_string(), Into::into);
    let path = normalize(stored_as.trim_start_matches('/'))?;
    let (mut source, failure) = (cx.host().open_regular(file)?, || format!("cannot read {}", file.display()));
    let (size, mut offset) = (source.metadata().context(failure)?.len(), 0);
    loop {
        let mut bytes = Vec::new();
        let length = source.by_ref().take(PIECE_BYTES).read_to_end(&mut bytes).context(failure)? as u64;
        if length > 0 || offset == 0 {
            cx.upstream.upload(Upload { path: path.clone(), offset, size, bytes })?;
        }
        if length < PIECE_BYTES {
            return Ok(());
        }
        offset += length;
    }
}

/// Salt answers false, and logs why. Having no master is an error.
fn answer(cx: &Ctx, pushed: Result<()>) -> Result<bool> {
    match pushed {
        Err(error) if error.kind == ErrorKind::Unsupported => Err(error),
        pushed => Ok(succeeded(cx, pushed)),
    }
}

fn push(args: Push, cx: &Ctx) -> Result<bool> {
    let work = || {
        let given = require_absolute(&args.path)?;
        let file = if args.keep_symlinks { given.into() } else { cx.host().real_path(given) };
        send(cx, &file, args.upload_path.as_deref())?;
        if args.remove_source { cx.host().remove(&file).map(drop) } else { Ok(()) }
    };
    answer(cx, work())
}

fn push_dir(args: PushDir, cx: &Ctx) -> Result<bool> {
    let work = || {
        let (host, upload_path) = (cx.host(), args.upload_path.as_deref().filter(|path| !path.is_empty()));
        let top = host.real_path(require_absolute(&args.path)?);
        if host.is_file(&top) {
            return send(cx, &top, upload_path);
        }
        let is_named = |path: &Path| {
            args.glob
                .as_ref()
                .is_none_or(|glob| glob_matches(glob, &path.file_name().unwrap_or_default().to_string_lossy()))
        };
        let mut files = walk(host, &top, None)?;
        files.retain(|(path, _)| host.is_file(path) && is_named(path));
        if files.is_empty() {
            return Err(Error::execution(format!("{} has no file to push", top.display())));
        }
        files.iter().try_for_each(|(path, _)| {
            let below = path.strip_prefix(&top).unwrap_or(path).display();
            send(cx, &host.real_path(path), upload_path.map(|above| format!("{above}/{below}")).as_deref())
        })
    };
    answer(cx, work())
}
