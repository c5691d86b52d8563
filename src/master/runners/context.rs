//! Functions and templates that run on this machine for a runner or a reaction.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Run;
use crate::base::job::{Argument, Request};
use crate::base::{Error, Map, Result, Value};
use crate::engine::extensions::Index;
use crate::engine::fileserver::{Bundle, FileRoots, TreeNeeds, Wanted};
use crate::engine::orchestrator::{MasterAnswer, MasterCall, Orchestrator, Step, StepResults};
use crate::engine::progress::RunProgress;
use crate::engine::runtime::{self, LocalFiles};
use crate::engine::{Ctx, PROGRESS, PillarRequest, RUN, Upstream, pillar};
use crate::host::process::refuse_if_stopped;
use crate::master::audit;
use crate::master::batches::STOP_CHECK;
use crate::master::bus::Event;
use crate::master::bus::sockets::{EventSender, Listener};
use crate::master::fleet::{Fleet, Minions};

pub struct OnMaster<'r> {
    run: &'r Run,
    files: LocalFiles,
    /// Whose pillar it has.
    pub id: String,
    pub progress: RunProgress,
    has_failed: AtomicBool,
}

impl<'r> OnMaster<'r> {
    pub fn new(run: &'r Run) -> Result<Self> {
        let files = LocalFiles::of_master(FileRoots::read(&run.settings)?.into());
        Ok(Self { run, files, id: String::new(), progress: RunProgress::default(), has_failed: false.into() })
    }
}

impl Upstream for OnMaster<'_> {
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        self.files.fetch(saltenv, path, sink)
    }

    fn gather(&self, wanted: Wanted) -> Result<Bundle> {
        self.files.gather(wanted)
    }

    fn extensions(&self, needs: &TreeNeeds) -> Index {
        self.files.extensions(needs)
    }

    fn pillar(&self, request: PillarRequest) -> Result<Map> {
        Ok(runtime::compile_pillar(&pillar::Source::new(&self.run.settings)?, &self.id, request, self))
    }

    fn runner_names(&self) -> Vec<&'static str> {
        super::named().map(|(name, _)| name).collect()
    }

    fn runner(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        let mut run = self.run.nested()?;
        let answer = super::call_built_in(name, arguments, &mut run);
        self.has_failed.fetch_or(run.has_failed, Ordering::Relaxed);
        answer
    }

    fn printed(&self, text: &str) {
        (self.run.print)(text);
    }

    fn event(&self, tag: &str, data: Value) {
        match (tag, data, self.run.settings.socket_dir()) {
            (RUN, data, _) => self.progress.note(&data),
            (PROGRESS, data, _) => (self.run.on_progress)(&data),
            (_, Value::Map(data), Ok(folder)) => {
                EventSender::connect(&folder).fire(&Event::new(tag, self.run.marked(data)))
            }
            _ => {}
        }
    }

    fn orchestrator(&self) -> Option<&dyn Orchestrator> {
        Some(self.run)
    }
}

impl Orchestrator for Run {
    fn run_step(&self, step: &Step) -> Result<StepResults> {
        let step = Step { options: self.marked(step.options.clone()), ..step.clone() };
        match (&self.roster, step.is_over_ssh || self.is_over_ssh) {
            (_, false) => Minions(&self.settings).run(&step),
            (Some(roster), _) => roster.run(&step),
            (None, _) => Err(Error::unsupported("only an orchestration can reach the roster's hosts")),
        }
    }

    fn call(&self, call: MasterCall) -> Result<MasterAnswer> {
        super::call_announced(call, &mut self.nested()?)
    }

    fn await_events(&self, timeout: Duration, is_last: &mut dyn FnMut(&str, &Value) -> bool) -> Result<bool> {
        let (listener, started) = (Listener::start(&self.settings.socket_dir()?)?, Instant::now());
        while let Some(left) = timeout.checked_sub(started.elapsed()) {
            refuse_if_stopped()?;
            let event = listener.events.recv_timeout(left.min(STOP_CHECK));
            if event.is_ok_and(|event| event.data().is_ok_and(|data| is_last(&event.tag, &data))) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Gives `work` a context on this machine, with no pillar. A status that it leaves fails the command.
pub fn on_master<T>(run: &mut Run, request: &Request, work: impl FnOnce(&Ctx) -> Result<T>) -> Result<T> {
    let (upstream, is_read_only) = (OnMaster::new(run)?, run.reaction_depth > 0 && audit::is_read_only(&run.settings)?);
    let (answer, retcode) =
        runtime::with_settings_as(is_read_only, &run.settings, request, &upstream, |cx| Ok((work(cx)?, cx.retcode())))?;
    let has_failed = retcode != 0 || upstream.has_failed.into_inner();
    run.has_failed |= has_failed;
    Ok(answer)
}
