//! Accounts and keys where Salt is no guide: BusyBox, locks, hostile text and planted links. The host cases `accounts`
//! and `ssh-keys` have the rest.

mod as_root {
    use serde_json::{Value, json};

    use crate::support::one_host::OneHost;
    use crate::support::{Kind, Lab};

    #[test]
    fn a_host_without_useradd_has_its_files_edited() {
        let host = OneHost::new(Lab::up(Kind::BusyBox, 1));
        host.sh("mkdir -p /etc/skel/sub; echo hi >/etc/skel/sub/note; printf '# caf\\351' >>/etc/passwd");
        host.converge(
            "web: {group.present: [system: true]}
ann: {user.present: [groups: [web], fullname: Ann, password: secret, hash_password: true, maxdays: 9]}
key: {ssh_auth.present: [user: ann, name: ssh-rsa QU5O]}",
        );
        assert_eq!(host.sh("id ann"), "uid=1000(ann) gid=1000(ann) groups=1000(ann),999(web)");
        assert_eq!(host.sh("su ann -c 'cat ~/sub/note ~/.ssh/*; stat -c %a /etc/shadow'"), "hi\nssh-rsa QU5O \n600");
        host.sh("hash=$(grep ^ann /etc/shadow | cut -d: -f2)
            test \"$(mkpasswd -m sha512 secret \"$(echo \"$hash\" | cut -d'$' -f3)\")\" = \"$hash\"");

        host.converge(
            "web: {group.present: [gid: 500, members: [root]]}
ann: {user.present: [home: /home/anna, persist_home: true, shell: /bin/ash, groups: []]}",
        );
        assert_eq!(
            host.sh("grep ^ann /etc/passwd; grep ^web /etc/group; ls /home/anna"),
            "ann:x:1000:1000:Ann:/home/anna:/bin/ash\nweb:x:500:root\nsub"
        );

        let shared = host.apply("a: {user.present: [home: /]}\nb: {user.absent: [name: a, purge: true]}", false);
        assert!(shared["b"]["comment"].as_str().unwrap().contains("/ does not belong to a alone"), "{shared}");
        host.converge("ann: {user.absent: [purge: true]}\na: user.absent\nweb: group.absent");
        assert_eq!(host.sh("cat /etc/group /etc/shadow; ls /home"), "root:x:0:");
        host.sh("printf 'root:x:0:0:root:/root:/bin/sh\\n# caf\\351\\n' | cmp - /etc/passwd");
    }

    #[test]
    fn locks_hold_and_local_accounts_are_sound() {
        let host = OneHost::new(Lab::up(Kind::NoPython, 1));
        for hash in ["$6$a$first", "$6$a$second"] {
            host.converge(&format!("ann: {{user.present: [password: {hash}, password_lock: true]}}"));
            assert_eq!(host.sh("grep ^ann: /etc/shadow | cut -d: -f2"), format!("!{hash}"));
        }
        host.converge(
            "near: {group.present: [local: true, addusers: [ann]]}\nbob: {user.present: [local: true, groups: [near]]}",
        );
        host.sh("grpck -r; pwck -rq; test -f /home/bob/.profile; id bob | grep near");
        assert_eq!(host.sh("stat -c '%a %U:%G' /etc/shadow /etc/gshadow"), "640 root:shadow\n640 root:shadow");
    }

    #[test]
    fn a_missing_value_changes_nothing() {
        let host = OneHost::new(Lab::up(Kind::Systemd, 1));
        host.sh("useradd -m -p '!$6$a$b' ann; mkdir ~ann/.ssh; echo 'ssh-rsa QU5O ' >~ann/.ssh/authorized_keys
            chown -R ann ~ann");
        let reports = host.apply(
            "nothing: {ssh_auth.manage: [user: ann, ssh_keys: null]}
text: {ssh_auth.manage: [user: ann, ssh_keys: None]}
key: {ssh_auth.present: [user: ann, name: ssh-rsa QU5O, options: false]}
ann: {user.present: [password_lock: '']}
cron: {service.running: [enable: '', init_delay: false], pkg.installed: [version: false, fromrepo: false]}
ssh: {service.running: [enable: None]}",
            false,
        );
        for (id, report) in reports.as_object().unwrap() {
            let succeeds = !["nothing", "text"].contains(&id.as_str());
            assert_eq!((&report["result"], &report["changes"]), (&json!(succeeds), &json!({})), "{report}");
        }
    }

    #[test]
    fn a_users_link_leads_root_nowhere() {
        let host = OneHost::new(Lab::up(Kind::NoPython, 1));
        host.sh("echo 'web ssh-rsa U0VDUkVU' >/root/.ssh/known_hosts; useradd -m ann; useradd -m bob; useradd -m cy
            su ann -c 'ln -s /root/.ssh ~/.ssh'
            su bob -c 'mkdir ~/.ssh; cd ~/.ssh; ln -s /root/.ssh/authorized_keys /root/.ssh/known_hosts .'
            su cy -c 'mkdir ~/.ssh; cd ~/.ssh; mkfifo known_hosts; ln -s /root/.ssh/new authorized_keys'");
        let picture = || host.sh("cd /root/.ssh; ls -l; cat *");
        let states = |user| {
            format!(
                "{user}1: {{ssh_auth.present: [user: {user}, name: QU5O]}}
{user}2: {{ssh_auth.manage: [user: {user}, ssh_keys: []]}}
{user}3: {{ssh_known_hosts.present: [user: {user}, name: db, key: QU5O, enc: ssh-rsa]}}
{user}4: {{ssh_known_hosts.absent: [user: {user}, name: web]}}\n"
            )
        };
        let (before, reports) = (picture(), host.apply(&["ann", "bob", "cy"].map(states).concat(), false));
        assert!(reports.as_object().unwrap().values().all(|report| report["result"] == false), "{reports:#}");
        assert_eq!(picture(), before);
        assert_eq!(host.call(&["ssh.user_keys", "[ann, bob]", "pubfile=known_hosts"]), json!({}));
    }

    /// States and calls in which `text` is, in turn, each argument that is text.
    fn attempts(text: &str) -> Vec<Value> {
        let state = |function: &str, arguments: Value| {
            let list = arguments.as_object().unwrap().iter().map(|(key, value)| json!({key: value}));
            json!({function: list.collect::<Vec<_>>()})
        };
        let call = |function: &str, arguments: Value| json!({"module.run": [state(function, arguments)]});
        let mut all = vec![
            state("user.present", json!({"name": "new", "gid": text})),
            state("user.present", json!({"name": "ann", "groups": [text]})),
            state("group.present", json!({"name": "ann", "members": [text]})),
            state("group.present", json!({"name": "ann", "addusers": [text]})),
            state("ssh_auth.present", json!({"name": "QU5O", "user": "ann", "comment": text})),
            state("ssh_auth.present", json!({"name": "QU5O", "user": "ann", "options": [text]})),
            state("ssh_auth.present", json!({"name": "QU5O", "user": "ann", "enc": text})),
            state("ssh_auth.manage", json!({"user": "ann", "ssh_keys": [format!("ssh-rsa QU5O {text}")]})),
            state("ssh_auth.absent", json!({"name": "QU5O", "user": text})),
            state("ssh_known_hosts.present", json!({"name": text, "user": "ann", "key": "QU5O", "enc": "rsa"})),
            state("ssh_known_hosts.present", json!({"name": "web", "user": "ann", "key": "QU5O", "enc": text})),
            state(
                "ssh_known_hosts.present",
                json!({"name": "web", "user": "ann", "key": format!("QU5O {text}"), "enc": "rsa"}),
            ),
            state("ssh_known_hosts.absent", json!({"name": text, "user": "ann"})),
            call("user.rename", json!({"name": "ann", "new_name": text})),
            call("user.chgroups", json!({"name": "ann", "groups": [text]})),
            call("user.chfullname", json!({"name": "ann", "fullname": text})),
            call("group.adduser", json!({"name": "ann", "username": text})),
            call("shadow.set_password", json!({"name": "ann", "password": text})),
            call("shadow.set_maxdays", json!({"name": text, "maxdays": 1})),
            call("ssh.set_auth_key", json!({"user": "ann", "key": "QU5O", "comment": text})),
        ];
        all.extend(
            ["fullname", "shell", "home", "password"]
                .map(|key| state("user.present", json!({"name": "ann", key: text}))),
        );
        all.extend(
            ["user.present", "user.absent", "group.present", "group.absent"].map(|it| state(it, json!({"name": text}))),
        );
        let by_name =
            ["user.add", "user.delete", "group.add", "group.delete", "shadow.del_password", "shadow.lock_password"];
        all.extend(by_name.map(|function| call(function, json!({"name": text}))));
        all
    }

    #[test]
    fn hostile_text_stays_data() {
        const QUOTED: &str = "a 'b' \"c\" $(touch marker)";
        const TEXTS: [&str; 5] = ["--system", "x\nevil::0:0::/:/bin/sh", "x\nssh-rsa RVZJTA==", "x:0:0", QUOTED];
        let states: serde_json::Map<_, _> = TEXTS
            .into_iter()
            .flat_map(attempts)
            .enumerate()
            .map(|(index, state)| (format!("s{index:03}"), state))
            .collect();
        for kind in [Kind::NoPython, Kind::BusyBox] {
            let host = OneHost::new(Lab::up(kind, 1));
            host.converge("ann: user.present");
            let picture = || {
                host.sh("cd /etc; grep -hv ^ann: passwd shadow; cat group; awk -F: '{print NF}' passwd shadow
                    ls / /root /home; find / -xdev -name marker")
            };
            let before = picture();
            host.apply(&json!(states).to_string(), false);
            assert_eq!(picture(), before, "{kind:?}");
            assert_eq!(host.call(&["user.info", "ann"])["fullname"], QUOTED);
            let keys = host.sh("cat /home/ann/.ssh/authorized_keys /home/ann/.ssh/known_hosts");
            assert_eq!(keys, format!("ssh-rsa QU5O {QUOTED}"), "{kind:?}");
        }
    }
}
