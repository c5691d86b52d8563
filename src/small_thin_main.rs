//! The small thin: the thin's own source, compiled once more with only the functions of [`engine::small_thin`].
//! It cannot use the library, whose registry keeps every module in a program.

#![allow(dead_code, unused_imports, unused_macros, reason = "the library's build checks what is used")]

mod base;
mod engine;
mod host;
mod pki;
mod render;
mod thin;

mod modules {
    mod cmd {
        mod functions;
    }
    mod test {
        mod functions;
    }
}

const IS_SMALL_THIN: bool = true;

fn main() -> std::process::ExitCode {
    thin::main(|request, identity, link| engine::runtime::run_in_small_thin(request, &identity, link))
}
