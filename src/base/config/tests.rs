use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;
use crate::base::{ErrorKind, Value, map, yaml};

/// A whole machine in a scratch folder: `etc/salt`, `home` and the working folder `work`.
struct Machine(TempDir);

impl Machine {
    fn with(files: &[(&str, &str)]) -> Self {
        let machine = Self(TempDir::new().unwrap());
        for (name, text) in files {
            let path = machine.path(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text.replace("{root}", machine.0.path().to_str().unwrap())).unwrap();
        }
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn environment(&self, variables: &[(&'static str, &str)]) -> Environment {
        let variables = [("HOME", "home")].iter().chain(variables).map(|(name, path)| (*name, self.path(path)));
        Environment {
            own_ids: vec![rustix::process::geteuid().as_raw()],
            variables: HashMap::from_iter(variables),
            working_dir: self.path("work"),
            system_root: self.0.path().to_owned(),
            is_root: false,
        }
    }

    fn load_with(&self, flags: Map, variables: &[(&'static str, &str)]) -> Result<Settings> {
        Settings::load_in(&Sources { command: "salt-ssh", flags, ..Sources::default() }, &self.environment(variables))
    }

    fn load(&self) -> Result<Settings> {
        self.load_with(Map::new(), &[])
    }
}

fn setting(text: &str) -> Setting {
    Setting::document("key", yaml::parse(text, "file").unwrap(), "file")
}

#[test]
fn flags_beat_the_saltfile_which_beats_the_master() {
    let machine = Machine::with(&[
        ("etc/salt/master", "a: master\nb: master\nc: master\nssh_user: master"),
        ("etc/salt/master.d/x.conf", "b: included\nc: included"),
        ("work/Saltfile", "salt-ssh: {c: saltfile, ssh_user: ops}\nsalt-call: {a: other}"),
        ("home/.salt/Saltfile", "salt-ssh: {a: unread}"),
    ]);
    let settings = machine.load_with(map! { "ssh_user" => "root" }, &[]).unwrap();
    let values = ["a", "b", "c", "ssh_user"].map(|key| settings.text(key).unwrap().unwrap());
    assert_eq!(values, ["master", "included", "saltfile", "root"]);
    assert!(settings.was_typed("ssh_user") && !settings.was_typed("c"));
}

#[test]
fn the_saltfile_is_found_as_in_salt_and_may_name_the_folder() {
    let machine = Machine::with(&[
        ("home/.salt/Saltfile", "salt-ssh: {config_dir: '{root}/own', user: ignored}"),
        ("own/master", "a: own"),
        ("named", "salt-ssh: {a: named}"),
    ]);
    let settings = machine.load().unwrap();
    assert_eq!(settings.text("a").unwrap().unwrap(), "own");
    assert!(settings.get("user").is_none());
    assert_eq!(
        machine.load_with(Map::new(), &[("SALT_SALTFILE", "named")]).unwrap().text("a").unwrap().unwrap(),
        "named"
    );
    assert!(machine.load_with(Map::new(), &[("SALT_SALTFILE", "absent")]).unwrap_err().message.contains("absent"));
}

#[test]
fn included_files_merge_with_each_other_and_replace_the_main_files_keys() {
    let machine = Machine::with(&[
        ("etc/salt/master", "roster_defaults: {sudo: true}\ninclude: extra/*"),
        ("etc/salt/master.d/1.conf", "roster_defaults: {user: a, port: 1}\nssh_options: [A=1]\nlast: default"),
        ("etc/salt/master.d/2.conf", "roster_defaults: {user: b}\nssh_options: [B=2, A=1]"),
        ("etc/salt/master.d/3.conf.bak", "roster_defaults: {user: backup}"),
        ("etc/salt/extra/x", "last: extra"),
    ]);
    let settings = machine.load().unwrap();
    assert_eq!(settings.map("roster_defaults").unwrap(), map! { "user" => "b", "port" => 1 });
    assert_eq!(settings.list("ssh_options").unwrap(), ["A=1", "B=2"]);
    assert_eq!(settings.text("last").unwrap().unwrap(), "extra");
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    for (name, text, message) in [
        ("etc/salt/master", "a: 1\nb: [", "master:"),
        ("etc/salt/master", "a: 1\na: 2", "master:2: found conflicting ID 'a'"),
        ("etc/salt/master", "ssh_user:ops", "master:1: `master` must be a map"),
        ("etc/salt/master", "\ninclude: master", "master:2: `include` makes"),
        ("etc/salt/master.d/a.conf", "- a", "a.conf:1: `a.conf` must be a map"),
        ("work/Saltfile", "salt-ssh: [a]", "Saltfile:1: `salt-ssh` must be a map"),
        (
            "work/Saltfile",
            "salt-ssh:\n  config_dir: /no/such",
            "Saltfile:2: the configuration folder /no/such does not",
        ),
    ] {
        let error = Machine::with(&[(name, text)]).load().unwrap_err();
        assert!(error.message.contains(message), "{text}: {error}");
    }
}

#[test]
fn an_ordinary_user_needs_no_set_up() {
    let machine = Machine::with(&[]);
    let settings = machine.load_with(Map::new(), &[("XDG_CACHE_HOME", "cache")]).unwrap();
    assert_eq!(settings.config_dir(), machine.path("home/.config/natron"));
    assert_eq!(settings.cache_dir(), machine.path("cache/natron/master"));
    assert_eq!(settings.pki_dir(), machine.path("home/.local/share/natron/pki/master"));
}

#[test]
fn root_uses_salts_folders() {
    let machine = Machine::with(&[]);
    let root = Environment { is_root: true, ..machine.environment(&[]) };
    let settings = Settings::load_in(&Sources::default(), &root).unwrap();
    assert_eq!(settings.config_dir(), machine.path("etc/salt"));
    assert_eq!(settings.cache_dir(), machine.path("var/cache/salt/master"));
    assert_eq!(settings.pki_dir(), machine.path("etc/salt/pki/master"));
}

#[test]
fn the_first_folder_in_use_holds_the_configuration() {
    let folders = ["home/.config/natron", "etc/salt", "home/.salt"];
    let rosters = folders.map(|folder| format!("{folder}/roster"));
    for first in 0..folders.len() {
        let machine = Machine::with(&rosters[first..].iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>());
        assert_eq!(machine.load().unwrap().config_dir(), machine.path(folders[first]));
        let named = machine.load_with(Map::new(), &[("SALT_CONFIG_DIR", "home")]).unwrap();
        assert_eq!(named.config_dir(), machine.path("home"));
    }
}

#[test]
fn root_dir_moves_the_cache_and_the_keys() {
    let settings = Machine::with(&[("etc/salt/master", "root_dir: /srv/r\npki_dir: /keys")]).load().unwrap();
    assert_eq!(settings.cache_dir(), Path::new("/srv/r/var/cache/salt/master"));
    assert_eq!(settings.pki_dir(), Path::new("/srv/r/keys"));
}

#[test]
fn file_roots_expand_wildcards() {
    let master = "file_roots: {base: ['{root}/f/*', /plain], 007: /one}";
    let machine = Machine::with(&[("etc/salt/master", master), ("f/b/x", ""), ("f/a/x", ""), ("f/.git/x", "")]);
    let roots = machine.load().unwrap().file_roots().unwrap();
    assert_eq!(roots["base"], [machine.path("f/a"), machine.path("f/b"), "/plain".into()]);
    assert_eq!(roots["007"], [Path::new("/one")]);
}

#[test]
fn a_refusal_names_the_included_file_or_the_saltfile() {
    let files =
        [("etc/salt/master.d/hg.conf", "\nhgfs_remotes: [x]"), ("work/Saltfile", "salt-ssh: {fips_mode: true}")];
    let machine = Machine::with(&files);
    let settings = machine.load().unwrap();
    let refusal = |of| settings.admit(&[of]).unwrap_err().into_details().message;
    assert!(refusal(Use::Files).contains("master.d/hg.conf:2: `hgfs_remotes` is not supported"));
    assert!(refusal(Use::Ssh).contains("work/Saltfile:1: `fips_mode` is not supported"));
    assert_eq!(settings.admit(&[Use::Keys, Use::Pillar]), Ok(()));
}

#[test]
fn values_are_read_as_the_type_that_is_needed() {
    for spelling in ["012345", "no", "1.10", "0x1f", "12:30"] {
        assert_eq!(setting(spelling).text().unwrap().unwrap(), spelling);
    }
    assert_eq!(["'False'", "Yes", "~"].map(|text| setting(text).flag().unwrap()), [Some(false), Some(true), None]);
    assert_eq!(["'22 '", "022", "0x16"].map(|text| setting(text).number::<u16>().unwrap().unwrap()), [22; 3]);
    assert_eq!(["90", "1.5m", "1:30", "90 S"].map(|text| setting(text).seconds().unwrap().unwrap().as_secs()), [90; 4]);
    assert_eq!(["1048576", "1M", "1024 kib"].map(|text| setting(text).size().unwrap().unwrap()), [1 << 20; 3]);
    assert_eq!(setting("one").list().unwrap(), ["one"]);
}

#[test]
fn a_wrong_value_is_refused_and_not_shown() {
    assert_eq!(setting("hunter2").flag().unwrap_err().message, "file:1: `key` must be true or false");
    assert_eq!(setting("[a]").text().unwrap_err().message, "file:1: `key` must be text, not a list");
    assert_eq!(setting("70000").number::<u16>().unwrap_err().message, "file:1: `key` cannot be 70000");
    assert_eq!(setting("sdb://vault/x").text().unwrap_err().kind, ErrorKind::Config);
    for text in ["-1", "1e400", "99999999999d", "5 weeks"] {
        assert!(setting(text).seconds().is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_flags_text_arrives_unchanged_and_every_fault_names_its_key(text in r"[0-9.]{0,24} ?[a-zA-Zé:-]{0,3}") {
        let flag = Setting::from_value("key", &Value::from(&text), "command line");
        prop_assert_eq!(flag.text().unwrap().unwrap_or_default(), text);
        let faults = [flag.flag().err(), flag.number::<u8>().err(), flag.seconds().err(), flag.size().err()];
        prop_assert!(faults.iter().flatten().all(|fault| fault.message.starts_with("command line: `key` ")));
    }

    #[test]
    fn units_multiply(count in 0..100_000_u64) {
        prop_assert_eq!(setting(&format!("{count}m")).seconds().unwrap(), Some(Duration::from_secs(count * 60)));
        prop_assert_eq!(setting(&format!("{count}G")).size().unwrap(), Some(count << 30));
    }
}
