//! Finds a chunk's state function, and tells that function's arguments from the runner's.

use super::conditions;
use crate::base::job::Argument;
use crate::base::text::nearest;
use crate::base::value::python;
use crate::base::{Error, Result, Value};
use crate::engine::compile::Chunk;
use crate::engine::{Ctx, Parameter, Shape, StateEntry, registry};

/// What any state takes. A function gets one of these only if it declares it.
#[rustfmt::skip]
pub const GLOBAL: &[&str] = &[
    "require", "require_any", "require_in", "watch", "watch_any", "watch_in", "onchanges", "onchanges_any",
    "onchanges_in", "onfail", "onfail_any", "onfail_all", "onfail_in", "onfail_stop", "prereq", "prereq_in",
    "prerequired", "listen", "listen_in", "use", "use_in",
    "onlyif", "unless", "creates", "check_cmd", "cmd_opts_exclude", "retry", "failhard", "parallel", "order",
    "name_order", "runas", "runas_password", "umask", "saltenv", "test", "no_log", "fire_event", "aggregate",
    "reload_modules", "force_reload_modules", "reload_grains", "reload_pillar", "state", "fun", "sfun",
];

/// The function of a chunk that only reacts; `sfun` names the real one.
pub const REACTION: &str = "mod_watch";

pub struct Function {
    pub entry: &'static StateEntry,
    pub is_reaction: bool,
    parameters: Vec<&'static Parameter>,
}

impl Function {
    /// The error is the state's comment.
    pub fn of(chunk: &Chunk) -> Result<Self, String> {
        let (name, function) = (chunk.name(), chunk.function());
        if name.is_truthy() && name.as_str().is_none() {
            let place = chunk.sls().map(|sls| format!("in SLS '{sls}' ")).unwrap_or_default();
            return Err(format!("ID '{name}' {place}is not formed as a string, but is a {}", python::type_name(name)));
        }
        let real = chunk.low.get("sfun").filter(|_| chunk.fun == REACTION);
        let entry = match real {
            Some(real) => registry::state(&format!("{}.{real}", chunk.state)).filter(|entry| entry.reacts),
            None => registry::state(&function),
        };
        let entry = entry.ok_or_else(|| {
            let hint = registry::near_states(&function).map(|advice| format!("\nhint: {advice}")).unwrap_or_default();
            match chunk.sls() {
                Some(sls) => format!(
                    "State '{function}' was not found in SLS '{sls}'\nReason: '{function}' is not available.{hint}"
                ),
                None => format!("Specified state '{function}' was not found{hint}"),
            }
        })?;
        let mut parameters = entry.signature.flattened();
        parameters.retain(|parameter| !entry.defers.contains(&parameter.name()));
        let missing = parameters.iter().filter(|it| it.is_required() && !chunk.low.contains_key(it.name()));
        let missing: Vec<_> =
            missing.map(|it| format!("Missing parameter {} for state {function}", it.name())).collect();
        if !missing.is_empty() {
            return Err(missing.join("\n"));
        }
        Ok(Self { entry, is_reaction: real.is_some(), parameters })
    }

    pub fn takes(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.is_named() && parameter.name() == name)
    }

    /// Whether it is an argument of the function or of the runner.
    pub fn knows(&self, name: &str) -> bool {
        self.takes(name) || GLOBAL.contains(&name) || name.starts_with("__")
    }

    /// The function's arguments, and the names of those that neither it nor the runner knows.
    pub fn sort_arguments(&self, chunk: &Chunk) -> (Vec<Argument>, Vec<String>) {
        let takes_any = self.parameters.iter().any(|parameter| matches!(parameter.shape, Shape::Keywords));
        let (mut arguments, mut unknown) = (Vec::new(), Vec::new());
        for (key, value) in &chunk.low {
            let key = key.to_string();
            let is_global = GLOBAL.contains(&key.as_str()) || key.starts_with("__");
            // The process has the state's umask, and a command inherits it.
            if if is_global { key != "umask" && self.takes(&key) } else { takes_any || self.takes(&key) } {
                arguments.push(Argument { name: Some(key), value: value.clone(), spelling: None });
            } else if !is_global && !conditions::uses(&chunk.low, &key) {
                unknown.push(key);
            }
        }
        (arguments, unknown)
    }

    pub fn arguments(&self, chunk: &Chunk) -> Result<Vec<Argument>> {
        let ((arguments, unknown), function) = (self.sort_arguments(chunk), chunk.function());
        let mut error = Error::invocation(match unknown.as_slice() {
            [] => return Ok(arguments),
            [only] => format!("'{only}' is an invalid keyword argument for '{function}'"),
            [most @ .., last] => {
                format!("'{}' and '{last}' are invalid keyword arguments for '{function}'", most.join("', '"))
            }
        });
        let known = || self.parameters.iter().map(|parameter| parameter.name()).chain(GLOBAL.iter().copied());
        error.hint = unknown.iter().find_map(|key| nearest(key, known())).map(|near| format!("did you mean {near}?"));
        Err(error)
    }
}

/// The error is the state's comment.
pub fn umask(chunk: &Chunk) -> Result<Option<u32>, String> {
    let parse = |given: &Value| {
        let mask = u32::from_str_radix(given.to_string().trim().trim_start_matches("0o"), 8);
        mask.map(|mask| mask & 0o777).map_err(|_| format!("Invalid umask: {given}"))
    };
    chunk.low.get("umask").map(parse).transpose()
}

/// Where the state's `salt://` files come from.
pub fn saltenv(chunk: &Chunk, cx: &Ctx) -> String {
    let own = chunk.low.get("saltenv").filter(|name| name.is_truthy() && !super::is_set(cx.opts, "lock_saltenv"));
    own.map(Value::to_string).or_else(|| chunk.saltenv().map(str::to_owned)).unwrap_or_else(|| cx.saltenv())
}

/// Whether the host's settings leave the chunk's state usable. The error is the state's comment.
pub fn require_allowed(chunk: &Chunk, cx: &Ctx) -> Result<(), String> {
    let function = chunk.function();
    cx.policy.refusals.admit_module(&function).map_err(|error| error.to_string())?;
    cx.require_state(&function).map_err(|error| match chunk.sls() {
        Some(sls) => format!("State '{function}' was not found in SLS '{sls}'\nReason: {error}"),
        None => format!("Specified state '{function}' was not found\nReason: {error}"),
    })
}

pub fn reacts(chunk: &Chunk) -> bool {
    Function::of(chunk).is_ok_and(|function| function.entry.reacts)
}
