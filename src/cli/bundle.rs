//! `natron bundle`, and the flag that gives its file to another natron.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};

use super::flags::option;
use super::screen;
use crate::base::{Error, Result};
use crate::controller::{BUNDLE_KEY, bundle, payload};

pub fn define() -> Command {
    let file = Arg::new("FILE").value_parser(value_parser!(PathBuf)).value_hint(ValueHint::FilePath);
    Command::new("bundle")
        .about("Write the programs that this natron carries for hosts to a file, for a natron that lacks them")
        .arg(file.required(true).help("The file, usually natron-payloads.tar.gz"))
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let path = matches.get_one::<PathBuf>("FILE").cloned().unwrap_or_default();
    if payload::ALL.is_empty() {
        return Err(Error::config("this natron carries no payloads")
            .hint("build it where a Linux target is installed, or use the bundle of its release"));
    }
    bundle::write(&path, &payload::ALL)?;
    let carried: Vec<_> = payload::ALL.iter().map(|thin| thin.arch.as_str()).collect();
    screen::print(format!("{}: payloads for {}\n", path.display(), carried.join(", ")).as_bytes())
}

pub fn flag() -> Arg {
    option(BUNDLE_KEY, "payload-bundle", "FILE", "Payloads for architectures that this natron lacks; may be repeated")
        .action(ArgAction::Append)
}
