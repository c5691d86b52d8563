//! Finds and renders SLS files, and follows their includes.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::fault::Fault;
use super::high::{High, Origin, first_entry};
use super::text_list;
use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, text};
use crate::engine::notes::HINT;
use crate::engine::{Ctx, Expect, Notes, Url};
use crate::render::Template;

/// How deeply files may include each other.
const MAX_INCLUDE_DEPTH: usize = 200;
const MOST_HINTS: usize = 20;
const FIRST_AUTOMATIC_ORDER: u64 = 10_000;

/// The SLS names or globs that are wanted from each environment.
pub type Matches = IndexMap<String, Vec<String>>;

/// The state files that one job can see.
pub struct Tree<'a> {
    pub cx: &'a Ctx<'a>,
    names: RefCell<HashMap<String, Rc<BTreeSet<String>>>>,
}

impl<'a> Tree<'a> {
    pub fn new(cx: &'a Ctx<'a>) -> Self {
        Self { cx, names: RefCell::default() }
    }

    /// `base` first, unless `env_order` says otherwise; that also leaves out those that it does not name.
    pub fn environments(&self) -> Result<IndexSet<String>> {
        let served = self.cx.files.environments()?;
        let ordered = text_list(self.cx.opts.get("env_order"));
        Ok(if ordered.is_empty() {
            std::iter::once("base".into()).chain(served).collect()
        } else {
            ordered.into_iter().filter(|name| served.contains(name)).collect()
        })
    }

    pub fn has_environment(&self, saltenv: &str) -> Result<bool> {
        Ok(saltenv == "base" || self.environments()?.iter().any(|name| name == saltenv || name == "__env__"))
    }

    /// Every SLS name in an environment.
    pub fn names(&self, saltenv: &str) -> Result<Rc<BTreeSet<String>>> {
        if let Some(names) = self.names.borrow().get(saltenv) {
            return Ok(names.clone());
        }
        let listing = self.cx.files.listing(saltenv)?;
        let stems =
            listing.files.iter().filter_map(|path| path.strip_suffix("/init.sls").or(path.strip_suffix(".sls")));
        let names = Rc::new(stems.map(|stem| stem.replace('/', ".")).collect::<BTreeSet<_>>());
        self.names.borrow_mut().insert(saltenv.into(), names.clone());
        Ok(names)
    }

    /// The names that a glob matches. Anything else stands for itself.
    pub fn expand(&self, saltenv: &str, pattern: &str) -> Result<Vec<String>> {
        let mut found = Vec::new();
        if pattern.contains(['*', '?', '[']) {
            found.extend(self.names(saltenv)?.iter().filter(|name| glob_matches(pattern, name)).cloned());
        }
        Ok(if found.is_empty() { vec![pattern.into()] } else { found })
    }

    /// The path and content of `a/b.sls`, or else of `a/b/init.sls`.
    pub fn locate(&self, saltenv: &str, sls: &str) -> Result<Option<(String, Rc<[u8]>)>> {
        self.announce(saltenv, &[sls.into()]);
        for path in candidates(sls) {
            if let Some(bytes) = self.cx.files.read(saltenv, &path)? {
                return Ok(Some((path, bytes)));
            }
        }
        Ok(None)
    }

    /// Adds the file and line of each fault, as a note.
    pub fn with_places(&self, mut errors: Vec<String>, faults: &[Fault]) -> Vec<String> {
        for fault in faults.iter().take(if self.cx.takes_notes(Notes::OfFailures) { MOST_HINTS } else { 0 }) {
            let Ok(Some((path, bytes))) = self.locate(&fault.saltenv, &fault.sls) else { continue };
            let line = fault.line_in(&String::from_utf8_lossy(&bytes)).map(|line| format!(":{line}"));
            errors.push(format!("{HINT}salt://{path}{}: {}", line.unwrap_or_default(), fault.remark));
        }
        errors
    }

    /// A note for a name that no file has. Over SSH, only the controller sees the job's own errors.
    pub fn suggest(&self, saltenv: &str, sls: &str) -> Option<String> {
        let names = self.cx.takes_notes(Notes::OfFailures).then(|| self.names(saltenv).ok())??;
        let near = text::nearest(&sls.trim_end_matches(".sls").replace('/', "."), names.iter().map(String::as_str))?;
        Some(format!("{HINT}there is no SLS '{sls}'; did you mean '{near}'?"))
    }

    /// Lets these files come in one round trip.
    fn announce(&self, saltenv: &str, names: &[String]) {
        let paths = names.iter().flat_map(|sls| candidates(sls));
        self.cx
            .files
            .prefetch(&paths.filter_map(|path| Url::salt(saltenv, &path).ok()).collect::<Vec<_>>(), Expect::Content);
    }

    pub fn render(&self, saltenv: &str, path: &str, sls: Option<&str>, bytes: &[u8]) -> Result<Value> {
        let origin = format!("salt://{path}");
        let text = text::decode(bytes.to_vec(), &origin)?;
        self.cx.render_data(&Template {
            text: &text,
            origin: &origin,
            saltenv,
            path: Some(path),
            sls,
            variables: Map::new(),
        })
    }

    /// Renders the files and all that they include.
    pub fn load(&self, matches: &Matches, errors: &mut Vec<String>) -> Result<High> {
        let mut loader = Loader::new(self, matches);
        let mut high = High::default();
        matches.iter().for_each(|(saltenv, patterns)| self.announce(saltenv, patterns));
        for (saltenv, patterns) in matches {
            let exists = self.has_environment(saltenv)?;
            for pattern in patterns {
                if !exists {
                    loader.errors.push(format!("No matching salt environment for environment '{saltenv}' found"));
                }
                let names = self.expand(saltenv, pattern)?;
                self.announce(saltenv, &names);
                for sls in &names {
                    match loader.file(Origin { sls, saltenv })? {
                        Some(more) => high.absorb(more, &mut loader.errors),
                        None => {
                            loader.errors.push(format!("No matching sls found for '{pattern}' in env '{saltenv}'"));
                            loader.errors.extend(self.suggest(saltenv, sls));
                        }
                    }
                }
            }
        }
        errors.append(&mut loader.errors);
        Ok(high)
    }

    /// The same for text that is not one of the tree's files.
    pub fn load_text(&self, template: &Template, errors: &mut Vec<String>) -> Result<High> {
        let matches = Matches::new();
        let mut loader = Loader::new(self, &matches);
        let origin = Origin { sls: template.origin, saltenv: template.saltenv };
        let data = self.cx.render_data(template);
        let has = |key: &&str| data.as_ref().is_ok_and(|data| data.get(key).is_some());
        if let Some(key) = ["include", "exclude", "extends"].into_iter().find(has) {
            let place = template.origin;
            errors
                .push(format!("The '{key}' declaration found on '{place}' is invalid when rendering single templates"));
            return Ok(High::default());
        }
        let high = loader.rendered(data, origin, false)?;
        errors.append(&mut loader.errors);
        Ok(high)
    }
}

fn candidates(sls: &str) -> [String; 2] {
    let stem = sls.replace('.', "/");
    [format!("{stem}.sls"), format!("{stem}/init.sls")]
}

struct Loader<'a> {
    tree: &'a Tree<'a>,
    matches: &'a Matches,
    /// Environments and SLS names. Each file counts once, wherever it is first named.
    seen: HashSet<(String, String)>,
    next_order: Option<u64>,
    depth: usize,
    errors: Vec<String>,
}

impl<'a> Loader<'a> {
    fn new(tree: &'a Tree<'a>, matches: &'a Matches) -> Self {
        let next_order =
            tree.cx.opts.get("state_auto_order").is_none_or(Value::is_truthy).then_some(FIRST_AUTOMATIC_ORDER);
        Self { tree, matches, seen: HashSet::new(), next_order, depth: 0, errors: Vec::new() }
    }

    /// `None` if there is no such file.
    fn file(&mut self, origin: Origin) -> Result<Option<High>> {
        let Origin { sls, saltenv } = origin;
        let key = (saltenv.to_owned(), sls.to_owned());
        if self.seen.contains(&key) {
            return Ok(Some(High::default()));
        }
        let Some((path, bytes)) = self.tree.locate(saltenv, sls)? else { return Ok(None) };
        self.seen.insert(key);
        self.rendered(self.tree.render(saltenv, &path, Some(sls), &bytes), origin, path.ends_with("/init.sls"))
            .map(Some)
    }

    fn rendered(&mut self, data: Result<Value>, origin: Origin, is_init: bool) -> Result<High> {
        let Origin { sls, saltenv } = origin;
        let mut states = match data {
            Ok(Value::Map(states)) => states,
            Ok(other) => {
                self.errors.extend(other.is_truthy().then(|| format!("SLS {sls} does not render to a dictionary")));
                return Ok(High::default());
            }
            Err(error) => {
                self.errors.push(format!("Rendering SLS '{saltenv}:{sls}' failed: {error}"));
                return Ok(High::default());
            }
        };
        let includes = match states.get("include").map(Value::as_list) {
            Some(Some(_)) => states.shift_remove("include").unwrap_or_default(),
            Some(None) => {
                self.errors.push(format!("Include Declaration in SLS {sls} is not formed as a list"));
                Value::Null
            }
            None => Value::Null,
        };
        let mut high = High::of_sls(states, origin, &mut self.errors);
        let own = high.states.len();
        self.include_all(includes.as_list().unwrap_or_default(), origin, is_init, &mut high)?;
        if let Some(next) = &mut self.next_order {
            high.number(own, next);
        }
        Ok(high)
    }

    fn include_all(&mut self, includes: &[Value], origin: Origin, is_init: bool, high: &mut High) -> Result<()> {
        if self.depth == MAX_INCLUDE_DEPTH && !includes.is_empty() {
            let sls = origin.sls;
            self.errors.push(format!("SLS files include each other more than {MAX_INCLUDE_DEPTH} deep, at {sls}"));
            return Ok(());
        }
        let mut resolved = Vec::new();
        for include in includes {
            let targets = self.resolve(include, origin, is_init)?;
            targets.iter().for_each(|(saltenv, names)| self.tree.announce(saltenv, names));
            resolved.push(targets);
        }
        self.depth += 1;
        for targets in resolved {
            let (saltenv, names) = targets.unwrap_or_else(|error| {
                self.errors.push(error);
                Default::default()
            });
            for sls in &names {
                match self.file(Origin { sls, saltenv: &saltenv })? {
                    Some(mut included) => {
                        included.mark_included_from(origin.sls);
                        high.absorb(included, &mut self.errors);
                    }
                    None => {
                        self.errors.push(format!(
                            "Specified SLS {sls} in saltenv {saltenv} is not available on the salt master or through a \
                             configured fileserver"
                        ));
                        self.errors.extend(self.tree.suggest(&saltenv, sls));
                    }
                }
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// The environment and SLS names that one entry of `include` means, or what is wrong with it.
    fn resolve(&self, include: &Value, origin: Origin, is_init: bool) -> Result<Result<(String, Vec<String>), String>> {
        let within = format!("within SLS '{}:{}'", origin.saltenv, origin.sls);
        let (saltenv, name) = match first_entry(include) {
            Some((saltenv, name)) => (saltenv.to_string(), name),
            None => (origin.saltenv.into(), include),
        };
        let Some(name) = name.as_str() else {
            return Ok(Err(format!("The include {} {within} is not formed as a string", name.repr())));
        };
        if !self.tree.has_environment(&saltenv)? {
            return Ok(Err(format!("Nonexistent saltenv '{saltenv}' found in include of '{name}' {within}")));
        }
        let Some(name) = absolute(name, origin.sls, is_init) else {
            return Ok(Err(format!("Attempted relative include of '{name}' {within} goes beyond top level package ")));
        };
        let names = self.tree.expand(&saltenv, &name)?;
        if !self.matches.contains_key(&saltenv) && self.tree.locate(&saltenv, &names[0])?.is_none() {
            return Ok(Err(format!(
                "Unknown include: Specified SLS {saltenv}: {name} is not available on the salt master in saltenv(s): \
                 {saltenv} "
            )));
        }
        Ok(Ok((saltenv, names)))
    }
}

/// `.b` in `a/init.sls` or `a/c.sls` is `a.b`, and each further dot climbs a folder. `None` above the root.
pub fn absolute(name: &str, sls: &str, is_init: bool) -> Option<String> {
    let rest = name.trim_start_matches('.');
    let levels = name.len() - rest.len();
    if levels == 0 {
        return Some(name.into());
    }
    let mut parts: Vec<_> = sls.split('.').chain(is_init.then_some("init")).collect();
    parts.truncate(parts.len().checked_sub(levels)?);
    parts.push(rest);
    Some(parts.join("."))
}
