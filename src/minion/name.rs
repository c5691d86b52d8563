//! The name that a salt-minion finds for its machine. Its sources are tried in Salt's order, since the name decides
//! which states and pillar the machine gets.

use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;

use crate::base::pattern::Regex;
use crate::host::Observer;

/// Names of no machine in particular.
const NOBODYS: &str = r"localhost|ip6-|127\.\d|0\.0\.0\.0|::1|ipv6-|fe00::|fe02::|1.0.0.*.ip6.arpa";
/// Longer than the resolver tries, so that a slow answer gives no other name than a quick one.
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn of_machine(host: &Observer) -> String {
    let nobodys = Regex::new(NOBODYS).ok();
    let is_fit = |name: &String| !name.is_empty() && nobodys.iter().all(|names| names.matches_start(name) != Ok(true));
    let nodename = host.uname().nodename;
    let in_files = || {
        let texts = ["/etc/hostname", "/etc/nodename", "/etc/hosts"].into_iter().filter_map(|file| host.peek(file));
        texts.flat_map(|text| own_names(&text)).find(is_fit)
    };
    let least_address = || {
        let addresses = host.interfaces().into_values().flat_map(|interface| interface.addresses);
        addresses.map(|(address, _)| address).filter(|address| address.is_ipv4() && !address.is_loopback()).min()
    };
    (qualified(host, &nodename).filter(is_fit))
        .or_else(|| Some(nodename.clone()).filter(is_fit))
        .or_else(|| host.canonical_name("localhost").filter(is_fit))
        .or_else(in_files)
        .or_else(|| Some(least_address()?.to_string()))
        .unwrap_or_else(|| "localhost".into())
}

fn lines(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace().collect())
}

/// The words that stand alone on a line, or on a line for a loopback address.
fn own_names(text: &str) -> Vec<String> {
    let is_own = |words: &Vec<&str>| {
        matches!(words[..], [_] | ["::1", ..]) || words.iter().take(1).any(|it| it.starts_with("127."))
    };
    lines(text).filter(is_own).flatten().map(Into::into).collect()
}

/// Python's `socket.getfqdn`: of the names of the name's first address, the first with a dot.
fn qualified(host: &Observer, name: &str) -> Option<String> {
    let names = if host.which("getent").is_some() { ask_getent(host, name) } else { ask_libc(host, name) }?;
    names.iter().find(|name| name.contains('.')).or(names.first()).cloned()
}

/// A static program cannot load NSS modules.
fn ask_getent(host: &Observer, name: &str) -> Option<Vec<String>> {
    // Without the flag, which older releases lack, a family in which the machine has no address is left out.
    let flag = Some("--no-addrconfig").filter(|flag| host.ask(&["getent", flag, "--version"], TIMEOUT).is_some());
    let words: Vec<_> = ["getent"].into_iter().chain(flag).chain(["ahosts", "--", name]).collect();
    let address = first_word(&host.ask(&words, TIMEOUT)?)?;
    let answer = host.ask(&["getent", "hosts", &address], TIMEOUT)?;
    Some(lines(&answer).next()?.into_iter().skip(1).map(Into::into).collect())
}

fn first_word(text: &str) -> Option<String> {
    text.split_whitespace().next().map(Into::into)
}

/// A host without getent has no NSS modules either: its names are in /etc/hosts, or in DNS.
fn ask_libc(host: &Observer, name: &str) -> Option<Vec<String>> {
    let address = (name, 0).to_socket_addrs().ok()?.next()?.ip();
    let hosts = host.peek("/etc/hosts").unwrap_or_default();
    let listed = lines(&hosts).find(|words| words.len() > 1 && words[0].parse() == Ok(address));
    listed
        .map(|words| words[1..].iter().map(ToString::to_string).collect())
        .or_else(|| Some(vec![name_in_dns(address)?]))
}

fn name_in_dns(address: IpAddr) -> Option<String> {
    let (peer, mut name) = (rustix::net::SocketAddrAny::from(std::net::SocketAddr::new(address, 0)), [0_u8; 1025]);
    // SAFETY: both buffers outlive the call, and each is given with its own length.
    let status = unsafe {
        let (text, room) = (name.as_mut_ptr().cast(), name.len() as _);
        libc::getnameinfo(
            peer.as_ptr().cast(),
            peer.addr_len() as _,
            text,
            room,
            std::ptr::null_mut(),
            0,
            libc::NI_NAMEREQD,
        )
    };
    Some(std::ffi::CStr::from_bytes_until_nul(&name).ok().filter(|_| status == 0)?.to_string_lossy().into_owned())
}
