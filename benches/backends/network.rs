//! A training step of the example `network`, on the runtime and on cudarc's safe API.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg,
};
use ze_runtime::{Context, Device};

use crate::device::{GROUP_SIDE, Kernels, OnQueue, PTX};
use crate::groups::{Sampler, timed};
use crate::model::{Backend, Matrix, Network};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Training {
    /// Launch by launch. cudarc uses its default stream, and then tracks no hazards.
    Launches,
    /// The same, but cudarc has a stream of its own, and tracks hazards as the runtime always does.
    OwnStream,
    /// A graph of one step is replayed.
    Graph,
}

pub(crate) fn on_runtime(device: &Device, training: Training) -> Result<Sampler<'static>> {
    let context = Context::new(device)?;
    let (kernels, queue) = (Kernels::new(&context)?, context.queue()?);
    let backend = OnQueue { kernels: &kernels, queue: &queue };
    let mut network = Network::new(&backend)?;
    let graph = (training == Training::Graph).then(|| backend.record(&mut network)).transpose()?;
    Ok(steps(move |count| {
        let (backend, start) = (OnQueue { kernels: &kernels, queue: &queue }, Instant::now());
        for _ in 0..count {
            match &graph {
                Some(graph) => queue.replay(graph).map(drop)?,
                None => network.step(&backend)?,
            }
        }
        queue.finish()?;
        Ok((start.elapsed(), network.loss(&backend)?))
    }))
}

pub(crate) fn on_cudarc(training: Training) -> Result<Sampler<'static>> {
    let backend = Cudarc::new(training)?;
    let mut network = Network::new(&backend)?;
    let mut graph = None;
    if training == Training::Graph {
        backend.stream.begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        network.step(&backend)?;
        let captured = backend.stream.end_capture(
            CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH,
        )?;
        graph = Some(captured.context("nothing was captured")?);
    }
    Ok(steps(move |count| {
        let start = Instant::now();
        for _ in 0..count {
            match &graph {
                Some(graph) => graph.launch()?,
                None => network.step(&backend)?,
            }
        }
        backend.stream.synchronize()?;
        Ok((start.elapsed(), network.loss(&backend)?))
    }))
}

/// `train` takes so many steps, and gives their time and the loss after them.
fn steps(mut train: impl FnMut(u64) -> Result<(Duration, f32)> + 'static) -> Sampler<'static> {
    let mut untrained = None;
    timed(move |count| {
        let untrained = *untrained.get_or_insert_with(|| train(0).expect("it must run").1);
        let (time, loss) = train(count).expect("a step must succeed");
        assert!(loss < untrained, "the network has not learned: {untrained} became {loss}");
        time
    })
}

struct Cudarc {
    stream: Arc<CudaStream>,
    matmul: CudaFunction,
    where_positive: CudaFunction,
    subtract: CudaFunction,
    descend: CudaFunction,
}

type Tensor = CudaSlice<f32>;

impl Cudarc {
    fn new(training: Training) -> Result<Self> {
        let context = CudaContext::new(0)?;
        crate::cuda::keep_freed_memory(context.cu_device());
        if training == Training::Graph {
            // SAFETY: one stream does all the work. A capture cannot wait for earlier events.
            unsafe { context.disable_event_tracking() };
        }
        let module = context.load_module(PTX.into())?;
        Ok(Self {
            stream: match training {
                Training::Launches => context.default_stream(),
                Training::OwnStream | Training::Graph => context.new_stream()?,
            },
            matmul: module.load_function("matmul")?,
            where_positive: module.load_function("where_positive")?,
            subtract: module.load_function("subtract")?,
            descend: module.load_function("descend")?,
        })
    }

    fn zip(&self, kernel: &CudaFunction, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let len = a.len() as u32;
        // SAFETY: the kernel writes every element.
        let mut out = unsafe { self.stream.alloc(a.len()) }?;
        let mut launch = self.stream.launch_builder(kernel);
        // SAFETY: both such kernels take these arguments, and the model's shapes match.
        unsafe { launch.arg(a).arg(b).arg(&mut out).arg(&len).launch(over(len)) }?;
        Ok(out)
    }
}

fn covering([width, height]: [u32; 2], [x, y]: [u32; 2]) -> LaunchConfig {
    let grid_dim = (width.div_ceil(x), height.div_ceil(y), 1);
    LaunchConfig { grid_dim, block_dim: (x, y, 1), shared_mem_bytes: 0 }
}

fn over(len: u32) -> LaunchConfig {
    covering([len, 1], [GROUP_SIDE.pow(2) as u32, 1])
}

impl Backend for Cudarc {
    type Tensor = Tensor;

    fn upload(&self, values: &[f32]) -> Result<Tensor> {
        Ok(self.stream.clone_htod(values)?)
    }

    fn download(&self, tensor: &Tensor) -> Result<Vec<f32>> {
        Ok(self.stream.clone_dtoh(tensor)?)
    }

    fn matmul(&self, a: Matrix<Tensor>, b: Matrix<Tensor>) -> Result<Tensor> {
        let [rows, inner, columns] = [a.rows, a.columns, b.columns].map(|it| it as u32);
        // SAFETY: the kernel writes every element.
        let mut out = unsafe { self.stream.alloc(a.rows * b.columns) }?;
        let mut launch = self.stream.launch_builder(&self.matmul);
        launch.arg(a.tensor).arg(&a.steps).arg(b.tensor).arg(&b.steps);
        launch.arg(&mut out).arg(&rows).arg(&inner).arg(&columns);
        // SAFETY: the arguments match, and so do the model's shapes.
        unsafe { launch.launch(covering([columns, rows], [GROUP_SIDE as u32; 2])) }?;
        Ok(out)
    }

    fn where_positive(&self, x: &Tensor, test: &Tensor) -> Result<Tensor> {
        self.zip(&self.where_positive, x, test)
    }

    fn subtract(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.zip(&self.subtract, a, b)
    }

    fn descend(&self, weights: &mut Tensor, gradient: &Tensor, rate: f32) -> Result<()> {
        let len = weights.len() as u32;
        let mut launch = self.stream.launch_builder(&self.descend);
        // SAFETY: the arguments match, and so do the model's shapes.
        unsafe { launch.arg(gradient).arg(&rate).arg(weights).arg(&len).launch(over(len)) }?;
        Ok(())
    }
}
