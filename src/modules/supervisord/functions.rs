//! `supervisord.*`

use super::system::{Control, Process, plain};
use crate::base::{Map, Result, map};
use crate::engine::{Ctx, functions};

functions! {
    struct Programs {
        /// A program, a `group:`, or `all`.
        name: String = "all",
        control: Control,
    }

    struct Group {
        /// A program or a group.
        name: String,
        control: Control,
    }

    /// Start programs.
    struct Start as "supervisord.start" => start { programs: Programs }

    /// Stop programs.
    struct Stop as "supervisord.stop" => stop { programs: Programs }

    /// Stop programs and start them again.
    struct Restart as "supervisord.restart" => restart { programs: Programs }

    /// Put a configured program to use.
    struct Add as "supervisord.add" => add { group: Group }

    /// Take a stopped program out of use.
    struct Remove as "supervisord.remove" => remove { group: Group }

    /// Read the configuration, and say what has changed.
    struct Reread as "supervisord.reread" => reread { control: Control }

    /// Read the configuration, and add, remove and restart programs to match it.
    struct Update as "supervisord.update" => update {
        control: Control,
        /// Only this program or group.
        name: Option<String> = None,
    }

    /// Give supervisorctl any command.
    struct Custom as "supervisord.custom" => custom {
        /// The command.
        command: String,
        control: Control,
    }

    /// Return each program's state.
    struct Status as "supervisord.status", Reads => status {
        /// Only this program or group.
        name: Option<String> = None,
        control: Control,
    }

    /// The same, as text.
    struct StatusRaw as "supervisord.status_raw", Reads => status_raw { like: Status }

    /// Tell whether there is such a program.
    struct StatusBool as "supervisord.status_bool", Reads => status_bool {
        /// The program.
        name: String,
        /// And whether it is in this state, such as `RUNNING`.
        expected_state: Option<String> = None,
        control: Control,
    }
}

fn group_of(name: &str) -> &str {
    plain(name).trim_end_matches(':')
}

fn start(Start { programs }: Start, cx: &Ctx) -> Result<String> {
    programs.control.order(cx.host(), &["start", plain(&programs.name)])
}

fn stop(Stop { programs }: Stop, cx: &Ctx) -> Result<String> {
    programs.control.order(cx.host(), &["stop", plain(&programs.name)])
}

fn restart(Restart { programs }: Restart, cx: &Ctx) -> Result<String> {
    programs.control.order(cx.host(), &["restart", plain(&programs.name)])
}

fn add(Add { group }: Add, cx: &Ctx) -> Result<String> {
    group.control.order(cx.host(), &["add", group_of(&group.name)])
}

fn remove(Remove { group }: Remove, cx: &Ctx) -> Result<String> {
    group.control.order(cx.host(), &["remove", group_of(&group.name)])
}

fn reread(args: Reread, cx: &Ctx) -> Result<String> {
    args.control.order(cx.host(), &["reread"])
}

fn update(args: Update, cx: &Ctx) -> Result<String> {
    args.control.order(cx.host(), &["update"].into_iter().chain(args.name.as_deref().map(group_of)).collect::<Vec<_>>())
}

fn custom(args: Custom, cx: &Ctx) -> Result<String> {
    args.control.order(cx.host(), &[&args.command])
}

fn status(args: Status, _: &Ctx) -> Result<Map> {
    let entry = |Process { name, state, reason }| (name.into(), map! { "state" => state, "reason" => reason }.into());
    Ok(args.control.processes(args.name.as_deref())?.into_iter().map(entry).collect())
}

fn status_raw(StatusRaw { like }: StatusRaw, _: &Ctx) -> Result<String> {
    like.control.status_text(like.name.as_deref())
}

fn status_bool(args: StatusBool, _: &Ctx) -> Result<bool> {
    let fits =
        |it: &Process| it.name == args.name && args.expected_state.as_ref().is_none_or(|state| *state == it.state);
    Ok(args.control.processes(None)?.iter().any(fits))
}
