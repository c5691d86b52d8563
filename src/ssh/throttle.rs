//! Limits the logins under way at one server, since sshd drops connections past its `MaxStartups`.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::cache::lock;
use crate::base::{Error, Result};

/// sshd starts to drop at 10. This leaves room for other people.
const WIDTH: usize = 8;
/// How long a login by the ssh program is taken to be under way, if nothing shows that it has ended.
const UNSEEN_LOGIN: Duration = Duration::from_secs(5);

pub struct Throttle {
    places: Arc<Semaphore>,
    state: Mutex<State>,
}

struct State {
    width: usize,
    last_answer: Option<Instant>,
    last_silence: Option<Silence>,
}

struct Silence {
    lasted: Duration,
    ended: Instant,
    error: Error,
}

impl Default for Throttle {
    fn default() -> Self {
        let state = State { width: WIDTH, last_answer: None, last_silence: None };
        Self { places: Arc::new(Semaphore::new(WIDTH)), state: Mutex::new(state) }
    }
}

pub struct Place(Option<OwnedSemaphorePermit>);

impl Throttle {
    /// Those who queued while the server let a whole `timeout` pass in silence share that verdict, or a dead server
    /// would cost one timeout for every few hosts.
    pub async fn enter(&self, timeout: Duration) -> Result<Place> {
        let arrived = Instant::now();
        let place = Place(self.places.clone().acquire_owned().await.ok());
        match &lock(&self.state).last_silence {
            Some(silence) if silence.ended > arrived && silence.lasted >= timeout => Err(silence.error.clone()),
            _ => Ok(place),
        }
    }

    pub fn note_answer(&self) {
        let mut state = lock(&self.state);
        (state.last_answer, state.last_silence) = (Some(Instant::now()), None);
    }

    pub fn note_silence(&self, lasted: Duration, error: &Error) {
        let mut state = lock(&self.state);
        if state.last_answer.is_none_or(|answer| answer.elapsed() > lasted) {
            state.last_silence = Some(Silence { lasted, ended: Instant::now(), error: error.clone() });
        }
    }

    /// The server turned a connection away. If others of ours were under way, they may be why: this place is then
    /// given up for good, and the answer is true.
    pub fn narrow(&self, place: Place) -> bool {
        let mut state = lock(&self.state);
        let was_crowded = state.width.saturating_sub(self.places.available_permits()) > 1;
        if let Some(permit) = place.0.filter(|_| was_crowded) {
            permit.forget();
            state.width -= 1;
        }
        was_crowded
    }
}

impl Place {
    /// Keeps the place until `done`, but not for long: for a login whose end we cannot see.
    pub fn hold_until(self, done: impl Future + Send + 'static) {
        tokio::spawn(async move {
            let _ = tokio::time::timeout(UNSEEN_LOGIN, done).await;
            drop(self);
        });
    }
}
