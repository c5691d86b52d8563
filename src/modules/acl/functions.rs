//! `acl.*`: POSIX access control lists.

use super::system::{Class, Listing, Rights, Subject};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, Rest, functions};

functions! {
    /// Return the version of getfacl.
    struct Version as "acl.version", Reads => version {}

    /// Return the access control lists of files.
    struct Getfacl as "acl.getfacl", Reads => getfacl {
        files: Files,
    }

    /// Remove all added entries from files.
    struct Wipefacls as "acl.wipefacls" => wipefacls {
        files: Files,
    }

    /// Add or change an entry on files.
    struct Modfacl as "acl.modfacl" => modfacl {
        /// `user`, `group`, `mask` or `other`; after `default:` for what new files in a directory get.
        acl_type: String,
        /// The user or group.
        acl_name: String = "",
        /// Letters of `rwxX-`.
        perms: String = "",
        files: Files,
    }

    /// Remove an entry from files.
    struct Delfacl as "acl.delfacl" => delfacl {
        /// `user` or `group`, perhaps after `default:`.
        acl_type: String,
        /// The user or group.
        acl_name: String = "",
        files: Files,
    }

    struct Files {
        /// The files.
        paths: Rest<String>,
        /// Include all that is in directories.
        recursive: bool = false,
        _raise_err: Ignored = false,
    }
}

fn version(_: Version, cx: &Ctx) -> Result<Option<String>> {
    crate::modules::common::version(cx, "getfacl")
}

fn getfacl(args: Getfacl, cx: &Ctx) -> Result<Map> {
    let listings = args.files.subject().read(cx.host(), false)?;
    Ok(listings.iter().map(|listing| (listing.said("file").into(), describe(listing).into())).collect::<Map>())
}

fn wipefacls(args: Wipefacls, cx: &Ctx) -> Result<bool> {
    args.files.subject().wipe(cx.host()).map(|()| true)
}

fn modfacl(args: Modfacl, cx: &Ctx) -> Result<bool> {
    let (class, rights) = (Class::parse(&args.acl_type)?, Rights::parse(&args.perms)?);
    args.files.subject().grant(cx.host(), class, &[args.acl_name], &rights, false).map(|()| true)
}

fn delfacl(args: Delfacl, cx: &Ctx) -> Result<bool> {
    args.files.subject().revoke(cx.host(), Class::parse(&args.acl_type)?, &[args.acl_name]).map(|()| true)
}

impl Files {
    fn subject(&self) -> Subject<'_> {
        Subject { paths: &self.paths.0, recursive: self.recursive }
    }
}

fn describe(listing: &Listing) -> Map {
    let heading: Map = listing.heading.iter().map(|(key, value)| (key.into(), value.into())).collect();
    let (mut all, mut defaults) = (map! { "comment" => heading }, Map::new());
    let flags = ["suid", "sgid", "sticky"].into_iter().zip(listing.said("flags").chars());
    all.extend(flags.filter(|(_, flag)| *flag != '-').map(|(name, _)| (name.into(), true.into())));
    for entry in &listing.entries {
        let kind = entry.class.kind;
        let name =
            if entry.name.is_empty() { listing.said(if kind == "user" { "owner" } else { kind }) } else { &entry.name };
        let [read, write, execute] = [4, 2, 1].map(|bit| entry.rights & bit != 0);
        let permissions = map! { "read" => read, "write" => write, "execute" => execute };
        let described = map! { name => map! { "permissions" => permissions, "octal" => u32::from(entry.rights) } };
        let group = if entry.class.is_default { &mut defaults } else { &mut all };
        if let Value::List(entries) = group.entry(kind.into()).or_insert(Value::List(Vec::new())) {
            entries.push(described.into());
        }
    }
    all.extend((!defaults.is_empty()).then(|| ("defaults".into(), defaults.into())));
    all
}
