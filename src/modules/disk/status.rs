//! `disk.status`, a state that only looks.

use std::convert::Infallible;

use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Probe, State, states};
use crate::modules::common::observed;
use crate::modules::mount::system::mounts;

states! {
    /// Fail unless a file system's use is within limits.
    struct Status as "disk.status", Reads {
        /// A folder on it.
        name: String,
        /// The most, in percent.
        maximum: Option<String> = None,
        /// The least.
        minimum: Option<String> = None,
        /// The limits are in KB.
        absolute: bool = false,
        /// They are for the free space.
        free: bool = false,
    }
}

impl Status {
    fn limit(&self, name: &str, given: Option<&String>) -> Result<Option<u64>> {
        match given.map(|text| text.trim_matches([' ', '%', 'K', 'B']).parse()) {
            Some(Err(_)) => Err(Error::execution(format!("{name} must be an integer "))),
            Some(Ok(101..)) if !self.absolute => {
                Err(Error::execution(format!("{name} must be in the range [0, 100] ")))
            }
            limit => Ok(limit.and_then(Result::ok)),
        }
    }
}

impl State for Status {
    type Plan = Infallible;

    fn check(&self, probe: &Probe) -> Result<Check<Infallible>> {
        let (most, least) =
            (self.limit("maximum", self.maximum.as_ref())?, self.limit("minimum", self.minimum.as_ref())?);
        if least.zip(most).is_some_and(|(least, most)| least >= most) {
            return Err(Error::execution("minimum must be less than maximum "));
        }
        let space = probe.host().space(self.name.as_ref())?;
        let [total, free, available] =
            [space.f_blocks, space.f_bfree, space.f_bavail].map(|blocks| blocks.saturating_mul(space.f_frsize) / 1024);
        let used = total.saturating_sub(free);
        let percent = (used * 100).div_ceil((used + available).max(1));
        let (kind, amount) = match (self.free, self.absolute) {
            (true, true) => ("available", available),
            (true, false) => ("available", 100 - percent),
            (false, is_absolute) => ("used", if is_absolute { used } else { percent }),
        };
        let unit = if self.absolute { "KB" } else { "%" };
        let breach = least
            .filter(|it| amount < *it)
            .map(|it| ("below minimum", it))
            .or(most.filter(|it| amount > *it).map(|it| ("above maximum", it)));
        let comment =
            breach.map(|(side, limit)| format!("Disk {kind} space is {side} of {limit} {unit} at {amount} {unit}"));
        let device = mounts::at(probe.host(), &self.name)?.map(|mounted| mounted.device);
        let data = map! { "filesystem" => device, "1K-blocks" => total.to_string(), "used" => used.to_string(), "available" => available.to_string(), "capacity" => format!("{percent}%") };
        Ok(observed(breach.is_none(), comment.unwrap_or("Disk used space in acceptable range".into()), data.into()))
    }

    fn apply(&self, never: Infallible, _: &Ctx, _: &mut Map) -> Result<String> {
        match never {}
    }
}
