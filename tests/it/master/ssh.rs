//! Jobs over SSH, in the job cache and on the bus.

use serde_json::json;

use super::*;
use crate::support::Sshd;

#[test]
fn a_run_over_ssh_is_kept_and_heard_with_or_without_a_master() {
    let (mut master, sshd) = (Master::builder(Master::V3008).stopped(), Sshd::start());
    master.files.trust(&sshd.known_hosts());
    master.files.roster(sshd.entry("web1", &[]));
    let gate = master.files.text_path("gate");
    let states = format!(
        "first: test.nop\nsalt/auth: event.send\nsecond: {{cmd.run: [name: 'until rm {gate}; do sleep 0.1; done']}}"
    );
    master.files.write("srv/salt/slow.sls", states);

    for jid in ["20261225000000000001", "20261225000000000002"] {
        let listeners = [(); 2].map(|()| listen(master.natron("run", &[])));
        let job = master.natron("ssh", &["--jid", jid, "web1", "state.apply", "slow"]).spawn();
        // While the job is still running.
        listeners.iter().for_each(|listener| listener.wait_for_stdout(&format!("salt/job/{jid}/prog/web1/0\t")));
        master.files.write("gate", "");
        job.wait().success().stderr_has("web1 may not fire an event with the tag salt/auth");
        for listener in listeners {
            listener.wait_for_stdout(&format!("salt/job/{jid}/ret/web1\t"));
            listener.signal(rustix::process::Signal::TERM);
            let printed = listener.wait().stdout;
            let tags: Vec<_> =
                printed.lines().map(|line| line.split('\t').next().unwrap().rsplit(jid).next().unwrap()).collect();
            assert_eq!(tags, ["/new", "/prog/web1/0", "/prog/web1/1", "/prog/web1/2", "/ret/web1"]);
        }
        let kept = run(&master, &["jobs.list_job", jid]);
        assert_eq!((&kept["Arguments"], &kept["Result"]["web1"]["success"]), (&json!(["slow"]), &json!(true)));
        master.natron("run", &["jobs.lookup_jid", jid]).run().success().stdout_has("Summary for web1");
        if !master.answers() {
            master.start_natron();
        }
    }
}
