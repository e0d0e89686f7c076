//! The program's own memory, as far as a kernel can reach it: all of it as shared system memory, and
//! otherwise the ranges that the driver has imported.

use std::fs;
use std::ops::Range;

use ze_validate::checker::State;

use crate::host::claims;
use crate::settings::Capability;
use crate::simulator::Simulator;

/// A run of mapped addresses. Nothing tells where the program's objects in it begin and end.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) struct ProgramMemory {
    pub range: Range<usize>,
    pub is_writable: bool,
}

/// Whether a kernel may reach any.
pub(crate) fn is_reachable(state: &State<Simulator>) -> bool {
    state.driver.settings.has(Capability::SharedSystemMemory) || !state.tracker.imports.is_empty()
}

impl ProgramMemory {
    /// What holds `address`, unless that is the driver's or out of a kernel's reach.
    pub(super) fn at(state: &mut State<Simulator>, address: usize) -> Option<Self> {
        let limit = match state.driver.settings.has(Capability::SharedSystemMemory) {
            _ if state.tracker.regions.at(address).is_some() => return None,
            true => 0..usize::MAX,
            false => state.tracker.imports.at(address)?.0,
        };
        // A guard would pass for a hole, or for a page that is read-only.
        claims::lift_guards(state);
        let maps = fs::read("/proc/self/maps").ok()?;
        let Self { range, is_writable } = Self::among(&String::from_utf8_lossy(&maps), address)?;
        Some(Self { range: range.start.max(limit.start)..range.end.min(limit.end), is_writable })
    }

    /// The readable mapping that holds `address`, with the like ones beside it.
    fn among(maps: &str, address: usize) -> Option<Self> {
        let mappings = maps.lines().filter_map(|line| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            let range =
                usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
            rest.starts_with('r').then(|| Self { range, is_writable: rest.starts_with("rw") })
        });
        let mut runs = Vec::<Self>::new();
        for next in mappings {
            match runs.last_mut() {
                Some(run)
                    if (run.range.end, run.is_writable) == (next.range.start, next.is_writable) =>
                {
                    run.range.end = next.range.end;
                }
                _ => runs.push(next),
            }
        }
        runs.into_iter().find(|run| run.range.contains(&address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_mappings_join_and_others_part() {
        let maps =
            "1000-2000 r--p 0\n2000-3000 rw-p 0\n3000-4000 rw-p 0 [heap]\n4000-5000 ---p 0\n";
        let found =
            |address| ProgramMemory::among(maps, address).map(|it| (it.range, it.is_writable));
        assert_eq!(found(0x1fff), Some((0x1000..0x2000, false)));
        assert_eq!(found(0x3000), Some((0x2000..0x4000, true)));
        assert_eq!(found(0x4000), None);
    }
}
