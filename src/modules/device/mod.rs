//! What a proxy minion does with its device. There, `pkg` and `service` are `device_pkg` and `device_service`.

mod functions;
mod packages;
mod services;
pub mod system;
