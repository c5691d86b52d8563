//! What the daemon's tasks share.

use std::cell::{Cell, Ref, RefCell};
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, SetOnce};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::config::Config;
use super::masters::Masters;
use super::queue::Queue;
use super::replay::Seen;
use super::tables::Tables;
use crate::base::config::{Role, Settings, Sources};
use crate::base::{Map, Result};
use crate::engine::extensions::TreeExtensions;
use crate::engine::{Identity, runtime};
use crate::pki::PrivateKey;
use crate::transport::Credentials;

pub struct Minion {
    pub config: Config,
    /// If one was named.
    pub config_dir: Option<PathBuf>,
    pub role: Role,
    /// Jobs wait for this. A proxy first has to learn of its device.
    pub is_ready: SetOnce<()>,
    pub credentials: Credentials,
    /// Its grains are those of the configuration, which a refresh reads again.
    pub identity: RefCell<Identity>,
    pub grains: Grains,
    pub masters: Masters,
    pub seen: RefCell<Seen>,
    pub delivery: Delivery,
    pub queue: Queue,
    pub tables: Tables,
    /// The task that takes the jobs' calls.
    pub job_socket_task: RefCell<Option<JoinHandle<()>>>,
    /// The jobs whose processes this daemon started, and waits for.
    pub children: RefCell<HashSet<String>>,
    pub _cache_lock: Option<std::fs::File>,
}

impl Minion {
    /// It takes no lock and writes nothing.
    pub fn assemble(settings: &Settings, config: Config, identity: Identity, key: PrivateKey) -> Result<Self> {
        config.trust()?;
        let mut credentials = Credentials::new(identity.id.clone(), key, config.wrapping, config.signing)?;
        credentials.signs_messages = config.signs_messages;
        Ok(Self {
            config_dir: settings.was_typed("config_dir").then(|| settings.config_dir().into()),
            role: settings.role(),
            is_ready: SetOnce::new_with((settings.role() != Role::Proxy).then_some(())),
            credentials,
            tables: Tables::new(&identity.opts),
            identity: Identity { extensions: TreeExtensions::Synced, ..identity }.into(),
            grains: Grains::default(),
            masters: Masters::new(&config),
            seen: Seen::load(&config.cache_dir).into(),
            delivery: Delivery::default(),
            queue: Queue::new(config.most_jobs),
            job_socket_task: RefCell::default(),
            children: RefCell::default(),
            _cache_lock: None,
            config,
        })
    }
}

pub fn load_settings(config_dir: Option<PathBuf>, role: Role, flags: Map) -> Result<Settings> {
    runtime::load_settings(&Sources { config_dir, saltfile: None, command: "salt-minion", role, flags })
}

#[derive(Default)]
pub struct Grains {
    pub values: RefCell<Map>,
    pub is_complete: Cell<bool>,
    /// Keeps an older gathering from ending after a newer one.
    pub turn: Mutex<()>,
}

impl Grains {
    pub fn values(&self) -> Ref<'_, Map> {
        self.values.borrow()
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete.get()
    }

    pub fn only(&self, names: &[String]) -> Map {
        let values = self.values();
        names.iter().filter_map(|name| Some((name.into(), values.get(name.as_str())?.clone()))).collect()
    }
}

/// Enough that a large return does not hold up the answer to `saltutil.find_job`.
const AT_ONCE: u32 = 8;

const STOP_GRACE: Duration = Duration::from_secs(2);

pub struct Delivery {
    /// The jobs whose returns have a task, or cannot be read.
    pub known: RefCell<HashSet<String>>,
    pub sending: Semaphore,
}

impl Default for Delivery {
    fn default() -> Self {
        Self { known: RefCell::default(), sending: Semaphore::new(AT_ONCE as usize) }
    }
}

impl Delivery {
    /// A return that is cut off on its way would be sent twice.
    pub async fn finish_sending(&self) {
        let _ = timeout(STOP_GRACE, self.sending.acquire_many(AT_ONCE)).await;
    }
}
