//! The reactions that a change has called for, and that have not succeeded yet. The change itself is not reported again,
//! so without this record the run after a failed reload would succeed, with the old configuration still in use.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::arguments::{Function, REACTION, reacts};
use super::{Options, is_set, listen, result_of};
use crate::base::{Error, Map, Result, Value};
use crate::engine::Ctx;
use crate::engine::compile::{Chunk, Requisite, Targets};
use crate::engine::files::cache::lasting_cache_folder;
use crate::host::process::refuse_if_stopped;
use crate::host::{Follow, Ownership};

/// In the cache. It has an empty folder for each reaction and each [`Marker`], named by a hash, since a state's name may
/// hold a secret. The number is that of the format.
const FOLDER: &str = "owed-reactions-1";
const REMARK: &str = "This reaction was still owed to a change that an earlier run made.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reaction {
    Watch,
    Onchanges,
    Listen,
}

impl Reaction {
    pub fn of(kind: Requisite) -> Option<Self> {
        match kind {
            Requisite::Watch | Requisite::WatchAny => Some(Self::Watch),
            Requisite::Onchanges | Requisite::OnchangesAny => Some(Self::Onchanges),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        ["watch", "onchanges", "listen"][self as usize]
    }
}

/// Stands while a state that others react to is changing the host. If a run finds one, the last was cut off then.
pub struct Marker(PathBuf);

impl Marker {
    pub fn set(&self, cx: &Ctx) {
        // The reaction's own record will fail too, and warn of it.
        let _ = make_private_folder(cx, &self.0);
    }
}

fn make_private_folder(cx: &Ctx, path: &Path) -> Result<()> {
    let (host, cache) = (cx.host(), path.ancestors().nth(2).unwrap_or(path));
    host.make_folders(cache, Follow::Folders, Ownership::default())?;
    host.make_folders(path, Follow::Folders, Ownership { mode: Some(0o700), ..Ownership::default() })
}

pub struct Owed<'r, 'a> {
    cx: &'r Ctx<'a>,
    chunks: &'r [Chunk],
    is_dry_run: bool,
    folder: Result<PathBuf>,
    /// What earlier runs left.
    inherited: HashSet<String>,
    /// What this run's changes have called for: each chunk, and why it is not on record if it is not.
    incurred: IndexMap<String, (usize, Option<Error>)>,
    /// The modules and IDs that have several chunks, which only their names tell apart.
    with_names: HashSet<(&'r str, &'r str)>,
    /// The chunks that react to the same states form a group, which is emptied at the first change of one of those.
    groups: Vec<Vec<(Reaction, usize)>>,
    groups_of_trigger: HashMap<usize, Vec<usize>>,
}

impl<'r, 'a> Owed<'r, 'a> {
    pub fn load(chunks: &'r [Chunk], cx: &'r Ctx<'a>, options: Options) -> Self {
        let (mut groups, mut numbers) = (Vec::<Vec<_>>::new(), HashMap::new());
        let mut groups_of_trigger = HashMap::<_, Vec<_>>::new();
        let mut join = |triggers: &Targets, reaction, index: usize| {
            let number = *numbers.entry(triggers.as_ptr()).or_insert_with(|| {
                triggers.iter().for_each(|trigger| groups_of_trigger.entry(*trigger).or_default().push(groups.len()));
                groups.push(Vec::new());
                groups.len() - 1
            });
            let refuses =
                || Function::of(&chunks[index]).is_ok_and(|it| it.entry.is_some_and(|entry| entry.refuses_to_react));
            groups[number].extend((reaction == Reaction::Onchanges || !refuses()).then_some((reaction, index)));
        };
        for (index, chunk) in chunks.iter().enumerate() {
            for (kind, triggers) in &chunk.requisites {
                Reaction::of(*kind).into_iter().for_each(|reaction| join(triggers, reaction, index));
            }
        }
        let listening = listen::pairs(chunks);
        for (triggers, listeners) in &listening {
            listeners
                .iter()
                .filter(|index| reacts(&chunks[**index], cx))
                .for_each(|index| join(triggers, Reaction::Listen, *index));
        }
        let (mut seen, folder) = (HashSet::new(), lasting_cache_folder(cx.opts).map(|cache| cache.join(FOLDER)));
        let reacting = groups.iter().flatten().map(|(_, index)| *index).collect::<HashSet<_>>();
        let ids = reacting.iter().map(|index| (chunks[*index].state.as_str(), chunks[*index].id.as_str()));
        let with_names = ids.filter(|id| !seen.insert(*id)).collect();
        let listed = folder.iter().filter(|_| !groups.is_empty());
        let inherited = listed.flat_map(|folder| cx.host().list(&folder.to_string_lossy())).collect();
        let is_dry_run = options.test || options.mock || cx.is_read_only();
        let mut owed = Self {
            cx,
            chunks,
            is_dry_run,
            folder,
            inherited,
            incurred: IndexMap::new(),
            with_names,
            groups,
            groups_of_trigger,
        };
        if !owed.inherited.is_empty() {
            owed.adopt_other_records();
        }
        owed
    }

    /// A reaction is also owed if its trigger was cut off, or if it was recorded when its ID had one name, or several.
    fn adopt_other_records(&mut self) {
        let (mut found, mut owing, mut cut_groups) = (HashSet::new(), Vec::new(), HashSet::<usize>::new());
        for (trigger, groups) in &self.groups_of_trigger {
            let key = self.marker_key(*trigger);
            if self.inherited.contains(&key) {
                cut_groups.extend(groups);
                found.insert(key);
            }
        }
        for (number, group) in self.groups.iter().enumerate() {
            for &(reaction, index) in group {
                let chunk = &self.chunks[index];
                let (own, both) =
                    (self.key(reaction, chunk), [false, true].map(|it| self.hash(reaction.name(), chunk, it)));
                let other = both.into_iter().find(|key| *key != own && self.inherited.contains(key));
                owing.extend((other.is_some() || cut_groups.contains(&number)).then_some(own));
                found.extend(other);
            }
        }
        if !self.is_dry_run && owing.iter().all(|key| self.record(key).is_ok()) {
            found.iter().for_each(|key| self.erase(key));
        }
        self.inherited.extend(owing);
    }

    /// Without the function, and if possible the name: those are what a user mends after a failure.
    fn key(&self, reaction: Reaction, chunk: &Chunk) -> String {
        self.hash(reaction.name(), chunk, self.with_names.contains(&(chunk.state.as_str(), written_id(chunk))))
    }

    fn marker_key(&self, trigger: usize) -> String {
        self.hash("changing", &self.chunks[trigger], true)
    }

    fn hash(&self, kind: &str, chunk: &Chunk, with_name: bool) -> String {
        let name = if with_name { chunk.name().to_string() } else { String::new() };
        let parts = [self.cx.id, kind, chunk.sls().unwrap_or_default(), &chunk.state, written_id(chunk), &name];
        hex::encode(&Sha256::digest(parts.join("\0"))[..16])
    }

    /// `None` if nothing reacts to the state, or nothing is kept.
    pub fn marker(&self, trigger: usize) -> Option<Marker> {
        let is_wanted = !self.is_dry_run && self.groups_of_trigger.contains_key(&trigger);
        is_wanted.then(|| self.path(&self.marker_key(trigger)).ok().map(Marker))?
    }

    pub fn is_inherited(&self, reaction: Reaction, chunk: &Chunk) -> bool {
        !self.inherited.is_empty() && self.inherited.contains(&self.key(reaction, chunk))
    }

    /// Records what the state's changes call for, at once: the run may be cut off before their turn comes.
    pub fn incur(&mut self, trigger: usize, report: &Map) {
        if self.is_dry_run || !self.groups_of_trigger.contains_key(&trigger) {
            return;
        }
        // A state may change a file and then fail, but the changes of a failed command are only its output.
        let is_command = matches!(self.chunks[trigger].state.as_str(), "cmd" | "module");
        let has_exited_well = report.get("changes").and_then(|changes| changes.get("retcode")) == Some(&0.into());
        let counts = result_of(report).is_some_and(|has_succeeded| has_succeeded || !is_command || has_exited_well);
        let has_changed = counts && is_set(report, "changes") && !is_set(report, "skip_req");
        for group in has_changed.then(|| self.groups_of_trigger.remove(&trigger)).flatten().unwrap_or_default() {
            for (reaction, index) in std::mem::take(&mut self.groups[group]) {
                let key = self.key(reaction, &self.chunks[index]);
                if !self.incurred.contains_key(&key) {
                    let failure = if self.inherited.contains(&key) { None } else { self.record(&key).err() };
                    self.incurred.insert(key, (index, failure));
                }
            }
        }
        // A state that was stopped halfway may not know all that it changed.
        if refuse_if_stopped().is_ok() {
            self.erase(&self.marker_key(trigger));
        }
    }

    /// What listeners change sets nothing off.
    pub fn expect_no_more_triggers(&mut self) {
        self.groups_of_trigger.clear();
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        if self.cx.policy.leaves_no_trace {
            return Err(Error::execution("this run keeps nothing on the host"));
        }
        Ok(self.folder.clone()?.join(key))
    }

    fn record(&self, key: &str) -> Result<()> {
        make_private_folder(self.cx, &self.path(key)?)
    }

    /// If this fails, a state reacts once more.
    fn erase(&self, key: &str) {
        let _ = self.folder.as_ref().map(|folder| self.cx.host().remove_empty_folder(&folder.join(key)));
    }

    /// Takes the state's reactions off the record if it has succeeded.
    pub fn settle(&mut self, chunk: &Chunk, report: &mut Map) {
        if self.inherited.is_empty() && self.incurred.is_empty() {
            return;
        }
        let is_real = !self.is_dry_run && chunk.low.get("test") != Some(&true.into());
        let (has_succeeded, has_run) = (result_of(report) == Some(true), !report.contains_key("__state_ran__"));
        // In a run of other files, the state may have nothing to react to.
        let is_own = |reaction: &Reaction| match reaction {
            Reaction::Listen => chunk.fun == REACTION,
            _ => chunk.requisites.iter().any(|(kind, _)| Reaction::of(*kind) == Some(*reaction)),
        };
        let own = [Reaction::Watch, Reaction::Onchanges, Reaction::Listen].into_iter().filter(is_own);
        let mut is_late = false;
        for key in own.map(|reaction| self.key(reaction, chunk)).collect::<Vec<_>>() {
            // A condition may decline a new reaction, but it only puts off one that has failed.
            let is_put_off = is_set(report, "skip_watch") && self.inherited.contains(&key);
            is_late |= self.inherited.contains(&key) && !self.incurred.contains_key(&key) && !is_put_off;
            let is_paid = is_real && has_succeeded && has_run && !is_put_off;
            if is_paid && (self.inherited.remove(&key) | self.incurred.swap_remove(&key).is_some()) {
                self.erase(&key);
            }
        }
        if let (Some(Value::Str(comment)), true) = (report.get_mut("comment"), is_late && has_run) {
            *comment = format!("{comment}\n{REMARK}").trim_start().into();
        }
    }

    /// Tells of the reactions that no later run will know of.
    pub fn warn_of_forgotten(self) {
        for (index, failure) in self.incurred.into_values() {
            if let Some(failure) = failure {
                let state = &self.chunks[index];
                let id = if is_set(&state.low, "no_log") { crate::base::secrets::MASK } else { &state.id };
                log::warn!(
                    "{} '{id}' has not reacted to a change, and the next run will not know of it: {}",
                    state.function(),
                    failure.message
                );
            }
        }
    }
}

/// A listener's is that of the state that listens.
fn written_id(chunk: &Chunk) -> &str {
    chunk.id.strip_prefix(listen::ID_PREFIX).filter(|_| chunk.fun == REACTION).unwrap_or(&chunk.id)
}
