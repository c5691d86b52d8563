//! Where states, pillar and settings come from, other than folders.

mod git;
mod git_logins;
mod pillars;
mod vault;

use serde_json::Value;

use crate::support::{Output, Salt, Sandbox};

/// `config/minion`, for `natron call` and `salt-call`.
fn configure(sandbox: &Sandbox, settings: &str) {
    let own = "id: web1\nmaster: 127.0.0.1\nfile_client: local\nenable_fqdns_grains: false\n";
    sandbox.write("config/minion", format!("{}{own}{settings}\n", sandbox.read("config/master")));
}

fn call(sandbox: &Sandbox, words: &[&str]) -> Output {
    sandbox.natron(&["call", "--out=json"]).args(words).run()
}

#[track_caller]
fn value(sandbox: &Sandbox, words: &[&str]) -> Value {
    call(sandbox, words).success().json()["local"].take()
}

/// natron's answer, which must be Salt's too.
#[track_caller]
fn agreed(sandbox: &Sandbox, words: &[&str]) -> Value {
    let salt = Salt::reference().program("salt-call", sandbox).args(["--out=json", "-c"]).arg(sandbox.path("config"));
    let ours = value(sandbox, words);
    assert_eq!(ours, salt.args(words).run().success().json()["local"], "{words:?}");
    ours
}

/// Runs a script in a repository, which is made at first. `save FILE TEXT` commits a file. Returns its address.
#[track_caller]
pub fn repository(sandbox: &Sandbox, name: &str, script: &str) -> String {
    let prelude = r#"git init -qb master "$1"; cd "$1"; git config user.name a; git config user.email a@localhost
        save() { mkdir -p "$(dirname "$1")"; printf "$2" >"$1"; git add -A; git commit -qm "$1"; }"#;
    sandbox.program("sh").args(["-ec", &format!("{prelude}\n{script}"), "sh"]).arg(sandbox.path(name)).run().success();
    format!("file://{}", sandbox.text_path(name))
}
