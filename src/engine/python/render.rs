//! Python as the renderers see it.

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::Ctx;
use crate::engine::extensions::Kind;
use crate::engine::remote::Question;
use crate::render::{Python, Template};

fn file_of(template: &Template) -> Map {
    map! { "origin" => template.origin, "saltenv" => template.saltenv, "sls" => template.sls.unwrap_or_default() }
}

impl Ctx<'_> {
    fn render_in_python(&self, function: &str, template: &Template, mut arguments: Map) -> Result<Value> {
        // Text from elsewhere may be what a host has said, and this is not the host.
        let is_trusted = template.origin.starts_with("salt://") || self.is_called_directly();
        if self.upstream.remote_host().is_some_and(|host| !is_trusted || host.is_running_its_code()) {
            return Err(Error::unsupported("over SSH, Python renders only the files of the tree").at(template.origin));
        }
        arguments.extend(map! { "file" => file_of(template), "variables" => template.variables.clone() });
        self.python(template.origin, function, arguments)
    }
}

impl Python for Ctx<'_> {
    fn has_renderer(&self, name: &str) -> bool {
        !name.is_empty() && self.index().modules(Kind::Renderers, name).next().is_some()
    }

    fn render_stage(&self, renderer: &str, options: &str, input: Value, template: &Template) -> Result<Value> {
        let arguments = map! { "renderer" => renderer, "options" => options, "given" => input };
        self.render_in_python("render.stage", template, arguments)
    }

    fn render_template(&self, template: &Template) -> Result<String> {
        self.render_in_python("render.template", template, map! { "text" => template.text })
            .map(|text| text.to_string())
    }

    fn may_define(&self, function: &str) -> bool {
        self.may_be_extension(Kind::Modules, function)
    }

    fn call_in_place(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        self.require_function(name)?;
        if let Some(host) = self.upstream.remote_host() {
            host.allow_call(name, &arguments, &self.call_context().into());
        }
        self.ask_host(Question::Extension { name: name.into(), arguments })
    }
}
