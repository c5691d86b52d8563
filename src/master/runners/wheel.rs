//! Wheel functions: the minions' keys, and who is connected.

use super::{Entry, Run, Runner};
use crate::base::pattern::glob_matches;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ignored, Words, args};
use crate::master::audit;
use crate::pki::{self, HashType, MasterKeys, PrivateKey, State};

pub(super) const FUNCTIONS: &[Entry] = &[
    Entry::of::<List>(),
    Entry::of::<ListAll>(),
    Entry::of::<Matching>(),
    Entry::of::<Print>(),
    Entry::of::<Finger>(),
    Entry::of::<FingerMaster>(),
    Entry::of::<PrintMaster>(),
    Entry::of::<Connected>(),
    Entry::of::<Accept>(),
    Entry::of::<Reject>(),
    Entry::of::<Delete>(),
    Entry::of::<Generate>(),
    Entry::of::<GenerateAccepted>(),
];

args! {
    struct Chosen {
        /// Globs with commas between them, or a map from each folder of keys to its ids.
        r#match: Value,
    }

    /// List the keys that are `accepted`, `unaccepted`, `rejected` or `denied`, or `all`.
    struct List as "key.list" { chosen: Chosen }

    /// List all keys.
    struct ListAll as "key.list_all" {}

    /// List the keys that match.
    struct Matching as "key.glob_match" | "key.name_match" { chosen: Chosen }

    /// Return the keys that match.
    struct Print as "key.print" | "key.key_str" { chosen: Chosen }

    /// Return their fingerprints.
    struct Finger as "key.finger" {
        chosen: Chosen,
        /// The hash: that of the settings unless given.
        hash_type: Option<String> = None,
    }

    /// Return the master's own fingerprint.
    struct FingerMaster as "key.finger_master" {
        /// The hash: that of the settings unless given.
        hash_type: Option<String> = None,
    }

    /// Return the master's own public key.
    struct PrintMaster as "key.master_key_str" {}

    /// List the minions that are connected.
    struct Connected as "minions.connected" {}

    /// Accept pending keys.
    struct Accept as "key.accept" | "key.accept_dict" {
        chosen: Chosen,
        /// Rejected ones too.
        include_rejected: bool = false,
        /// Denied ones too.
        include_denied: bool = false,
    }

    /// Reject pending keys.
    struct Reject as "key.reject" | "key.reject_dict" {
        chosen: Chosen,
        /// Accepted ones too.
        include_accepted: bool = false,
        /// Denied ones too.
        include_denied: bool = false,
    }

    /// Delete keys.
    struct Delete as "key.delete" | "key.delete_dict" { chosen: Chosen }

    /// Make a pair of keys, and keep neither.
    struct Generate as "key.gen" {
        _id_: Ignored = None,
        /// Their bits.
        keysize: u32 = 2048,
    }

    /// Make a pair of keys, and accept the public one.
    struct GenerateAccepted as "key.gen_accept" {
        /// The minion's id.
        id_: String,
        /// Their bits.
        keysize: u32 = 2048,
        /// Replace a key that it has.
        force: bool = false,
    }
}

type Found = Vec<(State, Vec<String>)>;

impl Chosen {
    fn find(&self, keys: &MasterKeys, states: impl IntoIterator<Item = State>) -> Result<Found> {
        let words = |value: &Value| <Words as crate::engine::FromArgument>::from_argument(value.clone(), None);
        let mut found = Vec::new();
        for state in states {
            let is_exact = self.r#match.as_map().is_some();
            let given = if is_exact { self.r#match.get(state.folder()).unwrap_or(&Value::Null) } else { &self.r#match };
            let given = match given {
                Value::List(ids) => ids.iter().map(Value::to_string).collect(),
                text => words(text).map_err(|why| Error::invocation(format!("'match' {why}")))?.0,
            };
            let mut ids = keys.store.list(state)?;
            ids.retain(|id| given.iter().any(|it| it == id || (!is_exact && glob_matches(it, id))));
            found.extend((!ids.is_empty()).then_some((state, ids)));
        }
        Ok(found)
    }

    fn describe(&self, run: &Run, describe: impl Fn(String) -> String) -> Result<Value> {
        let (keys, mut all) = (MasterKeys::open(&run.settings)?, Map::new());
        for (state, ids) in self.find(&keys, State::ALL)? {
            let entry = |id: String| Ok((Value::from(&id), keys.store.read_text(state, &id)?.map(&describe).into()));
            all.insert(state.folder().into(), ids.into_iter().map(entry).collect::<Result<Map>>()?.into());
        }
        Ok(all.into())
    }

    /// Anyone may offer a key called `*`, and a reaction may pass that on. So a key's whole name means only that key.
    fn or_exact(&self, keys: &MasterKeys) -> Self {
        let is_key = |id: &&str| pki::check_id(id).is_ok() && State::ALL.into_iter().any(|it| keys.store.has(it, id));
        self.r#match
            .as_str()
            .filter(is_key)
            .map_or(Self { r#match: self.r#match.clone() }, |id| Self::of_ids(&vec![id].into()))
    }

    fn of_ids(ids: &Value) -> Self {
        Self { r#match: Value::Map(State::ALL.iter().map(|it| (it.folder().into(), ids.clone())).collect()) }
    }

    /// Answers, as Salt does, with the keys that match afterwards.
    fn change(&self, run: &Run, from: &[(State, bool)], outcome: Option<State>) -> Result<Value> {
        let keys = open_for_change(run)?;
        let chosen = self.or_exact(&keys).find(&keys, from.iter().filter(|it| it.1).map(|it| it.0))?;
        if !chosen.is_empty() {
            let failures = keys.change(&chosen, outcome, run.settings.is_on("preserve_minion_cache")?).1;
            failures.into_iter().next().map_or(Ok(()), Err)?;
        }
        let ids: Value = chosen.iter().flat_map(|(_, ids)| ids).collect();
        let by_id = Self::of_ids(&ids);
        if self.r#match.as_map().is_some() { &by_id } else { self }.find(&keys, State::ALL).map(by_folder)
    }
}

fn open_for_change(run: &Run) -> Result<MasterKeys> {
    audit::refuse_if_read_only(&run.settings, "a change of keys")?;
    MasterKeys::open(&run.settings)
}

fn by_folder(found: Found) -> Value {
    Value::Map(found.into_iter().map(|(state, ids)| (state.folder().into(), ids.into())).collect())
}

fn hash_type(given: Option<String>, run: &Run) -> Result<HashType> {
    HashType::from_name(given.or(run.settings.text("hash_type")?).as_deref().unwrap_or("sha256"))
}

fn pair(key: &PrivateKey) -> Value {
    map! { "priv" => key.to_pem(), "pub" => key.public().to_pem() }.into()
}

impl Runner for List {
    fn run(self, run: &mut Run) -> Result<Value> {
        let state = match self.chosen.r#match.to_string().get(..3) {
            Some("acc") => State::Accepted,
            Some("pre" | "una") => State::Pending,
            Some("rej") => State::Rejected,
            Some("den") => State::Denied,
            Some("all") => return ListAll {}.run(run),
            _ => return Err(Error::invocation("'match' must be accepted, unaccepted, rejected, denied or all")),
        };
        Ok(by_folder(vec![(state, MasterKeys::open(&run.settings)?.store.list(state)?)]))
    }
}

impl Runner for ListAll {
    fn run(self, run: &mut Run) -> Result<Value> {
        let store = MasterKeys::open(&run.settings)?.store;
        let folders = State::ALL.into_iter().map(|state| Ok((state.folder().into(), store.list(state)?.into())));
        Ok(folders.collect::<Result<Map>>()?.with("local", store.list_own()?.into()).into())
    }
}

impl Runner for Matching {
    fn run(self, run: &mut Run) -> Result<Value> {
        self.chosen.find(&MasterKeys::open(&run.settings)?, State::ALL).map(by_folder)
    }
}

impl Runner for Print {
    fn run(self, run: &mut Run) -> Result<Value> {
        self.chosen.describe(run, |pem| pem)
    }
}

impl Runner for Finger {
    fn run(self, run: &mut Run) -> Result<Value> {
        let hash = hash_type(self.hash_type, run)?;
        self.chosen.describe(run, |pem| hash.fingerprint(&pem))
    }
}

impl Runner for FingerMaster {
    fn run(self, run: &mut Run) -> Result<Value> {
        let pem = MasterKeys::open(&run.settings)?.store.master_public()?.to_pem();
        Ok(map! { "local" => map! { "master.pub" => hash_type(self.hash_type, run)?.fingerprint(&pem) } }.into())
    }
}

runners! {
    PrintMaster(_, run) => MasterKeys::open(&run.settings)?.store.master_public()
        .map(|key| map! { "local" => map! { "master.pub" => key.to_pem() } }),
    Connected(_, run) => super::call_built_in("manage.present", Vec::new(), run),
}

impl Runner for Accept {
    fn run(self, run: &mut Run) -> Result<Value> {
        let from =
            [(State::Pending, true), (State::Rejected, self.include_rejected), (State::Denied, self.include_denied)];
        self.chosen.change(run, &from, Some(State::Accepted))
    }
}

impl Runner for Reject {
    fn run(self, run: &mut Run) -> Result<Value> {
        let from =
            [(State::Pending, true), (State::Accepted, self.include_accepted), (State::Denied, self.include_denied)];
        self.chosen.change(run, &from, Some(State::Rejected))
    }
}

impl Runner for Delete {
    fn run(self, run: &mut Run) -> Result<Value> {
        self.chosen.change(run, &State::ALL.map(|state| (state, true)), None)
    }
}

impl Runner for Generate {
    fn run(self, _: &mut Run) -> Result<Value> {
        PrivateKey::generate(self.keysize as usize).map(|key| pair(&key))
    }
}

impl Runner for GenerateAccepted {
    fn run(self, run: &mut Run) -> Result<Value> {
        let (keys, id) = (open_for_change(run)?, &*self.id_);
        pki::check_id(id)?;
        let old: Found =
            State::ALL.into_iter().filter(|it| keys.store.has(*it, id)).map(|it| (it, vec![id.into()])).collect();
        if !old.is_empty() && !self.force {
            return Ok(Map::new().into());
        }
        let key = PrivateKey::generate(self.keysize as usize)?;
        if !old.is_empty() {
            keys.change(&old, None, true).1.into_iter().next().map_or(Ok(()), Err)?;
        }
        keys.store.put(State::Accepted, id, &key.public())?;
        keys.announce(&[id], Some(State::Accepted)).map(|()| pair(&key))
    }
}
