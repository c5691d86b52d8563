//! `x509.*`

mod create;
#[expect(non_snake_case, reason = "an argument has Salt's name")]
mod inspect;
