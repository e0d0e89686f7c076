//! What a call costs on the fake: against Intel's driver with its checkers on, and as the numbers
//! of live objects and pending commands grow.
//!
//! `cargo bench -p ze-fake --bench call_cost` needs Intel's loader and driver, and no GPU. Times are the thread's CPU
//! time, the least of several batches.

use std::process::ExitCode;
use std::ptr::null_mut;

use level_zero_sys::*;
use ze_fake::{Fake, Settings};

use driver::{Driver, cpu_time};

#[macro_use]
mod driver;
#[path = "../../crates/ze-testing/src/intel_sim.rs"]
mod intel_sim;

/// Each is turned on, unless it is set already.
const INTEL_CHECKERS: [&str; 4] = [
    "ZE_ENABLE_VALIDATION_LAYER",
    "ZE_ENABLE_PARAMETER_VALIDATION",
    "ZE_ENABLE_HANDLE_LIFETIME",
    "ZEL_ENABLE_BASIC_LEAK_CHECKER",
];

const ROUNDS: u32 = 20;
const BATCHES: u32 = 15;
const BATCH: u32 = 4000;
const SIZE: usize = 64;

impl Driver<'_> {
    /// Leaves `commands` copies from `source` on each of `lists` lists, behind a closed gate.
    fn block(&self, source: *mut std::ffi::c_void, lists: u32, commands: u32, flags: u32) {
        let (mut gate, pool) = (self.event(self.pool(1), 0), self.pool(lists * commands));
        for first in (0..lists).map(|list| list * commands) {
            let (list, to) = (self.list(flags), self.memory(SIZE));
            for done in (first..first + commands).map(|index| self.event(pool, index)) {
                ok!(
                    self.ze,
                    zeCommandListAppendMemoryCopy(list, to, source, SIZE, done, 1, &mut gate)
                );
            }
        }
    }

    fn event_churn(&self) -> f64 {
        let pool = self.pool(1);
        let cost = nanoseconds(|| ok!(self.ze, zeEventDestroy(self.event(pool, 0))));
        ok!(self.ze, zeEventPoolDestroy(pool));
        cost
    }

    /// The costs of the operations in [`OPERATIONS`].
    fn costs(&self, source: *mut std::ffi::c_void) -> [f64; 3] {
        let (list, to) = (self.list(ZE_COMMAND_QUEUE_FLAG_IN_ORDER), self.memory(SIZE));
        let done = self.event(self.pool(1), 0);
        let round_trip = nanoseconds(|| {
            ok!(
                self.ze,
                zeCommandListAppendMemoryCopy(list, to, source, SIZE, done, 0, null_mut())
            );
            ok!(self.ze, zeEventHostSynchronize(done, u64::MAX));
            ok!(self.ze, zeEventHostReset(done));
        });
        let allocation = nanoseconds(|| ok!(self.ze, zeMemFree(self.context, self.memory(SIZE))));
        [self.event_churn(), round_trip, allocation]
    }
}

const OPERATIONS: [&str; 3] = ["event create+destroy", "copy+wait+reset", "allocate+free"];

fn nanoseconds(mut operation: impl FnMut()) -> f64 {
    let batch = |_| {
        let start = cpu_time(libc::CLOCK_THREAD_CPUTIME_ID);
        (0..BATCH).for_each(|_| operation());
        cpu_time(libc::CLOCK_THREAD_CPUTIME_ID) - start
    };
    (0..BATCHES).map(batch).min().unwrap_or_default().as_secs_f64() * 1e9 / f64::from(BATCH)
}

fn on_fake<R>(settings: Settings, measure: impl FnOnce(&Driver) -> R) -> R {
    let fake = Fake::new(settings);
    let result = measure(&fake.enter(|| Driver::open(Fake::table())));
    assert_eq!(fake.findings(), []);
    result
}

fn growth() {
    type Load = fn(&Driver, *mut std::ffi::c_void);
    const IN_ORDER: u32 = ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
    let loads: [(&str, Load); 6] = [
        ("nothing", |_, _| {}),
        ("1,000,000 events", |driver, _| {
            let pool = driver.pool(1_000_000);
            (0..1_000_000).for_each(|index| _ = driver.event(pool, index));
        }),
        ("1,000,000 allocations", |driver, _| (0..1_000_000).for_each(|_| _ = driver.memory(SIZE))),
        ("100,000 commands, in order", |driver, source| driver.block(source, 1, 100_000, IN_ORDER)),
        ("100,000 commands, unordered", |driver, source| driver.block(source, 1, 100_000, 0)),
        ("100,000 commands, 10,000 lists", |driver, source| {
            driver.block(source, 10_000, 10, IN_ORDER);
        }),
    ];
    println!("{:32}{}", "alive or pending", OPERATIONS.map(|name| format!("{name:>22}")).concat());
    let mut unloaded = None;
    for (name, load) in loads {
        let costs = on_fake(Settings::default().num_callers(0), |driver| {
            let source = driver.memory(SIZE);
            load(driver, source);
            driver.costs(source)
        });
        let cells = costs.iter().zip(*unloaded.get_or_insert(costs));
        let cells =
            cells.map(|(cost, unloaded)| format!("{cost:>12.0} ns {:>5.2}x", cost / unloaded));
        println!("{name:32}{}", String::from_iter(cells));
    }
}

fn against_intel() -> Result<(), LoadError> {
    let checkers = INTEL_CHECKERS.into_iter().filter(|name| std::env::var_os(name).is_none());
    for (name, value) in checkers.map(|name| (name, "1")).chain(intel_sim::variables()) {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var(name, value) };
    }
    // SAFETY: this is the system's Level Zero loader.
    let table = unsafe { load(LOADER) }?;
    let intel = Driver::open(&table);
    let fake = |callers| on_fake(Settings::default().num_callers(callers), |it| it.event_churn());
    // In turns, so that a change in the machine's load falls on all three.
    let rounds = (0..ROUNDS).map(|_| [intel.event_churn(), fake(0), fake(24)]);
    let least = rounds.fold([f64::MAX; 3], |least, new| [0, 1, 2].map(|at| least[at].min(new[at])));
    println!("\n{}", OPERATIONS[0]);
    let names =
        ["Intel's driver, checkers on", "the fake, backtraces off", "the fake, backtraces on"];
    for (name, cost) in names.into_iter().zip(least) {
        println!("{name:32}{cost:>12.0} ns {:>5.2}x", cost / least[0]);
    }
    Ok(())
}

fn main() -> ExitCode {
    growth();
    against_intel().map_or_else(
        |error| {
            eprintln!("error: {error}; the comparison needs Debian's libze1 and intel-opencl-icd");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
