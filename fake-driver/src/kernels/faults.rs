//! From what the executor saw to findings.

use ze_report::{Frame, Rule, Site};
use ze_spirv::{Fault, FaultKind, Space};

use crate::engine::Work;
use crate::findings::{Draft, symbols};
use crate::memory::{Region, was_freed};
use crate::state::State;

impl State {
    pub(super) fn report_fault(&mut self, fault: &Fault, work: &Work) {
        let (rule, problem, region) = self.classify(&fault.kind);
        let [x, y, z] = fault.work_item;
        let site = Site::new("in the kernel at", fault.frames.iter().map(frame));
        let place = match (&fault.kind, site.program_frames().next()) {
            (FaultKind::InvalidLaunch { .. }, _) => String::new(),
            (_, Some(Frame { file: Some(file), line: Some(line), .. })) => {
                format!(", work-item ({x}, {y}, {z}), {file}:{line}")
            }
            _ => format!(", work-item ({x}, {y}, {z})"),
        };
        let draft = Draft::new(rule, format!("{}{place}: {problem}", work.what)).error();
        let draft = draft.map(|it| it.with_site(site.label, site.frames));
        let mut draft = work.with_origin(draft).help(help(rule));
        if let Some(region) = region {
            draft = region.named_in(draft);
        }
        if let FaultKind::Unmapped { address, .. } = fault.kind {
            draft = draft.note(format!("the address is {address:#x}"));
        }
        if fault.count > 1 {
            draft = draft.note(format!("the launch did so {} times", fault.count));
        }
        self.report(draft);
    }

    /// The rule, what happened in words that have no address, and the memory that it happened to.
    fn classify(&self, kind: &FaultKind) -> (Rule, String, Option<&Region>) {
        let at = |address: u64| self.space.at(address as usize);
        match *kind {
            FaultKind::Unmapped { access, address, size, origin, .. } => match at(origin)
                .or(at(address))
            {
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
            },
            FaultKind::OutOfBounds { space, base, .. } => {
                (Rule::OutOfBounds, kind.to_string(), at(base).filter(|_| space == Space::Global))
            }
            FaultKind::NotResident { access, base, .. } => {
                let problem =
                    format!("{access} of memory that is neither an argument nor resident");
                (Rule::NotResident, problem, at(base))
            }
            FaultKind::ReadOnly { address, .. } => {
                (Rule::OutOfBounds, "write to read-only memory".into(), at(address))
            }
            FaultKind::BarrierDivergence { .. } => {
                (Rule::BarrierDivergence, kind.to_string(), None)
            }
            FaultKind::StepLimit { .. } => (Rule::EndlessKernel, kind.to_string(), None),
            FaultKind::InvalidLaunch { .. } | FaultKind::Aborted { .. } => {
                (Rule::InvalidArgument, kind.to_string(), None)
            }
            _ => (Rule::Unsupported, kind.to_string(), None),
        }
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
    frame.function = source.function.as_deref().map(symbols::kernel_name);
    (frame.file, frame.line) = (source.file.clone(), source.line);
    frame
}
