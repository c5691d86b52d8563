//! Salt's `schedule`: what an entry says, and when it is due. It reads no clock and starts nothing.

mod cron;
mod entry;
#[cfg(test)]
mod tests;
mod times;
mod timetable;

pub use entry::{Entry, ReturnJob};
pub use times::Range;
pub use timetable::{Timetable, check, is_job};
