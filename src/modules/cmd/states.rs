//! `cmd.*`: states that run a command or a script.

use std::path::{Path, PathBuf};

use super::functions::{self, CommandLine, Options};
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value, json, map};
use crate::engine::{Check, Ctx, FromArgument, Keywords, Outcome, Probe, State, Unsupported, states};

states! {
    struct Common {
        /// The folder to run in; by default the user's home.
        cwd: Option<PathBuf> = None,
        /// Text for standard input, in which `\n` stands for a new line.
        stdin: Option<String> = None,
        /// Let the output say whether anything changed: JSON, or a last line such as `changed=yes comment='Done'`. `[{test_name: COMMAND}]` also names what a dry run runs.
        stateful: Stateful = false,
        /// Count a timeout as a success.
        ignore_timeout: bool = false,
        /// Salt ignores this. It is accepted only if it names the user that the command runs as.
        user: Option<String> = None,
        _root: Unsupported = None,
        _pillar: Unsupported = None,
        _pillarenv: Unsupported = None,
        options: Options,
        /// Ignored, as in Salt, unless one looks like a misspelling. A script's template has them as variables.
        kwargs: Keywords,
    }

    /// Run a command in a shell. It runs every time, unless a condition or a requisite says otherwise.
    ///
    /// Example:
    ///
    ///     ./configure && make install:
    ///       cmd.run:
    ///         - cwd: /usr/local/src/app
    ///         - creates: /usr/local/bin/app
    struct Run as "cmd.run", Reads {
        /// The command line.
        name: String,
        common: Common,
    }

    /// Run a command only when a watched state changes.
    struct Wait as "cmd.wait" | "cmd.watch", Reads { run: Run }

    /// Fetch a script and run it.
    ///
    /// Example:
    ///
    ///     set-up:
    ///       cmd.script:
    ///         - source: salt://app/set-up.sh
    ///         - unless: test -f /etc/app.conf
    struct Script as "cmd.script", Reads {
        /// The script's address, unless `source` gives it. What follows the first space is its arguments, unless `args` gives them.
        name: String,
        /// A `salt://`, `http(s)://` or `file://` address, or an absolute path on the host.
        source: Option<String> = None,
        /// The script's arguments: text that is split as a shell would, or a list.
        args: Option<CommandLine> = None,
        /// Variables for the template.
        defaults: Option<Map> = None,
        /// Variables for the template, which win over `defaults`.
        context: Option<Map> = None,
        common: Common,
    }

    /// Run a script only when a watched state changes.
    struct WaitScript as "cmd.wait_script", Reads { script: Script }
}

#[derive(Default)]
struct Stateful {
    is_on: bool,
    test_name: Option<String>,
}

impl FromArgument for Stateful {
    const KIND: &'static str = "any";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        Ok(match &value {
            Value::List(items) => Self {
                is_on: !items.is_empty(),
                test_name: items.first().and_then(|first| first.get("test_name")).map(Value::to_string),
            },
            _ => Self { is_on: bool::from_argument(value, spelling)?, test_name: None },
        })
    }
}

/// What `cmd.run` and `cmd.script` do in their own ways.
trait Command {
    fn common(&self) -> &Common;

    /// The comment, and what `cmd.run_all` would return.
    fn execute(&self, cx: &Ctx, name: &str) -> Result<(String, Map)>;

    fn preview(&self, comment: String, changes: Map) -> Check<()> {
        let is_stateful = self.common().stateful.is_on;
        Check::Change(
            (),
            if is_stateful { Outcome::pending("", Map::new()) } else { Outcome::pending(comment, changes) },
        )
    }

    fn outcome(&self, cx: &Ctx, name: &str) -> Result<Outcome> {
        let common = self.common();
        cx.withhold("the command of `test_name`")?;
        common.check(cx)?;
        let (comment, mut changes) = self.execute(cx, name)?;
        let timed_out = changes.get("stdout").and_then(Value::as_str).is_some_and(|it| it.contains("Timed out after"));
        if common.ignore_timeout && timed_out && changes.get("retcode") == Some(&1.into()) {
            changes.insert("retcode".into(), 0.into());
        }
        let outcome = Outcome::settled(!changes.get("retcode").is_some_and(Value::is_truthy), comment, changes);
        if common.stateful.is_on { as_the_output_says(outcome) } else { Ok(outcome) }
    }

    fn run(&self, cx: &Ctx, name: &str, changes: &mut Map) -> Result<String> {
        self.outcome(cx, name)?.into_applied(changes)
    }

    fn run_test_name(&self, cx: &Ctx) -> Option<Outcome> {
        let outcome = self.outcome(cx, self.common().stateful.test_name.as_ref()?);
        let mut outcome = outcome.unwrap_or_else(|error| Outcome::of(Err(error), Map::new()));
        if outcome.result == Some(true) && !outcome.changes.is_empty() {
            outcome.result = None;
        }
        Some(outcome)
    }
}

impl Common {
    fn check(&self, cx: &Ctx) -> Result<()> {
        if let Some(cwd) = self.cwd.as_deref().filter(|cwd| *cwd != Path::new("") && !cx.host().is_dir(cwd)) {
            return Err(Error::execution(format!("Desired working directory \"{}\" is not available", cwd.display())));
        }
        let Some(named) = &self.user else { return Ok(()) };
        let actual = self.options.user(cx)?.map_or(cx.host().own_ids().0, |user| user.uid);
        if cx.host().user(named).is_some_and(|user| user.uid == actual) {
            return Ok(());
        }
        Err(Error::invocation(format!("'user' has no effect: the command would not run as {named}"))
            .hint(format!("write `runas: {named}`")))
    }
}

/// `stateful`: the command's output gives the comment, and says whether there were changes.
fn as_the_output_says(ran: Outcome) -> Result<Outcome> {
    let text = |key| ran.changes.get(key).and_then(Value::as_str).unwrap_or_default();
    let (stdout, has_succeeded) = (text("stdout"), ran.result == Some(true));
    if stdout.is_empty() {
        return Ok(Outcome::settled(has_succeeded, text("stderr"), Map::new()));
    }
    let (earlier_output, mut said) = match json::parse(stdout) {
        Ok(Value::Map(said)) => ("", said),
        Ok(_) => return Err(Error::execution("script JSON output must be a JSON object (e.g., {})!")),
        Err(_) => {
            let (earlier, last) = stdout.trim_end().rsplit_once('\n').unwrap_or(("", stdout));
            let Some(said) = assignments(last) else {
                let why = "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.";
                return Ok(Outcome::settled(false, why, ran.changes));
            };
            (earlier, said)
        }
    };
    let comment = said.shift_remove("comment").map(|comment| comment.to_string()).unwrap_or_default();
    let changed = said.get("changed").map_or("no".into(), Value::to_string);
    match changed.to_lowercase().as_str() {
        "true" | "yes" | "1" => {}
        "false" | "no" | "0" => return Ok(Outcome::settled(has_succeeded, comment, Map::new())),
        _ => return Err(Error::execution(format!("Failed parsing boolean value: {changed}"))),
    }
    for (key, value) in &ran.changes {
        said.entry(key.clone()).or_insert_with(|| value.clone());
    }
    said.insert("stdout".into(), earlier_output.into());
    Ok(Outcome::settled(has_succeeded, comment, said))
}

fn assignments(line: &str) -> Option<Map> {
    let pair = |word: &String| {
        let (name, value) = word.split_once('=').filter(|(_, value)| !value.contains('='))?;
        Some((name.into(), value.into()))
    };
    functions::split_words(line).ok()?.iter().map(pair).collect()
}

impl Command for Run {
    fn common(&self) -> &Common {
        &self.common
    }

    fn execute(&self, cx: &Ctx, name: &str) -> Result<(String, Map)> {
        let Common { cwd, stdin, options, .. } = &self.common;
        let mut options = options.clone();
        options.python_shell = Some(true);
        let call =
            functions::Call { cmd: CommandLine::Text(name.into()), cwd: cwd.clone(), stdin: stdin.clone(), options };
        Ok((format!("Command \"{name}\" run"), call.execute(cx)?.into_map()))
    }
}

impl Script {
    fn source<'s>(&'s self, name: &'s str) -> &'s str {
        self.source.as_deref().unwrap_or_else(|| name.split(' ').next().unwrap_or(name))
    }
}

impl Command for Script {
    fn common(&self) -> &Common {
        &self.common
    }

    fn execute(&self, cx: &Ctx, name: &str) -> Result<(String, Map)> {
        let Common { cwd, stdin, options, .. } = &self.common;
        let further = self.common.kwargs.0.iter().map(|given| (given.name.clone().into(), given.value.clone()));
        let variables = further.chain(merge::shallow(self.defaults.as_ref(), self.context.as_ref()));
        let in_name = || name.split_once(' ').map(|(_, arguments)| CommandLine::Text(arguments.into()));
        let source = self.source(name);
        let script = functions::Script {
            source: source.into(),
            args: self.args.clone().or_else(in_name),
            cwd: cwd.clone(),
            stdin: stdin.clone(),
            options: options.clone(),
            context: Some(variables.collect()),
        };
        let ran = super::functions::script(script, cx)?;
        let comment = if ran.contains_key("cache_error") {
            format!("Unable to cache script {source} from saltenv '{}'", cx.saltenv())
        } else {
            format!("Command '{name}' run")
        };
        Ok((comment, ran))
    }
}

impl State for Run {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(self.preview(format!("Command \"{}\" would have been executed", self.name), map! { "cmd" => &self.name }))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.run(cx, &self.name, changes)
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        self.run_test_name(cx)
    }
}

impl State for Script {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(self.preview(format!("Command '{}' would have been executed", self.name), Map::new()))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.run(cx, &self.name, changes)
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        self.run_test_name(cx)
    }

    fn sources(&self) -> Vec<String> {
        vec![self.source(&self.name).into()]
    }
}

crate::modules::common::waiting!(Wait, run: Run);
crate::modules::common::waiting!(WaitScript, script: Script);
