//! `test.*`: states that only report, for trying out requisites and for checking pillar.

use indexmap::IndexMap;

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, OneOrMany, Outcome, Probe, State, states};

states! {
    struct Common {
        /// The comment to report.
        comment: Value = None,
        /// Anything else. `result` and `changes` are reported when a watched state changes.
        kwargs: Keywords,
    }

    /// Succeed, and do nothing. Use it to hold requisites, or arguments for `use`.
    struct Nop as "test.nop", Reads { common: Common }

    /// Succeed, and report no changes.
    struct SucceedWithoutChanges as "test.succeed_without_changes", Reads { common: Common }

    /// Fail, and report no changes.
    struct FailWithoutChanges as "test.fail_without_changes", Reads { common: Common }

    /// Succeed, and report a change.
    struct SucceedWithChanges as "test.succeed_with_changes", Reads { common: Common }

    /// Fail, and report a change.
    struct FailWithChanges as "test.fail_with_changes", Reads { common: Common }

    /// Report what the arguments say.
    struct Configurable as "test.configurable_test_state", Reads {
        /// Whether to report a change: `True`, `False` or `Random`.
        changes: Value = true,
        /// Whether to succeed: `True`, `False` or `Random`.
        result: Value = true,
        /// One warning to report, or a list.
        warnings: Option<OneOrMany<String>> = None,
        /// Fail in a dry run too.
        allow_test_mode_failure: bool = false,
        common: Common,
    }

    /// Succeed, with a text as the comment.
    struct ShowNotification as "test.show_notification", Reads {
        /// The text.
        text: Value = None,
        common: Common,
    }

    /// Fail unless pillar has these keys, with values of these kinds.
    struct CheckPillar as "test.check_pillar", Reads {
        _name: Ignored,
        /// Keys that may have any value but `None`.
        present: OneOrMany<String> = None,
        /// Keys of booleans.
        boolean: OneOrMany<String> = None,
        /// Keys of whole numbers.
        integer: OneOrMany<String> = None,
        /// Keys of text.
        string: OneOrMany<String> = None,
        /// Keys of lists.
        listing: OneOrMany<String> = None,
        /// Keys of maps.
        dictionary: OneOrMany<String> = None,
        /// Also list the keys that passed.
        verbose: bool = false,
    }
}

/// A state that changes nothing, whatever it reports.
trait Pretence {
    /// The report of a real run, and that of a dry run.
    fn outcomes(&self, probe: &Probe) -> Result<(Outcome, Outcome)>;

    fn reaction(&self, probe: &Probe) -> Outcome;

    fn warnings(&self) -> Option<&[String]> {
        None
    }
}

macro_rules! pretences {
    ($($state:ty),*) => {$(
        impl State for $state {
            type Plan = Outcome;
            const REACTS: bool = true;

            fn check(&self, probe: &Probe) -> Result<Check<Outcome>> {
                self.outcomes(probe).map(|(real, preview)| Check::Change(real, preview))
            }

            fn check_reaction(&self, probe: &Probe) -> Result<Check<Outcome>> {
                Ok(Check::Settled(self.reaction(probe)))
            }

            fn apply(&self, real: Outcome, _: &Ctx, changes: &mut Map) -> Result<String> {
                real.into_applied(changes)
            }

            fn extra_keys(&self) -> Map {
                self.warnings().map(|warnings| map! { "warnings" => Value::from_iter(warnings) }).unwrap_or_default()
            }
        }
    )*};
}
pretences!(Nop, SucceedWithoutChanges, FailWithoutChanges, SucceedWithChanges, FailWithChanges);
pretences!(Configurable, ShowNotification, CheckPillar);

fn pretended_changes() -> Map {
    map! { "testing" => map! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

fn in_both_runs(result: bool, comment: impl Into<String>) -> Result<(Outcome, Outcome)> {
    let outcome = Outcome::settled(result, comment, Map::new());
    Ok((outcome.clone(), outcome))
}

fn as_comment(text: &Value) -> String {
    text.as_list().unwrap_or(std::slice::from_ref(text)).iter().map(Value::to_string).collect::<Vec<_>>().join("\n")
}

fn fired(probe: &Probe) -> Outcome {
    Outcome::settled(true, "Watch statement fired.", map! { "Requisites with changes" => probe.triggers() })
}

impl Common {
    fn comment(&self, default: &str) -> String {
        if self.comment.is_null() { default.into() } else { as_comment(&self.comment) }
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        let given = |name| self.kwargs.0.iter().find(|it| it.name.as_deref() == Some(name)).map(|it| &it.value);
        let usual = fired(probe);
        let changes = given("changes").and_then(Value::as_map).cloned().unwrap_or(usual.changes);
        Outcome::settled(given("result").is_none_or(Value::is_truthy), self.comment(&usual.comment), changes)
    }
}

impl Pretence for Nop {
    fn outcomes(&self, _: &Probe) -> Result<(Outcome, Outcome)> {
        in_both_runs(true, "Success!")
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        self.common.reaction(probe)
    }
}

impl Pretence for SucceedWithoutChanges {
    fn outcomes(&self, _: &Probe) -> Result<(Outcome, Outcome)> {
        in_both_runs(true, self.common.comment("Success!"))
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        self.common.reaction(probe)
    }
}

impl Pretence for FailWithoutChanges {
    fn outcomes(&self, _: &Probe) -> Result<(Outcome, Outcome)> {
        let failure = |comment| Outcome::settled(false, comment, Map::new());
        Ok((
            failure(self.common.comment("Failure!")),
            failure("If we weren't testing, this would be a failure!".into()),
        ))
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        self.common.reaction(probe)
    }
}

impl Pretence for SucceedWithChanges {
    fn outcomes(&self, _: &Probe) -> Result<(Outcome, Outcome)> {
        let preview =
            Outcome::pending("If we weren't testing, this would be successful with changes", pretended_changes());
        Ok((Outcome::settled(true, self.common.comment("Success!"), pretended_changes()), preview))
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        self.common.reaction(probe)
    }
}

impl Pretence for FailWithChanges {
    fn outcomes(&self, _: &Probe) -> Result<(Outcome, Outcome)> {
        let preview = Outcome::pending("If we weren't testing, this would be failed with changes", pretended_changes());
        Ok((Outcome::settled(false, self.common.comment("Failure!"), pretended_changes()), preview))
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        self.common.reaction(probe)
    }
}

impl Pretence for ShowNotification {
    fn outcomes(&self, _: &Probe) -> Result<(Outcome, Outcome)> {
        if !self.text.is_truthy() {
            return Err(Error::invocation("Missing required argument text."));
        }
        in_both_runs(true, as_comment(&self.text))
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        self.common.reaction(probe)
    }
}

fn decide(option: &str, given: &Value) -> Result<bool> {
    match given {
        Value::Bool(flag) => Ok(*flag),
        Value::Str(word) if word.eq_ignore_ascii_case("random") => Ok(getrandom::u32().is_ok_and(|bits| bits & 1 == 1)),
        _ => Err(Error::invocation(format!("'{option}' must be True, False or Random"))),
    }
}

impl Pretence for Configurable {
    fn outcomes(&self, _: &Probe) -> Result<(Outcome, Outcome)> {
        let changes = if decide("changes", &self.changes)? { pretended_changes() } else { Map::new() };
        let real = Outcome::settled(decide("result", &self.result)?, self.common.comment(""), changes);
        let mut preview = real.clone();
        if !(self.allow_test_mode_failure && self.result == false.into()) {
            preview.result = (self.changes == false.into()).then_some(true);
        }
        if preview.comment.is_empty() {
            preview.comment = "This is a test".into();
        }
        Ok((real, preview))
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        Outcome { result: Some(self.result.is_truthy()), ..self.common.reaction(probe) }
    }

    fn warnings(&self) -> Option<&[String]> {
        self.warnings.as_ref().map(|OneOrMany(warnings)| warnings.as_slice())
    }
}

impl Pretence for CheckPillar {
    fn outcomes(&self, probe: &Probe) -> Result<(Outcome, Outcome)> {
        type Fits = fn(&Value) -> bool;
        let kinds: [(_, _, Fits); 6] = [
            (&self.present, "None", |_| true),
            (&self.boolean, "<class 'bool'>", |value| matches!(value, Value::Bool(_))),
            (&self.integer, "<class 'int'>", |value| matches!(value, Value::Int(_) | Value::Bool(_))),
            (&self.string, "(<class 'str'>,)", |value| matches!(value, Value::Str(_))),
            (&self.listing, "<class 'list'>", |value| matches!(value, Value::List(_))),
            (&self.dictionary, "<class 'dict'>", |value| matches!(value, Value::Map(_))),
        ];
        if kinds.iter().all(|(keys, ..)| keys.0.is_empty()) {
            return Err(Error::invocation("test.check_pillar needs the keys to check"));
        }
        let (pillar, mut failed, mut passed) = (probe.pillar()?, IndexMap::new(), IndexMap::new());
        for (OneOrMany(keys), kind, fits) in kinds {
            for key in keys {
                match pillar.traverse(key, ":").filter(|value| !value.is_null()) {
                    None => failed.insert(key, format!("Pillar key \"{key}\" is missing.\n")),
                    Some(value) if fits(value) => passed.insert(key, format!("- {key} ({kind})\n")),
                    Some(_) => failed.insert(key, format!("Pillar key \"{key}\" is not {kind}.\n")),
                };
            }
        }
        let mut comment: String = failed.values().map(String::as_str).collect();
        if self.verbose && !passed.is_empty() {
            comment += "Those keys passed the check:\n";
            comment.extend(passed.into_values());
        }
        in_both_runs(failed.is_empty(), comment)
    }

    fn reaction(&self, probe: &Probe) -> Outcome {
        fired(probe)
    }
}
