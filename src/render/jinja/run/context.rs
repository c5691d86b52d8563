//! The variables that Salt gives a template.

use std::rc::Rc;

use super::Scope;
use crate::render::jinja::fault::Outcome;
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::library::GLOBALS;
use crate::render::jinja::object::frames::Frame;
use crate::render::jinja::object::{Dict, Object, Opaque, Pending};

const LAZY: [&str; 5] = ["salt", "grains", "pillar", "opts", "proxy"];

impl Interpreter<'_> {
    pub(super) fn set_context(&self) {
        let template = self.template;
        let mut globals = self.globals.borrow_mut();
        let mut set = |name: &str, text: &str| {
            if !template.variables.contains_key(name) {
                globals.insert(name.into(), text.into());
            }
        };
        set("saltenv", template.saltenv);
        if let Some(path) = template.path {
            set("tplpath", path);
            let mut place = place_of(path, path.rsplit_once('/').map_or("", |(folder, _)| folder));
            for (name, text) in &mut place {
                *text = template.variables.get(*name).map_or_else(|| text.clone(), ToString::to_string);
            }
            self.place.replace(place);
        }
        if let Some(sls) = template.sls {
            let folder = match template.path {
                Some(path) => path.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned(),
                None => sls.replace('.', "/"),
            };
            set("sls", sls);
            for (name, separator) in [("slspath", "/"), ("slsdotpath", "."), ("slscolonpath", ":"), ("sls_path", "_")] {
                set(name, &folder.replace('/', separator));
            }
        }
    }

    /// What a template sees when it is given no context.
    pub(super) fn global_scope(&self) -> Rc<Scope> {
        let scope = Scope::within(None);
        self.place.borrow().iter().for_each(|(name, text)| scope.set((*name).into(), text.as_str().into()));
        scope
    }

    /// `grains` and `opts` come unfilled.
    pub(super) fn variable(&self, name: &str, frame: &Frame) -> Outcome<Object> {
        if let Some(value) = frame.scope.get(name).or_else(|| self.globals.borrow().get(name).cloned()) {
            return Ok(value);
        }
        let value = match (self.template.variables.get(name), name) {
            (Some(value), _) => Object::from_value(value, true),
            (_, "salt") => Opaque::Salt(String::new()).into(),
            (_, "grains") => Object::Dict(Dict::lazy(Pending::Grains)),
            (_, "opts") => Object::Dict(Dict::lazy(Pending::Settings)),
            (_, "proxy") => Object::Dict(Dict::new(false)),
            (_, "pillar") => {
                let pillars = self.shared.pillars(self.world)?;
                Object::Dict(if self.template.sls.is_some() { pillars.of_sls } else { pillars.of_functions })
            }
            (_, "self") => return Ok(self.own_blocks(frame)),
            _ => match GLOBALS.iter().find(|global| **global == name) {
                Some(global) => Opaque::Global(global).into(),
                None => return Ok(self.undefined(format!("'{name}' is undefined"))),
            },
        };
        self.globals.borrow_mut().insert(name.into(), value.clone());
        Ok(value)
    }

    /// Makes `grains` or `opts` hold this key, or with `None` every key. Other objects need nothing.
    pub(in crate::render::jinja) fn fill(&self, object: &Object, key: Option<&str>) -> Outcome<()> {
        let Object::Dict(dict) = object else { return Ok(()) };
        let convert = |_, value: &_| Object::from_value(value, false);
        let value = match (dict.pending(), key) {
            (None | Some(Pending::Shared(..)), _) => None,
            (_, Some(key)) if dict.get(&key.into()).is_some() => None,
            (Some(Pending::Grains), Some(key)) => self.world.one_grain(key)?,
            (Some(Pending::Settings), Some(key)) => self.world.settings().get(key).cloned(),
            (Some(Pending::Grains), None) => {
                self.fill(object, Some("osrelease_info"))?;
                return self.world.all_grains().map(|all| dict.fill_from(&all, &convert)).map_err(Into::into);
            }
            (Some(Pending::Settings), None) => {
                dict.fill_from(self.world.settings(), &convert);
                None
            }
        };
        if let Some((key, value)) = key.zip(value) {
            dict.put(key.into(), Object::from_grain(key, &value));
        }
        Ok(())
    }

    /// For `show_full_context()`. What is not data is shown as its text.
    pub(super) fn full_context(&self, frame: &Frame) -> Outcome<Object> {
        let mut names: Vec<String> = LAZY.map(String::from).into();
        names.extend(self.globals.borrow().keys().chain(&frame.scope.names()).map(ToString::to_string));
        names.extend(self.template.variables.keys().map(ToString::to_string));
        let context = Dict::new(false);
        for name in names {
            let value = self.variable(&name, frame)?;
            self.fill(&value, None)?;
            let is_data = value.thing().is_none() && !value.is_undefined();
            context.put(name.into(), if is_data { value } else { value.repr()?.into() });
        }
        Ok(Object::Dict(context))
    }
}

pub(super) fn place_of(file: &str, folder: &str) -> Vec<(&'static str, String)> {
    let shown = if folder.is_empty() { "." } else { folder };
    vec![("tplfile", file.into()), ("tpldir", shown.into()), ("tpldot", folder.replace('/', "."))]
}
