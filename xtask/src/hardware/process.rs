//! Runs a program that may hang.

use std::fmt;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use wait_timeout::ChildExt;

use crate::workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    Failed(ExitStatus),
    TimedOut(Duration),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Succeeded => write!(f, "succeeded"),
            Self::Failed(status) => write!(f, "failed with {status}"),
            Self::TimedOut(limit) => write!(f, "was ended after {limit:?}"),
        }
    }
}

/// Runs `command` for at most `limit`, and returns what it wrote to either stream.
pub(crate) fn run_limited(mut command: Command, limit: Duration) -> Result<(Ending, String)> {
    // Drivers leave dumps and logs in the working folder.
    let folder = tempfile::tempdir()?;
    // A file never fills up, and nothing that the program leaves running can hold it open.
    let mut log = tempfile::tempfile()?;
    command
        .current_dir(&folder)
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?);
    let mut child = command.spawn().with_context(|| workspace::cannot_start(&command))?;
    let ending = match child.wait_timeout(limit)? {
        Some(status) if status.success() => Ending::Succeeded,
        Some(status) => Ending::Failed(status),
        None => {
            child.kill()?;
            child.wait()?;
            Ending::TimedOut(limit)
        }
    };

    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    Ok((ending, String::from_utf8_lossy(&output).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> (Ending, String) {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run_limited(command, limit).unwrap()
    }

    #[test]
    fn both_streams_are_kept_in_order() {
        let ran = shell("echo one; echo two >&2; echo three", Duration::from_secs(60));
        assert_eq!(ran, (Ending::Succeeded, "one\ntwo\nthree\n".to_owned()));
    }

    #[test]
    fn a_hung_program_is_ended() {
        let limit = Duration::from_millis(10);
        assert_eq!(shell("exec sleep 600", limit).0, Ending::TimedOut(limit));
    }
}
