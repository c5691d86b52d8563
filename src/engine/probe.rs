//! What a state may reach while it checks: nothing that changes the host.

use super::{Ctx, Files, Notes};
use crate::base::secrets::Secrets;
use crate::base::{Map, Result, Value};
use crate::host::Observer;
use crate::render::Template;

pub struct Probe<'a>(&'a Ctx<'a>);

impl<'a> Probe<'a> {
    pub fn new(cx: &'a Ctx<'a>) -> Self {
        Self(cx)
    }

    pub fn host(&self) -> &Observer {
        self.0.host()
    }

    pub fn files(&self) -> &Files<'a> {
        &self.0.files
    }

    /// The environment of the SLS file that the state came from.
    pub fn saltenv(&self) -> String {
        self.0.saltenv()
    }

    /// The watched states that have changed, each as `module: id`.
    pub fn triggers(&self) -> Vec<String> {
        self.0.scope().triggers
    }

    pub fn offers_function(&self, name: &str) -> bool {
        self.0.offers_function(name)
    }

    pub fn state_function(&self) -> String {
        self.0.scope().function
    }

    /// Calls a function of the tree's `_serializers`; `None` if there is none.
    pub fn call_serializer(&self, name: &str, arguments: &[crate::base::job::Argument]) -> Result<Option<Value>> {
        Ok(self.0.call_if_defined(super::extensions::Kind::Serializers, name, arguments)?.map(|(result, _)| result))
    }

    /// Calls a function that is declared to change nothing, or the tree's of that name.
    pub fn call_reading(&self, name: &str, arguments: Vec<crate::base::job::Argument>) -> Result<Value> {
        match self.0.built_in_effect(name)? {
            super::Effect::Reads => self.0.call(name, arguments),
            _ => Err(crate::base::Error::withheld(name)),
        }
    }

    /// For a reviewed plan: a digest of what the state would write.
    pub fn intend(&self, digest: impl FnOnce() -> String) {
        let mut scope = self.0.scope();
        if scope.is_dry_run {
            scope.intentions.push(digest());
            self.0.set_scope(scope);
        }
    }

    pub fn state_id(&self) -> String {
        self.0.scope().id
    }

    /// The texts that `file.accumulated` has collected for a file: those meant for this state, or else all.
    pub fn accumulated(&self, file: &str) -> Vec<String> {
        let (id, run_data) = (self.0.scope().id, self.run_data());
        let mut all: Vec<_> = run_data.accumulators.get(file).into_iter().flat_map(|all| all.values()).collect();
        if all.iter().any(|it| it.readers.contains(id.as_str())) {
            all.retain(|it| it.readers.contains(id.as_str()));
        }
        all.iter().flat_map(|it| &it.texts).map(Value::to_string).collect()
    }

    pub fn run_data(&self) -> std::cell::RefMut<'a, super::RunData> {
        self.0.run_data.borrow_mut()
    }

    pub fn is_read_only(&self) -> bool {
        self.0.is_read_only()
    }

    /// See [`Ctx::withhold`].
    pub fn withhold(&self, what: &str) -> Result<()> {
        self.0.withhold(what)
    }

    /// For a request that changes nothing there either.
    pub fn ask_peer(&self, request: super::PeerRequest) -> Result<Value> {
        self.0.upstream.ask_peer(request)
    }

    /// See [`Ctx::note`].
    pub fn note_failure(&self, text: impl FnOnce() -> Option<String>) {
        self.0.note(Notes::OfFailures, text);
    }

    /// The same, for what only a dry run is to show.
    pub fn note_preview(&self, text: impl FnOnce() -> Option<String>) {
        self.0.note(Notes::All, || self.0.is_dry_run().then(text)?);
    }

    /// See [`Ctx::stream`].
    pub fn stream(&self) -> Option<crate::host::process::Show> {
        self.0.stream()
    }

    pub fn secrets(&self) -> &Secrets {
        &self.0.secrets
    }

    pub fn identity(&self) -> &super::Identity {
        self.0.identity
    }

    pub fn opts(&self) -> &Map {
        self.0.opts
    }

    pub fn grain(&self, path: &str, delimiter: &str) -> Result<Option<Value>> {
        self.0.grain(path, delimiter)
    }

    pub fn pillar(&self) -> Result<std::rc::Rc<Value>> {
        self.0.pillar()
    }

    /// A template may call any function, in a dry run too, as in Salt.
    pub fn render_text(&self, engine: &str, template: &Template) -> Result<String> {
        self.0.render_text(engine, template)
    }
}
