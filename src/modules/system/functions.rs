//! `system.*`: restarting and stopping the machine, its clock and its description.

use jiff::SignedDuration;

use super::machine;
use crate::base::{Error, Result};
use crate::engine::{Ctx, functions};
use crate::host::Tool;

functions! {
    /// Restart the machine.
    struct Reboot as "system.reboot" => reboot {
        /// In how many minutes, or at what `HH:MM`; at once unless given.
        at_time: Option<String> = None,
    }

    /// Shut the machine down.
    struct Shutdown as "system.shutdown" => shutdown {
        /// In how many minutes, or at what `HH:MM`; at once unless given.
        at_time: Option<String> = None,
    }

    /// Switch the machine off.
    struct Poweroff as "system.poweroff" => poweroff {}

    /// Halt the machine.
    struct Halt as "system.halt" => halt {}

    /// Change the runlevel.
    struct Init as "system.init" => init {
        /// The runlevel.
        runlevel: String,
    }

    /// Return the time, as `03:04:05 PM`.
    struct GetSystemTime as "system.get_system_time", Reads => get_system_time {
        clock: Clock,
    }

    /// Return the date, as `Mon 12/31/2029`.
    struct GetSystemDate as "system.get_system_date", Reads => get_system_date {
        clock: Clock,
    }

    /// Return the date and time, as `2029-12-31 15:04:05`.
    struct GetSystemDateTime as "system.get_system_date_time", Reads => get_system_date_time {
        clock: Clock,
    }

    struct Clock {
        /// An offset from UTC, such as `'+0200'`; the local one unless given.
        utc_offset: Option<String> = None,
    }

    /// Return the host name.
    struct GetComputerName as "system.get_computer_name", Reads => get_computer_name {}

    /// Return the machine's pretty name.
    struct GetComputerDesc as "system.get_computer_desc", Reads => get_computer_desc {}

    /// Set the machine's pretty name.
    struct SetComputerDesc as "system.set_computer_desc" => set_computer_desc {
        /// Any text.
        desc: String,
    }
}

fn reboot(args: Reboot, cx: &Ctx) -> Result<String> {
    run(cx, Tool::new("shutdown").args(["-r"]).operands([when(args.at_time)]))
}

fn shutdown(args: Shutdown, cx: &Ctx) -> Result<String> {
    run(cx, Tool::new("shutdown").args(["-h"]).operands([when(args.at_time)]))
}

fn poweroff(_: Poweroff, cx: &Ctx) -> Result<String> {
    run(cx, Tool::new("poweroff"))
}

fn halt(_: Halt, cx: &Ctx) -> Result<String> {
    run(cx, Tool::new("halt"))
}

fn init(args: Init, cx: &Ctx) -> Result<String> {
    run(cx, Tool::new("init").operands([args.runlevel]))
}

fn get_system_time(args: GetSystemTime, _: &Ctx) -> Result<String> {
    args.clock.show("%I:%M:%S %p")
}

fn get_system_date(args: GetSystemDate, _: &Ctx) -> Result<String> {
    args.clock.show("%a %m/%d/%Y")
}

fn get_system_date_time(args: GetSystemDateTime, _: &Ctx) -> Result<String> {
    args.clock.show("%Y-%m-%d %H:%M:%S")
}

fn get_computer_name(_: GetComputerName, cx: &Ctx) -> Result<String> {
    Ok(cx.host().uname().nodename)
}

fn get_computer_desc(_: GetComputerDesc, cx: &Ctx) -> Result<String> {
    machine::description(cx.host())
}

fn set_computer_desc(args: SetComputerDesc, cx: &Ctx) -> Result<bool> {
    machine::set_description(cx.host(), &args.desc).map(|()| true)
}

fn when(time: Option<String>) -> String {
    time.filter(|time| !matches!(time.as_str(), "" | "0" | "False")).unwrap_or("now".into())
}

fn run(cx: &Ctx, tool: Tool) -> Result<String> {
    let reply = cx.host().perform(tool)?;
    let extra_keys = reply.stderr.clone();
    Ok((reply.checked()? + &extra_keys).trim_end().into())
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
