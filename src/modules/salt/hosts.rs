//! `salt.state` and `salt.function`.

use super::{Hosts, arguments, orchestrate};
use crate::base::job::{Argument, HostResult};
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::orchestrator::StepResults;
use crate::engine::{Check, Ctx, Ignored, OneOrMany, Outcome, Probe, State, Words, states};

states! {
    /// Which failures a step bears
    struct Tolerance {
        /// If `False`, a host that does not answer is only a warning.
        expect_minions: Option<bool> = None,
        /// These may fail.
        fail_minions: Words = None,
    }

    /// Apply states on other hosts.
    struct States as "salt.state", Reads {
        /// Any name.
        _name: Ignored = None,
        hosts: Hosts,
        /// Apply what the top file gives each.
        highstate: bool = false,
        /// Apply these SLS files.
        sls: Words = None,
        /// Apply what this top file gives each.
        top: Option<String> = None,
        /// Their environment.
        saltenv: Option<String> = None,
        /// That of the pillar.
        pillarenv: Option<String> = None,
        /// Values to merge over each host's pillar.
        pillar: Option<Map> = None,
        /// SLS names or IDs to leave out.
        exclude: Value = None,
        /// Only report what would change.
        test: Option<bool> = None,
        /// Whether to wait for another run on the host.
        queue: Option<bool> = None,
        /// Run even while another run is in progress there.
        concurrent: bool = false,
        tolerance: Tolerance,
        /// So many others may fail.
        allow_fail: u32 = 0,
        _orchestration_jid: Ignored = None,
    }

    /// Run a function on other hosts.
    struct Function as "salt.function", Reads {
        /// The function.
        name: String,
        hosts: Hosts,
        /// Its arguments.
        arg: Value = None,
        /// Its keywords.
        kwarg: Option<Map> = None,
        tolerance: Tolerance,
        /// A function of this machine that gets each return, and answers whether it is good.
        fail_function: Option<String> = None,
    }
}

fn is_silent(result: &HostResult) -> bool {
    result.retcode.is_none()
}

fn reports(value: &Value) -> Option<impl Iterator<Item = &Value>> {
    value.as_map().filter(|all| all.values().all(|report| report.get("result").is_some())).map(|all| all.values())
}

fn listed<'r>(results: impl IntoIterator<Item = &'r &'r HostResult>) -> String {
    results.into_iter().map(|result| &*result.id).collect::<Vec<_>>().join(", ")
}

fn why_silent(result: &HostResult) -> Option<String> {
    result.error.as_ref().filter(|_| is_silent(result)).map(|error| format!("{}: {}", result.id, error.message))
}

impl Tolerance {
    /// A host that was held back, or cut off by Ctrl-C, has not just stayed silent.
    fn excuses_silence_of(&self, result: &HostResult) -> bool {
        self.expect_minions == Some(false) && is_silent(result) && !is_cut_short(result)
    }

    fn excuses(&self, result: &HostResult) -> bool {
        self.excuses_silence_of(result) || (self.fail_minions.0.contains(&result.id) && !is_cut_short(result))
    }

    /// `borne` are the failures that do not fail the step.
    fn outcome(results: &StepResults, borne: &[&HostResult], outcome: Outcome, mut warnings: Vec<String>) -> Outcome {
        warnings.extend(borne.iter().filter_map(|result| why_silent(result)));
        let mut extra = Map::new();
        extra.extend(results.jid.iter().map(|jid| ("__jid__".into(), jid.into())));
        extra.extend((!warnings.is_empty()).then(|| ("warnings".into(), warnings.into())));
        Outcome { extra, ..outcome }
    }
}

fn is_cut_short(result: &HostResult) -> bool {
    result.error.as_ref().is_some_and(|error| matches!(error.kind, ErrorKind::Skipped | ErrorKind::Interrupted))
}

impl States {
    fn job(&self, is_dry_run: bool) -> Result<(&'static str, Vec<Argument>)> {
        let (function, first) = match (self.highstate, &self.top, &self.sls.0[..]) {
            (true, ..) => ("state.highstate", None),
            (_, Some(top), _) => ("state.top", Some(top.clone())),
            (_, _, []) => return Err(Error::execution("No highstate or sls specified, no execution made")),
            (_, _, names) => ("state.sls", Some(names.join(","))),
        };
        let mut named = map! {
            "test" => if is_dry_run { Some(true) } else { self.test }, "pillar" => self.pillar.clone(),
            "pillarenv" => self.pillarenv.as_ref(), "saltenv" => self.saltenv.as_ref(),
            "exclude" => self.exclude.clone(), "queue" => self.queue, "concurrent" => self.concurrent.then_some(true),
        };
        named.retain(|_, value| !value.is_null());
        Ok((function, arguments(first.map(Value::from).as_slice(), Some(&named))))
    }

    fn run(&self, cx: &Ctx, is_dry_run: bool) -> Result<Outcome> {
        let (function, arguments) = self.job(is_dry_run)?;
        let step = self.hosts.step(cx, function, arguments)?;
        let results = orchestrate(cx, |it| it.run_step(&step))?;
        if results.hosts.is_empty() && self.tolerance.expect_minions != Some(false) {
            return Err(Error::execution("No minions returned"));
        }
        let mut outcome = self.judge(&results);
        if (is_dry_run || self.test == Some(true)) && outcome.result == Some(true) && !outcome.changes.is_empty() {
            outcome.result = None;
        }
        Ok(outcome)
    }

    fn judge(&self, results: &StepResults) -> Outcome {
        let any = |result: &HostResult, holds: fn(&Value) -> bool| reports(&result.value).map(|mut all| all.any(holds));
        let has_failed = |result: &&HostResult| {
            result.error.is_some() || any(result, |it| it.get("result") == Some(&false.into())) != Some(false)
        };
        // In a dry run, some states report work to do without naming changes.
        let has_work =
            |it: &Value| it.get("changes").is_some_and(Value::is_truthy) || it.get("result") == Some(&Value::Null);
        let heard = results.hosts.iter().filter(|result| !self.tolerance.excuses_silence_of(result));
        let (changed, unchanged): (Vec<_>, Vec<_>) =
            heard.partition(|it| has_failed(it) || any(it, has_work) == Some(true));
        let (mut borne, failed): (Vec<_>, Vec<_>) =
            results.hosts.iter().filter(has_failed).partition(|result| self.tolerance.excuses(result));
        let is_good = failed.len() <= self.allow_fail as usize && !failed.iter().copied().any(is_cut_short);
        let comment = if is_good {
            borne.extend(&failed);
            let part = |lead, hosts: &[_]| {
                if hosts.is_empty() { String::new() } else { format!(" {lead} {}.", listed(hosts)) }
            };
            format!("States ran successfully.{}{}", part("Updating", &changed), part("No changes made to", &unchanged))
        } else {
            let details = failed.iter().filter_map(|result| failure_detail(result));
            details.fold(format!("Run failed on minions: {}", listed(&failed)), |all, line| all + "\n" + &line)
        };
        let shown = |result: &HostResult| match is_silent(result) && reports(&result.value).is_none() {
            true => false.into(),
            false => result.to_keep().clone(),
        };
        let by_host: Map = changed.iter().map(|result| ((&result.id).into(), shown(result))).collect();
        let changes = if by_host.is_empty() {
            Map::new()
        } else {
            map! { "out" => "highstate", "ret" => by_host }
        };
        Tolerance::outcome(results, &borne, Outcome::settled(is_good, comment, changes), Vec::new())
    }
}

fn failure_detail(result: &HostResult) -> Option<String> {
    let id = &result.id;
    match (result.to_keep(), why_silent(result)) {
        (_, Some(why)) => Some(format!("Minion {id} did not return a state result.\n{why}")),
        (Value::List(errors), _) => {
            let errors: Vec<_> = errors.iter().map(Value::to_string).collect();
            Some(format!("Minion {id} returned errors: {}", errors.join("; ")))
        }
        (Value::Map(_), _) => None,
        (other, _) => Some(format!("Minion {id} returned {} instead of a state result.", other.repr())),
    }
}

impl State for States {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        self.job(false).map(|_| Check::Change((), Outcome::default()))
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        Some(self.run(cx, true).unwrap_or_else(Outcome::failed))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.report((), cx).into_applied(changes)
    }

    fn report(&self, (): (), cx: &Ctx) -> Outcome {
        self.run(cx, false).unwrap_or_else(Outcome::failed)
    }
}

impl Function {
    fn run(&self, cx: &Ctx) -> Result<Outcome> {
        let (name, mut warnings) = (&self.name, Vec::new());
        let positional = match &self.arg {
            Value::Str(words) => {
                warnings.push("Please specify 'arg' as a list of arguments.".into());
                words.split_whitespace().map(Into::into).collect()
            }
            other => {
                <OneOrMany<Value> as crate::engine::FromArgument>::from_argument(other.clone(), None)
                    .map_err(Error::invocation)?
                    .0
            }
        };
        let step = self.hosts.step(cx, name, arguments(&positional, self.kwarg.as_ref()))?;
        let results = orchestrate(cx, |it| it.run_step(&step))?;
        let (mut borne, mut failed) = (Vec::new(), Vec::new());
        for result in &results.hosts {
            if !self.is_good(cx, result)? {
                if self.tolerance.excuses(result) { &mut borne } else { &mut failed }.push(result);
            }
        }
        let heard: Vec<_> = results.hosts.iter().filter(|it| !self.tolerance.excuses_silence_of(it)).collect();
        if heard.is_empty() {
            return Err(Error::execution("No minions responded"));
        }
        let verdict = match &failed[..] {
            [] => "Function ran successfully.".into(),
            failed => format!("Running function {name} failed on minions: {}", listed(failed)),
        };
        let comment = format!("{verdict} Function {name} ran on {}.", listed(&heard));
        let comment = failed.iter().filter_map(|it| why_silent(it)).fold(comment, |all, line| all + "\n" + &line);
        let shown = |result: &HostResult| if is_silent(result) { false.into() } else { result.to_keep().clone() };
        let changes = map! { "ret" => heard.iter().map(|it| ((&it.id).into(), shown(it))).collect::<Map>() };
        Ok(Tolerance::outcome(&results, &borne, Outcome::settled(failed.is_empty(), comment, changes), warnings))
    }

    fn is_good(&self, cx: &Ctx, result: &HostResult) -> Result<bool> {
        if result.error.is_some() || result.value == Value::Bool(false) {
            return Ok(false);
        }
        let ask = |judge: &String| cx.call_named(judge, vec![Argument::positional(result.value.clone())]);
        Ok(self.fail_function.as_ref().map(ask).transpose()?.is_none_or(|verdict| verdict.is_truthy()))
    }
}

impl State for Function {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let comment = format!("Function {} would be executed on target {}", self.name, self.hosts.tgt);
        Ok(Check::Change((), Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.report((), cx).into_applied(changes)
    }

    fn report(&self, (): (), cx: &Ctx) -> Outcome {
        self.run(cx).unwrap_or_else(Outcome::failed)
    }
}
