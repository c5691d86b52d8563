//! What one higher master has yet to take.

use std::collections::VecDeque;

use indexmap::IndexMap;

use crate::base::secrets::MASKED_RETURN;
use crate::base::{Map, Value, map, msgpack};
use crate::master::bus::NOT_PASSED_ON;

const MAX_BYTES: u64 = 64 << 20;
/// A value takes at least a byte, so a batch stays below the number that a master reads.
const BATCH_BYTES: u64 = 1 << 20;
const BATCH_ITEMS: usize = 1000;
/// With its envelope, it must stay below what a master takes.
const MAX_ITEM_BYTES: u64 = 56 << 20;
/// The room that an item leaves for its batch and its envelope.
const ENVELOPE_DEPTH: usize = 10;
const ENVELOPE_VALUES: usize = 1000;
const ITEM_OVERHEAD: u64 = 512;
const RETURN_FIELDS: [&str; 10] =
    ["fun", "fun_args", "return", "retcode", "success", "out", "metadata", "master_id", MASKED_RETURN, NOT_PASSED_ON];

pub struct Item {
    /// The jid and the id, unless it is an event.
    pub returned: Option<(String, String)>,
    fields: Map,
    bytes: u64,
}

impl Item {
    pub fn event(tag: String, data: Map) -> Self {
        Self::new(None, map! { "tag" => tag, "data" => data })
    }

    pub fn returned(jid: String, id: String, mut fields: Map) -> Self {
        fields.retain(|key, _| key.as_str().is_some_and(|key| RETURN_FIELDS.contains(&key)));
        let mut item = Self::new(Some((jid, id)), fields);
        if !item.is_readable() {
            let message = "ERROR: The job has run, but its return is too large or too deep for the syndic";
            let fields = map! { "fun" => item.fields.swap_remove("fun"), "return" => message, "retcode" => 1, "success" => false };
            item = Self::new(item.returned, fields);
        }
        item
    }

    /// One that the master cannot read would hold up all that follow.
    fn is_readable(&self) -> bool {
        fn count(value: &Value, depth: usize) -> usize {
            let sum = |inside: &mut dyn Iterator<Item = &Value>| inside.map(|it| count(it, depth + 1)).sum();
            1 + match value {
                _ if depth >= msgpack::MAX_DEPTH => msgpack::MAX_VALUES,
                Value::List(items) => sum(&mut items.iter()),
                Value::Map(map) => sum(&mut map.keys().chain(map.values())),
                _ => 0,
            }
        }
        let values: usize = self.fields.values().map(|value| count(value, ENVELOPE_DEPTH)).sum();
        self.bytes <= MAX_ITEM_BYTES && values + ENVELOPE_VALUES <= msgpack::MAX_VALUES
    }

    fn new(returned: Option<(String, String)>, fields: Map) -> Self {
        let sizes = fields.values().map(|value| msgpack::encoded_len(value).unwrap_or(MAX_ITEM_BYTES));
        Self { returned, bytes: sizes.sum::<u64>() + ITEM_OVERHEAD, fields }
    }
}

/// Events and returns keep their order, so that a master hears whom a job has reached before their returns.
#[derive(Default)]
pub struct Backlog {
    items: VecDeque<Item>,
    bytes: u64,
}

impl Backlog {
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn push(&mut self, item: Item) {
        if item.is_readable() {
            self.bytes += item.bytes;
            self.items.push_back(item);
        }
    }

    /// The jid and id of each return in it.
    pub fn returns(&self) -> impl Iterator<Item = &(String, String)> {
        self.items.iter().filter_map(|item| item.returned.as_ref())
    }

    /// The next request: how many items it holds, its command and its load.
    pub fn batch(&self, syndic: &str) -> Option<(usize, &'static str, Map)> {
        let (is_of_returns, mut bytes) = (self.items.front()?.returned.is_some(), 0);
        let fits = |item: &&Item| {
            bytes += item.bytes;
            item.returned.is_some() == is_of_returns && (bytes == item.bytes || bytes <= BATCH_BYTES)
        };
        let items: Vec<_> = self.items.iter().take(BATCH_ITEMS).take_while(fits).collect();
        if !is_of_returns {
            let events: Value = items.iter().map(|item| item.fields.clone()).collect();
            return Some((
                items.len(),
                "_minion_event",
                map! { "events" => events, "pretag" => format!("syndic/{syndic}") },
            ));
        }
        let mut jobs = IndexMap::<&str, (Option<Value>, Map)>::new();
        for (item, (jid, id)) in items.iter().filter_map(|item| Some((item, item.returned.as_ref()?))) {
            let (_, returns) = jobs.entry(jid).or_insert_with(|| (item.fields.get("fun").cloned(), Map::new()));
            returns.insert(id.into(), item.fields.clone().into());
        }
        let job =
            |(jid, (function, returns))| map! { "id" => syndic, "jid" => jid, "fun" => function, "return" => returns };
        Some((items.len(), "_syndic_return", map! { "load" => jobs.into_iter().map(job).collect::<Value>() }))
    }

    /// Returns the ids whose returns were among them, by job.
    pub fn remove(&mut self, count: usize) -> IndexMap<String, Vec<String>> {
        let mut delivered = IndexMap::<_, Vec<_>>::new();
        for item in self.items.drain(..count) {
            self.bytes -= item.bytes;
            item.returned.into_iter().for_each(|(jid, id)| delivered.entry(jid).or_default().push(id));
        }
        delivered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_that_no_master_reads_becomes_a_failure() {
        let deep = (0..msgpack::MAX_DEPTH - 5).fold(Value::Null, |inner, _| vec![inner].into());
        let long = Value::List(vec![Value::Null; msgpack::MAX_VALUES - 10]);
        for (value, retcode) in [(deep, 1), (long, 1), ("short".into(), 0)] {
            let mut backlog = Backlog::default();
            backlog.push(Item::returned("7".into(), "a".into(), map! { "return" => value, "retcode" => 0 }));
            let load = Value::from(backlog.batch("east").unwrap().2);
            assert_eq!(load.traverse("load:0:return:a:retcode", ":"), Some(&retcode.into()));
        }
    }
}
