//! Feeds a command's input and collects its output, on the calling thread.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, waitpid};

use super::{Command, null_device, refuse_if_stopped, running, tree};

/// How soon a wait notices `stop_all` when nothing else wakes it.
pub(super) const STOP_CHECK: Duration = Duration::from_millis(100);
/// What a pipe holds unless it is enlarged.
const PIPE_BYTES: usize = 64 << 10;

pub(super) enum Ending {
    Exited(i32),
    TimedOut,
    TooLarge,
    Stopped,
}

pub(super) struct Capture<'a> {
    input: Option<OwnedFd>,
    unsent: &'a [u8],
    outputs: [Stream; 2],
    must_finish: bool,
}

#[derive(Default)]
struct Stream {
    pipe: Option<OwnedFd>,
    bytes: Vec<u8>,
}

impl<'a> Capture<'a> {
    /// Also returns the command's three descriptors.
    pub(super) fn open(command: &'a Command) -> io::Result<(Self, [OwnedFd; 3])> {
        let (unsent, must_finish) = (command.stdin.as_deref().unwrap_or_default(), command.must_finish);
        let (stdin, input) = if command.stdin.is_some() {
            let (reader, writer) = io::pipe()?;
            rustix::io::ioctl_fionbio(&writer, true)?;
            (reader.into(), Some(writer.into()))
        } else {
            (null_device()?, None)
        };
        if command.starts_daemons {
            return Ok((
                Self { input, unsent, outputs: Default::default(), must_finish },
                [stdin, null_device()?, null_device()?],
            ));
        }
        let (out, stdout) = Stream::open()?;
        let (err, stderr) =
            if command.stderr_to_stdout { (Stream::default(), stdout.try_clone()?) } else { Stream::open()? };
        Ok((Self { input, unsent, outputs: [out, err], must_finish }, [stdin, stdout, stderr]))
    }

    /// The process has been reaped if, and only if, it ends as [`Ending::Exited`].
    pub(super) fn finish(
        mut self,
        pid: Pid,
        deadline: Option<Instant>,
        limit: usize,
        show: &mut dyn FnMut(&[u8], bool),
    ) -> (io::Result<Ending>, [Vec<u8>; 2]) {
        (self.watch(pid, deadline, limit, show), self.outputs.map(|stream| stream.bytes))
    }

    fn watch(
        &mut self,
        pid: Pid,
        deadline: Option<Instant>,
        limit: usize,
        show: &mut dyn FnMut(&[u8], bool),
    ) -> io::Result<Ending> {
        let mut pause = Duration::from_micros(50);
        let mut reaped = Instant::now();
        loop {
            if reaped.elapsed() >= STOP_CHECK {
                tree::reap_orphans(&running().leaders);
                reaped = Instant::now();
            }
            if refuse_if_stopped().is_err() && !self.must_finish {
                return Ok(Ending::Stopped);
            }
            if self.outputs.iter().map(|stream| stream.bytes.len()).sum::<usize>() > limit {
                return Ok(Ending::TooLarge);
            }
            let left = deadline.map_or(STOP_CHECK, |deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return Ok(Ending::TimedOut);
            }
            if self.input.is_some() || self.outputs.iter().any(|stream| stream.pipe.is_some()) {
                let before = self.outputs.each_ref().map(|stream| stream.bytes.len());
                self.exchange(left.min(STOP_CHECK))?;
                for (index, stream) in self.outputs.iter().enumerate().filter(|(at, it)| it.bytes.len() > before[*at]) {
                    show(&stream.bytes[before[index]..], index == 1);
                }
                continue;
            }
            // The pipes close a moment before the process is gone, unless the command closed them itself.
            match rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::NOHANG))? {
                Some((_, status)) => {
                    let code = status.exit_status().or(status.terminating_signal().map(|signal| -signal));
                    return Ok(Ending::Exited(code.unwrap_or(-1)));
                }
                None => std::thread::sleep(pause.min(left)),
            }
            pause = (pause * 2).min(STOP_CHECK / 10);
        }
    }

    /// Waits for any pipe to be ready, and moves what it can.
    fn exchange(&mut self, time_limit: Duration) -> io::Result<()> {
        let [out, err] = &self.outputs;
        let pipes = [(&out.pipe, PollFlags::IN), (&err.pipe, PollFlags::IN), (&self.input, PollFlags::OUT)];
        let (indices, mut watched): (Vec<usize>, Vec<_>) = (0..)
            .zip(pipes)
            .filter_map(|(index, (pipe, flags))| Some((index, PollFd::new(pipe.as_ref()?, flags))))
            .unzip();
        match poll(&mut watched, Timespec::try_from(time_limit).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        let mut ready = [false; 3];
        for (index, pipe) in indices.into_iter().zip(watched) {
            ready[index] = !pipe.revents().is_empty();
        }
        for (stream, _) in self.outputs.iter_mut().zip(ready).filter(|(_, ready)| *ready) {
            stream.read()?;
        }
        if ready[2] { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> io::Result<()> {
        let Some(pipe) = &self.input else { return Ok(()) };
        match rustix::io::write(pipe, self.unsent) {
            Ok(sent) => self.unsent = &self.unsent[sent..],
            Err(Errno::AGAIN | Errno::INTR) => {}
            // The command need not read all its input.
            Err(Errno::PIPE) => self.unsent = &[],
            Err(cause) => return Err(cause.into()),
        }
        if self.unsent.is_empty() {
            self.input = None;
        }
        Ok(())
    }
}

impl Stream {
    fn open() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self { pipe: Some(reader.into()), bytes: Vec::new() }, writer.into()))
    }

    fn read(&mut self) -> io::Result<()> {
        let Some(pipe) = &self.pipe else { return Ok(()) };
        self.bytes.try_reserve(PIPE_BYTES)?;
        match rustix::io::retry_on_intr(|| rustix::io::read(pipe, spare_capacity(&mut self.bytes)))? {
            0 => self.pipe = None,
            // Once output proves large, a larger pipe saves most of the switches between writer and reader.
            #[cfg(target_os = "linux")]
            count if (self.bytes.len() - count..self.bytes.len()).contains(&PIPE_BYTES) => {
                let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
            }
            _ => {}
        }
        Ok(())
    }
}
