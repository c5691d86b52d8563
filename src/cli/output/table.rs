//! Rows in columns, and the `table` format: a row for each host, and a column for each key.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};

use crate::base::Value;
use crate::base::job::HostResult;
use crate::base::terminal::printable_line;
use crate::engine::verdict;

/// A longer cell is shown whole, but widens no other row.
const MOST_WIDTH: usize = 60;

pub fn write(out: &mut dyn Write, rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let safe = |row: Vec<String>| row.iter().map(|cell| printable_line(cell).into_owned()).collect::<Vec<_>>();
    let (rows, mut widths): (Vec<_>, _) = (rows.into_iter().map(safe).collect(), Vec::new());
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, MOST_WIDTH);
        }
    }
    rows.iter().try_for_each(|row| {
        let padded: Vec<_> = row.iter().zip(&widths).map(|(text, width)| format!("{text:width$}")).collect();
        writeln!(out, "{}", padded.join("  ").trim_end())
    })
}

pub(super) fn write_results(out: &mut dyn Write, results: &[HostResult]) -> io::Result<()> {
    let mut hosts: Vec<_> = results.iter().map(|result| (&result.id, cells(result))).collect();
    hosts.sort_by_key(|(id, _)| *id);
    let keys: IndexSet<_> = hosts.iter().flat_map(|(_, cells)| cells.keys()).collect();
    let heading = ["host".into()].into_iter().chain(keys.iter().map(ToString::to_string)).collect();
    let rows = hosts.iter().map(|(id, cells)| {
        [(*id).clone()]
            .into_iter()
            .chain(keys.iter().map(|key| cells.get(*key).cloned().unwrap_or("-".into())))
            .collect()
    });
    write(out, [heading].into_iter().chain(rows))
}

fn cells(result: &HostResult) -> IndexMap<String, String> {
    let mut cells = IndexMap::new();
    match verdict::cause(result) {
        Some(cause) => cells.extend([("error".into(), cause)]),
        None => add_cells("", &result.value, &mut cells),
    }
    cells
}

/// A key within a key is named as `pillar.get` would have it.
fn add_cells(path: &str, value: &Value, cells: &mut IndexMap<String, String>) {
    let text = match value {
        Value::Map(map) => {
            let lead = if path.is_empty() { String::new() } else { format!("{path}:") };
            return map.iter().for_each(|(key, item)| add_cells(&format!("{lead}{key}"), item, cells));
        }
        Value::List(items) => items.iter().map(Value::to_string).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    };
    cells.insert(if path.is_empty() { "value" } else { path }.into(), text);
}
