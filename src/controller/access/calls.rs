//! Runs the functions that a host leaves to the controller. Each has a thread, which waits while the host answers it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, mpsc as blocking};

use tokio::sync::{Semaphore, mpsc};

use super::Access;
use super::context::{Answers, HostContext};
use crate::base::job::Return;
use crate::base::{Context, Error, Result, Value};
use crate::engine::remote::{Answer, Call, CallContext, Explanation, Question, Reply};
use crate::engine::runtime;

/// As deep as functions may call each other.
const MAX_WAITING: usize = 64;
/// That of a host's main thread, so that the same trees compile.
const STACK_BYTES: usize = 8 << 20;

/// Compiling takes memory, so a large fleet takes turns. A thread that waits for its host holds no turn.
static TURNS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(4 * std::thread::available_parallelism().map_or(1, usize::from)));

/// What the host is to be sent next.
pub enum Step {
    Ask(u32, Question),
    Reply(Result<Reply>),
}

pub struct Calls {
    access: Arc<Access>,
    waiting: HashMap<u32, Thread>,
    asked: u32,
    /// The result of a job that the controller ran. The host has no need of it, and does not get it.
    job_result: Option<Result<Return>>,
}

struct Thread {
    answers: blocking::Sender<Answer>,
    progress: mpsc::Receiver<Progress>,
}

enum Progress {
    Asks(Question),
    Replies(Result<Reply>),
    EndsJob(Result<Return>),
}

impl Calls {
    pub fn new(access: Arc<Access>) -> Self {
        Self { access, waiting: HashMap::new(), asked: 0, job_result: None }
    }

    pub async fn start(&mut self, call: Call) -> Result<Step> {
        if self.waiting.len() == MAX_WAITING {
            return Err(Error::protocol(format!("the host has left {MAX_WAITING} questions unanswered")));
        }
        let context = match self.access.allowed_context(&call.function, &call.arguments) {
            Ok(context) => context,
            Err(refusal) => return Ok(Step::Reply(Err(refusal))),
        };
        let _turn = TURNS.acquire().await;
        let ((answers, answered), (report, progress)) = (blocking::channel(), mpsc::channel(1));
        let access = self.access.clone();
        let work = move || {
            let gone = || Error::protocol("the host is gone");
            let ask = |question| {
                report.blocking_send(Progress::Asks(question)).map_err(|_| gone())?;
                answered.recv().map_err(|_| gone())
            };
            let _ = report.blocking_send(run(&access, call, &context, &ask));
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).context(|| "cannot start a thread")?;
        self.next(Thread { answers, progress }).await
    }

    pub async fn resume(&mut self, number: u32, answer: Answer) -> Result<Step> {
        let thread = self.waiting.remove(&number).ok_or_else(|| Error::protocol("the host answers no question"))?;
        let _turn = TURNS.acquire().await;
        let _ = thread.answers.send(answer);
        self.next(thread).await
    }

    pub async fn follow(&self, explanation: Explanation) {
        let (_turn, access) = (TURNS.acquire().await, self.access.clone());
        let _ = tokio::task::spawn_blocking(move || access.follow(explanation)).await;
    }

    /// The job's result, given the host's.
    pub fn finish(&mut self, of_host: Result<Return>) -> Result<Return> {
        self.waiting.clear();
        of_host.and_then(|of_host| self.job_result.take().unwrap_or(Ok(of_host)))
    }

    async fn next(&mut self, mut thread: Thread) -> Result<Step> {
        let progress = thread.progress.recv().await.ok_or_else(|| Error::protocol("natron failed to answer the host"));
        Ok(match progress? {
            Progress::Asks(question) => {
                self.asked = self.asked.wrapping_add(1);
                self.waiting.insert(self.asked, thread);
                Step::Ask(self.asked, question)
            }
            Progress::Replies(reply) => Step::Reply(reply),
            Progress::EndsJob(result) => {
                self.job_result = Some(result);
                Step::Reply(Ok(Reply::Returned { value: Value::Null, retcode: 0, secrets: Value::Null }))
            }
        })
    }
}

fn run(access: &Access, call: Call, context: &CallContext, ask: &dyn Fn(Question) -> Result<Answer>) -> Progress {
    let Call { function, arguments, retcode, grains } = call;
    let host = HostContext::new(access, grains, Answers::Live(ask));
    let progress = host.run(context, |cx| {
        cx.set_retcode(retcode);
        let outcome = cx.call_here(&function, arguments);
        Ok(match host.states.take() {
            Some(states) => Progress::Replies(Ok(Reply::Compiled { states })),
            None if context.depth == 0 => Progress::EndsJob(runtime::conclude(cx, outcome)),
            None => Progress::Replies(outcome.map_err(|error| cx.secrets.masker().error(error)).map(|value| {
                Reply::Returned { secrets: cx.secrets.within(&value).to_value(), value, retcode: cx.retcode() }
            })),
        })
    });
    progress.unwrap_or_else(|error| Progress::Replies(Err(error)))
}
