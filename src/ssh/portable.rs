//! `#[serde(with = "portable")]`: the parts of a route that reach the keeper in another form.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub trait Portable: Sized {
    type Form: Serialize + DeserializeOwned;

    fn to_form(&self) -> Self::Form;
    fn from_form(form: Self::Form) -> Option<Self>;
}

pub fn serialize<T: Portable, S: Serializer>(field: &T, out: S) -> Result<S::Ok, S::Error> {
    field.to_form().serialize(out)
}

pub fn deserialize<'de, T: Portable, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    T::from_form(T::Form::deserialize(input)?).ok_or_else(|| D::Error::custom("an unknown name"))
}

/// The keeper has another working folder, and a path need not be UTF-8.
impl Portable for PathBuf {
    type Form = OsString;

    fn to_form(&self) -> OsString {
        std::path::absolute(self).unwrap_or_else(|_| self.clone()).into()
    }

    fn from_form(path: OsString) -> Option<Self> {
        Some(path.into())
    }
}

impl<T: Portable> Portable for Vec<T> {
    type Form = Vec<T::Form>;

    fn to_form(&self) -> Self::Form {
        self.iter().map(T::to_form).collect()
    }

    fn from_form(form: Self::Form) -> Option<Self> {
        form.into_iter().map(T::from_form).collect()
    }
}

impl<T: Portable> Portable for Option<T> {
    type Form = Option<T::Form>;

    fn to_form(&self) -> Self::Form {
        self.as_ref().map(T::to_form)
    }

    fn from_form(form: Self::Form) -> Option<Self> {
        form.map_or(Some(None), |form| T::from_form(form).map(Some))
    }
}
