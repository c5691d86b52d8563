//! Keeps secrets out of what the master stores and fires. natron's minions mask their own returns; for Salt's, the
//! master knows the secrets in the pillars that it has compiled since it started.

use std::collections::HashMap;
use std::sync::Mutex;

use super::lock;
use crate::base::job::{Argument, Request};
use crate::base::secrets::{self, MASKED_RETURN, Secrets};
use crate::base::{Map, Value};
use crate::engine::runtime;
use crate::master::audit;
use crate::transport::publish;

/// Older ones are forgotten: a minion can ask for pillars without end.
const MOST_FOR_A_MINION: usize = 4096;

#[derive(Default)]
pub struct Masking(Mutex<HashMap<String, Vec<Value>>>);

impl Masking {
    /// Takes the list of decrypted parts out of a pillar. Returns the pillar as it may be stored.
    pub fn note_pillar(&self, id: &str, pillar: &mut Map) -> Map {
        let secrets = Secrets::default();
        let stored = secrets.add_and_mask_pillar(pillar);
        if secrets.is_empty() {
            return stored;
        }
        let mut all = lock(&self.0);
        let known = all.entry(id.into()).or_default();
        known.iter().for_each(|older| secrets.add_all(older));
        *known = secrets.to_value().as_list().unwrap_or_default().iter().take(MOST_FOR_A_MINION).cloned().collect();
        stored
    }

    /// Masks the return in `load`. If its user asked for a secret in it, the masked one is put beside it.
    pub fn mask_return(&self, id: &str, requests: &[Request], load: &mut Map) {
        let is_asked_for = requests.iter().any(secrets::is_asked_for);
        let key = if load.contains_key(MASKED_RETURN) { MASKED_RETURN } else { "return" };
        let Some(value) = load.get_mut(key).filter(|value| value.as_bool().is_none()) else { return };
        let secrets = self.known(id);
        requests.iter().for_each(|request| runtime::note_arguments(request, &secrets));
        if !is_asked_for || key == MASKED_RETURN {
            secrets.masker().value(value);
            return;
        }
        let mut masked = value.clone();
        if secrets.masker().value(&mut masked) {
            load.insert(MASKED_RETURN.into(), masked);
        }
    }

    /// For the events that carry states' reports.
    pub fn mask_event(&self, id: &str, tag: String, event: &mut Map) -> String {
        let masker = self.known(id).masker();
        let payload = event.iter_mut().filter(|(key, _)| matches!(key.as_str(), Some("data" | "ret" | "tag")));
        for (_, value) in payload {
            masker.value(value);
        }
        masker.text(tag)
    }

    fn known(&self, id: &str) -> Secrets {
        let secrets = Secrets::default();
        lock(&self.0).get(id).into_iter().flatten().for_each(|secret| secrets.add_all(secret));
        secrets
    }
}

/// The functions of a job or a return, with the arguments that it has under `key`.
pub fn requests(load: &Map, key: &str) -> Vec<Request> {
    let fields = [("fun", "fun"), ("arg", key)].into_iter();
    let job: Map = fields.filter_map(|(name, from)| Some((name.into(), load.get(from)?.clone()))).collect();
    publish::requests("", &job).unwrap_or_default()
}

/// Hides the secrets among the arguments under `key`, as the audit log does. If there are none, they keep their form.
pub fn hide_arguments(load: &mut Map, key: &str) {
    let (requests, mut has_secrets) = (requests(load, key), false);
    let hide = |request: &Request| {
        let hidden = audit::secrets::hide(request);
        has_secrets |= hidden.iter().any(|given| given.value.to_string().contains(audit::secrets::HIDDEN));
        let (positional, named): (Vec<_>, Vec<_>) = hidden.into_iter().partition(|given| given.name.is_none());
        let named: Map = named.into_iter().map(|Argument { name, value, .. }| (name.into(), value)).collect();
        let named = (!named.is_empty()).then(|| named.with("__kwarg__", true.into()).into());
        positional.into_iter().map(|given| given.value).chain(named).collect()
    };
    let mut lists: Vec<Value> = requests.iter().map(hide).collect();
    if has_secrets {
        let has_several = load.get("fun").is_some_and(|names| names.as_list().is_some());
        load.insert(key.into(), if has_several { lists.into() } else { lists.pop().unwrap_or_default() });
    }
}

/// Makes a job fit to be stored.
pub fn hide_in_record(record: &mut Map) {
    if record.get("fun").and_then(Value::as_str).is_some_and(|name| name.starts_with("cp.recv")) {
        // They hold whole files.
        record.insert("arg".into(), Value::List(Vec::new()));
    }
    hide_arguments(record, "arg");
    // It may hold a returner's password.
    record.shift_remove("ret_kwargs");
}
