//! Device nodes and named pipes.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use rustix::fs::FileType;

use super::owner::{Mode, Owner};
use super::paths::Name;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions};
use crate::host::{Follow, Host, Observer};

functions! {
    pub struct Node {
        /// The path.
        pub name: Name,
        /// `c` for a character device, `b` for a block device, `p` for a pipe.
        pub ntype: String,
        /// The device's major number.
        pub major: u32 = 0,
        /// Its minor number.
        pub minor: u32 = 0,
        /// The owner's name or id.
        user: Value = None,
        /// The group's name or id.
        group: Value = None,
        /// The mode.
        mode: Mode = "0600",
    }

    pub struct Access {
        /// The owner's name or id.
        user: Value = None,
        /// The group's name or id.
        group: Value = None,
        /// The mode.
        mode: Mode = "0660",
    }

    pub struct Device {
        /// The path.
        name: Name,
        /// The major number.
        major: u32,
        /// The minor number.
        minor: u32,
        access: Access,
    }

    pub struct Subject {
        /// The path.
        name: Name,
    }

    /// Make a device node or a named pipe, and the directories above it.
    pub struct Mknod as "file.mknod" => mknod { node: Node }

    /// Make a character device.
    pub struct MakeCharacter as "file.mknod_chrdev" => make_character { device: Device }

    /// Make a block device.
    pub struct MakeBlock as "file.mknod_blkdev" => make_block { device: Device }

    /// Make a named pipe.
    pub struct MakePipe as "file.mknod_fifo" => make_pipe {
        /// The path.
        name: Name,
        access: Access,
    }

    /// Say whether a path is a character device.
    pub struct IsCharacter as "file.is_chrdev", Reads => is_character { subject: Subject }

    /// Say whether a path is a block device.
    pub struct IsBlock as "file.is_blkdev", Reads => is_block { subject: Subject }

    /// Say whether a path is a named pipe.
    pub struct IsPipe as "file.is_fifo", Reads => is_pipe { subject: Subject }

    /// Return a device's major and minor numbers, or two zeros.
    pub struct GetNumbers as "file.get_devmm", Reads => get_numbers { subject: Subject }
}

fn mknod(args: Mknod, cx: &Ctx) -> Result<Map> {
    args.node.answer(cx)
}

fn make_character(args: MakeCharacter, cx: &Ctx) -> Result<Map> {
    args.device.node("c").answer(cx)
}

fn make_block(args: MakeBlock, cx: &Ctx) -> Result<Map> {
    args.device.node("b").answer(cx)
}

fn make_pipe(args: MakePipe, cx: &Ctx) -> Result<Map> {
    Device { name: args.name, major: 0, minor: 0, access: args.access }.node("p").answer(cx)
}

fn is_character(args: IsCharacter, cx: &Ctx) -> Result<bool> {
    args.subject.is(cx.host(), FileType::CharacterDevice)
}

fn is_block(args: IsBlock, cx: &Ctx) -> Result<bool> {
    args.subject.is(cx.host(), FileType::BlockDevice)
}

fn is_pipe(args: IsPipe, cx: &Ctx) -> Result<bool> {
    args.subject.is(cx.host(), FileType::Fifo)
}

fn get_numbers(args: GetNumbers, cx: &Ctx) -> Result<Vec<u32>> {
    Ok(cx.host().info(&args.subject.name, true)?.as_ref().map_or([0, 0], device_numbers).to_vec())
}

pub fn kind_of(info: &Metadata) -> FileType {
    FileType::from_raw_mode(info.mode() as _)
}

pub fn device_numbers(info: &Metadata) -> [u32; 2] {
    [rustix::fs::major(info.rdev() as _), rustix::fs::minor(info.rdev() as _)]
}

impl Subject {
    fn is(&self, host: &Observer, kind: FileType) -> Result<bool> {
        Ok(host.info(&self.name, true)?.is_some_and(|info| kind_of(&info) == kind))
    }
}

impl Device {
    fn node(self, letter: &str) -> Node {
        let Self { name, major, minor, access: Access { user, group, mode } } = self;
        Node { name, ntype: letter.into(), major, minor, user, group, mode }
    }
}

impl Node {
    /// With what Salt calls it.
    pub fn kind(&self) -> Result<(FileType, &'static str)> {
        match self.ntype.as_str() {
            "c" => Ok((FileType::CharacterDevice, "Character device")),
            "b" => Ok((FileType::BlockDevice, "Block device")),
            "p" => Ok((FileType::Fifo, "Fifo pipe")),
            other => Err(Error::execution(format!(
                "Node type unavailable: '{other}'. Available node types are character ('c'), block ('b'), and pipe ('p')"
            ))),
        }
    }

    pub fn owner(&self, host: &Observer) -> Owner {
        Owner::new(host, &self.user, &self.group, self.mode.bits)
    }

    pub fn obstacle(&self) -> String {
        format!("File {} exists and cannot be overwritten", self.name)
    }

    /// Returns the changes.
    pub fn make(&self, host: &Host) -> Result<Map> {
        let ((kind, _), owner, name) = (self.kind()?, self.owner(host), &self.name);
        if let Some(lack) = owner.lack() {
            return Err(Error::execution(lack.trim_end()));
        }
        host.make_folders(name.parent().unwrap_or(name), Follow::Folders, owner.with_mode(None).ids)?;
        host.make_node(name, kind, [self.major, self.minor], owner.with_mode(self.mode.bits.or(Some(0o600))).ids)?;
        self.changes()
    }

    fn changes(&self) -> Result<Map> {
        Ok(map! { "new" => format!("{} {} created.", self.kind()?.1, self.name) })
    }

    fn answer(&self, cx: &Ctx) -> Result<Map> {
        if cx.is_dry_run() {
            return Ok(
                map! { "name" => &self.name.0, "changes" => self.changes()?, "comment" => "", "result" => Value::Null },
            );
        }
        let host = cx.host();
        let is_free = host.info(&self.name, false)?.is_none();
        let (changes, comment) =
            if is_free { (self.make(host)?, String::new()) } else { (Map::new(), self.obstacle()) };
        Ok(map! { "name" => &self.name.0, "changes" => changes, "comment" => comment, "result" => is_free })
    }
}
