//! The `grouped` format: hosts with the same answer appear once.

use std::io::{self, Write};

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::printer::{CYAN, LIGHT_YELLOW, Printer, RED};
use super::{Document, host_ranges, nested};
use crate::base::job::HostResult;
use crate::base::{Value, json};
use crate::engine::verdict::{self, Judged, Verdict};

const WIDTH: usize = 100;

/// Successes come before failures and large groups before small ones, so the exceptions end up next to the prompt.
pub fn write(printer: &mut Printer<'_>, results: &[HostResult]) -> io::Result<()> {
    let mut groups: IndexMap<_, Vec<&HostResult>> = IndexMap::new();
    for result in results {
        let kind = result.error.as_ref().map(|error| error.kind);
        groups.entry((kind, result.retcode, likeness(result)?)).or_default().push(result);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.sort_by_key(|result| &result.id));
    groups.sort_by_key(|group| (group[0].error.is_some(), std::cmp::Reverse(group.len()), &group[0].id));
    groups.iter().try_for_each(|group| {
        heading(printer, group)?;
        match verdict::states(group[0]) {
            states if states.is_empty() => nested::write_indented(printer, answer(&group[0].value), 4),
            states => write_states(printer, &states, group),
        }
    })
}

/// State runs are alike if the same states came to the same. Their diffs often hold the host's name, so do not count.
fn likeness(result: &HostResult) -> io::Result<[u8; 32]> {
    let states = verdict::states(result);
    let verdicts = states.iter().map(|it| Value::from(vec![&*it.id, &*it.function, it.verdict.name()]));
    if states.is_empty() { fingerprint(&result.value) } else { fingerprint(&verdicts.collect()) }
}

/// The states that were right are only counted.
fn write_states(printer: &mut Printer<'_>, states: &[Judged], group: &[&HostResult]) -> io::Result<()> {
    const WORDS: [&str; 5] = ["unchanged", "would change", "changed", "failed", "not known"];
    let mut differs = vec![false; states.len()];
    for other in &group[1..] {
        for ((differs, own), theirs) in differs.iter_mut().zip(states).zip(verdict::states(other)) {
            *differs |= own.text("comment") != theirs.text("comment") || changes(own)? != changes(&theirs)?;
        }
    }
    for (state, differs) in states.iter().zip(differs).filter(|(state, _)| state.verdict != Verdict::Right) {
        let example = if differs { format!(", for example on {}", group[0].id) } else { String::new() };
        let title = format!("{}: {} ({}){example}", WORDS[state.verdict as usize], state.id, state.function);
        let color = if state.verdict == Verdict::Failed { RED } else { LIGHT_YELLOW };
        nested::line(printer, 4, color, printer.label(&title.into()), "")?;
        nested::write_indented(printer, Document::Other(&state.text("comment").into()), 8)?;
        state.changes().map_or(Ok(()), |changes| nested::write_indented(printer, answer(changes), 8))?;
    }
    let counts = Verdict::ALL.map(|it| (verdict::count(states, it), WORDS[it as usize]));
    let counts: Vec<_> = counts.iter().filter(|it| it.0 > 0).map(|(count, word)| format!("{count} {word}")).collect();
    printer.push(&format!("    States: {}\n", counts.join(", ")))
}

fn changes(state: &Judged) -> io::Result<Option<[u8; 32]>> {
    state.changes().map(fingerprint).transpose()
}

/// The value, less the process id of `cmd.run_all`, which differs on every host.
fn answer(value: &Value) -> Document<'_> {
    match value {
        Value::Map(map) => {
            let is_run_all = ["retcode", "stdout", "stderr"].iter().all(|key| map.contains_key(*key));
            Document::Map(map.iter().filter(|(key, _)| !(is_run_all && key.as_str() == Some("pid"))).collect())
        }
        _ => Document::Other(value),
    }
}

/// Equal for equal answers, whatever the order of their keys.
fn fingerprint(value: &Value) -> io::Result<[u8; 32]> {
    struct Hasher(Sha256);
    impl Write for Hasher {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (mut hasher, style) = (Hasher(Sha256::new()), json::Style { sort_keys: true, ..Default::default() });
    match answer(value) {
        Document::Map(entries) => json::write_map(&mut hasher, entries, &style)?,
        Document::Other(value) => json::write(&mut hasher, value, &style)?,
    }
    Ok(hasher.0.finalize().into())
}

fn heading(printer: &mut Printer<'_>, group: &[&HostResult]) -> io::Result<()> {
    let ids: Vec<&str> = group.iter().map(|result| result.id.as_str()).collect();
    let hosts = printer.label(&host_ranges::fold(&ids).into());
    let error = group[0].error.as_ref();
    let notes = [
        (group.len() > 1).then(|| format!("{} hosts", group.len())),
        error.map(|error| error.kind.name().to_owned()),
        group[0].retcode.filter(|&retcode| retcode != 0).map(|retcode| format!("retcode {retcode}")),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let suffix = if notes.is_empty() { ":".to_owned() } else { format!(" ({notes}):") };
    nested::line(printer, 0, if error.is_some() { RED } else { CYAN }, wrap(&hosts), &suffix)
}

/// Breaks lines after commas.
fn wrap(hosts: &str) -> String {
    let (mut wrapped, mut column) = (String::new(), 0);
    for mut piece in hosts.split_inclusive(',') {
        if column > 0 && column + piece.len() > WIDTH {
            wrapped.push('\n');
            (piece, column) = (piece.trim_start(), 0);
        }
        wrapped += piece;
        column += piece.len();
    }
    wrapped
}
