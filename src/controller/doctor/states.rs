//! The state tree: top files, includes, states, their arguments and sources, and the templates that they render.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::arguments;
use super::outline::{self, UNKNOWN, entries, items, literal, usual_name};
use super::references::{Reference, References};
use super::report::Report;
use super::templates::{self, File, Rendered, is_defined};
use crate::base::pattern::glob_matches;
use crate::base::yaml::Node;
use crate::base::{Error, Result, Value, target, text};
use crate::engine::compile::tree::{Tree, absolute};
use crate::engine::compile::verify::is_requisite;
use crate::engine::extensions::Kind;
use crate::engine::fileserver::FileRoots;
use crate::engine::{Ctx, Url, registry};
use crate::modules::needs;

struct Examination<'a> {
    cx: &'a Ctx<'a>,
    tree: Tree<'a>,
    files: &'a FileRoots,
    report: &'a mut Report,
    references: References,
    /// Each an environment and a path.
    templates: IndexSet<(String, String)>,
}

pub fn examine<'a>(
    cx: &'a Ctx<'a>,
    files: &'a FileRoots,
    pillar: &[File],
    tries_keys: bool,
    report: &'a mut Report,
) -> Result<()> {
    let (references, templates) = Default::default();
    let mut exam = Examination { cx, tree: Tree::new(cx), files, report, references, templates };
    exam.references.data.extend(pillar.iter().flat_map(|file| [file.text.as_str(), "\n"]));
    // The pillar's folder may lie inside the tree.
    let of_pillar: HashSet<_> = pillar.iter().map(|file| &file.shown).collect();
    let top = cx.opts.get("state_top").and_then(Value::as_str).unwrap_or("top.sls").trim_start_matches("salt://");
    // Of git's branches, only those that a top file names: base's, or their own.
    let (mut saltenvs, mut outlines) = (IndexSet::from(["base".to_owned()]), Vec::new());
    saltenvs.extend(files.folder_environments());
    for saltenv in exam.tree.environments()?.iter() {
        let own = exam.read(saltenv, top).map(|file| outline::read(&outline::split(&file.text).data));
        if own.iter().flat_map(entries).any(|(section, ..)| section == saltenv || section.contains(UNKNOWN)) {
            saltenvs.insert(saltenv.clone());
        }
    }
    let mut next = 0;
    while let Some(saltenv) = saltenvs.get_index(next).cloned() {
        next += 1;
        let listing = cx.files.listing(&saltenv)?;
        for path in
            listing.files.iter().filter(|path| path.ends_with(".sls") && (*path == top || sls_name(path).is_some()))
        {
            let Some(file) = exam.read(&saltenv, path).filter(|file| !of_pillar.contains(&file.shown)) else {
                continue;
            };
            exam.report.count("SLS files", 1);
            match templates::examine_pipe(cx, &file, tries_keys, exam.report) {
                Rendered::Data(outline, code) => {
                    exam.follow_imports(&file, &code);
                    if path == top {
                        saltenvs.extend(exam.top(&file, &outline)?)
                    } else {
                        outlines.push((file, outline))
                    }
                }
                rendered => {
                    matches!(rendered, Rendered::Python)
                        .then(|| super::extensions::examine_python(cx, &file, exam.report));
                    exam.references.data += &file.text;
                    exam.references.declare(&sls_name(path).unwrap_or_default(), "", &UNKNOWN.to_string());
                }
            }
        }
    }
    if outlines.is_empty() && exam.report.counts.get("SLS files").is_none() {
        exam.report.error(
            "",
            Error::config("the tree has no SLS file").hint("see `file_roots`, or name the tree with --file-root"),
        );
    }
    exam.finish(&outlines, &saltenvs)
}

/// `None` for a path that no name leads to.
fn sls_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"))?;
    (!stem.contains('.')).then(|| stem.replace('/', "."))
}

/// Fills in `tpldir` and its kin where they are printed, or put before a text.
fn with_own_names(text: &str, path: &str) -> String {
    let (folder, sls) = (path.rsplit_once('/').map_or("", |it| it.0), sls_name(path));
    let mut names = vec![("tplroot", folder.split('/').next().unwrap_or_default().to_owned())];
    // An imported file may have the importer's.
    if let Some(sls) = sls {
        let dotted = folder.replace('/', ".");
        names.extend([("tpldir", folder.into()), ("slspath", folder.into()), ("slsdotpath", dotted), ("sls", sls)]);
    }
    let is_usual = |name: &str| {
        let assignment = format!("set {name} ");
        let mut set = text.split(&assignment).skip(1);
        !folder.is_empty() && set.all(|value| name == "tplroot" && value.starts_with("= tpldir.split("))
    };
    names.iter().filter(|(name, _)| is_usual(name)).fold(text.into(), |text, (name, value)| {
        let printed = text.replace(&format!("{{{{ {name} }}}}"), value).replace(&format!("{{{{{name}}}}}"), value);
        ["~ \"", "~ '", "+ \"", "+ '"]
            .iter()
            .fold(printed, |text, joint| text.replace(&format!(" {name} {joint}"), &format!(" {}{value}", &joint[2..])))
    })
}

/// Each state function of an ID, with its line and its arguments.
fn declarations(body: &Node) -> Vec<(String, usize, &[Node])> {
    let alone = outline::text(body).map(|function| (function.into(), body.line, &[][..]));
    let declared = entries(body).filter(|(key, ..)| !key.starts_with("__")).map(|(key, line, listed)| {
        let function = items(listed).iter().filter(|_| !key.contains('.')).find_map(outline::text);
        let name = function.map_or(key.into(), |function| format!("{key}.{function}"));
        (name, line, items(listed))
    });
    alone.into_iter().chain(declared).collect()
}

impl Examination<'_> {
    fn read(&mut self, saltenv: &str, path: &str) -> Option<File> {
        let shown = templates::shown_path(self.files, saltenv, path).unwrap_or_else(|| format!("salt://{path}"));
        // A binary file is copied as it is, whatever `template` says.
        let is_rendered = |bytes: &[u8]| path.ends_with(".sls") || !bytes.contains(&0);
        let text = self.cx.files.read(saltenv, path).and_then(|it| {
            it.filter(|bytes| is_rendered(bytes)).map(|bytes| text::decode(bytes.to_vec(), &shown)).transpose()
        });
        let text = text.map_err(|error| self.report.error("", error)).ok()??;
        Some(File {
            shown,
            saltenv: saltenv.into(),
            path: path.into(),
            text: with_own_names(&text.replace("\r\n", "\n"), path),
        })
    }

    fn finish(mut self, outlines: &[(File, Node)], saltenvs: &IndexSet<String>) -> Result<()> {
        // A file that others import may hold mere data, and what it does declare is the importer's.
        let imported: HashSet<_> = self.templates.iter().cloned().collect();
        for (file, outline) in outlines {
            self.sls(file, outline, imported.contains(&(file.saltenv.clone(), file.path.clone())))?;
        }
        let mut next = 0;
        while let Some((saltenv, path)) = self.templates.get_index(next).cloned() {
            next += 1;
            let Some(file) = self.read(&saltenv, &path) else { continue };
            self.report.count("templates", 1);
            self.references.data += &file.text;
            let parts = templates::examine_jinja(self.cx, &file, self.report);
            self.follow_imports(&file, &parts.code);
            if parts.code.contains("macro ") {
                self.sls(&file, &outline::read(&parts.data), true)?;
            }
        }
        let names = saltenvs.iter().map(|saltenv| self.tree.names(saltenv)).collect::<Result<Vec<_>>>()?;
        self.references.examine(
            &|glob| names.iter().flat_map(|it| it.iter()).any(|name| glob_matches(&usual_name(glob), name)),
            self.report,
        );
        Ok(())
    }

    fn follow_imports(&mut self, file: &File, code: &str) {
        for (line, text) in (1..).zip(code.lines()) {
            for name in needs::files_named(text).filter(|name| !name.starts_with('/')) {
                let folder = file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
                let path = if name.starts_with('.') { format!("{folder}/{name}") } else { name.into() };
                let Ok(Url::Salt { saltenv, path }) = Url::salt(&file.saltenv, &path) else { continue };
                let is_computed = text
                    .split(name)
                    .nth(1)
                    .is_some_and(|after| after[1..].trim_start().starts_with(['~', '+', '%', '.', '|']));
                if self.cx.files.listing(&saltenv).is_ok_and(|listing| listing.has_file(&path)) {
                    self.templates.insert((saltenv, path));
                } else if !is_computed && !text.contains("ignore missing") {
                    self.report.error_at(
                        &file.shown,
                        line,
                        Error::config(format!("there is no file {name} to import")),
                    );
                }
            }
        }
    }

    /// Returns the names that it means.
    fn require_sls(&mut self, file: &File, line: usize, saltenv: &str, pattern: &str) -> Result<Vec<String>> {
        let (known, glob) = (self.tree.names(saltenv)?, usual_name(pattern));
        let names: Vec<_> = known.iter().filter(|name| glob_matches(&glob, name)).cloned().collect();
        if names.is_empty() && !pattern.contains(UNKNOWN) {
            let mut error = Error::config(format!("there is no SLS file {pattern} in the environment {saltenv}"));
            error.hint =
                text::nearest(pattern, known.iter().map(String::as_str)).map(|near| format!("did you mean {near}?"));
            self.report.error_at(&file.shown, line, error);
        }
        Ok(names)
    }

    /// Returns its environments.
    fn top(&mut self, file: &File, outline: &Node) -> Result<Vec<String>> {
        let sections = || entries(outline).filter(|(saltenv, ..)| *saltenv != "include");
        for (saltenv, _, targets) in sections() {
            let saltenv = if saltenv.contains(UNKNOWN) { &file.saltenv } else { saltenv };
            for item in entries(targets).flat_map(|(.., listed)| items(listed)) {
                let matcher = entries(item).find(|(key, ..)| *key == "match").and_then(|(.., name)| literal(name));
                if let Some(Err(error)) = matcher.map(target::Kind::from_name) {
                    self.report.error_at(&file.shown, item.line, error);
                }
                outline::text(item).map(|name| self.require_sls(file, item.line, saltenv, name)).transpose()?;
            }
        }
        Ok(sections().map(|(saltenv, ..)| saltenv.to_owned()).filter(|name| !name.contains(UNKNOWN)).collect())
    }

    fn sls(&mut self, file: &File, outline: &Node, is_imported: bool) -> Result<()> {
        let sls = sls_name(&file.path).unwrap_or_default();
        // A line that is all Jinja may print states.
        if outline::split(&file.text).data.lines().any(|line| line.trim_end().strip_prefix(UNKNOWN) == Some(""))
            || file.text.contains("{% include")
        {
            self.references.declare(&sls, "", &UNKNOWN.to_string());
        }
        // A pillar's example may lie in the tree, and has the same shape as a state's long form.
        let functions = entries(outline).flat_map(|(.., body)| declarations(body));
        let has_states = functions.into_iter().any(|(function, ..)| is_defined(self.cx, Kind::States, &function));
        for (id, _, body) in entries(outline) {
            match id {
                "include" if !is_imported => self.includes(file, &sls, body)?,
                "include" | "exclude" => {}
                "extend" => {
                    for (function, _, arguments) in entries(body).flat_map(|(.., body)| declarations(body)) {
                        self.note_references(file, &sls, &function, None, arguments);
                    }
                }
                _ => {
                    let has_no_list = |(key, _, listed): &(&str, _, &Node)| {
                        registry::state(key).is_some() && entries(listed).next().is_some() && !is_imported
                    };
                    for (key, line, _) in entries(body).filter(has_no_list) {
                        let error = Error::config(format!("the arguments of {key} are not a list"));
                        self.report.error_at(&file.shown, line, error.hint("start each with a dash"));
                    }
                    for (function, line, arguments) in declarations(body) {
                        self.note_references(file, &sls, &function, Some(id), arguments);
                        let is_name = function.split('.').count() == 2
                            && function.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
                        let is_meant = has_states || file.text.contains(&format!(" {function}"));
                        if is_name && is_meant && (!is_imported || registry::state(&function).is_some()) {
                            arguments::examine(self.cx, file, id, &function, (line, arguments), self.report)
                                .into_iter()
                                .for_each(|template| _ = self.templates.insert(template));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn includes(&mut self, file: &File, sls: &str, listed: &Node) -> Result<()> {
        for item in items(listed) {
            let (saltenv, node) =
                entries(item).next().map_or((file.saltenv.as_str(), item), |(saltenv, _, name)| (saltenv, name));
            let name = outline::text(node).and_then(|name| absolute(name, sls, file.path.ends_with("/init.sls")));
            if let Some(name) = name.filter(|_| !saltenv.contains(UNKNOWN)) {
                let names = self.require_sls(file, item.line, saltenv, &name)?;
                self.references.includes.entry(sls.into()).or_default().extend(names);
            }
        }
        Ok(())
    }

    fn note_references(&mut self, file: &File, sls: &str, function: &str, id: Option<&str>, arguments: &[Node]) {
        let module = function.split('.').next().filter(|module| !module.contains(UNKNOWN)).unwrap_or_default();
        id.into_iter().for_each(|id| self.references.declare(sls, module, id));
        for (key, start, value) in arguments.iter().flat_map(entries) {
            for item in items(value) {
                let pair = entries(item).next();
                if matches!(key, "name" | "names") {
                    let name = pair.map(|(name, ..)| name).or(outline::text(item));
                    self.references.declare(sls, module, name.unwrap_or(&UNKNOWN.to_string()));
                } else if is_requisite(key.trim_end_matches("_in")) || matches!(key, "use" | "use_in") {
                    let (module, name) =
                        pair.map_or(("id", literal(item)), |(module, _, name)| (module, literal(name)));
                    // After an `else`, a bare word may belong to the list before the `if`.
                    let mut between = file.text.lines().take(item.line).skip(start);
                    let is_sure = pair.is_some() || !between.any(|line| line.contains("{%") && line.contains(" el"));
                    let Some(name) = name.filter(|_| is_sure && !module.contains(UNKNOWN) && key != "onfail_stop")
                    else {
                        continue;
                    };
                    let (file, line, sls) = (file.shown.clone(), item.line, sls.into());
                    self.references.all.push(Reference { file, line, sls, module: module.into(), name: name.into() });
                }
            }
        }
    }
}
