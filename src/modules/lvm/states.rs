//! `lvm.*` states.

use super::system::{self, GROUPS, LOGICAL, Volume, group_of, number, run, sectors, size_option, tool};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Keywords, Probe, State, Unfinished, states};
use crate::host::Tool;
use crate::modules::common::{Names, known, not_yet_known};
use crate::modules::firewall::{pending, unless_done};

states! {
    /// Have a device be a physical volume.
    struct PvPresent as "lvm.pv_present", Reads {
        /// The device.
        name: String,
        /// Overwrite a file system that is on it.
        force: bool = false,
        /// pvcreate's options, such as `metadatasize`.
        kwargs: Keywords,
    }

    /// Have a device be no physical volume.
    struct PvAbsent as "lvm.pv_absent", Reads {
        /// The device.
        name: String,
    }

    /// Have a volume group, with these physical volumes in it.
    struct VgPresent as "lvm.vg_present", Reads {
        /// The group.
        name: String,
        /// The devices.
        devices: Names = None,
        /// Answer vgcreate's questions with yes, which may destroy data.
        force: bool = false,
        /// vgcreate's options, such as `physicalextentsize`.
        kwargs: Keywords,
    }

    /// Have no such volume group, nor its logical volumes.
    struct VgAbsent as "lvm.vg_absent", Reads {
        /// The group.
        name: String,
    }

    /// Have a logical volume of a size.
    struct LvPresent as "lvm.lv_present", Reads {
        /// The volume.
        name: String,
        volume: Volume,
        /// Resize its file system with it.
        resizefs: bool = false,
        /// lvcreate's options, such as `stripes`.
        kwargs: Keywords,
    }

    /// Have no such logical volume.
    struct LvAbsent as "lvm.lv_absent", Reads {
        /// The volume.
        name: String,
        /// Its volume group.
        vgname: String,
    }
}

impl State for PvPresent {
    type Plan = Tool;

    fn check(&self, probe: &Probe) -> Result<Check<Tool>> {
        let (name, pvcreate) = (&self.name, system::pvcreate(self.force, &self.kwargs)?);
        Ok(match known!(group_of(probe.host(), name)) {
            Some(_) => Check::Satisfied(format!("Physical Volume {name} already present")),
            None => pending(pvcreate.operands([name]), format!("Physical Volume {name} is set to be created")),
        })
    }

    fn apply(&self, pvcreate: Tool, cx: &Ctx, changes: &mut Map) -> Result<String> {
        run(cx.host(), pvcreate)?;
        *changes = map! { "created" => true };
        Ok(format!("Created Physical Volume {}", self.name))
    }
}

impl State for PvAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (group, it) = (known!(group_of(probe.host(), &self.name)), format!("Physical Volume {}", self.name));
        Ok(unless_done(group.is_none(), format!("{it} does not exist"), format!("{it} is set to be removed")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        run(cx.host(), tool("pvremove", true).operands([&self.name]))?;
        *changes = map! { "removed" => true };
        Ok(format!("Removed Physical Volume {}", self.name))
    }
}

pub enum GroupPlan {
    Create(Box<Tool>),
    /// The devices to add, and the comment.
    Extend(Vec<String>, String),
}

impl State for VgPresent {
    type Plan = GroupPlan;

    fn check(&self, probe: &Probe) -> Result<Check<GroupPlan>> {
        let (name, vgcreate) = (&self.name, system::vgcreate(&self.name, &self.devices.0, self.force, &self.kwargs)?);
        if !known!(GROUPS.all(probe.host())).contains_key(&**name) {
            return Ok(pending(
                GroupPlan::Create(vgcreate.into()),
                format!("Volume Group {name} is set to be created"),
            ));
        }
        let (mut comment, mut missing) = (format!("Volume Group {name} already present"), Vec::new());
        for device in &self.devices.0 {
            match group_of(probe.host(), device)?.as_deref() {
                Some(group) if group == name => comment += &format!("\n{device} is part of Volume Group"),
                Some("") => missing.push(device.clone()),
                Some(group) => return Err(Error::execution(format!("{comment}\n{device} is part of {group}"))),
                None => return Ok(not_yet_known(&Error::execution(format!("{comment}\npv {device} is not present")))),
            }
        }
        if missing.is_empty() {
            return Ok(Check::Satisfied(comment));
        }
        let forecast = format!("Volume Group {name} is set to be extended with {}", missing.join(", "));
        Ok(pending(GroupPlan::Extend(missing, comment), forecast))
    }

    fn apply(&self, plan: GroupPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = &self.name;
        match plan {
            GroupPlan::Create(vgcreate) => {
                *changes = map! { "created" => system::create_group(cx.host(), name, *vgcreate)? };
                Ok(format!("Created Volume Group {name}"))
            }
            GroupPlan::Extend(devices, comment) => {
                for device in devices {
                    run(cx.host(), tool("vgextend", false).operands([name, &device]))?;
                    changes.insert(device.into(), format!("added to {name}").into());
                }
                Ok(comment)
            }
        }
    }
}

impl State for VgAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (exists, it) =
            (known!(GROUPS.all(probe.host())).contains_key(&*self.name), format!("Volume Group {}", self.name));
        Ok(unless_done(!exists, format!("{it} already absent"), format!("{it} is set to be removed")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        *changes = map! { "removed" => system::remove_group(cx.host(), &self.name, true)? };
        Ok(format!("Removed Volume Group {}", self.name))
    }
}

impl LvPresent {
    fn own_name(&self) -> &str {
        self.volume.snapshot.0.as_ref().unwrap_or(&self.name)
    }

    /// lvresize may grow the volume, and then fail on its file system.
    fn resizing(&self, probe: &Probe) -> Result<Unfinished> {
        Unfinished::step(probe, &format!("resize {}", self.volume.path(self.own_name())))
    }
}

pub enum LvWork {
    Create(Box<Tool>),
    Resize,
    ResizeFileSystem,
}

impl State for LvPresent {
    type Plan = LvWork;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (volume, name) = (&self.volume, self.own_name());
        let origin = volume.snapshot.0.is_some().then_some(&*self.name);
        let (all, present) = (known!(LOGICAL.all(probe.host())), format!("Logical Volume {name} already present"));
        let row = all.get(&*volume.path(name));
        if row.is_some() && volume.size.0.is_none() && volume.extents.0.is_none() {
            return Ok(Check::Satisfied(present));
        }
        let lvcreate = volume.lvcreate(name, origin, &self.kwargs)?;
        let Some(row) = row else {
            return Ok(pending(LvWork::Create(lvcreate.into()), format!("Logical Volume {name} is set to be created")));
        };
        let now = number(row, "Current Logical Extents Associated")?;
        let [option, size] = size_option(&volume.size, &volume.extents)?;
        let wanted = match option {
            // lvdisplay gives a snapshot the size of its origin.
            _ if size.contains('%') || origin.is_some() => {
                return Ok(Check::Satisfied(format!("{present}, {size} won't be resized.")));
            }
            "-l" => size.parse::<u32>().ok().filter(|_| !size.starts_with('+')).map(f64::from),
            // LVM rounds up to whole extents.
            _ => {
                sectors(size).zip(Some(number(row, "Logical Volume Size")? / now)).map(|(all, one)| (all / one).ceil())
            }
        };
        // It also gives each stripe as many.
        let stripes = self.kwargs.to_map().get("stripes").and_then(|it| it.to_string().parse::<u16>().ok());
        let stripes = f64::from(stripes.unwrap_or(1).max(1));
        let wanted = wanted.ok_or_else(|| Error::execution(format!("Size {size} is invalid.")))?;
        match (wanted / stripes).ceil() * stripes {
            wanted if wanted == now && self.resizefs && self.resizing(probe)?.is_recorded() => {
                Ok(pending(LvWork::ResizeFileSystem, format!("The file system on {name} is set to be resized")))
            }
            wanted if wanted == now => Ok(Check::Satisfied(present)),
            wanted if wanted < now && !volume.force => {
                Err(Error::execution("To reduce a Logical Volume option 'force' must be True."))
            }
            _ => Ok(pending(LvWork::Resize, format!("Logical Volume {name} is set to be resized"))),
        }
    }

    fn apply(&self, work: LvWork, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (volume, name) = (&self.volume, self.own_name());
        if let LvWork::Create(lvcreate) = work {
            *changes = map! { "created" => volume.create(cx.host(), name, *lvcreate)? };
            return Ok(format!("Created Logical Volume {name}"));
        }
        let (path, size) = (volume.path(name), size_option(&volume.size, &volume.extents)?);
        let (host, resizing) = (cx.host(), self.resizing(&Probe::new(cx))?);
        self.resizefs.then(|| resizing.record(host)).transpose()?;
        *changes = map! { "resized" => match work {
            LvWork::ResizeFileSystem => system::resize_file_system(host, &path)?,
            _ => system::resize(host, "lvresize", &path, size, volume.force, self.resizefs)?,
        } };
        resizing.clear(host)?;
        Ok(format!("Resized Logical Volume {name}"))
    }
}

impl State for LvAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (path, it) = (format!("/dev/{}/{}", self.vgname, self.name), format!("Logical Volume {}", self.name));
        let exists = known!(LOGICAL.all(probe.host())).contains_key(&*path);
        Ok(unless_done(!exists, format!("{it} already absent"), format!("{it} is set to be removed")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        *changes = map! { "removed" => system::remove_volume(cx.host(), &self.name, &self.vgname, true)? };
        Ok(format!("Removed Logical Volume {}", self.name))
    }
}
