//! Matches a call's arguments to a function's parameters, as Python does.

use std::collections::VecDeque;

use super::signature::TEXT;
use super::{Parameter, Shape, Signature};
use crate::base::job::Argument;
use crate::base::secrets::Secrets;
use crate::base::text::nearest;
use crate::base::{Cause, Error, Result};

/// A call's arguments in declaration order, defaults included. Each field takes its own from the front.
pub struct Bound {
    named: VecDeque<(&'static Parameter, Argument)>,
    rest: Vec<Argument>,
    keywords: Vec<Argument>,
}

struct Slot {
    parameter: &'static Parameter,
    given: Option<Argument>,
}

impl Bound {
    pub fn new(function: &str, signature: &Signature, arguments: Vec<Argument>) -> Result<Self> {
        let function = function.rsplit('.').next().unwrap_or(function);
        let parameters = signature.flattened();
        let positions = parameters.iter().take_while(|parameter| parameter.is_named()).count();
        let mut slots: Vec<_> =
            parameters.iter().filter(|p| p.is_named()).map(|&parameter| Slot { parameter, given: None }).collect();

        let (mut rest, by_name): (Vec<_>, Vec<_>) = arguments.into_iter().partition(|given| given.name.is_none());
        if rest.len() > positions && !parameters.iter().any(|parameter| matches!(parameter.shape, Shape::Rest)) {
            return Err(too_many(function, &slots[..positions], rest.len()));
        }
        let by_position = rest.len().min(positions);
        for (slot, given) in slots.iter_mut().zip(rest.drain(..by_position)) {
            slot.given = Some(given);
        }

        let mut keywords = Vec::new();
        for given in by_name {
            match slots.iter().position(|slot| given.name.as_deref() == Some(slot.parameter.name())) {
                Some(index) if index < by_position => {
                    let name = slots[index].parameter.name();
                    return Err(invalid(format!("{function}() got multiple values for argument '{name}'")));
                }
                Some(index) => slots[index].given = Some(given),
                None => keywords.push(given),
            }
        }
        if !keywords.is_empty() && !parameters.iter().any(|parameter| matches!(parameter.shape, Shape::Keywords)) {
            take_assignment_as_text(&mut slots, &keywords)?;
            keywords.clear();
        }
        Ok(Self { named: with_defaults(function, slots)?, rest, keywords })
    }

    /// Adds the passwords among them, however they were given.
    pub(super) fn note_secrets(&self, secrets: &Secrets) {
        self.named.iter().for_each(|(parameter, given)| secrets.add_parameter(parameter.name(), given));
        self.keywords.iter().for_each(|given| secrets.add_parameter(given.name.as_deref().unwrap_or_default(), given));
    }

    /// The next parameter, and what it was given.
    pub(super) fn next(&mut self) -> Result<(&'static Parameter, Argument)> {
        self.named.pop_front().ok_or_else(|| Error::execution("a function took more arguments than it declares"))
    }

    pub(super) fn rest(&mut self) -> Vec<Argument> {
        std::mem::take(&mut self.rest)
    }

    pub(super) fn keywords(&mut self) -> Vec<Argument> {
        std::mem::take(&mut self.keywords)
    }
}

pub(super) fn invalid(reason: String) -> Error {
    Error::invocation(format!("Passed invalid arguments: {reason}.")).because(Cause::WrongArguments)
}

fn with_defaults(function: &str, slots: Vec<Slot>) -> Result<VecDeque<(&'static Parameter, Argument)>> {
    let mut named = VecDeque::with_capacity(slots.len());
    let mut missing = Vec::new();
    for Slot { parameter, given } in slots {
        match given.or_else(|| Some(Argument { name: None, value: parameter.default_value()?, spelling: None })) {
            Some(argument) => named.push_back((parameter, argument)),
            None => missing.push(format!("'{}'", parameter.name())),
        }
    }
    let names = match missing.as_slice() {
        [] => return Ok(named),
        [only] => format!("argument: {only}"),
        [first, second] => format!("arguments: {first} and {second}"),
        [most @ .., last] => format!("arguments: {}, and {last}", most.join(", ")),
    };
    Err(invalid(format!("{function}() missing {} required positional {names}", missing.len())))
}

fn too_many(function: &str, slots: &[Slot], given: usize) -> Error {
    let takes = match (slots.iter().filter(|slot| slot.parameter.is_required()).count(), slots.len()) {
        (1, 1) => "1 positional argument".to_owned(),
        (least, most) if least == most => format!("{most} positional arguments"),
        (least, most) => format!("from {least} to {most} positional arguments"),
    };
    invalid(format!("{function}() takes {takes} but {given} {} given", if given == 1 { "was" } else { "were" }))
}

/// `cmd.run 'A=1 env'` arrives as the keyword `A`. It becomes the missing first argument when it can hardly be
/// anything else; every other unknown keyword is an error.
fn take_assignment_as_text(slots: &mut [Slot], unknown: &[Argument]) -> Result<()> {
    // What people call a command by mistake. Run as typed, `name='echo reboot'` would reboot.
    const MISNOMERS: [&str; 8] = ["name", "names", "command", "commands", "args", "script", "run", "exec"];

    let names: Vec<_> = slots.iter().map(|slot| slot.parameter.name()).collect();
    let missing_text = slots.first_mut().filter(|Slot { parameter, given }| {
        given.is_none() && parameter.is_required() && matches!(parameter.shape, Shape::One(TEXT))
    });
    let mut hint = unknown.iter().find_map(|given| nearest(given.name.as_deref()?, names.iter().copied()));
    if let Some(slot) = missing_text {
        if let [Argument { name: Some(name), spelling: Some(text), .. }] = unknown {
            let mistaken = hint.is_some() || nearest(name, MISNOMERS).is_some();
            let is_variable = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && (!mistaken || !name.chars().any(char::is_lowercase));
            if is_variable && text.trim_end().contains([' ', '\t', '\n', ';', '&', '|']) {
                slot.given = Some(Argument { name: None, value: format!("{name}={text}").into(), spelling: None });
                return Ok(());
            }
        }
        hint = hint.or(Some(slot.parameter.name()));
    }
    let listed: Vec<_> =
        unknown.iter().map(|given| format!("{}={}", given.name.as_deref().unwrap_or_default(), given.value)).collect();
    let mut error = Error::invocation(format!("The following keyword arguments are not valid: {}", listed.join(", ")));
    error.hint = hint.map(|name| format!("did you mean {name}=...?"));
    Err(error)
}

/// Implemented by [`args!`].
pub trait Declared: Field {
    const SIGNATURE: Signature;
}

/// What a field of [`args!`] can be: any [`FromArgument`](super::FromArgument), [`Rest`](super::Rest),
/// [`Keywords`](super::Keywords), [`Unsupported`](super::Unsupported), [`Ignored`](super::Ignored), or a group.
pub trait Field: Sized {
    const SHAPE: Shape;

    fn take(bound: &mut Bound) -> Result<Self>;
}
