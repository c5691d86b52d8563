//! The mine: values that hosts publish for each other.

use crate::base::job::Argument;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::mine::{ACL_DATA, ACL_MARK};
use crate::engine::{Ctx, Keywords, MineRequest, OneOrMany, Rest, Unsupported, functions};

/// Stands for a value that read-only mode kept from being gathered.
const WITHHELD: &str = "__withheld__";
functions! {
    /// Return what other hosts publish under a name of their `mine_functions`, by host.
    pub struct Get as "mine.get", Reads => get {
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
        _roster: Unsupported = "flat",
        /// Over SSH, ask the roster's hosts.
        ssh_minions: bool = true,
        /// Over SSH, ask a master's minions too. It is not supported.
        regular_minions: bool = false,
    }

    /// Run the `mine_functions` of the configuration and the pillar, and publish their values.
    pub struct Update as "mine.update", Reads => update {
        /// Drop what was published before.
        clear: bool = false,
        /// Run these instead.
        mine_functions: Option<Value> = None,
    }

    /// Run a function and publish its value. Over SSH it lasts for the run.
    pub struct Send as "mine.send" => send {
        /// The name to publish it under; also the function, unless `mine_function=` names one.
        name: String,
        /// The function's arguments.
        args: Rest<Value>,
        /// Its keywords, and `mine_function`, `allow_tgt` and `allow_tgt_type`.
        kwargs: Keywords,
    }

    /// Withdraw one of this host's values.
    pub struct Delete as "mine.delete" => delete {
        /// Its name.
        fun: String,
    }

    /// Withdraw all of this host's values.
    pub struct Flush as "mine.flush" => flush {}

    /// List the `mine_functions` that can be run.
    pub struct Valid as "mine.valid", Reads => valid {}
}

fn get(args: Get, cx: &Ctx) -> Result<Map> {
    if args.regular_minions {
        return Err(Error::unsupported("natron does not support regular_minions"));
    }
    let names: Vec<_> = args.fun.0.iter().flat_map(|names| names.split(',')).map(str::trim).collect();
    let mut all = Map::new();
    for name in names.iter().filter(|_| args.ssh_minions) {
        let (target, target_type) = (args.tgt.clone(), args.tgt_type.clone());
        let mut answer = cx.upstream.mine(MineRequest::Get { target, target_type, function: (*name).into() })?;
        if args.exclude_minion {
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
            if args.require_all {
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
    if let Some(name) = &cx.policy.typed_mine_function.as_ref().map(Value::from) {
        functions.entry(name.clone()).or_default();
    }
    Ok(functions)
}

pub fn entries(given: &Value) -> Result<Map> {
    match given {
        Value::Map(functions) => Ok(functions.clone()),
        Value::List(names) => Ok(names.iter().map(|name| (name.clone(), Value::Null)).collect()),
        Value::Null => Ok(Map::new()),
        other => Err(Error::execution(format!("mine_functions must be a map, not {}", other.kind()))),
    }
}

fn update(args: Update, cx: &Ctx) -> Result<Option<bool>> {
    let functions =
        args.mine_functions.filter(Value::is_truthy).map_or_else(|| configured(cx), |given| entries(&given))?;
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
    cx.upstream.mine(MineRequest::Store { data, clear: args.clear }).map(|_| Some(true))
}

fn send(args: Send, cx: &Ctx) -> Result<bool> {
    let call =
        Call::new(&args.name, args.args.0.iter().map(|value| argument(None, value)).chain(args.kwargs.0).collect());
    cx.require_function(&call.function)?;
    let entry = call.run(cx)?;
    cx.upstream.mine(MineRequest::Store { data: map! { args.name => entry }, clear: false }).map(|_| true)
}

fn delete(args: Delete, cx: &Ctx) -> Result<bool> {
    cx.upstream.mine(MineRequest::Delete { function: args.fun }).map(|_| true)
}

fn flush(_: Flush, cx: &Ctx) -> Result<bool> {
    cx.upstream.mine(MineRequest::Flush).map(|_| true)
}

fn valid(_: Valid, cx: &Ctx) -> Result<Option<Map>> {
    let mut functions = configured(cx)?;
    let is_configured = !functions.is_empty();
    functions.retain(|name, given| cx.offers_function(&Call::read(&name.to_string(), given).function));
    Ok(is_configured.then_some(functions))
}
