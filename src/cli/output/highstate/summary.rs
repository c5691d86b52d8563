//! The counts under a host's states.

use super::{CYAN, GREEN, LIGHT_RED, LIGHT_YELLOW, Page, RED, Report};
use crate::base::Value;
use crate::base::value::python;

#[derive(Default)]
pub struct Summary {
    succeeded: usize,
    failed: usize,
    pending: usize,
    changed: usize,
    pub warnings: usize,
    /// In milliseconds.
    serial_time: f64,
    longest_parallel_time: f64,
}

impl Summary {
    pub fn add(&mut self, report: &Report, has_changed: bool) {
        *match report.result() {
            Some(true) => &mut self.succeeded,
            Some(false) => &mut self.failed,
            None => &mut self.pending,
        } += report.count;
        let compressed = report.field("changes").get(super::compress::CHANGES).filter(|_| report.count > 1);
        self.changed += compressed.and_then(Value::as_map).map_or(usize::from(has_changed), |map| map.len());
        if report.fields.contains_key("__parallel__") {
            self.longest_parallel_time = self.longest_parallel_time.max(report.milliseconds());
        } else {
            self.serial_time += report.milliseconds();
        }
    }

    pub fn lines(&self, page: Page, host: &str) -> Vec<String> {
        let Self { succeeded, failed, pending, changed, warnings, .. } = *self;
        let (style, total) = (&page.options.states, succeeded + failed + pending);
        let digits = if total == 0 { 0 } else { succeeded.max(failed).max(pending).max(warnings).to_string().len() };
        let width = "Succeeded: ".len() + digits;
        let rule = "-".repeat(width);
        let row = |color, label: &str, count: &dyn std::fmt::Display| {
            page.paint(color, format_args!("{label}: {count:>0$}", width - label.len() - 2))
        };
        let notes = [(LIGHT_YELLOW, "unchanged", pending), (GREEN, "changed", changed)].into_iter();
        let notes =
            notes.filter(|note| note.2 > 0).map(|(color, label, n)| page.paint(color, format_args!("{label}={n}")));
        let notes = notes.collect::<Vec<_>>().join(", ");
        let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
        let failure_color = if failed > 0 { RED } else { CYAN };

        let mut lines = vec![
            page.paint(CYAN, format_args!("\nSummary for {host}\n{rule}")),
            row(GREEN, "Succeeded", &(succeeded + pending)) + &notes,
            row(failure_color, "Failed", &failed),
        ];
        if style.percentages && total > 0 {
            let share = |count: usize| {
                python::float(format!("{:.2}", count as f64 / total as f64 * 100.0).parse().unwrap_or_default())
            };
            lines.push(row(GREEN, "Success %", &share(succeeded + pending)));
            lines.push(row(failure_color, "Failure %", &share(failed)));
        }
        if warnings > 0 {
            lines.push(row(LIGHT_RED, "Warnings", &warnings));
        }
        lines.push(page.paint(CYAN, format_args!("{rule}\nTotal states run: {total:>0$}", width - 7)));
        if style.profile {
            let time = self.serial_time + self.longest_parallel_time;
            let (time, unit) = if time > 999.0 { (time / 1000.0, "s") } else { (time, "ms") };
            lines.push(page.paint(CYAN, format_args!("Total run time: {time:>0$.3} {unit}", width - 5)));
        }
        lines
    }
}
