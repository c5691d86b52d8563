//! The fuzz targets for OpenSSH's files. They keep to a scratch folder, run no command and open no connection.

use std::fs;

use super::Login;
use super::config::{Config, LocalUser};
use super::known_hosts::{KnownHosts, plain_hosts};
use super::route::{Route, Router};
use crate::base::Result;
use crate::base::known_hosts::Marker;
use crate::modules::ssh::system::known_hosts as edited;

/// The input's first line is a name to look up, and the rest is the file.
pub fn known_hosts(input: &[u8]) {
    let Some(end) = input.iter().position(|&byte| byte == b'\n') else { return };
    let (name, content) = (String::from_utf8_lossy(&input[..end]).to_ascii_lowercase(), &input[end + 1..]);
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "[]:.-_".contains(c);
    if !name.is_empty() && name.chars().all(is_in_name) {
        recording_loses_nothing(&name, content);
        editing_loses_nothing(&name, content);
    }
}

fn recording_loses_nothing(name: &str, content: &[u8]) {
    let scratch = tempfile::tempdir().expect("there is a scratch folder");
    let path = scratch.path().join("known_hosts");
    fs::write(&path, content).expect("the file is written");
    let Ok(mut known) = KnownHosts::load(&path) else { return };
    let lines = |known: &KnownHosts, name: &str| -> Vec<_> {
        known.find(name).into_iter().map(|entry| (entry.line, entry.marker, entry.key)).collect()
    };
    for (host, _) in plain_hosts(&path).expect("it was read before").iter().filter(|(_, port)| port.is_none()) {
        let is_vetoed = content.contains(&b'!') || content.contains(&b'|');
        assert!(is_vetoed || !lines(&known, &host.to_ascii_lowercase()).is_empty(), "{host:?} is listed, but unknown");
    }

    let before = lines(&known, name);
    known.record(name, "ssh-ed25519", b"new", content.len().is_multiple_of(2)).expect("the key is recorded");
    let after = lines(&known, name);
    let had_key = before.iter().any(|(_, marker, _)| *marker == Marker::Plain);
    assert!(after.starts_with(&before) && after.len() == before.len() + usize::from(!had_key), "{before:?} {after:?}");
    assert_eq!(KnownHosts::load(&path).map(|again| lines(&again, name)), Ok(after), "the next run reads it otherwise");
    assert!(fs::read(&path).is_ok_and(|now| now.starts_with(content)));
}

/// What the `ssh.*` functions do to a host's file.
fn editing_loses_nothing(name: &str, content: &[u8]) {
    let keys = |file: &edited::KnownHosts| -> indexmap::IndexSet<_> {
        file.find(name).into_iter().map(|found| (found.kind, found.key)).collect()
    };
    let mut file = edited::KnownHosts(content.to_vec());
    let before = keys(&file);
    file.hash().expect("the names are hashed");
    assert_eq!(keys(&file), before, "hashing changed the keys");
    file.remove(name, None);
    assert!(keys(&file).is_empty());
    file.add(&edited::HostKey { names: name.into(), kind: "ssh-ed25519".into(), key: "AAAA".into() });
    assert_eq!(keys(&file).len(), 1);
}

/// Whether reading it could run a command (`Match exec`, or `getent` for `~user`) or include a file outside `~/.ssh`.
/// This looks at the bare text, so that it does not rest on the parser under test.
fn reaches_out(text: &str) -> bool {
    let bare = text.to_ascii_lowercase().replace(['"', '\'', '\\'], "");
    let leaves_folder = |line: &str| line.contains("include") && line.contains(['/', '.', '$', '%']);
    bare.contains("exec") || bare.contains('~') || bare.split('\n').any(leaves_folder)
}

/// The input is `~/.ssh/config`. It may include itself, and a file named `more`.
pub fn ssh_config(input: &[u8]) {
    const SHELL_CODE: &str = "web;$(x)";

    let Some(text) = str::from_utf8(input).ok().filter(|text| !reaches_out(text)) else { return };
    let scratch = tempfile::tempdir().expect("there is a scratch folder");
    let (home, folder) = (scratch.path(), scratch.path().join(".ssh"));
    let file = folder.join("config");
    fs::create_dir(&folder).expect("the folder is made");
    fs::write(folder.join("more"), "Host db*\n  Port 2200\n").expect("the file is written");
    let load = |text: &str| -> Result<Router> {
        fs::write(&file, text).expect("the file is written");
        let uid = rustix::process::geteuid().as_raw();
        let local = LocalUser { name: "me".into(), uid, home: home.into(), machine: "desk.example".into() };
        Ok(Router { config: Config::load(Some(&file), local)?, config_file: None, generated_key: home.join("key") })
    };
    let route = |router: &Router, host: &str| router.route(&Login { host: host.into(), ..Login::default() });
    let of_web = |text: &str| -> Result<Route> { route(&load(text)?, "web") };

    let found = load(text).and_then(|router| {
        if let Some(command) = route(&router, SHELL_CODE).ok().as_ref().and_then(Route::proxy_command) {
            assert!(!command.contains(SHELL_CODE) || text.contains("$(x)"), "a name became code: {command}");
        }
        route(&router, "web")
    });
    if let Err(error) = &found {
        assert!(error.message.contains("/.ssh/"), "the file is not named: {error}");
    }
    if !text.contains(['\r', '\u{feff}']) {
        assert_eq!(of_web(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), found, "a BOM and CRLF changed it");
    }
    if let Ok(route) = of_web(&format!("User first\nPort 2201\n{text}")) {
        assert_eq!((route.user.as_str(), route.port), ("first", 2201), "the first value must win");
    }
}

#[cfg(test)]
#[test]
fn what_could_reach_out_is_not_read() {
    for text in ["Match !E\"x\"ec true", "Include ../x", "INCLUDE=/x", "Include ${HOME}", "IdentityFile ~ann/key"] {
        assert!(reaches_out(text), "{text}");
    }
    assert!(!reaches_out("Include more\nProxyCommand /bin/nc %h"));
}
