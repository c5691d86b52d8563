//! `blockdev.*` states.

use super::system::{self, Layout, Setting};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Probe, State, states};
use crate::host::Tool;
use crate::modules::common::{known, not_yet_known};
use crate::modules::firewall::pending;

states! {
    /// Have a file system on a device.
    struct Formatted as "blockdev.formatted", Reads {
        /// The device.
        name: String,
        /// The type.
        fs_type: String = "ext4",
        /// Destroy another file system or a partition table that is on the device.
        force: bool = false,
        layout: Layout,
    }

    /// Have a block device's settings.
    struct Tuned as "blockdev.tuned", Reads {
        /// The device.
        name: String,
        /// `read-ahead`, `filesystem-read-ahead`, `read-only` or `read-write`.
        kwargs: Keywords,
    }
}

impl Formatted {
    /// blkid has one name for what mkfs knows by three.
    fn is(&self, content: &str) -> bool {
        content == self.fs_type || (content == "vfat" && matches!(&*self.fs_type, "fat" | "msdos"))
    }
}

impl State for Formatted {
    /// With what is on the device.
    type Plan = (Tool, String);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (Self { name, fs_type, force, layout }, host) = (self, probe.host());
        if !host.exists(name) {
            return Ok(not_yet_known(&Error::execution(format!("{name} does not exist"))));
        }
        let (mkfs, content) = (layout.mkfs(name, fs_type, *force)?, system::content(host, name)?);
        if self.is(&content) {
            return Ok(Check::Satisfied(format!("{name} already formatted with {fs_type}")));
        } else if !force {
            system::refuse_occupied(name, &content)?;
        }
        if host.which(&format!("mkfs.{fs_type}")).is_none() {
            return Ok(not_yet_known(&Error::execution(format!("Invalid fs_type: {fs_type}"))));
        }
        Ok(pending((mkfs, content), format!("Changes to {name} will be applied ")))
    }

    fn apply(&self, (mkfs, old): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { name, fs_type, .. } = self;
        system::format(cx.host(), mkfs)?;
        *changes = map! { "new" => fs_type, "old" => old };
        if !self.is(&system::content(cx.host(), name)?) {
            return Err(Error::execution(format!("Failed to format {name}: blkid does not find {fs_type} there")));
        }
        Ok(format!("{name} has been formatted with {fs_type}"))
    }
}

fn is_met(setting: &Setting, dump: &Map) -> bool {
    dump.get(setting.key) == Some(&setting.value.to_string().into())
}

impl State for Tuned {
    /// The settings that differ, and the device as it was.
    type Plan = (Vec<Setting>, Map);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, mut settings) = (&self.name, system::settings(&self.kwargs)?);
        let now = known!(system::dump(probe.host(), name));
        settings.retain(|setting| !is_met(setting, &now));
        if settings.is_empty() {
            return Ok(Check::Satisfied(format!("Block device {name} already in correct state")));
        }
        Ok(pending((settings, now), format!("Changes to {name} will be applied ")))
    }

    fn apply(&self, (settings, before): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        system::tune(cx.host(), &self.name, &settings)?;
        let after = system::dump(cx.host(), &self.name)?;
        for Setting { name, key, .. } in &settings {
            let [old, new] = [&before, &after].map(|dump| match dump.get(*key).cloned().unwrap_or_default() {
                value if *key == "getro" => Value::from((value.as_str() == Some("1")) == (*name == "read-only")),
                value => value,
            });
            changes.extend((old != new).then(|| ((*name).into(), format!("Changed from {old} to {new}").into())));
        }
        match settings.iter().find(|setting| !is_met(setting, &after)) {
            Some(it) => Err(Error::execution(format!("Block device {} did not take that {}", self.name, it.name))),
            None => Ok(format!("Block device {} successfully modified ", self.name)),
        }
    }
}
