//! http(s) sources, from servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use super::{run, sandbox, value};
use crate::support::{Cmd, Ports, Sandbox, Sshd, tool, wait_until};

/// Serves until the tests end. As a proxy, it plays the far server itself. Returns its address and port.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap())));
    address
}

fn answer(mut stream: &TcpStream) {
    let head: Vec<_> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let is_known = head.iter().any(|line| line.eq_ignore_ascii_case("authorization: Basic bWU6czNjcmV0"));
    if head[0].starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        return answer(stream);
    }
    let reply = match head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap() {
        "run.sh" => "200 OK\r\nContent-Length: 8\r\n\r\necho ran",
        "private" if is_known => "302 Found\r\nLocation: run.sh\r\nContent-Length: 0\r\n\r\n",
        "private" => "401 No\r\nContent-Length: 0\r\n\r\n",
        "loop" => "301 Moved\r\nLocation: /loop\r\nContent-Length: 0\r\n\r\n",
        "short" => "200 OK\r\nContent-Length: 99\r\n\r\ncut",
        _ => "404 No\r\nContent-Length: 0\r\n\r\n",
    };
    write!(stream, "HTTP/1.1 {reply}").unwrap();
}

#[test]
fn the_thin_downloads_and_a_failure_leaves_the_old_file() {
    let (server, web) = (Sshd::start(), serve());
    let sandbox = sandbox(&server, &[]);
    let (dest, named) = (sandbox.text_path("got"), web.replace("127.0.0.1", "localhost"));
    assert_eq!(value(&sandbox, &["cp.get_url", &format!("http://me:s3cret@{named}/private"), &dest]), dest);
    assert_eq!(value(&sandbox, &["cmd.script", &format!("http://{web}/run.sh")])["stdout"], "ran");
    for (path, complaint) in [("none", "HTTP 404: Not Found"), ("loop", "more than 10 redirects"), ("short", "Error: ")]
    {
        let output = run(&sandbox, &["cp.get_url", &format!("http://me:s3cret@{web}/{path}"), &dest]).exits(20);
        output.stdout_has(complaint).stdout_has(&format!("http://<redacted>@{web}/{path}")).lacks("s3cret");
        assert_eq!(sandbox.read("got"), "echo ran");
    }
}

fn get_text(sandbox: &Sandbox, address: &str) -> Cmd {
    sandbox.natron(&["call", "--local", "-c"]).arg(sandbox.path("config")).args(["cp.get_file_str", address])
}

#[test]
fn a_proxy_is_taken_from_the_environment() {
    let (sandbox, proxy, closed) = (Sandbox::new(), serve(), Ports::reserve(1));
    sandbox.write("config/minion", "id: me");
    let get = || get_text(&sandbox, &format!("http://127.0.0.1:{}/run.sh", closed.first()));
    get().env("http_proxy", &proxy).run().success().stdout_has("echo ran");
    get().env("http_proxy", &proxy).env("no_proxy", "127.0.0.0/8").run().exits(1).stderr_has("refused");
    get().env("https_proxy", &proxy).run().exits(1).stderr_has("refused");
}

#[test]
fn a_certificate_must_be_trusted_and_name_the_server() {
    let (sandbox, ports) = (Sandbox::new(), Ports::reserve(1));
    let openssl = |words: &str| sandbox.program(tool("openssl")).current_dir(sandbox.path("")).args(words.split(' '));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    openssl(request).run().success();
    sandbox.write("page", "sealed");
    let port = ports.first();
    let _server = openssl(&format!("s_server -WWW -key key.pem -cert cert.pem -accept 127.0.0.1:{port}")).spawn();
    wait_until("the server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let get = |host: &str| get_text(&sandbox, &format!("https://{host}:{port}/page"));

    sandbox.write("config/minion", "id: me");
    get("127.0.0.1").run().exits(1).stderr_has("certificate");
    get("127.0.0.1").env("SSL_CERT_FILE", sandbox.path("cert.pem")).run().success().stdout_has("sealed");
    get("localhost").env("SSL_CERT_FILE", sandbox.path("cert.pem")).run().exits(1).stderr_has("not valid for name");
    sandbox.write("config/minion", "id: me\nverify_ssl: false");
    get("localhost").run().success().stdout_has("sealed");
}
