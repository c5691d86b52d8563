//! What the keeper's tasks share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc;

use super::login_digest::LoginDigester;
use super::pool::Pool;
use crate::ssh::Client;
use crate::ssh::cache::lock;
use crate::ssh::keeper_protocol::{Reader, ToKeeper, Writer};

/// A call that opens a channel, on its way to its lease.
pub type ChannelCall = (ToKeeper, Reader, Writer);

#[derive(Default)]
pub struct State {
    pub pool: Pool,
    /// Half of the files are left for the hosts in flight.
    pub most_logins: usize,
    pub leases: Mutex<HashMap<u64, mpsc::UnboundedSender<ChannelCall>>>,
    pub runs: Mutex<HashMap<u64, Arc<Run>>>,
    pub numbers: AtomicU64,
}

impl State {
    pub fn new_number(&self) -> u64 {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }
}

/// One command. Its client is its own, so keys and known_hosts are read afresh, and forgotten when it ends.
pub struct Run {
    pub client: Client,
    pub digester: LoginDigester,
    pub keep_for: Option<Duration>,
}

/// What logins warn of, until the next one that ends takes it to its command.
pub struct Warnings(Mutex<Vec<String>>);

pub static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

impl Warnings {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl log::Log for Warnings {
    /// Libraries' records may hold what travels on the wire.
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("natron")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            lock(&self.0).push(record.args().to_string());
        }
    }

    fn flush(&self) {}
}
