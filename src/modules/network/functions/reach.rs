//! `network.*`: open sockets, and reaching other hosts.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::base::{Context, Error, Map, Result, Value, map};
use crate::engine::{Ctx, Seconds, functions};
use crate::host::{Host, Observer, Tool};
use crate::modules::common::named;
use crate::modules::network::system::sockets::Socket;

functions! {
    /// List the TCP and UDP sockets, as `netstat -tulpnea` does.
    struct Netstat as "network.netstat", Reads => network_netstat {}

    /// Return the established TCP connections, numbered from 0.
    struct ActiveTcp as "network.active_tcp", Reads => active_tcp {}

    /// Try to connect to a port, and return `result` and `comment`.
    struct Connect as "network.connect", Reads => connect {
        /// A name or an address.
        host: String,
        /// The port.
        port: Option<u32> = None,
        /// `tcp`, or `udp`, which needs an answer.
        proto: String = "tcp",
        /// How long to wait.
        timeout: Seconds = 5,
        /// Use only `ipv4` or `ipv6`.
        family: Option<String> = None,
    }

    /// Send four pings, and return what `ping` prints.
    struct Ping as "network.ping", Reads => ping {
        /// A name or an address.
        host: String,
        /// How many seconds to wait for an answer.
        timeout: Value = false,
        /// Return only whether there was one.
        return_boolean: bool = false,
    }

    /// Send the datagram that wakes a machine up.
    struct Wol as "network.wol" => wol {
        /// Its hardware address.
        mac: String,
        /// The address to send it to.
        bcast: String = "255.255.255.255",
        /// The port.
        destport: u32 = 9,
    }
}

fn network_netstat(_: Netstat, cx: &Ctx) -> Result<Vec<Map>> {
    netstat(cx.host())
}

fn active_tcp(_: ActiveTcp, cx: &Ctx) -> Result<Map> {
    let is_active = |socket: &Socket| socket.protocol.starts_with("tcp") && socket.state == "ESTABLISHED";
    let describe = |(number, Socket { local, remote, .. }): (usize, Socket)| {
        let ends = [local, remote].map(|end| [Value::from(end.ip().to_string()), end.port().into()]);
        (number.into(), named("local_addr local_port remote_addr remote_port", ends.concat()).into())
    };
    Ok(cx.host().sockets().into_iter().filter(is_active).enumerate().map(describe).collect::<Map>())
}

fn connect(args: Connect, cx: &Ctx) -> Result<Map> {
    let outcome = args.attempt(cx.host());
    Ok(map! { "result" => outcome.is_ok(), "comment" => outcome.unwrap_or_else(|error| error.to_string()) })
}

fn ping(args: Ping, cx: &Ctx) -> Result<Value> {
    let timeout = args.timeout.is_truthy().then(|| args.timeout.to_string());
    let reply = cx
        .host()
        .query(Tool::new("ping").option("-W", timeout).args(["-c", "4"]).operands([plain_host(&args.host)?]))?;
    if cx.is_called_directly() && !reply.succeeded() {
        cx.set_retcode(1);
    }
    Ok(if args.return_boolean {
        Value::from(reply.succeeded())
    } else {
        (reply.stdout + &reply.stderr).trim_end().into()
    })
}

fn wol(args: Wol, cx: &Ctx) -> Result<bool> {
    let digits: String = args.mac.chars().filter(|c| !":-.".contains(*c)).collect();
    let mac = hex::decode(digits).ok().filter(|octets| octets.len() == 6);
    let mac = mac.ok_or_else(|| Error::invocation("Invalid MAC address").hint("write it like 08:00:27:13:69:77"))?;
    let address = resolve(cx.host(), &args.bcast, Some(false));
    let address = address.ok_or_else(|| Error::execution(format!("Unable to resolve host {}", args.bcast)))?;
    let peer = SocketAddr::new(address, port_number(args.destport)?);
    cx.host()
        .broadcast(peer, &[vec![0xff; 6], mac.repeat(16)].concat())
        .context(|| format!("cannot send to {peer}"))?;
    Ok(true)
}

/// Salt drops other characters, and so speaks to another host.
fn plain_host(host: &str) -> Result<&str> {
    if host.starts_with('-')
        || host.is_empty()
        || !host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:%".contains(c))
    {
        return Err(Error::invocation(format!("'{host}' is neither a host's name nor an address")));
    }
    Ok(host)
}

fn port_number(port: u32) -> Result<u16> {
    port.try_into().map_err(|_| Error::invocation(format!("{port} is not the number of a port")))
}

fn resolve(host: &Host, name: &str, ipv6: Option<bool>) -> Option<IpAddr> {
    let name = plain_host(name).ok()?;
    let found = name.parse().map_or_else(|_| host.resolve(name, ipv6 == Some(true)), |address| vec![address]);
    found.into_iter().find(|address| ipv6.is_none_or(|ipv6| address.is_ipv6() == ipv6))
}

impl Connect {
    /// Either way, the comment.
    fn attempt(&self, host: &Host) -> Result<String> {
        let lacking = |argument| Error::execution(format!("Required argument, {argument}, is missing."));
        let name = Some(&self.host).filter(|name| !name.is_empty()).ok_or_else(|| lacking("host"))?;
        let port = port_number(self.port.filter(|port| *port != 0).ok_or_else(|| lacking("port"))?)?;
        let protocol = if self.proto == "udp" { "udp" } else { "tcp" };
        let ipv6 = self.family.as_deref().filter(|family| ["ipv4", "ipv6"].contains(family)).map(|it| it == "ipv6");
        let unknown = || Error::execution(format!("Unable to resolve host {name} on {protocol} port {port}"));
        let peer = SocketAddr::new(resolve(host, name, ipv6).ok_or_else(unknown)?, port);
        let time_limit = self.timeout.0.max(Duration::from_millis(1));
        let place = format!("{name} ({}) on {protocol} port {port}", peer.ip());
        match if protocol == "udp" { host.try_udp(peer, time_limit) } else { host.try_tcp(peer, time_limit) } {
            Ok(()) => Ok(format!("Successfully connected to {place}")),
            Err(_) => Err(Error::execution(format!("Unable to connect to {place}"))),
        }
    }
}

fn netstat(host: &Observer) -> Result<Vec<Map>> {
    let mut holders = HashMap::new();
    for task in host.tasks()? {
        for (_, target) in task.descriptors() {
            if let Some(inode) = target.to_str().and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']')) {
                holders.entry(inode.to_owned()).or_insert_with(|| format!("{}/{}", task.pid, task.name()));
            }
        }
    }
    let end = |end: SocketAddr| match end.port() {
        0 => format!("{}:*", end.ip()),
        port => format!("{}:{port}", end.ip()),
    };
    let describe = |socket: Socket| {
        let inode = socket.inode.to_string();
        let mut entry = map! {
            "proto" => socket.protocol,
            "recv-q" => socket.unread.to_string(),
            "send-q" => socket.unsent.to_string(),
            "local-address" => end(socket.local),
            "remote-address" => end(socket.remote),
            "state" => socket.state,
            "user" => socket.uid.to_string(),
            "inode" => &inode,
            "program" => holders.get(&inode).map_or("-", String::as_str),
        };
        if socket.protocol.starts_with("udp") {
            entry.shift_remove("state");
        }
        entry
    };
    Ok(host.sockets().into_iter().map(describe).collect())
}
