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
    let echoed = format!("200 OK\r\n\r\n{}", head.join("\n"));
    let reply = match head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap() {
        // As a stock Squid answers for any port but 443.
        _ if head[0].starts_with("CONNECT") => "403 No\r\nContent-Length: 0\r\n\r\n",
        "echo" => &echoed,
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

fn call(sandbox: &Sandbox, words: &[&str]) -> Cmd {
    sandbox.natron(&["call", "--local", "-c"]).arg(sandbox.path("config")).args(words)
}

fn get_text(sandbox: &Sandbox, address: &str) -> Cmd {
    call(sandbox, &["cp.get_file_str", address])
}

#[test]
fn a_proxy_is_taken_from_the_environment() {
    let (sandbox, proxy, closed) = (Sandbox::new(), serve(), Ports::reserve(1));
    sandbox.write("config/minion", "id: me");
    let get = || get_text(&sandbox, &format!("http://127.0.0.1:{}/run.sh", closed.first()));
    get().env("http_proxy", &proxy).run().success().stdout_has("echo ran");
    get().env("http_proxy", &proxy).env("no_proxy", "127.0.0.0/8").run().exits(1).stderr_has("refused");
    get().env("https_proxy", &proxy).run().exits(1).stderr_has("refused");
    let far = format!("127.0.0.1:{}", closed.first());
    let seen = get_text(&sandbox, &format!("http://{far}/echo")).env("http_proxy", format!("me:s3cret@{proxy}")).run();
    let seen = seen.success().stdout_has(&format!("GET http://{far}/echo HTTP")).stdout_has(&format!("host: {far}"));
    seen.stdout_has("proxy-authorization: Basic bWU6czNjcmV0");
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
    let (copy, source) = (sandbox.text_path("copy"), format!("source=https://127.0.0.1:{port}/page"));
    let managed = ["state.single", "file.managed", &copy, &source, "skip_verify=True"];
    call(&sandbox, &managed).run().exits(1).stdout_has("CERTIFICATE_VERIFY_FAILED");
    call(&sandbox, &managed).arg("verify_ssl=False").run().success();
    assert_eq!(sandbox.read("copy"), "sealed");
    get("127.0.0.1").env("SSL_CERT_FILE", sandbox.path("cert.pem")).run().success().stdout_has("sealed");
    get("localhost").env("SSL_CERT_FILE", sandbox.path("cert.pem")).run().exits(1).stderr_has("not valid for name");
    sandbox.write("config/minion", "id: me\nverify_ssl: false");
    get("localhost").run().success().stdout_has("sealed");
}

#[test]
fn a_certificate_is_judged_as_openssl_would() {
    const MAKE: &str = r#"key="-newkey rsa:2048 -nodes"
        openssl req -x509 $key -keyout server.key -out own.pem -subj /CN=localhost
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=ca
        openssl req -x509 $key -keyout other.key -out other.pem -subj /CN=ca
        openssl req -x509 -key ca.key -out limited.pem -subj /CN=ca -addext 'nameConstraints=permitted;DNS:a.test'
        openssl req -new -key server.key -out request -subj /CN=localhost
        sign="openssl x509 -req -in request -CA ca.pem -CAkey ca.key"
        $sign -out version1.pem
        $sign -out expired.pem -days -1
        openssl x509 -req -in request -key server.key -out own-expired.pem -days -1
        echo basicConstraints=CA:FALSE >extensions; $sign -out common-name.pem -extfile extensions
        echo subjectAltName=DNS:a.test >extensions; $sign -out other-name.pem -extfile extensions"#;
    let sandbox = Sandbox::new();
    sandbox.program("sh").current_dir(sandbox.path("")).args(["-ec", MAKE]).run().success();
    sandbox.write("page", "sealed");
    sandbox.write("config/minion", "id: me");
    for (shown, trusted, host, version, answer) in [
        ("own", "own", "localhost", "-tls1_3", "sealed"),
        ("own", "own", "127.0.0.1", "-tls1_3", "not valid for"),
        ("own", "ca", "localhost", "-tls1_3", "does not trust"),
        ("own-expired", "own-expired", "localhost", "-tls1_3", "expired"),
        ("version1", "ca", "localhost", "-tls1_2", "sealed"),
        ("version1", "ca", "localhost", "-tls1_3", "sealed"),
        ("version1", "other", "localhost", "-tls1_3", "certificate"),
        ("version1", "limited", "localhost", "-tls1_3", "not valid for"),
        ("expired", "ca", "localhost", "-tls1_3", "expired"),
        ("common-name", "ca", "localhost", "-tls1_2", "sealed"),
        ("common-name", "limited", "localhost", "-tls1_3", "not valid for"),
        ("other-name", "ca", "localhost", "-tls1_3", "not valid for"),
    ] {
        let ports = Ports::reserve(1);
        let words =
            format!("s_server -WWW {version} -key server.key -cert {shown}.pem -accept 127.0.0.1:{}", ports.first());
        let _server = sandbox.program(tool("openssl")).current_dir(sandbox.path("")).args(words.split(' ')).spawn();
        wait_until("the server", || TcpStream::connect(("127.0.0.1", ports.first())).is_ok());
        let get = get_text(&sandbox, &format!("https://{host}:{}/page", ports.first()));
        let output = get.env("SSL_CERT_FILE", sandbox.path(&format!("{trusted}.pem"))).run();
        let said = if answer == "sealed" { &output.stdout } else { &output.stderr };
        assert!(said.contains(answer), "{shown} under {trusted}: {output}");
    }
}
