//! `mount.fstab_present` and `mount.fstab_absent`.

use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Ignored, OneOrMany, Outcome, Probe, State, states};
use crate::host::Observer;
use crate::modules::mount::functions::{Options, entry, word};
use crate::modules::mount::system::fstab::{Effect, Fstab, plain};
use crate::modules::mount::system::mounts::{self, Request};

states! {
    /// Have an entry in the fstab.
    pub struct Present as "mount.fstab_present", Reads {
        place: Place,
        /// The type of file system.
        fs_vfstype: String,
        /// Its options.
        fs_mntops: Options = "defaults",
        /// The fifth field.
        fs_freq: u32 = 0,
        /// The order in which it is checked at boot.
        fs_passno: u32 = 0,
        /// Mount it if the entry is new.
        mount: bool = true,
        /// The fields by which an old entry is known: `name`, `device` and so on. `auto` chooses by type.
        match_on: OneOrMany<String> = "auto",
        /// Leave an old entry as it is.
        not_change: bool = false,
        _fs_mount: Ignored = true,
    }

    /// Keep an entry out of the fstab.
    pub struct Absent as "mount.fstab_absent", Reads {
        place: Place,
    }

    struct Place {
        /// The device.
        name: String,
        /// The mount point.
        fs_file: String,
        /// How the entry names the device: `device`, `uuid`, `label`, `partuuid` or `partlabel`.
        mount_by: Option<String> = None,
        /// The fstab.
        config: String = "/etc/fstab",
    }
}

impl Place {
    fn folder(&self) -> &str {
        if self.fs_file == "/" { "/" } else { self.fs_file.trim_end_matches('/') }
    }

    fn device(&self, host: &Observer) -> Result<String> {
        let Some(way) = self.mount_by.as_deref().filter(|way| !way.is_empty()) else { return Ok(self.name.clone()) };
        let tag = way.to_uppercase();
        if self.name.starts_with(&format!("{tag}=")) {
            return Ok(self.name.clone());
        }
        let converted = match &mounts::devices(host, &self.name)?[..] {
            [device] if way == "device" => Some(device.clone()),
            [device] => mounts::tag_of(host, device, &tag).map(|value| format!("{tag}={value}")),
            _ => None,
        };
        converted.ok_or_else(|| Error::execution(format!("Device {} cannot be converted to {way}", self.name)))
    }

    fn said(&self, what: &str) -> String {
        format!("{} entry {what} {}.", self.folder(), self.config)
    }
}

impl State for Present {
    type Plan = (Fstab, Effect);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (place, mut fstab) = (&self.place, Fstab::open(probe.host(), &self.place.config)?);
        let numbers = [self.fs_freq, self.fs_passno];
        let entry = entry(&place.device(probe.host())?, place.folder(), &self.fs_vfstype, &self.fs_mntops, numbers);
        let effect = fstab.set(&entry, &self.match_on.0, self.not_change)?;
        let mut preview = match effect {
            Effect::Present => Outcome::settled(true, place.said("is already in"), Map::new()),
            Effect::New => Outcome::pending(place.said("will be written in"), Map::new()),
            Effect::Changed => Outcome::pending(place.said("will be updated in"), Map::new()),
        };
        if self.mount && effect == Effect::New {
            preview.comment += &format!("\nWill mount {} on {}", place.name, place.folder());
        }
        Ok(Check::Change((fstab, effect), preview))
    }

    fn apply(&self, (fstab, effect): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (place, host) = (&self.place, cx.host());
        if effect == Effect::Present {
            return Ok(place.said("was already in"));
        }
        let mut save = || fstab.save(host).map(|()| *changes = map! { "persist" => word(effect) });
        let comment = place.said(if effect == Effect::New { "added in" } else { "updated in" });
        if !self.mount || effect != Effect::New {
            return save().map(|()| comment);
        }
        let (device, name) = (plain(&place.device(host)?), plain(place.folder()));
        let mounted = if self.fs_vfstype == "swap" {
            mounts::swap(host, &device)?.map_or_else(|| mounts::swap_on(host, &device, None), Ok).map(drop)
        } else if mounts::at(host, &name)?.map_or(Ok(false), |old| old.comes_from(host, &device))? {
            Ok(())
        } else {
            let (fstype, options) = (self.fs_vfstype.clone(), self.fs_mntops.0.clone());
            Request { name, device: Some(device), fstype, options, ..Request::default() }.mount(host)
        };
        // With the entry in place, the next run would not try again.
        mounted.map_err(|error| Error::execution(format!("Error while mounting {error}"))).and_then(|()| save())?;
        Ok(format!("{comment}\nMounted {} on {}", place.name, place.folder()))
    }
}

impl State for Absent {
    type Plan = Fstab;

    fn check(&self, probe: &Probe) -> Result<Check<Fstab>> {
        let (place, mut fstab) = (&self.place, Fstab::open(probe.host(), &self.place.config)?);
        let name = plain(place.folder());
        let is_listed = fstab.entries().any(|entry| entry.is(&name, None));
        Ok(if is_listed && fstab.remove(&name, Some(&plain(&place.device(probe.host())?))) {
            Check::Change(fstab, Outcome::pending(place.said("will be removed from"), Map::new()))
        } else {
            Check::Satisfied(place.said("is already missing in"))
        })
    }

    fn apply(&self, fstab: Fstab, cx: &Ctx, changes: &mut Map) -> Result<String> {
        fstab.save(cx.host())?;
        *changes = map! { "persist" => "removed" };
        Ok(self.place.said("removed from"))
    }
}
