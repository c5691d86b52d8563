//! What the file states promise beyond Salt's results, on a host of their own.

mod as_root {
    use serde_json::Value;

    use crate::support::{Kind, Lab, Sandbox};

    fn single(sandbox: &Sandbox, arguments: &[&str]) -> Value {
        let output = sandbox.ssh(&["web1", "--out=jsonl", "state.single"]).args(arguments).run();
        let record = output.json();
        record["return"].as_object().and_then(|all| all.values().next()).unwrap_or_else(|| panic!("{output}")).clone()
    }

    #[track_caller]
    fn fails_with(report: Value, text: &str) {
        assert!(report["result"] == false && report["comment"].as_str().unwrap().contains(text), "{report}");
    }

    #[test]
    fn a_full_disk_a_kill_and_a_mount_leave_the_file_whole() {
        let lab = Lab::up(Kind::Debian, 1);
        let sandbox = lab.sandbox(&[]);
        sandbox.write("srv/salt/big", "0123456789abcde\n".repeat(1 << 17));
        lab.sh(1, "mkdir /small; mount -t tmpfs -o size=1m none /small; echo old >/small/f");
        let is_whole = "test \"$(cat /small/f) $(ls -A /small)\" = 'old f'";
        fails_with(single(&sandbox, &["file.managed", "/small/f", "source=salt://big"]), "No space left");
        lab.sh(1, is_whole);

        // The kernel ends a process that writes past its limit on file size, and no clean-up runs.
        let limit = "check_cmd=sh -c 'prlimit --fsize=4096 --core=0 --pid $PPID'";
        let killed = ["web1", "state.single", "file.managed", "/small/f", "source=salt://big", limit];
        assert_ne!(sandbox.ssh(&killed).arg("--out=jsonl").run().json()["retcode"], 0);
        lab.sh(1, is_whole);

        lab.sh(1, "echo old >/real; touch /mounted; mount --bind /real /mounted");
        assert_eq!(single(&sandbox, &["file.managed", "/mounted", "contents=n"])["result"], true);
        lab.sh(1, "test $(cat /real) = n && ! ls -A / | grep natron");
    }

    #[test]
    fn links_of_other_users_redirect_nothing_and_attributes_stay() {
        let lab = Lab::up(Kind::Debian, 1);
        let sandbox = lab.sandbox(&[]);
        lab.sh(1, "mkdir /secret; echo old >/secret/f; su deploy -c 'cd; ln -s /secret d; ln -s /secret/f f; mkdir own; ln -s own mine'");
        for state in [
            &["file.managed", "/home/deploy/d/f", "contents=new"][..],
            &["file.managed", "/home/deploy/f", "user=deploy"],
            &["file.directory", "/home/deploy/d/new"],
            &["file.directory", "/home/deploy/d", "clean=True"],
            &["file.absent", "/home/deploy/d/f"],
        ] {
            fails_with(single(&sandbox, state), "leads to what is not theirs");
        }
        assert_eq!(single(&sandbox, &["file.managed", "/home/deploy/mine/f", "contents=new"])["result"], true);
        lab.sh(1, "test \"$(cat /secret/f) $(stat -c %U /secret/*)\" = 'old root'");
        for root in ["/", "//", "/etc/.."] {
            fails_with(single(&sandbox, &["file.absent", root, "test=True"]), "Refusing");
        }

        lab.sh(1, "python3 -c 'import os; os.setxattr(\"/secret/f\", \"user.note\", b\"kept\")'");
        let report = single(&sandbox, &["file.managed", "/secret/f", "contents=new", "backup=minion"]);
        assert_eq!(report["result"], true, "{report}");
        lab.sh(1, "python3 -c 'import os; assert os.getxattr(\"/secret/f\", \"user.note\") == b\"kept\"'");
        lab.sh(1, "grep -qx old /var/cache/salt/minion/file_backup/secret/f_*");
    }
}
