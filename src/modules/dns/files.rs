//! `dnsutil.*`: hosts files, zone files and serial numbers.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::zone;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result};
use crate::engine::{Ctx, functions};
use crate::host::TextFile;
use crate::host::lines::{joined, one_word};
use crate::modules::common::{Given, Names};

functions! {
    struct Hosts {
        /// The file.
        hostsfile: PathBuf = "/etc/hosts",
    }

    /// Return the names that a hosts file has for each address.
    struct ParseHosts as "dnsutil.parse_hosts", Reads => parse_hosts {
        file: Hosts,
        /// Text to read in place of the file.
        hosts: Given<String> = None,
    }

    /// Add a line to a hosts file, with those of the names that the address lacks.
    struct Append as "dnsutil.hosts_append" => append {
        file: Hosts,
        /// The address.
        ip_addr: String,
        /// The names.
        entries: Names,
    }

    /// Remove names from a hosts file.
    struct Remove as "dnsutil.hosts_remove" => remove {
        file: Hosts,
        /// The names.
        entries: Names,
    }

    /// Return a zone's records.
    struct ParseZone as "dnsutil.parse_zone", Reads => parse_zone {
        /// The zone's file.
        zonefile: Given<PathBuf> = None,
        /// Or its text.
        zone: Given<String> = None,
    }

    /// Return a zone's serial number, which is kept in a grain.
    struct Serial as "dnsutil.serial" => serial {
        /// The zone.
        zone: String = "",
        /// Raise it first.
        update: bool = false,
    }
}

fn open(cx: &Ctx, path: &Path) -> Result<TextFile> {
    let file = Some(TextFile::open(cx.host(), path)?).filter(|file| file.exists);
    file.ok_or_else(|| Error::execution(format!("File not found: {}", path.display())))
}

/// A line's words, and its comment.
fn fields(line: &str) -> (Vec<&str>, &str) {
    let (words, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
    (words.split_whitespace().collect(), comment)
}

fn names(text: &str) -> IndexMap<&str, Vec<&str>> {
    let mut all = IndexMap::<_, Vec<_>>::new();
    for line in text.lines() {
        if let [address, names @ ..] = &fields(line).0[..] {
            all.entry(*address).or_default().extend(names);
        }
    }
    all
}

fn parse_hosts(args: ParseHosts, cx: &Ctx) -> Result<Map> {
    let text = args.hosts.0.map_or_else(|| open(cx, &args.file.hostsfile).map(|file| file.text), Ok)?;
    Ok(names(&text).into_iter().map(|(address, names)| (address.into(), names.into())).collect())
}

fn append(Append { file, ip_addr, entries }: Append, cx: &Ctx) -> Result<String> {
    let (file, mut new) = (open(cx, &file.hostsfile)?, entries.0);
    new.iter().chain([&ip_addr]).try_for_each(|word| one_word("A name or address", word))?;
    let old = names(&file.text).swap_remove(&*ip_addr).unwrap_or_default();
    new.retain(|name| !old.contains(&&**name));
    if new.is_empty() {
        return Ok(format!("No additional hosts were added to {}", file.path.display()));
    }
    let line = format!("{ip_addr} {}", new.join(" "));
    file.save(cx.host(), &joined(file.text.lines().chain([&*line])))?;
    Ok(format!("The following line was added to {}:\n{line}", file.path.display()))
}

fn remove(args: Remove, cx: &Ctx) -> Result<Option<bool>> {
    let (file, is_unwanted) =
        (open(cx, &args.file.hostsfile)?, |word: &&str| args.entries.0.iter().any(|it| it == word));
    let kept = file.text.lines().filter_map(|line| match fields(line) {
        (words, comment) if words.iter().skip(1).any(is_unwanted) => {
            let names: Vec<_> = words[1..].iter().copied().filter(|word| !is_unwanted(word)).collect();
            (!names.is_empty()).then(|| format!("{} {} {comment}", words[0], names.join(" ")).trim_end().into())
        }
        _ => Some(line.to_owned()),
    });
    file.save(cx.host(), &joined(kept)).map(|()| None)
}

fn parse_zone(args: ParseZone, cx: &Ctx) -> Result<Map> {
    let text = args.zonefile.0.map(|path| open(cx, &path).map(|file| file.text)).transpose()?.or(args.zone.0);
    zone::parse(&text.ok_or_else(|| Error::invocation("Give zonefile or zone"))?)
}

fn serial(Serial { zone, update }: Serial, cx: &Ctx) -> Result<String> {
    let grain = if zone.is_empty() { "dnsserial".into() } else { format!("dnsserial_{zone}") };
    let stored = cx.grain(&grain, ":")?.map(|it| it.to_string()).filter(|it| !it.is_empty());
    let today = jiff::ZonedDateTime::now().strftime("%Y%m%d01").to_string();
    if !update {
        return Ok(stored.unwrap_or(today));
    }
    let number = |text: &str| {
        text.parse::<u32>()
            .map(u64::from)
            .map_err(|_| Error::execution(format!("The grain {grain} is no serial number")))
    };
    let next = number(&today)?.max(stored.map_or(Ok(0), |it| number(&it))? + 1).to_string();
    cx.call("grains.setval", vec![Argument::positional(&grain), Argument::positional(&next)])?;
    Ok(next)
}
