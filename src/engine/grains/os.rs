//! The distribution, under the names that Salt gives it. SLS trees test for these names, so its oddities are kept.

use super::{Found, Group, HostGrains};
use crate::base::Value;

pub(super) const GROUPS: &[Group] = &[
    Group {
        names: "os os_family osfullname oscodename osrelease osrelease_info osmajorrelease osfinger \
            lsb_distrib_id lsb_distrib_release lsb_distrib_codename lsb_distrib_description",
        gather: |facts, found| distribution(&Files::read(facts), found),
    },
    Group { names: "osarch", gather: architecture },
];

/// The `os` grain by the first ten letters of a name that has lost "Linux" and its spaces.
const SHORT_NAMES: &str = "alibabaclo=Alinux,almalinux=AlmaLinux,almalinuxk=AlmaLinux,alt=ALT,amazonami=Amazon,\
    antergos=Antergos,arch=Arch,archarm=Arch ARM,cloudlinux=CloudLinux,cloudserve=CloudLinux,debian=Debian,\
    enterprise=OEL,fedoraremi=Fedora,gentoobase=Gentoo,linuxmint=Mint,manjaro=Manjaro,manjarolin=Manjaro,\
    mendel=Mendel,neon=KDE neon,nilrt=NILinuxRT,oracleserv=OEL,photon=VMware Photon OS,pidora=Fedora,poky=Poky,\
    pop=Pop,pop!_os=Pop,raspbian=Raspbian,redhatente=RedHat,rocky=Rocky,scientific=ScientificLinux,sles=SUSE,\
    slesexpand=RES,univention=Univention,virtuozzo=Virtuozzo,void=Void,astra(orel=AstraLinuxCE,\
    astra(smol=AstraLinuxSE";

/// Each family's members besides itself. Any other system is a family of its own.
const FAMILIES: [(&str, &str); 5] = [
    (
        "Debian",
        "antiX,AstraLinuxCE,AstraLinuxSE,Cumulus,Deepin,Devuan,elementary,elementary OS,GCEL,IDMS,Kali,KDE neon,\
         Linaro,Mendel,Mint,OSMC,Parrot OS,Pop,Raspbian,Trisquel,TurnKey,Ubuntu,Univention",
    ),
    (
        "RedHat",
        "Alinux,AlmaLinux,ALT,AlterOS,Amazon,CentOS,CentOS Stream,Chapeau,CloudLinux,FedBerry,Fedora,GoOSe,Korora,\
         OEL,openEuler,OVS,RED OS,RES,Rocky,Sangoma,ScientificLinux,Virtuozzo,VMware Photon OS,XCP,XCP-ng,XenServer",
    ),
    (
        "Suse",
        "alfaLinux,alfaLinux Rise,openSUSE,openSUSE Leap,openSUSE Tumbleweed,SLED,SLES_SAP,SUSE,\
         SUSE Enterprise Server",
    ),
    ("Arch", "Antergos,Arch ARM,EndeavourOS,Manjaro,Manjaro ARM"),
    ("Gentoo", "Funtoo"),
];

/// The files in which a distribution describes itself; empty where there is none.
#[derive(Default)]
pub(super) struct Files {
    pub os_release: String,
    pub lsb_release: String,
    /// A file such as /etc/centos-release.
    pub banner: String,
    pub debian_version: String,
}

impl Files {
    fn read(facts: &HostGrains) -> Self {
        const NOT_BANNERS: [&str; 7] = ["os", "lsb", "oem", "system", "plesk", "iredmail", "board"];
        let is_banner = |name: &&String| {
            let stem = name.strip_suffix("-release").or(name.strip_suffix("-version"));
            stem.is_some_and(|stem| !NOT_BANNERS.contains(&stem))
        };
        let names = facts.host.list("/etc");
        let mut banners = names.iter().filter(is_banner).filter_map(|name| facts.read(&format!("/etc/{name}")));
        Self {
            os_release: facts.read("/etc/os-release").or_else(|| facts.read("/usr/lib/os-release")).unwrap_or_default(),
            lsb_release: facts.read("/etc/lsb-release").unwrap_or_default(),
            banner: banners.find(|text| !text.is_empty()).unwrap_or_default(),
            debian_version: facts.read("/etc/debian_version").unwrap_or_default(),
        }
    }

    fn field(&self, key: &str) -> Option<String> {
        assignment(&self.os_release, key)
    }

    fn field_or(&self, key: &str, default: &str) -> String {
        self.field(key).unwrap_or_else(|| default.into())
    }

    /// Salt reads these values only up to the first odd character.
    fn lsb(&self, key: &str) -> Option<String> {
        let value = assignment(&self.lsb_release, key)?;
        let plain = value.split(|c: char| !c.is_alphanumeric() && !" \t.-_".contains(c)).next()?;
        (!plain.is_empty()).then(|| plain.trim_end().into())
    }

    /// Of all the versions that are mentioned, the first with the most parts.
    fn fullest_version(&self) -> String {
        let is_debian = ["ID", "ID_LIKE"].iter().any(|key| self.field_or(key, "").split(' ').any(|id| id == "debian"));
        let mentioned = [
            self.field("VERSION_ID"),
            parse_banner(&self.banner).0,
            parse_banner(&self.field_or("PRETTY_NAME", "")).0,
            is_debian.then(|| self.debian_version.clone()),
        ];
        let versions = mentioned.into_iter().flatten().filter(|version| !version.is_empty());
        versions.rev().max_by_key(|version| version.matches('.').count()).unwrap_or_default()
    }

    /// The code name alone, such as `Maipo`.
    fn bare_codename(&self) -> String {
        let version = self.field_or("VERSION", "");
        let in_version = in_brackets(&version).or_else(|| Some(version.split_once(',')?.1.trim_start()));
        let in_version = in_version.filter(|name| !name.contains(|c: char| c.is_ascii_digit())).map(Into::into);
        let named = self.field("VERSION_CODENAME").or_else(|| self.field("UBUNTU_CODENAME"));
        named.or(in_version).or_else(|| parse_banner(&self.banner).1).unwrap_or_default()
    }
}

/// The value of the last `KEY=value` line, without its quotes and escapes.
fn assignment(text: &str, key: &str) -> Option<String> {
    let value = text.lines().rev().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix('='))?;
    let unquoted = ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
    let mut characters = unquoted.unwrap_or(value).chars().peekable();
    let mut plain = String::new();
    while let Some(c) = characters.next() {
        plain.push(characters.next_if(|next| c == '\\' && "\\$\"'`".contains(*next)).unwrap_or(c));
    }
    Some(plain)
}

fn in_brackets(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

/// The version and code name in a line such as `CentOS Linux release 7.9.2009 (Core)`.
fn parse_banner(text: &str) -> (Option<String>, Option<String>) {
    let line = text.lines().next().unwrap_or_default();
    let last_word = line.split('(').next().unwrap_or_default().split_whitespace().next_back();
    let version = last_word.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    (version.map(Into::into), version.and(in_brackets(line)).map(Into::into))
}

fn short_name(full_name: &str) -> String {
    let mut name = full_name.to_owned();
    for word in [" gnu/linux", " linux", "/linux", "-linux"] {
        if let Some(start) = name.to_ascii_lowercase().find(word) {
            name.replace_range(start..start + word.len(), "");
        }
    }
    let key: String = name.to_lowercase().chars().filter(|c| *c != ' ').take(10).collect();
    let known = SHORT_NAMES.split(',').find_map(|pair| pair.strip_prefix(&key)?.strip_prefix('='));
    known.unwrap_or(name.trim()).into()
}

/// `8.10` is `[8, 10]`; a part that is no number stays text.
pub(super) fn release_parts(release: &str) -> Vec<Value> {
    release.split('.').map(|part| part.parse::<u64>().map_or_else(|_| part.into(), Value::from)).collect()
}

pub(super) fn distribution(files: &Files, found: &mut Found) {
    let mut full_name = files.field_or("NAME", "Linux").trim().to_owned();
    let mut os = short_name(&full_name);
    let [mut lsb_id, mut lsb_release, mut lsb_codename, description] =
        ["DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME", "DISTRIB_DESCRIPTION"].map(|key| files.lsb(key));

    if lsb_id.is_none() {
        lsb_id = Some(full_name.clone());
        lsb_release = files.field("VERSION_ID").or(lsb_release);
        lsb_codename = Some(files.field_or("VERSION_CODENAME", &files.field_or("PRETTY_NAME", "Linux")));
        let cpe = files.field_or("CPE_NAME", "").replacen("cpe:2.3:", "cpe:/", 1);
        if let ["cpe", _, vendor @ ("suse" | "opensuse"), _, version, ..] = cpe.split(':').collect::<Vec<_>>()[..] {
            os = "SUSE".into();
            if full_name == "openSUSE Leap" {
                full_name = "Leap".into();
            } else if files.field_or("VERSION", "") == "Tumbleweed" {
                full_name = "Tumbleweed".into();
            }
            if vendor == "opensuse" && version != "*" {
                lsb_release = Some(version.into());
            }
        }
    }
    let long_codename = lsb_codename.clone().unwrap_or_default();
    // Their os-release has only the major version.
    if long_codename.contains("CentOS Linux 7") || long_codename.contains("CentOS Linux 8") {
        lsb_release = None;
    }
    if let Some(codename) = in_brackets(&long_codename).filter(|_| os == "Rocky" || os == "AlmaLinux") {
        lsb_codename = Some(codename.into());
    }
    let mut release = lsb_release.clone().unwrap_or_else(|| files.fullest_version()).trim().to_owned();
    let codename = lsb_codename.as_deref().map(str::trim).filter(|name| !name.is_empty() && !name.contains("Red Hat"));
    let mut codename = codename.map_or_else(|| files.bare_codename(), Into::into);
    if let (Some(product), Some(version)) =
        (files.field("SUSE_SUPPORT_PRODUCT"), files.field("SUSE_SUPPORT_PRODUCT_VERSION"))
    {
        codename = files.field_or("SUSE_PRETTY_NAME", &format!("{product} {version}"));
        release = version;
        if product == "SUSE Linux Micro" {
            full_name = "SL-Micro".into();
        }
    }

    let family = FAMILIES.iter().find(|(_, members)| members.split(',').any(|member| member == os));
    found.set("os", &os);
    found.set("os_family", family.map_or(&*os, |(family, _)| family));
    found.set("osfullname", &full_name);
    found.set("oscodename", codename);
    found.set("osrelease", &release);
    found.set_if_any("lsb_distrib_id", lsb_id);
    found.set_if_any("lsb_distrib_release", lsb_release);
    found.set_if_any("lsb_distrib_codename", lsb_codename);
    found.set_if_any("lsb_distrib_description", description);
    if !release.is_empty() {
        let parts = release_parts(&release);
        let name = if matches!(&*os, "Debian" | "Raspbian" | "AlmaLinux") { &os } else { &full_name };
        let version = if matches!(&*os, "Ubuntu" | "Pop" | "NixOS") { release } else { parts[0].to_string() };
        found.set("osfinger", format!("{name}-{version}"));
        found.set_if_any("osmajorrelease", parts[0].as_int::<u64>());
        found.set("osrelease_info", parts);
    }
}

fn architecture(facts: &HostGrains, found: &mut Found) {
    let of_packages = match facts.core_text("os_family") {
        "Debian" => facts.ask(&["dpkg", "--print-architecture"]),
        "RedHat" | "Suse" => facts.ask(&["rpm", "--eval", "%{_host_cpu}"]),
        _ => None,
    };
    found.set("osarch", of_packages.as_deref().unwrap_or(facts.core_text("cpuarch")));
}
