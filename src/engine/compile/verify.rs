//! Checks the shape of high data, in Salt's words.

use super::fault::Fault;
use super::high::{High, field, first_entry, is_internal, only_entry};
use super::order::WRITTEN;
use crate::base::Value;
use crate::base::value::python;

/// Whether an argument of this name is a list of references to other states.
pub fn is_requisite(keyword: &str) -> bool {
    WRITTEN.iter().any(|kind| kind.keyword() == keyword) || ["listen", "prerequired", "onfail_stop"].contains(&keyword)
}

/// Returns where the errors are.
pub fn verify(high: &High, errors: &mut Vec<String>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (id, body) in high.states.iter().filter(|(id, _)| !is_internal(id)) {
        let known = errors.len();
        verify_state(id, body, errors);
        if errors.len() > known {
            faults.push(Fault::new(|key| body.get(key), &[&id.to_string()], format!("the state '{id}'")));
        }
    }
    faults
}

fn verify_state(id: &Value, body: &Value, errors: &mut Vec<String>) {
    let sls = field(body, "__sls__");
    if id.as_str().is_none() {
        errors.push(format!(
            "ID '{id}' in SLS '{sls}' is not formed as a string, but is type {}. It may need to be quoted.",
            python::type_name(id)
        ));
    }
    let Value::Map(body) = body else {
        return errors.push(format!("The type {id} in {body} is not formatted as a dictionary"));
    };
    for (state, run) in body.iter().filter(|(state, _)| !is_internal(state)) {
        let mut place = Place { id, sls, errors };
        match (state, run) {
            (_, Value::Null) => errors.push(format!(
                "ID '{id}' in SLS '{sls}' contains a short declaration ({state}) with a trailing colon. \
                     When not passing any arguments to a state, the colon must be omitted."
            )),
            (Value::Str(state), Value::List(run)) => place.declaration(state, run),
            _ => errors.push(format!("State '{id}' in SLS '{sls}' is not formed as a list")),
        }
    }
}

struct Place<'a> {
    id: &'a Value,
    sls: &'a Value,
    errors: &'a mut Vec<String>,
}

impl Place<'_> {
    fn declaration(&mut self, state: &str, run: &[Value]) {
        let Self { id, sls, .. } = *self;
        let mut functions: Vec<&str> = state.split_once('.').map(|(_, fun)| fun).into_iter().collect();
        for argument in run {
            if let Value::Str(fun) = argument {
                functions.push(fun);
                if fun.trim().contains(' ') {
                    self.errors.push(format!(
                        "The function \"{fun}\" in state \"{id}\" in SLS \"{sls}\" has whitespace, a function with \
                         whitespace is not supported, perhaps this is an argument that is missing a \":\""
                    ));
                }
            } else {
                self.argument(argument);
            }
        }
        match functions.len() {
            0 => self.errors.push(format!("No function declared in state '{id}' in SLS '{sls}'")),
            1 => {}
            _ => self.errors.push(format!(
                "Too many functions declared in state '{id}' in SLS '{sls}'. Please choose one of the following: {}",
                functions.join(", ")
            )),
        }
    }

    fn argument(&mut self, argument: &Value) {
        let Self { id, sls, .. } = *self;
        let Some((Value::Str(keyword), value)) = first_entry(argument) else { return };
        if keyword == "names" && value.as_list().is_none() {
            self.errors
                .push(format!("The 'names' argument in state '{id}' in SLS '{sls}' needs to be formed as a list"));
        }
        if !is_requisite(keyword) {
            return;
        }
        match value {
            Value::List(references) => references.iter().for_each(|reference| self.reference(reference)),
            _ => self
                .errors
                .push(format!("The {keyword} statement in state '{id}' in SLS '{sls}' needs to be formed as a list")),
        }
        if only_entry(argument).is_none() {
            self.errors.push(format!("Multiple dictionaries defined in argument of state '{id}' in SLS '{sls}'"));
        }
    }

    fn reference(&mut self, reference: &Value) {
        let Self { id, sls, .. } = *self;
        if reference.as_str().is_some() {
            return;
        }
        let Some((kind, target)) = only_entry(reference) else {
            return self.errors.push(format!(
                "Requisite declaration {reference} in state {id} in SLS {sls} is not formed as a single key dictionary"
            ));
        };
        if let Some((module, _)) = kind.as_str().and_then(|kind| kind.split_once('.')) {
            self.errors.push(format!(
                "Invalid requisite type '{kind}' in state '{id}', in SLS '{sls}'. \
                 Requisite types must not contain dots, did you mean '{module}'?"
            ));
        }
        if matches!(target, Value::List(_) | Value::Map(_)) {
            self.errors.push(format!("Illegal requisite \"{target}\" in SLS \"{sls}\", please check your syntax.\n"));
        }
    }
}
