//! Which payloads a build gets, and bundles. `tools/check-arm` does the same with a real second architecture.

#[path = "../../build/targets.rs"]
mod targets;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use self::targets::{Installed, Platforms};
use crate::support::{Cmd, Sandbox, Sshd};

const LINUX: &str = "x86_64-unknown-linux-gnu";
const MAC: &str = "aarch64-apple-darwin";
/// No build embeds it.
const FOREIGN: &str = "s390x";

/// Names Rust targets, programs, and `TARGET=COMPILER`.
struct Machine<'a>(&'a str);

impl Installed for Machine<'_> {
    fn has_rust_std(&self, target: &str) -> bool {
        self.has_program(target)
    }

    fn has_program(&self, name: &str) -> bool {
        self.0.split(' ').any(|word| word == name)
    }

    fn named_compiler(&self, target: &str) -> Option<String> {
        self.0.split(' ').find_map(|word| word.strip_prefix(target)?.strip_prefix('=')).map(Into::into)
    }
}

/// Each target with its compiler, and a `?` if it may fail.
fn chosen(choice: Option<&str>, own: &str, installed: &str) -> Result<String, String> {
    let (platforms, installed) = (Platforms { builder: own, controller: own }, format!("{own} {installed}"));
    let describe = |target: targets::Target| {
        let by = target.compiler.map(|name| format!(" {} {name}", if target.is_foreign { "linked by" } else { "by" }));
        let triple = target.triple.replace("-unknown-linux", "");
        format!("{triple}{}{}", by.unwrap_or_default(), if target.is_required { "" } else { "?" })
    };
    let targets = targets::choose(choice, &platforms, &Machine(&installed))?;
    Ok(targets.into_iter().map(describe).collect::<Vec<_>>().join(", "))
}

#[test]
fn a_build_gets_the_targets_that_it_has_tools_for() {
    let cross = "aarch64-unknown-linux-gnu aarch64-linux-gnu-gcc";
    for (own, installed, expected) in [
        (LINUX, "", "x86_64-gnu"),
        (LINUX, "x86_64-unknown-linux-musl aarch64-unknown-linux-musl aarch64-unknown-linux-gnu", "x86_64-gnu"),
        (LINUX, "musl-gcc aarch64-linux-gnu-gcc", "x86_64-gnu"),
        (LINUX, "x86_64-unknown-linux-musl aarch64-unknown-linux-musl musl-gcc", "x86_64-musl by musl-gcc"),
        (LINUX, cross, "x86_64-gnu, aarch64-gnu linked by aarch64-linux-gnu-gcc?"),
        (LINUX, "aarch64-unknown-linux-musl aarch64-unknown-linux-musl=zcc", "x86_64-gnu, aarch64-musl linked by zcc?"),
        ("armv7-unknown-linux-gnueabihf", "", "armv7-gnueabihf"),
        (
            LINUX,
            "armv7-unknown-linux-gnueabihf arm-linux-gnueabihf-gcc",
            "x86_64-gnu, armv7-gnueabihf linked by arm-linux-gnueabihf-gcc?",
        ),
        (MAC, "", ""),
        (MAC, "aarch64-unknown-linux-musl musl-gcc", ""),
        (MAC, cross, "aarch64-gnu linked by aarch64-linux-gnu-gcc?"),
    ] {
        assert_eq!(chosen(None, own, installed).unwrap(), expected, "{own} with {installed}");
    }
    assert_eq!(chosen(Some("none"), LINUX, cross).unwrap(), "");
    assert_eq!(chosen(Some(" aarch64,"), LINUX, cross).unwrap(), "aarch64-gnu linked by aarch64-linux-gnu-gcc");
    assert!(chosen(Some("x86_64,aarch64"), LINUX, "").unwrap_err().contains("rustup target add aarch64-"));
    assert!(chosen(Some("arm64"), LINUX, cross).unwrap_err().contains("some of x86_64,aarch64"));
}

/// `own` is this machine, and `odd` the same machine under another architecture's name.
struct Fleet {
    servers: [Sshd; 2],
    sandbox: Sandbox,
}

impl Fleet {
    /// Leaves `home/odd/`: the files of this natron's bundle, with the thin for this machine renamed for `odd`.
    fn start() -> Self {
        let (own, odd) = (Sshd::start(), Sshd::builder().env("PATH", "{dir}/bin:/usr/bin:/bin").start());
        let uname = odd.files.write("bin/uname", format!("#!/bin/sh\necho Linux {FOREIGN}\n"));
        fs::set_permissions(uname, fs::Permissions::from_mode(0o755)).unwrap();
        let sandbox = own.sandbox(&[]);
        sandbox.trust(&odd.known_hosts());
        sandbox.roster(own.entry("own", &[]) + &odd.entry("odd", &[]));
        let arch = std::env::consts::ARCH;
        sandbox.natron(&["bundle", "own.tar.gz"]).run().success().stdout_has(&format!("payloads for {arch}"));
        let fleet = Self { servers: [own, odd], sandbox };
        fleet.sh(&format!(
            "mkdir odd; cd odd; tar -xzf ../own.tar.gz; sed -i s/{arch}/{FOREIGN}/ manifest.json
            for f in *-{arch}.*; do mv $f $(echo $f | sed s/{arch}/{FOREIGN}/); done"
        ));
        fleet
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        self.sandbox.program("sh").args(["-ec", script]).run().success();
    }

    fn call(&self, target: &str) -> Cmd {
        self.sandbox.ssh(&[target, "test.true", "--out=txt", "-l", "debug"])
    }
}

#[test]
fn a_bundle_serves_the_hosts_that_need_it() {
    let fleet = Fleet::start();
    let refused = fleet.call("odd").args(["--payload-bundle", "own.tar.gz"]).run().exits(20);
    refused.stderr_has("no payload for Linux s390x, only for Linux ").stderr_has("--payload-bundle");

    // One more byte makes it a thin that natron does not know by its name.
    fleet.sh(r#"cd odd; thin=natron-thin-s390x.gz
        digests() { gzip -dc $thin | sha256sum; sha256sum <$thin; tail -c 8 $thin | od -An -N4 -tu4; }
        old=$(digests); { gzip -dc $thin; echo; } | gzip -1 >new; mv new $thin
        set -- $old $(digests); sed -i "s/$1/$6/; s/$3/$8/; s/: $5,/: ${10},/" manifest.json"#);
    fleet.sh("tar -cf - odd | gzip -1 >odd.tar.gz; cp odd.tar.gz ../config/natron-payloads.tar.gz");
    fleet.call("odd").run().success().stdout_is("odd: True\n").stderr_has("odd: uploading the thin");
    fleet.call("own").args(["--payload-bundle", "missing"]).run().success().lacks("reading the bundle");

    fleet.sandbox.master("payload_bundle: [own.tar.gz, ~/odd.tar.gz, missing]");
    fleet.call("odd").run().success().stderr_has("home/odd.tar.gz").lacks("missing").lacks("uploading");
    assert_eq!(fleet.servers[1].logins(), 3);
}

#[test]
fn a_bundle_that_is_foreign_or_damaged_is_refused() {
    let fleet = Fleet::start();
    let manifest = |key: &str, value: &str| format!(r#"sed -i 's/"{key}": [^,]*/"{key}": {value}/' manifest.json"#);
    for (change, complaint) in [
        (manifest("source", &format!("\"{}\"", "0".repeat(64))), "built from other source: it is for natron 0."),
        (manifest("version", "2"), "it has format 2, and this natron reads format 1"),
        (manifest("sha256", r#""$(touch owned)""#), "manifest.json has no proper `sha256`"),
        ("echo { >manifest.json".into(), "manifest.json"),
        ("rm manifest.json".into(), "it has no manifest.json"),
        ("rm natron-thin-s390x.gz".into(), "it has no natron-thin-s390x.gz"),
        (
            "rm natron-thin-s390x.gz; echo >natron-thin-s390x.gz".into(),
            "natron-thin-s390x.gz does not match its digest",
        ),
    ] {
        fleet.sh(&format!("rm -rf bad; cp -al odd bad; cd bad; rm manifest.json; cp ../odd/manifest.json .; {change}"));
        fleet.sh("tar -cf bad.tar bad");
        let output = fleet.call("odd").args(["--payload-bundle", "bad.tar"]).run().exits(20);
        output.stderr_has("deploy (1): odd").stderr_has("the payload bundle bad.tar: ").stderr_has(complaint);
    }
    fleet.sh("head -c 100000 own.tar.gz >cut; echo '<html>' >page");
    for (file, complaint) in [
        ("cut", "or is damaged"),
        ("page", "not a tar.gz file"),
        ("missing", "No such file"),
        ("odd", "Is a directory"),
    ] {
        fleet.call("odd").args(["--payload-bundle", file]).run().exits(20).stderr_has(complaint);
    }
    assert!(!fleet.servers[1].thin_dir().exists());
    fleet.sandbox.natron(&["bundle", "odd"]).run().exits(1).stderr_has("odd is not a file");
    fleet.sandbox.natron(&["bundle", "no/such"]).run().exits(1).stderr_has("cannot write no/such");
}
