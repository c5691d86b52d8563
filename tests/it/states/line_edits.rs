//! The states that edit lines, on files as people really save them.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use super::runner::{apply, apply_with, minion_with};

const FILES_EACH: usize = 25;
/// Each may touch only the lines that have `port` in them, and add such lines.
const EDITS: [&str; 14] = [
    r"file.replace: [pattern: '^[ \t]*port *=[^\r\n]*', repl: port=22, append_if_not_found: true, backup: false]",
    r"file.replace: [pattern: '^port=[^\r\n]*', repl: 'port=a\\b', prepend_if_not_found: true, backup: false]",
    "file.append: [text: port=22]",
    "file.prepend: [text: port=22]",
    "file.keyvalue: [key: port, value: '22', separator: '=', append_if_not_found: true]",
    "file.keyvalue: [key: port, value: '22', separator: '=', uncomment: '#', count: -1, append_if_not_found: true]",
    "file.comment: [regex: port, backup: false, ignore_missing: true]",
    "file.uncomment: [regex: port, backup: false]",
    "file.line: [mode: delete, match: port]",
    "file.line: [mode: replace, match: 'port *= *80', content: port=22]",
    "file.line: [mode: insert, location: end, content: port=22]",
    "file.line: [mode: insert, location: start, content: port=22]",
    "file.line: [mode: ensure, after: '^anchor', content: port=22]",
    "file.blockreplace: [marker_start: '# port {', marker_end: '# port }', content: port=22, \
     append_if_not_found: true, backup: false]",
];
const LINES: [&[u8]; 14] = [
    b"",
    b"  ",
    b"# a comment",
    b"\tname = value  ",
    b"caf\xe9 = 1",
    "caf\u{e9} = \\1".as_bytes(),
    b"[section]",
    b"port=80",
    b"port = 80",
    b"  port=80",
    b"port=22",
    b"#port=80",
    b"  # port = 80",
    b"##port=80",
];

fn untidy_file() -> impl Strategy<Value = Vec<u8>> {
    (prop::collection::vec(prop::sample::select(&LINES[..]), 0..7), any::<([bool; 3], prop::sample::Index)>()).prop_map(
        |(mut lines, ([has_bom, is_crlf, is_ended], anchor))| {
            lines.insert(anchor.index(lines.len() + 1), b"anchor");
            let ending: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
            let bom = if has_bom { "\u{feff}".as_bytes() } else { b"" };
            [bom, &lines.join(ending), if is_ended { ending } else { b"" }].concat()
        },
    )
}

/// Whether it has a BOM, and its other lines. The last of them may have gained an ending.
fn unrelated(file: &[u8]) -> (bool, String) {
    let text = file.strip_prefix("\u{feff}".as_bytes());
    let lines = text.unwrap_or(file).split_inclusive(|byte| *byte == b'\n').map(|line| line.escape_ascii().to_string());
    let others: String = lines.filter(|line| !line.contains("port")).collect();
    (text.is_some(), others.trim_end_matches(r"\n").trim_end_matches(r"\r").into())
}

#[test]
fn a_dry_run_foretells_an_edit_that_settles_at_once_and_moves_no_other_byte() {
    let mut runner = TestRunner::deterministic();
    let edits = EDITS.iter().flat_map(|edit| [edit; FILES_EACH]);
    let cases: Vec<_> = edits.map(|edit| (edit, untidy_file().new_tree(&mut runner).unwrap().current())).collect();
    let states = cases
        .iter()
        .enumerate()
        .map(|(n, (edit, _))| format!("f{n}:\n  {}\n", edit.replacen('[', &format!("[name: @DIR@/f{n}, "), 1)));
    let files = minion_with(&states.collect::<String>());
    let read = |n: usize| std::fs::read(files.path(&format!("home/f{n}"))).unwrap();
    for (n, (_, before)) in cases.iter().enumerate() {
        files.write(&format!("home/f{n}"), before);
    }

    let dry = apply_with(&files, &["test=True"]);
    assert!(cases.iter().enumerate().all(|(n, (_, before))| read(n) == *before));
    let run = apply(&files);
    let edited: Vec<_> = (0..cases.len()).map(read).collect();
    let again = apply(&files);
    let mut faults = Vec::new();
    for (n, ((edit, before), after)) in cases.iter().zip(&edited).enumerate() {
        let [dry, run, again] = [&dry, &run, &again].map(|reports| &reports[format!("f{n}")]);
        let has_changed = before != after;
        for (holds, fault) in [
            (dry["result"] == if has_changed { json!(null) } else { run["result"].clone() }, "the dry run was wrong"),
            ((run["changes"] != json!({})) == has_changed, "its changes were misreported"),
            (run["result"] == true || (!has_changed && edit.contains("comment:")), "it failed"),
            (read(n) == *after && again["changes"] == json!({}), "it did not settle"),
            (unrelated(before) == unrelated(after), "other bytes moved"),
        ] {
            let (before, after) = (before.escape_ascii(), after.escape_ascii());
            faults.extend((!holds).then(|| format!("{edit}: {fault}: {before} -> {after}: {}", run["comment"])));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
