//! The pillar's files, in `pillar_roots` and in git.

use std::sync::Arc;

use super::outline::{self, UNKNOWN, entries, items};
use super::report::Report;
use super::templates::{self, File, Rendered};
use crate::base::pattern::glob_matches;
use crate::base::{Error, Result};
use crate::engine::Ctx;
use crate::engine::pillar::Source;

/// Returns the files that it has read.
pub fn examine(cx: &Ctx, source: &Source, tries_keys: bool, report: &mut Report) -> Vec<File> {
    let mut files = Vec::new();
    for saltenv in source.environments("base") {
        files.extend(tree(cx, source, &saltenv, tries_keys, report).map_err(|error| report.error("", error)));
    }
    for remotes in source.git_remotes.iter().map(|(_, remotes)| remotes) {
        let mut all = Source::default();
        for remote in remotes.iter() {
            report.count("git remotes", 1);
            let branch = if remote.branch == "__env__" {
                remote.all_saltenvs.as_ref().unwrap_or(&remote.base)
            } else {
                &remote.branch
            };
            let snapshot =
                remote.repository.fetch().and_then(|()| remote.snapshot(branch)?.ok_or_else(|| remote.lacks(branch)));
            all.snapshots.extend(snapshot.map(Arc::new).map_err(|error| report.error("", error)));
        }
        files.extend(tree(cx, &all, "base", tries_keys, report).map_err(|error| report.error("", error)));
    }
    files.concat()
}

fn tree(cx: &Ctx, source: &Source, saltenv: &str, tries_keys: bool, report: &mut Report) -> Result<Vec<File>> {
    source.missing.refuse(saltenv)?;
    let (names, mut files) = (source.names(saltenv, saltenv), Vec::new());
    for path in names.iter().flat_map(|name| [".sls", "/init.sls"].map(|end| name.replace('.', "/") + end)) {
        let Some(text) = source.read(saltenv, saltenv, &path).map_err(|error| report.error("", error)).ok().flatten()
        else {
            continue;
        };
        let local = source.folders(saltenv, saltenv).iter().map(|root| root.join(&path)).find(|file| file.is_file());
        let shown = local.map_or_else(|| format!("git_pillar:{path}"), |file| templates::relative(&file));
        let file = File { shown, saltenv: saltenv.into(), path, text };
        report.count("pillar files", 1);
        match templates::examine_pipe(cx, &file, tries_keys, report) {
            Rendered::Data(outline, _) if file.path == "top.sls" => {
                let own = entries(&outline)
                    .filter(|(name, ..)| *name == saltenv || name.contains(UNKNOWN) || !source.snapshots.is_empty());
                for (.., listed) in own.flat_map(|(.., targets)| entries(targets)) {
                    let may_lack = items(listed).iter().flat_map(entries).any(|(key, ..)| key == "ignore_missing");
                    for (item, name) in items(listed).iter().filter_map(|item| Some((item, outline::literal(item)?))) {
                        if !may_lack
                            && !names
                                .iter()
                                .any(|known| glob_matches(name.replace('/', ".").trim_end_matches(".init"), known))
                        {
                            report.error_at(
                                &file.shown,
                                item.line,
                                Error::config(format!("there is no pillar file {name}")),
                            );
                        }
                    }
                }
            }
            Rendered::Python => super::extensions::examine_python(cx, &file, report),
            _ => {}
        }
        files.push(file);
    }
    Ok(files)
}
