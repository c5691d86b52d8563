//! `disk.*`: how full the file systems are, and what is on a device.

use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, functions};
use crate::host::{Observer, Tool};
use crate::modules::common::named;

functions! {
    struct Flags {
        /// Letters, as for `df`: `a` for every mount, `l` for local ones only, `i` for inodes.
        args: Option<String> = None,
    }

    /// Return each file system's size, use and free space in KiB, as `df` does.
    ///
    /// Example:
    ///
    ///     natron ssh '*' disk.usage
    struct Usage as "disk.usage", Reads => usage { flags: Flags }

    /// Return each file system's use of inodes.
    struct InodeUsage as "disk.inodeusage", Reads => inode_usage { flags: Flags }

    /// Return how full each file system is.
    struct Percent as "disk.percent", Reads => percent {
        /// Only the one that is mounted here.
        args: Option<String> = None,
    }

    /// Return the type, label and UUID of each block device, as `blkid` finds them.
    struct Blkid as "disk.blkid", Reads => blkid {
        /// Only this device.
        device: Option<String> = None,
        /// Only those with this tag, such as `TYPE=ext4`.
        token: Option<String> = None,
    }

    /// Return the type of the file system on a device, or nothing.
    struct Fstype as "disk.fstype", Reads => fstype {
        /// The device.
        device: String,
    }

    /// Return the type of the file system that a path is on.
    struct FstypeOfPath as "disk.get_fstype_from_path", Reads => fstype_of_path {
        /// The path.
        path: String,
    }
}

fn usage(args: Usage, cx: &Ctx) -> Result<Map> {
    table(cx.host(), &args.flags.letters()?, |row| named("filesystem 1K-blocks used available capacity", row).into())
}

fn inode_usage(args: InodeUsage, cx: &Ctx) -> Result<Map> {
    table(cx.host(), &format!("i{}", args.flags.letters()?), |row| named("filesystem inodes used free use", row).into())
}

fn percent(args: Percent, cx: &Ctx) -> Result<Value> {
    let mut all = table(cx.host(), "", |[.., percent]| percent.into())?;
    Ok(match args.args.filter(|path| !path.is_empty()) {
        Some(path) => all.shift_remove(path.as_str()).unwrap_or_else(|| Map::new().into()),
        None => Value::Map(all),
    })
}

fn blkid(args: Blkid, cx: &Ctx) -> Result<Map> {
    let token = args.token.filter(|_| args.device.is_none());
    let reply = cx.host().query(Tool::new("blkid").option("-t", token).operands(args.device))?;
    Ok(reply.stdout.lines().filter_map(tags).collect::<Map>())
}

fn fstype(args: Fstype, cx: &Ctx) -> Result<String> {
    let mounted = cx.host().volumes()?.into_iter().find(|volume| volume.device == args.device);
    let probed = || {
        let tool = Tool::new("lsblk").args(["--nodeps", "--noheadings", "-o", "fstype", "--"]).operands([&args.device]);
        cx.host().query(tool).map(|reply| reply.stdout.trim().to_owned())
    };
    mounted.map_or_else(probed, |volume| Ok(volume.kind))
}

fn fstype_of_path(args: FstypeOfPath, cx: &Ctx) -> Result<String> {
    let (path, volumes) = (cx.host().real_path(args.path.as_ref()), cx.host().volumes()?);
    let above = volumes.into_iter().filter(|volume| path.starts_with(&volume.path));
    Ok(above.max_by_key(|volume| volume.path.len()).map(|volume| volume.kind).unwrap_or_default())
}

impl Flags {
    fn letters(self) -> Result<String> {
        let letters = self.args.unwrap_or_default();
        match letters.chars().find(|letter| !"aliPkv".contains(*letter)) {
            Some(letter) => Err(Error::unsupported(format!("natron does not support the flag '{letter}' of df"))),
            None => Ok(letters),
        }
    }
}

/// What `df -P` prints, by mount point: the device, total, used, free and percentage.
fn table(host: &Observer, flags: &str, describe: fn([String; 5]) -> Value) -> Result<Map> {
    let (takes_all, mut volumes) = (flags.contains('a'), host.volumes()?);
    volumes.retain(|volume| !(flags.contains('l') && volume.is_remote()));
    volumes.retain(|volume| if takes_all { volume.kind != "autofs" } else { !volume.is_pseudo() });
    let mut rows = Map::new();
    for volume in if takes_all { volumes } else { host.distinct_volumes(volumes) } {
        let Some(space) = host.space(volume.path.as_ref()).ok().filter(|space| takes_all || space.f_blocks > 0) else {
            continue;
        };
        let (counts, unit) = if flags.contains('i') {
            ([space.f_files, space.f_files.saturating_sub(space.f_ffree), space.f_ffree], 1024)
        } else {
            ([space.f_blocks, space.f_blocks.saturating_sub(space.f_bfree), space.f_bavail], space.f_frsize)
        };
        let [_, used, free] = counts.map(u128::from);
        let percent = if used + free == 0 { "-".into() } else { format!("{}%", (used * 100).div_ceil(used + free)) };
        let [total, used, free] = counts.map(|count| (u128::from(count) * u128::from(unit)).div_ceil(1024).to_string());
        rows.insert(volume.path.into(), describe([volume.device, total, used, free, percent]));
    }
    Ok(rows)
}

/// From a line such as `/dev/sda1: LABEL="a \"b\"" TYPE="ext4"`.
fn tags(line: &str) -> Option<(Value, Value)> {
    let (device, tags) = line.split_at(line[..line.find("=\"")?].rfind(": ")?);
    let pair = |tag: &String| tag.split_once('=').map(|(name, value)| (name.into(), value.into()));
    Some((device.into(), shlex::split(&tags[2..])?.iter().filter_map(pair).collect::<Map>().into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn any_label_is_read_back(label in r#"[a-z "'\\=:#é]{0,12}"#) {
            let line = format!(r#"/dev/a: b: LABEL="{}" TYPE="ext4""#, label.replace('\\', r"\\").replace('"', "\\\""));
            prop_assert_eq!(tags(&line), Some(("/dev/a: b".into(), map! { "LABEL" => label, "TYPE" => "ext4" }.into())));
        }
    }
}
