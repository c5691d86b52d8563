//! Text that an edit takes from other files.

use super::fail;
use crate::engine::{Lacking, OneOrMany, Probe, Url, args};
use crate::render::Template;
use crate::value::{Map, Result, text};

args! {
    /// Text from files
    pub struct Sources {
        /// A `salt://` or local file that holds the text.
        source: Option<String> = None,
        _source_hash: Lacking = None,
        /// The engine that renders each source.
        template: Option<String> = "jinja",
        /// Several sources.
        sources: Option<OneOrMany<String>> = None,
        _source_hashes: Lacking = None,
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
        self.addresses().iter().map(|address| self.text(address, probe)).collect()
    }

    fn text(&self, address: &str, probe: &Probe) -> Result<String> {
        let saltenv = probe.saltenv();
        let Some(bytes) = probe.files().load(&Url::parse(address, &saltenv)?)? else {
            return fail(format!("Failed to load template file {address}"));
        };
        let text = text::lossy(bytes.to_vec());
        let Some(engine) = &self.template else { return Ok(text) };
        let variables = self.defaults.iter().chain(&self.context).flat_map(Map::clone).collect();
        let path = address.strip_prefix("salt://").and_then(|path| path.split('?').next());
        probe.render_text(
            engine,
            &Template { text: &text, origin: address, saltenv: &saltenv, path, sls: None, variables },
        )
    }
}
