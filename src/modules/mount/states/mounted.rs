//! `mount.mounted`.

use super::options::{Comparison, dropped, is_flag, raised};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::host::{Host, Observer};
use crate::modules::mount::functions::{Options, entry};
use crate::modules::mount::system::fstab::{Effect, Fstab, plain};
use crate::modules::mount::system::mounts::{self, Mounted as Active, Request};

states! {
    /// Have a file system mounted with the right options, and in the fstab. A watched change remounts it.
    ///
    /// Example:
    ///
    ///     /srv/data:
    ///       mount.mounted:
    ///         - device: /dev/sdb1
    ///         - fstype: ext4
    ///         - mkmnt: True
    pub struct Mounted as "mount.mounted", Reads {
        /// The mount point.
        name: String,
        /// A device, `UUID=...`, `LABEL=...`, a share, an image or a path to bind. Any other there is unmounted.
        device: String,
        /// The type of file system.
        fstype: String,
        /// Make the mount point.
        mkmnt: bool = false,
        /// Its options: a list, or text with commas.
        opts: Options = "defaults",
        /// The fstab's fifth field.
        dump: u32 = 0,
        /// The order in which it is checked at boot.
        pass_num: u32 = 0,
        /// The fstab.
        config: String = "/etc/fstab",
        /// Have it in the fstab.
        persist: bool = true,
        /// If false, only the mount point and the fstab are seen to.
        mount: bool = true,
        /// The user to run `mount` as.
        user: Option<String> = None,
        /// The fields by which an old entry is known: `name`, `device` and so on. `auto` chooses by type.
        match_on: OneOrMany<String> = "auto",
        /// Patterns for other devices that may stay mounted there.
        device_name_regex: OneOrMany<String> = None,
        comparison: Comparison,
        /// Accept a bind mount's entry that also lists the options of its source, as Salt writes it.
        bind_mount_copy_active_opts: bool = true,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }
}

pub struct MountPlan {
    step: Step,
    fstab: Option<(Fstab, Effect)>,
}

enum Step {
    /// The comment.
    Leave(String),
    MakeFolder,
    Mount,
    /// Another device is there.
    Replace(Active),
    /// These options differ.
    Adjust(Active, Vec<String>),
    React,
}

impl Mounted {
    fn folder(&self) -> String {
        plain(if self.name == "/" { "/" } else { self.name.trim_end_matches('/') })
    }

    fn request(&self) -> Request {
        let (device, options) = (Some(plain(&self.device)), self.opts.0.clone());
        Request {
            name: self.folder(),
            device,
            fstype: self.fstype.clone(),
            options,
            makes_folder: self.mkmnt,
            user: self.user.clone(),
        }
    }

    /// The fstab as it is to be, and the options in its old entry that this state answers for.
    fn fstab(&self, host: &Observer) -> Result<((Fstab, Effect), Vec<String>)> {
        let (mut fstab, wanted) = (Fstab::open(host, &self.config)?, &self.opts.0);
        let mut entry = entry(&self.device, &self.folder(), &self.fstype, &self.opts, [self.dump, self.pass_num]);
        entry.options.retain(|option| option != "remount");
        let mut old = fstab.entries_for(&entry).next().map(|old| old.options).unwrap_or_default();
        if let Some(source) =
            if wanted.iter().any(|it| it == "bind") { mounts::holding(host, &entry.device)? } else { None }
        {
            let is_as_salt_wrote_it =
                wanted.iter().all(|it| old.contains(it)) && old.iter().all(|it| wanted.contains(it) || source.has(it));
            if self.bind_mount_copy_active_opts && is_as_salt_wrote_it {
                entry.options = old.clone();
            }
            old.retain(|option| !source.has(option));
        }
        let effect = fstab.set(&entry, &self.match_on.0, false)?;
        Ok(((fstab, effect), old))
    }

    fn step(&self, host: &Observer, old_options: &[String]) -> Result<(Step, Outcome)> {
        let (name, device) = (self.folder(), &self.device);
        let pending = |step, comment: String| Ok((step, Outcome::pending(comment, Map::new())));
        let leave = |comment: &str| Ok((Step::Leave(comment.into()), Outcome::settled(true, comment, Map::new())));
        let Some(active) = mounts::at(host, &name)? else {
            return match (self.mount, host.exists(&name), self.mkmnt) {
                (true, true, _) => pending(Step::Mount, format!("{name} would be mounted")),
                (true, false, true) => pending(Step::Mount, format!("{name} would be created and mounted")),
                (true, false, false) => pending(Step::Mount, format!("{name} does not exist and would not be created")),
                (false, false, true) => pending(Step::MakeFolder, format!("{name} would be created, but not mounted")),
                (false, false, false) => pending(
                    Step::Leave(format!("{name} not present and not mounted")),
                    format!("{name} does not exist and would neither be created nor mounted"),
                ),
                (false, true, _) => {
                    let preview = Outcome::settled(true, format!("{name} would not be mounted"), Map::new());
                    Ok((Step::Leave(format!("{name} not mounted")), preview))
                }
            };
        };
        if !self.mount {
            return leave("");
        }
        let mut comment = "Target was already mounted".to_owned();
        if !active.comes_from(host, &plain(device))? {
            let matches = |pattern: &String| Regex::new(pattern)?.matches_start(&active.device);
            if !self
                .device_name_regex
                .0
                .iter()
                .filter(|it| !it.is_empty())
                .map(matches)
                .collect::<Result<Vec<_>>>()?
                .contains(&true)
            {
                let comment =
                    format!("An umount would have been forced because devices do not match.  Watched: {device}");
                return pending(Step::Replace(active), comment);
            }
            comment =
                format!("An umount will not be forced because device matched device_name_regex: {}", active.device);
        }
        let mut changed = self.comparison.lacking(host, &self.opts.0, &active);
        changed.extend(dropped(old_options, &self.opts.0, &active));
        changed.extend(raised(old_options, &self.opts.0, &active));
        if changed.is_empty() {
            return leave(&comment);
        }
        let comment = format!("Remount would be forced because options ({}) changed", changed.join(","));
        pending(Step::Adjust(active, changed), comment)
    }

    fn mount(&self, host: &Host, changes: &mut Map) -> Result<String> {
        if !self.mkmnt && !host.exists(self.folder()) {
            return Err(Error::execution("Mount directory is not present"));
        }
        self.request().mount(host)?;
        changes.insert("mount".into(), true.into());
        Ok("Target was successfully mounted".into())
    }

    fn replace(&self, host: &Host, active: &Active, changes: &mut Map) -> Result<String> {
        let devices = mounts::devices(host, &plain(&self.device))?;
        if !devices.iter().any(|device| !device.starts_with("/dev/") || host.exists(device)) {
            return Err(Error::execution(format!(
                "Unable to find device {}, so {} stays mounted",
                self.device, active.device
            )));
        }
        mounts::unmount(host, active, false, self.user.as_deref()).map_err(|error| error.at("Unable to unmount"))?;
        let change =
            format!("Forced unmount because devices don't match. Wanted: {}, current: {}", self.device, active.device);
        changes.insert("umount".into(), change.into());
        self.mount(host, changes)
    }

    fn adjust(&self, host: &Host, active: &Active, changed: &[String], changes: &mut Map) -> Result<String> {
        let (request, user) = (self.request(), self.user.as_deref());
        let mut record = |how: &str| {
            changes.insert("umount".into(), format!("Forced {how} options ({}) changed", changed.join(",")).into())
        };
        // These take few new options while they are mounted.
        if matches!(&*self.fstype, "nfs" | "nfs4" | "cvfs") || self.fstype.starts_with("fuse") {
            if mounts::unmount(host, active, false, user).is_ok() {
                record("unmount and mount because");
            } else {
                mounts::unmount(host, active, true, user)
                    .map_err(|error| error.at(format!("Unable to unmount {}", active.name)))?;
                record("a lazy unmount and mount because the previous unmount failed and because the");
            }
            request.mount(host)?;
        } else {
            request.remount(host)?;
            record("remount because");
        }
        let lacking = mounts::at(host, &request.name)?.map(|now| self.comparison.lacking(host, &self.opts.0, &now));
        match lacking.into_iter().flatten().find(|option| is_flag(option)) {
            Some(flag) => Err(Error::execution(format!("mount reported success, but '{flag}' is not in force"))),
            None => Ok("Target was already mounted".into()),
        }
    }
}

impl State for Mounted {
    type Plan = MountPlan;
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<MountPlan>> {
        let needed = [("name", &self.name), ("device", &self.device), ("fstype", &self.fstype)];
        if let Some((missing, _)) = needed.iter().find(|(_, value)| value.is_empty()) {
            return Err(Error::execution(format!("Must provide {missing} to mount.mounted")));
        }
        if !self.name.starts_with('/') || self.device.starts_with('-') {
            return Err(Error::execution(
                "The mount point must be an absolute path, and the device cannot start with a dash",
            ));
        }
        let (fstab, old_options) = self.persist.then(|| self.fstab(probe.host())).transpose()?.unzip();
        let (step, mut preview) = self.step(probe.host(), &old_options.unwrap_or_default())?;
        let name = self.folder();
        let ending = match (fstab.as_ref().map(|it| it.1), self.mount) {
            _ if matches!(step, Step::Mount | Step::Adjust(..)) => None,
            (None, _) => None,
            (Some(Effect::Present), _) => {
                preview.comment += ". Entry already exists in the fstab.";
                None
            }
            (Some(Effect::New), true) => {
                Some(format!("{name} is mounted, but needs to be written to the fstab in order to be made persistent."))
            }
            (Some(Effect::New), false) => {
                Some(format!("{name} needs to be written to the fstab in order to be made persistent."))
            }
            (Some(Effect::Changed), true) => Some(format!("{name} is mounted, but its fstab entry must be updated.")),
            (Some(Effect::Changed), false) => Some(format!("The {name} fstab entry must be updated.")),
        };
        if let Some(ending) = ending {
            preview = Outcome::pending(format!("{}. {ending}", preview.comment), Map::new());
        }
        Ok(Check::Change(MountPlan { step, fstab }, preview))
    }

    fn check_reaction(&self, probe: &Probe) -> Result<Check<MountPlan>> {
        if !self.mount {
            return self.check(probe);
        }
        let preview = Outcome::pending(format!("{} would be remounted", self.name), Map::new());
        Ok(Check::Change(MountPlan { step: Step::React, fstab: None }, preview))
    }

    fn apply(&self, MountPlan { step, fstab }: MountPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, name) = (cx.host(), self.folder());
        let comment = match step {
            Step::Leave(comment) => comment,
            Step::MakeFolder => {
                self.request().make_folder(host).map(|()| format!("{name} was created, not mounted"))?
            }
            Step::Mount => self.mount(host, changes)?,
            Step::Replace(active) => self.replace(host, &active, changes)?,
            Step::Adjust(active, changed) => self.adjust(host, &active, &changed, changes)?,
            Step::React => {
                self.request().remount(host).map_err(|error| error.at(format!("{name} failed to remount")))?;
                format!("{name} remounted")
            }
        };
        Ok(comment + fstab.map_or(Ok(""), |(fstab, effect)| super::persist(cx, &fstab, effect, changes))?)
    }
}
