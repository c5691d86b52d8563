//! `kmod.*`: kernel modules.

use super::system::{self, BootList, Loaded, name_of};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Probe, functions};

functions! {
    /// Return the modules that the running kernel has or can load.
    struct Available as "kmod.available", Reads => available {}

    /// Tell whether the running kernel has or can load a module.
    struct CheckAvailable as "kmod.check_available", Reads => check_available {
        /// Its name.
        r#mod: String,
    }

    /// Return each loaded module with its size and users.
    struct Lsmod as "kmod.lsmod", Reads => lsmod {}

    /// Return the names of the loaded modules.
    struct ModList as "kmod.mod_list", Reads => mod_list {
        /// Return those that are listed for loading at boot instead.
        only_persist: bool = false,
    }

    /// Tell whether a module is loaded.
    struct IsLoaded as "kmod.is_loaded", Reads => is_loaded {
        /// Its name.
        r#mod: String,
    }

    /// Load a module, and return those that were loaded or listed.
    struct Load as "kmod.load" => load {
        /// Its name, and perhaps `parameter=value` words.
        r#mod: String,
        /// Load it at boot too.
        persist: bool = false,
    }

    /// Unload a module, and return those that were unloaded or taken off the list.
    struct Remove as "kmod.remove" => remove {
        /// Its name.
        r#mod: String,
        /// Stop loading it at boot too.
        persist: bool = false,
        /// Keep its line there as a comment.
        comment: bool = true,
    }
}

fn available(_: Available, cx: &Ctx) -> Result<Value> {
    Ok(Value::from_iter(system::available(cx.host())))
}

fn check_available(args: CheckAvailable, cx: &Ctx) -> Result<bool> {
    Ok(system::available(cx.host()).contains(&name_of(&args.r#mod)))
}

fn lsmod(_: Lsmod, cx: &Ctx) -> Result<Value> {
    Ok(Value::from_iter(system::details(cx.host())?.into_iter().map(describe)))
}

fn mod_list(args: ModList, cx: &Ctx) -> Result<Value> {
    Ok(Value::from_iter(match boot_list(&Probe::new(cx), args.only_persist)? {
        Some(list) => list.names(cx.host())?,
        None => system::loaded(cx.host())?,
    }))
}

fn is_loaded(args: IsLoaded, cx: &Ctx) -> Result<bool> {
    Ok(system::loaded(cx.host())?.contains(&name_of(&args.r#mod)))
}

fn load(args: Load, cx: &Ctx) -> Result<Value> {
    Ok(Value::from_iter(system::load(cx.host(), &args.r#mod, boot_list(&Probe::new(cx), args.persist)?)?))
}

fn remove(args: Remove, cx: &Ctx) -> Result<Value> {
    Ok(Value::from_iter(system::remove(
        cx.host(),
        &args.r#mod,
        boot_list(&Probe::new(cx), args.persist)?,
        args.comment,
    )?))
}

pub fn boot_list(probe: &Probe, persist: bool) -> Result<Option<BootList>> {
    persist.then(|| Ok(BootList::new(probe.grain("systemd", ":")?.is_some()))).transpose()
}

fn describe(Loaded { name, size, use_count, users }: Loaded) -> Map {
    map! { "size" => size, "module" => name, "depcount" => use_count, "deps" => users }
}
