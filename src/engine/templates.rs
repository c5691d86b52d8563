//! The `template=` argument of functions.

use super::{Ctx, Url};
use crate::base::{Error, Map, Result};
use crate::render::Template;

impl Ctx<'_> {
    /// Renders a command or a path, if an engine is named.
    pub fn render_argument(&self, engine: Option<&str>, text: String, saltenv: &str) -> Result<String> {
        let Some(engine) = engine.filter(|name| !name.is_empty()) else { return Ok(text) };
        if crate::IS_SMALL_THIN {
            return super::small_thin::refusal();
        }
        let (template, traces) =
            (Template { text: &text, origin: "the argument", saltenv, ..Template::default() }, self.files.traces());
        traces.render(&self.scope().id, &template, || {
            let rendered = self.render_text(engine, &template)?;
            // The file is asked for later, when there is no trace left to explain it by.
            if rendered.starts_with("salt://") && rendered != text {
                traces.explain()?;
            }
            Ok(rendered)
        })
    }

    /// Renders the content of a source file.
    pub fn render_source(
        &self,
        engine: &str,
        url: &Url,
        content: &[u8],
        saltenv: &str,
        variables: Map,
    ) -> Result<String> {
        let origin = &url.to_string();
        let text = str::from_utf8(content).map_err(|_| Error::execution(format!("{origin} is not UTF-8 text")))?;
        let (saltenv, path) = match url {
            Url::Salt { saltenv, path } => (saltenv.as_str(), Some(path.as_str())),
            _ => (saltenv, None),
        };
        self.render_text(engine, &Template { text, origin, saltenv, path, variables, ..Template::default() })
    }
}
