//! The pillar's files, in `pillar_roots` and in git.

use std::sync::Arc;

use indexmap::IndexSet;

use super::outline::{self, UNKNOWN, entries, items};
use super::report::Report;
use super::templates::{self, File, Rendered};
use crate::base::pattern::glob_matches;
use crate::base::yaml::Node;
use crate::base::{Error, Result, Value};
use crate::engine::Ctx;
use crate::engine::pillar::Source;
use crate::modules::needs;

/// Returns the files that it has read.
pub fn examine(cx: &Ctx, source: &Source, tries_keys: bool, report: &mut Report) -> Vec<File> {
    let mut files = Vec::new();
    for saltenv in source.environments("base") {
        files.extend(tree(cx, source, &saltenv, tries_keys, report).map_err(|error| report.error("", error)));
    }
    let pillarenv = cx.opts.get("pillarenv").and_then(Value::as_str).filter(|name| *name != "base");
    for remotes in source.git_remotes.iter().map(|(_, remotes)| remotes) {
        let mut trees = Vec::new();
        for remote in remotes.iter() {
            report.count("git remotes", 1);
            let followed = remote.all_saltenvs.as_deref().or(pillarenv).unwrap_or(&remote.base);
            let branch = if remote.branch == "__env__" { followed } else { &remote.branch };
            let snapshot =
                remote.repository.fetch().and_then(|()| remote.snapshot(branch)?.ok_or_else(|| remote.lacks(branch)));
            trees.extend(snapshot.map(|it| (branch, Arc::new(it))).map_err(|error| report.error("", error)));
        }
        for (branch, own) in &trees {
            // A remote may use the files of the others.
            let snapshots = [own].into_iter().chain(
                trees.iter().filter(|it| it.0 == *branch || remotes.iter().any(|it| it.env.is_some())).map(|it| &it.1),
            );
            let source = Source { snapshots: snapshots.cloned().collect(), ..Source::default() };
            files.extend(tree(cx, &source, branch, tries_keys, report).map_err(|error| report.error("", error)));
        }
    }
    files.concat()
}

fn read(source: &Source, saltenv: &str, path: String) -> Result<Option<File>> {
    let local = source.folders(saltenv, saltenv).iter().map(|root| root.join(&path)).find(|file| file.is_file());
    let shown = local.map_or_else(|| format!("git pillar {saltenv}:{path}"), |file| templates::relative(&file));
    Ok(source.read(saltenv, saltenv, &path)?.map(|text| File { shown, saltenv: saltenv.into(), path, text }))
}

/// The files that a top file or an `include` names.
fn named<'n>(file: &File, outline: &'n Node, is_in_git: bool) -> Vec<&'n Node> {
    if file.path != "top.sls" {
        return entries(outline).filter(|(key, ..)| *key == "include").flat_map(|(.., listed)| items(listed)).collect();
    }
    let own = entries(outline).filter(|(name, ..)| *name == file.saltenv || name.contains(UNKNOWN) || is_in_git);
    let lists = own.flat_map(|(.., targets)| entries(targets)).map(|(.., listed)| items(listed));
    lists.filter(|list| !list.iter().flat_map(entries).any(|(key, ..)| key == "ignore_missing")).flatten().collect()
}

fn tree(cx: &Ctx, source: &Source, saltenv: &str, tries_keys: bool, report: &mut Report) -> Result<Vec<File>> {
    source.missing.refuse(saltenv)?;
    let (names, mut files) = (source.names(saltenv, saltenv), Vec::new());
    let mut paths: IndexSet<_> =
        names.iter().flat_map(|name| [".sls", "/init.sls"].map(|end| name.replace('.', "/") + end)).collect();
    let (own, mut next) = (paths.len(), 0);
    while let Some(path) = paths.get_index(next).cloned() {
        next += 1;
        let Ok(Some(file)) = read(source, saltenv, path).map_err(|error| report.error("", error)) else { continue };
        report.count("pillar files", 1);
        paths.extend(needs::files_named(&file.text).map(Into::into));
        if next > own {
            templates::examine_jinja(cx, &file, report);
        } else {
            match templates::examine_pipe(cx, &file, tries_keys, report) {
                Rendered::Data(outline, _) => {
                    for item in named(&file, &outline, !source.snapshots.is_empty()) {
                        let Some(name) = outline::literal(item).filter(|name| !name.starts_with('.')) else { continue };
                        if !names.iter().any(|known| glob_matches(&outline::usual_name(name), known)) {
                            let error = Error::config(format!("there is no pillar file {name}"));
                            report.error_at(&file.shown, item.line, error);
                        }
                    }
                }
                Rendered::Python => super::extensions::examine_python(cx, &file, report),
                Rendered::Unknown => {}
            }
        }
        files.push(file);
    }
    Ok(files)
}
