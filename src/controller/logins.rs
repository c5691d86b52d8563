//! The logins that several jobs of one command share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::capacity;
use crate::base::Result;
use crate::ssh::{Client, Connection, Route};

/// sshd allows ten channels on a connection, and a job may need two.
const MOST_JOBS_ON_ONE: usize = 4;
/// A host that an earlier step has restarted may not answer at all.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

type Slot = Arc<Mutex<Option<Arc<Connection>>>>;

/// By the host's id and where it is.
#[derive(Default)]
pub struct Logins(Mutex<HashMap<[String; 3], Slot>>);

impl Logins {
    pub async fn connect(&self, client: &Client, id: &str, route: &Route) -> Result<Arc<Connection>> {
        let slot = {
            let (mut slots, key) = (self.0.lock().await, [id.into(), route.user.clone(), route.address()]);
            let has_room = slots.len() < capacity::logins_to_hold() || slots.contains_key(&key);
            if has_room { slots.entry(key).or_default().clone() } else { Slot::default() }
        };
        let mut held = slot.lock().await;
        if let Some(connection) = held.as_ref().filter(|it| Arc::strong_count(it) <= MOST_JOBS_ON_ONE)
            && tokio::time::timeout(ANSWER_TIMEOUT, connection.answers_ping()).await == Ok(true)
        {
            return Ok(connection.clone());
        }
        Ok(held.insert(client.connect(route).await?.into()).clone())
    }

    pub async fn close(&self) {
        let slots = std::mem::take(&mut *self.0.lock().await);
        let closing = slots.into_values().map(|slot| async move {
            if let Some(connection) = slot.lock().await.take() {
                release(connection).await;
            }
        });
        let _ = tokio::time::timeout(ANSWER_TIMEOUT, futures_util::future::join_all(closing)).await;
    }
}

/// Closes it, unless another job has it or may want it.
pub async fn release(connection: Arc<Connection>) {
    if let Some(connection) = Arc::into_inner(connection) {
        connection.close().await;
    }
}
