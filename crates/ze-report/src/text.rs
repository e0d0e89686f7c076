//! How a finding reads.

use std::fmt::{self, Display};

use crate::{Finding, Frame, Severity, Site};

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

    /// Whether to show every frame rather than [`Site::program_frames`].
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
            finding.notes.iter().try_for_each(|note| writeln!(f, "  {note}"))?;
            let help = self.paint(CYAN, "help");
            finding.help.iter().try_for_each(|text| writeln!(f, "  {help}: {text}"))
        })
    }

    /// `title: message`, as the first line of a finding has them.
    #[doc(hidden)]
    pub fn headline(&self, severity: Severity, title: impl Display, message: &str) -> impl Display {
        let title = self.paint(if severity == Severity::Error { RED } else { YELLOW }, title);
        fmt::from_fn(move |f| write!(f, "{title}: {}", self.paint(BOLD, message)))
    }

    /// The backtraces, a line for each frame.
    #[doc(hidden)]
    pub fn sites(&self, sites: &[Site]) -> impl Display {
        let width = sites.iter().map(|site| site.label.chars().count()).max().unwrap_or(0);
        fmt::from_fn(move |f| {
            for site in sites {
                let mut frames: Vec<_> = match self.all_frames {
                    true => site.frames.iter().collect(),
                    false => site.program_frames().collect(),
                };
                // A stripped library's frames all look alike.
                frames.dedup_by(|next, last| next == last && next.function.is_none());
                for (depth, frame) in frames.into_iter().enumerate() {
                    let label = format!("{:width$}", if depth == 0 { &site.label } else { "" });
                    writeln!(f, "  {}  {}", self.paint(BLUE, label), self.frame(frame))?;
                }
            }
            Ok(())
        })
    }

    fn frame(&self, frame: &Frame) -> impl Display {
        let place = match (frame.file.as_deref(), frame.line) {
            (Some(file), Some(line)) => Some(format!("{file}:{line}")),
            (file, _) => file.or(frame.library.as_deref()).map(str::to_owned),
        };
        let is_source_alone = frame.function.is_none() && frame.file.is_some();
        let function = abbreviate(frame.bare_function().unwrap_or("??"));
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

/// Leaves the template arguments out of a long C++ name.
fn abbreviate(function: &str) -> String {
    const LONG: usize = 80;
    if function.len() <= LONG || function.starts_with('<') {
        return function.to_owned();
    }
    let (mut short, mut depth) = (String::new(), 0_u32);
    for character in function.chars() {
        match (character, depth) {
            ('<', 0) => short.push_str("<...>"),
            (_, 0) => short.push(character),
            _ => {}
        }
        depth = (depth + u32::from(character == '<')).saturating_sub(u32::from(character == '>'));
    }
    short
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Style::default().finding(self).fmt(f)
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Style::default().frame(self).fmt(f)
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
    fn colour_marks_the_severity() {
        let finding = Finding::new(Rule::WrongStype, "stype is 0");
        assert_eq!(
            Style::default().color(true).finding(&finding).to_string(),
            "\x1b[1;33mwarning[wrong-stype]\x1b[0m: \x1b[1mstype is 0\x1b[0m\n"
        );
    }
}
