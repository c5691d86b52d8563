//! Two runs on one host. Each test has a host of its own, since every run on a machine shares one lock.

mod as_root {
    use crate::support::{Kind, Lab, Sandbox};

    const AS_DEPLOY: &str = "setpriv --reuid deploy --regid deploy --clear-groups";

    /// web1 logs in as root and web2 as another user, to the same host.
    fn two_logins(lab: &Lab) -> Sandbox {
        let sandbox = lab.sandbox(&[]);
        sandbox.roster(lab.entry("web1", 1, &[]) + &lab.entry("web2", 1, &["user: deploy"]));
        sandbox
    }

    /// Salt's issue 62612.
    #[test]
    fn simultaneous_runs_take_turns() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&[]);
        sandbox.roster(lab.entry("web1", 1, &[]) + &lab.entry("web2", 1, &["user: deploy", "sudo: true"]));
        runs_take_turns(&lab, &sandbox);
        hold(&lab, AS_DEPLOY, "flock /");
        runs_take_turns(&lab, &sandbox);
    }

    fn runs_take_turns(lab: &Lab, sandbox: &Sandbox) {
        lab.sh(1, "install -m 666 /dev/null /tmp/log");
        let runs = [("m1", "web1"), ("m2", "web2"), ("m3", "web1")].map(|(sls, host)| {
            let step = |id| format!("{id}:\n  cmd.run: [{{name: 'echo {sls} >>/tmp/log; sleep 0.2'}}]\n");
            sandbox.write(&format!("srv/salt/{sls}.sls"), step("a") + &step("b"));
            sandbox.ssh(&["-w", host, "state.apply", sls]).spawn()
        });
        for run in runs {
            run.wait().success();
        }
        let log = lab.sh(1, "uniq -c /tmp/log | sort");
        assert_eq!(log.split_whitespace().collect::<Vec<_>>(), ["2", "m1", "2", "m2", "2", "m3"]);
        assert_eq!(lab.sh(1, "find /tmp /var/tmp /run /root /home -iname '*natron*'").trim(), "");
    }

    /// Starts `flock` in the background, and returns its process id once it has the lock.
    fn hold(lab: &Lab, user: &str, flock: &str) -> String {
        let start =
            format!("setsid {user} {flock} sh -c 'echo $PPID >/tmp/held; exec sleep 600' </dev/null >/dev/null 2>&1");
        let wait = "until test -s /tmp/held; do sleep 0.05; done; cat /tmp/held";
        lab.sh(1, &format!("rm -f /tmp/held; {start} & {wait}")).trim().to_owned()
    }

    /// Earlier releases hold just what `flock /` does.
    #[test]
    fn only_root_can_hold_roots_runs_off() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = two_logins(&lab);
        let run = |host| sandbox.ssh(&[host, "state.single", "test.nop", "x", "queue=False"]).run();
        let release = |pid: &str| lab.sh(1, &format!("kill -9 -{pid}; flock / true"));

        let pid = hold(&lab, "", "flock /");
        run("web1").exits(20).stdout_has(&format!("is running as PID {pid}"));
        release(&pid);
        // The second stands for sudo at its prompt: a user's lock, in a program that has made itself root.
        lab.sh(1, "install -m 4755 /usr/bin/flock /usr/bin/setuid-flock");
        for (user, flock) in [(AS_DEPLOY, "flock --shared /"), ("", "setuid-flock /")] {
            let pid = hold(&lab, user, flock);
            run("web1").success();
            run("web2").exits(20).stdout_has(&format!("is running as PID {pid}"));
            release(&pid);
        }
        assert_ne!(lab.try_sh(1, &format!("{AS_DEPLOY} flock /proc/1/fd true")).status, 0);
    }

    #[test]
    fn a_run_that_may_not_wait_fails_and_a_killed_one_leaves_no_lock() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = two_logins(&lab);
        let holder = sandbox.ssh(&["web1", "state.single", "cmd.run", "echo $PPID >/tmp/pid; sleep 600"]).spawn();
        let pid = lab.sh(1, "until test -s /tmp/pid; do sleep 0.05; done; cat /tmp/pid");
        let conflict = format!("is running as PID {}", pid.trim());
        let touch = |more: &str| sandbox.ssh(&["web2", "state.single", "cmd.run", "touch /tmp/second", more]).run();

        touch("queue=False").exits(20).stdout_has(&conflict);
        lab.sh(1, "test ! -e /tmp/second");
        sandbox.ssh(&["web2", "state.running"]).run().success().stdout_has(&conflict);
        touch("concurrent=True").success();

        lab.sh(1, &format!("kill -9 {pid}"));
        assert_ne!(holder.wait().status, 0);
        touch("queue=False").success();
    }
}
