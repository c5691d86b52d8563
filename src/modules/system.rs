//! `system.*`: restarting and stopping the machine, its clock and its description.

use jiff::SignedDuration;

use crate::engine::{Ctx, Entry, Probe, args};
use crate::host::Tool;
use crate::host::settings::machine;
use crate::value::{Error, Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Reboot>(),
    Entry::of::<Shutdown>(),
    Entry::of::<Poweroff>(),
    Entry::of::<Halt>(),
    Entry::of::<Init>(),
    Entry::of::<GetSystemTime>(),
    Entry::of::<GetSystemDate>(),
    Entry::of::<GetSystemDateTime>(),
    Entry::of::<GetComputerName>(),
    Entry::of::<GetComputerDesc>(),
    Entry::of::<SetComputerDesc>(),
];

args! {
    /// Restart the machine.
    struct Reboot as "system.reboot" {
        /// In how many minutes, or at what `HH:MM`; at once unless given.
        at_time: Option<String> = None,
    }

    /// Shut the machine down.
    struct Shutdown as "system.shutdown" {
        /// In how many minutes, or at what `HH:MM`; at once unless given.
        at_time: Option<String> = None,
    }

    /// Switch the machine off.
    struct Poweroff as "system.poweroff" {}

    /// Halt the machine.
    struct Halt as "system.halt" {}

    /// Change the runlevel.
    struct Init as "system.init" {
        /// The runlevel.
        runlevel: String,
    }

    /// Return the time, as `03:04:05 PM`.
    struct GetSystemTime as "system.get_system_time", Reads {
        clock: Clock,
    }

    /// Return the date, as `Mon 12/31/2029`.
    struct GetSystemDate as "system.get_system_date", Reads {
        clock: Clock,
    }

    /// Return the date and time, as `2029-12-31 15:04:05`.
    struct GetSystemDateTime as "system.get_system_date_time", Reads {
        clock: Clock,
    }

    struct Clock {
        /// An offset from UTC, such as `'+0200'`; the local one unless given.
        utc_offset: Option<String> = None,
    }

    /// Return the host name.
    struct GetComputerName as "system.get_computer_name", Reads {}

    /// Return the machine's pretty name.
    struct GetComputerDesc as "system.get_computer_desc", Reads {}

    /// Set the machine's pretty name.
    struct SetComputerDesc as "system.set_computer_desc" {
        /// Any text.
        desc: String,
    }
}

functions! {
    Reboot(it, cx) => run(cx, Tool::new("shutdown").args(["-r"]).operands([when(it.at_time)]))?,
    Shutdown(it, cx) => run(cx, Tool::new("shutdown").args(["-h"]).operands([when(it.at_time)]))?,
    Poweroff(_it, cx) => run(cx, Tool::new("poweroff"))?,
    Halt(_it, cx) => run(cx, Tool::new("halt"))?,
    Init(it, cx) => run(cx, Tool::new("init").operands([it.runlevel]))?,
    GetSystemTime(it, _cx) => it.clock.show("%I:%M:%S %p")?,
    GetSystemDate(it, _cx) => it.clock.show("%a %m/%d/%Y")?,
    GetSystemDateTime(it, _cx) => it.clock.show("%Y-%m-%d %H:%M:%S")?,
    GetComputerName(_it, cx) => cx.host().uname().nodename,
    GetComputerDesc(_it, cx) => machine::description(cx.host())?,
    SetComputerDesc(it, cx) => machine::set_description(cx.host(), &it.desc).map(|()| true)?,
}

fn when(time: Option<String>) -> String {
    time.filter(|time| !matches!(time.as_str(), "" | "0" | "False")).unwrap_or("now".into())
}

fn run(cx: &Ctx, tool: Tool) -> Result<String> {
    let reply = cx.host().perform(tool)?;
    let remarks = reply.stderr.clone();
    Ok((reply.checked()? + &remarks).trim_end().into())
}

impl Clock {
    fn show(&self, format: &str) -> Result<String> {
        let Some(offset) = &self.utc_offset else { return Ok(jiff::ZonedDateTime::now().strftime(format).to_string()) };
        let offset = offset.trim_matches(['\'', '"']);
        let number = offset.parse::<i64>().ok().filter(|_| offset.trim_start_matches(['+', '-']).len() == 4);
        let number = number.ok_or_else(|| Error::invocation("Invalid UTC offset").hint("write it like '+0200'"))?;
        Ok((jiff::Timestamp::now() + SignedDuration::from_mins(number / 100 * 60 + number % 100))
            .strftime(format)
            .to_string())
    }
}

/// The second word that `PROGRAM --version` prints.
pub fn version(cx: &Ctx, program: &str) -> Result<Option<String>> {
    Ok(cx.host().query(Tool::new(program).args(["--version"]))?.checked()?.split_whitespace().nth(1).map(Into::into))
}

/// Empty if there is no such grain.
pub fn text_grain(probe: &Probe, name: &str) -> Result<String> {
    Ok(probe.grain(name, ":")?.map(|grain| grain.to_string()).unwrap_or_default())
}

/// A module's setting, from the minion's configuration or else the pillar.
pub fn option(probe: &Probe, name: &str) -> Result<Value> {
    match probe.opts().get(name) {
        Some(value) => Ok(value.clone()),
        None => Ok(probe.pillar()?.get(name).cloned().unwrap_or_default()),
    }
}
