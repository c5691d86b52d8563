//! A runner in a process of its own, for those that may change this machine or be stopped, and so must not share a daemon's.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::Run;
use crate::base::{Context, Error, Result, message};
use crate::engine::orchestrator::{MasterAnswer, MasterCall};

/// The flag of `natron run` that has it read an [`Assignment`].
pub const FLAG: &str = "assignment";

/// It travels on standard input, since arguments may be secret.
#[derive(Serialize, Deserialize)]
struct Assignment {
    call: MasterCall,
    jid: String,
    user: String,
    reaction_depth: u32,
}

pub fn call(call: MasterCall, run: &Run) -> Result<MasterAnswer> {
    // This one is still there after an upgrade has replaced the file.
    let own = Some(Path::new("/proc/self/exe")).filter(|path| path.exists()).map(PathBuf::from);
    let assignment = message::to_bytes(&Assignment {
        call,
        jid: run.jid.clone(),
        user: run.user.clone(),
        reaction_depth: run.reaction_depth,
    })?;
    let exchange = || {
        let mut command = Command::new(own.map_or_else(std::env::current_exe, Ok)?);
        command.args(["run", &format!("--{FLAG}"), "--config-dir"]).arg(run.settings.config_dir());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // One that ends without reading says why.
        let _ = child.stdin.take().map(|mut input| input.write_all(&assignment));
        child.wait_with_output()
    };
    let output = exchange().context(|| "cannot start a process for the runner")?;
    let said = crate::base::text::lossy(output.stderr);
    let Ok(answer) = message::read::<Result<MasterAnswer>>(&output.stdout) else {
        return Err(Error::execution(format!("the runner ended ({}): {}", output.status, said.trim())));
    };
    said.lines().for_each(|line| log::warn!("A runner says: {line}"));
    answer
}

/// The child's side. Returns what it must print.
pub fn serve(input: &mut dyn Read, mut run: Run) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).context(|| "cannot read the assignment")?;
    let Assignment { call, jid, user, reaction_depth } = message::read(&bytes)?;
    crate::master::audit::note_requester(&user);
    (run.jid, run.user, run.reaction_depth) = (jid, user, reaction_depth);
    message::to_bytes(&super::call_announced(call, &mut run))
}
