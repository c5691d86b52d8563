//! Settings that restrict a job, and those that stop one, over SSH and with `natron call`.

use serde_json::{Value, json};

use crate::support::{Cmd, Ports, Salt, Sandbox, Sshd};

fn with_trees(files: &Sandbox) -> String {
    files.write("srv/salt/top.sls", "base: {'*': [web]}");
    files.write("srv/salt/web.sls", "fine: test.nop");
    files.write("srv/salt/script.sh", "echo ran");
    format!("file_roots: {{base: [{}]}}\n", files.text_path("srv/salt"))
}

fn write_minion(files: &Sandbox, settings: &str) {
    let (root, user) = (files.text_path("root"), crate::support::user_name());
    let usual = format!("root_dir: {root}\nid: web1\nuser: {user}\nenable_fqdns_grains: false\nsock_dir: /s\n");
    files.write("config/minion", usual + &with_trees(files));
    files.write("config/minion.d/test.conf", settings);
}

fn call(files: &Sandbox, words: &[&str]) -> Cmd {
    files.natron(&["call", "--local", "--out=json", "-c", &files.text_path("config")]).args(words)
}

fn salt_call(files: &Sandbox, words: &[&str]) -> Cmd {
    let program = Salt::reference().program("salt-call", files);
    program.args(["--local", "--out=json", "-c", &files.text_path("config")]).args(words)
}

/// Each state's result, by its id.
fn results(states: &Value) -> Value {
    let result =
        |(tag, state): (&String, &Value)| (tag.split("_|-").nth(1).unwrap().to_owned(), state["result"].clone());
    states.as_object().unwrap_or_else(|| panic!("{states}")).iter().map(result).collect()
}

#[test]
fn the_whitelists_let_pass_what_salts_do() {
    let files = Sandbox::new();
    write_minion(&files, "whitelist_modules: [state, test]\nwhitelist_state_modules: [file, module, test]");
    let at = files.text_path("home");
    files.write(
        "srv/salt/mixed.sls",
        format!(
            "listed: {{file.managed: [name: {at}/made, contents: x]}}
unlisted: {{cmd.run: [name: touch {at}/ran]}}
named: {{module.run: [cmd.run: [touch {at}/ran]]}}
guard: {{test.nop: [onlyif: touch {at}/ran]}}
function: {{test.nop: [onlyif: [{{fun: file.touch, args: [{at}/ran]}}]]}}
allowed: {{module.run: [test.echo: [x]]}}"
        ),
    );
    files.write("srv/salt/template.sls", format!("{{{{ salt['cmd.run']('touch {at}/ran') }}}}"));
    let expected =
        json!({"listed": true, "unlisted": false, "named": false, "guard": false, "function": false, "allowed": true});
    assert_eq!(results(&salt_call(&files, &["state.apply", "mixed"]).run().json()["local"]), expected);
    let applied = call(&files, &["state.apply", "mixed"]).run().exits(1);
    assert_eq!(results(&applied.json()["local"]), expected);
    applied.stdout_has("`whitelist_state_modules` does not list cmd");

    let touch = format!("touch {at}/ran");
    call(&files, &["cmd.run", &touch]).run().exits(255).stderr_has("`whitelist_modules` does not list cmd");
    call(&files, &["test.cross_test", "cmd.run", &format!("['{touch}']")]).run().stderr_has("not available");
    call(&files, &["state.single", "cmd.run", &touch]).run().exits(1).stdout_has("was not found");
    call(&files, &["state.apply", "template"]).run().exits(1).stdout_has("cmd.run");
    assert!(!files.path("home/ran").exists());
}

#[test]
fn disabled_modules_blacklisted_grains_and_pillar_opts_are_as_salts() {
    let files = Sandbox::new();
    let blacklist = "grains_blacklist: [kernel, 'os*', 'cpu(arch|_model)', filed, kept]\ngrains: {kept: 1}";
    write_minion(&files, &format!("{blacklist}\npillar_opts: true\nmine_own: 7\ndisable_modules: [hashutil, yumpkg]"));
    files.write("config/grains", "{filed: 1, other: 2}");
    let asked = "{% for name in 'kernel kernelrelease osrelease cpuarch filed other kept'.split() %}
{{ name }}: {{ name in grains }}{% endfor %}
own: {{ pillar.master.mine_own }}
disabled: {{ 'hashutil.md5_digest' in salt }}";
    let asked = files.write("asked.sls", asked);
    let words = ["slsutil.renderer", asked.to_str().unwrap()];
    let answer = call(&files, &words).run().success().json();
    assert_eq!(answer, salt_call(&files, &words).run().success().json());
    assert_eq!(answer["local"]["kernel"], false);

    write_minion(&files, "disable_modules: [cmdmod]\ndisable_states: [file]");
    call(&files, &["cmd.run", "true"]).run().exits(255).stderr_has("`disable_modules` lists cmdmod");
    call(&files, &["state.single", "cmd.run", "true"]).run().exits(1).stdout_has("`disable_modules` lists cmdmod");
    call(&files, &["state.single", "file.exists", "/"]).run().exits(1).stdout_has("`disable_states` lists file");
}

#[test]
fn a_refused_setting_stops_only_the_calls_that_it_affects() {
    let files = Sandbox::new();
    write_minion(&files, "\nhgfs_remotes: [https://example.invalid/a.git]\nroles: [web]");
    let refusal = "minion.d/test.conf:2: `hgfs_remotes` is not supported";
    files.write("lazy.sls", "{% import 'web.sls' as web %}");
    for words in [&["state.apply"][..], &["cp.list_master"], &["slsutil.renderer", &files.text_path("lazy.sls")]] {
        call(&files, words).run().exits(1).stderr_has(refusal);
    }
    assert_eq!(call(&files, &["config.get", "roles"]).run().success().lacks("hgfs").json()["local"], json!(["web"]));
}

#[test]
fn over_ssh_a_refusal_comes_before_any_login() {
    let server = Sshd::start();
    let files = server.sandbox(&[]);
    with_trees(&files);
    let set = |text: &str| drop(files.write("config/master.d/test.conf", text));
    for (setting, words, complaint) in [
        ("hgfs_remotes: [x]", &["state.apply", "web"][..], "test.conf:1: `hgfs_remotes` is not supported"),
        ("hgfs_remotes: [x]", &["cmd.script", "salt://script.sh"], "`hgfs_remotes` is not supported"),
        ("master_top: {ext_nodes: x}", &["state.apply"], "did you mean `master_tops`?"),
        ("fips_mode: true", &["test.ping"], "`fips_mode` is not supported"),
        ("fips_mode: true", &["-r", "true"], "`fips_mode` is not supported"),
        ("pilar_roots: {base: [/x]}", &["state.apply", "web"], "did you mean `pillar_roots`?"),
    ] {
        set(setting);
        files.ssh(&["web1"]).args(words).run().exits(1).stderr_has(complaint);
    }
    set("");
    files.roster(server.entry("web1", &["minion_opts: {sudo_user: app}"]));
    files.ssh(&["web1", "test.ping"]).run().stdout_has("roster:").stdout_has("`sudo_user` is not supported");
    files.roster(server.entry("web1", &["minion_opts: {user: someone-else}"]));
    files.ssh(&["web1", "test.ping"]).run().stdout_has("`user` is not supported in minion_opts");
    files.roster(server.entry("web1", &["minion_opts: {whitelist_module: [test]}"]));
    files.ssh(&["web1", "cmd.run", "true"]).run().stdout_has("did you mean `whitelist_modules`?");
    files.natron(&["roster", "check"]).run().exits(1).stdout_has("did you mean `whitelist_modules`?");
    assert_eq!(server.logins(), 0);

    files.roster(server.entry("web1", &[]));
    set("hgfs_remotes: [x]\npilar_roots: {base: [/x]}");
    files.ssh(&["web1", "test.ping"]).run().success().stderr_has("did you mean `pillar_roots`?").lacks("hgfs");
    files.ssh(&["web1", "config.get", "a"]).run().stdout_has("did you mean `pillar_roots`?");
    set("hgfs_remotes: [x]");
    let lazy = ["web1", "slsutil.renderer", "string={% import 'web.sls' as web %}"];
    files.ssh(&lazy).run().stdout_has("`hgfs_remotes` is not supported");
    files.natron(&["key", "-L", "-c", &files.text_path("config")]).run().lacks("hgfs");
    set("master_top: {ext_nodes: x}");
    files.ssh(&["web1", "state.apply", "web"]).run().success();
    let nested = ["web1", "state.single", "module.run", "name=state.show_top"];
    files.ssh(&nested).run().stdout_has("did you mean `master_tops`?");
}

#[test]
fn over_ssh_a_host_is_restricted_by_the_roster_or_the_master() {
    let server = Sshd::start();
    let files = server.sandbox(&["minion_opts: {whitelist_modules: [test, state, pillar], grains_blacklist: [os]}"]);
    with_trees(&files);
    files.master(
        "whitelist_state_modules: [file]\npillar_opts: true\nsite: north\nroster_defaults: {sudo_passwd: hunter2}",
    );
    files.ssh(&["web1", "cmd.run", "true"]).run().stdout_has("'cmd.run' is not available");
    files.ssh(&["web1", "state.apply", "web"]).run().stdout_has("`whitelist_state_modules` does not list test");
    files.ssh(&["-G", "kernel:Linux", "test.ping"]).run().success();
    files.ssh(&["-G", "os:*", "test.ping"]).run().exits(2);
    files.ssh(&["web1", "pillar.get", "master", "unmask=True"]).run().success().stdout_has("north").lacks("hunter2");
}

#[test]
fn a_master_does_not_start_if_it_would_serve_something_else() {
    let (files, ports) = (Sandbox::new(), Ports::reserve(2));
    files.master(&format!("interface: 127.0.0.1\npublish_port: {}\nret_port: {}", ports.first(), ports.first() + 1));
    for key in ["hgfs_remotes", "fips_mode", "engines", "require_minion_sign_message"] {
        files.write("config/master.d/test.conf", format!("{key}: [x]"));
        files
            .natron(&["master", "-c", &files.text_path("config")])
            .run()
            .exits(1)
            .stderr_has(&format!("test.conf:1: `{key}`"));
    }
}
