//! What an undo does to running services. It stops them in their turn, and starts or reloads them once all else is back.

use crate::base::{Error, Result, Value};
use crate::host::Host;
use crate::host::journal::{Contents, Entry, Subject};
use crate::modules::service::system::Action;
use crate::modules::service::system::journal::{DEFINED, RESTART, is_running};

/// Whether a package of the run has brought it, and so takes it away again.
pub fn came_with_package(contents: &Contents, service: &str) -> bool {
    let name = service.strip_suffix(".service").unwrap_or(service);
    let name = name.split_once('@').map_or(name.into(), |(template, _)| format!("{template}@"));
    contents.entries.get(&Subject::new(DEFINED, name)).is_some_and(|entry| entry.before.is_null())
}

pub fn should_run(contents: &Contents, subject: &Subject, entry: &Entry) -> bool {
    entry.before.is_truthy() && !came_with_package(contents, &subject.text())
}

/// `None` if it is as it should be.
pub fn action(host: &Host, contents: &Contents, subject: &Subject, entry: &Entry) -> Result<Option<Action>> {
    let name = subject.text();
    let was_told = |action: &Action| {
        let mark = Value::from(vec![&*name, action.verb()]);
        contents.entries.iter().any(|(subject, entry)| subject.kind == RESTART && entry.before == mark)
    };
    Ok(match (should_run(contents, subject, entry), is_running(host, &name)?.is_truthy()) {
        (true, true) => [Action::Restart, Action::ForceReload, Action::Reload].into_iter().find(was_told),
        (true, false) => Some(Action::Start),
        (false, is_running) => is_running.then_some(Action::Stop),
    })
}

pub fn carry_out(host: &Host, name: &str, action: Action) -> Result<()> {
    let service = host.service(name);
    service.refresh(host)?;
    if let Some(systemd) = service.manager.systemd().filter(|_| action != Action::Stop) {
        systemd.forget_failures(host, name);
    }
    let has_succeeded = service.control(host, action, false)?;
    match has_succeeded && service.status(host, None)?.is_running == (action != Action::Stop) {
        true => Ok(()),
        false => Err(Error::execution(format!("its {} has failed", action.verb()))),
    }
}
