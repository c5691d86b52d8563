//! `tls.valid_certificate`

use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Probe, State, states};
use crate::modules::x509::system::containers::load_certificate;
use crate::modules::x509::system::time::{self, DAY};

states! {
    /// Fail unless a certificate is valid now, and for some time to come.
    struct Valid as "tls.valid_certificate", Reads {
        /// Its file.
        name: Value,
        /// That time's weeks.
        weeks: u32 = 0,
        /// Its days.
        days: u32 = 0,
        /// Its hours.
        hours: u32 = 0,
        /// Its minutes.
        minutes: u32 = 0,
        /// Its seconds.
        seconds: u32 = 0,
    }
}

/// As Python writes a `timedelta`.
fn span(seconds: i64) -> String {
    let clock = format!("{}:{:02}:{:02}", seconds % DAY / 3600, seconds % 3600 / 60, seconds % 60);
    match seconds / DAY {
        0 => clock,
        1 => format!("1 day, {clock}"),
        days => format!("{days} days, {clock}"),
    }
}

impl State for Valid {
    type Plan = std::convert::Infallible;

    fn check(&self, _: &Probe) -> Result<Check<Self::Plan>> {
        let parts =
            [(self.weeks, 7 * DAY), (self.days, DAY), (self.hours, 3600), (self.minutes, 60), (self.seconds, 1)];
        let (body, least) =
            (load_certificate(&self.name)?.body, parts.iter().map(|(count, unit)| i64::from(*count) * unit).sum());
        Err(Error::execution(match body.not_after - time::now() {
            _ if time::now() < body.not_before => "Certificate is not yet valid".into(),
            ..0 => "Certificate is expired".into(),
            left if left < least => {
                format!("Certificate will expire in {}, which is less than {}", span(left), span(least))
            }
            left => return Ok(Check::Satisfied(format!("Certificate is valid for {}", span(left)))),
        }))
    }

    fn apply(&self, never: Self::Plan, _: &Ctx, _: &mut Map) -> Result<String> {
        match never {}
    }
}
