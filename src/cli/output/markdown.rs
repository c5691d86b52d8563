//! A state run as Markdown, for a pull request. Hosts with the same changes stand together.

use std::fmt::Write as _;
use std::io::{self, Write};

use indexmap::IndexMap;

use super::host_ranges;
use crate::base::job::HostResult;
use crate::base::terminal::printable;
use crate::base::{Value, json};
use crate::engine::verdict::{self, Judged, Verdict};

pub(super) fn write(out: &mut dyn Write, results: &[HostResult]) -> io::Result<()> {
    let mut results: Vec<_> = results.iter().collect();
    results.sort_by_key(|result| &result.id);
    let mut groups = IndexMap::<_, Vec<&str>>::new();
    results.iter().for_each(|result| groups.entry(describe(result)).or_default().push(&result.id));
    writeln!(out, "| Hosts | To change | Changed | Failed |\n|---|---|---|---|")?;
    for (([drifted, changed, failed], _), ids) in &groups {
        writeln!(out, "| {} | {drifted} | {changed} | {failed} |", inline(&host_ranges::fold(ids)))?;
    }
    for ((_, details), ids) in groups.iter().filter(|((_, details), _)| !details.is_empty()) {
        write!(out, "\n### {}\n{details}", inline(&host_ranges::fold(ids)))?;
    }
    out.flush()
}

fn describe(result: &HostResult) -> ([usize; 3], String) {
    let states = verdict::states(result);
    let mut counts = [Verdict::Drifted, Verdict::Changed, Verdict::Failed].map(|it| verdict::count(&states, it));
    let mut details: String = states.iter().filter(|state| state.verdict != Verdict::Right).map(of_state).collect();
    // A host's failure must show even if no state explains it.
    if let Some(cause) = verdict::cause(result).filter(|_| counts[2] == 0) {
        counts[2] = 1;
        details += &block("text", &cause);
    } else if states.is_empty() {
        details += &block("text", &result.value.to_string());
    }
    (counts, details)
}

fn of_state(state: &Judged) -> String {
    let mark = match state.verdict {
        Verdict::Failed => " failed",
        Verdict::NotKnown => " is not known",
        _ => "",
    };
    let mut text = format!("\n**{}** ({}){mark}\n", inline(&state.id), inline(&state.function));
    let said = [state.text("comment"), state.text("warnings"), state.notes()].into_iter().filter(|it| !it.is_empty());
    text += &block("text", &said.collect::<Vec<_>>().join("\n"));
    for (key, change) in state.changes().and_then(Value::as_map).into_iter().flatten() {
        let _ = match change {
            Value::Str(diff) if key.as_str() == Some("diff") => text.write_str(&block("diff", diff)),
            _ => {
                text.write_str(&block("text", &format!("{key}: {}", json::to_string(change, &json::Style::default()))))
            }
        };
    }
    text
}

/// What a host has said must not become markup, a link or a mention.
fn inline(text: &str) -> String {
    let text = printable(text).replace('\n', " ").replace('|', "\\|");
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

fn block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_ticks(text).max(2) + 1);
    format!("\n{fence}{language}\n{}\n{fence}\n", printable(text.trim_end()))
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_inside_its_marks() {
        assert_eq!(inline("a`|\n@b"), "`` a`\\| @b ``");
        assert_eq!(block("diff", "```\n# x\n"), "\n````diff\n```\n# x\n````\n");
    }
}
