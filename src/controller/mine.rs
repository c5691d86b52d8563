//! The mine of a roster. A host's part is gathered when some job first reads it, and lasts for the run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::sync::Semaphore;

use super::capacity;
use crate::base::target::{self, KnownGrains, Target};
use crate::base::{Error, Map, Result, Value};
use crate::engine::mine::Stored;
use crate::engine::{Identity, MineAnswer, MineRequest, mine};
use crate::roster::Host;

/// Logins for the mine come on top of the run's own.
const LOGINS_AT_ONCE: usize = 50;
/// It tells only that a host is up, so it needs no entry in `mine_functions`.
const ALWAYS_OFFERED: &str = "test.ping";

/// Ends with the host's grains, once its values are stored.
pub type Gather = BoxFuture<'static, Result<Arc<Map>>>;
type Gathering = Shared<Gather>;

pub struct Mine {
    hosts: Arc<Vec<Host>>,
    options: target::Options,
    /// By the host's place in the roster.
    gatherings: Mutex<HashMap<usize, Gathering>>,
    /// By host, then by function.
    stored: Mutex<HashMap<String, Map>>,
    logins: Arc<Semaphore>,
}

impl Mine {
    pub fn new(hosts: Arc<Vec<Host>>, options: target::Options) -> Self {
        let logins = Semaphore::new(LOGINS_AT_ONCE.min(capacity::hosts_at_once())).into();
        Self { hosts, options, gatherings: Mutex::default(), stored: Mutex::default(), logins }
    }

    /// `gather` logs in to a host and has it store its part.
    pub async fn answer(
        &self,
        asker: &Identity,
        request: MineRequest,
        gather: impl Fn(Host) -> Gather,
    ) -> Result<MineAnswer> {
        let MineRequest::Get { target, target_type, function } = request else {
            mine::change(lock(&self.stored).entry(asker.id.clone()).or_default(), request);
            return Ok(MineAnswer::default());
        };
        let target = mine::target(&target, &target_type, &self.options)?;
        let mut candidates = Vec::new();
        for (index, host) in self.hosts.iter().enumerate() {
            if target.matches(&host.id, &KnownGrains { values: &host.grains, complete: false })? != Some(false) {
                candidates.push((host, self.gathering(index, &gather)));
            }
        }
        let mut answer = MineAnswer::default();
        for (host, gathering) in candidates {
            match gathering.await.and_then(|grains| self.value(host, &grains, &target, &function, asker)) {
                Ok(value) => answer.values.extend(value.map(|value| (Value::from(&host.id), value))),
                Err(error) => drop(answer.missing.insert(Value::from(&host.id), error.into_details().message.into())),
            }
        }
        Ok(answer)
    }

    fn value(
        &self,
        host: &Host,
        grains: &Map,
        target: &Target,
        function: &str,
        asker: &Identity,
    ) -> Result<Option<Value>> {
        if target.matches(&host.id, &KnownGrains { values: grains, complete: true })? != Some(true) {
            return Ok(None);
        }
        let stored = lock(&self.stored);
        match stored.get(&host.id).and_then(|functions| functions.get(function)) {
            Some(entry) => Ok(Stored(entry).open_to(asker, &self.options).cloned()),
            None if function == ALWAYS_OFFERED => Ok(Some(true.into())),
            None => Err(Error::execution(format!("'{function}' is not among its mine_functions, or failed"))),
        }
    }

    fn gathering(&self, index: usize, gather: impl Fn(Host) -> Gather) -> Gathering {
        let start = || {
            let (logins, gather) = (self.logins.clone(), gather(self.hosts[index].clone()));
            let task = tokio::spawn(async move {
                let _turn = logins.acquire().await;
                gather.await
            });
            task.map(|ended| ended.unwrap_or_else(|crash| Err(Error::protocol(crash.to_string())))).boxed().shared()
        };
        lock(&self.gatherings).entry(index).or_insert_with(start).clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
