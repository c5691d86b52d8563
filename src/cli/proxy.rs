//! `natron proxy`.

use clap::{ArgMatches, Command};

use super::flags::{self, option};
use crate::base::Result;

pub const NAME: &str = "proxy";

pub fn define() -> Command {
    Command::new(NAME)
        .about("Be a minion for a device that cannot run one, as salt-proxy does")
        .arg(option("id", "proxyid", "ID", "The device's minion id").required(true))
        .args(super::minion::daemon_flags())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    crate::proxy::run(flags::typed(matches)).map(|()| 0)
}
