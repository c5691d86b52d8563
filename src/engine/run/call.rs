//! One state whose requisites are met: its conditions, its function, its reaction, and the report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::arguments::{self, Function};
use super::owed::Marker;
use super::retry::Retry;
use super::{Options, conditions, foresight, is_failure, is_set, misspelling, slots};
use crate::base::secrets::MASK;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::compile::Chunk;
use crate::engine::undo::step::Step;
use crate::engine::{Ctx, Mode, Outcome, Scope, notes};
use crate::host::Observer;
use crate::host::process::{self, refuse_if_stopped};

pub struct Order<'c> {
    pub chunk: &'c Chunk,
    pub options: Options,
    /// Present if something that it watches has changed.
    pub triggers: Option<Vec<String>>,
    /// What it watches has changed, but with `skip_req`.
    pub is_unmoved: bool,
    /// Present if other states react to this one.
    pub marker: Option<Marker>,
}

pub struct Performed {
    pub report: Map,
    pub calls: usize,
}

impl Order<'_> {
    pub fn perform(self, cx: &Ctx) -> Performed {
        self.carry_out(cx, false)
    }

    /// The dry run that answers a `prereq`.
    pub fn preview(self, cx: &Ctx) -> Map {
        Self { options: Options { test: true, ..self.options }, ..self }.carry_out(cx, true).report
    }

    fn carry_out(self, cx: &Ctx, is_preview: bool) -> Performed {
        let mut call = match Call::new(self.chunk, cx, self.options) {
            Ok(call) => Call { marker: self.marker, is_preview, ..call },
            Err(report) => return Performed { report, calls: 1 },
        };
        let mut done = call.with_retries();
        let still_reacts = done.report.shift_remove(Outcome::STILL_REACTS).is_some_and(|it| it.is_truthy());
        // A reaction that works must not hide the failure, but it may be what a `check_cmd` is waiting for.
        let has_failed = is_failure(&done.report) && !is_set(&self.chunk.low, "check_cmd");
        if let Some(triggers) = self.triggers
            && call.function.reacts
            && !has_failed
            && (still_reacts || !is_set(&done.report, "changes"))
            && !is_set(&done.report, "skip_watch")
            && !is_set(&done.report, Outcome::NOT_KNOWN)
        {
            (call.mode.reacting, call.triggers) = (true, triggers);
            let mut reaction = call.with_retries();
            if let (Some(Value::Str(comment)), true) =
                (reaction.report.get_mut("comment"), is_set(&done.report, "changes"))
            {
                *comment = format!("{}\n{comment}", done.report["comment"]);
            }
            done = Performed { calls: done.calls + reaction.calls, ..reaction };
        }
        if let (Some(Value::Str(comment)), true) = (done.report.get_mut("comment"), self.is_unmoved) {
            *comment += " mod_watch was not run because requisites were skipped by another state";
        }
        done
    }
}

/// The report of a state that its requisites kept from running.
pub fn not_run(chunk: &Chunk, result: bool, comment: &str) -> Map {
    let extra = map! { "__state_ran__" => false };
    report(chunk, Outcome { extra, ..Outcome::settled(result, comment, Map::new()) }, &Clock::start())
}

/// The report of a state that only another's unknown result could set off.
pub fn not_known(chunk: &Chunk, why: &str) -> Map {
    report(chunk, Outcome::not_known(why), &Clock::start())
}

struct Call<'c, 'a> {
    chunk: &'c Chunk,
    cx: &'c Ctx<'a>,
    function: Function,
    umask: Option<u32>,
    mode: Mode,
    options: Options,
    triggers: Vec<String>,
    marker: Option<Marker>,
    is_preview: bool,
}

impl<'c, 'a> Call<'c, 'a> {
    /// The error is the state's report.
    fn new(chunk: &'c Chunk, cx: &'c Ctx<'a>, options: Options) -> Result<Self, Map> {
        let refuse = |comment: String| {
            map! { "result" => false, "name" => shown_name(chunk), "changes" => Map::new(), "comment" => comment + "\n" }
        };
        let umask = arguments::umask(chunk).map_err(refuse)?;
        arguments::require_allowed(chunk, cx).map_err(refuse)?;
        let function = match Function::find(chunk, cx) {
            Ok(found) => found.map_err(refuse)?,
            Err(error) if error.kind == ErrorKind::ReadOnly => {
                cx.set_scope(Scope { withheld: None, ..cx.scope() });
                return Err(not_known(chunk, &error.message));
            }
            Err(error) => return Err(report(chunk, Outcome::of(Err(error), Map::new()), &Clock::start())),
        };
        let asks_for_dry_run = chunk.low.get("test") == Some(&true.into()) && !function.takes("test");
        let mode = Mode { dry_run: options.test || asks_for_dry_run, reacting: function.is_reaction };
        Ok(Self { chunk, cx, function, umask, mode, options, triggers: Vec::new(), marker: None, is_preview: false })
    }

    fn with_retries(&self) -> Performed {
        let clock = Clock::start();
        let once = || self.discreetly();
        let (outcome, calls) = match self.chunk.low.get("retry").map(Retry::new) {
            None => (once(), 1),
            Some(retry) if self.mode.dry_run => (retry.describe(once()), 1),
            Some(retry) => retry.repeat(self.cx, &once),
        };
        Performed { report: report(self.chunk, outcome, &clock), calls }
    }

    fn discreetly(&self) -> Outcome {
        if is_set(&self.chunk.low, "no_log") { self.masked(process::discreetly(|| self.once())) } else { self.once() }
    }

    fn once(&self) -> Outcome {
        let (cx, low) = (self.cx, &self.chunk.low);
        let runas = low.get("runas").filter(|name| !name.is_null()).map(Value::to_string);
        let outer_umask = cx.scope().outer_umask;
        let (id, function, triggers) = (self.chunk.id.clone(), self.chunk.function(), self.triggers.clone());
        let outer_scope = cx.set_scope(Scope {
            id,
            function,
            runas,
            outer_umask,
            triggers,
            is_dry_run: self.mode.dry_run,
            ..Scope::default()
        });
        let outer_saltenv = cx.set_saltenv(&arguments::saltenv(self.chunk, cx));
        // One state's fault must not lose the reports of those that have already changed the host.
        let mut outcome = catch_unwind(AssertUnwindSafe(|| self.guarded()))
            .unwrap_or_else(|panic| Err(Error::of_panic(&*panic)))
            .unwrap_or_else(|error| Outcome::of(Err(error), Map::new()));
        cx.set_saltenv(&outer_saltenv);
        let scope = cx.set_scope(outer_scope);
        notes::add(&mut outcome.extra, scope.notes);
        if self.options.test && !self.is_preview {
            foresight::add(cx, self.chunk, self.options, &scope.intentions, &mut outcome);
        }
        scope.withheld.map_or(outcome, |why| Outcome::not_known(&why))
    }

    fn guarded(&self) -> Result<Outcome> {
        let (cx, low) = (self.cx, &self.chunk.low);
        refuse_if_stopped()?;
        let mut arguments = self.function.arguments(self.chunk)?;
        let suspects = misspelling::suspects(self.chunk, &self.function);
        let may_be_read = is_set(low, "template") && (self.chunk.state != "cmd" || self.function.takes("source"));
        if let Some(suspect) = suspects.first().filter(|_| !may_be_read) {
            return Err(suspect.error());
        }
        let skip = match conditions::reason_to_skip(cx, self.chunk) {
            // An earlier state may yet make the user that it needs.
            Err(error) if self.mode.dry_run && matches!(error.kind, ErrorKind::Execution | ErrorKind::Io) => {
                return Ok(Outcome::pending(format!("Whether it would run is not known: {error}"), Map::new()));
            }
            skip => skip?,
        };
        cx.set_scope(Scope { suspects, ..cx.scope() });
        let mut outcome = match skip {
            Some(comment) => {
                Outcome { extra: map! { "skip_watch" => true }, ..Outcome::settled(true, comment, Map::new()) }
            }
            None if self.options.mock => Outcome::settled(true, "Not called, mocked", Map::new()),
            None if !conditions::meets_global_conditions(cx, self.chunk)? => {
                Outcome::pending("Failed to meet global state conditions. State not called.", Map::new())
            }
            None => {
                arguments.iter_mut().try_for_each(|argument| slots::fill(cx, &mut argument.value))?;
                let name = arguments.iter().find(|argument| argument.name.as_deref() == Some("name"));
                let name = name.map(|name| name.value.clone()).filter(|name| name != self.chunk.name());
                refuse_if_stopped()?;
                let _umask = self.umask.map(|mask| Umask::set(cx, mask));
                let step = Step::new(cx, self.chunk)?;
                let before_change = || {
                    self.marker.iter().for_each(|marker| marker.set(cx));
                    step.begin(self.function.entry.is_none())
                };
                let mut outcome = if let Some(entry) = self.function.entry {
                    entry.run(arguments, cx, self.mode, &before_change)?
                } else {
                    (!self.mode.dry_run).then(before_change).transpose()?;
                    cx.run_python_state(&arguments::real_function(self.chunk), low, arguments, self.mode)?
                };
                step.end(&outcome);
                if let Some(name) = name {
                    outcome.extra.entry("name".into()).or_insert(name);
                }
                outcome
            }
        };
        // Without its `check_cmd` a state cannot be known to be right, but it can be known not to be.
        let is_decided = self.is_preview || (cx.is_read_only() && outcome.result != Some(true));
        if let Some(commands) = low.get("check_cmd").filter(|_| !self.function.takes("check_cmd") && !is_decided) {
            conditions::check_afterwards(cx, commands, &mut outcome);
        }
        if is_set(low, "force_reload_modules") || (!outcome.changes.is_empty() && may_supply_python(self.chunk)) {
            cx.extensions.reload();
        }
        if is_set(low, "reload_grains") {
            cx.grains.forget();
        }
        if is_set(low, "reload_pillar") {
            cx.forget_pillar();
        }
        Ok(outcome)
    }

    fn masked(&self, mut outcome: Outcome) -> Outcome {
        fn mask(value: &mut Value) {
            match value {
                Value::Map(map) => map.values_mut().for_each(mask),
                Value::List(items) => items.iter_mut().for_each(mask),
                _ if value.is_truthy() => *value = MASK.into(),
                _ => {}
            }
        }
        mask(outcome.extra.entry("name".into()).or_insert_with(|| self.chunk.name().clone()));
        outcome.changes.values_mut().for_each(mask);
        outcome.extra.shift_remove(notes::KEY);
        if !outcome.comment.is_empty() {
            outcome.comment = MASK.into();
        }
        outcome
    }
}

/// Whether a change that it makes may be what a module in Python has lacked.
fn may_supply_python(chunk: &Chunk) -> bool {
    let is_library = chunk.name().as_str().is_some_and(|name| name.ends_with(".py") || name.ends_with(".so"));
    ["reload_modules", "reload_grains", "reload_pillar"].iter().any(|key| is_set(&chunk.low, key))
        || matches!((&*chunk.state, &*chunk.fun), ("pkg" | "pip", _) | ("file", "recurse" | "symlink"))
        || is_library
}

/// The state's umask holds until this is dropped.
struct Umask<'c, 'a>(&'c Ctx<'a>, u32, Option<u32>);

impl<'c, 'a> Umask<'c, 'a> {
    fn set(cx: &'c Ctx<'a>, mask: u32) -> Self {
        let (before, scope) = (cx.host().set_umask(mask), cx.scope());
        Self(cx, before, cx.set_scope(Scope { outer_umask: scope.outer_umask.or(Some(before)), ..scope }).outer_umask)
    }
}

impl Drop for Umask<'_, '_> {
    fn drop(&mut self) {
        let Self(cx, before, outer_umask) = *self;
        cx.host().set_umask(before);
        cx.set_scope(Scope { outer_umask, ..cx.scope() });
    }
}

struct Clock {
    time_of_day: String,
    start: Instant,
}

impl Clock {
    fn start() -> Self {
        Self { time_of_day: Observer.time_of_day(), start: Instant::now() }
    }
}

pub fn shown_name(chunk: &Chunk) -> Value {
    if is_set(&chunk.low, "no_log") { MASK.into() } else { chunk.name().clone() }
}

fn report(chunk: &Chunk, outcome: Outcome, clock: &Clock) -> Map {
    let mut report = map! {
        "name" => shown_name(chunk),
        "changes" => outcome.changes,
        "result" => outcome.result,
        "comment" => outcome.comment,
        "__sls__" => chunk.sls(),
        "__run_num__" => Value::Null,
        "start_time" => &clock.time_of_day,
        "duration" => clock.start.elapsed().as_micros() as f64 / 1000.0,
        "__id__" => &chunk.id,
    };
    report.extend(outcome.extra);
    report
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::job::Request;
    use crate::engine::tests::Nothing;
    use crate::engine::{Check, Identity, Probe, State, states};
    use crate::host::Host;

    states! {
        struct Fragile as "demo.fragile" {
            name: String,
        }
    }

    impl State for Fragile {
        type Plan = ();

        fn check(&self, _: &Probe) -> Result<Check<()>> {
            Ok(Check::Change((), Outcome::default()))
        }

        fn apply(&self, (): (), _: &Ctx, _: &mut Map) -> Result<String> {
            assert!(self.name != "breaks", "a fault");
            Ok("done".into())
        }
    }

    #[test]
    fn a_panic_fails_its_own_state_alone() {
        let request = Request { jid: "1".into(), function: "state.apply".into(), arguments: Vec::new() };
        let identity = Identity::default();
        let cx = Ctx::new(&request, &identity, &Nothing, &Nothing, Host::for_tests());
        for is_parallel in [false, true] {
            let chunks = ["before", "breaks", "after"].map(|id| {
                let low = map! { "name" => id, "parallel" => is_parallel };
                Chunk { state: "demo".into(), fun: "fragile".into(), id: id.into(), low, requisites: Vec::new() }
            });
            let reports = crate::engine::run::run(&chunks, &cx, Options::default()).unwrap();
            let results: Vec<_> =
                reports.values().map(|report| report.get("result").and_then(Value::as_bool)).collect();
            assert_eq!(results, [Some(true), Some(false), Some(true)], "{reports:?}");
        }
    }
}
