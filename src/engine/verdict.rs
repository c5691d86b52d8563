//! A host's result as a list of judged states, for reports that count them.

use std::borrow::Cow;

use crate::base::Value;
use crate::base::job::{HostResult, Request};
use crate::engine::{Outcome, notes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    /// A dry run found work to do.
    Drifted,
    Changed,
    Failed,
    /// Read-only mode withheld what would have told.
    NotKnown,
}

impl Verdict {
    pub const ALL: [Self; 5] = [Self::Right, Self::Drifted, Self::Changed, Self::Failed, Self::NotKnown];

    /// These are in audit logs, so they never change.
    pub fn name(self) -> &'static str {
        ["right", "drifted", "changed", "failed", "not_known"][self as usize]
    }
}

pub struct Judged<'v> {
    pub id: Cow<'v, str>,
    /// Such as `file.managed`.
    pub function: String,
    pub verdict: Verdict,
    report: &'v Value,
}

impl<'v> Judged<'v> {
    fn new((tag, report): (&'v Value, &'v Value)) -> Option<Self> {
        let (module, rest) = tag.as_str()?.split_once("_|-")?;
        let (id, rest) = rest.split_once("_|-")?;
        Self::of(report, id, format!("{module}.{}", rest.rsplit_once("_|-")?.1))
    }

    /// `state.low` returns one report, without a tag.
    fn alone(report: &'v Value) -> Option<Self> {
        report.get("__run_num__").and_then(|_| Self::of(report, "", "state.low".into()))
    }

    fn of(report: &'v Value, id: &'v str, function: String) -> Option<Self> {
        let is_set = |key| report.get(key).is_some_and(Value::is_truthy);
        let verdict = match report.get("result")? {
            Value::Null if is_set(Outcome::NOT_KNOWN) => Verdict::NotKnown,
            Value::Null => Verdict::Drifted,
            result if !result.is_truthy() => Verdict::Failed,
            _ if is_set(Outcome::DRIFTED) => Verdict::Drifted,
            _ if is_set("changes") => Verdict::Changed,
            _ => Verdict::Right,
        };
        let id = report.get("__id__").and_then(Value::as_str).unwrap_or(id).into();
        Some(Self { id, function, verdict, report })
    }

    /// A field of its report; empty if it is lacking.
    pub fn text(&self, key: &str) -> String {
        match self.report.get(key) {
            None | Some(Value::Null) => String::new(),
            Some(Value::List(lines)) => lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
            Some(other) => other.to_string(),
        }
    }

    /// Whether it failed by itself, and not only because a requisite did.
    pub fn is_first_failure(&self) -> bool {
        self.verdict == Verdict::Failed && !self.text("comment").starts_with(Outcome::REQUISITE_FAILED)
    }

    /// See [`notes`].
    pub fn notes(&self) -> String {
        self.text(notes::KEY)
    }

    pub fn changes(&self) -> Option<&'v Value> {
        self.report.get("changes").filter(|changes| changes.is_truthy())
    }

    pub fn milliseconds(&self) -> f64 {
        let given = self.text("duration").trim_end_matches(" ms").parse().ok();
        given.filter(|time: &f64| time.is_finite() && *time >= 0.0).unwrap_or_default()
    }
}

/// In the order in which they ran; empty unless the result is that of a state run.
pub fn states(result: &HostResult) -> Vec<Judged<'_>> {
    let all = result.to_keep().as_map().and_then(|reports| reports.iter().map(Judged::new).collect());
    let mut all: Vec<_> = all.unwrap_or_else(|| Judged::alone(result.to_keep()).into_iter().collect());
    all.sort_by_cached_key(|state| state.report.get("__run_num__").and_then(Value::as_int::<i64>));
    all
}

/// The notes among a state function's errors.
pub fn hints(result: &HostResult) -> Vec<String> {
    let errors = result.to_keep().as_list().filter(|_| result.error.is_some()).unwrap_or_default();
    errors.iter().filter_map(Value::as_str).filter(|text| text.starts_with(notes::HINT)).map(Into::into).collect()
}

/// Whether the job itself asks for a dry run.
pub fn is_dry_run(Request { function, arguments, .. }: &Request) -> bool {
    function == "state.test" || arguments.iter().any(|it| it.name.as_deref() == Some("test") && it.value.is_truthy())
}

pub fn count(states: &[Judged], verdict: Verdict) -> usize {
    states.iter().filter(|state| state.verdict == verdict).count()
}

/// Why a host failed, in a line. A state function that stops before its states returns the reasons as a list.
pub fn cause(result: &HostResult) -> Option<String> {
    let error = result.error.as_ref()?;
    let first = result.to_keep().as_list().and_then(|reasons| reasons.first()?.as_str());
    Some(first.unwrap_or(&error.message).trim().lines().next().unwrap_or_default().into())
}
