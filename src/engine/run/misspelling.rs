//! Salt's states ignore the arguments that they do not know, so `mdoe: '0600'` leaves a file open to all and succeeds.

use super::Function;
use crate::engine::Misspelling;
use crate::engine::compile::Chunk;
use crate::engine::misspelling::is_near;

/// Every state takes these, and they decide when it runs or whether it does.
const OF_ANY_STATE: &str = "require require_any require_in watch watch_any watch_in onchanges onchanges_any onchanges_in \
    onfail onfail_any onfail_all onfail_in prereq prereq_in listen listen_in onlyif unless creates check_cmd order runas \
    failhard";
/// These decide what is installed, kept or allowed, or a file's content, owner or mode, in the states that take them.
const OF_SOME_STATES: &str = "source source_hash contents contents_pillar contents_grains dataset dataset_pillar \
    template context defaults replace user group mode file_mode dir_mode \
    backup exclude_pat options version hold";
/// These decide what a command does, or how it is judged.
const OF_COMMANDS: &str = "args cwd env shell stateful stdin success_retcodes timeout umask";

/// The arguments that its function takes without knowing them, and that look like one that matters.
pub fn suspects(chunk: &Chunk, function: &Function) -> Vec<Misspelling> {
    // Its other arguments are those of the function that it calls.
    if chunk.state == "module" {
        return Vec::new();
    }
    // `users` beside `user` is another thing, but `requires` beside `require` is not.
    let own = OF_SOME_STATES.split(' ').chain(OF_COMMANDS.split(' ').filter(|_| chunk.state == "cmd"));
    let own = own.filter(|name| function.takes(name) && !chunk.low.contains_key(*name));
    let meant: Vec<_> = OF_ANY_STATE.split(' ').chain(own).collect();
    let unknown = chunk.low.iter().filter_map(|(name, value)| Some((name.as_str()?, value)));
    let suspect = |(typed, value): (&str, &crate::base::Value)| {
        let meant = *meant.iter().find(|meant| is_near(typed, meant))?;
        // `create: True` is an argument of other file states.
        (meant != "creates" || value.as_bool().is_none()).then(|| Misspelling { typed: typed.into(), meant })
    };
    unknown
        .filter(|(name, _)| !function.knows(name) && !function.may_read.iter().any(|word| word == name))
        .filter_map(suspect)
        .collect()
}
