//! `salt.runner`, `salt.wheel` and `salt.parallel_runners`.

use super::{arguments, orchestrate};
use crate::base::secrets::MASK;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::orchestrator::{Family, MasterAnswer, MasterCall};
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Outcome, Probe, State, states};

states! {
    /// A function of the master
    pub struct Named {
        /// The function.
        name: String,
        /// Its arguments.
        arg: OneOrMany<Value> = None,
        /// Its keywords.
        kwarg: Option<Map> = None,
        /// Further keywords.
        kwargs: Keywords,
    }

    /// Run a runner.
    struct Runner as "salt.runner", Reads {
        named: Named,
        /// For a runner that takes it.
        saltenv: Option<String> = None,
    }

    /// Run a wheel function.
    struct Wheel as "salt.wheel", Reads { named: Named }

    /// Run several runners at once.
    struct Parallel as "salt.parallel_runners", Reads {
        /// Any name.
        _name: crate::engine::Ignored = None,
        /// By any id, each with its `name` and `kwarg`.
        runners: Map,
    }
}

impl Named {
    pub fn call(&self, family: Family) -> MasterCall {
        let arguments = [arguments(&self.arg.0, self.kwarg.as_ref()), self.kwargs.0.clone()].concat();
        MasterCall { family, function: self.name.clone(), arguments }
    }

    fn check(&self, noun: &str) -> Check<()> {
        Check::Change((), Outcome::pending(format!("{noun} function '{}' would be executed.", self.name), Map::new()))
    }
}

fn report(cx: &Ctx, noun: &str, call: MasterCall) -> Outcome {
    let (name, is_secret) = (call.function.clone(), call.asks_for_secrets());
    let comment = |word| format!("{noun} function '{name}' {word}.");
    match orchestrate(cx, |it| it.call(call)) {
        Ok(MasterAnswer { jid, value, is_success }) => {
            let is_good = is_success && value.get("Error").is_none();
            let value = if is_secret { MASK.into() } else { value };
            let outcome = Outcome::settled(
                is_good,
                comment(if is_good { "executed" } else { "failed" }),
                map! { "return" => value },
            );
            Outcome { extra: map! { "__jid__" => jid }, ..outcome }
        }
        Err(error) => Outcome::settled(false, format!("{}\n{error}", comment("failed")), Map::new()),
    }
}

impl State for Runner {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(self.named.check("Runner"))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.report((), cx).into_applied(changes)
    }

    fn report(&self, (): (), cx: &Ctx) -> Outcome {
        let mut call = self.named.call(Family::Runner);
        // An orchestration within another stays in its environment.
        let is_nested = matches!(&*call.function, "state.orch" | "state.orchestrate" | "state.sls");
        let saltenv = self.saltenv.clone().or_else(|| is_nested.then(|| cx.saltenv()));
        if !call.arguments.iter().any(|given| given.name.as_deref() == Some("saltenv")) {
            call.arguments.extend(saltenv.map(|it| crate::base::job::Argument::named("saltenv", it)));
        }
        report(cx, "Runner", call)
    }
}

impl State for Wheel {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(self.named.check("Wheel"))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.report((), cx).into_applied(changes)
    }

    fn report(&self, (): (), cx: &Ctx) -> Outcome {
        report(cx, "Wheel", self.named.call(Family::Wheel))
    }
}

fn read_runner((id, given): (&Value, &Value)) -> Result<MasterCall> {
    let parts = given.as_list().unwrap_or(std::slice::from_ref(given)).iter().filter_map(Value::as_map);
    let mut given: Map = parts.flatten().map(|(key, value)| (key.clone(), value.clone())).collect();
    let (name, named) = (given.shift_remove("name"), given.shift_remove("kwarg"));
    if let Some(key) = given.keys().next() {
        return Err(Error::invocation(format!("The runner {id} has '{key}'")).hint("put its keywords below `kwarg`"));
    }
    if named.as_ref().is_some_and(|it| !it.is_null() && it.as_map().is_none()) {
        return Err(Error::invocation(format!("`kwarg` of the runner {id} must be a map")));
    }
    let arguments = arguments(&[], named.as_ref().and_then(Value::as_map));
    Ok(MasterCall { family: Family::Runner, function: name.as_ref().unwrap_or(id).to_string(), arguments })
}

/// The changes within an orchestration's answer, by the keys that lead to them.
fn changes_within(value: &Value) -> Value {
    match value.get("changes") {
        Some(changes) => changes.get("ret").filter(|_| changes.get("out").is_some()).unwrap_or(changes).clone(),
        None => {
            let below = value.as_map().into_iter().flatten().map(|(key, it)| (key.clone(), changes_within(it)));
            Value::Map(below.filter(|(_, changes)| changes.is_truthy()).collect())
        }
    }
}

impl State for Parallel {
    type Plan = Vec<MasterCall>;

    fn check(&self, _: &Probe) -> Result<Check<Self::Plan>> {
        let calls = self.runners.iter().map(read_runner).collect::<Result<_>>()?;
        Ok(Check::Change(calls, Outcome::pending("The runner functions would be executed.", Map::new())))
    }

    fn apply(&self, calls: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let are_secret: Vec<_> = calls.iter().map(MasterCall::asks_for_secrets).collect();
        let answers: Vec<_> = orchestrate(cx, |orchestrator| {
            std::thread::scope(|threads| {
                let start = |call| {
                    let builder = std::thread::Builder::new().stack_size(crate::engine::STACK_BYTES);
                    builder.spawn_scoped(threads, move || orchestrator.call(call))
                };
                let started: Vec<_> = calls.into_iter().map(start).collect();
                let end = |thread: std::io::Result<std::thread::ScopedJoinHandle<_>>| {
                    let thread = thread.map_err(|cause| Error::execution(format!("cannot start a thread: {cause}")))?;
                    thread.join().unwrap_or_else(|panic| Err(Error::of_panic(&*panic)))
                };
                Ok(started.into_iter().map(end).collect())
            })
        })?;
        let (mut values, mut failed) = (Map::new(), Vec::new());
        for ((id, answer), is_secret) in self.runners.keys().zip(answers).zip(are_secret) {
            let answer: Result<MasterAnswer> = answer;
            failed.extend(
                (!answer.as_ref().is_ok_and(|it| it.is_success && it.value.get("Error").is_none()))
                    .then(|| id.to_string()),
            );
            values.insert(
                id.clone(),
                answer
                    .map_or_else(|error| error.to_string().into(), |it| if is_secret { MASK.into() } else { it.value }),
            );
        }
        let runs: Option<Map> = values
            .iter()
            .map(|(id, it)| Some((id.clone(), changes_within(it.get("outputter").and(it.get("data"))?))))
            .collect();
        *changes = runs.unwrap_or_else(|| map! { "ret" => values });
        changes.retain(|_, found| found.is_truthy());
        match &failed[..] {
            [] => Ok("All runner functions executed successfully.".into()),
            [one] => Err(Error::execution(format!("Runner {one} failed."))),
            several => Err(Error::execution(format!("Runners {} failed.", several.join(", ")))),
        }
    }
}
