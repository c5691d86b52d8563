//! Keeps the lists in docs/configuration.md equal to the table.

use std::fmt::Write;

use super::{File, ROWS, Row, Use, Verdict};

const MARKER: &str = "<!-- The rest is generated. To refresh it, run: UPDATE_DOCS=1 cargo test --lib reference -->\n";

fn keys(row: &Row) -> String {
    let shown = |key: &str| match key.split_once('=') {
        Some((name, harmless)) => format!("`{name}` other than {}", harmless.replace('|', ", ")),
        None => format!("`{key}`"),
    };
    row.keys.split_whitespace().map(shown).collect::<Vec<_>>().join(", ")
}

fn file(row: &Row) -> &'static str {
    match row.file {
        File::Master => "master",
        File::Minion => "minion",
        File::Both => "both",
    }
}

fn stops(row: &Row) -> String {
    let shown = |it: &Use| match it {
        Use::Module(name) => format!("`{name}.*`"),
        Use::Named => "the modules that it names".into(),
        other => other.word().to_lowercase(),
    };
    if row.affects.is_empty() { "nothing".into() } else { row.affects.iter().map(shown).collect::<Vec<_>>().join(", ") }
}

fn generated() -> String {
    let mut refused =
        "\n### Refused\n\n| Settings | File | Stops | If it were ignored |\n|---|---|---|---|\n".to_owned();
    let mut obeyed = "\n### Obeyed\n\n| Settings | File | A misspelling stops |\n|---|---|---|\n".to_owned();
    let mut ignored = "\n### Without effect\n\n| Settings | Why |\n|---|---|\n".to_owned();
    for row in ROWS {
        let (keys, file, stops) = (keys(row), file(row), stops(row));
        let _ = match row.verdict {
            Verdict::Refused(outcome) => writeln!(refused, "| {keys} | {file} | {stops} | {outcome} |"),
            Verdict::Obeyed => writeln!(obeyed, "| {keys} | {file} | {stops} |"),
            Verdict::Unused(reason) => writeln!(ignored, "| {keys} | {reason} |"),
        };
    }
    refused + &obeyed + &ignored
}

#[test]
fn the_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
    let written = std::fs::read_to_string(path).unwrap();
    let current = format!("{}{MARKER}{}", written.split_once(MARKER).unwrap().0, generated());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(written == current, "{path} is stale; run: UPDATE_DOCS=1 cargo test --lib reference");
    }
}
