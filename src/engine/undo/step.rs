//! One state of an undoable run, as its journal has it.

use std::cell::RefCell;

use crate::base::secrets::MASK;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::compile::Chunk;
use crate::engine::{Ctx, Outcome};
use crate::host::Aspect;
use crate::host::journal::{Ending, InStep};

/// The kind of a state's own `undo` command. Its state has the arguments of `cmd.run_all`.
pub const COMMAND: &str = "command";
/// The modules whose changes the journal has, unless a state runs a program of the user's choice.
const REVERTED: &str = "acl alias archive cron file firewalld grains group host ini iptables logrotate mount nftables pkg \
    service ssh_auth ssh_known_hosts sysctl test timezone user";

pub struct Step<'c, 'a> {
    cx: &'c Ctx<'a>,
    chunk: &'c Chunk,
    begun: RefCell<Option<InStep>>,
}

fn is_hidden(chunk: &Chunk) -> bool {
    chunk.low.get("no_log").is_some_and(Value::is_truthy)
}

fn own_command(chunk: &Chunk) -> Option<&Value> {
    chunk.low.get("undo").filter(|command| !command.is_null())
}

/// Whether it is known beforehand that an undo would leave what the state does.
pub fn would_last(chunk: &Chunk) -> bool {
    own_command(chunk).is_none() && !REVERTED.split_whitespace().any(|module| module == chunk.state)
}

/// Such as `cmd.run 'migrate'`.
pub fn name_of(chunk: &Chunk) -> String {
    format!("{} '{}'", chunk.function(), if is_hidden(chunk) { MASK } else { &chunk.id })
}

impl<'c, 'a> Step<'c, 'a> {
    pub fn new(cx: &'c Ctx<'a>, chunk: &'c Chunk) -> Result<Self> {
        if own_command(chunk).is_some_and(|command| command.as_str().is_none_or(str::is_empty)) {
            return Err(
                Error::invocation("`undo` must be a command").hint("if there is nothing to undo, write undo: 'true'")
            );
        }
        Ok(Self { cx, chunk, begun: RefCell::default() })
    }

    /// Comes just before the state's first change, which must not be made after an error.
    pub fn begin(&self, is_python: bool) -> Result<()> {
        let (Self { cx, chunk, .. }, host) = (self, self.cx.host());
        let Some(recorder) = cx.recorder.borrow().clone() else { return Ok(()) };
        let id = cx.secrets.masker().text(if is_hidden(chunk) { MASK.into() } else { chunk.id.clone() });
        let label = map! {
            "id" => id, "function" => chunk.function(), "sls" => chunk.sls(), "has_command" => own_command(chunk).is_some(),
        };
        self.begun.replace(Some(recorder.begin_step(label)));
        if let Some(command) = own_command(chunk) {
            let given = |key: &str| Some((key.into(), chunk.low.get(key)?.clone()));
            let keys = if chunk.state == "cmd" { &["runas", "cwd", "shell", "env"][..] } else { &["runas"] };
            let arguments: Map = keys.iter().filter_map(|key| given(key)).collect();
            host.mark(COMMAND, "", arguments.with("cmd", command.clone()).into())?;
        }
        if is_python { host.note_lasting("what its Python code did") } else { Ok(()) }
    }

    pub fn end(self, outcome: &Outcome) {
        let Some(step) = self.begun.take() else { return };
        let (cx, mut shown) = (self.cx, Value::from(outcome.changes.clone()));
        let is_unexplained = shown.is_truthy() && !step.has_notes() && would_last(self.chunk);
        let noted = if is_unexplained { cx.host().note_lasting("what it changed") } else { Ok(()) };
        let has_diff = shown.get("diff").is_some_and(|diff| diff.to_string().contains("@@ "));
        let file = self.chunk.name().as_str().filter(|_| has_diff).map(|name| cx.host().real_path(name.as_ref()));
        let ending = Ending {
            has_succeeded: outcome.result == Some(true),
            reports_changes: shown.is_truthy(),
            is_public: !is_hidden(self.chunk) && !cx.secrets.masker().value(&mut shown),
            shown_file: file.map(|file| Aspect::Whole.subject(&file)),
        };
        noted.and(step.end(ending)).unwrap_or_else(|error| log::warn!("{error}"));
    }
}
