//! `natron run`: runners, as `salt-run` has them.

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::flags::{self, checked, option, switch};
use super::screen::{self, Screen};
use super::{EXIT_ERROR, exec};
use crate::base::config::{Role, Setting, Use};
use crate::base::{Error, ErrorKind, Result, job};
use crate::cli::output;
use crate::master::runners::{self, Run};

const EXAMPLES: &str = "Examples:
  natron run manage.status
  natron run jobs.lookup_jid 20261225120000123456
  natron run state.event 'salt/job/*' pretty=True";
const UNSUPPORTED: [(&str, bool); 3] = [("async", false), ("auth", true), ("profile", false)];

pub fn define() -> Command {
    Command::new("run")
        .about("Look at jobs, events, minions, files and pillars, as salt-run does")
        .after_help(EXAMPLES)
        .arg(Arg::new("RUNNER").required_unless_present("doc").help("The runner, such as jobs.list_jobs"))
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
        .args(flags::unsupported(&UNSUPPORTED))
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
    let arguments = job::arguments_from_words(&exec::words(matches, &["ARGUMENT"]), &flags::no_parse(&settings)?);
    // These two are events; only their names are those of functions.
    if !matches!(name, "state.event" | "event.send") {
        settings.refusals().admit_call(name, &arguments)?;
    }
    settings.admit(match name.split('.').next() {
        Some("jobs") => &[Use::Runners, Use::History],
        Some("manage") => &[Use::Runners, Use::Publish],
        _ => &[Use::Runners],
    })?;
    let mut screen = Screen::open(&settings)?;
    let mut print = |line: &str| {
        screen.show(|out, _| writeln!(out, "{line}"));
        screen.is_read()
    };
    let mut run = Run { settings: &settings, print: &mut print, returns_of: None, has_failed: false };
    let answer = runners::call(name, arguments, &mut run)?;
    let Run { returns_of, has_failed, .. } = run;
    screen.suit(&returns_of.unwrap_or_default(), &settings)?;
    if !answer.is_null() && !settings.is_on("quiet")? {
        screen.show(|out, options| output::write_value(out, &answer, options));
    }
    screen.close().map(|()| if has_failed { EXIT_ERROR } else { 0 })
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
