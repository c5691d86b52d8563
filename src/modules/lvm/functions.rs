//! `lvm.*`

use super::system::{self, GROUPS, LOGICAL, PHYSICAL, Volume, group_of, run, tool};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, Keywords, functions};
use crate::host::Tool;
use crate::modules::common::{Given, Names};

functions! {
    /// Return LVM's version.
    struct Version as "lvm.version", Reads => version {}

    /// Return the versions of LVM, its library and its driver.
    struct FullVersion as "lvm.fullversion", Reads => full_version {}

    /// Describe physical volumes.
    struct PvDisplay as "lvm.pvdisplay", Reads => pv_display {
        /// Only this one.
        pvname: String = "",
        /// Name each by the device that its links lead to.
        real: bool = false,
        _quiet: Ignored = false,
    }

    /// Describe volume groups.
    struct VgDisplay as "lvm.vgdisplay", Reads => vg_display {
        /// Only this one.
        vgname: String = "",
        _quiet: Ignored = false,
    }

    /// Describe logical volumes.
    struct LvDisplay as "lvm.lvdisplay", Reads => lv_display {
        /// Only the one with this path.
        lvname: String = "",
        _quiet: Ignored = false,
    }

    struct Devices {
        /// The devices.
        devices: Names,
        /// Pass over those that need nothing done, and do not fail.
        r#override: bool = true,
    }

    struct Forced {
        /// Answer LVM's questions with yes.
        force: bool = true,
    }

    struct Unforced {
        /// Answer LVM's questions with yes, which may destroy data.
        force: bool = false,
    }

    /// Make physical volumes.
    struct PvCreate as "lvm.pvcreate" => pv_create {
        devices: Devices,
        yes: Unforced,
        /// pvcreate's options, such as `metadatasize`.
        kwargs: Keywords,
    }

    /// Have devices be physical volumes no longer.
    struct PvRemove as "lvm.pvremove" => pv_remove { devices: Devices, yes: Forced }

    /// Have physical volumes fill their devices.
    struct PvResize as "lvm.pvresize" => pv_resize { devices: Devices, yes: Forced }

    struct Group {
        /// The volume group.
        vgname: String,
        /// The devices.
        devices: Names,
        yes: Unforced,
    }

    /// Make a volume group.
    struct VgCreate as "lvm.vgcreate" => vg_create {
        group: Group,
        /// vgcreate's options, such as `physicalextentsize`.
        kwargs: Keywords,
    }

    /// Add devices to a volume group.
    struct VgExtend as "lvm.vgextend" => vg_extend { group: Group }

    /// Remove a volume group, with its logical volumes.
    struct VgRemove as "lvm.vgremove" => vg_remove {
        /// The volume group.
        vgname: String,
        yes: Forced,
    }

    /// Make a logical volume.
    struct LvCreate as "lvm.lvcreate" => lv_create {
        /// Its name.
        lvname: String,
        volume: Volume,
        /// lvcreate's options, such as `stripes`.
        kwargs: Keywords,
    }

    /// Remove a logical volume.
    struct LvRemove as "lvm.lvremove" => lv_remove {
        /// Its name.
        lvname: String,
        /// Its volume group.
        vgname: String,
        yes: Forced,
    }

    struct NewSize {
        /// The size, such as `10G` or `+1G`.
        size: Given<String> = None,
        /// The logical volume's path.
        lvpath: String,
        /// The size in extents, or as in `+100%FREE`.
        extents: Given<String> = None,
        yes: Unforced,
        /// Resize its file system too.
        resizefs: bool = false,
    }

    /// Resize a logical volume.
    struct LvResize as "lvm.lvresize" => lv_resize { to: NewSize }

    /// Enlarge a logical volume.
    struct LvExtend as "lvm.lvextend" => lv_extend { to: NewSize }
}

fn version(_: Version, cx: &Ctx) -> Result<Option<Value>> {
    Ok(system::versions(cx.host())?.into_values().next())
}

fn full_version(_: FullVersion, cx: &Ctx) -> Result<Map> {
    system::versions(cx.host())
}

fn pv_display(args: PvDisplay, cx: &Ctx) -> Result<Map> {
    let resolved = |(name, mut row): (Value, Value)| {
        let real = Value::from(cx.host().real_path(name.to_string().as_ref()).display().to_string());
        if let Value::Map(row) = &mut row {
            row.insert("Real Physical Volume Device".into(), real.clone());
        }
        (real, row)
    };
    let rows = PHYSICAL.of(cx.host(), &args.pvname)?;
    Ok(if args.real { rows.into_iter().map(resolved).collect() } else { rows })
}

fn vg_display(args: VgDisplay, cx: &Ctx) -> Result<Map> {
    GROUPS.of(cx.host(), &args.vgname)
}

fn lv_display(args: LvDisplay, cx: &Ctx) -> Result<Map> {
    LOGICAL.of(cx.host(), &args.lvname)
}

impl Devices {
    /// Runs the tool on those that are physical volumes, or on those that are not.
    fn change(&self, cx: &Ctx, tool: Tool, on_volumes: bool) -> Result<bool> {
        if self.devices.0.is_empty() {
            return Err(Error::invocation("At least one device is required"));
        }
        let mut chosen = Vec::new();
        for device in &self.devices.0 {
            if group_of(cx.host(), device)?.is_some() == on_volumes {
                chosen.push(device);
            } else if !self.r#override {
                let word = if on_volumes { "not" } else { "already" };
                return Err(Error::execution(format!("{device} is {word} a physical volume")));
            }
        }
        if chosen.is_empty() { Ok(true) } else { run(cx.host(), tool.operands(chosen)).map(|()| true) }
    }
}

fn pv_create(args: PvCreate, cx: &Ctx) -> Result<bool> {
    args.devices.change(cx, system::pvcreate(args.yes.force, &args.kwargs)?, false)
}

fn pv_remove(args: PvRemove, cx: &Ctx) -> Result<bool> {
    args.devices.change(cx, tool("pvremove", args.yes.force), true)
}

fn pv_resize(args: PvResize, cx: &Ctx) -> Result<bool> {
    args.devices.change(cx, tool("pvresize", args.yes.force), true)
}

fn vg_create(VgCreate { group, kwargs }: VgCreate, cx: &Ctx) -> Result<Map> {
    system::create_group(
        cx.host(),
        &group.vgname,
        system::vgcreate(&group.vgname, &group.devices.0, group.yes.force, &kwargs)?,
    )
}

fn vg_extend(VgExtend { group }: VgExtend, cx: &Ctx) -> Result<Map> {
    run(cx.host(), tool("vgextend", group.yes.force).operands([&group.vgname]).operands(&group.devices.0))?;
    Ok(map! { "Output from vgextend" => format!("Volume group \"{}\" successfully extended", group.vgname) })
}

fn vg_remove(args: VgRemove, cx: &Ctx) -> Result<String> {
    system::remove_group(cx.host(), &args.vgname, args.yes.force)
}

fn lv_create(LvCreate { lvname, volume, kwargs }: LvCreate, cx: &Ctx) -> Result<Map> {
    volume.create(cx.host(), &lvname, volume.lvcreate(&lvname, volume.snapshot.0.as_deref(), &kwargs)?)
}

fn lv_remove(args: LvRemove, cx: &Ctx) -> Result<String> {
    system::remove_volume(cx.host(), &args.lvname, &args.vgname, args.yes.force)
}

impl NewSize {
    fn apply(&self, cx: &Ctx, program: &str) -> Result<Map> {
        let size = system::size_option(&self.size, &self.extents)?;
        system::resize(cx.host(), program, &self.lvpath, size, self.yes.force, self.resizefs)
    }
}

fn lv_resize(args: LvResize, cx: &Ctx) -> Result<Map> {
    args.to.apply(cx, "lvresize")
}

fn lv_extend(args: LvExtend, cx: &Ctx) -> Result<Map> {
    args.to.apply(cx, "lvextend")
}
