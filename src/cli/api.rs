//! `natron api`.

use clap::{ArgMatches, Command};

use super::flags;
use crate::base::Result;

pub const NAME: &str = "api";

pub fn define() -> Command {
    Command::new(NAME).about("Serve the master over HTTPS, as salt-api does").args(super::minion::daemon_flags())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    crate::master::api::run(flags::typed(matches)).map(|()| 0)
}
