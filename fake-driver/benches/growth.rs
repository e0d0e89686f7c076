//! How the cost of a whole program grows with its size, and what idle memory costs.
//!
//! `cargo bench -p ze-fake --bench growth [FILTER]` runs each shape at sizes N and 8N, so a ratio
//! of 8 is linear. Times are the CPU time of the whole process, the least of several runs.

use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::{from_ref, null_mut};
use std::time::Duration;

use level_zero_sys::*;
use ze_fake::{Fake, Settings};
use ze_report::Rule;

use driver::{Driver, cpu_time};

#[macro_use]
mod driver;

const RUNS: u32 = 3;
const FOREVER: u64 = u64::MAX;
const NO_EVENT: ze_event_handle_t = Handle::NULL;
const WORD: usize = size_of::<u32>();

/// A correct program, but for its leaks, with its N.
type Shape = (&'static str, fn(&Driver, u32), u32);

const SHAPES: [Shape; 7] = [
    ("chain of lists", chain_of_lists, 1000),
    ("writes and whole reads", writes_and_whole_reads, 500),
    ("ring of threads", ring_of_threads, 32),
    ("leaks from distinct places", leaks_from_distinct_places, 1024),
    ("items of a strided kernel", strided_kernel, 1 << 16),
    ("rows of a region copy", rows_of_a_region, 1 << 16),
    ("region copies of a column", columns, 128),
];

impl Driver<'_> {
    fn in_order(&self) -> ze_command_list_handle_t {
        self.list(ZE_COMMAND_QUEUE_FLAG_IN_ORDER)
    }

    fn events(&self, count: u32) -> Vec<ze_event_handle_t> {
        let pool = self.pool(count);
        (0..count).map(|index| self.event(pool, index)).collect()
    }

    fn copy(&self, list: ze_command_list_handle_t, from: *mut c_void, size: usize) {
        let to = self.memory(size);
        ok!(self.ze, zeCommandListAppendMemoryCopy(list, to, from, size, NO_EVENT, 0, null_mut()));
    }

    /// Copies one word of each of `height` rows.
    fn copy_column(
        &self,
        list: ze_command_list_handle_t,
        [to, from]: [*mut c_void; 2],
        height: u32,
        pitch: u32,
    ) {
        let rows = &ze_copy_region_t { width: WORD as u32, height, ..Default::default() };
        let waits = null_mut();
        ok!(
            self.ze,
            zeCommandListAppendMemoryCopyRegion(
                list, to, rows, pitch, 0, from, rows, pitch, 0, NO_EVENT, 0, waits
            )
        );
    }

    fn finish(&self, list: ze_command_list_handle_t) {
        ok!(self.ze, zeCommandListHostSynchronize(list, FOREVER));
    }
}

/// Each of N lists fills one word after the list before it.
fn chain_of_lists(driver: &Driver, count: u32) {
    let (events, to, seven) = (driver.events(count + 1), driver.memory(WORD), from_ref(&7).cast());
    ok!(driver.ze, zeEventHostSignal(events[0]));
    for link in events.windows(2) {
        let (list, mut before, done) = (driver.in_order(), link[0], link[1]);
        ok!(
            driver.ze,
            zeCommandListAppendMemoryFill(list, to, seven, WORD, WORD, done, 1, &mut before)
        );
    }
    ok!(driver.ze, zeEventHostSynchronize(events[count as usize], FOREVER));
}

/// Each of N words is written, and then all are copied. So the bytes moved grow as N squared.
fn writes_and_whole_reads(driver: &Driver, count: u32) {
    let (list, size, seven) = (driver.in_order(), count as usize * WORD, from_ref(&7).cast());
    let (to, from, waits) = (driver.memory(size), driver.memory(size), null_mut());
    for word in (0..size).step_by(WORD).map(|offset| from.wrapping_byte_add(offset)) {
        ok!(
            driver.ze,
            zeCommandListAppendMemoryFill(list, word, seven, WORD, WORD, NO_EVENT, 0, waits)
        );
        ok!(driver.ze, zeCommandListAppendMemoryCopy(list, to, from, size, NO_EVENT, 0, waits));
    }
    driver.finish(list);
}

/// A signal goes twenty times round N waiting threads.
fn ring_of_threads(driver: &Driver, count: u32) {
    let (ze, events) = (driver.ze, driver.events(count));
    std::thread::scope(|scope| {
        for (&own, &next) in events.iter().zip(events.iter().cycle().skip(1)) {
            scope.spawn(move || {
                for _ in 0..20 {
                    ok!(ze, zeEventHostSynchronize(own, FOREVER));
                    ok!(ze, zeEventHostReset(own));
                    ok!(ze, zeEventHostSignal(next));
                }
            });
        }
        ok!(ze, zeEventHostSignal(events[0]));
    });
}

/// N call stacks each leak a list.
#[inline(never)]
fn leaks_from_distinct_places(driver: &Driver, count: u32) {
    if count == 1 {
        driver.in_order();
    } else {
        leaks_from_distinct_places(driver, count / 2);
        leaks_from_distinct_places(driver, count / 2);
    }
    // The last call has to keep its frame.
    black_box(count);
}

/// A kernel writes every other word, and a copy reads them all.
fn strided_kernel(driver: &Driver, items: u32) {
    const SPIRV: &[u8] = include_bytes!("../tests/kernels/work.spv");
    let desc = ze_module_desc_t {
        inputSize: SPIRV.len(),
        pInputModule: SPIRV.as_ptr(),
        ..Default::default()
    };
    let (&Driver { ze, device, context }, mut module) = (driver, Handle::NULL);
    ok!(ze, zeModuleCreate(context, device, &desc, &mut module, null_mut()));
    let desc = ze_kernel_desc_t { pKernelName: c"strided".as_ptr(), ..Default::default() };
    let (kernel, size) = (get!(ze, zeKernelCreate(module, &desc)), 2 * WORD * items as usize);
    let (list, out) = (driver.in_order(), driver.memory(size));
    ok!(ze, zeKernelSetArgumentValue(kernel, 0, size_of_val(&out), from_ref(&out).cast()));
    ok!(ze, zeKernelSetArgumentValue(kernel, 1, WORD, from_ref(&2_u32).cast()));
    ok!(ze, zeKernelSetGroupSize(kernel, 64, 1, 1));
    let groups = ze_group_count_t { groupCountX: items / 64, groupCountY: 1, groupCountZ: 1 };
    ok!(ze, zeCommandListAppendLaunchKernel(list, kernel, &groups, NO_EVENT, 0, null_mut()));
    driver.copy(list, out, size);
    driver.finish(list);
}

/// One region copy writes every other word, and a copy reads them all.
fn rows_of_a_region(driver: &Driver, height: u32) {
    let (list, size) = (driver.in_order(), 2 * WORD * height as usize);
    let buffers = [driver.memory(size), driver.memory(size)];
    driver.copy_column(list, buffers, height, 2 * WORD as u32);
    driver.copy(list, buffers[0], size);
    driver.finish(list);
}

/// Each of the N columns of a matrix is copied, in no order with the others.
fn columns(driver: &Driver, count: u32) {
    const HEIGHT: u32 = 100;
    let (list, pitch) = (driver.list(0), count * WORD as u32);
    let buffers = [(); 2].map(|()| driver.memory((pitch * HEIGHT) as usize));
    for offset in (0..pitch as usize).step_by(WORD) {
        driver.copy_column(list, buffers.map(|it| it.wrapping_byte_add(offset)), HEIGHT, pitch);
    }
    driver.finish(list);
}

/// The time of a program and of its verdict.
fn cost(program: fn(&Driver, u32), size: u32) -> Duration {
    let run = |_| {
        let start = cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID);
        let fake = Fake::new(Settings::default());
        program(&fake.enter(|| Driver::open(Fake::table())), size);
        let findings = fake.finish().findings;
        let cost = cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID) - start;
        // A check that gave up would be cheap, and is a finding.
        assert_eq!(findings.iter().find(|finding| finding.rule != Rule::Leak), None);
        cost
    };
    (0..RUNS).map(run).min().unwrap_or_default()
}

fn resident_mebibytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux has /proc");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    line.and_then(|it| it.trim().parse::<f64>().ok()).expect("it has the resident size") / 1024.0
}

fn untouched_allocations() {
    const SIZE: usize = 16 << 20;
    type Allocate = fn(&Driver) -> *mut c_void;
    let kinds: [(&str, Allocate); 3] = [
        ("device", |&Driver { ze, device, context }| {
            get!(ze, zeMemAllocDevice(context, &Default::default(), SIZE, 0, device))
        }),
        ("shared", |&Driver { ze, device, context }| {
            let (on_device, on_host) = Default::default();
            get!(ze, zeMemAllocShared(context, &on_device, &on_host, SIZE, 0, device))
        }),
        ("host", |driver| driver.memory(SIZE)),
    ];
    println!("\n250 untouched allocations of 16 MiB");
    for (kind, allocate) in kinds {
        let fake = Fake::new(Settings::default());
        let driver = fake.enter(|| Driver::open(Fake::table()));
        let before = resident_mebibytes();
        (0..250).for_each(|_| _ = allocate(&driver));
        println!("{kind:28}{:>10.1} MiB resident", resident_mebibytes() - before);
    }
}

fn main() {
    let filter = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    println!("{:28}{:>8}{:>13}{:>13}{:>8}", "shape", "N", "at N", "at 8N", "ratio");
    for (name, program, size) in SHAPES.into_iter().filter(|(name, ..)| name.contains(&filter)) {
        let [small, large] = [size, 8 * size].map(|size| cost(program, size).as_secs_f64() * 1e3);
        println!("{name:28}{size:>8}{small:>10.1} ms{large:>10.1} ms{:>8.1}", large / small);
    }
    if "untouched allocations".contains(&filter) {
        untouched_allocations();
    }
}
