//! `module.*`: states that call execution functions.

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::run::conditions::CONDITION_OPTIONS;
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, Shape, Signature, State, registry, states};

states! {
    /// Call functions. They run every time, unless a condition or a requisite says otherwise.
    ///
    /// Either list each function with its arguments, as `- test.echo: [text: hello]`, or give one function as `name`
    /// and its arguments beside it. There, write `m_name`, `m_names`, `m_fun`, `m_state` and `m_saltenv` for the
    /// arguments whose names a state has too.
    struct Run as "module.run", Reads {
        /// The function, in the older form.
        name: String,
        /// The functions, or the one function's arguments.
        kwargs: Keywords,
    }

    /// Call functions only when a watched state changes.
    struct Wait as "module.wait" | "module.watch", Reads { run: Run }
}

/// The parameters that the older form takes with `m_` before their names.
const RESERVED: [&str; 5] = ["name", "names", "fun", "state", "saltenv"];

fn key(argument: &Argument) -> &str {
    argument.name.as_deref().unwrap_or_default()
}

/// `test.echo:again` calls `test.echo`.
fn function_of(argument: &Argument) -> &str {
    key(argument).split(':').next().unwrap_or_default()
}

impl State for Run {
    type Plan = ();
    const REACTS: bool = true;

    fn calls(&self) -> Vec<(String, Vec<Argument>)> {
        if !self.is_older_form() {
            return self
                .kwargs
                .0
                .iter()
                .map(|given| (function_of(given).into(), listed_arguments(&given.value)))
                .collect();
        }
        let arguments = registry::function(&self.name).and_then(|entry| self.arguments_for(&entry.signature));
        // Only the host knows the parameters of a function in Python.
        vec![(self.name.clone(), arguments.unwrap_or_else(|_| self.kwargs.0.clone()))]
    }

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        if self.kwargs.0.iter().any(|given| key(given) == "returner") {
            return Err(Error::unsupported("natron does not support the argument 'returner'"));
        }
        let exists = |name: &str| probe.offers_function(name);
        let fail = |comment: String| Check::Settled(Outcome::settled(false, comment, Map::new()));
        if self.is_older_form() {
            let name = &self.name;
            return Ok(if exists(name) {
                Check::Change((), Outcome::pending(format!("Module function {name} is set to execute"), Map::new()))
            } else {
                fail(format!("Module function {name} is not available"))
            });
        }
        let (present, missing): (Vec<_>, Vec<_>) = self.kwargs.0.iter().map(function_of).partition(|name| exists(name));
        // Salt's plural is `True`.
        let list = |names: &[&str]| (if names.len() > 1 { "True" } else { "" }, names.join(", "));
        let ((plural, names), (missing_plural, missing_names)) = (list(&present), list(&missing));
        let planned =
            if present.is_empty() { String::new() } else { format!("Function{plural} {names} to be executed.") };
        if missing.is_empty() {
            return Ok(Check::Change((), Outcome::pending(planned, Map::new())));
        }
        let why = format!("Unavailable function{missing_plural}: {missing_names}.");
        Ok(Check::Unmet { preview: Outcome::settled(false, format!("{why} {planned}").trim(), Map::new()), why })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        if self.is_older_form() { self.call_by_name(cx, changes) } else { self.call_each(cx, changes) }
    }

    fn extra_keys(&self) -> Map {
        if self.is_older_form() {
            Map::new()
        } else {
            map! { "name" => Value::from_iter(self.kwargs.0.iter().map(key)) }
        }
    }
}

impl Run {
    fn is_older_form(&self) -> bool {
        self.kwargs.0.is_empty() || self.kwargs.0.iter().any(|given| !key(given).contains('.'))
    }

    fn call_each(&self, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (mut failures, mut successes) = (Vec::new(), Vec::new());
        for given in &self.kwargs.0 {
            let comment_in =
                |answer: &Map, default: &str| answer.get("comment").map_or(default.into(), Value::to_string);
            let label = key(given);
            cx.set_retcode(0);
            match cx.call_named(function_of(given), listed_arguments(&given.value)) {
                Err(error) => failures.push(format!("'{label}' failed: {error}")),
                Ok(Value::Bool(false)) => failures.push(format!("'{label}': False")),
                Ok(Value::Map(answer)) if reports_failure(&answer) => {
                    failures.push(format!("'{label}' failed: {}", comment_in(&answer, "(error message N/A)")));
                }
                Ok(answer) if cx.retcode() != 0 => {
                    failures.push(format!("'{label}' failed with status {}: {answer}", cx.retcode()));
                }
                Ok(answer) => {
                    let comment = answer.as_map().map_or_else(|| answer.to_string(), |it| comment_in(it, "Success"));
                    successes.push(format!("{label}: {comment}"));
                    changes.insert(label.into(), answer);
                }
            }
        }
        let has_failed = !failures.is_empty();
        let comment = [failures, successes].concat().join(", ");
        if has_failed { Err(Error::execution(comment)) } else { Ok(comment) }
    }

    fn call_by_name(&self, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = &self.name;
        cx.set_retcode(0);
        let answer = cx.call_named(name, self.arguments_for(cx.function_signature(name)?)?);
        let answer = answer.map_err(|error| {
            Error::execution(format!("Module function {name} threw an exception. Exception: {error}"))
        })?;
        let has_failed = cx.retcode() != 0 || answer == false.into() || answer.as_map().is_some_and(reports_failure);
        changes.insert("ret".into(), answer);
        let comment = format!("Module function {name} executed");
        if has_failed { Err(Error::execution(comment)) } else { Ok(comment) }
    }

    fn arguments_for(&self, function: &Signature) -> Result<Vec<Argument>> {
        let mut given: Map = self.kwargs.0.iter().map(|it| (key(it).into(), it.value.clone())).collect();
        let mut arguments: Vec<Argument> = Vec::new();
        let (parameters, mut missing) = (function.flattened(), String::new());
        // Python's `*args` can only follow arguments that are given by position.
        let mut is_positional = parameters.iter().any(|parameter| matches!(parameter.shape, Shape::Rest));
        for parameter in parameters.iter().filter(|parameter| !matches!(parameter.shape, Shape::Keywords)) {
            let name = parameter.name();
            let spelled = if RESERVED.contains(&name) { format!("m_{name}") } else { name.into() };
            match (given.shift_remove(spelled.as_str()), parameter.shape) {
                (None, Shape::Rest) => is_positional = false,
                (Some(Value::List(items)), Shape::Rest) => {
                    arguments.extend(items.into_iter().map(Argument::positional));
                    is_positional = false;
                }
                (Some(_), Shape::Rest) => return Err(Error::execution(format!("'{name}' must be a list."))),
                (None, _) if parameter.is_required() => missing += &format!(" {spelled}"),
                (value, _) if is_positional => {
                    arguments.extend(value.or_else(|| parameter.default_value()).map(Argument::positional));
                }
                (value, _) => arguments.extend(value.map(|value| Argument::named(name, value))),
            }
        }
        if !missing.is_empty() {
            return Err(Error::execution(format!("The following arguments are missing:{missing}")));
        }
        match given.shift_remove("kwargs") {
            None => {}
            Some(further @ Value::Map(_)) => arguments.extend(listed_arguments(&further)),
            Some(_) => return Err(Error::execution("'kwargs' must be a dict.")),
        }
        match given.keys().find(|key| !key.as_str().is_some_and(|key| CONDITION_OPTIONS.contains(&key))) {
            Some(key) => Err(Error::invocation(format!("'{key}' is an invalid keyword argument for '{}'", self.name))
                .hint("arguments that the function does not declare go in a map under `kwargs`")),
            None => Ok(arguments),
        }
    }
}

/// Maps give arguments by name, and all else by position.
fn listed_arguments(listed: &Value) -> Vec<Argument> {
    let items = if listed.is_null() { &[] } else { listed.as_list().unwrap_or(std::slice::from_ref(listed)) };
    let arguments = items.iter().flat_map(|item| match item {
        Value::Map(map) => map.iter().map(|(name, value)| Argument::named(&name.to_string(), value.clone())).collect(),
        other => vec![Argument::positional(other.clone())],
    });
    arguments.collect()
}

fn reports_failure(answer: &Map) -> bool {
    answer.get("result") == Some(&false.into())
        || answer.get("retcode").is_some_and(|retcode| *retcode != 0.into())
        || answer.values().filter_map(Value::as_map).any(reports_failure)
}

crate::modules::common::waiting!(Wait, run: Run);
