//! `natron render`: an SLS file as one host's templates leave it.

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::{exec, flags, hosts, ssh};
use crate::base::Result;
use crate::base::config::{Role, Use};
use crate::base::job::{self, Argument, Request};
use crate::controller::{self, Work};

const EXAMPLES: &str = "Examples:
  natron render web1 nginx
  natron render web1 salt://nginx/site.conf pillar='{port: 8080}'
  natron render 'web*' nginx --out=grouped";

pub fn define() -> Command {
    Command::new("render")
        .about("Print an SLS file or a template as it is rendered for a host")
        .after_help(EXAMPLES)
        .arg(Arg::new("HOST").required(true).help("A host of the roster"))
        .arg(Arg::new("SLS").required(true).help("An SLS name, or a salt:// path"))
        .arg(Arg::new("ARGUMENT").action(ArgAction::Append).help("pillar=, saltenv= or pillarenv="))
        .args(hosts::roster_flags())
        .args(hosts::login_flags())
        .args(flags::output())
        .args(flags::configuration())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let mut settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    if !settings.was_typed("output") {
        settings.set("output", "bare");
    }
    let [host, sls] = ["HOST", "SLS"].map(|id| matches.get_one::<String>(id).map_or("", String::as_str));
    let mut arguments = job::arguments_from_words(&exec::words(matches, &["ARGUMENT"]), &[]);
    arguments.insert(0, Argument::positional(sls));
    let work = Work::Function(Request { jid: job::new_jid(), function: "state.render".into(), arguments });
    controller::admit(&work, settings.refusals())?;
    settings.admit(&[Use::Jobs])?;
    ssh::run_work(host, work, settings)
}
