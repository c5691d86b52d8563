//! What `clean: True` removes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::layout::{Layout, Patterns, Selection};
use crate::base::pattern::glob_matches;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, FromArgument, Probe};
use crate::modules::file::functions::paths::{Name, normpath, text};
use crate::modules::file::functions::tree::walk;

#[derive(Default)]
pub struct Kept {
    paths: HashSet<PathBuf>,
    /// Folders that stay with all that they hold.
    trees: HashSet<PathBuf>,
}

impl Kept {
    /// What the file states under `require` manage.
    pub fn required(probe: &Probe, top: &Path, require: &[Value]) -> Result<Self> {
        let named = require.iter().filter_map(|state| state.get("file").or(state.get("id")).unwrap_or(state).as_str());
        let wanted: HashSet<_> = named.collect();
        let files: Vec<_> = require.iter().filter_map(|state| state.get("sls")?.as_str()).collect();
        if wanted.is_empty() && files.is_empty() {
            return Ok(Self::default());
        }
        let globs: Vec<_> = wanted.iter().filter(|name| name.contains(['*', '?', '['])).collect();
        let is_named = |name: &str| wanted.contains(name) || globs.iter().any(|glob| glob_matches(glob, name));
        let is_wanted = |low: &&Map| {
            let text = |key: &str| low.get(key).and_then(Value::as_str);
            let includers = low.get("__sls_included_from__").and_then(Value::as_list).unwrap_or_default();
            let mut own_files = includers.iter().filter_map(Value::as_str).chain(text("__sls__"));
            text("state") == Some("file")
                && (["name", "__id__"].into_iter().filter_map(text).any(is_named)
                    || own_files.any(|sls| files.iter().any(|glob| glob_matches(glob, sls))))
        };
        let lows: Vec<_> = probe.run_data().lowstate.iter().filter(is_wanted).cloned().collect();
        let (mut kept, top) = (Self::default(), tidy(top));
        for low in lows {
            let name =
                Name::from_argument(low.get("name").cloned().unwrap_or_default(), None).map_err(Error::execution)?;
            let path = tidy(&name);
            if !probe.host().is_dir(&path) {
                kept.add(&path);
            } else if path.starts_with(&top) {
                kept.add(&path);
                if low.get("fun").and_then(Value::as_str) == Some("recurse") {
                    let saltenv =
                        low.get("saltenv").or(low.get("__env__")).map_or_else(|| probe.saltenv(), Value::to_string);
                    kept.add_layout(&Selection::of_state(&low)?.layout(probe, &path, &saltenv)?);
                } else {
                    kept.trees.insert(path);
                }
            }
        }
        Ok(kept)
    }

    pub fn add_layout(&mut self, layout: &Layout) {
        layout.files.keys().chain(layout.links.keys()).chain(&layout.folders).for_each(|path| self.add(path));
    }

    fn add(&mut self, path: &Path) {
        for path in tidy(path).ancestors() {
            if !self.paths.insert(path.to_owned()) {
                break;
            }
        }
    }

    /// All below `top` that is to go, with each folder before its content.
    pub fn strays(&self, probe: &Probe, top: &Path, spared: &Patterns) -> Result<Vec<PathBuf>> {
        if probe.host().real_path(top) == Path::new("/") {
            return Err(Error::execution("Refusing to clean \"/\""));
        }
        let (mut all, mut excluded) = (walk(probe.host(), top, None)?, Self::default());
        for (path, _) in &all {
            if spared.cover(&text(path.strip_prefix(top).unwrap_or(path)))? {
                excluded.add(path);
                excluded.trees.insert(tidy(path));
            }
        }
        all.retain(|(path, _)| !self.has(path) && !excluded.has(path));
        Ok(all.into_iter().map(|(path, _)| path).collect())
    }

    fn has(&self, path: &Path) -> bool {
        let path = tidy(path);
        self.paths.contains(&path) || path.ancestors().any(|folder| self.trees.contains(folder))
    }
}

fn tidy(path: &Path) -> PathBuf {
    normpath(&text(path)).into()
}

/// Removes the strays, and lists under `removed` those that did not go with their folder.
pub fn remove(cx: &Ctx, strays: &[PathBuf], changes: &mut Map) -> Result<()> {
    for path in strays {
        if cx.host().remove(path)?
            && let Value::List(removed) = changes.entry("removed".into()).or_insert(Value::List(Vec::new()))
        {
            removed.push(text(path).into());
        }
    }
    Ok(())
}
