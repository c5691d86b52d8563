//! What a running function may reach.

use std::cell::Cell;

use super::{Bound, Grains, Identity, Registry, Upstream};
use crate::host::Host;
use crate::job::{Argument, Request};
use crate::value::{Error, Map, Result, Value};

/// How deeply functions may call each other.
const MAX_DEPTH: u32 = 64;

pub struct Ctx<'a> {
    pub request: &'a Request,
    /// The minion id.
    pub id: &'a str,
    /// Minion settings.
    pub opts: &'a Map,
    pub grains: &'a dyn Grains,
    pub upstream: &'a dyn Upstream,
    pub registry: Registry,
    host: Host,
    retcode: Cell<i32>,
    depth: Cell<u32>,
}

impl<'a> Ctx<'a> {
    pub fn new(
        request: &'a Request,
        Identity { id, opts, .. }: &'a Identity,
        grains: &'a dyn Grains,
        upstream: &'a dyn Upstream,
        registry: Registry,
    ) -> Self {
        let host = Host { max_output: opts.get("max_output").and_then(Value::as_int) };
        Self { request, id, opts, grains, upstream, registry, host, retcode: Cell::new(0), depth: Cell::new(0) }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Calls any function by name. This is how a lower layer reaches a higher one.
    pub fn call(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        let entry = self.registry.find(name)?;
        let mut bound = Bound::new(name, &entry.signature, arguments)?;
        let depth = self.depth.get();
        if depth == MAX_DEPTH {
            return Err(Error::execution(format!("functions call each other more than {MAX_DEPTH} deep")));
        }
        self.depth.set(depth + 1);
        let result = (entry.run)(&mut bound, self);
        self.depth.set(depth);
        result
    }

    /// Whether the job named the running function itself. Some of Salt's defaults depend on that.
    pub fn is_called_directly(&self) -> bool {
        self.depth.get() == 1
    }

    /// The job's status so far.
    pub fn retcode(&self) -> i32 {
        self.retcode.get()
    }

    pub fn set_retcode(&self, retcode: i32) {
        self.retcode.set(retcode);
    }

    /// A grain, or a part of one such as `ip4_interfaces:eth0:0`. Only that grain is gathered.
    pub fn grain(&self, path: &str, delimiter: &str) -> Result<Option<Value>> {
        if delimiter.is_empty() {
            return Err(Error::invocation("the delimiter cannot be empty"));
        }
        let Some((name, below)) = path.split_once(delimiter) else { return self.grains.get(path) };
        Ok(self.grains.get(name)?.and_then(|grain| grain.traverse(below, delimiter).cloned()))
    }
}
