//! `--report`, in Chromium, and `--out=junit`, in Python's XML parser.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Browser, Ports, Sandbox, Sshd, tool};

const MARKUP: &str = "</script><img src=x onerror=document.title=1><!--]]>&amp;\"'";
const STATES: &str = r#"
config: {file.managed: [name: '@DIR@/config', contents: {{ pillar.markup | json }}]}
secret: {file.managed: [name: '@DIR@/secret', contents: new-s3cr3t, show_changes: False]}
quiet: {cmd.run: [name: echo s3cr3t, no_log: True]}
slow: {test.nop: [onlyif: sleep 1]}
check: {test.configurable_test_state: [changes: False, allow_test_mode_failure: True,
  result: {{ grains.id != 'web2' }}, comment: "a\x01\uffffb"]}
idle: {cmd.run: [name: echo s3cr3t, no_log: True, onchanges: [slow]]}
{% for i in range(1, 95) %}
step{{ i }}: test.nop
{% endfor %}



{% if grains.id == 'broken' %}{{ no_such_name }}{% endif %}
"#;

/// Two hosts that run the states, one that cannot compile them, and one that is down.
fn fleet(server: &Sshd, closed: &Ports) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    let up = ["web1", "web2", "broken"].map(|id| server.entry(id, &["minion_opts: {enable_fqdns_grains: false}"]));
    sandbox.roster(up.concat() + &server.entry("down", &[&format!("port: {}", closed.first())]));
    sandbox.write("srv/salt/site.sls", STATES.replace("@DIR@", &sandbox.text_path("home")));
    sandbox.write("srv/pillar/top.sls", "base: {'*': [site]}");
    sandbox.write("srv/pillar/site.sls", format!("#!yaml\nmarkup: {}", json!(MARKUP)));
    sandbox.write("home/config", "old\n");
    sandbox.write("home/secret", "old-s3cr3t\n");
    sandbox
}

/// The same page with its web1 a thousand times more.
fn enlarged(page: &str) -> String {
    let mut row: Value =
        serde_json::from_str(page.lines().find(|it| it.starts_with(r#"{"id": "web1""#)).unwrap()).unwrap();
    (row["columns"], row["details"]) = (json!([]), json!([]));
    let copies = (1..=1000).map(|number| format!("{row}\n").replace("web1", &format!("copy{number}")));
    page.replacen("</script>", &(copies.collect::<String>() + "</script>"), 1)
}

/// Each case as its suite, name, mark, the mark's type, and text; then the totals.
fn parse_junit(sandbox: &Sandbox, xml: &str) -> (Vec<[String; 5]>, Value) {
    let script = "import json, sys, xml.etree.ElementTree as tree
root = tree.parse(sys.stdin.buffer).getroot()
row = lambda s, c: [s.get('name'), c.get('name'), c[0].tag, c[0].get('type', ''), c[0].text or '']
print(json.dumps([[row(s, c) for s in root for c in s], root.attrib]))";
    let parsed = sandbox.program(tool("python3")).args(["-c", script]).stdin(xml).run().success();
    serde_json::from_value(parsed.json()).unwrap()
}

#[test]
fn a_state_run_is_reported_to_people_and_to_pipelines() {
    let (server, closed) = (Sshd::start(), Ports::reserve(1));
    let sandbox = fleet(&server, &closed);
    let job = ["*", "state.apply", "site", "test=True", "concurrent=True", "pillar={a: s3cr3t}"];
    let output = sandbox.ssh(&job).args(["--report", "run.html", "--out=junit", "-v"]).run().exits(20).lacks("s3cr3t");

    let (cases, totals) = parse_junit(&sandbox, &output.stdout);
    assert_eq!([&totals["tests"], &totals["failures"], &totals["errors"]], ["202", "8", "1"]);
    let case = |host: &str, name: &str| cases.iter().find(|it| it[0] == host && it[1].contains(name)).unwrap();
    assert_eq!(case("down", "job")[2..4], ["error", "unreachable"]);
    assert_eq!(case("web2", "check")[2..], ["failure", "failed", "a\\x01\u{fffd}b"]);
    assert!(case("web1", "managed config")[3] == "drifted" && case("web1", "managed config")[4].contains(MARKUP));
    assert!(case("broken", "job")[4].contains("no_such_name"));

    let page = sandbox.read("home/run.html");
    assert!(!page.contains("s3cr3t") && !page.contains("<img"));
    assert_eq!(fs::metadata(sandbox.path("home/run.html")).unwrap().permissions().mode() & 0o777, 0o600);
    let mut browser = Browser::start();
    browser.open(&sandbox.path("home/run.html"));
    assert_eq!(browser.texts("#totals b"), ["193", "6", "0", "1", "0", "2"]);
    assert_eq!(browser.texts(".id"), ["broken", "down", "web2", "web1"]);
    let bars = browser.texts(".bar");
    assert!(bars[0].contains("Rendering SLS") && bars[1].starts_with("unreachable: "), "{bars:?}");
    assert!(browser.texts("#slowest .entry span").contains(&"slow".into()));
    browser.click("[title='web1, config: drifted']");
    assert_eq!([browser.texts(".removed"), browser.texts(".added")], [["-old".to_owned()], [format!("+{MARKUP}")]]);
    browser.press("ArrowRight");
    assert_eq!(browser.texts("#detail pre"), ["<show_changes=False>"]);
    browser.click("#hide-right");
    assert_eq!(browser.texts(".label"), ["config", "secret", "quiet", "check"]);
    browser.click("#totals .failed");
    assert_eq!([browser.texts(".id"), browser.texts(".cell")], [["web2"], ["✕"]]);

    browser.open(&sandbox.write("home/large.html", enlarged(&page)));
    assert_eq!(browser.texts("#shown"), ["1,004 hosts, 100 states"]);
    assert!(browser.texts("body *").len() < 3000, "only what is in view has elements");
    browser.eval("document.getElementById('grid').scrollTo(1e6, 1e6)");
    browser.wait_for("!!document.querySelector(\"[title='web1, step94: right']\")");
    browser.fill("#host-filter", "copy77");
    browser.fill("#state-filter", "file.managed");
    assert_eq!(browser.texts("#shown"), ["11 of 1,004 hosts, 2 of 100 states"]);

    let command = format!("printf '\\033[31m\\0\\377%s' {}", shlex::try_quote(MARKUP).unwrap());
    let output = sandbox.ssh(&["web1", "cmd.run", &command, "--report", "plain.html", "--out=junit"]).run().success();
    let printed = format!("\\x1b[31m\\x00\u{fffd}{MARKUP}");
    assert_eq!(parse_junit(&sandbox, &output.stdout).0, [["web1", "job", "system-out", "", &printed]]);
    browser.open(&sandbox.path("home/plain.html"));
    browser.click(".bar");
    assert_eq!(browser.texts("#detail pre"), [printed]);
    assert_eq!(browser.complaints, Vec::<Value>::new());
    let attempt = "fetch('data:,').then(() => 'loaded', () => 'refused')";
    assert_eq!(browser.eval(attempt), "refused");
}

#[test]
fn a_page_that_cannot_be_written_fails_before_the_job() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    for path in ["missing/run.html", ".", "new/", "/dev/null"] {
        sandbox.ssh(&["web1", "test.ping", "--report", path]).run().exits(1).stderr_has("cannot write the report");
    }
    assert_eq!(server.logins(), 0);
}

#[test]
fn a_local_call_has_both_reports_even_if_it_fails() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.natron(&["call", "--local", "test.exception", "<no>", "--out=junit", "--report=a.html"]).run().exits(1);
    assert_eq!(parse_junit(&sandbox, &output.stdout).0[0][..4], ["local", "job", "error", "execution"]);
    assert!(sandbox.read("home/a.html").contains(r#""error": "execution""#));
}

#[test]
fn drift_counts_whatever_result_salt_gives_it() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("home/stamp", "").display().to_string();
    let call = |words: &[&str]| sandbox.natron(&["call", "--local"]).args(words).args(["test=True", "concurrent=True"]);
    let low = "{state: test, fun: succeed_with_changes, name: x}";
    for words in [&["state.single", "file.touch", &file][..], &["state.low", low]] {
        let output = call(words).arg("--out=junit").run();
        assert_eq!(parse_junit(&sandbox, &output.stdout).0[0][2..4], ["failure", "drifted"]);
        call(words).arg("--out=json").run().stdout_has("__id__").lacks("__drifted__");
    }
}
