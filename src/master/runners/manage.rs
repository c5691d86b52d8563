//! `manage.*`: which minions answer.

use std::cmp::Ordering;

use super::inquiry::ask_master;
use super::{Entry, Run, Runner};
use crate::base::job::{Argument, HostResult};
use crate::base::{Map, Result, Value, map};
use crate::engine::grains::SALT_VERSION;
use crate::engine::orchestrator::{Orchestrator, Step};
use crate::engine::{Ignored, Seconds, Words, args};
use crate::master::bus::ASK_PRESENCE;
use crate::master::client::{Client, has_returned};
use crate::master::{audit, order};
use crate::pki::{HashType, MasterKeys, State};

pub(super) const RUNNERS: &[Entry] = &[
    Entry::of::<Status>(),
    Entry::of::<Up>(),
    Entry::of::<Down>(),
    Entry::of::<Versions>(),
    Entry::of::<Present>(),
    Entry::of::<Absent>(),
];

args! {
    struct RollCall {
        /// Which minions.
        tgt: Value = "*",
        /// The kind of target.
        tgt_type: String = "glob",
        /// Seconds to wait before asking again.
        timeout: Option<Seconds> = None,
        /// Seconds to wait after that.
        gather_job_timeout: Option<Seconds> = None,
    }

    /// List the minions that answer, and those that do not.
    struct Status as "manage.status" { _output: Ignored = true, call: RollCall }

    /// List the minions that answer.
    struct Up as "manage.up" { call: RollCall }

    /// List the minions that do not answer.
    struct Down as "manage.down" {
        /// Delete their keys.
        removekeys: bool = false,
        call: RollCall,
    }

    struct Among {
        /// Only these ids.
        subset: Option<Words> = None,
        /// Give each connected one's address.
        show_ip: bool = false,
    }

    /// List the minions that are connected, without asking them.
    struct Present as "manage.present" | "manage.list_state" | "manage.joined" | "manage.allowed" | "manage.alived"
        | "manage.reaped" { among: Among }

    /// List the accepted minions that are not.
    struct Absent as "manage.not_present" | "manage.list_not_state" | "manage.not_joined" | "manage.not_allowed"
        | "manage.not_alived" | "manage.not_reaped" { among: Among }

    /// Accept the pending keys of roster hosts that have the same key, as seen over SSH. Returns the fingerprints of
    /// those, and why others were not accepted, which fails the command.
    pub(super) struct SafeAccept as "manage.safe_accept" {
        /// Which hosts.
        target: Value,
        /// The kind of target.
        tgt_type: String = "glob",
    }

    /// Compare each minion's release of Salt with the one that natron follows. `natron` has natron's own versions.
    struct Versions as "manage.versions" {}
}

impl RollCall {
    /// Those that are up, and those that are down.
    fn take_roll(self, run: &Run) -> Result<[Vec<String>; 2]> {
        let mut client = Client::new(&run.settings)?;
        client.timeout = self.timeout.map_or(client.timeout, |time| time.0);
        client.gather = self.gather_job_timeout.map_or(client.gather, |time| time.0);
        let mut lists = [Vec::new(), Vec::new()];
        for result in client.ask("test.ping", order::Job::new(self.tgt, &self.tgt_type))? {
            if result.error.as_ref().is_none_or(|error| error.kind != crate::base::ErrorKind::NoMatch) {
                lists[usize::from(!has_returned(&result))].push(result.id);
            }
        }
        lists.iter_mut().for_each(|ids| ids.sort());
        Ok(lists)
    }
}

impl Among {
    fn has(&self, id: &str) -> bool {
        self.subset.as_ref().is_none_or(|ids| ids.0.iter().any(|it| it == id))
    }

    fn present(&self, run: &Run) -> Result<Map> {
        let mut present = ask_master(run, ASK_PRESENCE, Map::new())?
            .get("present")
            .and_then(Value::as_map)
            .cloned()
            .unwrap_or_default();
        present.retain(|id, _| self.has(&id.to_string()));
        Ok(present)
    }
}

impl Runner for Present {
    fn run(self, run: &mut Run) -> Result<Value> {
        self.among
            .present(run)
            .map(|present| if self.among.show_ip { present.into() } else { present.into_keys().collect() })
    }
}

impl Runner for Absent {
    fn run(self, run: &mut Run) -> Result<Value> {
        let (present, accepted) =
            (self.among.present(run)?, MasterKeys::open(&run.settings)?.store.list(State::Accepted)?);
        Ok(accepted.into_iter().filter(|id| self.among.has(id) && !present.contains_key(&**id)).collect())
    }
}

impl Runner for Status {
    fn run(self, run: &mut Run) -> Result<Value> {
        self.call.take_roll(run).map(|[up, down]| map! { "up" => up, "down" => down }.into())
    }
}

impl Runner for Up {
    fn run(self, run: &mut Run) -> Result<Value> {
        self.call.take_roll(run).map(|[up, _]| up.into())
    }
}

impl Runner for Down {
    fn run(self, run: &mut Run) -> Result<Value> {
        if self.removekeys {
            audit::refuse_if_read_only(&run.settings, "a change of keys")?;
        }
        let [_, down] = self.call.take_roll(run)?;
        if self.removekeys && !down.is_empty() {
            let (keys, ids) = (MasterKeys::open(&run.settings)?, Vec::from_iter(down.iter().map(String::as_str)));
            ids.iter().try_for_each(|id| keys.store.remove(State::Accepted, id).and_then(|_| keys.forget(id)))?;
            keys.shut_out(&ids)?;
            keys.announce(&ids, None)?;
        }
        Ok(down.into())
    }
}

impl Runner for Versions {
    fn run(self, run: &mut Run) -> Result<Value> {
        let numbers = |version: &str| -> Vec<u64> {
            version.split(|c: char| !c.is_ascii_digit()).take(2).map_while(|part| part.parse().ok()).collect()
        };
        let (client, all) = (Client::new(&run.settings)?, order::Job::new("*", "glob"));
        let mut results = client.ask("test.version", all.clone())?;
        results.sort_by(|a, b| a.id.cmp(&b.id));
        let up: Vec<_> = results.iter().filter(|it| has_returned(it)).map(|it| it.id.clone()).collect();
        let reports =
            if up.is_empty() { Vec::new() } else { client.ask("test.versions_information", all.narrowed(&up))? };
        let own = |it: &HostResult| Some((Value::from(&it.id), it.value.get("Salt Version")?.get("natron")?.clone()));
        let mut minions: Map = reports.iter().filter_map(own).collect();
        minions.sort_by_cached_key(|id, _| id.to_string());
        let natron = map! { "Master" => env!("CARGO_PKG_VERSION"), "Minions" => minions };
        let mut groups = Map::new();
        for result in results {
            let version = result.value.as_str().filter(|_| result.error.is_none());
            let label = match version.map(|version| numbers(version).cmp(&numbers(SALT_VERSION))) {
                None => "Minion offline",
                Some(Ordering::Less) => "Minion requires update",
                Some(Ordering::Equal) => "Up to date",
                Some(Ordering::Greater) => "Minion newer than master",
            };
            if let Value::Map(group) = groups.entry(label.into()).or_insert_with(|| Map::new().into()) {
                group.insert((&result.id).into(), version.map_or(false.into(), Value::from));
            }
        }
        Ok(groups.with("Master", SALT_VERSION.into()).with("natron", natron.into()).into())
    }
}

impl Runner for SafeAccept {
    fn run(self, run: &mut Run) -> Result<Value> {
        audit::refuse_if_read_only(&run.settings, "a change of keys")?;
        let (function, arguments) = ("key.finger".into(), vec![Argument::named("hash_type", "sha256")]);
        let step = Step {
            target: self.target,
            target_type: self.tgt_type,
            function,
            arguments,
            is_over_ssh: true,
            ..Step::default()
        };
        let (hosts, keys) = (run.run_step(&step)?.hosts, MasterKeys::open(&run.settings)?);
        let (mut accepted, mut failures) = (Map::new(), Map::new());
        for host in hosts.iter().filter(|host| !keys.store.has(State::Accepted, &host.id)) {
            let pending = keys.store.read_text(State::Pending, &host.id)?.map(|pem| HashType::Sha256.fingerprint(&pem));
            let failure = match (&host.error, pending) {
                (Some(error), _) => Some(error.to_string()),
                (_, None) => Some("no key is pending under this id".into()),
                (_, Some(pending)) if host.value.as_str() != Some(&pending) => {
                    Some(format!("the pending key is {pending}, but the host has '{}'", host.value))
                }
                _ => {
                    let chosen = vec![(State::Pending, vec![host.id.clone()])];
                    keys.change(&chosen, Some(State::Accepted), false).1.first().map(ToString::to_string)
                }
            };
            match failure {
                Some(why) => failures.insert((&host.id).into(), why.into()),
                None => accepted.insert((&host.id).into(), host.value.clone()),
            };
        }
        run.has_failed |= hosts.is_empty() || !failures.is_empty();
        Ok(vec![accepted, failures].into())
    }
}
