//! RHEL's ifcfg files, and /etc/sysconfig/network.

use std::path::Path;

use super::bond;
use super::edit::{Edit, Family, Interface, YES_NO, check_plain, link_settings};
use crate::base::{Error, Map, Result, Value, json};
use crate::engine::OneOrMany;
use crate::host::lines::{assigned, joined, with_assignment};
use crate::host::{Observer, TextFile};
use crate::modules::options::Options;

pub const SCRIPTS: &str = "/etc/sysconfig/network-scripts";
pub const SETTINGS: &str = "/etc/sysconfig/network";

/// An ifcfg file in the making. Each step takes its options, in the order of Salt's lines.
struct Ifcfg<'a> {
    text: String,
    options: &'a mut Options,
}

impl Ifcfg<'_> {
    fn set(&mut self, key: &str, value: Option<impl AsRef<str>>) -> Result<()> {
        let Some(value) = value.as_ref().map(AsRef::as_ref).filter(|it| !it.is_empty()) else { return Ok(()) };
        let quote = match key {
            "TEAM_CONFIG" | "TEAM_PORT_CONFIG" => "'",
            "ONPARENT" | "MY_INNER_IPADDR" | "MY_OUTER_IPADDR" => check_plain(key, value).map(|()| "")?,
            _ => "\"",
        };
        if value.contains(|c: char| c.is_control() || if quote == "'" { c == '\'' } else { "\"$`\\".contains(c) }) {
            return Err(Error::execution(format!("{key} cannot be {value}, since a shell reads the file")));
        }
        self.text += &format!("{key}={quote}{value}{quote}\n");
        Ok(())
    }

    /// Each word is an option, with `?` after a boolean, and `=KEY` unless that is its name in capitals.
    fn copy(&mut self, names: &str) -> Result<()> {
        for name in names.split(' ') {
            let (name, key) = name.split_once('=').unwrap_or((name, name));
            let value = match name.strip_suffix('?') {
                Some(name) => self.options.switch(name, YES_NO)?,
                None => self.options.text(name)?,
            };
            self.set(&key.trim_end_matches('?').to_uppercase(), value)?;
        }
        Ok(())
    }

    fn default(&mut self, name: &str, value: impl Into<Value>) {
        self.options.0.entry(name.into()).or_insert(value.into());
    }

    fn list(&mut self, name: &str) -> Result<Vec<String>> {
        let items = self.options.take::<OneOrMany<String>>(name)?.map(|it| it.0).unwrap_or_default();
        Ok(items.iter().flat_map(|item| item.split_whitespace()).map(Into::into).collect())
    }

    fn identity(&mut self, host: &Observer, Interface { name, kind, .. }: &Interface) -> Result<()> {
        self.set("DEVICE", Some(name))?;
        self.copy("nickname=name")?;
        let (given, is_spoofed) = (self.options.text("hwaddr")?, self.options.0.contains_key("macaddr"));
        if given.is_some() && is_spoofed {
            return Err(Error::execution("Cannot pass both hwaddr and macaddr. Must use either hwaddr or macaddr"));
        }
        let is_physical = matches!(*kind, "eth" | "teamport" | "ib" | "alias");
        let address = match given.as_deref() {
            // With `macaddr` in force, the kernel no longer shows the card's own address.
            None | Some("auto") if is_physical && !is_spoofed => host.peek(format!("/sys/class/net/{name}/address")),
            None | Some("auto" | "none") => None,
            Some(_) => given,
        };
        self.set("HWADDR", address.as_deref().map(str::trim))?;
        self.default("userctl", false);
        self.copy("macaddr uuid userctl?")
    }

    fn kind(&mut self, kind: &str) -> Result<()> {
        let mut team = None;
        match kind {
            "slave" => {
                self.options.clone().required("master", "slave interfaces")?;
                self.options.0.extend([("slave".into(), true.into()), ("proto".into(), "none".into())]);
            }
            "teamport" => {
                let master = self.options.text("master")?;
                team = self.options.text("team_master")?.or(master);
                let why = "master or team_master is a required setting for teamport interfaces";
                team.as_ref().ok_or_else(|| Error::execution(why))?;
            }
            "vlan" => self.default("vlan", true),
            _ => {}
        }
        self.copy("master slave? vlan?")?;
        let length = self.text.len();
        if kind == "vlan" {
            self.copy("reorder_hdr vlan_id=vid phys_dev=physdev")?;
        }
        let types =
            [("eth", "Ethernet"), ("bond", "Bond"), ("bridge", "Bridge"), ("ipip", "IPIP"), ("ib", "InfiniBand")];
        let named = types.iter().find(|(own, _)| *own == kind).map(|(_, name)| *name);
        self.set("TYPE", named.or((self.text.len() > length).then_some("Vlan")))?;
        if let Some((name, option)) = match kind {
            "team" => Some(("Team", "team_config")),
            "teamport" => Some(("TeamPort", "team_port_config")),
            _ => None,
        } {
            self.set("DEVICETYPE", Some(name))?;
            let config = self.options.take::<Value>(option)?.map(|it| json::to_string(&it, &json::Style::default()));
            self.set(&option.to_uppercase(), config)?;
        }
        self.set("TEAM_MASTER", team)
    }

    fn addresses(&mut self) -> Result<()> {
        if self.options.0.contains_key("prefix") && self.options.0.contains_key("netmask") {
            return Err(Error::execution("Cannot use prefix and netmask together"));
        }
        self.copy("onparent? ipv4_failure_fatal? ipaddr ipaddr_start ipaddr_end clonenum_start netmask prefix")?;
        for (number, address) in (1..).zip(self.list("ipaddrs")?) {
            let parts = address.split_once('/').filter(|(address, _)| address.parse::<std::net::Ipv4Addr>().is_ok());
            let (address, prefix) = parts.ok_or_else(|| Error::execution("ipv4 CIDR is invalid"))?;
            self.set(&format!("IPADDR{number}"), Some(address))?;
            self.set(&format!("PREFIX{number}"), Some(prefix))?;
        }
        self.copy("gateway")?;
        let skips_check = self.options.take("arpcheck")? == Some(false);
        self.set("ARPCHECK", skips_check.then_some("no"))?;
        let (length, has_ipv6) = (self.text.len(), self.options.take::<bool>("enable_ipv6")?);
        self.set("IPV6INIT", (has_ipv6 == Some(true)).then_some("yes"))?;
        self.copy("ipv6_autoconf? dhcpv6c? ipv6addr ipv6gateway=ipv6_defaultgw")?;
        let more = self.list("ipv6addrs")?.join(" ");
        self.set("IPV6ADDR_SECONDARIES", Some(more))?;
        self.copy("ipv6_peerdns? ipv6_defroute? ipv6_peerroutes?")?;
        if has_ipv6.is_none() && self.text[length..].lines().any(|line| !line.ends_with("=\"no\"")) {
            return Err(Error::execution("The IPv6 options need enable_ipv6"));
        }
        if has_ipv6 != Some(true) {
            self.text.truncate(length);
        }
        Ok(())
    }

    fn ethtool(&mut self, name: &str) -> Result<()> {
        let (link, offload): (Vec<_>, _) =
            link_settings(self.options)?.into_iter().partition(|(key, _)| ["autoneg", "duplex", "speed"].contains(key));
        let mut words: Vec<_> = link.iter().map(|(key, value)| format!("{key} {value}")).collect();
        words.extend(self.options.text("advertise")?.map(|modes| format!("advertise {modes}")));
        if let Some(mut channels) = self.options.take::<Map>("channels")?.filter(|it| !it.is_empty()).map(Options) {
            words.push(format!("-L {name}"));
            for kind in ["rx", "tx", "other", "combined"] {
                words.extend(channels.take::<u32>(kind)?.map(|count| format!("{kind} {count}")));
            }
            channels.refuse_rest("channels")?;
        }
        words.extend(offload.iter().map(|(key, value)| format!("{key} {value}")));
        self.set("ETHTOOL_OPTS", Some(words.join(" ")))
    }
}

pub fn interface(host: &Observer, family: Family, wanted: &Interface, options: &mut Options) -> Result<Edit> {
    let Interface { name, kind, is_enabled } = *wanted;
    if !"eth bond team teamport bridge slave vlan ipip ib alias".split(' ').any(|known| known == kind) {
        return Err(Error::execution(format!("natron does not support interfaces of type {kind} on this system")));
    }
    let mut file = Ifcfg { text: String::new(), options };
    file.identity(host, wanted)?;
    file.kind(kind)?;
    let protocol = file.options.choice("proto", "none bootp dhcp")?;
    file.set("BOOTPROTO", protocol)?;
    if file.options.take("onboot")?.is_some_and(|given: bool| given != is_enabled) {
        return Err(Error::execution("'onboot' contradicts 'enabled', which decides it"));
    }
    file.set("ONBOOT", Some(YES_NO[usize::from(!is_enabled)]))?;
    file.addresses()?;
    if file.options.0.contains_key("dns") {
        file.default("peerdns", true);
    }
    file.copy("srcaddr peerdns? peerroutes? peerntp? defroute? bridge stp? delay mtu zone")?;
    for option in ["my_inner_ipaddr", "my_outer_ipaddr"].into_iter().filter(|_| kind == "ipip") {
        let address = file.options.required(option, "ipip interfaces")?;
        file.set(&option.to_uppercase(), Some(address))?;
    }
    if kind == "bond" {
        let words: Vec<_> =
            bond::settings(family, file.options)?.iter().map(|(key, it)| format!("{key}={it}")).collect();
        file.set("BONDING_OPTS", Some(words.join(" ")))?;
        // The state enslaves them.
        file.list("slaves")?;
    }
    file.ethtool(name)?;
    let domains = file.list("domain")?.join(" ");
    file.set("DOMAIN", Some(domains))?;
    file.default("nm_controlled", false);
    file.copy("nm_controlled?")?;
    for (number, server) in (1..).zip(file.list("dns")?) {
        file.set(&format!("DNS{number}"), Some(server))?;
    }
    let mut edit = Edit::replacing(host, family, vec![(format!("{SCRIPTS}/ifcfg-{name}"), file.text)])?;
    if kind == "bridge" {
        let filters = u8::from(options.take("bypassfirewall")? == Some(false));
        let tables = ["ip6", "ip", "arp"].into_iter().filter(|_| host.is_dir(Path::new("/proc/sys/net/bridge")));
        edit.sysctls = tables.map(|table| (format!("net.bridge.bridge-nf-call-{table}tables"), filters)).collect();
    }
    edit.package = match (kind, family) {
        ("team", _) => Some("teamd"),
        ("bridge", Family::RedHat { has_network_manager: false }) => Some("bridge-utils"),
        _ => None,
    };
    Ok(edit)
}

pub fn settings(host: &Observer, family: Family, options: &mut Options) -> Result<Edit> {
    let now = TextFile::open(host, SETTINGS)?.text;
    let kept = |key| assigned(&now, key).map(String::from);
    let enabled = options.switch("enabled", YES_NO)?;
    let old_quote = now.lines().find_map(|line| line.strip_prefix("NETWORKING=")?.matches(['"', '\'']).next());
    let quote = old_quote.filter(|_| enabled.is_none()).unwrap_or_default();
    let mut all = vec![("NETWORKING", enabled.or(kept("NETWORKING")))];
    for key in ["NETWORKING_IPV6", "HOSTNAME", "GATEWAY", "GATEWAYDEV", "NISDOMAIN", "NETWORKDELAY", "DEVTIMEOUT"] {
        all.push((key, options.text(&key.to_lowercase())?.or(kept(key).filter(|_| key == "HOSTNAME"))));
    }
    all.push(("NOZEROCONF", options.switch("nozeroconf", YES_NO)?));
    all.push(("IPV6INIT", options.switch("enable_ipv6", YES_NO)?));
    all.push(("IPV6_DEFAULTGW", options.text("ipv6gateway")?));
    let mut text = if options.is_set("retain_settings")? { joined(now.lines()) } else { String::new() };
    for (key, value) in all {
        let (Some(value), quote) = (value, if key.starts_with("IPV6") { "\"" } else { quote }) else { continue };
        check_plain(key, &value)?;
        if assigned(&text, key) != Some(&value) {
            text = with_assignment(&text, key, &format!("{quote}{value}{quote}"));
        }
    }
    Edit::replacing(host, family, vec![(SETTINGS.into(), text)])
}
