//! The master's keys, as bootstrap may change them.

use crate::base::{Error, ErrorKind, Result};
use crate::pki::{self, MasterKeys, PublicKey, State};

pub struct KeyFolders {
    pub master: MasterKeys,
    /// Whether a removed minion's grains, pillar and mine data stay in the master's cache.
    pub keeps_data: bool,
}

/// What must change on the master for a host's key to be the accepted one.
pub struct Acceptance {
    id: String,
    before: Vec<Entry>,
}

struct Entry {
    state: State,
    /// `None` if the file holds no key.
    key: Option<PublicKey>,
    is_the_hosts: bool,
}

impl Acceptance {
    pub fn is_empty(&self) -> bool {
        self.changes().is_empty()
    }

    pub fn changes(&self) -> Vec<String> {
        let change = |entry: &Entry| match (entry.state, entry.is_the_hosts) {
            (State::Accepted, true) | (State::Denied, _) => None,
            (State::Accepted, false) => Some("delete the master's other accepted key"),
            (State::Pending, true) => None,
            (State::Pending, false) => Some("delete the master's other pending key"),
            (State::Rejected, _) => Some("delete the master's rejected key"),
        };
        // Even its own pending copy hides an accepted key from Salt 3008.
        let in_force = self.has(State::Accepted, true) && !self.has(State::Pending, true);
        let accept = (!in_force).then_some("accept the key on the master");
        self.before.iter().filter_map(change).chain(accept).map(String::from).collect()
    }

    fn has(&self, state: State, is_the_hosts: bool) -> bool {
        self.before.iter().any(|entry| entry.state == state && entry.is_the_hosts == is_the_hosts)
    }
}

impl KeyFolders {
    /// `key` is `None` if the host has yet to make one.
    pub fn decide(&self, id: &str, roster_id: &str, key: Option<&PublicKey>, force: bool) -> Result<Acceptance> {
        pki::check_id(id)?;
        let acceptance = Acceptance { id: id.into(), before: self.entries(id, key)? };
        let conflict = |message: String, cure: &str| Err(Error::new(ErrorKind::Conflict, message).hint(cure));
        let other = acceptance.before.iter().find(|entry| entry.state == State::Accepted && !entry.is_the_hosts);
        // An id that only the host vouches for would let it choose whose pillar it gets.
        if id != roster_id && (other.is_some() || !(force || acceptance.has(State::Accepted, true))) {
            let message = format!("the host's minion is {id}, and the master has not accepted its key under that id");
            return conflict(message, "if that is its id, use it in the roster too");
        }
        if !force && acceptance.before.iter().any(|entry| entry.state == State::Rejected) {
            return conflict(format!("the master has rejected the id {id}"), "--force accepts it all the same");
        }
        if let Some(other) = other.filter(|_| !force) {
            let fingerprint = other.key.as_ref().map_or("it is damaged".into(), PublicKey::fingerprint);
            let message = format!("the master has accepted another key for {id} ({fingerprint})");
            return conflict(message, "--force replaces it, and shuts out the machine that holds it");
        }
        Ok(acceptance)
    }

    pub fn accept(&self, acceptance: &Acceptance, key: &PublicKey) -> Result<()> {
        let id = &acceptance.id;
        if !acceptance.is_empty() {
            self.master.store.put(State::Accepted, id, key)?;
        }
        if acceptance.has(State::Denied, true) {
            self.master.store.remove(State::Denied, id)?;
        }
        if acceptance.has(State::Accepted, false) { self.master.shut_out(&[id]) } else { Ok(()) }
    }

    /// Puts the id's keys back as they were, less one that its host is about to discard.
    pub fn withdraw(&self, acceptance: &Acceptance, discarded: Option<&PublicKey>) -> Result<()> {
        let id = &acceptance.id;
        if let Some(key) = discarded {
            self.remove_copies(id, key)?;
        } else if !acceptance.is_empty() && !acceptance.has(State::Accepted, true) {
            self.master.store.remove(State::Accepted, id)?;
        }
        for entry in acceptance.before.iter().filter(|_| !acceptance.is_empty()) {
            if let Some(key) =
                entry.key.as_ref().filter(|key| entry.state == State::Rejected || Some(*key) != discarded)
            {
                self.master.store.put_back(entry.state, id, key)?;
            }
        }
        Ok(())
    }

    /// What [`Self::delete`] would do.
    pub fn deletions(&self, id: &str, key: Option<&PublicKey>) -> Result<Option<String>> {
        let is_held = self.entries(id, key)?.iter().any(is_deletable);
        Ok(is_held.then(|| "delete the key on the master".into()))
    }

    /// Whether an accepted key for the id outlasts the deletion of `key`.
    pub fn keeps_accepted(&self, id: &str, key: Option<&PublicKey>) -> Result<bool> {
        Ok(self.entries(id, key)?.iter().any(|entry| entry.state == State::Accepted && !entry.is_the_hosts))
    }

    /// Rotates even if the key is gone already: the run that deleted it may have been cut short.
    pub fn delete(&self, id: &str, key: &PublicKey) -> Result<()> {
        self.remove_copies(id, key)?;
        if self.keeps_accepted(id, Some(key))? {
            return Ok(());
        }
        self.master.shut_out(&[id])?;
        self.announce(id, None);
        if self.keeps_data { Ok(()) } else { self.master.forget(id) }
    }

    fn remove_copies(&self, id: &str, key: &PublicKey) -> Result<()> {
        let entries = self.entries(id, Some(key))?;
        entries
            .iter()
            .filter(|entry| is_deletable(entry))
            .try_for_each(|entry| self.master.store.remove(entry.state, id).map(drop))
    }

    /// Tells the master's reactors. `None` means that the key was deleted.
    pub fn announce(&self, id: &str, state: Option<State>) {
        self.master.announce(&[id], state).unwrap_or_else(|error| log::warn!("{id}: {error}"));
    }

    fn entries(&self, id: &str, hosts_key: Option<&PublicKey>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for state in State::ALL {
            if let Some(text) = self.master.store.read_text(state, id)? {
                let key = PublicKey::from_pem(&text).ok();
                entries.push(Entry { state, is_the_hosts: key.is_some() && key.as_ref() == hosts_key, key });
            }
        }
        Ok(entries)
    }
}

/// A rejection is someone's decision about the id, and outlasts the key.
fn is_deletable(entry: &Entry) -> bool {
    entry.is_the_hosts && entry.state != State::Rejected
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::config::{Role, Settings, Sources};
    use crate::pki::PrivateKey;

    #[test]
    fn a_failed_run_puts_back_every_key_that_the_id_had() {
        let [hosts, other] = [(); 2].map(|()| PrivateKey::generate(2048).unwrap().public());
        for (accepted, discarded) in [(&hosts, None), (&other, None), (&other, Some(&hosts))] {
            for beside in [State::Pending, State::Rejected, State::Denied] {
                let root = tempfile::tempdir().unwrap();
                std::fs::write(root.path().join("master"), format!("root_dir: {}", root.path().display())).unwrap();
                let sources =
                    Sources { config_dir: Some(root.path().into()), role: Role::Master, ..Sources::default() };
                let settings = Settings::load(&sources).unwrap();
                let keys = KeyFolders { master: MasterKeys::open(&settings).unwrap(), keeps_data: false };
                let store = &keys.master.store;
                assert!(store.dir().starts_with(root.path()));
                store.put_back(State::Accepted, "web1", accepted).unwrap();
                store.put_back(beside, "web1", &other).unwrap();
                let held = || State::ALL.map(|state| store.read(state, "web1").unwrap());
                let before = held();

                let acceptance = keys.decide("web1", "web1", Some(&hosts), true).unwrap();
                keys.accept(&acceptance, &hosts).unwrap();
                keys.withdraw(&acceptance, discarded).unwrap();
                assert_eq!(held(), before, "{beside:?}");
            }
        }
    }
}
