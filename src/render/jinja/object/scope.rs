//! Variables.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::render::jinja::limits::Charge;
use crate::render::jinja::object::Object;
use crate::render::jinja::syntax::tree::Name;

pub struct Scope {
    /// Each with whether an importer may see it.
    variables: RefCell<BTreeMap<Name, (Object, bool)>>,
    outer: Option<Rc<Scope>>,
    charge: Charge,
}

impl Scope {
    pub fn within(outer: Option<Rc<Self>>) -> Rc<Self> {
        Rc::new(Self { variables: RefCell::default(), outer, charge: Charge::default() })
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref())
    }

    pub fn get(&self, name: &str) -> Option<Object> {
        self.chain().find_map(|scope| Some(scope.variables.borrow().get(name)?.0.clone()))
    }

    pub fn exported(&self, name: &str) -> Option<Object> {
        let (value, is_exported) = self.variables.borrow().get(name)?.clone();
        (is_exported && !name.starts_with('_')).then_some(value)
    }

    pub fn set(&self, name: Name, value: Object) {
        self.bind(name, value, true);
    }

    pub fn bind(&self, name: Name, value: Object, is_exported: bool) {
        self.variables.borrow_mut().insert(name, (value, is_exported));
        self.charge.set((self.variables.borrow().len() + 11) * 2 * size_of::<Object>());
    }

    /// All that can be seen from here, as it is now.
    pub fn snapshot(&self) -> Rc<Self> {
        let copy = Self::within(None);
        for scope in Vec::from_iter(self.chain()).into_iter().rev() {
            scope.variables.borrow().iter().for_each(|(name, (value, _))| copy.set(name.clone(), value.clone()));
        }
        copy
    }

    pub fn names(&self) -> Vec<Name> {
        self.snapshot().variables.borrow().keys().cloned().collect()
    }

    /// A list drops its items without recursion, which a chain of macros and their scopes needs too.
    pub fn clear(&self) {
        let values = self.variables.take().into_values().map(|(value, _)| value);
        let things: Vec<_> = values.filter(|value| value.thing().is_some()).collect();
        if !things.is_empty() {
            drop(Object::list(things));
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.clear();
    }
}
