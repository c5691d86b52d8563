//! What a state is. It checks, then applies; only the runner knows whether this is a dry run.

use super::{Bound, Ctx, Declared, Probe, Signature};
use crate::base::job::Argument;
use crate::base::{Cause, Error, ErrorKind, Map, Result, Value, map};

/// What any state takes. A function gets one of these only if it declares it.
#[rustfmt::skip]
pub const GLOBAL_ARGUMENTS: &[&str] = &[
    "require", "require_any", "require_in", "watch", "watch_any", "watch_in", "onchanges", "onchanges_any",
    "onchanges_in", "onfail", "onfail_any", "onfail_all", "onfail_in", "onfail_stop", "prereq", "prereq_in",
    "prerequired", "listen", "listen_in", "use", "use_in",
    "onlyif", "unless", "creates", "check_cmd", "cmd_opts_exclude", "retry", "failhard", "parallel", "order",
    "name_order", "runas", "runas_password", "umask", "saltenv", "test", "no_log", "fire_event", "aggregate",
    "reload_modules", "force_reload_modules", "reload_grains", "reload_pillar", "undo", "state", "fun", "sfun",
];

/// A state function: its declared arguments, how it compares them with the host, and how it closes the gap.
///
/// An `Err` from either step fails the state, with the error's message as its comment.
pub trait State: Declared {
    /// What `check` found out and `apply` needs.
    type Plan;
    /// Whether a watched change has an effect. If not, `watch` only orders.
    const REACTS: bool = false;
    /// Whether that effect is only the failure that Salt has for it, which a later run need not repeat.
    const REFUSES_TO_REACT: bool = false;
    /// Arguments of a shared group that this state leaves to the runner.
    const DEFERS: &[&str] = &[];

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>>;

    /// In place of `check`, when something that it watches or listens to has changed: Salt's `mod_watch`.
    fn check_reaction(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        self.check(probe)
    }

    /// Records each change as it lands, so that a failure halfway still reports it. Returns the comment.
    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String>;

    /// `apply`, as the runner calls it. Replace it for a report with more than a comment and changes.
    fn report(&self, plan: Self::Plan, cx: &Ctx) -> Outcome {
        let mut changes = Map::new();
        Outcome::of(self.apply(plan, cx, &mut changes), changes)
    }

    /// In place of a dry run's report of a change, where only a command or a trial can find out.
    fn dry_run(&self, _plan: &Self::Plan, _cx: &Ctx) -> Option<Outcome> {
        None
    }

    /// Further keys for every report, whatever the result.
    fn extra_keys(&self) -> Map {
        Map::new()
    }

    /// The `salt://` files and folders that it will ask for, so that a run can fetch them all at once.
    fn sources(&self) -> Vec<String> {
        Vec::new()
    }

    /// The functions that it will call. Over SSH a host may ask only for these.
    fn calls(&self) -> Calls {
        Vec::new()
    }
}

/// Functions, each with its arguments.
pub type Calls = Vec<(String, Vec<Argument>)>;

pub enum Check<Plan> {
    /// Nothing to do; the comment.
    Satisfied(String),
    /// Nothing to do, and this is the report, in a dry run too.
    Settled(Outcome),
    /// There is work to do, and this is how a dry run reports it.
    Change(Plan, Outcome),
    /// An earlier state may yet supply what is missing, so a dry run reports `preview`; a real run fails with `why`.
    Unmet { why: String, preview: Outcome },
}

impl<Plan> Check<Plan> {
    pub fn map<Other>(self, convert: impl FnOnce(Plan) -> Other) -> Check<Other> {
        match self {
            Self::Satisfied(comment) => Check::Satisfied(comment),
            Self::Settled(outcome) => Check::Settled(outcome),
            Self::Change(plan, preview) => Check::Change(convert(plan), preview),
            Self::Unmet { why, preview } => Check::Unmet { why, preview },
        }
    }
}

/// What Salt reports of one state.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// `None` while changes are pending.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Map,
    /// Further keys of the report, such as `warnings`, or a `name` other than the state's.
    pub extra: Map,
}

impl Outcome {
    /// The key that marks the report of a state that read-only mode could not judge.
    pub const NOT_KNOWN: &str = "__not_known__";
    /// The key that marks a dry run's report as having work to do, where Salt gives it the result True.
    pub const DRIFTED: &str = "__drifted__";

    /// The key that marks a dry run's failure for want of something that a package might bring. The runner takes it out.
    pub const LACKS: &str = "__lacks__";

    /// How the comment of a state begins that did not run for that reason. Salt's minions say the same.
    pub const REQUISITE_FAILED: &str = "One or more requisite failed";
    /// The key that marks changes which do not stand for a reaction, as enabling a service does not.
    pub const STILL_REACTS: &str = "force_mod_watch";

    pub fn not_known(why: &str) -> Self {
        Self { extra: map! { Self::NOT_KNOWN => true }, ..Self::pending(format!("Not known: {why}"), Map::new()) }
    }

    pub fn pending(comment: impl Into<String>, changes: Map) -> Self {
        Self { result: None, comment: comment.into(), changes, extra: Map::new() }
    }

    pub fn settled(result: bool, comment: impl Into<String>, changes: Map) -> Self {
        Self { result: Some(result), ..Self::pending(comment, changes) }
    }

    /// The report that a state in Python returns. The error completes a sentence that starts with its name.
    pub fn from_report(report: Value) -> Result<Self, String> {
        let Value::Map(mut extra) = report else { return Err(format!("returned {}, not a dict", report.kind())) };
        if let Some(key) = ["name", "result", "changes", "comment"].iter().find(|key| !extra.contains_key(**key)) {
            return Err(format!("returned no '{key}'"));
        }
        let [result, changes, comment] =
            ["result", "changes", "comment"].map(|key| extra.shift_remove(key).unwrap_or_default());
        let Value::Map(changes) = changes else {
            return Err(format!("returned {} as 'changes', not a dict", changes.kind()));
        };
        let lines = comment.as_list().unwrap_or(std::slice::from_ref(&comment)).iter().map(Value::to_string);
        let parts = extra.get("sub_state_run").and_then(Value::as_list).unwrap_or_default();
        let has_failed_part = parts.iter().any(|part| part.get("result") == Some(&false.into()));
        let result = if has_failed_part { Some(false) } else { (!result.is_null()).then(|| result.is_truthy()) };
        Ok(Self { result, comment: lines.collect::<Vec<_>>().join("\n"), changes, extra })
    }

    /// For an `apply` that has a whole report.
    pub fn into_applied(self, changes: &mut Map) -> Result<String> {
        *changes = self.changes;
        if self.result == Some(false) { Err(Error::execution(self.comment)) } else { Ok(self.comment) }
    }

    pub fn failed(error: Error) -> Self {
        Self::of(Err(error), Map::new())
    }

    /// A dry run's report of a check that failed.
    pub fn failed_preview(error: Error) -> Self {
        let lacks = error.cause == Some(Cause::Absent);
        let mut outcome = Self::failed(error);
        outcome.extra.extend(lacks.then(|| (Self::LACKS.into(), true.into())));
        outcome
    }

    /// The report of what `apply` returned and recorded.
    pub fn of(applied: Result<String>, changes: Map) -> Self {
        match applied {
            Err(error) if error.kind == ErrorKind::ReadOnly => Self::not_known(&error.message),
            _ => Self::settled(applied.is_ok(), applied.unwrap_or_else(|error| error.to_string()), changes),
        }
    }
}

/// How the runner calls a state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    pub dry_run: bool,
    pub reacting: bool,
}

/// After an error, the change is not made.
type BeforeChange<'b> = &'b dyn Fn() -> Result<()>;

pub struct StateEntry {
    pub signature: Signature,
    pub reacts: bool,
    pub refuses_to_react: bool,
    pub defers: &'static [&'static str],
    run: fn(&mut Bound, &Ctx, Mode, BeforeChange) -> Result<Outcome>,
    sources: fn(&mut Bound) -> Result<Vec<String>>,
    calls: fn(&mut Bound) -> Result<Calls>,
}

impl StateEntry {
    pub const fn of<S: State>() -> Self {
        Self {
            signature: S::SIGNATURE,
            reacts: S::REACTS,
            refuses_to_react: S::REFUSES_TO_REACT,
            defers: S::DEFERS,
            run: run::<S>,
            sources: |bound| Ok(S::take(bound)?.sources()),
            calls: |bound| Ok(S::take(bound)?.calls()),
        }
    }

    /// An error means that the arguments were refused, and the state never tried.
    pub fn run(&self, arguments: Vec<Argument>, cx: &Ctx, mode: Mode, before_change: BeforeChange) -> Result<Outcome> {
        cx.admit(&format!("the check of {}", self.signature.names[0]), &self.signature)?;
        let mode = Mode { dry_run: mode.dry_run || cx.is_read_only(), ..mode };
        cx.secrets.add_arguments(&arguments);
        self.bind(arguments).and_then(|mut bound| (self.run)(&mut bound, cx, mode, before_change))
    }

    /// Nothing if the arguments are wrong; running the state reports that.
    pub fn sources(&self, arguments: Vec<Argument>) -> Vec<String> {
        self.bind(arguments).and_then(|mut bound| (self.sources)(&mut bound)).unwrap_or_default()
    }

    pub fn calls(&self, arguments: Vec<Argument>) -> Calls {
        self.bind(arguments).and_then(|mut bound| (self.calls)(&mut bound)).unwrap_or_default()
    }

    /// Checks the arguments alone.
    pub fn validate(&self, arguments: Vec<Argument>) -> Result<()> {
        (self.sources)(&mut self.bind(arguments)?).map(drop)
    }

    fn bind(&self, arguments: Vec<Argument>) -> Result<Bound> {
        Bound::new(self.signature.names[0], &self.signature, arguments)
    }
}

fn run<S: State>(bound: &mut Bound, cx: &Ctx, mode: Mode, before_change: BeforeChange) -> Result<Outcome> {
    let (state, probe) = (S::take(bound)?, Probe::new(cx));
    let check = match if mode.reacting { state.check_reaction(&probe) } else { state.check(&probe) } {
        Err(error) if matches!(error.kind, ErrorKind::InvalidArguments | ErrorKind::Unsupported) => return Err(error),
        Err(error) if mode.dry_run => Check::Settled(Outcome::failed_preview(error)),
        check => check.unwrap_or_else(|error| Check::Settled(Outcome::failed(error))),
    };
    if !matches!(&check, Check::Settled(outcome) if outcome.result == Some(false)) {
        cx.refuse_unread_suspects()?;
    }
    let mut outcome = match check {
        Check::Settled(outcome) => outcome,
        Check::Satisfied(comment) => Outcome::settled(true, comment, Map::new()),
        Check::Change(plan, preview) if mode.dry_run => state.dry_run(&plan, cx).unwrap_or(preview),
        Check::Unmet { preview, .. } if mode.dry_run => preview,
        Check::Unmet { why, .. } => Outcome::settled(false, why, Map::new()),
        Check::Change(plan, mut preview) => {
            before_change()?;
            let mut outcome = state.report(plan, cx);
            outcome
                .extra
                .extend(preview.extra.shift_remove(Outcome::STILL_REACTS).map(|it| (Outcome::STILL_REACTS.into(), it)));
            outcome
        }
    };
    outcome.extra.extend(state.extra_keys());
    let is_marked = outcome.extra.shift_remove(Outcome::DRIFTED).is_some();
    let hides_work = mode.dry_run && outcome.result == Some(true) && (is_marked || !outcome.changes.is_empty());
    if hides_work && cx.policy.marks_drift {
        outcome.extra.insert(Outcome::DRIFTED.into(), true.into());
    }
    Ok(outcome)
}
