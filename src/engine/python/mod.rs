//! Runs a tree's extensions for a job. Python starts when the first of them is needed.

mod callbacks;
mod functions;
mod grains;
mod render;
mod signature;
mod states;

use std::rc::Rc;

pub use functions::acts_unasked;
pub use grains::PythonGrains;
pub use signature::Definition;

use super::extensions::{self, Extensions, Index, Interpreter, Kind, TreeExtensions};
use super::files::cache::lasting_cache_folder;
use super::{Ctx, registry};
use crate::base::{Cause, Error, ErrorKind, Map, Result, Value, map};

impl Ctx<'_> {
    /// This job's extensions.
    pub fn index(&self) -> Rc<Index> {
        self.extensions.index.borrow_mut().get_or_insert_with(|| self.find_extensions().into()).clone()
    }

    /// The same, for work that natron's own functions cannot do. Over SSH this may take a round trip.
    pub fn whole_index(&self) -> Rc<Index> {
        let Extensions { received, .. } = &*self.extensions;
        let is_due = self.identity.extensions == TreeExtensions::OnRequest && !self.extensions.is_running();
        if let Some(controller) = self.upstream.controller().filter(|_| is_due && received.borrow().files.is_empty()) {
            let index = self.files.traces().explain().and_then(|()| controller.extensions());
            received.replace(index.unwrap_or_else(|error| Index { files: Vec::new(), fault: Some(error) }));
            if *received.borrow() != Index::default() {
                self.extensions.reload();
            }
        }
        self.index()
    }

    fn find_extensions(&self) -> Index {
        let (mut tree, synced) = match &self.identity.extensions {
            TreeExtensions::OnRequest => (self.extensions.received.borrow().clone(), None),
            TreeExtensions::Listed(index) => (index.clone(), None),
            TreeExtensions::Synced => (Index::default(), lasting_cache_folder(self.opts).ok()),
            TreeExtensions::Served => (self.upstream.extensions(&registry::tree_needs(self.request, self.opts)), None),
        };
        tree.files.retain(|file| file.kind.admits(&file.path, self.opts));
        let synced = synced.map(|cache| extensions::synced_folder(&cache));
        let mut index = extensions::in_folders(self.own_settings(), tree, synced.as_deref());
        if self.upstream.remote_host().is_some() {
            // The master's own folders are not the host's.
            let is_for_hosts = |kind| matches!(kind, Kind::Modules | Kind::States | Kind::Grains);
            index.files.retain(|file| !file.saltenv.is_empty() || !is_for_hosts(file.kind));
        }
        index
    }

    /// The machine that Python would run on, as messages name it.
    fn machine(&self) -> &str {
        match self.upstream.remote_host() {
            Some(_) => "the controller",
            None if self.policy.is_on_master => "the master",
            None => self.id,
        }
    }

    /// Has the shim call one of its functions. `subject` is what messages say that it is for.
    pub fn python(&self, subject: &str, function: &str, arguments: Map) -> Result<Value> {
        if self.policy.read_only {
            self.withhold(subject)?;
        }
        self.whole_index();
        let interpreter = self.interpreter().map_err(|error| error.at(subject))?;
        let (generation, scope) = (Some(self.extensions.generation.get()), self.scope());
        // Modules that are running cannot be loaded anew.
        let is_due = interpreter.depth.get() == 0 && interpreter.generation.replace(generation) != generation;
        let request = map! {
            "do" => function, "with" => arguments, "reload" => is_due, "test" => scope.is_dry_run,
            "umask" => scope.outer_umask.map(|_| self.host().umask()), "machine" => self.machine(),
            "log_level" => log::max_level().as_str(),
        };
        interpreter.depth.set(interpreter.depth.get() + 1);
        let reply = self.converse(&interpreter, request);
        interpreter.depth.set(interpreter.depth.get() - 1);
        // The next request gets a new one.
        let mut reply = reply.inspect_err(|_| self.extensions.end_thread()).map_err(|error| error.at(subject))?;
        match reply.swap_remove("error") {
            Some(error) => Err(error_of(&error)),
            None => Ok(reply.swap_remove("value").unwrap_or_default()),
        }
    }

    /// At the end of a job, while Python can still ask the engine.
    pub fn disconnect_device(&self) {
        if self.policy.proxy_type.is_some() && !self.extensions.interpreters.borrow().is_empty() {
            self.python("the proxy", "proxy.disconnect", Map::new())
                .map(drop)
                .unwrap_or_else(|error| log::warn!("{error}"));
        }
    }

    fn interpreter(&self) -> Result<Rc<Interpreter>> {
        let thread = std::thread::current().id();
        if let Some(running) = self.extensions.interpreters.borrow().get(&thread) {
            return Ok(running.clone());
        }
        let python = extensions::find_python(self.own_settings(), self.machine())?;
        log::debug!("starting {}", python.display());
        let started = Rc::new(Interpreter::start(python, self.scope().outer_umask)?);
        self.extensions.interpreters.borrow_mut().insert(thread, started.clone());
        Ok(started)
    }

    /// Answers Python's questions until it replies. An error means that it can no longer be talked to.
    fn converse(&self, interpreter: &Interpreter, request: Map) -> Result<Map> {
        let mut outgoing = Some(request);
        loop {
            let message = outgoing.take().map(|message| self.with_news(interpreter, message));
            let incoming = {
                let peer = &mut *interpreter.peer.borrow_mut();
                self.while_waiting(|| Interpreter::exchange(peer, message))?
            };
            if let Some((level, text)) = incoming.get("log").zip(incoming.get("text")) {
                match level.to_string().parse() {
                    Ok(level) => log::log!(level, "{text}"),
                    Err(_) => self.upstream.printed(&self.secrets.masker().text(text.to_string())),
                }
                continue;
            }
            self.set_retcode(incoming.get("retcode").and_then(Value::as_int).unwrap_or(1));
            for (name, value) in incoming.get("variables").and_then(Value::as_map).into_iter().flatten() {
                self.host().set_variable(&name.to_string(), value.as_str())?;
            }
            let Value::Map(message) = incoming else { return Err(Error::protocol("Python's message is not a map")) };
            if !message.contains_key("ask") {
                return Ok(message);
            }
            outgoing = Some(callbacks::answer(self, interpreter, message));
        }
    }

    /// Adds what has changed in the job since Python last heard.
    fn with_news(&self, interpreter: &Interpreter, message: Map) -> Map {
        let is_held = |sent: &Rc<Value>| self.held_pillar().is_some_and(|held| Rc::ptr_eq(sent, &held));
        let has_new_pillar = interpreter.pillar.borrow_mut().take_if(|sent| !is_held(sent)).is_some();
        let mut message = message.with("retcode", self.retcode().into()).with("has_new_pillar", has_new_pillar.into());
        let environment = self.host().environment();
        if environment != *interpreter.environment.borrow() {
            let bytes = |text: &std::ffi::OsString| Value::Bytes(text.as_encoded_bytes().into());
            let variables: Map = environment.iter().map(|(name, value)| (bytes(name), bytes(value))).collect();
            message.insert("environment".into(), variables.into());
            interpreter.environment.replace(environment);
        }
        message
    }
}

fn error_of(described: &Value) -> Error {
    let text = |key| described.get(key).and_then(Value::as_str);
    let kind = text("kind").and_then(ErrorKind::from_name).unwrap_or(ErrorKind::Execution);
    let mut error = Error::new(kind, text("message").unwrap_or_default());
    error.hint = text("hint").map(Into::into);
    error.cause = described.get("is_wrong_call").map(|_| Cause::WrongArguments);
    error
}
