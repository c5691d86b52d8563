//! The `scan` roster: the addresses in the target on which a port is open.

use std::io::ErrorKind as Io;
use std::net::{IpAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indexmap::IndexMap;
use ipnet::IpNet;

use super::Entry;
use crate::base::config::Settings;
use crate::base::{Context, Error, Result};

const MAX_ADDRESSES: usize = 65_536;
const AT_ONCE: usize = 256;
/// Salt's 10 ms would pass over hosts that are only far away.
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Scan {
    ports: Vec<u16>,
    timeout: Duration,
}

impl Scan {
    pub fn read(settings: &Settings) -> Result<Self> {
        let mut ports = Vec::new();
        if let Some(setting) = settings.get("ssh_scan_ports") {
            for word in setting.list()?.iter().flat_map(|item| item.split(',')) {
                let port = word.trim().parse().ok().filter(|port| *port != 0);
                ports.push(port.ok_or_else(|| setting.expected("ports from 1 to 65535, with commas between"))?);
            }
        }
        let timeout = settings.seconds("ssh_scan_timeout")?.filter(|time| !time.is_zero()).unwrap_or(TIMEOUT);
        Ok(Self { ports: if ports.is_empty() { vec![22] } else { ports }, timeout })
    }

    /// An address that is named by itself is kept even if it is silent, so that it fails.
    pub(super) fn entries(&self, words: &[&str]) -> Result<Vec<Entry>> {
        let (addresses, next) = (addresses(words)?, AtomicUsize::new(0));
        let work = || {
            let mut found = Vec::new();
            while let Some((&address, &is_named)) = addresses.get_index(next.fetch_add(1, Ordering::Relaxed)) {
                let port = self.open_port(address)?.or(is_named.then_some(self.ports[0]));
                found.extend(port.map(|port| (address, port)));
            }
            Ok(found)
        };
        let found: Result<Vec<_>> = std::thread::scope(|scope| {
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).context(|| "cannot start threads");
            let threads = (0..addresses.len().min(AT_ONCE)).map(start).collect::<Result<Vec<_>>>()?;
            threads.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        let mut found = found?.concat();
        found.sort_unstable();
        let entry = |(address, port): (IpAddr, u16)| {
            Entry::of_values(
                &address.to_string(),
                [("host", address.to_string().into()), ("port", port.into())],
                "scan",
            )
        };
        Ok(found.into_iter().map(entry).collect())
    }

    /// The last one, as in Salt. A fault on this side says nothing about the host, so it is an error.
    fn open_port(&self, address: IpAddr) -> Result<Option<u16>> {
        const CLOSED: [Io; 6] = [
            Io::ConnectionRefused,
            Io::ConnectionReset,
            Io::TimedOut,
            Io::HostUnreachable,
            Io::NetworkUnreachable,
            Io::PermissionDenied,
        ];
        for &port in self.ports.iter().rev() {
            match TcpStream::connect_timeout(&(address, port).into(), self.timeout) {
                Err(cause) if CLOSED.contains(&cause.kind()) => {}
                other => return other.map(|_| Some(port)).context(|| format!("cannot scan {address}")),
            }
        }
        Ok(None)
    }
}

pub fn is_scannable(word: &str) -> bool {
    word.parse::<IpAddr>().is_ok() || word.parse::<IpNet>().is_ok()
}

/// Each with whether it was named by itself.
fn addresses(words: &[&str]) -> Result<IndexMap<IpAddr, bool>> {
    let mut addresses = IndexMap::new();
    for network in words.iter().filter_map(|word| word.parse::<IpNet>().ok()) {
        if network != network.trunc() {
            let cure = format!("write {} for the network, or {} for one host", network.trunc(), network.addr());
            return Err(Error::usage(format!("{network} is not the start of its network")).hint(cure));
        }
        addresses.extend(network.hosts().take(MAX_ADDRESSES + 1).map(|address| (address, false)));
        if addresses.len() > MAX_ADDRESSES {
            return Err(Error::usage(format!("a scan takes at most {MAX_ADDRESSES} addresses")).hint("name fewer"));
        }
    }
    addresses.extend(words.iter().filter_map(|word| Some((word.parse::<IpAddr>().ok()?, true))));
    Ok(addresses)
}
