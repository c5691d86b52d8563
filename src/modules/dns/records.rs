//! `dig.*` and `dnsutil.*`: records other than addresses.

use std::net::IpAddr;

use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, functions};
use crate::host::Tool;

functions! {
    struct Server {
        /// The server to ask instead of the usual ones.
        nameserver: Option<String> = None,
    }

    struct Question {
        /// The name.
        host: String,
        server: Server,
    }

    /// Return the name that a name is an alias of, or empty text.
    struct Cname as "dig.CNAME" | "dig.cname", Reads => cname { question: Question }

    /// List a name's TXT records.
    struct Txt as "dig.TXT", Reads => txt { question: Question }

    /// List the names of an address.
    struct Ptr as "dig.PTR" | "dig.ptr", Reads => ptr {
        /// The address.
        host: String,
        server: Server,
    }

    /// List a domain's name servers.
    struct Ns as "dig.NS" | "dig.ns" | "dnsutil.NS", Reads => ns {
        /// The domain.
        domain: String,
        /// Their addresses, and not their names.
        resolve: bool = true,
        server: Server,
    }

    /// List a domain's mail servers, each after its preference.
    struct Mx as "dig.MX" | "dig.mx" | "dnsutil.MX", Reads => mx {
        /// The domain.
        domain: String,
        /// Their addresses, and not their names.
        resolve: bool = false,
        server: Server,
    }

    /// List the networks that a domain's SPF record allows.
    struct Spf as "dig.SPF" | "dig.spf" | "dnsutil.SPF", Reads => spf {
        /// The domain.
        domain: String,
        /// The type of record. After `SPF`, `TXT` is tried.
        record: String = "SPF",
        server: Server,
    }

    /// Return whether text is an IP address or network.
    struct CheckIp as "dig.check_ip", Reads => check_ip {
        /// The text.
        addr: Value,
    }

    /// Return whether text is an IP address or network.
    struct CheckAddress as "dnsutil.check_ip", Reads => check_address {
        /// The text.
        ip_addr: Value,
    }
}

impl Server {
    /// The lines of the answer. A server that does not answer is an error.
    fn ask(&self, cx: &Ctx, kind: &str, name: &str) -> Result<Vec<String>> {
        let question = if kind == "PTR" { vec!["-x", name] } else { vec!["-t", kind, "-q", name] };
        let dig =
            Tool::new("dig").args(["+short"]).args(question).args(self.nameserver.as_ref().map(|it| format!("@{it}")));
        Ok(cx.host().query(dig)?.checked()?.lines().filter(|line| !line.starts_with(';')).map(Into::into).collect())
    }

    fn addresses(&self, cx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(self.ask(cx, "A", name)?.into_iter().filter(|line| is_network(line)).collect())
    }

    /// `path` has the domains that led here.
    fn allowed(&self, cx: &Ctx, kind: &str, domain: &str, path: &[&str]) -> Result<Vec<String>> {
        if path.contains(&domain) || path.len() > 10 {
            return Err(Error::execution(format!("The SPF records that lead to {domain} never end")));
        }
        let records = self.ask(cx, kind, domain)?;
        // A long record comes as several strings, which may part within a word.
        let mut records = records.iter().map(|record| record.replace("\" \"", "").replace('"', ""));
        let Some(record) = records.find(|record| record.starts_with("v=spf1 ")) else {
            return if kind == "SPF" { self.allowed(cx, "TXT", domain, path) } else { Ok(Vec::new()) };
        };
        let mut networks = Vec::new();
        for term in record.split_whitespace() {
            match term.trim_start_matches(['+', '~']).split_once([':', '=']) {
                Some(("ip4" | "ip6", network)) if is_network(network) => networks.push(network.into()),
                Some(("include" | "redirect", other)) => {
                    networks.extend(self.allowed(cx, "SPF", other, &[path, &[domain]].concat())?);
                }
                _ => {}
            }
        }
        Ok(networks)
    }
}

fn is_network(text: &str) -> bool {
    let (address, bits) = text.split_once('/').unwrap_or((text, "32"));
    let lengths = |address: IpAddr| if address.is_ipv4() { 1..=32 } else { 8..=128 };
    address.parse().is_ok_and(|address| bits.parse::<u8>().is_ok_and(|bits| lengths(address).contains(&bits)))
}

fn cname(Cname { question }: Cname, cx: &Ctx) -> Result<String> {
    Ok(question.server.ask(cx, "CNAME", &question.host)?.join("\n"))
}

fn txt(Txt { question }: Txt, cx: &Ctx) -> Result<Vec<String>> {
    question.server.ask(cx, "TXT", &question.host)
}

fn ptr(args: Ptr, cx: &Ctx) -> Result<Vec<String>> {
    args.server.ask(cx, "PTR", &args.host)
}

fn ns(args: Ns, cx: &Ctx) -> Result<Vec<String>> {
    let names = args.server.ask(cx, "NS", &args.domain)?;
    if !args.resolve {
        return Ok(names);
    }
    Ok(names.iter().map(|name| args.server.addresses(cx, name)).collect::<Result<Vec<_>>>()?.concat())
}

fn mx(args: Mx, cx: &Ctx) -> Result<Vec<Vec<String>>> {
    let record = |(preference, name): (&str, &str)| {
        let server = if args.resolve { args.server.addresses(cx, name)?.into_iter().next() } else { Some(name.into()) };
        Ok(vec![preference.into(), server.ok_or_else(|| Error::execution(format!("{name} has no address")))?])
    };
    args.server.ask(cx, "MX", &args.domain)?.iter().filter_map(|line| line.split_once(' ')).map(record).collect()
}

fn spf(args: Spf, cx: &Ctx) -> Result<Vec<String>> {
    args.server.allowed(cx, &args.record, &args.domain, &[])
}

fn check_ip(args: CheckIp, _: &Ctx) -> Result<bool> {
    Ok(args.addr.as_str().is_some_and(is_network))
}

fn check_address(args: CheckAddress, cx: &Ctx) -> Result<bool> {
    check_ip(CheckIp { addr: args.ip_addr }, cx)
}
