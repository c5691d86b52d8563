use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::base::config::Refusals;
use crate::base::job::Argument;
use crate::base::testing::seeded;
use crate::base::{json, yaml};

fn found(text: &str, role: Role) -> Refusals {
    let document = Setting::document("file", yaml::parse(text, "file").unwrap(), "file");
    Refusals::find(&document.entries().unwrap(), role)
}

/// Each line has a name, and Salt's default on each side that has one.
fn salts() -> impl Iterator<Item = (String, Value)> {
    let lines = include_str!("../../../../tests/recorded/salt-settings.jsonl").lines();
    lines.map(|line| json::parse(line).unwrap()).map(|line| (line.get("name").unwrap().to_string(), line))
}

#[test]
fn every_setting_of_salts_has_a_row() {
    assert!(salts().count() > 550);
    let lacks_row = |name: &String| !ENTRIES.iter().any(|entry| entry.covers(name));
    assert_eq!(salts().map(|(name, _)| name).filter(lacks_row).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn salts_names_and_defaults_pass() {
    for (name, line) in salts() {
        for role in [Role::Master, Role::Minion] {
            let default = line.get(role.name()).cloned().unwrap_or_default();
            assert_eq!(judge(&Setting::from_value(&name, &default, role.name()), role), None);
        }
    }
}

#[test]
fn no_key_has_two_verdicts() {
    for (name, entries) in BY_NAME.iter() {
        for role in [Role::Master, Role::Minion] {
            let deciding = entries.iter().filter(|entry| entry.is_for(role));
            // A master refuses what a minion may pass over.
            let allowed = if (*name, role) == ("open_mode", Role::Master) { 2 } else { 1 };
            assert!(deciding.count() <= allowed, "{name}");
        }
    }
}

#[test]
fn the_code_names_each_key_that_is_obeyed() {
    fn gather(folder: &Path, code: &mut String) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            match path.file_name().unwrap().to_str().unwrap() {
                "table" | "tests" | "tests.rs" => {}
                _ if path.is_dir() => gather(&path, code),
                name if name.ends_with(".rs") => *code += &std::fs::read_to_string(&path).unwrap(),
                _ => {}
            }
        }
    }
    let mut code = String::new();
    gather(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut code);
    let obeyed = ENTRIES.iter().filter(|entry| entry.row.verdict == Verdict::Obeyed).map(|entry| entry.name);
    // A git remote's option is read under either prefix.
    // So is a returner's, and a section's keys are read below its name.
    let key = |name: &'static str| {
        ["gitfs_", "git_pillar_", "returner."]
            .iter()
            .fold(name, |it, prefix| it.trim_start_matches(prefix))
            .trim_end_matches(".*")
    };
    let is_named = |name| [name, key(name)].iter().any(|it| code.contains(&format!("\"{it}\"")));
    assert_eq!(obeyed.filter(|name| !is_named(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_setting_stops_what_it_affects_and_no_more() {
    let stops = |text: &str, call: &str| {
        let mut words = call.split(' ');
        let function = words.next().unwrap();
        let argument = |word: &str| match word.split_once('=') {
            Some((name, value)) => Argument::named(name, value),
            None => Argument::positional(word),
        };
        found(text, Role::Minion).stopping().admit_call(function, &words.map(argument).collect::<Vec<_>>()).is_err()
    };
    for (text, stopped, passed) in [
        ("hgfs_remotes: [x]", "state.apply web,cp.list_master,cmd.script salt://a", "test.ping,pillar.items,cp.recv"),
        ("fileserver_followsymlinks: no", "cp.get_file", "cmd.run ls"),
        ("master_top: {a: b}", "state.apply test=1,state.show_top,state.highstate", "state.apply web,state.sls web"),
        ("providers: {pkg: yumpkg}", "pkg.install", "service.start"),
        ("pilar_roots: {}", "pillar.items,state.apply", "test.ping,cp.list_master"),
    ] {
        stopped.split(',').for_each(|call| assert!(stops(text, call), "{text} lets {call} pass"));
        passed.split(',').for_each(|call| assert!(!stops(text, call), "{text} stops {call}"));
    }
    let error = found("a: 1\nfips_mode: true", Role::Master).admit(&[Use::Ssh]).unwrap_err();
    assert_eq!(error.message, "file:2: `fips_mode` is not supported: algorithms would not be restricted");
    assert_eq!(found("fips_mode: true", Role::Master).admit(&[Use::Keys]), Ok(()));
}

#[test]
fn a_value_that_changes_nothing_passes() {
    let own = "schedule: {__mine_interval: {function: mine.update}, enabled: true}";
    let text = format!("{own}\ntransport: ZeroMQ\nfileserver_backend: roots\nmaster_tops: {{}}\nfips_mode: no\nssl:");
    assert!(found(&text, Role::Minion).is_empty());
    for text in ["fileserver_backend: [roots, hg]", "fileserver_backend: []"] {
        assert!(!found(text, Role::Minion).is_empty(), "{text}");
    }
}

#[test]
fn a_slip_is_named_with_the_right_spelling() {
    for (typed, meant) in [
        ("pilar_roots", "pillar_roots"),
        ("Pillar-Roots", "pillar_roots"),
        ("pillarroots", "pillar_roots"),
        ("file_root", "file_roots"),
        ("flie_roots", "file_roots"),
        ("gitfs_remote", "gitfs_remotes"),
        ("ext_pillars", "ext_pillar"),
        ("fips_mod", "fips_mode"),
        ("FIPS_MODE", "fips_mode"),
        ("whitelst_modles", "whitelist_modules"),
        ("whitelist_state_module", "whitelist_state_modules"),
        ("require_minion_signed_messages", "require_minion_sign_messages"),
        ("pilarenv", "pillarenv"),
        ("fail_hard", "failhard"),
        ("readonly", "read_only"),
    ] {
        let refusal = judge(&Setting::from_value(typed, &true.into(), "file"), Role::Master).expect(typed);
        assert_eq!(refusal.error.message, format!("file: `{typed}` is not a setting; did you mean `{meant}`?"));
        assert!(!refusal.stops.is_empty(), "{typed}");
    }
}

#[test]
fn keys_of_ones_own_pass() {
    let own = "user_name roles users router interfaces environments ssl_port sshd_port ssh_users rest_port lock_dir tmp_file \
        master_ip master_port2 mysql.user postgres.host datacenter app_root my_pillar_roots feature provider tests \
        sms_list boot_dir grain_size db_password rendered http_proxy state_name ssh_host ssh_key gitfs_provider";
    for (key, role) in own.split_whitespace().flat_map(|key| [(key, Role::Master), (key, Role::Minion)]) {
        assert_eq!(judge(&Setting::from_value(key, &true.into(), "file"), role), None);
    }
}

#[test]
fn a_letter_left_out_of_a_name_of_several_words_is_noticed() {
    let is_plain = |name: &&str| name.contains('_') && !name.contains(|c: char| c == '*' || c.is_ascii_digit());
    let slips = |name: &'static str| {
        let letters = name.match_indices(|c: char| c.is_ascii_lowercase());
        letters.map(move |(at, _)| (format!("{}{}", &name[..at], &name[at + 1..]), name))
    };
    let all = ENTRIES.iter().map(|entry| entry.name).filter(is_plain).flat_map(slips);
    assert_eq!(all.filter(|(typed, name)| !is_slip_for(typed, name)).collect::<Vec<_>>(), []);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_key_can_be_judged(key in "\\PC{0,12}|[a-z_-]{0,20}") {
        let refusal = judge(&Setting::from_value(&key, &true.into(), "file"), Role::Master);
        prop_assert!(refusal.is_none_or(|refusal| refusal.error.message.starts_with("file: ")));
    }
}
