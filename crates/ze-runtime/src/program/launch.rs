//! Setting a kernel's arguments and running it, as one step.

use std::borrow::Cow;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::argument::Value;
use super::description::describe;
use super::dispatch::{Dispatch, Grid};
use crate::queue::{Dependencies, Use};
use crate::raw::Operation;
use crate::{
    Argument, Error, Event, Extent, IndirectAccess, Kernel, Queue, Result, Slice, SliceMut,
};

/// One run of a kernel, for [`Queue::launch`].
///
/// ```
/// # use ze_runtime::{Code, Launch};
/// # ze_testing::run(|context| {
/// # let spirv = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/kernels/suite.spv"));
/// // kernel void saxpy(float a, global const float *x, global float *y)
/// let saxpy = unsafe { context.module(Code::spirv(spirv)) }?.kernel("saxpy")?;
/// let queue = context.queue()?;
/// let x = queue.upload(&[1.0_f32, 2.0])?;
/// let mut y = queue.upload(&[10.0_f32, 20.0])?;
///
/// let launch = Launch::new(&saxpy, x.len()).arg(3.0_f32).arg(&x).arg(&mut y);
/// // SAFETY: the arguments match, and each work-item touches its own element.
/// unsafe { queue.launch(launch) }?;
/// assert_eq!(queue.read(&y)?, [13.0, 26.0]);
/// # Ok(()) });
/// ```
#[derive(Debug)]
#[must_use = "nothing runs until this is given to `Queue::launch`"]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    items: Extent,
    group_size: Option<Extent>,
    covers: bool,
    /// Boxed, because each step of the builder moves the launch.
    arguments: Box<Arguments<'a>>,
}

#[derive(Debug, Default)]
struct Arguments<'a> {
    values: SmallVec<[Value; 8]>,
    uses: SmallVec<[Use<'a>; 8]>,
    /// The first index that `repeat_arg` was given before it had an argument.
    missing: Option<usize>,
}

impl<'a> Launch<'a> {
    /// A run of `kernel` over exactly this many work-items. With none, it does nothing.
    ///
    /// Its groups must divide them, so for an odd number they are small and slow. Prefer
    /// [`covering`](Self::covering) if the kernel checks its index.
    #[inline]
    pub fn new(kernel: &'a Kernel, items: impl Into<Extent>) -> Self {
        Self {
            kernel,
            items: items.into(),
            group_size: None,
            covers: false,
            arguments: Box::default(),
        }
    }

    /// A run of `kernel` over at least this many work-items, rounded up to whole groups. The kernel
    /// must leave out the others, as with `if (get_global_id(0) >= n) return;`.
    #[inline]
    pub fn covering(kernel: &'a Kernel, items: impl Into<Extent>) -> Self {
        Self { covers: true, ..Self::new(kernel, items) }
    }

    /// Sets the work-items of a group, which must divide those of an exact launch. By default it is the
    /// size that the kernel requires, or else the one that the driver suggests.
    pub fn group_size(mut self, items: impl Into<Extent>) -> Self {
        self.group_size = Some(items.into());
        self
    }

    /// Adds the next argument.
    #[inline]
    pub fn arg(self, argument: impl Argument<'a>) -> Self {
        argument.add_to(self)
    }

    /// Adds the next argument, by value: a number, a vector or a struct. A null pointer is `0_u64`.
    #[inline]
    pub fn value<T: Pod>(self, value: T) -> Self {
        self.with_value(Value::of(&value))
    }

    /// Adds an earlier argument again; the first has index 0. That runs a kernel in place:
    /// `.arg(&mut x).arg(&y).repeat_arg(0)` gives `add(a, b, sum)` the buffer `x` as `a` and `sum`.
    pub fn repeat_arg(mut self, index: usize) -> Self {
        match self.arguments.values.get(index).cloned() {
            Some(value) => self.with_value(value),
            None => {
                self.arguments.missing.get_or_insert(index);
                self
            }
        }
    }

    /// Says that the kernel reads a buffer that is not an argument, so that the launch is ordered
    /// with the buffer's other uses.
    #[inline]
    pub fn reads<T: Pod>(self, buffer: impl Into<Slice<'a, T>>) -> Self {
        self.with_uses([Use::reading(buffer.into())])
    }

    /// Says that the kernel writes a buffer that is not an argument, so that the launch is ordered
    /// with the buffer's other uses.
    #[inline]
    pub fn writes<T: Pod>(self, buffer: impl Into<SliceMut<'a, T>>) -> Self {
        self.with_uses([Use::writing(buffer.into())])
    }

    #[inline]
    pub(super) fn with_value(mut self, value: Value) -> Self {
        self.arguments.values.push(value);
        self
    }

    #[inline]
    pub(super) fn with_uses<const N: usize>(mut self, uses: [Use<'a>; N]) -> Self {
        uses.into_iter().for_each(|used| self.arguments.uses.push(used));
        self
    }

    #[inline]
    fn check(&self, queue: &Queue) -> Result<Grid> {
        let (kernel, device) = (&*self.kernel.0, queue.context().device());
        let refuse = |problem: String| {
            Error::misuse(format_args!("cannot launch `{}`: {problem}", kernel.name))
        };
        if !queue.runs_kernels() {
            return Err(refuse("the queue's engine only copies".to_owned()));
        }
        if let Some(index) = self.arguments.missing {
            return Err(refuse(format!("argument {index} was repeated before it was given")));
        }
        if self.arguments.values.len() != kernel.parameters {
            let (wanted, given) = (kernel.parameters, self.arguments.values.len());
            return Err(refuse(format!("it takes {wanted} arguments, and was given {given}")));
        }
        let local = self.arguments.values.iter().map(Value::local_bytes);
        let (local, most) =
            (local.fold(kernel.local_bytes, usize::saturating_add), device.local_memory_size());
        if local > most as usize {
            return Err(refuse(format!(
                "it needs {local} bytes of local memory, and a group has {most}"
            )));
        }
        let items = self.items.narrow().map_err(refuse)?;
        let chosen = self.group_size.map(Extent::narrow).transpose().map_err(refuse)?;
        let grid =
            Grid { items, group_size: chosen.or(kernel.required_group_size), covers: self.covers };
        let Some(group) = grid.group_size else { return Ok(grid) };
        if let Some(required) = kernel.required_group_size.filter(|&required| required != group) {
            return Err(refuse(format!("it requires groups of {required:?}, not {group:?}")));
        }
        let (total, most) =
            (group.iter().map(|&it| u128::from(it)).product::<u128>(), device.max_group_size());
        if !(1..=most.into()).contains(&total) {
            return Err(refuse(format!("a group must have 1 to {most} work-items, not {group:?}")));
        }
        if !self.covers && items.iter().zip(group).any(|(items, group)| items % group != 0) {
            return Err(refuse(format!("groups of {group:?} do not divide {items:?} work-items")));
        }
        Ok(grid)
    }
}

impl Queue {
    /// Runs a kernel. The command keeps the kernel and its arguments alive.
    ///
    /// # Errors
    ///
    /// If the number of arguments, the sizes or the device are wrong, or the driver fails.
    ///
    /// # Safety
    ///
    /// Only the fake checks the kernel's code against its arguments.
    ///
    /// - Each argument must have its parameter's type.
    /// - The kernel must stay within them, and write only those that were borrowed mutably.
    /// - Other memory that it reaches must be of a kind that its
    ///   [`IndirectAccess`](crate::IndirectAccess) names, and belong to a buffer of this context that
    ///   is alive now. Unless that buffer is named by [`Launch::reads`] or [`Launch::writes`], nothing
    ///   may conflict with the access until the launch is complete. Dropping the buffer is fine.
    /// - It may also use the variables of its module, with the same care for conflicts; see
    ///   [`Module::global`](crate::Module::global).
    #[track_caller]
    pub unsafe fn launch(&self, launch: Launch<'_>) -> Result<Event> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_launch(launch, false) }
    }

    /// Runs a kernel with no event of its own, which is cheaper. It is ordered and keeps things alive
    /// as any command does.
    ///
    /// Whatever has to wait for it may also wait for up to 31 detached launches that follow it on this
    /// queue. Those never include one that waits for an event or can reach the host's memory.
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch).
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[track_caller]
    pub unsafe fn launch_detached(&self, launch: Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_launch(launch, true) }.map(drop)
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[track_caller]
    unsafe fn submit_launch(&self, launch: Launch<'_>, is_detached: bool) -> Result<Event> {
        let grid = launch.check(self)?;
        let Launch { kernel, mut arguments, .. } = launch;
        let Arguments { values, uses, .. } = &mut *arguments;
        uses.push(Use::Object(&kernel.0));
        let access = kernel.0.indirect_access;
        let (is_indirect, flushes) = (access != IndirectAccess::NONE, access.reaches_host());
        let deps = Dependencies { is_indirect, flushes, is_detached, ..Dependencies::new(uses) };
        if grid.items.contains(&0) {
            // SAFETY: a barrier names nothing but its events.
            return unsafe { self.submit(deps, &Operation::Barrier) };
        }
        let descriptions = kernel.0.context.checker().map(|_| describe(values, uses));
        let dispatch = Dispatch {
            kernel: Cow::Borrowed(kernel),
            values: Cow::Borrowed(values),
            descriptions,
            grid,
        };
        if self.is_recording() {
            // A replay could only refuse it half-way.
            dispatch.groups(&mut kernel.0.state.lock())?;
        }
        // SAFETY: the uses are the kernel and its arguments, and the caller vouches for the rest.
        unsafe { self.submit(deps, &dispatch) }
    }
}
