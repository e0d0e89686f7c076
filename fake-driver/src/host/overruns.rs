//! The pattern between the end of an allocation and the end of its last page.

use std::ops::{Bound, Range};

use ze_guard::{pages, signals, tools};
use ze_validate::layer::host;
use ze_validate::names::Site;
use ze_validate::rules::{Act, HostAccess, HostStep};
use ze_validate::system::foreign;

use super::findings;
use crate::memory::{Block, Exposure};
use crate::simulator::Call;

const PATTERN: u8 = 0xfd;
/// A wait checks this many allocations, in turn, so that it costs the same however many there are.
const PER_WAIT: usize = 4;

fn slack(block: &Block) -> Range<usize> {
    block.range().end..pages::around(block.range()).end
}

/// Begins to watch the new block at `base`, which was to have this exposure.
pub(crate) fn allocated(call: &mut Call, base: usize, wanted: Exposure) {
    let driver = &mut call.driver;
    let (Some(host), Some(block)) = (&mut driver.host, driver.memory.block_at(base)) else {
        return;
    };
    signals::reclaim();
    if block.exposure() == Exposure::Fenced {
        foreign::write(block.range().end, &vec![PATTERN; slack(block).len()]);
        tools::forbid(slack(block));
        host.fenced.insert(base);
    } else if block.exposure() != wanted {
        findings::cut_short(
            call,
            "too many allocations are alive to guard them all, within the system's limit on mappings",
            "in the newer ones, the host's use of device memory or freed memory and its overruns are not seen",
        );
    }
}

/// Stops watching the block at `base`, with no last check.
pub(super) fn forget(call: &mut Call, base: usize) {
    let driver = &mut call.driver;
    if driver.host.as_mut().is_some_and(|host| host.fenced.remove(&base)) {
        driver.memory.block_at(base).inspect(|block| tools::permit(slack(block)));
    }
}

/// Reports if the pattern after the block at `base` has changed.
pub(super) fn check(call: &mut Call, base: usize) {
    let is_watched = call.driver.host.as_ref().is_some_and(|host| host.fenced.contains(&base));
    let Some(slack) = call.driver.memory.block_at(base).filter(|_| is_watched).map(|it| slack(it))
    else {
        return;
    };
    let (mut bytes, pattern) = (vec![0; slack.len()], vec![PATTERN; slack.len()]);
    // Under a guard they cannot be read, and cannot change.
    if slack.is_empty() || !foreign::read(slack.start, &mut bytes) || bytes == pattern {
        return;
    }
    forget(call, base);
    let address = slack.start + bytes.iter().take_while(|&&byte| byte == PATTERN).count();
    if let Some(mut region) = call.tracker.regions.at(base).cloned() {
        // The check may be a part of the free.
        region.freed = None;
        let access = HostAccess { act: Act::Change, address, site: Site::THIS_CALL };
        host::accessed(call, &access, HostStep::Stray { region: Some(&region) });
    }
}

/// Checks the next few allocations.
pub(super) fn check_some(call: &mut Call) {
    let Some(host) = &mut call.driver.host else { return };
    let later = host.fenced.range((Bound::Excluded(host.last_checked), Bound::Unbounded));
    let bases = Vec::from_iter(
        later.chain(host.fenced.range(..=host.last_checked)).copied().take(PER_WAIT),
    );
    host.last_checked = bases.last().copied().unwrap_or_default();
    bases.into_iter().for_each(|base| check(call, base));
}

pub(super) fn check_all(call: &mut Call) {
    let bases = Vec::from_iter(call.driver.host.iter().flat_map(|host| &host.fenced).copied());
    bases.into_iter().for_each(|base| check(call, base));
}
