//! The id of a minion that is given none.

use super::Minion;
use crate::support::{Ports, Sandbox};

#[test]
fn a_name_once_chosen_is_kept() {
    let ports = Ports::reserve(1);
    let mut minion = Minion::new(
        &[ports.first()],
        "id:\nid_function: {test.echo: {text: First.Example}}\nminion_id_lowercase: true",
    );
    minion.start();
    minion.wait_for_log("starts as the minion first.example");
    minion.stop();
    assert_eq!(minion.files.read("root/etc/salt/minion_id"), "first.example");
    minion.files.write("root/etc/salt/minion_id", "earlier");
    minion.start();
    minion.wait_for_log("starts as the minion earlier");
}

#[test]
fn a_function_that_gives_no_name_is_an_error() {
    let files = Sandbox::new();
    for (function, complaint) in [("test.ping", "gave no name"), ("no.such", "failed: 'no.such' is not available")] {
        files.write("config/minion", format!("root_dir: {}\nid_function: {function}", files.text_path("root")));
        let call = files.natron(&["call", "--local", "-c", &files.text_path("config"), "test.ping"]);
        call.run().exits(1).stderr_has(&format!("minion:2: `id_function` {complaint}"));
    }
}

mod as_root {
    use std::path::Path;

    use crate::support::{Kind, Lab, Salt};

    /// The machine's name, /etc/hostname, /etc/hosts, the settings, and the id. `-` is whatever Salt finds.
    const SETUPS: [[&str; 5]; 12] = [
        ["web1", "web1", "10.0.0.5 web1.example.org web1", "", "web1.example.org"],
        ["web1", "web1", "127.0.1.1 web1 web1.example.org", "", "web1.example.org"],
        ["web1", "web1", "10.0.0.5 other.example.org\n10.0.0.5 web1.example.org web1", "", "other.example.org"],
        ["web1", "web1", "127.0.0.1 localhost.localdomain web1 web1.example.org", "", "web1"],
        ["web1", "web1", "127.0.0.1 localhost web1 web1.example.org", "", "web1.example.org"],
        ["web1", "web1", "::1 six.example.org web1\n10.0.0.5 four.example.org web1", "", "-"],
        ["Web1", "other", "127.0.0.1 localhost", "append_domain: lan", "Web1.lan"],
        ["localhost", "named # here", "127.0.0.1 localhost\n127.0.1.1 later", "", "named"],
        ["localhost", "localhost", "127.0.0.1 localhost\n10.0.0.9 far\n127.0.1.1 near", "", "near"],
        ["localhost", "", "127.0.0.1 localhost", "append_domain: lan", "-"],
        [
            "web1",
            "",
            "10.0.0.5 WEB1.Example.org web1",
            "{minion_id_lowercase: true, minion_id_remove_domain: ORG}",
            "web1.example",
        ],
        [
            "web1",
            "",
            "10.0.0.5 web1.example.org web1",
            "{minion_id_remove_domain: true, append_domain: lan}",
            "web1.lan",
        ],
    ];

    #[test]
    fn it_is_the_one_that_salt_chooses() {
        let (salt, natron) = (Salt::reference(), env!("CARGO_BIN_EXE_natron"));
        let shown = format!("{}:{}", salt.folders(), Path::new(natron).parent().unwrap().display());
        let lab = Lab::start_with(Kind::Debian, 1, "", &shown);
        let python = format!(
            "{} -c 'import salt.config as c; print(c.minion_config(\"/tmp/c/minion\")[\"id\"])'",
            salt.path("python").display()
        );
        lab.sh(1, "mkdir /tmp/c; sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf");
        for [nodename, hostname, hosts, settings, expected] in SETUPS {
            let call = format!("{natron} call --local -c /tmp/c --out=txt grains.get id | cut -d' ' -f2");
            let ids = lab.sh(
                1,
                &format!(
                    "echo '{hostname}' >/etc/hostname; echo '{hosts}' >/etc/hosts; echo '{settings}' >/tmp/c/minion
                    cat >/tmp/ask <<'END'\nhostname {nodename}\n{python}\n{call}\nmv /usr/bin/getent /tmp\n{call}\nmv /tmp/getent /usr/bin\nEND
                    unshare --uts sh -e /tmp/ask"
                ),
            );
            let ids: Vec<_> = ids.lines().collect();
            assert_eq!(ids, [if expected == "-" { ids[0] } else { expected }; 3], "{nodename}, {hosts}");
        }
    }
}
