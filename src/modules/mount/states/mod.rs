//! `mount.*`: mounted file systems, swap and fstab.

mod fstab;
mod mounted;
mod options;

use super::functions::{Options, entry, mounted_from, stats};
use super::system::fstab::{Effect, Fstab, plain};
use super::system::mounts;
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};

states! {
    /// Have nothing mounted on a directory.
    struct Unmounted as "mount.unmounted", Reads {
        /// The mount point.
        name: String,
        /// The device that must be mounted there, and whose entry is removed.
        device: Option<String> = None,
        /// The fstab.
        config: String = "/etc/fstab",
        /// Remove its entry too.
        persist: bool = false,
        /// The user to run `umount` as.
        user: Option<String> = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Have a swap area active.
    struct Swap as "mount.swap", Reads {
        /// Its device or file, or `UUID=...`.
        name: String,
        /// Have it in the fstab too.
        persist: bool = true,
        /// The fstab.
        config: String = "/etc/fstab",
    }
}

/// Saves an entry, and returns the end of the comment.
fn persist(cx: &Ctx, fstab: &Fstab, effect: Effect, changes: &mut Map) -> Result<&'static str> {
    let (change, comment) = match effect {
        Effect::Present => return Ok(". Entry already exists in the fstab."),
        Effect::New => ("new", ". Added new entry to the fstab."),
        Effect::Changed => ("update", ". Updated the entry in the fstab."),
    };
    fstab.save(cx.host())?;
    changes.insert("persist".into(), change.into());
    Ok(comment)
}

impl State for Unmounted {
    /// The fstab without the entry, if it had one; and the end of the comment.
    type Plan = (Option<Fstab>, String);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (Self { name, config, .. }, host) = (self, probe.host());
        if name.is_empty() {
            return Err(Error::execution("Must provide name to mount.unmounted"));
        }
        let device = self.device.as_deref().filter(|device| !device.is_empty());
        let (mut purged, mut ending) = (None, String::new());
        if self.persist {
            let mut fstab = Fstab::open(host, config)?;
            let is_listed = fstab.entries().any(|entry| entry.is(&plain(name), None));
            if fstab.remove(&plain(name), device.map(plain).as_deref()) {
                (purged, ending) = (Some(fstab), ". Removed target from fstab".into());
            } else {
                let which = device.filter(|_| is_listed).map(|device| format!(" for device {device}"));
                ending = format!(". fstab entry{} not found", which.unwrap_or_default());
            }
        }
        let comment = match (mounted_from(host, name, device)?, &purged) {
            (Some(_), _) => format!("Mount point {name} is mounted but should not be"),
            (None, Some(_)) => {
                format!("Mount point {name} is unmounted but needs to be purged from {config} to be made persistent")
            }
            (None, None) => return Ok(Check::Satisfied(format!("Target was already unmounted{ending}"))),
        };
        Ok(Check::Change((purged, ending), Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, (purged, ending): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        // File systems may lie on top of each other.
        while let Some(mounted) = mounts::at(cx.host(), &plain(&self.name))? {
            if self.device.is_some() && !changes.is_empty() {
                break;
            }
            mounts::unmount(cx.host(), &mounted, false, self.user.as_deref())?;
            changes.insert("umount".into(), true.into());
        }
        let how = if changes.is_empty() { "already" } else { "successfully" };
        if let Some(fstab) = purged {
            fstab.save(cx.host())?;
            changes.insert("persist".into(), "purged".into());
        }
        Ok(format!("Target was {how} unmounted{ending}"))
    }
}

impl State for Swap {
    /// Whether it is active, and the fstab if that is to change.
    type Plan = (bool, Option<(Fstab, Effect)>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, mut listed) = (&self.name, None);
        if self.persist {
            let mut fstab = Fstab::open(probe.host(), &self.config)?;
            // An entry that is there keeps its options, such as a priority.
            let effect = fstab.set(
                &entry(name, "none", "swap", &Options(Vec::new()), [0, 0]),
                &["device".into(), "fstype".into()],
                true,
            )?;
            listed = (effect != Effect::Present).then_some((fstab, effect));
        }
        let is_active = mounts::swap(probe.host(), name)?.is_some();
        let comment = match (is_active, &listed) {
            (true, None) => return Ok(Check::Satisfied(format!("Swap {name} already active"))),
            (true, Some(_)) => format!("Swap {name} is set to be added to the fstab and to be activated"),
            (false, _) => format!("Swap {name} is set to be activated"),
        };
        Ok(Check::Change((is_active, listed), Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, (is_active, listed): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = &self.name;
        if !is_active {
            let swap = mounts::swap_on(cx.host(), name, None);
            *changes = stats(&swap.map_err(|error| error.at(format!("Swap {name} failed to activate")))?);
        }
        let ending = listed.map_or(Ok(""), |(fstab, effect)| persist(cx, &fstab, effect, changes))?;
        Ok(format!("Swap {name} {}{ending}", if is_active { "already active" } else { "activated" }))
    }
}
