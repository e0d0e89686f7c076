//! From what the executor saw to findings.

use ze_report::{Frame, Rule, Severity, Site};
use ze_spirv::{Access, Fault, FaultKind, Origin, Space, Usage};
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::names::kernel_name;
use ze_validate::order::Work;
use ze_validate::rules::wording::with_region;
use ze_validate::system::foreign;
use ze_validate::tracker::{Launch, Region, Regions, Tracker};

use super::annotated::{self, CHECK_THE_INDEX, WRITE_IT_FIRST, unwritten_value};
use crate::memory::was_freed;

/// No system maps the addresses below this, so a pointer among them is a null one with an offset.
const NULL_PAGE: u64 = 4096;

/// What a fault means to the user.
struct Diagnosis<'a> {
    rule: Rule,
    severity: Severity,
    /// What happened, in words that have no address.
    problem: String,
    help: &'static str,
    /// The memory that it happened to.
    region: Option<&'a Region>,
}

impl<'a> Diagnosis<'a> {
    fn error(rule: Rule, problem: impl ToString, help: &'static str) -> Self {
        Self { rule, severity: Severity::Error, problem: problem.to_string(), help, region: None }
    }

    fn warning(rule: Rule, problem: impl ToString, help: &'static str) -> Self {
        Self { severity: Severity::Warning, ..Self::error(rule, problem, help) }
    }

    fn within(self, region: Option<&'a Region>) -> Self {
        Self { region, ..self }
    }
}

pub(super) fn finding(
    tracker: &Tracker,
    fault: &Fault,
    work: &Work,
    launch: &Launch,
) -> FindingBuilder {
    let [x, y, z] = fault.work_item;
    let here = site("in the kernel at", &fault.frames);
    let place = match (&fault.kind, here.program_frames().next()) {
        (FaultKind::InvalidLaunch { .. } | FaultKind::Incomplete { .. }, _) => String::new(),
        (_, Some(Frame { file: Some(file), line: Some(line), .. })) => {
            format!(", work-item ({x}, {y}, {z}), {file}:{line}")
        }
        _ => format!(", work-item ({x}, {y}, {z})"),
    };
    let begin = |rule, problem| {
        let finding =
            FindingBuilder::new(rule, format!("{problem}, in {}{place}", work.origin.what));
        let sites = [here.clone()].into_iter().chain(other_site(&fault.kind));
        finding.map(|it| sites.fold(it, |it, site| it.with_site(site.label, site.frames))).error()
    };
    let explained = annotated::explain(tracker, launch, &fault.kind, |rule, problem| {
        begin(rule, problem).origin(&work.origin)
    });
    let mut finding = explained.unwrap_or_else(|| {
        let Diagnosis { rule, severity, problem, help, region } = diagnose(tracker, &fault.kind);
        let finding = begin(rule, problem);
        let finding = if severity == Severity::Error { finding } else { finding.warning() };
        region.into_iter().fold(finding.origin(&work.origin).help(help), with_region)
    });
    if let FaultKind::Unmapped { address, .. } = fault.kind {
        finding = finding.note(format!("the address is {address:#x}"));
    }
    if fault.count > 1 {
        finding = finding.note(format!("the launch did so {} times", fault.count));
    }
    finding
}

/// The second place in the kernel that a fault names.
fn other_site(kind: &FaultKind) -> Option<Site> {
    Some(match kind {
        FaultKind::Race { other, .. } => {
            site("races with", other.as_ref().map_or(&[], |it| &it.frames))
        }
        FaultKind::Uninitialized { read_at, .. } => site("read at", read_at),
        FaultKind::AbsentLane { read_at, .. } => site("exchanged at", read_at),
        _ => return None,
    })
}

fn diagnose<'a>(tracker: &'a Tracker, kind: &FaultKind) -> Diagnosis<'a> {
    let regions = &tracker.regions;
    let at = |address: u64| regions.at(address as usize);
    let in_global = |space, address| at(address).filter(|_| space == Space::Global);
    let error = |rule, help| Diagnosis::error(rule, kind, help);
    match *kind {
        FaultKind::Unmapped { access, address, size, origin, .. } => {
            unmapped(at(origin).or(at(address)), access, size, origin)
        }
        FaultKind::OutOfBounds { space, base, .. } => {
            error(Rule::OutOfBounds, CHECK_THE_INDEX).within(in_global(space, base))
        }
        FaultKind::NotResident { access, base, .. } => {
            let problem = format!("{access} of memory that is neither an argument nor resident");
            let help =
                "pass it as an argument, make it resident, or call zeKernelSetIndirectAccess";
            Diagnosis::error(Rule::NotResident, problem, help).within(at(base))
        }
        FaultKind::ReadOnly { address, .. } => {
            Diagnosis::error(Rule::OutOfBounds, "write to read-only memory", CHECK_THE_INDEX)
                .within(at(address))
        }
        FaultKind::Race { space, address, within_sub_group, .. } => {
            race(kind, space, within_sub_group).within(in_global(space, address))
        }
        FaultKind::Uninitialized { usage, origin, .. } => {
            uninitialized(regions, kind, usage, origin)
        }
        FaultKind::BarrierDivergence { .. } => error(
            Rule::BarrierDivergence,
            "let every work-item of a group reach the barrier, or none",
        ),
        FaultKind::SubGroupDivergence { .. } => error(
            Rule::BarrierDivergence,
            "let every work-item of a sub-group reach it, or use its non-uniform version",
        ),
        FaultKind::AbsentLane { exists, .. } => {
            let help = match exists {
                true => "let the whole sub-group take part, and guard only the use of the result",
                false => {
                    "ask for the size of the sub-group, or require the size that the kernel assumes"
                }
            };
            error(Rule::BarrierDivergence, help)
        }
        FaultKind::Misaligned { space, address, .. } => {
            let help = "check the offset, or use a type or a function such as vload that needs less alignment";
            error(Rule::MisalignedAccess, help).within(in_global(space, address))
        }
        FaultKind::UnsupportedAtomic { base, .. } => {
            let help = match at(base).is_some_and(|it| tracker.forbids_device_atomics(it)) {
                true => "allow device atomics with zeMemSetAtomicAccessAttributeExp",
                false => {
                    "use device or shared memory, or ask zeDeviceGetMemoryAccessProperties first"
                }
            };
            error(Rule::UnsupportedAccess, help).within(at(base))
        }
        FaultKind::Unaddressable { access, base, .. } => {
            let problem = format!(
                "{access} more than 4 GiB into a buffer, which this device addresses with 32 bits"
            );
            let help = "build the module with -ze-opt-greater-than-4GB-buffer-required";
            Diagnosis::error(Rule::InvalidArgument, problem, help).within(at(base))
        }
        FaultKind::StepLimit { .. } => {
            error(Rule::EndlessKernel, "check the loop, or raise the limit on kernel steps")
        }
        FaultKind::InvalidLaunch { .. } | FaultKind::Aborted { .. } => {
            error(Rule::InvalidArgument, "check what the kernel was given")
        }
        FaultKind::Incomplete { .. } => Diagnosis::warning(
            Rule::Incomplete,
            kind,
            "mend any other findings, or run the kernel on less data",
        ),
        _ => {
            error(Rule::Unsupported, "the rest of the launch was skipped, so its results are wrong")
        }
    }
}

/// An access through `pointer`, to no live allocation.
fn unmapped(region: Option<&Region>, access: Access, size: u64, pointer: u64) -> Diagnosis<'_> {
    const FREE_LATER: &str = "free it only after its last use";
    let (rule, place, help) = match region {
        Some(region) if region.freed.is_some() => {
            (Rule::UseAfterDestroy, format!("of {region} after it was freed"), FREE_LATER)
        }
        None if was_freed(pointer as usize) => {
            (Rule::UseAfterDestroy, "of memory that was freed long ago".into(), FREE_LATER)
        }
        None if pointer < NULL_PAGE => {
            let help = "set the pointer before the launch, and check that its allocation succeeded";
            (Rule::OutOfBounds, "through a null pointer".into(), help)
        }
        None if foreign::is_mapped(pointer as usize, 1) => {
            let help = "a kernel cannot reach memory from malloc, new or the stack: use zeMemAllocShared or zeMemAllocHost";
            (Rule::OutOfBounds, "of the program's own memory".into(), help)
        }
        _ => (Rule::OutOfBounds, "outside any accessible allocation".into(), CHECK_THE_INDEX),
    };
    Diagnosis::error(rule, format!("{size}-byte {access} {place}"), help).within(region)
}

fn race(kind: &FaultKind, space: Space, within_sub_group: bool) -> Diagnosis<'static> {
    if within_sub_group {
        let help = "Intel's GPUs run a sub-group in step, but only a sub-group barrier promises that order";
        return Diagnosis::warning(Rule::KernelRace, format!("{kind} of the same sub-group"), help);
    }
    let help = match space {
        Space::Local => "put a barrier with a local memory fence between them, or make both atomic",
        _ => {
            "make both atomic, or order them: within a group by a barrier with a global memory fence, and between groups by a second launch"
        }
    };
    Diagnosis::error(Rule::KernelRace, kind, help)
}

fn uninitialized<'a>(
    regions: &'a Regions,
    kind: &FaultKind,
    usage: Usage,
    origin: Origin,
) -> Diagnosis<'a> {
    let region =
        if let Origin::Allocation(base) = origin { regions.at(base as usize) } else { None };
    let problem = match region {
        Some(region) => unwritten_value(region, usage),
        None => kind.to_string(),
    };
    let help = match origin {
        Origin::Allocation(_) => WRITE_IT_FIRST,
        Origin::Variable(Space::Local) => {
            "write it first: local memory holds anything when a group starts"
        }
        _ => "give the variable a value on every path",
    };
    let new = if usage == Usage::Argument { Diagnosis::warning } else { Diagnosis::error };
    new(Rule::UninitializedRead, problem, help).within(region)
}

fn site(label: &'static str, frames: &[ze_spirv::Frame]) -> Site {
    Site::new(label, frames.iter().map(frame))
}

fn frame(source: &ze_spirv::Frame) -> Frame {
    let mut frame = Frame::default();
    frame.function = source.function.as_deref().map(kernel_name);
    (frame.file, frame.line) = (source.file.clone(), source.line);
    frame
}
