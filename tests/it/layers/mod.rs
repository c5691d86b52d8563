//! The shape of `src/`: which folder may use which, and how a job reaches the machine.

mod host_access;
mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;
use imports::Tree;

struct Layer {
    name: String,
    controller_only: bool,
}

fn project_file(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn layers() -> Vec<Layer> {
    let lib = fs::read_to_string(project_file("src/lib.rs")).unwrap();
    let declaration = Regex::new(r"(?m)^((?:#\[.*\]\n)*)(?:pub\S* )?mod (\w+);").unwrap();
    let found = declaration.captures_iter(lib.as_str()).map(Result::unwrap);
    found
        .map(|m| Layer { name: m[2].into(), controller_only: m[1].contains(r#"cfg(feature = "controller")"#) })
        .collect()
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn folders_refer_only_to_lower_layers() {
    let (layers, mut faults) = (layers(), Vec::new());
    let rank = |path: &[String]| layers.iter().position(|layer| Some(&layer.name) == path.first());
    for (module, paths) in &Tree::read().references {
        let upward = paths.iter().filter(|path| rank(module).is_some() && rank(path) > rank(module));
        faults.extend(upward.map(|path| format!("{} refers to {}", module.join("::"), path.join("::"))));
    }
    assert!(faults.is_empty(), "src/lib.rs declares these later than their users:\n{}", faults.join("\n"));
}

/// The files and subfolders of one folder, each with those of the same folder that it uses.
type Graph<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// Those that lie on a circle, or between two.
fn in_circles<'a>(mut graph: Graph<'a>) -> Graph<'a> {
    loop {
        let before = graph.clone();
        graph.values_mut().for_each(|used| used.retain(|name| before.contains_key(name)));
        graph.retain(|name, used| !used.is_empty() && before.values().any(|used| used.contains(name)));
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn a_circle_is_found() {
    let graph = |edges: &[(&'static str, &'static str)]| edges.iter().map(|(from, to)| (*from, [*to].into())).collect();
    assert_eq!(in_circles(graph(&[("a", "b"), ("b", "c"), ("c", "b")])), graph(&[("b", "c"), ("c", "b")]));
    assert_eq!(in_circles(graph(&[("a", "b"), ("b", "c")])), graph(&[]));
}

/// A folder's own `mod.rs` stands above and below its files, as is usual in Rust.
#[test]
fn no_folder_has_a_circle_of_imports() {
    let (tree, mut folders) = (Tree::read(), BTreeMap::<&[String], Graph>::new());
    for (module, paths) in &tree.references {
        for used in paths.iter().map(|path| tree.home_of(path)) {
            let shared = module.iter().zip(used).take_while(|(a, b)| a == b).count();
            if let Some((from, to)) = module.get(shared).zip(used.get(shared)) {
                folders.entry(&module[..shared]).or_default().entry(from).or_default().insert(to);
            }
        }
    }
    let circles = folders.into_iter().map(|(folder, graph)| (folder.join("/"), in_circles(graph)));
    assert_eq!(circles.filter(|(_, graph)| !graph.is_empty()).collect::<Vec<_>>(), []);
}

#[test]
fn every_folder_is_a_layer_that_says_what_it_never_knows() {
    let layers = layers();
    for folder in fs::read_dir(project_file("src")).unwrap().map(|entry| entry.unwrap().path()).filter(|it| it.is_dir())
    {
        assert!(layers.iter().any(|layer| folder.ends_with(&layer.name)), "src/lib.rs lacks {}", folder.display());
        assert!(fs::read_to_string(folder.join("mod.rs")).unwrap().contains("never knows"), "{}", folder.display());
    }
}

/// Otherwise an edit there would leave a stale thin embedded.
#[test]
fn folders_that_the_payload_build_ignores_are_not_in_the_payloads() {
    let build = fs::read_to_string(project_file("build.rs")).unwrap();
    let list = build.split_once("const CONTROLLER_ONLY").unwrap().1.split_once(';').unwrap().0;
    let ignored: Vec<_> = list.split('"').skip(1).step_by(2).collect();
    assert!(ignored.contains(&"cli"), "could not read CONTROLLER_ONLY in build.rs");
    let layers = layers();
    for name in ignored {
        let gated = layers.iter().any(|layer| layer.name == name && layer.controller_only);
        assert!(gated, "build.rs lists `{name}` in CONTROLLER_ONLY, but src/lib.rs builds it into the payloads");
    }
}
