//! Facts about the host, each group of them gathered on first use.

use crate::engine::{Grains, Identity};
use crate::value::{Error, Map, Result, Value};

pub struct HostGrains<'a>(&'a Identity);

impl<'a> HostGrains<'a> {
    pub fn new(identity: &'a Identity) -> Self {
        Self(identity)
    }
}

impl Grains for HostGrains<'_> {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.0.grains.get(name).cloned())
    }

    fn all(&self) -> Result<Map> {
        Ok(self.0.grains.clone())
    }

    fn store(&self, _: &[(Value, Option<Value>)]) -> Result<()> {
        Err(Error::unsupported("grains cannot be stored"))
    }
}
