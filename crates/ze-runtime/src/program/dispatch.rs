//! A checked launch, as the driver takes it.

use std::borrow::Cow;
use std::sync::Arc;

use level_zero_sys::annotations::zex_check_argument_t;

use super::argument::Value;
use super::kernel::State;
use crate::queue::{KeptWork, Work};
use crate::raw::{Edges, Operation, RawList};
use crate::{Error, Kernel, Result};

#[derive(Debug)]
pub(super) struct Dispatch<'a> {
    pub(super) kernel: Cow<'a, Kernel>,
    pub(super) values: Cow<'a, [Value]>,
    /// For a checker, if there is one.
    pub(super) descriptions: Option<Arc<[zex_check_argument_t]>>,
    pub(super) grid: Grid,
}

/// The work-items of a launch, none of whose sides is 0, and how they form groups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub(super) items: [u32; 3],
    /// None if the driver is to choose.
    pub(super) group_size: Option<[u32; 3]>,
    /// Whether the groups may pass the items.
    pub(super) covers: bool,
}

impl Grid {
    /// What the driver is asked to divide into groups. If they may pass the items, any size will do,
    /// so it is offered one that every GPU runs well.
    fn extent_to_divide(self) -> [u32; 3] {
        const BEST_GROUP: u32 = 256;
        if !self.covers {
            return self.items;
        }
        // Each side doubles in its turn, for as long as it is short of its items.
        let mut tile = [1; 3];
        for axis in (0..3).cycle().take(3 * BEST_GROUP.ilog2() as usize) {
            if tile[axis] < self.items[axis] && tile.iter().product::<u32>() < BEST_GROUP {
                tile[axis] *= 2;
            }
        }
        tile
    }
}

impl Dispatch<'_> {
    /// The size of a group, and how many there are.
    #[inline]
    pub(super) fn groups(&self, state: &mut State) -> Result<([u32; 3], [u32; 3])> {
        let (kernel, grid) = (&self.kernel.0, self.grid);
        let size = grid
            .group_size
            .map_or_else(|| state.suggest_group_size(grid.extent_to_divide()), Ok)?;
        let count = |axis: usize| grid.items[axis].div_ceil(size[axis]);
        let groups = [count(0), count(1), count(2)];
        let most = kernel.device.max_group_count();
        if (0..3).any(|axis| groups[axis] > most[axis]) {
            return Err(Error::misuse(format_args!(
                "cannot launch `{}`: it has {groups:?} groups, and the device takes {most:?}",
                kernel.name
            )));
        }
        Ok((size, groups))
    }
}

impl Work for Dispatch<'_> {
    #[inline]
    unsafe fn append(&self, list: &mut RawList, edges: Edges<'_>) -> Result<()> {
        let kernel = &self.kernel.0;
        let mut state = kernel.state.lock();
        let (size, groups) = self.groups(&mut state)?;
        state.set_group_size(size)?;
        for (index, value) in self.values.iter().enumerate() {
            // SAFETY: whoever launches vouches for the argument's type.
            unsafe { state.set_argument(index, value) }.map_err(|failure| {
                failure.with_detail(format!("argument {index} of `{}` was refused", kernel.name))
            })?;
        }
        if let Some(descriptions) = &self.descriptions
            && let Some(checker) = kernel.context.checker()
        {
            checker.describe_arguments(&mut state.raw, descriptions);
        }
        // SAFETY: the caller's promise. The append copies the arguments while the kernel is locked.
        unsafe { list.append(&Operation::Launch { kernel: state.raw.handle(), groups }, edges) }
    }

    fn keep(&self) -> KeptWork {
        let (kernel, values) =
            (Cow::Owned(Kernel::clone(&self.kernel)), Cow::Owned(self.values.to_vec()));
        Arc::new(Dispatch {
            kernel,
            values,
            descriptions: self.descriptions.clone(),
            grid: self.grid,
        })
    }
}

impl State {
    /// A size that divides `items`, whatever the driver says.
    #[inline]
    fn suggest_group_size(&mut self, items: [u32; 3]) -> Result<[u32; 3]> {
        if let Some((_, group)) = self.suggestion.filter(|&(known, _)| known == items) {
            return Ok(group);
        }
        let suggested = self.raw.suggest_group_size(items)?;
        let group = [0, 1, 2].map(|axis| {
            if items[axis].is_multiple_of(suggested[axis]) { suggested[axis] } else { 1 }
        });
        self.suggestion = Some((items, group));
        Ok(group)
    }

    #[inline]
    fn set_group_size(&mut self, size: [u32; 3]) -> Result<()> {
        let last = self.last_set.as_mut().map(|last| &mut last.group_size);
        set_unless_same(last, &size, || self.raw.set_group_size(size))
    }

    /// # Safety
    ///
    /// The value must have the parameter's type.
    #[inline]
    unsafe fn set_argument(&mut self, index: usize, value: &Value) -> Result<()> {
        let mut last = self.last_set.as_mut().map(|last| &mut last.values[index]);
        if let Some(last) = last.take_if(|_| !value.is_timeless()) {
            *last = None;
        }
        // SAFETY: the caller's promise.
        set_unless_same(last, value, || unsafe {
            self.raw.set_argument(index as u32, value.as_raw())
        })
    }
}

/// `last` is where the setting is remembered, if it is.
#[inline]
fn set_unless_same<T: Clone + PartialEq>(
    last: Option<&mut Option<T>>,
    value: &T,
    set: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let Some(last) = last else { return set() };
    if last.as_ref() != Some(value) {
        *last = None;
        set()?;
        *last = Some(value.clone());
    }
    Ok(())
}
