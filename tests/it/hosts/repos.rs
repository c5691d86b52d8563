//! What the `repos-*` cases cannot hold: where Salt has no answer, or an unsafe one.

mod as_root {
    use serde_json::{Value, json};

    use crate::support::{Kind, Lab, Ports, Sandbox};

    const PACKAGES: &str = "debconf-utils dirmngr git gnupg python3-venv unzip zstd";

    struct Site {
        lab: Lab,
        sandbox: Sandbox,
        /// Ours, and closed.
        port: Ports,
    }

    impl Site {
        fn new(setup: &str) -> Self {
            let lab = Lab::start(Kind::Debian, 1, PACKAGES);
            lab.sh(1, &format!("umask 022; : >/etc/apt/sources.list\n{setup}"));
            Self { sandbox: lab.sandbox(&[]), lab, port: Ports::reserve(1) }
        }

        fn call(&self, words: &[&str]) -> Value {
            self.sandbox.ssh(&["--out=jsonl", "--", "web1"]).args(words).run().json()
        }

        /// Each state is a function and its arguments. Returns their reports in order.
        fn apply(&self, states: &[(&str, Value)], is_dry: bool) -> Vec<Value> {
            let state = |(index, (function, arguments)): (usize, &(&str, Value))| {
                let listed: Vec<_> = arguments.as_object().unwrap().iter().map(|(key, it)| json!({key: it})).collect();
                format!("s{index}: {}\n", json!({*function: listed}))
            };
            let text: String = states.iter().enumerate().map(state).collect();
            self.sandbox.write("srv/salt/it.sls", format!("#!yaml\n{text}"));
            let answer = self.call(&["state.apply", "it", &format!("test={is_dry}")]);
            let mut reports: Vec<_> = answer["return"].as_object().expect("reports").values().cloned().collect();
            reports.sort_by_key(|report| report["__run_num__"].as_u64());
            reports
        }

        /// Each changes something in a run, as a dry run foretells, and nothing in a second run.
        #[track_caller]
        fn converges(&self, states: &[(&str, Value)]) -> Vec<Value> {
            let [dry, run, again] = [true, false, false].map(|is_dry| self.apply(states, is_dry));
            for ((dry, run), again) in dry.iter().zip(&run).zip(&again) {
                assert_eq!(dry["result"], Value::Null, "{dry}");
                assert!(run["result"] == true && run["changes"] != json!({}), "{run}");
                assert!(again["result"] == true && again["changes"] == json!({}), "{again}");
            }
            run
        }

        /// Each fails with a comment that holds its text.
        #[track_caller]
        fn refuses(&self, cases: &[(&str, Value, &str)]) {
            let states: Vec<_> = cases.iter().map(|(function, arguments, _)| (*function, arguments.clone())).collect();
            for (report, (_, _, text)) in self.apply(&states, false).iter().zip(cases) {
                assert!(report["result"] == false && report["comment"].as_str().unwrap().contains(text), "{report}");
            }
        }

        fn sh(&self, script: &str) -> String {
            self.lab.sh(1, script)
        }
    }

    const UPSTREAM: &str = "git config --system user.name A; git config --system user.email a@b
        git init -qb main /srv/up; cd /srv/up; echo one >file; git add .; git commit -qm one; git tag v1";

    #[test]
    fn hostile_text_stays_data() {
        const ODD: &str = "-it's \"$(touch pwned)\" `touch pwned`; x";
        let site = Site::new(&format!("{UPSTREAM}\ntar -cf /srv/a.tar -C /srv up"));
        let (folder, dash) = (|name| format!("/opt/{name} {ODD}\nx"), "starts with a dash");
        site.converges(&[
            ("archive.extracted", json!({"name": folder("a"), "source": "/srv/a.tar"})),
            ("git.latest", json!({"name": "/srv/up", "target": folder("b"), "branch": "$(touch${IFS}pwned)'"})),
            ("git.cloned", json!({"name": "/srv/up", "target": folder("c")})),
            ("git.present", json!({"name": folder("d")})),
            ("git.config_set", json!({"name": "a.b", "value": format!("{ODD}\n[core]"), "repo": "/srv/up"})),
            ("debconf.set", json!({"name": "-p", "data": {"p/a": {"type": "string", "value": "ends\\"}, "p/b": {"type": "string", "value": ODD}}})),
            ("pkgrepo.managed", json!({"name": "deb file:/$(touch${IFS}pwned) s c", "comments": "a\ndeb file:/evil s c", "refresh": false})),
        ]);
        site.refuses(&[
            ("pkgrepo.managed", json!({"name": "deb file:/a s c\ndeb file:/evil s c"}), "is not valid"),
            ("pkgrepo.managed", json!({"name": "deb file:/a s c", "dist": "s c\ndeb file:/evil s"}), "one word"),
            ("pkgrepo.managed", json!({"name": "deb file:/a s c", "signedby": "/k] file:/evil"}), "one word"),
            ("pkgrepo.managed", json!({"name": "deb file:/a s c", "keyid": "--output=/pwned", "keyserver": format!("hkp://127.0.0.1:{}", site.port.first())}), "not a key id"),
            ("debconf.set", json!({"name": "p", "data": {"p/c": {"type": "string", "value": "a\nevil e/e string e"}}}), "one line"),
            ("alternatives.install", json!({"name": "--altdir", "link": "/a", "path": "/bin/sh", "priority": 1}), dash),
            ("alternatives.remove", json!({"name": "--all", "path": "/bin/sh"}), dash),
            ("alternatives.set", json!({"name": "--all", "path": "/bin/sh"}), dash),
            ("alternatives.auto", json!({"name": "--all"}), dash),
            ("archive.extracted", json!({"name": "/opt/e", "source": "/srv/a.tar", "options": "--to-command='touch /pwned'"}), "--to-command"),
            ("git.latest", json!({"name": "--upload-pack=touch /pwned", "target": "/opt/e"}), dash),
            ("git.latest", json!({"name": "/srv/up", "target": "/opt/e", "rev": "--help"}), "not a valid value"),
            ("git.cloned", json!({"name": "--upload-pack=touch /pwned", "target": "/opt/e"}), "Clone failed"),
            ("git.config_set", json!({"name": "--file=/pwned", "value": "x", "repo": "/srv/up"}), "Failed to set"),
            ("pip.installed", json!({"name": "--target=/pwned"}), "not the name"),
            ("virtualenv.managed", json!({"name": "--help"}), "absolute path"),
        ]);
        for words in [
            &["git.fetch", "/srv/up", "--upload-pack=touch /pwned"][..],
            &["git.ls_remote", "remote=--upload-pack=touch /pwned"],
            &["git.checkout", "/srv/up", "--orphan=evil"],
            &["git.remote_set", "/srv/up", "--mirror=push"],
            &["archive.tar", "cf", "--to-command=touch /pwned"],
            &["archive.cmd_unzip", "-h", "/opt"],
            &["pip.install", "--target=/pwned"],
            &["pip.uninstall", "--log=/pwned"],
            &["alternatives.display", "--all"],
        ] {
            assert!(site.call(words)["return"].to_string().contains(dash), "{words:?}");
        }
        site.call(&["archive.tar", "cf", "/srv/b.tar", "--checkpoint=1,--checkpoint-action=exec=touch /pwned,/srv/up"]);
        site.call(&["archive.gzip", "--suffix=pwned"]);
        assert_eq!(site.sh("find / -xdev -maxdepth 4 -name pwned; debconf-get-selections | grep ^evil || true"), "");
        assert_eq!(site.sh("cat /etc/apt/sources.list"), "deb file:/$(touch${IFS}pwned) s c #a deb file:/evil s c");
    }

    #[test]
    fn alternatives_and_sources_that_salt_cannot_settle() {
        let site = Site::new(
            "touch /opt/vi /opt/vim /etc/apt/keyrings/k.gpg
            update-alternatives --quiet --install /usr/bin/ed1 ed1 /opt/vim 5
            printf 'Types: deb deb-src\\nURIs: file:/a\\nSuites: x y\\nComponents: c\\nSigned-By: /k\\n' >/etc/apt/sources.list.d/a.sources
            printf 'deb file:/b s c\\ndeb file:/stale s c\\n' >/etc/apt/sources.list.d/b.list",
        );
        let choice = json!({"name": "ed1", "path": "/opt/vi"});
        let run = site.converges(&[
            ("alternatives.install", json!({"name": "ed1", "link": "/usr/bin/ed1", "path": "/opt/vi", "priority": -1})),
            ("pkgrepo.managed", json!({"name": "deb file:/a y c", "disabled": true, "refresh": false})),
            ("pkgrepo.managed", json!({"name": "deb file:/b s c", "file": "/etc/apt/sources.list.d/b.list", "clean_file": true, "refresh": false})),
            ("pkgrepo.managed", json!({"name": "deb [trusted=yes] file:/c ./", "signedby": "/k.gpg", "refresh": false})),
        ]);
        assert_eq!(run[0]["comment"], "Alternative /opt/vi for ed1 registered with priority -1 and not set to default");
        let stanza = |types, suites, more| {
            format!("Types: {types}\nURIs: file:/a\nSuites: {suites}\nComponents: c\nSigned-By: /k\n{more}")
        };
        let stanzas = [stanza("deb deb-src", "x", ""), stanza("deb-src", "y", ""), stanza("deb", "y", "Enabled: no\n")];
        let lines = "deb file:/b s c\ndeb [trusted=yes signed-by=/k.gpg] file:/c ./";
        assert_eq!(site.sh("cd /etc/apt; cat sources.list.d/* sources.list"), stanzas.join("\n") + lines);

        assert_eq!(site.converges(&[("alternatives.set", choice.clone())])[0]["changes"], json!({"path": "/opt/vi"}));
        site.converges(&[("alternatives.auto", json!({"name": "ed1"}))]);
        assert_eq!(site.call(&["alternatives.show_link", "ed1"])["return"], "/usr/bin/ed1");
        let removed = site.converges(&[("alternatives.remove", choice.clone())]);
        assert_eq!(removed[0]["comment"], "Alternative for ed1 removed. Falling back to path /opt/vim");
        site.refuses(&[
            ("alternatives.set", choice, "doesn't exist"),
            (
                "alternatives.install",
                json!({"name": "ed1", "link": "/usr/bin/ed1", "path": "/none", "priority": 1}),
                "not installed",
            ),
            (
                "pkgrepo.managed",
                json!({"name": "deb [signed-by=/n.gpg] file:/n s c", "key_url": "/etc/passwd"}),
                "not an OpenPGP",
            ),
        ]);
    }

    /// Scripts stand in for the two tools, which need their services.
    #[test]
    fn a_ppa_and_a_copr_project_are_added_by_their_tools() {
        let site = Site::new(
            r#"rm /etc/os-release; printf 'NAME=Ubuntu\nID=ubuntu\nVERSION_ID=24.04\nVERSION_CODENAME=noble\n' >/etc/os-release
            mkdir /etc/yum.repos.d; cd /usr/bin
            cat >apt-add-repository <<'END'
#!/bin/sh
printf 'Types: deb\nURIs: https://ppa.launchpadcontent.net/%s/ubuntu/\nSuites: noble\nComponents: main\nSigned-By: /k\n' "${2#ppa:}" >/etc/apt/sources.list.d/p.sources
END
            cat >dnf <<'END'
#!/bin/sh
test "$*" = '-y copr enable a/b' && printf '[copr:copr.fedorainfracloud.org:a:b]\nname=x\nbaseurl=file:/x\n' >/etc/yum.repos.d/c.repo
END
            chmod +x apt-add-repository dnf"#,
        );
        for (key, file) in [("ppa", "/etc/apt/sources.list.d/p.sources"), ("copr", "/etc/yum.repos.d/c.repo")] {
            let arguments = json!({"name": "it", key: "a/b", "refresh": false});
            site.converges(&[("pkgrepo.managed", arguments.clone())]);
            site.sh(&format!("test -f {file}"));
            site.converges(&[("pkgrepo.absent", arguments)]);
            site.sh(&format!(
                "test ! -e {file}; printf 'NAME=\"Rocky Linux\"\nID=rocky\nVERSION_ID=9\n' >/etc/os-release"
            ));
        }
        site.refuses(&[
            ("pkgrepo.managed", json!({"name": "../x]\n[evil", "baseurl": "file:/x"}), "cannot be a repository's id"),
            ("pkgrepo.managed", json!({"name": "x", "baseurl": "file:/x", "a\ngpgcheck": 0}), "cannot be the name"),
        ]);
    }

    #[test]
    fn archives_change_only_what_they_may() {
        let site = Site::new(
            "mkdir -p /srv/t/app /srv/outside/x /opt/forced/app/f /opt/linked /opt/self; cd /srv/t; echo new >app/f; touch app/x
            tar -cf /srv/a.tar app; tar -cf /srv/x.tar app/x; cp /srv/a.tar /opt/self; ln -s /srv/outside /opt/linked/app
            tar -Pcf /srv/up.tar app ../t/app/f",
        );
        let mut served = tar::Builder::new(Vec::new());
        served.append_path_with_name("/etc/passwd", "top/file").unwrap();
        site.sandbox.write("srv/salt/served.tar", served.into_inner().unwrap());
        let forced = ("archive.extracted", json!({"name": "/opt/forced", "source": "/srv/a.tar", "force": true}));
        site.apply(std::slice::from_ref(&forced), true);
        site.sh("test -d /opt/forced/app/f");
        let from_master = json!({"name": "/opt/served", "source": "salt://served.tar", "user": "ops"});
        let run = site.converges(&[forced, ("archive.extracted", from_master.clone())]);
        assert_eq!(run[0]["changes"]["removed"], json!(["/opt/forced/app/f"]));
        assert_eq!(site.apply(&[("archive.extracted", from_master)], true)[0]["result"], true);
        site.refuses(&[
            (
                "archive.extracted",
                json!({"name": "/opt/linked", "source": "/srv/x.tar", "force": true}),
                "out of /opt/linked",
            ),
            ("archive.extracted", json!({"name": "/opt/up", "source": "/srv/up.tar"}), "would lead out"),
            (
                "archive.extracted",
                json!({"name": "/opt/self", "source": "/opt/self/a.tar", "clean_parent": true}),
                "would remove the source",
            ),
            (
                "archive.extracted",
                json!({"name": "/opt/up", "source": "salt://served.tar", "source_hash": "0a".repeat(32)}),
                "does not match",
            ),
            (
                "archive.extracted",
                json!({"name": "/opt/up", "source": format!("http://127.0.0.1:{}/a.tar", site.port.first())}),
                "Unable to verify",
            ),
        ]);
        assert_eq!(site.sh("test -d /srv/outside/x; test ! -e /opt/up; stat -c %U /opt/served/top/file"), "ops");
    }

    #[test]
    fn git_keeps_secrets_and_local_work() {
        let ports = Ports::reserve(1);
        let (port, password) = (ports.first(), "s3cret '$x");
        let site = Site::new(&format!(
            r#"{UPSTREAM}
            git clone -q /srv/up /opt/work; echo mine >/opt/work/later; git -C /opt/work tag local
            echo theirs >later; git add .; git commit -qm two; git tag v2; git update-server-info
            cd /srv; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt 2>/dev/null
            git config --system http.sslCAInfo /srv/tls.crt; git config --system credential.helper store
            cat >serve.py <<'END'
import base64, http.server, os, ssl
class Guarded(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers['Authorization'] == 'Basic ' + base64.b64encode(b"me:{password}").decode():
            return super().do_GET()
        self.send_response(401); self.send_header('WWW-Authenticate', 'Basic realm="r"'); self.end_headers()
server, tls = http.server.ThreadingHTTPServer(('127.0.0.1', {port}), Guarded), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('tls.crt', 'tls.key'); server.socket = tls.wrap_socket(server.socket, server_side=True)
os.fork() or server.serve_forever()
END
            setsid -w python3 serve.py >/dev/null 2>&1 </dev/null
            printf '#!/bin/sh\necho "$*" >>/tmp/argv; exec /usr/bin/git "$@"\n' >/usr/local/bin/git; chmod +x /usr/local/bin/git
            install -m 666 /dev/null /tmp/argv; git config --system safe.directory '*'"#
        ));
        let (https, ssh) =
            (format!("127.0.0.1:{port}/up/.git"), format!("ssh://root@127.0.0.1:{}/srv/up", site.lab.port(1)));
        site.sandbox.write("srv/salt/key", std::fs::read(site.lab.key()).unwrap());
        let run = site.converges(&[
            ("git.latest", json!({"name": format!("https://{https}"), "target": "/opt/a", "https_user": "me", "https_pass": password})),
            ("git.latest", json!({"name": format!("https://me:s3cret%20%27%24x@{https}"), "target": "/opt/b", "rev": "v1"})),
            ("git.latest", json!({"name": ssh, "target": "/home/ops/c", "user": "ops", "identity": ["/none", "salt://key"]})),
            ("git.latest", json!({"name": "/srv/up", "target": "/opt/bare", "bare": true})),
            ("git.latest", json!({"name": "/srv/up", "target": "/opt/mirror", "mirror": true})),
        ]);
        assert!(run.iter().all(|report| !format!("{}{}", report["comment"], report["changes"]).contains("s3cret")));
        assert_eq!(
            site.sh(
                "test -s /tmp/argv; grep -rl s3cret /tmp /opt /root || true; ls /tmp | grep 'natron-......$' || true"
            ),
            ""
        );

        site.sh("cd /srv/up; echo three >file; git commit -qam three; git config a.b 1; git config a.c 2");
        let bare =
            |name: &str| ("git.latest", json!({"name": "/srv/up", "target": format!("/opt/{name}"), name: true}));
        site.converges(&[
            bare("bare"),
            bare("mirror"),
            ("git.config_unset", json!({"name": "a\\..", "repo": "/srv/up"})),
        ]);
        site.refuses(&[
            (
                "git.latest",
                json!({"name": format!("https://{https}"), "target": "/opt/d"}),
                "Failed to check remote refs",
            ),
            (
                "git.latest",
                json!({"name": "/srv/up", "target": "/opt/work", "rev": "v2", "sync_tags": false}),
                "would be overwritten",
            ),
        ]);
        assert_eq!(site.sh("cd /opt/work; cat later; git tag | xargs"), "mine\nlocal v1 v2");
        let forced = site.converges(&[(
            "git.latest",
            json!({"name": "/srv/up", "target": "/opt/work", "rev": "v2", "force_reset": true}),
        )]);
        assert_eq!(forced[0]["changes"]["deleted_tags"], json!(["local"]));
    }
}
