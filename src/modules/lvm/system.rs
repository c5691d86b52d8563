//! LVM's programs, and what they print.

use std::path::Path;

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Keywords, args};
use crate::host::{Host, Observer, Tool};
use crate::modules::common::Given;
use crate::modules::options::Options;

/// A program that lists, and Salt's names for its columns.
pub struct Listing(&'static str, &'static str);

pub const PHYSICAL: Listing = Listing(
    "pvdisplay",
    "Physical Volume Device:Volume Group Name:Physical Volume Size (kB):Internal Physical Volume Number:\
     Physical Volume Status:Physical Volume (not) Allocatable:Current Logical Volumes Here:Physical Extent Size (kB):\
     Total Physical Extents:Free Physical Extents:Allocated Physical Extents",
);
pub const GROUPS: Listing = Listing(
    "vgdisplay",
    "Volume Group Name:Volume Group Access:Volume Group Status:Internal Volume Group Number:Maximum Logical Volumes:\
     Current Logical Volumes:Open Logical Volumes:Maximum Logical Volume Size:Maximum Physical Volumes:\
     Current Physical Volumes:Actual Physical Volumes:Volume Group Size (kB):Physical Extent Size (kB):\
     Total Physical Extents:Allocated Physical Extents:Free Physical Extents:UUID",
);
pub const LOGICAL: Listing = Listing(
    "lvdisplay",
    "Logical Volume Name:Volume Group Name:Logical Volume Access:Logical Volume Status:Internal Logical Volume Number:\
     Open Logical Volumes:Logical Volume Size:Current Logical Extents Associated:Allocated Logical Extents:\
     Allocation Policy:Read Ahead Sectors:Major Device Number:Minor Device Number",
);

impl Listing {
    fn parse(&self, printed: &str) -> Map {
        let row = |line: &str| {
            let row: Map =
                self.1.split(':').zip(line.trim().split(':')).map(|(key, it)| (key.into(), it.into())).collect();
            (row.len() == self.1.split(':').count()).then(|| (row[0].clone(), row.into()))
        };
        printed.lines().filter_map(row).collect()
    }

    /// Asked for one name, LVM fails alike whether that is missing or it cannot look. So the states ask for all.
    pub fn all(&self, host: &Observer) -> Result<Map> {
        Ok(self.parse(&host.consult(Tool::new(self.0).args(["-c"]))?.checked()?))
    }

    /// Empty if there is no such thing.
    pub fn of(&self, host: &Observer, name: &str) -> Result<Map> {
        if name.is_empty() {
            return self.all(host);
        }
        Ok(self.parse(&host.consult(Tool::new(self.0).args(["-c"]).operands([name]))?.stdout))
    }
}

pub fn versions(host: &Observer) -> Result<Map> {
    let printed = host.consult(Tool::new("lvm").args(["version"]))?.checked()?;
    Ok(printed
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(key, it)| (key.trim().into(), it.trim().into()))
        .collect())
}

/// The group of a physical volume, or empty text. `None` if the device is not one.
pub fn group_of(host: &Observer, device: &str) -> Result<Option<String>> {
    let (all, real) = (PHYSICAL.all(host)?, host.real_path(Path::new(device)));
    let row = all.iter().find(|(name, _)| host.real_path(name.to_string().as_ref()) == real);
    let group = row.and_then(|(_, row)| row.get("Volume Group Name")?.as_str());
    Ok(group.map(|group| if group.starts_with("#orphans") { "" } else { group }.into()))
}

/// Without `force`, LVM answers its own questions with no.
pub fn tool(program: &str, force: bool) -> Tool {
    Tool::new(program).args([match (force, program) {
        (true, "lvresize") => "--force",
        (true, _) => "--yes",
        (false, _) => "-qq",
    }])
}

/// Adds the options that have a value, and those that are only on or off. Any other is refused.
fn with_options(mut tool: Tool, given: &Keywords, valued: &str, flags: &str) -> Result<Tool> {
    let mut options = Options::new(given);
    for name in valued.split(' ') {
        // YAML reads LVM's `yes` and `no` as booleans.
        let is_boolean = options.0.get(name).is_some_and(|value| value.as_bool().is_some());
        let value = if is_boolean { options.switch(name, ["y", "n"])? } else { options.text(name)? };
        tool = tool.option(&format!("--{name}"), value);
    }
    for name in flags.split_whitespace() {
        tool = tool.flag(&format!("--{name}"), options.is_set(name)?);
    }
    options.refuse_rest(&tool.words()[0].to_string_lossy()).map(|()| tool)
}

pub fn pvcreate(force: bool, options: &Keywords) -> Result<Tool> {
    let valued = "metadatasize dataalignment dataalignmentoffset pvmetadatacopies metadatacopies metadataignore \
        restorefile labelsector setphysicalvolumesize";
    with_options(tool("pvcreate", force), options, valued, "norestorefile")
}

pub fn vgcreate(name: &str, devices: &[String], force: bool, options: &Keywords) -> Result<Tool> {
    let valued = "addtag alloc autobackup clustered maxlogicalvolumes maxphysicalvolumes metadatatype vgmetadatacopies \
        metadatacopies physicalextentsize zero";
    Ok(with_options(tool("vgcreate", force), options, valued, "")?.operands([name]).operands(devices))
}

pub fn run(host: &Host, tool: Tool) -> Result<()> {
    host.perform(tool)?.checked().map(drop)
}

pub fn create_group(host: &Host, name: &str, vgcreate: Tool) -> Result<Map> {
    run(host, vgcreate)?;
    let mut report = GROUPS.of(host, name)?;
    report.extend(map! { "Output from vgcreate" => format!("Volume group \"{name}\" successfully created") });
    Ok(report)
}

pub fn remove_group(host: &Host, name: &str, force: bool) -> Result<String> {
    run(host, tool("vgremove", force).operands([name]))
        .map(|()| format!("Volume group \"{name}\" successfully removed"))
}

pub fn remove_volume(host: &Host, name: &str, group: &str, force: bool) -> Result<String> {
    // `GROUP/` would name every volume of the group.
    if name.is_empty() {
        return Err(Error::execution("The logical volume's name is empty"));
    }
    run(host, tool("lvremove", force).operands([format!("{group}/{name}")]))?;
    Ok(format!("Logical volume \"{name}\" successfully removed"))
}

/// `program` is `lvresize` or `lvextend`.
pub fn resize(host: &Host, program: &str, path: &str, size: [&str; 2], force: bool, resizefs: bool) -> Result<Map> {
    run(host, tool(program, force).flag("--resizefs", resizefs).args(size).operands([path]))?;
    let word = if program == "lvresize" { "resized" } else { "extended" };
    Ok(map! { format!("Output from {program}") => format!("Logical volume \"{path}\" successfully {word}.") })
}

pub fn resize_file_system(host: &Host, path: &str) -> Result<Map> {
    host.perform(Tool::new("fsadm").args(["resize"]).operands([path]))?.checked()?;
    Ok(map! { "Output from fsadm" => format!("The file system on \"{path}\" is resized.") })
}

/// The option for one of the two.
pub fn size_option<'a>(size: &'a Given<String>, extents: &'a Given<String>) -> Result<[&'a str; 2]> {
    match (&size.0, &extents.0) {
        (Some(size), None) => Ok(["-L", size]),
        (None, Some(extents)) => Ok(["-l", extents]),
        (Some(_), Some(_)) => Err(Error::execution("Only one of extents or size can be specified.")),
        (None, None) => Err(Error::execution("Either size or extents must be specified")),
    }
}

/// In sectors of 512 bytes. A bare number is of MiB.
pub fn sectors(size: &str) -> Option<f64> {
    let size = size.to_lowercase();
    let (number, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(size.len()));
    let factor = match unit.strip_suffix('b').filter(|it| !it.is_empty()).unwrap_or(unit) {
        "" => 2048.0,
        "s" => 1.0,
        unit => 2.0 * 1024_f64.powi((0..).zip(["k", "m", "g", "t", "p"]).find(|it| it.1 == unit)?.0),
    };
    Some(number.parse::<f64>().ok()? * factor)
}

args! {
    pub struct Volume {
        /// The volume group, or `GROUP/POOL` for a thin volume.
        pub vgname: String,
        /// Its size, such as `10G`.
        pub size: Given<String> = None,
        /// Its size in extents, or as in `100%FREE`.
        pub extents: Given<String> = None,
        /// For the function, the volume to take a snapshot of. For the state, the name of the snapshot of `name`.
        pub snapshot: Given<String> = None,
        /// The physical volume to put it on.
        pv: Given<String> = None,
        /// Make a thin volume.
        thinvolume: bool = false,
        /// Make a thin pool.
        thinpool: bool = false,
        /// Answer LVM's questions with yes. The state needs this to shrink a volume.
        pub force: bool = false,
    }
}

impl Volume {
    pub fn path(&self, name: &str) -> String {
        format!("/dev/{}/{name}", self.vgname.split('/').next().unwrap_or_default())
    }

    pub fn lvcreate(&self, name: &str, origin: Option<&str>, options: &Keywords) -> Result<Tool> {
        let valued = "activate chunksize contiguous discards stripes stripesize minor persistent mirrors monitor \
            permission poolmetadatasize readahead regionsize type virtualsize zero";
        let tool =
            with_options(tool("lvcreate", self.force), options, valued, "nosync noudevsync ignoremonitoring thin")?;
        let tool = match (self.thinvolume, self.thinpool, size_option(&self.size, &self.extents)?) {
            (true, true, _) => return Err(Error::execution("Only one of thinvolume or thinpool can be set")),
            (true, _, ["-l", _]) => return Err(Error::execution("Thin volume size cannot be specified as extents")),
            (true, _, [_, size]) => tool.args(["--thin", "-n", name, "-V", size]),
            (_, is_pool, size) => tool.args([if is_pool { "--thinpool" } else { "-n" }, name]).args(size),
        };
        let source = origin.map_or(self.vgname.clone(), |origin| format!("{}/{origin}", self.vgname));
        Ok(tool.flag("-s", origin.is_some()).operands([&source]).operands(&self.pv.0))
    }

    pub fn create(&self, host: &Host, name: &str, lvcreate: Tool) -> Result<Map> {
        run(host, lvcreate)?;
        let mut report = LOGICAL.of(host, &self.path(name))?;
        report.extend(map! { "Output from lvcreate" => format!("Logical volume \"{name}\" created.") });
        Ok(report)
    }
}

pub fn number(row: &Value, column: &str) -> Result<f64> {
    let number = row.get(column).and_then(|text| text.as_str()?.parse().ok());
    number.ok_or_else(|| Error::execution(format!("lvdisplay gave no {column}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    #[test]
    fn a_relative_or_unknown_size_is_no_size() {
        assert_eq!(
            ["+1G", "-1", "1x", "G", "1b", "1.5GB"].map(sectors),
            [None, None, None, None, None, Some(3_145_728.0)]
        );
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_size_is_the_same_in_any_unit(count in 0..100_000_u64) {
            let sizes = [format!("{count}G"), format!("{}", count << 10), format!("{}kb", count << 20), format!("{}S", count << 21)];
            prop_assert_eq!(sizes.map(|size| sectors(&size)), [Some((count << 21) as f64); 4]);
        }

        #[test]
        fn only_whole_rows_are_read(name in "/dev/[a-z/_-]{1,12}") {
            let rows = PHYSICAL.parse(&format!("  \"{name}\" is a new physical volume of \"1 GiB\"\n  {name}::2:-1:0:0:-1:0:0:0:0:id\n"));
            prop_assert_eq!(rows.keys().collect::<Vec<_>>(), [&Value::from(&name)]);
            prop_assert_eq!(rows[0].get("Volume Group Name"), Some(&"".into()));
        }
    }
}
