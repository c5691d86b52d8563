//! `state.*`: what its functions share.

mod apply;
mod coverage;
mod graph;
pub mod lock;
mod pauses;
mod pieces;
mod render;
mod requests;
mod safety;
mod show;
mod switches;

use self::safety::Safety;
use crate::base::job::Argument;
use crate::base::text::nearest;
use crate::base::{Cause, Error, Map, Result, Value, map};
use crate::engine::compile::high::High;
use crate::engine::compile::tree::{Matches, Tree};
use crate::engine::compile::{Chunk, Compiled, text_list};
use crate::engine::remote::Reply;
use crate::engine::run::{self, remote};
use crate::engine::{Ctx, FromArgument, Ignored, Keywords, PillarRequest, Unsupported, args};
use crate::modules::saltutil::sync;

const COMPILE_FAILED: i32 = 1;
const STATE_FAILED: i32 = 2;
const PILLAR_FAILED: i32 = 5;

args! {
    /// Arguments of the state functions
    struct Common {
        /// Report what would change, and change nothing.
        test: Value = None,
        /// While another run is in progress: `True` waits for it, `False` fails. The default waits up to a minute.
        queue: Value = None,
        /// The environment of the SLS files.
        saltenv: Option<String> = None,
        /// The environment of the pillar.
        pillarenv: Option<String> = None,
        /// Values to merge over the pillar.
        pillar: Value = None,
        /// Run even while another run is in progress.
        concurrent: bool = false,
        /// Report each state as a success without calling it.
        mock: bool = false,
        safety: Safety,
        _localconfig: Unsupported = None,
        _pillar_enc: Unsupported = None,
    }

    struct Unused {
        _state_events: Ignored = None,
        _cache: Unsupported = None,
        /// Ignored, as in Salt, unless one looks like a misspelling.
        kwargs: Keywords,
    }
}

impl Unused {
    fn check(&self) -> Result<()> {
        self.kwargs.0.iter().filter_map(|given| given.name.as_deref()).try_for_each(refuse_misspelling)
    }
}

/// Salt would take `tset=True` for a real run.
fn refuse_misspelling(name: &str) -> Result<()> {
    const KNOWN: [&str; 12] = [
        "test",
        "pillar",
        "pillarenv",
        "saltenv",
        "exclude",
        "whitelist",
        "mock",
        "mods",
        "queue",
        "undoable",
        "undo_on_failure",
        "confirm",
    ];
    const DRY_RUNS: [&str; 4] = ["dry_run", "check", "noop", "test_mode"];
    let Some(meant) =
        nearest(name, DRY_RUNS).map(|_| "test").or_else(|| nearest(name, KNOWN).filter(|_| name != "config"))
    else {
        return Ok(());
    };
    let error = Error::invocation(format!("The following keyword arguments are not valid: {name}"));
    Err(if meant == name { error } else { error.hint(format!("did you mean {meant}=...?")) })
}

/// A list, or names with commas between them.
#[derive(Default)]
struct Names(Vec<String>);

impl FromArgument for Names {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let names: Result<_, _> = match value {
            Value::Null => Ok(Vec::new()),
            Value::List(items) => items.into_iter().map(|item| String::from_argument(item, None)).collect(),
            one => Ok(String::from_argument(one, spelling)?.split(',').map(|name| name.trim().into()).collect()),
        };
        names.map(Self)
    }
}

/// One call of a state function, with its settings in force.
struct Session<'a> {
    cx: &'a Ctx<'a>,
    tree: Tree<'a>,
    /// `None` if neither the call nor the configuration names one.
    saltenv: Option<String>,
    options: run::Options,
    safety: Safety,
}

/// Why a function ends before it runs any state.
enum Stop {
    Compile(Vec<String>),
    Pillar(Vec<String>),
    /// The top file gives this host nothing.
    NoStates(&'static str),
    Error(Error),
}

impl From<Vec<String>> for Stop {
    fn from(errors: Vec<String>) -> Self {
        Self::Compile(errors)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

type Work<'w> = &'w mut dyn FnMut(&Session) -> Result<Value, Stop>;
type Compile<'w> = &'w mut dyn FnMut(&Session) -> Result<Vec<Chunk>, Stop>;

impl Common {
    /// Salt takes `Test=True` and `TEST=True` too.
    fn adopt_test(&mut self, Keywords(others): &mut Keywords) {
        let is_test = |given: &mut Argument| given.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("test"));
        for given in others.extract_if(.., is_test) {
            if !self.test.is_truthy() {
                self.test = given.value;
            }
        }
    }

    /// For functions that may change the host: waits for its turn first.
    fn applying(self, cx: &Ctx, compile: Compile) -> Result<Value> {
        self.applying_as(cx, compile, &Into::into)
    }

    /// The same, with `present` to shape the states' results.
    fn applying_as(self, cx: &Ctx, compile: Compile, present: &dyn Fn(Map) -> Value) -> Result<Value> {
        if let Some(host) = cx.upstream.remote_host() {
            // The host holds its run lock meanwhile.
            return self.in_session(cx, &mut |session| {
                let chunks = compile(session)?;
                session.show_templates(session.saltenv.as_deref());
                remote::send(cx, host, chunks);
                Ok(Value::Null)
            });
        }
        if cx.is_read_only() && !is_dry_run(cx, &self.test)? {
            cx.withhold("states without test=True")?;
        }
        let _lock = match (!self.concurrent).then(|| lock::wait(cx, &self.queue)).transpose()? {
            Some(Err(conflict)) => return report(cx, Err(conflict.into())),
            lock => lock,
        };
        self.in_session(cx, &mut |session| {
            let chunks = match cx.delegate()? {
                None => compile(session)?,
                Some(Reply::Compiled { states }) => remote::receive(cx, states)?,
                Some(reply) => return Ok(cx.returned(reply)?),
            };
            session.run(chunks).map(present)
        })
    }

    fn reading(self, cx: &Ctx, work: Work) -> Result<Value> {
        self.in_session(cx, &mut |session| match cx.delegate()? {
            Some(reply) => Ok(cx.returned(reply)?),
            None => work(session),
        })
    }

    fn in_session(self, cx: &Ctx, work: Work) -> Result<Value> {
        let setting = |key| cx.opts.get(key).filter(|value| value.is_truthy());
        let configured = setting("saltenv").or(setting("environment")).map(Value::to_string);
        if setting("lock_saltenv").is_some() && self.saltenv.is_some() && self.saltenv != configured {
            return Err(Error::execution("lock_saltenv is enabled, saltenv cannot be changed"));
        }
        let overrides = match self.pillar {
            Value::Null => Map::new(),
            Value::Map(overrides) => overrides,
            _ => {
                let message = "Pillar data must be formatted as a dictionary, unless pillar_enc is specified.";
                return Err(Error::invocation(message));
            }
        };
        let query = PillarRequest {
            saltenv: self.saltenv.clone(),
            pillarenv: self.pillarenv,
            overrides,
            ..PillarRequest::default()
        };
        let saltenv = self.saltenv.or(configured);
        // A call from a template or a state keeps the pillar of its run, unless it asks for another.
        let is_own_pillar = cx.is_called_directly() || query != PillarRequest::default();
        let query_before = is_own_pillar.then(|| cx.override_pillar(query));
        let saltenv_before = saltenv.as_ref().map(|saltenv| cx.set_saltenv(saltenv));
        let outcome =
            sync::before_states(cx).and_then(|()| is_dry_run(cx, &self.test)).map_err(Stop::Error).and_then(|test| {
                let (plans, is_undoable) = (self.safety.plans(), self.safety.is_undoable(cx)?);
                let test_before = cx.set_dry_run(test);
                let outcome = work(&Session {
                    cx,
                    tree: Tree::new(cx),
                    saltenv,
                    options: run::Options { test, mock: self.mock, plans, is_undoable },
                    safety: self.safety,
                });
                cx.set_dry_run(test_before);
                outcome
            });
        saltenv_before.map(|saltenv| cx.set_saltenv(&saltenv));
        query_before.map(|query| cx.override_pillar(query));
        report(cx, outcome)
    }
}

/// Only `False` itself asks for a real run. With no argument, the run that it is called from, a setting, a grain or the
/// pillar may ask for a dry one.
pub fn is_dry_run(cx: &Ctx, argument: &Value) -> Result<bool> {
    if bool::from_argument(argument.clone(), None).is_err() {
        // In `state.apply one two`, the second word lands here.
        let error =
            Error::invocation(format!("Passed invalid arguments: 'test' must be True or False, not {argument}."))
                .because(Cause::WrongArguments);
        return Err(error.hint("put commas between SLS names, and no spaces"));
    }
    if !argument.is_null() {
        return Ok(argument.as_bool() != Some(false));
    }
    let elsewhere = cx.grains.get("test")?.or(cx.pillar()?.get("test").cloned());
    Ok(cx.is_dry_run() || elsewhere == Some(true.into()))
}

fn report(cx: &Ctx, outcome: Result<Value, Stop>) -> Result<Value> {
    let (retcode, messages) = match outcome {
        Ok(value) => return Ok(value),
        Err(Stop::Error(error)) => return Err(error),
        Err(Stop::NoStates(comment)) => return Ok(no_states(cx, comment)),
        Err(Stop::Compile(errors)) => (COMPILE_FAILED, errors),
        Err(Stop::Pillar(errors)) => {
            (PILLAR_FAILED, [vec!["Pillar failed to render with the following messages:".into()], errors].concat())
        }
    };
    cx.set_retcode(retcode);
    Ok(messages.into())
}

fn no_states(cx: &Ctx, comment: &str) -> Value {
    let result = map! { "result" => false, "comment" => comment, "name" => "No States", "changes" => Map::new(), "__run_num__" => 0 };
    cx.set_retcode(STATE_FAILED);
    map! { "no_|-states_|-states_|-None" => result }.into()
}

impl Session<'_> {
    fn saltenv_or_base(&self) -> &str {
        self.saltenv.as_deref().unwrap_or("base")
    }

    /// States that are rendered from half a pillar would do harm.
    fn check_pillar(&self) -> Result<(), Stop> {
        let errors = text_list(self.cx.pillar()?.get("_errors"));
        if errors.is_empty() { Ok(()) } else { Err(Stop::Pillar(errors)) }
    }

    fn show_templates(&self, saltenv: Option<&str>) {
        self.cx.show_templates(map! { "test" => self.options.test, "saltenv" => saltenv });
    }

    fn named(&self, mods: &Names) -> Matches {
        self.show_templates(Some(self.saltenv_or_base()));
        Matches::from([(self.saltenv_or_base().into(), mods.0.clone())])
    }

    fn top(&self, top_file: Option<&str>) -> Compiled<Matches> {
        self.show_templates(self.saltenv.as_deref());
        crate::engine::compile::top::matches(&self.tree, self.saltenv.as_deref(), top_file)
            .map_err(|error| vec![error.to_string()])
    }

    fn load(&self, matches: &Matches) -> Result<High, Stop> {
        let mut errors = Vec::new();
        let high = self.tree.load(matches, &mut errors)?;
        if errors.is_empty() { Ok(high) } else { Err(errors.into()) }
    }

    fn compile(&self, high: High) -> Result<Vec<Chunk>, Stop> {
        Ok(crate::engine::compile::compile(high, self.cx)?.chunks)
    }

    fn run(&self, chunks: Vec<Chunk>) -> Result<Map, Stop> {
        self.show_templates(self.saltenv.as_deref());
        switches::refuse_disabled_functions(self.cx, &chunks)?;
        self.run_guarded(&chunks)
    }
}
