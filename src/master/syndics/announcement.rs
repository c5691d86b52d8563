//! A syndic's word of whom a job has reached.

use super::TAGS;
use crate::base::Value;
use crate::master::bus::{self, Event};
use crate::pki;

pub struct Announcement {
    pub syndic: String,
    /// The lower syndics that it came through, as in its tag. Empty if it is the syndic's own.
    pub route: String,
    pub jid: String,
    pub minions: Vec<String>,
    pub unmatched: Vec<String>,
    /// natron's syndic speaks for every job, and names the minions of its lower syndics too.
    pub is_natrons: bool,
    /// No further syndic can add to them.
    pub is_complete: bool,
}

impl Announcement {
    pub fn read(event: &Event) -> Option<Self> {
        let (syndic, rest) = event.tag.strip_prefix(TAGS)?.split_once('/')?;
        let (route, jid) = rest.strip_suffix("/new")?.rsplit_once("salt/job/")?;
        let data = event.data().ok()?;
        let ids = |key| {
            Some(
                data.get(key)?.as_list()?.iter().map(Value::to_string).filter(|id| pki::check_id(id).is_ok()).collect(),
            )
        };
        Some(Self {
            syndic: syndic.into(),
            route: route.into(),
            jid: jid.into(),
            minions: ids("minions")?,
            unmatched: ids(bus::UNMATCHED).unwrap_or_default(),
            is_natrons: data.get(bus::IS_COMPLETE).is_some(),
            is_complete: route.is_empty() && data.get(bus::IS_COMPLETE).is_some_and(Value::is_truthy),
        })
    }

    /// Whether it would name a matching minion that was last named on that route.
    pub fn covers(&self, route: Option<&str>) -> bool {
        match self.is_natrons {
            true => route.unwrap_or_default().starts_with(&self.route),
            false => self.unmatched.is_empty() && route == Some(&self.route),
        }
    }
}
