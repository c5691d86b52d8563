//! Salt's `rabbitmq` functions and `rabbitmq_*` states.

mod functions;
mod parameter_states;
mod states;
mod system;
mod user_states;
