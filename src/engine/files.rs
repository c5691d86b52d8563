//! A job's view of `salt://` files.

use std::rc::Rc;

use super::Upstream;
use crate::value::Result;

pub struct Files<'a> {
    upstream: &'a dyn Upstream,
}

impl<'a> Files<'a> {
    pub fn new(upstream: &'a dyn Upstream) -> Self {
        Self { upstream }
    }

    /// A whole file, for those that are rendered; `None` if there is none.
    pub fn read(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        let mut bytes = Vec::new();
        Ok(self.upstream.fetch(saltenv, path, &mut bytes)?.then(|| bytes.into()))
    }
}
