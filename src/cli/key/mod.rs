//! `natron key`: manages a master's keys, as `salt-key` does.

mod change;
mod generate;
mod show;

use change::Change;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};

use super::flags::{self, checked, option, switch, under};
use super::screen::Screen;
use crate::base::config::{Role, Setting, Settings};
use crate::base::pattern::glob_matches;
use crate::base::{Error, Map, Result, Value};
use crate::cli::output;
use crate::pki::{KeyStore, MasterKeys, State};

const EXAMPLES: &str = "Examples:
  natron key                   list all keys
  natron key -f web1           compare this fingerprint with the minion's, then
  natron key -a web1           accept it
  natron key -d 'db*,web1' -y  delete keys without being asked";

/// Salt's flags for `external_auth`, and whether each takes a value.
const UNSUPPORTED: [(&str, bool); 4] = [("auth", true), ("username", true), ("password", true), ("make-token", false)];

pub fn define() -> Command {
    let actions = [
        checked(
            option("list", "list", "STATE", "List the accepted, unaccepted, rejected or denied keys, or all"),
            |state| state.parsed("accepted, unaccepted, rejected, denied or all", show::states_named),
        )
        .short('l'),
        switch("list_all", "list-all", "List all keys; the default").short('L'),
        option("accept", "accept", "IDS", "Accept these pending keys; globs, with commas between").short('a'),
        switch("accept_all", "accept-all", "Accept all pending keys").short('A'),
        option("reject", "reject", "IDS", "Reject these pending keys").short('r'),
        switch("reject_all", "reject-all", "Reject all pending keys").short('R'),
        option("delete", "delete", "IDS", "Delete these keys, in any state").short('d'),
        switch("delete_all", "delete-all", "Delete every minion's key").short('D'),
        option("print", "print", "IDS", "Print these public keys").short('p'),
        switch("print_all", "print-all", "Print all public keys").short('P'),
        option("finger", "finger", "IDS", "Print these fingerprints; master.pub gives `master_finger`").short('f'),
        switch("finger_all", "finger-all", "Print all fingerprints").short('F'),
        option("gen_keys", "gen-keys", "NAME", "Make the key pair NAME.pem and NAME.pub"),
        switch("gen_signature", "gen-signature", "Sign the master's public key"),
    ];
    let changing = [
        switch("yes", "yes", "Do not ask").short('y'),
        switch("include_accepted", "include-accepted", "Also reject accepted keys"),
        switch("include_rejected", "include-rejected", "Also accept rejected keys"),
        switch("include_denied", "include-denied", "Also accept or reject denied keys"),
        switch("include_all", "include-all", "Like --include-accepted or --include-rejected"),
        checked(option("rotate_aes_key", "rotate-aes-key", "BOOL", "False keeps the master's AES key"), Setting::flag),
        checked(
            option("preserve_minions", "preserve-minions", "BOOL", "True keeps a deleted minion's cached data"),
            Setting::flag,
        ),
    ];
    let generating = [
        option("gen_keys_dir", "gen-keys-dir", "DIR", "Put the key pair here instead of the current folder"),
        checked(option("keysize", "keysize", "BITS", "From 2048, the default, to 8192"), generate::key_size),
        option("user", "user", "USER", "Give the key pair to this user").short('u'),
        switch("auto_create", "auto-create", "Make the signing key pair if there is none"),
        option("priv", "priv", "FILE", "Sign with this key instead of master_sign.pem"),
        option("pub", "pub", "FILE", "Sign this key instead of master.pub"),
        option("signature_path", "signature-path", "DIR", "Put the signature here instead of pki_dir"),
    ];
    let unsupported = UNSUPPORTED.map(|(name, has_value)| match name {
        "auth" => option(name, name, "X", "").aliases(["eauth", "external-auth"]),
        _ if has_value => option(name, name, "X", ""),
        _ => switch(name, name, "").short('T'),
    });
    Command::new("key")
        .about("List, accept, reject and delete minions' keys, as salt-key does")
        .after_help(EXAMPLES)
        .group(ArgGroup::new("action").args(actions.iter().map(Arg::get_id)))
        .args(under("Action", actions))
        .args(under("Changing keys", changing))
        .args(under("Making keys and signatures", generating))
        .args(flags::output())
        // Here -l means --list.
        .args(
            flags::configuration()
                .into_iter()
                .map(|flag| if flag.get_short() == Some('l') { flag.short(None) } else { flag }),
        )
        .args(unsupported.map(|flag| flag.hide(true)))
        // It silences nothing in salt-key either.
        .arg(switch("quiet", "quiet", "").short('q').hide(true))
        .arg(Arg::new("STRAY").action(ArgAction::Append).hide(true))
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let mut settings = flags::settings(matches, "salt-key", Role::Master)?;
    settings.admit(&[crate::base::config::Use::Keys])?;
    if let Some((name, _)) = UNSUPPORTED.iter().find(|(name, _)| settings.was_typed(name)) {
        return Err(Error::unsupported(format!("--{name} is not supported"))
            .hint("run this as the master's user, or use the API's wheel client"));
    }
    let action = matches.get_one::<clap::Id>("action").map_or("list_all", clap::Id::as_str);
    let (verb, argument) = match action.strip_suffix("_all") {
        Some(verb) => (verb, None),
        None => (action, matches.try_get_one::<String>(action).ok().flatten().map(String::as_str)),
    };
    if let Some(stray) = matches.get_one::<String>("STRAY") {
        check_stray(action, stray)?;
    }
    if settings.text("output")?.is_none_or(|name| name == "highstate") {
        settings.set("output", "key");
    }
    let mut screen = Screen::open(&settings)?;
    let pattern = Pattern(argument);
    let status = match verb {
        "gen_keys" => generate::key_pair(argument.unwrap_or_default(), &settings, &mut screen),
        "gen_signature" => generate::signature(&MasterKeys::open(&settings)?, &settings, &mut screen),
        "list" => show::list(&open(&settings)?.store, argument.unwrap_or("all"), &mut screen),
        "print" => show::keys(&open(&settings)?.store, pattern, &mut screen),
        "finger" => show::fingerprints(&open(&settings)?.store, pattern, &settings, &mut screen),
        "accept" => change::run(Change::Accept, &open(&settings)?, pattern, &settings, &mut screen),
        "reject" => change::run(Change::Reject, &open(&settings)?, pattern, &settings, &mut screen),
        _ => change::run(Change::Delete, &open(&settings)?, pattern, &settings, &mut screen),
    }?;
    screen.close().map(|()| status)
}

/// salt-key ignores them: `-A web1` accepts every key, and `-d web1 web2` leaves web2 its access.
fn check_stray(action: &str, word: &str) -> Result<()> {
    match action {
        // Salt's manual says `salt-key -F master`.
        "finger_all" => {}
        "list" | "list_all" | "print" | "print_all" | "finger" => log::warn!("ignoring the argument {word:?}"),
        _ => {
            return Err(Error::usage(format!("unexpected argument {word:?}; nothing was changed"))
                .hint("give -a, -r or -d one argument, with commas between ids and globs in quotes"));
        }
    }
    Ok(())
}

fn open(settings: &Settings) -> Result<MasterKeys> {
    let master = MasterKeys::open(settings)?;
    if master.store.dir().try_exists().is_ok_and(|exists| !exists) {
        log::warn!("{} does not exist; is this the master's user and configuration?", master.store.dir().display());
    }
    Ok(master)
}

/// Globs with commas between; `None` for the flags that mean all keys.
#[derive(Clone, Copy)]
struct Pattern<'a>(Option<&'a str>);

impl<'a> Pattern<'a> {
    fn matches(self, id: &str) -> bool {
        self.0.is_none() || self.globs().any(|glob| glob_matches(glob, id))
    }

    fn globs(self) -> impl Iterator<Item = &'a str> {
        self.0
            .into_iter()
            .flat_map(|text| text.split(',').filter(move |glob| !glob.is_empty() || text.trim_matches(',').is_empty()))
    }

    /// The globs that match none of the ids.
    fn misses(self, ids: &[&str]) -> Vec<&'a str> {
        self.globs().filter(|glob| !ids.iter().any(|id| glob_matches(glob, id))).collect()
    }
}

/// The states in the order of the salt-key that made this folder, which shows in JSON.
fn states_in_order(store: &KeyStore) -> [State; 4] {
    use State::{Accepted, Denied, Pending, Rejected};
    if store.has_3008_layout() { [Pending, Rejected, Accepted, Denied] } else { [Accepted, Pending, Rejected, Denied] }
}

/// The matching ids of each state that has some.
fn find(store: &KeyStore, states: &[State], pattern: Pattern<'_>) -> Result<Vec<(State, Vec<String>)>> {
    let mut found = Vec::new();
    for &state in states {
        let mut ids = store.list(state)?;
        ids.retain(|id| pattern.matches(id));
        found.extend((!ids.is_empty()).then_some((state, ids)));
    }
    Ok(found)
}

fn ids_of(found: &[(State, Vec<String>)]) -> Vec<&str> {
    found.iter().flat_map(|(_, ids)| ids).map(String::as_str).collect()
}

fn display(screen: &mut Screen, document: Map) {
    screen.show(|out, options| output::write_value(out, &Value::Map(document), options));
}
