//! Takes away what the record lists, and nothing else.

use super::record::Record;
use super::service::NAME;
use super::steps::Survey;
use super::{disk, processes, salt_minion, sign_in};
use crate::base::{Error, ErrorKind, Result};
use crate::pki;

pub fn survey(record: &Record, roster_id: &str, force: bool) -> Result<Survey> {
    let refusal =
        |cause: String| Error::new(ErrorKind::Conflict, cause).hint("--force removes natron's minion all the same");
    if record.roster_id != roster_id && !force {
        return Err(refusal(format!("this host was bootstrapped as {}", record.roster_id)));
    }
    if !record.key_is_adopted && record.predecessor.is_none() && !force && salt_minion::find(record.manager)?.is_some()
    {
        return Err(refusal("a salt-minion has come since the bootstrap, and would lose its key".into()));
    }
    let service = record.service();
    let mut changes = Vec::from_iter(service.is_running().then(|| format!("stop {NAME}")));
    changes.extend(service.is_enabled().then(|| format!("disable {NAME}")));
    let is_listed =
        |path: &&std::path::PathBuf| !record.made.iter().any(|above| path.starts_with(above) && *path != above);
    let present = record.made.iter().filter(|path| disk::exists(path)).filter(is_listed);
    changes.extend(present.map(|path| format!("remove {}", path.display())));
    changes.extend(record.replaced.iter().map(|path| format!("restore {}", path.display())));
    changes.extend(record.predecessor.as_ref().map(|_| "put salt-minion back".into()));
    // The public half still tells which key to delete on the master if the private one is lost.
    let [private, public] = record.key_files();
    let key = pki::read_private_key(&private).ok().flatten().map(|key| key.public());
    Ok(Survey {
        id: record.id.clone(),
        public_key: key.or_else(|| pki::read_public_key(&public).ok().flatten()).map(|key| key.to_pem()),
        key_is_adopted: record.key_is_adopted,
        has_worked: record.has_worked,
        service: Some(record.manager.name().into()),
        changes,
        warnings: Vec::new(),
    })
}

/// Also stops a minion that was started by hand.
pub fn stop(record: &Record) -> Result<()> {
    record.service().stop()?;
    sign_in::live_status(record).map_or(Ok(()), |status| processes::end(&[status.pid]))
}

pub fn retire(record: &Record) -> Result<()> {
    record.service().unregister()?;
    stop(record)
}

/// Removes all but the key, which the master may still have as accepted, and hands the host back to salt-minion.
pub fn dismantle(record: &mut Record) -> Result<()> {
    retire(record)?;
    let key_files = record.key_files();
    for path in record.made.iter().filter(|path| !key_files.contains(path)) {
        disk::remove(path)?;
    }
    for path in record.replaced.iter().filter(|path| !key_files.contains(path)) {
        disk::bring_back(path)?;
    }
    record.service().reload()?;
    if let Some(salt_minion) = &record.predecessor {
        salt_minion.put_back(record.manager).map_err(|error| error.at("salt-minion could not be put back"))?;
    }
    record.made.retain(|path| key_files.contains(path));
    record.replaced.retain(|path| key_files.contains(path));
    (record.predecessor, record.has_worked, record.unfinished) = (None, false, true);
    Ok(())
}

pub fn remove(mut record: Record) -> Result<()> {
    // salt-minion must not come back to a key that then vanishes.
    for path in record.key_files().iter().filter(|path| record.made.contains(path)) {
        disk::remove(path)?;
    }
    dismantle(&mut record)?;
    record.replaced.iter().try_for_each(|path| disk::bring_back(path))?;
    record.erase()
}
