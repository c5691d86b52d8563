//! The socket at which a job's process reaches the daemon. Each call is a connection of its own, so a job carries on
//! with the next daemon after a restart.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net as blocking;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::daemon::{Minion, release_memory};
use super::{courier, files, requests};
use crate::thin::protocol::{self, FromThin, HEADER_BYTES, ToThin, Wire, wire_enum};
use crate::value::{Context, Error, Result, Value};

const SOCKET: &str = "jobs.sock";
/// A job may be older than the daemon. Raise this when a frame keeps its shape but changes its meaning.
pub const PROTOCOL: u32 = 1;

wire_enum! {
    Call {
        Ask { protocol: u32, master: String, request: FromThin },
        /// The return is in the outbox, or here if it could not be written.
        Finished { jid: String, unsaved: Option<Vec<u8>> },
    }
}

/// A socket's path may have only 107 bytes, so a longer one is reached through its open folder.
fn with_path<T>(cache_dir: &Path, act: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = files::folder(cache_dir);
    if blocking::SocketAddr::from_pathname(folder.join(SOCKET)).is_ok() {
        return act(folder.join(SOCKET));
    }
    let open = File::open(folder)?;
    act(format!("/proc/self/fd/{}/{SOCKET}", open.as_raw_fd()).into())
}

/// Only the daemon's user can enter the folder.
pub fn listen(cache_dir: &Path) -> Result<blocking::UnixListener> {
    let path = files::folder(cache_dir).join(SOCKET);
    let _ = std::fs::remove_file(&path);
    with_path(cache_dir, blocking::UnixListener::bind).context(|| format!("cannot listen on {}", path.display()))
}

/// Takes calls on `listener` from now on.
pub fn open(minion: &Rc<Minion>, listener: blocking::UnixListener) -> Result<()> {
    let listener = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener));
    let task = tokio::task::spawn_local(serve(minion.clone(), listener.context(|| "cannot listen for jobs")?));
    minion.desk.replace(Some(task)).iter().for_each(|earlier| earlier.abort());
    Ok(())
}

/// People clear a minion's cache while it runs, and that takes the socket along.
pub fn restore(minion: &Rc<Minion>) {
    let cache_dir = &minion.config.cache_dir;
    if !files::folder(cache_dir).join(SOCKET).exists() {
        match files::prepare(cache_dir).and_then(|()| open(minion, listen(cache_dir)?)) {
            Ok(()) => minion.masters.write_status(),
            Err(error) => log::error!("{error}"),
        }
    }
}

/// Makes a call, from a job's process. Any answer comes on the result.
pub fn call(cache_dir: &Path, call: Call) -> io::Result<blocking::UnixStream> {
    let stream = with_path(cache_dir, blocking::UnixStream::connect)?;
    protocol::write_frame(&mut io::BufWriter::new(&stream), call)?;
    Ok(stream)
}

async fn serve(minion: Rc<Minion>, listener: UnixListener) {
    loop {
        match listener.accept().await.context(|| "cannot take a job's call") {
            Ok((stream, _)) => drop(tokio::task::spawn_local(attend(minion.clone(), Caller(stream)))),
            Err(error) => {
                log::error!("{error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn attend(minion: Rc<Minion>, mut caller: Caller) {
    let outcome = match caller.receive().await {
        Ok(Call::Ask { protocol: PROTOCOL, master, request }) => {
            let outcome = requests::answer(&minion, &master, request, &mut caller).await;
            release_memory();
            return outcome.unwrap_or_else(|error| log::info!("{error}"));
        }
        Ok(Call::Ask { .. }) => Err(Error::protocol("it comes from another version of natron")),
        Ok(Call::Finished { jid, unsaved: Some(encoded) }) => {
            crate::pki::check_id(&jid).map(|()| courier::carry(&minion, jid, encoded))
        }
        Ok(Call::Finished { .. }) => Ok(()),
        Err(error) => Err(error),
    };
    outcome.unwrap_or_else(|error| log::warn!("Refused a job's call: {error}"));
    // Even a call that we cannot read may say that there is a return.
    courier::collect(&minion);
}

pub struct Caller(UnixStream);

impl Caller {
    async fn receive(&mut self) -> Result<Call> {
        let (doing, mut header, mut body) = (|| "cannot read it", [0; HEADER_BYTES], Vec::new());
        self.0.read_exact(&mut header).await.context(doing)?;
        let length = protocol::frame_length(header, u64::MAX)?;
        (&mut self.0).take(length as u64).read_to_end(&mut body).await.context(doing)?;
        protocol::decode(&body)
    }

    pub async fn send(&mut self, message: ToThin) -> Result<()> {
        let (doing, mut frame) = (|| "cannot answer a job", Vec::new());
        protocol::write_frame(&mut frame, message).context(doing)?;
        self.0.write_all(&frame).await.context(doing)
    }
}
