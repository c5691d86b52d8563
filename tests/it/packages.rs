//! What the recordings in `hosts/pkg-*.case` cannot show: locks, refreshes, and where Salt's answer is unsafe.

mod as_root {
    use serde_json::{Value, json};

    use crate::support::recorded::CaseFile;
    use crate::support::{Kind, Lab, Ports, Sandbox};

    /// A host with the packages and repositories of a case.
    struct Site {
        lab: Lab,
        sandbox: Sandbox,
        _port: Ports,
    }

    impl Site {
        fn of(case: &str) -> Self {
            let case = CaseFile::named("tests/it/hosts", case);
            let packages: Vec<_> = case.lines("host").flat_map(str::split_whitespace).skip(1).collect();
            let (lab, port) = (Lab::start(Kind::Debian, 1, &packages.join(" ")), Ports::reserve(1));
            lab.sh(1, &format!("umask 022\n{}", case.sections["setup"].replace("@PORT@", &port.first().to_string())));
            Self { sandbox: lab.sandbox(&[]), lab, _port: port }
        }

        fn sh(&self, script: &str) -> String {
            self.lab.sh(1, script)
        }

        fn call(&self, words: &[&str]) -> Value {
            self.sandbox.ssh(&["--out=jsonl", "--", "web1"]).args(words).run().json()["return"].clone()
        }

        /// The reports, in order, of states given as a function and its arguments.
        fn apply(&self, states: &[(&str, Value)], more: &[&str]) -> Vec<Value> {
            let line = |(index, (function, arguments)): (usize, &(&str, Value))| {
                let arguments: Vec<_> =
                    arguments.as_object().unwrap().iter().map(|(key, it)| json!({key: it})).collect();
                format!("s{index}: {}\n", json!({*function: arguments}))
            };
            let text: String = states.iter().enumerate().map(line).collect();
            self.sandbox.write("srv/salt/test.sls", format!("#!yaml\n{text}"));
            let answer = self.call(&[&["state.apply", "test"], more].concat());
            let mut reports: Vec<_> =
                answer.as_object().unwrap_or_else(|| panic!("{answer}")).values().cloned().collect();
            reports.sort_by_key(|report| report["__run_num__"].as_u64());
            reports
        }

        /// Takes a lock, and has a stand-in for `program` give it back after that has been turned away twice.
        fn lock_for_two_attempts(&self, program: &str, verb: &str, take: &str, give_back: &str) {
            self.sh(&format!(
                "{take}\ncat >/usr/local/bin/{program} <<'END'\n#!/bin/sh\n\
                 case \" $* \" in *' {verb} '*) echo >>/srv/attempts; [ $(wc -l </srv/attempts) != 3 ] || {give_back};; esac\n\
                 exec /usr/bin/{program} \"$@\"\nEND\nchmod +x /usr/local/bin/{program}"
            ));
        }
    }

    #[test]
    fn a_dry_run_names_all_that_apt_would_remove_or_keep_back() {
        let site = Site::of("pkg-apt");
        site.sh("apt-get -q update && apt-get -qy install t-app");
        let reports = site.apply(&[("pkg.removed", json!({"name": "t-lib"}))], &["test=True"]);
        assert_eq!(reports[0]["changes"]["t-app"]["new"], "removed", "{reports:?}");

        site.sh(r"cd /srv/main; rm Release; sed -i -e '/^Package: t-real/a Conflicts: t-lib' \
            -e '/^Package: t-d/a Depends: t-a' Packages; apt-get -q update");
        let reports = site.apply(&[("pkg.installed", json!({"name": "t-real", "refresh": false}))], &["test=True"]);
        assert_eq!(reports[0]["changes"]["t-lib"]["new"], "removed", "{reports:?}");
        for mode in ["test=True", "test=False"] {
            let report = &site.apply(&[("pkg.uptodate", json!({}))], &[mode])[0];
            assert_eq!(report["changes"].as_object().unwrap().keys().collect::<Vec<_>>(), ["t-e"], "{report}");
            assert!(report["comment"].as_str().unwrap().contains("packages: t-d\n"), "{report}");
        }
    }

    #[test]
    fn a_dry_run_names_all_that_dnf_zypper_and_pacman_would_remove() {
        let rpm = "printf 'Name: t-app\\nVersion: 1\\nRelease: 1\\nSummary: s\\nLicense: MIT\\nBuildArch: noarch\\n\
            Requires: t-d\\nConflicts: t-a\\n%%description\\n%%files\\n' >/srv/app.spec
            rpmbuild --quiet -bb -D '_topdir /srv/app' /srv/app.spec; rpm -i /srv/app/RPMS/noarch/*";
        let pacman = "cd /srv; printf 'pkgname = t-app\\npkgver = 1-1\\narch = any\\ndepend = t-d\\n' >.PKGINFO
            tar czf app.pkg.tar.gz .PKGINFO; pacman -U --noconfirm app.pkg.tar.gz";
        for (case, setup) in
            [("pkg-dnf", rpm), ("pkg-zypper", &format!("zypper -q refresh; {rpm}")), ("pkg-pacman", pacman)]
        {
            let site = Site::of(case);
            site.sh(setup);
            let states = [("pkg.purged", json!({"name": "t-d"})), ("pkg.installed", json!({"name": "t-a"}))];
            let foreseen = site.apply(&states, &["test=True"]);
            assert_eq!(foreseen[1]["changes"].get("t-app").is_some(), case == "pkg-dnf", "{foreseen:?}");
            let names = |report: &Value| Vec::from_iter(report["changes"].as_object().unwrap().keys().cloned());
            assert_eq!(names(&foreseen[0]), ["t-app", "t-d"], "{case}");
            assert_eq!(names(&site.apply(&states[..1], &[])[0]), ["t-app", "t-d"], "{case}");
        }
    }

    #[test]
    fn pacman_makes_no_partial_upgrade() {
        let site = Site::of("pkg-pacman");
        site.sh("pacman -Su --noconfirm; cd /srv/index
            for name in t-c t-d; do
              mv $name-2.0-1 $name-3.0-1; sed -i s/2.0-1/3.0-1/ $name-3.0-1/desc
              printf 'pkgname = %s\\npkgver = 3.0-1\\narch = any\\n' $name >/srv/.PKGINFO
              tar czf /srv/repo/$name-3.0-1.pkg.tar.gz -C /srv .PKGINFO
            done
            tar czf /srv/repo/tiny.db -- *; touch -d tomorrow /srv/repo/tiny.db");
        let reports =
            site.apply(&[("pkg.installed", json!({"name": "t-a"})), ("pkg.latest", json!({"name": "t-c"}))], &[]);
        says(&reports[0], true, "installed/updated: t-a");
        says(&reports[1], false, "no partial upgrade");
        assert_eq!(site.sh("pacman -Qu || true"), "");
        let whole = site.apply(&[("pkg.latest", json!({"name": "t-c", "sysupgrade": true}))], &[]);
        assert_eq!(whole[0]["changes"]["t-d"]["new"], "3.0-1", "{whole:?}");
    }

    #[test]
    fn with_a_repository_that_dnf_skips_nothing_is_known_to_be_current() {
        let site = Site::of("pkg-dnf");
        site.sh(
            r"printf '[gone]\nname=gone\nbaseurl=file:///gone\ngpgcheck=0\nskip_if_unavailable=1\n' >/etc/yum.repos.d/gone.repo",
        );
        says(&site.apply(&[("pkg.latest", json!({"name": "t-d"}))], &[])[0], false, "could not fetch gone");
    }

    #[test]
    fn with_a_mirror_out_of_reach_nothing_is_known_to_be_current() {
        let (site, closed) = (Site::of("pkg-apt"), Ports::reserve(1));
        let mirror = format!("http://127.0.0.1:{}", closed.first());
        site.sh(&format!("echo 'deb {mirror} s main' >>/etc/apt/sources.list"));
        site.sh("echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/once");
        let states = [("pkg.latest", json!({"name": "t-epoch"})), ("pkg.uptodate", json!({"refresh": true}))];
        for mode in ["test=True", "test=False"] {
            site.apply(&states, &[mode]).iter().for_each(|report| says(report, false, &mirror));
        }
    }

    #[test]
    fn a_source_keeps_the_components_that_were_not_named() {
        let site = Site::of("pkg-apt");
        let stanza = "Types: deb\nURIs: http://h\nSuites: s\nComponents: main restricted universe\nSigned-By: /k.gpg";
        site.sh(&format!("echo '{stanza}' >/etc/apt/sources.list.d/a.sources"));
        let manage = |arguments: Value| {
            says(&site.apply(&[("pkgrepo.managed", arguments)], &[])[0], true, "onfigured");
            site.sh("cat /etc/apt/sources.list.d/a.sources")
        };
        assert_eq!(manage(json!({"name": "deb http://h s universe", "refresh": false})), stanza);
        let more = manage(json!({"name": "deb http://h s universe multiverse", "refresh": false}));
        assert_eq!(more, stanza.replace("universe", "universe multiverse"));
        let fewer = manage(json!({"name": "deb http://h s multiverse", "disabled": true, "refresh": false}));
        assert!(fewer.starts_with(&format!("{stanza}\n\n")) && fewer.contains("Enabled: no"), "{fewer}");
    }

    #[test]
    fn a_new_key_goes_only_to_the_keyring_of_its_source() {
        let site = Site::of("pkg-apt");
        site.sh(r"printf '\231old' >/etc/own.gpg; printf '\231new' >/srv/new.gpg");
        let name = "deb [signed-by=/etc/own.gpg] http://h s main";
        let state = ("pkgrepo.managed", json!({"name": name, "key_url": "/srv/new.gpg", "refresh": false}));
        says(&site.apply(&[state], &[])[0], true, "Configured");
        site.sh("which apt-key && cmp /etc/own.gpg /srv/new.gpg && ! test -e /etc/apt/trusted.gpg");
    }

    #[track_caller]
    fn says(report: &Value, result: bool, words: &str) {
        assert!(report["result"] == result && report["comment"].as_str().unwrap().contains(words), "{report:#}");
    }

    #[test]
    fn a_lock_is_waited_for_up_to_a_limit() {
        // apt looks for a lock on the file; dnf and zypper, for a living process whose id is in it.
        let holding = |file: &str| {
            let take =
                if file.ends_with(".pid") { "f.write(str(os.getpid()))" } else { "fcntl.lockf(f, fcntl.LOCK_EX)" };
            format!(
                "setsid python3 -c 'import fcntl, os, time; f = open(\"{file}\", \"w\"); {take}; f.flush(); \
                 print(os.getpid(), flush=True); time.sleep(900)' >/srv/holder 2>/dev/null </dev/null &\n\
                 until [ -s /srv/holder ]; do sleep 0.05; done"
            )
        };
        let release = "kill $(cat /srv/holder)";
        let managers = [
            ("pkg-apt", "apt-get", "install", holding("/var/lib/dpkg/lock-frontend"), release),
            (
                "pkg-dnf",
                "dnf",
                "install",
                format!("mkdir -p /var/lib/dnf; {}", holding("/var/lib/dnf/rpmdb_lock.pid")),
                release,
            ),
            ("pkg-zypper", "zypper", "install", format!("zypper -q refresh; {}", holding("/run/zypp.pid")), release),
            ("pkg-pacman", "pacman", "-S", "touch /var/lib/pacman/db.lck".into(), "rm /var/lib/pacman/db.lck"),
        ];
        for (case, program, verb, take, give_back) in managers {
            let (site, state) =
                (Site::of(case), [("pkg.installed", json!({"name": "t-a", "refresh": program == "apt-get"}))]);
            site.lock_for_two_attempts(program, verb, &take, give_back);
            site.sandbox.roster(site.lab.entry("web1", 1, &["minion_opts: {pkg_lock_timeout: 0}"]));
            says(&site.apply(&state, &[])[0], false, "still locked after 0 seconds");
            site.sandbox.roster(site.lab.entry("web1", 1, &[]));
            says(&site.apply(&state, &[])[0], true, "were installed/updated: t-a");
            assert!(site.sh("wc -l </srv/attempts").parse::<u32>().unwrap() >= 3, "{program}");
        }
    }

    #[test]
    fn lists_are_refreshed_once_and_only_when_needed() {
        let site = Site::of("pkg-apt");
        let refreshes = || site.sh("touch /srv/refreshes; wc -l </srv/refreshes; rm /srv/refreshes");
        let installed = |name| ("pkg.installed", json!({"name": name}));
        let states = [installed("t-d"), installed("t-a"), installed("t-b")];

        let disk = "find /etc /var/lib/apt /var/lib/dpkg /var/cache/apt -type f -printf '%p %T@\\n' | sort | cksum";
        let before = site.sh(disk);
        assert_eq!(site.apply(&states, &["test=True"])[1]["changes"], json!({"t-a": {"new": "3.0", "old": ""}}));
        assert_eq!((site.sh(disk), refreshes()), (before, "0".into()));
        assert_eq!(site.sh("find /var/tmp -name lists"), "");
        let not_yet_added = [("pkg.installed", json!({"name": "t-a", "fromrepo": "later"}))];
        assert_eq!(site.apply(&not_yet_added, &["test=True"])[0]["changes"]["t-a"]["new"], "3.0");

        site.apply(&states, &[]);
        assert_eq!(refreshes(), "1");
        let by_hand = ("cmd.run", json!({"name": "dpkg -i /srv/main/t-c_1.0.deb"}));
        says(&site.apply(&[installed("t-a"), by_hand, installed("t-c")], &[])[2], true, "already installed");
        site.apply(&[("pkg.installed", json!({"name": "t-f", "refresh": false}))], &[]);
        assert_eq!(refreshes(), "0");
        site.apply(&[installed("t-lib"), ("pkg.installed", json!({"name": "t-nice", "refresh": true}))], &[]);
        assert_eq!(refreshes(), "2");

        site.sh("chmod -x /usr/bin/apt-* /usr/bin/dpkg-query");
        site.apply(&states, &[]).iter().for_each(|report| says(report, true, "already installed"));
    }

    #[test]
    fn apt_changes_only_what_is_asked_for() {
        let site = Site::of("pkg-apt");
        // It is not compressed, and so is text.
        let package = site.lab.try_sh(1, "cat /srv/files/t-file_1.0.deb").success().stdout;
        site.sandbox.write("srv/salt/a 'b' -c=d.deb", package);
        let reports = site.apply(
            &[
                ("pkg.installed", json!({"name": "t-ap."})),
                ("pkg.uptodate", json!({"pkgs": ["t-e"]})),
                ("pkg.removed", json!({"name": "t-e*"})),
                ("pkg.removed", json!({"pkgs": ["t-epoch", {"t-d": "1.0"}]})),
                ("pkg.removed", json!({"name": "t-d", "pkgs": []})),
                ("pkg.installed", json!({"name": "t-virtual"})),
                ("pkg.installed", json!({"name": "t-virtual", "resolve_capabilities": true})),
                ("pkg.installed", json!({"name": "t-a", "version": ">1.0,<3"})),
                ("pkg.held", json!({"name": "t-never"})),
                ("pkg.installed", json!({"name": "t-bad"})),
                ("pkg.removed", json!({"name": "t-bad"})),
                ("pkg.installed", json!({"sources": [{"t-file": "salt://a 'b' -c=d.deb"}]})),
                ("pkg.held", json!({"name": "t-a"})),
                ("pkg.installed", json!({"name": "t-a", "version": "1.0", "update_holds": true})),
                ("pkg.installed", json!({"name": "t-a", "version": "3.0"})),
                ("pkg.latest", json!({"name": "t-a"})),
            ],
            &[],
        );
        says(&reports[0], false, "Unable to locate package t-ap.");
        assert_eq!(reports[1]["changes"], json!({"t-e": {"old": "1.0", "new": "3.0"}}));
        says(&reports[2], false, "'t-e*' is a glob, and matches t-e, t-epoch");
        says(&reports[5], false, "hint: t-virtual is provided by t-real");
        says(&reports[6], true, "already installed");
        says(&reports[7], true, "installed/updated: t-a>1.0,<3");
        says(&reports[8], false, "unable to be held");
        says(&reports[9], false, "Problem encountered installing");
        says(&reports[10], true, "All targeted packages were removed.");
        reports[14..].iter().for_each(|report| says(report, false, "they are being held: t-a"));
        assert_eq!(
            site.call(&["pkg.version", "t-*"]),
            json!({"t-a": "1.0", "t-d": "2.0", "t-e": "3.0", "t-file": "1.0", "t-real": "1.0"})
        );
        assert_eq!(site.call(&["pkg.list_holds"]), json!(["t-a"]));
        assert_eq!(site.call(&["pkg.latest_version", "t-never", "refresh=False"]), "");
    }

    #[test]
    fn hostile_text_stays_data() {
        const TEXTS: [&str; 4] = ["t-d-", "--version", "x'\" $(touch /srv/ran); t-a", "t-a\nt-d purge"];
        let managers = [
            ("pkg-apt", "dpkg --get-selections"),
            ("pkg-dnf", "rpm -qa"),
            ("pkg-zypper", "rpm -qa; grep -s 't-d' /etc/zypp/locks"),
            ("pkg-pacman", "pacman -Q"),
        ];
        for (case, listing) in managers {
            let (site, mut states, mut must_fail) = (Site::of(case), Vec::new(), Vec::new());
            let disk = || site.sh(&format!("{listing} || true; ls /srv | grep -v refreshes"));
            let before = disk();
            for text in TEXTS {
                let tries = [
                    ("pkg.installed", json!({"name": text})),
                    ("pkg.installed", json!({"name": "t-a", "version": format!("1.0 {text}")})),
                    ("pkg.installed", json!({"sources": [{"t-a": format!("/{text}")}]})),
                    ("pkg.latest", json!({"name": text})),
                    ("pkg.held", json!({"name": text})),
                ];
                must_fail.extend(states.len()..states.len() + tries.len());
                states.extend(tries);
                states.extend(["pkg.removed", "pkg.purged", "pkg.unheld"].map(|state| (state, json!({"name": text}))));
                let functions = "install remove purge upgrade hold unhold version latest_version upgrade_available \
                     list_repo_pkgs owner file_list file_dict info_installed get_selections list_holds normalize_name";
                for function in functions.split_whitespace() {
                    let refresh = ["upgrade", "latest_version", "upgrade_available"].contains(&function);
                    let arguments = [json!(text)].into_iter().chain(refresh.then(|| json!({"refresh": false})));
                    states.push(("module.run", json!({format!("pkg.{function}"): arguments.collect::<Vec<_>>()})));
                }
            }
            states.push(("pkg.uptodate", json!({"pkgs": TEXTS})));
            states.push(("pkg.installed", json!({"name": "t-a", "fromrepo": TEXTS[2]})));
            let reports = site.apply(&states, &[]);
            for (index, report) in reports.iter().enumerate() {
                assert!(!must_fail.contains(&index) || report["result"] == false, "{case}: {report:#}");
                assert!(!report.to_string().contains("internal error"), "{case}: {report:#}");
            }
            assert_eq!((reports.len(), disk()), (states.len(), before), "{case}");
        }
    }
}
