//! Salt's `gem` module, as 3006 has it: Ruby's packages. It knows neither rvm nor rbenv.

mod functions;
mod states;
mod system;
