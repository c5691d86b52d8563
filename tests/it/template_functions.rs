//! What templates call, beside real Salt; and PGP messages, with real gpg.

use serde_json::json;

use crate::support::{Cmd, Keyring, Salt, Sandbox, Sshd};

fn minion(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let [root, files, pillar] = ["root", "srv/salt", "srv/pillar"].map(|name| sandbox.text_path(name));
    let roots = format!("file_roots: {{base: [{files}]}}\npillar_roots: {{base: [{pillar}]}}");
    sandbox
        .write("config/minion", format!("root_dir: {root}\nid: web1\nenable_fqdns_grains: false\n{roots}\n{more}\n"));
    sandbox.write("srv/pillar/top.sls", "base: {'*': [data]}");
    sandbox
}

fn call(program: Cmd, sandbox: &Sandbox, words: &[&str]) -> Cmd {
    program.args(["--local", "--out=json", "-c", &sandbox.text_path("config")]).args(words)
}

/// Each line of the text file is an expression.
#[test]
fn they_answer_as_in_salt() {
    let sandbox = minion("layered: {o: 1, all: o}\nlisted: [o]\napp.name: shop");
    for (path, text) in [
        ("config/grains", "layered: {g: 2, all: g}\nroles: [web, db]"),
        (
            "srv/pillar/data.sls",
            "layered: {p: 3, all: p}\nlisted: [p]\napp.port: 80\nnothing:\nmaster: {layered: {m: 4}, app.m: 5}",
        ),
        ("srv/salt/app/defaults.yaml", "server: {port: 80}"),
        ("srv/salt/app/map.jinja", "{% set app = {'id': grains.id, 1: (2, 3)} %}"),
        ("srv/salt/app/deep/data.json", r#"{"b": 1, "a": null}"#),
    ] {
        sandbox.write(path, text);
    }
    let expressions: Vec<_> = include_str!("template_functions.txt").lines().collect();
    let template: Vec<_> = expressions.iter().map(|expression| format!("{{{{ ({expression}) | tojson }}}}")).collect();
    sandbox.write("srv/salt/all.jinja", template.join("\n"));
    let [salt, natron] = [Salt::reference().program("salt-call", &sandbox), sandbox.natron(&["call"])].map(|program| {
        let words = ["slsutil.renderer", "salt://all.jinja", "default_renderer=jinja"];
        call(program, &sandbox, &words).run().success().json()["local"].as_str().unwrap().to_owned()
    });
    assert_eq!([&salt, &natron].map(|answers| answers.lines().count()), [expressions.len(); 2]);
    let answers = expressions.iter().zip(salt.lines().zip(natron.lines())).filter(|(_, (salt, natron))| salt != natron);
    let differences: Vec<_> =
        answers.map(|(asked, (salt, natron))| format!("{asked}\nsalt:   {salt}\nnatron: {natron}")).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn a_doubtful_answer_is_an_error() {
    let sandbox = minion("token: sdb://vault/token");
    sandbox.write("srv/pillar/data.sls", "port: {{ undefined }}");
    for (words, message) in [
        (&["config.get", "port", "80"][..], "Pillar failed to render"),
        (&["config.get", "token"], "there is no profile 'vault'"),
        (&["slsutil.serialize", "toml", "{a: 1}"], "the serializer 'toml' is not supported"),
        (&["slsutil.merge", "{a: 1}", "{a: 2}", "aggregate"], "'aggregate' is not supported"),
        (&["network.interface_ip", "none0"], "not in available interfaces"),
        (&["random.rand_int", "2", "1"], "nothing to choose from"),
    ] {
        call(sandbox.natron(&["call"]), &sandbox, words).run().exits(1).stderr_has(message);
    }
}

#[test]
fn pgp_messages_in_the_pillar_are_decrypted_or_an_error() {
    let sandbox = minion("decrypt_pillar: ['later:db', {absent: gpg}]\npillar_safe_render_error: false");
    let keyring = Keyring::new(&sandbox);
    let message = keyring.encrypt("pä: ss\n\n");
    let pillar = |text: String| {
        sandbox.write("srv/pillar/data.sls", text);
        call(sandbox.natron(&["call"]), &sandbox, &["pillar.items", "unmask=True"]).run()
    };
    let one_line = message["|\n    ".len()..].replace("\n    ", r"\n");
    let piped = pillar(format!("#!yaml|gpg\nlist:\n  - {message}\nline: 'a {one_line}b'\nplain: \"x\\n\"\n"));
    assert_eq!(piped.success().json()["local"], json!({"list": ["pä: ss"], "line": "a pä: ss\n\nb", "plain": "x\n"}));
    let by_setting = pillar(format!("later:\n  db: {message}\n  other: '{one_line}'\n"));
    assert_eq!(by_setting.success().json()["local"], json!({"later": {"db": "pä: ss", "other": one_line}}));

    let damaged = message.replacen("\n    h", "\n    hhhhh", 1);
    for text in [
        format!("#!yaml|gpg\nlater:\n  db: {damaged}\n"),
        format!("#!yaml|gpg\nlater:\n  db: {}\n", message.replace("END", "")),
        format!("later:\n  db: {damaged}\n"),
    ] {
        pillar(text).stdout_has("cannot decrypt the PGP message").lacks("BEGIN PGP");
    }
    sandbox.append("config/minion", format!("gpg_keydir: {}\n", sandbox.text_path("home")));
    pillar(format!("#!yaml|gpg\nkey: {message}\n")).stdout_has("No secret key").lacks("BEGIN PGP");
}

#[test]
fn over_ssh_the_controller_decrypts_rosters_and_pillars() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let keyring = Keyring::new(&sandbox);
    let entry = server.entry("web{{ 1 }}", &[&format!("host: {}", keyring.encrypt("127.0.0.1"))]);
    sandbox.roster(format!("#!jinja|yaml|gpg\n{entry}"));
    sandbox.write("srv/pillar/top.sls", "base: {'*': [data]}");
    sandbox.write("srv/pillar/data.sls", format!("#!yaml|gpg\nkey: {}\n", keyring.encrypt("secret")));
    assert_eq!(sandbox.ssh(&["web1", "config.get", "key", "--out=json"]).run().success().json()["web1"], "secret");
}

#[test]
fn over_ssh_the_controller_decrypts_state_files() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let keyring = Keyring::new(&sandbox);
    let state = format!("{}:\n  file.managed:\n  - contents: {}\n", sandbox.text_path("out"), keyring.encrypt("hush"));
    sandbox.write("srv/salt/app.sls", format!("#!yaml|gpg\n{}", state.replace("\n    ", "\n      ")));
    sandbox.ssh(&["web1", "state.apply", "app"]).run().success();
    assert_eq!(sandbox.read("out"), "hush\n");
}
