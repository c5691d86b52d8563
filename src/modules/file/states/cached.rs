//! `file.cached` and `file.not_cached`.

use std::path::{Path, PathBuf};

use super::content::Content;
use super::fail;
use super::source::Verifying;
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, Url, states};
use crate::host::{Follow, Observer, Ownership};
use crate::modules::cp::functions::{PRIVATE_FOLDER, cache_path};
use crate::modules::file::functions::checksum::{self, Hasher, Sum};
use crate::modules::file::functions::paths::{Name, text};

states! {
    /// Keep a copy of a source in the host's cache, where `cp.is_cached` finds it.
    pub struct Cached as "file.cached", Reads {
        /// A `salt://` or http(s) source. A local one is only checked.
        name: Name,
        verifying: Verifying,
    }

    /// Remove a source's copy from the host's cache.
    pub struct NotCached as "file.not_cached", Reads {
        /// The source.
        name: Name,
    }
}

pub struct CachePlan {
    url: Url,
    path: PathBuf,
    sum: Option<Sum>,
    /// The checksum of the copy that is there.
    old: Option<String>,
}

fn place(probe: &Probe, name: &Name) -> Result<(Url, PathBuf)> {
    let url = Url::parse(&name.0, &probe.saltenv())?;
    let path = cache_path(probe.identity(), &url, &probe.saltenv())?;
    Ok((url, path))
}

fn kind_of(sum: Option<&Sum>) -> &'static str {
    sum.map_or("sha256", |sum| sum.kind)
}

fn local_comment(host: &Observer, path: &Path, sum: Option<Sum>, actual: Option<String>) -> Result<String> {
    let path = text(&host.real_path(path));
    match (sum, actual) {
        _ if !host.exists(&path) => fail(format!("File {path} is not present on the minion")),
        (None, _) => Ok(format!("File {path} is present on the minion")),
        (Some(sum), Some(actual)) if sum.digits == actual => {
            Ok(format!("File {path} is present on the minion and has hash {actual}"))
        }
        (Some(sum), actual) => fail(format!(
            "File {path} is present on the minion, but the hash ({}) does not match the specified hash ({})",
            actual.unwrap_or_default(),
            sum.digits
        )),
    }
}

impl State for Cached {
    type Plan = CachePlan;

    fn check(&self, probe: &Probe) -> Result<Check<CachePlan>> {
        let ((url, path), host, verifying) = (place(probe, &self.name)?, probe.host(), &self.verifying);
        let sum = probe.files().verifying(verifying.verify_ssl, || verifying.sum_of(probe, &url))?;
        if matches!(url, Url::Web(_)) && sum.is_none() && !verifying.needs_no_sum() {
            return fail(format!(
                "Unable to verify upstream hash of source file {url}, please set source_hash or set skip_verify or use_etag to True"
            ));
        }
        let old = host.is_file(&path).then(|| checksum::of_file(host, &path, kind_of(sum.as_ref()))).transpose()?;
        let comment = match (old.as_ref().filter(|_| !matches!(url, Url::Local(_))), &sum) {
            (None, _) => format!("File will be cached: {url}"),
            (Some(_), None) => format!("No hash found. File will be cached: {url}"),
            (Some(old), Some(sum)) if *old == sum.digits => format!("File already cached: {url}"),
            (Some(_), Some(_)) => format!("Hashes don't match.\nFile will be cached: {url}"),
        };
        Ok(Check::Change(CachePlan { url, path, sum, old }, Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, CachePlan { url, path, sum, old }: CachePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, wanted) = (cx.host(), sum.as_ref().map(|sum| sum.digits.clone()));
        let copy = |sink: &mut dyn std::io::Write| cx.files.copy_to(&url, sink).map(drop);
        cx.files
            .verifying(self.verifying.verify_ssl, || self.verifying.signatures.verify_source(&Probe::new(cx), &copy))?;
        if let Url::Local(path) = &url {
            return local_comment(host, path, sum, old);
        }
        let mut store = || {
            let missing = || Error::execution(format!("Failed to cache {url}, check minion log for more information"));
            let content = Content::Source(url.clone(), cx.files.hash(&url)?.ok_or_else(missing)?);
            let mut hasher = Hasher::new(kind_of(sum.as_ref()))?;
            content.write_to(&cx.files, &mut hasher)?;
            let new = hasher.finish();
            if let Some(wanted) = wanted.as_ref().filter(|wanted| **wanted != new) {
                return fail(format!(
                    "File {url} is not cached: its hash ({new}) does not match the specified hash ({wanted})"
                ));
            }
            if old.as_ref() != Some(&new) {
                host.make_folders(path.parent().unwrap_or(&path), Follow::Trusted, PRIVATE_FOLDER)?;
                let mut draft = host.draft(&path, Follow::Trusted, Ownership::default())?;
                content.write_to(&cx.files, &mut draft)?;
                draft.commit()?;
                *changes = map! { "hash" => map! { "old" => old.clone(), "new" => new } };
            }
            Ok(())
        };
        if wanted.is_none() || wanted != old {
            cx.files.verifying(self.verifying.verify_ssl, &mut store)?;
        }
        Ok(match wanted {
            Some(digits) => format!("File is already cached to {} with hash {digits}", path.display()),
            None => format!("File is cached to {}", path.display()),
        })
    }
}

impl State for NotCached {
    type Plan = PathBuf;

    fn check(&self, probe: &Probe) -> Result<Check<PathBuf>> {
        let (url, path) = place(probe, &self.name)?;
        Ok(match url {
            Url::Local(_) => Check::Satisfied(format!(
                "File {} is a local path, no action taken",
                probe.host().real_path(&path).display()
            )),
            _ if !probe.host().is_file(&path) => Check::Satisfied(format!("{url} is not cached")),
            _ => {
                let preview =
                    Outcome::pending(format!("{} would be deleted", path.display()), map! { "deleted" => true });
                Check::Change(path, preview)
            }
        })
    }

    fn apply(&self, path: PathBuf, cx: &Ctx, changes: &mut Map) -> Result<String> {
        cx.host().remove(&path)?;
        *changes = map! { "deleted" => true };
        Ok(format!("{} was deleted", path.display()))
    }
}
