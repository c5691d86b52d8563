//! A template's text, which counts towards the limit on memory.

use std::ops::Deref;
use std::rc::Rc;

use super::limits::Charge;

#[derive(Clone)]
pub struct Text(Rc<(String, Charge)>);

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.0
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        let charge = Charge::of(text.capacity() + 64);
        Self(Rc::new((text, charge)))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
