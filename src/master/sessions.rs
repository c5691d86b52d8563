//! Who has signed in, and the publish key that they share. The key folders alone decide who may stay.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::Semaphore;

use super::replay::Recent;
use super::{Master, lock};
use crate::base::{Context, Error, Result};
use crate::pki::{self, Crypticle, FastKey, KeyStore, PublicKey, State};
use crate::transport::serve::{self, PublishKey};

/// A folder may change again without its time of change moving on.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);
/// A key file that is rewritten in place leaves its folder as it was.
const READ_ALL_EVERY: Duration = Duration::from_secs(30);
/// For how long a replaced publish key is still given to those who were signed in under it, and how many are.
const EARLIER_KEY_LIFETIME: Duration = Duration::from_secs(300);
const MOST_EARLIER_KEYS: usize = 16;
const SLOW_REQUESTS_PER_MINION: usize = 4;

/// A minion that has been given keys.
pub struct SignedIn {
    pub id: String,
    pub key: PublicKey,
    pub session_key: Crypticle,
    pub recent: Mutex<Recent>,
    /// So that one minion cannot fill a pool.
    pub turns: Arc<Semaphore>,
    /// Of its last proven request.
    pub address: Mutex<IpAddr>,
    /// It has announced itself or returned as one, which a syndic alone does not.
    pub is_minion: AtomicBool,
    pem: String,
    token: OnceLock<Vec<u8>>,
    since: Instant,
    is_retired: AtomicBool,
}

impl SignedIn {
    pub fn owns_token(&self, token: &[u8]) -> bool {
        self.token.get().is_some_and(|known| known == token)
            || (self.key.recover_x931(token).is_ok_and(|message| message == b"salt") && {
                self.token.get_or_init(|| token.into());
                true
            })
    }

    /// Its next sign-in gets a new session key.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    fn is_current(&self, lifetime: Duration) -> bool {
        !self.is_retired.load(Ordering::Relaxed) && !has_outlived(self.since, lifetime)
    }

    fn is_accepted(&self, store: &KeyStore) -> Result<bool> {
        let is_ours = |pem: String| pem == self.pem || PublicKey::from_pem(&pem).is_ok_and(|key| key == self.key);
        Ok(store.read_text(State::Accepted, &self.id)?.is_some_and(is_ours) && !store.has(State::Rejected, &self.id))
    }
}

fn has_outlived(since: Instant, lifetime: Duration) -> bool {
    !lifetime.is_zero() && since.elapsed() >= lifetime
}

pub struct Shared {
    pub key: PublishKey,
    since: Instant,
    is_known: bool,
    /// The keys before it, each with the time of its replacement.
    earlier: Vec<(Crypticle, Instant)>,
}

/// What a minion is given when it signs in.
pub struct Admitted {
    pub minion: Arc<SignedIn>,
    pub publish_key: PublishKey,
    pub earlier_keys: Vec<Crypticle>,
}

/// The accepted ids, and what tells whether they need to be read again.
struct Survey {
    accepted: Arc<Vec<String>>,
    folders: [Option<SystemTime>; 2],
    taken: SystemTime,
}

pub struct Sessions {
    holders: Mutex<HashMap<String, Arc<SignedIn>>>,
    shared: Mutex<Shared>,
    survey: Mutex<Option<Survey>>,
    must_rotate: AtomicBool,
}

impl Sessions {
    pub fn new(master: &FastKey) -> Result<Self> {
        Ok(Self {
            holders: Mutex::default(),
            shared: Shared {
                key: PublishKey::generate(master)?,
                since: Instant::now(),
                is_known: false,
                earlier: Vec::new(),
            }
            .into(),
            survey: Mutex::default(),
            must_rotate: false.into(),
        })
    }

    pub fn addresses(&self) -> Vec<IpAddr> {
        lock(&self.holders).values().map(|minion| *lock(&minion.address)).collect()
    }

    pub fn is_minion(&self, id: &str) -> bool {
        lock(&self.holders).get(id).is_some_and(|holder| holder.is_minion.load(Ordering::Relaxed))
    }

    pub fn address_of(&self, id: &str) -> Option<IpAddr> {
        lock(&self.holders).get(id).map(|minion| *lock(&minion.address))
    }
}

impl Master {
    /// Anyone may offer a minion's public key, so a sign-in leaves a current session key as it is.
    /// `None` if the key was removed meanwhile.
    pub fn let_in(&self, id: &str, pem: String, key: PublicKey, address: IpAddr) -> Result<Option<Admitted>> {
        let mut holders = lock(&self.sessions.holders);
        let earlier = holders.get(id);
        if earlier.is_some_and(|earlier| earlier.key != key) {
            self.note_removal();
        }
        let kept = earlier.filter(|earlier| earlier.key == key && earlier.is_current(self.config.key_lifetime));
        let minion = kept.cloned().unwrap_or_else(|| {
            Arc::new(SignedIn {
                id: id.into(),
                key,
                session_key: Crypticle::generate(),
                recent: Mutex::default(),
                turns: Semaphore::new(SLOW_REQUESTS_PER_MINION).into(),
                address: address.into(),
                is_minion: false.into(),
                pem,
                token: OnceLock::new(),
                since: Instant::now(),
                is_retired: false.into(),
            })
        });
        holders.insert(id.into(), minion.clone());
        self.limits.expect_keys(holders.len());
        drop(holders);
        let mut shared = self.publish_key()?;
        shared.is_known = true;
        let publish_key = shared.key.copy_for_welcome();
        let is_owed =
            |(_, replaced): &&(_, Instant)| minion.since < *replaced && replaced.elapsed() < EARLIER_KEY_LIFETIME;
        let earlier_keys = shared.earlier.iter().filter(is_owed).map(|(key, _)| key.clone()).collect();
        drop(shared);
        // A removal before this look is seen here; one after it finds the holder, and rotates.
        Ok(self.confirm(&minion)?.then_some(Admitted { minion, publish_key, earlier_keys }))
    }

    /// The minion whose session key opens requests in this name.
    pub fn signed_in(&self, id: &str) -> Result<Option<Arc<SignedIn>>> {
        let Some(minion) = lock(&self.sessions.holders).get(id).cloned() else { return Ok(None) };
        Ok((self.confirm(&minion)? && minion.is_current(self.config.key_lifetime)).then_some(minion))
    }

    /// Who has sent this proof to the publisher.
    pub fn subscriber_of(&self, proof: &[u8]) -> Result<String> {
        let shared = lock(&self.sessions.shared);
        let keys: Vec<_> = [shared.key.copy_for_welcome().into_key()]
            .into_iter()
            .chain(shared.earlier.iter().map(|it| it.0.clone()))
            .collect();
        drop(shared);
        let (id, token) = serve::read_proof(proof, &keys)?;
        let holder = lock(&self.sessions.holders).get(&id).cloned();
        holder.filter(|it| it.owns_token(&token)).map(|_| id).ok_or_else(|| Error::protocol("its token is not its own"))
    }

    /// As in Salt, whether anything is connected from its address.
    pub fn is_connected(&self, id: &str) -> bool {
        self.sessions.address_of(id).is_some_and(|address| self.limits.has(address))
    }

    /// Shuts the holder out, unless its key is still accepted.
    pub fn confirm(&self, minion: &SignedIn) -> Result<bool> {
        let store = &self.keys.minions.store;
        if minion.is_accepted(store)? {
            return Ok(true);
        }
        self.note_removal();
        let mut holders = lock(&self.sessions.holders);
        if holders.get(&minion.id).is_some_and(|listed| listed.key == minion.key) {
            holders.remove(&minion.id);
            log::info!("The key of {} is no longer accepted", minion.id);
        }
        drop(holders);
        // salt-master would find it there, if it is ever started again.
        store.discard_session(&self.config.cache_dir, &minion.id).unwrap_or_else(|error| log::warn!("{error}"));
        Ok(false)
    }

    fn note_removal(&self) {
        self.sessions.must_rotate.fetch_or(self.config.rotates_on_removal, Ordering::SeqCst);
    }

    /// Shuts out whoever has lost their key, and returns the accepted ids.
    pub fn survey_keys(&self) -> Result<Arc<Vec<String>>> {
        let store = &self.keys.minions.store;
        let mut survey = lock(&self.sessions.survey);
        let request = self.config.cache_dir.join(".dfn");
        if request.exists() {
            self.sessions.must_rotate.store(true, Ordering::SeqCst);
            std::fs::remove_file(&request).context(|| format!("cannot remove {}", request.display()))?;
        }
        let taken = SystemTime::now();
        let changed = |state: State| store.dir().join(state.folder()).metadata().and_then(|info| info.modified()).ok();
        let folders = [changed(State::Accepted), changed(State::Rejected)];
        let holds = |last: &&Survey| {
            last.folders == folders
                && folders.iter().flatten().all(|changed| *changed + CLOCK_GRAIN < last.taken)
                && taken.duration_since(last.taken).is_ok_and(|age| age < READ_ALL_EVERY)
        };
        if let Some(last) = survey.as_ref().filter(holds) {
            return Ok(last.accepted.clone());
        }
        let accepted = Arc::new(accepted_ids(store)?);
        let holders: Vec<_> = lock(&self.sessions.holders).values().cloned().collect();
        for minion in holders {
            // A file that cannot be read vouches for nobody, but must not stop the jobs of all others.
            if let Err(error) = self.confirm(&minion) {
                self.warnings.note(format_args!("{} is shut out: {error}", minion.id));
                self.note_removal();
                lock(&self.sessions.holders).remove(&minion.id);
            }
        }
        self.limits.expect_keys(accepted.len());
        *survey = Some(Survey { accepted: accepted.clone(), folders, taken });
        Ok(accepted)
    }

    /// Made anew first, if that is due.
    pub fn publish_key(&self) -> Result<MutexGuard<'_, Shared>> {
        let mut shared = lock(&self.sessions.shared);
        let is_due = self.sessions.must_rotate.swap(false, Ordering::SeqCst)
            || has_outlived(shared.since, self.config.key_lifetime);
        // A job that was published under a key which is replaced before its minions have fetched it would be lost.
        if is_due && shared.is_known {
            let key = PublishKey::generate(&self.keys.private);
            let key = key.inspect_err(|_| self.sessions.must_rotate.store(true, Ordering::SeqCst))?;
            let replaced = std::mem::replace(&mut shared.key, key).into_key();
            (shared.since, shared.is_known) = (Instant::now(), false);
            shared.earlier.truncate(MOST_EARLIER_KEYS - 1);
            shared.earlier.insert(0, (replaced, Instant::now()));
            log::info!("The publish key was made anew");
        } else if is_due {
            shared.since = Instant::now();
        }
        Ok(shared)
    }
}

pub fn accepted_ids(store: &KeyStore) -> Result<Vec<String>> {
    let rejected: std::collections::HashSet<_> = store.list(State::Rejected)?.into_iter().collect();
    let mut ids = store.list(State::Accepted)?;
    ids.retain(|id| !rejected.contains(id) && pki::check_id(id).is_ok());
    Ok(ids)
}
