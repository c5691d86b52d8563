//! What one render may use. A render that another starts shares its limits.

use std::cell::Cell;
use std::time::Duration;

use super::fault::{Outcome, fail};
use crate::host::Observer;

/// Of one text, and of a template's output.
pub const MAX_TEXT: usize = 64 << 20;
/// Of one list, and of the values that go to one function.
pub const MAX_ITEMS: usize = 2_000_000;
/// As in Jinja's sandbox.
pub const MAX_RANGE: usize = 100_000;
/// Of lists and maps that are printed, compared or passed on.
const MAX_DATA_DEPTH: usize = 128;
/// Of macros, imports and includes within each other.
const MAX_CALL_DEPTH: usize = 200;
const MAX_MEMORY: usize = 512 << 20;
/// Some seconds of work. Unit tests run unoptimised, and a fuzzer has other inputs to try.
const MAX_STEPS: usize = match (cfg!(fuzzing), cfg!(test)) {
    (true, _) => 5_000,
    (_, true) => 1_000_000,
    _ => 100_000_000,
};
/// Steps differ in cost, so a render that has taken this many may also take only so much of the processor's time.
const MANY_STEPS: usize = 500_000;
const MAX_TIME: Duration = Duration::from_secs(if cfg!(debug_assertions) { 30 } else { 4 });
const STEPS_BETWEEN_LOOKS: usize = 4096;
/// Work on a large value counts as a step for each such part.
const BYTES_PER_STEP: usize = 16 << 10;
/// Half of the smallest stack that a thread of ours has.
const MAX_STACK: usize = 1 << 20;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static NEXT_LOOK: Cell<usize> = const { Cell::new(0) };
    static STARTED: Cell<Option<Duration>> = const { Cell::new(None) };
    static MEMORY: Cell<usize> = const { Cell::new(0) };
    static MEMORY_BEFORE: Cell<usize> = const { Cell::new(0) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
}

/// Held while a template or a macro runs.
pub struct Level(());

impl Level {
    pub fn enter() -> Outcome<Self> {
        let depth = DEPTH.get();
        if depth == 0 {
            STEPS.set(0);
            NEXT_LOOK.set(STEPS_BETWEEN_LOOKS);
            STARTED.set(None);
            MEMORY_BEFORE.set(MEMORY.get());
            STACK_START.set(stack_position());
        } else if depth > MAX_CALL_DEPTH {
            fail!("maximum recursion depth exceeded: the limit is {MAX_CALL_DEPTH} levels of macros and templates");
        }
        step()?;
        DEPTH.set(depth + 1);
        Ok(Self(()))
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker).addr()
}

/// Checks the stack and the memory.
pub fn room() -> Outcome<()> {
    if STACK_START.get().abs_diff(stack_position()) > MAX_STACK {
        fail!("maximum recursion depth exceeded: the limit is {} MiB of stack", MAX_STACK >> 20);
    }
    if MEMORY.get().saturating_sub(MEMORY_BEFORE.get()) > MAX_MEMORY {
        fail!("the template's values take more than the limit of {} MiB", MAX_MEMORY >> 20);
    }
    Ok(())
}

/// Counts a statement, a round of a loop, or a call.
pub fn step() -> Outcome<()> {
    STEPS.set(STEPS.get() + 1);
    if STEPS.get() > MAX_STEPS {
        fail!("the template takes more than the limit of {MAX_STEPS} steps; look for a loop that never ends");
    }
    if STEPS.get() >= NEXT_LOOK.get() {
        NEXT_LOOK.set(STEPS.get() + STEPS_BETWEEN_LOOKS);
        let now = Observer.processor_time();
        let started = STARTED.get().unwrap_or(now);
        STARTED.set(Some(started));
        if STEPS.get() > MANY_STEPS && now.saturating_sub(started) > MAX_TIME {
            let seconds = MAX_TIME.as_secs();
            fail!(
                "the template computes for more than the limit of {seconds} seconds; look for a loop that never ends"
            );
        }
    }
    Ok(())
}

/// Counts a value's bytes for as long as it lives.
#[derive(Default)]
pub struct Charge(Cell<usize>);

impl Charge {
    pub fn of(bytes: usize) -> Self {
        let charge = Self::default();
        charge.set(bytes);
        charge
    }

    pub fn set(&self, bytes: usize) {
        let before = self.0.replace(bytes);
        MEMORY.set(MEMORY.get() + bytes - before);
        STEPS.set(STEPS.get() + bytes.saturating_sub(before) / BYTES_PER_STEP);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

pub fn text_fits(bytes: usize) -> Outcome<()> {
    if bytes > MAX_TEXT {
        fail!("text is longer than the limit of {} MiB", MAX_TEXT >> 20);
    }
    Ok(())
}

pub fn items_fit(count: usize) -> Outcome<()> {
    if count > MAX_ITEMS {
        fail!("data has more than the limit of {MAX_ITEMS} items");
    }
    Ok(())
}

/// The depth of what a list or map at `depth` holds.
pub fn deeper(depth: usize) -> Outcome<usize> {
    if depth >= MAX_DATA_DEPTH {
        fail!("data contains itself, or is nested deeper than the limit of {MAX_DATA_DEPTH} levels");
    }
    Ok(depth + 1)
}
