//! From what the executor saw to findings.

use ze_report::{Frame, Rule, Site};
use ze_spirv::{Fault, FaultKind, Space};
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::names::kernel_name;
use ze_validate::order::Work;
use ze_validate::rules::wording::with_region;
use ze_validate::tracker::{Launch, Region, Regions};

use super::annotated;
use crate::memory::was_freed;
use crate::simulator::Call;

pub(super) fn report(call: &mut Call, fault: &Fault, work: &Work, launch: &Launch) {
    let [x, y, z] = fault.work_item;
    let site = Site::new("in the kernel at", fault.frames.iter().map(frame));
    let place = match (&fault.kind, site.program_frames().next()) {
        (FaultKind::InvalidLaunch { .. }, _) => String::new(),
        (_, Some(Frame { file: Some(file), line: Some(line), .. })) => {
            format!(", work-item ({x}, {y}, {z}), {file}:{line}")
        }
        _ => format!(", work-item ({x}, {y}, {z})"),
    };
    let begin = |rule, problem| {
        let finding =
            FindingBuilder::new(rule, format!("{problem}, in {}{place}", work.origin.what));
        let finding = finding.map(|it| it.with_site(site.label.clone(), site.frames.clone()));
        finding.error().origin(&work.origin)
    };
    let explained = annotated::explain(&call.tracker, launch, &fault.kind, begin);
    let mut finding = explained.unwrap_or_else(|| {
        let (rule, problem, region) = classify(&call.tracker.regions, &fault.kind);
        region.into_iter().fold(begin(rule, problem).help(help(rule)), with_region)
    });
    if let FaultKind::Unmapped { address, .. } = fault.kind {
        finding = finding.note(format!("the address is {address:#x}"));
    }
    if fault.count > 1 {
        finding = finding.note(format!("the launch did so {} times", fault.count));
    }
    call.note(finding);
}

/// The rule, what happened in words that have no address, and the memory that it happened to.
fn classify<'a>(regions: &'a Regions, kind: &FaultKind) -> (Rule, String, Option<&'a Region>) {
    let at = |address: u64| regions.at(address as usize);
    match *kind {
        FaultKind::Unmapped { access, address, size, origin, .. } => {
            match at(origin).or(at(address)) {
                Some(region) if region.freed.is_some() => {
                    let problem = format!("{size}-byte {access} of {region} after it was freed");
                    (Rule::UseAfterDestroy, problem, Some(region))
                }
                None if was_freed(origin as usize) => {
                    let problem = format!("{size}-byte {access} of memory that was freed long ago");
                    (Rule::UseAfterDestroy, problem, None)
                }
                region => {
                    let problem = format!("{size}-byte {access} outside any accessible allocation");
                    (Rule::OutOfBounds, problem, region)
                }
            }
        }
        FaultKind::OutOfBounds { space, base, .. } => {
            (Rule::OutOfBounds, kind.to_string(), at(base).filter(|_| space == Space::Global))
        }
        FaultKind::NotResident { access, base, .. } => {
            let problem = format!("{access} of memory that is neither an argument nor resident");
            (Rule::NotResident, problem, at(base))
        }
        FaultKind::ReadOnly { address, .. } => {
            (Rule::OutOfBounds, "write to read-only memory".into(), at(address))
        }
        FaultKind::BarrierDivergence { .. } => (Rule::BarrierDivergence, kind.to_string(), None),
        FaultKind::StepLimit { .. } => (Rule::EndlessKernel, kind.to_string(), None),
        FaultKind::InvalidLaunch { .. } | FaultKind::Aborted { .. } => {
            (Rule::InvalidArgument, kind.to_string(), None)
        }
        _ => (Rule::Unsupported, kind.to_string(), None),
    }
}

fn help(rule: Rule) -> &'static str {
    match rule {
        Rule::UseAfterDestroy => "free it only after its last use",
        Rule::OutOfBounds => "check the index, and the size of the launch against the buffer's",
        Rule::NotResident => {
            "pass it as an argument, make it resident, or call zeKernelSetIndirectAccess"
        }
        Rule::BarrierDivergence => "let every work-item of a group reach the barrier, or none",
        Rule::EndlessKernel => "check the loop, or raise the limit on kernel steps",
        Rule::InvalidArgument => "check what the kernel was given",
        _ => "the rest of the launch was skipped, so its results are wrong",
    }
}

fn frame(source: &ze_spirv::Frame) -> Frame {
    let mut frame = Frame::default();
    frame.function = source.function.as_deref().map(kernel_name);
    (frame.file, frame.line) = (source.file.clone(), source.line);
    frame
}
