//! `natron syndic`.

use clap::{ArgMatches, Command};

use super::flags::{self, option};
use super::hosts;
use crate::base::Result;

pub const NAME: &str = "syndic";

pub fn define() -> Command {
    let roster =
        option("roster", "roster", "TYPE", "Present the roster's SSH hosts, in place of this master's minions");
    Command::new(NAME)
        .about("Pass a higher master's jobs on to the master on this machine, as salt-syndic does")
        .arg(roster.num_args(0..=1).allow_hyphen_values(false).default_missing_value("flat"))
        .arg(
            option("roster_file", "roster-file", "FILE", "The roster, in place of the one in the configuration folder")
                .requires("roster"),
        )
        .args(super::minion::daemon_flags())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    crate::syndic::run(flags::typed(matches), matches.contains_id("roster").then_some(hosts::daemons_client))
        .map(|()| 0)
}
