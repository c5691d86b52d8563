//! A job over SSH has two sides. The controller reads the state tree and decides which files the host may have; the
//! host does all that touches its machine. Each side calls the other's functions by name.

mod placement;
mod trace;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use placement::Placement;
pub(super) use trace::Traces;

use super::PillarRequest;
use crate::base::job::Argument;
use crate::base::{Map, Result, Value};

/// The controller, as a host sees it.
pub trait Controller {
    /// `answer` answers what the controller asks meanwhile.
    fn call(&self, call: Call, answer: &mut dyn FnMut(Question) -> Answer) -> Result<Reply>;

    /// None, unless the job uses one.
    fn extensions(&self) -> Result<super::extensions::Index>;

    /// Says why the next request is made. It has no answer.
    fn explain(&self, explanation: Explanation) -> Result<()>;
}

/// A host, as the controller sees it.
pub trait RemoteHost {
    fn ask(&self, question: Question) -> Result<Answer>;

    /// Whether a template of the host's is being run again, only to learn what it reads.
    fn is_replay(&self) -> bool;

    /// A template that comes from the host may read only what the host may have, and allows nothing.
    fn set_running_its_code(&self, is_running: bool);

    fn is_running_its_code(&self) -> bool;

    /// Lets the host have what this call names.
    fn allow_call(&self, function: &str, arguments: &[Argument], context: &Arc<CallContext>);

    /// The same for a state, given all its arguments.
    fn allow_state(&self, id: &str, function: &str, arguments: &Map, context: &Arc<CallContext>);

    /// Lets the host have the tree's extensions.
    fn allow_extensions(&self);

    /// Answers the host's call with states for it to run.
    fn send_states(&self, states: States);

    /// The master's settings, which say where its gpg keys are.
    fn master_settings(&self) -> &Map;
}

/// A function that the host wants the controller to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub arguments: Vec<Argument>,
    pub retcode: i32,
    pub grains: GatheredGrains,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// `secrets` are those in the value that the controller knows of.
    Returned {
        value: Value,
        retcode: i32,
        secrets: Value,
    },
    Compiled {
        states: States,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct States {
    pub chunks: Value,
    /// Those in the chunks that the controller knows of.
    pub secrets: Value,
    pub context: CallContext,
}

/// What a call takes over from the state run, or the function, that makes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallContext {
    pub saltenv: String,
    pub pillar_query: PillarRequest,
    /// What templates see in `opts` beside the settings, once a state function has said so.
    pub template_opts: Option<Map>,
    /// The pillar as templates have changed it, if they have.
    pub changed_pillar: Option<Value>,
    /// How many calls are under way.
    pub depth: u32,
    pub is_dry_run: bool,
}

/// What only the host can tell a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Function {
        name: String,
        arguments: Vec<Argument>,
    },
    /// Calls a function only if the tree's Python defines it: see [`crate::render::Python::call_in_place`].
    Extension {
        name: String,
        arguments: Vec<Argument>,
    },
    /// Whether the tree's Python defines a function, and how.
    Describe {
        name: String,
    },
    Filter {
        name: String,
        value: Value,
        positional: Vec<Value>,
        keywords: Map,
    },
    /// The text of a file to import, or null.
    File {
        path: String,
    },
    /// Has the host gather one grain, or all.
    Grain {
        name: Option<String>,
    },
}

impl Question {
    /// What is asked, without the arguments, in which a time or a random number may differ from run to run.
    pub fn subject(&self) -> &str {
        match self {
            Self::Function { name, .. } | Self::Filter { name, .. } | Self::File { path: name } => name,
            Self::Extension { name, .. } | Self::Describe { name } => name,
            Self::Grain { name } => name.as_deref().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub outcome: Result<Value>,
    pub retcode: i32,
    /// If they are no longer what the controller knows.
    pub grains: Option<GatheredGrains>,
    pub has_new_pillar: bool,
}

/// The grains that a host has at hand. Others may take seconds, so they wait until a template reads them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GatheredGrains {
    pub values: Map,
    pub pending: Vec<String>,
}

/// The templates that the host is in the middle of, the outermost first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub traces: Vec<Trace>,
    pub grains: GatheredGrains,
}

/// A render on the host, so far. With it the controller can repeat the render without asking anything twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub state_id: String,
    pub origin: String,
    pub saltenv: String,
    pub variables: Map,
    pub answers: Vec<TracedAnswer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TracedAnswer {
    pub subject: String,
    pub outcome: Result<Value>,
}
