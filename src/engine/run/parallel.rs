//! The states with `parallel: True` that are under way.

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;

use super::call::{self, Order};
use crate::base::{Map, Value};
use crate::engine::Ctx;

/// Each needs a thread and a few descriptors, of which a process may have only 1024.
const MOST_AT_ONCE: usize = 200;

/// A chunk's index and its report.
type Finished = (usize, Map);

pub struct Parallel<'scope, 'env, 'a> {
    cx: &'scope Ctx<'a>,
    threads: &'scope Scope<'scope, 'env>,
    sender: Sender<Finished>,
    receiver: Receiver<Finished>,
    finished: VecDeque<Finished>,
    running: HashSet<usize>,
}

impl<'scope, 'env, 'a> Parallel<'scope, 'env, 'a> {
    pub fn new(cx: &'scope Ctx<'a>, threads: &'scope Scope<'scope, 'env>) -> Self {
        let (sender, receiver) = channel();
        Self { cx, threads, sender, receiver, finished: VecDeque::new(), running: HashSet::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn is_running(&self, index: usize) -> bool {
        self.running.contains(&index)
    }

    pub fn is_full(&self) -> bool {
        let most = self.cx.opts.get("state_max_parallel").and_then(Value::as_int).filter(|most| *most > 0);
        self.running.len() >= most.unwrap_or(MOST_AT_ONCE).min(MOST_AT_ONCE)
    }

    pub fn start(&mut self, index: usize, number: usize, order: Order<'scope>) {
        let (cx, sender, chunk) = (self.cx, self.sender.clone(), order.chunk);
        let numbered = move |mut report: Map| {
            report.insert("__run_num__".into(), number.into());
            (index, report)
        };
        let work = move || {
            let mut report = order.perform(cx).report;
            if !report.contains_key("skip_watch") {
                report.insert("__parallel__".into(), true.into());
            }
            let _ = sender.send(numbered(report));
        };
        self.running.insert(index);
        // SAFETY: of what the work captures, only `cx` is not `Send`.
        if let Err(error) = unsafe { cx.alongside(self.threads, work) } {
            self.finished.push_back(numbered(call::not_run(chunk, false, &error.to_string())));
        }
    }

    pub fn take_finished(&mut self) -> Option<Finished> {
        let finished = self.finished.pop_front().or_else(|| self.receiver.try_recv().ok())?;
        self.running.remove(&finished.0);
        Some(finished)
    }

    /// Returns when [`Self::take_finished`] has one.
    pub fn wait_for_one(&mut self) {
        if self.finished.is_empty() {
            let receiver = &mut self.receiver;
            self.finished.extend(self.cx.while_waiting(move || receiver.recv()));
        }
    }
}

/// The threads can end only while this one waits.
impl Drop for Parallel<'_, '_, '_> {
    fn drop(&mut self) {
        while !self.is_idle() {
            self.wait_for_one();
            self.take_finished();
        }
    }
}
