//! High data: states by ID, as SLS files declare them.

use crate::base::{Map, Value, map};

/// An ID's body maps each state module to a list of its function and arguments. Nothing is known of the shapes until
/// [`verify`](super::verify::verify) has passed them.
#[derive(Clone, Default)]
pub struct High {
    pub states: Map,
    /// IDs, and what is added to them. `None` and an empty list differ only in how they are shown.
    pub extends: Option<Vec<(Value, Value)>>,
    pub excludes: Option<Vec<Value>>,
    /// Where the errors of extending and of `_in` requisites are.
    pub faults: Vec<super::fault::Fault>,
}

/// The file that declared something.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub sls: &'a str,
    pub saltenv: &'a str,
}

impl High {
    /// Reads one rendered file, whose `include` has been taken out.
    pub fn of_sls(mut states: Map, origin: Origin, errors: &mut Vec<String>) -> Self {
        let sls = origin.sls;
        let extends = states.shift_remove("extend").and_then(|extend| read_extend(extend, origin, errors));
        let excludes = states.shift_remove("exclude").and_then(|exclude| match exclude {
            Value::List(items) => Some(items),
            _ => {
                errors.push(format!("Exclude Declaration in SLS {sls} is not formed as a list"));
                None
            }
        });
        for (id, body) in &mut states {
            if let Some((state, fun)) = body.as_str().and_then(split_function) {
                *body = map! { "__sls__" => sls, "__env__" => origin.saltenv, state => vec![fun] }.into();
            }
            let Value::Map(body) = body else {
                errors.push(format!("ID {id} in SLS {sls} is not a dictionary"));
                continue;
            };
            for _ in 0..split_declarations(body, false) {
                errors.push(format!("ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type"));
            }
            stamp(body, origin);
        }
        Self { states, extends, excludes, faults: Vec::new() }
    }

    /// Reads what [`Self::into_value`] gives, or a person's version of it.
    pub fn of_data(mut states: Map, errors: &mut Vec<String>) -> Self {
        let mut take = |key: &str| states.shift_remove(key).as_ref().and_then(Value::as_list).map(<[_]>::to_vec);
        let (extends, excludes) = (take("__extend__"), take("__exclude__"));
        let extends = extends.map(|items| items.iter().filter_map(Value::as_map).flat_map(Map::clone).collect());
        for (id, body) in &mut states {
            if let Some((state, fun)) = body.as_str().and_then(split_function) {
                *body = map! { state => vec![fun] }.into();
            }
            if let Value::Map(body) = body
                && split_declarations(body, false) > 0
            {
                errors.push(format!("ID '{id}' contains multiple state declarations of the same type"));
            }
        }
        Self { states, extends, excludes, faults: Vec::new() }
    }

    pub fn into_value(self) -> Value {
        let mut all = self.states;
        if let Some(extends) = self.extends {
            all.insert("__extend__".into(), extends.into_iter().map(|entry| Map::from_iter([entry])).collect());
        }
        if let Some(excludes) = self.excludes {
            all.insert("__exclude__".into(), excludes.into());
        }
        all.into()
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty() && self.extends.is_none() && self.excludes.is_none()
    }

    pub fn exclude(&mut self, items: Vec<Value>) {
        self.excludes.get_or_insert_default().extend(items);
    }

    pub fn absorb(&mut self, other: Self, errors: &mut Vec<String>) {
        if let Some(extends) = other.extends {
            self.extends.get_or_insert_default().extend(extends);
        }
        if let Some(excludes) = other.excludes {
            self.exclude(excludes);
        }
        let place = |body: &Value| format!("{}:{}", field(body, "__env__"), field(body, "__sls__"));
        for (id, body) in other.states {
            if let Some(earlier) = self.states.get(&id).filter(|&earlier| *earlier != body) {
                errors.push(format!(
                    "Detected conflicting IDs, SLS IDs need to be globally unique.\n    \
                     The conflicting ID is '{id}' and is found in SLS '{}' and SLS '{}'",
                    place(earlier),
                    place(&body)
                ));
            }
            self.states.insert(id, body);
        }
    }

    pub fn mark_included_from(&mut self, sls: &str) {
        for (id, body) in &mut self.states {
            if let Value::Map(body) = body
                && !is_internal(id)
                && let Value::List(chain) = body.entry("__sls_included_from__".into()).or_insert(Value::List(vec![]))
            {
                chain.push(sls.into());
            }
        }
    }

    /// Numbers the declarations of the first `count` IDs that have no `order` of their own.
    pub fn number(&mut self, count: usize, next: &mut u64) {
        for body in self.states.values_mut().take(count) {
            let Value::Map(body) = body else { continue };
            for (state, run) in body {
                if let Value::List(run) = run
                    && state.as_str().is_some_and(|state| !state.starts_with('_'))
                    && !run.iter().any(|argument| keyword(argument) == Some("order"))
                {
                    run.push(map! { "order" => *next }.into());
                    *next += 1;
                }
            }
        }
    }
}

fn read_extend(extend: Value, origin: Origin, errors: &mut Vec<String>) -> Option<Vec<(Value, Value)>> {
    let Value::Map(mut extend) = extend else {
        errors.push(format!("Extension value in SLS '{}' is not a dictionary", origin.sls));
        return None;
    };
    for (id, body) in &mut extend {
        let Value::Map(body) = body else {
            errors.push(format!("Extension name '{id}' in SLS '{}' is not a dictionary", origin.sls));
            continue;
        };
        stamp(body, origin);
        split_declarations(body, true);
    }
    Some(extend.into_iter().collect())
}

fn stamp(body: &mut Map, origin: Origin) {
    body.entry("__sls__".into()).or_insert_with(|| origin.sls.into());
    body.entry("__env__".into()).or_insert_with(|| origin.saltenv.into());
}

/// Turns `file.managed: [...]` into `file: [..., managed]`. Returns how many it left because the module came twice.
fn split_declarations(body: &mut Map, last_wins: bool) -> usize {
    let lists = body.iter().filter(|(_, run)| run.as_list().is_some()).filter_map(|(key, _)| key.as_str());
    let keys: Vec<String> = lists.filter(|key| !key.starts_with('_')).map(String::from).collect();
    let (mut seen, mut repeats) = (Vec::new(), 0);
    for key in &keys {
        match split_function(key) {
            None => seen.push(key.as_str()),
            Some((state, _)) if seen.contains(&state) && !last_wins => repeats += 1,
            Some((state, fun)) => {
                if let Some(Value::List(mut run)) = body.shift_remove(key.as_str()) {
                    run.push(fun.into());
                    body.insert(state.into(), run.into());
                }
                seen.push(state);
            }
        }
    }
    repeats
}

/// Whatever follows a second dot is dropped.
pub fn split_function(name: &str) -> Option<(&str, &str)> {
    let mut parts = name.split('.');
    parts.next().zip(parts.next())
}

pub fn is_internal(key: &Value) -> bool {
    key.as_str().is_some_and(|key| key.starts_with("__"))
}

/// A body's state modules, each with its function and arguments.
pub fn declarations(body: &Value) -> impl Iterator<Item = (&Value, &[Value])> {
    let states = body.as_map().into_iter().flatten().filter(|(state, _)| !is_internal(state));
    states.map(|(state, run)| (state, run.as_list().unwrap_or_default()))
}

pub fn first_entry(argument: &Value) -> Option<(&Value, &Value)> {
    argument.as_map()?.first()
}

/// The entry of a map that has no other.
pub fn only_entry(argument: &Value) -> Option<(&Value, &Value)> {
    argument.as_map().filter(|map| map.len() == 1)?.first()
}

pub fn keyword(argument: &Value) -> Option<&str> {
    first_entry(argument)?.0.as_str()
}

pub fn field<'a>(body: &'a Value, key: &str) -> &'a Value {
    body.get(key).unwrap_or(&Value::Null)
}
