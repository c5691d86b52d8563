//! The functions that heed Salt's test flag change nothing in a dry run, whoever calls them.

use serde_json::{Value, json};

use crate::support::{Cmd, Salt, Sandbox, Sshd};

/// Each function with its arguments. `@` is a folder that holds only `file`.
const CALLS: [(&str, &str); 10] = [
    ("file.line", "'@/file', 'b', None, 'insert', 'start'"),
    ("file.copy", "'@/file', '@/copy'"),
    ("file.mkdir", "'@/made', None, None, '0700'"),
    ("file.makedirs", "'@/above/file'"),
    ("file.makedirs_perms", "'@/one/two'"),
    ("file.mknod_fifo", "'@/file'"),
    ("file.mknod_fifo", "'@/pipe'"),
    ("file.mknod", "'@/below/pipe', 'p'"),
    ("file.mknod_chrdev", "'@/null', 1, 3"),
    ("file.mknod_blkdev", "'@/block', 240, 0"),
];

fn prepare(sandbox: &Sandbox, more: &str) {
    let [root, files, pillar] = ["root", "srv/salt", "srv/pillar"].map(|name| sandbox.text_path(name));
    let settings = format!("root_dir: {root}\nid: web1\nenable_fqdns_grains: false\nfile_roots: {{base: [{files}]}}");
    sandbox.write("config/minion", format!("{settings}\npillar_roots: {{base: [{pillar}]}}\n{more}\n"));
    sandbox.write("work/file", "a\n");
}

fn write_sls(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(&format!("srv/salt/{name}.sls"), text.replace('@', &sandbox.text_path("work")));
}

fn each_call(line: impl Fn(usize, &str, &str) -> String) -> String {
    CALLS.iter().enumerate().map(|(number, (function, arguments))| line(number, function, arguments) + "\n").collect()
}

fn call(program: Cmd, sandbox: &Sandbox, words: &[&str]) -> Value {
    let command = program.args(["--local", "--out=json", "-c", &sandbox.text_path("config")]).args(words);
    command.run().success().json()["local"].clone()
}

#[track_caller]
fn assert_untouched(sandbox: &Sandbox, caller: &str) {
    let names: Vec<_> = std::fs::read_dir(sandbox.path("work")).unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!((names, sandbox.read("work/file")), (vec!["file".into()], "a\n".into()), "{caller}");
}

#[test]
fn nothing_changes_whoever_calls() {
    let server = Sshd::builder().start();
    let sandbox = server.sandbox(&[]);
    prepare(&sandbox, "");
    let in_jinja = each_call(|_, function, arguments| format!("{{% do salt['{function}']({arguments}) %}}"));
    let guards = |more: &str| {
        each_call(|number, function, arguments| {
            let arguments = arguments.replace("None", "null");
            format!("s{number}: {{test.nop: [{more}unless: [{{fun: {function}, args: [{arguments}]}}]]}}")
        })
    };
    write_sls(&sandbox, "template", &format!("{in_jinja}a: test.nop"));
    write_sls(&sandbox, "content", &in_jinja);
    write_sls(&sandbox, "managed", "'@/new': {file.managed: [source: 'salt://content.sls', template: jinja]}");
    write_sls(&sandbox, "guards", &guards(""));
    write_sls(&sandbox, "slot", "a: {test.nop: [name: '__slot__:salt:file.mkdir(@/slot)']}");
    write_sls(&sandbox, "nested", "{% do salt['state.single']('file.touch', '@/nested') %}\na: test.nop");
    write_sls(&sandbox, "own", &guards("test: True, "));
    let callers = ["template", "managed", "guards", "slot", "nested"];
    for caller in callers {
        call(sandbox.natron(&["call"]), &sandbox, &["state.apply", caller, "test=True"]);
        assert_untouched(&sandbox, caller);
        sandbox.ssh(&["web1", "state.apply", caller, "test=True"]).run().success();
        assert_untouched(&sandbox, &format!("{caller}, over SSH"));
    }
    call(sandbox.natron(&["call"]), &sandbox, &["state.show_sls", "template", "test=True"]);
    call(sandbox.natron(&["call"]), &sandbox, &["state.apply", "own"]);
    assert_untouched(&sandbox, "a state's own test");

    prepare(&sandbox, "test: True");
    call(sandbox.natron(&["call"]), &sandbox, &["file.mkdir", &sandbox.text_path("work/direct")]);
    call(sandbox.natron(&["call"]), &sandbox, &["state.apply", "template"]);
    assert_untouched(&sandbox, "the configuration");
}

#[test]
fn a_real_run_acts_again_after_a_dry_one_inside_it() {
    let sandbox = Sandbox::new();
    prepare(&sandbox, "test: True");
    let text =
        "{% do salt['state.single']('file.touch', '@/dry', test=True) %}{% do salt['file.mkdir']('@/template') %}
a: {test.nop: [test: True]}
b: {module.run: [file.mkdir: ['@/module']]}";
    write_sls(&sandbox, "real", text);
    call(sandbox.natron(&["call"]), &sandbox, &["state.apply", "real", "test=False"]);
    assert_eq!(["dry", "template", "module"].map(|name| sandbox.path("work").join(name).exists()), [false, true, true]);
}

#[test]
fn a_folder_is_made_only_for_a_template_that_writes_into_it() {
    let sandbox = Sandbox::new();
    prepare(&sandbox, "");
    let calls = ["mkdir']('@/used'", "mkdir']('@/use'", "write']('@/used/file', 'a'", "write']('@/user', 'a'"];
    write_sls(&sandbox, "writes", &calls.map(|call| format!("{{% do salt['file.{call}) %}}")).concat());
    call(sandbox.natron(&["call"]), &sandbox, &["state.apply", "writes", "test=True"]);
    assert_eq!(["used/file", "use"].map(|name| sandbox.path("work").join(name).exists()), [true, false]);
}

/// Salt raises an exception for a node that does not exist, after it has left it unmade.
#[test]
fn they_answer_as_in_salt() {
    let sandbox = Sandbox::new();
    prepare(&sandbox, "");
    let calls: Vec<_> =
        CALLS[..6].iter().map(|(function, arguments)| format!("salt['{function}']({arguments})")).collect();
    write_sls(&sandbox, "all", &format!("a: {{test.nop: [answers: {{{{ [{}] | json }}}}]}}", calls.join(", ")));
    let [natron, salt] = [sandbox.natron(&["call"]), Salt::reference().program("salt-call", &sandbox)]
        .map(|program| call(program, &sandbox, &["state.show_low_sls", "all", "test=True"])[0]["answers"].clone());
    assert_eq!(natron, salt);
    assert_eq!(natron[5]["result"], json!(null));
}

mod as_root {
    use crate::support::{Kind, Lab};

    #[test]
    fn holds_stay_as_they_are() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&[]);
        lab.sh(1, "echo sed hold | dpkg --set-selections");
        let calls = "[salt['pkg.hold']('tar').tar.comment, salt['pkg.unhold']('sed').sed.comment]";
        sandbox.write(
            "srv/salt/holds.sls",
            format!("a: {{test.show_notification: [text: {{{{ {calls} | join(' ') }}}}]}}"),
        );
        let output = sandbox.ssh(&["web1", "state.apply", "holds", "test=True", "--out=json"]).run().success().json();
        let comment = "Package tar is set to be held. Package sed is set not to be held.";
        assert_eq!(output["web1"]["test_|-a_|-a_|-show_notification"]["comment"], comment);
        lab.sh(1, "test \"$(apt-mark showhold)\" = sed");
    }
}
