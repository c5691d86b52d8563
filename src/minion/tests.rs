use std::collections::BTreeSet;
use std::time::Duration;

use proptest::prelude::*;

use super::config::{Backoff, Config, Master};
use super::replay::Seen;
use super::{files, outbox, returns};
use crate::base::config::Settings;
use crate::base::job::Return;
use crate::base::testing::{any_binary_value, any_text, seeded};
use crate::base::{Error, Map, Value, logger, map, yaml};
use crate::pki::Crypticle;

fn load(text: &str) -> Map {
    yaml::load(text, "test").unwrap().as_map().unwrap().clone()
}

fn cache() -> tempfile::TempDir {
    let cache = tempfile::tempdir().unwrap();
    files::prepare(cache.path()).unwrap();
    cache
}

#[test]
fn masters_are_read_in_every_form() {
    let text = "{master: [a.example, 'b:1', '::1', '[::2]', '[::3]:2', ' 10.0.0.1 ', 'a.example:9'], master_port: 9}";
    let config = Config::new(&Settings::from_flags(load(text))).unwrap();
    let found: Vec<_> = config.masters.iter().map(|master| (master.host.as_str(), master.port)).collect();
    assert_eq!(found, [("a.example", 9), ("b", 1), ("::1", 9), ("::2", 9), ("::3", 2), ("10.0.0.1", 9)]);
}

#[test]
fn a_wrong_or_unsafe_setting_is_named() {
    for (text, expected) in [
        ("{master: 'a,b'}", "several masters as a list"),
        ("{master: 'a:99999'}", "no host name or address"),
        ("{master: []}", "`master` names no master"),
        ("{master_type: func}", "`master_type` must be str or failover"),
        ("{signing_algorithm: md5}", "`signing_algorithm`: unknown algorithm"),
        ("{always_verify_signature: true}", "needs `verify_master_pubkey_sign: true`"),
        ("{auth_timeout: soon}", "`auth_timeout` must be a number of seconds"),
        ("{startup_states: sls}", "`startup_states` needs `sls_list`"),
        ("{process_count_max: many}", "must be a whole number"),
    ] {
        let settings = Settings::from_flags(load(text));
        let error = Config::new(&settings).map(drop).unwrap_err();
        assert!(error.to_string().contains(expected), "{text}: {error}");
    }
}

#[test]
fn masters_are_shuffled_on_request_but_not_the_one_to_fail_back_to() {
    let orders = |settings: &str| {
        let text = format!("{{master: [a, b, c], master_type: failover, {settings}}}");
        let config = Config::new(&Settings::from_flags(load(&text))).unwrap();
        Vec::from_iter((0..500).map(|_| crate::minion::reconnect::order(&config)).collect::<BTreeSet<_>>())
    };
    assert_eq!(orders("master_shuffle: false"), [[0, 1, 2]]);
    assert_eq!(orders("master_shuffle: true").len(), 6);
    assert_eq!(orders("random_master: true, master_failback: true"), [[0, 1, 2], [0, 2, 1]]);
}

#[test]
fn a_wait_doubles_up_to_its_limit() {
    let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(10) };
    assert_eq!([0, 1, 3, 4, u32::MAX].map(|failures| backoff.after(failures).as_secs()), [1, 2, 8, 10, 10]);
}

#[test]
fn a_serial_must_rise_under_each_key_even_after_a_restart() {
    let (cache, key) = (cache(), Crypticle::generate());
    let mut seen = Seen::load(cache.path());
    seen.advance("a", &key, 5).unwrap();
    assert!(seen.start("jid") && !seen.start("jid"));
    let mut seen = Seen::load(cache.path());
    assert!(seen.advance("a", &key, 5).unwrap_err().message.contains("replay"));
    assert_eq!(seen.advance("a", &key, 6), Ok(()));
    assert_eq!(seen.advance("a", &Crypticle::generate(), 1), Ok(()));
}

#[test]
fn the_oldest_returns_make_way() {
    let cache = cache();
    for number in 0..outbox::MAX_RETURNS {
        std::fs::write(files::outbox(cache.path()).join(format!("{number:04}")), "").unwrap();
    }
    outbox::store(cache.path(), "new", b"x").unwrap();
    let kept = outbox::list(cache.path());
    assert_eq!((kept.len(), &*kept[0].0, &*kept[kept.len() - 1].0), (outbox::MAX_RETURNS, "0001", "new"));
}

#[test]
fn several_functions_return_maps_or_lists() {
    let job = load("{jid: '1', fun: [a, b], arg: [[], []], tgt: '*'}");
    let outcomes = || {
        let results = [
            Ok(Return { value: true.into(), retcode: 0, masked: None }),
            Err(Error::execution("Error running 'b': no")),
        ];
        results.map(|result| returns::of_function("b", result)).to_vec()
    };
    let rest = "jid: '1', fun: [a, b], fun_args: [[], []]";
    let maps = "success: {a: true, b: false}, return: {a: true, b: 'ERROR: no'}, retcode: {a: 0, b: 1}";
    assert_eq!(returns::build(&job, outcomes(), false), load(&format!("{{{maps}, {rest}}}")));
    let lists = "success: [true, false], return: [true, 'ERROR: no'], retcode: [0, 1]";
    assert_eq!(returns::build(&job, outcomes(), true), load(&format!("{{{lists}, {rest}}}")));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_kept_return_survives_and_nothing_else_passes_for_one(master in any_text(), value in any_binary_value()) {
        let load = map! { "return" => value.clone() };
        prop_assert_eq!(outbox::decode(&outbox::encode(&master, load.clone()).unwrap()), Ok((master, load)));
        let mut newer = Vec::new();
        let kept = Value::from(map! { "version" => 2, "master" => "m", "load" => value });
        crate::base::msgpack::write(&mut newer, &kept).unwrap();
        prop_assert!(outbox::decode(&newer).is_err());
    }

    #[test]
    fn a_masters_host_is_a_plain_name_or_address(name in r"[\[\]a:1. /-]{0,10}") {
        prop_assert!(Master::parse(&name, 1).is_none_or(|master| !master.host.contains(['[', ']', ' ', '/'])));
    }

    #[test]
    fn a_log_line_stays_one_line(text in any_text()) {
        prop_assert!(!logger::one_line(&text).contains(char::is_control));
    }
}
