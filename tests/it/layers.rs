//! A folder of `src/` refers only to those that `src/lib.rs` declares before it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fancy_regex::Regex;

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

/// The first names of all paths from the crate's root, in a file that is `depth` modules below it.
fn roots_named_in(source: &str, depth: usize) -> Vec<String> {
    let code: Vec<_> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    // An indented `super` may be inside an inline module, and so one level short of the root.
    let start = Regex::new(&format!(r"(?m)\bcrate::|^(?:pub\S* )?use (?:super::){{{depth}}}")).unwrap();
    start.find_iter(code.as_str()).flat_map(|found| first_names(&code[found.unwrap().end()..])).collect()
}

/// `a::b` gives `a`; `{a::{b, c}, d}` gives `a` and `d`.
fn first_names(path: &str) -> Vec<String> {
    let name = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let Some(group) = path.strip_prefix('{') else { return vec![name(path)] };
    let (mut names, mut nesting) = (vec![name(group)], 0);
    for (at, character) in group.char_indices() {
        match (character, nesting) {
            ('{', _) => nesting += 1,
            ('}', 0) => break,
            ('}', _) => nesting -= 1,
            (',', 0) => names.push(name(&group[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn references_are_found_in_every_form() {
    let check = |source, expected: &[&str]| assert_eq!(roots_named_in(source, 2), expected, "{source}");
    check("use crate::cli::main;", &["cli"]);
    check("let x = $crate::job::new(crate::ssh::PORT);", &["job", "ssh"]);
    check("use crate::{\n    value::{Error, Value},\n    thin,\n};", &["value", "thin"]);
    check("use super::super::roster::Host;\nuse super::sibling;", &["roster"]);
    check("/// See [`crate::cli`].", &[]);
}

#[test]
fn folders_refer_only_to_lower_layers() {
    let (layers, mut faults) = (layers(), Vec::new());
    for (index, layer) in layers.iter().enumerate() {
        for file in rust_files(&project_file("src").join(&layer.name)) {
            let relative = file.strip_prefix(project_file("src")).unwrap();
            let depth = relative.components().count() - usize::from(relative.ends_with("mod.rs"));
            for name in roots_named_in(&fs::read_to_string(&file).unwrap(), depth) {
                if layers[index + 1..].iter().any(|higher| higher.name == name) {
                    faults.push(format!("src/{} refers to `{name}`", relative.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "src/lib.rs declares these later than their users:\n{}", faults.join("\n"));
}

#[test]
fn every_folder_is_a_layer() {
    let layers = layers();
    for entry in fs::read_dir(project_file("src")).unwrap() {
        let name = entry.unwrap().file_name();
        let known = name == "bin" || name == "lib.rs" || layers.iter().any(|layer| name == *layer.name);
        assert!(known, "src/{} is not a folder that src/lib.rs declares", name.display());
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

/// The folders whose code a job's functions, states and templates run.
const GUARDED: [&str; 6] = ["render", "grains", "modules", "states", "pillar", "highstate"];

/// The ways to the machine in `source` that do not lead through a `Host` or an `Observer`. Its tests do not count.
fn ways_round_the_host(source: &str) -> Vec<String> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(pattern_of_ways);
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    let code = code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    // The pattern is slow, so it sees only the statements that might match.
    let parts = "fs process std libc rustix extern tempfile tokio Open Dir set_ File _var JobRecord stop_";
    let code: String = code.split_inclusive(';').filter(|it| parts.split(' ').any(|part| it.contains(part))).collect();
    PATTERN.find_iter(code.as_str()).map(|found| found.unwrap().as_str().to_owned()).collect()
}

fn pattern_of_ways() -> Regex {
    // Types that describe a file, and arithmetic on device numbers.
    let harmless = r"(?:Metadata|MetadataExt|FileType|FileTypeExt|FileExt|major|minor)\b";
    let ways = [
        &format!(r"\bfs::(?!{harmless}|\{{(?:\s*{harmless},?)+\s*\}})\S*"),
        r"\b(?:std|unix|rustix)::(?:fs\b(?!::)|process\b|\*|\{[^;]*\b(?:fs|process|os|self)\b)",
        r"\b(?:std|libc|rustix) as\b|\bextern\s",
        r"\brustix::(?!fs::)\w+|\blibc::(?![A-Z])\S+|\b(?:tempfile|tokio)::\w+",
        r"\b(?:OpenOptions|DirBuilder|set_permissions|set_modified|FileTimes|set_var|remove_var)\b",
        // What `host` offers to the programs themselves.
        r"\b(?:JobRecord::[a-z_]+|stop_all|stop_descendants|process::tree)\b",
    ];
    Regex::new(&ways.join("|")).unwrap()
}

#[test]
fn ways_round_the_host_are_found_in_every_form() {
    for source in [
        "std::fs::write(path, text)",
        "use std::fs;",
        "use std::fs as disk;",
        "use std::{io, fs};",
        "use std::fs::{Metadata, remove_file};",
        "use std::os::unix::fs::symlink;",
        "std::process::Command::new(name)",
        "use std::{process::Command};",
        "rustix::fs::unlink(path)",
        "unsafe { libc::kill(1, libc::SIGTERM) }",
        "tempfile::tempdir()",
        "file.set_permissions(mode)",
    ] {
        assert_ne!(ways_round_the_host(source), [""; 0], "{source}");
    }
    let harmless =
        "use std::fs::Metadata;\nuse std::os::unix::fs::{FileExt, MetadataExt};\n// fs::write\nlibc::SIGTERM";
    assert_eq!(ways_round_the_host(harmless), [""; 0]);
}

#[test]
fn jobs_reach_the_machine_only_through_the_host() {
    let mut faults = Vec::new();
    for file in GUARDED.iter().flat_map(|folder| rust_files(&project_file("src").join(folder))) {
        if !file.ends_with("tests.rs") {
            let ways = ways_round_the_host(&fs::read_to_string(&file).unwrap());
            faults.extend(ways.iter().map(|way| format!("{}: {way}", file.display())));
        }
    }
    assert!(faults.is_empty(), "use a method of `Host` or `Observer` in place of:\n{}", faults.join("\n"));
}
