//! `natron call`: runs one function on this machine, as `salt-call` does.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgMatches, Command};
use indexmap::IndexMap;

use super::flags::{self, option, switch, under};
use super::page::{self, Page};
use super::screen::{self, Screen};
use super::{EXIT_DRIFT, EXIT_ERROR, evidence, input, notes, undoable};
use crate::base::config::{MissingRoots, Role, Settings, Use};
use crate::base::job::{self, HostResult, Request, Return};
use crate::base::secrets::Secrets;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::cli::output::{self, Format};
use crate::controller::HostStatus;
use crate::engine::fileserver::FileRoots;
use crate::engine::progress::RunProgress;
use crate::engine::runtime::returners;
use crate::engine::{Identity, Upstream, pillar, registry, runtime, verdict};
use crate::host::{Observer, process};
use crate::minion::{self, OwnMaster};

const EXIT_UNKNOWN_FUNCTION: u8 = 255;
/// How long a signal waits for the account of the states so far to be printed.
const TIME_TO_REPORT: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "Examples:
  natron call state.apply --dry-run
  natron call --local grains.item os osrelease
  natron call --local --file-root . cmd.script salt://setup.sh
  natron call -d cmd.run";

/// Salt's flags that natron refuses, and whether each takes a value.
const UNSUPPORTED: [(&str, bool); 3] = [("priv", true), ("set-metadata", true), ("metadata", false)];

pub fn define() -> Command {
    let job = [
        switch("local", "local", "Run without a master, like `file_client: local`"),
        option("master", "master", "ADDRESS", "Use this master").conflicts_with("local"),
        option("id", "id", "ID", "Use this minion id"),
        option("file_root", "file-root", "DIR", "Find salt:// files here; may be repeated").action(ArgAction::Append),
        option("pillar_root", "pillar-root", "DIR", "Find pillar files here; may be repeated")
            .action(ArgAction::Append),
        option("module_dirs", "module-dirs", "DIR", "Find Python extensions below here; may be repeated")
            .short('m')
            .action(ArgAction::Append),
        option("states_dirs", "states-dir", "DIR", "Find Python states here; may be repeated")
            .action(ArgAction::Append),
        option("return", "return", "NAMES", "Also give the result to these returners of the tree; commas between"),
        option("no_parse", "no-parse", "NAMES", "Keep the values of these keywords as text; commas between"),
        option("max_output", "max-output", "SIZE", "Stop a command that writes more than this; 256M by default"),
        switch("retcode_passthrough", "retcode-passthrough", "Exit with the function's own status"),
        switch("grains_run", "grains", "Print all grains").short('g').conflicts_with_all(["FUNCTION", "doc"]),
        switch("doc", "doc", "Describe the functions and states whose names start with FUNCTION")
            .short('d')
            .alias("documentation")
            .conflicts_with("ARGUMENT"),
    ];
    // These only spare Salt work that natron never does.
    let without_effect = ["skip-grains", "refresh-grains-cache", "no-return-event"].map(|name| switch(name, name, ""));
    Command::new("call")
        .about("Run a function on this machine, as salt-call does")
        .after_help(EXAMPLES)
        .arg(
            Arg::new("FUNCTION")
                .required_unless_present_any(["grains_run", "doc"])
                .help("The function, such as cmd.run"),
        )
        .arg(Arg::new("ARGUMENT").action(ArgAction::Append).help("Its arguments, as VALUE or NAME=VALUE"))
        .args(under("Job", job))
        .args([evidence::dry_run_flag(), evidence::drift_flag()])
        .args(undoable::flags())
        .args(flags::output())
        .arg(page::flag().help_heading("Output"))
        .args(flags::configuration())
        .args(without_effect.map(|flag| flag.hide(true)))
        .args(flags::unsupported(&UNSUPPORTED))
        .arg(option("auth_timeout", "timeout", "TIME", "").short('t').hide(true))
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let function = matches.get_one::<String>("FUNCTION");
    if matches.get_flag("doc") {
        return describe(function.map_or("", String::as_str));
    }
    let settings = flags::settings(matches, "salt-call", Role::Minion)?;
    let words: Vec<String> = matches.get_many("ARGUMENT").into_iter().flatten().cloned().collect();
    run_function(function.map(String::as_str), &words, settings)
}

/// Without a function, it prints the grains.
pub fn run_function(function: Option<&str>, words: &[String], settings: Settings) -> Result<u8> {
    let is_local =
        function.is_none() || settings.is_on("local")? || settings.text("file_client")?.as_deref() == Some("local");
    refuse_unsupported_use(&settings, is_local)?;
    let function = function.unwrap_or("grains.items");
    let mut arguments = evidence::arguments(function, words, &settings)?;
    undoable::add(&mut arguments, function, &settings)?;
    let request = Request { jid: job::new_jid(), function: function.into(), arguments };
    settings.refusals().admit_call(&request.function, &request.arguments)?;
    settings.admit(&[Use::Call, Use::Jobs])?;
    input::refuse_attachments(&request)?;
    let passes_status_on = settings.is_on("retcode_passthrough")?;
    let mut page = Page::open(&settings, &request, "local", false)?;
    let mut screen = Screen::open(&settings)?;
    let runs_states = screen.suit(&request.function, &settings)?;

    let (account, (reporting, reported)) = (RunProgress::default(), std::sync::mpsc::channel::<()>());
    let progress = account.clone();
    let watcher = process::end_on_signal(move || {
        let all_gone = process::stop_all();
        let _ = reported.recv_timeout(if progress.is_empty() { Duration::ZERO } else { TIME_TO_REPORT });
        all_gone
    })?;
    process::adopt_orphans();
    let (backend, mut identity) = Backend::open(&request, is_local, account.clone(), &settings)?;
    let (upstream, bar) = (backend.upstream(), runs_states.then(screen::start_local_progress).flatten());
    identity.policy.marks_drift = evidence::wants_verdicts(&settings)?;
    (identity.policy.notes, identity.policy.reports_progress) = (notes::wanted(function, &settings)?, bar.is_some());
    let start = Instant::now();
    let returners = returners::names(identity.opts.get("return"));
    returners::require(&returners, &identity, upstream)?;
    let outcome = runtime::run(&request, identity.clone(), upstream);
    bar.inspect(|bar| bar.finish_and_clear());
    if let Err(stopped) = process::refuse_if_stopped() {
        if let Some(value) = account.results(&stopped.message, true) {
            let (id, seconds) = ("local".into(), start.elapsed().as_secs_f64());
            let mut result = HostResult { id, value, retcode: None, error: Some(stopped), seconds, masked: None };
            notes::remove(function, &mut result);
            screen.show(|out, options| output::write_result(out, &result, options));
            page.iter_mut().for_each(|page| page.add(&result));
            let _ = screen.close().and(page.map_or(Ok(()), Page::finish));
        }
        drop(reporting);
        // It ends the process, with the signal's status.
        let _ = watcher.join();
        return Ok(EXIT_ERROR);
    }

    if let Backend::Master(master) = &backend {
        master.hand_in(&request, outcome.clone());
    }
    let status = match &outcome {
        Ok(Return { retcode: 0, .. }) => 0,
        // A status that is 0 in its low byte must still be a failure.
        Ok(Return { retcode, .. }) if passes_status_on => retcode.to_le_bytes()[0].max(EXIT_ERROR),
        Err(error) if error.kind == ErrorKind::UnknownFunction => EXIT_UNKNOWN_FUNCTION,
        _ => EXIT_ERROR,
    };
    let result = show(&mut screen, &request.function, outcome, start.elapsed().as_secs_f64());
    page.iter_mut().for_each(|page| page.add(&result));
    screen.close().and(page.map_or(Ok(()), Page::finish))?;
    if !returners.is_empty() {
        returners::send(&returners, &for_returners(&request, &identity.id, &result), &identity, upstream)?;
    }
    let has_drift = || HostStatus::of(&result, &verdict::states(&result), false).is_drift();
    Ok(if status == 0 && settings.is_on(evidence::FAIL_ON_DRIFT)? && has_drift() { EXIT_DRIFT } else { status })
}

/// Where the files and the pillar come from.
enum Backend {
    Local(Box<runtime::Masterless>),
    Master(Box<OwnMaster>),
}

impl Backend {
    fn open(request: &Request, is_local: bool, progress: RunProgress, settings: &Settings) -> Result<(Self, Identity)> {
        let on_progress = |progress: &Value| screen::show_state("local", progress);
        if !is_local {
            let mut master = OwnMaster::connect(settings)?;
            (master.progress, master.on_progress) = (progress, on_progress);
            return master.identity_for(request).map(|identity| (Self::Master(master.into()), identity));
        }
        let mut identity = minion::identity(settings)?;
        identity.policy.refusals.extend(settings.refusals());
        let (roots, pillar) = (file_roots(settings)?, pillar_source(settings)?);
        let mut local = runtime::Masterless::new(roots, pillar, identity.clone(), settings.cache_dir());
        (local.progress, local.on_progress) = (progress, on_progress);
        Ok((Self::Local(local.into()), identity))
    }

    fn upstream(&self) -> &dyn Upstream {
        match self {
            Self::Local(local) => &**local,
            Self::Master(master) => &**master,
        }
    }
}

fn for_returners(request: &Request, id: &str, result: &HostResult) -> Map {
    let (secrets, mut arguments) = (Secrets::default(), job::arguments::to_list(&request.arguments));
    runtime::note_arguments(request, &secrets);
    secrets.masker().value(&mut arguments);
    let failure = result.error.as_ref().filter(|_| result.retcode.is_none()).map(|error| error.to_string().into());
    map! {
        "id" => id, "jid" => &request.jid, "fun" => &request.function, "fun_args" => arguments,
        "return" => failure.unwrap_or_else(|| result.to_keep().clone()),
        "retcode" => result.retcode.unwrap_or(1), "success" => result.error.is_none(),
    }
}

fn refuse_unsupported_use(settings: &Settings, is_local: bool) -> Result<()> {
    flags::refuse_unsupported(settings, "call", &UNSUPPORTED)?;
    if !is_local && ["file_root", "pillar_root"].iter().any(|key| settings.was_typed(key)) {
        return Err(
            Error::usage("--file-root and --pillar-root need --local").hint("otherwise the master has the files")
        );
    }
    // Salt would become that user; carrying on as root would give the job more rights than it was meant to have.
    let host = Observer;
    if let Some(name) = settings.text("user")?
        && host.own_ids().0 == 0
        && host.user(&name).is_none_or(|user| user.uid != 0)
    {
        return Err(Error::unsupported(format!(
            "natron call does not support changing to the configured user, {name}"
        ))
        .hint(format!("run it with `sudo -u {name}`")));
    }
    Ok(())
}

/// The folders of `--file-root` or `--pillar-root`, as the only environment.
fn typed_roots(settings: &Settings, key: &str) -> Result<Option<IndexMap<String, Vec<PathBuf>>>> {
    let typed: Vec<PathBuf> = settings.list(key)?.iter().map(Into::into).collect();
    if let Some(missing) = typed.iter().find(|folder| !Path::is_dir(folder)) {
        return Err(Error::usage(format!("--{}: {} is not a folder", key.replace('_', "-"), missing.display())));
    }
    Ok((!typed.is_empty()).then(|| [("base".into(), typed)].into()))
}

pub fn file_roots(settings: &Settings) -> Result<FileRoots> {
    FileRoots::new(typed_roots(settings, "file_root")?.map_or_else(|| settings.file_roots(), Ok)?).with_rules(settings)
}

pub fn pillar_source(settings: &Settings) -> Result<pillar::Source> {
    let source = pillar::Source::new(settings)?;
    let Some(roots) = typed_roots(settings, "pillar_root")? else { return Ok(source) };
    Ok(pillar::Source { roots, missing: MissingRoots::default(), ..source })
}

/// A value goes to stdout under `local`; an error to stderr, and to stdout only in a format that marks errors.
fn show(screen: &mut Screen, function: &str, outcome: Result<Return>, seconds: f64) -> HostResult {
    let is_shown = outcome.is_ok() || matches!(screen.options.format, Format::Jsonl | Format::Junit);
    let (value, retcode, error, masked) = match outcome {
        Ok(Return { value, retcode, masked }) => {
            let failure = || Error::new(ErrorKind::Failed, format!("{function} returned status {retcode}"));
            (value, Some(retcode), (retcode != 0).then(failure), masked)
        }
        Err(mut error) => {
            if error.kind == ErrorKind::InvalidArguments {
                error.hint.get_or_insert_with(|| format!("`natron call -d {function}` describes its arguments"));
            }
            screen::say(&error.to_string());
            (Value::Null, None, Some(error), None)
        }
    };
    let mut result = HostResult { id: "local".into(), value, retcode, error, seconds, masked };
    let (mut digest, hints) = (notes::Digest::new(&screen.options), verdict::hints(&result));
    digest.add(&result.id, &verdict::states(&result));
    notes::remove(function, &mut result);
    if is_shown {
        screen.show(|out, options| output::write_result(out, &result, options));
    }
    digest.text().iter().chain(&hints).for_each(|text| screen::say(text));
    result
}

fn describe(prefix: &str) -> Result<u8> {
    let mut text = String::new();
    for name in runtime::function_names().into_iter().filter(|name| name.starts_with(prefix)) {
        let _ = writeln!(text, "{name}:\n{}", runtime::doc(name).unwrap_or_default());
    }
    for name in registry::state_names().into_iter().filter(|name| !prefix.is_empty() && name.starts_with(prefix)) {
        let _ = writeln!(
            text,
            "{name} (a state):\n{}",
            runtime::state_signature(name).map(|it| it.doc()).unwrap_or_default()
        );
    }
    if text.is_empty() {
        return Err(Error::new(ErrorKind::UnknownFunction, format!("no function's name starts with '{prefix}'"))
            .hint("`natron call --local sys.list_functions` lists them"));
    }
    screen::print(text.as_bytes())
}
