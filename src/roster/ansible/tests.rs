//! Expected values are those of `ansible-inventory` 2.19.

use proptest::prelude::*;

use super::{literal, ranges};
use crate::base::target::Kind;
use crate::base::{ErrorKind, Secret, Value, map, yaml};
use crate::roster::Host;
use crate::roster::tests::{Folder, seeded};
use crate::ssh::Identity;

const INI: &str = r#"
# comment
solo ansible_host=192.0.2.9 level=host
moved
[web]  # front
web[01:03:2].example.com:2201 ansible_user=www
moved ansible_ssh_host=192.0.2.1 ansible_host=192.0.2.2 motd="two words"
[db]
db-[a:b] ansible_port=2202 # comment
[2001:db8::1]:2203
2001:db8::2
moved:2204
; comment
[prod:children]
web
db
[prod:vars]
level=prod
ansible_user = deploy
[db:vars]
level=db
[web:vars]
level=web
[all:vars]
level=all
[empty]
"#;

const YAML: &str = "
all:
  vars: {v1: all, v2: all, v3: all, v4: all, v5: all, v6: all}
  children:
    a:
      vars: {v2: a, v3: a, p: a, ansible_group_priority: 5}
      hosts:
        h: {v5: host, v6: host}
    b:
      vars: {p: b, q: b}
      hosts: h
    c:
      vars: {q: c}
      hosts: {h: }
";

fn inventory(text: &str) -> Folder {
    Folder::with(&[("roster", text)]).flag("roster", "ansible")
}

fn host(variables: &str) -> Host {
    inventory(&format!("h {variables}")).select("h", Kind::Glob).unwrap().matched.remove(0)
}

#[test]
fn an_ini_inventory_gives_ansibles_hosts() {
    let line = |host: &Host| {
        let (user, port) = (host.login.user.as_deref().unwrap_or("-"), host.login.port.unwrap_or_default());
        format!("{} {user}@{} {port} {}", host.id, host.login.host, host.minion_opts["level"])
    };
    assert_eq!(
        inventory(INI).hosts().iter().map(line).collect::<Vec<_>>(),
        [
            "solo -@192.0.2.9 0 host",
            "moved deploy@192.0.2.1 0 web",
            "web01.example.com www@web01.example.com 2201 web",
            "web03.example.com www@web03.example.com 2201 web",
            "db-a deploy@db-a 2202 db",
            "db-b deploy@db-b 2202 db",
            "2001:db8::1 deploy@2001:db8::1 2203 db",
            "2001:db8::2 deploy@2001:db8::2 0 db",
        ]
    );
}

#[test]
fn groups_are_nodegroups() {
    let folder = inventory(INI);
    assert_eq!(folder.ids("ungrouped", Kind::Nodegroup), ["solo"]);
    assert_eq!(folder.ids("N@web and N@db", Kind::Compound), ["moved"]);
    assert_eq!(["all", "prod", "empty"].map(|group| folder.ids(group, Kind::Nodegroup).len()), [8, 7, 0]);
}

#[test]
fn variables_win_in_ansibles_order() {
    let folder = Folder::with(&[
        ("roster", YAML),
        ("group_vars/all.yml", "{v3: all-file, v4: all-file}"),
        ("group_vars/b/1.yml", "{v4: b1, v5: b1}"),
        ("group_vars/b/2", "v4: b2"),
        ("group_vars/b/3.txt", "v4: no"),
        ("host_vars/h", "v6: host-file"),
        ("host_vars/h.yml", "v6: no"),
    ]);
    let expected = "{p: a, q: c, v1: all, v2: a, v3: all-file, v4: b2, v5: host, v6: host-file}";
    assert_eq!(
        Value::from(folder.flag("roster", "ansible").hosts().remove(0).minion_opts),
        yaml::load(expected, "").unwrap()
    );
}

#[test]
fn a_folder_is_one_inventory() {
    let folder = Folder::with(&[
        ("master", "roster: ansible\nroster_file: '{dir}/i'\nroster_defaults: {user: defaults, port: 1}"),
        ("i/1.json", r#"{"web": {"hosts": {"007": null}}}"#),
        ("i/2", "[prod:children]\nweb"),
        ("i/README.md", "Our hosts"),
        ("i/group_vars/prod", "ansible_port: 2"),
    ]);
    let found = folder.hosts().remove(0);
    assert_eq!((&*found.id, found.login.user.as_deref(), found.login.port), ("007", Some("defaults"), Some(2)));
}

#[test]
fn connection_variables_become_roster_keys() {
    let found = host(
        r#"ansible_password=012345 ansible_private_key_file=/k ansible_become=yes ansible_become_user=app \
        ansible_become_password='"a b"' ansible_connection=ansible.builtin.ssh ansible_host_key_checking=False \
        ansible_ssh_common_args='-q -Jjump -o ProxyCommand="ssh -W %h:%p -o A=1 j"' ansible_python_interpreter=/p \
        grains='{"r": 2}'"#
            .replace("\\\n", "")
            .as_str(),
    );
    assert_eq!(
        (found.login.password, found.login.identity),
        (Some(Secret::new("012345")), Identity::File("/k".into()))
    );
    assert_eq!(
        (found.sudo, found.sudo_user, found.sudo_password),
        (true, Some("app".into()), Some(Secret::new("a b")))
    );
    assert_eq!(
        found.login.options,
        ["ProxyJump=jump", "ProxyCommand=ssh -W %h:%p -o A=1 j", "StrictHostKeyChecking=no"]
    );
    assert_eq!((found.grains, found.minion_opts.len()), (map! { "r" => 2 }, 1));

    let sudo = ["ansible_sudo_pass=x", "ansible_become_pass=x", "ansible_sudo_pass=x ansible_become=false"];
    assert_eq!(sudo.map(|variables| host(variables).sudo), [true, false, false]);
}

#[test]
fn what_cannot_be_honoured_is_refused_for_its_host() {
    for (variables, message) in [
        ("ansible_connection=local", "`ansible_connection` is 'local', and only 'ssh' is supported"),
        ("ansible_become=true ansible_become_method=su", "`ansible_become_method` is 'su'"),
        ("ansible_become=true ansible_become_pass='{{ x }}'", "`ansible_become_pass` is a template"),
        ("ansible_host='{{ x }}'", "`ansible_host` is a template"),
        ("ansible_private_key=hunter2", "`ansible_private_key` is not supported"),
        ("ansible_ssh_args='-F x'", "`ansible_ssh_args` has '-F'"),
    ] {
        let folder = inventory(&format!("good\nbad {variables}"));
        folder.has_problem(&format!("Remark roster:2: {message}"));
        let hosts = folder.select("*", Kind::Glob).unwrap().matched;
        assert_eq!(hosts.into_iter().find_map(|host| host.refusal).unwrap().kind, ErrorKind::Unsupported);
        assert_eq!(folder.ids("good", Kind::Glob), ["good"]);
    }
    assert!(!host("ansible_become_method=su ansible_become_pass='{{ x }}' other='{{ x }}'").sudo);
}

#[test]
fn the_vault_stops_only_hosts_whose_login_it_may_hold() {
    let secret = "!vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162\n";
    let folder = Folder::with(&[
        ("roster", "good\ninline\n[locked]\nwhole"),
        ("group_vars/all", &format!("token: {secret}raw: !unsafe '{{{{'")),
        ("group_vars/locked/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n6162\n"),
        ("host_vars/inline", &format!("ansible_password: {secret}")),
    ])
    .flag("roster", "ansible");
    folder.has_problem("Remark group_vars/locked/vault.yml:1: Ansible Vault is not supported");
    folder.has_problem("Remark host_vars/inline:1: `ansible_password` is encrypted");
    assert_eq!(folder.ids("good", Kind::Glob), ["good"]);
    assert!(folder.select("whole", Kind::Glob).unwrap().matched[0].refusal.is_some());
}

#[test]
fn problems_name_the_line_and_the_cure() {
    let deep: String = (0..70).map(|n| format!("[g{}:children]\ng{n}\n", n + 1)).collect();
    for (text, problem) in [
        ("[web]\n[wbe:vars]", "Fatal roster:2: there is no group 'wbe'; did you mean 'web'?"),
        ("[a:children]\nmissing", "Fatal roster:2: there is no group 'missing'"),
        ("[a:children]\nb\n[b:children]\na", "Fatal roster:2: the group 'b' contains itself"),
        ("[a:children]\nall", "Fatal roster:2: the group 'all' contains itself"),
        (&format!("[g0]\n{deep}"), "Fatal roster:131: groups are nested more than 64 deep"),
        ("[a:var]\nx=1", "Fatal roster:1: [a:var] is not a section"),
        ("[a]\nansible_password=hunter2", "Fatal roster:2: a variable stands where a host should"),
        ("a ansible_password = hunter2", "Fatal roster:1: only key=value may follow a host"),
        ("a ansible_password='hunter2", "Fatal roster:1: a quote is not closed"),
        ("[all:vars]\nhunter2", "Fatal roster:2: expected key=value"),
        ("\na:99999", "Fatal roster:2: `port` must be a number from 1 to 65535"),
        ("a[01:100]", "Fatal roster:1: '[01:100]' has a leading zero"),
        ("a[3:1]", "Fatal roster:1: '[3:1]' ends before it begins"),
        ("a[1-3]", "Fatal roster:1: '[1-3]' is not a range"),
        ("a[1:999][1:999999999999]", "Fatal roster:1: the inventory has more than 100000 hosts"),
        ("all:\n  hosts:\n    - a", "Fatal roster:2: `hosts` must be a map, not a list"),
        ("web1: 192.0.2.1", "Fatal roster:1: `web1` must be a group"),
        ("#!/bin/sh\necho {}", "Fatal roster:1: inventory scripts are not supported"),
        ("plugin: aws_ec2", "Fatal roster:1: inventory plugins are not supported"),
        (
            "all:\n  host:\n    a:",
            "Mistake roster:2: `host` is not a key of a group, and is ignored; did you mean `hosts`?",
        ),
        (
            "a ansible_hots=x",
            "Mistake roster:1: `ansible_hots` is not a variable of Ansible's; did you mean `ansible_host`?",
        ),
        ("a ANSIBLE_USER=x", "Mistake roster:1: `ANSIBLE_USER` is not a variable"),
    ] {
        inventory(text).has_problem(problem);
    }
}

#[test]
fn patterns_expand_as_in_ansible() {
    for (pattern, names, port) in [
        ("w[08:10]", "w08 w09 w10", None),
        ("w[:2]", "w0 w1 w2", None),
        ("w[0:6:3].x", "w0.x w3.x w6.x", None),
        ("w[y:B]", "wy wz wA wB", None),
        ("[a:b]x[1:2]", "ax1 ax2 bx1 bx2", None),
        ("[::1]:22", "::1", Some("22")),
        ("::1", "::1", None),
        ("[w[1:2]]:22", "w1 w2", Some("22")),
        ("10.0.0.[1:2]:22", "10.0.0.1 10.0.0.2", Some("22")),
        ("2001:db8::[1:2]", "2001:db8::1 2001:db8::2", None),
    ] {
        let found = ranges::expand(pattern, 10).unwrap();
        assert_eq!((&*found.0.join(" "), found.1), (names, port), "{pattern}");
    }
}

#[test]
fn ini_values_are_python_literals_or_else_text() {
    for (text, expected) in [
        ("22", "22"),
        ("-3", "-3"),
        ("1e3", "1000.0"),
        ("True", "true"),
        ("None", "null"),
        ("'5'", "'5'"),
        ("5 # five", "5"),
        (r"'a\'b\n'", r#""a'b\n""#),
        (r#"[1, 'b', {"k": None}]"#, "[1, b, {k: null}]"),
    ] {
        assert_eq!(literal::parse(text, 1).to_value(), yaml::load(expected, "").unwrap(), "{text}");
    }
    for text in ["022", "true", "[a, b]", "bob # name", "", "10.0.0.1", "\"a\" b"] {
        assert_eq!(literal::parse(text, 1).to_value(), text.into());
    }
}

#[test]
fn five_thousand_hosts_in_five_hundred_groups() {
    let groups: String =
        (0..500).map(|n| format!("[g{n}]\nh{n}-[0:9] ansible_port=2\n[top:children]\ng{n}\n")).collect();
    assert_eq!(inventory(&groups).ids("N@top and not N@g7", Kind::Compound).len(), 4990);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn pythons_spelling_of_a_value_reads_back(words in prop::collection::vec("[ -~]{0,6}", 0..4), number: i64) {
        let value = Value::from(map! { "words" => words, number => Value::Null });
        prop_assert_eq!(literal::parse(&value.to_string(), 1).to_value(), value);
    }

    #[test]
    fn a_range_has_each_name_once(first in 0..50_usize, count in 1..30_usize, stride in 1..4_usize) {
        let names = ranges::expand(&format!("w[{first:03}:{:03}:{stride}]", first + count - 1), 30).unwrap().0;
        prop_assert_eq!((names.len(), &names[0]), (count.div_ceil(stride), &format!("w{first:03}")));
        prop_assert!(names.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn any_text_loads_or_is_refused_with_its_line(
        ini in r#"((\[(a|b|all)(:vars|:children)?\]|[ab]|[ab0-2é:\[\]]{1,7}( ?ansible_(port|host|ssh_args)=[-o1é'"\[{,}\]]{0,5})?)\n){0,8}"#,
        tree in r"a:\n(( {2}){0,4}(a|b|all|hosts|children|vars|w\[1:2\]):( a| 1| \[\])?\n){0,7}",
    ) {
        for problem in [ini, tree].iter().flat_map(|text| inventory(text).problems()) {
            prop_assert!(problem.ends_with("no hosts") || problem.split(':').nth(1).unwrap().parse::<usize>().is_ok(), "{problem}");
        }
    }
}
