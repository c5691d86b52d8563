//! Finds a chunk's state function, and tells that function's arguments from the runner's.

use super::conditions;
use crate::base::job::Argument;
use crate::base::text::nearest;
use crate::base::value::python;
use crate::base::{Error, Result, Value};
use crate::engine::compile::Chunk;
use crate::engine::extensions::Kind;
use crate::engine::python::Definition;
use crate::engine::{Ctx, GLOBAL_ARGUMENTS, Parameter, Shape, StateEntry, registry};

/// The function of a chunk that only reacts; `sfun` names the real one.
pub const REACTION: &str = "mod_watch";

pub struct Function {
    /// `None` for a state in Python.
    pub entry: Option<&'static StateEntry>,
    pub reacts: bool,
    pub is_reaction: bool,
    /// The keywords that a state in Python may read, though it does not declare them.
    pub may_read: Vec<String>,
    parameters: Vec<&'static Parameter>,
}

/// A reaction's chunk names it in `sfun`.
pub fn real_function(chunk: &Chunk) -> String {
    chunk
        .low
        .get("sfun")
        .filter(|_| chunk.fun == REACTION)
        .map_or(chunk.function(), |real| format!("{}.{real}", chunk.state))
}

impl Function {
    /// natron's own. The error is the state's comment.
    pub fn of(chunk: &Chunk) -> Result<Self, String> {
        Self::new(chunk, None, registry::state(&real_function(chunk)), None)
    }

    /// The tree's, or else natron's. This may start Python, so it waits for the state's turn: an earlier one may
    /// install what the module needs.
    pub fn find(chunk: &Chunk, cx: &Ctx) -> Result<Result<Self, String>> {
        let name = real_function(chunk);
        let python = cx.python_state(&name)?;
        let own_name = cx.built_in_name(&name);
        let own = own_name.as_ref().ok().and_then(|name| registry::state(name));
        let why_absent = || cx.why_absent(Kind::States, &name).or(own_name.err());
        let why_absent = (python.is_none() && own.is_none()).then(why_absent).flatten();
        Ok(Self::new(chunk, python, own, why_absent))
    }

    fn new(
        chunk: &Chunk,
        python: Option<Definition>,
        own: Option<&'static StateEntry>,
        why_absent: Option<Error>,
    ) -> Result<Self, String> {
        let (name, function) = (chunk.name(), chunk.function());
        if name.is_truthy() && name.as_str().is_none() {
            let place = chunk.sls().map(|sls| format!("in SLS '{sls}' ")).unwrap_or_default();
            return Err(format!("ID '{name}' {place}is not formed as a string, but is a {}", python::type_name(name)));
        }
        let is_reaction = real_function(chunk) != function;
        let found = match python {
            Some(Definition { signature, reacts, quoted }) => {
                Some(Self { entry: None, reacts, is_reaction, may_read: quoted, parameters: signature.flattened() })
            }
            None => own.map(|entry| {
                let mut parameters = entry.signature.flattened();
                parameters.retain(|parameter| !entry.defers.contains(&parameter.name()));
                Self { entry: Some(entry), reacts: entry.reacts, is_reaction, may_read: Vec::new(), parameters }
            }),
        };
        let found = found.filter(|found| found.reacts || !is_reaction).ok_or_else(|| {
            let hint = registry::near_states(&function).map(|advice| format!("\nhint: {advice}")).unwrap_or_default();
            match (chunk.sls(), why_absent) {
                (Some(sls), Some(why)) => format!("State '{function}' was not found in SLS '{sls}'\nReason: {why}"),
                (Some(sls), None) => format!(
                    "State '{function}' was not found in SLS '{sls}'\nReason: '{function}' is not available.{hint}"
                ),
                (None, Some(why)) => format!("Specified state '{function}' was not found\nReason: {why}"),
                (None, None) => format!("Specified state '{function}' was not found{hint}"),
            }
        })?;
        let missing = found.parameters.iter().filter(|it| it.is_required() && !chunk.low.contains_key(it.name()));
        let missing: Vec<_> =
            missing.map(|it| format!("Missing parameter {} for state {function}", it.name())).collect();
        if missing.is_empty() { Ok(found) } else { Err(missing.join("\n")) }
    }

    pub fn takes(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.is_named() && parameter.name() == name)
    }

    /// Whether it is an argument of the function or of the runner.
    pub fn knows(&self, name: &str) -> bool {
        self.takes(name) || GLOBAL_ARGUMENTS.contains(&name) || name.starts_with("__")
    }

    /// The function's arguments, and the names of those that neither it nor the runner knows.
    pub fn sort_arguments(&self, chunk: &Chunk) -> (Vec<Argument>, Vec<String>) {
        let takes_any = self.parameters.iter().any(|parameter| matches!(parameter.shape, Shape::Keywords));
        let (mut arguments, mut unknown) = (Vec::new(), Vec::new());
        for (key, value) in &chunk.low {
            let key = key.to_string();
            let is_global = GLOBAL_ARGUMENTS.contains(&key.as_str()) || key.starts_with("__");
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
        let (arguments, unknown) = self.sort_arguments(chunk);
        if unknown.is_empty() { Ok(arguments) } else { Err(self.refusal(chunk, &unknown)) }
    }

    pub fn refusal(&self, chunk: &Chunk, unknown: &[String]) -> Error {
        let function = chunk.function();
        let mut error = Error::invocation(match unknown {
            [] => String::new(),
            [only] => format!("'{only}' is an invalid keyword argument for '{function}'"),
            [most @ .., last] => {
                format!("'{}' and '{last}' are invalid keyword arguments for '{function}'", most.join("', '"))
            }
        });
        let known = || self.parameters.iter().map(|parameter| parameter.name()).chain(GLOBAL_ARGUMENTS.iter().copied());
        error.hint = unknown.iter().find_map(|key| nearest(key, known())).map(|near| format!("did you mean {near}?"));
        error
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

pub fn reacts(chunk: &Chunk, cx: &Ctx) -> bool {
    Function::of(chunk).is_ok_and(|function| function.reacts) || cx.may_react_in_python(&chunk.state)
}
