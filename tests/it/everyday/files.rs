//! `natron cp` over the roster, local scripts and piped input.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::hosts;
use crate::support::Sshd;

#[test]
fn files_and_folders_go_both_ways() {
    let server = Sshd::start();
    let (sandbox, there) = (hosts(&server, 2), server.files.text_path("there"));
    let cp = |words: &[&str]| sandbox.natron(&["cp"]).args(words).run();
    let large: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
    fs::set_permissions(sandbox.write("home/site/bin/a b", &large), fs::Permissions::from_mode(0o4755)).unwrap();
    sandbox.write("home/site/empty", "");
    symlink("/etc", sandbox.path("home/site/link")).unwrap();

    cp(&["site", &format!("h1:{there}/")]).success();
    let copy = server.files.path("there/site/bin/a b");
    assert!(fs::read(&copy).unwrap() == large && copy.metadata().unwrap().permissions().mode() & 0o7777 == 0o755);
    assert!(server.files.path("there/site/link").is_symlink());
    cp(&["h1", "site/empty", &format!("{there}/renamed")]).success();
    assert_eq!(server.files.read("there/renamed"), "");

    cp(&[&format!("h*:{there}/s*"), "back"]).success().stdout_has("site/link");
    for host in ["h1", "h2"] {
        assert!(fs::read(sandbox.path(&format!("home/back/{host}/site/bin/a b"))).unwrap() == large);
        assert!(sandbox.path(&format!("home/back/{host}/site/link")).symlink_metadata().is_err());
    }

    // A link inside the tree never leads a later copy elsewhere.
    symlink("empty", sandbox.path("home/site/other")).unwrap();
    cp(&["site", &format!("h1:{there}/")]).success();
    for link in ["other", "link"] {
        fs::remove_file(sandbox.path(&format!("home/site/{link}"))).unwrap();
    }
    sandbox.write("home/site/other", "own");
    cp(&["site", &format!("h1:{there}/")]).success();
    assert_eq!([server.files.read("there/site/empty"), server.files.read("there/site/other")], ["", "own"]);
    fs::create_dir(sandbox.path("home/site/link")).unwrap();
    cp(&["site", &format!("h1:{there}/")]).exits(20).stderr_has("link is a link, where the source has a folder");

    fs::set_permissions(sandbox.path("home/site/bin"), fs::Permissions::from_mode(0o700)).unwrap();
    cp(&["site/bin/", &format!("h1:{there}/private")]).success();
    assert_eq!(server.files.path("there/private").metadata().unwrap().permissions().mode() & 0o777, 0o700);

    symlink("nowhere", server.files.path("there/a.log")).unwrap();
    for name in ["there/b.log", "there/.c.log"] {
        server.files.write(name, "");
    }
    cp(&[&format!("h1:{there}/*.log"), "logs"]).exits(20).stderr_has("a.log");
    assert!(sandbox.path("home/logs/h1/b.log").exists() && !sandbox.path("home/logs/h1/.c.log").exists());

    cp(&["absent", &format!("h1:{there}/")]).exits(1).stderr_has("cannot read absent");
    cp(&[&format!("h1:{there}/absent"), "back"]).exits(20).stderr_has("cannot read");
    cp(&["site", &format!("h1:{there}/renamed/below/")]).exits(20).stderr_has("renamed");
    cp(&[&format!("h1:{there}/site"), "small", "--max-output=1M"]).exits(20);
    assert!(!sandbox.path("home/small/h1/site/bin/a b").exists());
    cp(&["site", &format!("h1:{there}/refused/"), "--read-only"]).exits(1).stderr_has("read-only");
    assert!(!server.files.path("there/refused").exists());
}

#[test]
fn piped_input_and_a_local_script_reach_the_host() {
    let server = Sshd::start();
    let sandbox = hosts(&server, 2);
    let shell = |line: &str| sandbox.program("sh").args(["-c", line, env!("CARGO_BIN_EXE_natron")]).run();
    sandbox.write("home/local.sh", "#!/bin/sh\necho \"$1\" $(cat)");
    shell(r#"printf 'a\\nb\377' | "$0" ssh '*' cmd.run 'wc -c' --out=grouped"#)
        .success()
        .stdout_is("h[1-2] (2 hosts):\n    5\n");
    shell(r#"echo two | "$0" ssh h1 cmd.script ./local.sh args=one"#).success().stdout_has("one two");
    shell(r#"echo raw | "$0" ssh h1 -r cat"#).success().stdout_has("raw");
    shell(r#""$0" ssh h1 cmd.script ./absent.sh"#).exits(1).stderr_has("cannot read the script ./absent.sh");
    shell(r#"echo x | "$0" call --local cmd.run cat"#).exits(64).stderr_has("would not reach the command");

    // A loop's list of hosts is not for the command.
    sandbox.write("home/list", "h1\nh2\n");
    let each = r#"while read h; do "$0" ssh $h cmd.run 'wc -c' --out=txt || exit; done"#;
    shell(&format!("{each} <list")).success().stdout_is("h1: 0\nh2: 0\n");
    shell(&format!("cat list | {each}")).exits(64).stderr_has("--stdin");
    let late = r#"(until [ -e ended ]; do sleep 0.1; done) | { "$0" ssh h1 cmd.run cat; s=$?; touch ended; exit $s; }"#;
    shell(late).exits(64).stderr_has("--stdin");
    shell(r#"echo x | "$0" ssh h1 cmd.run 'exit 1'"#).exits(20).stderr_has("give the same input");
}
