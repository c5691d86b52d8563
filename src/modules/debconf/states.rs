//! `debconf.*` states.

use super::functions::load;
use super::system::{Answer, LastListing};
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, FromArgument, Ignored, Keywords, Outcome, Probe, State, states};

states! {
    /// Have a package's questions answered.
    struct Set as "debconf.set", Reads {
        /// The package.
        name: String,
        /// For each question, a map of `type` and `value`.
        data: Map,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Load a file of answers, on every run.
    struct SetFile as "debconf.set_file", Reads {
        _name: Ignored,
        /// A `salt://`, http(s) or local source.
        source: String,
        /// Render it with this engine.
        template: Option<String> = None,
        /// The template's variables.
        context: Option<Map> = None,
        /// Variables that `context` overrides.
        defaults: Option<Map> = None,
        /// More variables.
        kwargs: Keywords,
    }
}

impl Set {
    fn answer(&self, question: &Value, given: &Value) -> Result<Answer> {
        let refusal = |why: &str| Error::execution(format!("The answer to {question} {why}"));
        let (kind, value) =
            given.get("type").zip(given.get("value")).ok_or_else(|| refusal("needs a 'type' and a 'value'"))?;
        let value = match (kind.as_str(), value) {
            (Some("boolean"), _) => bool::from_argument(value.clone(), None).map_err(|why| refusal(&why))?.to_string(),
            (Some("multiselect"), Value::List(items)) => {
                items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
            }
            _ => value.to_string(),
        };
        let answer =
            Answer { package: self.name.clone(), question: question.to_string(), kind: kind.to_string(), value };
        answer.line().map(|_| answer)
    }
}

fn shown(answer: &Answer) -> &str {
    if answer.kind == "password" { "(password hidden)" } else { &answer.value }
}

impl State for Set {
    /// The answers to give, and the comment.
    type Plan = (Vec<Answer>, String);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let listing = probe.run_data().cache::<LastListing>();
        let current = listing.answers(probe.host())?;
        let wanted = self.data.iter().map(|(question, given)| self.answer(question, given));
        let (right, wrong): (Vec<_>, Vec<_>) =
            wanted.collect::<Result<Vec<_>>>()?.into_iter().partition(|answer| current.contains(answer));
        if wrong.is_empty() {
            return Ok(Check::Satisfied("All specified answers are already set".into()));
        }
        let unchanged: String = right.into_iter().map(|answer| answer.question + " ").collect();
        let comment = if unchanged.is_empty() { unchanged } else { format!("Unchanged answers: {unchanged}") };
        let changes = wrong.iter().map(|it| ((&it.question).into(), format!("New value: {}", shown(it)).into()));
        let preview = Outcome::pending(&comment, changes.collect());
        Ok(Check::Change((wrong, comment), preview))
    }

    fn apply(&self, (answers, comment): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        // One at a time: a value that ends in a backslash would swallow the next line.
        for answer in &answers {
            cx.host().load_debconf_answers(answer.line()?)?;
            changes.insert((&answer.question).into(), shown(answer).into());
        }
        let (current, mut result) = (cx.host().debconf_answers()?, Ok(comment));
        for answer in answers.iter().filter(|answer| answer.is_listed() && !current.contains(answer)) {
            changes.insert((&answer.question).into(), "Failed to set!".into());
            result = Err(Error::execution("Some settings failed to be applied."));
        }
        result
    }
}

impl State for SetFile {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(Check::Change((), Outcome::pending("Debconf selections would have been set.", Map::new())))
    }

    fn apply(&self, (): (), cx: &Ctx, _: &mut Map) -> Result<String> {
        let mut variables = Keywords(self.kwargs.0.clone()).into_map();
        variables.extend(merge::shallow(self.defaults.as_ref(), self.context.as_ref()));
        let engine = self.template.as_deref().filter(|engine| !engine.is_empty());
        if load(cx, &self.source, &cx.saltenv(), engine, variables)? {
            Ok("Debconf selections were set.".into())
        } else {
            Err(Error::execution("Unable to set debconf selections from file."))
        }
    }

    fn sources(&self) -> Vec<String> {
        vec![self.source.clone()]
    }
}
