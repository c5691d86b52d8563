//! Lists, tuples and their kin; indexes and slices.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Object;
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::limits::{self, Charge};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    List,
    Tuple,
    /// The pair that `groupby` gives.
    Group,
    Range,
    Keys,
    Values,
    Items,
    /// What `map` and `select` give: always true, and empty once it has been looped over.
    Generator,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Tuple | Self::Group => "tuple",
            Self::Range => "range",
            Self::Keys => "dict_keys",
            Self::Values => "dict_values",
            Self::Items => "dict_items",
            Self::Generator => "generator",
        }
    }

    pub fn has_indexes(self) -> bool {
        matches!(self, Self::List | Self::Tuple | Self::Group | Self::Range)
    }
}

pub struct Sequence {
    pub kind: Kind,
    items: RefCell<Vec<Object>>,
    charge: Charge,
}

impl Sequence {
    pub fn new(kind: Kind, items: Vec<Object>) -> Rc<Self> {
        Rc::new(Self { kind, charge: Charge::of(weight(items.len())), items: RefCell::new(items) })
    }

    pub fn len(&self) -> usize {
        self.items.borrow().len()
    }

    pub fn get(&self, index: usize) -> Option<Object> {
        self.items.borrow().get(index).cloned()
    }

    /// Holds no borrow between items, so the list may change meanwhile.
    pub fn iter(&self) -> impl Iterator<Item = Object> {
        (0..).map_while(|index| self.get(index))
    }

    pub fn to_vec(&self) -> Vec<Object> {
        self.items.borrow().clone()
    }

    /// `change` must not look at any other object, which might hold this one.
    pub fn change<T>(&self, change: impl FnOnce(&mut Vec<Object>) -> T) -> T {
        let result = change(&mut self.items.borrow_mut());
        self.charge.set(weight(self.len()));
        result
    }
}

fn weight(items: usize) -> usize {
    (items + 3) * size_of::<Object>()
}

impl Drop for Sequence {
    fn drop(&mut self) {
        release(self.items.take());
    }
}

/// Drops without recursion, since a loop can nest lists a million deep.
pub(super) fn release(mut objects: Vec<Object>) {
    thread_local! {
        static IS_RELEASING: Cell<bool> = const { Cell::new(false) };
        static WAITING: RefCell<Vec<Object>> = const { RefCell::new(Vec::new()) };
    }
    objects.retain(|object| matches!(object, Object::Sequence(_) | Object::Dict(_) | Object::Opaque(_)));
    if objects.is_empty() {
        return;
    }
    WAITING.with_borrow_mut(|waiting| waiting.append(&mut objects));
    if !IS_RELEASING.replace(true) {
        while WAITING.with_borrow_mut(Vec::pop).is_some() {}
        IS_RELEASING.set(false);
    }
}

impl Object {
    /// This index as a position among `length` items; a negative one counts from the end.
    pub fn position(&self, length: usize) -> Option<usize> {
        let index = self.as_int()?;
        usize::try_from(if index < 0 { index + length as i128 } else { index }).ok().filter(|&index| index < length)
    }

    /// `self[key]`, for data.
    pub fn item(&self, key: &Self) -> Option<Self> {
        match self {
            Self::Dict(dict) => dict.get(key),
            Self::Sequence(sequence) if sequence.kind.has_indexes() => sequence.get(key.position(sequence.len())?),
            Self::Str(text) => Some(text.chars().nth(key.position(text.chars().count())?)?.to_string().into()),
            Self::Bytes(bytes) => Some(Self::Int(bytes[key.position(bytes.len())?].into())),
            _ => None,
        }
    }

    pub fn slice(&self, bounds: &[Self; 3]) -> Outcome<Self> {
        Ok(match self.defined()? {
            Self::Str(text) if text.is_ascii() => {
                String::from_iter(positions(bounds, text.len())?.map(|at| char::from(text.as_bytes()[at]))).into()
            }
            Self::Str(text) => {
                let characters: Vec<char> = text.chars().collect();
                String::from_iter(positions(bounds, characters.len())?.map(|at| characters[at])).into()
            }
            Self::Bytes(bytes) => {
                limits::items_fit(bytes.len())?;
                Self::Bytes(positions(bounds, bytes.len())?.map(|at| bytes[at]).collect())
            }
            Self::Sequence(sequence) if sequence.kind.has_indexes() => {
                let items = positions(bounds, sequence.len())?.filter_map(|at| sequence.get(at)).collect();
                Self::Sequence(Sequence::new(sequence.kind, items))
            }
            _ => fail!("'{}' object is not subscriptable", self.type_name()),
        })
    }
}

fn positions(bounds: &[Object; 3], length: usize) -> Outcome<impl Iterator<Item = usize> + use<>> {
    let bound = |index: usize| match bounds[index].defined()? {
        Object::None => Ok(None),
        bound if bound.as_int().is_some() => Ok(bound.as_int().map(|number| number.clamp(-1 << 40, 1 << 40) as i64)),
        _ => fail!("slice indices must be integers or None or have an __index__ method"),
    };
    let (length, step) = (length as i64, bound(2)?.unwrap_or(1));
    if step == 0 {
        fail!("slice step cannot be zero");
    }
    let (least, most) = if step < 0 { (-1, length - 1) } else { (0, length) };
    let place = |index: i64| (if index < 0 { index + length } else { index }).clamp(least, most);
    let (first, last) = if step < 0 { (most, least) } else { (least, most) };
    let (start, stop) = (bound(0)?.map_or(first, place), bound(1)?.map_or(last, place));
    let all = std::iter::successors(Some(start), move |at| Some(at + step));
    Ok(all.take_while(move |&at| if step < 0 { at > stop } else { at < stop }).map(|at| at as usize))
}
