//! `natron api`, as curl and pepper see it.

use std::io::{Read, Write};
use std::net::TcpStream;

use sha2::{Digest, Sha256};

use super::*;
use crate::support::{Ports, Sshd, pypi_package, tool, user_name, wait_until};

const CLIENTS: &str = "netapi_enable_clients: [local, local_async, local_batch, runner, runner_async, wheel, ssh]";
const RULES: &str = r"
    admin: ['.*', '@runner', '@wheel']
    web:
      - 'web*': [test.ping, {test.echo: {args: ['hello$']}}]
      - '@jobs': [list_job$]
      - '@wheel': [key.list_all]
    watcher: ['@events']
";

struct Api {
    _process: Running,
    master: Master,
    ports: Ports,
    scheme: &'static str,
}

/// `options` go into `rest_cherrypy`, and `settings` follow the `file` section of `external_auth`.
pub fn configure(master: &Master, port: u16, options: &str, settings: &str) {
    let line = |name| format!("{name}:{}\n", hex::encode(Sha256::digest(format!("{name}-word"))));
    let users = master.files.write("users", ["admin", "web", "watcher", "ruleless"].map(line).concat());
    let file = format!("  file:\n    ^filename: {}\n    ^hashtype: sha256{RULES}", users.display());
    let api = format!("rest_cherrypy: {{host: 127.0.0.1, port: {port}, {options}}}");
    master.files.write("config/master.d/api.conf", format!("{api}\nexternal_auth:\n{file}{settings}\n"));
}

impl Api {
    fn start(options: &str, settings: &str) -> Self {
        Self::start_with(Master::builder(Master::V3008).stopped(), options, settings)
    }

    fn start_with(mut master: Master, options: &str, settings: &str) -> Self {
        let (ports, is_plain) = (Ports::reserve(1), options.contains("disable_ssl"));
        let (certificate, key) = (master.files.text_path("api.crt"), master.files.text_path("api.key"));
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1";
        Cmd::new(tool("openssl"))
            .args(request.split(' '))
            .args(["-out", &certificate, "-keyout", &key])
            .run()
            .success();
        configure(&master, ports.first(), &format!("ssl_crt: {certificate}, ssl_key: {key}, {options}"), settings);
        master.start_natron();
        let process = master.natron("api", &["--log-level=info"]).spawn();
        process.wait_for_stderr("The API listens");
        Self { _process: process, master, ports, scheme: if is_plain { "http" } else { "https" } }
    }

    fn url(&self, path: &str) -> String {
        format!("{}://127.0.0.1:{}{path}", self.scheme, self.ports.first())
    }

    fn curl(&self, path: &str, args: &[&str]) -> Cmd {
        let trust = ["-sS", "--noproxy", "*", "--cacert", &self.master.files.text_path("api.crt")];
        Cmd::new(tool("curl")).args(trust).arg(self.url(path)).args(args)
    }

    /// A null body makes it a GET.
    #[track_caller]
    fn send(&self, token: &str, path: &str, body: Value) -> (u16, Value) {
        let mut curl = self.curl(path, &["-H", &format!("X-Auth-Token: {token}"), "-w", "\n%{http_code}"]);
        if !body.is_null() {
            curl = curl.args(["-H", "Content-Type: application/json", "--data-binary", "@-"]).stdin(body.to_string());
        }
        let output = curl.run().success().stdout;
        let (answer, status) = output.rsplit_once('\n').unwrap();
        (status.parse().unwrap(), serde_json::from_str(answer).unwrap_or(answer.into()))
    }

    #[track_caller]
    fn call(&self, token: &str, command: Value) -> Value {
        let (status, answer) = self.send(token, "/", command);
        assert_eq!(status, 200, "{answer}");
        answer["return"][0].clone()
    }

    fn try_login(&self, eauth: &str, name: &str, password: &str) -> (u16, Value) {
        self.send("", "/login", json!({"eauth": eauth, "username": name, "password": password}))
    }

    #[track_caller]
    fn token(&self, name: &str) -> String {
        self.try_login("file", name, &format!("{name}-word")).1["return"][0]["token"].as_str().unwrap().into()
    }

    fn minions(&self, ids: &[&str]) -> Vec<Minion> {
        let minions: Vec<_> = ids.iter().map(|id| Minion::start(id, NATRON, &self.master, "")).collect();
        wait_for_answers(&self.master, ids, &minions);
        minions
    }
}

fn local(target: &str, function: &str, arguments: Value) -> Value {
    json!({"client": "local", "tgt": target, "fun": function, "arg": arguments, "timeout": 30})
}

#[test]
fn jobs_run_within_a_users_rules_and_under_that_name() {
    let master = Master::builder(Master::V3008).stopped();
    let log = master.files.text_path("audit.log");
    let settings =
        format!("{CLIENTS}\nauto_accept: true\naudit_log: {log}\npublisher_acl_blacklist: {{modules: [cmd.*]}}");
    let api = Api::start_with(master, "", &settings);
    let (_minions, admin, web) = (api.minions(&["web1", "db1"]), api.token("admin"), api.token("web"));

    assert_eq!(api.call(&web, local("web*", "test.echo", json!(["hello"]))), json!({"web1": "hello"}));
    for (token, refused) in [
        (&web, local("*", "test.ping", json!([]))),
        (&web, local("web1", "test.echo", json!(["other"]))),
        (&web, local("web1", "grains.items", json!([]))),
        // CVE-2022-22941: an empty target passed every rule.
        (&web, local("nobody", "grains.items", json!([]))),
        (&web, json!({"client": "local_batch", "tgt": "*", "fun": "test.ping"})),
        (&web, json!({"client": "runner", "fun": "jobs.list_jobs"})),
        (&web, json!({"client": "runner", "fun": "salt.cmd", "arg": ["test.ping"]})),
        (&web, json!({"client": "wheel", "fun": "key.delete", "match": "*"})),
        (&web, json!({"client": "ssh", "tgt": "web1", "fun": "test.ping"})),
        (&admin, local("web1", "cmd.run", json!(["true"]))),
        (&admin, json!({"client": "ssh", "tgt": "web1", "fun": "cmd.run", "arg": "true"})),
    ] {
        let (status, answer) = api.send(token, "/", refused.clone());
        assert_eq!(status, 401, "{refused}: {answer}");
    }
    let (status, half) = api.send(&web, "/", json!(["web1", "db1"].map(|id| local(id, "test.ping", json!([])))));
    assert_eq!((status, &half["completed"]), (401, &json!([{"web1": true}])));

    let (status, started) = api.send(&web, "/minions", json!({"tgt": "web1", "fun": "test.ping"}));
    let link = started["_links"]["jobs"][0]["href"].as_str().unwrap();
    assert_eq!((status, &started["return"][0]["minions"]), (202, &json!(["web1"])));
    wait_until("the job has returned", || api.send(&web, link, Value::Null).1["return"] == json!([{"web1": true}]));
    assert_eq!(api.send(&web, link, Value::Null).1["info"][0]["User"], "web");
    let audit = api.master.files.read("audit.log").replace(' ', "");
    assert!(audit.contains(r#""user":"web""#) && audit.contains(r#""eauth":"file""#), "{audit}");

    let batch = json!({"client": "local_batch", "tgt": "*", "fun": "test.ping", "batch": 1, "timeout": 30});
    assert_eq!(api.send(&admin, "/", batch).1["return"], json!([{"db1": true}, {"web1": true}]));
    assert_eq!(api.send(&admin, "/minions/db1", Value::Null).1["return"][0]["db1"]["id"], "db1");
    assert!(api.send(&admin, "/jobs", Value::Null).1["return"][0].as_object().unwrap().len() > 3);

    // As salt-api's manual has it: cookies, a form, and YAML.
    let jar = api.master.files.text_path("cookies");
    api.curl("/login", &["-c", &jar, "-d", "username=admin", "-d", "password=admin-word", "-d", "eauth=file"]).run();
    let form =
        ["-b", &jar, "-H", "Accept: application/x-yaml", "-d", "client=local&tgt=db1&fun=test.echo&arg=a+b&timeout=30"];
    api.curl("/", &form).run().stdout_is("return:\n- db1: a b\n");
    api.curl("/", &form).args(["-H", "Origin: https://elsewhere.example"]).run().stdout_has("status: 401");
    let yaml =
        "- {client: local, tgt: db1, fun: test.ping, timeout: 30, eauth: file, username: admin, password: admin-word}";
    let ran = api.curl("/run", &["-H", "Content-Type: application/x-yaml", "-d", yaml]).run().json();
    assert_eq!(ran, json!({"return": [{"db1": true}]}));
}

/// They are read from the installed Salt. Only a back end for PAM, tokens, jids and the length of a sleep are filled in.
#[test]
fn the_curl_lines_of_salts_manual_work() {
    let (master, sshd) = (Master::builder(Master::V3008).stopped(), Sshd::start());
    master.files.trust(&sshd.known_hosts());
    master.files.roster(sshd.entry("web1", &[]));
    let users = ["saltdev:saltdev", "saltuser:saltuser", "kickstart:kickstart", "myapiuser:1234+"];
    let rules = users.map(|user| format!("    {}: ['.*', '@runner', '@wheel']\n", user.split(':').next().unwrap()));
    let api = Api::start_with(
        master,
        "disable_ssl: true",
        &format!("{0}  auto:\n{0}{CLIENTS}\nauto_accept: true", rules.concat()),
    );
    for (name, password) in users.map(|user| user.split_once(':').unwrap()) {
        api.master.files.append("users", format!("{name}:{}\n", hex::encode(Sha256::digest(password))));
    }
    let (_minions, token) = (api.minions(&["ms-3"]), api.token("admin"));
    let jid = api.send(&token, "/minions", json!({"tgt": "*", "fun": "test.ping"})).1["return"][0]["jid"].clone();
    let options = format!(
        "fail-with-body\nnoproxy = *\nconnect-to = \"::127.0.0.1:{}\"\ncookie = session_id={token}",
        api.ports.first()
    );
    api.master.files.write("curl/.curlrc", options);

    let extract = r#"
import ast, importlib.util, json, pathlib, re, sys
file = pathlib.Path(importlib.util.find_spec("salt").origin).parent / "netapi/rest_cherrypy/app.py"
nodes = [it for it in ast.walk(ast.parse(file.read_text())) if isinstance(it, (ast.Module, ast.ClassDef, ast.FunctionDef))]
text = "\n\n".join(ast.get_docstring(it) or "" for it in nodes)
for old, new in [
    (r"(eauth\W+)pam", r"\1file"), ("697adb[0-9a-f]+|<salt eauth token here>", sys.argv[1]), (r"20\d{18}", sys.argv[2]),
    (r": 30\}", ": 0}"), ("https:", "http:"), ("/tmp/|~/", ""),
]:
    text = re.sub(old, new, text)
print(json.dumps(re.findall(r"(?ms)^ *(?:[%$#] )?(curl .*?)(?=\n\s*\n|\n *HTTP/|\Z)", text)))"#;
    let python = Cmd::new(Salt::reference().path("python")).args(["-c", extract, &token, jid.as_str().unwrap()]);
    let mut lines: Vec<String> = serde_json::from_value(python.run().success().json()).unwrap();
    // The streams have a test of their own, one line unpacks into /etc, and the JSON for salt-cloud is not valid.
    lines.retain(|line| !["curl -N", "| tar", "cloud.create"].iter().any(|it| line.contains(it)));
    assert!(lines.len() >= 24, "{lines:?}");
    for line in lines {
        let shell = api.master.files.program("sh").args(["-c", &line]).current_dir(api.master.files.path("curl"));
        shell
            .env("CURL_HOME", api.master.files.path("curl"))
            .run()
            .success()
            .lacks("is not available")
            .lacks("-3\": false")
            .lacks("-3: false");
    }
}

#[test]
fn commands_log_in_with_auth() {
    let mut master = Master::builder(Master::V3008).setting("auto_accept: true").stopped();
    configure(&master, 1, "", "");
    master.start_natron();
    let minions = [Minion::start("web1", NATRON, &master, "")];
    wait_for_answers(&master, &["web1"], &minions);
    let login = |command, answers: &str| master.natron(command, &["-a", "file", "--out=json"]).stdin(answers);
    let as_web = |command, words: &[&str]| login(command, "web\nweb-word\n").args(words).run();

    assert_eq!(as_web("exec", &["-b1", "--static", "web1", "test.ping"]).success().json(), json!({"web1": true}));
    as_web("exec", &["web1", "test.echo", "other"]).exits(1).stderr_has("the user web may not run test.echo");
    as_web("run", &["manage.up"]).exits(1).stderr_has("the user web may not call the runner function manage.up");
    assert_eq!(run(&master, &["jobs.list_jobs_filter", "1"])[0]["User"], "web");

    master.files.write(
        "srv/salt/o.sls",
        "a: {salt.function: [name: test.echo, tgt: web1, arg: [hi]]}\nb: test.fail_without_changes",
    );
    let as_admin = |words: &[&str]| login("run", "admin-word\n").args(["--username", "admin"]).args(words);
    as_admin(&["state.orch", "o"]).run().exits(1).stdout_has(r#""web1": "hi""#);
    let mut listening = as_admin(&["state.event", "said", "count=1"]).spawn();
    wait_until("the event is heard", || run(&master, &["event.send", "said"]) == true && listening.has_ended());
    listening.wait().success().stdout_has("said\t");

    assert_eq!(fs::read_dir(master.files.path(Master::CACHE).join("api_tokens")).unwrap().count(), 0);

    for reason in [["Authentication failed"; 10].as_slice(), &["Too many failed logins"]].concat() {
        login("exec", "admin\nweb-word\n").args(["web1", "test.ping"]).run().exits(1).stderr_has(reason);
    }
}

#[test]
fn pepper_works_unchanged() {
    let api = Api::start("disable_ssl: true", &format!("{CLIENTS}\nauto_accept: true"));
    let (_minions, package) = (api.minions(&["web1"]), pypi_package("salt-pepper==0.7.6"));
    let pepper = |args: &[&str]| {
        let login = ["-u", &api.url("/"), "-a", "file", "--username=admin", "--password=admin-word"];
        let program = api.master.files.program(package.join("../../../bin/pepper"));
        program.env("no_proxy", "*").args(login).args(args).run().success()
    };
    assert_eq!(pepper(&["web1", "test.echo", "hi"]).json()["return"][0]["web1"]["ret"], "hi");
    assert_eq!(pepper(&["--client=runner", "manage.up"]).json()["return"][0]["data"]["return"], json!(["web1"]));
    pepper(&["--client=wheel", "key.list_all"]).stdout_has("web1");
    pepper(&["--client=local_batch", "--batch=1", "web1", "test.ping"]).stdout_has("web1");
}

#[test]
fn nothing_runs_without_a_login_or_an_enabled_client() {
    let api =
        Api::start("max_request_body_size: 2000, max_failed_logins: 6", "netapi_enable_clients: [wheel, wheel_async]");
    let admin = api.token("admin");
    // CVE-2017-5192, CVE-2020-25592 and CVE-2021-25281: these clients did not check the credentials.
    for client in ["local_batch", "ssh", "wheel_async"] {
        let command =
            json!({"client": client, "fun": "key.gen_accept", "id_": "intruder", "token": "ab", "eauth": "x"});
        assert_eq!([api.send("", "/run", command.clone()).0, api.send("ab", "/", command).0], [401, 401]);
    }
    // CVE-2018-15751 and CVE-2018-15750: a token that is empty, or a path.
    for token in [json!(""), Value::Null] {
        assert_eq!(api.send("", "/run", json!({"client": "wheel", "fun": "key.list_all", "token": token})).0, 401);
    }
    for path in ["/minions", "/jobs", "/jobs/1", "/keys", "/events", "/ws", "/metrics"] {
        assert_eq!(api.send("../../users", path, Value::Null).0, 401, "{path}");
    }
    assert_eq!(api.send("", "/hook/a", json!({})).0, 401);
    assert_eq!(api.send(&admin, "/", local("*", "test.ping", json!([]))).0, 400);
    // CVE-2021-25282 wrote a file through this function, and CVE-2021-25283 had it rendered.
    let write = json!({"client": "wheel", "fun": "pillar_roots.write", "data": "x", "path": "../x"});
    assert_eq!(api.send(&admin, "/", write).0, 400);
    assert_ne!(api.send(&admin, "/keys", json!({"mid": "../outside"})).0, 200);
    assert_eq!(api.send(&admin, "/", json!({"padding": "x".repeat(2000)})).0, 413);
    let chunked = ["-H", "Transfer-Encoding: chunked", "-d", &"x".repeat(3000)];
    assert_eq!(api.curl("/login", &chunked).run().json()["status"], 413);

    let archive = api.master.files.text_path("keys.tar");
    api.curl("/keys", &["-o", &archive, "-d", "mid=new1&eauth=file&username=admin&password=admin-word"])
        .run()
        .success();
    Cmd::new(tool("tar")).args(["tf", &archive]).run().stdout_is("minion.pub\nminion.pem\n");
    assert_eq!(api.send(&admin, "/keys", json!({"mid": "new1"})).0, 409);
    assert_eq!(api.send(&admin, "/keys", Value::Null).1["return"]["minions"], json!(["new1"]));
    assert!(api.send(&admin, "/keys/new1", Value::Null).1["return"]["minions"]["new1"].is_string());
    let metrics = api.send(&admin, "/metrics", Value::Null).1;
    assert!(metrics.as_str().unwrap().contains("natron_keys{state=\"accepted\"} 1\n"), "{metrics}");
    api.curl("/", &["--tls-max", "1.2"]).run().success().stdout_has("Welcome");

    let web = api.token("web");
    assert_eq!([api.send(&web, "/logout", json!({})).0, api.send(&web, "/keys", Value::Null).0], [200, 401]);
    let stored = api.master.files.read("users");
    let hash = stored.lines().next().unwrap().strip_prefix("admin:").unwrap();
    for (eauth, name, password) in [
        ("file", "admin", ""),
        ("file", "admin", hash),
        ("file", "admin", "web-word"),
        ("file", "ruleless", "ruleless-word"),
        ("auto", "admin", "admin-word"),
        // CVE-2024-38825: this one took a public certificate for proof.
        ("pki", "admin", "admin-word"),
    ] {
        assert_eq!(api.try_login(eauth, name, password).0, 401, "{eauth} {name}");
    }
    assert_eq!(api.try_login("file", "admin", "admin-word").0, 429);
    assert_eq!(api.send(&admin, "/keys", Value::Null).0, 200);
    api.master.files.write("users", "");
    assert_eq!(api.send(&admin, "/keys", Value::Null).0, 401);
}

#[test]
fn signed_hooks_and_runners_are_heard_until_the_listener_logs_out() {
    let mut api = Api::start("disable_ssl: true, webhook_secret: shared", CLIENTS);
    let (watcher, admin) = (api.token("watcher"), api.token("admin"));
    assert_eq!(api.send(&api.token("web"), "/events", Value::Null).0, 401);
    let events = api.curl("/events", &["-N", "-H", &format!("X-Auth-Token: {watcher}")]).spawn();
    events.wait_for_stdout("retry: 400");
    let mut socket = TcpStream::connect(("127.0.0.1", api.ports.first())).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let upgrade = "Host: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==";
    write!(socket, "GET /ws/{watcher} HTTP/1.1\r\n{upgrade}\r\n\r\n").unwrap();
    let read_until = |mut socket: &TcpStream, end: &[u8]| {
        let (mut seen, mut byte) = (Vec::new(), [0]);
        while !seen.ends_with(end) {
            socket.read_exact(&mut byte).unwrap();
            seen.push(byte[0]);
        }
        String::from_utf8_lossy(&seen).into_owned()
    };
    assert!(read_until(&socket, b"\r\n\r\n").contains("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="));
    socket.write_all(b"\x89\x81\x01\x01\x01\x01\x60").unwrap();
    read_until(&socket, b"\x8a\x01a");

    let digest =
        Cmd::new(tool("openssl")).args(["dgst", "-r", "-sha256", "-hmac", "shared"]).stdin("ref=main").run().stdout;
    let signature = format!("X-Hub-Signature-256: sha256={}", &digest[..64]);
    let hook = |api: &Api, path, body| {
        api.curl(path, &["--path-as-is", "-H", &signature, "-H", "X-Auth-Token: private", "-d", body]).run().json()
    };
    assert_eq!(hook(&api, "/hook/forged", "ref=other")["status"], 401);
    assert_eq!(api.send(&admin, "/hook/forged", json!({})).0, 401);
    for path in ["/hook/../../auth", "/hook/%2e%2e%2fauth", "/hook/a%0A%0Ab"] {
        assert_eq!(hook(&api, path, "ref=main")["status"], 400, "{path}");
    }
    assert_eq!(hook(&api, "/hook/git/push", "ref=main"), json!({"success": true}));
    events.wait_for_stdout("tag: salt/netapi/hook/git/push\ndata: {");
    read_until(&socket, br#""post": {"ref": "main"}"#);

    let orchestration = json!({"client": "runner_async", "fun": "state.orchestrate_single", "arg": ["test.nop", "a"]});
    events.wait_for_stdout(&format!("tag: {}/ret\n", api.call(&admin, orchestration)["tag"].as_str().unwrap()));
    api.send(&watcher, "/logout", json!({}));
    events.wait().success().lacks("private").lacks("forged").stdout_has(r#""user": "admin""#);
    read_until(&socket, b"\x88\x00");

    api.master.stop();
    assert_eq!(hook(&api, "/hook/git/push", "ref=main")["status"], 503);
    assert_eq!(api.send(&admin, "/", local("*", "test.ping", json!([]))).0, 503);
}

#[test]
fn the_ssh_client_reaches_only_the_rosters_hosts() {
    let (master, sshd) = (Master::builder(Master::V3008).stopped(), Sshd::start());
    master.files.trust(&sshd.known_hosts());
    master.files.roster(sshd.entry("web1", &[]));
    let settings = format!("{CLIENTS}\nssh_port: {}\naudit_log: {}", sshd.port(), master.files.text_path("audit.log"));
    let api = Api::start_with(master, "", &settings);
    let admin = api.token("admin");
    let echo =
        |target: &str, kind| json!({"client": "ssh", "tgt": target, "tgt_type": kind, "fun": "test.echo", "arg": "hi"});
    for target in ["127.0.0.1", &format!("{}@web1", user_name())] {
        for kind in ["glob", "list", "pcre", "compound"] {
            let (status, answer) = api.send(&admin, "/", echo(target, kind));
            assert!(status == 400 || answer == json!({"return": [{}]}), "{target} {kind}: {answer}");
        }
    }
    assert_eq!(sshd.logins(), 0);
    for target in ["web1", "w*"] {
        assert_eq!(api.call(&admin, echo(target, "glob"))["web1"]["return"], "hi");
    }
    assert!(api.master.files.read("audit.log").replace(' ', "").contains(r#""requested_by":"admin""#));
}

#[test]
#[cfg(all(target_os = "linux", not(target_feature = "crt-static")))]
fn pam_checks_the_password_and_the_account() {
    let (master, user) = (Master::builder(Master::V3008).stopped(), user_name());
    let group = Cmd::new(tool("id")).arg("-gn").run().stdout;
    let check = master.files.write("check", r#"[ "$(/usr/bin/tr -d '\0')" = pam-word ]"#);
    let service = |files: &Sandbox, account| {
        let auth = format!("auth required pam_exec.so expose_authtok /bin/sh {}", check.display());
        files.write("pam/api", format!("{auth}\naccount required {account}\n"))
    };
    service(&master.files, "pam_permit.so");
    let settings = format!(
        "  pam: {{'{}%': [test.ping], '*': [test.echo]}}\n  sharedsecret: {{'*': [test.echo]}}\nsharedsecret: common\n\
         auth.pam.service: api\nauth.pam.confdir: {}",
        group.trim(),
        master.files.text_path("pam")
    );
    let api = Api::start_with(master, "", &settings);
    assert_eq!(api.try_login("pam", &user, "pam-word").1["return"][0]["perms"], json!(["test.ping"]));
    assert_eq!(api.try_login("pam", &user, "other").0, 401);
    // CVE-2016-3176: the client could choose the service.
    api.master.files.write("pam/open", "auth required pam_permit.so\naccount required pam_permit.so\n");
    assert_eq!(
        api.send("", "/login", json!({"eauth": "pam", "username": user, "password": "x", "service": "open"})).0,
        401
    );
    // CVE-2022-22967: a locked account could still log in.
    service(&api.master.files, "pam_deny.so");
    assert_eq!(api.try_login("pam", &user, "pam-word").0, 401);
    assert_eq!(["common", "other"].map(|word| api.try_login("sharedsecret", "anyone", word).0), [200, 401]);
}

#[test]
fn what_is_not_supported_stops_the_start() {
    let (master, ports) = (Master::builder(Master::V3008).stopped(), Ports::reserve(1));
    for (options, settings, named) in [
        ("", "", "`ssl_crt`"),
        ("disable_ssl: true, api_acl: {}", "", "`api_acl` is not supported"),
        ("disable_ssl: true, webhook_secret: ''", "", "`webhook_secret` is empty"),
        ("disable_ssl: true", "  ldap: {a: [.*]}", "`ldap` is not supported"),
        ("disable_ssl: true", "    ^filetype: htpasswd", "`^filetype` is not supported"),
        ("disable_ssl: true", "    bad: ['(']", "regular expression"),
        ("disable_ssl: true", "netapi_enable_clients: [local_subset]", "local_subset"),
        ("disable_ssl: true", "eauth_acl_module: x", "`eauth_acl_module` is not supported"),
    ] {
        configure(&master, ports.first(), options, settings);
        master.natron("api", &[]).run().exits(1).stderr_has(named);
    }
}
