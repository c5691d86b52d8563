//! `natron bundle`, and the flag that gives its file to another natron.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};

use super::flags::option;
use super::screen;
use crate::config::{Settings, expand_home};
use crate::controller::bundle::{self, USUAL_NAME};
use crate::controller::payload::{self, Payloads};
use crate::value::{Error, Result};

const KEY: &str = "payload_bundle";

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
    let carried: Vec<_> = payload::builds(payload::THIN).map(|thin| thin.arch.as_str()).collect();
    screen::print(format!("{}: payloads for {}\n", path.display(), carried.join(", ")).as_bytes())
}

pub fn flag() -> Arg {
    option(KEY, "payload-bundle", "FILE", "Payloads for architectures that this natron lacks; may be repeated")
        .action(ArgAction::Append)
}

/// With the bundles that are named, or else those in the usual places.
pub fn payloads(settings: &Settings) -> Result<Payloads> {
    let mut paths: Vec<_> = settings.list(KEY)?.iter().map(|path| expand_home(path)).collect();
    if paths.is_empty() {
        // macOS gives the path of the link that the program was started through.
        let program = std::env::current_exe().and_then(|path| path.canonicalize());
        paths.extend(program.map(|program| program.with_file_name(USUAL_NAME)));
        paths.extend(Some(settings.config_dir()).filter(|folder| *folder != "").map(|folder| folder.join(USUAL_NAME)));
        paths.retain(|path| path.exists());
    }
    Ok(Payloads::with_bundles(paths))
}
