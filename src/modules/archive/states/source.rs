//! Where an archive comes from, its copy in the cache, and the record of what was last extracted.

use std::path::{Path, PathBuf};

use super::etag;
use crate::base::{Error, Result, Value};
use crate::engine::files::cache::cache_folder;
use crate::engine::fileserver::FileInfo;
use crate::engine::{Ctx, Ignored, Probe, Url, args};
use crate::host::web::redact;
use crate::host::{Follow, Host, Observer, Ownership};
use crate::modules::cp::functions::cache_path;
use crate::modules::file::functions::checksum::{self, Subject, Sum};
use crate::modules::file::functions::paths::text;
use crate::modules::file::states::{Signatures, candidates};

const PRIVATE_FOLDER: Ownership = Ownership { uid: None, gid: None, mode: Some(0o700) };

args! {
    pub struct Origin {
        /// A `salt://`, http(s) or local source, or a list of them, of which the first that exists is taken.
        pub source: Value,
        /// Its checksum: digits, `sha256=digits`, or the place of a file of checksums.
        pub source_hash: Option<String> = None,
        /// The name by which that file lists the source.
        source_hash_name: Option<String> = None,
        /// Extract again when the archive differs from the one last extracted, though no file is missing.
        pub source_hash_update: bool = false,
        /// With `source_hash_update`: look at nothing else if the checksum is that of the archive last extracted.
        pub skip_files_list_verify: bool = false,
        /// Check no checksum. An http(s) source is then downloaded on every run.
        pub skip_verify: bool = false,
        /// Without a `source_hash`: accept an http(s) source, and download it again only when its ETag has changed.
        use_etag: bool = false,
        /// Keep a download in the cache.
        keep_source: Option<bool> = None,
        /// An older name for `keep_source`.
        keep: bool = true,
        pub signatures: Signatures,
        _list_options: Ignored = None,
    }
}

pub struct Source {
    pub url: Url,
    /// For comments.
    pub shown: String,
    /// The archive on this host, once it has been fetched.
    pub path: PathBuf,
    /// `None` if nothing is to be checked.
    sum: Option<Sum>,
    /// Holds the SHA-256 and the given checksum of the archive that was last extracted from here to there.
    record: PathBuf,
    /// Stands for the state and its destination, at the end of a record.
    state: String,
}

impl Origin {
    fn choose(&self, probe: &Probe) -> Result<(String, Url, Option<String>)> {
        for (text, hash) in candidates(&self.source) {
            let url = Url::parse(&text, &probe.saltenv())?;
            if self.source.as_list().is_none() || probe.files().hash(&url).is_ok_and(|info| info.is_some()) {
                return Ok((text, url, hash.or_else(|| self.source_hash.clone()).filter(|hash| !hash.is_empty())));
            }
        }
        Err(Error::execution(match &self.source {
            Value::List(list) if !list.is_empty() => "none of the specified sources were found".into(),
            other => format!("Invalid source \"{other}\""),
        }))
    }

    pub fn find(&self, probe: &Probe, destination: &str) -> Result<Source> {
        let (given, url, hash) = self.choose(probe)?;
        let (path, shown) = match &url {
            Url::Local(path) => {
                let path = probe.host().real_path(path);
                if !probe.host().is_file(&path) {
                    return Err(Error::absent(format!("Source file '{}' does not exist", path.display())));
                }
                (path.clone(), text(&path))
            }
            _ => (cache_path(probe.identity(), &url, &probe.saltenv())?, redact(&given)),
        };
        let subject =
            Subject { hash_name: self.source_hash_name.as_deref().unwrap_or_default(), file: "", source: &url };
        let sum = self.signatures.sum(probe, hash.as_deref().filter(|_| !self.skip_verify), &subject)?;
        let key = FileInfo::of_bytes(format!("{shown}\0{destination}").as_bytes(), 0).sha256;
        let state = FileInfo::of_bytes(format!("{}\0{destination}", probe.state_id()).as_bytes(), 0).sha256;
        Ok(Source {
            url,
            shown,
            path,
            sum,
            state,
            record: cache_folder(probe.identity())?.join("archive_hash").join(key),
        })
    }

    pub fn keeps_source(&self) -> bool {
        self.keep_source.unwrap_or(self.keep)
    }

    /// A copy that fails is not kept.
    pub fn verify_signature(&self, source: &Source, cx: &Ctx) -> Result<()> {
        let copy = |sink: &mut dyn std::io::Write| cx.files.copy_to(&Url::Local(source.path.clone()), sink).map(drop);
        let verdict = self.signatures.verify_source(&Probe::new(cx), &copy);
        if verdict.is_err() && !source.is_local() {
            cx.host().remove(&source.path)?;
        }
        verdict
    }

    /// Brings the source into the cache, and checks it.
    pub fn fetch(&self, source: &Source, cx: &Ctx) -> Result<()> {
        let (Source { url, shown, path, .. }, host) = (source, cx.host());
        if matches!(url, Url::Web(_)) && source.sum.is_none() && !self.skip_verify && !self.use_etag {
            return Err(Error::execution(format!(
                "Unable to verify upstream hash of source file {shown}, please set source_hash or set skip_verify or \
                 use_etag to True"
            )));
        }
        host.make_folders(path.parent().unwrap_or(path), Follow::Trusted, PRIVATE_FOLDER)?;
        if matches!(url, Url::Web(_)) && source.sum.is_none() && self.use_etag {
            return etag::refresh(cx, url, path);
        }
        let mut draft = host.draft(path, Follow::Trusted, Ownership::default())?;
        if !cx.files.copy_to(url, &mut draft)? {
            return Err(Error::execution(format!("Failed to cache {shown}: there is no such file")));
        }
        draft.commit()?;
        if let Some((actual, wanted)) = source.mismatch(host)? {
            host.remove(path)?;
            return Err(Error::execution(format!(
                "The hash of {shown} ({actual}) does not match the specified hash ({wanted})"
            )));
        }
        Ok(())
    }
}

impl Source {
    pub fn is_local(&self) -> bool {
        matches!(self.url, Url::Local(_))
    }

    /// The copy's checksum and the given one, if they differ.
    pub fn mismatch(&self, host: &Observer) -> Result<Option<(String, &str)>> {
        let Some(Sum { kind, digits }) = &self.sum else { return Ok(None) };
        let actual = checksum::of_file(host, &self.path, kind)?;
        Ok((actual != *digits).then_some((actual, digits)))
    }

    /// Whether the cache has a copy that is known to be right.
    pub fn is_cached(&self, probe: &Probe) -> Result<bool> {
        if !probe.host().is_file(&self.path) || self.mismatch(probe.host())?.is_some() {
            return Ok(false);
        }
        if matches!(self.url, Url::Web(_)) {
            return Ok(self.sum.is_some());
        }
        let served = probe.files().hash(&self.url)?.map(|info| info.sha256);
        Ok(served == Some(checksum::of_file(probe.host(), &self.path, "sha256")?))
    }

    pub fn recorded(&self, host: &Observer) -> Option<String> {
        host.peek(&self.record)
    }

    pub fn is_recorded_sum(&self, host: &Observer) -> bool {
        let both = self.recorded(host).zip(self.sum.as_ref());
        both.is_some_and(|(record, sum)| record.split_whitespace().any(|digits| digits == sum.digits))
    }

    /// What the record should hold; `None` without a checksum.
    pub fn fingerprint(&self, host: &Observer) -> Result<Option<String>> {
        let with = |sum: &Sum| {
            Ok(format!("{} {} {}\n", checksum::of_file(host, &self.path, "sha256")?, sum.digits, self.state))
        };
        self.sum.as_ref().map(with).transpose()
    }

    pub fn record(&self, host: &Host, fingerprint: &str) -> Result<()> {
        let folder = self.record.parent().unwrap_or(Path::new("/"));
        host.make_folders(folder, Follow::Trusted, PRIVATE_FOLDER)?;
        // What the state extracted from other sources is no longer in place.
        for (other, _) in host.children(folder)? {
            if host.peek(&other).is_some_and(|record| record.trim_end().ends_with(&self.state)) {
                host.remove(&other)?;
            }
        }
        host.write_file(&self.record, Follow::Trusted, Ownership::default(), fingerprint.as_bytes())
    }
}
