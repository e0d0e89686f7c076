//! The shape of a launch, and the built-in variables that follow from it.

use spirv::BuiltIn;

use crate::batch::{Affine, Grid, Lane};
use crate::code::{Code, Preset, Team};
use crate::module::EntryPoint;
use crate::{Launch, limits};

#[derive(Debug)]
pub(crate) struct Geometry {
    groups: [u64; 3],
    group_size: [u64; 3],
    offset: [u64; 3],
    pub(crate) sub_group_size: usize,
    pub(crate) grid: Grid,
}

pub(crate) fn has_built_in(which: BuiltIn) -> bool {
    let single = Geometry {
        groups: [1; 3],
        group_size: [1; 3],
        offset: [0; 3],
        sub_group_size: 1,
        grid: Grid::new([1; 3]),
    };
    single.built_in(which, 0, [0; 3], 0).is_some()
}

/// Whether a built-in differs between groups.
pub(crate) fn varies(which: BuiltIn) -> bool {
    matches!(which, BuiltIn::GlobalInvocationId | BuiltIn::GlobalLinearId | BuiltIn::WorkgroupId)
}

fn uses_sub_group_ids(code: &Code) -> bool {
    code.presets.iter().any(|(_, preset)| {
        matches!(
            preset,
            Preset::BuiltIn { which: BuiltIn::SubgroupId | BuiltIn::SubgroupLocalInvocationId, .. }
        )
    })
}

impl Geometry {
    pub(crate) fn new(entry: &EntryPoint, code: &Code, launch: &Launch) -> Result<Self, String> {
        let size @ [x, y, z] = launch.group_size.map(u64::from);
        if !(1..=limits::GROUP_SIZE).contains(&(x * y).saturating_mul(z)) {
            return Err(format!(
                "a group of {x} x {y} x {z} is not of 1 to {} work-items",
                limits::GROUP_SIZE
            ));
        }
        let sub_group_size = entry.sub_group_size.unwrap_or(launch.sub_group_size);
        if !sub_group_size.is_power_of_two() || sub_group_size > limits::SUB_GROUP_SIZE {
            return Err(format!(
                "the sub-group size {sub_group_size} is not a power of two up to {}",
                limits::SUB_GROUP_SIZE
            ));
        }
        // With a row for each sub-group, an index that is made from sub-group ids stays affine.
        let width = u64::from(sub_group_size);
        let is_folded = y * z == 1 && x > width && x % width == 0 && uses_sub_group_ids(code);
        let extent = if is_folded { [width, x / width, 1] } else { size };
        Ok(Self {
            groups: launch.groups.map(u64::from),
            group_size: size,
            offset: launch.offset,
            sub_group_size: sub_group_size as usize,
            grid: Grid::new(extent.map(|extent| extent as usize)),
        })
    }

    pub(crate) fn lanes(&self) -> usize {
        self.grid.lanes
    }

    /// How many groups there are. No launch gets through more than this can count.
    pub(crate) fn groups(&self) -> u64 {
        self.groups.into_iter().fold(1, u64::saturating_mul)
    }

    /// Groups are numbered with x changing fastest.
    pub(crate) fn group_id(&self, number: u64) -> [u64; 3] {
        let [x, y, _] = self.groups;
        if number < x { [number, 0, 0] } else { [number % x, number / x % y, number / x / y] }
    }

    fn local_id(&self, lane: Lane) -> [u64; 3] {
        let ([x, y, _], lane) = (self.group_size, lane as u64);
        [lane % x, lane / x % y, lane / x / y]
    }

    /// `base` plus a step along each axis of the local id.
    #[inline]
    fn by_local_id(&self, base: u64, steps: [u64; 3]) -> Affine {
        if self.grid.extent[0] as u64 == self.group_size[0] {
            self.grid.affine(base, steps)
        } else {
            self.grid.linear(base, steps[0])
        }
    }

    pub(crate) fn team_size(&self, team: Team) -> usize {
        match team {
            Team::Group => self.lanes(),
            Team::SubGroup => self.sub_group_size,
            Team::Cluster(size) => self.sub_group_size.min(size as usize),
        }
    }

    pub(crate) fn global_id(&self, group: [u64; 3], lane: Lane) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.first_id(group, axis).wrapping_add(self.local_id(lane)[axis]))
    }

    fn first_id(&self, group: [u64; 3], axis: usize) -> u64 {
        self.offset[axis].wrapping_add(group[axis] * self.group_size[axis])
    }

    /// One component of a built-in for every lane, if that is affine.
    #[inline]
    pub(crate) fn affine(
        &self,
        which: BuiltIn,
        component: usize,
        group: [u64; 3],
    ) -> Option<Affine> {
        let along =
            [u64::from(component == 0), u64::from(component == 1), u64::from(component == 2)];
        let steps = match (which, component) {
            (BuiltIn::WorkgroupId, ..3) => return Some(group[component].into()),
            (BuiltIn::GlobalInvocationId, ..3) => {
                return Some(self.by_local_id(self.first_id(group, component), along));
            }
            (BuiltIn::LocalInvocationId, _) => along,
            (BuiltIn::LocalInvocationIndex, _) => return Some(self.grid.linear(0, 1)),
            (BuiltIn::GlobalLinearId, _) => {
                let [x, y] = [0, 1].map(|axis| self.groups[axis] * self.group_size[axis]);
                [1, x, x.wrapping_mul(y)]
            }
            (BuiltIn::SubgroupLocalInvocationId, _)
                if self.grid.extent[0] == self.sub_group_size =>
            {
                return Some(self.grid.affine(0, [1, 0, 0]));
            }
            (BuiltIn::SubgroupId, _) if self.grid.extent[0] == self.sub_group_size => {
                return Some(self.grid.affine(0, [0, 1, self.grid.extent[1] as u64]));
            }
            (BuiltIn::SubgroupSize, _) if self.lanes().is_multiple_of(self.sub_group_size) => {
                [0; 3]
            }
            (
                BuiltIn::SubgroupSize
                | BuiltIn::SubgroupId
                | BuiltIn::SubgroupLocalInvocationId
                | BuiltIn::SubgroupEqMask
                | BuiltIn::SubgroupLtMask
                | BuiltIn::SubgroupLeMask
                | BuiltIn::SubgroupGeMask
                | BuiltIn::SubgroupGtMask,
                _,
            ) => return None,
            _ => [0; 3],
        };
        Some(self.by_local_id(self.built_in(which, component, group, 0)?, steps))
    }

    pub(crate) fn built_in(
        &self,
        which: BuiltIn,
        component: usize,
        group: [u64; 3],
        lane: usize,
    ) -> Option<u64> {
        let global_size = |axis: usize| self.groups[axis] * self.group_size[axis];
        let along = |vector: [u64; 3]| vector.get(component).copied().unwrap_or(0);
        let (width, own) = (self.sub_group_size, lane % self.sub_group_size);
        let members = width.min(self.lanes() - (lane - own));
        let (below, up_to) = ((1_u128 << own) - 1, (2_u128 << own) - 1);
        let word = |mask: u128| {
            u64::from((mask & ((1 << members) - 1)).unbounded_shr(32 * component as u32) as u32)
        };
        Some(match which {
            BuiltIn::GlobalInvocationId => along(self.global_id(group, lane)),
            BuiltIn::LocalInvocationId => along(self.local_id(lane)),
            BuiltIn::WorkgroupId => along(group),
            BuiltIn::GlobalOffset => along(self.offset),
            BuiltIn::GlobalSize => along([0, 1, 2].map(global_size)),
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => along(self.group_size),
            BuiltIn::NumWorkgroups => along(self.groups),
            BuiltIn::WorkDim => (1..3).rfind(|&axis| global_size(axis) > 1).unwrap_or(0) as u64 + 1,
            BuiltIn::LocalInvocationIndex => lane as u64,
            BuiltIn::GlobalLinearId => (0..3).rfold(0_u64, |outer, axis| {
                outer
                    .wrapping_mul(global_size(axis))
                    .wrapping_add(group[axis] * self.group_size[axis] + self.local_id(lane)[axis])
            }),
            BuiltIn::SubgroupSize => members as u64,
            BuiltIn::SubgroupMaxSize => width as u64,
            BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups => {
                self.lanes().div_ceil(width) as u64
            }
            BuiltIn::SubgroupId => (lane / width) as u64,
            BuiltIn::SubgroupLocalInvocationId => own as u64,
            BuiltIn::SubgroupEqMask => word(1 << own),
            BuiltIn::SubgroupLtMask => word(below),
            BuiltIn::SubgroupLeMask => word(up_to),
            BuiltIn::SubgroupGeMask => word(!below),
            BuiltIn::SubgroupGtMask => word(!up_to),
            _ => return None,
        })
    }
}
