//! The mine: values that hosts publish for each other.

use crate::engine::{Ctx, Entry, Function, Identity, Keywords, Lacking, MineRequest, OneOrMany, Rest, args};
use crate::job::Argument;
use crate::target::{self, Kind, KnownGrains, Target};
use crate::value::{Error, ErrorKind, Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Get>(),
    Entry::of::<Update>(),
    Entry::of::<Send>(),
    Entry::of::<Delete>(),
    Entry::of::<Flush>(),
    Entry::of::<Valid>(),
];

/// How Salt marks an entry that only some hosts may read.
const ACL_MARK: &str = "__saltmine_acl__";
const ACL_DATA: &str = "__data__";
/// Stands for a value that read-only mode kept from being gathered.
const WITHHELD: &str = "__withheld__";
/// A setting: a function that the user typed, and that is run even if `mine_functions` lacks it.
pub const TYPED_FUNCTION: &str = "mine_typed_function";

args! {
    /// Return what other hosts publish under a name of their `mine_functions`, by host.
    pub struct Get as "mine.get", Reads {
        /// Which hosts.
        tgt: Value,
        /// The name. Several, in a list or between commas, give an answer under each.
        fun: OneOrMany<String>,
        /// The kind of target: `glob`, `pcre`, `list`, `grain`, `grain_pcre`, `compound` and so on.
        tgt_type: String = "glob",
        /// Leave this host out.
        exclude_minion: bool = false,
        /// Over SSH, fail if a host that the target may mean gives no value. Otherwise that is a warning.
        require_all: bool = false,
        _roster: Lacking = "flat",
        /// Over SSH, ask the roster's hosts.
        ssh_minions: bool = true,
        /// Over SSH, ask a master's minions too. It is not supported.
        regular_minions: bool = false,
    }

    /// Run the `mine_functions` of the configuration and the pillar, and publish their values.
    pub struct Update as "mine.update", Reads {
        /// Drop what was published before.
        clear: bool = false,
        /// Run these instead.
        mine_functions: Option<Value> = None,
    }

    /// Run a function and publish its value. Over SSH it lasts for the run.
    pub struct Send as "mine.send" {
        /// The name to publish it under; also the function, unless `mine_function=` names one.
        name: String,
        /// The function's arguments.
        args: Rest<Value>,
        /// Its keywords, and `mine_function`, `allow_tgt` and `allow_tgt_type`.
        kwargs: Keywords,
    }

    /// Withdraw one of this host's values.
    pub struct Delete as "mine.delete" {
        /// Its name.
        fun: String,
    }

    /// Withdraw all of this host's values.
    pub struct Flush as "mine.flush" {}

    /// List the `mine_functions` that can be run.
    pub struct Valid as "mine.valid", Reads {}
}

impl Function for Get {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        if self.regular_minions {
            return Err(Error::unsupported("natron does not support regular_minions"));
        }
        let names: Vec<_> = self.fun.0.iter().flat_map(|names| names.split(',')).map(str::trim).collect();
        let mut all = Map::new();
        for name in names.iter().filter(|_| self.ssh_minions) {
            let (target, target_type) = (self.tgt.clone(), self.tgt_type.clone());
            let mut answer = cx.upstream.mine(MineRequest::Get { target, target_type, function: (*name).into() })?;
            if self.exclude_minion {
                answer.values.shift_remove(cx.id);
                answer.missing.shift_remove(cx.id);
            }
            // To go on without the value would render other states than a real run does.
            if answer.values.values().any(|value| value.as_str() == Some(WITHHELD)) {
                cx.withhold(&format!("the mine function '{name}'"))?;
            }
            if !answer.missing.is_empty() {
                let hosts: Vec<_> = answer.missing.iter().map(|(id, why)| format!("{id} ({why})")).collect();
                let message = format!("the mine has no '{name}' from {}", hosts.join(", "));
                if self.require_all {
                    return Err(Error::execution(message));
                }
                log::warn!("{message}; with require_all=True that is an error");
            }
            if names.len() == 1 {
                return Ok(answer.values);
            }
            if !answer.values.is_empty() {
                all.insert((*name).into(), answer.values.into());
            }
        }
        Ok(all)
    }
}

/// One entry of `mine_functions`.
struct Call {
    function: String,
    arguments: Vec<Argument>,
    acl: Map,
}

impl Call {
    /// `given` is a map of keywords, a list of arguments and one-key maps, or nothing.
    fn read(name: &str, given: &Value) -> Self {
        let items = given.as_list().unwrap_or(std::slice::from_ref(given));
        let mut arguments = Vec::new();
        for item in items {
            match item {
                Value::Map(keywords) if keywords.len() == 1 || given.as_map().is_some() => {
                    arguments.extend(keywords.iter().map(|(key, value)| argument(Some(key.to_string()), value)));
                }
                _ if given.as_list().is_some() => arguments.push(argument(None, item)),
                _ => {}
            }
        }
        Self::new(name, arguments)
    }

    fn new(name: &str, arguments: Vec<Argument>) -> Self {
        let mut call = Self { function: name.into(), arguments: Vec::new(), acl: Map::new() };
        for argument in arguments {
            match argument.name.as_deref() {
                Some("mine_function") => call.function = argument.value.to_string(),
                Some(key @ ("allow_tgt" | "allow_tgt_type")) => drop(call.acl.insert(key.into(), argument.value)),
                _ => call.arguments.push(argument),
            }
        }
        call
    }

    /// The entry to store. A function's status is not the job's.
    fn run(self, cx: &Ctx) -> Result<Value> {
        let retcode = cx.retcode();
        let value = cx.call(&self.function, self.arguments);
        cx.set_retcode(retcode);
        if !self.acl.get("allow_tgt").is_some_and(Value::is_truthy) {
            return value;
        }
        Ok(map! { ACL_DATA => value?, ACL_MARK => 1 }.into_iter().chain(self.acl).collect::<Map>().into())
    }
}

fn argument(name: Option<String>, value: &Value) -> Argument {
    Argument { name, value: value.clone(), spelling: None }
}

/// As in Salt's `config.merge`, the configuration wins over the pillar.
fn configured(cx: &Ctx) -> Result<Map> {
    let pillar = cx.pillar()?;
    let mut functions = Map::new();
    for given in [pillar.get("mine_functions"), cx.opts.get("mine_functions")].into_iter().flatten() {
        functions.extend(entries(given)?);
    }
    if let Some(name) = cx.opts.get(TYPED_FUNCTION) {
        functions.entry(name.clone()).or_default();
    }
    Ok(functions)
}

fn entries(given: &Value) -> Result<Map> {
    match given {
        Value::Map(functions) => Ok(functions.clone()),
        Value::List(names) => Ok(names.iter().map(|name| (name.clone(), Value::Null)).collect()),
        Value::Null => Ok(Map::new()),
        other => Err(Error::execution(format!("mine_functions must be a map, not {}", other.kind()))),
    }
}

impl Function for Update {
    type Output = Option<bool>;

    fn call(self, cx: &Ctx) -> Result<Option<bool>> {
        let functions =
            self.mine_functions.filter(Value::is_truthy).map_or_else(|| configured(cx), |given| entries(&given))?;
        if functions.is_empty() {
            return Ok(None);
        }
        let mut data = Map::new();
        for (name, given) in functions {
            match Call::read(&name.to_string(), &given).run(cx) {
                Ok(entry) => drop(data.insert(name, entry)),
                Err(error) if error.kind == ErrorKind::ReadOnly => drop(data.insert(name, WITHHELD.into())),
                Err(error) => log::error!("The mine function {name} failed: {error}"),
            }
        }
        cx.upstream.mine(MineRequest::Store { data, clear: self.clear }).map(|_| Some(true))
    }
}

impl Function for Send {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let call =
            Call::new(&self.name, self.args.0.iter().map(|value| argument(None, value)).chain(self.kwargs.0).collect());
        cx.require_function(&call.function)?;
        let entry = call.run(cx)?;
        cx.upstream.mine(MineRequest::Store { data: map! { self.name => entry }, clear: false }).map(|_| true)
    }
}

impl Function for Delete {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        cx.upstream.mine(MineRequest::Delete { function: self.fun }).map(|_| true)
    }
}

impl Function for Flush {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        cx.upstream.mine(MineRequest::Flush).map(|_| true)
    }
}

impl Function for Valid {
    type Output = Option<Map>;

    fn call(self, cx: &Ctx) -> Result<Option<Map>> {
        let mut functions = configured(cx)?;
        let is_configured = !functions.is_empty();
        functions.retain(|name, given| cx.registry.find(&Call::read(&name.to_string(), given).function).is_ok());
        Ok(is_configured.then_some(functions))
    }
}

/// Parses the target of `mine.get`, or of `allow_tgt`.
pub fn target(target: &Value, kind: &str, options: &target::Options) -> Result<Target> {
    let joined = |ids: &[Value]| ids.iter().map(Value::to_string).collect::<Vec<_>>().join(",");
    Target::parse(&target.as_list().map_or_else(|| target.to_string(), joined), Kind::from_name(kind)?, options)
}

/// Carries out a request on one host's entries.
pub fn change(entries: &mut Map, request: MineRequest) {
    match request {
        MineRequest::Get { .. } => {}
        MineRequest::Store { data, clear: true } => *entries = data,
        MineRequest::Store { data, .. } => entries.extend(data),
        MineRequest::Delete { function } => drop(entries.shift_remove(&*function)),
        MineRequest::Flush => entries.clear(),
    }
}

/// An entry of the mine.
pub struct Stored<'a>(pub &'a Value);

impl<'a> Stored<'a> {
    /// Its value, unless its `allow_tgt` leaves `reader` out.
    pub fn open_to(&self, reader: &Identity, options: &target::Options) -> Option<&'a Value> {
        let grains = KnownGrains { values: &reader.grains, complete: false };
        self.open_if(options, |allowed| allowed.matches(&reader.id, &grains) == Ok(Some(true)))
    }

    /// Its value, if it has no `allow_tgt` or one that `admits` the reader.
    pub fn open_if(&self, options: &target::Options, admits: impl Fn(&Target) -> bool) -> Option<&'a Value> {
        if self.0.get(ACL_MARK).is_none() {
            return Some(self.0);
        }
        let kind = self.0.get("allow_tgt_type").and_then(Value::as_str).unwrap_or("glob");
        let allowed = target(self.0.get("allow_tgt")?, kind, options).ok()?;
        self.0.get(ACL_DATA).filter(|_| admits(&allowed))
    }
}
