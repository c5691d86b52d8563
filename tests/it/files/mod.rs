//! `salt://` files, the pillar's way to a host, the mine, and http(s) sources.

mod access;
mod cp;
mod mine;
mod states;
mod web;

use serde_json::{Value, json};

use crate::support::{Output, Sandbox, Sshd};

/// A user's machine whose one host, `web1`, keeps its cache in the sandbox.
fn sandbox(server: &Sshd, changes: &[&str]) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    let cache = format!("minion_opts: {{cachedir: {}}}", sandbox.text_path("cache"));
    sandbox.roster(server.entry("web1", &[changes, &[&cache]].concat()));
    sandbox
}

/// Runs on `web1`, with a log of what the host asked for.
fn run(sandbox: &Sandbox, job: &[&str]) -> Output {
    sandbox.ssh(&[&["web1", "--out=json", "-l", "debug"], job].concat()).run()
}

#[track_caller]
fn value(sandbox: &Sandbox, job: &[&str]) -> Value {
    run(sandbox, job).success().json()["web1"].clone()
}

/// The controller logs one line for each request and each question, which is one round trip.
fn requests<'a>(output: &'a Output) -> Vec<&'a str> {
    let what = |line: &'a str| line.split_once("web1 asks for ").or(line.split_once("web1 is asked for "));
    output.stderr.lines().filter_map(|line| Some(what(line)?.1)).collect()
}

#[test]
fn round_trips_do_not_grow_with_the_number_of_copied_files() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    for index in 0..300 {
        sandbox.write(&format!("srv/salt/many/{index}"), format!("{index}"));
    }
    let large = "0123456789abcdef".repeat(200_000);
    sandbox.write("srv/salt/many/large", &large);
    let job = ["cp.get_dir", "salt://many", &sandbox.text_path("out")];

    let first = run(&sandbox, &job).success();
    assert!(requests(&first).len() <= 5, "{:?}", requests(&first));
    assert_eq!((sandbox.read("out/many/299"), sandbox.read("out/many/large")), ("299".into(), large));
    let second = run(&sandbox, &job).success();
    assert_eq!(requests(&second).len(), 2);
    assert!(requests(&second).iter().all(|line| line.ends_with(" 0 bytes")), "{:?}", requests(&second));
}

#[test]
fn the_acl_goes_by_the_roster_and_hides_every_name_of_a_file() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &["grains: {role: web}"]);
    sandbox.master(
        "file_acl: {'db/*': 'db*', web: 'G@role:web', '*.key': [db1, 'G@kernel:Linux', 'not G@unset:x']}\n\
         file_ignore_glob: ['*.swp']\nfile_ignore_regex: ['/\\.git($|/)']",
    );
    for path in ["db/deep/secret", "web/page", "web/tls.key", "web/.page.swp", ".git/config", "open"] {
        sandbox.write(&format!("srv/salt/{path}"), "text");
    }
    std::os::unix::fs::symlink("db/deep", sandbox.path("srv/salt/alias")).unwrap();

    assert_eq!(value(&sandbox, &["cp.list_master"]), json!(["open", "web/page"]));
    assert_eq!(value(&sandbox, &["cp.list_master_dirs"]), json!(["web"]));
    assert_eq!(value(&sandbox, &["cp.list_master_symlinks"]), json!({}));
    let paths = "salt://db/deep/secret,salt://web/../db//deep/secret,salt://alias/secret,salt://web/tls.key,\
        salt://web/.page.swp,salt://.git/config,salt://web/page";
    let page = sandbox.text_path("cache/files/base/web/page");
    let cached = run(&sandbox, &["cp.cache_files", paths]).exits(20).json();
    assert_eq!(cached["web1"], json!([false, false, false, false, false, false, page]));
    run(&sandbox, &["cp.get_file_str", "salt://../../config/master"]).exits(20).stdout_has("outside file_roots");

    sandbox.master("file_acl: {'db/*': 'db* and'}");
    run(&sandbox, &["test.ping"]).exits(1).stderr_has("config/master").stderr_has("db/*");
}

#[test]
fn the_pillar_is_compiled_for_the_roster_entry() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &["grains: {role: web}"]);
    sandbox.master("jinja_env: {variable_start_string: '<<', variable_end_string: '>>'}");
    sandbox.write("srv/pillar/top.sls", "base: {web1: [own], db1: [other]}");
    sandbox.write("srv/pillar/own.sls", "who: {{ grains.id }} {{ grains.role }} {{ grains.kernel }}");
    sandbox.write("srv/pillar/other.sls", "secret: 1");
    sandbox.write("srv/salt/page", "<< pillar | json >>");
    value(&sandbox, &["cp.get_template", "salt://page", &sandbox.text_path("page")]);
    assert_eq!(sandbox.read("page"), r#"{"who": "web1 web Linux"}"#);
}
