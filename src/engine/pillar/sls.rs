//! Renders the pillar's SLS files, with their includes, and merges them in order.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use super::Compiler;
use super::top::Matches;
use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map};
use crate::render::Template;

const MAX_INCLUDE_DEPTH: usize = 100;

/// One environment's files, while one host's pillar is compiled.
struct Environment<'a> {
    compiler: &'a Compiler<'a>,
    name: &'a str,
    matches: &'a Matches,
    available: OnceCell<BTreeSet<String>>,
    /// Each file's own data, without what it includes. This is what a second include of it gives, as in Salt.
    rendered: HashMap<String, Option<Map>>,
    errors: &'a mut Vec<String>,
}

impl Compiler<'_> {
    pub(super) fn render_matches(&self, errors: &mut Vec<String>) -> Result<Map> {
        let mut pillar = self.query.overrides.clone();
        for (name, matches) in &self.matches(errors)? {
            let (available, rendered) = Default::default();
            let mut environment = Environment { compiler: self, name, matches, available, rendered, errors };
            for pattern in &matches.names {
                for sls in environment.expand(pattern) {
                    self.merge(&mut pillar, environment.render(&sls, &Map::new(), 0).unwrap_or_default());
                }
            }
        }
        Ok(pillar)
    }

    /// The path and text of an SLS file.
    pub(super) fn find(&self, sls: &str, saltenv: &str) -> Result<Option<(String, String)>> {
        let stem = sls.replace('.', "/");
        for path in [format!("{stem}.sls"), format!("{stem}/init.sls")] {
            if let Some(text) = self.source.read(saltenv, self.dynamic_env(), &path)? {
                return Ok(Some((path, text)));
            }
        }
        Ok(None)
    }
}

impl Environment<'_> {
    fn matching(&self, pattern: &str) -> Vec<String> {
        let compiler = self.compiler;
        if !pattern.contains(['*', '?', '[']) {
            let exists = compiler.find(pattern, self.name).is_ok_and(|file| file.is_some());
            return Vec::from_iter(exists.then(|| pattern.to_owned()));
        }
        let available = self.available.get_or_init(|| compiler.source.names(self.name, compiler.dynamic_env()));
        available.iter().filter(|name| glob_matches(pattern, name)).cloned().collect()
    }

    /// A name that matches nothing stays, to be reported as missing.
    fn expand(&self, pattern: &str) -> Vec<String> {
        Some(self.matching(pattern)).filter(|names| !names.is_empty()).unwrap_or_else(|| vec![pattern.to_owned()])
    }

    /// `None` if the file gives nothing; any fault has then been listed.
    fn render(&mut self, sls: &str, variables: &Map, depth: usize) -> Option<Map> {
        let (path, mut own) = self.render_alone(sls, variables).map_err(|error| self.errors.push(error)).ok()??;
        let includes = own.shift_remove("include");
        self.rendered.insert(sls.to_owned(), Some(own.clone()));
        let Some(includes) = includes else { return Some(own) };
        let Value::List(includes) = includes else {
            self.errors.push(format!("Include Declaration in SLS '{sls}' is not formed as a list"));
            return Some(own);
        };
        if depth == MAX_INCLUDE_DEPTH {
            self.errors.push(format!("SLS '{sls}' is included more than {MAX_INCLUDE_DEPTH} deep"));
            return None;
        }
        let package =
            if path.ends_with("/init.sls") { sls } else { sls.rsplit_once('.').map_or("", |(above, _)| above) };
        let mut parts: Vec<Map> =
            includes.iter().flat_map(|item| self.include(item, package, variables, depth)).collect();
        parts.insert(if self.compiler.is_on("pillar_includes_override_sls") { 0 } else { parts.len() }, own);
        parts.into_iter().reduce(|mut merged, part| {
            self.compiler.merge(&mut merged, part);
            merged
        })
    }

    fn render_alone(&mut self, sls: &str, variables: &Map) -> Result<Option<(String, Map)>, String> {
        let (compiler, saltenv) = (self.compiler, self.name);
        let failure = |error| compiler.failure(&format!("SLS '{sls}'"), &error);
        let Some((path, text)) = compiler.find(sls, saltenv).map_err(failure)? else {
            return match compiler.source.folders(saltenv, compiler.dynamic_env())[..] {
                _ if self.matches.optional.contains(sls) => Ok(None),
                [] if compiler.source.snapshots.is_empty() => {
                    Err(format!("No matching pillar environment for environment '{saltenv}' found"))
                }
                _ => {
                    // The error goes to the host, which must not learn of other files.
                    let names = compiler.source.names(saltenv, compiler.dynamic_env());
                    if let Some(near) = crate::base::text::nearest(sls, names.iter().map(String::as_str)) {
                        compiler
                            .source
                            .complain(compiler.cx.id, &format!("there is no SLS '{sls}'; did you mean '{near}'?"));
                    }
                    Err(format!("Specified SLS '{sls}' in environment '{saltenv}' is not available on the salt master"))
                }
            };
        };
        self.rendered.insert(sls.to_owned(), None);
        let variables = variables.clone();
        let template = Template { text: &text, origin: &path, saltenv, path: Some(&path), sls: Some(sls), variables };
        match compiler.render(&template).map_err(failure)? {
            Value::Map(data) => Ok(Some((path, data))),
            empty if !empty.is_truthy() => Ok(None),
            _ => Err(format!("SLS '{sls}' does not render to a dictionary")),
        }
    }

    /// One item of `include`: a name, or `name: {defaults: VARIABLES, key: PATH}`.
    fn include(&mut self, item: &Value, package: &str, inherited: &Map, depth: usize) -> Vec<Map> {
        let (written, options) = item.as_map().and_then(Map::first).unwrap_or((item, &Value::Null));
        let (written, no_variables) = (written.to_string(), Map::new());
        let defaults = options.get("defaults").and_then(Value::as_map).unwrap_or(&no_variables);
        let variables = if item.as_map().is_some() { defaults } else { inherited };
        let names = match written.strip_prefix('.') {
            // Salt takes a top-level file of that name too, and first.
            Some(below) => {
                let relative = format!("{package}.{below}").trim_start_matches('.').to_owned();
                let found = [self.matching(below.trim_start_matches('.')), self.matching(&relative)].concat();
                if found.is_empty() { vec![relative] } else { found }
            }
            None => self.expand(&written),
        };
        let key = options.get("key").filter(|key| key.is_truthy()).map(Value::to_string);
        let nest = |data| key.iter().flat_map(|key| key.rsplit(':')).fold(data, |inner, name| map! { name => inner });
        let data = names.iter().filter_map(|name| {
            self.rendered.get(name).cloned().unwrap_or_else(|| self.render(name, variables, depth + 1))
        });
        data.filter(|data| !data.is_empty()).map(nest).collect()
    }
}
