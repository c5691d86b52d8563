//! `natron cp` over the roster. Each host's transfer has a thread for this machine's disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::cancel::{Cancel, too_large};
use super::session::{Session, Transfer};
use crate::base::job::{Argument, Request};
use crate::base::{Context, Error, Result, Value, map, message};
use crate::thin::transfer::{FUNCTION, Order, Piece, Sources, Summary, Writer};

const PIECES_WAITING: usize = 8;

/// Is told how many more bytes are expected, and how many more have passed.
pub type Meter = Arc<dyn Fn(u64, u64) + Send + Sync>;

pub struct FileCopy {
    sources: Vec<String>,
    destination: String,
    /// `None` if the sources are on the hosts.
    local: Option<Arc<Sources>>,
    /// The most that one host may send.
    pub max_bytes: Option<u64>,
    pub meter: Meter,
}

impl FileCopy {
    /// Fails if a source cannot be listed. As in salt-cp, `site/` is copied without its own name.
    pub fn to_hosts(sources: Vec<String>, destination: String) -> Result<Self> {
        let named = |source: &String| {
            let name = Path::new(source).file_name().filter(|_| !source.ends_with('/') && !source.ends_with("/."));
            (source.into(), name.unwrap_or_default().into())
        };
        let local = Some(Sources::list(sources.iter().map(named), &mut Err)?.into());
        Ok(Self { sources, destination, local, max_bytes: None, meter: Arc::new(|_, _| {}) })
    }

    pub fn from_hosts(sources: Vec<String>, destination: String) -> Result<Self> {
        if let Some(source) = sources.iter().find(|source| name_of(source).is_none()) {
            return Err(Error::usage(format!("'{source}' does not end in the name of a file or folder")));
        }
        Ok(Self { sources, destination, local: None, max_bytes: None, meter: Arc::new(|_, _| {}) })
    }

    pub fn changes_hosts(&self) -> bool {
        self.local.is_some()
    }

    pub fn describe(&self) -> (String, Vec<Argument>) {
        let paths = self.sources.iter().chain([&self.destination]).map(Argument::positional);
        (if self.changes_hosts() { "natron.send" } else { "natron.fetch" }.into(), paths.collect())
    }

    pub(super) async fn run(&self, id: &str, session: Session, cancel: &Cancel) -> Result<Value> {
        let Summary { to, files, bytes, left_out } = match &self.local {
            Some(local) => self.send(local.clone(), session, cancel).await?,
            None => self.fetch(id, session, cancel).await?,
        };
        let mut answer = map! { "to" => to, "files" => files, "bytes" => bytes };
        answer.extend(
            (!left_out.is_empty()).then(|| ("left out, being neither file nor folder".into(), left_out.into())),
        );
        Ok(answer.into())
    }

    async fn send(&self, local: Arc<Sources>, mut session: Session, cancel: &Cancel) -> Result<Summary> {
        let is_folder = |path: &String| path.ends_with('/') || Path::new(path).is_dir();
        let may_rename = local.is_one_file() && !self.destination.ends_with('/') && !self.sources.iter().any(is_folder);
        let ((sender, pieces), meter) = (mpsc::channel(PIECES_WAITING), self.meter.clone());
        on_thread(move || {
            let mut emit = |piece| {
                measure(&meter, &piece);
                sender.blocking_send(Ok(piece)).map_err(|_| Error::protocol("the host takes no more"))
            };
            local.send(&mut emit, &mut Err).unwrap_or_else(|error| drop(sender.blocking_send(Err(error))));
        })?;
        session.transfer = Some(Transfer::Out(pieces));
        match order(&mut session, &Order::Receive { destination: self.destination.clone(), may_rename }, cancel).await?
        {
            Value::Bytes(summary) => message::read(&summary),
            _ => Err(Error::protocol("the host does not say what it has written")),
        }
    }

    async fn fetch(&self, id: &str, mut session: Session, cancel: &Cancel) -> Result<Summary> {
        crate::pki::check_id(id)?;
        let names = self.sources.iter().filter_map(|source| name_of(source)).map(Into::into).collect();
        let mut writer = Writer::for_host(PathBuf::from(&self.destination).join(id), names);
        let ((sender, mut pieces), meter, limit) = (mpsc::channel(PIECES_WAITING), self.meter.clone(), self.max_bytes);
        let written = on_thread(move || {
            let mut received = 0;
            while let Some(piece) = pieces.blocking_recv() {
                received += measure(&meter, &piece);
                limit.filter(|limit| received > *limit).map_or(Ok(()), |limit| Err(too_large(limit)))?;
                if let Some(summary) = writer.take(piece)? {
                    return Ok(Some(summary));
                }
            }
            Ok::<_, Error>(None)
        })?;
        session.transfer = Some(Transfer::In(sender));
        let sent = order(&mut session, &Order::Send { paths: self.sources.clone() }, cancel).await;
        drop(session);
        let summary = written.await.unwrap_or(Ok(None))?;
        sent?;
        summary.ok_or_else(|| Error::protocol("the host ended before the last of its files"))
    }
}

fn name_of(path: &str) -> Option<&str> {
    Path::new(path).file_name()?.to_str().filter(|_| path.trim_end_matches('/') != "~")
}

/// Returns the bytes that the piece holds.
fn measure(meter: &Meter, piece: &Piece) -> u64 {
    let (expected, passed) = match piece {
        Piece::Total { bytes, .. } => (*bytes, 0),
        Piece::Data { bytes } => (0, bytes.len() as u64),
        _ => (0, 0),
    };
    meter(expected, passed);
    passed
}

fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<oneshot::Receiver<T>> {
    let (done, outcome) = oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(done.send(work()))).context(|| "cannot start a thread")?;
    Ok(outcome)
}

async fn order(session: &mut Session, order: &Order, cancel: &Cancel) -> Result<Value> {
    let arguments = vec![Argument::positional(Value::Bytes(message::to_bytes(order)?))];
    Ok(session.run(Request { arguments, ..Request::own(FUNCTION) }, true, cancel).await??.value)
}
