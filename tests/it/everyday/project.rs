//! `natron init`, finding a project, and `natron secret`.

use std::fs;

use serde_json::json;

use crate::support::{Cleanup, Cmd, Sandbox, Sshd};

fn natron_in(sandbox: &Sandbox, folder: &str, words: &[&str]) -> Cmd {
    sandbox.natron(words).env_remove("SALT_CONFIG_DIR").current_dir(sandbox.path(folder))
}

fn project(server: &Sshd) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    sandbox.natron(&["init", "shop"]).run().success();
    sandbox.append("home/shop/natron.yaml", "root_dir: var\ngpg_keydir: gpgkeys\n");
    sandbox.append("home/shop/roster", sandbox.read("config/roster"));
    sandbox
}

#[test]
fn a_new_project_works_from_any_of_its_folders() {
    let server = Sshd::start();
    let sandbox = project(&server);
    let roster = sandbox.read("home/shop/roster");
    let key = roster.lines().find_map(|line| line.trim().strip_prefix("priv: ")).unwrap();
    fs::copy(key, sandbox.path("home/shop/key")).unwrap();
    sandbox.write("home/shop/roster", roster.replace(key, "key"));
    for (folder, flags) in
        [("home/shop", &[][..]), ("home/shop/salt", &[]), ("home", &["-c", "shop"]), ("home/shop/pillar", &["--demo"])]
    {
        let run = natron_in(&sandbox, folder, &["ssh", "web1", "state.apply", "--dry-run"]).args(flags).run();
        run.success().stdout_has("/tmp/natron-hello-web1").stderr_has("Hosts: 1 would change");
    }
    assert!(sandbox.path("home/shop/var").is_dir() && !sandbox.path("home/shop/salt/var").exists());
    natron_in(&sandbox, "home/shop/salt", &["doctor"]).run().success();
    natron_in(&sandbox, "home/shop", &["init"]).run().exits(1).stderr_has("natron.yaml exists, so nothing was written");
}

#[test]
fn a_secret_is_encrypted_edited_and_never_left_readable() {
    let server = Sshd::start();
    let sandbox = project(&server);
    let _agent = Cleanup::new(&["gpgconf", "--homedir", &sandbox.text_path("home/shop/gpgkeys"), "--kill", "all"]);
    let secret = |words: &[&str]| natron_in(&sandbox, "home/shop/pillar", &["secret"]).args(words);
    for (name, value) in [("one", "first word\n"), ("two", "line a\n  line b")] {
        sandbox.append("home/shop/pillar/common.sls", secret(&["encrypt", name]).stdin(value).run().success().stdout);
    }
    let (file, edit) = (
        || sandbox.read("home/shop/pillar/common.sls"),
        |editor: &str| secret(&["edit", "common.sls"]).env("EDITOR", editor).run(),
    );
    let before = file();
    edit("true").success().stderr_has("is unchanged");
    edit("kill -HUP $PPID; false").exits(1).stderr_has("the editor ended");
    assert_eq!(file(), before);

    edit("sed -i s/first/second/").success();
    assert!(!file().contains("second") && file().ends_with(&before[before.find("two: ").unwrap()..]));
    assert_eq!(fs::read_dir(sandbox.path("run")).unwrap().flatten().filter(|it| it.file_name() != "gnupg").count(), 0);
    let shown =
        natron_in(&sandbox, "home/shop", &["ssh", "web1", "pillar.item", "one", "two", "unmask=True", "--out=json"]);
    assert_eq!(shown.run().success().json()["web1"], json!({"one": "second word", "two": "line a\n  line b"}));

    let before = file();
    edit("sed -i /BEGIN/d").exits(1).stderr_has("mark is damaged").stderr_has("your text is in").lacks("second");
    edit("sed -i s/second/third/ \"$0\"; false").exits(1).stderr_has("your text is in");
    assert_eq!(file(), before);
    secret(&["encrypt", "no"]).stdin("a").run().stdout_has("\"no\": |");

    // A colleague's key goes on reading what is edited.
    let gpg = |words: &[&str]| sandbox.program("gpg").args(["--homedir", "shop/gpgkeys", "--batch"]).args(words);
    gpg(&["--passphrase", "", "--quick-generate-key", "colleague", "future-default"]).run().success();
    secret(&["encrypt"]).stdin("a").run().exits(64).stderr_has("has several keys");
    let for_both =
        secret(&["encrypt", "a", "--recipient=natron", "--recipient=colleague"]).stdin("first").run().success();
    sandbox.write("home/shop/pillar/common.sls", for_both.stdout);
    edit("sed -i s/first/second/").success();
    let message = file().replace("  ", "");
    let readers = gpg(&["--status-fd=1", "--list-only", "--decrypt"]).stdin(message).run().stdout;
    assert_eq!(readers.matches("ENC_TO").count(), 2, "{readers}");
    secret(&["encrypt"]).run().exits(64).stderr_has("the secret is empty");
}

mod as_root {
    use super::*;

    #[test]
    fn another_users_project_is_taken_only_by_name() {
        let sandbox = Sandbox::new();
        sandbox.natron(&["init", "shop"]).run().success();
        sandbox.append("home/shop/roster", "web1: 127.0.0.1");
        std::os::unix::fs::chown(sandbox.path("home/shop/natron.yaml"), Some(2), None).unwrap();
        let list = || natron_in(&sandbox, "home/shop/salt", &["ssh", "-H"]);
        list().run().exits(1).stderr_has("natron.yaml belongs to the uid 2");
        list().env("SUDO_UID", "2").run().success().stdout_has("web1");
        list().args(["-c", ".."]).run().success().stdout_has("web1");

        // Nor does it move the paths of a configuration below it.
        sandbox.write("home/shop/own/master", "file_roots: {base: [salt]}\nroot_dir: var");
        sandbox.write("home/shop/own/salt/own.sls", "");
        let files = natron_in(&sandbox, "home/shop/own", &["run", "-c", ".", "fileserver.file_list"]);
        files.run().success().stdout_is("- own.sls\n");
    }
}
