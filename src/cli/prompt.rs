//! Passwords that come from the user rather than from a file of settings.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use super::screen;
use crate::base::config::Settings;
use crate::base::{Context, Error, Result, Secret, text};

const MAX_PASSWORD_BYTES: u64 = 4096;

pub fn has_terminal() -> bool {
    io::stdin().is_terminal()
}

pub fn ask_secret(question: &str) -> Result<Secret> {
    screen::above_progress(|| rpassword::prompt_password(question))
        .map(Secret::new)
        .context(|| "cannot read the answer")
}

/// Puts the passwords that flags and the environment give in the settings, below those of the roster.
pub fn gather_passwords(settings: &mut Settings) -> Result<()> {
    if settings.is_on("ssh_askpass")? {
        settings.set("ssh_passwd", ask_on_request("Password for salt-ssh: ", "--askpass")?.expose());
    }
    let for_sudo = if settings.is_on("ssh_ask_sudo_pass")? {
        Some(ask_on_request("Password for sudo: ", "--ask-sudo-pass")?)
    } else if let Some(path) = settings.path("ssh_sudo_passwd_file")? {
        let first_line = text::read_file(&path)?.lines().next().filter(|line| !line.is_empty()).map(Secret::new);
        Some(first_line.ok_or_else(|| Error::config(format!("{}:1: the sudo password is missing", path.display())))?)
    } else {
        std::env::var("NATRON_SUDO_PASSWD").ok().filter(|password| !password.is_empty()).map(Secret::new)
    };
    if let Some(password) = for_sudo {
        settings.set("ssh_sudo_passwd", password.expose());
    }
    Ok(())
}

/// Without a terminal nothing is asked, but a line may be piped in, as Salt allows.
pub fn ask_on_request(question: &str, flag: &str) -> Result<Secret> {
    if std::fs::File::open("/dev/tty").is_ok() {
        ask_secret(question)
    } else {
        ask_line(question, flag).map(Secret::new)
    }
}

pub fn ask_line(question: &str, flag: &str) -> Result<String> {
    if has_terminal() {
        io::stderr().write_all(question.as_bytes()).context(|| "cannot ask")?;
    }
    let mut line = String::new();
    io::stdin().lock().take(MAX_PASSWORD_BYTES).read_line(&mut line).context(|| "cannot read the answer")?;
    match line.trim_end_matches(['\r', '\n']) {
        "" => Err(Error::usage(format!("{flag} needs a terminal")).hint("or give each answer as a line of input")),
        answer => Ok(answer.into()),
    }
}
