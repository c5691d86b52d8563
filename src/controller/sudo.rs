//! Starts a script on a host, through sudo where the roster asks for it. On a host without sudo, doas stands in.

use std::num::NonZeroU32;
use std::time::Duration;

use super::shell::{self, Script, ScriptEvent};
use crate::base::{Error, ErrorKind, Result, Secret};
use crate::roster::Host;
use crate::ssh::{Connection, Event};

/// Slow login scripts, and sudo waiting for DNS, can take most of a minute.
pub const START_TIMEOUT: Duration = Duration::from_secs(65);
const DISMISS_TIMEOUT: Duration = Duration::from_secs(5);

/// A shell condition.
pub const ONLY_DOAS: &str = "! command -v sudo >/dev/null && command -v doas >/dev/null";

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
            Passage::Refused { .. } if !terminal && wants_terminal(&script.noise(), password.is_some()) => {
                terminal = true
            }
            Passage::Refused { asked } => return Err(refusal(&script.noise(), password.is_some(), asked)),
        }
    }
}

pub fn password(host: &Host) -> Option<&Secret> {
    host.sudo_password.as_ref().or(host.login.password.as_ref())
}

/// For a script whose sudo prompts with `NONCE:password PID;`, or that prints `NONCE:doas` before doas may prompt, and
/// whose command then prints a marked line.
pub async fn pass(connection: &Connection, script: &mut Script, password: Option<&Secret>) -> Result<()> {
    match pass_sudo(connection, script, password, START_TIMEOUT).await? {
        Passage::Through => Ok(()),
        Passage::Refused { asked } => Err(refusal(&script.noise(), password.is_some(), asked)),
    }
}

fn command_line(host: &Host, has_password: bool, terminal: bool, nonce: &str, script: &str) -> String {
    let raw_mode = if terminal { "stty raw -echo -iexten 2>/dev/null; " } else { "" };
    // Without a password, -n keeps sudo from counting a failed attempt against the account.
    let asking = if has_password { r#"-S -p "$1:password $$;""# } else { "-n" };
    let user = if host.sudo_user.is_some() { r#" -u "$3""# } else { "" };
    let doas = if has_password && terminal { r#"echo "$1:doas"; exec doas"# } else { "exec doas -n" };
    let command = format!(r#"{user} -- /bin/sh -c "$2" natron "$1""#);
    let outer = format!("{raw_mode}if {ONLY_DOAS}; then {doas}{command}; fi; exec sudo {asking}{command}");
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
        let (password, process) = match (script.listen(time_limit).await?, password) {
            (ScriptEvent::Exit(_), _) => return Ok(Passage::Refused { asked }),
            (ScriptEvent::Mark { word, rest }, Some(password)) if word == "password" => (password, rest.parse().ok()),
            (ScriptEvent::Mark { word, .. }, Some(password)) if word == "doas" => {
                match tokio::time::timeout(time_limit, await_doas(script)).await {
                    Ok(Ok(Doas::Asks)) => (password, None),
                    Ok(Ok(Doas::Granted)) => continue,
                    Ok(Ok(Doas::Ended)) => return Ok(Passage::Refused { asked }),
                    Ok(Err(error)) => return Err(error),
                    Err(_) => {
                        let message = script.with_noise("doas did not ask for a password".into());
                        return Err(Error::new(ErrorKind::Sudo, message));
                    }
                }
            }
            (ScriptEvent::Mark { .. }, _) => {
                script.stderr.clear();
                return Ok(Passage::Through);
            }
        };
        if let Err(error) = may_answer(connection, password, std::mem::replace(&mut asked, true)) {
            if let Some(process) = process {
                dismiss(connection, process).await;
            }
            return Err(error);
        }
        script.send_line(password.expose()).await?;
    }
}

fn may_answer(connection: &Connection, password: &Secret, asked_before: bool) -> Result<()> {
    if asked_before {
        return Err(Error::new(ErrorKind::Sudo, "sudo refused the password").hint(PASSWORD_SOURCES));
    }
    if password.expose().contains(['\n', '\r']) {
        return Err(Error::new(ErrorKind::Sudo, "the sudo password holds a line break"));
    }
    connection.check_verified()
}

/// Ends a sudo that waits at its prompt. PAM would count the end of input as another wrong password, and under sudo-rs
/// as two, which is enough to lock an account.
async fn dismiss(connection: &Connection, process: NonZeroU32) {
    let killing = async {
        let command = shell::command_line(r#"kill -9 "$1""#, &[&process.to_string()]);
        shell::await_exit(&mut connection.exec(&command, false).await?).await
    };
    let _ = tokio::time::timeout(DISMISS_TIMEOUT, killing).await;
}

enum Doas {
    Asks,
    Granted,
    Ended,
}

/// doas has a prompt of its own, on the terminal, and discards what is typed before it.
async fn await_doas(script: &mut Script) -> Result<Doas> {
    loop {
        let shown = String::from_utf8_lossy(&script.stdout);
        if shown.contains(":granted") {
            return Ok(Doas::Granted);
        }
        if shown.rsplit_once("doas (").is_some_and(|(_, prompt)| prompt.ends_with(") password: ")) {
            script.stdout.clear();
            return Ok(Doas::Asks);
        }
        script.stdout.drain(..script.stdout.len().saturating_sub(PROMPT_ROOM));
        match script.channel.recv().await? {
            Event::Stdout(bytes) | Event::Stderr(bytes) => script.stdout.extend_from_slice(&bytes),
            Event::Exit(_) => return Ok(Doas::Ended),
        }
    }
}

const PROMPT_ROOM: usize = 1024;

const PASSWORD_SOURCES: &str =
    "give it as sudo_passwd in the roster, by --ask-sudo-pass or --sudo-passwd-file, or in NATRON_SUDO_PASSWD";

/// sudo's words for `requiretty` are translated, but every translation has one of these. doas reads a password only
/// from a terminal.
fn wants_terminal(complaint: &str, has_password: bool) -> bool {
    let complaint = complaint.to_lowercase();
    complaint.lines().any(|line| {
        if line.starts_with("doas:") {
            return has_password && line.ends_with("required");
        }
        line.contains("sudo") && !line.contains("/bin/sh") && ["tty", "termin"].iter().any(|word| line.contains(word))
    })
}

fn refusal(complaint: &str, has_password: bool, asked: bool) -> Error {
    // sudo repeats the whole script when it forbids it.
    let complaint = complaint.split(" -c ").next().unwrap_or_default();
    let error =
        Error::new(ErrorKind::Sudo, if complaint.is_empty() { "sudo failed without a word" } else { complaint });
    let says = |words| complaint.contains(words);
    if says("unknown user") || (says("user '") && says("' not found")) {
        error
    } else if says("not found") {
        error.hint("install sudo or doas, or log in as root and drop `sudo: true`")
    } else if says("doas: Authentication failed") {
        Error::new(ErrorKind::Sudo, "doas refused the password").hint(PASSWORD_SOURCES)
    } else if says("doas: Operation not permitted") {
        error.hint("doas.conf must permit the user to run /bin/sh")
    } else if !has_password && !says("I'm afraid I can't do that") {
        error.hint(format!("if sudo wants a password, {PASSWORD_SOURCES}"))
    } else if asked || says("I'm afraid I can't do that") {
        error.hint("the user must be allowed to run /bin/sh through sudo")
    } else {
        error
    }
}
