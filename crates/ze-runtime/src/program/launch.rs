//! Setting a kernel's arguments and running it, as one step.

use bytemuck::Pod;
use smallvec::SmallVec;

use super::argument::Value;
use super::kernel::State;
use crate::queue::{Access, Home, Needs, Use};
use crate::raw::Operation;
use crate::{Argument, Error, Event, IndirectAccess, Kernel, Queue, Result, Slice, SliceMut};

/// A size in one to three dimensions. It converts from `n`, `[x, y]` and `[x, y, z]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub(crate) sizes: [usize; 3],
    pub(crate) dimensions: usize,
}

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
    /// Boxed, because each step of the builder moves the launch.
    arguments: Box<Arguments<'a>>,
}

#[derive(Debug, Default)]
struct Arguments<'a> {
    values: SmallVec<[Value; 6]>,
    uses: SmallVec<[Use<'a>; 4]>,
}

impl<'a> Launch<'a> {
    /// A run of `kernel` over this many work-items. With none, it does nothing.
    #[inline]
    pub fn new(kernel: &'a Kernel, items: impl Into<Extent>) -> Self {
        Self { kernel, items: items.into(), group_size: None, arguments: Box::default() }
    }

    /// Sets the work-items of a group, which must divide those of the launch. By default it is the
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

    /// Says that the kernel reads a buffer that is not an argument, so that the launch is ordered
    /// with the buffer's other uses.
    #[inline]
    pub fn reads<T: Pod>(self, buffer: impl Into<Slice<'a, T>>) -> Self {
        self.with_use(buffer.into().as_use(Access::Read))
    }

    /// Says that the kernel writes a buffer that is not an argument, so that the launch is ordered
    /// with the buffer's other uses.
    #[inline]
    pub fn writes<T: Pod>(self, buffer: impl Into<SliceMut<'a, T>>) -> Self {
        self.with_use(buffer.into().into_slice().as_use(Access::Write))
    }

    #[inline]
    pub(super) fn with_value(mut self, value: Value) -> Self {
        self.arguments.values.push(value);
        self
    }

    #[inline]
    pub(super) fn with_use(mut self, used: Use<'a>) -> Self {
        self.arguments.uses.push(used);
        self
    }

    /// The work-items, and the group size unless the driver is to choose it.
    fn check(&self, queue: &Queue) -> Result<([u32; 3], Option<[u32; 3]>)> {
        let (kernel, device) = (&*self.kernel.0, queue.context().device());
        let refuse = |problem: String| {
            Error::misuse(format_args!("cannot launch `{}`: {problem}", kernel.name))
        };
        if !queue.runs_kernels() {
            return Err(refuse("the queue's engine only copies".to_owned()));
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
        let Some(group) = chosen.or(kernel.required_group_size) else { return Ok((items, None)) };
        if let Some(required) = kernel.required_group_size.filter(|&required| required != group) {
            return Err(refuse(format!("it requires groups of {required:?}, not {group:?}")));
        }
        let (total, most) =
            (group.iter().map(|&it| u128::from(it)).product::<u128>(), device.max_group_size());
        if !(1..=most.into()).contains(&total) {
            return Err(refuse(format!("a group must have 1 to {most} work-items, not {group:?}")));
        }
        if items.iter().zip(group).any(|(items, group)| items % group != 0) {
            return Err(refuse(format!("groups of {group:?} do not divide {items:?} work-items")));
        }
        Ok((items, Some(group)))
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
    /// Nothing checks the kernel's code against its arguments.
    ///
    /// - Each argument must have its parameter's type.
    /// - The kernel must stay within them, and write only those that were borrowed mutably.
    /// - Other memory that it reaches must be of a kind that its
    ///   [`IndirectAccess`](crate::IndirectAccess) names, and belong to a buffer of this context that
    ///   is alive now. Unless that buffer is named by [`Launch::reads`] or [`Launch::writes`], nothing
    ///   may conflict with the access until the launch is complete. Dropping the buffer is fine.
    #[track_caller]
    pub unsafe fn launch(&self, launch: Launch<'_>) -> Result<Event> {
        let (items, group) = launch.check(self)?;
        let Launch { kernel: Kernel(kernel), mut arguments, .. } = launch;
        let Arguments { values, uses } = &mut *arguments;
        uses.push(Use {
            context: &kernel.context,
            home: Home::Device(&kernel.device, "a kernel"),
            object: kernel,
            access: None,
        });
        let needs = Needs {
            is_indirect: kernel.indirect_access != IndirectAccess::NONE,
            flushes: kernel.indirect_access.reaches_host(),
            ..Needs::new(uses)
        };
        self.submit_with(needs, |list, edges| {
            if items.contains(&0) {
                // SAFETY: a barrier names nothing but its events.
                return unsafe { list.append(Operation::Barrier, edges) };
            }
            let mut state = kernel.state.lock();
            let group = group.map_or_else(|| state.suggest_group_size(items), Ok)?;
            let groups = [0, 1, 2].map(|axis| items[axis] / group[axis]);
            let most = self.context().device().max_group_count();
            if (0..3).any(|axis| groups[axis] > most[axis]) {
                return Err(Error::misuse(format_args!(
                    "cannot launch `{}`: it has {groups:?} groups, and the device takes {most:?}",
                    kernel.name
                )));
            }
            state.raw.set_group_size(group)?;
            for (index, value) in (0..).zip(&*values) {
                // SAFETY: the caller vouches for the argument's type.
                unsafe { state.raw.set_argument(index, value.as_raw()) }.map_err(|failure| {
                    failure
                        .with_detail(format!("argument {index} of `{}` was refused", kernel.name))
                })?;
            }
            // SAFETY: the command owns the kernel and its arguments, and the caller vouches for the
            // rest. The append copies the arguments while the kernel is still locked.
            unsafe { list.append(Operation::Launch { kernel: state.raw.handle(), groups }, edges) }
        })
    }
}

impl State {
    /// A size that divides `items`, whatever the driver says.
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
}

impl Extent {
    fn narrow(self) -> Result<[u32; 3], String> {
        match self.sizes.map(u32::try_from) {
            [Ok(x), Ok(y), Ok(z)] => Ok([x, y, z]),
            _ => Err(format!("{:?} has more than {} items on an axis", self.sizes, u32::MAX)),
        }
    }
}

impl From<usize> for Extent {
    fn from(x: usize) -> Self {
        Self { sizes: [x, 1, 1], dimensions: 1 }
    }
}

impl From<[usize; 2]> for Extent {
    fn from([x, y]: [usize; 2]) -> Self {
        Self { sizes: [x, y, 1], dimensions: 2 }
    }
}

impl From<[usize; 3]> for Extent {
    fn from(sizes: [usize; 3]) -> Self {
        Self { sizes, dimensions: 3 }
    }
}
