//! Which distribution's files a host has, and a change to them that is worked out before anything is written.

use std::path::Path;

use crate::base::job::Argument;
use crate::base::{Error, Result, diff};
use crate::engine::{Ctx, Probe};
use crate::host::{Follow, Host, Observer, Ownership, TextFile};
use crate::modules::common::text_grain;
use crate::modules::options::Options;

pub const ON_OFF: [&str; 2] = ["on", "off"];
pub const YES_NO: [&str; 2] = ["yes", "no"];

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Debian,
    RedHat { has_network_manager: bool },
}

#[derive(Default)]
pub struct Edit {
    /// The settings as Salt shows them, before and after.
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub files: Vec<(TextFile, String)>,
    pub mode: Option<u32>,
    /// What the new settings need.
    pub package: Option<&'static str>,
    pub sysctls: Vec<(String, u8)>,
}

impl Edit {
    /// Of files that hold nothing but these settings.
    pub fn replacing(host: &Observer, family: Family, texts: Vec<(String, String)>) -> Result<Self> {
        let mut edit = Self::default();
        for (path, text) in texts {
            let file = TextFile::open(host, path)?;
            edit.old.extend(family.shown(&file.text));
            edit.new.extend(family.shown(&text));
            edit.files.push((file, text));
        }
        Ok(edit)
    }

    pub fn changes_something(&self) -> bool {
        self.old != self.new
    }

    /// Salt puts a line break between the lines of a diff, though Debian's end in one already.
    pub fn diff(&self) -> String {
        let [old, new] = [&self.old, &self.new]
            .map(|lines| lines.iter().map(|line| line.replace('\n', "\0") + "\n").collect::<Vec<_>>());
        let [old, new] = [&old, &new].map(|lines| lines.iter().map(String::as_bytes).collect::<Vec<_>>());
        diff::unified(&old, &new, ["", ""]).trim_end_matches('\n').replace('\0', "\n")
    }

    pub fn save(&self, cx: &Ctx) -> Result<()> {
        let host = cx.host();
        if let Some(package) = self.package
            && !cx.call("pkg.version", vec![Argument::positional(package)])?.is_truthy()
        {
            cx.call("pkg.install", vec![Argument::positional(package)])?;
        }
        for (file, text) in self.files.iter().filter(|(file, text)| !file.exists || file.text != *text) {
            if let Some(folder) = file.path.parent().filter(|folder| !host.is_dir(folder)) {
                let (path, folder) = (file.path.display(), folder.display());
                return Err(Error::execution(format!("{path} cannot be written. {folder} does not exist")));
            }
            file.save(host, text)?;
            if self.mode.is_some() {
                host.set_ownership(&file.path, Follow::Trusted, Ownership { uid: None, gid: None, mode: self.mode })?;
            }
        }
        for (name, value) in &self.sysctls {
            cx.call("sysctl.persist", vec![Argument::positional(name), Argument::positional(value.to_string())])?;
        }
        Ok(())
    }

    /// For settings that could not be put into force. Left in place, they would pass for working in the next run.
    pub fn restore(&self, host: &Host) -> Result<()> {
        self.files.iter().try_for_each(|(file, _)| match file.exists {
            true => TextFile::open(host, &file.path)?.save(host, &file.text),
            false => host.remove(&file.path).map(drop),
        })
    }
}

impl Family {
    pub fn of(probe: &Probe) -> Result<Self> {
        let refused = |what: &str| Err(Error::unsupported(format!("natron cannot configure the network {what}")));
        match text_grain(probe, "os_family")?.as_str() {
            "Debian" if probe.host().which("netplan").is_some() && probe.host().is_dir(Path::new("/etc/netplan")) => {
                refused("through netplan")
            }
            "Debian" => Ok(Self::Debian),
            "RedHat" => match text_grain(probe, "osmajorrelease")?.parse().unwrap_or(0) {
                // RHEL 10 and Fedora 41 no longer read ifcfg files. Amazon Linux counts in years.
                10..=17 | 41.. => refused("of this release, which reads no ifcfg files"),
                release => Ok(Self::RedHat { has_network_manager: release >= 8 }),
            },
            other => refused(&format!("of the {other} family")),
        }
    }

    /// A file's lines, as Salt returns them.
    pub fn shown(self, text: &str) -> Vec<String> {
        if self == Self::Debian {
            return text.split_inclusive('\n').map(Into::into).collect();
        }
        let blank = text.lines().position(str::is_empty);
        text.lines().enumerate().filter(|(at, _)| Some(*at) != blank).map(|(_, line)| line.into()).collect()
    }

    pub fn read(self, host: &Observer, paths: &[String]) -> Result<Vec<String>> {
        Ok(Edit::replacing(host, self, paths.iter().map(|path| (path.clone(), String::new())).collect())?.old)
    }

    pub fn service(self) -> &'static str {
        match self {
            Self::Debian => "networking",
            Self::RedHat { has_network_manager: true } => "NetworkManager",
            Self::RedHat { .. } => "network",
        }
    }
}

pub struct Interface<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub is_enabled: bool,
}

/// It becomes part of file names and of scripts.
pub fn check_name(name: &str) -> Result<()> {
    if name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "._-:@+".contains(c)) {
        return Ok(());
    }
    Err(Error::execution(format!("'{name}' is not the name of an interface")))
}

/// For a file that a shell reads.
pub fn check_plain(name: &str, text: &str) -> Result<()> {
    if text.chars().all(|c| c.is_alphanumeric() || "._-:/".contains(c)) {
        return Ok(());
    }
    Err(Error::execution(format!("'{name}' must be one plain word, not '{text}'")))
}

/// ethtool's settings, in Salt's order.
pub fn link_settings(options: &mut Options) -> Result<Vec<(&'static str, String)>> {
    let mut all = vec![
        ("autoneg", options.switch("autoneg", ON_OFF)?),
        ("duplex", options.choice("duplex", "full half")?),
        ("speed", options.take::<u32>("speed")?.map(|speed| speed.to_string())),
    ];
    for name in ["rx", "tx", "sg", "tso", "ufo", "gso", "gro", "lro"] {
        all.push((name, options.switch(name, ON_OFF)?));
    }
    Ok(all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}
