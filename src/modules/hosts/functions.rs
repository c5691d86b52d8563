//! `hosts.*`: /etc/hosts, or the file that the `hosts.file` setting names.

use super::system::{HostsFile, Listing};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, Probe, functions};
use crate::modules::common::option;

functions! {
    /// Return each address in the hosts file with its names.
    struct ListHosts as "hosts.list_hosts", Reads => list_hosts {}

    /// Return a name's first address in the hosts file, or empty text.
    struct GetIp as "hosts.get_ip", Reads => get_ip {
        /// The name.
        host: String,
    }

    /// Return an address's names in the hosts file.
    struct GetAlias as "hosts.get_alias", Reads => get_alias {
        /// The address.
        ip: String,
    }

    /// Tell whether the hosts file gives an address a name.
    struct HasPair as "hosts.has_pair", Reads => has_pair {
        /// The address.
        ip: String,
        /// The name, or several that it must all have.
        alias: OneOrMany<String>,
    }

    /// Replace an address's names in the hosts file.
    struct SetHost as "hosts.set_host" => set_host {
        /// The address.
        ip: String,
        /// The names, between spaces. Without any, the address is removed.
        alias: String,
        /// A comment for the line.
        comment: Option<String> = None,
    }

    /// Give an address one more name in the hosts file.
    struct AddHost as "hosts.add_host" => add_host {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }

    /// Take a name from an address in the hosts file.
    struct RmHost as "hosts.rm_host" => rm_host {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }

    /// Set the comment on an address's line. False if it has no line.
    struct SetComment as "hosts.set_comment" => set_comment {
        /// The address.
        ip: String,
        /// The comment.
        comment: String,
    }
}

fn list_hosts(_: ListHosts, cx: &Ctx) -> Result<Map> {
    Ok(read(cx)?.listings().into_iter().map(|(key, it)| (key.into(), describe(it))).collect::<Map>())
}

fn get_ip(args: GetIp, cx: &Ctx) -> Result<String> {
    let found = read(cx)?.listings().into_iter().find(|(_, listing)| listing.names.contains(&args.host));
    Ok(found.map(|(address, _)| address).unwrap_or_default())
}

fn get_alias(args: GetAlias, cx: &Ctx) -> Result<Vec<String>> {
    Ok(read(cx)?.names(&args.ip))
}

fn has_pair(args: HasPair, cx: &Ctx) -> Result<bool> {
    read(cx).map(|hosts| args.alias.0.iter().all(|name| hosts.has(&args.ip, name)))
}

fn set_host(args: SetHost, cx: &Ctx) -> Result<bool> {
    edit(cx, &|hosts| {
        hosts.set(&args.ip, &args.alias, args.comment.as_deref().filter(|text| !text.is_empty())).map(|()| true)
    })
}

fn add_host(args: AddHost, cx: &Ctx) -> Result<bool> {
    edit(cx, &|hosts| hosts.add(&args.ip, &args.alias).map(|()| true))
}

fn rm_host(args: RmHost, cx: &Ctx) -> Result<bool> {
    edit(cx, &|hosts| {
        hosts.remove(&args.ip, &args.alias);
        Ok(true)
    })
}

fn set_comment(args: SetComment, cx: &Ctx) -> Result<bool> {
    edit(cx, &|hosts| hosts.set_comment(&args.ip, &args.comment))
}

pub fn open(probe: &Probe) -> Result<HostsFile> {
    HostsFile::open(probe.host(), option(probe, "hosts.file")?.as_str().unwrap_or("/etc/hosts"))
}

fn read(cx: &Ctx) -> Result<HostsFile> {
    open(&Probe::new(cx))
}

fn edit(cx: &Ctx, change: &dyn Fn(&mut HostsFile) -> Result<bool>) -> Result<bool> {
    let mut hosts = read(cx)?;
    let answer = change(&mut hosts)?;
    hosts.save(cx.host()).map(|()| answer)
}

fn describe(Listing { names, comment, is_comment, .. }: Listing) -> Value {
    match comment {
        Some(line) if is_comment => vec![line].into(),
        Some(comment) => map! { "aliases" => names, "comment" => comment }.into(),
        None => map! { "aliases" => names }.into(),
    }
}
