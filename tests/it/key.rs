//! `natron key` on folders of keys, alone and in turn with salt-key.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::LazyLock;

use serde_json::json;

use crate::support::{Cmd, Master, Salt, Sandbox, SigningKey, user_name};

const STATES: [&str; 4] = ["minions", "minions_pre", "minions_rejected", "minions_denied"];

static KEYS: LazyLock<[SigningKey; 2]> = LazyLock::new(|| [(); 2].map(|()| SigningKey::generate()));

/// A master's folders in 3006's layout, with no master running.
struct Keys(Sandbox);

impl Keys {
    fn with(files: &[&str]) -> Self {
        let keys = Self(Sandbox::new());
        keys.0.master(&format!("user: {}\nenable_fqdns_grains: false", user_name()));
        STATES.into_iter().for_each(|state| fs::create_dir_all(keys.0.path(&pki(state))).unwrap());
        fs::create_dir_all(keys.0.path(Master::CACHE)).unwrap();
        keys.0.write(&pki("master.pem"), &KEYS[0].private_pem);
        keys.0.write(&pki("master.pub"), &KEYS[0].public_pem);
        for file in files {
            keys.0.write(&pki(file), &KEYS[usize::from(file.starts_with("minions_denied"))].public_pem);
        }
        keys
    }

    fn natron(&self, line: &str) -> Cmd {
        self.0.natron(&["key"]).args(line.split_whitespace())
    }

    fn salt(&self, salt: &Salt, line: &str) -> Cmd {
        salt.program("salt-key", &self.0).args(line.split_whitespace())
    }

    /// Every minion's key file, with its text.
    fn files(&self) -> BTreeMap<String, String> {
        let entries = |state| fs::read_dir(self.0.path(&pki(state))).unwrap().map(move |entry| (state, entry.unwrap()));
        let names = STATES
            .into_iter()
            .flat_map(entries)
            .map(|(state, entry)| format!("{state}/{}", entry.file_name().display()));
        names.map(|name| (name.clone(), self.0.read(&pki(&name)))).collect()
    }

    fn names(&self) -> Vec<String> {
        self.files().into_keys().collect()
    }

    /// The mode and text of the request for a new AES key, which this takes away.
    fn take_rotation(&self) -> Option<(u32, String)> {
        let path = self.0.path(&cache(".dfn"));
        let request = (fs::metadata(&path).ok()?.mode(), fs::read_to_string(&path).unwrap());
        fs::remove_file(path).unwrap();
        Some(request)
    }
}

fn pki(name: &str) -> String {
    format!("{}/{name}", Master::PKI)
}

fn cache(name: &str) -> String {
    format!("{}/{name}", Master::CACHE)
}

/// Two equal folders change hands after every line, so each tool works on what the other left.
fn agrees_with_salt_key(version: &str, signature: fn(&Keys) -> String, more_lines: &[&str]) {
    let salt = Salt::version(version);
    let files = "minions/web1 minions/Zed minions/db1 minions_denied/web1 minions_denied/db1 minions_rejected/old \
                 minions_pre/web2 minions_pre/Web3 minions_pre/web10 minions_pre/db2 minions_pre/new";
    let mut folders = [(); 2].map(|()| Keys::with(&files.split(' ').collect::<Vec<_>>()));
    // This is also what makes Salt 3008 convert a folder.
    for keys in &folders {
        keys.0.write(&pki("master_sign.pem"), &KEYS[1].private_pem);
        keys.salt(&salt, "--gen-signature").run().stdout_is("return:\n    True\n");
    }
    let name = signature(&folders[0]);
    fs::remove_file(folders[0].0.path(&name)).unwrap();
    folders[0].natron("--gen-signature").run().success().stdout_is("return:\n    True\n");
    assert_eq!(folders[0].0.read(&name), folders[1].0.read(&name));

    let lines = [
        "--force-color",
        "-p web1,old --force-color",
        "-a [wW]eb*,old --include-all",
        "-r db2,Zed --include-accepted --out=json",
        "-L --out=json",
        "-a db1 --include-denied -y",
        "-d web1,Zed --out=yaml",
        "-R -y --rotate-aes-key=False",
        "-A --include-denied",
        "-P",
        "-D -y --out=txt",
    ];
    for line in more_lines.iter().chain(&lines) {
        let [ours, salts] = &folders;
        let expected = salts.salt(&salt, line).stdin("y\n").run().success();
        ours.natron(line).stdin("y\n").run().success().stdout_is(&expected.stdout);
        assert_eq!(ours.files(), salts.files(), "{line}");
        let (our_request, salts_request) = (ours.take_rotation(), salts.take_rotation());
        if line.starts_with("-a db1") {
            assert!(our_request.is_some(), "the holder of a replaced key is shut out");
        } else if version == Master::V3008 {
            assert_eq!(our_request, salts_request, "{line}");
        } else {
            assert_eq!(our_request.map(|(mode, _)| mode), salts_request.map(|(mode, _)| mode), "{line}");
        }
        folders.reverse();
    }
    assert!(folders[0].files().is_empty());
}

#[test]
fn agrees_with_salt_key_3008() {
    let signature = |keys: &Keys| {
        let key = fs::read_link(keys.0.path(&pki("master.pub"))).unwrap();
        pki(&format!("{}_master_pubkey_signature", key.file_stem().unwrap().display()))
    };
    agrees_with_salt_key(Master::V3008, signature, &["-l un --out=raw"]);
}

/// Its fingerprints, unlike 3008.4's, are those that minions check.
#[test]
fn agrees_with_salt_key_3006() {
    agrees_with_salt_key(Master::V3006, |_| pki("master_pubkey_signature"), &["-F master"]);
}

#[test]
fn only_a_yes_changes_anything() {
    let keys = Keys::with(&["minions/web1", "minions_pre/web2"]);
    for line in ["-d web1", "-A"] {
        keys.natron(line).run().exits(64).stderr_has("-y answers yes").lacks("Proceed?");
        keys.natron(line).stdin("no\n").run().success().stdout_has("Proceed?");
    }
    keys.natron("-d web1").stdin("\n").run().success();
    assert_eq!((keys.names(), keys.take_rotation()), (vec!["minions/web1".into(), "minions_pre/web2".into()], None));

    let asked = keys.natron("-A").spawn_on_terminal();
    asked.wait_for_stdout("Proceed? [n/Y] ");
    asked.type_text("\n");
    asked.wait().success().stdout_has("Key for minion web2 accepted.");
    keys.natron("-d web1").stdin("Yes\r\n").run().success();
    assert_eq!(keys.names(), ["minions/web2"]);
}

#[test]
fn what_was_not_done_is_a_failure() {
    let keys = Keys::with(&["minions/web1", "minions/web2", "minions_pre/good"]);
    keys.natron("-yd wbe1").run().exits(2).stdout_is("The key glob 'wbe1' does not match any unaccepted keys.\n");
    keys.natron("-yr web1").run().exits(2);
    keys.natron("-f wbe1").run().exits(2).stdout_is("");
    keys.natron("-y -d").arg("").run().exits(2);
    keys.natron("-y -d web2,wbe1").run().exits(2).stdout_has("web2 deleted").stderr_has("'wbe1'");
    keys.natron("-y -a web1").run().success();
    for line in ["-y -d web1 good", "-y -A web1", "-y -D web1", "-y -L -D", "-l x", "-yD --rotate-aes-key=maybe"] {
        keys.natron(line).run().exits(64);
    }
    keys.natron("-yD --eauth pam").run().exits(1).stderr_has("--auth is not supported");

    keys.0.write(&pki("minions_pre/bad"), "not a key");
    keys.0.write(&pki("minions_pre/a\nweb9"), &KEYS[0].public_pem);
    keys.natron("-l pre").run().success().stdout_is("Unaccepted Keys:\na\\nweb9\nbad\ngood\n");
    let accepted = keys.natron("-yA").run().exits(1).stdout_has("good accepted.").lacks("bad accepted.");
    accepted.stderr_has("minions_pre/bad: not an RSA public key").stderr_has("not a safe file name");
    keys.natron("-yR").run().success();
    keys.natron("-yR").run().success();
    keys.natron("-yd a*,bad").run().success();
    assert_eq!(keys.names(), ["minions/good", "minions/web1"]);

    keys.0.append("config/master", "keys.cache_driver: mmap_key\n");
    keys.natron("-L").run().exits(1).stderr_has("`keys.cache_driver` is not supported");
}

#[test]
fn deleting_takes_the_session_and_the_cached_data() {
    let keys = Keys::with(&["minions/a", "minions/b", "minions/c"]);
    let cached = |id| {
        ["sessions/ID", "minions/ID/data.p", "grains/ID.p", "pillar/ID.p", "mine/ID.p"]
            .map(|name| cache(&name.replace("ID", id)))
    };
    ["a", "b", "c"].into_iter().flat_map(cached).for_each(|file| drop(keys.0.write(&file, "x")));
    keys.0.append("config/master", "id: boss\nappend_domain: example.com\n");
    keys.natron("-yd a").run().success();
    assert_eq!(keys.take_rotation(), Some((0o100400, "boss.example.com".into())));
    keys.natron("-yd b --preserve-minions True").run().success();
    let left = ["a", "b", "c"].map(|id| cached(id).iter().filter(|file| keys.0.path(file).exists()).count());
    assert_eq!(left, [0, 4, 5]);
}

#[test]
fn generating_never_replaces_a_file() {
    let keys = Keys::with(&[]);
    let made = keys.natron("--gen-keys web1 --gen-keys-dir new/keys --out=json").run().success().json();
    let mode = |name| fs::metadata(keys.0.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("home/new/keys/web1.pem"), mode("home/new/keys/web1.pub")], [0o400, 0o644]);
    assert_eq!(keys.natron("--gen-keys new/keys/web1 --out=json").run().success().stderr_has("is kept").json(), made);
    fs::rename(keys.0.path("home/new/keys/web1.pub"), keys.0.path(&pki("minions/web1"))).unwrap();
    assert_eq!(keys.natron("-f web1 --out=json").run().json(), json!({"minions": {"web1": made["return"]}}));
    keys.0.write("home/lone.pub", &KEYS[0].public_pem);
    keys.natron("--gen-keys lone").run().exits(1).stderr_has("lone.pub exists without its private key");
    keys.natron("--gen-keys small --keysize 1024").run().exits(64);

    keys.0.append("config/master", "master_sign_key_name: fleet\n");
    keys.natron("--gen-signature").run().exits(1).stderr_has("fleet.pem does not exist").stderr_has("--auto-create");
    keys.natron("--gen-signature --auto-create").run().success().stdout_has("True");
    let signature = keys.0.read(&pki("master_pubkey_signature"));
    keys.natron("--gen-signature --auto-create").run().success().stdout_has("False");
    keys.natron("--gen-signature --priv new/keys/web1.pem").run().exits(1).stderr_has("holds another signature");
    keys.natron("--gen-signature --pub lone.pub --signature-path new").run().success();
    assert_eq!(keys.0.read("home/new/master_pubkey_signature"), signature);
}

#[test]
fn the_link_is_salt_key() {
    let keys = Keys::with(&["minions/web1"]);
    keys.0.natron(&["links", "bin"]).run().success();
    let listed = keys.0.program(keys.0.path("home/bin/salt-key")).args(["-l", "accepted", "--out", "key"]).run();
    listed.success().stdout_is("Accepted Keys:\nweb1\n");
}

mod as_root {
    use super::*;

    #[test]
    fn the_masters_user_gets_its_files_and_no_other_private_key() {
        const MASTER: u32 = 4321;
        let keys = Keys::with(&["minions_pre/web1"]);
        fs::remove_dir(keys.0.path(&pki("minions_rejected"))).unwrap();
        for folder in [Master::PKI, Master::CACHE, "home"] {
            std::os::unix::fs::chown(keys.0.path(folder), Some(MASTER), Some(MASTER)).unwrap();
        }
        keys.0.master("");
        for line in ["-yR", "--gen-signature --auto-create", "--gen-keys own", "--gen-keys given -u daemon"] {
            keys.natron(line).run().success();
        }
        let owner = |name: &str| fs::metadata(keys.0.path(name)).unwrap().uid();
        for name in
            [pki("minions_rejected/web1"), pki("master_sign.pem"), pki("master_pubkey_signature"), cache(".dfn")]
        {
            assert_eq!(owner(&name), MASTER, "{name}");
        }
        assert_eq!([owner("home/own.pem"), owner("home/given.pem")], [0, 1]);
    }
}
