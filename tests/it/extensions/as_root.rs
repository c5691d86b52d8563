//! Each way to run a job, on a host with Python and on one without.

use std::path::Path;

use serde_json::json;

use super::{SHOW_FILES, answer, check_each_kind, fixture, host_settings, master_settings};
use crate::support::{Kind, Lab, Master, Output, Sandbox, pypi_package, wait_until};

const NATRON: &str = env!("CARGO_BIN_EXE_natron");
const SCRATCH: &str = "/srv/scratch";

fn start(kind: Kind, settings: &str) -> Lab {
    let shown = format!("{}:{}", Path::new(NATRON).parent().unwrap().display(), fixture(""));
    let lab = Lab::start_with(kind, 1, "", &shown);
    lab.sh(1, &format!("mkdir -p {SCRATCH} /etc/salt; cat >/etc/salt/minion <<'END'\n{settings}END"));
    lab
}

fn files(lab: &Lab) -> String {
    lab.sh(1, &format!("cd {SCRATCH}; {SHOW_FILES}"))
}

/// What needs Python fails by name, and the rest works.
#[track_caller]
fn check_without_python(job: &dyn Fn(&[&str]) -> Output, lab: &Lab) {
    assert_eq!(answer(job(&["cmd.run", "echo plain"])), "plain");
    for (words, file) in [
        (&["store.list"][..], "shop.py"),
        (&["grains.get", "rack"], "rack.py"),
        (&["sdb.get", "sdb://backwards/abc"], "mirror.py"),
        (&["state.single", "note.waiting", "name=a"], ".py"),
        (&["state.apply", "all"], ".py"),
    ] {
        let output = job(words);
        let says = |text| output.to_string().contains(text);
        assert!(output.status != 0 && says(file) && says("web1 has no python3") && says("install python3"), "{output}");
    }
    assert_eq!(files(lab), "");
}

fn controller(lab: &Lab) -> Sandbox {
    let opts = "minion_opts: {backwards: {driver: mirror, prefix: '>'}}";
    let sandbox = lab.sandbox(&[&format!("grains: {{scratch: {SCRATCH}}}"), opts]);
    sandbox.write("config/master.d/tree.conf", master_settings());
    sandbox
}

#[test]
fn over_ssh() {
    let lab = start(Kind::Debian, "");
    let sandbox = controller(&lab);
    let job = |words: &[&str]| sandbox.ssh(&["--out=json", "web1"]).args(words).run();
    job(&["state.apply", "all", "test=True"]).success();
    assert_eq!(files(&lab), "");
    check_each_kind(&job, &|| files(&lab));
    assert_eq!(answer(job(&["state.show_top"])), json!({"base": ["plain"]}));

    let host = json!({"host": "127.0.0.1", "port": lab.port(1), "user": "root", "priv": lab.key()});
    let listed = sandbox.write("listed.json", json!({"one": host, "other": host}).to_string());
    sandbox.append("config/master", format!("listed_file: {}\n", listed.display()));
    let pinged = sandbox.ssh(&["--out=json", "--roster=listed", "on*", "test.ping"]).run();
    assert_eq!(pinged.success().json(), json!({"one": true}));
}

#[test]
fn over_ssh_without_python() {
    let lab = start(Kind::NoPython, "");
    let sandbox = controller(&lab);
    let job = |words: &[&str]| sandbox.ssh(&["--out=json", "web1"]).args(words).run();
    check_without_python(&job, &lab);
    // The controller's Python renders these.
    sandbox.write("config/master.d/tree.conf", master_settings().replace("/tree", "/tree/kinds"));
    sandbox.append("config/master.d/tree.conf", "exclude_ext_pillar: [inventory]\n");
    job(&["state.show_sls", "objects"]).success().stdout_has("/srv/scratch/objects/inner");
}

fn locally(lab: &Lab, words: &[&str]) -> Output {
    lab.try_sh(1, &format!("{NATRON} call --local --out=json {}", shlex::try_join(words.iter().copied()).unwrap()))
}

#[test]
fn on_the_host_itself() {
    let lab = start(Kind::Debian, &(master_settings() + &host_settings(SCRATCH)));
    check_each_kind(&|words| locally(&lab, words), &|| files(&lab));
}

#[test]
fn on_a_host_without_python() {
    // Here the pillar would need Python too.
    let roots = format!("file_roots: {{base: [{}]}}\n", fixture("tree"));
    let lab = start(Kind::NoPython, &(roots + &host_settings(SCRATCH)));
    lab.sh(
        1,
        &format!(
            "mkdir -p /srv/pillar; cd /srv/pillar; echo 'base: {{web1: [a]}}' >top.sls; echo 'folder: {SCRATCH}' >a.sls"
        ),
    );
    check_without_python(&|words| locally(&lab, words), &lab);
}

fn minion(kind: Kind) -> (Master, Lab) {
    let master = Master::builder(Master::V3008).setting(&(master_settings() + "auto_accept: true")).start_natron();
    let own = format!("master: 127.0.0.1\nmaster_port: {}\nbeacons: {{pulse: [{{rate: 60}}]}}\n", master.ret_port());
    let lab = start(kind, &(own + &host_settings(SCRATCH)));
    lab.sh(1, &format!("{NATRON} minion -d"));
    wait_until("the minion", || master.natron("exec", &["-t2", "web1", "test.ping"]).run().status == 0);
    (master, lab)
}

fn through(master: &Master, words: &[&str]) -> Output {
    master.natron("exec", &["--out=json", "--static", "--timeout=60", "web1"]).args(words).run()
}

#[test]
fn on_a_minion() {
    let (master, lab) = minion(Kind::Debian);
    let job = |words: &[&str]| through(&master, words);
    job(&["store.list"]).exits(1).stdout_has("is not available");
    assert_eq!(answer(job(&["saltutil.sync_all"]))["grains"], json!(["grains.rack"]));
    check_each_kind(&job, &|| files(&lab));
    assert_eq!(answer(job(&["state.show_top"])), json!({"base": ["plain"]}));

    job(&["--return=ledger", "test.ping"]).success();
    wait_until("the returner", || files(&lab).contains("ledger:web1 test.ping True"));
    let run = |words: &[&str]| master.natron("run", &["--out=json"]).args(words).run().success();
    run(&["state.event", "salt/beacon/web1/pulse/beat", "count=1"]).stdout_has(r#""rate": 60"#);
    assert_eq!(run(&["census.count", "web*"]).json(), json!({"answering": ["web1"]}));
}

#[test]
fn on_a_minion_without_python() {
    let (master, lab) = minion(Kind::NoPython);
    let job = |words: &[&str]| through(&master, words);
    job(&["saltutil.sync_all"]).exits(1).stdout_has("rack.py: it needs Python");
    check_without_python(&job, &lab);
    job(&["--return=ledger", "cmd.run", &format!("echo a >{SCRATCH}/a")]).exits(1).stdout_has("has no python3");
    assert_eq!(files(&lab), "");
    wait_until("the beacon", || lab.sh(1, "cat /var/log/salt/minion").contains("The beacon pulse failed"));
}

#[test]
fn a_provider_serves_the_package_states() {
    let lab = start(Kind::Debian, "");
    let provider = "def __virtual__(): return 'pkg'\n\
        def list_pkgs(**kwargs): return dict(__context__.setdefault('held', {}))\n\
        def install(name=None, pkgs=None, **kwargs):\n    \
            __context__['held'].update({it: '1' for it in pkgs or [name]})\n    \
            return {it: {'old': '', 'new': '1'} for it in pkgs or [name]}";
    let sandbox = lab.sandbox(&[]);
    sandbox.write("srv/salt/_modules/toypkg.py", provider);
    let reports = answer(sandbox.ssh(&["--out=json", "web1", "state.single", "pkg.installed", "name=toy"]).run());
    assert_eq!(reports["pkg_|-toy_|-toy_|-installed"]["changes"], json!({"toy": {"old": "", "new": "1"}}));
}

#[test]
fn salts_apache_extension_works_unchanged() {
    let lab = Lab::start(Kind::Debian, 1, "apache2");
    let (sandbox, package) = (lab.sandbox(&[]), pypi_package("saltext-apache==1.0.1").join("saltext/apache"));
    for kind in ["modules", "states"] {
        sandbox
            .program("cp")
            .arg("-r")
            .arg(package.join(kind))
            .arg(sandbox.path(&format!("srv/salt/_{kind}")))
            .run()
            .success();
    }
    let sls = "rewrite: apache_module.enabled\n000-default: apache_site.disabled\ncharset: apache_conf.disabled\n\
        /etc/apache2/own.conf: {apache.configfile: [config: [VirtualHost: {this: '*:80', ServerName: [a.test]}]]}";
    sandbox.write("srv/salt/web.sls", sls);
    let job = |words: &[&str]| answer(sandbox.ssh(&["--out=json", "web1"]).args(words).run());
    let changing = |test| {
        let reports = job(&["state.apply", "web", test]);
        reports.as_object().unwrap().values().filter(|report| report["changes"] != json!({})).count()
    };
    assert_eq!(["test=True", "test=False", "test=False"].map(changing), [4, 4, 0]);
    let left = lab.sh(1, "cd /etc/apache2; ls mods-enabled/rew* sites-enabled; grep Name own.conf");
    assert_eq!(left, "mods-enabled/rewrite.load\n\nsites-enabled:\nServerName a.test");
    lab.sh(1, "mkdir -p /run/lock");
    assert!(job(&["apache.version"]).as_str().unwrap().starts_with("Apache/2.4"));
    assert!(job(&["apache.directives"]).to_string().contains("ServerName"), "natron's own module lacks this");
}
