//! `hosts.*`: /etc/hosts, or the file that the `hosts.file` setting names.

use crate::engine::{Ctx, Entry, OneOrMany, Probe, args};
use crate::host::settings::hosts::{HostsFile, Listing};
use crate::value::{Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<ListHosts>(),
    Entry::of::<GetIp>(),
    Entry::of::<GetAlias>(),
    Entry::of::<HasPair>(),
    Entry::of::<SetHost>(),
    Entry::of::<AddHost>(),
    Entry::of::<RmHost>(),
    Entry::of::<SetComment>(),
];

args! {
    /// Return each address in the hosts file with its names.
    struct ListHosts as "hosts.list_hosts", Reads {}

    /// Return a name's first address in the hosts file, or empty text.
    struct GetIp as "hosts.get_ip", Reads {
        /// The name.
        host: String,
    }

    /// Return an address's names in the hosts file.
    struct GetAlias as "hosts.get_alias", Reads {
        /// The address.
        ip: String,
    }

    /// Tell whether the hosts file gives an address a name.
    struct HasPair as "hosts.has_pair", Reads {
        /// The address.
        ip: String,
        /// The name, or several that it must all have.
        alias: OneOrMany<String>,
    }

    /// Replace an address's names in the hosts file.
    struct SetHost as "hosts.set_host" {
        /// The address.
        ip: String,
        /// The names, between spaces. Without any, the address is removed.
        alias: String,
        /// A comment for the line.
        comment: Option<String> = None,
    }

    /// Give an address one more name in the hosts file.
    struct AddHost as "hosts.add_host" {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }

    /// Take a name from an address in the hosts file.
    struct RmHost as "hosts.rm_host" {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }

    /// Set the comment on an address's line. False if it has no line.
    struct SetComment as "hosts.set_comment" {
        /// The address.
        ip: String,
        /// The comment.
        comment: String,
    }
}

functions! {
    ListHosts(_it, cx) => read(cx)?.listings().into_iter().map(|(key, it)| (key.into(), describe(it))).collect::<Map>(),
    GetIp(it, cx) => {
        let found = read(cx)?.listings().into_iter().find(|(_, listing)| listing.names.contains(&it.host));
        found.map(|(address, _)| address).unwrap_or_default()
    },
    GetAlias(it, cx) => read(cx)?.names(&it.ip),
    HasPair(it, cx) => read(cx).map(|hosts| it.alias.0.iter().all(|name| hosts.has(&it.ip, name)))?,
    SetHost(it, cx) => edit(cx, &|hosts| {
        hosts.set(&it.ip, &it.alias, it.comment.as_deref().filter(|text| !text.is_empty())).map(|()| true)
    })?,
    AddHost(it, cx) => edit(cx, &|hosts| hosts.add(&it.ip, &it.alias).map(|()| true))?,
    RmHost(it, cx) => edit(cx, &|hosts| {
        hosts.remove(&it.ip, &it.alias);
        Ok(true)
    })?,
    SetComment(it, cx) => edit(cx, &|hosts| hosts.set_comment(&it.ip, &it.comment))?,
}

pub fn open(probe: &Probe) -> Result<HostsFile> {
    HostsFile::open(probe.host(), super::system::option(probe, "hosts.file")?.as_str().unwrap_or("/etc/hosts"))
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
