//! What Python asks of the engine: `__salt__`, `__states__`, `__grains__` and the rest.

use crate::base::job::Argument;
use crate::base::yaml::dump::{self, Flow};
use crate::base::{Error, Map, Result, Value, map, text, yaml};
use crate::engine::extensions::{Interpreter, KINDS, Kind, Side};
use crate::engine::files::cache::cache_folder;
use crate::engine::misspelling::is_near;
use crate::engine::{Ctx, Expect, GLOBAL_ARGUMENTS, Url, allowed, registry};
use crate::host::{Follow, Ownership};
use crate::render::{Template, World};

struct Question(Map);

impl Question {
    fn take(&mut self, key: &str) -> Value {
        self.0.swap_remove(key).unwrap_or_default()
    }

    fn text(&self, key: &str) -> &str {
        self.0.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    fn is(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(Value::is_truthy)
    }

    fn kind(&self) -> Kind {
        Kind::named(self.text("kind")).unwrap_or(Kind::Modules)
    }
}

pub(super) fn answer(cx: &Ctx, interpreter: &Interpreter, question: Map) -> Map {
    let question = Question(question);
    let may_change_grains = matches!(question.text("ask"), "call" | "grain");
    // A module may set `__opts__["test"]` for the calls that it makes.
    let was_dry_run = cx.set_dry_run(question.is("test"));
    let outcome = look_up(cx, interpreter, question);
    cx.set_dry_run(was_dry_run);
    match outcome {
        Ok(value) => map! { "value" => value, "may_change_grains" => may_change_grains },
        Err(error) => {
            map! {
                "error" => map! { "kind" => error.kind.name(), "message" => &error.message, "hint" => error.hint.clone() },
            }
        }
    }
}

fn look_up(cx: &Ctx, interpreter: &Interpreter, mut question: Question) -> Result<Value> {
    let (kind, name) = (question.kind(), question.text("name"));
    // A host's modules run on the host, whoever calls them.
    let is_remote = cx.upstream.remote_host().is_some() && kind == Kind::Modules;
    Ok(match question.text("ask") {
        "files" => files(cx).into(),
        "source" => Value::Bytes(source(cx, question.text("origin"))?),
        "candidates" if is_remote => Value::List(Vec::new()),
        "candidates" => cx.candidates(kind, name).iter().map(|file| file.stem()).collect(),
        "offers" if is_remote => cx.offers_function(name).into(),
        "offers" if kind == Kind::Modules => {
            cx.built_in_name(name).is_ok_and(|own| registry::has_function(&own)).into()
        }
        "proxy_type" => cx.policy.proxy_type.clone().into(),
        "offers" => built_in_names(cx, kind).contains(&name).into(),
        "names" => built_in_names(cx, kind).into(),
        "module_of" => allowed::module_in_file(question.text("file")).into(),
        "call" => call(cx, question)?,
        "grain" => Value::Map(cx.grains.get(name)?.map(|grain| (name.into(), grain)).into_iter().collect()),
        "grains" => cx.grains.all()?.into(),
        "pillar" => {
            // Compiling it may take Python.
            let pillar = cx.whole_pillar().and_then(intact)?;
            Value::clone(interpreter.pillar.borrow_mut().insert(pillar))
        }
        "opts" => cx.settings().clone().into(),
        "cachedir" => cachedir(cx)?,
        "state_keywords" => GLOBAL_ARGUMENTS.iter().copied().collect(),
        "running" => cx.run_data.borrow().reports.clone().unwrap_or_default().into(),
        "lowstate" => cx.run_data.borrow().lowstate.clone().into(),
        "render" => render(cx, &question.take("file")).map(|_| Value::Null)?,
        "read_word" => yaml::load_word(question.text("text")),
        "read_yaml" => read_yaml(&question).into(),
        "write_yaml" => write_yaml(question)?.into(),
        other => return Err(Error::protocol(format!("Python asks for '{other}'"))),
    })
}

/// Modules write there, so it must exist.
fn cachedir(cx: &Ctx) -> Result<Value> {
    if cx.upstream.remote_host().is_some() {
        return Ok(cx.own_settings().get("cachedir").cloned().into());
    }
    let folder = cache_folder(cx.identity)?;
    cx.host().make_folders(&folder, Follow::Trusted, Ownership { mode: Some(0o700), ..Ownership::default() })?;
    Ok(folder.display().to_string().into())
}

/// A pillar that failed to render must not pass for a small one.
fn intact(pillar: std::rc::Rc<Value>) -> Result<std::rc::Rc<Value>> {
    let failure = |errors: &Value| Error::unsupported(format!("Pillar failed to render: {errors}"));
    pillar.get("_errors").map(failure).map_or(Ok(pillar), Err)
}

fn built_in_names(cx: &Ctx, kind: Kind) -> Vec<&'static str> {
    match kind {
        Kind::Modules => registry::function_names().into_iter().filter(|name| cx.built_in_name(name).is_ok()).collect(),
        Kind::States => {
            let reacting = ["cmd.mod_watch", "module.mod_watch", "mount.mod_watch", "service.mod_watch"];
            [&registry::state_names()[..], &reacting].concat()
        }
        Kind::Runners => cx.upstream.runner_names(),
        _ => Vec::new(),
    }
}

/// Each file's origin, by kind and path. The texts come in one round trip.
fn files(cx: &Ctx) -> Map {
    let index = cx.index();
    let usable = || index.files.iter().filter(|file| file.kind.side() != Side::Nowhere);
    cx.files.prefetch(
        &usable().flat_map(|file| Url::parse(&file.origin, &file.saltenv)).collect::<Vec<_>>(),
        Expect::Content,
    );
    let of_kind = |kind| -> Map {
        usable().filter(|file| file.kind == kind).map(|file| ((&file.path).into(), (&file.origin).into())).collect()
    };
    KINDS.iter().map(|(kind, name, ..)| ((*name).into(), of_kind(*kind).into())).collect()
}

fn source(cx: &Ctx, origin: &str) -> Result<Vec<u8>> {
    let index = cx.index();
    let content = match index.files.iter().find(|file| file.origin == origin) {
        Some(file) if file.saltenv.is_empty() => cx.host().read(origin.as_ref())?,
        Some(file) => cx.files.load(&Url::parse(origin, &file.saltenv)?)?.map(|content| content.to_vec()),
        None => None,
    };
    content.ok_or_else(|| Error::unsupported(format!("{origin} is gone")).hint("run it again"))
}

fn call(cx: &Ctx, mut question: Question) -> Result<Value> {
    let (Value::List(args), Value::Map(kwargs)) = (question.take("args"), question.take("kwargs")) else {
        return Err(Error::protocol("Python's call has no arguments"));
    };
    let named = kwargs.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value));
    let (name, arguments) = (question.text("name"), args.into_iter().map(Argument::positional).chain(named).collect());
    match question.kind() {
        Kind::States => cx.nested(|| cx.run_built_in_state(name, arguments)),
        Kind::Runners => cx.upstream.runner(name, arguments),
        _ => {
            let (arguments, retcode) = (without_idle_keywords(name, arguments), cx.retcode());
            let is_built_in = question.is("only_built_in") && cx.upstream.remote_host().is_none();
            let answer = if is_built_in { cx.call_built_in(name, arguments) } else { cx.call(name, arguments) };
            // Python judges the commands that it runs, so their status does not fail the state that called it.
            if !cx.scope().id.is_empty() {
                cx.set_retcode(retcode);
            }
            answer
        }
    }
}

/// Modules pass their own keywords on to `cmd.*`, which ignores them in Salt. What looks meant is still refused.
fn without_idle_keywords(function: &str, mut arguments: Vec<Argument>) -> Vec<Argument> {
    if let Some(entry) = function.starts_with("cmd.").then(|| registry::function(function).ok()).flatten() {
        let declared = entry.signature.flattened();
        let known = || declared.iter().map(|it| it.name()).chain(["user", "pillar", "pillarenv"]);
        arguments.retain(|it| it.name.as_deref().is_none_or(|key| known().any(|own| own == key || is_near(key, own))));
    }
    arguments
}

fn render(cx: &Ctx, file: &Value) -> Result<Value> {
    let field = |key| file.get(key).and_then(Value::as_str).unwrap_or_default();
    let (origin, saltenv) = (field("origin"), field("saltenv"));
    let content = cx.files.load(&Url::parse(origin, saltenv)?)?;
    let text = &text::decode(content.ok_or_else(|| Error::execution(format!("{origin} is gone")))?.to_vec(), origin)?;
    let path = origin.strip_prefix("salt://");
    cx.render_data(&Template { text, origin, saltenv, path, sls: Some(field("sls")), variables: Map::new() })
}

fn read_yaml(question: &Question) -> Map {
    let (text, origin) = (question.text("text"), "the text");
    let read = if question.is("as_salt") {
        yaml::load(text, origin)
    } else {
        yaml::load_standard(text, origin).map(|it| it.0)
    };
    read.map_or_else(|error| map! { "problem" => error.to_string() }, |data| map! { "data" => data })
}

fn write_yaml(mut question: Question) -> Result<String> {
    let style = dump::Style {
        flow: question
            .take("flow")
            .as_bool()
            .map_or(Flow::Innermost, |all| if all { Flow::Always } else { Flow::Never }),
        indent: question.take("indent").as_int().unwrap_or_default(),
        sort_keys: question.is("sort"),
        escape: (!question.is("unicode")).then_some((|_| true) as fn(char) -> bool),
    };
    dump::to_string(&question.take("data"), &style)
}
