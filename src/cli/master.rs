//! `natron master`.

use clap::{ArgMatches, Command};

use super::flags::{self, option};
use crate::base::Result;

pub const NAME: &str = "master";

pub fn define() -> Command {
    Command::new(NAME)
        .about("Serve minions, natron's and Salt's, as salt-master does")
        .arg(option("user", "user", "USER", "Become this user once the ports are open").short('u'))
        .args(super::minion::daemon_flags())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    crate::master::run(flags::typed(matches)).map(|()| 0)
}
