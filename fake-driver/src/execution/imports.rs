//! Reports a command that uses an IPC mapping after its exporter has freed the memory.

use ze_report::Rule;
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::order::{Access, Footprint};

use crate::scheduling::Job;
use crate::simulator::Call;

/// `job` has `touched` those bytes besides the ones that it names. Nobody can know of its end yet, so
/// an exporter that has freed by now did so too early.
#[inline]
pub(super) fn check(call: &mut Call, job: &Job, touched: &[(Access, Footprint)]) {
    if !call.driver.memory.has_imported() {
        return;
    }
    let named = job.submission.operation().accesses();
    let regions = named
        .iter()
        .chain(touched)
        .filter_map(|(_, it)| call.tracker.regions.at(it.bounds().start));
    if let Some(region) =
        regions.into_iter().find(|region| call.driver.memory.is_orphan(region.base()))
    {
        let origin = &job.work.origin;
        let message =
            format!("{} uses an IPC mapping of {region} after its exporter freed it", origin.what);
        let finding = FindingBuilder::new(Rule::UseAfterDestroy, message)
            .object(region.owner)
            .origin(origin)
            .site("opened at", region.allocated)
            .help("have the exporter free it only after every importer has closed it");
        call.note(finding);
    }
}
