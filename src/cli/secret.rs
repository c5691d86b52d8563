//! `natron secret`: makes and changes the gpg values of a pillar, state or roster file.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use tokio::signal::unix::{SignalKind, signal};

use super::flags::{self, option};
use super::{exec, prompt, screen};
use crate::base::config::{Role, Settings};
use crate::base::{Context, Error, Result, json, text, yaml};
use crate::controller::secret::{Keyring, Opened, SECRET_BEGIN, SECRET_END};
use crate::render::gpg;

const MAX_SECRET_BYTES: u64 = 1 << 20;
const EXAMPLES: &str = "Examples:
  natron secret encrypt db_password >>pillar/common.sls
  natron secret encrypt tls_key <site.key >>pillar/web.sls
  natron secret edit pillar/common.sls";

pub fn define() -> Command {
    let action = |name, about| {
        let recipient = option("recipient", "recipient", "KEY", "Encrypt for this gpg key; may be repeated");
        Command::new(name).about(about).arg(recipient.action(ArgAction::Append)).args(flags::configuration())
    };
    let encrypt = action("encrypt", "Encrypt what is typed or piped in, and print it");
    let edit = action("edit", "Open a file in $VISUAL or $EDITOR, with its secrets readable");
    Command::new("secret")
        .about("Encrypt a value with gpg, or edit a file that has such values")
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .subcommand(encrypt.arg(Arg::new("NAME").help("Print it as the value of this key, in YAML")))
        .subcommand(edit.arg(Arg::new("FILE").required(true).value_hint(ValueHint::FilePath).help("The file")))
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let (action, matches) = matches.subcommand().unwrap_or(("", matches));
    let settings = flags::settings(matches, "", Role::Master)?;
    let keyring = Keyring::new(&settings, exec::words(matches, &["recipient"]));
    if action == "edit" {
        return edit(exec::words(matches, &["FILE"]).concat().as_ref(), keyring, &settings).map(|()| 0);
    }
    let message = keyring.encrypt(&read_secret()?)?;
    let Some(name) = matches.get_one::<String>("NAME") else { return screen::print(message.as_bytes()) };
    let is_plain =
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && yaml::load_word(name).as_str() == Some(name);
    let key = if is_plain { name.clone() } else { json::to_string(&name.into(), &json::Style::default()) };
    let lines = message.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n");
    screen::print(lines.fold(format!("{key}: |\n"), |text, line| text + &line).as_bytes())
}

fn read_secret() -> Result<Vec<u8>> {
    let mut secret = Vec::new();
    if prompt::has_terminal() {
        secret.extend(prompt::ask_secret("Secret: ")?.expose().bytes());
        if prompt::ask_secret("Again: ")?.expose().as_bytes() != secret {
            return Err(Error::usage("the two differ"));
        }
    } else {
        io::stdin().take(MAX_SECRET_BYTES + 1).read_to_end(&mut secret).context(|| "cannot read the secret")?;
    }
    match secret.len() as u64 {
        1..=MAX_SECRET_BYTES => Ok(secret),
        0 => Err(Error::usage("the secret is empty").hint("type it, or pipe it in")),
        _ => Err(Error::usage(format!("the secret is over {} MiB", MAX_SECRET_BYTES >> 20))),
    }
}

fn edit(file: &Path, mut keyring: Keyring, settings: &Settings) -> Result<()> {
    let (origin, before) = (file.display().to_string(), text::read_file(file)?);
    let opened = Opened::open(&before, &origin, |message| keyring.decrypt(message))?;
    keyring.keep_readers_of(opened.messages())?;
    // Where there is such a folder, it is in memory.
    let place = std::env::var_os("XDG_RUNTIME_DIR").map_or_else(std::env::temp_dir, PathBuf::from);
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("natron-secret").permissions(private).tempdir_in(&place);
    let folder = folder.context(|| format!("cannot write in {}", place.display()))?;
    let copy = folder.path().join(file.file_name().unwrap_or_default());
    fs::write(&copy, &opened.text).context(|| format!("cannot write {}", copy.display()))?;
    screen::say(&format!("What stands between the lines {SECRET_BEGIN} and {SECRET_END} will be encrypted."));
    let ended = run_editor(&copy);
    if fs::read(&copy).is_ok_and(|edited| edited == opened.text.as_bytes()) {
        return ended.map(|()| screen::say(&format!("{origin} is unchanged")));
    }

    let save = || {
        let after =
            opened.close(&ended.and_then(|()| text::read_file(&copy))?, &origin, |plain| keyring.encrypt(plain))?;
        let is_decrypted = settings.get("decrypt_pillar").is_some()
            || after.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("gpg"))
            || settings.text("renderer")?.is_some_and(|pipe| pipe.contains("gpg"));
        if !is_decrypted && after.contains(gpg::BEGIN) && !before.contains(gpg::BEGIN) {
            return Err(Error::config(format!(
                "{origin} needs the first line #!jinja|yaml|gpg, or its secrets stay encrypted"
            )));
        }
        if text::read_file(file)? != before {
            return Err(Error::config(format!("{origin} has changed meanwhile")));
        }
        replace(file, &after).context(|| format!("cannot write {origin}"))
    };
    save().map_err(|error| {
        let _kept = folder.keep();
        let more = format!("nothing was saved; your text is in {}, which you should then delete", copy.display());
        error.reworded(|why| format!("{why}\n{more}"))
    })?;
    screen::say(&format!("{origin} is saved"));
    Ok(())
}

fn run_editor(file: &Path) -> Result<()> {
    // Signals are the editor's. One that ended natron would leave the plain text behind.
    let script = r#"trap : INT QUIT; eval "${VISUAL:-${EDITOR:-vi}}" '"$0"'"#;
    let run = async {
        for kind in [SignalKind::interrupt(), SignalKind::quit(), SignalKind::hangup(), SignalKind::terminate()] {
            drop(signal(kind)?);
        }
        std::process::Command::new("/bin/sh").args(["-c", script]).arg(file).status()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.and_then(|runtime| runtime.block_on(run)).context(|| "cannot start the editor")? {
        status if status.success() => Ok(()),
        status => Err(Error::execution(format!("the editor ended with {status}"))),
    }
}

fn replace(file: &Path, content: &str) -> io::Result<()> {
    let (file, info) = (file.canonicalize()?, file.metadata()?);
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    new.write_all(content.as_bytes())?;
    fchown(&new, Some(info.uid()), Some(info.gid()))?;
    new.as_file().set_permissions(info.permissions()).and_then(|()| new.as_file().sync_all())?;
    new.persist(&file).map(drop).map_err(|failed| failed.error)
}
