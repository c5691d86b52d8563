//! `--wipe`: a host's files and processes are as they were, however the run ends.

mod as_root {
    use std::collections::BTreeSet;
    use std::thread;
    use std::time::Duration;

    use rustix::process::Signal;

    use crate::run::relay::Relay;
    use crate::support::{Kind, Lab, eventually, wait_until};

    /// The SSH server's own processes stay until it notices a cut. The lab's Dropbear has its loader's name.
    const SURVEY: &str = r#"find / \( -path /proc -o -path /sys -o -path /usr -o -path /var/log \) -prune -o -print
for f in /proc/[0-9]*/stat; do
    read -r pid name state rest <$f || continue
    case "$pid $name $state" in "$$ "* | *" Z" | *sshd* | *ld-linux*) ;; *) echo "process $pid $name" ;; esac
done"#;
    /// A cached file, a temporary script, and children in the background.
    const SCRIPT: &str =
        "#!/bin/sh\n# {{ salt['cp.cache_file']('salt://job.sh') }}\nsetsid sleep 601 & sleep 602 &\nsleep 600\n";
    const JOB: &[&str] = &["cmd.script", "salt://job.sh", "template=jinja"];
    const RAW: &[&str] = &["-r", "sleep 602 & sleep 600"];
    const RAW_WITH_SUDO: &[&str] = &["-r", "--sudo", "sleep 602 & sleep 600"];
    const SUDO: &[&str] = &["user: deploy", "sudo: true"];
    const DEEP: &[&str] = &["user: deploy", "thin_dir: ~/made/for/this"];

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Ending {
        Orderly,
        KilledInJob,
        SilentInJob,
        ClosedInUpload,
        SilentInUpload,
    }
    use Ending::*;

    fn check(lab: &Lab, host: u16, ending: Ending, keys: &[&str], job: &[&str]) {
        let in_upload = matches!(ending, ClosedInUpload | SilentInUpload);
        let relay = Relay::to(lab.port(host), if in_upload { 300_000 } else { i64::MAX });
        let port = relay.port_key();
        let quick = [&port, "keepalive: false", "keepalive_interval: 1", "keepalive_count_max: 6"];
        let sandbox = lab.sandbox(&[keys, &quick].concat());
        sandbox.trust(&relay.known_hosts(&lab.known_hosts()));
        sandbox.write("srv/salt/job.sh", SCRIPT);
        let id = format!("web{host}");
        // sshd and sudo make files of their own at a first login.
        sandbox.ssh(&[&id, "-r", "true"]).args(keys.contains(&"sudo: true").then_some("--sudo")).run().success();

        let survey = || lab.try_sh(host, SURVEY).stdout.lines().map(String::from).collect::<BTreeSet<_>>();
        let before = survey();
        let traces = || {
            thread::sleep(Duration::from_millis(500));
            survey().difference(&before).cloned().collect::<Vec<_>>()
        };
        let running = sandbox.ssh(&[&id, "--wipe"]).args(job).spawn();
        if ending == Orderly {
            running.wait().success();
        } else {
            let sign = if in_upload { "/upload-" } else { "(sleep)" };
            let least = if in_upload { 1 } else { 2 };
            wait_until(sign, || traces().iter().filter(|trace| trace.contains(sign)).count() >= least);
            match ending {
                SilentInJob => relay.fall_silent(),
                ClosedInUpload => relay.hang_up(),
                _ => {}
            }
            running.signal(Signal::KILL);
        }
        assert!(eventually(|| traces().is_empty()), "{ending:?} {keys:?} {job:?} left {:#?}", traces());
    }

    fn check_each(kind: Kind, cases: &[(Ending, &[&str], &[&str])]) {
        let lab = &Lab::up(kind, cases.len() as u16);
        thread::scope(|threads| {
            for (host, (ending, keys, job)) in (1..).zip(cases) {
                threads.spawn(move || check(lab, host, *ending, keys, job));
            }
        });
    }

    #[test]
    fn nothing_stays_on_an_openssh_host() {
        check_each(
            Kind::NoPython,
            &[
                (Orderly, DEEP, &["cp.cache_file", "salt://job.sh"]),
                (KilledInJob, DEEP, JOB),
                (SilentInJob, SUDO, JOB),
                (ClosedInUpload, DEEP, JOB),
                (SilentInUpload, DEEP, JOB),
                (SilentInUpload, SUDO, JOB),
                (KilledInJob, &[], RAW),
                (SilentInJob, SUDO, RAW_WITH_SUDO),
            ],
        );
    }

    #[test]
    fn nothing_stays_on_a_busybox_host() {
        check_each(Kind::BusyBox, &[(SilentInUpload, &[], JOB), (SilentInJob, &[], RAW), (KilledInJob, &[], JOB)]);
    }
}

#[test]
fn heartbeats_keep_a_watched_command_running() {
    let server = crate::support::Sshd::start();
    let sandbox = server.sandbox(&["keepalive: false", "keepalive_interval: 1", "keepalive_count_max: 3"]);
    let output = sandbox.ssh(&["web1", "--wipe", "-r", "sleep 8; echo done; exit 12", "--out=json"]).run().exits(12);
    assert_eq!(output.json()["web1"]["stdout"], "done\n");
}
