//! Answers `beacons.*` and `schedule.*`, on the socket of [`crate::host::minion_socket`].

use std::rc::Rc;

use jiff::tz::TimeZone;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::state::Minion;
use crate::base::{Context, Error, Result, message};
use crate::host::minion_socket::{Listing, Request, Table};

pub async fn attend(minion: Rc<Minion>, mut caller: UnixStream) {
    let exchange = async {
        let (doing, mut request) = (|| "cannot answer about the beacons or the schedule", Vec::new());
        caller.read_to_end(&mut request).await.context(doing)?;
        let answer = message::read(&request).and_then(|request| answer(&minion, request));
        caller.write_all(&message::to_bytes(&answer)?).await.context(doing)
    };
    exchange.await.unwrap_or_else(|error| log::info!("{error}"));
}

fn answer(minion: &Minion, request: Request) -> Result<Listing> {
    let tables = &minion.tables;
    let table = match request {
        Request::List { table } => table,
        Request::Change { table, entries } => {
            let own = &mut tables.get(table).borrow_mut().own;
            own.extend(entries);
            own.retain(|_, entry| !entry.is_null());
            tables.changed.notify_waiters();
            table
        }
        Request::RunJob { name } => {
            if !tables.timetable.borrow_mut().ask_for(&name) {
                return Err(Error::execution(format!("the minion has not planned the job {name}"))
                    .hint("its log says if the job is faulty; nothing is planned until it has had a master"));
            }
            tables.changed.notify_waiters();
            Table::Schedule
        }
    };
    tables.update(minion.masters.link_now(""));
    let mut listing = tables.get(table).borrow().clone();
    for (entry, time) in tables.timetable.borrow().next_times().filter(|_| table == Table::Schedule) {
        let local = TimeZone::system().to_datetime(time).strftime("%Y-%m-%dT%H:%M:%S").to_string();
        listing.next_times.insert(entry.name.as_str().into(), local.into());
    }
    Ok(listing)
}
