//! `keyboard.*`

use super::system::Keyboard;
use crate::base::Result;
use crate::engine::{Ctx, functions};

functions! {
    /// Return the console's layout.
    struct GetSystem as "keyboard.get_sys", Reads => get_system {}

    /// Return that of X.
    struct GetX as "keyboard.get_x", Reads => get_x {}

    /// Set the console's layout.
    struct SetSystem as "keyboard.set_sys" => set_system {
        /// Such as `us`.
        layout: String,
    }

    /// Set that of X, until it ends.
    struct SetX as "keyboard.set_x" => set_x { like: SetSystem }
}

fn get_system(_: GetSystem, _: &Ctx) -> Result<String> {
    Keyboard::Console.layout()
}

fn get_x(_: GetX, _: &Ctx) -> Result<String> {
    Keyboard::X.layout()
}

fn set_system(args: SetSystem, cx: &Ctx) -> Result<String> {
    Keyboard::Console.set_layout(cx.host(), &args.layout).map(|()| args.layout)
}

fn set_x(SetX { like }: SetX, cx: &Ctx) -> Result<String> {
    Keyboard::X.set_layout(cx.host(), &like.layout).map(|()| like.layout)
}
