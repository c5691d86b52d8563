//! Runs a channel's command through `/bin/sh`, as sshd would.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::{Buf, Bytes, BytesMut};
use russh::server::{Handle, Msg};
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use rustix::process::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::watch;

use crate::base::text;
use crate::host::{Observer, process};

const SHELL: &str = "/bin/sh";
const STDERR_STREAM: u32 = 1;
const CHUNK_BYTES: usize = 32 << 10;
/// How many packets of input may wait for a command that is not reading.
const WAITING_PACKETS: usize = 8;
const CANNOT_START: u32 = 126;

pub struct Commands {
    pub user: String,
    home: PathBuf,
    /// The shells that have not been waited for, each the leader of a session. `None` once the demo is over.
    running: Mutex<Option<HashSet<Pid>>>,
}

impl Commands {
    pub fn new() -> Self {
        let machine = Observer;
        let (uid, _) = machine.own_ids();
        let progress = machine.user_by_id(uid);
        let homes = [std::env::home_dir(), progress.as_ref().map(|progress| progress.home.clone())];
        Self {
            user: progress.map_or_else(|| uid.to_string(), |progress| progress.name),
            home: homes.into_iter().flatten().find(|home| home.is_dir()).unwrap_or_else(|| "/".into()),
            running: Mutex::new(Some(HashSet::new())),
        }
    }

    /// Ends every running command with its descendants, and lets no other start.
    pub fn stop_all(&self) {
        let leaders: Vec<Pid> = self.running().take().into_iter().flatten().collect();
        process::tree::stop(&leaders, true);
    }

    pub async fn run(self: Arc<Self>, line: Vec<u8>, ends: String, channel: Channel<Msg>, session: Handle) {
        let (mut input, output) = channel.split();
        let ended = match self.spawn(&line, &ends) {
            Ok((mut child, leader)) => {
                relay(&mut child, &mut input, &output).await;
                drop(input);
                let ended = child.wait().await;
                if let Some(running) = self.running().as_mut() {
                    running.remove(&leader);
                }
                ended
            }
            Err(cause) => {
                drop(input);
                Err(cause)
            }
        };
        // This fails only if the client has gone, and then nobody is left to tell.
        let _ = report(ended, &output, &session).await;
    }

    fn running(&self) -> MutexGuard<'_, Option<HashSet<Pid>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(&self, line: &[u8], ends: &str) -> io::Result<(Child, Pid)> {
        let mut shell = Command::new(SHELL);
        shell.arg("-c").arg(OsStr::from_bytes(line)).current_dir(&self.home).env_clear();
        shell.envs(["PATH", "LANG", "TMPDIR"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        shell.env("HOME", &self.home).env("USER", &self.user).env("LOGNAME", &self.user).env("SHELL", SHELL);
        shell.env("SSH_CONNECTION", ends);
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A session of its own keeps the command from the user's terminal and its Ctrl-C, as on a real host.
        // SAFETY: setsid is safe between fork and exec.
        unsafe { shell.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };

        // The lock is held throughout, so that `stop_all` misses no command.
        let mut running = self.running();
        let running = running.as_mut().ok_or_else(|| io::Error::other("the demo is over"))?;
        let child = shell.spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        running.insert(leader);
        Ok((child, leader))
    }
}

/// Ends, and closes the pipes, when the command has ended with all its output sent, or the client has gone.
async fn relay(child: &mut Child, input: &mut ChannelReadHalf, output: &ChannelWriteHalf<Msg>) {
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else { return };
    let stdin = child.stdin.take();
    let senders = watch::Sender::new(0);
    let finished = async {
        tokio::join!(send(stdout, None, output, &senders), send(stderr, Some(STDERR_STREAM), output, &senders));
        child.wait().await
    };
    tokio::select! {
        _ = finished => {}
        () = feed(input, stdin, senders.subscribe()) => {}
    }
}

/// `senders` counts the streams that are waiting for the connection to take their output.
async fn send(
    mut pipe: impl AsyncRead + Unpin,
    stream: Option<u32>,
    output: &ChannelWriteHalf<Msg>,
    senders: &watch::Sender<usize>,
) {
    let mut buffer = BytesMut::new();
    while let Ok(1..) = pipe.read_buf(&mut buffer).await {
        let chunk = buffer.split().freeze();
        senders.send_modify(|count| *count += 1);
        let sent = match stream {
            None => output.data_bytes(chunk).await,
            Some(stream) => output.extended_data_bytes(stream, chunk).await,
        };
        senders.send_modify(|count| *count -= 1);
        if sent.is_err() {
            return;
        }
        buffer.reserve(CHUNK_BYTES);
    }
}

/// Passes the client's input on until the channel closes.
///
/// Unread input stalls russh's whole connection, which is what holds the client back. A command such as `cat` then
/// could neither write nor go on to read, so input is still taken while output is waiting.
async fn feed(input: &mut ChannelReadHalf, mut stdin: Option<ChildStdin>, mut senders: watch::Receiver<usize>) {
    let (mut waiting, mut at_end) = (VecDeque::<Bytes>::new(), false);
    loop {
        if at_end && waiting.is_empty() {
            stdin = None;
        }
        let has_room = waiting.len() < WAITING_PACKETS || *senders.borrow_and_update() > 0;
        tokio::select! {
            message = input.wait(), if has_room => match message {
                Some(ChannelMsg::Data { data }) if stdin.is_some() && !data.is_empty() => waiting.push_back(data),
                Some(ChannelMsg::Eof) => at_end = true,
                Some(ChannelMsg::Close) | None => return,
                Some(_) => {}
            },
            Some(written) = write_some(stdin.as_mut(), waiting.front_mut()) => match written {
                Ok(0) => drop(waiting.pop_front()),
                Ok(_) => {}
                Err(_) => (stdin, waiting) = (None, VecDeque::new()),
            },
            _ = senders.changed(), if !has_room => {}
        }
    }
}

/// How much of the packet is left afterwards; `None` if there is nothing to do.
async fn write_some(stdin: Option<&mut ChildStdin>, packet: Option<&mut Bytes>) -> Option<io::Result<usize>> {
    let packet = packet?;
    Some(stdin?.write_buf(packet).await.map(|_| packet.remaining()))
}

async fn report(
    ended: io::Result<ExitStatus>,
    output: &ChannelWriteHalf<Msg>,
    session: &Handle,
) -> Result<(), russh::Error> {
    match ended {
        Ok(status) => match status.signal() {
            Some(signal) => {
                let (name, dumped) = (signal_name(signal), status.core_dumped());
                let sent = session.exit_signal_request(output.id(), name, dumped, String::new(), String::new());
                sent.await.map_err(|()| russh::Error::SendError)?;
            }
            None => output.exit_status(status.code().unwrap_or_default().cast_unsigned()).await?,
        },
        Err(cause) => {
            let complaint = format!("the demo host cannot run {SHELL}: {}\n", text::os_error(&cause));
            output.extended_data_bytes(STDERR_STREAM, complaint).await?;
            output.exit_status(CANNOT_START).await?;
        }
    }
    output.eof().await?;
    output.close().await
}

fn signal_name(signal: i32) -> Sig {
    match signal {
        libc::SIGABRT => Sig::ABRT,
        libc::SIGALRM => Sig::ALRM,
        libc::SIGFPE => Sig::FPE,
        libc::SIGHUP => Sig::HUP,
        libc::SIGILL => Sig::ILL,
        libc::SIGINT => Sig::INT,
        libc::SIGKILL => Sig::KILL,
        libc::SIGPIPE => Sig::PIPE,
        libc::SIGQUIT => Sig::QUIT,
        libc::SIGSEGV => Sig::SEGV,
        libc::SIGTERM => Sig::TERM,
        libc::SIGUSR1 => Sig::USR1,
        libc::SIGUSR2 => Sig::Custom("USR2".into()),
        // OpenSSH's name for all that the protocol does not list.
        _ => Sig::Custom("SIG@openssh.com".into()),
    }
}
