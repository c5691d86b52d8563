//! How each kind of subject is read, shown and put back.

use std::io::Read;

use crate::base::{Error, Map, Result, Value, diff, map};
use crate::engine::{Ctx, Probe};
use crate::host::accounts::rows as accounts;
use crate::host::journal::{Entry, Journal, Subject, digest};
use crate::host::{Aspect, Host, Observer};
use crate::modules::file::functions::changes;
use crate::modules::pkg::system::journal::AROUND;
use crate::modules::service::system::journal as services;
use crate::modules::{cron, firewalld, iptables, mount, nftables, pkg, sysctl};

const MAX_DIFF_BYTES: u64 = 1 << 20;

type ReadState = fn(&Observer, &str) -> Result<Value>;
type Restore = fn(&Host, &str, &Value) -> Result<()>;

const SINGLE: [(&str, ReadState, Restore); 6] = [
    (cron::system::KIND, cron::system::state, cron::system::restore),
    (iptables::system::journal::KIND, iptables::system::journal::state, iptables::system::journal::restore),
    (mount::system::mounts::KIND, mount::system::mounts::state, mount::system::mounts::restore),
    (nftables::system::journal::KIND, nftables::system::journal::state, nftables::system::journal::restore),
    (services::ENABLED, services::is_enabled, services::restore_enabled),
    (sysctl::system::KIND, sysctl::system::state, sysctl::system::restore),
];

pub const PACKAGE: &str = pkg::system::journal::KIND;

/// `None` if the kind is not that of a table.
pub fn table(cx: &Ctx, kind: &str) -> Option<Result<Map>> {
    match kind {
        accounts::KIND => Some(cx.host().account_rows()),
        firewalld::system::KIND => Some(firewalld::system::files(cx.host())),
        services::DEFINED => Some(services::defined(cx.host())),
        AROUND => Some(Ok(pkg::system::journal::surroundings(cx.host()))),
        PACKAGE => Some(pkg::functions::packages(&Probe::new(cx)).and_then(|packages| packages.rows())),
        _ => None,
    }
}

fn single(kind: &str) -> Result<(ReadState, Restore)> {
    let found = SINGLE.iter().find(|known| known.0 == kind).map(|known| (known.1, known.2));
    found.ok_or_else(|| Error::unsupported(format!("this natron cannot revert a change of the kind '{kind}'")))
}

/// Reads each table once.
#[derive(Default)]
pub struct Reading(std::collections::HashMap<String, Option<Result<Map>>>);

impl Reading {
    pub fn state(&mut self, cx: &Ctx, subject: &Subject) -> Result<Value> {
        if let Some((aspect, path)) = Aspect::of(subject) {
            return cx.host().file_state(path, aspect);
        }
        match self.0.entry(subject.kind.clone()).or_insert_with(|| table(cx, &subject.kind)) {
            Some(Ok(rows)) => Ok(rows.get(subject.text().as_str()).cloned().unwrap_or_default()),
            Some(Err(error)) => Err(error.clone()),
            None => single(&subject.kind)?.0(cx.host(), &subject.text()),
        }
    }
}

/// Fails unless the subject then stands as it did. Packages and running services are not for this.
pub fn restore(cx: &Ctx, journal: &Journal, subject: &Subject, entry: &Entry) -> Result<()> {
    let (host, name) = (cx.host(), subject.text());
    match (Aspect::of(subject), &*subject.kind) {
        (Some((aspect, path)), _) => host.restore_file(path, aspect, &entry.before, &mut journal.content(entry)?),
        (_, accounts::KIND) => host.restore_account_row(&name, &entry.before),
        (_, firewalld::system::KIND) => firewalld::system::restore(host, &name, &entry.before),
        (_, kind) => single(kind)?.1(host, &name, &entry.before),
    }?;
    match digest(&Reading::default().state(cx, subject)?) == digest(&entry.before) {
        true => Ok(()),
        false => Err(Error::execution("it was put back, but is not as it was before")),
    }
}

/// What a restore changes. Content is shown only with `may_show`, since an undo knows none of the run's secrets.
pub fn changes(
    host: &Observer,
    journal: &Journal,
    (subject, entry): (&Subject, &Entry),
    now: &Value,
    may_show: bool,
) -> Map {
    let (before, mut found) = (&entry.before, Map::new());
    let pair = |old: Value, new: Value| Value::from(map! { "old" => old, "new" => new });
    match (Aspect::of(subject), &*subject.kind) {
        (None, PACKAGE) => {
            let shown = |row: &Value| {
                row.as_list()
                    .map_or(String::new(), |all| all.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
            };
            return map! { subject.text() => pair(shown(now).into(), shown(before).into()) };
        }
        _ if before.is_null() => return map! { "removed" => subject.text() },
        _ if now.is_null() => return map! { "restored" => subject.text() },
        (Some((_, path)), _) => {
            let shown = |key, state: &Value| match (key, state.get(key).and_then(Value::as_int::<u32>)) {
                ("mode", Some(mode)) => format!("{mode:04o}").into(),
                _ => state.get(key).cloned().unwrap_or_default(),
            };
            let differs = |key: &&str| now.get(key) != before.get(key);
            let plain = ["type", "mode", "uid", "gid", "flags"].into_iter().filter(differs);
            found.extend(plain.map(|key| (key.into(), pair(shown(key, now), shown(key, before)))));
            let others = ["extended", "modified"].into_iter().filter(differs);
            found.extend(others.map(|key| (key.into(), "as before".into())));
            if differs(&"content") && !differs(&"type") {
                let start = |file: &mut dyn Read| {
                    let mut bytes = Vec::new();
                    file.take(MAX_DIFF_BYTES)
                        .read_to_end(&mut bytes)
                        .ok()
                        .filter(|count| (*count as u64) < MAX_DIFF_BYTES)?;
                    Some(bytes)
                };
                let diff = || {
                    let (old, new) =
                        (start(&mut host.open_regular(path).ok()?)?, start(&mut journal.content(entry).ok()?)?);
                    Some(changes::describe(&old, &new))
                };
                let is_file = now.get("type") == Some(&"file".into());
                found.insert(
                    "diff".into(),
                    (may_show && is_file).then(diff).flatten().unwrap_or("<not shown>".into()).into(),
                );
            }
        }
        (None, accounts::KIND) => return map! { "restored" => subject.text() },
        (None, _) => match (now, before) {
            (Value::Bytes(_) | Value::Str(_), _) if subject.kind != sysctl::system::KIND => {
                let bytes =
                    |text: &Value| if let Value::Bytes(bytes) = text { bytes.clone() } else { text.to_string().into() };
                let diff = may_show.then(|| diff::of_bytes(&bytes(now), &bytes(before)));
                // The run's own report has not shown the lines around.
                let changed =
                    diff.map(|it| it.split_inclusive('\n').filter(|line| !line.starts_with(' ')).collect::<String>());
                found.insert("diff".into(), changed.unwrap_or("<not shown>".into()).into());
            }
            _ => return map! { subject.text() => pair(now.clone(), before.clone()) },
        },
    }
    found
}
