//! Commands that run without the thin: `-r`, and the steps before it.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::cancel::{self, Cancel, Heartbeats, STOP_GRACE, silence_limit, too_large};
use super::shell::{self, ScriptEvent, await_exit};
use super::stream::{OutputSink, Source};
use super::sudo;
use crate::base::{Error, ErrorKind, Result, text};
use crate::roster::Host;
use crate::ssh::{Channel, Connection, Event};

/// Finds the processes of this connection's other channels and stops them. sshd starts each channel as a session
/// of its own, so they are the sessions of our parent's other children, and whatever descends from those. SSH has a
/// signal request, but OpenSSH before 9.8 ignores it for root.
///
/// Other servers may be the parent of every user's login, so there a child must also have our `SSH_CONNECTION`. The
/// script fails if it finds no process, or one that is not ours to signal.
///
/// What a shell that has exited left in the background is known by that variable too. An earlier command may have
/// started a daemon, so it must also write to a pipe, and be at most `$1` clock ticks old. Without `$1` it is spared.
const STOP_OTHER_CHANNELS: &str = concat!(
    r#"read -r server </proc/$PPID/comm; ours() { case "$server" in sshd|sshd-session|dropbear) return 0;; esac; marked; }; "#,
    r#"age=$1; read -r line </proc/$$/stat; set -- ${line##*) }; since=$((${20}-${age:-0})); "#,
    r#"stray() { [ -n "$age" ] && [ "$1" -ge "$since" ] && [ ! -e /proc/$2/exe ] && for o in /proc/$p/fd/[12]; do "#,
    r#"[ -p "$o" ] || [ -S "$o" ] && marked && return 0; done; return 1; }; "#,
    r#"marked() { [ -n "$SSH_CONNECTION" ] && tr "\000" "\n" </proc/$p/environ | grep -qxF "SSH_CONNECTION=$SSH_CONNECTION"; }; "#,
    r#"[ -d /proc/$$ ] || exit 1; all=" "; more=1; while [ -n "$more" ]; do more=; for f in /proc/[0-9]*/stat; do "#,
    r#"{ read -r line <"$f"; } 2>/dev/null || continue; p=${line%% *}; set -- ${line##*) }; "#,
    r#"case "$all$$ " in *" $p "*) continue;; esac; "#,
    r#"case "$all" in *" $2 "*|*" $4 "*) ;; *) [ "$2" = "$PPID" ] && ours || stray ${20} $4 || continue;; esac; all="$all$p "; more=1; "#,
    r#"done; done; kill $all 2>/dev/null; [ "$all" != " " ] || exit 1; sleep 1; kill -9 $all 2>/dev/null; "#,
    r#"for p in $all; do kill -0 $p 2>/dev/null || [ ! -d /proc/$p ] || exit 1; done"#,
);

/// A terminal has no end of input, only a key that ends one read. It is pressed whenever a command falls silent.
const END_OF_FILE_KEY: &[u8] = b"\x04";
const SILENCE: Duration = Duration::from_secs(1);

/// Linux counts a process's age in hundredths of a second. This allows for a slow start of the script that stops.
const SPARE_TICKS: u128 = 200;

/// Runs the command that it reads, in the user's shell. A word of further input stops the command, and so does the
/// end of input, or `silence` seconds without an empty line.
fn watching_script(prelude: &str, sudo: bool, silence: Option<u64>) -> String {
    // sudo may lead the group. Without it, a group that we do not lead could be the server's.
    let group = if sudo { "0" } else { "-$$" };
    let timer = silence.map(|seconds| {
        let count = format!("while [ $i -le {seconds} ]; do sleep 1; kill -0 $$ || exit; i=$((i+1)); done");
        format!("(i=0; trap i=0 USR1; {count}; stop) 3<&- & ")
    });
    [
        r#"r=$1; echo "$r:command"; read -r n; c=$(dd bs=1 count="$n" 2>/dev/null; echo .); c=${c%.}; "#,
        // A part of a command, or none for want of dd, must not pass for the whole.
        r#"[ $(printf %s "$c" | wc -c) -eq "$n" ] || { echo "the command did not arrive; is dd missing?" >&2; exit 127; }; "#,
        "exec 3<&0 </dev/null; ",
        // The variable marks the processes that are not in that group: under Dropbear, all.
        r#"(trap "" 1 15; signal() { for f in $(grep -l "NATRON_RUN=$r" /proc/[0-9]*/environ); do "#,
        r#"f=${f%/*}; kill -$1 ${f##*/}; done; }; "#,
        &format!("stop() {{ kill -15 $$ {group}; signal 15; sleep 1; signal 9; kill -9 {group}; }}; "),
        &timer.unwrap_or_default(),
        r#"while read -r n <&3 && [ -z "$n" ]; do kill -USR1 $!; done; stop) >/dev/null 2>&1 & "#,
        prelude,
        r#"NATRON_RUN=$r "${SHELL:-/bin/sh}" -c "$c" 3<&-; n=$?; kill -9 $!; exit $n"#,
    ]
    .concat()
}

#[derive(Debug, Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub status: i32,
}

/// Runs commands on one connection, within one host's limits.
pub struct Runner<'a> {
    pub connection: &'a Connection,
    pub cancel: &'a Cancel,
    pub max_output: u64,
    /// Gets the output as it comes.
    pub sink: Option<&'a OutputSink>,
}

/// Input that a running command gets again and again.
#[derive(Clone, Copy)]
enum Nudge {
    None,
    EndOfFile,
    Heartbeat(Duration),
}

impl Runner<'_> {
    /// Hands `command` to the login shell as it is, since that may be a router's.
    pub async fn run(&self, command: &str, input: Bytes, terminal: bool) -> Result<Output> {
        let (mut output, started) = (Output::default(), Instant::now());
        let mut channel = self.cancel.guard(self.connection.exec(command, terminal)).await?;
        let running = async {
            if !input.is_empty() {
                channel.send(input).await?;
            }
            if !terminal {
                channel.send_eof().await?;
            }
            self.collect(&mut channel, &mut output, if terminal { Nudge::EndOfFile } else { Nudge::None }).await
        };
        match self.cancel.guard(running).await {
            Err(reason) if is_stop(&reason) => Err(cancel::after_stop(reason, self.stop(channel, started).await)),
            Err(lost) if lost.kind == ErrorKind::ConnectionLost => Err(cancel::after_stop(lost, false)),
            outcome => outcome.map(|()| output),
        }
    }

    pub async fn run_script(&self, script: &str, arguments: &[&str], input: Bytes) -> Result<Output> {
        self.run(&shell::command_line(script, arguments), input, false).await
    }

    /// Runs `command` so that it ends with its connection, and with `heartbeats` also if that falls silent. `prelude` is
    /// for `sh`, and comes before it.
    pub async fn run_watched(
        &self,
        host: &Host,
        prelude: &str,
        command: &str,
        sudo: bool,
        heartbeats: Option<Heartbeats>,
    ) -> Result<Output> {
        let (nonce, watching) = (text::random_hex(8)?, watching_script(prelude, sudo, heartbeats.map(silence_limit)));
        let (mut script, mark) = self.cancel.guard(sudo::start(self.connection, host, sudo, &nonce, &watching)).await?;
        if let ScriptEvent::Exit(_) = mark {
            let (kind, what) =
                if sudo { (ErrorKind::Sudo, "under sudo") } else { (ErrorKind::Deploy, "that watches the command") };
            return Err(Error::new(kind, script.with_noise(format!("the shell {what} ended at once"))));
        }
        let mut output = Output::default();
        let running = async {
            script.channel.send(format!("{}\n{command}", command.len()).into()).await?;
            let nudge = heartbeats.map_or(Nudge::None, |(interval, _)| Nudge::Heartbeat(interval));
            self.collect(&mut script.channel, &mut output, nudge).await
        };
        match self.cancel.guard(running).await {
            Err(reason) if is_stop(&reason) => {
                let stopping = async {
                    script.send_line("stop").await?;
                    await_exit(&mut script.channel).await
                };
                Err(cancel::after_stop(reason, matches!(tokio::time::timeout(STOP_GRACE, stopping).await, Ok(Ok(_)))))
            }
            outcome => outcome.map(|()| output),
        }
    }

    async fn collect(&self, channel: &mut Channel, output: &mut Output, nudge: Nudge) -> Result<()> {
        let (pause, input) = match nudge {
            Nudge::None => (Duration::MAX, &b""[..]),
            Nudge::EndOfFile => (SILENCE, END_OF_FILE_KEY),
            Nudge::Heartbeat(interval) => (interval, &b"\n"[..]),
        };
        let mut since = Instant::now();
        loop {
            if since.elapsed() >= pause {
                channel.send(Bytes::from_static(input)).await?;
                since = Instant::now();
            }
            let Ok(event) = tokio::time::timeout(pause.saturating_sub(since.elapsed()), channel.recv()).await else {
                continue;
            };
            if let Nudge::EndOfFile = nudge {
                since = Instant::now();
            }
            let (source, so_far, bytes) = match event? {
                Event::Stdout(bytes) => (Source::Stdout, &mut output.stdout, bytes),
                Event::Stderr(bytes) => (Source::Stderr, &mut output.stderr, bytes),
                Event::Exit(status) => break output.status = status,
            };
            so_far.extend_from_slice(&bytes);
            self.sink.map_or(Ok(()), |sink| sink.push(source, &bytes))?;
            if (output.stdout.len() + output.stderr.len()) as u64 > self.max_output {
                return Err(too_large(self.max_output));
            }
        }
        Ok(())
    }

    /// `true` if the command is known to have ended, with all that held its output open.
    async fn stop(&self, mut running: Channel, started: Instant) -> bool {
        let killing = async {
            // The script would take a kept thin for part of the command.
            self.connection.unpark().await?;
            let age = started.elapsed().as_millis() / 10 + SPARE_TICKS;
            // Commands on a kept login follow each other too closely for an age to tell whose a process is.
            let age = if self.connection.is_reused() { String::new() } else { age.to_string() };
            let command = shell::command_line(STOP_OTHER_CHANNELS, &[&age]);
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
