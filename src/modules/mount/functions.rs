//! `mount.*`: mounted file systems, swap and fstab.

use super::system::fstab::{self, Effect, Fstab, plain};
use super::system::mounts::{self, Mounted, Request, Swap};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, FromArgument, OneOrMany, Unsupported, functions};
use crate::host::Observer;
use crate::host::lines::escape;

/// Mount options: a list, or text with commas.
pub struct Options(pub Vec<String>);

impl FromArgument for Options {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let given = OneOrMany::<String>::from_argument(value, spelling)?.0;
        // mount would drop the options from there on, and say nothing.
        if given.concat().matches('"').count() % 2 == 1 {
            return Err("has a quote that is not closed".into());
        }
        Ok(Self(
            given.iter().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty()).map(plain).collect(),
        ))
    }
}

functions! {
    /// Return the mounted file systems, by mount point.
    struct Active as "mount.active", Reads => active {
        /// Include ids, device numbers, UUIDs and labels.
        extended: bool = false,
    }

    /// Tell whether something is mounted on a directory.
    struct IsMounted as "mount.is_mounted", Reads => is_mounted {
        /// The directory.
        name: String,
    }

    /// Return the mount point that holds a path.
    struct GetMountFromPath as "mount.get_mount_from_path", Reads => get_mount_from_path {
        /// The path.
        path: String,
    }

    /// Return the device that holds a path.
    struct GetDeviceFromPath as "mount.get_device_from_path", Reads => get_device_from_path {
        /// The path.
        path: String,
    }

    /// Mount a file system.
    struct Mount as "mount.mount" => mount {
        what: What,
        _util: Unsupported = "mount",
    }

    /// Change a mounted file system's options, or mount it.
    struct Remount as "mount.remount" => remount {
        what: What,
    }

    struct What {
        /// The mount point.
        name: String,
        /// The device. Without one, fstab says what to mount, and how.
        device: Option<String> = None,
        /// Make the mount point.
        mkmnt: bool = false,
        /// The type of file system.
        fstype: String = "",
        /// Its options.
        opts: Options = "defaults",
        /// The user to run `mount` as.
        user: Option<String> = None,
    }

    /// Unmount a file system.
    struct Umount as "mount.umount" => umount {
        /// The mount point.
        name: String,
        /// The device that must be mounted there.
        device: Option<String> = None,
        /// The user to run `umount` as.
        user: Option<String> = None,
        _util: Unsupported = "mount",
        /// Detach it even while it is in use.
        lazy: bool = false,
    }

    /// Return fstab's entries, by mount point.
    struct ReadFstab as "mount.fstab", Reads => read_fstab {
        /// The file.
        config: String = "/etc/fstab",
    }

    /// Add or change an entry in fstab. Returns `new`, `change` or `present`.
    struct SetFstab as "mount.set_fstab" => set_fstab {
        /// The mount point.
        name: String,
        /// The device.
        device: String,
        /// The type of file system.
        fstype: String,
        /// Its options.
        opts: Options = "defaults",
        /// The fifth field.
        dump: u32 = 0,
        /// The order in which it is checked at boot.
        pass_num: u32 = 0,
        /// The file.
        config: String = "/etc/fstab",
        /// Only tell what would happen.
        test: bool = false,
        /// The fields by which an old entry is known: `name`, `device` and so on. `auto` chooses by type.
        match_on: OneOrMany<String> = "auto",
        /// Leave an old entry as it is.
        not_change: bool = false,
    }

    /// Remove an entry from fstab.
    struct RmFstab as "mount.rm_fstab" => rm_fstab {
        /// The mount point.
        name: String,
        /// The device; None for any.
        device: Option<String>,
        /// The file.
        config: String = "/etc/fstab",
    }

    /// Return the active swap areas.
    struct Swaps as "mount.swaps", Reads => swaps {}

    /// Activate a swap area.
    struct Swapon as "mount.swapon" => swapon {
        /// Its device or file.
        name: String,
        /// Its priority.
        priority: Option<i32> = None,
    }

    /// Deactivate a swap area. None if it was not active.
    struct Swapoff as "mount.swapoff" => swapoff {
        /// Its device or file.
        name: String,
    }
}

fn active(args: Active, cx: &Ctx) -> Result<Map> {
    let entry = |mounted: Mounted| (escape(&mounted.name).into(), describe(cx.host(), mounted, args.extended).into());
    Ok(mounts::active(cx.host())?.into_iter().map(entry).collect::<Map>())
}

fn is_mounted(args: IsMounted, cx: &Ctx) -> Result<bool> {
    Ok(mounts::at(cx.host(), &plain(&args.name))?.is_some())
}

fn get_mount_from_path(args: GetMountFromPath, cx: &Ctx) -> Result<Option<String>> {
    Ok(mounts::holding(cx.host(), &args.path)?.map(|mounted| mounted.name))
}

fn get_device_from_path(args: GetDeviceFromPath, cx: &Ctx) -> Result<Option<String>> {
    Ok(mounts::holding(cx.host(), &args.path)?.map(|mounted| mounted.device))
}

fn mount(args: Mount, cx: &Ctx) -> Result<bool> {
    args.what.request().mount(cx.host()).map(|()| true)
}

fn remount(args: Remount, cx: &Ctx) -> Result<bool> {
    args.what.request().remount(cx.host()).map(|()| true)
}

fn umount(args: Umount, cx: &Ctx) -> Result<Value> {
    Ok(match mounted_from(cx.host(), &args.name, args.device.as_deref())? {
        Some(mounted) => {
            Value::Bool(mounts::unmount(cx.host(), &mounted, args.lazy, args.user.as_deref()).map(|()| true)?)
        }
        None => format!("{} does not have anything mounted", args.name).into(),
    })
}

fn read_fstab(args: ReadFstab, cx: &Ctx) -> Result<Map> {
    Ok(listing(&Fstab::open(cx.host(), &args.config)?))
}

fn set_fstab(args: SetFstab, cx: &Ctx) -> Result<&'static str> {
    let mut fstab = Fstab::open(cx.host(), &args.config)?;
    let entry = entry(&args.device, &args.name, &args.fstype, &args.opts, [args.dump, args.pass_num]);
    let effect = fstab.set(&entry, &args.match_on.0, args.not_change)?;
    if !args.test {
        fstab.save(cx.host())?;
    }
    Ok(word(effect))
}

fn rm_fstab(args: RmFstab, cx: &Ctx) -> Result<bool> {
    let mut fstab = Fstab::open(cx.host(), &args.config)?;
    fstab.remove(&plain(&args.name), args.device.as_deref().map(plain).as_deref());
    fstab.save(cx.host()).map(|()| true)
}

fn swaps(_: Swaps, cx: &Ctx) -> Result<Map> {
    Ok(mounts::swaps(cx.host()).iter().map(|swap| (escape(&swap.name).into(), stats(swap).into())).collect::<Map>())
}

fn swapon(args: Swapon, cx: &Ctx) -> Result<Map> {
    Ok(match mounts::swap(cx.host(), &args.name)? {
        Some(swap) => map! { "stats" => stats(&swap), "new" => false },
        None => map! { "stats" => stats(&mounts::swap_on(cx.host(), &args.name, args.priority)?), "new" => true },
    })
}

fn swapoff(args: Swapoff, cx: &Ctx) -> Result<Option<bool>> {
    mounts::swap(cx.host(), &args.name)?.map(|_| mounts::swap_off(cx.host(), &args.name)).transpose()
}

impl What {
    fn request(self) -> Request {
        let Self { name, device, mkmnt: makes_folder, fstype, opts, user } = self;
        let device = device.filter(|device| !matches!(device.as_str(), "" | "False")).as_deref().map(plain);
        Request { name: plain(&name), device, fstype, options: opts.0, makes_folder, user }
    }
}

/// What is mounted on a folder. It is an error if that is not the device named.
pub fn mounted_from(host: &Observer, name: &str, device: Option<&str>) -> Result<Option<Mounted>> {
    match (mounts::at(host, &plain(name))?, device.filter(|device| !device.is_empty())) {
        (Some(mounted), Some(device)) if !mounted.comes_from(host, &plain(device))? => {
            Err(Error::execution(format!("{name} has {} mounted, not {device}", mounted.device)))
        }
        (mounted, _) => Ok(mounted),
    }
}

pub fn entry(device: &str, name: &str, fstype: &str, options: &Options, numbers: [u32; 2]) -> fstab::Entry {
    let [dump, pass] = numbers.map(|number| number.to_string());
    let options = if options.0.is_empty() { vec!["defaults".into()] } else { options.0.clone() };
    fstab::Entry { device: plain(device), name: plain(name), fstype: fstype.into(), options, dump, pass }
}

pub fn word(effect: Effect) -> &'static str {
    match effect {
        Effect::Present => "present",
        Effect::New => "new",
        Effect::Changed => "change",
    }
}

pub fn stats(swap: &Swap) -> Map {
    ["type", "size", "used", "priority"]
        .into_iter()
        .zip(&swap.facts)
        .map(|(key, fact)| (key.into(), fact.into()))
        .collect()
}

fn listing(fstab: &Fstab) -> Map {
    let mut all = Map::new();
    for fstab::Entry { device, name, fstype, options, dump, pass } in fstab.entries() {
        let mut name = escape(&name);
        while all.contains_key(name.as_str()) {
            name.push('_');
        }
        let entry =
            map! { "device" => escape(&device), "fstype" => fstype, "opts" => options, "dump" => dump, "pass" => pass };
        all.insert(name.into(), entry.into());
    }
    all
}

fn describe(host: &Observer, mounted: Mounted, extended: bool) -> Map {
    let other_name = mounted.backing_file(host).unwrap_or(mounted.device.clone());
    let mut all = map! { "device" => escape(&mounted.device), "alt_device" => other_name, "fstype" => &mounted.fstype };
    if !extended {
        let further = mounted.super_options.iter().filter(|option| !matches!(option.as_str(), "rw" | "ro"));
        all.insert("opts".into(), mounted.options.iter().chain(further).collect());
        return all;
    }
    let tag = |tag| mounted.device.starts_with("/dev/").then(|| mounts::tag_of(host, &mounted.device, tag)).flatten();
    let (major, minor) = mounted.number.split_once(':').unwrap_or_default();
    all.extend(map! {
        "mountid" => &mounted.id,
        "parentid" => &mounted.parent,
        "major" => major,
        "minor" => minor,
        "root" => escape(&mounted.root),
        "opts" => mounted.options.clone(),
        "superopts" => mounted.super_options.clone(),
        "device_uuid" => tag("UUID").map(|uuid| uuid.to_lowercase()),
        "device_label" => tag("LABEL"),
    });
    all
}
