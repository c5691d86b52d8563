//! The flags of `natron ssh`.

use clap::{Arg, ArgAction, Command};

use crate::base::config::Setting;
use crate::cli::flags::{self, checked, option, share, switch, under};
use crate::cli::{connections, evidence, hosts, input, plan, stream, undoable};

pub const SUBSET: &str = "ssh_subset";
pub const STREAM: &str = "ssh_stream";
pub const PREVIEW: &str = "ssh_preview_target";
const EXAMPLES: &str = "Examples:
  natron ssh '*' test.ping
  natron ssh -G os:Debian cmd.run 'df -h /' --out=grouped
  natron ssh 'web*' -r uptime
  natron ssh --orchestrate deploy test=True
  natron ssh --demo '*' sys.doc cmd.run";

pub fn define() -> Command {
    Command::new("ssh")
        .about("Run a function or a shell command on a roster's hosts, as salt-ssh does")
        .after_help(EXAMPLES)
        .arg(Arg::new("TARGET").help("The hosts: a glob over roster ids, unless a flag says otherwise"))
        .arg(Arg::new("FUNCTION").help("The function, such as cmd.run; with -r, the command"))
        .arg(Arg::new("ARGUMENT").action(ArgAction::Append).help("Its arguments, as VALUE or NAME=VALUE"))
        .args(job())
        .arg(evidence::dry_run_flag().conflicts_with_all(["raw_shell", "watch"]))
        .arg(evidence::drift_flag().conflicts_with_all(["raw_shell", "watch", "orchestrate"]))
        .arg(input::flag().conflicts_with_all(["watch", "orchestrate"]))
        .args([undoable::flags(), undoable::confirm_flags(), plan::flags()].concat().into_iter().map(for_states))
        .args(pace())
        .args(hosts::target_flags())
        .args(hosts::roster_flags())
        .args(roster())
        .args(hosts::login_flags())
        .args(thin())
        .args(connections::persist_flags())
        .args(flags::output())
        .args(output())
        .arg(stream::flag(STREAM))
        .args(evidence::flags())
        .args(flags::configuration())
        .args(without_effect())
}

fn for_states(flag: Arg) -> Arg {
    flag.conflicts_with_all(["raw_shell", "watch", "orchestrate"])
}

fn job() -> Vec<Arg> {
    let not_for_demo = ["roster", "roster_file", "ssh_user", "ssh_port", "ssh_priv", "ssh_sudo", "ssh_key_deploy"];
    let for_one_job = [
        "raw_shell",
        "demo",
        "jid",
        "retry_failed",
        "ssh_batch_size",
        "ssh_batch_wait",
        "ssh_max_failures",
        SUBSET,
        PREVIEW,
        STREAM,
        "report_file",
        "list_hosts",
    ];
    under(
        "Job",
        [
            switch("raw_shell", "raw", "Run a command in the login shell, without the thin")
                .short('r')
                .alias("raw-shell"),
            option("no_parse", "no-parse", "NAMES", "Keep the values of these keywords as text; commas between"),
            option(
                "extra_filerefs",
                "extra-filerefs",
                "PATHS",
                "Let hosts have these salt:// files or folders too; commas between",
            ),
            switch("orchestrate", "orchestrate", "Run the orchestration that TARGET names, with every step over SSH")
                .conflicts_with_all(for_one_job)
                .conflicts_with("target_kind"),
            switch("watch", "watch", "Run the hosts' beacons and the reactor until Ctrl-C")
                .conflicts_with_all(for_one_job)
                .conflicts_with_all(["orchestrate", "ssh_deadline"]),
            checked(option(SUBSET, "subset", "N", "Only N of the hosts, picked at random"), Setting::number::<usize>),
            switch(PREVIEW, "preview-target", "List the hosts that the target means, and contact none"),
            option("jid", "jid", "JID", "Use this job id"),
            switch("ssh_key_deploy", "key-deploy", "Log in by password and add the public key to authorized_keys"),
            switch("ssh_run_pre_flight", "pre-flight", "Run ssh_pre_flight even on hosts that have the thin"),
            switch("demo", "demo", "Try it on a few loopback hosts inside this process")
                .conflicts_with_all(not_for_demo),
        ],
    )
}

pub fn pace() -> Vec<Arg> {
    let count = |flag| checked(flag, Setting::number::<usize>);
    under(
        "Pace and limits",
        [
            count(option("ssh_max_procs", "max-procs", "N", "Work on at most N hosts at once")),
            checked(
                option("ssh_batch_size", "batch-size", "N[%]", "The same, in roster order; 1,10% tries one host first"),
                flags::shares,
            )
            .short('b')
            .alias("batch"),
            checked(
                option("ssh_batch_wait", "batch-wait", "TIME", "Leave a host's place empty this long"),
                Setting::seconds,
            ),
            checked(
                option("ssh_max_failures", "max-failures", "N[%]", "Start no more hosts once N have failed"),
                share,
            ),
            checked(
                option("ssh_deadline", "deadline", "TIME", "Stop a host's work after this long, such as 90 or 5m"),
                Setting::seconds,
            ),
            checked(
                option("ssh_max_output", "max-output", "SIZE", "Fail a host that sends more; 256M by default"),
                Setting::size,
            ),
            crate::cli::retry::flag(),
        ],
    )
}

fn roster() -> Vec<Arg> {
    under(
        "Roster",
        [
            switch("list_hosts", "hosts", "List the roster's hosts and exit").short('H'),
            switch("ssh_update_roster", "update-roster", "Add a host that is named directly to the roster"),
            switch("refresh_cache", "refresh", "Ask hosts for their grains, whatever is cached").alias("refresh-cache"),
        ],
    )
}

pub fn thin() -> Vec<Arg> {
    under(
        "Thin",
        [
            switch("ssh_wipe", "wipe", "Leave no file or process of natron's on the hosts").short('w'),
            switch("rand_thin_dir", "rand-thin-dir", "Use a folder of this run's own, and remove it").short('W'),
            switch("regen_thin", "regen-thin", "Upload the thin even where it is cached").short('t').alias("thin"),
            crate::cli::bundle::flag(),
        ],
    )
}

pub fn output() -> Vec<Arg> {
    under(
        "Output",
        [
            switch("static", "static", "Print all results together, once every host has answered").short('s'),
            switch("verbose", "verbose", "Print the job id").short('v'),
        ],
    )
}

/// salt-ssh's flags for its Python thin. `docs/migrating.md` says why each has nothing to do.
fn without_effect() -> Vec<Arg> {
    let with_value = [
        ("min_extra_mods", "min-extra-modules"),
        ("thin_extra_mods", "thin-extra-modules"),
        ("python2_bin", "python2-bin"),
        ("python3_bin", "python3-bin"),
    ];
    let switches = [switch("relenv", "relenv", ""), switch("thin_exclude_saltexts", "thin-exclude-saltexts", "")];
    with_value
        .map(|(key, long)| option(key, long, "TEXT", ""))
        .into_iter()
        .chain(switches)
        .map(|flag| flag.hide(true))
        .collect()
}
