//! The way to a host: the ssh configuration, bastions, forwards, and what can go wrong on it.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use crate::ssh_support::{Verdicts, log_in, options};
use crate::support::{Ports, Sandbox, Sshd, user_name};

/// A block of ssh configuration that makes `alias` stand for the server, which the sandbox then trusts.
pub fn add_alias(sandbox: &Sandbox, alias: &str, server: &Sshd) {
    let (port, user, key) = (server.port(), user_name(), server.key.path.display());
    let block = format!("Host {alias}\n HostName 127.0.0.1\n Port {port}\n User {user}\n IdentityFile {key}\n");
    sandbox.append("home/.ssh/config", block);
    sandbox.trust(&server.known_hosts());
}

fn crowd(server: &Sshd, count: usize, changes: &[&str]) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    sandbox.roster((0..count).map(|index| server.entry(&format!("web{index}"), changes)).collect::<String>());
    sandbox
}

/// salt-ssh report 41256.
#[test]
fn what_the_roster_leaves_unset_comes_from_the_ssh_configuration() {
    let server = Sshd::builder().setting("AcceptEnv FROM_*").start();
    let sandbox = Sandbox::new();
    add_alias(&sandbox, "alias", &server);
    sandbox.append("home/.ssh/config", " SetEnv FROM_FILE=\"a b\"\n SendEnv FROM_S*\n");
    sandbox.roster("web1: {host: alias}\n");
    let echo = sandbox.ssh(&["--out=json", "-r", "web1", "echo $FROM_FILE $FROM_SHELL"]).env("FROM_SHELL", "c");
    assert_eq!(echo.run().success().json()["web1"]["stdout"], "a b c\n");

    sandbox.roster("web1: {host: alias, user: nobody-at-all, priv: agent-forwarding}\n");
    log_in(&sandbox, &[]).failed_as("login_refused").stdout_has("nobody-at-all@127.0.0.1");
}

#[test]
fn an_option_that_we_lack_stops_the_login() {
    let server = Sshd::start();
    log_in(&server.sandbox(&[&options(&["RevokedHostKeys=/etc/krl"])]), &[])
        .failed_as("unsupported")
        .stdout_has("RevokedHostKeys is not supported")
        .stderr_has("ssh_transport: openssh");
    assert_eq!(server.logins(), 0);
}

/// salt-ssh report 27669.
#[test]
fn a_proxy_command_works_however_it_is_quoted() {
    let (server, bastion) = (Sshd::start(), Sshd::start());
    let sandbox = server.sandbox(&[]);
    add_alias(&sandbox, "jump", &bastion);
    let forms = [
        "ProxyCommand=ssh -W %h:%p jump",
        "ProxyCommand=\"ssh -W %h:%p jump\"",
        "'ProxyCommand ssh -o BatchMode=yes -W %h:%p jump'",
        "ProxyCommand ssh -o BatchMode=yes -W [%h]:%p jump",
    ];
    let entries =
        forms.iter().enumerate().map(|(index, form)| server.entry(&format!("w{index}"), &[&options(&[form])]));
    sandbox.roster(entries.collect::<String>());
    log_in(&sandbox, &[]).got_in();
    assert_eq!(bastion.logins(), forms.len());

    let broken = server.sandbox(&[&options(&["ProxyCommand=no-such-program %h"])]);
    log_in(&broken, &[]).failed_as("unreachable").stdout_has("no-such-program");
}

#[test]
fn hosts_share_one_login_to_each_bastion_of_a_chain() {
    let server = Sshd::start();
    let (outer, inner) = (Sshd::builder().setting("MaxStartups 1").start(), Sshd::builder().start_dropbear());
    let sandbox = crowd(&server, 20, &[&options(&["ProxyJump=outer,inner"])]);
    add_alias(&sandbox, "outer", &outer);
    add_alias(&sandbox, "inner", &inner);
    log_in(&sandbox, &[]).got_in();
    assert_eq!([outer.logins(), inner.logins(), server.logins()], [1, 1, 20]);
}

#[test]
fn bulk_traffic_flows_both_ways_through_a_shared_bastion() {
    let (server, bastion) = (Sshd::builder().setting("RekeyLimit 4M").start(), Sshd::start());
    bastion.authorize(&server.key);
    let sandbox = crowd(&server, 3, &[&options(&[&format!("ProxyJump={}@127.0.0.1:{}", user_name(), bastion.port())])]);
    sandbox.trust(&bastion.known_hosts());
    let output =
        sandbox.ssh(&["--out=json", "--static", "*", "cmd.run", "yes 1234567 | head -c 6000000"]).run().success();
    for host in output.json().as_object().unwrap().values() {
        assert_eq!(host.as_str().unwrap().len(), 5_999_999);
    }
    assert_eq!((server.logins(), bastion.logins()), (3, 1));
}

#[test]
fn trouble_at_a_bastion_is_named_and_not_repeated() {
    let (server, bastion) = (Sshd::start(), Sshd::builder().setting("PermitOpen 127.0.0.1:1").start());
    let jump = options(&[&format!("ProxyJump={}@127.0.0.1:{}", user_name(), bastion.port())]);
    let sandbox = crowd(&server, 5, &[&jump]);
    log_in(&sandbox, &[]).failed_as("host_key_unknown").stdout_has("jump host 127.0.0.1: The authenticity");
    sandbox.trust(&bastion.known_hosts());
    log_in(&sandbox, &[]).failed_as("login_refused").stdout_has("jump host 127.0.0.1: ");
    assert_eq!(bastion.log().matches("Failed publickey").count(), 1);
    bastion.authorize(&server.key);
    log_in(&sandbox, &[]).failed_as("unreachable").stdout_has("the jump host 127.0.0.1 does not allow it");
}

#[test]
fn many_hosts_on_one_server_stay_within_its_max_startups() {
    let stock = Sshd::start();
    log_in(&crowd(&stock, 40, &[]), &[]).got_in();
    assert!(!stock.log().contains("MaxStartups"), "{}", stock.log());
    let strict = Sshd::builder().setting("MaxStartups 2").start();
    log_in(&crowd(&strict, 20, &[]), &[]).got_in();
}

#[test]
fn a_host_that_is_down_silent_or_no_ssh_server_says_which() {
    let (closed, silent) = (Ports::reserve(1), TcpListener::bind("127.0.0.1:0").unwrap());
    let web = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [closed.first(), silent.local_addr().unwrap().port(), web.local_addr().unwrap().port()];
    std::thread::spawn(move || {
        for mut client in web.incoming().flatten() {
            let _ = BufReader::new(&client).read_line(&mut String::new());
            let _ = client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
    });
    let attempt = |port: u16, count| {
        let sandbox = Sandbox::new();
        let entries = (0..count).map(|index| format!("h{index}: {{host: 127.0.0.1, port: {port}, timeout: 1}}\n"));
        sandbox.roster(entries.collect::<String>());
        log_in(&sandbox, &[])
    };
    let refused = attempt(ports[0], 1).failed_as("unreachable");
    assert_eq!(
        refused.json()["return"],
        format!("ssh: connect to host 127.0.0.1 port {}: Connection refused", ports[0])
    );
    attempt(ports[2], 1).failed_as("handshake").stderr_has("\"HTTP/1.1 400 Bad Request\" in place of an SSH banner");

    attempt(ports[1], 30).failed_as("handshake").stdout_has("Connection timed out during banner exchange");
    silent.set_nonblocking(true).unwrap();
    assert!(silent.incoming().map_while(Result::ok).count() < 30, "every host waited out a timeout of its own");
}

#[test]
fn a_server_that_allows_no_login_for_now_is_tried_until_the_timeout() {
    let (server, busy) = (Sshd::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, busy_port) = (server.port(), busy.local_addr().unwrap().port());
    let refusals = Arc::new(AtomicU32::new(u32::MAX));
    let left = refusals.clone();
    std::thread::spawn(move || {
        for mut client in busy.incoming().flatten() {
            if left.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok() {
                let _ = client.write_all(b"Not allowed at this time\r\n");
                let _ = BufReader::new(&client).read_line(&mut String::new());
                continue;
            }
            let sshd = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), sshd.try_clone().unwrap()), (sshd, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let attempt = |timeout| log_in(&server.sandbox(&[&format!("port: {busy_port}"), timeout]), &["-i"]);
    attempt("timeout: 1").failed_as("handshake").stderr_has("PerSourcePenalties").lacks("`port`");
    refusals.store(6, SeqCst);
    attempt("timeout: 60").got_in();
}

#[test]
fn keepalive_notices_a_server_that_has_stopped() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["keepalive_interval: 1", "keepalive_count_max: 1"]);
    let pid = server.files.text_path("stopped");
    let output = sandbox.ssh(&["--out=jsonl", "-r", "web1", &format!("echo $PPID >{pid}; kill -STOP $PPID")]).run();
    sandbox.program("kill").args(["-KILL", server.files.read("stopped").trim()]).run().success();
    output.failed_as("connection_lost").stdout_has("Timeout, server not responding");
}

#[test]
fn a_signal_is_a_status_and_a_cut_connection_is_not() {
    let server = Sshd::start();
    let run = |command| server.sandbox(&[]).ssh(&["--out=jsonl", "-r", "web1", command]).run();
    assert_eq!(run("kill -TERM $$").failed_as("failed").json()["retcode"], 143);
    assert_eq!(run("(sleep 0.2; echo late) & exit 0").success().json()["return"]["stdout"], "late\n");
    run("echo partial; kill -KILL $PPID").failed_as("connection_lost");
}

#[test]
fn a_host_reaches_back_through_a_remote_forward() {
    let (server, ours) = (Sshd::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (theirs, port) = (Ports::reserve(1), ours.local_addr().unwrap().port());
    std::thread::spawn(move || ours.accept().unwrap().0.write_all(b"from home\n"));
    let sandbox = server.sandbox(&[&format!("remote_port_forwards: {}:127.0.0.1:{port}", theirs.first())]);
    let fetch = format!("bash -c 'cat </dev/tcp/127.0.0.1/{}'", theirs.first());
    assert_eq!(
        sandbox.ssh(&["--out=json", "-r", "web1", &fetch]).run().success().json()["web1"]["stdout"],
        "from home\n"
    );

    let taken = format!("RemoteForward=127.0.0.1:{} 127.0.0.1:{port}", server.port());
    let closed = Sshd::builder().setting("AllowTcpForwarding no").start();
    log_in(&closed.sandbox(&[&options(&[&taken])]), &[]).got_in().stderr_has("remote port forwarding failed");
    log_in(&closed.sandbox(&[&options(&[&taken, "ExitOnForwardFailure=yes"])]), &[]).failed_as("handshake");
}

/// An IPv4-mapped address takes the IPv6 path even on a machine whose loopback has no `::1`.
#[test]
fn an_ipv6_address_is_reached_and_recorded() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["host: '[::ffff:127.0.0.1]'"]);
    log_in(&sandbox, &["-i"]).got_in();
    let name = format!("[::ffff:127.0.0.1]:{}", server.port());
    sandbox.program("ssh-keygen").args(["-F", &name, "-f", ".ssh/known_hosts"]).run().success();
}

/// Both amounts are past SSH's windows, so a client that only wrote would wait for ever.
#[test]
fn input_gets_through_to_a_host_that_prints_before_it_reads() {
    let noisy = "ForceCommand head -c 8000000 /dev/zero >&2; eval \"$SSH_ORIGINAL_COMMAND\"";
    let server = Sshd::builder().setting(noisy).start();
    for transport in ["native", "openssh"] {
        let script = format!("touch {}\nexit\n{}", server.files.text_path(transport), "#######\n".repeat(500_000));
        let script = format!("ssh_pre_flight: {}", server.files.write("script", script).display());
        let sandbox = server.sandbox(&[&script, &format!("ssh_transport: {transport}")]);
        sandbox.ssh(&["--pre-flight", "--out=quiet", "-r", "web1", "true"]).run().success();
        assert!(server.files.path(transport).exists());
    }
}
