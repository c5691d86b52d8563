//! Reverting an undoable run: `state.undo`, `state.confirm` and `state.undo_list`.

mod functions;
mod kinds;
mod reports;
mod revert;
mod services;
