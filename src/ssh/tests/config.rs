use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;

use super::{Scratch, seeded};
use crate::base::{ErrorKind, Result, Secret};
use crate::ssh::config::{Config, Line, LocalUser, Query};
use crate::ssh::forward::{Address, Forward};
use crate::ssh::login::Hop;
use crate::ssh::route::Router;
use crate::ssh::{HostKeyPolicy, Identity, Login, Route, Transport, host_aliases};

/// Each keyword with what `ssh -G` prints when nothing sets it.
const COMPARED: [(&str, &str); 6] =
    [("Port", "22"), ("HostKeyAlias", ""), ("ProxyJump", ""), ("ProxyCommand", ""), ("SendEnv", ""), ("SetEnv", "")];

#[track_caller]
fn check_against_ssh(scratch: &Scratch, file: &Path, alias: &str) {
    let text = std::fs::read_to_string(file).unwrap();
    let output = scratch.try_run("ssh", &["-G", "-F", file.to_str().unwrap(), alias]);
    assert!(output.status.success(), "{text}\n{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    let theirs = |keyword: &str| {
        let prefix = keyword.to_lowercase() + " ";
        printed.lines().filter_map(|line| line.strip_prefix(&prefix)).collect::<Vec<_>>().join(" ")
    };

    let config = Config::load(Some(file), LocalUser::current()).unwrap();
    let query = Query { alias, user: None, port: None, default_user: &config.local.name, options: &[] };
    let (host, options) = config.resolve(&query).unwrap();
    assert_eq!(host, theirs("HostName"), "HostName of {alias} in\n{text}");
    for (keyword, default) in COMPARED.into_iter().chain([("User", config.local.name.as_str())]) {
        let lines = options.all(keyword).filter(|line| !line.is("none"));
        let words = lines.flat_map(|line| line.words.iter().map(String::as_str));
        let ours = words.collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(" ");
        // A second pass makes ssh list a variable twice.
        let theirs = theirs(keyword);
        let theirs = theirs.split(' ').collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(" ");
        assert_eq!(if ours.is_empty() { default } else { &ours }, theirs, "{keyword} of {alias} in\n{text}");
    }
}

#[test]
fn reads_a_configuration_as_ssh_does() {
    let scratch = Scratch::new();
    scratch.write("conf.d/20-b.conf", "Host inc*\n Port 20\n User second\n");
    scratch.write("conf.d/10-a.conf", "Host inc1\n Port 10\nHost never\n");
    scratch.write("conf.d/.hidden.conf", "Port 1\n");
    scratch.write("only-db", "HostKeyAlias included\nHost *\n SendEnv DB\n");
    let file = scratch.write(
        "config",
        r#"
Include {dir}/conf.d/*.conf {dir}/absent
SendEnv TOP
Host web? !web3 "quoted"
    HostName %h.Example.COM
    uSeR = deploy # a comment
    Port=2200
	Port 2201
Host db
    Include {dir}/only-db
    SetEnv A="b c" D=e\ f G=h\i
    ProxyCommand nc %h %p
    ProxyJump lost
Match host *.EXAMPLE.com user deploy !originalhost web2
    ProxyJump jump@bastion:2022
Match exec "test %h:%p:%n = web2.example.com:2200:web2"
    HostKeyAlias by-command
Match final host db,web3
    User last
Host *.example.com
    SendEnv REAL
Host UPPER
    Port 3
"#,
    );
    for alias in ["web1", "web2", "web3", "web10", "quoted", "db", "inc1", "inc2", "UPPER", "upper", "Web1", "::1"] {
        check_against_ssh(&scratch, &file, alias);
    }
    assert_eq!(host_aliases(&file).unwrap(), ["inc1", "never", "quoted", "db", "UPPER"]);
}

fn any_line() -> impl Strategy<Value = String> {
    prop_oneof![
        "Host( !?[ab*?]{1,2}){1,3}",
        "Match( !?(host|originalhost|user) !?[ab*?]{1,2}(,!?[ab*]{1,2})?){1,2}",
        "Match (all|final|final host [ab*]{1,2})",
        "(HostName|hostname)( |=| = )(a|b|ab|%hb)",
        "(User|HostKeyAlias|ProxyJump)[ =](a|b|ab)",
        "ProxyCommand (none|nc x)",
        "Port [1-9]",
        "SendEnv [A-C]",
    ]
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn random_configurations_agree_with_ssh(lines in prop::collection::vec(any_line(), 1..16), alias in "[ab]{1,2}") {
        let scratch = Scratch::new();
        // ssh refuses a host that is its own jump host.
        let text = lines.join("\n").replace("ProxyJump ", "ProxyJump j").replace("ProxyJump=", "ProxyJump=j");
        check_against_ssh(&scratch, &scratch.write("config", &text), &alias);
    }

    #[test]
    fn quoted_words_come_back(words in prop::collection::vec("[ -~é]{0,8}", 1..5)) {
        let quoted: Vec<_> = words.iter().map(|w| format!("\"{}\"", w.replace('\\', "\\\\").replace('"', "\\\""))).collect();
        let line = Line::parse(&format!("SetEnv {}", quoted.join(" \t")), String::new()).unwrap().unwrap();
        prop_assert_eq!(line.words, words);
    }

    #[test]
    fn any_value_gives_a_route_or_names_its_line(
        keyword in "(Port|HostName|ProxyJump|RemoteForward|IdentityFile|ConnectTimeout|Ciphers|SetEnv|Match|Host)",
        value in r#"[a1%$:@,~!=^é{}\[\]"\\ /-]{0,10}"#,
    ) {
        if let Err(error) = route(&format!("{keyword} {value}"), login(&[])) {
            prop_assert!(error.message.contains("config:1: "), "{error}");
        }
    }
}

fn login(options: &[&str]) -> Login {
    Login { host: "web".into(), options: options.iter().map(ToString::to_string).collect(), ..Login::default() }
}

fn route(config: &str, login: Login) -> Result<Route> {
    let scratch = Scratch::new();
    let uid = rustix::process::geteuid().as_raw();
    let local = LocalUser { name: "me".into(), uid, home: "/home/me".into(), machine: "desk.lan".into() };
    let config = Config::load(Some(&scratch.write("config", config)), local)?;
    Router { config, config_file: None, generated_key: "/pki/key".into() }.route(&login)
}

#[test]
fn salt_beats_options_which_beat_the_file() {
    let settings = |route: Route| (route.user, route.port, route.timeout.as_secs(), route.host_keys.policy);
    let file = "User file\nPort 1\nConnectTimeout 1m1s\nStrictHostKeyChecking no";
    let options = ["User=option", "Port 2", "connecttimeout=2", "StrictHostKeyChecking=accept-new"];
    let salt = Login {
        user: Some("salt".into()),
        port: Some(3),
        timeout: Some(Duration::from_secs(3)),
        host_keys: Some(HostKeyPolicy::Off),
        ..login(&options)
    };
    assert_eq!(settings(route("", login(&[])).unwrap()), ("root".into(), 22, 65, HostKeyPolicy::Strict));
    assert_eq!(settings(route(file, login(&[])).unwrap()), ("file".into(), 1, 61, HostKeyPolicy::Ignore));
    assert_eq!(settings(route(file, login(&options)).unwrap()), ("option".into(), 2, 2, HostKeyPolicy::AcceptNew));
    assert_eq!(settings(route(file, salt).unwrap()), ("salt".into(), 3, 3, HostKeyPolicy::Off));
}

#[test]
fn expands_tokens_and_keeps_roster_text_out_of_the_shell() {
    let file = "HostName %h.lan\nIdentityFile ~/%h-%n-%p-%r-%u-%i-%L-%%\nIdentityFile %d/b\nProxyCommand nc %r@%h '%p'";
    let found = route(file, Login { identity: Identity::File("/own".into()), ..login(&[]) }).unwrap();
    let expanded = format!("/home/me/web.lan-web-22-root-me-{}-desk-%", rustix::process::geteuid().as_raw());
    assert_eq!(found.identity_files(), ["/own", &expanded, "/home/me/b"].map(Path::new));
    assert_eq!(found.proxy_command(), Some("nc root@web.lan '22'"));
    let error = route(file, Login { user: Some("a;b".into()), ..login(&[]) }).unwrap_err();
    assert!(error.message.ends_with("config:4: 'a;b' cannot stand for %r in a command"), "{error}");
}

#[test]
fn a_configured_user_has_its_tokens_expanded_and_a_rosters_does_not() {
    let user = |given: Option<&str>| {
        route("User %u-${CARGO_PKG_NAME}", Login { user: given.map(Into::into), ..login(&[]) }).unwrap().user
    };
    assert_eq!([user(None), user(Some("%u"))], ["me-natron", "%u"]);
}

#[test]
fn follows_chains_of_jump_hosts() {
    let file = "Host outer\n HostName 192.0.2.1\n User gate\nHost inner\n ProxyJump outer\nHost web\n ProxyJump inner";
    assert_eq!(route(file, login(&[])).unwrap().jumps(), ["gate@192.0.2.1:22", "me@inner:22"]);
    let listed = route(file, login(&["ProxyJump=a,ssh://u@[::1]:2,inner:3"])).unwrap();
    assert_eq!(listed.jumps(), ["me@a:22", "u@[::1]:2", "me@inner:3"]);
    assert!(route("ProxyJump gate", login(&[])).unwrap_err().message.contains("leads in a circle"));
    for bad in ["", "a:", "a:0", "a:b", "@a", "[::1", "-oX", "::1"] {
        assert_eq!(Hop::parse(bad), None, "{bad}");
    }
}

#[test]
fn stock_files_work() {
    let debian = "Host *\n SendEnv LANG LC_*\n HashKnownHosts yes\n GSSAPIAuthentication yes\n";
    let apple =
        "Host *\n SendEnv LANG LC_*\n UseKeychain yes\n AddKeysToAgent yes\n XAuthLocation /opt/X11/bin/xauth\n";
    let red_hat = "Match final all\n GSSAPIAuthentication yes\n ForwardX11Trusted yes\n\
        Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr\n\
        MACs umac-128-etm@openssh.com,hmac-sha2-256-etm@openssh.com\n GSSAPIKexAlgorithms gss-curve25519-sha256-\n\
        KexAlgorithms ecdh-sha2-nistp256,curve25519-sha256\n PubkeyAcceptedKeyTypes ssh-ed25519,rsa-sha2-256\n\
        HostbasedAcceptedAlgorithms ssh-ed25519\n CASignatureAlgorithms ssh-ed25519\n RequiredRSASize 2048\n";
    let systemd = "Host unix/* vsock/*\n ProxyCommand /usr/lib/systemd/systemd-ssh-proxy %h %p\n ProxyUseFdpass yes\n";
    let found = route(&[debian, apple, red_hat, systemd].concat(), login(&[])).unwrap();
    assert_eq!(found.algorithms.kex, ["ecdh-sha2-nistp256", "curve25519-sha256"]);
    assert_eq!(found.algorithms.macs, ["hmac-sha2-256-etm@openssh.com"]);
    assert_eq!((found.host_keys.least_rsa_bits, found.host_keys.hash_names), (2048, true));
}

#[test]
fn every_algorithm_that_we_name_exists() {
    let all = route("KexAlgorithms *\nCiphers *\nMACs *\nHostKeyAlgorithms *", login(&[])).unwrap().algorithms;
    let preferred = all.preferred(&["ssh-rsa"], true);
    assert_eq!(preferred.kex.len(), all.kex.len() + 2);
    assert_eq!((preferred.cipher.len(), preferred.mac.len()), (all.ciphers.len(), all.macs.len()));
    assert_eq!((preferred.key.len(), preferred.host_key_certificates.len()), (7, 7));
    assert_eq!(preferred.key[0].as_str(), "rsa-sha2-512");

    let ciphers = |value| route(&format!("Ciphers {value}"), login(&[])).unwrap().algorithms.ciphers;
    assert_eq!(ciphers("-*@openssh.com,aes192*"), ["aes256-ctr", "aes128-ctr"]);
    assert_eq!((ciphers("^aes128-cbc")[0], ciphers("+aes128-cbc")[6]), ("aes128-cbc", "aes128-cbc"));
}

#[test]
fn refuses_by_name_what_only_the_ssh_program_can_do() {
    for (file, name) in [
        ("RevokedHostKeys /krl", "RevokedHostKeys"),
        ("KnownHostsCommand /bin/keys %h", "KnownHostsCommand"),
        ("PKCS11Provider /lib/card.so", "PKCS11Provider"),
        ("CanonicalDomains lan\nCanonicalizeHostname yes", "CanonicalDomains"),
        ("LocalCommand true\nPermitLocalCommand yes", "LocalCommand"),
        ("Match host web localnetwork 10.0.0.0/8\n Port 2", "Match localnetwork"),
        ("Include %h.conf", "Include"),
        ("Ciphers 3des-cbc", "Ciphers 3des-cbc"),
        ("RemoteForward 1080", "'1080' is a SOCKS forward"),
    ] {
        let error = route(file, login(&[])).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Unsupported, "{error}");
        assert!(error.message.contains(&format!("config:1: {name}")), "{error}");
        assert!(error.into_details().hint.unwrap().contains("ssh_transport: openssh"));
        route(file, Login { transport: Transport::OpenSsh, ..login(&[]) }).unwrap();
        route(&format!("Host other\n{}", file.replace("host web", "host other")), login(&[])).unwrap();
    }
    route("PKCS11Provider none\nLocalCommand true\nIgnoreUnknown Future*\nFutureThing yes", login(&[])).unwrap();
}

#[test]
fn mistakes_name_their_place_and_cure() {
    for (file, options, expected) in [
        (
            "\nPrxyJump a",
            &[][..],
            "config:2: PrxyJump is not an ssh option that natron knows\nhint: did you mean `ProxyJump`",
        ),
        ("Port 70000", &[], "config:1: Port must be a number from 1 to 65535, not '70000'"),
        ("User", &[], "config:1: User has no value"),
        ("User \"a", &[], "config:1: User has a quote that is not closed"),
        ("Include {dir}/config", &[], "config:1: Include goes past the limit of 16 levels"),
        ("", &["-o Port=2"], "ssh_options: -o is a flag of ssh's"),
        ("", &["StrictHostKeyChecking=maybe"], "ssh_options: StrictHostKeyChecking must be yes, no"),
        ("", &["Port=2\nUser=a"], "ssh_options: an option must be one line"),
    ] {
        let error = route(file, login(options)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn takes_files_as_people_save_them() {
    assert_eq!(route("\u{feff}HOST web \r\n\r\n\tPORT 2 \r\n", login(&[])).unwrap().port, 2);
    let scratch = Scratch::new();
    std::fs::write(scratch.path("latin1"), b"# caf\xe9\nHost web\n").unwrap();
    assert_eq!(host_aliases(&scratch.path("latin1")).unwrap(), ["web"]);
    std::fs::write(scratch.path("utf16"), b"\xff\xfeH\0").unwrap();
    assert!(host_aliases(&scratch.path("utf16")).unwrap_err().message.ends_with("saved as UTF-16"));
}

#[test]
fn reads_forwards() {
    let tcp = |host: &str, port| Address::Tcp(host.into(), port);
    let unix = |path: &str| Address::Unix(path.into());
    for (spec, listen, target) in [
        ("80:db:5432", tcp("localhost", 80), tcp("db", 5432)),
        ("*:0:db:1", tcp("", 0), tcp("db", 1)),
        ("[::1]:80:[::2]:1", tcp("::1", 80), tcp("::2", 1)),
        ("80:/run/a", tcp("localhost", 80), unix("/run/a")),
        ("/run/a:/run/b", unix("/run/a"), unix("/run/b")),
        ("/run/a:db:1", unix("/run/a"), tcp("db", 1)),
    ] {
        assert_eq!(Forward::parse(spec), Ok(Forward { listen, target }));
    }
    for bad in ["", "80:db", "80:db:0", "a:b:c", "1:2:3:4:5", "/run/a"] {
        assert_eq!(Forward::parse(bad).unwrap_err().kind, ErrorKind::Config, "{bad}");
    }
}

#[test]
fn the_ssh_program_gets_no_secret_in_its_arguments() {
    let secret = Some(Secret::new("hunter2"));
    let login = Login { transport: Transport::OpenSsh, password: secret.clone(), passphrase: secret, ..login(&[]) };
    let arguments = route("", login).unwrap().ssh_arguments.unwrap().join(" ");
    assert!(
        arguments.ends_with("-o StrictHostKeyChecking=yes -- web") && !arguments.contains("hunter2"),
        "{arguments}"
    );
}
