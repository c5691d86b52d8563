//! Starts a script on a host, through sudo where the roster asks for it.

use std::time::Duration;

use super::shell::{self, Script, ScriptEvent};
use crate::base::{Error, ErrorKind, Result, Secret};
use crate::roster::Host;
use crate::ssh::Connection;

/// Slow login scripts, and sudo waiting for DNS, can take most of a minute.
pub const START_TIMEOUT: Duration = Duration::from_secs(65);

/// Starts `script`, which gets `nonce` as `$1` and must begin by printing a marked line. Returns that line, or
/// the exit that came in its place.
pub async fn start(
    connection: &Connection,
    host: &Host,
    sudo: bool,
    nonce: &str,
    script: &str,
) -> Result<(Script, ScriptEvent)> {
    let time_limit = host.login.timeout.unwrap_or_default().max(START_TIMEOUT);
    if !sudo {
        let mut script = Script::new(connection.exec(&shell::command_line(script, &[nonce]), false).await?, nonce);
        let event = script.listen(time_limit).await?;
        return Ok((script, event));
    }
    let password = password(host);
    // A terminal is slower and less transparent than a pipe, so it is used only once sudo has asked for one.
    let mut terminal = false;
    loop {
        let command = command_line(host, password.is_some(), terminal, nonce, script);
        let mut script = Script::new(connection.exec(&command, terminal).await?, nonce);
        match pass_sudo(connection, &mut script, password, time_limit).await? {
            Passage::Through => {
                let event = script.listen(time_limit).await?;
                return Ok((script, event));
            }
            Passage::Refused { .. } if !terminal && wants_terminal(&script.noise()) => terminal = true,
            Passage::Refused { asked } => return Err(refusal(&script.noise(), password.is_some(), asked)),
        }
    }
}

pub fn password(host: &Host) -> Option<&Secret> {
    host.sudo_password.as_ref().or(host.login.password.as_ref())
}

/// For a script whose sudo prompts with `NONCE:password;`, and whose command then prints a marked line.
pub async fn pass(connection: &Connection, script: &mut Script, password: Option<&Secret>) -> Result<()> {
    match pass_sudo(connection, script, password, START_TIMEOUT).await? {
        Passage::Through => Ok(()),
        Passage::Refused { asked } => Err(refusal(&script.noise(), password.is_some(), asked)),
    }
}

fn command_line(host: &Host, has_password: bool, terminal: bool, nonce: &str, script: &str) -> String {
    let raw_mode = if terminal { "stty raw -echo -iexten 2>/dev/null; " } else { "" };
    // Without a password, -n keeps sudo from counting a failed attempt against the account.
    let asking = if has_password { r#"-S -p "$1:password;""# } else { "-n" };
    let user = if host.sudo_user.is_some() { r#" -u "$3""# } else { "" };
    let outer = format!(r#"{raw_mode}exec sudo {asking}{user} -- /bin/sh -c "$2" natron "$1""#);
    let inner = format!(r#"{raw_mode}echo "$1:granted"; {script}"#);
    shell::command_line(&outer, &[nonce, &inner, host.sudo_user.as_deref().unwrap_or_default()])
}

enum Passage {
    Through,
    Refused { asked: bool },
}

async fn pass_sudo(
    connection: &Connection,
    script: &mut Script,
    password: Option<&Secret>,
    time_limit: Duration,
) -> Result<Passage> {
    let mut asked = false;
    loop {
        match (script.listen(time_limit).await?, password) {
            (ScriptEvent::Exit(_), _) => return Ok(Passage::Refused { asked }),
            (ScriptEvent::Mark { word, .. }, Some(password)) if word == "password" => {
                if std::mem::replace(&mut asked, true) {
                    return Err(Error::new(ErrorKind::Sudo, "sudo refused the password").hint(PASSWORD_SOURCES));
                }
                if password.expose().contains(['\n', '\r']) {
                    return Err(Error::new(ErrorKind::Sudo, "the sudo password holds a line break"));
                }
                connection.check_verified()?;
                script.send_line(password.expose()).await?;
            }
            (ScriptEvent::Mark { .. }, _) => {
                script.stderr.clear();
                return Ok(Passage::Through);
            }
        }
    }
}

const PASSWORD_SOURCES: &str =
    "give it as sudo_passwd in the roster, by --ask-sudo-pass or --sudo-passwd-file, or in NATRON_SUDO_PASSWD";

/// sudo's words for `requiretty` are translated, but every translation has one of these.
fn wants_terminal(complaint: &str) -> bool {
    let complaint = complaint.to_lowercase();
    complaint.lines().any(|line| {
        line.contains("sudo") && !line.contains("/bin/sh") && ["tty", "termin"].iter().any(|word| line.contains(word))
    })
}

fn refusal(complaint: &str, has_password: bool, asked: bool) -> Error {
    // sudo repeats the whole script when it forbids it.
    let complaint = complaint.split(" -c ").next().unwrap_or_default();
    let error =
        Error::new(ErrorKind::Sudo, if complaint.is_empty() { "sudo failed without a word" } else { complaint });
    if complaint.contains("not found") {
        error.hint("install sudo, or log in as root and drop `sudo: true`")
    } else if !has_password && !complaint.contains("unknown user") {
        error.hint(format!("if sudo wants a password, {PASSWORD_SOURCES}"))
    } else if asked {
        error.hint("the user must be allowed to run /bin/sh through sudo")
    } else {
        error
    }
}
