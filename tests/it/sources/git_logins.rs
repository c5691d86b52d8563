//! git remotes that ask who is there.

use std::net::TcpStream;

use serde_json::json;

use super::{call, configure, repository, value};
use crate::support::{Ports, Sandbox, Sshd, user_name, wait_until};

/// Serves the working folder under TLS to `me`, whose password is `p@ss w'rd`.
const HTTPS_SERVER: &str = r#"
import base64, http.server, ssl, sys
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss w'rd").decode():
            return super().do_GET()
        self.send_response(401); self.send_header("WWW-Authenticate", "Basic"); self.end_headers()
server, context = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"#;

#[test]
fn a_key_with_a_passphrase_logs_in() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let key = sandbox.key("deploy key", &["-N", "open sesame"]);
    server.authorize(&key);
    repository(&sandbox, "states", "save a.sls ''");
    let url = format!("ssh://{}@127.0.0.1:{}{}", user_name(), server.port(), sandbox.text_path("states"));
    let with = |passphrase: &str| {
        let remote = format!("{url}: [privkey: {}, passphrase: {passphrase}]", key.path.display());
        configure(&sandbox, &format!("fileserver_backend: [git]\ngitfs_remotes:\n- {remote}"));
    };
    with("wrong words");
    call(&sandbox, &["cp.list_master"]).exits(1).stderr_has("Permission denied").lacks("wrong words");
    with("open sesame");
    assert_eq!(value(&sandbox, &["cp.list_master"]), json!(["a.sls"]));
    sandbox.write("home/.ssh/known_hosts", "");
    call(&sandbox, &["cp.list_master"]).exits(1).stderr_has("Host key verification failed");
}

#[test]
fn a_password_logs_in_under_tls_and_is_never_shown() {
    let (sandbox, ports) = (Sandbox::new(), Ports::reserve(1));
    repository(&sandbox, "home/states", "save a.sls ''; git update-server-info");
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test";
    sandbox.program("openssl").args(request.split(' ')).run().success();
    let _server = sandbox.program("python3").args(["-c", HTTPS_SERVER, &ports.first().to_string()]).spawn();
    wait_until("the server", || TcpStream::connect(("127.0.0.1", ports.first())).is_ok());
    let place = format!("127.0.0.1:{}/states/.git", ports.first());
    let list = |remote: String| {
        configure(&sandbox, &format!("fileserver_backend: [git]\ngitfs_remotes:\n- {remote}"));
        call(&sandbox, &["-l", "debug", "cp.list_master"]).lacks("w'rd").lacks("w%27rd")
    };
    let login = "user: me, password: \"p@ss w'rd\"";
    list(format!("https://{place}: [{login}]")).exits(1).stderr_has("certificate");
    list(format!("http://{place}: [{login}]")).exits(1).stderr_has("without TLS");
    list(format!("https://{place}: [ssl_verify: false]")).exits(1).stderr_has("cannot be fetched");
    list(format!("https://{place}: [{login}, ssl_verify: false]")).success().stdout_has("a.sls");
    list(format!("https://me:p%40ss%20w%27rd@{place}: [ssl_verify: false]")).success().stdout_has("a.sls");
    sandbox.program("grep").args(["-r", "-e", "w'rd", "-e", "w%27rd"]).arg(sandbox.path("root")).run().exits(1);
}
