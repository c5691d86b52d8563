//! The mine of a roster. A host's part is gathered when some job first reads it, and lasts for the run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::sync::Semaphore;

use super::{Plan, Visit, Work, capacity};
use crate::audit::Purpose;
use crate::engine::{Identity, MineAnswer, MineRequest};
use crate::modules::mine::{self, Stored};
use crate::roster::Host;
use crate::target::{self, KnownGrains, Target};
use crate::value::{Error, Map, Result, Value};

/// Logins for the mine come on top of the run's own.
const LOGINS_AT_ONCE: usize = 50;
/// It tells only that a host is up, so it needs no entry in `mine_functions`.
const ALWAYS_OFFERED: &str = "test.ping";

/// Ends with the host's grains, once its values are stored.
type Gathering = Shared<BoxFuture<'static, Result<Arc<Map>>>>;

pub struct Mine {
    hosts: Arc<Vec<Host>>,
    options: target::Options,
    /// By the host's place in the roster.
    gatherings: Mutex<HashMap<usize, Gathering>>,
    /// By host, then by function.
    stored: Mutex<HashMap<String, Map>>,
    logins: Semaphore,
}

impl Mine {
    pub fn new(hosts: Arc<Vec<Host>>, options: target::Options) -> Self {
        let logins = Semaphore::new(LOGINS_AT_ONCE.min(capacity::hosts_at_once()));
        Self { hosts, options, gatherings: Mutex::default(), stored: Mutex::default(), logins }
    }

    pub async fn answer(&self, plan: &Arc<Plan>, asker: &Identity, request: MineRequest) -> Result<MineAnswer> {
        let MineRequest::Get { target, target_type, function } = request else {
            mine::change(lock(&self.stored).entry(asker.id.clone()).or_default(), request);
            return Ok(MineAnswer::default());
        };
        let target = mine::target(&target, &target_type, &self.options)?;
        let mut candidates = Vec::new();
        for (index, host) in self.hosts.iter().enumerate() {
            if target.matches(&host.id, &KnownGrains { values: &host.grains, complete: false })? != Some(false) {
                candidates.push((host, self.gathering(plan, index)));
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

    fn gathering(&self, plan: &Arc<Plan>, index: usize) -> Gathering {
        let start = || {
            let task = tokio::spawn(gather(plan.clone(), index));
            task.map(|ended| ended.unwrap_or_else(|crash| Err(Error::protocol(crash.to_string())))).boxed().shared()
        };
        lock(&self.gatherings).entry(index).or_insert_with(start).clone()
    }
}

/// Boxed, because a visit's future holds this one's.
fn gather(plan: Arc<Plan>, index: usize) -> BoxFuture<'static, Result<Arc<Map>>> {
    Box::pin(async move {
        let _turn = plan.mine.logins.acquire().await;
        let visit = Visit { host: plan.mine.hosts[index].clone(), undecided: false };
        // The whole roster may be waiting above, so the large future is made only now.
        let grains = Box::pin(visit.update_mine(&plan, typed_function(&plan.work))).await;
        let outcome = grains.as_ref().map_or_else(|error| error.kind.name(), |_| "ok");
        plan.trail.left(&visit.host.id, Purpose::Mine, outcome, Map::new);
        let mut grains = grains?;
        grains.extend(visit.host.grains);
        Ok(grains.into())
    })
}

/// A host can make others run only their `mine_functions`. The user may name any function.
fn typed_function(work: &Work) -> Option<String> {
    let Work::Function(request) = work else { return None };
    let named = request.arguments.iter().find(|argument| argument.name.as_deref() == Some("fun"));
    let argument = named.or(request.arguments.iter().filter(|argument| argument.name.is_none()).nth(1))?;
    argument.value.as_str().filter(|_| request.function == "mine.get").map(Into::into)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
