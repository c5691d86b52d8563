//! Which hosts are trusted, and what the others are not told.

use crate::ssh_support::{Verdicts, certify, fingerprint, log_in, options};
use crate::support::{Kind, Lab, Sandbox, Sshd};

const KNOWN: &str = "home/.ssh/known_hosts";

fn knowing(server: &Sshd, known_hosts: &str, changes: &[&str]) -> Sandbox {
    let sandbox = server.sandbox(changes);
    sandbox.write(KNOWN, known_hosts.replace("{name}", &format!("[127.0.0.1]:{}", server.port())));
    sandbox
}

#[test]
fn an_unknown_host_is_refused_until_its_key_is_accepted() {
    let server = Sshd::start();
    for flag in ["--accept-new-host-keys", "-i"] {
        let sandbox = knowing(&server, "", &[]);
        sandbox.roster(["a", "b", "c"].map(|id| server.entry(id, &[])).concat());
        let logins = server.logins();
        log_in(&sandbox, &[]).failed_as("host_key_unknown").stdout_has(&fingerprint(&sandbox, &server.host_keys[0]));
        assert_eq!(server.logins(), logins);
        log_in(&sandbox, &["--no-host-keys"]).got_in();
        assert_eq!(sandbox.read(KNOWN), "");

        log_in(&sandbox, &[flag]).got_in();
        assert_eq!(sandbox.read(KNOWN).lines().count(), 1);
        sandbox
            .program("ssh-keygen")
            .args(["-F", &format!("[127.0.0.1]:{}", server.port()), "-f", ".ssh/known_hosts"])
            .run()
            .success();
        log_in(&sandbox, &[]).got_in();
    }
}

/// salt-ssh report 25366.
#[test]
fn a_changed_key_is_an_error_of_its_own() {
    let server = Sshd::start();
    let old = server.files.key("old", &[]);
    let sandbox = knowing(&server, &format!("# mine\n{{name}} {}\n", old.public()), &[]);
    let before = sandbox.read(KNOWN);
    for flags in [&[][..], &["--accept-new-host-keys"]] {
        log_in(&sandbox, flags)
            .failed_as("host_key_changed")
            .stdout_has(&fingerprint(&sandbox, &old))
            .stdout_has(&fingerprint(&sandbox, &server.host_keys[0]))
            .stdout_has(&format!("{}:2", sandbox.text_path(KNOWN)));
    }
    assert_eq!(server.logins(), 0);
    log_in(&sandbox, &["-i"]).got_in().stderr_has("IDENTIFICATION HAS CHANGED");
    assert_eq!(sandbox.read(KNOWN), before);
}

#[test]
fn patterns_vetoes_and_revocations_count() {
    let server = Sshd::start();
    let key = server.host_keys[0].public();
    for names in ["[127.0.0.?]:*", "other,{name}", "127.0.0.1"] {
        log_in(&knowing(&server, &format!("{names}\t{key}\r\n"), &[]), &[]).got_in();
    }
    log_in(&knowing(&server, &format!("[*]:*,!{{name}} {key}\n"), &[]), &[]).failed_as("host_key_unknown");
    let revoked = knowing(&server, &format!("{{name}} {key}\n@revoked * {key}\n"), &[]);
    for flags in [&[][..], &["-i"]] {
        log_in(&revoked, flags).failed_as("host_key_revoked").stdout_has("known_hosts:2");
    }
}

#[test]
fn any_one_of_a_hosts_keys_is_enough() {
    let server = Sshd::builder().host_key_types(&["ed25519", "ecdsa", "rsa"]).start();
    for key in &server.host_keys {
        log_in(&knowing(&server, &format!("{{name}} {}\n", key.public()), &[]), &[]).got_in();
    }
}

#[test]
fn the_files_and_the_name_can_be_chosen() {
    let server = Sshd::start();
    let file = server.files.write("aliased", format!("cluster {}\n", server.host_keys[0].public()));
    let aliased = options(&["HostKeyAlias=cluster", &format!("UserKnownHostsFile=/no/such {}", file.display())]);
    log_in(&knowing(&server, "", &[&aliased]), &[]).got_in();
    let careless = options(&["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]);
    assert_eq!(log_in(&knowing(&server, "", &[&careless]), &[]).got_in().stderr, "");

    let sandbox = server.sandbox(&[]);
    sandbox.master(&format!("known_hosts_file: {}", sandbox.text_path("salt/known")));
    log_in(&sandbox, &[]).failed_as("host_key_unknown");
    log_in(&sandbox, &["-i"]).got_in();
    assert_eq!(sandbox.read("salt/known").lines().count(), 1);
}

#[test]
fn an_authority_vouches_only_for_valid_certificates() {
    let files = Sandbox::new();
    let authority = files.key("authority", &[]);
    let trusted = format!("@cert-authority * {}\n", authority.public());
    for (index, (terms, flaw)) in [
        (&["-n", "127.0.0.1"][..], None),
        (&["-n", "127.0.0.1", "-V", "-2d:-1d"], Some("has expired")),
        (&["-n", "elsewhere"], Some("is for another name")),
    ]
    .into_iter()
    .enumerate()
    {
        let key = files.key(&format!("host{index}"), &[]);
        let certificate = certify(&files, &authority, &key, &[&["-h"], terms].concat());
        let server = Sshd::builder().host_key(&key).setting(&format!("HostCertificate {certificate}")).start();
        let attempt = |known: &str| log_in(&knowing(&server, known, &[]), &[]);
        if let Some(flaw) = flaw {
            attempt(&trusted).failed_as("host_key_unknown").stdout_has(flaw);
            attempt(&format!("{trusted}{{name}} {}\n", key.public())).got_in();
            continue;
        }
        attempt(&trusted).got_in();
        attempt(&format!("@cert-authority * {}\n", server.key.public())).failed_as("host_key_unknown");
        attempt(&format!("@cert-authority *.lan {}\n", authority.public())).failed_as("host_key_unknown");
        for revoked in [&authority, &key] {
            attempt(&format!("{trusted}@revoked * {}\n", revoked.public())).failed_as("host_key_revoked");
        }
    }
}

mod as_root {
    use super::*;

    #[test]
    fn no_password_goes_to_an_unverified_host() {
        let lab = Lab::up(Kind::NoPython, 1);
        let password = format!("passwd: '{}'", lab.password());
        let sandbox = lab.sandbox(&["user: ops", "-priv", &password]);
        sandbox.write(KNOWN, "");
        log_in(&sandbox, &["--key-deploy"]).failed_as("host_key_unknown");
        sandbox.write(KNOWN, format!("[127.0.0.1]:{} {}\n", lab.port(1), sandbox.key("old", &[]).public()));
        log_in(&sandbox, &["-i"]).failed_as("host_key_changed");
        assert!(!lab.log(1).contains("password for ops"), "{}", lab.log(1));

        lab.sh(1, "cp /root/.ssh/authorized_keys /etc/ssh/keys; chmod 644 /etc/ssh/keys");
        lab.restart_sshd(1, &["AuthorizedKeysFile /etc/ssh/keys"]);
        // The system's ssh logs in once more, to end the sudo that waits at its prompt.
        for (transport, logins_so_far) in [("ssh_transport: native", 1), ("ssh_transport: openssh", 3)] {
            sandbox.roster(lab.entry("web1", 1, &["user: ops", "sudo: true", &password, transport]));
            log_in(&sandbox, &["-i", "--sudo"]).failed_as("host_key_changed");
            assert_eq!(lab.log(1).matches("Accepted publickey for ops").count(), logins_so_far);
        }
    }
}
