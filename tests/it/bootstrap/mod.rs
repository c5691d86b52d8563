//! `natron bootstrap`, on lab hosts and against real Salt masters.

mod input;

mod as_root {
    mod adopt;
    mod cuts;
    mod keys;
    mod life;
    mod readiness;
    mod services;
    mod site;
    mod upgrade;
}
