//! The beacons `wtmp` and `btmp`: logins, and those that failed.

use std::collections::HashMap;

use super::{Built, polled};
use crate::base::fields::Fields;
use crate::base::schedule::Range;
use crate::base::{Map, Result, Value, map, text};
use crate::modules::beacons::system::tail::Tail;

/// Ports that never had a 32-bit form keep the session and the time in 64 bits.
const IS_WIDE: bool = cfg!(target_arch = "aarch64");
const RECORD_BYTES: usize = if IS_WIDE { 400 } else { 384 };

/// One of glibc's utmp records.
fn describe(record: &[u8]) -> Map {
    let short = |at: usize| i32::from(record[at..].first_chunk().copied().map_or(0, i16::from_ne_bytes));
    let int = |at: usize| record[at..].first_chunk().copied().map_or(0, i32::from_ne_bytes);
    let word = |at: usize, room: usize| {
        text::lossy(record[at..at + room].iter().copied().take_while(|byte| *byte != 0).collect())
    };
    let (time, address) = if IS_WIDE { (344, 360) } else { (340, 348) };
    map! {
        "type" => short(0), "PID" => int(4), "line" => word(8, 32), "inittab" => word(40, 4), "user" => word(44, 32),
        "hostname" => word(76, 256), "exit_status" => short(332), "session" => int(336),
        "time" => int(time).cast_unsigned(), "addr" => int(address),
    }
}

fn time_range(options: &Value) -> Result<Option<Range>> {
    let mut fields = Fields::of(options)?;
    let range = fields.take("time_range").map(|range| Range::read(&range)).transpose()?;
    fields.finish().map(|()| range)
}

fn ranges(fields: &mut Fields, key: &'static str) -> Result<Vec<(String, Option<Range>)>> {
    let read =
        |(name, options): (Value, Value)| Ok((name.to_string(), time_range(&options).map_err(|it| it.at(&name))?));
    fields.map(key)?.unwrap_or_default().into_iter().map(read).collect()
}

/// `complete` adds to each record, before it is known whether its user is of interest.
fn follow(path: &str, fields: &mut Fields, mut complete: impl FnMut(&mut Map) + 'static) -> Built {
    let (users, groups) = (ranges(fields, "users")?, ranges(fields, "groups")?);
    let usual = time_range(&fields.take("defaults").unwrap_or_default())?;
    let mut tail = Tail::new(path);
    polled(move |cx, events| {
        let added = tail.read(cx.host(), |bytes| bytes.len() - bytes.len() % RECORD_BYTES)?;
        for mut event in added.chunks_exact(RECORD_BYTES).map(describe) {
            complete(&mut event);
            let user = event["user"].to_string();
            let is_member = |group: &str| cx.host().group(group).is_some_and(|group| group.members.contains(&user));
            let named = users.iter().find(|(name, _)| *name == user);
            let named = named.or_else(|| groups.iter().find(|(name, _)| is_member(name)));
            let range = named.and_then(|(_, range)| range.as_ref()).or(usual.as_ref());
            if (named.is_some() || (users.is_empty() && groups.is_empty()))
                && range.is_none_or(|range| range.contains(jiff::ZonedDateTime::now().datetime()))
            {
                events.push(event);
            }
        }
        Ok(())
    })
}

pub fn btmp(fields: &mut Fields) -> Built {
    follow("/var/log/btmp", fields, |_| {})
}

pub fn wtmp(fields: &mut Fields) -> Built {
    let mut types = Fields::new(fields.map("ut_type")?.unwrap_or_default());
    let (login, logout) = (types.count("login")?.unwrap_or(7), types.count("logout")?.unwrap_or(8));
    types.finish()?;
    // The record of a logout has only the terminal.
    let mut users = HashMap::new();
    follow("/var/log/wtmp", fields, move |event| {
        let (kind, line) = (event["type"].as_int::<u32>(), event["line"].to_string());
        if kind == Some(login) {
            users.insert(line, event["user"].clone());
            event.insert("action".into(), "login".into());
        } else if kind == Some(logout) {
            event.extend(users.remove(&line).map(|user| ("user".into(), user)));
            event.insert("action".into(), "logout".into());
        }
    })
}
