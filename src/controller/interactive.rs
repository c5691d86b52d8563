//! `natron shell`: a login that a person types into.

use bytes::Bytes;
use tokio::sync::mpsc::Receiver;

use super::shell::{Script, command_line};
use super::sudo;
use crate::base::{Result, text};
use crate::roster::Host;
use crate::ssh::{Connection, Event, Interactive, Terminal};

/// The user's terminal.
pub trait Console: Send + Sync {
    fn terminal(&self) -> Terminal;

    /// From now on every key goes to the host. Until then, a login may ask questions and Ctrl-C stops it.
    fn attach(&self) -> Result<Receiver<Typed>>;

    fn show(&self, bytes: &[u8]);
}

pub enum Typed {
    Keys(Bytes),
    Resized,
    /// The terminal is gone, or the user has given the connection up.
    Quit,
}

/// What ssh exits with when it is cut off.
const CUT_OFF: i32 = 255;

/// Returns the shell's exit status.
pub async fn run(connection: &Connection, host: &Host, console: &dyn Console) -> Result<i32> {
    // Without a password of ours, sudo asks the user.
    let password = sudo::password(host).filter(|_| host.sudo && connection.is_native());
    let (nonce, user) = (text::random_hex(8)?, host.sudo_user.as_deref().unwrap_or("root"));
    let login = r#"-u "$2" -- /bin/sh -c 'cd; exec "$SHELL" -l'"#;
    let marked_login = r#"-u "$2" -- /bin/sh -c 'echo "$0:granted"; cd; exec "$SHELL" -l' "$1""#;
    let (doas, sudo) = match password {
        Some(_) => (
            format!(r#"echo "$1:doas"; exec doas {marked_login}"#),
            format!(r#"-H -p "$1:password $$;" {marked_login}"#),
        ),
        None => (format!("exec doas {login}"), r#"-u "$2" -i"#.into()),
    };
    let through_sudo = format!("if {}; then {doas}; fi; exec sudo {sudo}", sudo::ONLY_DOAS);
    let command = host.sudo.then(|| command_line(&through_sudo, &[&nonce, user]));
    let mut script = match connection.interact(command.as_deref(), &console.terminal()).await? {
        Interactive::Started(channel) => Script::new(*channel, &nonce),
        Interactive::Ended(status) => return Ok(status),
    };
    if password.is_some() {
        sudo::pass(connection, &mut script, password).await?;
    }
    let (mut typed, mut channel) = (console.attach()?, script.channel);
    console.show(&script.stdout);
    loop {
        tokio::select! {
            // Keys come first, so that Ctrl-C gets through a flood of output.
            biased;
            typed = typed.recv() => match typed {
                Some(Typed::Keys(keys)) => channel.send(keys).await?,
                Some(Typed::Resized) => channel.resize(console.terminal().size).await,
                Some(Typed::Quit) | None => return Ok(CUT_OFF),
            },
            event = channel.recv() => match event? {
                Event::Stdout(bytes) | Event::Stderr(bytes) => console.show(&bytes),
                Event::Exit(status) => return Ok(status),
            },
        }
    }
}
