//! Proxy minions, ours and Salt's.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::outage::{Top, log_of};
use super::*;
use crate::support::{Sshd, user_name};

struct Proxy {
    _process: (Cleanup, Running),
    files: Sandbox,
}

impl Proxy {
    fn start(id: &str, kind: &str, master: &Master) -> Self {
        let (files, user, port) = (Sandbox::new(), user_name(), master.ret_port());
        let root = files.text_path("root");
        files.write(
            "config/proxy",
            format!("root_dir: {root}\nuser: {user}\nmaster: 127.0.0.1\nmaster_port: {port}\n{QUICK}"),
        );
        Self { _process: daemon(kind, "proxy", &files, &["--proxyid", id]), files }
    }

    fn log(&self) -> String {
        log_of(&self.files, "proxy")
    }
}

fn give_pillars(master: &Master, by_id: Value) {
    master.files.write("srv/pillar/top.sls", "base: {'*': [proxy]}");
    master.files.write("srv/pillar/proxy.sls", format!("proxy: {{{{ {by_id}.get(grains.id) | json }}}}"));
}

fn the_dummy_works(masters_kind: &'static str, kind: &str) {
    let mut top = Top::start(masters_kind, "");
    give_pillars(&top.master, json!({"d": {"proxytype": "dummy"}}));
    let proxy = Proxy::start("d", kind, &top.master);
    top.wait_for(&["d"], || proxy.log());
    let calls = "grains.item,pkg.install,pkg.remove,pkg.version,service.start,service.status,service.get_all";
    let arguments = "os dummy_grain_1 , vim version=9a , tinc , vim , samba , samba ,".split(' ');
    let expected = json!({
        "grains.item": {"os": "proxy", "dummy_grain_1": "one"},
        "pkg.install": {"vim": "9a"},
        "pkg.remove": {"coreutils": "1.0", "apache": "2.4", "redbull": "999.99", "vim": "9a"},
        "pkg.version": "9a",
        "service.start": "running",
        "service.status": true,
        "service.get_all": ["apache", "ntp", "samba"],
    });
    assert_eq!(top.ask(&Vec::from_iter(["d", calls].into_iter().chain(arguments)))["d"], expected);
    top.outlast(&["d"], || proxy.log(), Top::is_killed);
}

#[test]
fn ours_works_under_salts_master() {
    the_dummy_works(Master::V3008, NATRON);
}

/// The proxy of 3008.4 never answers, under Salt's master either.
#[test]
fn salts_works_under_our_master() {
    the_dummy_works(NATRON, Master::V3006);
}

const SHELL: &str = r#"
mode='(Cmd)' packages='"core": "1"'
while printf '%s ' "$mode"; read -r word rest; do case $word in
  info) echo '{"os": "Shell"}' ;;
  pkg_list) echo "{$packages}" ;;
  pkg_install) packages="$packages, \"$rest\": \"2\""; echo '{"ret": true}' ;;
  configure) mode='sw(config)#' ;;
  pages) printf 'one\n--More--'; read -r _; echo two ;;
  hang) sleep 100 ;;
  echo) echo "$rest" ;;
  ''|help) ;;
  *) echo '% Invalid input' ;;
esac; done"#;

const OWN_TYPE: &str = "
__proxyenabled__ = ['lamp']
DETAILS = {}
def init(opts): DETAILS['file'] = open(opts['proxy']['file'], 'a')
def shutdown(opts): DETAILS.pop('file').write('closed')
def ping(): return 'file' in DETAILS
def grains(): return {'os': 'Lamp'}
def connection(): return DETAILS['file']";

const OWN_MODULE: &str = "
import salt.utils.platform
def __virtual__(): return salt.utils.platform.is_proxy()
def switch(word): return __proxy__['lamp.connection']().write(word)
def dummy(): return __proxy__['dummy.test_from_state']()";

/// Its service `stuck` refuses to start.
fn rest_device() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut packages = json!({"core": "1"});
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let answer = match head[0].split(' ').nth(1).unwrap().split('/').collect::<Vec<_>>()[1..] {
                ["info"] => json!({"os": "Rest"}),
                ["package", "list"] => packages.clone(),
                ["package", "install", name, version] => {
                    packages[name] = version.into();
                    json!({"ret": true})
                }
                ["service", _, "stuck"] => json!({"comment": "stopped", "ret": false}),
                _ => json!({"ret": true}),
            };
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{answer}").unwrap();
        }
    });
    url
}

#[test]
fn one_process_serves_devices_of_every_type() {
    let (top, device) = (Top::start(NATRON, ""), Sandbox::new());
    let server =
        Sshd::builder().setting(&format!("ForceCommand sh {}", device.write("shell", SHELL).display())).start();
    let key = device.key("key", &[]);
    server.authorize(&key);
    let login = json!({
        "proxytype": "ssh_sample", "host": "127.0.0.1", "port": server.port(), "username": user_name(), "priv": key.path,
        "known_hosts_file": device.write("known", server.known_hosts()),
    });
    let (mut switch, mut unknown) = (login.clone(), login.clone());
    let own = json!({"proxytype": "ssh", "prompt": r"\(Cmd\)|sw.*#", "error_pattern": "^%", "answers": {"--More--": "\n"}, "timeout": 3});
    switch.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    unknown["known_hosts_file"] = device.text_path("none").into();
    let ids = ["all", "dummy", "lamp", "rest", "shell", "switch"];
    give_pillars(
        &top.master,
        json!({
            "all": {"proxytype": "deltaproxy", "ids": ([&ids[1..], &["unknown", "typeless", "../x"]].concat())},
            "dummy": {"proxytype": "dummy"}, "lamp": {"proxytype": "lamp", "file": device.path("lamp")},
            "rest": {"proxytype": "rest_sample", "url": rest_device()}, "shell": login, "switch": switch, "unknown": unknown,
        }),
    );
    top.master.files.write("srv/salt/_proxy/lamp.py", OWN_TYPE);
    top.master.files.write("srv/salt/_modules/light.py", OWN_MODULE);
    top.master.files.write("srv/salt/vim.sls", "vim: pkg.installed");
    top.master
        .files
        .write("srv/salt/ntp.sls", "include: [vim]\nntp: {service.running: [watch: [vim]]}\napache: service.dead");
    let proxy = Proxy::start("all", NATRON, &top.master);
    top.wait_for(&ids, || proxy.log());
    let systems = json!({"dummy": "proxy", "lamp": "Lamp", "rest": "Rest", "shell": "Shell"});
    assert_eq!(top.ask(&["-L", "dummy,lamp,rest,shell", "grains.get", "os"]), systems);
    assert_eq!(
        top.ask(&["-C", "G@os:Rest and not typeless and not unknown", "grains.get", "ipv4"]),
        json!({"rest": ""})
    );

    for (id, sls) in [("dummy", "ntp"), ("rest", "vim"), ("shell", "vim")] {
        for (test, result, changes) in [
            ("test=True", Value::Null, None),
            ("test=False", json!(true), Some(true)),
            ("test=False", json!(true), Some(false)),
        ] {
            let reports = top.ask(&[id, "state.apply", sls, test]);
            let holds = |it: &Value| {
                it["result"] == result && changes.is_none_or(|changes| changes == (it["changes"] != json!({})))
            };
            assert!(reports[id].as_object().unwrap().values().all(holds), "{reports:#}");
        }
    }
    let fails = |args: &[&str], why| drop(top.exec(args).run().exits(1).stdout_has(why));
    fails(&["rest", "state.single", "service.running", "stuck"], "failed to start");
    fails(&["shell", "pkg.install", "a\nconfigure"], "is no name");
    // None of these may reach the proxy's own machine.
    fails(&["switch", "state.apply", "vim"], "'ssh.package_list' is not available");
    fails(&["dummy", "state.single", "user.absent", "natron-nobody"], "the proxy's own machine");
    fails(&["dummy", "pkg.refresh_db"], "'pkg.refresh_db' is not available");

    assert_eq!(top.ask(&["switch", "device.cli", "configure", "echo a # b", "pages"])["switch"], "a # b\none\n\ntwo");
    fails(&["switch", "device.cli", "echo", "oops", "echo never"], "line 2 of 3: the device answers: % Invalid input");
    fails(&["switch", "device.cli", "hang"], "no prompt within 3 s");
    assert_eq!(top.ask(&["switch", "device.cli", "echo again"])["switch"], "again");
    fails(&["unknown", "test.ping"], "set `key_accept`");
    fails(&["unknown", "state.apply", "vim"], "the device's grains are not known");
    fails(&["-t1", "-C", "unknown and not G@os:Shell", "test.echo", "x"], "did not return");

    device.write("lamp", "");
    assert_eq!(top.ask(&["lamp", "light.switch", "bright,"])["lamp"], 7);
    assert_eq!(device.read("lamp"), "bright,closed");
    assert_eq!(top.ask(&["dummy", "light.dummy"])["dummy"], "testvalue");
    let log = proxy.files.read("root/var/log/salt/proxy");
    assert!(log.contains("typeless has no `proxy:proxytype`") && log.contains("There is no proxy for ../x"), "{log}");
}
