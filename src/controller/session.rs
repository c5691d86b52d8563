//! The controller's side of the conversation with a running thin.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmp::Marker;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::access::{Calls, Step};
use super::cancel::{self, Cancel, STOP_GRACE, too_large};
use super::serve::Server;
use super::shell::{Script, await_exit};
use super::stream::Source;
use crate::base::job::{Request, Return};
use crate::base::{Context, Error, ErrorKind, Result, Value, message};
use crate::engine::{Attachment, OUTPUT, RUN};
use crate::ssh::{Channel, Event};
use crate::thin::protocol::{self, FromThin, HEADER_BYTES, NOT_ALL_STOPPED, Setup, ToThin};
use crate::thin::transfer::Piece;

/// Room in a frame for what surrounds the output itself.
const FRAME_OVERHEAD: u64 = 64 << 10;
const CHUNK_BYTES: usize = 256 << 10;
const GARBAGE_SHOWN: usize = 60;
const GARBLED: &str =
    "the job may have run in part; look for a program that a login script leaves writing to the session's output";

/// The files of `natron cp`.
pub enum Transfer {
    Out(mpsc::Receiver<Result<Piece>>),
    In(mpsc::Sender<Piece>),
}

pub struct Session {
    channel: Channel,
    arch: String,
    received: Vec<u8>,
    /// Frames that go out with the next one, to save a packet.
    unsent: Vec<u8>,
    /// A send that was dropped halfway leaves the stream inside a frame.
    mid_frame: bool,
    server: Server,
    max_output: u64,
    heartbeat: Duration,
    /// How long a frame that has begun may stand still.
    stall_limit: Duration,
    last_sent: Instant,
    /// Set if the thin stays for later commands: how long it may then lie idle.
    pub kept_for: Option<Duration>,
    pub transfer: Option<Transfer>,
}

impl Session {
    pub fn new(ready: Script, setup: Setup, heartbeat: Option<Duration>, server: Server) -> Result<Self> {
        let mut session = Self {
            channel: ready.channel,
            arch: ready.arch,
            received: ready.stdout,
            unsent: Vec::new(),
            mid_frame: false,
            max_output: server.max_output,
            server,
            heartbeat: heartbeat.unwrap_or(Duration::MAX),
            stall_limit: setup.silence_limit.map_or(Duration::MAX, Duration::from_secs),
            last_sent: Instant::now(),
            kept_for: None,
            transfer: None,
        };
        session.queue(ToThin::Setup { setup })?;
        Ok(session)
    }

    /// Runs one job. The outer error is the session's, the inner one the function's.
    pub async fn run(&mut self, request: Request, last: bool, cancel: &Cancel) -> Result<Result<Return>> {
        match cancel.guard(self.converse(request, last && self.kept_for.is_none())).await {
            Ok(outcome) if last => {
                self.leave().await;
                Ok(outcome)
            }
            Err(reason) if matches!(reason.kind, ErrorKind::Interrupted | ErrorKind::Deadline) => {
                Err(cancel::after_stop(reason, self.stop().await))
            }
            Err(lost) if lost.kind == ErrorKind::ConnectionLost => {
                Err(lost.hint("the job may have run in part; the host stops it once it notices the loss"))
            }
            outcome => outcome,
        }
    }

    /// Leaves a kept thin waiting for the next command. If that fails, the next one starts another.
    pub async fn leave(&mut self) {
        let Some(kept_for) = self.kept_for else { return };
        let resting = async {
            self.queue(ToThin::End)?;
            self.send(ToThin::Rest { seconds: (kept_for + REST_MARGIN).as_secs() }).await?;
            self.channel.park(self.arch.clone()).await;
            Ok::<_, Error>(())
        };
        let _ = tokio::time::timeout(STOP_GRACE, resting).await;
    }

    /// Tells the thin to stop its processes and exit; `true` if it did.
    pub async fn stop(&mut self) -> bool {
        let stopping = async {
            if self.mid_frame {
                self.channel.send_eof().await?
            } else {
                self.send(ToThin::Stop).await?
            }
            self.hear_out().await
        };
        matches!(tokio::time::timeout(STOP_GRACE, stopping).await, Ok(Ok(status)) if status != NOT_ALL_STOPPED)
    }

    /// Notes the states that finished just before a stop, and returns the thin's exit status.
    async fn hear_out(&mut self) -> Result<i32> {
        loop {
            match self.take_frame() {
                Ok(Some(FromThin::Event { tag, data })) if tag == RUN => self.server.progress.note(&data),
                Ok(Some(_)) => {}
                Ok(None) => match self.channel.recv().await? {
                    Event::Stdout(bytes) => self.received.extend_from_slice(&bytes),
                    Event::Stderr(_) => {}
                    Event::Exit(status) => return Ok(status),
                },
                Err(_) => return await_exit(&mut self.channel).await,
            }
        }
    }

    async fn converse(&mut self, request: Request, last: bool) -> Result<Result<Return>> {
        self.server.access.begin(&request);
        let mut calls = Calls::new(self.server.access.clone());
        self.send(ToThin::Run { request, last }).await?;
        loop {
            match self.receive().await? {
                FromThin::Fetch { saltenv, path } if saltenv == Attachment::SALTENV => {
                    self.serve_attachment(&path).await?
                }
                FromThin::Fetch { saltenv, path } => self.serve_file(saltenv, path).await?,
                FromThin::Piece { piece } => self.store_piece(piece).await?,
                FromThin::Wants { pieces: true } => self.send_pieces().await?,
                FromThin::Wants { pieces: false } => {}
                FromThin::Gather { wanted } => {
                    let bundle = self.meanwhile(self.server.clone().gather(wanted)).await?;
                    self.send(ToThin::Gathered { bundle }).await?;
                }
                FromThin::Call { call } => {
                    self.server.note(format_args!("the function {:?}", call.function));
                    let step = self.meanwhile(calls.start(call)).await??;
                    self.take(step).await?;
                }
                FromThin::Answer { number, answer } => {
                    let step = self.meanwhile(calls.resume(number, answer)).await??;
                    self.take(step).await?;
                }
                FromThin::Explain { explanation } => self.meanwhile(calls.follow(explanation)).await?,
                FromThin::Pillar { request } => {
                    let table = self.meanwhile(self.server.clone().pillar(request)).await?;
                    self.send(ToThin::Table { table }).await?;
                }
                FromThin::Extensions {} => {
                    self.send(ToThin::Extensions { index: self.server.access.extensions() }).await?
                }
                FromThin::Settings | FromThin::Tops | FromThin::Upload { .. } => {
                    return Err(Error::protocol("the thin asks for what only a minion needs"));
                }
                FromThin::Mine { request } => {
                    let answer = self.meanwhile(self.server.clone().mine(request)).await?;
                    self.send(ToThin::Mined { answer }).await?;
                }
                FromThin::Peer { request } => {
                    let answer = self.meanwhile(self.server.clone().ask_peer(request)).await?;
                    self.send(ToThin::PeerAnswered { answer }).await?;
                }
                FromThin::Event { tag, data } if OUTPUT.contains(&tag.as_str()) => {
                    if let (Some(sink), Value::Bytes(bytes)) = (&self.server.sink, data) {
                        sink.push(if tag == OUTPUT[0] { Source::Stdout } else { Source::Stderr }, &bytes)?;
                    }
                }
                FromThin::Event { tag, data } if tag == RUN => self.server.progress.note(&data),
                FromThin::Event { tag, data } => self.meanwhile(self.server.clone().event(tag, data)).await?,
                FromThin::Refresh { .. } => self.send(ToThin::Refreshed { failure: None }).await?,
                FromThin::Log { level, message } => self.log(&level, &message),
                FromThin::Done { outcome: Err(error) } if error.kind == ErrorKind::OutputTooLarge => {
                    return Err(too_large(self.max_output));
                }
                FromThin::Done { outcome } => return Ok(calls.finish(outcome)),
            }
        }
    }

    /// Indented, so that a host cannot pass a line off as another's.
    fn log(&self, level: &str, message: &str) {
        let message = message.replace('\n', "\n    ");
        log::log!(level.parse().unwrap_or(log::Level::Error), "{}: {message}", self.server.identity.id);
    }

    async fn store_piece(&mut self, piece: Piece) -> Result<()> {
        let Some(Transfer::In(pieces)) = &self.transfer else {
            return Err(Error::protocol("the host sends files unasked"));
        };
        let pieces = pieces.clone();
        self.meanwhile(pieces.send(piece)).await?.map_err(|_| Error::protocol("the host sends more than can be taken"))
    }

    async fn send_pieces(&mut self) -> Result<()> {
        let Some(Transfer::Out(mut pieces)) = self.transfer.take() else {
            return Err(Error::protocol("the host asks for files that are not on offer"));
        };
        loop {
            let piece = self
                .meanwhile(pieces.recv())
                .await?
                .ok_or_else(|| Error::protocol("the files could not be read"))??;
            if piece == Piece::End {
                break;
            }
            self.send(ToThin::Piece { piece }).await?;
            match self.receive().now_or_never().transpose()? {
                None => {}
                Some(FromThin::Log { level, message }) => self.log(&level, &message),
                // It cannot write them, and will say why.
                Some(_) => break,
            }
        }
        self.send(ToThin::Piece { piece: Piece::End }).await
    }

    async fn serve_attachment(&mut self, name: &str) -> Result<()> {
        let found = self.server.attachments.iter().find(|(known, _)| known.name() == name).map(|(_, it)| it.clone());
        for bytes in found.iter().flat_map(|all| all.chunks(CHUNK_BYTES)) {
            self.send(ToThin::Chunk { bytes: bytes.into() }).await?;
        }
        self.send(ToThin::Fetched { found: Ok(found.is_some()) }).await
    }

    async fn take(&mut self, step: Step) -> Result<()> {
        match step {
            Step::Ask(number, question) => {
                log::debug!("{} is asked for {:?}", self.server.identity.id, question.subject());
                self.send(ToThin::Ask { number, question }).await
            }
            Step::Reply(reply) => self.send(ToThin::Replied { reply }).await,
        }
    }

    /// Each chunk is read only when the channel has taken the one before.
    async fn serve_file(&mut self, saltenv: String, path: String) -> Result<()> {
        let opened = self.meanwhile(self.server.clone().open(saltenv, path.clone())).await?;
        let found = match opened.map(|file| file.map(Arc::new)) {
            Ok(Some(file)) => loop {
                match self.meanwhile(crate::controller::blocking::next_chunk(file.clone())).await? {
                    Ok(bytes) if !bytes.is_empty() => self.send(ToThin::Chunk { bytes }).await?,
                    end => break end.map(|_| true).map_err(|error| error.at(format_args!("salt://{path}"))),
                }
            },
            missing => missing.map(|_| false),
        };
        self.send(ToThin::Fetched { found }).await
    }

    /// Waits for `work`, without the silence that would make the thin give up.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(self.heartbeat.saturating_sub(self.last_sent.elapsed()), &mut work).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) => self.send(ToThin::Heartbeat).await?,
            }
        }
    }

    fn queue(&mut self, message: ToThin) -> Result<()> {
        protocol::write_frame(&mut self.unsent, message).context(|| "cannot encode a message")
    }

    async fn send(&mut self, message: ToThin) -> Result<()> {
        self.queue(message)?;
        self.mid_frame = true;
        self.channel.send(std::mem::take(&mut self.unsent).into()).await?;
        self.mid_frame = false;
        self.last_sent = Instant::now();
        Ok(())
    }

    async fn receive(&mut self) -> Result<FromThin> {
        let mut last_heard = Instant::now();
        loop {
            if let Some(message) = self.take_frame()? {
                return Ok(message);
            }
            if !self.received.is_empty() && last_heard.elapsed() > self.stall_limit {
                return Err(Error::protocol("the host stopped in the middle of a message").hint(GARBLED));
            }
            let until_heartbeat = self.heartbeat.saturating_sub(self.last_sent.elapsed());
            if until_heartbeat.is_zero() {
                self.send(ToThin::Heartbeat).await?;
                continue;
            }
            match tokio::time::timeout(until_heartbeat, self.channel.recv()).await {
                Err(_) | Ok(Ok(Event::Stderr(_))) => {}
                Ok(Ok(Event::Stdout(bytes))) => {
                    self.received.extend_from_slice(&bytes);
                    last_heard = Instant::now();
                }
                Ok(Ok(Event::Exit(status))) => {
                    let message = format!("the thin ended with status {status} before it had answered");
                    return Err(Error::protocol(message).hint("the job may have run in part; was it killed?"));
                }
                Ok(Err(lost)) => return Err(lost),
            }
        }
    }

    fn take_frame(&mut self) -> Result<Option<FromThin>> {
        let Some((header, &[map, name, ..])) = self.received.split_first_chunk() else { return Ok(None) };
        // A message is a map whose one key is its name. Other text would pass for the length of a huge one.
        if !matches!((Marker::from_u8(map), Marker::from_u8(name)), (Marker::FixMap(1), Marker::FixStr(_))) {
            let start = self.received[..self.received.len().min(GARBAGE_SHOWN)].escape_ascii();
            return Err(Error::protocol(format!("the host sent \"{start}\" in place of a message")).hint(GARBLED));
        }
        let length = protocol::frame_length(*header, self.max_output.saturating_add(FRAME_OVERHEAD));
        let end = HEADER_BYTES + length.map_err(|_| too_large(self.max_output))?;
        if self.received.len() < end {
            return Ok(None);
        }
        let rest = self.received.split_off(end);
        let frame = std::mem::replace(&mut self.received, rest);
        message::read(&frame[HEADER_BYTES..]).map(Some)
    }
}

/// A thin whose keeper has fallen silent ends by itself, this long after it would have been closed.
pub const REST_MARGIN: Duration = Duration::from_secs(60);
