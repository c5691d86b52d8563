//! Jobs, as a master publishes them to all its minions.

use sha1::{Digest, Sha1};

use super::sign_in::Session;
use super::{CLOCK, Credentials, VERSION, bytes_field, lacks, packed, read_plaintext, seal};
use crate::base::job::{self, Argument, Request};
use crate::base::{Error, Map, Result, Value, map, msgpack};
use crate::pki::{self, Crypticle, PublicKey, Signing};

/// A field of a job: it must change nothing.
pub const READ_ONLY: &str = "natron_read_only";
/// A field of a job: see `JobPolicy::marks_drift`.
pub const MARKS_DRIFT: &str = "natron_marks_drift";
/// A field of a job: `failures` or `all`, for `JobPolicy::notes`.
pub const NOTES: &str = "natron_notes";
/// A field of a job: see `JobPolicy::streams_output`.
pub const STREAMS: &str = "natron_streams";
/// An executor that only minions with a read-only mode have.
pub const READ_ONLY_EXECUTOR: &str = "natron_read_only";
/// A salt-minion would pass over `undoable` and its kin. It has no such executor, so it fails the job instead.
pub const UNDO_EXECUTOR: &str = "natron_undo";

/// With `zmq_filtering`, a master sends one copy for each minion that it means, or else one under this topic.
pub const TOPIC_OF_ALL: &str = "broadcast";
pub const TOPIC_OF_SYNDICS: &str = "syndic";

pub fn topic_of(id: &str) -> String {
    hex::encode(Sha1::digest(id))
}

/// What a subscriber sends over `tcp`, to get the jobs that name it.
pub fn proof(minion: &Credentials, session: &Session) -> Result<Vec<u8>> {
    let load = map! { "id" => &minion.id, "tok" => Value::Bytes(minion.token.clone()) };
    packed(
        map! { "enc" => "aes", "load" => Value::Bytes(seal(&session.publish_key, "", load.into())?), "version" => VERSION },
    )
}

/// A publish that the master has signed, still sealed.
pub struct Signed(Vec<u8>);

impl Signed {
    /// Every minion has the publish key, so only the signature makes a job the master's.
    pub fn verify(frame: &[u8], master_key: &PublicKey) -> Result<Self> {
        let frame = msgpack::read(frame)?;
        let sealed = bytes_field(&frame, "load")?;
        let signature = bytes_field(&frame, "sig").map_err(|_| {
            Error::protocol("it is not signed").hint("leave `sign_pub_messages` on in the master's configuration")
        })?;
        let signing = frame.get("sig_algo").and_then(Value::as_str).map(Signing::from_name).transpose()?;
        let verdict = master_key.verify(signing.unwrap_or_default(), sealed, signature);
        verdict.map_err(|_| Error::protocol("it is not signed by the master's key"))?;
        Ok(Self(sealed.to_vec()))
    }

    /// `None` if it was sealed with another key, as after a rotation.
    pub fn open(&self, publish_key: &Crypticle) -> Result<Option<Publish>> {
        publish_key.open(&self.0).ok().map(|plaintext| Publish::new(read_plaintext(&plaintext, "")?)).transpose()
    }
}

#[derive(Debug)]
pub struct Publish {
    /// Safe as a file name.
    pub jid: String,
    /// Rises with each publish under one key.
    pub serial: u64,
    /// When it was published, by the clock of natron's master.
    pub clock: Option<u64>,
    /// Every other field, as it came.
    pub load: Map,
}

impl Publish {
    pub fn new(load: Value) -> Result<Self> {
        let jid = load.get("jid").filter(|jid| matches!(jid, Value::Str(_) | Value::Int(_)));
        let jid = jid.map(Value::to_string).filter(|jid| pki::check_id(jid).is_ok()).ok_or_else(|| lacks("jid"))?;
        let serial = load.get("serial").and_then(Value::as_int).ok_or_else(|| lacks("serial"))?;
        let Value::Map(mut load) = load else { return Err(lacks("load")) };
        load.shift_remove("serial");
        let clock = load.shift_remove(CLOCK).and_then(|shown| shown.as_int());
        Ok(Self { jid, serial, clock, load })
    }
}

/// The functions that a published job runs, in order.
pub fn requests(jid: &str, load: &Map) -> Result<Vec<Request>> {
    let request = |function: &Value, given: &Value| {
        let function = function.as_str().ok_or_else(|| lacks("fun"))?.into();
        Ok(Request { jid: jid.into(), function, arguments: arguments(given, load.contains_key("schedule"))? })
    };
    let field = |name| load.get(name).ok_or_else(|| lacks(name));
    match (field("fun")?, field("arg")?) {
        (Value::List(functions), Value::List(lists)) if functions.len() == lists.len() => {
            functions.iter().zip(lists).map(|(function, given)| request(function, given)).collect()
        }
        (Value::List(_), _) => Err(Error::protocol("the job does not have one list of arguments for each function")),
        (function, given) => Ok(vec![request(function, given)?]),
    }
}

/// Keywords come in marked maps, or from API clients as `name=value`. The last of a name counts.
/// In a minion's schedule, such text is only text.
fn arguments(given: &Value, is_scheduled: bool) -> Result<Vec<Argument>> {
    const MARK: &str = "__kwarg__";
    let (mut positional, mut named) = (Vec::new(), indexmap::IndexMap::new());
    for item in given.as_list().ok_or_else(|| lacks("arg"))? {
        let typed = item
            .as_str()
            .filter(|_| !is_scheduled)
            .and_then(|word| job::arguments_from_words(&[word.into()], &[]).pop());
        match (item, typed) {
            (_, Some(keyword)) if keyword.name.is_some() => drop(named.insert(keyword.name.clone(), keyword)),
            (Value::Map(keywords), _) if keywords.get(MARK) == Some(&Value::Bool(true)) => {
                for (name, value) in keywords.iter().filter(|(name, _)| name.as_str() != Some(MARK)) {
                    let name = Some(name.to_string());
                    named.insert(name.clone(), Argument { name, value: value.clone(), spelling: None });
                }
            }
            _ => positional.push(Argument { name: None, value: item.clone(), spelling: None }),
        }
    }
    positional.extend(named.into_values());
    Ok(positional)
}

/// The status that a return stands for: the worst of a job of several functions.
#[cfg(feature = "controller")]
pub fn status_of(returned: &Value) -> i32 {
    fn worst(status: &Value) -> i32 {
        match status {
            Value::List(each) => each.iter().map(worst).max_by_key(|status| status.unsigned_abs()).unwrap_or(0),
            Value::Map(each) => each.values().map(worst).max_by_key(|status| status.unsigned_abs()).unwrap_or(0),
            other => other.as_int().unwrap_or(i32::from(other.is_truthy())),
        }
    }
    fn has_failure(success: &Value) -> bool {
        match success {
            Value::List(each) => each.iter().any(has_failure),
            Value::Map(each) => each.values().any(has_failure),
            other => *other == false.into(),
        }
    }
    match returned.get("retcode").map_or(0, worst) {
        0 => returned.get("success").is_some_and(has_failure).into(),
        status => status,
    }
}
