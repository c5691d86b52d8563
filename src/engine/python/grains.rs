//! A tree's `_grains`.

use std::rc::Rc;

use crate::base::job::Request;
use crate::base::{Map, Result, Value, map};
use crate::engine::extensions::{Extension, Extensions, Kind, find_python};
use crate::engine::grains::{CustomGrains, HostGrains};
use crate::engine::{Ctx, Identity, Upstream};
use crate::host::Host;

/// They are gathered in a context of their own, which has only the other grains, and shares the job's Python.
pub struct PythonGrains<'a> {
    pub request: &'a Request,
    pub identity: &'a Identity,
    pub upstream: &'a dyn Upstream,
    pub extensions: Rc<Extensions>,
    pub host: Host,
}

impl PythonGrains<'_> {
    fn with_context<T>(&self, work: impl FnOnce(&Ctx) -> T) -> T {
        let grains = HostGrains::new(self.identity);
        let mut cx = Ctx::new(self.request, self.identity, &grains, self.upstream, self.host);
        cx.extensions = self.extensions.clone();
        work(&cx)
    }
}

impl CustomGrains for PythonGrains<'_> {
    fn may_replace(&self, name: Option<&str>) -> bool {
        let known = self.extensions.index.borrow().clone();
        let index = known.unwrap_or_else(|| self.with_context(|cx| cx.index()));
        // A host without Python must still know its system, or it could not install one.
        let has_python = || find_python(&self.identity.opts, "").is_ok();
        let may_set = |file: &Extension, name| file.may_define(name) || (file.computes_names && has_python());
        index.modules(Kind::Grains, "").any(|file| name.is_none_or(|name| may_set(file, name)))
    }

    fn gather(&self) -> Result<Vec<Map>> {
        self.with_context(|cx| {
            let found = cx.python(&cx.subject(Kind::Grains, ""), "calls.gather_grains", map! { "machine" => cx.id })?;
            Ok(found.as_list().unwrap_or_default().iter().filter_map(Value::as_map).cloned().collect())
        })
    }
}
