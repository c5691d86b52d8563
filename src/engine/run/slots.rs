//! Slots: arguments such as `__slot__:salt:user.info(www).home ~ /site`, which get their value just before the state
//! runs.

use std::str::Chars;

use crate::base::job::Argument;
use crate::base::{Error, Result, Value};
use crate::engine::Ctx;

const PREFIX: &str = "__slot__:";

/// Fills the slots where Salt looks for them: in an argument, its items, and the values of its maps.
pub fn fill(cx: &Ctx, argument: &mut Value) -> Result<()> {
    let item = |item: &mut Value| match item {
        Value::Map(map) => map.values_mut().try_for_each(|value| evaluate(cx, value)),
        other => evaluate(cx, other),
    };
    if let Value::List(items) = argument { items.iter_mut().try_for_each(item) } else { item(argument) }
}

/// Adds the function and arguments of each slot in `value`.
pub fn find_calls(value: &Value, calls: &mut Vec<(String, Vec<Argument>)>) {
    match value {
        Value::List(items) => items.iter().for_each(|item| find_calls(item, calls)),
        Value::Map(map) => map.values().for_each(|item| find_calls(item, calls)),
        other => {
            let slot = other.as_str().and_then(|text| Slot::parse(text.strip_prefix(PREFIX)?.strip_prefix("salt:")?));
            calls.extend(slot.map(|slot| (slot.function, slot.arguments)));
        }
    }
}

fn evaluate(cx: &Ctx, value: &mut Value) -> Result<()> {
    let Some(text) = value.as_str().and_then(|text| text.strip_prefix(PREFIX)) else { return Ok(()) };
    let place = || format!("The slot '{PREFIX}{text}'");
    let slot = text.strip_prefix("salt:").and_then(Slot::parse).ok_or_else(|| {
        Error::invocation("it is malformed").at(place()).hint("write __slot__:salt:module.function(arguments)")
    })?;
    let mut answer = cx.call_named(&slot.function, slot.arguments).map_err(|error| error.at(place()))?;
    if let Some(path) = slot.path {
        answer = answer.traverse(path, ".").cloned().unwrap_or_default();
    }
    match (&mut answer, slot.suffix) {
        (Value::Str(text), Some(suffix)) => *text += suffix,
        (other, Some(_)) => log::error!("{}: `~` appends to text, not to {}", place(), other.kind()),
        (_, None) => {}
    }
    *value = answer;
    Ok(())
}

#[derive(Debug)]
struct Slot<'t> {
    function: String,
    /// All are text. White space counts only between quotes.
    arguments: Vec<Argument>,
    path: Option<&'t str>,
    suffix: Option<&'t str>,
}

impl<'t> Slot<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let (function, rest) = text.split_once('(')?;
        let mut rest = rest.chars();
        let arguments = arguments(&mut rest)?;
        let (path, suffix) = rest.as_str().split_once('~').map_or((rest.as_str(), None), |(a, b)| (a, Some(b.trim())));
        let unquoted =
            |text: &'t str| ['"', '\''].iter().find_map(|mark| text.strip_prefix(*mark)?.strip_suffix(*mark));
        Some(Self {
            function: function.split_whitespace().collect(),
            arguments,
            path: path.split_once('.').map(|(_, path)| path.trim()),
            suffix: suffix.map(|suffix| unquoted(suffix).unwrap_or(suffix)),
        })
    }
}

/// Reads up to the closing bracket.
fn arguments(text: &mut Chars) -> Option<Vec<Argument>> {
    let (mut arguments, mut closers) = (Vec::new(), Vec::new());
    let (mut name, mut word) = (None, None::<String>);
    loop {
        match text.next()? {
            end @ (',' | ')') if closers.is_empty() => {
                if name.is_some() || word.is_some() {
                    let value = word.take().unwrap_or_default().into();
                    arguments.push(Argument { name: name.take(), value, spelling: None });
                }
                if end == ')' {
                    return Some(arguments);
                }
            }
            '=' if closers.is_empty() && name.is_none() => name = word.take(),
            quote @ ('"' | '\'') => quoted(text, quote, word.get_or_insert_default())?,
            '\\' => word.get_or_insert_default().push(text.next()?),
            ' ' | '\t' | '\r' | '\n' => {}
            other => {
                match other {
                    '(' => closers.push(')'),
                    '[' => closers.push(']'),
                    '{' => closers.push('}'),
                    ')' | ']' | '}' if closers.pop() != Some(other) => return None,
                    _ => {}
                }
                word.get_or_insert_default().push(other);
            }
        }
    }
}

fn quoted(text: &mut Chars, quote: char, word: &mut String) -> Option<()> {
    loop {
        match text.next()? {
            end if end == quote => return Some(()),
            '\\' => match text.next()? {
                escaped if escaped == quote || escaped == '\\' => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            other => word.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn quoted_text_arrives_whole(text in any_text()) {
            let quoted = text.replace('\\', "\\\\").replace('"', "\\\"");
            let written = format!("test.arg(\"{quoted}\", key=\"{quoted}\").a.b ~ end");
            let slot = Slot::parse(&written).unwrap();
            prop_assert_eq!(slot.arguments, [Argument::positional(&text), Argument::named("key", &text)]);
            prop_assert_eq!((slot.path, slot.suffix), (Some("a.b"), Some("end")));
        }

        #[test]
        fn a_slot_needs_its_closing_bracket(text in "[a-c(\\[\\]{}'\"\\\\,= ~.]{0,12}") {
            let written = format!("test.arg({text}");
            prop_assert!(Slot::parse(&written).is_none());
        }
    }
}
