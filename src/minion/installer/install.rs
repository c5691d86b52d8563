//! Carries a plan out, and undoes it if the minion does not sign in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::disk::{self, Content};
use super::plan::{self, InstallPlan};
use super::record::Record;
use super::steps::Installed;
use super::{remove, salt_minion, service, sign_in};
use crate::base::config::{Setting, Settings};
use crate::base::{Error, ErrorKind, Result};
use crate::minion::{self, status};
use crate::pki;

const LOG_FILE: &str = "/var/log/salt/minion";

pub fn make_key(plan: &mut InstallPlan) -> Result<String> {
    let record = &mut plan.record;
    record.key_files().iter().try_for_each(|file| record.claim(file))?;
    record.unfinished = true;
    record.save()?;
    plan.must_start = true;
    Ok(pki::load_or_generate(&record.pki_dir, "minion")?.public().to_pem())
}

pub fn install(plan: &mut InstallPlan, newly_accepted: bool) -> Result<Installed> {
    // Only a fresh sign-in shows that the master takes the key.
    plan.must_start |= newly_accepted;
    let changes = plan.changes();
    if changes.is_empty() {
        return Ok(Installed { master: wait(plan)?, changes, refusals: ask_the_others(plan) });
    }
    let before = plan.record.clone();
    let earlier =
        plan.writes.iter().map(|(path, _)| Ok((path.clone(), disk::read(path)?))).collect::<Result<Vec<_>>>()?;
    match apply(plan) {
        Ok(master) => Ok(Installed { master, changes, refusals: ask_the_others(plan) }),
        Err(mut error) => {
            let undone = if before.has_worked {
                revert(plan, before, &earlier)
            } else {
                remove::dismantle(&mut plan.record).and_then(|()| plan.record.save())
            };
            error.message += &match undone {
                Ok(()) if plan.salt_minion.is_some() => "; the host is back with salt-minion".into(),
                Ok(()) => "; the changes were undone".into(),
                Err(second) => format!("; undoing the changes failed too: {}", second.message),
            };
            Err(error)
        }
    }
}

fn apply(plan: &mut InstallPlan) -> Result<String> {
    let record = &mut plan.record;
    plan.writes.iter().try_for_each(|(path, _)| record.claim(path))?;
    record.predecessor = plan.salt_minion.clone().or(record.predecessor.take());
    record.unfinished = plan.must_start;
    record.save()?;
    plan.writes.iter().try_for_each(|(path, content)| disk::write(path, content))?;
    let settings = plan::load_settings(&plan.record.config_dir)?;
    require_not_overridden(plan, &settings)?;

    let (service, record) = (plan.record.service(), &mut plan.record);
    if let Some(salt_minion) = &plan.salt_minion {
        salt_minion.stop(record.manager)?;
    }
    if plan.must_enable {
        service.enable()?;
    }
    service.reload()?;
    if plan.must_start {
        remove::stop(record)?;
        claim_working_files(record, &settings)?;
        service.start()?;
    }
    let master = wait(plan)?;
    (plan.record.has_worked, plan.record.unfinished) = (true, false);
    plan.record.save().map(|()| master)
}

fn wait(plan: &InstallPlan) -> Result<String> {
    let reachable = plan.order.masters.len() - plan.unreachable.len();
    sign_in::wait(&plan.record, reachable, Duration::from_secs(plan.order.sign_in_seconds))
}

/// A refusal undoes nothing: the key has to stay for someone to accept it there.
fn ask_the_others(plan: &InstallPlan) -> Vec<String> {
    let ask = || {
        let settings = plan::load_settings(&plan.record.config_dir)?;
        let refusals = minion::masters_that_refuse(&settings)?;
        let takes_turns = settings.text("master_type")?.is_some_and(|kind| kind.eq_ignore_ascii_case("failover"));
        if refusals.is_empty() && !takes_turns {
            sign_in::wait_for_all(&plan.record, Duration::from_secs(plan.order.sign_in_seconds))?;
        }
        Ok(refusals)
    };
    if plan.order.masters.len() == 1 {
        Vec::new()
    } else {
        ask().unwrap_or_else(|error: Error| vec![error.into_details().message])
    }
}

/// Another of the host's files may come after ours, or add to its list of masters.
fn require_not_overridden(plan: &InstallPlan, settings: &Settings) -> Result<()> {
    let sorted = |mut masters: Vec<String>| {
        masters.sort();
        masters
    };
    let wanted = plan.order.settings.get("master").cloned().unwrap_or_default();
    let checks = [
        ("master", sorted(settings.list("master")?) == sorted(Setting::from_value("master", &wanted, "").list()?)),
        ("id", salt_minion::configured_id(settings)?.as_ref() == Some(&plan.record.id)),
        ("pki_dir", settings.pki_dir() == plan.record.pki_dir),
    ];
    let Some((key, _)) = checks.iter().find(|(_, holds)| !holds) else { return Ok(()) };
    let place = settings.get(key).map_or_else(|| plan.record.config_dir.display().to_string(), Setting::place);
    Err(Error::new(ErrorKind::Conflict, format!("the host's own configuration overrides `{key}`, in {place}"))
        .hint("remove that setting there"))
}

fn claim_working_files(record: &mut Record, settings: &Settings) -> Result<()> {
    record.cache_dir = settings.cache_dir().into();
    let status = status::path(&record.cache_dir);
    let log = settings.rooted_path("log_file")?.map_or_else(|| settings.rooted(Path::new(LOG_FILE)), Ok)?;
    for path in [&record.cache_dir.clone(), status.parent().unwrap_or(&status), &log, &service::pid_file()] {
        record.claim_if_absent(path);
    }
    record.save()
}

/// Goes back to the minion that worked.
fn revert(plan: &InstallPlan, before: Record, earlier: &[(PathBuf, Option<Content>)]) -> Result<()> {
    let service = before.service();
    if plan.must_start {
        remove::stop(&plan.record)?;
    }
    if plan.must_enable {
        service.unregister()?;
    }
    for (path, content) in earlier {
        match content {
            Some(content) if disk::read(path)?.as_ref() == Some(content) => {}
            Some(content) => disk::write(path, content)?,
            None => disk::remove(path)?,
        }
    }
    service.reload()?;
    if plan.must_start && plan.is_running {
        service.start()?;
    }
    if let Some(salt_minion) = &plan.salt_minion {
        salt_minion.put_back(service.manager)?;
    }
    let Record { made, replaced, folders, .. } = plan.record.clone();
    Record { made, replaced, folders, ..before }.save()
}
