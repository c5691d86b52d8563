//! `owner.name` and `owner[key]`. Each falls back on the other, as in Jinja.

use crate::render::jinja::fault::Outcome;
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::library::has_method;
use crate::render::jinja::object::{Kind, Object, Opaque};

impl Interpreter<'_> {
    pub fn attribute(&self, owner: &Object, name: &Object) -> Outcome<Object> {
        if let Some(found) = self.own_attribute(owner.defined()?, name)? {
            return Ok(found);
        }
        self.fill(owner, name.as_str())?;
        owner.item(name).map_or_else(|| self.absent(owner, name), Ok)
    }

    pub fn item(&self, owner: &Object, key: &Object) -> Outcome<Object> {
        if owner.defined()?.as_dict().is_some() {
            self.fill(owner, key.usable()?.as_str())?;
        }
        match owner.item(key) {
            Some(found) => Ok(found),
            None => self.own_attribute(owner, key)?.map_or_else(|| self.absent(owner, key), Ok),
        }
    }

    /// Python's `getattr`.
    pub fn own_attribute(&self, owner: &Object, key: &Object) -> Outcome<Option<Object>> {
        let Object::Str(name) = key else { return Ok(None) };
        if has_method(owner, name) {
            self.fill(owner, None)?;
            return Ok(Some(Opaque::Method(owner.clone(), name.clone()).into()));
        }
        Ok(match (owner.thing(), &**name) {
            (Some(Opaque::Namespace(attributes)), _) => attributes.get(key),
            (Some(Opaque::Module(module)), _) => module.exported(name),
            (Some(Opaque::Loop(state)), _) => self.loop_attribute(state, name)?,
            (Some(Opaque::Block(block)), _) => block.attribute(name),
            (Some(Opaque::Macro(closure)), _) => closure.attribute(name),
            (Some(Opaque::Cycler(items, at)), "current") => items.get(at.get()),
            (Some(Opaque::Salt(module)), _) => self.salt_member(module, name),
            (_, "grouper") => owner.as_sequence(Kind::Group).and_then(|group| group.get(0)),
            (_, "list") => owner.as_sequence(Kind::Group).and_then(|group| group.get(1)),
            _ => None,
        })
    }

    pub fn absent(&self, owner: &Object, key: &Object) -> Outcome<Object> {
        let described = match (owner, owner.thing()) {
            (Object::None, _) => "None".into(),
            (_, Some(Opaque::Salt(module))) => return Ok(self.absent_function(module, &key.text()?)),
            _ => format!("{} object", owner.type_name()),
        };
        Ok(self.undefined(match key {
            Object::Str(_) => format!("'{described}' has no attribute {}{}", key.repr()?, suggestion(owner, key)),
            _ => format!("{described} has no element {}", key.repr()?),
        }))
    }
}

fn suggestion(owner: &Object, key: &Object) -> String {
    let near = owner.as_dict().zip(key.as_str()).and_then(|(dict, typed)| dict.nearest_key(typed));
    near.map(|near| format!("; did you mean '{near}'?")).unwrap_or_default()
}
