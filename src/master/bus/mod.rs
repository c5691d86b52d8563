//! Events: what they are, which tags a host may use, and how they reach listeners.
//!
//! Inside a master, [`Bus::fire`] and [`Bus::listen`] are all there is. An event is only ever data: only the
//! reactor's rules make a job of one. Other processes use the sockets in [`sockets`].

mod fanout;
pub mod sockets;

pub use fanout::{ByteSize, Fanout, Subscription};

use crate::base::{Map, Result, Value, msgpack};

/// The start of the tags that ask about the reactor's rules, or change them.
pub const MANAGE_REACTOR: &str = "salt/reactors/manage/";
/// A field of a syndic's `new` event: no syndic below it can add to these minions.
pub const IS_COMPLETE: &str = "natron_is_complete";
/// Another: these were named before, but have turned out not to match.
pub const UNMATCHED: &str = "natron_unmatched";
/// A field of a return: a syndic says in its own name that it has not passed the job on.
pub const NOT_PASSED_ON: &str = "natron_not_passed_on";
pub const ASK_PRESENCE: &str = "salt/presence/list";
const MAX_TAG_BYTES: usize = 1024;
/// Below `salt/`, what only a master or a controller may say.
const RESERVED: [&str; 11] =
    ["auth", "batch", "cloud", "cluster", "event", "key", "presence", "reactors", "run", "syndic", "wheel"];

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub tag: String,
    /// A map as MessagePack, which is many times smaller than the decoded form.
    packed: Vec<u8>,
}

impl Event {
    /// Stamps it with the time.
    pub fn new(tag: impl Into<String>, data: Map) -> Self {
        let stamp = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string();
        let mut packed = Vec::new();
        // Only a value of 4 GiB cannot be written.
        let _ = msgpack::write(&mut packed, &data.with("_stamp", stamp.into()).into());
        Self { tag: tag.into(), packed }
    }

    pub fn data(&self) -> Result<Value> {
        msgpack::read(&self.packed)
    }

    pub fn packed(&self) -> &[u8] {
        &self.packed
    }
}

impl ByteSize for Event {
    fn bytes(&self) -> usize {
        self.tag.len() + self.packed.len()
    }
}

#[derive(Default)]
pub struct Bus(Fanout<Event>);

impl Bus {
    /// Never waits.
    pub fn fire(&self, event: Event) {
        self.0.send(event);
    }

    /// The events from now on whose tags start with `prefix`, in order.
    pub fn listen(&self, prefix: String) -> Subscription<Event> {
        self.listen_between(prefix, String::new())
    }

    pub fn listen_between(&self, prefix: String, suffix: String) -> Subscription<Event> {
        self.0.join(move |event| event.tag.starts_with(&prefix) && event.tag.ends_with(&suffix))
    }
}

pub fn new_job_tag(jid: &str) -> String {
    format!("salt/job/{jid}/new")
}

/// With an empty `id`, the start of all of the job's returns' tags.
pub fn return_tag(jid: &str, id: &str) -> String {
    format!("salt/job/{jid}/ret/{id}")
}

/// The start of the tags of a job's streamed output.
pub fn output_tag(jid: &str) -> String {
    format!("salt/job/{jid}/out/")
}

pub fn is_well_formed(tag: &str) -> bool {
    !tag.is_empty() && tag.len() <= MAX_TAG_BYTES && !tag.contains(char::is_control)
}

/// Whether the host `id` may fire `tag`. It may not speak for the master, nor for another host.
pub fn is_open_to(id: &str, tag: &str) -> bool {
    if !is_well_formed(tag) {
        return false;
    }
    let is_jid = |part: &str| part.len() >= 20 && part.bytes().take(20).all(|byte| byte.is_ascii_digit());
    match tag.split('/').collect::<Vec<_>>()[..] {
        ["salt", "job", _, "prog" | "start" | "out", owner, ..]
        | ["salt", "state_result", _, owner, ..]
        | ["salt", "minion" | "beacon", owner, ..] => owner == id,
        ["salt", "job" | "state_result" | "minion" | "beacon", ..] | ["minion", "refresh", ..] | ["syndic", ..] => {
            false
        }
        ["salt", family, ..] => !RESERVED.contains(&family),
        [only] => !is_jid(only) && !["key", "new_job"].contains(&only),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::is_open_to;

    #[test]
    fn a_host_speaks_only_for_itself() {
        let open = "deploy/done minion_start salt/minion/web1/start salt/job/1/prog/web1/0 salt/job/1/start/web1 \
            salt/beacon/web1/load/ salt/state_result/1/web1/x salt/custom/x";
        let closed = "salt/auth salt/key salt/job/1/new salt/job/1/ret/web1 salt/job/1/publish salt/run/1/new \
            salt/wheel/1/ret salt/minion/web2/start salt/minion/web1x/start salt/beacon/web2/x salt/job/1/prog/web2/0 \
            salt/state_result/1/web2/x salt/presence/change salt/reactors/manage/add minion/refresh/web1 20261225000000000000 key syndic/a/b";
        assert_eq!(open.split(' ').find(|tag| !is_open_to("web1", tag)), None);
        assert_eq!(closed.split(' ').chain(["", "a\n\nb"]).find(|tag| is_open_to("web1", tag)), None);
    }
}
