//! `natron minion`: the daemon that `natron bootstrap` installs, run from natron itself.

use clap::{Arg, ArgMatches, Command};

use super::flags::{self, option, switch};
use crate::base::Result;

pub const NAME: &str = "minion";

pub fn define() -> Command {
    Command::new(NAME).about("Take jobs from Salt masters, as salt-minion does").args(daemon_flags())
}

pub fn daemon_flags() -> impl Iterator<Item = Arg> {
    let own = [
        switch("typed_daemon", "daemon", "Go into the background").short('d'),
        option("typed_pid_file", "pid-file", "FILE", "Write the daemon's process id to this file"),
    ];
    own.into_iter().chain(flags::configuration().into_iter().filter(|flag| flag.get_id() != "saltfile"))
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    crate::minion::run(flags::typed(matches)).map(|()| 0)
}
