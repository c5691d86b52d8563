//! Mounted file systems and swap: what the kernel lists, and the tools that change that.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use crate::base::{Error, Result, Value, map};
use crate::host::journal::{HINTS, Subject, digest};
use crate::host::lines::unescape;
use crate::host::process::Credentials;
use crate::host::{Follow, Host, Observer, Ownership, Tool};

/// A line of /proc/self/mountinfo.
#[derive(Clone, Debug, PartialEq, Default)]
pub struct Mounted {
    pub id: String,
    pub parent: String,
    /// `MAJOR:MINOR`.
    pub number: String,
    pub root: String,
    pub name: String,
    pub fstype: String,
    pub device: String,
    /// Those of this mount.
    pub options: Vec<String>,
    /// Those of the file system, wherever it is mounted.
    pub super_options: Vec<String>,
}

fn parse(line: &str) -> Option<Mounted> {
    let (mount, system) = line.split_once(" - ")?;
    let (mut mount, mut system) = (mount.split(' ').map(unescape), system.split(' ').map(unescape));
    let list = |text: String| text.split(',').map(Into::into).collect();
    Some(Mounted {
        id: mount.next()?,
        parent: mount.next()?,
        number: mount.next()?,
        root: mount.next()?,
        name: mount.next()?,
        options: list(mount.next()?),
        fstype: system.next()?,
        device: system.next()?,
        super_options: list(system.next()?),
    })
}

/// From the lowest to the topmost.
pub fn active(host: &Observer) -> Result<Vec<Mounted>> {
    Ok(table(host)?.lines().filter_map(parse).collect())
}

fn table(host: &Observer) -> Result<String> {
    host.peek("/proc/self/mountinfo").ok_or_else(|| Error::execution("cannot read /proc/self/mountinfo"))
}

/// The topmost file system on a folder. An automounter's placeholder is none.
pub fn at(host: &Observer, name: &str) -> Result<Option<Mounted>> {
    let table = table(host)?;
    let on = |path: &Path| -> Vec<_> {
        let last = path.file_name().unwrap_or_default().to_string_lossy();
        lines_mentioning(&table, &last).filter_map(parse).filter(|it| Path::new(&it.name) == path).collect()
    };
    // Resolving a path waits for its server, so try it as it is first.
    let stack = Some(on(name.as_ref())).filter(|stack| !stack.is_empty());
    Ok(stack.unwrap_or_else(|| on(&host.real_path(name.as_ref()))).into_iter().rfind(|it| it.fstype != "autofs"))
}

/// Each state looks for its own mount point, so only the lines that may spell it are worth parsing.
pub fn lines_mentioning<'t>(table: &'t str, word: &str) -> impl Iterator<Item = &'t str> {
    let has_escapes = table.contains('\\');
    table.lines().filter(move |line| line.contains(word) || (has_escapes && line.contains('\\')))
}

/// The file system that holds a path.
pub fn holding(host: &Observer, path: &str) -> Result<Option<Mounted>> {
    let path = host.real_path(path.as_ref());
    Ok(active(host)?.into_iter().filter(|it| path.starts_with(&it.name)).max_by_key(|it| it.name.len()))
}

pub fn page_size() -> u64 {
    // SAFETY: it only reads a constant of the system.
    u64::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).unwrap_or(4096)
}

/// Whether it is `UUID=...`, `LABEL=...` or the like.
pub fn is_tag(device: &str) -> bool {
    device
        .split_once('=')
        .is_some_and(|(tag, _)| ["UUID", "LABEL", "PARTUUID", "PARTLABEL"].contains(&&*tag.to_uppercase()))
}

/// The devices that a tag names, or else the device itself.
pub fn devices(host: &Observer, device: &str) -> Result<Vec<String>> {
    let Some((tag, value)) = device.split_once('=').filter(|_| is_tag(device)) else { return Ok(vec![device.into()]) };
    let value = value.trim_matches('"');
    let mut spellings = vec![value.to_owned()];
    spellings.extend(
        tag.to_uppercase()
            .ends_with("UUID")
            .then(|| [value.to_lowercase(), value.to_uppercase()])
            .into_iter()
            .flatten(),
    );
    for value in spellings {
        let tool = Tool::new("blkid").args(["-o", "device", "-t", &format!("{}={value}", tag.to_uppercase())]);
        let reply = host.consult(tool)?;
        if reply.succeeded() {
            return Ok(reply.stdout.lines().map(Into::into).collect());
        }
    }
    Ok(Vec::new())
}

/// A device's `UUID`, `LABEL` or other tag.
pub fn tag_of(host: &Observer, device: &str, tag: &str) -> Option<String> {
    let reply = host.consult(Tool::new("blkid").args(["-o", "value", "-s", tag]).operands([device])).ok()?;
    reply.stdout.lines().next().map(Into::into)
}

impl Mounted {
    pub fn has(&self, option: &str) -> bool {
        self.all_options().any(|it| it == option)
    }

    pub fn all_options(&self) -> impl Iterator<Item = &String> {
        self.options.iter().chain(&self.super_options)
    }

    /// The file behind a loop device.
    pub fn backing_file(&self, host: &Observer) -> Option<String> {
        let device = self.device.strip_prefix("/dev/").filter(|name| name.starts_with("loop"))?;
        Some(host.peek(format!("/sys/block/{device}/loop/backing_file"))?.trim_end_matches('\n').into())
    }

    /// Whether it comes from this device, image, share or bound path, under any of their names.
    pub fn comes_from(&self, host: &Observer, device: &str) -> Result<bool> {
        let names: Vec<_> = [self.device.clone()].into_iter().chain(self.backing_file(host)).collect();
        for device in devices(host, device)? {
            // FUSE's old spelling is `sshfs#user@host:`.
            let share = device.split_once('#').filter(|_| !device.starts_with('/')).map_or(&*device, |it| it.1);
            if names.iter().any(|name| name.trim_end_matches('/') == share.trim_end_matches('/')) {
                return Ok(true);
            }
            let Some(info) = host.info(device.as_ref(), true)?.filter(|_| device.starts_with('/')) else { continue };
            let number = format!("{}:{}", rustix::fs::major(info.rdev() as _), rustix::fs::minor(info.rdev() as _));
            let is_same = |path: &String| {
                let other = host.info(path.as_ref(), true).ok().flatten().filter(|_| path.starts_with('/'));
                other.is_some_and(|other| (other.dev(), other.ino()) == (info.dev(), info.ino()))
            };
            if (info.file_type().is_block_device() && number == self.number)
                || names.iter().chain([&self.name]).any(is_same)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// What to mount, and how.
#[derive(Clone, Default)]
pub struct Request {
    pub name: String,
    /// Without one, `mount` looks the name up in fstab.
    pub device: Option<String>,
    pub fstype: String,
    pub options: Vec<String>,
    pub makes_folder: bool,
    pub user: Option<String>,
}

fn credentials(host: &Host, user: Option<&str>) -> Result<Option<Credentials>> {
    let Some(name) = user.filter(|name| !name.is_empty()) else { return Ok(None) };
    let user = host.user(name).ok_or_else(|| Error::execution(format!("User '{name}' is not available")))?;
    Ok((user.uid != host.own_ids().0).then(|| Credentials {
        uid: user.uid,
        gid: user.gid,
        groups: host.groups_of(&user),
    }))
}

/// An error is in the tool's own words.
fn run(host: &Host, tool: Tool, user: Option<&str>) -> Result<()> {
    let credentials = credentials(host, user)?;
    let reply = host.perform(tool.with(|command| command.credentials = credentials))?;
    if reply.succeeded() { Ok(()) } else { Err(Error::execution(reply.complaint())) }
}

impl Request {
    pub fn make_folder(&self, host: &Host) -> Result<()> {
        let uid = credentials(host, self.user.as_deref())?.map(|user| user.uid);
        host.make_folders(self.name.as_ref(), Follow::Trusted, Ownership { uid, ..Ownership::default() })
    }

    fn run(&self, host: &Host, remount: bool) -> Result<()> {
        let mut tool = Tool::new("mount");
        if self.device.is_some() {
            let mut options = self.options.clone();
            options.extend((remount && !options.iter().any(|it| it == "remount")).then(|| "remount".into()));
            tool = tool.option("-o", Some(options.join(",")).filter(|it| !it.is_empty()));
            tool = tool.option("-t", Some(&self.fstype).filter(|it| !it.is_empty()));
        }
        noting(host, &self.name, || {
            run(host, tool.operands(&self.device).operands([&self.name]), self.user.as_deref())
        })?;
        // With `nofail`, mount succeeds though the device is missing.
        let missing = || Error::execution(format!("mount reported success, but nothing is mounted on {}", self.name));
        at(host, &self.name)?.map(drop).ok_or_else(missing)
    }

    pub fn mount(&self, host: &Host) -> Result<()> {
        if self.makes_folder && !host.exists(&self.name) {
            self.make_folder(host)?;
        }
        self.run(host, false)
    }

    /// Mounts it if need be.
    pub fn remount(&self, host: &Host) -> Result<()> {
        if at(host, &self.name)?.is_some() { self.run(host, true) } else { self.mount(host) }
    }
}

/// Takes the topmost file system off a folder.
pub fn unmount(host: &Host, mounted: &Mounted, lazy: bool, user: Option<&str>) -> Result<()> {
    if matches!(&*mounted.fstype, "tmpfs" | "ramfs") {
        host.note_lasting(&format!("the loss of what {} held in memory", mounted.name))?;
    }
    noting(host, &mounted.name, || run(host, Tool::new("umount").flag("-l", lazy).operands([&mounted.name]), user))?;
    if active(host)?.contains(mounted) {
        return Err(Error::execution(format!("umount reported success, but {} is still mounted", mounted.name)));
    }
    Ok(())
}

/// In the undo journal, a subject's name is a folder, and its state the topmost file system there.
pub const KIND: &str = "mount";

fn noting(host: &Host, name: &str, change: impl FnOnce() -> Result<()>) -> Result<()> {
    host.noting(Subject::new(KIND, name), state, change)
}

pub fn state(host: &Observer, name: &str) -> Result<Value> {
    let (Some(top), all) = (at(host, name)?, active(host)?) else { return Ok(Value::Null) };
    let shows_it = |other: &Mounted| {
        let inside = Path::new(&top.root).strip_prefix(&other.root).ok();
        inside
            .filter(|_| other.number == top.number && other.name != top.name)
            .map(|it| Path::new(&other.name).join(it))
    };
    Ok(map! {
        "device" => top.backing_file(host).unwrap_or(top.device.clone()), "fstype" => &top.fstype, "root" => &top.root,
        "options" => top.options.clone(), "super_options" => top.super_options.clone(),
        "height" => all.iter().filter(|other| other.name == top.name && other.fstype != "autofs").count(),
        HINTS => all.iter().find_map(shows_it).map(|source| source.display().to_string()),
    }
    .into())
}

pub fn restore(host: &Host, name: &str, wanted: &Value) -> Result<()> {
    let height = |state: &Value| state.get("height").and_then(Value::as_int::<usize>).unwrap_or_default();
    let is_same =
        |now: &Value| ["device", "fstype", "root", "height"].iter().all(|key| now.get(key) == wanted.get(key));
    let mut now = state(host, name)?;
    while let Some(top) = at(host, name)?.filter(|_| !is_same(&now) && height(&now) >= height(wanted)) {
        unmount(host, &top, false, None)?;
        now = state(host, name)?;
    }
    if digest(&now) == digest(wanted) {
        return Ok(());
    }
    let text = |key| wanted.get(key).map(Value::to_string).unwrap_or_default();
    let list = |key| wanted.get(key).and_then(Value::as_list).unwrap_or_default().iter().map(Value::to_string);
    let mut request = Request { name: name.into(), options: list("options").collect(), ..Request::default() };
    if let Some(source) = wanted.get(HINTS).and_then(Value::as_str) {
        request.device = Some(source.into());
        request.options.push("bind".into());
    } else {
        (request.device, request.fstype) = (Some(text("device")), text("fstype"));
        request.options.extend(list("super_options").filter(|option| !["ro", "rw", "seclabel"].contains(&&**option)));
    }
    request.run(host, is_same(&now))
}

/// A line of /proc/swaps.
pub struct Swap {
    pub name: String,
    /// Its type, size, use and priority.
    pub facts: Vec<String>,
}

pub fn swaps(host: &Observer) -> Vec<Swap> {
    let swap = |line: &str| {
        let mut words = line.split_ascii_whitespace().map(unescape);
        Some(Swap { name: words.next()?, facts: words.collect() })
    };
    host.peek("/proc/swaps").unwrap_or_default().lines().skip(1).filter_map(swap).collect()
}

/// The active swap area on a device or file, by any of its names.
pub fn swap(host: &Observer, name: &str) -> Result<Option<Swap>> {
    let paths: Vec<_> = devices(host, name)?.iter().map(|device| host.resolved(device.as_ref())).collect();
    Ok(swaps(host).into_iter().find(|swap| paths.contains(&host.resolved(swap.name.as_ref()))))
}

pub fn swap_on(host: &Host, name: &str, priority: Option<i32>) -> Result<Swap> {
    run(host, Tool::new("swapon").option("-p", priority.map(|it| it.to_string())).operands([name]), None)?;
    swap(host, name)?.ok_or_else(|| Error::execution("swapon reported success, but the kernel does not list it"))
}

/// Whether it is gone.
pub fn swap_off(host: &Host, name: &str) -> Result<bool> {
    run(host, Tool::new("swapoff").operands([name]), None)?;
    Ok(swap(host, name)?.is_none())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};
    use crate::host::lines::escape;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_name_is_read_from_the_kernels_list(name in any_text()) {
            let line = format!("36 35 98:0 / /{} rw,noatime shared:1 master:2 - ext4 /dev/sda1 rw", escape(&name));
            let mounted = parse(&line).unwrap();
            prop_assert!(mounted.has("noatime") && mounted.device == "/dev/sda1");
            prop_assert_eq!(mounted.name, format!("/{name}"));
        }
    }
}
