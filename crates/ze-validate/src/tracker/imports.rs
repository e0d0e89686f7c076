//! The ranges of the program's own memory that it has had the driver import.
//!
//! They stay the program's, so they are no regions. Fills and kernels can reach them.

use crate::intervals::Intervals;
use crate::names::Id;

/// What `zexDriverImportExternalPointer` made.
#[derive(Debug)]
pub struct Import;

/// The [`Import`] of each range.
pub type Imports = Intervals<Id>;
