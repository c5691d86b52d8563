//! `--persist`, and `natron connections`, which lists and closes what it keeps.

use std::io::{self, Write};

use clap::{Arg, ArgMatches, Command};

use super::flags::{self, checked, option, under};
use super::screen::{self, Screen};
use crate::base::config::{Setting, Settings};
use crate::base::terminal::printable_line;
use crate::base::{Context, Map, Result, Value};
use crate::cli::output;
use crate::controller::PERSIST_KEY;
use crate::ssh::keeper::{self, Choice};

pub fn persist_flags() -> Vec<Arg> {
    let help = "Keep logins and thins for later commands, until idle this long; 0 uses no kept one";
    under("Thin", [checked(option(PERSIST_KEY, "persist", "TIME", help), Setting::seconds).conflicts_with("demo")])
}

pub fn define() -> Command {
    let ids = || Arg::new("ID").help("A glob over roster ids; by default, all");
    let format = || flags::output().into_iter().filter(|flag| flag.get_id() == "output");
    Command::new("connections")
        .about("List or close the connections that `natron ssh --persist` keeps")
        .args(format())
        .args_conflicts_with_subcommands(true)
        .subcommand(Command::new("list").about("List them; this is the default").arg(ids()).args(format()))
        .subcommand(
            Command::new("close").about("Close them; a busy one closes when its job ends").arg(ids()).args(format()),
        )
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let (action, matches) = matches.subcommand().unwrap_or(("list", matches));
    let ids = matches.try_get_one::<String>("ID").ok().flatten().map_or("*", String::as_str);
    let choice = Choice { ids: ids.into(), address: None };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context(|| "cannot start")?;
    let closes = action == "close";
    let mut rows =
        runtime.block_on(async { if closes { keeper::close(choice).await } else { keeper::list(choice).await } })?;
    rows.sort_by_cached_key(|row| cell(row, "id"));

    let settings = Settings::from_flags(flags::typed(matches));
    let mut screen = Screen::open(&settings)?;
    if settings.get("output").is_some() {
        screen.show(|out, options| output::write_value(out, &rows.into_iter().collect(), options));
    } else if rows.is_empty() {
        screen::say(&format!(
            "No connection{} is kept.",
            if ids == "*" { String::new() } else { format!(" to {ids}") }
        ));
    } else if closes {
        screen.show(|out, _| rows.iter().try_for_each(|row| write_closed(out, row)));
    } else {
        screen.show(|out, _| write_table(out, &rows));
    }
    screen.close().map(|()| 0)
}

fn write_closed(out: &mut dyn Write, row: &Map) -> io::Result<()> {
    let fate = if cell(row, "state") == "busy" { "closes when its job ends" } else { "closed" };
    writeln!(out, "{}: {fate}", cell(row, "id"))
}

fn write_table(out: &mut dyn Write, rows: &[Map]) -> io::Result<()> {
    const COLUMNS: [&str; 8] = ["id", "user", "address", "state", "uses", "age", "closes_in", "host_key"];
    let header = COLUMNS.map(|key| key.replace('_', " ").to_uppercase());
    let lines = [header].into_iter().chain(rows.iter().map(|row| COLUMNS.map(|key| cell(row, key))));
    output::table::write(out, lines.map(Vec::from))
}

fn cell(row: &Map, key: &str) -> String {
    let Some(value) = row.get(key).filter(|value| !value.is_null()) else { return "-".into() };
    match Value::as_int::<u64>(value).filter(|_| matches!(key, "age" | "closes_in")) {
        Some(seconds @ ..60) => format!("{seconds}s"),
        Some(seconds @ ..3600) => format!("{}m{:02}s", seconds / 60, seconds % 60),
        Some(seconds) => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        None => printable_line(&value.to_string()).into_owned(),
    }
}
