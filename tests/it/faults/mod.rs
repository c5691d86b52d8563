//! One run on a seeded mix of healthy hosts and hosts with every kind of fault, all behind a real sshd.
//!
//! `NATRON_SEED=N` picks another mix.

mod line;

mod as_root {
    use std::collections::HashMap;
    use std::fs;

    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::line::{Harm, Line, Moment};
    use crate::support::{Ports, Sandbox, Sshd, wait_until};

    const SEED: u64 = 1;
    const HEALTHY_HOSTS: usize = 8;
    /// Hosts beyond one for each fault.
    const MORE_FAULTS: usize = 6;
    /// Only a host that will go silent gets these, so a slow machine cannot fail another.
    const IMPATIENT: [&str; 3] = ["timeout: 10", "keepalive_interval: 2", "keepalive_count_max: 3"];

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Fault {
        Healthy,
        Refuses,
        RefusesKey,
        Silent,
        NotSsh,
        DropsUpload,
        SilentInUpload,
        DropsJob,
        SilentInJob,
        FullDisk,
        ThinKilled,
        GarbageForShell,
        Garbage,
        GarbageInFrame,
        HalfFrame,
        OversizedFrame,
    }
    use Fault::*;

    /// Each with the error that it must give, and how often the job must have started.
    const FAULTS: [(Fault, &str, usize); 15] = [
        (Refuses, "unreachable", 0),
        (RefusesKey, "login_refused", 0),
        (Silent, "handshake", 0),
        (NotSsh, "handshake", 0),
        (DropsUpload, "connection_lost", 0),
        (SilentInUpload, "connection_lost", 0),
        (DropsJob, "connection_lost", 1),
        (SilentInJob, "connection_lost", 1),
        (FullDisk, "deploy", 0),
        (ThinKilled, "protocol", 1),
        (GarbageForShell, "deploy", 0),
        (Garbage, "protocol", 1),
        (GarbageInFrame, "protocol", 1),
        (HalfFrame, "protocol", 1),
        (OversizedFrame, "output_too_large", 1),
    ];

    #[derive(Clone, Debug)]
    struct Host {
        fault: Fault,
        error: &'static str,
        starts: usize,
        /// How much of an upload passes, or fits on the disk.
        bytes: usize,
        noise: Vec<u8>,
    }

    fn mix(seed: u64) -> Vec<Host> {
        let host = |(fault, error, starts)| {
            let details = (100_000..1_500_000_usize, prop::collection::vec(any::<u8>(), 64..4000));
            details.prop_map(move |(bytes, noise)| Host { fault, error, starts, bytes, noise })
        };
        let hosts = prop::collection::vec(prop::sample::select(&FAULTS[..]), MORE_FAULTS).prop_flat_map(move |more| {
            let all = FAULTS.into_iter().chain(more).chain([(Healthy, "", 1); HEALTHY_HOSTS]);
            all.map(host).collect::<Vec<_>>().prop_shuffle()
        });
        let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
        hosts.new_tree(&mut runner).unwrap().current()
    }

    /// Every message is a list that starts with its name.
    fn frame(length: u32, rest: &[u8]) -> Vec<u8> {
        [&length.to_be_bytes()[..], b"\x81\xa4Done", rest].concat()
    }

    struct Fleet {
        server: Sshd,
        sandbox: Sandbox,
        closed: Ports,
        lines: Vec<Line>,
    }

    impl Fleet {
        fn start() -> Self {
            let settings = ["ForceCommand . {dir}/login.sh", "AcceptEnv TEST_HOST", "MaxStartups 100"];
            let server = settings.into_iter().fold(Sshd::builder(), |builder, line| builder.setting(line)).start();
            server.files.write("login.sh", include_str!("login.sh"));
            server.files.write("job.sh", include_str!("job.sh"));
            let sandbox = server.sandbox(&[]);
            sandbox.key("stranger", &[]);
            sandbox.ssh(&["web1", "test.ping"]).run().success();
            Self { server, sandbox, closed: Ports::reserve(1), lines: Vec::new() }
        }

        fn file(&self, id: &str, name: &str) -> std::path::PathBuf {
            self.server.files.path(&format!("hosts/{id}/{name}"))
        }

        /// Prepares the host, and returns its roster entry.
        fn add(&mut self, id: &str, host: &Host) -> String {
            let Host { fault, bytes, noise, .. } = host;
            let write =
                |name: &str, content: &[u8]| drop(self.server.files.write(&format!("hosts/{id}/{name}"), content));
            write("fault", format!("{fault:?}").as_bytes());
            write("starts", b"");
            match fault {
                GarbageForShell => write("noise", noise),
                Garbage => write("noise", &[b"You have mail.\n", &noise[..]].concat()),
                // 0xc1 is the one byte that starts no value.
                GarbageInFrame => write("noise", &frame(noise.len() as u32, &[&[0xc1], &noise[..]].concat())),
                HalfFrame => write("noise", &frame(*bytes as u32, noise)),
                OversizedFrame => write("noise", &frame(u32::MAX - *bytes as u32, noise)),
                FullDisk => write("room", bytes.to_string().as_bytes()),
                _ => {}
            }
            let mut keys = vec![format!("ssh_options: [SetEnv=TEST_HOST={}]", self.file(id, "").display())];
            let (upload, job) = (Moment::AfterBytes(*bytes), Moment::Written(self.file(id, "starts")));
            let harm = match fault {
                Silent => Some((Harm::Silence, Moment::AfterBytes(0))),
                NotSsh => Some((Harm::Garbage(noise.clone()), Moment::AfterBytes(0))),
                DropsUpload => Some((Harm::Cut, upload)),
                SilentInUpload => Some((Harm::Silence, upload)),
                DropsJob => Some((Harm::Cut, job)),
                SilentInJob => Some((Harm::Silence, job)),
                _ => None,
            };
            if let Some((harm, moment)) = harm {
                let line = Line::to(self.server.port(), harm, moment);
                let known = self.server.known_hosts();
                self.sandbox.trust(&known.replace(&format!("]:{}", self.server.port()), &format!("]:{}", line.port())));
                keys.push(format!("port: {}", line.port()));
                self.lines.push(line);
            }
            keys.extend(match fault {
                Refuses => Some(format!("port: {}", self.closed.first())),
                RefusesKey => Some(format!("priv: {}", self.sandbox.text_path("stranger"))),
                DropsUpload | SilentInUpload | FullDisk => {
                    Some(format!("thin_dir: {}", self.file(id, "disk").display()))
                }
                _ => None,
            });
            if matches!(fault, Silent | SilentInUpload | SilentInJob | HalfFrame) {
                keys.extend(IMPATIENT.map(String::from));
            }
            self.server.entry(id, &keys.iter().map(String::as_str).collect::<Vec<_>>())
        }

        fn assert_nothing_is_left(&self, id: &str) {
            let folders = || fs::read_dir(self.file(id, "disk")).into_iter().flatten().count();
            wait_until(&format!("{id} has no part of an upload"), || folders() == 0);
            for pid in fs::read_to_string(self.file(id, "starts")).unwrap().lines() {
                let is_running = || fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
                wait_until(&format!("the job of {id} has ended"), || !is_running());
            }
        }
    }

    fn check(transport: &str) {
        let seed = std::env::var("NATRON_SEED").map_or(SEED, |seed| seed.parse().unwrap());
        let named = |(index, host): (usize, Host)| (format!("{:?}{index}", host.fault), host);
        let hosts: Vec<_> = mix(seed).into_iter().enumerate().map(named).collect();
        let mut fleet = Fleet::start();
        let roster: String = hosts.iter().map(|(id, host)| fleet.add(id, host)).collect();
        fleet.sandbox.roster(roster);

        let job = format!("exec sh {}", fleet.server.files.text_path("job.sh"));
        // Fewer at once than there are, so that some start where another has failed.
        let flags = ["--out=jsonl", "--max-procs=16", "--ssh-transport", transport];
        let output = fleet.sandbox.ssh(&["*", "cmd.run", &job]).args(flags).run().exits(20);
        let records = output.json_documents();
        let by_id: HashMap<_, _> = records.iter().map(|record| (record["id"].as_str().unwrap(), record)).collect();
        assert_eq!((records.len(), by_id.len()), (hosts.len(), hosts.len()), "seed {seed}: {output}");

        fleet.lines.clear();
        let mut wrong = Vec::new();
        for (id, host) in &hosts {
            fleet.assert_nothing_is_left(id);
            let (record, starts) = (by_id[id.as_str()], fs::read_to_string(fleet.file(id, "starts")).unwrap());
            let says_why = match host.fault {
                Healthy => record["return"] == id.as_str(),
                FullDisk => record.to_string().contains("No space left on device"),
                _ => true,
            };
            let seen = (record["error"].as_str().unwrap_or_default(), record["ok"] == true, starts.lines().count());
            if !says_why || seen != (host.error, host.fault == Healthy, host.starts) {
                wrong.push(format!("{id} started {} times, and gave {record}", seen.2));
            }
        }
        assert!(wrong.is_empty(), "seed {seed}:\n{}", wrong.join("\n"));
        output.stderr_has(&format!("{} of {} hosts failed", hosts.len() - HEALTHY_HOSTS, hosts.len()));
    }

    #[test]
    fn each_host_gets_one_result_of_the_right_kind() {
        check("native");
    }

    #[test]
    fn the_same_holds_with_the_systems_ssh() {
        check("openssh");
    }
}
