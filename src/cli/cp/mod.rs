//! `natron cp`: its flags, and which way the files go.

mod minions;

use std::sync::Arc;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};

use super::flags::{self, switch, under};
use super::{evidence, exec, hosts, screen, ssh};
use crate::base::config::{Role, Settings};
use crate::base::{Error, Result};
use crate::controller::{self, FileCopy, Work};
use crate::master::client::Client;
use crate::roster;

const EXAMPLES: &str = "Over SSH, to and from the roster's hosts:
  natron cp motd 'web*:/etc/motd'
  natron cp site app.tar.gz 'web*:/srv/'
  natron cp 'web*:/var/log/nginx' logs        (into logs/web1/nginx, logs/web2/nginx, ...)
To this master's minions, as salt-cp; where there is no master, to the roster's hosts:
  natron cp '*' motd /etc/motd
  natron cp --chunked 'web*' site/ app.tar.gz /srv/";

pub fn define() -> Command {
    let paths = Arg::new("PATH").action(ArgAction::Append).num_args(2..).required(true).value_hint(ValueHint::AnyPath);
    let for_minions = [
        switch("chunked", "chunked", "Send in pieces: for binary and large files and for folders; keeps modes")
            .short('C'),
        switch("gzip", "no-compression", "Do not compress the pieces").short('n').action(ArgAction::SetFalse),
        exec::definition::timeout(),
    ];
    Command::new("cp")
        .about("Copy files to or from the roster's hosts, or to minions as salt-cp does")
        .after_help(EXAMPLES)
        .arg(paths.help("SOURCE... TARGET:PATH, or TARGET:PATH... FOLDER, or TARGET SOURCE... PATH"))
        .arg(switch("recursive", "recursive", "").short('r').hide(true))
        .args(under("For minions", for_minions))
        .args(
            hosts::target_flags()
                .into_iter()
                .map(|flag| if flag.get_id() == "compound" { flag.short(None) } else { flag }),
        )
        .args(ssh_flags())
        .args(flags::output())
        .args(flags::configuration())
}

fn ssh_flags() -> Vec<Arg> {
    [hosts::roster_flags(), hosts::login_flags(), ssh::definition::pace(), evidence::flags()].concat()
}

/// `TARGET:PATH`. A target may have colons of its own, but no slash.
fn remote(word: &str) -> Option<(&str, &str)> {
    let colon = word.split('/').next()?.rfind(':').filter(|colon| *colon > 0)?;
    Some((&word[..colon], &word[colon + 1..]))
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let words = exec::words(matches, &["PATH"]);
    let usage = || Error::usage("name the hosts on one side, as in 'web*:/etc/motd'").hint("see natron cp --help");
    let (last, others) = words.split_last().ok_or_else(usage)?;
    let fetched: Option<Vec<_>> = others.iter().map(|word| remote(word)).collect();
    let (target, copy) = match (remote(last), fetched, others) {
        (Some(_), Some(_), _) => return Err(usage()),
        (Some((target, path)), ..) => (target, FileCopy::to_hosts(others.into(), path.into())),
        (None, Some(all), _) if all.iter().all(|it| it.0 == all[0].0) => {
            (all[0].0, FileCopy::from_hosts(all.iter().map(|it| it.1.into()).collect(), last.clone()))
        }
        (None, None, [target, sources @ ..]) if !sources.is_empty() => {
            let is_typed = |flag: &Arg| matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
            let settings = flags::settings(matches, "salt-cp", Role::Master)?;
            if !ssh_flags().iter().any(is_typed) && !has_only_a_roster(&settings)? {
                return minions::run(target, sources, last, &settings);
            }
            (target.as_str(), FileCopy::to_hosts(sources.into(), last.clone()))
        }
        _ => return Err(usage()),
    };
    over_ssh(target, copy?, flags::settings(matches, "salt-ssh", Role::Master)?)
}

/// A master that is merely stopped has its key, and its minions may be other hosts than the roster's.
fn has_only_a_roster(settings: &Settings) -> Result<bool> {
    let has_no_key = settings.pki_dir().join("master.pem").try_exists().is_ok_and(|exists| !exists);
    Ok(has_no_key && !Client::new(settings)?.has_socket() && roster::file_path(settings).is_ok_and(|it| it.exists()))
}

fn over_ssh(target: &str, mut copy: FileCopy, settings: Settings) -> Result<u8> {
    copy.max_bytes = settings.size("ssh_max_output")?;
    let bar = std::sync::LazyLock::new(screen::start_byte_progress);
    copy.meter = Arc::new(move |expected, passed| {
        bar.inspect(|bar| bar.inc_length(expected)).inspect(|bar| bar.inc(passed));
    });
    let work = Work::Copy(copy);
    controller::admit(&work, settings.refusals())?;
    ssh::run_work(target, work, settings)
}
