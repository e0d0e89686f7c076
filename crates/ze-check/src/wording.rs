//! Words that several outputs share.

pub(crate) fn plural(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}

/// The file name of the program that `command` runs.
pub(crate) fn program_name(command: &[String]) -> &str {
    command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}
