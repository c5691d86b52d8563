//! Says which of a target's minions have a key that is not accepted yet.

use crate::base::config::Settings;
use crate::base::target::{Kind, KnownGrains, Options, Target};
use crate::base::{Map, Result};
use crate::cli::screen;
use crate::master::order::Job;
use crate::pki::{MasterKeys, State};

const MOST_NAMED: usize = 10;

/// Says nothing to one who may not read the keys.
pub fn tell(job: &Job, settings: &Settings) {
    let ids = meant(job, settings).unwrap_or_default();
    for id in ids.iter().take(MOST_NAMED) {
        screen::say(&format!("The key of {id} is pending, so it gets no job. `natron key` lists and accepts keys."));
    }
    if ids.len() > MOST_NAMED {
        screen::say(&format!("So are {} more.", ids.len() - MOST_NAMED));
    }
}

fn meant(job: &Job, settings: &Settings) -> Result<Vec<String>> {
    let mut ids = MasterKeys::open(settings)?.store.list(State::Pending)?;
    let options = Options { nodegroups: settings.map("nodegroups")?, ..Options::default() };
    let target = Target::parse(&job.target.to_string(), Kind::from_name(&job.target_type)?, &options)?;
    ids.retain(|id| target.matches(id, &KnownGrains { values: &Map::new(), complete: false }) == Ok(Some(true)));
    Ok(ids)
}
