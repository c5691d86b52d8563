//! Renderer pipes such as `#!jinja|yaml|gpg`.

use super::jinja::{Output, Shared};
use super::{Template, World, gpg};
use crate::base::secrets::Secrets;
use crate::base::text::nearest;
use crate::base::{Error, Map, Result, Value, json};

#[derive(Clone, Copy)]
enum Stage {
    Jinja,
    Yaml,
    Json,
    Gpg,
    Text,
}

const STAGES: [(&str, Stage); 5] =
    [("jinja", Stage::Jinja), ("yaml", Stage::Yaml), ("json", Stage::Json), ("gpg", Stage::Gpg), ("text", Stage::Text)];
const IN_PYTHON: [&str; 7] = ["py", "pydsl", "pyobjects", "mako", "wempy", "cheetah", "genshi"];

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
    match nearest(name, STAGES.map(|(name, _)| name)).filter(|near| *near != name && name != "yamlex") {
        _ if IN_PYTHON.contains(&name) => error.hint("it runs Python, which natron lacks; write the file in Jinja"),
        Some(near) => error.hint(format!("did you mean {near}?")),
        None => error.hint("templates are in jinja; a renderer pipe may also have yaml, json and gpg"),
    }
}

fn stages(pipe: &str, settings: &Map) -> Result<Vec<Stage>> {
    let pipe = match pipe.trim().split_once('_') {
        Some((format @ ("yaml" | "json" | "yamlex"), engine)) if !engine.contains('|') => format!("{engine}|{format}"),
        _ => pipe.into(),
    };
    let listed = |setting: &str, name: &str| {
        let names = settings.get(setting)?.as_list().filter(|names| !names.is_empty())?;
        Some(names.contains(&name.into()))
    };
    let stage = |part: &str| {
        let (name, options) = part.trim().split_once(' ').unwrap_or((part.trim(), ""));
        if listed("renderer_whitelist", name) == Some(false) || listed("renderer_blacklist", name) == Some(true) {
            return Err(Error::config(format!("The renderer \"{name}\" is disallowed by configuration")));
        }
        match STAGES.iter().find(|(known, _)| *known == name).ok_or_else(|| refusal(name, "renderer"))?.1 {
            Stage::Jinja if !["", "-s"].contains(&options.trim()) => {
                Err(Error::config(format!("Unknown renderer option: {}", options.trim())))
            }
            stage => Ok(stage),
        }
    };
    pipe.split('|').map(stage).collect()
}

pub fn render(shared: &Shared, world: &dyn World, default_pipe: &str, template: &Template) -> Result<Value> {
    let (text, origin) = (template.text.trim_start_matches('\u{feff}'), template.origin);
    if text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    let pipe = shebang(text).unwrap_or(default_pipe);
    let mut flowing = Flowing::Text(Output::verbatim(origin, text));
    let mut decrypted_text = Value::Null;
    for stage in stages(pipe, world.settings()).map_err(|error| error.at(origin))? {
        flowing = match (stage, flowing) {
            (Stage::Text, flowing) => flowing,
            (Stage::Jinja, Flowing::Text(input)) => Flowing::Text(shared.render(world, template, &input.text)?),
            (Stage::Yaml, Flowing::Text(input)) => Flowing::Data(from_yaml(&input, origin)?),
            (Stage::Json, Flowing::Text(input)) => {
                Flowing::Data(from_json(&input.text).map_err(|error| error.at(origin))?)
            }
            (Stage::Gpg, flowing) => {
                let found = Secrets::default();
                let plain = gpg::decrypt(flowing.into_value(), world.gpg_settings(), &found);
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
