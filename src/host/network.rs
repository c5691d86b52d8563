//! Interfaces and host names. A static program cannot load NSS modules, so names come from /etc/hosts and then from
//! `getent`.

use std::net::IpAddr;
use std::time::Duration;

use indexmap::IndexMap;

use super::process::Command;
use super::{Host, Observer};

/// Lets the resolver give up on one name server and ask the next.
const TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Debug, Default, PartialEq)]
pub struct Interface {
    /// Each address with its netmask, in the kernel's order.
    pub addresses: Vec<(IpAddr, IpAddr)>,
    pub hardware_address: Vec<u8>,
}

/// A hardware address as `ip link` shows it: a tunnel's is an IP address.
pub fn hardware_text(bytes: &[u8]) -> Option<String> {
    let tunnel = <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
    let in_hex = || bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":");
    (!bytes.is_empty()).then(|| tunnel.map_or_else(|_| in_hex(), |address| address.to_string()))
}

/// A line of /etc/hosts, or of what `getent hosts` prints.
#[derive(Debug, PartialEq)]
struct HostLine<'a> {
    address: IpAddr,
    /// The first is the canonical one.
    names: Vec<&'a str>,
}

fn host_lines(text: &str) -> impl Iterator<Item = HostLine<'_>> {
    text.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        Some(HostLine { address: words.next()?.parse().ok()?, names: words.collect() })
    })
}

fn lines_naming<'a>(text: &'a str, name: &str) -> impl Iterator<Item = HostLine<'a>> {
    host_lines(text).filter(move |line| line.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

impl Observer {
    /// A name's canonical form, if /etc/hosts has it. This never waits for DNS.
    pub fn listed_name(&self, name: &str) -> Option<String> {
        Some(lines_naming(&self.peek("/etc/hosts")?, name).next()?.names[0].to_owned())
    }

    pub fn canonical_name(&self, name: &str) -> Option<String> {
        self.listed_name(name).or_else(|| {
            // Each line is an address and a socket type; the first also has the name.
            let answer = self.ask(&["getent", "ahosts", "--", name], TIMEOUT)?;
            Some((*host_lines(&answer).next()?.names.get(1)?).to_owned())
        })
    }

    /// A name's addresses to try: the preferred family first, and each in the order in which they were given.
    pub fn resolve(&self, name: &str, prefers_ipv6: bool) -> Vec<IpAddr> {
        let mut found = self.find_addresses(name, "ahosts", &|_| true);
        // A static program cannot load NSS modules, but a host without getent has none to load.
        if found.is_empty() && self.which("getent").is_none() {
            let peers = std::net::ToSocketAddrs::to_socket_addrs(&(name, 0));
            found.extend(peers.into_iter().flatten().map(|peer| peer.ip()));
        }
        let (preferred, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| it.is_ipv6() == prefers_ipv6);
        [preferred, others].concat()
    }

    /// A name's addresses in one family, sorted.
    pub fn addresses_of(&self, name: &str, ipv6: bool) -> Vec<IpAddr> {
        let database = if ipv6 { "ahostsv6" } else { "ahostsv4" };
        let mut found = self.find_addresses(name, database, &|address| address.to_canonical().is_ipv6() == ipv6);
        found.sort();
        found
    }

    fn find_addresses(&self, name: &str, database: &str, is_wanted: &dyn Fn(&IpAddr) -> bool) -> Vec<IpAddr> {
        let hosts = self.peek("/etc/hosts").unwrap_or_default();
        let mut found: indexmap::IndexSet<_> =
            lines_naming(&hosts, name).map(|it| it.address).filter(is_wanted).collect();
        // Alpine's getent takes `--` for a name.
        if found.is_empty() && !name.starts_with('-') {
            let answer = self.ask(&["getent", database, name], TIMEOUT).unwrap_or_default();
            found.extend(host_lines(&answer).map(|line| line.address).filter(is_wanted));
        }
        found.into_iter().collect()
    }

    /// The names that addresses resolve to, sorted. All are asked for at once; late answers are left out.
    pub fn names_of(&self, addresses: &[IpAddr]) -> Vec<String> {
        const ASK_EACH: &str = r#"getent=$1; shift; for address; do "$getent" hosts "$address" & done; wait"#;
        const MOST_QUESTIONS: usize = 256;

        let mut known = self.peek("/etc/hosts").unwrap_or_default();
        let unlisted = addresses.iter().filter(|address| host_lines(&known).all(|line| line.address != **address));
        let unlisted: Vec<_> = unlisted.take(MOST_QUESTIONS).map(|address| address.to_string().into()).collect();
        if let Some(getent) = self.which("getent").filter(|_| !unlisted.is_empty()) {
            let mut command = Command { timeout: Some(TIMEOUT), ..Command::new(["/bin/sh", "-c", ASK_EACH, "sh"]) };
            command.argv.push(getent.into());
            command.argv.extend(unlisted);
            let answers = Host::FOR_QUERIES.run(&command).map(|output| output.stdout).unwrap_or_default();
            known = format!("{known}\n{}", String::from_utf8_lossy(&answers));
        }
        let name_of = |address: &IpAddr| {
            let names = host_lines(&known).find(|line| line.address == *address)?.names;
            Some((*names.iter().find(|name| name.contains('.')).or(names.first())?).to_owned())
        };
        let mut names: Vec<_> = addresses.iter().filter_map(name_of).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The addresses that `dig` finds for a name; none if it fails.
    pub fn dig(&self, name: &str, ipv6: bool, server: Option<&str>) -> Vec<IpAddr> {
        let server = server.map(|server| format!("@{server}"));
        let mut argv = vec!["dig", "+short", "-t", if ipv6 { "AAAA" } else { "A" }, "-q", name];
        argv.extend(server.as_deref());
        let answer = self.ask(&argv, TIMEOUT * 3);
        if answer.is_none() {
            log::warn!("dig could not look up {name}");
        }
        answer.unwrap_or_default().lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// Every interface, up or down. The addresses of an alias such as `eth0:1` count for `eth0`.
    pub fn interfaces(&self) -> IndexMap<String, Interface> {
        let mut interfaces = IndexMap::<String, Interface>::new();
        let mut first = std::ptr::null_mut();
        // SAFETY: the list that libc returns is only read, and is freed once, after its last use.
        unsafe {
            if libc::getifaddrs(&mut first) != 0 {
                return interfaces;
            }
            for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
                let label = std::ffi::CStr::from_ptr(entry.ifa_name).to_string_lossy();
                let interface = interfaces.entry(label.split(':').next().unwrap_or_default().into()).or_default();
                if let Some(address) = ip_address(entry.ifa_addr) {
                    interface.addresses.push((address, ip_address(entry.ifa_netmask).unwrap_or(address)));
                }
                #[cfg(target_os = "linux")]
                if entry.ifa_addr.as_ref().is_some_and(|address| i32::from(address.sa_family) == libc::AF_PACKET) {
                    // libc leaves room for 24 bytes, though the structure declares 8.
                    let link = entry.ifa_addr.cast::<libc::sockaddr_ll>();
                    let length = usize::from((*link).sll_halen).min(24);
                    interface.hardware_address =
                        std::slice::from_raw_parts((&raw const (*link).sll_addr).cast(), length).to_vec();
                }
            }
            libc::freeifaddrs(first);
        }
        interfaces
    }
}

/// # Safety
///
/// `address` is null, or points to the whole structure that its family calls for.
unsafe fn ip_address(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: see above.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                Some(address.cast::<libc::sockaddr_in>().read_unaligned().sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some(address.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_name_of_a_line_is_the_canonical_one() {
        let hosts = "# 10.0.0.9 old web1\r\n127.0.0.1\tlocalhost\r\nweb1\n10.0.0.2 web1.example.org WEB1 # db1\n::1\n";
        let line = HostLine { address: [10, 0, 0, 2].into(), names: vec!["web1.example.org", "WEB1"] };
        assert_eq!(lines_naming(hosts, "web1").collect::<Vec<_>>(), [line]);
        assert_eq!(lines_naming(hosts, "db1").count(), 0);
    }

    #[test]
    fn loopback_is_among_the_interfaces() {
        let loopback = ([127, 0, 0, 1].into(), [255, 0, 0, 0].into());
        assert!(Observer.interfaces().values().any(|interface| interface.addresses.contains(&loopback)));
    }
}
