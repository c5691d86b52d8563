//! What a master must be told, and must forget, when its keys are changed from outside.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexSet;

use super::files::remove_key;
use super::{KeyStore, State};
use crate::base::config::{EVENT_INTAKE, Settings, Use};
use crate::base::terminal::printable_line;
use crate::base::{Context, Error, Map, Result, Value, map, msgpack};

const BUS_TIMEOUT: Duration = Duration::from_secs(5);

/// The keys of the master that a configuration describes, whether it is running or not.
pub struct MasterKeys {
    pub store: KeyStore,
    /// What Salt 3008 calls itself.
    pub id: String,
    cache_dir: PathBuf,
    event_socket: PathBuf,
    rotates: bool,
}

impl MasterKeys {
    pub fn open(settings: &Settings) -> Result<Self> {
        settings.refusals().admit(&[Use::Keys])?;
        Ok(Self {
            store: KeyStore::open(settings.pki_dir()),
            id: Self::id_of(settings)?,
            cache_dir: settings.cache_dir().into(),
            event_socket: settings.socket_dir()?.join(EVENT_INTAKE),
            rotates: settings.flag("rotate_aes_key")? != Some(false),
        })
    }

    pub fn id_of(settings: &Settings) -> Result<String> {
        Ok(match (settings.text("id")?.filter(|id| !id.is_empty()), settings.text("append_domain")?) {
            (Some(id), Some(domain)) if !domain.is_empty() && !id.ends_with(&domain) && !id.ends_with('.') => {
                format!("{id}.{domain}")
            }
            (Some(id), _) => id,
            // Salt finds its name through DNS, but has also named its key after it.
            (None, _) => format!("{}_master", KeyStore::open(settings.pki_dir()).master_key_name()),
        })
    }

    /// Moves keys to `outcome`, or deletes them. One's failure does not stop the others. Returns the id of each key that
    /// was changed, and what went wrong.
    pub fn change<'a>(
        &self,
        chosen: &'a [(State, Vec<String>)],
        outcome: Option<State>,
        keeps_data: bool,
    ) -> (Vec<&'a str>, Vec<Error>) {
        let (store, is_accepting) = (&self.store, outcome == Some(State::Accepted));
        // A key that may have signed in is no longer accepted for those that are ousted.
        let (mut done, mut ousted, mut failures) = (Vec::new(), IndexSet::new(), Vec::new());
        for (state, id) in chosen.iter().flat_map(|(state, ids)| ids.iter().map(|id| (*state, &**id))) {
            let was_accepted = store.has(State::Accepted, id);
            let applied = match outcome {
                None => store.remove(state, id).map(drop),
                // Moving its other key has removed this one.
                Some(_) if !store.has(state, id) && done.contains(&id) => Ok(()),
                Some(outcome) => store.move_key(id, state, outcome),
            };
            ousted.extend((!is_accepting || (was_accepted && applied.is_ok())).then_some(id));
            let fault = |error: Error| {
                error.at(format_args!("the key for {} was not {}", printable_line(id), Self::verb(outcome)))
            };
            applied.map_or_else(|error| failures.push(fault(error)), |()| done.push(id));
        }
        if !is_accepting || !ousted.is_empty() {
            failures.extend(self.shut_out(&Vec::from_iter(ousted)).err());
        }
        let changed = Vec::from_iter(done.iter().copied().collect::<IndexSet<_>>());
        if outcome.is_none() && !keeps_data {
            failures.extend(changed.iter().filter_map(|id| self.forget(id).err()));
        }
        failures.extend(self.announce(&changed, outcome).err());
        (done, failures)
    }

    pub fn verb(outcome: Option<State>) -> &'static str {
        outcome.map_or("deleted", |state| if state == State::Accepted { "accepted" } else { "rejected" })
    }

    /// For ids whose keys were removed or replaced: their holders still know the AES key and their session keys.
    pub fn shut_out(&self, ids: &[&str]) -> Result<()> {
        if self.rotates {
            self.store.request_rotation(&self.cache_dir, &self.id)?;
        }
        // Each worker of Salt 3006 keeps the session keys that it has seen, whatever becomes of their files. The
        // others would make a new one, and the id's next holder would be refused by one half or the other.
        if !self.store.has_3008_layout() && UnixStream::connect(&self.event_socket).is_ok() {
            return Ok(());
        }
        ids.iter().try_for_each(|id| self.store.discard_session(&self.cache_dir, id))
    }

    /// Removes the cached grains, pillar and mine data of an id that has no key left.
    pub fn forget(&self, id: &str) -> Result<()> {
        if State::ALL.into_iter().any(|state| self.store.has(state, id)) {
            return Ok(());
        }
        let of_3006 = self.cache_dir.join("minions").join(super::store::one_component(id)?);
        match fs::remove_dir_all(&of_3006) {
            Err(cause) if cause.kind() == NotFound => {}
            removed => removed.context(|| format!("cannot remove {}", of_3006.display()))?,
        }
        let of_3008 = ["grains", "pillar", "mine"].map(|bank| self.cache_dir.join(bank).join(format!("{id}.p")));
        of_3008.iter().filter(|file| file.exists()).try_for_each(|file| remove_key(file).map(drop))
    }

    /// Fires the `salt/key` events that reactors wait for. `None` for a state means that the key was deleted.
    pub fn announce(&self, ids: &[&str], state: Option<State>) -> Result<()> {
        let mut bus = match UnixStream::connect(&self.event_socket) {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::PermissionDenied) => Err(cause),
            // No master is running.
            Err(_) => return Ok(()),
            connected => connected,
        }
        .context(|| format!("cannot reach {}", self.event_socket.display()))?;
        let fired = bus.set_write_timeout(Some(BUS_TIMEOUT)).and_then(|()| {
            ids.iter().try_for_each(|id| bus.write_all(&event_frame("salt/key", self.event(id, state))?))
        });
        fired.context(|| "cannot tell the master's event bus").map_err(|error: Error| error.hint("no reactor will run"))
    }

    /// As the salt-key of the master's release words it.
    fn event(&self, id: &str, state: Option<State>) -> Map {
        let act = match (state, self.store.has_3008_layout()) {
            (None, _) => "delete",
            (Some(State::Accepted), true) => "accepted",
            (Some(State::Accepted), false) => "accept",
            (Some(_), true) => "rejected",
            (Some(_), false) => "reject",
        };
        let mut event = map! { "result" => true, "act" => act, "id" => id };
        if let Some(pem) = state.and_then(|state| self.store.read_text(state, id).ok()?) {
            event.insert("pub".into(), pem.into());
        }
        event.insert("_stamp".into(), jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string().into());
        event
    }
}

fn event_frame(tag: &str, data: Map) -> io::Result<Vec<u8>> {
    let mut body = format!("{tag}\n\n").into_bytes();
    msgpack::write(&mut body, &data.into())?;
    let mut message = Vec::new();
    msgpack::write(&mut message, &map! { "head" => Map::new(), "body" => Value::Bytes(body) }.into())?;
    Ok([&(message.len() as u32).to_be_bytes(), &message[..]].concat())
}
