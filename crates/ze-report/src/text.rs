//! How a finding reads.

use std::fmt::{self, Display};

use crate::{Finding, Frame, Process, Severity, Site, short_name, shorten};

/// How to write findings as text. The default is what [`Finding`]'s `Display` gives.
///
/// ```
/// use ze_report::{Finding, Rule, Style};
///
/// let finding = Finding::new(Rule::Leak, "an event was never destroyed");
/// let text = Style::default().color(true).finding(&finding).to_string();
/// assert!(text.starts_with("\x1b[1;31merror[leak]"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Style {
    color: bool,
    all_frames: bool,
}

/// The width that frames are made to fit.
const COLUMNS: usize = 100;

/// A path is worth more than a name that is longer than this, since an editor can open it.
const SHORT_NAME: usize = 16;

const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "1;31";
const YELLOW: &str = "1;33";
const BLUE: &str = "1;34";
const CYAN: &str = "1;36";

impl Style {
    /// Whether to use a terminal's colours.
    #[must_use]
    pub fn color(self, color: bool) -> Self {
        Self { color, ..self }
    }

    /// Whether to show every frame with its whole path, rather than [`Site::program_frames`].
    #[must_use]
    pub fn all_frames(self, all_frames: bool) -> Self {
        Self { all_frames, ..self }
    }

    /// The text of `finding`, which ends in a newline.
    pub fn finding(&self, finding: &Finding) -> impl Display {
        fmt::from_fn(move |f| {
            let title = format!("{}[{}]", finding.severity, finding.rule);
            write!(f, "{}", self.headline(finding.severity, title, &finding.message))?;
            if finding.count > 1 {
                write!(f, " ({} times)", finding.count)?;
            }
            write!(f, "\n{}", self.sites(&finding.sites))?;
            finding.notes.iter().try_for_each(|note| writeln!(f, "  {}", indented(note)))?;
            if let Some(test) = &finding.test {
                writeln!(f, "  in test `{}`", self.paint(BOLD, one_line(test)))?;
            }
            finding.process.iter().try_for_each(|process| writeln!(f, "  in {process}"))?;
            let help = self.paint(CYAN, "help");
            finding.help.iter().try_for_each(|text| writeln!(f, "  {help}: {}", indented(text)))
        })
    }

    /// `title: message`, as the first line of a finding has them.
    #[doc(hidden)]
    pub fn headline(&self, severity: Severity, title: impl Display, message: &str) -> impl Display {
        let title = self.paint(if severity == Severity::Error { RED } else { YELLOW }, title);
        fmt::from_fn(move |f| write!(f, "{title}: {}", self.paint(BOLD, indented(message))))
    }

    /// The backtraces, a line for each frame.
    #[doc(hidden)]
    pub fn sites(&self, sites: &[Site]) -> impl Display {
        let width = sites.iter().map(|site| site.label.chars().count()).max().unwrap_or(0);
        fmt::from_fn(move |f| {
            for (site, frames) in sites.iter().zip(self.shown_frames(sites)) {
                for (depth, frame) in frames.into_iter().enumerate() {
                    let label = one_line(if depth == 0 { &site.label } else { "" });
                    let label = format!("{label:width$}");
                    let room = COLUMNS.saturating_sub(width + "    ".len());
                    writeln!(f, "  {}  {}", self.paint(BLUE, label), self.frame(frame, room))?;
                }
            }
            Ok(())
        })
    }

    /// The frames of each site, without those that would only repeat.
    fn shown_frames<'a>(&self, sites: &'a [Site]) -> Vec<Vec<&'a Frame>> {
        let mut stacks = Vec::from_iter(sites.iter().map(|site| match self.all_frames {
            true => Vec::from_iter(&site.frames),
            false => site.frames_to_show(),
        }));
        // A stripped library's frames all look alike, and so do those of a recursion.
        let is_repeat = |next: &mut &Frame, last: &mut &Frame| {
            next == last && (next.function.is_none() || !self.all_frames)
        };
        stacks.iter_mut().for_each(|frames| frames.dedup_by(is_repeat));
        if !self.all_frames {
            for index in (1..stacks.len()).rev() {
                let shared = stacks[..index].iter().map(|it| shared_callers(it, &stacks[index]));
                let own = stacks[index].len() - shared.max().unwrap_or(0);
                stacks[index].truncate(own.max(1));
            }
        }
        stacks
    }

    /// `function (file:line)`, in `room` columns if it can be.
    fn frame(&self, frame: &Frame, room: usize) -> impl Display {
        let room = if self.all_frames { usize::MAX } else { room };
        let function = short_name(frame.bare_function().unwrap_or("??"));
        let for_name = function.len().min(SHORT_NAME).max(shorten::scopes(&function, 0).len());
        let file = frame.file.as_deref().map(|file| match self.all_frames {
            true => file.to_owned(),
            false => shorten::path(file, room.saturating_sub(for_name + " (:12345)".len())),
        });
        let is_source_alone = frame.function.is_none() && file.is_some();
        let place = match (file, frame.line) {
            (Some(file), Some(line)) => Some(format!("{file}:{line}")),
            (file, _) => file.or_else(|| frame.library.clone()),
        };
        let place = place.as_deref().map(one_line);
        let taken = place.as_ref().map_or(0, |place| place.chars().count() + " ()".len());
        let function = one_line(&shorten::scopes(&function, room.saturating_sub(taken)));
        fmt::from_fn(move |f| match &place {
            Some(place) if is_source_alone => f.write_str(place),
            Some(place) => write!(f, "{function} {}", self.paint(DIM, format_args!("({place})"))),
            None => f.write_str(&function),
        })
    }

    fn paint(&self, color: &'static str, text: impl Display) -> impl Display {
        fmt::from_fn(move |f| match self.color {
            true => write!(f, "\x1b[{color}m{text}\x1b[0m"),
            false => write!(f, "{text}"),
        })
    }
}

/// The checked program chooses many names, and none may steer a terminal or start a line.
fn one_line(text: &str) -> String {
    shorten::line(text, usize::MAX)
}

/// Likewise for text that may have several lines. The further ones stand below the first.
fn indented(text: &str) -> String {
    Vec::from_iter(text.lines().map(one_line)).join("\n    ")
}

/// How many of their outermost frames two backtraces share.
fn shared_callers(one: &[&Frame], other: &[&Frame]) -> usize {
    one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| one == other).count()
}

/// Such as ``process 71 (`./app --fast`)``.
impl Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ROOM: usize = COLUMNS - "  in process 1234567 (`...`)".len();
        // The arguments say more than the program's folder does.
        let arguments = String::from_iter(self.command.iter().skip(1).flat_map(|it| [" ", it]));
        let program = self.command.first().map_or("", String::as_str);
        let command = shorten::path(program, ROOM.saturating_sub(arguments.len())) + &arguments;
        write!(f, "process {} (`{}`)", self.pid, shorten::line(&command, ROOM))
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Style::default().finding(self).fmt(f)
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Style::default().frame(self, usize::MAX).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rule;

    #[test]
    fn reads_like_a_compiler_error() {
        let at = |function, line| Frame::new(function).with_source("app.c", line);
        let stripped = Frame::default().with_library("libplugin.so");
        let mut finding = Finding::new(Rule::FreeInFlight, "memory was freed early")
            .with_site("freed at", [at("release", 9), stripped.clone(), stripped, at("main", 41)])
            .with_site("allocated at", [at("main", 22)])
            .with_site("used at", [])
            .with_note("no wait has seen `saxpy` finish")
            .with_help("wait for queue #1 first");
        finding.count = 2;
        assert_eq!(
            finding.to_string(),
            "error[free-in-flight]: memory was freed early (2 times)
  freed at      release (app.c:9)
                ?? (libplugin.so)
                main (app.c:41)
  allocated at  main (app.c:22)
  no wait has seen `saxpy` finish
  help: wait for queue #1 first
"
        );
    }

    #[test]
    fn a_long_name_loses_its_template_arguments() {
        let name = |argument: &str| Frame::new(format!("Pool<Box<{argument}>>::take(int)"));
        assert_eq!(name("int").to_string(), "Pool<Box<int>>::take");
        assert_eq!(name(&"long ".repeat(20)).to_string(), "Pool<...>::take");
    }

    #[test]
    fn frames_fit_a_terminal_and_do_not_repeat() {
        let at = |function, line| Frame::new(function).with_source("app.c", line);
        let long = Frame::new(format!("{}run(int)", "a_long_namespace::".repeat(4)))
            .with_source(format!("/{}pool.cpp", "a-long-folder/".repeat(9)), 7);
        let mut finding = Finding::new(Rule::DoubleDestroy, "twice")
            .with_site(
                "freed at",
                [long, at("walk", 3), at("walk", 3), at("run", 9), at("main", 1)],
            )
            .with_site("allocated at", [at("run", 5), at("main", 1)]);
        finding.test = Some("suite.case".into());
        finding.process = Some(Process { pid: 71, command: vec!["./app".into(), "a\nb".into()] });
        assert_eq!(
            finding.to_string(),
            "error[double-destroy]: twice
  freed at      ...::run (.../a-long-folder/a-long-folder/a-long-folder/pool.cpp:7)
                walk (app.c:3)
                run (app.c:9)
                main (app.c:1)
  allocated at  run (app.c:5)
  in test `suite.case`
  in process 71 (`./app a b`)
"
        );
    }

    #[test]
    fn a_long_test_and_its_command_fit_a_terminal() {
        let folder = "/a-long-folder".repeat(9);
        let frames = [
            Frame::new("__pyx_f_5dpctl_6memory").with_library("_memory.so"),
            Frame::new("test_".repeat(10)).with_source(format!("{folder}/test_usm.py"), 7),
        ];
        let mut finding = Finding::new(Rule::Leak, "leaked").with_site("created at", frames);
        let command = vec![format!("{folder}/python"), "-k".into(), "usm".into()];
        finding.process = Some(Process { pid: 1_234_567, command });
        let text = finding.to_string();
        assert!(text.lines().all(|line| line.len() <= COLUMNS), "{text}");
        assert!(text.contains("/test_usm.py:7)") && text.contains("/python -k usm`"), "{text}");
        assert!(!text.contains("__pyx"), "{text}");
    }

    #[test]
    fn a_programs_names_neither_steer_the_terminal_nor_pose_as_a_finding() {
        let name = "a\x1b[2J\nerror[leak]:";
        let finding = Finding::new(Rule::Leak, name)
            .with_site("at", [Frame::new(name).with_source(name, 1)])
            .with_note(name)
            .with_help(name);
        assert_eq!(
            finding.to_string(),
            "error[leak]: a [2J
    error[leak]:
  at  a [2J error[leak]: (a [2J error[leak]::1)
  a [2J
    error[leak]:
  help: a [2J
    error[leak]:
"
        );
    }

    #[test]
    fn colour_marks_the_severity() {
        let finding = Finding::new(Rule::WrongStype, "stype is 0");
        assert_eq!(
            Style::default().color(true).finding(&finding).to_string(),
            "\x1b[1;33mwarning[wrong-stype]\x1b[0m: \x1b[1mstype is 0\x1b[0m\n"
        );
    }
}
