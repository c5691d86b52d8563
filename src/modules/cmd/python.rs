//! `cmd.call`: a state that calls a function of its own SLS file.

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, OneOrMany, Outcome, Probe, State, states};

states! {
    /// Call a Python function that an SLS file in Python gives. A dry run does not call it.
    struct Call as "cmd.call", Reads {
        /// Any name.
        name: String,
        /// The function. It returns a state's report, or any value, which counts as a failure if it is false.
        func: Value,
        /// Its arguments.
        args: OneOrMany<Value> = None,
        /// Its keywords.
        kws: Option<Map> = None,
        _output_loglevel: Ignored = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Call it only when a watched state changes.
    struct WaitCall as "cmd.wait_call", Reads { call: Call }
}

impl State for Call {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        if self.func.get("__python_function__").is_none() {
            return Err(
                Error::invocation("'func' must be a function").hint("write the SLS file in py, pydsl or pyobjects")
            );
        }
        Ok(Check::Change((), Outcome::pending(format!("The function of {} would be called", self.name), Map::new())))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let arguments = map! {
            "reference" => self.func.clone(), "args" => self.args.0.clone(),
            "kwargs" => self.kws.clone().unwrap_or_default(),
        };
        let mut report = map! { "name" => &self.name, "changes" => Map::new(), "result" => false, "comment" => "" };
        report.extend(match cx.python("cmd.call", "render.call_function", arguments)? {
            Value::Map(given) => given,
            value => map! {
                "result" => value.is_null() || value.is_truthy(),
                "comment" => value.as_str().unwrap_or_default(),
                "changes" => map! { "retval" => value.clone() },
            },
        });
        Outcome::from_report(report.into())
            .map_err(|why| Error::execution(format!("The function {why}")))?
            .into_applied(changes)
    }
}

crate::modules::common::waiting!(WaitCall, call: Call);
