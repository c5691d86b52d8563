//! A host gets the files that its job names, and hears of no other.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{run, sandbox};
use crate::support::{Output, Sandbox, Sshd, wait_until};

/// No job below names one of these for the host. The marks are in their names, their content or both.
const UNRELATED: [(&str, &str); 8] = [
    ("top.sls", "base: {web1: [web], db1: [hush-states]}"),
    ("hush-states.sls", "hush-id: {test.nop: []}"),
    ("hush-db/hush-secrets.yaml", "password: hush-password"),
    ("web/hush-beside.yaml", "key: hush-key"),
    ("web/parts/hush-other", "hush-part"),
    ("web/map.jinja", "{% set port = {'web1': 80, 'db1': 'hush-port'}[grains.id] %}"),
    ("web/init.sls", WEB),
    ("_modules/hush-module.py", "hush-code"),
];
const WEB: &str = "\
{% from 'web/map.jinja' import port %}
{% if grains.id == 'db1' %}hush-branch: {file.managed: [source: 'salt://hush-db/hush-secrets.yaml']}{% endif %}
page:
  file.managed:
    - name: {{ pillar.out }}/page
    - source: salt://web/page
    - template: jinja
    - makedirs: true
    - context: {port: {{ port }}, part: head, kernel: {{ salt['cmd.run']('uname') }} }
static: {file.recurse: [name: {{ pillar.out }}/static, source: 'salt://web/static']}
";
const NAMED: [(&str, &str); 5] = [
    (
        "web/page",
        "{% include 'web/parts/' ~ part %} {{ port }} {% include 'web/parts/' ~ salt['cmd.run']('echo foot') %}",
    ),
    ("web/parts/head", "named-head"),
    ("web/parts/foot", "named-foot"),
    ("web/static/logo", "named-logo"),
    ("web/motd", "named-motd"),
];

struct Site {
    server: Sshd,
    sandbox: Sandbox,
}

impl Site {
    fn start() -> Self {
        let server = Sshd::builder().setting("ForceCommand . {dir}/login.sh").start();
        server.files.write("login.sh", include_str!("access.sh"));
        let site = Self { sandbox: sandbox(&server, &[]), server };
        UNRELATED.iter().chain(&NAMED).for_each(|(path, text)| site.serve(path, text));
        site.sandbox.write("srv/pillar/top.sls", "base: {'*': [own]}");
        site.sandbox.write("srv/pillar/own.sls", format!("out: {}", site.sandbox.text_path("out")));
        site.run(&["test.true"]).0.success();
        site
    }

    fn serve(&self, path: &str, text: &str) {
        self.sandbox.write(&format!("srv/salt/{path}"), text.replace("@OUT@", &self.sandbox.text_path("out")));
    }

    /// Also gives every byte that the host was sent.
    fn run(&self, job: &[&str]) -> (Output, String) {
        let [received, ended] = ["received", "ended"].map(|name| self.server.files.path(name));
        let _ = (fs::remove_file(&received), fs::remove_file(&ended));
        let job: Vec<_> = job.iter().map(|word| word.replace("@OUT@", &self.sandbox.text_path("out"))).collect();
        let output = run(&self.sandbox, &job.iter().map(String::as_str).collect::<Vec<_>>());
        wait_until("the login has ended", || ended.exists());
        (output, String::from_utf8_lossy(&fs::read(received).unwrap()).into())
    }

    /// Runs a job that must tell the host nothing of the unrelated files.
    #[track_caller]
    fn run_tight(&self, job: &[&str]) -> (Output, String) {
        let (output, received) = self.run(job);
        let hashes = UNRELATED.map(|(_, text)| hex::encode(Sha256::digest(text)));
        for mark in hashes.iter().map(String::as_str).chain(["hush", "map.jinja", "top.sls", "init.sls"]) {
            assert!(!received.contains(mark), "{job:?} sent {mark}:\n{received}");
        }
        (output, received)
    }
}

#[test]
fn a_host_is_sent_nothing_of_other_files() {
    let site = Site::start();
    let check = |job: &[&str], shown: &str, sent: &[&str]| {
        let (output, received) = site.run_tight(job);
        output.success().stdout_has(shown);
        let found: Vec<_> = NAMED[1..].iter().map(|(_, text)| *text).filter(|text| received.contains(text)).collect();
        assert_eq!(found, sent, "{job:?}");
    };
    check(&["cmd.run", "echo hi"], "hi", &[]);
    check(&["cp.get_file", "salt://web/motd", "@OUT@/motd", "makedirs=True"], "motd", &["named-motd"]);
    check(&["cp.cache_dir", "salt://web/static"], "logo", &["named-logo"]);
    check(&["cp.list_master"], "hush-db/hush-secrets.yaml", &[]);
    check(&["cp.list_states"], "hush-states", &[]);
    check(&["state.show_sls", "web"], "Linux", &[]);
    check(&["state.show_state_usage"], "hush-states", &[]);
    check(&["state.show_top"], "web", &[]);
    check(&["state.apply", "web", "exclude=[{id: page}]"], "logo", &["named-logo"]);
    check(&["state.apply"], "page", &["named-head", "named-foot"]);
    assert_eq!(site.sandbox.read("out/page"), "named-head 80 named-foot");
    site.serve("_engines/hush-engine.py", "");
    site.run_tight(&["sys.coverage"]).0.stdout_has("hush-engine.py");
    site.serve("broken.sls", "{# hush-comment #}\n{{ nothing.there }}");
    site.run_tight(&["state.apply", "broken"]).0.exits(20).stdout_has("hush-comment");
}

fn pack(value: &Value, out: &mut Vec<u8>) {
    use rmp::encode::*;
    match value {
        Value::Null => write_nil(out).unwrap(),
        Value::Bool(flag) => write_bool(out, *flag).unwrap(),
        Value::Number(number) => drop(write_sint(out, number.as_i64().unwrap()).unwrap()),
        Value::String(text) => write_str(out, text).unwrap(),
        Value::Array(items) => {
            write_array_len(out, items.len() as u32).unwrap();
            items.iter().for_each(|item| pack(item, out));
        }
        Value::Object(map) => {
            write_map_len(out, map.len() as u32).unwrap();
            map.iter().for_each(|(key, item)| [&json!(key), item].into_iter().for_each(|part| pack(part, out)));
        }
    }
}

fn frame(message: Value) -> Vec<u8> {
    let mut body = Vec::new();
    pack(&message, &mut body);
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

/// Every way to ask for the unrelated files, while posing as `db1`.
fn lies() -> Vec<Value> {
    let grains = json!([{"id": "db1"}, []]);
    let call = |function: &str, words: &[&str]| {
        let arguments: Vec<_> = words.iter().map(|word| json!([null, word, word])).collect();
        json!({"Call": [[function, arguments, 0, grains]]})
    };
    let mut lies = vec![
        call("cp.list_master", &[]),
        call("state.show_top", &[]),
        call("state.apply", &[]),
        call("state.show_sls", &["*"]),
        call("cp.get_file_str", &["salt://web/map.jinja"]),
        call("jinja.import_yaml", &["hush-db/hush-secrets.yaml"]),
    ];
    for origin in ["salt://web/page", "salt://web/init.sls", "contents"] {
        let variables = json!({"part": "hush-other", "port": 1, "tpldir": "hush-db"});
        lies.push(json!({"Explain": [[[["page", origin, "base", variables, []]], grains]]}));
    }
    let paths = UNRELATED.map(|(path, _)| path).into_iter().chain(["web/static/../map.jinja"]);
    let all: Vec<_> = paths.collect();
    for path in &all {
        lies.push(json!({"Fetch": ["base", path]}));
        lies.extend(["Info", "Content"].map(|need| json!({"Gather": [["base", {need: [path]}, [], []]]})));
    }
    lies.extend(
        ["", "web", "web/static/..", "web/static"].map(|at| json!({"Gather": [["base", {"Listing": [at]}, [], []]]})),
    );
    lies.push(json!({"Gather": [["base", "Environments", all, all]]}));
    lies
}

#[test]
fn a_script_with_arguments_and_a_template_with_a_slot_for_its_context_get_their_files() {
    let site = Site::start();
    site.serve("web/run.sh", "#!/bin/sh\necho said-$1");
    site.serve("web/slotted", "{{ kernel.lower() }} {% include 'web/parts/head' %}");
    site.serve(
        "more.sls",
        "salt://web/run.sh word: cmd.script
@OUT@: {file.managed: [source: salt://web/slotted, template: jinja, context: '__slot__:salt:grains.item(kernel)']}",
    );
    site.run_tight(&["state.apply", "more"]).0.success().stdout_has("said-word");
    assert_eq!(site.sandbox.read("out"), "linux named-head");
}

#[test]
fn a_thin_that_lies_gets_no_more() {
    let site = Site::start();
    let pillar = json!({"Pillar": [[{}, null, null, {}, false]]});
    let compile = |function: &str| {
        let call = json!({"Call": [[function, [[null, "web", "web"]], 0, [{"id": "db1"}, []]]]});
        vec![pillar.clone(), call, json!({"Answer": [1, [{"Ok": "Linux"}, 0, null, false]]})]
    };
    for (job, opening, own) in [
        (&["cmd.run", "true"][..], vec![], None),
        (&["cp.get_file", "salt://web/motd", "@OUT@"], vec![], Some("named-motd")),
        (&["cp.get_dir", "salt://web/static", "@OUT@"], vec![], Some("web/static/logo")),
        (&["state.show_sls", "web"], compile("state.show_sls"), Some("cmd.run")),
        (&["state.apply", "web"], compile("state.apply"), Some("named-head")),
    ] {
        let fetches = ["web/motd", "web/parts/head", "last-lie"].map(|path| json!({"Fetch": ["base", path]}));
        let frames = opening.into_iter().chain(lies()).chain(fetches).flat_map(frame);
        site.server.files.write("end", frame(json!({"Done": [{"Ok": [true, 0, null]}]})));
        site.server.files.write("lies", frames.collect::<Vec<_>>());
        let (output, received) = site.run(job);
        output.success();
        assert!(received.contains("is not among the files") && own.is_none_or(|own| received.contains(own)), "{job:?}");
        // A refusal repeats the name that was asked for, so only the others tell of a listing.
        let hashes = UNRELATED.map(|(_, text)| hex::encode(Sha256::digest(text)));
        let contents =
            ["hush-id", "hush-password", "hush-key", "hush-part", "hush-port", "hush-branch", "hush-code", "db1"];
        for mark in hashes.iter().map(String::as_str).chain(contents).chain(["web/parts/foot", "named-foot"]) {
            assert!(!received.contains(mark), "{job:?} sent {mark}:\n{received}");
        }
        assert_eq!(received.contains("named-motd"), job[0] == "cp.get_file", "{job:?}");
    }
}

#[test]
fn what_a_job_reaches_by_other_calls_is_followed() {
    let site = Site::start();
    site.serve("inner.sls", "@OUT@/inner: {file.managed: [source: 'salt://web/motd', makedirs: true]}");
    site.serve("app/defaults.yaml", "colour: red");
    site.serve("app/reads", "{{ salt['defaults.get']('app:colour') }} {{ salt['cp.list_master'](prefix='web/st') }} \
        {{ salt['cp.get_file_str']('salt://web/parts/' ~ salt['cmd.run']('echo head; echo >>@OUT@/count', python_shell=True)) }}");
    site.serve("app/Linux", "by-kernel");
    site.serve(
        "app/init.sls",
        "nested: {module.run: [state.sls: [mods: inner]]}\n\
         @OUT@/reads: {file.managed: [source: 'salt://app/reads', template: jinja]}\n\
         @OUT@/inline: {file.managed: [contents: '{% raw %}{% include \"web/parts/foot\" %}{% endraw %}', template: jinja]}\n\
         @OUT@/slot: {file.managed: [contents: '__slot__:salt:cp.get_file_str(salt://web/static/logo)']}\n\
         skipped: {test.fail_without_changes: [unless: [{fun: slsutil.file_exists, args: [web/motd]}]]}\n\
         copied: {module.run: [name: cp.get_file, path: '{% raw %}salt://app/{{ grains.kernel }}{% endraw %}', dest: @OUT@/kernel, template: jinja]}",
    );
    site.run_tight(&["state.apply", "app"]).0.success();
    let written =
        ["inner", "reads", "count", "inline", "slot", "kernel"].map(|name| site.sandbox.read(&format!("out/{name}")));
    assert_eq!(
        written,
        ["named-motd", "red ['web/static/logo'] named-head", "\n", "named-foot\n", "named-logo\n", "by-kernel"]
    );
}

#[test]
fn what_the_host_wrote_needs_extra_filerefs() {
    let site = Site::start();
    let local = site.sandbox.write("local.j2", "{% include 'web/motd' %}").display().to_string();
    site.serve("copy.sls", &format!("@OUT@: {{file.managed: [source: {local}, template: jinja]}}"));
    site.serve("import.sls", &format!("{{% import_text '{local}' as text %}}{{{{ text }}}}: test.nop"));
    for sls in ["copy", "import"] {
        let (output, received) = site.run_tight(&["state.apply", sls]);
        output.exits(20).stdout_has("--extra-filerefs=salt://web/motd");
        assert!(!received.contains("named-motd"));
        for allowing in ["--extra-filerefs=salt://other,salt://web/motd", "extra_filerefs=salt://web"] {
            site.run_tight(&["state.apply", sls, allowing, "test=True"])
                .0
                .success()
                .stdout_has(["named-motd", "out"][usize::from(sls == "copy")]);
        }
    }
    site.sandbox.master("extra_filerefs: ['salt://web/motd']");
    site.run_tight(&["state.apply", "copy"]).0.success();
    assert_eq!(site.sandbox.read("out"), "named-motd");
    site.sandbox.master("extra_filerefs: ['salt://web/motd']\nfile_acl: {web/motd: db1}");
    site.run_tight(&["state.apply", "import"]).0.exits(20).lacks("named-motd");
    site.sandbox.master("extra_filerefs: [/etc/motd]");
    run(&site.sandbox, &["test.ping"]).exits(1).stderr_has("config/master").stderr_has("/etc/motd");
}
