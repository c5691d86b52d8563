//! What is known of a function without running it: its names, its effect and its parameters.

use std::fmt::Write;

use crate::base::Value;
use crate::base::job::Argument;
use crate::base::secrets::Secrets;

pub struct Signature {
    /// The function's name, then its aliases.
    pub names: &'static [&'static str],
    pub effect: Effect,
    pub doc: &'static str,
    pub parameters: &'static [Parameter],
}

/// What a function may do to the host. Of a state, it describes the check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Anything. It is what is assumed unless another is declared.
    Changes,
    /// It changes nothing, and starts no program that its caller chose. What would, it passes to [`Ctx::withhold`].
    Reads,
    /// It runs states, which changes nothing in a dry run.
    RunsStates,
}

pub struct Parameter {
    pub field: &'static str,
    pub doc: &'static str,
    /// As written in the declaration; empty if there is none.
    pub default: &'static str,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// One value, with its kind in a user's words.
    One(&'static str),
    Rest,
    Keywords,
    Unsupported,
    Ignored,
    Group(&'static Signature),
}

impl Signature {
    /// For a function of which nothing is known.
    pub const UNKNOWN: Self = Self { names: &[""], effect: Effect::Changes, doc: "", parameters: &[] };

    /// The parameters in positional order, with groups opened.
    pub fn flattened(&self) -> Vec<&'static Parameter> {
        fn open(parameters: &'static [Parameter], into: &mut Vec<&'static Parameter>) {
            for parameter in parameters {
                match parameter.shape {
                    Shape::Group(group) => open(group.parameters, into),
                    _ => into.push(parameter),
                }
            }
        }
        let mut all = Vec::new();
        open(self.parameters, &mut all);
        all
    }

    /// Adds the passwords among a call's arguments, even if the function will refuse them.
    pub fn note_secrets(&self, arguments: &[Argument], secrets: &Secrets) {
        secrets.add_arguments(arguments);
        let by_position = arguments.iter().filter(|given| given.name.is_none());
        for (parameter, given) in self.flattened().iter().take_while(|parameter| parameter.is_named()).zip(by_position)
        {
            secrets.add_parameter(parameter.name(), given);
        }
    }

    /// The description, without the space that follows each `///`.
    pub fn description(&self) -> String {
        self.doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }
}

impl Parameter {
    pub fn name(&self) -> &'static str {
        // By bytes, since each state asks this hundreds of times.
        match (self.field.as_bytes(), self.shape) {
            ([b'r', b'#', ..], _) => &self.field[2..],
            // These fields are never read, and the underscore tells the compiler so.
            ([b'_', ..], Shape::Unsupported | Shape::Ignored | Shape::Keywords) => &self.field[1..],
            _ => self.field,
        }
    }

    /// Whether it takes one argument, which can be given by name.
    pub fn is_named(&self) -> bool {
        !matches!(self.shape, Shape::Rest | Shape::Keywords)
    }

    pub fn is_required(&self) -> bool {
        self.is_named() && self.default.is_empty()
    }

    /// Whether `given` asks for something other than the default.
    pub fn is_changed_by(&self, given: &Value) -> bool {
        let default = self.default_value().unwrap_or_default();
        *given != default && (given.is_truthy() || default.is_truthy())
    }

    pub fn default_value(&self) -> Option<Value> {
        Some(match self.default {
            "" => return None,
            "None" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            literal => match literal.parse() {
                Ok(number) => Value::Int(number),
                Err(_) => literal.trim_matches('"').into(),
            },
        })
    }
}

impl Signature {
    /// What `sys.doc` shows: the description, then each argument that has an effect.
    pub fn doc(&self) -> String {
        let mut text = self.description() + "\n";
        let mut heading = "\nArguments:\n";
        for parameter in self.flattened() {
            if !matches!(parameter.shape, Shape::Unsupported | Shape::Ignored) {
                let _ = writeln!(
                    text,
                    "{}    {}\n        {}",
                    std::mem::take(&mut heading),
                    usage(parameter),
                    parameter.doc.trim()
                );
            }
        }
        text
    }
}

fn usage(parameter: &Parameter) -> String {
    let name = parameter.name();
    match (parameter.shape, parameter.default_value()) {
        (Shape::Rest, _) => format!("*{name}"),
        (Shape::Keywords, _) => format!("**{name}"),
        (_, Some(Value::Str(text))) => format!("{name}='{text}'"),
        (_, Some(default)) => format!("{name}={default}"),
        (_, None) => name.to_owned(),
    }
}

pub const TEXT: &str = "text";
