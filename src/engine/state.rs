//! What a state is. It checks, then applies; only the runner knows whether this is a dry run.

use super::{Bound, Ctx, Declared, Probe, Signature};
use crate::job::Argument;
use crate::value::{Map, Result};

/// A state function: its declared arguments, how it compares them with the host, and how it closes the gap.
///
/// An `Err` from either step fails the state, with the error's message as its comment.
pub trait State: Declared {
    /// What `check` found out and `apply` needs.
    type Plan;
    /// Whether a watched change has an effect. If not, `watch` only orders.
    const REACTS: bool = false;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>>;

    /// In place of `check`, when something that it watches or listens to has changed: Salt's `mod_watch`.
    fn check_reaction(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        self.check(probe)
    }

    /// Records each change as it lands, so that a failure halfway still reports it. Returns the comment.
    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String>;

    /// The `salt://` files and folders that it will ask for, so that a run can fetch them all at once.
    fn sources(&self) -> Vec<String> {
        Vec::new()
    }
}

pub enum Check<Plan> {
    /// Nothing to do; the comment.
    Satisfied(String),
    /// There is work to do, and this is how a dry run reports it.
    Change(Plan, Outcome),
    /// An earlier state may yet supply what is missing, so a dry run reports `preview`; a real run fails with `why`.
    Unmet { why: String, preview: Outcome },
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
    pub fn pending(comment: impl Into<String>, changes: Map) -> Self {
        Self { result: None, comment: comment.into(), changes, extra: Map::new() }
    }

    pub fn settled(result: bool, comment: impl Into<String>, changes: Map) -> Self {
        Self { result: Some(result), ..Self::pending(comment, changes) }
    }
}

/// How the runner calls a state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    pub dry_run: bool,
    pub reacting: bool,
}

pub struct StateEntry {
    pub signature: Signature,
    pub reacts: bool,
    run: fn(&mut Bound, &Ctx, Mode, &mut Map) -> Result<Outcome>,
    sources: fn(&mut Bound) -> Result<Vec<String>>,
}

impl StateEntry {
    pub const fn of<S: State>() -> Self {
        Self {
            signature: S::SIGNATURE,
            reacts: S::REACTS,
            run: run::<S>,
            sources: |bound| Ok(S::take(bound)?.sources()),
        }
    }

    pub fn run(&self, arguments: Vec<Argument>, cx: &Ctx, mode: Mode) -> Outcome {
        let mut changes = Map::new();
        let outcome = self.bind(arguments).and_then(|mut bound| (self.run)(&mut bound, cx, mode, &mut changes));
        outcome.unwrap_or_else(|error| Outcome::settled(false, error.to_string(), changes))
    }

    /// Nothing if the arguments are wrong; running the state reports that.
    pub fn sources(&self, arguments: Vec<Argument>) -> Vec<String> {
        self.bind(arguments).and_then(|mut bound| (self.sources)(&mut bound)).unwrap_or_default()
    }

    fn bind(&self, arguments: Vec<Argument>) -> Result<Bound> {
        Bound::new(self.signature.names[0], &self.signature, arguments)
    }
}

fn run<S: State>(bound: &mut Bound, cx: &Ctx, mode: Mode, changes: &mut Map) -> Result<Outcome> {
    let (state, probe) = (S::take(bound)?, Probe::new(cx));
    Ok(match if mode.reacting { state.check_reaction(&probe) } else { state.check(&probe) }? {
        Check::Satisfied(comment) => Outcome::settled(true, comment, Map::new()),
        Check::Change(_, preview) | Check::Unmet { preview, .. } if mode.dry_run => preview,
        Check::Unmet { why, .. } => Outcome::settled(false, why, Map::new()),
        Check::Change(plan, _) => {
            let comment = state.apply(plan, cx, changes)?;
            Outcome::settled(true, comment, std::mem::take(changes))
        }
    })
}
