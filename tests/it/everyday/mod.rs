//! What natron adds to Salt for daily work: projects, notes, the recap, files, shells and the history.

mod causes;
mod files;
mod fleet;
mod history;
mod project;
mod shell;
mod tutorial;

use crate::support::{Sandbox, Sshd};

/// Hosts h1 to hN, all on one server.
fn hosts(server: &Sshd, count: usize) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    let entry = |n| {
        let opts = format!("minion_opts: {{cachedir: {}}}", server.files.text_path(&format!("cache{n}")));
        server.entry(&format!("h{n}"), &[&opts, &format!("set_path: /h{n}:$PATH")])
    };
    sandbox.roster((1..=count).map(entry).collect::<String>());
    sandbox
}
