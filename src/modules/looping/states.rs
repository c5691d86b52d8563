//! `loop.*`

use std::cmp::Ordering;
use std::time::Instant;

use crate::base::job::Argument;
use crate::base::value::python;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, Seconds, State, states};
use crate::render::Template;

states! {
    struct Pace {
        /// The seconds between calls.
        period: Seconds = 1,
        /// The seconds until it gives up.
        timeout: Seconds = 60,
    }

    /// Call a function until a condition holds.
    struct Until as "loop.until", Reads {
        /// The function.
        name: String,
        /// Its arguments.
        m_args: OneOrMany<Value> = None,
        /// Those by name.
        m_kwargs: Option<Map> = None,
        /// A Jinja expression, in which `m_ret` is the answer.
        condition: String,
        pace: Pace,
    }

    /// Call a function until its answer compares rightly with a value.
    struct UntilNoEval as "loop.until_no_eval", Reads {
        /// The function.
        name: String,
        /// The value.
        expected: Value,
        /// `eq`, `ne`, `lt`, `le`, `gt`, `ge`, `contains`, `data.subdict_match`, or a function of the two.
        compare_operator: String = "eq",
        pace: Pace,
        /// The seconds before the first call.
        init_wait: Seconds = 0,
        /// Its arguments.
        args: OneOrMany<Value> = None,
        /// Those by name.
        kwargs: Option<Map> = None,
    }
}

fn arguments(positional: &OneOrMany<Value>, named: &Option<Map>) -> Vec<Argument> {
    let named = named.iter().flatten().map(|(name, value)| Argument::named(&name.to_string(), value.clone()));
    positional.0.iter().cloned().map(Argument::positional).chain(named).collect()
}

impl Pace {
    /// The number of calls, as an error if none was right.
    fn repeat(&self, cx: &Ctx, is_right: impl Fn() -> Result<bool>) -> Result<Result<u32, u32>> {
        let (started, mut count) = (Instant::now(), 1);
        while !is_right()? {
            cx.sleep(self.period.0)?;
            if started.elapsed() >= self.timeout.0 {
                return Ok(Err(count));
            }
            count += 1;
        }
        Ok(Ok(count))
    }
}

impl State for Until {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        if !probe.offers_function(&self.name) {
            return Err(Error::execution(format!("Cannot find module {}", self.name)));
        }
        Ok(Check::Change((), Outcome::pending(format!("The execution module {} will be run", self.name), Map::new())))
    }

    fn apply(&self, (): (), cx: &Ctx, _: &mut Map) -> Result<String> {
        let (condition, saltenv) = (&self.condition, cx.saltenv());
        let text = &format!("{{% if {condition} %}}met{{% endif %}}");
        let is_met = || {
            let variables = map! { "m_ret" => cx.call_named(&self.name, arguments(&self.m_args, &self.m_kwargs))? };
            let template = Template { text, origin: "condition", saltenv: &saltenv, variables, ..Template::default() };
            Ok(cx.render_text("jinja", &template)?.trim() == "met")
        };
        let timed_out = |_| Error::execution(format!("Timed out while waiting for condition {condition}"));
        self.pace.repeat(cx, is_met)?.map(|_| format!("Condition {condition} was met")).map_err(timed_out)
    }

    fn calls(&self) -> Vec<(String, Vec<Argument>)> {
        vec![(self.name.clone(), arguments(&self.m_args, &self.m_kwargs))]
    }
}

const OPERATORS: [&str; 8] = ["eq", "ne", "lt", "le", "gt", "ge", "contains", "data.subdict_match"];

impl UntilNoEval {
    fn is_right(&self, cx: &Ctx, answer: Value) -> Result<bool> {
        let expected = &self.expected;
        let is_equal = || python::key_identity(&answer) == python::key_identity(expected);
        let order = || match python::sort_entries(&mut [(&answer, &answer), (expected, expected)]) {
            true => Ok(python::order(&answer, expected)),
            false => Err(Error::execution(format!("{} cannot be compared with {}", answer.kind(), expected.kind()))),
        };
        Ok(match (&*self.compare_operator, &answer) {
            ("eq", _) => is_equal(),
            ("ne", _) => !is_equal(),
            ("lt", _) => order()? == Ordering::Less,
            ("le", _) => order()? != Ordering::Greater,
            ("gt", _) => order()? == Ordering::Greater,
            ("ge", _) => order()? != Ordering::Less,
            ("contains", Value::Str(text)) => text.contains(&expected.to_string()),
            ("contains", Value::List(items)) => items.contains(expected),
            ("contains", other) => other.as_map().is_some_and(|map| map.contains_key(expected)),
            ("data.subdict_match", _) => {
                let values = answer.as_map().cloned().unwrap_or_default();
                let target = crate::engine::mine::target(expected, "grain", &Default::default())?;
                target.matches("", &crate::base::target::KnownGrains { values: &values, complete: true })? == Some(true)
            }
            (function, _) => cx
                .call_named(function, [answer.clone(), expected.clone()].map(Argument::positional).into())?
                .is_truthy(),
        })
    }
}

impl State for UntilNoEval {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (name, operator) = (&self.name, &self.compare_operator);
        let preview =
            Outcome::pending(format!("Would have waited for \"{name}\" to produce \"{}\".", self.expected), Map::new());
        Ok(match (probe.offers_function(name), OPERATORS.contains(&&**operator) || probe.offers_function(operator)) {
            (false, _) => Check::Unmet { why: format!("Module.function \"{name}\" is unavailable."), preview },
            (_, false) => return Err(Error::execution(format!("Invalid operator \"{operator}\" supplied."))),
            _ => Check::Change((), preview),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, _: &mut Map) -> Result<String> {
        cx.sleep(self.init_wait.0)?;
        match self
            .pace
            .repeat(cx, || self.is_right(cx, cx.call_named(&self.name, arguments(&self.args, &self.kwargs))?))?
        {
            Ok(count) => Ok(format!("Call provided the expected results in {count} attempts")),
            Err(count) => {
                Err(Error::execution(format!("Call did not produce the expected result after {count} attempts")))
            }
        }
    }

    fn calls(&self) -> Vec<(String, Vec<Argument>)> {
        vec![(self.name.clone(), arguments(&self.args, &self.kwargs))]
    }
}
