//! What a minion or a stranger must not be able to do.

use proptest::prelude::*;

use super::*;
use crate::base::testing::{any_binary_value, seeded};
use crate::pki::Crypticle;
use crate::transport;

#[test]
fn rule_1_the_clear_channel_has_only_sign_in_and_ping() {
    let site = Site::new("");
    let (web1, mut jobs) = (site.join("web1", 1), site.master.subscribers.join(|_| true));
    let clear = |command| {
        packed(data(&format!(
            "{{enc: clear, version: 3, load: {{cmd: {command}, fun: test.ping, arg: [], tgt: '*'}}}}"
        )))
    };
    for command in ["publish", "_send_pub", "_prep_auth_info", "wheel", "runner", "mk_token", "_pillar", "_serve_file"]
    {
        assert!(site.is_refused(clear(command)), "{command}");
    }
    assert_eq!(site.send(clear("ping")), packed(map! { "cmd" => "ping" }));
    assert_eq!(site.ask(&web1, "publish", "{fun: test.ping, arg: [], tgt: '*'}"), Map::new().into());
    assert!(site.drain(&mut jobs).is_empty());
}

#[test]
fn rule_2_every_request_proves_its_version_id_token_and_key() {
    let site = Site::new("");
    let (web1, web2) = (site.join("web1", 1), site.join("web2", 2));
    assert!(!site.is_refused(web1.forge("{}", Map::new())));
    let others_token = Value::Bytes(KEYS[2].sign_x931(b"salt").unwrap());
    for (envelope, load) in [
        ("{version: 2}", Map::new()),
        ("{version: null}", Map::new()),
        ("{id: web2}", map! { "id" => "web2" }),
        ("{}", map! { "id" => "web2" }),
        ("{}", map! { "tok" => others_token }),
        ("{}", map! { "tok" => Value::Null }),
    ] {
        assert!(site.is_refused(web1.forge(envelope, load.clone())), "{envelope} {load:?}");
    }

    std::fs::remove_file(site.path("pki/minions/web1")).unwrap();
    assert_eq!(site.try_ask(&web1, "_file_envs", Map::new()), Ok(None));
    assert_ne!(site.join("web1", 1).session.request_key, web1.session.request_key);
    site.write("pki/minions_rejected/web2", &KEYS[2].public().to_pem());
    assert_eq!(site.try_ask(&web2, "_file_envs", Map::new()), Ok(None));
}

#[test]
fn rule_2_a_removed_minion_cannot_read_the_very_next_job() {
    for removal in ["rm", "reject", "replace", "revoke"] {
        let site = Site::new("");
        let (web1, _) = (site.join("web1", 1), site.join("web2", 2));
        assert!(site.published(&web1, "{tgt: '*'}").is_some());
        let store = &site.master.keys.minions.store;
        match removal {
            "rm" => std::fs::remove_file(site.path("pki/minions/web1")).unwrap(),
            "reject" => store.move_key("web1", State::Accepted, State::Rejected).unwrap(),
            "replace" => drop(site.join("web1", 2)),
            _ => assert_eq!(site.ask(&web1, "revoke_auth", "{}"), true.into()),
        }
        assert!(site.published(&web1, "{tgt: '*'}").is_none(), "{removal}");
    }
}

#[test]
fn keys_are_made_anew_on_request_and_by_age_but_not_before_they_were_fetched() {
    let site = Site::new("");
    let before = site.join("web1", 1);
    let mut subscriber = site.master.subscribers.join(|_| true);
    for _ in 0..2 {
        site.write("cache/.dfn", "");
        site.submit("{tgt: '*'}");
    }
    let (jobs, after) = (site.drain(&mut subscriber), site.join("web1", 1));
    assert!(jobs.iter().all(|job| before.open(&job.body).is_none()));
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| after.open(&job.body).unwrap().serial)), [1, 2]);

    let site = Site::new("publish_session: 1ms");
    let web1 = site.join("web1", 1);
    std::thread::sleep(std::time::Duration::from_millis(2));
    assert!(site.published(&web1, "{tgt: '*'}").is_none());
    assert_eq!(site.try_ask(&web1, "_file_envs", Map::new()), Ok(None));
}

#[test]
fn rule_3_only_the_verified_id_counts() {
    let site = Site::new("");
    site.write("pillar/top.sls", "base: {web1: [one], web2: [two], 'id:web2': [match: grain, two]}");
    site.write("pillar/one.sls", "mine: {{ grains.id }}");
    site.write("pillar/two.sls", "secret: of web2");
    let (web1, web2) = (site.join("web1", 1), site.join("web2", 2));
    assert_eq!(site.ask(&web1, "_pillar", "{grains: {id: web2}, minion: web2}"), map! { "mine" => "web1" }.into());

    let ((for_web2, _), (for_both, _)) = (site.submit("{tgt: web2}"), site.submit("{tgt: '*'}"));
    let mut events = site.master.bus.listen("salt/job/".into());
    assert_eq!(site.ask(&web1, "_return", &format!("{{jid: '{for_web2}', return: forged}}")), false.into());
    site.ask(
        &web1,
        "_syndic_return",
        &format!("{{load: [{{jid: '{for_web2}', return: {{web2: {{return: forged}}}}}}]}}"),
    );
    for value in ["first", "second"] {
        site.ask(&web1, "_return", &format!("{{jid: '{for_both}', return: {value}, resource_id: web2, fun: other}}"));
    }
    let [event] = &site.drain(&mut events)[..] else { panic!("not one event") };
    let field = |key| event.data().unwrap().get(key).unwrap().to_string();
    assert_eq!(event.tag, format!("salt/job/{for_both}/ret/web1"));
    assert_eq!(["id", "return", "fun"].map(field), ["web1", "first", "test.ping"]);
    assert_eq!(crate::master::lock(&site.master.jobs.cache).returns(&for_web2), Ok(Map::new()));

    site.ask(&web1, "_mine", "{data: {ip: 1}, minion: web2}");
    assert_eq!(site.ask(&web2, "_mine_get", "{tgt: '*', fun: ip}"), map! { "web1" => 1 }.into());
}

#[test]
fn rule_4_an_id_or_jid_is_one_harmless_name() {
    let site = Site::new("auto_accept: true");
    for id in ["", "../x", "a/b", "a\\b", "a\0b", ".hidden", "a\nb", &"x".repeat(256)] {
        assert_eq!(site.offer(id, 1), "Rejected", "{id:?}");
    }
    assert!(State::ALL.iter().all(|state| site.path("pki").join(state.folder()).read_dir().unwrap().count() == 0));
    let web1 = site.join("web1", 1);
    assert!(site.is_refused(web1.forge("{id: ../minions/web1}", map! { "id" => "../minions/web1" })));
    for jid in ["../x", "", "a/ret/web2", ".x"] {
        assert_eq!(site.ask(&web1, "_return", &format!("{{jid: '{jid}', return: 1}}")), false.into(), "{jid}");
    }
}

#[test]
fn rule_5_files_stay_inside_their_roots_and_uploads_inside_their_folder() {
    let site = Site::new("file_acl: {private: [web2]}");
    ["salt/open", "salt/private/key", "secret"].iter().for_each(|path| site.write(path, "text"));
    std::os::unix::fs::symlink(site.path("secret"), site.path("salt/link")).unwrap();
    let web1 = site.join("web1", 1);
    let served = |path: &str, saltenv: &str| {
        let reply = site.try_ask(&web1, "_serve_file", map! { "path" => path, "saltenv" => saltenv, "loc" => 1 });
        reply
            .ok()
            .flatten()
            .and_then(|reply| Some(transport::as_bytes(reply.get("data")?)?.to_vec()))
            .unwrap_or_default()
    };
    assert_eq!([served("open", "base"), served("link", "base")], [b"ext", b"ext"]);
    let absolute = site.path("secret").display().to_string();
    for (path, saltenv) in
        [("../secret", "base"), (&absolute, "base"), ("|../secret", "base"), ("private/key", "base"), ("secret", "..")]
    {
        assert_eq!(served(path, saltenv), b"", "{path}");
    }
    assert_eq!(site.ask(&web1, "_file_list", "{saltenv: base}"), vec!["link", "open"].into());
    assert_eq!(site.ask(&web1, "_file_recv", "{path: [a], loc: 0, data: x}"), false.into());

    let site = Site::new("file_recv: true\nfile_recv_max_size: 1");
    let web1 = site.join("web1", 1);
    for refused in
        ["[.., x], loc: 0", "['', etc, x], loc: 0", "[a/../../x], loc: 0", "[a], loc: 1048576", "[a], loc: -1"]
    {
        assert_eq!(site.ask(&web1, "_file_recv", &format!("{{data: x, path: {refused}}}")), false.into(), "{refused}");
    }
    ["0, data: ab", "2, data: c"]
        .iter()
        .for_each(|piece| drop(site.ask(&web1, "_file_recv", &format!("{{path: [etc, x], loc: {piece}}}"))));
    assert_eq!(std::fs::read(site.path("cache/minions/web1/files/etc/x")).unwrap(), b"abc");
}

#[test]
fn rule_6_replies_are_signed_and_bound_to_their_nonce() {
    let site = Site::new("");
    let (mut web1, stranger) = (site.join("web1", 1), credentials("new", 2));
    for minion in [&web1.credentials, &stranger] {
        let [first, second] = [(); 2].map(|()| SignIn::new(minion, Map::new()).unwrap());
        let (reply, trusting) = (site.send(first.message.clone()), |key: usize| Trust {
            pinned: Some(KEYS[key].public()),
            ..Trust::default()
        });
        assert!(matches!(first.read(&reply, minion, &trusting(0)), Ok(Answer::Accepted(_) | Answer::Pending)));
        assert!(matches!(first.read(&reply, minion, &trusting(2)), Ok(Answer::Untrusted(_))));
        assert!(second.read(&reply, minion, &trusting(0)).is_err());
    }
    let two_pillars = |Peer { credentials, session }: &Peer| {
        let [(message, sent), (again, other)] =
            [(); 2].map(|()| request::write("_pillar", Map::new(), credentials, session).unwrap());
        let replies = [site.send(message), site.send(again)];
        assert!(sent.read(&replies[0], credentials, session).is_ok());
        assert!(other.read(&replies[0], credentials, session).is_err());
        replies
    };
    two_pillars(&web1);
    // Without the master's clock it asks as a salt-minion does.
    web1.session.clock = None;
    let [one, two] = two_pillars(&web1).map(|reply| {
        let wrapped = msgpack::read(&reply).unwrap().get("key").and_then(crate::transport::as_bytes).unwrap().to_vec();
        KEYS[1].decrypt(Wrapping::default(), &wrapped).unwrap()
    });
    assert_ne!(one, two, "a pillar's key is used once");
}

#[test]
fn rule_7_a_change_cannot_be_replayed() {
    let site = Site::new("request_server_ttl: 3600");
    let (web1, now) = (site.join("web1", 1), jiff::Timestamp::now().as_second());
    let at = |time: i64| web1.forge("{}", map! { "ts" => time });
    let (early, late) = (at(now - 2000), at(now));
    assert!(site.is_refused(at(now - 4000)));
    assert_eq!(
        [&early, &early, &late, &late, &early].map(|request| site.is_refused(request.clone())),
        [false, true, false, true, true]
    );
    // A minion whose clock was set back signs in again, and carries on.
    let again = site.join("web1", 1);
    assert!(!site.is_refused(again.forge("{}", map! { "ts" => now - 2000 })) && site.is_refused(late));
    assert_eq!([(); 3].map(|()| site.published(&again, "{tgt: '*'}").unwrap().serial), [1, 2, 3]);
}

#[test]
fn rule_8_event_tags_are_filtered_in_every_form() {
    let site = Site::new("");
    let web1 = site.join("web1", 1);
    let (mut events, mut jobs) = (site.master.bus.listen(String::new()), site.master.subscribers.join(|_| true));
    for load in [
        "{tag: salt/job/1/publish, data: {fun: test.ping, arg: [], tgt: '*'}}",
        "{tag: salt/minion/web2/start, data: x}",
        "{events: [{tag: salt/key, data: {}}, {tag: salt/auth}, {tag: one, data: {id: web2}}]}",
        "{events: [{tag: job/1/ret/web2, data: {}}], pretag: salt}",
        "{events: [{tag: salt/auth, data: {}}], pretag: x}",
        "{tag: two, data: {}}",
    ] {
        site.ask(&web1, "_minion_event", load);
    }
    let events = site.drain(&mut events);
    assert_eq!(Vec::from_iter(events.iter().map(|event| event.tag.as_str())), ["one", "job/1/ret/web2", "two"]);
    let is_honest = |data: Value| data.get("id") == Some(&"web1".into()) && data.get("tok").is_none();
    assert!(events.iter().all(|event| is_honest(event.data().unwrap())) && site.drain(&mut jobs).is_empty());
}

#[test]
fn rule_9_a_minions_text_is_never_run_and_it_publishes_nothing() {
    let site = Site::new("");
    site.write("pillar/top.sls", "base: {'*': [echo]}");
    site.write("pillar/echo.sls", "said: {{ grains.said | json }}");
    let (web1, web2, mut jobs) = (site.join("web1", 1), site.join("web2", 2), site.master.subscribers.join(|_| true));
    let pillar = site.ask(&web1, "_pillar", "{grains: {said: '{{ 6 * 7 }}'}, pillar_override: {more: '{{ 6 * 7 }}'}}");
    assert_eq!(pillar, data("{said: '{{ 6 * 7 }}', more: '{{ 6 * 7 }}'}").into());
    let marker = site.path("ran");
    let pillar =
        site.ask(&web1, "_pillar", &format!("{{grains: {{}}, ext: {{cmd_yaml: touch {}}}}}", marker.display()));
    assert!(pillar.get("_errors").is_some() && !marker.exists());
    for command in ["minion_pub", "minion_publish", "minion_runner", "pub_ret"] {
        assert_eq!(site.ask(&web1, command, "{fun: test.ping, arg: [], tgt: '*'}"), Map::new().into());
    }
    assert!(site.drain(&mut jobs).is_empty());

    // Another's pillar cannot be guessed letter by letter.
    site.ask(&web2, "_pillar", "{grains: {said: secret}}");
    site.ask(&web2, "_mine", "{data: {ip: 2}}");
    let finds = |query: &str| site.ask(&web1, "_mine_get", &format!("{{fun: ip, {query}}}")).is_truthy();
    assert!(finds("tgt: 'said:secret', tgt_type: pillar"));
    for guess in [
        "'said:s*', tgt_type: pillar",
        "'said:s.*', tgt_type: pillar_pcre",
        "'I@said:s*', tgt_type: compound",
        "'J@said:s', tgt_type: compound",
    ] {
        assert!(!finds(&format!("tgt: {guess}")), "{guess}");
    }
}

#[test]
fn rule_10_strangers_get_bounded_room_and_learn_nothing_from_a_token() {
    let mut site = Site::new("");
    Arc::get_mut(&mut site.master).unwrap().admission.most_unaccepted = 2;
    assert_eq!(["a", "b", "c", "a"].map(|id| site.offer(id, 1)), ["Pending", "Pending", "Full", "Pending"]);
    assert!(site.is_refused(vec![0x91; 100_000]));
    assert!(site.is_refused(packed(data("{enc: aes, version: 3, id: a}").with("load", vec![0; 5000].into()))));

    let web1 = site.join("web1", 1);
    let echo = |token: Vec<u8>| {
        let Ok(Value::Map(mut message)) = msgpack::read(&SignIn::new(&web1.credentials, Map::new()).unwrap().message)
        else {
            panic!()
        };
        message["load"] = message["load"].as_map().unwrap().clone().with("token", Value::Bytes(token)).into();
        let field = |value: Value, key| transport::as_bytes(value.get(key).unwrap()).unwrap().to_vec();
        let load = msgpack::read(&field(msgpack::read(&site.send(packed(message))).unwrap(), "load")).unwrap();
        KEYS[1].decrypt(Wrapping::default(), &field(load, "token")).unwrap()
    };
    let (wrap, token) = (
        |plain: &[u8]| KEYS[0].public().encrypt(Wrapping::default(), plain).unwrap(),
        Crypticle::generate().key_string(),
    );
    assert_eq!(echo(wrap(token.as_bytes())), token.as_bytes());
    for bad in [wrap(b"something else"), vec![1; 256], vec![0xff; 256], vec![1; 3]] {
        assert!(Crypticle::from_key_string(echo(bad)).is_ok());
    }
}

#[test]
fn rule_10_whatever_arrives_is_answered() {
    let site = Site::new("file_recv: true");
    let web1 = site.join("web1", 1);
    let commands = prop::sample::select(
        "_return _minion_event _file_recv _mine _mine_get _pillar _serve_file _file_list _file_hash"
            .split(' ')
            .collect::<Vec<_>>(),
    );
    let keys = prop::sample::select(
        "jid return events tag data path loc tgt tgt_type fun grains saltenv pillarenv prefix"
            .split(' ')
            .collect::<Vec<_>>(),
    );
    let fields = prop::collection::vec((keys, any_binary_value()), 0..6);
    proptest!(seeded(100), |(command in commands, fields in fields, noise in prop::collection::vec(any::<u8>(), 0..60))| {
        prop_assert!(site.is_refused(noise));
        let load: Map = fields.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let request = web1.forge("{}", load.with("cmd", command.into()));
        // On this thread, where a panic fails the test.
        prop_assert!(requests::answer_now(&site.master, request, REMOTE).is_none_or(|reply| reply != packed("bad load")));
    });
}
