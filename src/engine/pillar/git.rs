//! The `git` external pillar: each remote is a pillar tree with a top file of its own.

use std::sync::Arc;

use super::{Compiler, Source};
use crate::base::{Map, Result, Value};
use crate::engine::PillarRequest;
use crate::engine::git::{Remote, Repository, Snapshot, fetch_all};
use crate::render::Renderer;

impl Compiler<'_> {
    pub(super) fn git(&self, setting: &Value, errors: &mut Vec<String>) -> Result<Map> {
        let remotes = self.source.git_remotes.iter().find(|(written, _)| written == setting);
        let remotes = remotes.map_or(&[][..], |(_, remotes)| remotes);
        fetch_all(remotes.iter().map(|remote| &*remote.repository), Repository::fetch_once)?;
        let trees = self.trees_of(remotes)?;
        let shares = self.cx.opts.get("git_pillar_includes").is_none_or(Value::is_truthy);
        let mut pillar = Map::new();
        for (saltenv, own) in &trees {
            let others = trees.iter().filter(|(other, tree)| shares && other == saltenv && !Arc::ptr_eq(tree, own));
            let snapshots = [own].into_iter().chain(others.map(|(_, tree)| tree)).cloned().collect();
            let source = Source { roots: [(saltenv.clone(), Vec::new())].into(), snapshots, ..Source::default() };
            let query = PillarRequest { pillarenv: Some(saltenv.clone()), ..PillarRequest::default() };
            let compiler = Compiler { source: &source, query: &query, renderer: Renderer::default(), ..*self };
            self.merge(&mut pillar, compiler.render_matches(errors)?);
        }
        Ok(pillar)
    }

    /// Each with its environment. Of the remotes that follow the job's environment, one must have its branch.
    fn trees_of(&self, remotes: &[Remote]) -> Result<Vec<(String, Arc<Snapshot>)>> {
        let (mut trees, mut lacking) = (Vec::new(), None);
        for remote in remotes {
            let (follows, dynamic) = (remote.branch == "__env__", self.dynamic_env());
            let reference = match remote.all_saltenvs.as_deref().filter(|_| follows) {
                Some(pinned) => pinned,
                None if !follows => &remote.branch,
                None if dynamic == "base" => &remote.base,
                None => dynamic,
            };
            let implied = if follows {
                dynamic
            } else if reference == remote.base {
                "base"
            } else {
                reference
            };
            let saltenv = remote.env.as_deref().unwrap_or(implied);
            if self.pillarenv().is_some_and(|only| only != saltenv) {
                continue;
            }
            match remote.snapshot(reference)? {
                Some(snapshot) => trees.push((saltenv.to_owned(), Arc::new(snapshot))),
                None if follows => lacking = Some(remote.lacks(reference)),
                None => return Err(remote.lacks(reference)),
            }
        }
        lacking.filter(|_| trees.is_empty()).map_or(Ok(trees), Err)
    }
}
