//! Commands that run without the thin: `-r`, and the steps before it.

use std::time::Duration;

use bytes::Bytes;

use super::halt::{self, Halt, STOP_GRACE};
use super::outcome::too_large;
use super::shell::{self, Heard, await_exit};
use super::sudo;
use crate::roster::Host;
use crate::ssh::{Channel, Connection, Event};
use crate::value::{Error, ErrorKind, Result, text};

/// Finds the processes of this connection's other channels and stops them. sshd starts each channel as a session
/// of its own, so they are the sessions of our parent's other children, and whatever descends from those. SSH has a
/// signal request, but OpenSSH before 9.8 ignores it for root.
///
/// Other servers may be the parent of every user's login, so there a child must also have our `SSH_CONNECTION`. The
/// script fails if it finds no process, or one that is not ours to signal.
const STOP_OTHER_CHANNELS: &str = concat!(
    r#"read -r server </proc/$PPID/comm; ours() { case "$server" in sshd|sshd-session|dropbear) return 0;; esac; "#,
    r#"[ -n "$SSH_CONNECTION" ] && tr "\000" "\n" </proc/$p/environ | grep -qxF "SSH_CONNECTION=$SSH_CONNECTION"; }; "#,
    r#"[ -d /proc/$$ ] || exit 1; all=" "; more=1; while [ -n "$more" ]; do more=; for f in /proc/[0-9]*/stat; do "#,
    r#"{ read -r line <"$f"; } 2>/dev/null || continue; p=${line%% *}; set -- ${line##*) }; "#,
    r#"case "$all$$ " in *" $p "*) continue;; esac; "#,
    r#"case "$all" in *" $2 "*|*" $4 "*) ;; *) [ "$2" = "$PPID" ] && ours || continue;; esac; all="$all$p "; more=1; "#,
    r#"done; done; kill $all 2>/dev/null; [ "$all" != " " ] || exit 1; sleep 1; kill -9 $all 2>/dev/null; "#,
    r#"for p in $all; do kill -0 $p 2>/dev/null || [ ! -d /proc/$p ] || exit 1; done"#,
);

/// A terminal has no end of input, only a key that ends one read. It is pressed whenever a command falls silent.
const END_OF_FILE_KEY: &[u8] = b"\x04";
const SILENCE: Duration = Duration::from_secs(1);

/// Runs the command that it reads, in root's shell. Any further input, or its end, stops the command.
const RUN_WATCHED: &str = concat!(
    r#"echo "$1:command"; read -r n; c=$(dd bs=1 count="$n" 2>/dev/null); exec 3<&0 </dev/null; "#,
    r#"(trap "" 1 15; read -r n <&3; kill 0; sleep 1; kill -9 0) >/dev/null 2>&1 & "#,
    r#""${SHELL:-/bin/sh}" -c "$c" 3<&-; n=$?; kill -9 $!; exit $n"#,
);

#[derive(Debug, Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub status: i32,
}

/// Runs commands on one connection, within one host's limits.
pub struct Runner<'a> {
    pub connection: &'a Connection,
    pub halt: &'a Halt,
    pub max_output: u64,
}

impl Runner<'_> {
    /// Hands `command` to the login shell as it is, since that may be a router's.
    pub async fn run(&self, command: &str, input: Bytes, terminal: bool) -> Result<Output> {
        let mut output = Output::default();
        let mut channel = self.halt.guard(self.connection.exec(command, terminal)).await?;
        let running = async {
            if !input.is_empty() {
                channel.send(input).await?;
            }
            if !terminal {
                channel.send_eof().await?;
            }
            self.collect(&mut channel, &mut output, terminal).await
        };
        match self.halt.guard(running).await {
            Err(reason) if is_stop(&reason) => Err(halt::after_stop(reason, self.stop(channel).await)),
            Err(lost) if lost.kind == ErrorKind::ConnectionLost => Err(halt::after_stop(lost, false)),
            outcome => outcome.map(|()| output),
        }
    }

    pub async fn run_script(&self, script: &str, arguments: &[&str], input: Bytes) -> Result<Output> {
        self.run(&shell::command_line(script, arguments), input, false).await
    }

    pub async fn run_with_sudo(&self, host: &Host, command: &str) -> Result<Output> {
        let nonce = text::random_hex(8)?;
        let (mut script, heard) =
            self.halt.guard(sudo::start(self.connection, host, true, &nonce, RUN_WATCHED)).await?;
        if let Heard::Exit(_) = heard {
            return Err(Error::new(ErrorKind::Sudo, script.with_noise("the shell under sudo ended at once".into())));
        }
        let mut output = Output::default();
        let running = async {
            script.channel.send(format!("{}\n{command}", command.len()).into()).await?;
            self.collect(&mut script.channel, &mut output, false).await
        };
        match self.halt.guard(running).await {
            Err(reason) if is_stop(&reason) => {
                let stopping = async {
                    script.send_line("stop").await?;
                    await_exit(&mut script.channel).await
                };
                Err(halt::after_stop(reason, matches!(tokio::time::timeout(STOP_GRACE, stopping).await, Ok(Ok(_)))))
            }
            outcome => outcome.map(|()| output),
        }
    }

    async fn collect(&self, channel: &mut Channel, output: &mut Output, ends_reads: bool) -> Result<()> {
        let patience = if ends_reads { SILENCE } else { Duration::MAX };
        loop {
            let Ok(event) = tokio::time::timeout(patience, channel.recv()).await else {
                channel.send(Bytes::from_static(END_OF_FILE_KEY)).await?;
                continue;
            };
            match event? {
                Event::Stdout(bytes) => output.stdout.extend_from_slice(&bytes),
                Event::Stderr(bytes) => output.stderr.extend_from_slice(&bytes),
                Event::Exit(status) => break output.status = status,
            }
            if (output.stdout.len() + output.stderr.len()) as u64 > self.max_output {
                return Err(too_large(self.max_output));
            }
        }
        Ok(())
    }

    /// `true` if the command is known to have ended, with all that held its output open.
    async fn stop(&self, mut running: Channel) -> bool {
        let killing = async {
            let command = shell::command_line(STOP_OTHER_CHANNELS, &[]);
            let status = await_exit(&mut self.connection.exec(&command, false).await?).await?;
            if status == 0 { Ok(()) } else { Err(Error::execution("a process was not stopped")) }
        };
        let stopping = async { tokio::try_join!(killing, await_exit(&mut running)) };
        // The system's ssh may share its connection with the user's own logins, which are not ours to stop.
        self.connection.is_native() && matches!(tokio::time::timeout(STOP_GRACE, stopping).await, Ok(Ok(_)))
    }
}

fn is_stop(reason: &Error) -> bool {
    matches!(reason.kind, ErrorKind::Interrupted | ErrorKind::Deadline | ErrorKind::OutputTooLarge)
}
