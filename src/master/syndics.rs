//! `order_masters`: which minions are below which syndic.
//!
//! A syndic may speak for an id that has no key here, if it was the first to do so or `syndic_acl` lets it. Remembering
//! them also lets a job say which minions it missed while their syndic was down.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use super::autosign::fits;
use super::bus::{self, Event};
use super::targeting::{self, Selection};
use super::{Master, lock};
use crate::base::config::{Setting, Settings};
use crate::base::target::Target;
use crate::base::{Error, Result, Value, json, map, text};
use crate::pki::{self, Owner, State};

const FORMAT: i32 = 1;
const USUAL_WAIT: Duration = Duration::from_secs(5);
const MOST_BELOW_ALL: usize = 1_000_000;
pub const TAGS: &str = "syndic/";

pub struct Syndics {
    /// How long they have to say whom a job has reached. `None` without `order_masters`.
    pub wait: Option<Duration>,
    /// Patterns for syndics, each with patterns for its minions.
    acl: Option<Vec<(String, Vec<String>)>>,
    /// Salt keeps an empty file here for each syndic.
    folder: PathBuf,
    known: Mutex<BTreeMap<String, Syndic>>,
}

#[derive(Default)]
struct Syndic {
    minions: BTreeSet<String>,
    /// A minion with the same key takes jobs from this master too.
    is_minion: bool,
}

/// A syndic's word of whom a job has reached.
pub struct Announcement {
    pub syndic: String,
    pub jid: String,
    pub minions: Vec<String>,
    pub unmatched: Vec<String>,
    pub is_complete: bool,
}

pub fn prefix(syndic: &str) -> String {
    format!("{TAGS}{syndic}")
}

impl Announcement {
    pub fn read(event: &Event) -> Option<Self> {
        let (syndic, rest) = event.tag.strip_prefix(TAGS)?.split_once('/')?;
        let (lower_syndics, jid) = rest.strip_suffix("/new")?.rsplit_once("salt/job/")?;
        let data = event.data().ok()?;
        let ids = |key| {
            Some(
                data.get(key)?.as_list()?.iter().map(Value::to_string).filter(|id| pki::check_id(id).is_ok()).collect(),
            )
        };
        Some(Self {
            syndic: syndic.into(),
            jid: jid.into(),
            minions: ids("minions")?,
            unmatched: ids(bus::UNMATCHED).unwrap_or_default(),
            is_complete: lower_syndics.is_empty() && data.get(bus::IS_COMPLETE).is_some_and(Value::is_truthy),
        })
    }
}

impl Syndics {
    pub fn read(settings: &Settings) -> Result<Self> {
        let wait = settings.is_on("order_masters")?.then_some(settings.seconds("syndic_wait")?.unwrap_or(USUAL_WAIT));
        let rules =
            |acl: &Setting| acl.entries()?.iter().map(|it| Ok((it.key.clone(), it.list()?))).collect::<Result<_>>();
        let acl = settings.get("syndic_acl").filter(|acl| !acl.is_null()).map(rules).transpose()?;
        let (folder, mut known) = (settings.cache_dir().join("syndics"), BTreeMap::new());
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten().filter(|_| wait.is_some()) {
            if let Some(id) = entry.file_name().to_str().filter(|id| pki::check_id(id).is_ok()) {
                let syndic = text::read_file(&entry.path()).and_then(|text| Syndic::parse(&text));
                known.insert(id.into(), syndic.map_err(|error| error.at(entry.path().display()))?);
            }
        }
        Ok(Self { wait, acl, folder, known: known.into() })
    }

    /// `None` if there is no `syndic_acl`.
    fn patterns_of(&self, syndic: &str) -> Option<Vec<&String>> {
        Some(self.acl.as_ref()?.iter().filter(|(name, _)| fits(name, syndic)).flat_map(|(_, ids)| ids).collect())
    }

    /// If this fails, it is still known until the master stops.
    fn save(&self, id: &str, Syndic { minions, is_minion }: &Syndic) {
        let stored = map! { "version" => FORMAT, "is_minion" => *is_minion, "minions" => Value::from_iter(minions) };
        let text = json::to_string(&stored.into(), &json::Style::default());
        let saved = pki::make_folder(&self.folder, 0o755, Owner::Caller)
            .and_then(|()| pki::write_key(&self.folder.join(id), &text, 0o644));
        saved.unwrap_or_else(|error| log::error!("{error}"));
    }

    /// For minions that a syndic no longer has.
    pub fn forget(&self, syndic: &str, ids: &BTreeSet<String>) {
        if let Some(record) = lock(&self.known).get_mut(syndic).filter(|_| !ids.is_empty()) {
            record.minions = &record.minions - ids;
            self.save(syndic, record);
        }
    }
}

impl Syndic {
    fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let stored = json::parse(text).ok().filter(|stored| stored.get("version") == Some(&FORMAT.into()));
        let read = |stored: Value| {
            let minions = stored.get("minions")?.as_list()?.iter().map(Value::to_string).collect();
            Some(Self { minions, is_minion: stored.get("is_minion")?.as_bool()? })
        };
        let fault =
            || Error::config(format!("not a syndic's file of version {FORMAT}")).hint("remove it; it is learned anew");
        stored.and_then(read).ok_or_else(fault)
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
                    self.syndics.save(id, &Syndic::default());
                    Syndic::default()
                });
                return true;
            }
        };
        self.warnings.note(format_args!("{id} acts as a syndic, but {lacking}"));
        false
    }

    /// Those of `ids` that the syndic may speak for.
    pub fn claim(&self, syndic: &str, mut ids: Vec<String>) -> Vec<String> {
        let has_key = |id: &str| self.keys.minions.store.has(State::Accepted, id);
        let (patterns, mut known) = (self.syndics.patterns_of(syndic), lock(&self.syndics.known));
        let mut room = MOST_BELOW_ALL.saturating_sub(known.values().map(|it| it.minions.len()).sum());
        ids.retain(|id| {
            let is_below = |other: &str| known.get(other).is_some_and(|it| it.minions.contains(id));
            let obstacle = match &patterns {
                _ if id == syndic => None,
                // One that has two masters returns here by itself.
                _ if pki::check_id(id).is_err() || has_key(id) => return false,
                Some(patterns) if !patterns.iter().any(|pattern| fits(pattern, id)) => Some("it is not listed".into()),
                _ if is_below(syndic) => None,
                _ if room == 0 => Some(format!("there are {MOST_BELOW_ALL} already")),
                Some(_) => None,
                None => known.keys().find(|it| is_below(it) && has_key(it)).map(|other| format!("it is below {other}")),
            };
            match &obstacle {
                Some(why) => {
                    self.warnings.note(format_args!("{syndic} may not speak for {id}: {why}; see `syndic_acl`"))
                }
                None => room = room.saturating_sub(usize::from(!is_below(syndic))),
            }
            obstacle.is_none()
        });
        if let Some(record) = known.get_mut(syndic) {
            let before = record.minions.len();
            record.minions.extend(ids.iter().cloned());
            if record.minions.len() > before {
                self.syndics.save(syndic, record);
            }
        }
        ids
    }

    /// Puts the minions below the syndics in their place.
    pub fn select_below(&self, target: &Target, selection: &mut Selection) -> Result<()> {
        let mut below = BTreeMap::new();
        let mut known = lock(&self.syndics.known);
        known.retain(|id, _| self.keys.minions.store.has(State::Accepted, id));
        for (id, syndic) in known.iter_mut() {
            if !syndic.is_minion && self.sessions.is_minion(id) {
                syndic.is_minion = true;
                self.syndics.save(id, syndic);
            }
            // One that is down stands for its minions while none is known.
            if !syndic.is_minion && (self.is_connected(id) || !syndic.minions.is_empty()) {
                selection.certain.retain(|other| other != id);
                selection.expected.retain(|other| other != id);
            }
        }
        for (id, syndic) in known.iter() {
            let (is_connected, certain): (_, &mut Vec<_>) =
                (self.is_connected(id), below.entry(id.clone()).or_default());
            for minion in &syndic.minions {
                match targeting::matches_id(target, minion)? {
                    Some(true) => certain.push(minion.clone()),
                    None if !is_connected => selection.expected.push(minion.clone()),
                    _ => {}
                }
            }
        }
        for ids in [&mut selection.certain, &mut selection.expected] {
            ids.extend(below.values().flatten().cloned());
            let mut seen = HashSet::new();
            ids.retain(|id| seen.insert(id.clone()));
        }
        selection.missing.retain(|id| known.values().all(|syndic| !syndic.minions.contains(id)));
        selection.below = below;
        Ok(())
    }
}
