//! `natron run`: runners, as `salt-run` has them.

use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::flags::{self, checked, option, switch};
use super::orchestration::{Orchestration, SharedScreen, lock};
use super::screen::{self, Screen};
use super::{EXIT_ERROR, exec, login};
use crate::base::config::{Role, Setting, Settings};
use crate::base::{Error, ErrorKind, Result};
use crate::cli::output::{self, Format};
use crate::engine::orchestrator::{Family, MasterCall};
use crate::master::runners::{self, Run, child};

const EXAMPLES: &str = "Examples:
  natron run state.orchestrate deploy
  natron run manage.status
  natron run jobs.lookup_jid 20261225120000123456
  natron run state.event 'salt/job/*' pretty=True";
const UNSUPPORTED: [(&str, bool); 2] = [("async", false), ("profile", false)];

pub fn define() -> Command {
    Command::new("run")
        .about("Orchestrate, and look at jobs, events, minions, files and pillars, as salt-run does")
        .after_help(EXAMPLES)
        .arg(
            Arg::new("RUNNER")
                .required_unless_present_any(["doc", child::FLAG])
                .help("The runner, such as jobs.list_jobs"),
        )
        .arg(Arg::new("ARGUMENT").action(ArgAction::Append).help("Its arguments, as VALUE or NAME=VALUE"))
        .arg(
            switch("doc", "doc", "Describe the runners whose names start with RUNNER")
                .short('d')
                .alias("documentation"),
        )
        .arg(
            checked(option("timeout", "timeout", "TIME", "How long minions have to answer"), Setting::seconds)
                .short('t'),
        )
        .arg(option("no_parse", "no-parse", "NAMES", "Keep the values of these keywords as text; commas between"))
        .arg(switch("quiet", "quiet", "Do not print the answer"))
        .arg(switch("skip_grains", "skip-grains", "").hide(true))
        .arg(switch(child::FLAG, child::FLAG, "").hide(true))
        .args(flags::unsupported(&UNSUPPORTED))
        .arg(super::evidence::dry_run_flag().help_heading(None))
        .args(login::flags())
        .args(flags::output())
        .args(flags::configuration())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let name = matches.get_one::<String>("RUNNER").map_or("", String::as_str);
    if matches.get_flag("doc") {
        return describe(name);
    }
    let settings = flags::settings(matches, "salt-run", Role::Master)?;
    flags::refuse_unsupported(&settings, "run", &UNSUPPORTED)?;
    if matches.get_flag(child::FLAG) {
        let mut run = Run::new(settings.into());
        let orchestration = Orchestration::start(&mut run)?;
        let answer = child::serve(&mut std::io::stdin(), run);
        orchestration.end();
        return screen::print(&answer?);
    }
    execute(name, &exec::words(matches, &["ARGUMENT"]), settings, false)
}

pub fn execute(name: &str, words: &[String], settings: Settings, is_over_ssh: bool) -> Result<u8> {
    let arguments = super::evidence::arguments(name, words, &settings)?;
    let (screen, mut run) = (SharedScreen::new(Screen::open(&settings)?.into()), Run::new(settings.into()));
    let printing = screen.clone();
    run.print = Arc::new(move |line| {
        let mut screen = lock(&printing);
        screen.show(|out, _| writeln!(out, "{line}"));
        screen.is_read()
    });
    run.is_over_ssh = is_over_ssh;
    run.on_progress = |progress| screen::show_state("step", progress);
    let client = (!is_over_ssh).then(|| login::client(&run.settings)).transpose()?;
    let login = client.and_then(|client| Some((client.token.clone()?, client)));
    let is_own_orchestration = login.is_none() && runners::is_orchestration(name);
    let orchestration = is_own_orchestration.then(|| Orchestration::start(&mut run)).transpose()?;
    let bar = orchestration.as_ref().and_then(|_| screen::start_local_progress());
    let answer = match login {
        None => runners::call(name, arguments, &mut run),
        Some((token, client)) => {
            let call = MasterCall { family: Family::Runner, function: name.into(), arguments };
            let answer = client.call_runner(call, token, &*run.print)?.unwrap_or_default();
            (run.has_failed, run.returns_of) = (answer.has_failed, answer.returns_of);
            Ok(answer.value)
        }
    };
    bar.inspect(|bar| bar.finish_and_clear());
    let (stopped_by, answer, mut screen) = (orchestration.and_then(Orchestration::end), answer?, lock(&screen));
    let results = answer.get("data").filter(|_| answer.get("outputter") == Some(&"highstate".into()));
    screen.suit(results.map_or(run.returns_of.as_deref().unwrap_or_default(), |_| "state.sls"), &run.settings)?;
    let shown = results.filter(|_| screen.options.format == Format::Highstate).unwrap_or(&answer);
    if !answer.is_null() && !run.settings.is_on("quiet")? {
        screen.show(|out, options| output::write_value(out, shown, options));
    }
    screen.check().map(|()| stopped_by.unwrap_or(if run.has_failed { EXIT_ERROR } else { 0 }))
}

fn describe(prefix: &str) -> Result<u8> {
    let docs = runners::docs().into_iter().filter(|(name, _)| name.starts_with(prefix));
    match docs.map(|(name, doc)| format!("{name}:\n{doc}\n")).collect::<String>() {
        text if text.is_empty() => {
            Err(Error::new(ErrorKind::UnknownFunction, format!("no runner's name starts with '{prefix}'")))
        }
        text => screen::print(text.as_bytes()),
    }
}
