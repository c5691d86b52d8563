//! The thin's end of the SSH channel.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use log::{LevelFilter, Log, Metadata, Record};
use rustix::event::{PollFd, PollFlags, poll};

use super::bridge::{Channel, Notifier, out_of_turn, read_frame};
use super::protocol::{self, FromThin, NOT_ALL_STOPPED, ToThin};
use crate::base::{Context, Error, Result};
use crate::engine::extensions::Index;
use crate::engine::remote::{Answer, Call, Controller, Explanation, Question, Reply};
use crate::host::process;

/// The exit status after the controller called the work off or vanished.
const STOPPED: i32 = 130;
/// Held from the moment a stop begins until the process exits.
static STOPPING: Mutex<()> = Mutex::new(());

/// Any thread may send a frame.
#[derive(Clone)]
struct Output(Arc<Mutex<File>>);

impl Output {
    fn send(&self, message: FromThin) -> io::Result<()> {
        let file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        protocol::write_frame(&mut BufWriter::new(&*file), message)
    }
}

pub struct Link {
    output: Output,
    messages: Receiver<ToThin>,
}

impl Link {
    /// Moves the channel off the standard descriptors, where a child could disturb it, and says that we are ready.
    /// Returns the controller's first message, unless that takes longer than `time_limit`.
    pub fn open(nonce: &str, time_limit: Option<Duration>) -> io::Result<(Opening, ToThin)> {
        let mut input = Input::of_stdin(time_limit)?;
        let mut output = File::from(rustix::io::fcntl_dupfd_cloexec(io::stdout(), 3)?);
        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stderr(&null)?;
        output.write_all(protocol::ready_line(nonce).as_bytes())?;
        let first = read_frame(&mut input)?;
        Ok((Opening { input, output }, first))
    }

    /// Never returns if a stop has begun.
    pub fn await_any_stop(&self) {
        drop(STOPPING.lock());
    }

    /// Puts off any stop until `work` is done.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        let _no_stop = STOPPING.lock();
        work()
    }

    /// Sends the log to the controller.
    pub fn forward_log(&self, level: LevelFilter) {
        if log::set_boxed_logger(Box::new(Forwarder(self.output.clone()))).is_ok() {
            log::set_max_level(level);
        }
    }
}

impl Channel for Link {
    fn send(&self, message: FromThin) -> Result<()> {
        self.output.send(message).context(|| "cannot answer the controller")
    }

    fn notifier(&self) -> Option<Notifier> {
        let output = self.output.clone();
        Some(Box::new(move |message| drop(output.send(message))))
    }

    fn receive(&self) -> Result<ToThin> {
        self.messages.recv().map_err(|_| Error::protocol("the controller is gone"))
    }

    fn as_controller(&self) -> Option<&dyn Controller> {
        Some(self)
    }
}

impl Controller for Link {
    fn extensions(&self) -> Result<Index> {
        self.send(FromThin::Extensions {})?;
        let ToThin::Extensions { index } = self.receive()? else { return Err(out_of_turn()) };
        Ok(index)
    }

    fn call(&self, call: Call, answer: &mut dyn FnMut(Question) -> Answer) -> Result<Reply> {
        self.send(FromThin::Call { call })?;
        loop {
            match self.receive()? {
                ToThin::Ask { number, question } => self.send(FromThin::Answer { number, answer: answer(question) })?,
                ToThin::Replied { reply } => return reply,
                _ => return Err(out_of_turn()),
            }
        }
    }

    fn explain(&self, explanation: Explanation) -> Result<()> {
        self.notify(FromThin::Explain { explanation })
    }
}

struct Forwarder(Output);

impl Log for Forwarder {
    /// Libraries' records may hold what travels on the wire.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("natron")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message =
            FromThin::Log { level: record.level().to_string(), message: crate::base::secrets::for_log(record.args()) };
        // The watching thread deals with a lost controller.
        let _ = self.0.send(message);
    }

    fn flush(&self) {}
}

/// A link that has no thread yet, so the process may still change its environment.
pub struct Opening {
    input: Input,
    output: File,
}

impl Opening {
    /// From here on, a stop, a closed channel or a long silence ends all work.
    pub fn watch(mut self, time_limit: Option<Duration>) -> io::Result<Link> {
        self.input.time_limit = time_limit;
        let (sender, messages) = sync_channel(4);
        std::thread::Builder::new().spawn(move || {
            if relay(self.input, &sender) {
                return;
            }
            let _stopping = STOPPING.lock();
            std::process::exit(if process::stop_all() { STOPPED } else { NOT_ALL_STOPPED })
        })?;
        Ok(Link { output: Output(Arc::new(self.output.into())), messages })
    }
}

/// `true` if the controller ended in good order.
fn relay(mut input: impl Read, sender: &SyncSender<ToThin>) -> bool {
    loop {
        match read_frame(&mut input) {
            Ok(ToThin::Heartbeat) => {}
            Ok(ToThin::End) => return sender.send(ToThin::End).is_ok(),
            Ok(ToThin::Stop) | Err(_) => return false,
            Ok(message) => {
                if sender.send(message).is_err() {
                    return false;
                }
            }
        }
    }
}

/// The channel's input, which fails after a silence longer than `time_limit`. It has no buffer, since on a kept
/// connection the next frame may be for another process.
pub struct Input {
    file: File,
    pub time_limit: Option<Duration>,
}

impl Input {
    pub fn of_stdin(time_limit: Option<Duration>) -> io::Result<Self> {
        Ok(Self { file: rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?.into(), time_limit })
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(time_limit) = self.time_limit.and_then(|time_limit| time_limit.try_into().ok())
            && poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&time_limit))? == 0
        {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.file.read(buffer)
    }
}
