//! The socket on which a running minion shows and changes its beacons and its schedule. Any process of its user may
//! call, so a job, `natron call` and a run over SSH all reach the same tables.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Host, Observer};
use crate::base::{Context, Map, Result, message};

pub const NAME: &str = "tables.sock";
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Table {
    Beacons,
    Schedule,
}

impl Table {
    /// In the configuration and the pillar.
    pub fn key(self) -> &'static str {
        match self {
            Self::Beacons => "beacons",
            Self::Schedule => "schedule",
        }
    }

    /// This table of the settings or the pillar. If it is no map, there is none.
    pub fn within(self, data: &Map) -> Map {
        data.get(self.key()).and_then(|table| table.as_map().cloned()).unwrap_or_default()
    }
}

/// A connection carries one, and is answered with a `Result<Listing>`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    List {
        table: Table,
    },
    /// A null removes the entry.
    Change {
        table: Table,
        entries: Map,
    },
    RunJob {
        name: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// From the configuration, with the changes since the start.
    pub own: Map,
    pub pillar: Map,
    /// By job, in local time.
    pub next_times: Map,
    pub conf_file: String,
}

impl Listing {
    /// The minion's own entries win.
    pub fn merged(&self) -> Map {
        self.pillar.clone().into_iter().chain(self.own.clone()).collect()
    }
}

/// A socket's path may have only 107 bytes, so a longer one is reached through its open folder.
pub fn with_path<T>(cache_dir: &Path, name: &str, act: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = cache_dir.join("natron");
    if SocketAddr::from_pathname(folder.join(name)).is_ok() {
        return act(folder.join(name));
    }
    let open = File::open(folder)?;
    act(format!("/proc/self/fd/{}/{name}", open.as_raw_fd()).into())
}

fn call(cache_dir: &Path, request: &Request) -> Result<Option<Listing>> {
    let doing = || format!("cannot ask the minion whose cachedir is {}", cache_dir.display());
    let mut stream = match with_path(cache_dir, NAME, UnixStream::connect) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
            return Ok(None);
        }
        stream => stream.context(doing)?,
    };
    let (request, mut answer) = (message::to_bytes(request)?, Vec::new());
    stream.set_read_timeout(Some(TIMEOUT)).and_then(|()| stream.write_all(&request)).context(doing)?;
    stream.shutdown(std::net::Shutdown::Write).and_then(|()| stream.read_to_end(&mut answer)).context(doing)?;
    message::read::<Result<Listing>>(&answer).map_err(|error| error.at(doing()))?.map(Some)
}

impl Observer {
    /// `None` if no minion runs.
    pub fn minion_table(&self, cache_dir: &Path, table: Table) -> Result<Option<Listing>> {
        call(cache_dir, &Request::List { table })
    }
}

impl Host {
    /// `false` if no minion runs.
    pub fn tell_minion(&self, cache_dir: &Path, request: &Request) -> Result<bool> {
        self.note_lasting("what the running minion was told")?;
        call(cache_dir, request).map(|listing| listing.is_some())
    }
}
