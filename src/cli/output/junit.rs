//! JUnit's XML: a suite for each host, and a case for each state, or else one for the job.

use std::fmt::Write as _;
use std::io::{self, Write};

use crate::base::ErrorKind;
use crate::base::job::HostResult;
use crate::base::terminal::printable;
use crate::engine::verdict::{self, Judged, Verdict};

struct Case {
    name: String,
    seconds: f64,
    /// The element, its type and its message, unless the case passed.
    mark: Option<(&'static str, &'static str, String)>,
    body: String,
}

pub(super) fn write(out: &mut dyn Write, results: &[HostResult]) -> io::Result<()> {
    let mut results: Vec<_> = results.iter().collect();
    results.sort_by_key(|result| &result.id);
    let suites: Vec<_> = results.iter().map(|result| cases(result)).collect();
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="natron"{}>"#, totals(suites.iter().flatten()))?;
    for (result, cases) in results.iter().zip(&suites) {
        let host = attribute(&result.id);
        writeln!(out, r#"  <testsuite name="{host}"{} time="{:.3}">"#, totals(cases.iter()), result.seconds)?;
        for Case { name, seconds, mark, body } in cases {
            write!(out, r#"    <testcase classname="{host}" name="{}" time="{seconds:.3}">"#, attribute(name))?;
            let body = escaped(body);
            match mark {
                Some(("skipped", _, message)) => write!(out, r#"<skipped message="{}"/>"#, attribute(message))?,
                Some((element, kind, message)) => {
                    write!(out, r#"<{element} type="{kind}" message="{}">{body}</{element}>"#, attribute(message))?;
                }
                None => write!(out, "<system-out>{body}</system-out>")?,
            }
            writeln!(out, "</testcase>")?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")?;
    out.flush()
}

fn cases(result: &HostResult) -> Vec<Case> {
    let states = verdict::states(result);
    let mut cases: Vec<_> = states.iter().map(of_state).collect();
    // A host's failure must show even if no state explains it.
    if cases.is_empty() || (result.error.is_some() && verdict::count(&states, Verdict::Failed) == 0) {
        let mark = result.error.as_ref().map(|error| {
            let element = if error.kind == ErrorKind::Failed { "failure" } else { "error" };
            (element, error.kind.name(), verdict::cause(result).unwrap_or_default())
        });
        cases.push(Case {
            name: "job".into(),
            seconds: result.seconds,
            mark,
            body: crate::cli::output::plain(result.to_keep()),
        });
    }
    cases
}

fn of_state(state: &Judged) -> Case {
    let (name, comment) = (state.text("name"), state.text("comment"));
    let element = match state.verdict {
        Verdict::Right | Verdict::Changed => None,
        Verdict::Drifted | Verdict::Failed => Some("failure"),
        Verdict::NotKnown => Some("skipped"),
    };
    let message = comment.trim().lines().next().unwrap_or_default();
    let named = if name == state.id || name.is_empty() { String::new() } else { format!(" ({name})") };
    Case {
        name: format!("{} {}{named}", state.function, state.id),
        seconds: state.milliseconds() / 1000.0,
        mark: element.map(|element| (element, state.verdict.name(), message.into())),
        body: state
            .changes()
            .iter()
            .fold(comment.clone(), |body, changes| body + "\n" + &crate::cli::output::plain(changes)),
    }
}

fn totals<'c>(cases: impl Iterator<Item = &'c Case> + Clone) -> String {
    let mut text = format!(r#" tests="{}""#, cases.clone().count());
    for (name, element) in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")] {
        let count = cases.clone().filter(|case| case.mark.as_ref().is_some_and(|mark| mark.0 == element)).count();
        let _ = write!(text, r#" {name}="{count}""#);
    }
    text
}

/// XML has no way to write most control characters, or U+FFFE and U+FFFF.
fn escaped(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn attribute(text: &str) -> String {
    escaped(text).replace('"', "&quot;").replace('\n', "&#10;").replace('\t', "&#9;")
}
