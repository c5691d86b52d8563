//! Hides secrets in a job's arguments, for whatever keeps or shows them. `docs/audit.md` lists the rules.

use std::sync::LazyLock;

use crate::base::job::{Argument, Request};
use crate::base::pattern::Regex;
use crate::base::secrets::Secrets;
use crate::base::{Value, json};
use crate::engine::{Parameter, Shape, runtime};

pub const HIDDEN: &str = "********";
/// What stands for the function of a command that runs without the thin.
pub const RAW: &str = "-r";

/// Names of secrets, wherever they stand.
const SECRET_NAME: &str = concat!(
    r"(?:[A-Za-z0-9_.-]*(?:passw|passphrase|secret|token|credential|apikey)[A-Za-z0-9_.-]*|[A-Za-z0-9_.-]*[a-z0-9][_.-]key|",
    r"(?:[A-Za-z0-9_.-]*[_.-])?(?:pass|pwd|pw|auth|authorization|cookie|sig|signature))",
);
/// Arguments that carry any data at all. The keys of their maps stay.
const CARRIERS: [&str; 10] =
    ["pillar", "env", "env_vars", "environ", "stdin", "contents", "content", "context", "defaults", "dataset"];
/// Starts of the names of functions whose arguments are all data, but for a path or a key.
const DATA_FUNCTIONS: [&str; 9] = [
    "file.write",
    "file.append",
    "file.prepend",
    "file.seek_write",
    "environ.setval",
    "hashutil.",
    "random.hash",
    "state.template_str",
    "test.cross_test",
];
const PLACES: [&str; 7] = ["path", "name", "key", "fun", "func", "test", "show_changes"];

static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!("(?i)^{SECRET_NAME}$")).ok());
/// Each has one group before the secret and one after it.
static IN_TEXT: LazyLock<Option<Vec<Regex>>> = LazyLock::new(|| {
    let word = r#"(?:"(?:[^"\\]|\\.)*"|'[^']*'|["']?[^\s;&|"']+)"#;
    let patterns = [
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(-----END|$)".into(),
        r"(://)[^/\s]+(@)".into(),
        r"(?i)(\b(?:bearer|authorization: *[a-z]+) +)[A-Za-z0-9_.~+/=-]+()".into(),
        format!(r#"(?i)((?:^|[^A-Za-z0-9_.-]){SECRET_NAME}["']? *(?:=|:) *){word}()"#),
        format!(r"(?i)((?:^|\s)-{SECRET_NAME} +|\bidentified +by +){word}()"),
        r"(?i)(\bpassword +)'[^']*'()".into(),
        format!(r"(\bsshpass +-p *|\b(?:mysql|mariadb)[^;&|\n]*? -p|\bcurl\b[^;&|\n]*? (?:-u|--user)[ =]*){word}()"),
        r"(\b(?:echo|printf) +)[^;&|\n]+( *\| *(?:sudo +)?(?:chpasswd|passwd)\b)".into(),
        r"()\$(?:1|2[aby]|5|6|y)\$[A-Za-z0-9_./=$]{20,}()".into(),
    ];
    patterns.iter().map(|pattern: &String| Regex::new(pattern).ok()).collect()
});

/// The request's arguments in their order, with [`HIDDEN`] for each secret. Text is as it was typed.
pub fn hide(request: &Request) -> Vec<Argument> {
    let Request { function, arguments, .. } = request;
    let parameters = runtime::signature(function).map(|signature| signature.flattened());
    let hides_data = DATA_FUNCTIONS.iter().any(|start| function.starts_with(start))
        || arguments.iter().any(|it| it.name.as_deref() == Some("show_changes") && !it.value.is_truthy());
    // As in `grains.setval db_password VALUE`.
    let names_a_secret = arguments.iter().any(|it| it.value.as_str().is_some_and(is_secret_name));
    let mut position = 0;
    let hide_one = |argument: &Argument| {
        let parameter = parameters.as_deref().ok().and_then(|all| receiver(all, argument, position));
        position += usize::from(argument.name.is_none());
        let name = argument.name.as_deref().or(parameter.map(Parameter::name)).unwrap_or_default();
        let value = as_typed(argument, parameter);
        let value = match (parameter, &argument.name) {
            // `cmd.run 'A=1 env'` arrives as the keyword `A`, which must not hide the command.
            (None, Some(name)) if function.starts_with("cmd.") && parameters.is_ok() && is_command(argument) => {
                return Argument::positional(hide_in_text(&format!("{name}={value}")));
            }
            // What the function does not take may be a secret in the wrong place, even one with a `=` in it.
            (None, _) if parameters.is_ok() => return Argument::positional(HIDDEN),
            (None, None) if function != RAW => HIDDEN.into(),
            _ if hides_data && !PLACES.contains(&name) => hide_all(&value),
            _ if names_a_secret && matches!(name, "val" | "value" | "multivar") => hide_all(&value),
            _ => hide_under(name, &value),
        };
        Argument { name: argument.name.clone(), value, spelling: None }
    };
    let mut hidden: Vec<_> = arguments.iter().map(hide_one).collect();
    // What one argument names a secret may stand unlabelled in another.
    let known = Secrets::default();
    runtime::note_arguments(request, &known);
    for argument in &mut hidden {
        known.masker().value(&mut argument.value);
    }
    hidden
}

/// The function and its arguments on one line, as a person would type them.
pub fn describe(request: &Request) -> String {
    hide(request).iter().fold(hide_in_text(&request.function), |line, Argument { name, value, .. }| {
        let text = match value {
            Value::List(_) | Value::Map(_) => json::to_string(value, &json::Style::default()),
            Value::Str(text) if text.is_empty() || text.contains(char::is_whitespace) => value.repr(),
            other => other.to_string(),
        };
        format!("{line} {}{text}", name.as_ref().map(|name| format!("{name}=")).unwrap_or_default())
    })
}

/// For a command line, an address or any other text. If it cannot be searched, all of it is hidden.
pub fn hide_in_text(text: &str) -> String {
    // Each pattern needs one of these, and compiling them would delay every run's first login.
    if !text.contains([' ', ':', '=', '$']) {
        return text.into();
    }
    let replace = |text: String, pattern: &Regex| pattern.replace_all(&text, &format!(r"\1{HIDDEN}\2")).ok();
    IN_TEXT.as_ref().and_then(|all| all.iter().try_fold(text.to_owned(), replace)).unwrap_or(HIDDEN.into())
}

/// The parameter that takes an argument. `position` counts the positional ones before it.
fn receiver(all: &[&'static Parameter], argument: &Argument, position: usize) -> Option<&'static Parameter> {
    let own = match &argument.name {
        Some(name) => all.iter().find(|it| it.is_named() && it.name() == name),
        None => all.iter().take_while(|it| it.is_named()).nth(position),
    };
    own.or(all.iter().find(|it| !it.is_named() && matches!(it.shape, Shape::Keywords) == argument.name.is_some()))
        .copied()
}

fn is_command(argument: &Argument) -> bool {
    argument.spelling.as_ref().is_some_and(|text| text.trim_end().contains([' ', '\t', '\n', ';', '&', '|']))
}

fn as_typed(argument: &Argument, parameter: Option<&Parameter>) -> Value {
    let takes_text = parameter.is_some_and(|it| matches!(it.shape, Shape::One("text")));
    match (&argument.value, &argument.spelling) {
        // As text, a command's words would not be told apart.
        (words @ Value::List(_), _) if hide_under("", words) != *words => words.clone(),
        (Value::Bool(_) | Value::Null | Value::List(_) | Value::Map(_), _) if !takes_text => argument.value.clone(),
        (value, spelling) => spelling.as_ref().map_or_else(|| value.clone(), Into::into),
    }
}

fn is_secret_name(name: &str) -> bool {
    let last = name.rsplit([':', '/']).next().unwrap_or(name);
    NAME.as_ref().is_none_or(|pattern| pattern.occurs_in(last) != Ok(false))
}

fn hide_under(name: &str, value: &Value) -> Value {
    match value {
        _ if is_secret_name(name) || CARRIERS.contains(&name) => hide_all(value),
        Value::Str(text) => hide_in_text(text).into(),
        Value::Bytes(_) => HIDDEN.into(),
        // The words of a command, as in `[login, --password, VALUE]`.
        Value::List(items) => {
            let option = |at: usize| items[at.checked_sub(1)?].as_str().filter(|word| word.starts_with('-'));
            items.iter().enumerate().map(|(at, item)| hide_under(option(at).unwrap_or_default(), item)).collect()
        }
        Value::Map(map) => {
            Value::Map(map.iter().map(|(key, value)| (hide_key(key), hide_under(&key.to_string(), value))).collect())
        }
        other => other.clone(),
    }
}

fn hide_all(value: &Value) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        Value::List(items) => items.iter().map(hide_all).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (hide_key(key), hide_all(value))).collect()),
        _ => HIDDEN.into(),
    }
}

/// In `{password:VALUE}`, which lacks a space, the key is all there is.
fn hide_key(key: &Value) -> Value {
    key.as_str().map_or_else(|| key.clone(), |text| hide_in_text(text).into())
}
