//! Hands each item to many receivers. A sender never waits: a receiver that falls too far behind is cut off.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Notify;

const MAX_BACKLOG_BYTES: usize = 128 << 20;
/// What an item costs besides its content.
const OVERHEAD_BYTES: usize = 256;

pub trait ByteSize {
    fn bytes(&self) -> usize;
}

pub struct Fanout<T>(Arc<Mutex<Outlets<T>>>);

struct Outlets<T> {
    by_number: HashMap<u64, Outlet<T>>,
    last_number: u64,
}

struct Outlet<T> {
    wants: Box<dyn Fn(&T) -> bool + Send>,
    backlog: VecDeque<Arc<T>>,
    bytes: usize,
    news: Arc<Notify>,
}

pub struct Subscription<T> {
    fanout: Fanout<T>,
    number: u64,
    news: Arc<Notify>,
}

impl<T> Default for Fanout<T> {
    fn default() -> Self {
        Self(Mutex::new(Outlets { by_number: HashMap::new(), last_number: 0 }).into())
    }
}

impl<T> Fanout<T> {
    fn with<R>(&self, work: impl FnOnce(&mut Outlets<T>) -> R) -> R {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<T: ByteSize> Fanout<T> {
    /// `wants` runs in the sender's time, so it must be quick.
    pub fn join(&self, wants: impl Fn(&T) -> bool + Send + 'static) -> Subscription<T> {
        let news = Arc::new(Notify::new());
        let outlet = Outlet { wants: Box::new(wants), backlog: VecDeque::new(), bytes: 0, news: news.clone() };
        self.with(|outlets| {
            outlets.last_number += 1;
            outlets.by_number.insert(outlets.last_number, outlet);
            Subscription { fanout: Self(self.0.clone()), number: outlets.last_number, news }
        })
    }

    pub fn send(&self, item: T) {
        let (cost, item) = (item.bytes() + OVERHEAD_BYTES, Arc::new(item));
        let keeps_up = |outlet: &mut Outlet<T>| {
            if (outlet.wants)(&item) {
                outlet.backlog.push_back(item.clone());
                outlet.bytes += cost;
                outlet.news.notify_one();
            }
            outlet.bytes <= MAX_BACKLOG_BYTES
        };
        self.with(|outlets| outlets.by_number.retain(|_, outlet| keeps_up(outlet)));
    }
}

impl<T: ByteSize> Subscription<T> {
    /// `None` once items have been lost. Nothing is lost if this is dropped before it ends.
    pub async fn next(&mut self) -> Option<Arc<T>> {
        loop {
            let first = self.fanout.with(|outlets| {
                let outlet = outlets.by_number.get_mut(&self.number)?;
                Some(outlet.backlog.pop_front().inspect(|item| outlet.bytes -= item.bytes() + OVERHEAD_BYTES))
            });
            match first? {
                Some(item) => return Some(item),
                None => self.news.notified().await,
            }
        }
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.fanout.with(|outlets| outlets.by_number.remove(&self.number));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl ByteSize for usize {
        fn bytes(&self) -> usize {
            *self
        }
    }

    #[tokio::test]
    async fn only_the_receiver_that_falls_behind_is_cut_off() {
        let fanout = Fanout::default();
        let (mut quick, mut stalled) = (fanout.join(|_| true), fanout.join(|_| true));
        let mut choosy = fanout.join(|size| *size == 1);
        for size in [MAX_BACKLOG_BYTES / 2, MAX_BACKLOG_BYTES / 2, 1] {
            fanout.send(size);
            assert_eq!(quick.next().await.as_deref(), Some(&size));
        }
        assert_eq!((stalled.next().await, choosy.next().await), (None, Some(1.into())));
    }
}
