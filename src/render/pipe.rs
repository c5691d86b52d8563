//! Renderer pipes such as `#!jinja|yaml|gpg`.

use super::jinja::{Output, Shared};
use super::{Template, World, gpg, nacl};
use crate::base::secrets::Secrets;
use crate::base::text::nearest;
use crate::base::{Error, Map, Result, Value, json};

#[derive(PartialEq)]
enum Stage {
    Jinja,
    Yaml,
    Json,
    Gpg,
    Nacl,
    Text,
    /// With its name and options.
    Python(String, String),
}

const STAGES: [(&str, Stage); 6] = [
    ("jinja", Stage::Jinja),
    ("yaml", Stage::Yaml),
    ("json", Stage::Json),
    ("gpg", Stage::Gpg),
    ("nacl", Stage::Nacl),
    ("text", Stage::Text),
];
const IN_PYTHON: [&str; 3] = ["py", "pydsl", "pyobjects"];

enum Flowing {
    Text(Output),
    Data(Value),
}

/// The pipe that a file's first line names. `#!/bin/sh` is not one.
fn shebang(text: &str) -> Option<&str> {
    text.strip_prefix("#!").filter(|rest| !rest.starts_with('/'))?.lines().next()
}

pub fn refusal(name: &str, role: &str) -> Error {
    let error = Error::unsupported(format!("the '{name}' {role} is not supported"));
    match nearest(name, STAGES.map(|(name, _)| name).into_iter().chain(IN_PYTHON))
        .filter(|near| *near != name && name != "yamlex")
    {
        Some(near) => error.hint(format!("did you mean {near}?")),
        None => error.hint(
            "templates are in jinja or py; a pipe may also have yaml, json, gpg, nacl, pydsl, \
            pyobjects, and the tree's _renderers",
        ),
    }
}

fn stages(pipe: &str, world: &dyn World) -> Result<Vec<Stage>> {
    let is_python = |name: &str| world.python().is_some_and(|it| IN_PYTHON.contains(&name) || it.has_renderer(name));
    let pipe = match pipe.trim().split_once('_') {
        Some((format @ ("yaml" | "json" | "yamlex"), engine)) if !engine.contains('|') && !is_python(pipe.trim()) => {
            format!("{engine}|{format}")
        }
        _ => pipe.into(),
    };
    let listed = |setting: &str, name: &str| {
        let names = world.settings().get(setting)?.as_list().filter(|names| !names.is_empty())?;
        Some(names.contains(&name.into()))
    };
    let stage = |part: &str| {
        let (name, options) = part.trim().split_once(' ').unwrap_or((part.trim(), ""));
        if listed("renderer_whitelist", name) == Some(false) || listed("renderer_blacklist", name) == Some(true) {
            return Err(Error::config(format!("The renderer \"{name}\" is disallowed by configuration")));
        }
        if is_python(name) {
            return Ok(Stage::Python(name.into(), options.trim().into()));
        }
        match STAGES.into_iter().find(|(known, _)| *known == name).ok_or_else(|| refusal(name, "renderer"))?.1 {
            Stage::Jinja if !["", "-s"].contains(&options.trim()) => {
                Err(Error::config(format!("Unknown renderer option: {}", options.trim())))
            }
            stage => Ok(stage),
        }
    };
    pipe.split('|').map(stage).collect()
}

/// The renderers of a file, if all can be used.
pub fn names(world: &dyn World, default_pipe: &str, text: &str) -> Result<Vec<String>> {
    let name = |stage| match stage {
        Stage::Python(name, _) => name,
        _ => STAGES.into_iter().filter(|(_, known)| *known == stage).map(|(name, _)| name).collect(),
    };
    Ok(stages(shebang(text).unwrap_or(default_pipe), world)?.into_iter().map(name).collect())
}

pub fn render(shared: &Shared, world: &dyn World, default_pipe: &str, template: &Template) -> Result<Value> {
    let (text, origin) = (template.text.trim_start_matches('\u{feff}'), template.origin);
    if text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    let pipe = shebang(text).unwrap_or(default_pipe);
    let mut flowing = Flowing::Text(Output::verbatim(origin, text));
    let mut decrypted_text = Value::Null;
    for stage in stages(pipe, world).map_err(|error| error.at(origin))? {
        flowing = match (stage, flowing) {
            (Stage::Text, flowing) => flowing,
            (Stage::Jinja, Flowing::Text(input)) => Flowing::Text(shared.render(world, template, &input.text)?),
            (Stage::Yaml, Flowing::Text(input)) => Flowing::Data(from_yaml(&input, origin)?),
            (Stage::Json, Flowing::Text(input)) => {
                Flowing::Data(from_json(&input.text).map_err(|error| error.at(origin))?)
            }
            (Stage::Python(name, options), flowing) => {
                let python = world.python().ok_or_else(|| refusal(&name, "renderer"))?;
                match python.render_stage(&name, &options, flowing.into_value(), template)? {
                    Value::Str(text) => Flowing::Text(Output::untraced(text)),
                    data => Flowing::Data(data),
                }
            }
            (stage @ (Stage::Gpg | Stage::Nacl), flowing) => {
                let (found, mut value, settings) = (Secrets::default(), flowing.into_value(), world.gpg_settings());
                let plain = match stage {
                    Stage::Gpg => gpg::decrypt(value, settings, &found),
                    _ => nacl::Keys::new(settings, Map::new()).decrypt_within(&mut value, &found).map(|()| value),
                };
                world.secrets().inspect(|secrets| secrets.add_all(&found.to_value()));
                match plain.map_err(|error| error.at(origin))? {
                    Value::Str(text) => {
                        decrypted_text = found.to_value();
                        Flowing::Text(Output::untraced(text))
                    }
                    data => Flowing::Data(data),
                }
            }
            (_, Flowing::Data(_)) => {
                let problem = format!("{origin}: the pipe '{}' gives data to a renderer of text", pipe.trim());
                return Err(Error::config(problem).hint("put jinja first, as in jinja|yaml"));
            }
        };
    }
    // After `gpg|yaml`, one message holds many values.
    if let (Flowing::Data(data), Some(secrets)) = (&flowing, world.secrets()) {
        secrets.add_parts(data, &decrypted_text);
    }
    Ok(match flowing {
        Flowing::Text(output) if text.contains("\r\n") && !output.text.contains("\r\n") => {
            output.text.replace('\n', "\r\n").into()
        }
        flowing => flowing.into_value(),
    })
}

impl Flowing {
    fn into_value(self) -> Value {
        match self {
            Self::Text(output) => output.text.into(),
            Self::Data(value) => value,
        }
    }
}

fn from_yaml(input: &Output, origin: &str) -> Result<Value> {
    let value =
        input.to_yaml().map_err(|error| if error.message.contains(origin) { error } else { error.at(origin) })?;
    Ok(if value.is_truthy() { value } else { Map::new().into() })
}

fn from_json(text: &str) -> Result<Value> {
    let body = if text.starts_with("#!") { text.trim_start_matches(|c| c != '\n') } else { text };
    if body.trim().is_empty() { Ok(Map::new().into()) } else { json::parse(body) }
}
