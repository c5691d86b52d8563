//! Containers, MariaDB and certbot, where Salt fails, is wrong, or cannot be run beside natron.

mod as_root {
    use serde_json::{Value, json};

    use crate::support::{Kind, Lab, Sandbox};

    const PACKAGES: &str =
        "apache2-utils at augeas-tools busybox-static certbot crun gnupg mariadb-server pebble podman rsync supervisor";

    struct Site(Lab, Sandbox);

    impl Site {
        fn start(kind: Kind, set_up: &str) -> Self {
            let lab = Lab::start(kind, 1, PACKAGES);
            lab.sh(1, set_up);
            let sandbox = lab.sandbox(&[]);
            Self(lab, sandbox)
        }

        fn call(&self, words: &[&str]) -> Value {
            self.1.ssh(&["--out=json", "web1"]).args(words).run().json()["web1"].take()
        }

        /// Each state must have this result, and changes or none.
        #[track_caller]
        fn expect(&self, sls: &str, test: &str, result: Value, has_changes: bool) -> Vec<Value> {
            self.1.write("srv/salt/a.sls", sls);
            let reports = self.call(&["state.apply", "a", test]);
            let all: Vec<_> = reports.as_object().unwrap_or_else(|| panic!("{reports}")).values().cloned().collect();
            assert!(
                all.iter().all(|it| it["result"] == result && (it["changes"] != json!({})) == has_changes),
                "{reports:#}"
            );
            all
        }

        #[track_caller]
        fn converge(&self, sls: &str) -> Vec<Value> {
            let reports = self.expect(sls, "test=False", json!(true), true);
            for test in ["test=True", "test=False"] {
                self.expect(sls, test, json!(true), false);
            }
            reports
        }
    }

    #[test]
    fn a_container_is_kept_running_and_replaced_only_when_it_differs() {
        let site = Site::start(Kind::Debian, include_str!("podman.sh"));
        let web = |more: &str| {
            format!(
                r#"web: {{docker_container.running: [image: small, network_mode: host, binds: ['/srv/data:/data'],
                cmd: "sh -c 'trap exit TERM; trap \"echo hup\" HUP; while sleep 0.1; do :; done'", {more}]}}"#
            )
        };
        let names = || site.0.sh(1, "podman ps -a --format '{{.Names}} {{.State}}'").to_lowercase();
        assert_eq!(
            site.call(&["docker.import", "/srv/tiny.tar", "docker.io/library/small"])["Image"],
            "docker.io/library/small:latest"
        );
        site.converge(&web("env: [A=1, B=2], cap_drop: [NET_RAW], labels: [a=b]"));
        assert_eq!(site.call(&["docker.ps"]).as_object().unwrap().values().next().unwrap()["Names"], json!(["/web"]));
        assert_eq!(site.call(&["docker.run", "web", "echo $A >/data/a; cat /data/a", "keep_env=True"]), "1");

        let preview = site.expect(&web("env: [A=1]"), "test=True", json!(null), true);
        assert!(preview[0]["changes"]["container"]["Config"]["Env"]["old"].as_array().unwrap().contains(&json!("B=2")));
        assert!(names().starts_with("web ") && names().lines().count() == 1, "{}", names());
        site.converge(&web("env: [A=1]"));
        site.0.sh(1, "podman stop web");
        assert_eq!(
            site.converge(&web("env: [A=1]"))[0]["changes"],
            json!({"state": {"old": "stopped", "new": "running"}})
        );

        let watching = web("env: [A=1], watch_action: SIGHUP, watch: [test: t]") + "\nt: test.succeed_with_changes";
        site.expect(&watching, "test=False", json!(true), true);
        // What the engine refuses must not cost the container that runs.
        site.expect(&web("restart: sometimes"), "test=False", json!(false), false);
        assert!(site.call(&["docker.logs", "web"]).as_str().unwrap().contains("hup"));

        let once =
            "once: {docker_container.run: [image: small, network_mode: host, cmd: sh -c 'echo out; exit 3', rm: true]}";
        let ran = site.expect(once, "test=False", json!(false), true);
        assert_eq!([&ran[0]["changes"]["ExitCode"], &ran[0]["changes"]["Logs"]], [&json!(3), &json!("out\n")]);
        site.converge("web: {docker_container.absent: [force: true]}");
        assert_eq!(names(), "");

        site.0.sh(1, "mkdir /srv/b; cd /srv/b; touch a secret; echo secret >.dockerignore; printf 'FROM small\nCOPY . /b\n' >Dockerfile");
        site.converge("built: {docker_image.present: [tag: one, build: /srv/b]}");
        assert_eq!(site.0.sh(1, "podman run --rm built:one sh -c 'echo /b/*'"), "/b/Dockerfile /b/a");
        site.call(&["docker.save", "built:one", "/srv/built.tar"]);
        site.converge("'built:one': docker_image.absent");
        site.converge("loaded: {docker_image.present: [tag: two, load: /srv/built.tar]}");
        site.converge("net: {docker_network.present: [subnet: 10.9.0.0/24]}\nv: docker_volume.present");
        site.converge("net: {docker_network.present: [subnet: 10.8.0.0/24, labels: [a=b]]}");
        site.expect("net: {docker_network.present: [subnet: 10.88.0.0/16]}", "test=False", json!(false), false);
        site.expect(
            "net: {docker_network.present: [subnet: 10.8.0.0/24, labels: [a=b]]}",
            "test=True",
            json!(true),
            false,
        );
        site.expect("v: docker_volume.absent", "test=True", json!(null), false);
        assert_eq!(site.0.sh(1, "podman volume ls -q"), "v");
    }

    #[test]
    fn augtool_leaves_no_history_and_keeps_the_users_own() {
        let site = Site::start(Kind::Isolated, r"printf '[a]\nkey=old\n' >/srv/a.ini");
        let sls = "ini: {augeas.change: [context: /files/srv/a.ini, lens: Puppet.lns, changes: [set a/key new]]}";
        site.expect(sls, "test=True", json!(null), false);
        site.converge(sls);
        site.0.sh(1, "test ! -e /root/.augeas && mkdir /root/.augeas && echo mine >/root/.augeas/history");
        site.expect(sls, "test=True", json!(true), false);
        assert_eq!(site.0.sh(1, "cat /root/.augeas/history"), "mine");
    }

    #[test]
    fn names_and_passwords_stay_data_in_mariadb() {
        let site = Site::start(
            Kind::Isolated,
            r#"install -d -o mysql /run/mysqld; setsid mariadbd --user=mysql --skip-networking >/var/log/mariadb 2>&1 &
            until mariadb -e 'SELECT 1' >/dev/null 2>&1; do sleep 0.1; done
            mariadb -e "CREATE DATABASE a_b; CREATE DATABASE axb; CREATE TABLE a_b.t (c int); CREATE USER ann@localhost;
            GRANT SELECT, DROP ON axb.* TO ann@localhost; INSTALL SONAME 'auth_ed25519';
            SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'""#,
        );
        site.converge(
            r#"'x`; DROP DATABASE axb; -- \! id': mysql_database.present
"b'o\\b": {mysql_user.present: [password: "it's \\ \"a\" #secret", allow_passwordless: true]}
eve: {mysql_user.present: [password: curved-word, auth_plugin: ed25519]}
column: {mysql_grants.present: [grant: update (c), database: a_b.t, user: ann, grant_option: true, ssl_option: [SSL: true]]}
part: {mysql_grants.absent: [grant: 'drop, insert', database: axb.*, user: ann]}"#,
        );
        assert_eq!(site.call(&["mysql.verify_login", r"b'o\b", r#"password="it's \\ \"a\" \x23secret""#]), true);
        site.converge("only: {mysql_grants.present: [grant: insert, database: axb.*, user: ann, revoke_first: true]}");
        assert_eq!(site.call(&["mysql.grant_exists", "select", "axb.*", "ann"]), false);
        site.expect("q: {mysql_query.run: [database: a_b, query: SELECT nothing]}", "test=False", json!(false), false);
        site.expect(
            "g: {mysql_grants.present: [grant: all, database: a_b.*, user: nobody]}",
            "test=False",
            json!(false),
            false,
        );
        assert_eq!(site.call(&["mysql.query", "a_b", "SELECT NULL, 'NULL'"])["results"], json!([[null, "NULL"]]));
        site.0.sh(1, "printf 'INSERT INTO t VALUES (1);\\n-- and\\nINSERT INTO t VALUES (2);' >/srv/fill.sql");
        site.converge("f: {mysql_query.run_file: [database: a_b, query_file: /srv/fill.sql, output: /srv/done, overwrite: false]}");
        assert_eq!(site.0.sh(1, "mariadb -Ne 'SELECT SUM(c) FROM a_b.t'"), "3");
        site.converge("root: {mysql_user.present: [password: roots-word]}");
    }

    #[test]
    fn a_key_is_kept_and_a_broken_file_is_noticed() {
        let site = Site::start(
            Kind::Isolated,
            "cd /srv; echo '[' >a.ini; mkdir from to; touch from/a; cp -a from/. to; chmod 600 from/a",
        );
        site.converge("/srv/key: {x509.private_key_managed: [algo: ec]}");
        let certificate = |name| {
            format!(
                "{name}: {{x509.certificate_managed: [signing_private_key: /srv/key, private_key: /srv/key, CN: a, days_valid: 999, encoding: pkcs12]}}"
            )
        };
        let refused = site.expect(&certificate("/srv/key"), "test=False", json!(false), false);
        assert!(refused[0]["comment"].as_str().unwrap().contains("holds a private key"));
        site.converge(&certificate("/srv/both"));
        assert_eq!(site.0.sh(1, "stat -c %a /srv/both"), "400");
        site.expect(
            "a: {augeas.change: [context: /files/srv/a.ini, lens: Puppet.lns, changes: [rm a]]}",
            "test=False",
            json!(false),
            false,
        );
        site.converge("/srv/to: {rsync.synchronized: [source: /srv/from/]}");
    }

    #[test]
    fn certbot_obtains_a_certificate_and_adds_a_domain() {
        let site = Site::start(
            Kind::Isolated,
            r#"cd /srv; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost \
                -keyout key -out /usr/local/share/ca-certificates/pebble.crt 2>/dev/null; update-ca-certificates >/dev/null
            echo '{"pebble": {"listenAddress": "127.0.0.1:14000", "privateKey": "key",
                "certificate": "/usr/local/share/ca-certificates/pebble.crt"}}' >pebble.json
            PEBBLE_VA_ALWAYS_VALID=1 PEBBLE_VA_NOSLEEP=1 PEBBLE_WFE_NONCEREJECT=0 setsid pebble -config pebble.json >log 2>&1 &
            until ss -ltn | grep -q 14000; do sleep 0.1; done"#,
        );
        let order = |aliases| {
            format!(
                "a.test: {{acme.cert: [server: 'https://localhost:14000/dir', email: a@a.test, webroot: /srv, aliases: [{aliases}]]}}"
            )
        };
        site.converge(&order(""));
        assert_eq!(
            site.converge(&order("b.test"))[0]["changes"]["new"]["subject_alt_names"],
            json!(["a.test", "b.test"])
        );
        assert_eq!(site.0.sh(1, "stat -Lc %a /etc/letsencrypt/live/a.test/privkey.pem"), "640");
        site.converge(&order("b.test").replace("webroot", "mode: '0600', webroot"));

        site.call(&["tls.create_ca", "own"]);
        site.call(&["tls.create_csr", "own", "CN=web", "subjectAltName=DNS:web.test"]);
        site.call(&["tls.create_ca_signed_cert", "own", "web"]);
        site.0.sh(1, "cd /etc/pki/own; openssl verify -CAfile own_ca_cert.crt -verify_hostname web.test certs/web.crt");
        site.expect(
            "/etc/pki/own/certs/web.crt: {tls.valid_certificate: [weeks: 52]}",
            "test=False",
            json!(true),
            false,
        );
        site.expect(
            "/etc/pki/own/certs/web.crt: {tls.valid_certificate: [weeks: 53]}",
            "test=False",
            json!(false),
            false,
        );
        site.0.sh(1, "echo 'XKBLAYOUT=\"us\"' >/etc/default/keyboard");
        site.converge("de: keyboard.system");
        site.converge("/srv/copy.crt: {x509.pem_managed: [text: /etc/pki/own/certs/web.crt]}");
        site.0.sh(1, "cmp /srv/copy.crt /etc/pki/own/certs/web.crt");
    }
}
