//! A job reaches the machine only through the `Host` or `Observer` that it is handed.

use std::fs;
use std::sync::LazyLock;

use fancy_regex::Regex;

use super::{project_file, rust_files};

/// The folders whose code a job's functions, states and templates run.
const GUARDED: [&str; 6] = ["render", "modules", "engine/grains", "engine/pillar", "engine/compile", "engine/run"];

/// Only `engine::runtime` makes a job's `Host`, so that none gets round read-only mode.
const NEW_HOST: &str = r"\b(?:Host::new|own_host)\b";

/// The ways to the machine in `source` that do not lead through a `Host` or an `Observer`. Its tests do not count.
fn ways_round_the_host(source: &str) -> Vec<String> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(pattern_of_ways);
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    let code = code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    // The pattern is slow, so it sees only the statements that might match.
    let parts = "fs process std libc rustix extern tempfile tokio Open Dir set_ File _var JobRecord stop_ consult FOR_ Host:: own_host";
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
        // rabbitmqctl has a command of this name.
        r#"\bset_permissions\b(?!")"#,
        r"\b(?:OpenOptions|DirBuilder|set_modified|FileTimes|set_var|remove_var)\b",
        // What `host` offers to the programs themselves.
        r"\b(?:JobRecord::[a-z_]+|stop_all|stop_descendants|process::tree)\b",
        r"\bconsult\(|\bFOR_QUERIES\b",
        NEW_HOST,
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
        "probe.host().consult(tool)",
        "Host::new(None, false)",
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
        if !file.ends_with("tests.rs") && !file.ends_with("reference.rs") {
            let mut ways = ways_round_the_host(&fs::read_to_string(&file).unwrap());
            // A module's `system` code is a part of the door itself.
            let part = file.strip_prefix(project_file("src/modules")).ok().and_then(|below| below.iter().nth(1));
            if part.is_some_and(|part| part == "system" || part == "system.rs") {
                ways.retain(|way| NEW_HOST.contains(way.as_str()));
            }
            faults.extend(ways.iter().map(|way| format!("{}: {way}", file.display())));
        }
    }
    assert!(faults.is_empty(), "use a method of `Host` or `Observer` in place of:\n{}", faults.join("\n"));
}
