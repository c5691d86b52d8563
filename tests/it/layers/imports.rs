//! The paths within the crate that each file of `src/` names. Tests do not count.

use std::collections::BTreeMap;
use std::fs;

use super::{project_file, rust_files};

/// From the crate's root.
type Path = Vec<String>;

#[derive(Default)]
pub struct Tree {
    /// By module. What it only exports again is left out.
    pub references: BTreeMap<Path, Vec<Path>>,
    /// By module, all that it imports.
    imports: BTreeMap<Path, Vec<Path>>,
}

impl Tree {
    pub fn read() -> Self {
        let mut tree = Self::default();
        for file in rust_files(&project_file("src")) {
            let relative = file.strip_prefix(project_file("src")).unwrap().with_extension("");
            let module: Path =
                relative.iter().map(|part| part.display().to_string()).filter(|it| it != "mod").collect();
            if !module.iter().any(|part| ["tests", "testing", "fuzzing", "reference", "lib"].contains(&&**part)) {
                tree.add(module, &fs::read_to_string(file).unwrap());
            }
        }
        tree
    }

    fn add(&mut self, module: Path, source: &str) {
        let lines = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        let (mut references, mut imports) = (Vec::new(), Vec::new());
        for (at, _) in ["use ", "crate::", "super::"].iter().flat_map(|start| code.match_indices(start)) {
            let (before, rest) = code.split_at(at);
            let lead = before.rsplit('\n').next().unwrap();
            if let Some(tree) = rest.strip_prefix("use ").filter(|_| lead.is_empty() || lead.starts_with("pub")) {
                let paths = expand(tree.split(';').next().unwrap());
                let paths: Vec<_> = paths.iter().filter_map(|path| absolute(path, &module, &code)).collect();
                references.extend(paths.iter().filter(|_| lead.is_empty()).cloned());
                imports.extend(paths);
            } else if !rest.starts_with("use ") && !lead.ends_with(':') && !lead.ends_with("use ") {
                let path = rest.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).next().unwrap();
                references.extend(absolute(path, &module, &code));
            }
        }
        self.references.insert(module.clone(), references);
        self.imports.insert(module, imports);
    }

    /// The module that defines what `path` names.
    pub fn home_of<'a>(&'a self, path: &'a [String]) -> &'a [String] {
        let length = (0..=path.len()).rfind(|length| self.imports.contains_key(&path[..*length])).unwrap_or(0);
        let (module, rest) = path.split_at(length);
        let mut imports = self.imports.get(module).into_iter().flatten();
        match imports.find(|import| import.last() == rest.first() && !path.starts_with(import)) {
            Some(import) => self.home_of(import),
            None => module,
        }
    }
}

/// `a::{b, c::{d, e}}` gives `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let (mut open, mut paths) = (vec![String::new()], Vec::new());
    for piece in format!("{tree},").split_inclusive(['{', ',', '}']) {
        let (name, end) = piece.split_at(piece.len() - 1);
        let path = name.split_whitespace().next().map(|name| open.last().unwrap().clone() + name);
        match end {
            "{" => open.push(path.unwrap_or_default()),
            _ => paths.extend(path),
        }
        open.truncate(open.len() - usize::from(end == "}"));
    }
    paths
}

/// `None` for another crate's.
fn absolute(path: &str, module: &[String], code: &str) -> Option<Path> {
    let (first, mut whole) = (path.split("::").next()?, module.to_vec());
    if !["crate", "super", "self"].contains(&first) && !code.contains(&format!("mod {first};")) {
        return None;
    }
    for part in path.split("::") {
        match part {
            "crate" => whole.clear(),
            "super" => drop(whole.pop()),
            "self" | "" => {}
            name => whole.push(name.into()),
        }
    }
    Some(whole)
}

#[test]
fn references_are_found_in_every_form() {
    let mut tree = Tree::default();
    let source =
        "mod child;\npub use child::Shown;\nuse std::fs;\nuse crate::{\n    base::{Error, Map as Table},\n    thin,\n};
use super::sibling::{self, Item};\n/// See [`crate::cli`].\nconst X: u16 = $crate::job::new(super::super::ssh::PORT);";
    tree.add(vec!["top".into(), "own".into()], source);
    let found: Vec<_> = tree.references.values().flatten().map(|path| path.join("::")).collect();
    assert_eq!(
        found,
        ["base::Error", "base::Map", "thin", "top::sibling", "top::sibling::Item", "job::new", "ssh::PORT"]
    );
    tree.add(vec!["top".into(), "own".into(), "child".into()], "");
    assert_eq!(tree.home_of(&["top", "own", "Shown"].map(String::from)).join("::"), "top::own::child");
}
