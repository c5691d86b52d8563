//! `natron minion`: the daemon that `natron bootstrap` installs, run from natron itself.

use clap::{ArgMatches, Command};

use super::flags::{self, option, switch};
use crate::value::Result;

pub const NAME: &str = "minion";

pub fn define() -> Command {
    let shared = flags::configuration().into_iter().filter(|flag| flag.get_id() != "saltfile");
    Command::new(NAME)
        .about("Take jobs from Salt masters, as salt-minion does")
        .arg(switch("typed_daemon", "daemon", "Go into the background").short('d'))
        .arg(option("typed_pid_file", "pid-file", "FILE", "Write the daemon's process id to this file"))
        .args(shared)
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    crate::minion::run(flags::typed(matches)).map(|()| 0)
}
