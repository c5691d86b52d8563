//! Decides what one host may have of the state tree: what its job names, as the controller itself works that out.
//! A host is believed about its grains and about what its own functions return, and about nothing else.

mod calls;
mod context;
mod extensions;
mod named;
mod replay;
mod sources;

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use calls::{Calls, Step};
pub use context::host_being_served;
use named::Named;
pub use sources::Sources;

use crate::base::job::{Argument, Request};
use crate::base::secrets::Secrets;
use crate::base::{Error, Map, Result, Value};
use crate::engine::extensions::{Index, Kind, TreeExtensions};
use crate::engine::fileserver::{Allowed, Bundle, Need, Packer, Wanted};
use crate::engine::remote::{CallContext, Placement};
use crate::engine::runtime::{self, LocalFiles};
use crate::engine::{Identity, PillarRequest, notes};

/// One for each pillar that nested state runs ask for.
const PILLARS_KEPT: usize = 8;

pub struct Access {
    sources: Arc<Sources>,
    /// From the roster.
    identity: Arc<Identity>,
    packer: Packer,
    known: Mutex<Known>,
    /// Those that the controller met on the host's behalf. The host is told only of the ones in what it is sent.
    pub secrets: Secrets,
}

#[derive(Default)]
struct Known {
    job: Option<Request>,
    files: Allowed,
    calls: Vec<AllowedCall>,
    /// The states that render templates, by id. Functions that do are under the empty id.
    templated: HashMap<String, Vec<Arc<Named>>>,
    /// Files that templates are about to read, by environment. They go out with the next answer.
    expected: HashMap<String, Vec<String>>,
    /// How many times the host's templates have had to be followed.
    explanations: usize,
    /// What the host was sent last for each request, less its grains.
    pillars: Vec<(PillarRequest, Map)>,
}

/// A call that the host may have the controller run.
#[derive(Clone, PartialEq)]
struct AllowedCall {
    function: String,
    arguments: Vec<Argument>,
    context: Arc<CallContext>,
}

impl Access {
    pub fn new(sources: Arc<Sources>, identity: Arc<Identity>) -> Self {
        let packer = Packer::new(sources.files.clone(), sources.files.withheld_from(&identity.id, &identity.grains));
        let mut known = Known::default();
        sources.extra_filerefs.iter().for_each(|entry| named::allow_extra(entry, &mut known.files));
        if !extensions::are_on_request(&identity) {
            extensions::allow_sources(&identity, &mut known.files);
        }
        Self { sources, identity, packer, known: known.into(), secrets: Secrets::default() }
    }

    /// Allows what the job's own arguments name.
    pub fn begin(&self, job: &Request) {
        let context = CallContext { saltenv: self.configured_saltenv().into(), ..CallContext::default() };
        self.allow_call(&job.function, &job.arguments, &context.into());
        self.known().job = Some(job.clone());
    }

    /// The host's own, in which the tree's extensions may not yet be named.
    pub fn identity_for_host(&self) -> Identity {
        let mut identity = Identity::clone(&self.identity);
        if extensions::are_on_request(&identity) {
            identity.extensions = TreeExtensions::OnRequest;
        }
        identity
    }

    /// Those that the host may have so far.
    pub fn extensions(&self) -> Index {
        extensions::allowed(&self.identity, &self.known().files)
    }

    pub fn gather(&self, mut wanted: Wanted) -> Result<Bundle> {
        let mut known = self.known();
        wanted.contents_soon.extend(known.expected.remove(&wanted.saltenv).unwrap_or_default());
        self.packer.answer_ahead(&wanted, &known.files)
    }

    pub fn open(&self, saltenv: &str, path: &str) -> Result<Option<File>> {
        self.known().files.require_file(saltenv, path)?;
        self.packer.open(saltenv, path)
    }

    /// For the user, once the host has given its last word.
    pub fn suggest_sources(&self, reports: &mut Map) {
        let whole = Need::Listing { folder: String::new() };
        notes::suggest_sources(reports, &mut |saltenv| self.packer.answer(saltenv, &whole).ok()?.listing);
    }

    /// Compiles it anew.
    pub fn pillar(&self, mut request: PillarRequest) -> Map {
        let key = pillar_key(&request);
        request.grains.extend(self.identity.grains.clone());
        let files = LocalFiles::new(self.sources.files.clone(), &self.identity);
        let pillar = runtime::compile_pillar(&self.sources.pillar, &self.identity.id, request, &files);
        let pillars = &mut self.known().pillars;
        pillars.retain(|(other, _)| *other != key);
        pillars.truncate(PILLARS_KEPT - 1);
        pillars.insert(0, (key, pillar.clone()));
        pillar
    }

    fn sent_pillar(&self, request: &PillarRequest) -> Option<Map> {
        let key = pillar_key(request);
        self.known().pillars.iter().find(|(other, _)| *other == key).map(|(_, pillar)| pillar.clone())
    }

    fn allow_call(&self, function: &str, arguments: &[Argument], context: &Arc<CallContext>) {
        if Placement::of(function, arguments).is_delegated() {
            let call = AllowedCall { function: function.into(), arguments: arguments.into(), context: context.clone() };
            let mut known = self.known();
            known.calls.retain(|other| *other != call);
            known.calls.push(call);
            // Its other arguments are the controller's to read, and what they come to is allowed then.
            let extra = arguments.iter().filter(|given| given.name.as_deref() == Some("extra_filerefs"));
            let entries = extra.flat_map(|given| named::entries(&given.value));
            return entries.for_each(|entry| named::allow_extra(&entry, &mut known.files));
        }
        let template = arguments.iter().find(|given| given.name.as_deref() == Some("template"));
        if extensions::may_start_python(function, template.map(|given| &given.value)) {
            extensions::allow_sources(&self.identity, &mut self.known().files);
        }
        extensions::allow_named_by(&self.identity, Kind::Modules, function, &context.saltenv, &mut self.known().files);
        self.allow("", Named::of_call(function, arguments, self.configured_saltenv(), context));
    }

    fn allow(&self, state_id: &str, named: Named) {
        let mut known = self.known();
        named.allow(&mut known.files);
        if named.is_templated {
            let all = known.templated.entry(state_id.into()).or_default();
            // Each replay comes upon the same calls again.
            if !state_id.is_empty() || !all.iter().any(|other| **other == named) {
                all.push(named.into());
            }
        }
    }

    fn allowed_context(&self, function: &str, arguments: &[Argument]) -> Result<Arc<CallContext>> {
        let is_meant = |call: &&AllowedCall| {
            let is_same = |(allowed, given): (&Argument, &Argument)| {
                allowed.name == given.name && allowed.spelling == given.spelling && fits(&allowed.value, &given.value)
            };
            call.function == function
                && call.arguments.len() == arguments.len()
                && call.arguments.iter().zip(arguments).all(is_same)
        };
        self.known().calls.iter().rfind(is_meant).map(|call| call.context.clone()).ok_or_else(|| {
            Error::execution(format!("{function} reads the state tree, and the job does not call it in this way"))
                .hint("call it from a file in file_roots, where the controller can see its arguments")
        })
    }

    fn configured_saltenv(&self) -> &str {
        self.identity.opts.get("saltenv").and_then(Value::as_str).unwrap_or("base")
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn pillar_key(request: &PillarRequest) -> PillarRequest {
    let PillarRequest { saltenv, pillarenv, overrides, .. } = request;
    let (saltenv, pillarenv, overrides) = (saltenv.clone(), pillarenv.clone(), overrides.clone());
    PillarRequest { saltenv, pillarenv, overrides, ..PillarRequest::default() }
}

fn is_slot(text: &str) -> bool {
    text.starts_with("__slot__:")
}

/// Whether they are equal, but for slots, which the host fills.
fn fits(allowed: &Value, given: &Value) -> bool {
    match (allowed, given) {
        (Value::Str(text), _) if is_slot(text) => true,
        (Value::List(allowed), Value::List(given)) => {
            allowed.len() == given.len() && allowed.iter().zip(given).all(|(allowed, given)| fits(allowed, given))
        }
        (Value::Map(allowed), Value::Map(given)) => {
            allowed.len() == given.len()
                && allowed.iter().all(|(key, allowed)| given.get(key).is_some_and(|given| fits(allowed, given)))
        }
        _ => allowed == given,
    }
}
