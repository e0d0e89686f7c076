//! Level Zero findings and create/destroy balances as plain data, with their text and JSON forms.
//!
//! ```
//! use ze_report::{Finding, Frame, Report, Rule};
//!
//! let finding = Finding::new(Rule::Leak, "an event was never destroyed")
//!     .with_site("created at", [Frame::new("main").with_source("app.c", 22)]);
//! assert_eq!(
//!     finding.to_string(),
//!     "error[leak]: an event was never destroyed\n  created at  main (app.c:22)\n"
//! );
//!
//! let mut report = Report::default();
//! report.add(finding);
//! assert_eq!(Report::from_json(&report.to_json())?, report);
//! # Ok::<(), ze_report::ReadError>(())
//! ```

#![forbid(unsafe_code)]

mod balance;
mod finding;
mod names;
#[doc(hidden)]
pub mod protocol;
mod report;
mod runtimes;
mod shorten;
mod text;

pub use balance::Balance;
pub use finding::{Finding, Frame, Process, Site};
pub use names::{ObjectKind, Rule, Severity, UnknownName};
pub use report::{ReadError, Report};
#[doc(hidden)]
pub use shorten::short_name;
pub use text::Style;
