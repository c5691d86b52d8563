//! The secrets that one job knows by their origin, and hiding them in what it reports. Only what leaves the job is
//! masked: templates, requisites and the host get the real values.

mod diff;
mod masker;
mod names;
mod results;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use indexmap::IndexSet;
pub use masker::Masker;
pub use names::hide_labelled;
pub use results::is_label;

use crate::base::job::{Argument, Request};
use crate::base::{Map, Value};

pub const MASK: &str = "**********";
/// The key under which a compiled pillar lists its decrypted parts on the way to the job, which takes it out.
pub const IN_PILLAR: &str = "__natron_secrets__";
/// The key, in a minion's return that shows a secret, of the same value without it.
pub const MASKED_RETURN: &str = "natron_masked_return";

/// Clones share one collection.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    texts: IndexSet<Vec<u8>>,
    /// Built when it is first needed after a change.
    masker: Option<Arc<Masker>>,
}

/// The collections in use that hold something. A logger knows of no job.
static IN_USE: Mutex<Vec<Weak<Mutex<Known>>>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A line for the log, without the secrets of any job that this process is running.
pub fn for_log(line: &std::fmt::Arguments) -> String {
    let all: Vec<_> = lock(&IN_USE).iter().filter_map(Weak::upgrade).collect();
    all.into_iter().fold(line.to_string(), |line, known| Secrets(known).masker().text(line))
}

/// Whether the job asks for values by name, or for the pillar unmasked. Its user then sees them, but no store does.
pub fn is_asked_for(Request { function, arguments, .. }: &Request) -> bool {
    let by_name = "pillar.get pillar.fetch pillar.item pillar.items pillar.data config.get config.option config.merge \
        sdb.get vault.read_secret nacl.dec nacl.keygen x509.create_certificate x509.encode_certificate \
        x509.encode_private_key";
    by_name.split(' ').any(|name| name == function) || (function == "pillar.raw" && !arguments.is_empty())
}

impl Secrets {
    /// Text that is secret for certain, such as what was decrypted.
    pub fn add(&self, text: &[u8]) {
        let (text, mut known) = (text.trim_ascii(), lock(&self.0));
        if text.is_empty() || text == MASK.as_bytes() || !known.texts.insert(text.into()) {
            return;
        }
        known.masker = None;
        if known.texts.len() == 1 {
            let mut all = lock(&IN_USE);
            all.retain(|other| other.strong_count() > 0);
            all.push(Arc::downgrade(&self.0));
        }
    }

    /// Every scalar in the value. This also takes what [`Self::to_value`] gives.
    pub fn add_all(&self, value: &Value) {
        each_scalar(value, &mut |text| self.add(text));
    }

    /// As plain data, for another process's collection.
    pub fn to_value(&self) -> Value {
        lock(&self.0).texts.iter().cloned().map(Value::Bytes).collect()
    }

    /// The same as a list, less the first `known`.
    pub fn after(&self, known: usize) -> Vec<Value> {
        lock(&self.0).texts.iter().skip(known).cloned().map(Value::Bytes).collect()
    }

    /// Only those that `value` holds, so that whoever gets both learns nothing more.
    pub fn within(&self, value: &Value) -> Self {
        fn search(value: &Value, masker: &Masker, found: &Secrets) {
            match value {
                Value::Map(map) => map.iter().flat_map(<[_; 2]>::from).for_each(|part| search(part, masker, found)),
                Value::List(items) => items.iter().for_each(|item| search(item, masker, found)),
                _ => each_scalar(value, &mut |text| masker.spans(text).into_iter().for_each(|at| found.add(&text[at]))),
            }
        }
        let (found, masker) = (Self::default(), self.masker());
        if !masker.is_empty() {
            search(value, &masker, &found);
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).texts.is_empty()
    }

    /// The data was read from text that held the `decrypted` ones: its values from there are secrets, each by itself.
    pub fn add_parts(&self, data: &Value, decrypted: &Value) {
        each_scalar(decrypted, &mut |plain| {
            let is_inside = |line: &[u8]| memchr::memmem::find(plain, line.trim_ascii()).is_some();
            each_scalar(data, &mut |text| {
                let is_escaped = || masker::written_forms(text).iter().any(|form| is_inside(form));
                if !names::is_trivial(text) && (text.split(|byte| *byte == b'\n').all(is_inside) || is_escaped()) {
                    self.add(text);
                }
            });
        });
    }

    /// Takes the list of decrypted parts out of a pillar, and adds them and the values under telling keys.
    pub fn add_pillar(&self, pillar: &mut Map) {
        self.add_all(&pillar.shift_remove(IN_PILLAR).unwrap_or_default());
        pillar.iter().for_each(|(key, value)| self.add_below(key.as_str().unwrap_or_default(), value, false));
    }

    /// The same, and returns the pillar as it may be stored for targets to match. So its keys stay, and `role: postgres`
    /// does, though a password elsewhere in it be that word.
    pub fn add_and_mask_pillar(&self, pillar: &mut Map) -> Map {
        fn mask(key: &Value, value: &mut Value, is_inherited: bool, maskers: &[Arc<Masker>; 2]) {
            let is_secret = names::is_secret_place(key.as_str().unwrap_or_default(), is_inherited);
            match value {
                Value::Map(map) => map.iter_mut().for_each(|(key, value)| mask(key, value, is_secret, maskers)),
                Value::List(items) => items.iter_mut().for_each(|item| mask(key, item, is_secret, maskers)),
                scalar => {
                    let is_word = scalar.as_str().is_some_and(is_label);
                    maskers[usize::from(is_secret || !is_word)].value(scalar);
                }
            }
        }
        let unmistakable = Self::default();
        pillar.get(IN_PILLAR).into_iter().for_each(|decrypted| unmistakable.add_all(decrypted));
        self.add_pillar(pillar);
        let mut stored = pillar.clone();
        if !self.is_empty() {
            let is_word = |text: &[u8]| text.len() <= 10 && text.iter().all(u8::is_ascii_lowercase);
            each_scalar(&self.to_value(), &mut |text| unmistakable.add(if is_word(text) { b"" } else { text }));
            let maskers = [unmistakable.masker(), self.masker()];
            stored.iter_mut().for_each(|(key, value)| mask(key, value, false, &maskers));
        }
        stored
    }

    fn add_below(&self, key: &str, value: &Value, is_inherited: bool) {
        let is_secret = names::is_secret_place(key, is_inherited);
        match value {
            Value::Map(map) => {
                map.iter().for_each(|(key, value)| self.add_below(key.as_str().unwrap_or_default(), value, is_secret));
            }
            Value::List(items) => items.iter().for_each(|item| self.add_below(key, item, is_secret)),
            Value::Str(text) if key == "key" && names::looks_random(text) => self.add_guess(text.as_bytes()),
            scalar => self.add_scalar(scalar, is_secret),
        }
    }

    /// One argument of a function or a state, and those inside it, as in `env`. Unlike in a pillar, a telling key does
    /// not cover the maps below it, since it may be the id of a state.
    pub fn add_argument(&self, name: &str, value: &Value) {
        match value {
            Value::Map(_) if name == "pillar" => self.add_below("", value, false),
            Value::Map(map) => {
                map.iter().for_each(|(key, value)| self.add_argument(key.as_str().unwrap_or_default(), value));
            }
            Value::List(items) => items.iter().for_each(|item| self.add_argument(name, item)),
            Value::Null | Value::Bool(_) => {}
            scalar => self.add_scalar(scalar, names::is_telling(name)),
        }
    }

    pub fn add_arguments(&self, arguments: &[Argument]) {
        arguments.iter().for_each(|given| self.add_argument(given.name.as_deref().unwrap_or_default(), &given.value));
    }

    /// A scalar that a parameter takes, if the parameter's name is telling, or a command's variables.
    pub fn add_parameter(&self, name: &str, given: &Argument) {
        if name == "env" {
            self.add_argument(name, &given.value);
        }
        if matches!(given.value, Value::Str(_) | Value::Int(_) | Value::Float(_)) && names::is_telling(name) {
            self.add_scalar(&given.value, true);
            given.spelling.iter().for_each(|typed| self.add_guess(typed.as_bytes()));
        }
    }

    fn add_scalar(&self, value: &Value, is_secret: bool) {
        if is_secret {
            each_scalar(value, &mut |text| self.add_guess(text));
        }
        if let Value::Str(text) = value {
            names::evident_secrets(text).for_each(|text| self.add_guess(text.as_bytes()));
        }
    }

    /// A name is only a hint: `password: yes` and `private_key: /etc/key.pem` hold no secret.
    fn add_guess(&self, text: &[u8]) {
        if !names::is_trivial(text) && !names::is_public(text) {
            self.add(text);
        }
    }

    pub fn masker(&self) -> Arc<Masker> {
        let known = &mut *lock(&self.0);
        known.masker.get_or_insert_with(|| Masker::new(known.texts.iter().map(Vec::as_slice)).into()).clone()
    }
}

fn each_scalar(value: &Value, visit: &mut dyn FnMut(&[u8])) {
    match value {
        Value::Map(map) => map.values().for_each(|item| each_scalar(item, visit)),
        Value::List(items) => items.iter().for_each(|item| each_scalar(item, visit)),
        Value::Str(text) => visit(text.as_bytes()),
        Value::Bytes(bytes) => visit(bytes),
        Value::Int(_) | Value::Float(_) => visit(value.to_string().as_bytes()),
        Value::Null | Value::Bool(_) => {}
    }
}
