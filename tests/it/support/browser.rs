//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use base64::Engine;
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use super::system::is_root;
use super::{Sandbox, tool, wait_until};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-crash-reporter --no-proxy-server --remote-debugging-pipe";

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Value,
    calls: u64,
    /// Exceptions, and what the console shows, such as breaches of the page's policy.
    pub complaints: Vec<Value>,
    _home: Sandbox,
}

impl Browser {
    pub fn start() -> Self {
        let home = Sandbox::new();
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]).arg(tool("chromium"));
        command.args(FLAGS.split(' ')).args(is_root().then_some("--no-sandbox"));
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND").arg(format!("--user-data-dir={}", home.text_path("home")));
        command.env("HOME", home.path("home")).env("TMPDIR", home.path("tmp")).process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (replies, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        let parsed = replies.split(0).map_while(|text| serde_json::from_slice(&text.ok()?).ok());
        std::thread::spawn(move || parsed.into_iter().try_for_each(|message| sender.send(message)));
        let mut browser = Self { child, messages, session: Value::Null, calls: 0, complaints: Vec::new(), _home: home };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}))["sessionId"].take();
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        let screen = json!({"width": 1360, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params, "sessionId": self.session});
        call.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        self.child.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.messages.recv_timeout(Duration::from_secs(180)).expect("Chromium does not answer");
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            if matches!(message["method"].as_str(), Some("Runtime.exceptionThrown" | "Log.entryAdded")) {
                self.complaints.push(message);
            }
        }
    }

    pub fn open(&mut self, page: &Path) {
        let url = format!("file://{}", page.display());
        self.call("Page.navigate", json!({"url": url}));
        self.wait_for(&format!("location.href === {url:?} && document.readyState === 'complete'"));
    }

    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        let mut reply =
            self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true, "awaitPromise": true}));
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}\n{:?}", self.complaints);
        reply["result"]["value"].take()
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        wait_until(condition, || self.eval(condition) == true);
    }

    /// The text of each element that matches.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.eval(&format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// With the mouse, so whatever covers the element gets the click.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let place = self.eval(&format!("document.querySelector({selector:?}).getBoundingClientRect().toJSON()"));
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 8.0);
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    /// Replaces the text of a field.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.eval(&format!("{{ const it = document.querySelector({selector:?}); it.focus(); it.select() }}"));
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key}));
    }

    pub fn screenshot(&mut self) -> Vec<u8> {
        let png = self.call("Page.captureScreenshot", json!({}))["data"].take();
        base64::engine::general_purpose::STANDARD.decode(png.as_str().unwrap()).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
