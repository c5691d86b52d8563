//! The beacons and the schedule as the daemon has them now.

use std::cell::RefCell;
use std::rc::Rc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::Notify;

use super::clock::random;
use super::link::Link;
use crate::base::schedule::Timetable;
use crate::base::{Map, Value};
use crate::host::minion_socket::{Listing, Table};

pub struct Tables {
    beacons: RefCell<Listing>,
    schedule: RefCell<Listing>,
    pub timetable: RefCell<Timetable>,
    /// The master whose pillar counts, and who gets the returns. It stays when the connection is lost.
    pub link: RefCell<Option<Rc<Link>>>,
    /// Wakes all that wait, when a table or a pillar has changed.
    pub changed: Notify,
}

impl Tables {
    pub fn new(opts: &Map) -> Self {
        let conf_file = opts.get("conf_file").map(Value::to_string).unwrap_or_default();
        let [beacons, schedule] = [Table::Beacons, Table::Schedule].map(|table| {
            Listing { own: table.within(opts), conf_file: conf_file.clone(), ..Listing::default() }.into()
        });
        let timetable = Timetable::new(random).into();
        Self { beacons, schedule, timetable, link: RefCell::default(), changed: Notify::new() }
    }

    pub fn get(&self, table: Table) -> &RefCell<Listing> {
        match table {
            Table::Beacons => &self.beacons,
            Table::Schedule => &self.schedule,
        }
    }

    /// Takes in the pillar of a connected master, and plans the schedule. Nothing is planned before the first.
    pub fn update(&self, connected: Option<Rc<Link>>) {
        let Some(link) = connected.or_else(|| self.link.take()) else { return };
        // A pillar that failed may lack jobs, which would start anew once it is mended.
        if !link.pillar.borrow().contains_key("_errors") {
            for table in [Table::Beacons, Table::Schedule] {
                self.get(table).borrow_mut().pillar = table.within(&link.pillar.borrow());
            }
        }
        self.link.replace(Some(link));
        let (schedule, mut timetable) = (self.schedule.borrow().merged(), self.timetable.borrow_mut());
        for fault in timetable.update(schedule, Timestamp::now(), &TimeZone::system()) {
            log::error!("Left out of the schedule: {fault}");
        }
    }
}
