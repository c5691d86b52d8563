//! Where the master listens: a pair of ports for `transport`, and one for each entry of `transport_opts`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::base::Result;
use crate::base::config::{Setting, Settings};
use crate::transport::sockets::{Protocol, tls};

/// What an entry of `transport_opts` may set.
const KEYS: [&str; 5] = ["interface", "ipv6", "publish_port", "ret_port", "ssl"];

pub struct Endpoint {
    pub protocol: Protocol,
    pub interface: IpAddr,
    pub publish_port: u16,
    pub request_port: u16,
    pub tls: Option<tls::Server>,
}

impl Endpoint {
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let mut transports = Vec::new();
        for entry in settings.get("transport_opts").map_or(Ok(Vec::new()), Setting::entries)? {
            let protocol = Protocol::from_name(&entry.key).ok_or_else(|| entry.fault("is not zeromq or tcp"))?;
            transports.push((protocol, entry.entries()?));
        }
        let usual = Protocol::read(settings)?;
        if transports.iter().all(|(protocol, _)| *protocol != usual) {
            transports.insert(0, (usual, Vec::new()));
        }
        let has_tcp = transports.iter().any(|(protocol, _)| *protocol == Protocol::Tcp);
        if let Some(ssl) = settings.get("ssl").filter(|ssl| tls::is_on(ssl) && !has_tcp) {
            return Err(tls::needs_tcp(ssl));
        }
        transports.iter().map(|(protocol, own)| Self::read(*protocol, own, settings)).collect()
    }

    fn read(protocol: Protocol, own: &[Setting], settings: &Settings) -> Result<Self> {
        for setting in own {
            // Salt needs `tcp_master_*` for sockets between its own processes.
            if !KEYS.contains(&&*setting.key) && !setting.key.starts_with("tcp_master_") {
                return Err(setting.fault("cannot differ between transports"));
            } else if setting.key == "ssl" && tls::is_on(setting) && protocol != Protocol::Tcp {
                return Err(tls::needs_tcp(setting));
            }
        }
        let get = |key: &str| own.iter().find(|setting| setting.key == key).or(settings.get(key));
        let port = |key, usual| get(key).map_or(Ok(None), Setting::number).map(|port| port.unwrap_or(usual));
        let address = |text: &str| text.trim_matches(['[', ']']).parse().ok();
        let interface = get("interface").map_or(Ok(None), |setting| setting.parsed("an IP address", address))?;
        let has_ipv6 = get("ipv6").map_or(Ok(None), Setting::flag)? == Some(true);
        let everywhere = if has_ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        let ssl = get("ssl").filter(|ssl| tls::is_on(ssl) && protocol == Protocol::Tcp);
        Ok(Self {
            protocol,
            interface: interface.unwrap_or(everywhere),
            publish_port: port("publish_port", 4505)?,
            request_port: port("ret_port", 4506)?,
            tls: ssl.map(tls::Server::read).transpose()?,
        })
    }
}
