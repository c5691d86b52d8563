//! Bounds the connections of both ports, and the memory that their messages take.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::master::lock;
use crate::transport::sockets::{MAX_MESSAGE_BYTES, Room, refusal};

/// A message up to this size needs no share of a budget.
const FREE_BYTES: u64 = 16 << 10;
const LEAST_SEATS: usize = 8192;
const SEATS_PER_KEY: usize = 8;
const MOST_KNOWN_ADDRESSES: usize = 200_000;

pub struct Limits {
    /// What the limit on open files allows.
    most_seats: usize,
    accepted_keys: AtomicUsize,
    slots: Mutex<Slots>,
    /// Strangers have a budget of their own, so that they cannot use up the minions'.
    minions_bytes: Arc<Semaphore>,
    strangers_bytes: Arc<Semaphore>,
}

#[derive(Default)]
struct Slots {
    /// Dropping a sender ends its connection.
    taken: HashMap<IpAddr, BTreeMap<u64, oneshot::Sender<()>>>,
    count: usize,
    last_number: u64,
    /// Where accepted keys have signed in from.
    known: HashSet<IpAddr>,
}

impl Slots {
    fn free(&mut self, address: IpAddr, number: u64) {
        let Some(of_address) = self.taken.get_mut(&address) else { return };
        self.count -= usize::from(of_address.remove(&number).is_some());
        if of_address.is_empty() {
            self.taken.remove(&address);
        }
    }

    /// The newest connection of whoever has the most, a stranger if there is one.
    fn most_expendable(&self) -> Option<(IpAddr, u64)> {
        let (address, slots) =
            self.taken.iter().max_by_key(|(address, slots)| (!self.known.contains(address), slots.len()))?;
        Some((*address, *slots.last_key_value()?.0))
    }
}

pub struct Slot {
    limits: Arc<Limits>,
    address: IpAddr,
    number: u64,
    /// Ends when the seat is needed for another.
    pub lost: oneshot::Receiver<()>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.limits.slots).free(self.address, self.number);
    }
}

impl Limits {
    pub fn new(most_seats: usize) -> Self {
        let budget = |messages| Arc::new(Semaphore::new(messages * MAX_MESSAGE_BYTES as usize));
        Self {
            most_seats,
            accepted_keys: AtomicUsize::new(0),
            slots: Mutex::default(),
            minions_bytes: budget(2),
            strangers_bytes: budget(1),
        }
    }

    pub fn expect_keys(&self, count: usize) {
        self.accepted_keys.fetch_max(count, Ordering::Relaxed);
    }

    /// Also says whether another connection had to make way.
    pub fn slot(self: &Arc<Self>, address: IpAddr) -> (Slot, bool) {
        let room = self.most_seats.min(LEAST_SEATS + SEATS_PER_KEY * self.accepted_keys.load(Ordering::Relaxed));
        let mut slots = lock(&self.slots);
        let ousted = (slots.count >= room).then(|| slots.most_expendable()).flatten();
        if let Some((address, number)) = ousted {
            slots.free(address, number);
        }
        (slots.last_number, slots.count) = (slots.last_number + 1, slots.count + 1);
        let (number, (keep, lost)) = (slots.last_number, oneshot::channel());
        slots.taken.entry(address).or_default().insert(number, keep);
        (Slot { limits: self.clone(), address, number, lost }, ousted.is_some())
    }

    pub fn has(&self, address: IpAddr) -> bool {
        lock(&self.slots).taken.contains_key(&address)
    }

    pub fn welcome(&self, address: IpAddr) {
        let known = &mut lock(&self.slots).known;
        if known.len() >= MOST_KNOWN_ADDRESSES {
            known.clear();
        }
        known.insert(address);
    }

    pub fn share(self: &Arc<Self>, address: IpAddr) -> Share {
        Share { limits: self.clone(), address, permit: None }
    }
}

/// One message's part of a budget.
pub struct Share {
    limits: Arc<Limits>,
    address: IpAddr,
    pub permit: Option<OwnedSemaphorePermit>,
}

impl Room for Share {
    /// Only the first part is waited for, since holders that waited for more could stall each other.
    async fn grow_to(&mut self, bytes: u64) -> std::io::Result<()> {
        let held = self.permit.as_ref().map_or(0, |permit| permit.num_permits() as u64);
        if bytes <= held + FREE_BYTES {
            return Ok(());
        }
        let (Limits { slots, minions_bytes, strangers_bytes, .. }, more) = (&*self.limits, (bytes - held) as u32);
        match &mut self.permit {
            Some(permit) => {
                let more = permit.semaphore().clone().try_acquire_many_owned(more);
                permit.merge(more.map_err(|_| refusal("there is no room for its message"))?);
            }
            None => {
                let budget = if lock(slots).known.contains(&self.address) { minions_bytes } else { strangers_bytes };
                self.permit = budget.clone().acquire_many_owned(more).await.ok();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    #[test]
    fn a_full_house_turns_out_the_greediest_stranger() {
        let limits = Arc::new(Limits::new(6));
        let address = |last| IpAddr::from([10, 0, 0, last]);
        limits.welcome(address(1));
        let mut slots = [1, 1, 1, 2, 2, 3, 4].map(|last| limits.slot(address(last)).0);
        let lost = slots.each_mut().map(|slot| slot.lost.try_recv() == Err(TryRecvError::Closed));
        assert_eq!(lost, [false, false, false, false, true, false, false]);
        drop(slots);
        assert_eq!(lock(&limits.slots).count, 0);
    }
}
