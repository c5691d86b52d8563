//! A job's [`Upstream`], as frames. The thin and a minion's job process differ only in where those travel.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;

use super::protocol::{self, FromThin, HEADER_BYTES, ToThin};
use crate::base::{Context, Error, Map, Result, Value, message};
use crate::engine::fileserver::{Bundle, Wanted};
use crate::engine::remote::Controller;
use crate::engine::{
    EventSink, Grains, MineAnswer, MineRequest, PeerRequest, PillarRequest, Refresh, Upload, Upstream,
};

/// Does what [`Channel::notify`] does, from any thread.
pub type Notifier = Box<dyn Fn(FromThin) + Send + Sync>;

pub trait Channel {
    fn send(&self, message: FromThin) -> Result<()>;

    /// Sends what has no answer.
    fn notify(&self, message: FromThin) -> Result<()> {
        self.send(message)
    }

    fn notifier(&self) -> Option<Notifier> {
        None
    }

    /// Asks for the pillar or the settings.
    fn table(&self, request: FromThin) -> Result<Map> {
        self.send(request)?;
        let ToThin::Table { table } = self.receive()? else { return Err(out_of_turn()) };
        table
    }

    /// The next part of the answer to what was sent last.
    fn receive(&self) -> Result<ToThin>;

    /// The other end, if it is the controller of `natron ssh`.
    fn as_controller(&self) -> Option<&dyn Controller> {
        None
    }
}

pub fn read_frame<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    let mut header = [0; HEADER_BYTES];
    input.read_exact(&mut header)?;
    let length = protocol::frame_length(header, u64::MAX).map_err(io::Error::other)?;
    let mut body = Vec::with_capacity(length.min(1 << 20));
    input.take(length as u64).read_to_end(&mut body)?;
    message::read(&body).map_err(io::Error::other)
}

pub(super) fn out_of_turn() -> Error {
    Error::protocol("a message came in the middle of another request")
}

impl<C: Channel> Upstream for C {
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        self.send(FromThin::Fetch { saltenv: saltenv.into(), path: path.into() })?;
        // The rest of the file is read even after the sink fails, or it would be taken for the next answer.
        let mut stored = Ok(());
        loop {
            match self.receive()? {
                ToThin::Chunk { bytes } => stored = stored.and_then(|()| sink.write_all(&bytes)),
                ToThin::Fetched { found } => {
                    return stored.context(|| format!("cannot store salt://{path}")).and(found);
                }
                _ => return Err(out_of_turn()),
            }
        }
    }

    fn gather(&self, wanted: Wanted) -> Result<Bundle> {
        self.send(FromThin::Gather { wanted })?;
        let ToThin::Gathered { bundle } = self.receive()? else { return Err(out_of_turn()) };
        bundle
    }

    fn pillar(&self, request: PillarRequest) -> Result<Map> {
        self.table(FromThin::Pillar { request })
    }

    fn tops(&self, _: &dyn Grains) -> Result<Map> {
        self.table(FromThin::Tops)
    }

    fn mine(&self, request: MineRequest) -> Result<MineAnswer> {
        self.send(FromThin::Mine { request })?;
        let ToThin::Mined { answer } = self.receive()? else { return Err(out_of_turn()) };
        answer
    }

    fn ask_peer(&self, request: PeerRequest) -> Result<Value> {
        self.send(FromThin::Peer { request })?;
        let ToThin::PeerAnswered { answer } = self.receive()? else { return Err(out_of_turn()) };
        answer
    }

    fn upload(&self, piece: Upload) -> Result<()> {
        if self.as_controller().is_some() {
            return Err(Upload::refusal());
        }
        self.send(FromThin::Upload { piece })?;
        let ToThin::Uploaded { failure } = self.receive()? else { return Err(out_of_turn()) };
        failure.map_or(Ok(()), Err)
    }

    fn event(&self, tag: &str, data: Value) {
        // A lost link shows in the next request.
        let _ = self.notify(FromThin::Event { tag: tag.into(), data });
    }

    fn event_sink(&self) -> Option<EventSink> {
        let notify = self.notifier()?;
        Some(std::sync::Arc::new(move |tag, data| notify(FromThin::Event { tag: tag.into(), data })))
    }

    fn refresh(&self, what: Refresh) -> Result<()> {
        self.send(FromThin::Refresh { what })?;
        let ToThin::Refreshed { failure } = self.receive()? else { return Err(out_of_turn()) };
        failure.map_or(Ok(()), Err)
    }

    fn controller(&self) -> Option<&dyn Controller> {
        self.as_controller()
    }
}
