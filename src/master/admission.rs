//! `_auth`: what becomes of a key that is offered.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::autosign::Autosign;
use super::sessions::Admitted;
use super::{Master, lock};
use crate::base::config::Settings;
use crate::base::{Result, Value, map};
use crate::master::bus::Event;
use crate::pki::{self, KeyStore, PrivateKey, PublicKey, State};
use crate::transport::serve::{Offer, Welcome};

/// Of pending keys, and of rejected ones: strangers must not fill the disk.
const MOST_UNACCEPTED: usize = 10_000;
const RECOUNT_AFTER: Duration = Duration::from_secs(5);

pub struct Admission {
    autosign: Autosign,
    max_minions: usize,
    pub most_unaccepted: usize,
    announces: bool,
    /// Held while a key is filed. The number of keys in a folder, and when they were counted.
    counts: Mutex<HashMap<State, (usize, Instant)>>,
}

enum Verdict {
    /// With the text of its file.
    Accepted(String),
    Pending,
    Rejected,
    Denied,
    Full,
}

impl Admission {
    pub fn read(settings: &Settings) -> Result<Self> {
        Ok(Self {
            autosign: Autosign::read(settings)?,
            max_minions: settings.number("max_minions")?.unwrap_or(0),
            most_unaccepted: MOST_UNACCEPTED,
            announces: settings.flag("auth_events")? != Some(false),
            counts: Mutex::default(),
        })
    }
}

impl Master {
    pub fn sign_in(&self, offer: &Offer, address: IpAddr, publish_port: u16) -> Result<Vec<u8>> {
        let (id, master) = (&offer.id, &self.keys.private);
        let key = match pki::check_id(id).and_then(|()| PublicKey::from_pem(&offer.pem)) {
            Ok(key) => key,
            Err(error) => {
                self.warnings.note(format_args!("Refused a sign-in from {address}: {error}"));
                return offer.turn_away(false.into(), master);
            }
        };
        let announce = |act: &str, result: bool| {
            if self.admission.announces {
                let data = map! { "result" => result, "act" => act, "id" => id, "pub" => key.to_pem().trim_end() };
                self.bus.fire(Event::new("salt/auth", data));
            }
        };
        let (act, answer): (_, Value) =
            match if self.is_full_for(id) { Verdict::Full } else { self.judge(offer, &key)? } {
                Verdict::Accepted(pem) => match self.let_in(id, pem, key.clone(), address)? {
                    Some(Admitted { minion, publish_key, earlier_keys }) => {
                        let welcome = Welcome {
                            publish_key: &publish_key,
                            earlier_keys: &earlier_keys,
                            session_key: &minion.session_key,
                            publish_port,
                            key_signature: self.keys.signature(offer.algorithms.signing),
                        };
                        log::info!("{id} has signed in from {address}");
                        self.limits.welcome(address);
                        announce("accept", true);
                        return offer.welcome(&key, &welcome, master);
                    }
                    None => ("pend", true.into()),
                },
                Verdict::Pending => ("pend", true.into()),
                Verdict::Rejected => ("reject", false.into()),
                Verdict::Denied => {
                    self.warnings.note(format_args!("Denied {address} the id {id}, which has another key"));
                    ("denied", false.into())
                }
                Verdict::Full => {
                    self.warnings.note(format_args!("No room for {id}: too many minions, or too many unaccepted keys"));
                    ("full", "full".into())
                }
            };
        announce(act, act == "pend");
        offer.turn_away(answer, master)
    }

    /// A minion counts while any connection from its address is open.
    fn is_full_for(&self, id: &str) -> bool {
        let is_connected = |address: &IpAddr| self.limits.has(*address);
        self.admission.max_minions > 0
            && self.sessions.address_of(id).is_none()
            && self.sessions.addresses().into_iter().filter(is_connected).count() >= self.admission.max_minions
    }

    fn judge(&self, offer: &Offer, key: &PublicKey) -> Result<Verdict> {
        let (store, id) = (&self.keys.minions.store, &offer.id);
        if let Some((State::Accepted, pem)) = filed(store, id)?.filter(|(_, pem)| holds(pem, key)) {
            return Ok(Verdict::Accepted(pem));
        }
        let mut counts = lock(&self.admission.counts);
        let is_pending = match filed(store, id)? {
            Some((State::Rejected, _)) => return Ok(Verdict::Rejected),
            Some((_, pem)) if !holds(&pem, key) => {
                if !store.read_text(State::Denied, id)?.is_some_and(|pem| holds(&pem, key)) {
                    store.put(State::Denied, id, key)?;
                }
                return Ok(Verdict::Denied);
            }
            Some((State::Accepted, pem)) => return Ok(Verdict::Accepted(pem)),
            other => other.is_some(),
        };
        let (state, verdict) = match self.by_rules(offer, key) {
            State::Pending if is_pending => return Ok(Verdict::Pending),
            State::Accepted => (State::Accepted, Verdict::Accepted(key.to_pem())),
            State::Rejected => (State::Rejected, Verdict::Rejected),
            _ => (State::Pending, Verdict::Pending),
        };
        if state != State::Accepted {
            if counts.get(&state).is_none_or(|(_, counted)| counted.elapsed() > RECOUNT_AFTER) {
                counts.insert(state, (store.list(state)?.len(), Instant::now()));
            }
            match counts.get_mut(&state) {
                Some((count, _)) if *count < self.admission.most_unaccepted => *count += 1,
                _ => return Ok(if state == State::Rejected { Verdict::Rejected } else { Verdict::Full }),
            }
        }
        log::info!("The key of {id} goes to {}", state.folder());
        if state == State::Pending {
            // It must not displace a key that `natron bootstrap` has accepted this very moment.
            store.put_back(state, id, key)?;
        } else {
            store.put(state, id, key)?;
        }
        Ok(verdict)
    }

    fn by_rules(&self, offer: &Offer, key: &PublicKey) -> State {
        let (rules, id) = (&self.admission.autosign, &offer.id);
        let decide = || -> Result<State> {
            Ok(if rules.rejects(id)? {
                State::Rejected
            } else if key.bits() >= *PrivateKey::SIZES.start() && rules.accepts(id, &offer.grains)? {
                State::Accepted
            } else {
                State::Pending
            })
        };
        decide().unwrap_or_else(|error| {
            self.warnings.note(format_args!("The key of {id} is left pending: {error}"));
            State::Pending
        })
    }
}

/// Accepted comes twice: `natron key` may move a key there between two looks.
fn filed(store: &KeyStore, id: &str) -> Result<Option<(State, String)>> {
    for state in [State::Rejected, State::Accepted, State::Pending, State::Accepted] {
        if let Some(pem) = store.read_text(state, id)? {
            return Ok(Some((state, pem)));
        }
    }
    Ok(None)
}

fn holds(pem: &str, key: &PublicKey) -> bool {
    // Reading a key takes far longer than writing one.
    pem.trim_end() == key.to_pem().trim_end() || PublicKey::from_pem(pem).is_ok_and(|filed| filed == *key)
}
