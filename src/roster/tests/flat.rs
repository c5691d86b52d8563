use std::time::Duration;

use proptest::prelude::*;

use super::{Folder, seeded};
use crate::base::{Secret, map};
use crate::roster::{Host, Roster};
use crate::ssh::{HostKeyPolicy, Identity, Login, Transport};

fn host(keys: &str) -> Host {
    Folder::with(&[("roster", &format!("a: {{{keys}}}"))]).hosts().remove(0)
}

#[test]
fn every_key_is_read() {
    let found = host(
        "host: 192.0.2.1, port: 2222, user: ops, passwd: p, priv: /k, priv_passwd: pp, identities_only: true,
         sudo: true, sudo_user: app, sudo_passwd: sp, tty: true, timeout: 7, keepalive: false, keepalive_interval: 9,
         keepalive_count_max: 4, ssh_options: [A=1], remote_port_forwards: '1:a:2, 3:b:4', ssh_transport: openssh,
         thin_dir: /t, set_path: '$PATH:/b', cmd_umask: 63, disable_wipe: true, ssh_pre_flight: /f,
         ssh_pre_flight_args: 'a \"b c\"', ssh_pre_hook: hook, grains: {r: 2}, mine_functions: {m: 1},
         minion_opts: {o: 1}, relenv: true, winrm: false",
    );
    let login = Login {
        host: "192.0.2.1".into(),
        port: Some(2222),
        user: Some("ops".into()),
        password: Some(Secret::new("p")),
        identity: Identity::File("/k".into()),
        passphrase: Some(Secret::new("pp")),
        identities_only: true,
        timeout: Some(Duration::from_secs(7)),
        keepalive: Some(false),
        keepalive_interval: Some(Duration::from_secs(9)),
        keepalive_count_max: Some(4),
        options: vec!["A=1".into()],
        remote_forwards: vec!["1:a:2".into(), "3:b:4".into()],
        transport: Transport::OpenSsh,
        ..Login::default()
    };
    let expected = Host {
        id: "a".into(),
        login,
        sudo: true,
        sudo_user: Some("app".into()),
        sudo_password: Some(Secret::new("sp")),
        tty: true,
        thin_dir: Some("/t".into()),
        set_path: Some("$PATH:/b".into()),
        umask: Some(0o077),
        disable_wipe: true,
        pre_flight: Some("/f".into()),
        pre_flight_args: vec!["a".into(), "b c".into()],
        pre_hook: Some("hook".into()),
        grains: map! { "r" => 2 },
        mine_functions: map! { "m" => 1 },
        minion_opts: map! { "o" => 1 },
        refusals: Default::default(),
        direct: false,
        refusal: None,
    };
    assert_eq!(found, expected);
    assert_eq!(host("priv: agent-forwarding").login.identity, Identity::Agent);
}

#[test]
fn ids_passwords_and_modes_keep_their_spelling() {
    let hosts = Folder::with(&[("roster", "007: a\n7: b\nyes: c\n1.10: d")]).hosts();
    assert_eq!(hosts.iter().map(|host| &host.id).collect::<Vec<_>>(), ["007", "7", "yes", "1.10"]);
    for password in ["012345", "no", "1.50", "1_000", "12:30"] {
        assert_eq!(host(&format!("passwd: {password}")).login.password, Some(Secret::new(password)));
    }
    for umask in ["0077", "077", "'0077'", "0o77", "63"] {
        assert_eq!(host(&format!("cmd_umask: {umask}")).umask, Some(0o077), "{umask}");
    }
}

#[test]
fn an_entry_may_be_an_address_and_an_empty_one_is_skipped() {
    let roster = "a: ops@192.0.2.1\nb: '[2001:db8::1]'\nc: {port: 1}\nhost: 192.0.2.2";
    let hosts = Folder::with(&[("roster", roster)]).hosts();
    let logins: Vec<_> = hosts.iter().map(|host| (host.login.user.as_deref(), &*host.login.host)).collect();
    assert_eq!(logins, [(Some("ops"), "192.0.2.1"), (None, "2001:db8::1"), (None, "c"), (None, "192.0.2.2")]);
    assert_eq!(Folder::with(&[("roster", "a:\nb: {}\nc: x")]).hosts().len(), 1);
}

#[test]
fn a_roster_of_ids_alone_names_hosts() {
    let hosts = Folder::with(&[("roster", "web1:"), ("master", "roster_defaults: {user: ops}")]).hosts();
    assert_eq!((hosts[0].login.user.as_deref(), &*hosts[0].login.host), (Some("ops"), "web1"));
}

#[test]
fn the_entry_beats_the_defaults_which_beat_flags_and_settings() {
    let master = "
roster_defaults: {user: defaults, port: 2, grains: {b: defaults, c: defaults}}
ssh_grains: {a: master, b: master}
ssh_sudo_user: master
ssh_passwd: master
ssh_timeout: 10";
    let folder = Folder::with(&[("master", master), ("roster", "a: {user: entry, grains: {b: entry}}")]);
    let found = folder.flag("ssh_user", "flag").flag("ssh_port", "3").flag("ssh_sudo_user", "flag").hosts().remove(0);
    assert_eq!((found.login.user.unwrap(), found.login.port), ("entry".into(), Some(2)));
    assert_eq!((found.sudo_user.unwrap(), found.login.password), ("flag".into(), Some(Secret::new("master"))));
    assert_eq!(found.login.timeout, Some(Duration::from_secs(15)));
    // One level deep, as in Salt: the entry's `grains` replace those of the defaults.
    assert_eq!(found.grains, map! { "a" => "master", "b" => "entry" });
}

#[test]
fn a_typed_host_key_policy_beats_a_configured_one() {
    let folder = Folder::with(&[("master", "no_host_keys: true"), ("roster", "a: b")]);
    assert_eq!(folder.hosts()[0].login.host_keys, Some(HostKeyPolicy::Off));
    assert_eq!(folder.flag("accept_new_host_keys", true).hosts()[0].login.host_keys, Some(HostKeyPolicy::AcceptNew));
}

#[test]
fn ssh_options_work_with_and_without_salts_inner_quotes() {
    for (item, expected) in [
        ("ProxyCommand=ssh -W %h:%p jump", &["ProxyCommand=ssh -W %h:%p jump"][..]),
        ("ProxyCommand=\"ssh -W %h:%p jump\"", &["ProxyCommand=ssh -W %h:%p jump"]),
        ("\"ProxyCommand ssh -W %h:%p jump\"", &["ProxyCommand ssh -W %h:%p jump"]),
        ("ProxyCommand=ssh -o A=1", &["ProxyCommand=ssh -o A=1"]),
        ("A=1 -o B=2", &["A=1", "B=2"]),
        ("Port 22", &["Port 22"]),
        ("IdentityFile=\"/a b\"", &["IdentityFile=\"/a b\""]),
    ] {
        assert_eq!(host(&format!("ssh_options: ['{item}']")).login.options, expected);
    }
}

#[test]
fn problems_name_the_line_and_the_cure() {
    for (roster, problem) in [
        ("a: {host: [oops", "Fatal roster:"),
        ("a: x\nb: y\na: z", "Fatal roster:3: found conflicting ID 'a', also on line 1"),
        ("- a\n- b", "Fatal roster:1: a roster is a map from ids to hosts"),
        ("a:\n  - host: x", "Fatal roster:1: `a` must be an address or a map"),
        ("a:\n  port: 70000", "Fatal roster:2: `port` must be a number from 1 to 65535"),
        ("a:\n  host: x:2222", "Fatal roster:2: 'x...' is not a host name or address; give the port"),
        ("a:\n  host: -oProxyCommand=x", "Fatal roster:2: '-oProxyCommand=x' is not a host"),
        ("a:\n  host:x\n  passwd:hunter2", "Fatal roster:1: 'host...' is not a host name"),
        ("a:\n  sudo: hunter2", "Fatal roster:2: `sudo` must be true or false"),
        ("a:\n  cmd_umask: 0089", "Fatal roster:2: `cmd_umask` must be a umask"),
        ("a:\n  passwd: sdb://x/y", "Fatal roster:2: `passwd` is an sdb:// address that was not looked up"),
        ("a:\nhost: x", "Fatal roster:2: `host` is a host's key, but stands where an id should"),
        ("a:\n  host: x\npasswd: hunter2", "Fatal roster:3: `passwd` is a host's key"),
        ("roster_defaults:\n  user: x", "Fatal roster:1: `roster_defaults` belongs in the master file"),
        ("\"a\\e[2J\": x", "Fatal roster:1: an id must be printable text"),
        ("a: x\n{% for n in x %}", "Fatal roster:2: Jinja syntax error"),
        ("a:\n  passwd: {{ hunter2 }}", "Fatal roster:2: the Jinja on this line fails"),
        ("a:\n  passwd: hunter2\n  host: {{ b }}", "Fatal roster:3: Jinja variable 'b' is undefined"),
        ("a: {{ salt['cmd.run']('id') }}", "Fatal roster:1: as under Salt, a roster cannot call"),
        ("{% for n in range(9) %}\nh{{ n }}: x\n{% endfor %}\nb:\n  port: ssh", "Fatal roster:5: `port` must be"),
        ("{% for n in range(9) %}\n\nh: x\n{% endfor %}", "Fatal roster:3: found conflicting ID 'h'"),
        ("a:\n\u{a0} host: x", "Fatal roster:2: `host` is not indented with spaces; there is a no-break space"),
        ("a:\n  host:\u{a0}x", "Fatal roster:1: 'host...' is not a host name or address; there is a no-break space"),
        ("all:\n  hosts:\n    a:", "Mistake roster:2: `hosts` is not a roster key; an Ansible inventory needs"),
        ("# nothing", "Mistake the roster has no hosts"),
        ("#!py\n", "Fatal roster:1: the py renderer is not supported"),
        ("a:\n  hots: x", "Mistake roster:2: `hots` is not a roster key; did you mean `host`?"),
        ("a:\n  Password: hunter2", "Mistake roster:2: `Password` is not a roster key; did you mean `passwd`?"),
        ("a:\n  ssh_user: x", "Mistake roster:2: `ssh_user` is not a roster key; did you mean `user`?"),
        ("a:\n  port: 1\n  b:\n    host: x", "Mistake roster:3: `b` is not a roster key; if it is a host"),
        ("a:\n  priv: /no/such", "Mistake roster:2: `priv` names /no/such: No such file"),
        ("a:\n  datacentre: x", "Remark roster:2: `datacentre` is not a roster key, and is ignored"),
        ("a:\nb: x", "Remark roster:1: `a` is empty, so it is skipped"),
        ("a:\n  winrm: true", "Remark roster:1: a needs winrm"),
    ] {
        Folder::with(&[("roster", roster)]).has_problem(problem);
    }
    Folder::with(&[]).has_problem("Fatal roster: there is no such roster file");
}

#[test]
fn settings_are_checked_too_and_each_problem_is_told_once() {
    let master = "roster_default: {}\nssh_password: x\nssh_port: x\nrosters: [a]\nssh_list_nodegroups: {g: [web3]}";
    assert_eq!(
        Folder::with(&[("master", master), ("roster", "web1: x\nweb2: y")]).problems(),
        [
            "Mistake master:1: `roster_default` is not a setting; did you mean `roster_defaults`?",
            "Mistake master:2: `ssh_password` is not a setting; did you mean `ssh_passwd`?",
            "Fatal master:3: `ssh_port` must be a number from 1 to 65535",
            "Mistake master:5: not in the roster: web3; did you mean web1?",
        ]
    );
    Folder::with(&[]).flag("roster", "ansibel").has_problem("Fatal there is no roster type 'ansibel'; did you mean");
    Folder::with(&[]).flag("roster", "range").has_problem("Fatal the range roster is not supported");
}

#[test]
fn the_real_cause_of_a_syntax_error_is_named() {
    for (roster, cure) in [
        ("[web]\na", "--roster ansible"),
        ("```yaml\na: x\n```", "remove Markdown's"),
        ("a:\n  host:\u{a0}x\n  port: 1", "no-break space"),
    ] {
        let problems = Folder::with(&[("roster", roster)]).problems();
        assert!(problems[0].contains(cure), "{problems:?}");
    }
}

#[test]
fn braces_are_text_where_salt_would_not_render_them() {
    let hosts = Folder::with(&[("roster", "#!yaml\na: {passwd: '{{x'}")]).hosts();
    assert_eq!(hosts[0].login.password, Some(Secret::new("{{x")));
}

#[test]
fn a_folder_has_one_file_a_host() {
    let folder = Folder::with(&[
        ("master", "roster: dir\nroster_domain: example.com\nroster_defaults: {port: 2}"),
        ("roster.d/b", "host: 192.0.2.1"),
        ("roster.d/007", ""),
        ("roster.d/b~", "{"),
        ("roster.d/.b.swp", "{"),
    ]);
    let hosts = folder.hosts();
    let found: Vec<_> = hosts.iter().map(|host| (&*host.id, &*host.login.host, host.login.port)).collect();
    assert_eq!(found, [("007", "007.example.com", Some(2)), ("b", "192.0.2.1", Some(2))]);
    Folder::with(&[("roster.d/a", "\nport: x")]).flag("roster", "dir").has_problem("Fatal roster.d/a:2: `port`");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_loads_or_is_refused_with_its_line(
        text in r#"( {0,2}(- )?(a|b|host|port|user|grains|ssh_options|cmd_umask|<<)(:|: )[a-c0-9@:\[\]{},'"&* é-]{0,6}\n){0,6}"#
    ) {
        match Roster::load(&Folder::with(&[("roster", &text)]).settings()) {
            Ok(roster) => prop_assert!(roster.hosts.iter().all(|host| !host.login.host.is_empty() && !host.login.host.starts_with('-'))),
            Err(error) => prop_assert!(error.message.split(':').nth(1).unwrap().parse::<usize>().is_ok(), "{error}"),
        }
    }
}

#[test]
fn a_roster_is_a_template() {
    let roster = "{% import_yaml 'racks.yaml' as racks %}\r\n{% for rack in racks %}\r\n\
                  web{{ '%02d' % rack }}: 10.0.{{ rack }}.{{ opts.last }}\r\n{% endfor %}\r\n007: x\r\n";
    let master = "last: 9\nfile_roots: {base: ['{dir}/srv']}";
    let files =
        [("roster", roster), ("master", master), ("srv/racks.yaml", "[1, 2]"), ("roster.d/db", "host: h{{ 1 + 1 }}")];
    let addresses =
        |folder: Folder| crate::base::Value::from(Roster::load(&folder.settings()).unwrap().address_map().unwrap());
    assert_eq!(addresses(Folder::with(&files)).repr(), "{'web01': '10.0.1.9', 'web02': '10.0.2.9', '007': 'x'}");
    assert_eq!(addresses(Folder::with(&files).flag("roster", "dir")).repr(), "{'db': 'h2'}");
}
