//! Secrets of each origin are in no output, report or store. `master/secrets.rs` does the same for minions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::{Cmd, Keyring, Output, Sandbox, Sshd};

/// Every secret holds this, and no key in base64 does.
pub const MARK: &str = "Zq7_";
const FORMATS: [&str; 10] =
    ["highstate", "nested", "json", "jsonl", "yaml", "txt", "raw", "pprint", "grouped", "junit"];

const PILLAR: &str = r#"
app:
  port: 8080
  motto: plain-value
  api_token: "tokenZq7_\"it's\\Zq7_é"
  db_password: 22
  ssh_pass: yes
  licence: |
    first Zq7_ line
    Zq7_
    last Zq7_ line
"#;

/// What Salt's minion can run too, and a master can mask.
const FROM_PILLAR: &str = r#"
config:
  file.managed:
    - name: '{{ grains.work }}/config'
    - contents: ['port = {{ pillar.app.port }}', 'db = {{ pillar.vault }}', 'motto = {{ pillar.app.motto }}']
'echo {{ pillar.vault }}': {cmd.run: [fire_event: True]}
twins: {test.succeed_with_changes: [names: [{{ pillar.vault | json }}, {{ pillar.app.api_token | json }}]]}
escaped: {test.show_notification: [text: {{ (pillar.app.api_token | json ~ [pillar.app.api_token] ~ ' 22 yes') | json }}]}
settings: {ini.options_present: [name: '{{ grains.work }}/ini', sections: {db: {login: {{ pillar.vault }}}}]}
quiet: {cmd.run: [name: echo unknownZq7_, no_log: True]}
"#;

const OTHERS: &str = r#"
include: [pillared, sealed]
{% do salt['log.warning']('logged ' ~ pillar.vault) %}
licence: {file.managed: [name: '{{ grains.work }}/licence', contents_pillar: 'app:licence']}
whole: {test.show_notification: [text: 'from {{ pillar.inner }}']}
argument: {cmd.run: [name: 'echo $DB_PASSWORD >&2', env: [DB_PASSWORD: argumentZq7_]]}
'echo own id Zq7_': {cmd.run: [no_log: True]}
real: {cmd.run: [name: 'grep -c {{ pillar.vault }} {{ grains.work }}/config', onchanges: [config]]}
"#;

/// Writes the pillar and the states, of which `all` is the whole.
pub fn plant(files: &Sandbox, keyring: &Keyring) {
    files.write("srv/pillar/top.sls", "base: {'*': [plain, sealed, whole]}");
    files.write("srv/pillar/plain.sls", PILLAR);
    files.write("srv/pillar/sealed.sls", format!("#!yaml|gpg\nvault: {}\n", keyring.encrypt("decryptedZq7_")));
    let document = keyring.encrypt("inner: wholeZq7_\n")["|\n    ".len()..].replace("\n    ", "\n");
    files.write("srv/pillar/whole.sls", format!("#!gpg|yaml\n{document}\n"));
    files.write("srv/salt/pillared.sls", FROM_PILLAR);
    files.write("srv/salt/all.sls", OTHERS);
    let text = keyring.encrypt("in-stateZq7_").replace("\n", "\n    ");
    files.write("srv/salt/sealed.sls", format!("#!yaml|gpg\nsealed:\n  test.show_notification:\n    - text: {text}\n"));
    files.write(
        "srv/salt/broken.sls",
        "a:\n  test.nop:\n    - password: literalZq7_\n    - b: {{ pillar.vault }}\n  c: [",
    );
    let rendered = "salt['slsutil.renderer']('salt://sealed.sls') | string | json";
    let by_module = "a: {module.run: [slsutil.renderer: ['salt://sealed.sls']]}";
    files.write("srv/salt/rendered.sls", format!("b: {{test.show_notification: [text: {{{{ {rendered} }}}}]}}"));
    files.write("srv/salt/by_module.sls", by_module);
    reset(files);
}

/// The files that the states change, with older secrets.
pub fn reset(files: &Sandbox) {
    files.write("work/config", "port = 80\ndb = olderZq7_\n");
    files.write("work/licence", "an older Zq7_\n");
    files.write("work/ini", "[db]\nlogin = olderZq7_\n");
}

#[track_caller]
pub fn assert_none_in(path: &Path) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| assert_none_in(&entry.unwrap().path()));
    } else if path.is_file() {
        let bytes = fs::read(path).unwrap_or_default();
        let found = bytes.windows(MARK.len()).position(|window| window == MARK.as_bytes());
        let around = |at: usize| String::from_utf8_lossy(&bytes[at.saturating_sub(200)..at + MARK.len()]).into_owned();
        assert_eq!(found.map(around), None, "{}", path.display());
    }
}

/// Runs the states in every format. `run` gives the command for a function's words and flags.
pub fn check_outputs(files: &Sandbox, host: &Sandbox, makes_page: bool, run: &dyn Fn(&[&str]) -> Cmd) {
    let hidden = |words: &[&str]| -> Output { run(words).run().lacks(MARK) };
    let report =
        if makes_page { format!("--report={}", files.text_path("out/report.html")) } else { "--no-color".into() };
    files.write("out/junit.xml", "");
    for format in FORMATS {
        reset(host);
        hidden(&["state.apply", "all", &format!("--out={format}"), &report]).success().stdout_has("**********");
        assert_none_in(&files.path("out"));
    }
    assert_eq!(host.read("work/config"), "port = 8080\ndb = decryptedZq7_\nmotto = plain-value\n");
    assert_eq!(host.read("work/licence"), "first Zq7_ line\nZq7_\nlast Zq7_ line\n");

    reset(host);
    let dry = hidden(&["state.apply", "all", "test=True"]).success();
    dry.stdout_has("-port = 80\n").stdout_has("-db = **********\n").stdout_has("plain-value").stdout_has(" 22 yes");
    let terse = hidden(&["state.apply", "all", "--state-output=terse"]).success();
    assert_eq!(terse.stdout.matches("Function: test.succeed_with_changes").count(), 2, "{terse}");
    hidden(&["state.show_sls", "sealed"]).success();
    hidden(&["state.apply", "by_module"]).success().stdout_has("**********");
    hidden(&["state.apply", "rendered"]).success().stdout_has("'text': '**********'");
    hidden(&["state.apply", "broken"]).stdout_has("<=====");
    hidden(&["test.arg", "password=typedZq7_", &report]).success();
    hidden(&["cmd.run", "true", "pasword=1", "token=typedZq7_"]);

    run(&["pillar.get", "vault", "unmask=True", &report]).run().success().stdout_has("decryptedZq7_");
    run(&["config.get", "app:api_token"]).run().success().stdout_has("tokenZq7_");
    let junit = format!("--out-file={}", files.text_path("out/junit.xml"));
    hidden(&["pillar.item", "vault", "unmask=True", "--out=junit", &junit]).success();
    assert!(files.read("out/junit.xml").contains("vault"));
    assert_eq!(fs::metadata(files.path("out/junit.xml")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_none_in(&files.path("out"));
}

#[test]
fn over_ssh() {
    let server = Sshd::start();
    let files = server.sandbox(&[]);
    let keyring = Keyring::new(&files);
    files.roster(server.entry("web1", &[&format!("grains: {{work: {}}}", files.text_path("work"))]));
    let [log, audit] = ["root/log", "root/audit.jsonl"].map(|name| files.text_path(name));
    files.write("root/log", "");
    files.master(&format!("ssh_log_file: {log}\nlog_level_logfile: trace\naudit_log: {audit}\nstate_events: true"));
    plant(&files, &keyring);
    check_outputs(&files, &files, true, &|words| files.ssh(&["web1"]).args(words));

    files.ssh(&["web1", "state.apply", "all"]).spawn_on_terminal().wait().success().lacks(MARK);
    let command = "printf %s {{ pillar.vault[:9] }}; sleep 0.1; echo {{ pillar.vault[9:] }} end";
    let streamed = files.ssh(&["web1", "--stream", "cmd.run", command, "template=jinja"]).run();
    streamed.success().lacks("decrypted").stdout_has("web1: ********** end");
    files.write("srv/pillar/plain.sls", "secrets:\n  db: besideZq7_\nbroken: {{ nothing }}");
    files.ssh(&["web1", "pillar.items"]).run().lacks(MARK).stderr_has("nothing");

    assert!(files.read("root/log").contains("logged **********"));
    assert!(files.path("root/var/cache/salt/master/natron-jobs/jobs.sqlite").exists());
    assert_none_in(&files.path("root"));
}

fn masterless(files: &Sandbox) -> impl Fn(&[&str]) -> Cmd {
    let [root, states, pillar, work] = ["root", "srv/salt", "srv/pillar", "work"].map(|name| files.text_path(name));
    let roots = format!("file_roots: {{base: [{states}]}}\npillar_roots: {{base: [{pillar}]}}");
    let rest = format!("id: web1\nenable_fqdns_grains: false\ngrains: {{work: {work}}}");
    files.write("config/minion", format!("root_dir: {root}\n{roots}\n{rest}\n"));
    |words| files.natron(&["call", "--local", "-c", &files.text_path("config")]).args(words)
}

#[test]
fn without_a_master_and_with_keys_in_the_data_folder() {
    let files = Sandbox::new();
    let keyring = Keyring::at(&files, "home/.local/share/natron/gpgkeys");
    plant(&files, &keyring);
    check_outputs(&files, &files, true, &masterless(&files));
    assert_none_in(&files.path("root"));
}

#[test]
fn git_takes_no_private_key() {
    let files = Sandbox::new();
    let keyring = Keyring::new(&files);
    plant(&files, &keyring);
    let git = |words: &[&str]| files.program("git").current_dir(files.path("")).args(words).run().success().stdout;
    git(&["init", "--quiet"]);
    assert!(git(&["add", "-A", "--dry-run"]).contains("private-keys"));

    let call = masterless(&files);
    call(&["config.get", "vault"]).run().success().stdout_has("decryptedZq7_").stderr_has(".gitignore now covers it");
    call(&["test.ping"]).run().success().lacks(".gitignore");
    let generate = ["key", "--gen-keys=new", "--gen-keys-dir", &files.text_path("home")];
    files.natron(&generate).run().success();
    let server = Sshd::start();
    files.roster(server.entry("web1", &["-priv"]));
    files.trust(&server.known_hosts());
    files.ssh(&["web1", "test.ping"]).run();
    assert!(files.path("root/etc/salt/pki/master/ssh/salt-ssh.rsa").exists());

    let taken = git(&["add", "-A", "--dry-run"]);
    assert!(taken.contains("home/new.pub") && taken.contains("config/minion"), "{taken}");
    assert!(["gpgkeys", "new.pem", "salt-ssh.rsa'"].iter().all(|key| !taken.contains(key)), "{taken}");
}
