//! The flags of `natron exec`.

use clap::{Arg, ArgAction, Command};

use crate::base::config::Setting;
use crate::cli::flags::{self, checked, option, share, switch, under};
use crate::cli::{evidence, hosts, login, page, retry, stream, undoable};

const EXAMPLES: &str = "Examples:
  natron exec '*' test.ping
  natron exec -G os:Debian state.apply test=True
  natron exec 'web*' service.restart nginx --batch-size 10% --failhard";
pub const STREAM: &str = "exec_stream";
pub const DEADLINE: &str = "exec_deadline";
pub const MAX_FAILURES: &str = "exec_max_failures";
pub const UNSUPPORTED: [(&str, bool); 3] = [("config-dump", false), ("output-diff", false), ("profile", false)];

pub fn define() -> Command {
    Command::new("exec")
        .about("Run a function on this master's minions, as salt does")
        .after_help(EXAMPLES)
        .arg(Arg::new("TARGET").help("The minions: a glob over their ids, unless a flag says otherwise"))
        .arg(Arg::new("FUNCTION").help("The function, such as cmd.run; several have commas between"))
        .arg(Arg::new("ARGUMENT").action(ArgAction::Append).help("Its arguments, as VALUE or NAME=VALUE"))
        .args(job())
        .args([evidence::dry_run_flag(), evidence::drift_flag().conflicts_with("async")])
        .args(undoable::flags())
        .args(pace())
        .args(hosts::target_flags())
        .args(login::flags())
        .args(flags::output())
        .args(output())
        .args([stream::flag(STREAM), page::flag().help_heading("Output")])
        .args(flags::configuration())
        .args(flags::unsupported(&UNSUPPORTED))
}

pub fn timeout() -> Arg {
    let help = "Wait this long before asking minions whether they are still working; 5s by default";
    checked(option("timeout", "timeout", "TIME", help), Setting::seconds).short('t')
}

fn job() -> Vec<Arg> {
    under(
        "Job",
        [
            timeout(),
            switch("async", "async", "Print the job id, and do not wait").conflicts_with_all([
                "batch",
                "static",
                STREAM,
                DEADLINE,
                MAX_FAILURES,
                page::KEY,
            ]),
            switch("preview_target", "preview-target", "List the minions that the target means, and run nothing"),
            switch("doc", "doc", "Describe the minions' functions").short('d').alias("documentation"),
            option("no_parse", "no-parse", "NAMES", "Keep the values of these keywords as text; commas between"),
            option("args_separator", "args-separator", "TEXT", "Stands between the arguments of several functions"),
            option("metadata", "metadata", "YAML", "Data that goes with the job and its returns"),
            switch("start_event", "start-event", "Have each minion fire an event when it starts"),
            option("ret", "return", "NAMES", "The returners that salt-minions send their results to"),
            option("ret_config", "return_config", "NAME", "Their alternative configuration"),
            option("ret_kwargs", "return_kwargs", "YAML", "Their settings"),
            option("module_executors", "module-executors", "YAML", "The executors that salt-minions run it with"),
            option("executor_opts", "executor-opts", "YAML", "Their settings"),
        ],
    )
}

fn pace() -> Vec<Arg> {
    let count = |flag| checked(flag, Setting::number::<usize>);
    under(
        "Pace",
        [
            checked(option("batch", "batch-size", "N[%]", "Have it running on at most N minions at once"), share)
                .short('b')
                .alias("batch"),
            checked(
                option("batch_wait", "batch-wait", "TIME", "Leave a minion's place empty this long"),
                Setting::seconds,
            ),
            switch("failhard", "failhard", "Start no more batches after a failure"),
            checked(
                option(MAX_FAILURES, "max-failures", "N[%]", "Start no more batches once N minions have failed"),
                share,
            ),
            checked(
                option(DEADLINE, "deadline", "TIME", "End a minion's job after this long, such as 90 or 5m"),
                Setting::seconds,
            ),
            retry::flag(),
            count(option("batch_safe_limit", "batch-safe-limit", "N", "Use batches if N or more minions are meant")),
            checked(option("batch_safe_size", "batch-safe-size", "N[%]", "The size of those; 8 by default"), share),
            count(option("subset", "subset", "N", "Run it on N of the minions that answer, chosen at random")),
        ],
    )
}

fn output() -> Vec<Arg> {
    under(
        "Output",
        [
            switch("static", "static", "Print all results together, at the end").short('s'),
            switch("verbose", "verbose", "Print the job id as a heading").short('v'),
            switch("show_jid", "show-jid", "Print the job id"),
            switch("cli_summary", "summary", "Count the minions that returned, did not, and failed"),
            switch("progress", "progress", "Show only the progress and that summary").short('p'),
            switch("show_timeout", "hide-timeout", "Print nothing for a minion that did not return")
                .action(ArgAction::SetFalse),
        ],
    )
}
