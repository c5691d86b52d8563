//! `kmod.*`: kernel modules.

use crate::engine::{Entry, Probe, args};
use crate::host::settings::kmod::{self, BootList, Loaded, name_of};
use crate::value::{Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Available>(),
    Entry::of::<CheckAvailable>(),
    Entry::of::<Lsmod>(),
    Entry::of::<ModList>(),
    Entry::of::<IsLoaded>(),
    Entry::of::<Load>(),
    Entry::of::<Remove>(),
];

args! {
    /// Return the modules that the running kernel has or can load.
    struct Available as "kmod.available", Reads {}

    /// Tell whether the running kernel has or can load a module.
    struct CheckAvailable as "kmod.check_available", Reads {
        /// Its name.
        r#mod: String,
    }

    /// Return each loaded module with its size and users.
    struct Lsmod as "kmod.lsmod", Reads {}

    /// Return the names of the loaded modules.
    struct ModList as "kmod.mod_list", Reads {
        /// Return those that are listed for loading at boot instead.
        only_persist: bool = false,
    }

    /// Tell whether a module is loaded.
    struct IsLoaded as "kmod.is_loaded", Reads {
        /// Its name.
        r#mod: String,
    }

    /// Load a module, and return those that were loaded or listed.
    struct Load as "kmod.load" {
        /// Its name, and perhaps `parameter=value` words.
        r#mod: String,
        /// Load it at boot too.
        persist: bool = false,
    }

    /// Unload a module, and return those that were unloaded or taken off the list.
    struct Remove as "kmod.remove" {
        /// Its name.
        r#mod: String,
        /// Stop loading it at boot too.
        persist: bool = false,
        /// Keep its line there as a comment.
        comment: bool = true,
    }
}

functions! {
    Available(_it, cx) => Value::from_iter(kmod::available(cx.host())),
    CheckAvailable(it, cx) => kmod::available(cx.host()).contains(&name_of(&it.r#mod)),
    Lsmod(_it, cx) => Value::from_iter(kmod::details(cx.host())?.into_iter().map(describe)),
    ModList(it, cx) => Value::from_iter(match boot_list(&Probe::new(cx), it.only_persist)? {
        Some(list) => list.names(cx.host())?,
        None => kmod::loaded(cx.host())?,
    }),
    IsLoaded(it, cx) => kmod::loaded(cx.host())?.contains(&name_of(&it.r#mod)),
    Load(it, cx) => Value::from_iter(kmod::load(cx.host(), &it.r#mod, boot_list(&Probe::new(cx), it.persist)?)?),
    Remove(it, cx) => {
        Value::from_iter(kmod::remove(cx.host(), &it.r#mod, boot_list(&Probe::new(cx), it.persist)?, it.comment)?)
    },
}

pub fn boot_list(probe: &Probe, persist: bool) -> Result<Option<BootList>> {
    persist.then(|| Ok(BootList::new(probe.grain("systemd", ":")?.is_some()))).transpose()
}

fn describe(Loaded { name, size, use_count, users }: Loaded) -> Map {
    map! { "size" => size, "module" => name, "depcount" => use_count, "deps" => users }
}
