//! Keeps `docs/flags.md` equal to the definition of the command line.

use std::fmt::Write;

use clap::{Arg, Command};

const INTRODUCTION: &str = "# Flags

Generated from the definition of the command line. A flag's key sets it in a Saltfile or the configuration; a flag that
you type wins. A TIME is seconds, or has a unit: `30s`, `10m`, `2h`. A SIZE is bytes, or has one: `512K`, `64M`, `1G`.
";
/// These count only when typed.
const WITHOUT_KEY: [&str; 16] = [
    "kept_head",
    "masters",
    "only_plan",
    "remove",
    "adopt",
    "force",
    "doc",
    "grains_run",
    "config_dir",
    "saltfile",
    "typed_log_file",
    "typed_daemon",
    "typed_pid_file",
    "demo",
    "retry_failed",
    "help",
];

fn row(flag: &Arg) -> String {
    let names = flag.get_short().map(|short| format!("-{short}")).into_iter();
    let mut usage = names.chain(flag.get_long().map(|long| format!("--{long}"))).collect::<Vec<_>>().join(", ");
    let id = flag.get_id().as_str();
    if flag.get_action().takes_values() {
        let _ = write!(usage, " {}", flag.get_value_names().and_then(<[_]>::first).map_or(id, |name| name));
    }
    let is_target_kind = flag.get_help_heading() == Some("Target") && !flag.get_action().takes_values();
    let is_action = flag.get_help_heading() == Some("Action");
    let key = if flag.is_positional() || is_target_kind || is_action || WITHOUT_KEY.contains(&id) {
        String::new()
    } else {
        format!("`{id}`")
    };
    format!("| `{}` | {key} | {} |\n", usage.trim(), flag.get_help().unwrap_or_default())
}

fn describe(page: &mut String, parent: &str, command: &Command) {
    let name = format!("{parent} {}", command.get_name());
    let _ = writeln!(page, "\n## {name}\n\n{}.", command.get_about().unwrap_or_default());
    let rows: String = command.get_arguments().filter(|flag| !flag.is_hide_set()).map(row).collect();
    if !rows.is_empty() {
        let _ = write!(page, "\n| Flag | Key | Meaning |\n|---|---|---|\n{rows}");
    }
    command.get_subcommands().for_each(|below| describe(page, &name, below));
}

#[test]
fn the_page_is_current() {
    let mut page = INTRODUCTION.to_owned();
    super::program().get_subcommands().for_each(|command| describe(&mut page, "natron", command));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/flags.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/flags.md is stale; run: UPDATE_DOCS=1 cargo test --lib"
    );
}
