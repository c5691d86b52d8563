//! Functions that make, start, stop and remove containers, and run commands in them.

use std::time::Instant;

use super::{Named, engine};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, Unsupported, Words, functions};
use crate::modules::docker::system::containers::Container;
use crate::modules::docker::system::images::elapsed;
use crate::modules::docker::system::specification::{Run, Specification};

const PATH: &str = "PATH=/bin:/usr/bin:/sbin:/usr/sbin:/opt/bin:/usr/local/bin:/usr/local/sbin";

functions! {
    struct New {
        /// The image. It is pulled if it is missing.
        image: String,
        /// The container's name.
        name: Option<String> = None,
    }

    /// Make a container.
    struct Create as "docker.create" => create {
        new: New,
        /// Start it too.
        start: bool = false,
        specification: Specification,
    }

    /// Make a container, start it, and wait for its end.
    struct RunContainer as "docker.run_container" => run_container { new: New, run: Run }

    /// Remove a container.
    struct Remove as "docker.rm" => remove {
        named: Named,
        /// Kill it if it runs.
        force: bool = false,
        /// Remove its nameless volumes too.
        volumes: bool = false,
        /// Stop it if it runs.
        stop: bool = false,
        /// The seconds that it has for that.
        timeout: Option<u32> = None,
    }

    /// Rename a container.
    struct Rename as "docker.rename" => rename {
        named: Named,
        /// The new name.
        new_name: String,
    }

    /// Start a container.
    struct Start as "docker.start" => start { named: Named }

    /// Stop a container.
    struct Stop as "docker.stop" => stop {
        named: Named,
        /// The seconds before it is killed.
        timeout: Option<u32> = None,
        /// Stop it even if it is paused.
        unpause: bool = false,
    }

    /// Stop a container and start it again.
    struct Restart as "docker.restart" => restart {
        named: Named,
        /// The seconds before it is killed.
        timeout: u32 = 10,
    }

    /// Kill a container.
    struct Kill as "docker.kill" => kill { named: Named }

    /// Freeze a container's processes.
    struct Pause as "docker.pause" | "docker.freeze" => pause { named: Named }

    /// Let them go on.
    struct Unpause as "docker.unpause" | "docker.unfreeze" => unpause { named: Named }

    /// Send a signal to a container.
    struct Signal as "docker.signal" => signal {
        named: Named,
        /// Its name or number.
        signal: String,
    }

    /// Wait until a container has stopped.
    struct Wait as "docker.wait" => wait {
        named: Named,
        /// Succeed if it had stopped before, or is gone.
        ignore_already_stopped: bool = false,
        /// Fail unless its exit status is 0.
        fail_on_exit_status: bool = false,
    }

    struct Exec {
        named: Named,
        /// The command.
        cmd: String,
        _exec_driver: Ignored = None,
        _stdin: Unsupported = None,
        /// Let the container's shell read the command, if it has pipes, variables or the like.
        python_shell: bool = true,
        _output_loglevel: Ignored = None,
        _use_vt: Ignored = false,
        /// Do not fail the job if the command fails.
        ignore_retcode: bool = false,
        /// `True` keeps the container's variables.
        keep_env: Words = None,
    }

    /// Run a command in a container, and return its output and errors.
    struct RunCommand as "docker.run" => run { exec: Exec }

    /// The same, with its exit status.
    struct RunAll as "docker.run_all" => run_all { exec: Exec }

    /// The same, for its output alone.
    struct RunStdout as "docker.run_stdout" => run_stdout { exec: Exec }

    /// The same, for its errors alone.
    struct RunStderr as "docker.run_stderr" => run_stderr { exec: Exec }

    /// The same, for its exit status alone.
    struct Retcode as "docker.retcode" => retcode { exec: Exec }
}

fn create(Create { new, start, specification }: Create, cx: &Ctx) -> Result<Map> {
    let (engine, request, started) = (engine(cx)?, specification.request(&new.image)?, Instant::now());
    engine.pull_if_missing(cx, &new.image)?;
    let container = engine.create(cx.host(), new.name.as_deref(), request)?;
    container.join(cx.host(), specification.endpoints()?.as_ref())?;
    let mut report = container.report(elapsed(started));
    if start {
        container.act(cx.host(), "start", Map::new())?;
        report.insert("Started".into(), true.into());
    }
    Ok(report)
}

fn run_container(RunContainer { new, run }: RunContainer, cx: &Ctx) -> Result<Map> {
    let (engine, mut report) = (engine(cx)?, Map::new());
    engine.pull_if_missing(cx, &new.image)?;
    run.perform(&engine, cx.host(), &new.image, new.name.as_deref(), &mut report)?;
    Ok(if report.get("ExitCode").is_some_and(Value::is_truthy) { cx.failing(report) } else { report })
}

fn remove(args: Remove, cx: &Ctx) -> Result<Vec<String>> {
    let (engine, name) = (engine(cx)?, &args.named.name);
    let container = engine.existing(name)?;
    match (container.state(), args.force, args.stop) {
        ("stopped", ..) | (_, true, _) => {}
        (_, _, true) => container.stop(cx.host(), args.timeout)?,
        _ => {
            let message = format!("Container '{name}' is running, use force=True to forcibly remove this container");
            return Err(Error::execution(message));
        }
    }
    container.remove(cx.host(), args.force, args.volumes).map(|()| vec![container.id])
}

fn rename(args: Rename, cx: &Ctx) -> Result<bool> {
    engine(cx)?.existing(&args.named.name)?.act(cx.host(), "rename", map! { "name" => args.new_name }).map(|_| true)
}

/// `obstacle` is a state in which the work cannot be done, with the end of the comment.
fn change(
    cx: &Ctx,
    Named { name }: &Named,
    goal: &str,
    obstacle: Option<(&str, &str)>,
    work: &dyn Fn(&Container) -> Result<()>,
) -> Result<Map> {
    let engine = engine(cx)?;
    let container = engine.existing(name)?;
    let (old, already) = (container.state(), format!("already {goal}"));
    if let Some((_, why)) = [obstacle, Some((goal, &already))].into_iter().flatten().find(|(state, _)| *state == old) {
        let states = map! { "old" => old, "new" => old };
        return Ok(map! { "result" => false, "state" => states, "comment" => format!("Container '{name}' {why}") });
    }
    work(&container)?;
    container.transition(goal)
}

fn doing<'a>(cx: &'a Ctx, action: &'a str) -> impl Fn(&Container) -> Result<()> + 'a {
    move |container| container.act(cx.host(), action, Map::new()).map(drop)
}

fn start(args: Start, cx: &Ctx) -> Result<Map> {
    change(cx, &args.named, "running", Some(("paused", "is paused, cannot start")), &doing(cx, "start"))
}

fn stop(args: Stop, cx: &Ctx) -> Result<Map> {
    let obstacle = (!args.unpause).then_some(("paused", "is paused, run with unpause=True to unpause before stopping"));
    change(cx, &args.named, "stopped", obstacle, &|container| container.stop(cx.host(), args.timeout))
}

fn kill(args: Kill, cx: &Ctx) -> Result<Map> {
    change(cx, &args.named, "stopped", None, &doing(cx, "kill"))
}

fn pause(args: Pause, cx: &Ctx) -> Result<Map> {
    change(cx, &args.named, "paused", Some(("stopped", "is stopped, cannot pause")), &doing(cx, "pause"))
}

fn unpause(args: Unpause, cx: &Ctx) -> Result<Map> {
    change(cx, &args.named, "running", Some(("stopped", "is stopped, cannot unpause")), &doing(cx, "unpause"))
}

fn restart(args: Restart, cx: &Ctx) -> Result<Map> {
    let engine = engine(cx)?;
    let container = engine.existing(&args.named.name)?;
    container.act(cx.host(), "restart", map! { "t" => args.timeout })?;
    let mut report = container.transition("running")?;
    report.extend(report["result"].is_truthy().then(|| ("restarted".into(), true.into())));
    Ok(report)
}

fn signal(args: Signal, cx: &Ctx) -> Result<bool> {
    engine(cx)?.existing(&args.named.name)?.act(cx.host(), "kill", map! { "signal" => args.signal }).map(|_| true)
}

fn wait(args: Wait, cx: &Ctx) -> Result<Map> {
    let (engine, name) = (engine(cx)?, &args.named.name);
    let Some(container) = engine.container(name)? else {
        return Ok(map! { "result" => args.ignore_already_stopped, "comment" => format!("Container '{name}' absent") });
    };
    let (ended, had_stopped) = (container.act(cx.host(), "wait", Map::new())?, container.state() == "stopped");
    let has_failed = args.fail_on_exit_status && ended.get("StatusCode").is_some_and(Value::is_truthy);
    let mut report = container.transition("stopped")?;
    report.extend(
        map! { "result" => !has_failed && (!had_stopped || args.ignore_already_stopped), "exit_status" => ended },
    );
    report.extend(had_stopped.then(|| ("comment".into(), format!("Container '{name}' already stopped").into())));
    Ok(report)
}

impl Exec {
    fn run(&self, cx: &Ctx) -> Result<(Value, [String; 2])> {
        let clean = ["env", "-i", PATH].map(String::from);
        let before = match &self.keep_env.0[..] {
            [] => &clean[..],
            [word] if word == "True" => &[],
            [word] if word == "False" => &clean[..],
            _ => return Err(Error::unsupported("natron does not support names in 'keep_env'").hint("use True")),
        };
        let words = match self.python_shell && self.cmd.contains(|c| "|&;<>()$`*?~\n".contains(c)) {
            true => vec!["/bin/sh".into(), "-c".into(), self.cmd.clone()],
            false => {
                shlex::split(&self.cmd).ok_or_else(|| Error::invocation("'cmd' has a quote that is not closed"))?
            }
        };
        let (status, printed) = engine(cx)?.existing(&self.named.name)?.exec(cx.host(), [before, &words].concat())?;
        if status.is_truthy() && !self.ignore_retcode && cx.is_called_directly() {
            cx.set_retcode(1);
        }
        Ok((status, printed))
    }
}

fn run(args: RunCommand, cx: &Ctx) -> Result<String> {
    Ok(args.exec.run(cx)?.1.join("\n").trim_matches('\n').into())
}

fn run_all(args: RunAll, cx: &Ctx) -> Result<Map> {
    let (status, [stdout, stderr]) = args.exec.run(cx)?;
    Ok(map! { "retcode" => status, "stdout" => stdout, "stderr" => stderr })
}

fn run_stdout(args: RunStdout, cx: &Ctx) -> Result<String> {
    args.exec.run(cx).map(|(_, [stdout, _])| stdout)
}

fn run_stderr(args: RunStderr, cx: &Ctx) -> Result<String> {
    args.exec.run(cx).map(|(_, [_, stderr])| stderr)
}

fn retcode(args: Retcode, cx: &Ctx) -> Result<Value> {
    Ok(args.exec.run(cx)?.0)
}
