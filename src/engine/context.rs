//! What a running function may reach.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use super::extensions::Extensions;
use super::remote::{CallContext, Question};
use super::turns::Turns;
use super::{Files, Grains, Identity, JobPolicy, PillarRequest, Scope, Upstream, opts};
use crate::base::job::{Argument, Request};
use crate::base::secrets::Secrets;
use crate::base::{Error, Map, Result, Value};
use crate::host::Host;
use crate::render::{Python, Renderer, Template, World};

/// How deeply functions may call each other.
const MAX_DEPTH: u32 = 64;

pub struct Ctx<'a> {
    pub request: &'a Request,
    pub identity: &'a Identity,
    pub policy: &'a JobPolicy,
    /// The minion id.
    pub id: &'a str,
    /// Minion settings.
    pub opts: &'a Map,
    pub grains: &'a dyn Grains,
    pub upstream: &'a dyn Upstream,
    pub files: Files<'a>,
    pub run_data: RefCell<super::RunData>,
    pub extensions: Rc<Extensions>,
    /// The call of the running state function, until the controller is asked to compile for it.
    pub(super) to_delegate: RefCell<Option<(String, Vec<Argument>)>>,
    /// What must not show in anything that the job reports.
    pub secrets: Secrets,
    renderer: Renderer,
    opts_with_defaults: OnceCell<Map>,
    /// What a state function has added for templates, and the settings with that.
    template_opts: OnceCell<(Map, Map)>,
    saltenv: RefCell<String>,
    pillar: RefCell<Option<Rc<Value>>>,
    pillar_query: RefCell<PillarRequest>,
    host: Host,
    retcode: Cell<i32>,
    depth: Cell<u32>,
    scope: RefCell<Scope>,
    turns: Turns,
    /// While an undoable run goes on.
    pub(super) recorder: RefCell<Option<crate::host::journal::Recorder>>,
    pub(super) unmade: RefCell<Vec<super::scope::Unmade>>,
}

impl<'a> Ctx<'a> {
    pub fn new(
        request: &'a Request,
        identity: &'a Identity,
        grains: &'a dyn Grains,
        upstream: &'a dyn Upstream,
        host: Host,
    ) -> Self {
        let Identity { id, opts, policy, .. } = identity;
        Self {
            request,
            identity,
            policy,
            id,
            opts,
            grains,
            upstream,
            run_data: RefCell::default(),
            extensions: Rc::default(),
            files: Files::new(upstream, opts, grains),
            to_delegate: RefCell::default(),
            secrets: Secrets::default(),
            renderer: Renderer::default(),
            opts_with_defaults: OnceCell::new(),
            template_opts: OnceCell::new(),
            pillar: RefCell::default(),
            pillar_query: RefCell::new(PillarRequest { may_be_held: true, ..PillarRequest::default() }),
            saltenv: RefCell::new(opts.get("saltenv").and_then(Value::as_str).unwrap_or("base").into()),
            host,
            retcode: Cell::new(0),
            depth: Cell::new(0),
            scope: RefCell::new(Scope {
                is_dry_run: opts.get("test").is_some_and(Value::is_truthy),
                ..Scope::default()
            }),
            turns: Turns::default(),
            recorder: RefCell::default(),
            unmade: RefCell::default(),
        }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Calls any function by name. This is how a lower layer reaches a higher one. A name that comes from a user
    /// goes to [`Self::call_named`].
    pub fn call(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        if crate::IS_SMALL_THIN { self.call_built_in(name, arguments) } else { self.route(name, arguments) }
    }

    pub(super) fn nested(&self, call: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let depth = self.depth.get();
        if depth == MAX_DEPTH {
            return Err(Error::execution(format!("functions call each other more than {MAX_DEPTH} deep")));
        }
        self.depth.set(depth + 1);
        let result = call();
        self.depth.set(depth);
        result
    }

    pub fn call_context(&self) -> CallContext {
        CallContext {
            saltenv: self.saltenv(),
            pillar_query: self.pillar_query.borrow().clone(),
            template_opts: self.template_opts.get().map(|(added, _)| added.clone()),
            changed_pillar: self.renderer.changed_pillar(),
            depth: self.depth.get(),
            is_dry_run: self.is_dry_run(),
        }
    }

    /// Carries on where another context was.
    pub fn resume(&self, context: &CallContext) -> Result<()> {
        self.set_saltenv(&context.saltenv);
        self.override_pillar(context.pillar_query.clone());
        self.depth.set(context.depth);
        // The job itself goes by the settings.
        if context.depth > 0 {
            self.set_dry_run(context.is_dry_run);
        }
        self.resume_templates(context)
    }

    /// The same, for what only templates see.
    pub fn resume_templates(&self, context: &CallContext) -> Result<()> {
        context.template_opts.iter().for_each(|more| self.show_templates(more.clone()));
        context.changed_pillar.iter().try_for_each(|changed| self.renderer.change_pillar(self, changed.clone()))
    }

    /// The environment of `salt://` paths that name none: that of the running state, or else the job's.
    pub fn saltenv(&self) -> String {
        self.saltenv.borrow().clone()
    }

    /// Returns the one before.
    pub fn set_saltenv(&self, saltenv: &str) -> String {
        self.saltenv.replace(saltenv.into())
    }

    /// The host's pillar, a map. It is compiled on first use; what went wrong is under `_errors`.
    pub fn pillar(&self) -> Result<Rc<Value>> {
        if let Some(pillar) = &*self.pillar.borrow() {
            return Ok(pillar.clone());
        }
        let query = self.pillar_query.borrow().clone();
        let pillar = self.compile_pillar(query)?;
        Ok(self.pillar.borrow_mut().insert(pillar).clone())
    }

    pub(super) fn held_pillar(&self) -> Option<Rc<Value>> {
        self.pillar.borrow().clone()
    }

    /// A fresh pillar, which leaves the job's own as it is. The settings fill in what `query` leaves out.
    pub fn compile_pillar(&self, mut query: PillarRequest) -> Result<Rc<Value>> {
        let setting = |key: &str| self.opts.get(key).and_then(Value::as_str).map(str::to_owned);
        let follows_saltenv = self.opts.get("pillarenv_from_saltenv").is_some_and(Value::is_truthy);
        query.saltenv = query.saltenv.or_else(|| setting("saltenv"));
        query.pillarenv =
            query.pillarenv.or(query.saltenv.clone().filter(|_| follows_saltenv)).or_else(|| setting("pillarenv"));
        if self.policy.has_no_pillar && query.overrides.is_empty() && query.pillarenv.is_none() {
            return Ok(Rc::new(Map::new().into()));
        }
        query.grains = self.grains.all()?;
        let mut pillar = self.upstream.pillar(query)?;
        self.secrets.add_pillar(&mut pillar);
        Ok(Rc::new(pillar.into()))
    }

    /// From now on, the job's pillar is compiled afresh with `query`. Returns the query before.
    pub fn override_pillar(&self, query: PillarRequest) -> PillarRequest {
        self.pillar.take();
        self.pillar_query.replace(query)
    }

    /// Has the job's pillar compiled again when it is next asked for.
    pub fn forget_pillar(&self) {
        self.pillar.take();
        self.pillar_query.borrow_mut().may_be_held = false;
    }

    /// For the compiler of the pillar, whose templates see what it has so far.
    pub fn set_pillar(&self, pillar: Map) {
        self.pillar.replace(Some(Rc::new(pillar.into())));
    }

    pub fn render_text(&self, engine: &str, template: &Template) -> Result<String> {
        self.note_template(template.text.as_bytes());
        let state_id = self.scope.borrow().id.clone();
        self.files.traces().render(&state_id, template, || self.renderer.text(self, engine, template))
    }

    /// Adds to what templates see as `opts`. The job's first state function decides.
    pub fn show_templates(&self, more: Map) {
        let usual = || opts::with_defaults(self.id, self.opts).into_iter();
        self.template_opts.get_or_init(|| (more.clone(), usual().chain(more).collect()));
    }

    /// Renders an SLS file by its `#!` line, or else by the `renderer` setting.
    pub fn render_data(&self, template: &Template) -> Result<Value> {
        self.render_with(self.opts.get("renderer").and_then(Value::as_str).unwrap_or("jinja|yaml"), template)
    }

    /// The same, for a template whose variables anyone may have chosen.
    #[cfg(feature = "controller")]
    pub fn render_untrusted(&self, template: &Template) -> Result<Value> {
        self.renderer.with_placeholders(template.origin, || self.render_data(template))
    }

    pub fn render_with(&self, default_pipe: &str, template: &Template) -> Result<Value> {
        self.renderer.data(self, default_pipe, template)
    }

    /// What the running state has set for all that it does.
    pub fn scope(&self) -> Scope {
        self.scope.borrow().clone()
    }

    /// Returns the one before.
    pub fn set_scope(&self, scope: Scope) -> Scope {
        self.scope.replace(scope)
    }

    /// Lets parallel states go on during `wait`.
    pub fn while_waiting<T>(&self, wait: impl FnOnce() -> T + Send) -> T {
        let (saltenv, scope, retcode, depth) = (self.saltenv(), self.scope(), self.retcode(), self.depth.get());
        let own_umask = scope.outer_umask.map(|outer| self.host.set_umask(outer));
        let result = self.files.traces().suspended(|| self.turns.pass(wait));
        own_umask.map(|own| self.host.set_umask(own));
        self.saltenv.replace(saltenv);
        self.scope.replace(scope);
        self.retcode.set(retcode);
        self.depth.set(depth);
        result
    }

    /// Starts `work` on a thread that takes turns with this one, and returns once it ends or first waits.
    ///
    /// # Safety
    ///
    /// What `work` captures is used only by this job's threads, and never inside [`Self::while_waiting`].
    pub unsafe fn alongside<'scope>(
        &'scope self,
        threads: &'scope std::thread::Scope<'scope, '_>,
        work: impl FnOnce() + 'scope,
    ) -> Result<()> {
        let (scope, depth) = (self.scope(), self.depth.get());
        let work = move || {
            self.scope.replace(scope);
            self.depth.set(depth);
            work();
            self.extensions.end_thread();
        };
        // SAFETY: whoever can reach a `Ctx` has the turn, and the caller vouches for the captures.
        let begun = unsafe { self.turns.spawn(threads, Box::new(work)) }?;
        let _ = self.while_waiting(move || begun.recv());
        Ok(())
    }

    pub fn sleep(&self, span: std::time::Duration) -> Result<()> {
        let host = self.host;
        self.while_waiting(move || host.sleep(span))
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

    /// Fails the job, for a function that tells of a failure in its answer, as Salt's does.
    pub fn failing<T>(&self, answer: T) -> T {
        self.set_retcode(1);
        answer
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

impl World for Ctx<'_> {
    fn source(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        self.files.read(saltenv, path).inspect(|found| found.iter().for_each(|text| self.note_template(text)))
    }

    fn has_function(&self, name: &str) -> bool {
        self.offers_function(name)
    }

    fn call_function(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        self.call_named(name, arguments)
    }

    fn one_grain(&self, name: &str) -> Result<Option<Value>> {
        self.grains.get(name)
    }

    fn all_grains(&self) -> Result<Map> {
        self.grains.all()
    }

    fn whole_pillar(&self) -> Result<Rc<Value>> {
        self.pillar()
    }

    fn secrets(&self) -> Option<&Secrets> {
        Some(&self.secrets)
    }

    fn settings(&self) -> &Map {
        let usual = || self.opts_with_defaults.get_or_init(|| opts::with_defaults(self.id, self.opts));
        self.template_opts.get().map_or_else(usual, |(_, all)| all)
    }

    fn machine_filter(&self, name: &str, value: Value, positional: Vec<Value>, keywords: Map) -> Result<Value> {
        self.ask_host(Question::Filter { name: name.into(), value, positional, keywords })
    }

    fn machine_file(&self, path: &str) -> Result<Option<String>> {
        Ok(self.ask_host(Question::File { path: path.into() })?.as_str().map(Into::into))
    }

    fn set_in_machine_file(&self, is_inside: bool) {
        self.upstream.remote_host().into_iter().for_each(|host| host.set_running_its_code(is_inside));
    }

    fn python(&self) -> Option<&dyn Python> {
        Some(self)
    }

    fn gpg_settings(&self) -> &Map {
        self.upstream.remote_host().map_or_else(|| self.settings(), |host| host.master_settings())
    }
}
