//! Debian 13: OpenSSH 10, apt 3, sudo-rs, doas, and accounts that sssd gets from LDAP.

/// slapd on a Unix socket, with the user lena (password `in-ldap`) and the groups `people` and `web team`.
const DIRECTORY: &str = r#"
mkdir -p /run/slapd /srv/ldap
cat >/srv/slapd.conf <<END
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
moduleload back_mdb
database mdb
suffix o=lab
directory /srv/ldap
END
group() { printf 'dn: cn=%s,o=lab\nobjectClass: posixGroup\ngidNumber: %s\n%b\n' "$@"; }
{
    printf 'dn: o=lab\nobjectClass: organization\n\n'
    printf 'dn: uid=lena,o=lab\nobjectClass: account\nobjectClass: posixAccount\ncn: Lena\nuidNumber: 70001\n'
    printf 'gidNumber: 70001\nhomeDirectory: /home/lena\nloginShell: /bin/bash\nuserPassword: in-ldap\n\n'
    group people 70001 ''
    group 'web team' 70002 'memberUid: lena\n'
} | slapadd -q -f /srv/slapd.conf
slapd -f /srv/slapd.conf -h ldapi:///
install -m 600 /dev/stdin /etc/sssd/sssd.conf <<END
[sssd]
services = nss, pam
domains = lab
[domain/lab]
id_provider = ldap
ldap_uri = ldapi://%2Frun%2Fslapd%2Fldapi
ldap_search_base = o=lab
ldap_id_use_start_tls = false
ldap_auth_disable_tls_never_use_in_production = true
END
setsid sssd -i </dev/null >/var/log/sssd.log 2>&1 &
for _ in $(seq 100); do ! id lena >/dev/null 2>&1 || break; sleep 0.1; done
id lena
"#;

/// `greet` 1 and 2 in /srv/repo, signed by /srv/ours.asc and not by /srv/other.asc.
const REPOSITORY: &str = r#"
mkdir -p /srv/repo /srv/p/DEBIAN; cd /srv/repo
for version in 1 2; do
    printf 'Package: greet\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: x\n' $version >../p/DEBIAN/control
    dpkg-deb --build ../p $version.deb >/dev/null
    { dpkg-deb --field $version.deb; echo "Filename: $version.deb"; echo "Size: $(stat -c %s $version.deb)"
      echo "SHA256: $(sha256sum <$version.deb | cut -c-64)"; echo; } >>Packages
done
for key in ours other; do
    sq -q key generate --own-key --without-password --name $key --output ../$key.key --rev-cert ../$key.rev >/dev/null
    sq -q key delete --cert-file ../$key.key --output ../$key.asc >/dev/null
done
mkdir -p dists/one/main/binary-all; mv Packages dists/one/main/binary-all; cd dists/one
{ printf 'Suite: one\nDate: %s\nArchitectures: all\nComponents: main\nSHA256:\n' "$(date -Ru)"
  echo " $(sha256sum <main/binary-all/Packages | cut -c-64) $(stat -c '%s %n' main/binary-all/Packages)"
} | sq -q sign --cleartext --signer-file /srv/ours.key >InRelease
: >/etc/apt/sources.list
"#;

/// Makes PAM note each failed attempt in /run/failures, where pam_faillock would count it.
const COUNT_FAILURES: &str = "cat >/etc/pam.d/common-auth <<END
auth sufficient pam_unix.so nodelay
auth optional pam_exec.so quiet log=/run/failures /bin/true
auth requisite pam_deny.so
END
install -m 666 /dev/null /run/failures
mkdir -p ~ops/.ssh && cp ~deploy/.ssh/authorized_keys ~ops/.ssh && chown -R ops ~ops/.ssh";

mod as_root {
    use serde_json::json;

    use super::*;
    use crate::support::one_host::OneHost;
    use crate::support::{Kind, Lab, Output, wait_until};

    #[test]
    fn openssh_10_agrees_on_ml_kem_and_gives_no_penalty() {
        let lab = Lab::up(Kind::Trixie, 1);
        lab.restart_sshd(1, &["LogLevel DEBUG1"]);
        let sandbox = lab.sandbox(&[]);
        let grains = sandbox.ssh(&["web1", "grains.item", "os", "osrelease", "oscodename", "osfinger", "--out=json"]);
        assert_eq!(
            grains.run().success().json()["web1"],
            json!({"os": "Debian", "osrelease": "13", "oscodename": "trixie", "osfinger": "Debian-13"})
        );
        assert!(lab.log(1).contains("kex: algorithm: mlkem768x25519-sha256"));

        // By default, penalties apply only once they add up to 15 seconds.
        lab.restart_sshd(1, &["PerSourcePenalties min:1 noauth:60 authfail:60"]);
        sandbox.roster((1..=8).map(|i| lab.entry(&format!("web{i}"), 1, &[])).collect::<String>());
        for _ in 0..2 {
            sandbox.ssh(&["*", "-r", "true"]).run().success();
        }
        assert!(!lab.log(1).contains("penalty of"), "{}", lab.log(1));
    }

    fn whoami(lab: &Lab, keys: &[&str]) -> Output {
        lab.sandbox(&[&["sudo: true"], keys].concat()).ssh(&["web1", "cmd.run", "id -un", "--out=json"]).run()
    }

    #[track_caller]
    fn check_elevation(lab: &Lab, refusal: &str) {
        let password = format!("sudo_passwd: {}", lab.password());
        for (keys, user) in [
            (&["user: deploy"][..], "root"),
            (&["user: deploy", "sudo_passwd: unused", "sudo_user: ops"], "ops"),
            (&["user: ops", &password], "root"),
        ] {
            assert_eq!(whoami(lab, keys).success().json()["web1"], user);
        }
        let sandbox = lab.sandbox(&["user: ops", "sudo: true", &password]);
        let raw = sandbox.ssh(&["web1", "--sudo", "-r", "id -un; exit 3", "--out=json"]).run().exits(20).json();
        assert_eq!((&raw["web1"]["stdout"], &raw["web1"]["retcode"]), (&json!("root\n"), &json!(3)));

        whoami(lab, &["user: ops"]).exits(20).stderr_has("required").stderr_has("sudo_passwd");
        whoami(lab, &["user: deploy", "sudo_user: nemo"]).exits(20).lacks("install sudo");
        // sudo-rs fails in PAM even with -n.
        lab.sh(1, ": >/run/failures");
        whoami(lab, &["user: ops", "sudo_passwd: wrong"]).exits(20).stderr_has(refusal);
        wait_until("it has ended", || lab.try_sh(1, "pgrep 'sudo|doas'").status != 0);
        assert_eq!(lab.sh(1, "wc -l </run/failures"), "1");

        for keys in [&["user: deploy", "sudo: true"][..], &["user: ops", &password, "sudo: true"]] {
            let sandbox = lab.sandbox(keys);
            let shell = sandbox.natron(&["shell", "web1"]).spawn_on_terminal();
            shell.wait_for_stdout(&format!("root@{}", lab.hostname(1)));
            shell.type_text("exit 7\r");
            shell.wait().exits(7);
        }
    }

    #[test]
    fn sudo_sudo_rs_and_doas_reach_root_and_try_a_wrong_password_once() {
        let lab = Lab::up(Kind::Trixie, 1);
        lab.sh(1, COUNT_FAILURES);
        check_elevation(&lab, "sudo refused the password");
        lab.sh(1, "ln -sf sudo-rs /usr/bin/sudo");
        check_elevation(&lab, "sudo refused the password");
        lab.sh(1, r"rm /usr/bin/sudo; printf 'permit nopass deploy\npermit ops\n' >/etc/doas.conf");
        check_elevation(&lab, "doas refused the password");
        lab.sh(1, "echo 'permit ops' >/etc/doas.conf");
        whoami(&lab, &["user: deploy"]).exits(20).stderr_has("doas.conf must permit");
    }

    #[test]
    fn apt_3_installs_from_a_signed_deb822_source() {
        let host = OneHost::new(Lab::up(Kind::Trixie, 1));
        host.sh(REPOSITORY);
        let repo = |keyring: &str, key: &str| {
            format!(
                "repo: {{pkgrepo.managed: [name: 'deb [signed-by=/etc/apt/keyrings/{keyring}] file:/srv/repo one main',
                    file: /etc/apt/sources.list.d/lab.sources, key_url: /srv/{key}.asc]}}"
            )
        };
        let unsigned = &host.apply(&repo("lab.gpg", "other"), false)["repo"];
        assert!(unsigned["result"] == false && unsigned["comment"].to_string().contains("not signed"), "{unsigned}");
        host.converge(&repo("lab.gpg", "ours"));
        host.converge(&repo("lab.asc", "ours"));
        host.converge("greet: {pkg.installed: [version: '1']}");
        assert_eq!(host.call(&["pkg.list_upgrades"]), json!({"greet": "2"}));
        for (state, held) in [("greet: pkg.held", "greet"), ("greet: pkg.unheld", "")] {
            assert_eq!(host.apply(state, false)["greet"]["result"], true);
            assert_eq!(host.sh("apt-mark showhold"), held);
        }
        host.converge("greet: pkg.latest");
        assert_eq!(host.call(&["pkg.version", "greet"]), "2");
        host.converge("greet: pkg.removed\ndeb file:/srv/repo one main: pkgrepo.absent");
    }

    #[test]
    fn settings_converge_and_are_undone() {
        let host = OneHost::new(Lab::up(Kind::Trixie, 1));
        assert_eq!(host.call(&["sysctl.default_config"]), "/etc/sysctl.d/99-salt.conf");
        let sls = "Europe/Oslo: timezone.system
ann: {user.present: [password: $6$a$b, groups: [adm], remove_groups: false]}
web: {group.present: [members: [ann]]}
'true': {cron.present: [user: ann]}
ssh-rsa QU5O: {ssh_auth.present: [user: ann]}";
        let facts = "cat /etc/passwd /etc/shadow /etc/group; readlink /etc/localtime; ls /etc/time* /home /var/spool/cron/* || :";
        let (before, sandbox) = (host.sh(facts), host.lab.sandbox(&[]));
        sandbox.write("srv/salt/a.sls", sls);
        sandbox.ssh(&["--undoable", "web1", "state.apply", "a"]).run().success();
        sandbox.natron(&["undo", "-c", &sandbox.text_path("config"), "web1"]).run().success();
        assert_eq!(host.sh(facts), before);

        host.converge(&format!("{sls}\nC.UTF-8: locale.system"));
        assert_eq!(host.sh("test -L /etc/default/locale; grep LANG /etc/locale.conf"), r#"LANG="C.UTF-8""#);
    }

    #[test]
    fn accounts_from_ldap_resolve_and_get_no_local_twin() {
        let host = OneHost::new(Lab::up(Kind::Trixie, 1));
        host.sh(DIRECTORY);
        let key = host.sh("cut -d' ' -f1,2 /root/.ssh/authorized_keys");
        host.converge(&format!(
            "people: group.present
lena: {{user.present: [groups: [adm, web team]]}}
{key}: {{ssh_auth.present: [user: lena]}}
/srv/file: {{file.managed: [user: lena, group: web team, contents: hello]}}
/srv/folder: {{file.directory: [user: lena, group: people]}}
id -G >/srv/folder/groups: {{cmd.run: [runas: lena, creates: /srv/folder/groups]}}"
        ));
        assert_eq!(
            host.sh("stat -c %u:%g /srv/file /srv/folder; cat /srv/folder/groups"),
            "70001:70002\n70001:70001\n70001 4 70002"
        );
        assert_eq!(host.call(&["user.info", "lena"])["groups"], json!(["adm", "people", "web team"]));
        assert_eq!(host.call(&["group.info", "web team"])["members"], json!(["lena"]));
        for keys in [&["user: lena"][..], &["user: lena", "-priv", "passwd: in-ldap"]] {
            let sandbox = host.lab.sandbox(keys);
            let grains = sandbox.ssh(&["web1", "grains.item", "username", "groupname", "--out=json"]);
            assert_eq!(grains.run().success().json()["web1"], json!({"username": "lena", "groupname": "people"}));
        }

        let reports = host.apply(
            "shell: {user.present: [name: lena, shell: /bin/sh]}
password: {user.present: [name: lena, password: $6$a$b]}
leave: {user.present: [name: lena, groups: [adm]]}
join: {user.present: [name: ann, groups: [web team]]}
member: {group.present: [name: web team, addusers: [ann]]}
lena: user.absent
web team: group.absent",
            false,
        );
        for report in reports.as_object().unwrap().values() {
            let says_why = report["comment"].to_string().contains("comes from a directory service");
            assert!(report["result"] == false && says_why, "{report}");
        }
        host.sh("! grep '^lena\\|^people\\|^web team' /etc/passwd /etc/shadow /etc/group");
    }
}
