//! Keys, agents, certificates and passwords, against OpenSSH and Dropbear.

use crate::ssh_support::{Agent, Verdicts, certify, log_in, options};
use crate::support::{Key, Kind, Lab, Sshd, user_name};

fn private(key: &Key) -> String {
    format!("priv: {}", key.path.display())
}

#[test]
fn every_key_type_gets_into_openssh_and_dropbear() {
    for server in [Sshd::start(), Sshd::builder().host_key_types(&["rsa"]).start_dropbear()] {
        let sandbox = server.sandbox(&[]);
        let kinds: [&[&str]; 3] =
            [&["-a1"], &["-t", "ecdsa", "-m", "PKCS8"], &["-t", "rsa", "-b", "2048", "-m", "PEM"]];
        let entries = kinds.iter().enumerate().map(|(index, kind)| {
            let key = sandbox.key(&format!("key{index}"), &[kind, &["-N", "secret"][..]].concat());
            server.authorize(&key);
            server.entry(&format!("web{index}"), &[&private(&key), "priv_passwd: secret"])
        });
        sandbox.roster(entries.collect::<String>());
        log_in(&sandbox, &[]).got_in();
        assert_eq!(server.logins(), 3);
    }
}

#[test]
fn a_refusal_has_opensshs_words_and_the_cause() {
    let server = Sshd::builder().setting("PasswordAuthentication yes").start();
    let locked = server.files.key("locked", &["-a1", "-N", "secret"]);
    let denied = format!("{}@127.0.0.1: Permission denied (publickey,password).", user_name());
    for (changes, cause) in [
        (["priv: /no/such/key", "-"], "the key /no/such/key does not exist"),
        ([&private(&locked), "-"], "needs its passphrase: set `priv_passwd`"),
        ([&private(&locked), "priv_passwd: wrong"], "`priv_passwd` does not open the key"),
        ([&format!("priv: {}", server.files.text_path("log")), "-"], "not an Ed25519, ECDSA or RSA private key"),
    ] {
        let output = log_in(&server.sandbox(&changes), &[]).failed_as("login_refused").stderr_has(cause);
        assert_eq!(output.json()["return"], denied);
    }
}

#[test]
fn a_passphrase_is_asked_once_and_only_for_a_key_that_is_wanted() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.key("home/.ssh/id_ed25519", &["-a1", "-N", "other"]);
    server.authorize(&sandbox.key("home/.ssh/id_ecdsa", &["-t", "ecdsa", "-a1", "-N", "secret"]));
    sandbox.roster(["a", "b", "c"].map(|id| server.entry(id, &["-priv"])).concat());
    let running = sandbox.ssh(&["-r", "*", "true"]).spawn_on_terminal();
    running.wait_for_stdout("id_ecdsa': ");
    running.type_text("secret\n");
    assert_eq!(running.wait().success().stdout.matches("Enter passphrase").count(), 1);
    assert_eq!(server.logins(), 3);
}

#[test]
fn the_agent_signs_and_identities_only_limits_it() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["priv: agent-forwarding"]);
    let (stranger, rsa) = (sandbox.key("stranger", &[]), sandbox.key("rsa", &["-t", "rsa", "-b", "2048"]));
    server.authorize(&rsa);
    let agent = Agent::holding(&sandbox, &[&stranger, &rsa]);
    sandbox.ssh(&["-r", "web1", "true"]).env("SSH_AUTH_SOCK", &agent.socket).run().success();

    let only = |key: String| server.sandbox(&[&key, "identities_only: true", &options(&[&agent.option()])]);
    log_in(&only(private(&stranger)), &[]).failed_as("login_refused");
    log_in(&only(private(&rsa) + ".pub"), &[]).got_in();
}

#[test]
fn the_agent_is_forwarded_only_on_request() {
    let server = Sshd::start();
    let agent = Agent::holding(&server.files, &[&server.key]);
    let list = |forward| {
        let sandbox = server.sandbox(&[&options(&[&agent.option(), forward])]);
        sandbox.ssh(&["--out=json", "-r", "web1", "ssh-add -L"]).run()
    };
    list("ForwardAgent=yes").success().stdout_has(&server.key.public());
    list("ForwardAgent=no").exits(20).stdout_has("Could not open a connection");
}

#[test]
fn user_certificates_work_from_files_and_from_the_agent() {
    let server = Sshd::builder().setting("TrustedUserCAKeys {dir}/authority.pub").start();
    let authority = server.files.key("authority", &[]);
    for kind in ["ed25519", "rsa"] {
        let sandbox = server.sandbox(&[]);
        let key = sandbox.key("key", &["-t", kind]);
        let certificate = certify(&sandbox, &authority, &key, &["-n", &user_name()]);
        log_in(&server.sandbox(&[&private(&key)]), &[]).got_in();
        let agent = Agent::holding(&sandbox, &[&key]);
        log_in(&server.sandbox(&["priv: agent-forwarding", &options(&[&agent.option()])]), &[]).got_in();

        log_in(&server.sandbox(&[&format!("priv: {certificate}")]), &[]).got_in();

        std::fs::rename(certificate, sandbox.path("moved")).unwrap();
        let named = options(&[&format!("CertificateFile={}", sandbox.text_path("moved"))]);
        log_in(&server.sandbox(&[&private(&key), &named]), &[]).got_in();
        let as_identity = options(&[&format!("IdentityFile={}", sandbox.text_path("moved"))]);
        log_in(&server.sandbox(&[&private(&key), &as_identity]), &[]).got_in();
    }
}

#[test]
fn a_server_may_want_two_keys() {
    let server = Sshd::builder().setting("AuthenticationMethods publickey,publickey").start();
    let second = server.files.key("second", &[]);
    server.authorize(&second);
    log_in(&server.sandbox(&[]), &[]).failed_as("login_refused");
    log_in(&server.sandbox(&[&options(&[&format!("IdentityFile={}", second.path.display())])]), &[]).got_in();
}

#[test]
fn the_default_key_is_made_only_when_nothing_else_gets_in() {
    let server = Sshd::start();
    let identity = options(&[&format!("IdentityFile={}", server.key.path.display())]);
    let sandbox = server.sandbox(&["-priv", &identity]);
    let path = sandbox.path("root/etc/salt/pki/master/ssh/salt-ssh.rsa");
    log_in(&sandbox, &[]).got_in();
    assert!(!path.exists());

    sandbox.roster(server.entry("web1", &["-priv"]));
    log_in(&sandbox, &[]).failed_as("login_refused").stderr_has(&format!("authorize {}.pub", path.display()));
    server.authorize(&Key { path });
    log_in(&sandbox, &[]).got_in();
}

#[test]
fn the_key_exchange_is_the_one_that_ssh_chooses() {
    let exchange =
        |log: &str| log.lines().rev().find_map(|line| Some(line.split_once("kex: algorithm: ")?.1.to_owned()));
    let only_groups = "KexAlgorithms diffie-hellman-group14-sha256,diffie-hellman-group16-sha512";
    for offer in ["", "KexAlgorithms -mlkem*", "KexAlgorithms -mlkem*,sntrup*", only_groups] {
        let server = Sshd::builder().setting("LogLevel DEBUG1").setting(offer).start();
        let sandbox = server.sandbox(&[]);
        // The machine's own ssh_config may choose.
        sandbox.master(&format!("ssh_config_file: {}", sandbox.text_path("ssh_config")));
        log_in(&sandbox, &[]).got_in();
        let ours = exchange(&server.log()).unwrap();
        let ssh = ["-v", "-F/dev/null", "-oBatchMode=yes", "-oUserKnownHostsFile=/dev/null", "127.0.0.1"];
        let said = sandbox.program("ssh").arg(format!("-p{}", server.port())).args(ssh).run().stderr;
        assert_eq!(ours.split(' ').next(), exchange(&said).as_deref().map(str::trim), "{offer}");
    }
}

#[test]
fn old_and_fips_servers_are_reached_but_weak_algorithms_need_asking_for() {
    let fips = Sshd::builder()
        .host_key_types(&["ecdsa"])
        .setting("KexAlgorithms ecdh-sha2-nistp384\nCiphers aes128-gcm@openssh.com")
        .start();
    log_in(&fips.sandbox(&[&options(&["Compression=yes"])]), &[]).got_in();

    let old = Sshd::builder()
        .host_key_types(&["rsa"])
        .setting("KexAlgorithms diffie-hellman-group14-sha1\nHostKeyAlgorithms ssh-rsa\nCiphers aes128-cbc")
        .start();
    log_in(&old.sandbox(&[]), &[])
        .failed_as("handshake")
        .stdout_has("no matching key exchange method found. Their offer: diffie-hellman-group14-sha1")
        .stderr_has("KexAlgorithms=+NAME");
    let weak = ["KexAlgorithms=+diffie-hellman-group14-sha1", "HostKeyAlgorithms=+ssh-rsa", "Ciphers=+aes128-cbc"];
    log_in(&old.sandbox(&[&options(&weak)]), &[]).got_in();
}

mod as_root {
    use super::*;

    /// salt-ssh report 37728.
    #[test]
    fn the_password_answers_either_method() {
        let lab = Lab::up(Kind::NoPython, 1);
        let password = format!("passwd: '{}'", lab.password());
        let sandbox = lab.sandbox(&["user: ops", "-priv", &password]);
        let program = lab.sandbox(&["user: ops", "-priv", &password, "ssh_transport: openssh"]);
        for (method, settings) in [
            ("password", ["PasswordAuthentication yes", "KbdInteractiveAuthentication no"]),
            ("keyboard-interactive/pam", ["PasswordAuthentication no", "KbdInteractiveAuthentication yes"]),
        ] {
            lab.restart_sshd(1, &settings);
            log_in(&sandbox, &[]).got_in().lacks(&lab.password());
            log_in(&program, &[]).got_in().lacks(&lab.password());
            assert_eq!(lab.log(1).matches(&format!("Accepted {method} for ops")).count(), 2);
        }
        log_in(&lab.sandbox(&["user: ops", "-priv", "passwd: wrong"]), &[])
            .failed_as("login_refused")
            .stdout_has("ops@127.0.0.1: Permission denied (publickey,keyboard-interactive).");
    }

    #[test]
    fn a_password_that_has_expired_or_gets_no_answer_has_a_hint() {
        let lab = Lab::up(Kind::NoPython, 1);
        let password = format!("passwd: '{}'", lab.password());
        lab.sh(1, "chage -d 0 ops");
        let ping = lab.sandbox(&["user: ops", "-priv", &password]).ssh(&["web1", "test.ping"]).run();
        ping.exits(20).stderr_has("look for an expired password");
        lab.sh(1, "sed -i '1i auth optional pam_exec.so /bin/sleep 600' /etc/pam.d/sshd");
        log_in(&lab.sandbox(&["user: ops", "-priv", &password, "timeout: 4"]), &[])
            .failed_as("handshake")
            .stderr_has("may want a new password");
    }

    #[test]
    fn a_full_agent_does_not_keep_the_password_from_its_turn_nor_a_password_the_key() {
        let lab = Lab::up(Kind::NoPython, 1);
        let password = format!("passwd: '{}'", lab.password());
        let sandbox = lab.sandbox(&[]);
        let keys: Vec<_> = (0..8).map(|index| sandbox.key(&format!("key{index}"), &[])).collect();
        let agent = Agent::holding(&sandbox, &keys.iter().collect::<Vec<_>>());
        let through_agent = options(&[&agent.option()]);
        log_in(&lab.sandbox(&["user: ops", "-priv", &password, &through_agent]), &[]).got_in();
        log_in(&lab.sandbox(&["user: ops", "priv: agent-forwarding", &through_agent]), &[])
            .failed_as("login_refused")
            .stdout_has("Too many authentication failures");

        lab.sh(1, "cp /root/.ssh/authorized_keys /etc/ssh/keys; chmod 644 /etc/ssh/keys");
        for order in ["publickey,password", "password,publickey"] {
            lab.restart_sshd(1, &["AuthorizedKeysFile /etc/ssh/keys", &format!("AuthenticationMethods {order}")]);
            log_in(&lab.sandbox(&["user: ops", &password]), &[]).got_in();
        }
    }
}
