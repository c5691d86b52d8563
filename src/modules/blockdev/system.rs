//! blkid, mkfs and blockdev.

use crate::base::{Error, Map, Result};
use crate::engine::{Keywords, args};
use crate::host::lines::assigned;
use crate::host::{Host, Observer, Tool};
use crate::modules::common::named;
use crate::modules::options::Options;

/// The type of what is on a device, or empty text. blkid reads the device, since its cache may be stale.
pub fn content(host: &Observer, device: &str) -> Result<String> {
    const FOUND_NOTHING: i32 = 2;
    let reply = host.query(Tool::new("blkid").args(["-p", "-o", "export"]).operands([device]))?;
    if reply.status == FOUND_NOTHING && reply.stderr.is_empty() && host.is_readable(device.as_ref()) {
        return Ok(String::new());
    }
    let tags = reply.checked()?;
    if assigned(&tags, "DEVNAME").is_none() {
        return Err(
            Error::execution(format!("blkid cannot tell what is on {device}")).hint("install util-linux's blkid")
        );
    }
    let table = assigned(&tags, "PTTYPE").map(|kind| format!("a {kind} partition table"));
    Ok(assigned(&tags, "TYPE").map(Into::into).or(table).unwrap_or_default())
}

args! {
    pub struct Layout {
        /// For ext file systems, the bytes for each inode. For XFS, an inode's size.
        inode_size: Option<u64> = None,
        /// For ext file systems, 0 to write the inode tables at once.
        lazy_itable_init: Option<bool> = None,
        /// For FAT, 12, 16 or 32.
        fat: Option<u32> = None,
    }
}

impl Layout {
    pub fn mkfs(&self, device: &str, kind: &str, force: bool) -> Result<Tool> {
        let (is_ext, is_xfs) = (kind.starts_with("ext"), kind == "xfs");
        let options = [
            (
                "inode_size",
                is_ext || is_xfs,
                "-i",
                self.inode_size.map(|it| format!("{}{it}", if is_xfs { "size=" } else { "" })),
            ),
            (
                "lazy_itable_init",
                is_ext,
                "-E",
                self.lazy_itable_init.map(|it| format!("lazy_itable_init={}", u8::from(it))),
            ),
            ("fat", kind.ends_with("fat"), "-F", self.fat.map(|bits| bits.to_string())),
        ];
        let mut mkfs = Tool::new(format!("mkfs.{kind}"));
        for (name, applies, option, value) in options {
            if value.is_some() && !applies {
                return Err(Error::execution(format!("'{name}' does not apply to {kind}")));
            }
            mkfs = mkfs.option(option, value);
        }
        Ok(mkfs
            .flag("-F", force && is_ext)
            .flag("-f", force && matches!(kind, "xfs" | "btrfs" | "f2fs"))
            .operands([device]))
    }
}

/// Without a terminal, mkfs.ext4 overwrites anything.
pub fn refuse_occupied(device: &str, content: &str) -> Result<()> {
    if content.is_empty() {
        return Ok(());
    }
    Err(Error::execution(format!("{device} already holds {content}")).hint("set force to destroy it"))
}

pub fn format(host: &Host, mkfs: Tool) -> Result<()> {
    host.perform(mkfs)?.checked().map(drop)
}

pub fn dump(host: &Observer, device: &str) -> Result<Map> {
    const NAMES: &str =
        "getro getsz getss getpbsz getiomin getioopt getalignoff getmaxsect getsize getsize64 getra getfra";
    let blockdev = Tool::new("blockdev").args(NAMES.split(' ').map(|name| format!("--{name}")));
    Ok(named(NAMES, host.consult(blockdev.operands([device]))?.checked()?.split_whitespace()))
}

pub struct Setting {
    pub name: &'static str,
    /// Its key in a [`dump`], and the value that is wanted there.
    pub key: &'static str,
    pub value: u64,
}

pub fn settings(given: &Keywords) -> Result<Vec<Setting>> {
    let (mut options, mut all) = (Options::new(given), Vec::new());
    for (name, key) in [("read-ahead", "getra"), ("filesystem-read-ahead", "getfra")] {
        all.extend(options.take(name)?.map(|value| Setting { name, key, value }));
    }
    for name in ["read-only", "read-write"] {
        let read_only = options.take(name)?.map(|is_set: bool| is_set == (name == "read-only"));
        all.extend(read_only.map(|it| Setting { name, key: "getro", value: it.into() }));
    }
    options.refuse_rest("blockdev").map(|()| all)
}

pub fn tune(host: &Host, device: &str, settings: &[Setting]) -> Result<()> {
    let words = settings.iter().flat_map(|setting| match (setting.key, setting.value) {
        ("getro", 0) => vec!["--setrw".into()],
        ("getro", _) => vec!["--setro".into()],
        (key, value) => vec![key.replace("get", "--set"), value.to_string()],
    });
    host.perform(Tool::new("blockdev").args(words).operands([device]))?.checked().map(drop)
}
