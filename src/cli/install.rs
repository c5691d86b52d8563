//! What belongs beside the program: links with Salt's names, shell completion and man pages.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgMatches, Command, ValueHint, value_parser};
use clap_complete::Shell;

use super::{SUBCOMMANDS, flags, program, screen};
use crate::base::{Context, Error, Result};
use crate::engine::runtime;

fn folder(help: &'static str) -> Arg {
    Arg::new("DIR").value_parser(value_parser!(PathBuf)).value_hint(ValueHint::DirPath).help(help)
}

/// These work only with natron's master, so one that is Salt's is left in place, and the others with it.
const MASTERS_NAMES: [&str; 6] = ["salt-master", "salt", "salt-run", "salt-cp", "salt-api", "salt-syndic"];

pub fn define_links() -> Command {
    Command::new("links")
        .about("Make links with Salt's command names, so that existing scripts run natron")
        .arg(folder("A folder on your PATH").required(true))
        .arg(flags::switch("force", "master", "Link the master's commands even though Salt's are on the PATH"))
}

pub fn links(matches: &ArgMatches) -> Result<u8> {
    let folder = matches.get_one::<PathBuf>("DIR").cloned().unwrap_or_default();
    let natron = std::env::current_exe().context(|| "cannot find natron's own file")?;
    let is_missing = |link: &&PathBuf| link.canonicalize().ok() != natron.canonicalize().ok();
    let mut names: Vec<_> = SUBCOMMANDS.iter().filter_map(|command| command.salt_name).collect();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(folder.clone()).chain(std::env::split_paths(&path));
    let mut masters_programs = folders.flat_map(|folder| MASTERS_NAMES.map(|name| folder.join(name)));
    if let Some(salts) = masters_programs.find(|file| file.symlink_metadata().is_ok() && is_missing(&file))
        && !matches.get_flag("force")
    {
        screen::say(&format!(
            "{} exists, so {} are not linked; --master links them.",
            salts.display(),
            MASTERS_NAMES.join(", ")
        ));
        names.retain(|name| !MASTERS_NAMES.contains(name));
    }
    let links: Vec<PathBuf> = names.iter().map(|name| folder.join(name)).collect();
    let missing: Vec<_> = links.iter().filter(is_missing).collect();
    if let Some(taken) = missing.iter().find(|link| link.symlink_metadata().is_ok()) {
        return Err(Error::config(format!("{} exists, and is not a link to this natron", taken.display()))
            .hint("remove it, or choose a folder that comes earlier on your PATH; no link was made"));
    }
    std::fs::create_dir_all(&folder).context(|| format!("cannot make {}", folder.display()))?;
    for link in missing {
        std::os::unix::fs::symlink(&natron, link).context(|| format!("cannot make {}", link.display()))?;
    }
    screen::print(links.iter().map(|link| format!("{}\n", link.display())).collect::<String>().as_bytes())
}

pub fn define_completions() -> Command {
    Command::new("completions")
        .about("Print a shell's completion script")
        .arg(Arg::new("SHELL").required(true).value_parser(value_parser!(Shell)))
}

pub fn completions(matches: &ArgMatches) -> Result<u8> {
    let offer_functions = |argument: Arg| match argument.get_id().as_str() {
        "FUNCTION" => argument.value_parser(PossibleValuesParser::new(runtime::function_names())),
        _ => argument,
    };
    let mut program = program().mut_subcommands(|command| command.mut_args(offer_functions));
    let mut script = Vec::new();
    let shell = matches.get_one::<Shell>("SHELL").copied().unwrap_or(Shell::Bash);
    clap_complete::generate(shell, &mut program, "natron", &mut script);
    screen::print(&script)
}

pub fn define_man() -> Command {
    Command::new("man")
        .about("Print the man page, or write one for each command")
        .arg(folder("Write all pages here, as in /usr/local/share/man/man1"))
}

pub fn man(matches: &ArgMatches) -> Result<u8> {
    let program = program().disable_help_subcommand(true);
    let Some(folder) = matches.get_one::<PathBuf>("DIR") else {
        let mut page = Vec::new();
        clap_mangen::Man::new(program).render(&mut page).context(|| "cannot make the man page")?;
        return screen::print(&page);
    };
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(program, folder));
    written.map(|()| 0).context(|| format!("cannot write the man pages in {}", folder.display()))
}
