//! `order_masters`: which minions are below which syndic.
//!
//! A syndic may speak for an id that has no key here, if it was the first to do so or `syndic_acl` lets it. Remembering
//! them also lets a job say which minions it missed while their syndic was down.

mod announcement;
mod record;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

pub use announcement::Announcement;
use record::Record;

use super::autosign::fits;
use super::targeting::{self, Below, Selection};
use super::{Master, lock};
use crate::base::Result;
use crate::base::config::{Setting, Settings};
use crate::base::target::Target;
use crate::pki::{self, Owner, State};

const USUAL_WAIT: Duration = Duration::from_secs(5);
const MOST_BELOW_ONE: usize = 200_000;
const MOST_BELOW_ALL: usize = 1_000_000;
pub const TAGS: &str = "syndic/";

pub struct Syndics {
    /// How long they have to say whom a job has reached. `None` without `order_masters`.
    pub wait: Option<Duration>,
    /// Patterns for syndics, each with patterns for its minions.
    acl: Option<Vec<(String, Vec<String>)>>,
    /// Salt keeps an empty file here for each syndic.
    folder: PathBuf,
    known: Mutex<BTreeMap<String, Record>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    /// `syndic_acl` may let several have a minion.
    ToSpeak,
    /// The host would run a job once for each syndic.
    ToLogIn,
}

pub fn prefix(syndic: &str) -> String {
    format!("{TAGS}{syndic}")
}

impl Syndics {
    pub fn read(settings: &Settings) -> Result<Self> {
        let wait = settings.is_on("order_masters")?.then_some(settings.seconds("syndic_wait")?.unwrap_or(USUAL_WAIT));
        let rules =
            |acl: &Setting| acl.entries()?.iter().map(|it| Ok((it.key.clone(), it.list()?))).collect::<Result<_>>();
        let acl = settings.get("syndic_acl").filter(|acl| !acl.is_null()).map(rules).transpose()?;
        let (folder, known) = (settings.cache_dir().join("syndics"), Mutex::default());
        let mut syndics = Self { wait, acl, folder, known };
        let entries = std::fs::read_dir(&syndics.folder).into_iter().flatten().flatten().filter(|_| wait.is_some());
        let mut known = BTreeMap::new();
        for id in entries.filter_map(|it| it.file_name().into_string().ok()).filter(|id| pki::check_id(id).is_ok()) {
            let mut record = Record::load(&syndics.folder.join(&id))?;
            if let Some(patterns) = syndics.patterns_of(&id) {
                record.minions.retain(|minion, _| *minion == id || patterns.iter().any(|it| fits(it, minion)));
            }
            known.insert(id, record);
        }
        syndics.known = known.into();
        Ok(syndics)
    }

    /// `None` if there is no `syndic_acl`.
    fn patterns_of(&self, syndic: &str) -> Option<Vec<&String>> {
        Some(self.acl.as_ref()?.iter().filter(|(name, _)| fits(name, syndic)).flat_map(|(_, ids)| ids).collect())
    }

    /// A syndic whose file was removed is forgotten.
    pub fn save(&self) -> Result<()> {
        let mut known = lock(&self.known);
        known.retain(|id, record| !record.is_saved || self.folder.join(id).exists());
        known.iter_mut().filter(|(_, record)| !record.is_saved).try_for_each(|(id, record)| {
            pki::make_folder(&self.folder, 0o755, Owner::Caller)?;
            record.save(&self.folder.join(id))
        })
    }

    pub fn remembers(&self, id: &str) -> bool {
        lock(&self.known).values().any(|record| record.minions.contains_key(id))
    }

    /// Returns the minions that are forgotten: `target` means them, and their master no longer has them.
    pub fn learn(&self, announcement: &Announcement, target: Option<&Target>) -> Vec<String> {
        let Announcement { syndic, route, minions, is_natrons, .. } = announcement;
        let mut known = lock(&self.known);
        let Some(record) = known.get_mut(syndic).filter(|_| announcement.unmatched.is_empty()) else {
            return Vec::new();
        };
        if route.is_empty() && record.is_natrons != *is_natrons {
            (record.is_natrons, record.is_saved) = (*is_natrons, false);
        }
        for id in minions {
            let is_longer = |old: &&mut Option<String>| old.as_ref().is_none_or(|old| old.len() < route.len());
            if let Some(old) = record.minions.get_mut(id).filter(is_longer) {
                (*old, record.is_saved) = (Some(route.clone()), false);
            }
        }
        let named: HashSet<_> = minions.iter().collect();
        let is_gone = |id: &String, route: &mut Option<String>| {
            !named.contains(id)
                && announcement.covers(route.as_deref())
                && target.is_some_and(|target| targeting::matches_id(target, id) == Ok(Some(true)))
        };
        let gone: Vec<_> = record.minions.extract_if(.., is_gone).map(|(id, _)| id).collect();
        record.is_saved &= gone.is_empty();
        gone
    }
}

impl Master {
    /// Whether it may act as a syndic. If so, it is known as one from now on.
    pub fn admit_syndic(&self, id: &str) -> bool {
        let lacking = match self.syndics.patterns_of(id) {
            _ if self.syndics.wait.is_none() => "`order_masters` is not set",
            Some(patterns) if patterns.is_empty() => "`syndic_acl` does not name it",
            _ => {
                lock(&self.syndics.known).entry(id.into()).or_insert_with(|| {
                    log::info!("{id} is a syndic");
                    Record::default()
                });
                return true;
            }
        };
        self.warnings.note(format_args!("{id} acts as a syndic, but {lacking}"));
        false
    }

    /// Those of `ids` that the syndic may have.
    pub fn claim(&self, syndic: &str, mut ids: Vec<String>, claim: Claim) -> Vec<String> {
        let has_key = |id: &str| self.keys.minions.store.has(State::Accepted, id);
        let (patterns, mut known) = (self.syndics.patterns_of(syndic), lock(&self.syndics.known));
        let room = MOST_BELOW_ALL.saturating_sub(known.values().map(|it| it.minions.len()).sum());
        let Some(mut record) = known.remove(syndic) else { return Vec::new() };
        let most = MOST_BELOW_ONE.min(record.minions.len() + room);
        ids.retain(|id| {
            let is_own = record.minions.contains_key(id);
            let other = || {
                let other = known.iter().find(|(other, record)| record.minions.contains_key(id) && has_key(other));
                other.map(|(other, _)| format!("it is below {other}"))
            };
            let obstacle = match &patterns {
                _ if id == syndic => None,
                // One that has two masters returns here by itself.
                _ if pki::check_id(id).is_err() || has_key(id) => return false,
                _ if is_own && claim == Claim::ToSpeak => None,
                _ if !is_own && record.minions.len() >= most => Some(format!("it has {most} minions already")),
                Some(patterns) if !patterns.iter().any(|pattern| fits(pattern, id)) => Some("it is not listed".into()),
                Some(_) if claim == Claim::ToSpeak => None,
                _ => other(),
            };
            if let Some(why) = &obstacle {
                self.warnings.note(format_args!("{syndic} may not speak for {id}: {why}; see `syndic_acl`"));
            } else if !is_own {
                record.minions.insert(id.clone(), None);
                record.is_saved = false;
            }
            obstacle.is_none()
        });
        known.insert(syndic.into(), record);
        ids
    }

    /// Puts the minions below the syndics in their place.
    pub fn select_below(&self, target: &Target, accepted: &[String], selection: &mut Selection) -> Result<()> {
        let (accepted, mut known): (HashSet<_>, _) = (accepted.iter().collect(), lock(&self.syndics.known));
        known.retain(|id, _| accepted.contains(id));
        for (syndic, record) in known.iter_mut() {
            if !record.is_minion && self.sessions.is_minion(syndic) {
                (record.is_minion, record.is_saved) = (true, false);
            }
            let is_connected = self.is_connected(syndic);
            // One that is down stands for its minions while none is known.
            if !record.is_minion && (is_connected || !record.minions.is_empty()) {
                selection.certain.retain(|other| other != syndic);
                selection.expected.retain(|other| other != syndic);
            }
            let mut below = Below { always_speaks: record.is_natrons, ..Below::default() };
            for id in record.minions.keys().filter(|id| !accepted.contains(id) || (*id == syndic && !record.is_minion))
            {
                match targeting::matches_id(target, id)? {
                    Some(true) => below.certain.push(id.clone()),
                    None => below.undecided.push(id.clone()),
                    Some(false) => {}
                }
            }
            selection.certain.extend(below.certain.iter().cloned());
            selection
                .expected
                .extend(below.certain.iter().chain(below.undecided.iter().filter(|_| !is_connected)).cloned());
            selection.below.insert(syndic.clone(), below);
        }
        selection.deduplicate();
        selection.missing.retain(|id| known.values().all(|record| !record.minions.contains_key(id)));
        Ok(())
    }
}
