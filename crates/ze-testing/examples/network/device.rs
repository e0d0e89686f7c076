//! The operations on a queue of the runtime. Results are allocated and dropped freely: the runtime
//! hands a dropped buffer's memory to the next one without waiting for the device.

use anyhow::{Result, ensure};
use ze_runtime::{Code, Context, DeviceBuffer, Graph, Kernel, Launch, Queue};

use crate::model::{Backend, Matrix, Network};

pub(crate) const PTX: &str = include_str!("kernels.ptx");
/// A group has this many work-items squared.
pub(crate) const GROUP_SIDE: usize = 8;

type Tensor = DeviceBuffer<f32>;

pub(crate) struct Kernels {
    matmul: Kernel,
    where_positive: Kernel,
    subtract: Kernel,
    descend: Kernel,
}

/// The queue may be one that is recording a graph.
pub(crate) struct OnQueue<'a> {
    pub(crate) kernels: &'a Kernels,
    pub(crate) queue: &'a Queue,
}

impl Kernels {
    pub(crate) fn new(context: &Context) -> Result<Self> {
        let code = if context.device().has_spirv() {
            Code::spirv(include_bytes!("kernels.spv"))
        } else {
            Code::native(PTX.as_bytes())
        };
        // SAFETY: clang built the code from the source beside it.
        let module = unsafe { context.module(code) }?;
        Ok(Self {
            matmul: module.kernel("matmul")?,
            where_positive: module.kernel("where_positive")?,
            subtract: module.kernel("subtract")?,
            descend: module.kernel("descend")?,
        })
    }
}

fn over(kernel: &Kernel, len: usize) -> Launch<'_> {
    Launch::covering(kernel, len).group_size(GROUP_SIDE.pow(2))
}

impl OnQueue<'_> {
    /// A graph of one step. It keeps the step's temporaries for its replays.
    pub(crate) fn record(&self, network: &mut Network<Tensor>) -> Result<Graph> {
        self.queue.try_record(|queue| network.step(&OnQueue { kernels: self.kernels, queue }))
    }

    /// Runs a kernel that makes each element from those at its index in `a` and `b`.
    fn zip(&self, kernel: &Kernel, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let len = a.len();
        ensure!(b.len() == len, "tensors of {len} and {} elements do not match", b.len());
        let mut out = self.queue.context().device_buffer(len)?;
        // SAFETY: both such kernels take these arguments, and stay below `len`.
        unsafe {
            self.queue
                .launch_detached(over(kernel, len).arg(a).arg(b).arg(&mut out).arg(len as u32))
        }?;
        Ok(out)
    }
}

impl Backend for OnQueue<'_> {
    type Tensor = Tensor;

    fn upload(&self, values: &[f32]) -> Result<Tensor> {
        Ok(self.queue.upload(values)?)
    }

    fn download(&self, tensor: &Tensor) -> Result<Vec<f32>> {
        Ok(self.queue.read(tensor)?)
    }

    fn matmul(&self, a: Matrix<Tensor>, b: Matrix<Tensor>) -> Result<Tensor> {
        let is_whole = |it: &Matrix<Tensor>| it.rows * it.columns == it.tensor.len();
        ensure!(is_whole(&a) && is_whole(&b) && a.columns == b.rows, "the shapes do not match");
        let mut out = self.queue.context().device_buffer(a.rows * b.columns)?;
        let launch = Launch::covering(&self.kernels.matmul, [b.columns, a.rows])
            .group_size([GROUP_SIDE; 2])
            .arg(a.tensor)
            .value(a.steps)
            .arg(b.tensor)
            .value(b.steps)
            .arg(&mut out)
            .arg(a.rows as u32)
            .arg(a.columns as u32)
            .arg(b.columns as u32);
        // SAFETY: the arguments match, and the shapes keep the kernel inside them.
        unsafe { self.queue.launch_detached(launch) }?;
        Ok(out)
    }

    fn where_positive(&self, x: &Tensor, test: &Tensor) -> Result<Tensor> {
        self.zip(&self.kernels.where_positive, x, test)
    }

    fn subtract(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.zip(&self.kernels.subtract, a, b)
    }

    fn descend(&self, weights: &mut Tensor, gradient: &Tensor, rate: f32) -> Result<()> {
        let len = weights.len();
        ensure!(gradient.len() == len, "the gradient does not match the weights");
        let launch = over(&self.kernels.descend, len).arg(gradient).arg(rate);
        // SAFETY: the arguments match, and the kernel stays below `len`.
        unsafe { self.queue.launch_detached(launch.arg(weights).arg(len as u32)) }?;
        Ok(())
    }
}
