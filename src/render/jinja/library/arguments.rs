//! A call's arguments, matched to parameters as Python does.

use crate::base::value::python::is_space;
use crate::base::{Map, Value};
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::object::Object;
use crate::render::jinja::syntax::tree::Name;
use crate::render::jinja::text::Text;

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Object>,
    pub keywords: Vec<(Name, Object)>,
}

impl Arguments {
    pub fn of(positional: Vec<Object>) -> Self {
        Self { positional, keywords: Vec::new() }
    }

    pub fn add_keyword(&mut self, name: Name, value: Object) -> Outcome<()> {
        if self.keyword(&name).is_some() {
            fail!("got multiple values for keyword argument '{name}'");
        }
        self.keywords.push((name, value));
        Ok(())
    }

    pub fn keyword(&self, name: &str) -> Option<&Object> {
        self.keywords.iter().find(|(keyword, _)| &**keyword == name).map(|(_, value)| value)
    }

    pub fn take_keyword(&mut self, name: &str) -> Option<Object> {
        let at = self.keywords.iter().position(|(keyword, _)| &**keyword == name)?;
        Some(self.keywords.remove(at).1)
    }

    pub fn keyword_pairs(&self) -> Vec<(Object, Object)> {
        self.keywords.iter().map(|(name, value)| (Object::from(&**name), value.clone())).collect()
    }

    pub fn to_values(&self) -> Outcome<(Vec<Value>, Map)> {
        let mut keywords = Map::new();
        for (name, value) in &self.keywords {
            keywords.insert(Value::from(&**name), value.to_value()?);
        }
        Ok((self.positional.iter().map(Object::to_value).collect::<Outcome<_>>()?, keywords))
    }

    pub fn bind<const R: usize, const O: usize>(
        self,
        function: &str,
        required: [&str; R],
        optional: [&str; O],
    ) -> Outcome<([Object; R], [Option<Object>; O])> {
        let mut slots = self.slots(function, &required, &optional)?.into_iter();
        Ok((required.map(|_| slots.next().flatten().unwrap_or_default()), optional.map(|_| slots.next().flatten())))
    }

    pub fn none(self, function: &str) -> Outcome<()> {
        self.slots(function, &[], &[]).map(drop)
    }

    fn slots(mut self, function: &str, required: &[&str], optional: &[&str]) -> Outcome<Vec<Option<Object>>> {
        let (most, given) = (required.len() + optional.len(), self.positional.len());
        if given > most {
            fail!("{function}() takes at most {most} arguments ({given} given)");
        }
        let mut slots: Vec<_> = std::mem::take(&mut self.positional).into_iter().map(Some).collect();
        slots.extend(required.iter().chain(optional).skip(given).map(|name| self.take_keyword(name)));
        if let Some((keyword, _)) = self.keywords.first() {
            fail!("{function}() got an unexpected keyword argument '{keyword}'");
        }
        if let Some((name, _)) = required.iter().zip(&slots).find(|(_, slot)| slot.is_none()) {
            fail!("{function}() missing 1 required positional argument: '{name}'");
        }
        Ok(slots)
    }
}

/// For a parameter whose default is `None`.
pub fn given(argument: Option<Object>) -> Option<Object> {
    argument.filter(|argument| !argument.is_none())
}

pub fn flag(argument: Option<Object>, default: bool) -> Outcome<bool> {
    argument.map_or(Ok(default), |argument| argument.truth())
}

pub fn count(argument: Option<Object>, default: usize) -> Outcome<usize> {
    given(argument).map_or(Ok(default), |argument| argument.count())
}

pub fn text(argument: Option<Object>, default: &str) -> Outcome<Text> {
    argument.map_or_else(|| Ok(default.into()), |argument| argument.text())
}

/// How many times to do something; a negative number means no limit.
pub fn most(argument: Option<Object>) -> Outcome<usize> {
    Ok(usize::try_from(given(argument).map_or(Ok(-1), |most| most.integer())?).unwrap_or(usize::MAX))
}

/// Takes its own name, since one function may serve several.
pub type Filter = fn(&Interpreter, &str, &Object, Arguments) -> Outcome<Object>;

/// Python's `float(value)`.
pub fn to_float(value: &Object) -> Outcome<Option<f64>> {
    Ok(value.defined()?.as_float().or_else(|| bare_number(value.as_str()?)?.parse().ok()))
}

/// A number's text without its spaces and underscores, if those are where Python allows them.
pub fn bare_number(text: &str) -> Option<String> {
    let text = text.trim_matches(is_space);
    let is_edge = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric());
    let is_between =
        |(at, _): (usize, _)| is_edge(text[..at].chars().next_back()) && is_edge(text[at + 1..].chars().next());
    text.match_indices('_').all(is_between).then(|| text.replace('_', "").to_lowercase())
}
