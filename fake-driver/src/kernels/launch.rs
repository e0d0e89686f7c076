//! Runs one launch, and works out what the kernel was entitled to reach.

use std::io::Write;
use std::sync::Arc;

use ze_report::Rule;
use ze_spirv::{Argument, Touched};

use super::Linkage;
use crate::IndirectAccess;
use crate::engine::{Bus, Use, Work};
use crate::findings::Draft;
use crate::memory::{Reach, Region};
use crate::objects::Id;
use crate::state::State;

/// Of a kernel that demands no other. Every profile has it.
pub(crate) const SUB_GROUP_SIZE: u32 = 16;

/// A launch of more work-items than this for each allowed step counts as endless without running.
const ITEMS_PER_STEP: u128 = 8;

/// A kernel with the settings that it had when it was appended.
#[derive(Clone)]
pub(crate) struct Launch {
    pub code: ze_spirv::Kernel,
    pub linkage: Arc<Linkage>,
    pub group_size: [u32; 3],
    pub offset: [u64; 3],
    pub arguments: Vec<Argument>,
    /// The owners of the memory that its arguments and its modules name.
    pub named: Vec<Id>,
    /// `ze_kernel_indirect_access_flags_t`.
    pub indirect: u32,
}

impl Launch {
    pub(crate) fn run(&self, bus: &mut Bus, groups: [u32; 3]) {
        let steps = bus.state.settings.kernel_steps.unwrap_or(ze_spirv::Launch::DEFAULT_STEP_LIMIT);
        let items: u128 = groups.iter().chain(&self.group_size).map(|&it| u128::from(it)).product();
        if items == 0 {
            return;
        }
        if items > u128::from(steps.max(ze_spirv::Launch::DEFAULT_STEP_LIMIT)) * ITEMS_PER_STEP {
            let message = format!("{} has {items} work-items, too many to run", bus.work.what);
            let draft = Draft::new(Rule::EndlessKernel, message);
            let help = "check the group counts, or raise the limit on kernel steps";
            return bus.state.report(bus.work.with_origin(draft).help(help));
        }
        let launch = ze_spirv::Launch::new(groups, self.group_size)
            .offset(self.offset)
            .sub_group_size(SUB_GROUP_SIZE)
            .arguments(self.arguments.clone())
            .data(self.linkage.data())
            .step_limit(steps);
        let submitted = bus.work.submitted;
        let is_resident = |region: &Region| {
            self.declares(region, submitted) || region.resident.contains(&submitted)
        };
        let outcome =
            self.code.run(&launch, &mut Reach::new(&mut bus.state.space, submitted, &is_resident));
        if !outcome.output.is_empty() {
            let mut stdout = std::io::stdout().lock();
            // A kernel cannot tell whether anyone reads what it prints.
            let _ = stdout.write_all(&outcome.output).and_then(|()| stdout.flush());
        }
        outcome.faults.iter().for_each(|fault| bus.state.report_fault(fault, bus.work));
        for touched in &outcome.touched {
            self.claim_resident(bus.state, bus.work, touched);
            let is_virtual = bus.state.reservation_at(touched.base as usize).is_some();
            for range in &touched.ranges {
                if is_virtual {
                    bus.state.claim_pages(range.start as usize..range.end as usize, bus.work);
                }
                bus.touch(touched.access, range.start as usize..range.end as usize);
            }
        }
    }

    /// Whether the launch was known to use `region` from the moment of its submission.
    fn declares(&self, region: &Region, submitted: u64) -> bool {
        // The pixels of a view belong to another image.
        let views = |it: &Argument| matches!(it, Argument::Image(image) if image.address() == region.base() as u64);
        self.named.contains(&region.owner)
            || self.arguments.iter().any(views)
            || (self.indirect & region.kind.indirect_flag() != 0 && region.born < submitted)
    }

    /// Makes the launch a user of memory that it only turned out to touch.
    fn claim_resident(&self, state: &mut State, work: &Arc<Work>, touched: &Touched) {
        let first = touched.ranges.first().and_then(|range| state.space.at(range.start as usize));
        let goes_by_touch = state.settings.indirect_access == IndirectAccess::Touched;
        let is_claimed = |region: &&Region| match self.declares(region, work.submitted) {
            true => goes_by_touch && !self.named.contains(&region.owner),
            false => region.resident.contains(&work.submitted),
        };
        let Some(region) = first.filter(is_claimed) else { return };
        let user = Use::by(work);
        let too_early = match region.freed {
            Some(freed) if freed.is_settled => None,
            Some(freed) => Some(region.freed_in_flight("freed at", Some(freed.site), &user)),
            None if !region.resident.is_empty() && region.resident.end < u64::MAX => {
                Some(region.freed_in_flight("evicted at", None, &user))
            }
            None => None,
        };
        let owner = region.owner;
        if let Some(draft) = too_early {
            state.report_in_flight(draft, &user);
        } else if let Some(object) = state.objects.get_mut(owner) {
            object.uses.add(user, state.engine.host());
        }
    }
}
