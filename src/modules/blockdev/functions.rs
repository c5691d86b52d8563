//! The `disk.*` functions for one device.

use super::system::{self, Layout};
use crate::base::{Map, Result};
use crate::engine::{Ctx, Keywords, OneOrMany, functions};
use crate::host::Tool;
use crate::modules::common::succeeded;

functions! {
    /// Make a file system.
    struct Format as "disk.format" => format {
        /// The device.
        device: String,
        /// The type.
        fs_type: String = "ext4",
        layout: Layout,
        /// Destroy what is on the device.
        force: bool = false,
    }

    /// Return a block device's sizes and settings.
    struct Dump as "disk.dump", Reads => dump {
        /// The device.
        device: String,
        /// Only these, such as `getra`.
        args: OneOrMany<String> = None,
    }

    /// Change a block device's settings, and return them.
    struct Tune as "disk.tune" => tune {
        /// The device.
        device: String,
        /// `read-ahead`, `filesystem-read-ahead`, `read-only` or `read-write`.
        kwargs: Keywords,
    }

    /// Erase the signatures of file systems and partition tables from a device.
    struct Wipe as "disk.wipe" => wipe {
        /// The device.
        device: String,
    }

    /// Have an ext file system fill its device.
    struct Resize as "disk.resize2fs" => resize {
        /// The device.
        device: String,
    }
}

fn format(Format { device, fs_type, layout, force }: Format, cx: &Ctx) -> Result<bool> {
    let mkfs = layout.mkfs(&device, &fs_type, force)?;
    if !force {
        system::refuse_occupied(&device, &system::content(cx.host(), &device)?)?;
    }
    Ok(succeeded(cx, system::format(cx.host(), mkfs)))
}

fn dump(args: Dump, cx: &Ctx) -> Result<Map> {
    let mut all = system::dump(cx.host(), &args.device)?;
    all.retain(|key, _| args.args.0.is_empty() || args.args.0.contains(&key.to_string()));
    Ok(all)
}

fn tune(Tune { device, kwargs }: Tune, cx: &Ctx) -> Result<Map> {
    let settings = system::settings(&kwargs)?;
    system::tune(cx.host(), &device, &settings)?;
    dump(Dump { device, args: OneOrMany(settings.iter().map(|it| it.key.into()).collect()) }, cx)
}

fn wipe(args: Wipe, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().perform(Tool::new("wipefs").args(["-a"]).operands([args.device]))?.checked().map(drop)))
}

fn resize(args: Resize, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().perform(Tool::new("resize2fs").operands([args.device]))?.checked().map(drop)))
}
