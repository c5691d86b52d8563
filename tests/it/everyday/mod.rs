//! What natron adds to Salt for daily work: projects, secrets, the recap, batches and the history.

mod fleet;
mod history;
mod project;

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
