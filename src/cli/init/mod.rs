//! `natron init`: writes a small project that works as it is.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use clap::{Arg, ArgMatches, Command, ValueHint};

use super::screen;
use crate::base::config::PROJECT_FILE;
use crate::base::{Context, Error, Result};

const IGNORED: &str = ".gitignore";
const FILES: [(&str, &str); 7] = [
    (PROJECT_FILE, include_str!("project/natron.yaml")),
    ("roster", include_str!("project/roster")),
    ("salt/top.sls", include_str!("project/salt/top.sls")),
    ("salt/hello.sls", include_str!("project/salt/hello.sls")),
    ("pillar/top.sls", include_str!("project/pillar/top.sls")),
    ("pillar/common.sls", include_str!("project/pillar/common.sls")),
    (IGNORED, include_str!("project/gitignore")),
];
const NEXT_STEPS: &str = "
Try it on three hosts inside natron:  natron ssh --demo '*' state.apply --dry-run
Then put your own hosts in `roster`:  natron ssh '*' test.ping";

pub fn define() -> Command {
    let folder = Arg::new("FOLDER").value_hint(ValueHint::DirPath).help("Where; by default, the current folder");
    Command::new("init").about("Start a project: a roster, a state, a pillar and their top files").arg(folder)
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let folder = Path::new(matches.get_one::<String>("FOLDER").map_or("", String::as_str));
    let is_taken = |name: &&str| folder.join(name).symlink_metadata().is_ok();
    // The project's file would hide a `master` beside it.
    if let Some(name) = FILES.iter().map(|it| it.0).chain(["master"]).filter(|name| *name != IGNORED).find(is_taken) {
        return Err(Error::config(format!("{} exists, so nothing was written", folder.join(name).display()))
            .hint("name a new folder: natron init NAME"));
    }
    for (name, content) in FILES {
        let (path, adds) = (folder.join(name), is_taken(&name));
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut file = File::options().append(true).create_new(!adds).open(&path)?;
            write!(file, "{}{content}", if adds { "\n" } else { "" })
        };
        write().context(|| format!("cannot write {}", path.display()))?;
        screen::say(&format!("{} {}", if adds { "Added to" } else { "Wrote" }, path.display()));
    }
    screen::say(NEXT_STEPS);
    Ok(0)
}
