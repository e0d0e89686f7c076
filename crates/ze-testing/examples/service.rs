//! A tokio service that adds a key to its clients' words on the device.
//!
//! It all runs on one thread, so a call that blocked would stop every client. Each request is a
//! task, and one whose client has gone away is dropped with its commands still in flight.

use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Parser;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{self, JoinSet};
use ze_runtime::{Code, Context, DeviceBuffer, Kernel, Launch, Queue};
use ze_testing::{Gpu, Target};

/// The requests that the service works on at once. Further clients wait in the channel.
const AT_ONCE: usize = 64;
/// Each client gives up on one request in this many.
const PATIENCE: u32 = 5;

/// Serves concurrent clients from one thread, and checks every answer.
#[derive(Parser)]
struct Options {
    /// How many clients there are
    #[arg(long, default_value = "100")]
    clients: u32,
    /// How many requests each makes
    #[arg(long, default_value = "20")]
    requests: u32,
    /// What to run on: fake, system, or cuda with the feature `cuda`
    #[arg(long, default_value = "fake")]
    backend: Target,
}

struct Request {
    words: Vec<u32>,
    key: u32,
    reply: oneshot::Sender<ze_runtime::Result<Vec<u32>>>,
}

struct Service {
    queue: Queue,
    add: Kernel,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Options { clients, requests, backend } = Options::parse();
    let gpu = Gpu::builder().target(backend).context(|it| it.reuse_memory(true)).try_build()?;
    let answers = run(&gpu, clients, requests).await?;
    println!("{} gave {answers} right answers to {clients} clients", gpu.device());
    let verdict = gpu.verdict();
    ensure!(verdict.is_clean(), "the run was not clean\n{verdict}");
    Ok(())
}

/// Runs the service until its clients are done, and gives the number of answers that they checked.
async fn run(context: &Context, clients: u32, requests: u32) -> Result<u32> {
    let (sender, receiver) = mpsc::channel(AT_ONCE);
    let service = tokio::spawn(Arc::new(Service::new(context)?).serve(receiver));
    let clients = JoinSet::from_iter((0..clients).map(|key| client(sender.clone(), key, requests)));
    drop(sender);
    let answers = clients.join_all().await.into_iter().sum();
    service.await?;
    answers
}

impl Service {
    fn new(context: &Context) -> Result<Self> {
        let code = if context.device().has_spirv() {
            Code::spirv(include_bytes!("kernels.spv"))
        } else {
            Code::native(include_bytes!("kernels.ptx"))
        };
        // SAFETY: clang built the code from the source beside it.
        let add = unsafe { context.module(code) }?.kernel("add")?;
        Ok(Self { queue: context.nonblocking().queue()?, add })
    }

    async fn serve(self: Arc<Self>, mut requests: mpsc::Receiver<Request>) {
        let mut tasks = JoinSet::new();
        while let Some(Request { words, key, mut reply }) = requests.recv().await {
            if tasks.len() == AT_ONCE {
                tasks.join_next().await;
            }
            let service = Arc::clone(&self);
            tasks.spawn(async move {
                tokio::select! {
                    // The client may still leave before it reads this.
                    answer = service.answer(&words, key) => drop(reply.send(answer)),
                    () = reply.closed() => {}
                }
            });
        }
        tasks.join_all().await;
    }

    async fn answer(&self, words: &[u32], key: u32) -> ze_runtime::Result<Vec<u32>> {
        let Self { queue, add } = self;
        // Where a blocking call would wait for room in the queue or for memory, these yield.
        queue.ready().await?;
        let mut buffer: DeviceBuffer<u32> = queue.context().buffer_async(words.len()).await?;
        queue.write(words, &mut buffer)?;
        // SAFETY: the arguments match, and each work-item changes its own word.
        unsafe { queue.launch(Launch::new(add, words.len()).arg(&mut buffer).arg(key)) }?;
        queue.read_async(&buffer).await
    }
}

async fn client(service: mpsc::Sender<Request>, key: u32, requests: u32) -> Result<u32> {
    let mut answers = 0;
    for number in 1..=requests {
        let (words, (reply, answer)) = (0..number * 64, oneshot::channel());
        service.send(Request { words: words.clone().collect(), key, reply }).await?;
        if number.is_multiple_of(PATIENCE) {
            task::yield_now().await;
            continue;
        }
        ensure!(answer.await??.into_iter().eq(words.map(|word| word + key)), "a wrong answer");
        answers += 1;
    }
    Ok(answers)
}

#[tokio::test]
async fn every_client_that_waits_gets_its_answer() -> Result<()> {
    let gpu = Gpu::builder().build();
    gpu.require(ze_testing::Need::Execution);
    assert_eq!(run(&gpu, 10, 2 * PATIENCE).await?, 10 * 2 * (PATIENCE - 1));
    Ok(())
}
