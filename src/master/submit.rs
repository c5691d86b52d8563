//! Decides whether a caller's job is published, and to which minions.

use super::Master;
use super::acl::{self, Caller, Scope};
use super::jobs::Started;
use super::order::{Job, Order, Purpose};
use super::safeguards::{self, Submission};
use super::targeting::{self, Selection};
use crate::base::{Error, Map, Result, Value, map};
use crate::host::Observer;
use crate::transport::publish;

/// The options that anyone's job may have, and those that only an owner's may.
const FIELDS: [&str; 5] = ["metadata", "start_event", publish::MARKS_DRIFT, publish::NOTES, publish::STREAMS];
const OWNERS_FIELDS: [&str; 6] = ["ret", "ret_config", "ret_kwargs", "module_executors", "executor_opts", MASTER_ID];
const MASTER_ID: &str = "master_id";

impl Job {
    /// From Salt's fields. Those that are no options of a job are passed over, as by Salt's master.
    pub fn from_load(load: &Map) -> Result<Self> {
        let text = |key| load.get(key).and_then(Value::as_str);
        let mut job = Self::new(load.get("tgt").cloned(), text("tgt_type").unwrap_or("glob"));
        job.delimiter = text("delimiter").map(Into::into);
        job.calls = publish::requests("", load)?.into_iter().map(|it| (it.function, it.arguments)).collect();
        job.is_list = text("fun").is_none();
        let given = |key: &&str| Some(((*key).into(), load.get(*key).filter(|it| it.is_truthy())?.clone()));
        job.options = FIELDS.iter().chain(&OWNERS_FIELDS).filter_map(given).collect();
        Ok(job)
    }
}

impl Master {
    /// Nothing is started for a preview, or if no minion matches.
    pub fn submit(&self, mut caller: Caller, order: &Order) -> Result<(String, Selection, Option<Started>)> {
        if !caller.is_owner && (order.jid.is_some() || order.relayed_for.is_some()) {
            return Err(acl::refusal(&caller.name, "pass on another master's job"));
        }
        let mut external_acl = None;
        if let Some(user) = &order.external {
            if !caller.is_owner {
                return Err(acl::refusal(&caller.name, "act for another user"));
            }
            external_acl = Some(self.acl.with_only(&user.rules, &self.sources.target_options)?);
            caller = Caller::external(user, caller.uid);
        }
        let sudo_user = order.sudo_user.as_deref().filter(|_| caller.is_owner);
        let mut who = map! { "user" => &caller.name, "uid" => caller.uid, "sudo_user" => sudo_user, "via" => "master" };
        who.extend(order.external.iter().map(|user| ("eauth".into(), (&user.eauth).into())));
        if let Some(name) = &order.relayed_for {
            who.insert("requested_by".into(), name.into());
            caller.name.clone_from(name);
        }
        if let Some(name) = sudo_user {
            let host = Observer;
            let bound =
                (self.acl.applies_to_sudo && !self.acl.is_empty() && name != caller.name).then(|| host.user(name));
            if let Some(user) = bound {
                let groups = user.map(|user| host.named_groups_of(&user)).unwrap_or_default();
                (caller.is_owner, caller.groups) = (false, groups.into_iter().map(|group| group.name).collect());
            }
            caller.name = format!("sudo_{name}");
        }
        let is_allowed = |key: &str| {
            FIELDS.contains(&key)
                || (caller.is_owner && OWNERS_FIELDS.contains(&key))
                || (key == MASTER_ID && order.relayed_for.is_some())
        };
        if let Some(key) = order.job.options.keys().find(|key| !key.as_str().is_some_and(is_allowed)) {
            return Err(acl::refusal(&caller.name, &format!("give a job the field {key}")));
        }
        let mut job = order.job.to_load();
        // A salt-minion reads bytes as text, where the ACL would have seen something else.
        if !caller.is_owner && job.values().any(holds_bytes) {
            return Err(acl::refusal(&caller.name, "put binary data into a job"));
        }
        let (options, data) = (&self.sources.target_options, &self.sources.data);
        let target = targeting::parse(&job, options)?;
        let accepted = self.survey_keys()?;
        let mut selection = targeting::select(&target, &accepted, data)?;
        let has_syndics = self.syndics.wait.is_some();
        if has_syndics {
            self.select_below(&target, &accepted, &mut selection)?;
        }
        if order.purpose == Purpose::Preview && order.job.calls.is_empty() {
            job.extend(ping());
        }
        let calls = publish::requests("", &job)?;
        let scope = match external_acl.as_ref().unwrap_or(&self.acl).check(&caller, &calls, &selection.expected, data) {
            // The verdict itself would tell of other minions' pillars.
            Ok(Scope::TheseMinions) | Err(_) if !caller.is_owner && target.reads_pillar() => {
                Err(acl::refusal(&caller.name, "target by pillar").hint("that needs a rule for all minions"))
            }
            // The job would pass over them without a word.
            Ok(Scope::TheseMinions) if !selection.undecided_below().is_empty() => {
                Err(acl::refusal(&caller.name, "target by what only the masters below know")
                    .hint("target by id; grains need a rule for all minions"))
            }
            scope => scope,
        };
        if calls.is_empty() {
            return Err(Error::usage("the job names no function"));
        }
        let scope = scope.inspect_err(|error| self.warnings.note(format_args!("{}", error.message)));
        if order.purpose == Purpose::Preview {
            selection.expected.extend(selection.undecided_below());
            selection.deduplicate();
            return scope.map(|_| (caller.name, selection, None));
        }
        let (shown_target, is_read_only) = (job.get("tgt").map(Value::to_string), self.safeguards.grant(order)?);
        let mut submission = Submission { who, calls: &calls, target: shown_target.unwrap_or_default(), is_read_only };
        let restricted = if is_read_only { safeguards::restrict(&mut job, &calls, has_syndics) } else { Ok(()) };
        let scope = scope.and_then(|scope| restricted.map(|()| scope));
        let scope = scope.map_err(|why| self.safeguards.refuse(&submission, why))?;
        safeguards::require_undo(&mut job, &calls);
        let may_reach_others = has_syndics && matches!(scope, Scope::AnyMinion);
        match scope {
            Scope::AnyMinion => targeting::spell_out(&mut job, &target, options),
            // Minions match a target themselves, so one whose grains have changed would run it unchecked.
            Scope::TheseMinions => {
                selection.expected.clone_from(&selection.certain);
                job.extend(map! { "tgt" => selection.certain.clone(), "tgt_type" => "list" });
            }
        }
        let roll_call = publish::requests("", &ping())?;
        if order.purpose == Purpose::RollCall {
            submission.calls = &roll_call;
            job.retain(|key, _| matches!(key.as_str(), Some("tgt" | "tgt_type" | "delimiter")));
            job.extend(ping());
        }
        job.extend(order.peer.iter().map(|id| ("id".into(), id.into())));
        job.insert("user".into(), (&caller.name).into());
        job.extend(order.jid.iter().map(|jid| ("jid".into(), jid.into())));
        let is_for_anyone = may_reach_others || !selection.expected.is_empty();
        let started = is_for_anyone.then(|| self.publish(job, &selection, Some(&submission))).transpose()?;
        Ok((caller.name, selection, started))
    }
}

fn ping() -> Map {
    map! { "fun" => "test.ping", "arg" => Value::List(Vec::new()) }
}

fn holds_bytes(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(holds_bytes),
        Value::Map(map) => map.iter().any(|(key, value)| holds_bytes(key) || holds_bytes(value)),
        other => matches!(other, Value::Bytes(_)),
    }
}
