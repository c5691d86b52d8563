//! Text that an edit takes from other files.

use super::fail;
use crate::base::value::merge;
use crate::base::{Map, Result, text};
use crate::engine::{OneOrMany, Probe, Url, args};
use crate::modules::file::functions::checksum::{Subject, Sum};
use crate::render::Template;
use crate::render::salt_filters::digests::hex_digest;

args! {
    /// Text from files
    pub struct Sources {
        /// A `salt://`, http(s) or local file that holds the text.
        source: Option<String> = None,
        /// The checksum of an http(s) or local source, as for `file.managed`.
        source_hash: Option<String> = None,
        /// The engine that renders each source.
        template: Option<String> = "jinja",
        /// Several sources.
        sources: Option<OneOrMany<String>> = None,
        /// The checksum of each of those.
        source_hashes: OneOrMany<Option<String>> = None,
        /// Variables for the template.
        defaults: Option<Map> = None,
        /// Variables that win over `defaults`.
        context: Option<Map> = None,
    }
}

impl Sources {
    pub fn addresses(&self) -> Vec<String> {
        self.source.iter().chain(self.sources.iter().flat_map(|all| &all.0)).cloned().collect()
    }

    pub fn texts(&self, probe: &Probe) -> Result<Vec<String>> {
        if self.source.is_some() && self.addresses().len() > 1 {
            return fail("source and sources are mutually exclusive");
        }
        if self.source_hash.is_some() && !self.source_hashes.0.is_empty() {
            return fail("source_hash and source_hashes are mutually exclusive");
        }
        let hashes =
            if self.source_hash.is_some() { std::slice::from_ref(&self.source_hash) } else { &self.source_hashes.0 };
        let hash = |index: usize| hashes.get(index)?.as_deref().filter(|hash| !hash.is_empty());
        self.addresses().iter().enumerate().map(|(index, address)| self.text(address, hash(index), probe)).collect()
    }

    fn text(&self, address: &str, hash: Option<&str>, probe: &Probe) -> Result<String> {
        let saltenv = probe.saltenv();
        let url = Url::parse(address, &saltenv)?;
        let Some(bytes) = probe.files().load(&url)? else {
            return fail(format!("Failed to load template file {address}"));
        };
        // A template can run commands, so this comes first.
        if let Some(hash) = hash.filter(|_| !matches!(url, Url::Salt { .. })) {
            let Sum { kind, digits } =
                Sum::read(hash, &Subject { hash_name: "", file: "", source: &url }, probe.files(), &saltenv)?;
            let actual = hex_digest(kind, &bytes)?;
            if actual.as_str() != Some(&digits) {
                return fail(format!(
                    "Specified {kind} checksum for {url} ({digits}) does not match actual checksum ({actual})"
                ));
            }
        }
        let text = text::lossy(bytes.to_vec());
        let Some(engine) = &self.template else { return Ok(text) };
        let variables = merge::shallow(self.defaults.as_ref(), self.context.as_ref());
        let path = address.strip_prefix("salt://").and_then(|path| path.split('?').next());
        probe.render_text(
            engine,
            &Template { text: &text, origin: &url.to_string(), saltenv: &saltenv, path, sls: None, variables },
        )
    }
}
