//! Picks a managed file's source, verifies it, and renders it.

use super::content::Content;
use super::fail;
use super::signatures::Signatures;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ignored, Probe, Url, args};
use crate::modules::file::functions::changes::is_binary;
use crate::modules::file::functions::checksum::{self, Hasher, Subject, Sum};
use crate::modules::file::functions::paths::Name;
use crate::render::Template;

args! {
    pub struct Verifying {
        /// The checksum of an http(s) or local source: digits, `sha256=digits`, or the place of a file of checksums.
        source_hash: Option<String> = None,
        /// The name by which that file lists the source.
        source_hash_name: Option<String> = None,
        /// Accept an http(s) source without a checksum. It is then downloaded on every run.
        skip_verify: bool = false,
        /// The same, unless there is a `source_hash`.
        use_etag: bool = false,
        _keep_source: Ignored = true,
        /// If false, accept any certificate of an https server.
        pub verify_ssl: bool = true,
        pub signatures: Signatures,
    }
}

pub struct Source {
    /// As it was written.
    pub text: String,
    pub url: Url,
    hash: Option<String>,
}

pub struct Fetched {
    pub content: Content,
    /// `None` for a download, which has none.
    pub mode: Option<u32>,
    /// The comment, if it is not what `source_hash` says.
    pub mismatch: Option<String>,
}

/// The places in a `source` argument, each with its own checksum if it has one.
pub fn candidates(source: &Value) -> Vec<(String, Option<String>)> {
    let one = |item: &Value| match item.as_map().and_then(Map::first) {
        Some((place, hash)) => (place.to_string(), hash.is_truthy().then(|| hash.to_string())),
        None => (item.to_string(), None),
    };
    source.as_list().unwrap_or(std::slice::from_ref(source)).iter().filter(|item| item.is_truthy()).map(one).collect()
}

/// The candidates that the file server would be asked for.
pub fn served(source: &Value) -> Vec<String> {
    candidates(source).into_iter().map(|(place, _)| place).filter(|place| place.starts_with("salt://")).collect()
}

impl Verifying {
    /// The only source, or the first of a list that exists.
    pub fn choose(&self, probe: &Probe, name: &Name, source: &Value) -> Result<Source> {
        for (text, hash) in candidates(source) {
            let is_only = source.as_list().is_none();
            if !is_only && !text.starts_with('/') && !text.contains("://") {
                continue;
            }
            let url = Url::parse(&text, &probe.saltenv())?;
            let hash = hash.or_else(|| self.source_hash.clone()).filter(|hash| !hash.is_empty());
            let source = Source { text, url, hash };
            let exists = || match &source.url {
                Url::Web(_) => Ok(self.is_in_place(probe, name, &source) || probe.files().hash(&source.url).is_ok()),
                Url::Local(path) => Ok(probe.host().exists(path)),
                Url::Salt { .. } => probe.files().hash(&source.url).map(|info| info.is_some()),
            };
            if is_only || exists()? {
                return Ok(source);
            }
        }
        fail("none of the specified sources were found")
    }

    fn sum(&self, probe: &Probe, name: &Name, source: &Source) -> Result<Option<Sum>> {
        let hash_name = self.source_hash_name.as_deref().unwrap_or_default();
        let subject = Subject { hash_name, file: &name.0, source: &source.url };
        let is_needed = !matches!(source.url, Url::Salt { .. }) || self.signatures.covers_sum();
        self.signatures.sum(probe, source.hash.as_deref().filter(|_| !self.skip_verify && is_needed), &subject)
    }

    /// The checksum that is asked of a source of any kind.
    pub fn sum_of(&self, probe: &Probe, url: &Url) -> Result<Option<Sum>> {
        let subject =
            Subject { hash_name: self.source_hash_name.as_deref().unwrap_or_default(), file: "", source: url };
        self.signatures.sum(
            probe,
            self.source_hash.as_deref().filter(|hash| !hash.is_empty() && !self.skip_verify),
            &subject,
        )
    }

    pub fn needs_no_sum(&self) -> bool {
        self.skip_verify || self.use_etag
    }

    /// Whether the file already has a download's checksum.
    pub fn is_in_place(&self, probe: &Probe, name: &Name, source: &Source) -> bool {
        let has = |sum: Sum| checksum::of_file(probe.host(), name, sum.kind).is_ok_and(|digits| digits == sum.digits);
        matches!(source.url, Url::Web(_)) && self.sum(probe, name, source).ok().flatten().is_some_and(has)
    }

    pub fn fetch(&self, probe: &Probe, name: &Name, source: &Source) -> Result<Fetched> {
        let (url, files) = (&source.url, probe.files());
        let sum = self.sum(probe, name, source).map_err(|error| error.at("Unable to manage file"))?;
        let is_download = matches!(url, Url::Web(_));
        if is_download && sum.is_none() && !self.needs_no_sum() {
            return fail(format!(
                "Unable to verify upstream hash of source file {url}, please set source_hash or set skip_verify to True"
            ));
        }
        let info = files
            .hash(url)
            .map_err(|error| if is_download { error.at(format!("Failed to cache {url}")) } else { error })?;
        let info = info.ok_or_else(|| missing(probe, source))?;
        let mut fetched = Fetched {
            mode: (!is_download).then_some(info.mode & 0o7777),
            content: Content::Source(url.clone(), info),
            mismatch: None,
        };
        self.signatures.verify_source(probe, &|sink| fetched.content.write_to(files, sink))?;
        if let Some(Sum { kind, digits }) = sum {
            let mut hasher = Hasher::new(kind)?;
            fetched.content.write_to(files, &mut hasher)?;
            let actual = hasher.finish();
            let subject = if probe.host().exists(&**name) { url.to_string() } else { name.to_string() };
            fetched.mismatch = (actual != digits).then(|| {
                format!("Specified {kind} checksum for {subject} ({digits}) does not match actual checksum ({actual})")
            });
        }
        Ok(fetched)
    }
}

fn missing(probe: &Probe, source: &Source) -> Error {
    match &source.url {
        Url::Local(path) => Error::absent(format!("Local file source {} does not exist", path.display())),
        _ => Error::execution(format!("Source file {} not found in saltenv '{}'", source.text, probe.saltenv())),
    }
}

impl Source {
    /// Binary files pass as they are.
    pub fn render(&self, probe: &Probe, engine: &str, content: &Content, variables: Map) -> Result<Content> {
        let (origin, usual_saltenv) = (self.url.to_string(), probe.saltenv());
        let (saltenv, path, bytes) = match &self.url {
            Url::Salt { saltenv, path } => {
                (saltenv, Some(&**path), probe.files().load(&self.url)?.ok_or_else(|| missing(probe, self))?)
            }
            _ => {
                let mut bytes = Vec::new();
                content.write_to(probe.files(), &mut bytes)?;
                (&usual_saltenv, None, bytes.into())
            }
        };
        match std::str::from_utf8(&bytes) {
            Ok(text) => {
                let template = Template { text, origin: &origin, saltenv, path, variables, ..Template::default() };
                probe.render_text(engine, &template).map(Content::of)
            }
            Err(_) if is_binary(&bytes[..bytes.len().min(2048)]) => Ok(Content::Bytes(bytes.clone())),
            Err(_) => {
                Err(Error::execution(format!("The template {origin} is not UTF-8 text")).hint("save it as UTF-8"))
            }
        }
    }
}
