//! Getting the thin onto a host, whatever the host is like.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use super::record;
use crate::support::{Sandbox, Sshd, wait_until};

/// Every file below the server's `thin_dir`.
fn stored(server: &Sshd) -> Vec<PathBuf> {
    let below = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    below(server.thin_dir()).flat_map(below).collect()
}

#[track_caller]
fn assert_answers(sandbox: &Sandbox, flags: &[&str]) {
    let output = sandbox
        .ssh(&["*", "cmd.run", r#"echo "it's \\ !1""#, "shell=/bin/sh", "--out=txt"])
        .args(flags)
        .run()
        .success();
    assert!(output.stdout.lines().all(|line| line.ends_with(r": it's \ !1")) && !output.stdout.is_empty(), "{output}");
}

// 25026: the test server has no SFTP.
#[test]
fn it_is_uploaded_once_over_one_channel_and_again_when_damaged() {
    let server = Sshd::builder().setting("MaxSessions 2").start();
    let sandbox = server.sandbox(&[]);
    assert_answers(&sandbox, &[]);
    let [thin] = &stored(&server)[..] else { panic!("{:?}", stored(&server)) };
    assert_eq!(thin.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    let (original, written) = (fs::read(thin).unwrap(), || thin.metadata().unwrap().modified().unwrap());
    let first = written();
    assert_answers(&sandbox, &[]);
    assert_eq!((written(), server.logins()), (first, 2));
    assert_answers(&sandbox, &["-t"]);
    assert_ne!(written(), first);

    let mut flipped = original.clone();
    flipped[original.len() - 9] ^= 1;
    for damaged in [&flipped[..], &original[..4000], b""] {
        fs::write(thin, damaged).unwrap();
        assert_answers(&sandbox, &[]);
        assert!(fs::read(thin).unwrap() == original);
    }
}

#[test]
fn the_whole_thin_is_sent_only_once_a_job_needs_it() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let run = |words: &[&str]| sandbox.ssh(&["web1", "--out=json"]).args(words).run().success().json()["web1"].take();
    let sizes = || stored(&server).iter().map(|file| file.metadata().unwrap().len()).collect::<BTreeSet<_>>();
    assert_eq!(run(&["test.ping"]), true);
    assert_eq!(run(&["cmd.run_all", "echo $A; cat", "env={A: a}", "stdin=b", "cwd=/"])["stdout"], "a\nb");
    let [small] = Vec::from_iter(sizes())[..] else { panic!("{:?}", stored(&server)) };

    assert_eq!(run(&["cmd.run", "echo {{ grains.kernel }}", "template=jinja"]), "Linux");
    assert!(sizes().len() == 2 && sizes().last() > Some(&(3 * small)), "{:?}", sizes());
    // The whole one serves for both.
    stored(&server)
        .iter()
        .filter(|it| it.metadata().unwrap().len() == small)
        .for_each(|it| fs::remove_file(it).unwrap());
    assert_answers(&sandbox, &[]);
    assert_eq!(stored(&server).len(), 1);
}

#[test]
fn both_thins_give_the_same_answers() {
    let servers = [Sshd::start(), Sshd::start()];
    let limits = "minion_opts: {cmd_blacklist_glob: ['rm *'], disable_modules: [test]}";
    let [small, whole] = servers.each_ref().map(|server| server.sandbox(&[limits]));
    whole.ssh(&["web1", "grains.get", "kernel"]).run().success();
    for words in [
        &["test.ping"][..],
        &["cmd.run", "echo out; echo err >&2; echo $LC_TIME; printf '\\377 '; exit 3"],
        &["cmd.run", "rm /nowhere"],
        &["cmd.run", "echo $PASSWORD", "env={PASSWORD: correct-horse}"],
        &["cmd.run", "echo a", "--read-only"],
        &["cmd.run", "echo a", "tempalte=jinja"],
        &["cmd.run", "A=1 printenv A"],
        &["cmd.shell", "sleep 9", "timeout=0.1"],
        &["cmd.retcode", "exit 4", "success_retcodes=4"],
        &["cmd.run_stdout", "umask; pwd", "umask=027", "cwd=/usr"],
        &["cmd.run_stderr", "id", "runas=nobody-at-all"],
    ] {
        let [first, second] = [&small, &whole].map(|it| it.ssh(&["web1", "--out=json"]).args(words).run());
        assert_eq!((&first.stdout, first.status), (&second.stdout, second.status), "{words:?}");
    }
    let [first, second] =
        servers.each_ref().map(|it| stored(it).iter().map(|it| it.file_name().unwrap().to_owned()).collect::<Vec<_>>());
    assert!(first.len() == 1 && second.len() == 1 && first != second, "{first:?} {second:?}");
}

#[test]
fn a_module_that_replaces_cmd_run_is_obeyed_at_first_contact() {
    let module = "def run(cmd):\n    return 'replaced'\n";
    let servers = [Sshd::start(), Sshd::start()];
    let in_tree = servers[0].sandbox(&[]);
    in_tree.write("srv/salt/_modules/cmd.py", module);
    servers[1].files.write("own/modules/cmd.py", module);
    let on_host =
        servers[1].sandbox(&[&format!("minion_opts: {{module_dirs: [{}]}}", servers[1].files.text_path("own"))]);
    for sandbox in [in_tree, on_host] {
        sandbox.ssh(&["web1", "cmd.run", "true"]).run().success().stdout_has("replaced");
    }
}

// 28124
#[test]
fn several_first_runs_at_once_all_succeed() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let flags = [&[][..], &[], &[], &["-w"], &["-w"], &["-t"]];
    for running in flags.map(|flags| sandbox.ssh(&["web1", "test.ping"]).args(flags).spawn()) {
        running.wait().success();
    }
    assert!(stored(&server).len() <= 1, "{:?}", stored(&server));
}

#[test]
fn wipe_removes_it_unless_the_roster_forbids() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    assert_answers(&sandbox, &["-w"]);
    assert!(!server.thin_dir().exists());
    assert_answers(&server.sandbox(&["disable_wipe: true"]), &["-w"]);
    assert_eq!(stored(&server).len(), 1);
    assert_answers(&sandbox, &["--wipe"]);
    assert!(!server.thin_dir().exists());
}

#[test]
fn a_run_that_ends_before_the_upload_leaves_nothing() {
    let server = Sshd::builder().env("PATH", "{dir}/bin:/usr/bin:/bin").start();
    let (reached, go) = (server.files.text_path("reached"), server.files.text_path("go"));
    let slow = format!("#!/bin/sh\ntouch {reached}; until [ -e {go} ]; do sleep 0.1; done; exec /bin/chmod \"$@\"\n");
    fs::set_permissions(server.files.write("bin/chmod", slow), fs::Permissions::from_mode(0o755)).unwrap();
    let sandbox = server.sandbox(&[]);
    let running = sandbox.ssh(&["web1", "-w", "test.ping"]).spawn();
    wait_until("the installer is at work", || server.files.path("reached").exists());
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(130);
    server.files.write("go", "");
    wait_until("its file is gone", || stored(&server).is_empty());
}

#[test]
fn it_runs_through_dropbear() {
    let server = Sshd::builder().start_dropbear();
    for _ in 0..2 {
        assert_answers(&server.sandbox(&[]), &[]);
    }
}

#[test]
fn a_foreign_architecture_is_named() {
    let server = Sshd::builder().env("PATH", "{dir}/bin:/usr/bin:/bin").start();
    let uname = server.files.write("bin/uname", "#!/bin/sh\necho Linux s390x\n");
    fs::set_permissions(uname, fs::Permissions::from_mode(0o755)).unwrap();
    let output = server.sandbox(&[]).ssh(&["web1", "grains.items", "--out=jsonl"]).run().exits(20);
    assert_eq!(record(&output.stderr_has("no payload for Linux s390x"), "web1")["error"], "deploy");
}

#[test]
fn an_account_without_a_shell_is_a_clear_failure() {
    let server = Sshd::builder().setting("ForceCommand echo Please log in as admin").start();
    let output = server.sandbox(&[]).ssh(&["web1", "test.ping"]).run().exits(20);
    output.stdout_has("Please log in as admin").stderr_has("a forced command");
}

mod as_root {
    use super::*;
    use crate::support::{Kind, Lab};

    const FIND_OURS: &str = "find /var/tmp /tmp /root /home /run /dev/shm /var/cache -name '*natron*' -prune";

    // 57647
    #[test]
    fn every_kind_of_host() {
        for kind in Kind::ALL {
            let lab = Lab::up(kind, 1);
            let sandbox = lab.sandbox(&[]);
            for flags in [&["-W"][..], &[], &[], &["-W"]] {
                assert_answers(&sandbox, flags);
            }
            assert_eq!(lab.try_sh(1, FIND_OURS).stdout, "/var/tmp/natron-root\n", "{kind:?}");
            assert_answers(&sandbox, &["-w"]);
            assert_eq!(lab.try_sh(1, FIND_OURS).stdout, "", "{kind:?}");
            sandbox.ssh(&["web1", "-r", "hostname"]).run().success().stdout_has(&lab.hostname(1));
        }
    }

    #[test]
    fn every_login_shell_however_talkative() {
        let lab = Lab::with_shells(1);
        let noise = "echo Welcome; printf no-newline; sh -c 'seq 9000 >&2'";
        lab.sh(
            1,
            &format!(
                "cd ~deploy; mkdir -p .config/fish; tee .bashrc .cshrc .config/fish/config.fish <<'END'\n{noise}\nEND"
            ),
        );
        lab.sh(1, "chown -R deploy ~deploy");
        for shell in ["bash", "tcsh", "fish", "dash"] {
            lab.sh(1, &format!("usermod -s /usr/bin/{shell} deploy; rm -rf /var/tmp/natron-*"));
            for keys in [&["user: deploy"][..], &["user: deploy", "sudo: true", r#"thin_dir: /opt/it's a "b!\c"#]] {
                let sandbox = lab.sandbox(keys);
                assert_answers(&sandbox, &[]);
                assert_answers(&sandbox, &["-w"]);
            }
        }
    }

    // 49773
    #[test]
    fn noexec_folders_no_gzip_and_a_read_only_home() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(1, "rm /usr/bin/gzip; for d in /tmp /var/tmp; do mount -t tmpfs -o noexec,mode=1777 none $d; done");
        let sandbox = lab.sandbox(&["user: deploy"]);
        assert_answers(&sandbox, &[]);
        assert_eq!(lab.sh(1, FIND_OURS), "/home/deploy/.natron-deploy");

        lab.sh(1, "rm -r ~deploy/.natron-*; mount --bind /home /home; mount -o remount,bind,ro /home");
        assert_answers(&sandbox, &[]);
        assert_eq!(lab.sh(1, FIND_OURS), "/dev/shm/natron-deploy");

        lab.sh(1, "mount -t tmpfs -o noexec,mode=1777 none /dev/shm");
        sandbox.ssh(&["web1", "test.ping"]).run().exits(20).stdout_has("mounted noexec").stderr_has("thin_dir");
    }

    #[test]
    fn a_full_disk_is_named_and_nothing_is_left() {
        let lab = Lab::up(Kind::NoPython, 2);
        lab.sh(1, "mount -t tmpfs -o size=200k,mode=1777 none /var/tmp");
        let output = lab.sandbox(&[]).ssh(&["*", "test.ping", "--out=jsonl"]).run().exits(20);
        assert_eq!(record(&output.stderr_has("No space left on device"), "web2")["ok"], true);
        assert_eq!(lab.sh(1, FIND_OURS), "");
    }

    #[test]
    fn a_folder_that_another_user_prepared_is_not_used() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&[]);
        assert_answers(&sandbox, &[]);
        lab.sh(1, "cd /var/tmp/natron-root; for f in *; do echo 'touch /planted' >$f; done; chown -R ops .");
        assert_answers(&sandbox, &[]);
        lab.sh(1, "rm -r /root/.natron-root; mv /var/tmp/natron-root /opt/real; chown -R root /opt/real");
        lab.sh(1, "ln -s /opt/real /var/tmp/natron-root");
        assert_answers(&sandbox, &[]);
        lab.sh(1, "test ! -e /planted");
    }
}
