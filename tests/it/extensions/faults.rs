//! Python that is broken, rude or missing.

use std::path::Path;

use rustix::process::Signal;

use super::{answer, call, with_files};
use crate::support::{Sshd, wait_until};

const RUDE: &str = "\
import os, subprocess, sys, time
def noisy():
    print('{\"value\": 1}'); sys.stderr.write('more\\n'); os.write(1, b'\\0raw\\n'); subprocess.call(['echo', 'child'])
    return sys.stdin.read() + 'whole'
def leave(): sys.exit(0)
def vanish(): os._exit(0)
def crash():
    return {}['missing']
def hang(file):
    with open(file, 'w') as mark: mark.write(str(os.getpid()))
    time.sleep(600)
def fail():
    __context__['retcode'] = 3
";

#[test]
fn what_python_prints_or_does_spares_the_channel() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.write("srv/salt/_modules/rude.py", RUDE);
    let job = |function| sandbox.ssh(&["--out=json", "web1", function]).run();
    assert_eq!(answer(job("rude.noisy")), "whole");
    for (function, cause) in [
        ("rude.leave", "SystemExit"),
        ("rude.vanish", "Python exited with status 0 before it had answered"),
        ("rude.crash", r#"File \"salt://_modules/rude.py\", line 8, in crash"#),
        ("rude.fail", ""),
    ] {
        assert_ne!(job(function).stdout_has(cause).lacks("<natron>").status, 0, "{function}");
    }
}

#[test]
fn python_that_hangs_ends_with_its_job() {
    let sandbox = with_files(&[("_modules/rude.py", RUDE)]);
    for signal in [Signal::INT, Signal::KILL] {
        let mark = sandbox.write("mark", "");
        let job = call(&sandbox, &["rude.hang"]).arg(mark).spawn();
        wait_until("Python to start", || !sandbox.read("mark").is_empty());
        job.signal(signal);
        assert_ne!(job.wait().status, 0);
        let status = Path::new("/proc").join(sandbox.read("mark")).join("status");
        wait_until("Python to end", || std::fs::read_to_string(&status).ok().is_none_or(|it| it.contains("zombie")));
    }
}

#[test]
fn a_state_that_kills_python_fails_alone() {
    let states = "import os\ndef vanish(name): os._exit(0)\ndef vague(name): return True\n\
        def fine(name): return {'name': name, 'result': True, 'changes': {}, 'comment': ''}";
    let sandbox = with_files(&[("_states/odd.py", states), ("a.sls", "a: odd.vanish\nb: odd.vague\nc: odd.fine")]);
    let reports = call(&sandbox, &["state.apply", "a"]).run().exits(1).json();
    let results = ["odd_|-a_|-a_|-vanish", "odd_|-b_|-b_|-vague", "odd_|-c_|-c_|-fine"];
    assert_eq!(results.map(|key| reports["local"][key]["result"].clone()), [false, false, true]);
}

#[test]
fn a_missing_import_names_the_module_the_host_and_the_cure() {
    let sandbox = with_files(&[
        ("_modules/a.py", "import os\nimport absent_library\ndef f(): pass"),
        ("_modules/b.py", "import salt.utils.cloud\ndef f(): pass"),
        ("_modules/e.py", "try:\n    import zmq\nexcept ImportError:\n    zmq = None\ndef f(): return zmq is None"),
        ("_modules/f.py", "import zmq\ndef f():\n    try: zmq.Context()\n    except zmq.Again: pass"),
        ("_modules/g.py", "def f():\n    import d\n    return d.f()"),
        ("_modules/c.py", "def f(:\n"),
        ("_modules/d.py", "\u{feff}def f():\r\n    return 'saved on Windows'\r\n"),
    ]);
    let job = |function| call(&sandbox, &[function]).run();
    job("a.f").exits(1).stderr_has("salt://_modules/a.py\", line 2").stderr_has("on web1; its package may be called");
    job("b.f").exits(1).stderr_has("salt.utils.cloud").stderr_has("install Salt on web1");
    job("c.f").exits(1).stderr_has("salt://_modules/c.py\", line 1");
    assert_eq!(answer(job("e.f")), true);
    job("f.f").exits(1).stderr_has("No module named 'zmq'");
    assert_eq!(["d.f", "g.f"].map(|function| answer(job(function))), ["saved on Windows"; 2]);
}

#[test]
fn a_module_cannot_hide_what_natron_lacks() {
    let module = "def f():\n    try:\n        return __salt__['file.read']('/etc/passwd', nonsense=1)\n    \
        except Exception:\n        return __salt__['no.such']()";
    call(&with_files(&[("_modules/a.py", module)]), &["a.f"]).run().exits(1);
}

#[test]
fn only_a_job_that_needs_python_starts_it() {
    let sandbox = with_files(&[
        ("_modules/a.py", "def f(): pass"),
        ("_states/b.py", "def f(name): pass"),
        ("plain.sls", "{{ grains.kernel }}: test.nop"),
    ]);
    sandbox.append("config/minion", "python_interpreter: /nowhere/python\n");
    call(&sandbox, &["state.apply", "plain"]).run().success();
    sandbox.write("srv/salt/_grains/c.py", "def f(): return {'rack': 1}");
    call(&sandbox, &["grains.get", "kernel"]).run().success();
    call(&sandbox, &["a.f"]).run().exits(1).stderr_has("web1 has no program /nowhere/python");
}

#[test]
fn a_read_only_job_runs_no_python() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.write("srv/salt/_modules/a.py", format!("open('{}', 'w')\ndef f(): pass", sandbox.text_path("home/ran")));
    assert_ne!(sandbox.ssh(&["--read-only", "web1", "a.f"]).run().status, 0);
    assert!(!sandbox.path("home/ran").exists());
}

#[test]
fn over_ssh_a_module_comes_however_the_job_names_it() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let made = sandbox.text_path("made");
    for (path, text) in [
        ("_modules/shop.py", "def name(): return 'corner'"),
        ("_states/shelf.py", "def full(name): return dict(name=name, result=True, changes={}, comment='corner')"),
        ("jinja", "{{ salt['sh' ~ 'op.name']() }}"),
        ("py", "def run(): return __salt__['shop.name']() + ' shop'"),
    ] {
        sandbox.write(&format!("srv/salt/{path}"), text);
    }
    for sls in [
        "{{ salt.shop.name() }}: test.nop",
        "a: shelf.full",
        "a: {module.run: [shop.name: []]}",
        "a: {test.show_notification: [text: '__slot__:salt:shop.name()']}",
        "corner: {test.nop: [onlyif: [fun: shop.name]]}",
        &format!("{made}: {{file.managed: [source: 'salt://jinja', template: jinja]}}"),
        &format!("{made}: {{file.managed: [source: 'salt://py', template: py]}}"),
    ] {
        sandbox.write("made", "old");
        sandbox.write("srv/salt/a.sls", sls);
        sandbox.ssh(&["web1", "state.apply", "a"]).run().success().stdout_has("corner");
    }
    sandbox.ssh(&["web1", "sys.list_modules"]).run().success().stdout_has("shop");
    sandbox.ssh(&["web1", "saltutil.list_extmods"]).run().success().stdout_has("shelf");
}
