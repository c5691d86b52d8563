//! Dicts. Those of the pillar, grains and settings take in only the keys that a template reads.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use indexmap::IndexMap;

use super::sequence::release;
use super::{Kind, Object};
use crate::base::{Map, Value};
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::limits::{self, Charge};

#[derive(Default)]
pub struct Dict {
    /// Whether Salt would hold an `OrderedDict`, whose keys the `yaml` filter does not sort.
    pub ordered: bool,
    entries: RefCell<IndexMap<Key, Object>>,
    /// While this is set, `entries` holds only what has been read.
    pending: RefCell<Option<Pending>>,
    charge: Charge,
}

#[derive(Clone)]
pub enum Pending {
    /// The map that these positions lead to.
    Shared(Rc<Value>, Vec<usize>),
    /// These two need the world, so the evaluator fills them before it lets anything else see them.
    Grains,
    Settings,
}

struct Key(Object);

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        fn scalar<H: Hasher>(object: &Object, state: &mut H) {
            match object {
                Object::Str(text) => (**text).hash(state),
                Object::Bytes(bytes) => bytes.hash(state),
                _ => object.as_float().map(|number| (number + 0.0).to_bits()).hash(state),
            }
        }
        match &self.0 {
            Object::Sequence(tuple) => tuple.iter().for_each(|item| scalar(&item, state)),
            other => scalar(other, state),
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(&other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

impl Object {
    /// Refuses what cannot be a dict's key.
    pub fn hashable(&self) -> Outcome<&Self> {
        fn check(object: &Object, depth: usize) -> Outcome<()> {
            match object.usable()? {
                Object::Sequence(tuple) if tuple.kind != Kind::List => {
                    let depth = limits::deeper(depth)?;
                    limits::step()?;
                    tuple.iter().try_for_each(|item| check(&item, depth))
                }
                Object::Sequence(_) | Object::Dict(_) => fail!("unhashable type: '{}'", object.type_name()),
                _ => Ok(()),
            }
        }
        check(self, 0).map(|()| self)
    }
}

fn map_at<'a>(root: &'a Value, path: &[usize]) -> Option<&'a Map> {
    path.iter().try_fold(root.as_map()?, |map, &index| map.get_index(index)?.1.as_map())
}

fn shared_child(root: &Rc<Value>, path: &[usize], index: usize, value: &Value) -> Object {
    match value {
        Value::Map(_) => Object::Dict(Dict::lazy(Pending::Shared(root.clone(), [path, &[index]].concat()))),
        _ => Object::from_value(value, true),
    }
}

impl Dict {
    pub fn new(ordered: bool) -> Rc<Self> {
        let mut dict = Self::default();
        dict.ordered = ordered;
        Rc::new(dict)
    }

    /// The keys must be hashable.
    pub fn of(ordered: bool, pairs: Vec<(Object, Object)>) -> Rc<Self> {
        let dict = Self::new(ordered);
        pairs.into_iter().for_each(|(key, value)| dict.put(key, value));
        dict
    }

    pub fn lazy(pending: Pending) -> Rc<Self> {
        let dict = Self::new(matches!(pending, Pending::Shared(..)));
        dict.pending.replace(Some(pending));
        dict
    }

    pub fn pending(&self) -> Option<Pending> {
        self.pending.borrow().clone()
    }

    /// Adds an entry without filling the dict first.
    pub fn put(&self, key: Object, value: Object) {
        let replaced = self.entries.borrow_mut().insert(Key(key), value);
        drop(replaced);
        self.charge.set((self.entries.borrow().len() + 2) * 3 * size_of::<Object>());
    }

    pub fn get(&self, key: &Object) -> Option<Object> {
        let key = Key(key.hashable().ok()?.clone());
        if let Some(value) = self.entries.borrow().get(&key) {
            return Some(value.clone());
        }
        let Some(Pending::Shared(root, path)) = self.pending() else { return None };
        let Some(name) = key.0.as_str() else {
            self.fill();
            return self.get(&key.0);
        };
        let (index, _, value) = map_at(&root, &path)?.get_full(name)?;
        let value = shared_child(&root, &path, index, value);
        self.put(key.0, value.clone());
        Some(value)
    }

    /// Ends the laziness. What has been read stays the same object, since it may have been changed.
    pub fn fill_from(&self, map: &Map, convert: &dyn Fn(usize, &Value) -> Object) {
        self.pending.take();
        let read = self.entries.take();
        for (index, (key, value)) in map.iter().enumerate() {
            let key = Key(Object::from_value(key, false));
            let value = read.get(&key).cloned().unwrap_or_else(|| convert(index, value));
            self.put(key.0, value);
        }
    }

    fn fill(&self) {
        if let Some(Pending::Shared(root, path)) = self.pending() {
            let empty = Map::new();
            let map = map_at(&root, &path).unwrap_or(&empty);
            self.fill_from(map, &|index, value| shared_child(&root, &path, index, value));
        }
    }

    /// Every test of a missing key pays for this, so a large dict has none.
    pub fn nearest_key(&self, typed: &str) -> Option<String> {
        use crate::base::text::nearest;
        const MOST_KEYS: usize = 100;
        match self.pending() {
            _ if typed.len() < 3 || self.len() > MOST_KEYS => None,
            Some(Pending::Shared(root, path)) => {
                nearest(typed, map_at(&root, &path)?.keys().filter_map(Value::as_str)).map(Into::into)
            }
            _ => nearest(typed, self.entries.borrow().keys().filter_map(|key| key.0.as_str())).map(Into::into),
        }
    }

    pub fn len(&self) -> usize {
        match self.pending() {
            Some(Pending::Shared(root, path)) => map_at(&root, &path).map_or(0, |map| map.len()),
            _ => self.entries.borrow().len(),
        }
    }

    pub fn pairs(&self) -> Vec<(Object, Object)> {
        self.fill();
        self.entries.borrow().iter().map(|(key, value)| (key.0.clone(), value.clone())).collect()
    }

    pub fn insert(&self, key: Object, value: Object) -> Outcome<()> {
        key.hashable()?;
        self.fill();
        self.put(key, value);
        limits::items_fit(self.len())
    }

    pub fn remove(&self, key: &Object) -> Outcome<Option<Object>> {
        self.fill();
        let key = Key(key.hashable()?.clone());
        Ok(self.entries.borrow_mut().shift_remove(&key))
    }

    pub fn pop(&self, last: bool) -> Option<(Object, Object)> {
        self.fill();
        let mut entries = self.entries.borrow_mut();
        (if last { entries.pop() } else { entries.shift_remove_index(0) }).map(|(key, value)| (key.0, value))
    }

    pub fn clear(&self) {
        self.pending.take();
        self.entries.take();
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        release(self.entries.take().into_values().collect());
    }
}
