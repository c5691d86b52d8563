//! `natron bootstrap`: its flags, and the work that follows from them.

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::flags::{self, checked, option, switch, under};
use super::ssh::{self, definition};
use super::{evidence, hosts};
use crate::base::Result;
use crate::base::config::{Role, Setting, Use};
use crate::controller::Work;
use crate::controller::bootstrap::{Bootstrap, KeyFolders, Template};
use crate::minion::Master;
use crate::pki::MasterKeys;

const EXAMPLES: &str = "Examples:
  natron bootstrap -c /etc/salt 'web*' --master salt.example --test
  natron bootstrap -c /etc/salt 'web*' --master salt1.example --master salt2.example
  natron bootstrap -c /etc/salt db1 --master salt.example --adopt
  natron bootstrap -c /etc/salt web3 --remove";

pub fn define() -> Command {
    Command::new("bootstrap")
        .about("Turn a roster's hosts into running minions whose keys are accepted")
        .after_help(EXAMPLES)
        .arg(Arg::new("TARGET").required(true).help("The hosts: a glob over roster ids, unless a flag says otherwise"))
        .args(own_flags())
        .args(definition::pace().into_iter().filter(|flag| flag.get_id() != "retry_failed"))
        .args(hosts::target_flags())
        .args(hosts::roster_flags())
        .args(hosts::login_flags())
        .args(definition::thin())
        .args(flags::output())
        .args(definition::output().into_iter().filter(|flag| flag.get_id() != "verbose"))
        .args(evidence::flags())
        .args(flags::configuration())
}

fn own_flags() -> Vec<Arg> {
    let master = |text: &str| match Master::parse(text.trim(), 1).filter(|_| !text.starts_with('-')) {
        Some(master) => Ok(master.name),
        None => Err("it must be a name or an address, perhaps with :PORT"),
    };
    under(
        "Bootstrap",
        [
            option("masters", "master", "ADDRESS", "The master, as the hosts reach it; repeat it for failover")
                .action(ArgAction::Append)
                .value_parser(master)
                .required_unless_present("remove"),
            switch("only_plan", "test", "Show what would change, and change nothing"),
            switch("remove", "remove", "Undo a bootstrap, and delete its key on the master").conflicts_with("adopt"),
            switch("adopt", "adopt", "Take over salt-minion's id, key and settings, and stop it"),
            switch(
                "force",
                "force",
                "Replace another accepted key, accept a rejected id, or change a host's master key",
            ),
            checked(
                option(
                    "sign_in_timeout",
                    "sign-in-timeout",
                    "TIME",
                    "How long a minion has to sign in; 60s by default",
                ),
                Setting::seconds,
            ),
        ],
    )
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    settings.admit(&[Use::Ssh, Use::Keys])?;
    let (test, remove) = (matches.get_flag("only_plan"), matches.get_flag("remove"));
    let masters: Vec<_> = matches.get_many::<String>("masters").into_iter().flatten().map(String::as_str).collect();
    let master = MasterKeys::open(&settings)?;
    // With the wrong folder, --remove would leave the real master's keys without their hosts.
    master.store.master_public()?;
    let bootstrap = Bootstrap {
        keys: KeyFolders { master, keeps_data: settings.is_on("preserve_minion_cache")? },
        template: (!remove).then(|| Template::new(&masters, &settings)).transpose()?,
        adopt: matches.get_flag("adopt"),
        force: matches.get_flag("force"),
        test,
    };
    let target = matches.get_one::<String>("TARGET").map_or("", String::as_str);
    ssh::run_work(target, Work::Bootstrap(bootstrap.into()), settings)
}
