//! A raw Level Zero program whose arguments say which steps to take.

#![allow(clippy::undocumented_unsafe_blocks, reason = "plain C calls, some wrong on purpose")]

mod edges;
mod host;

use std::ffi::{CStr, CString, c_void};
use std::io::{self, Read};
use std::{process, ptr, thread};

use level_zero_sys::*;
use libloading::Library;

/// The first argument that makes the test binary this program.
pub(crate) const FLAG: &str = "--subject";

pub(crate) fn run(steps: &[String]) {
    // `only NAME` calls that function with a 0, and leaves without exit handlers.
    if let [step, name] = steps
        && step == "only"
    {
        symbol::<Taking<usize>>(&CString::new(name.as_str()).unwrap())(0);
        unsafe { libc::_exit(0) };
    }
    let program = Program::start();
    steps.iter().for_each(|step| program.take(step));
    unsafe { program.ze.zeContextDestroy(program.context) };
}

#[derive(Clone)]
struct Program {
    ze: Table,
    devices: Vec<ze_device_handle_t>,
    context: ze_context_handle_t,
}

/// Ends the program, with nothing left to clean up, if a call of the set-up fails.
fn must(result: ze_result_t) {
    if result != ZE_RESULT_SUCCESS {
        process::exit(3);
    }
}

impl Program {
    fn start() -> Self {
        let ze = unsafe { load(LOADER) }.unwrap();
        let (mut driver, mut context, mut count) = (Handle::NULL, Handle::NULL, 8);
        let mut devices = vec![Handle::NULL; 8];
        unsafe {
            must(ze.zeInit(0));
            must(ze.zeDriverGet(&mut 1, &mut driver));
            must(ze.zeDeviceGet(driver, &mut count, devices.as_mut_ptr()));
            must(ze.zeContextCreate(driver, &Default::default(), &mut context));
        }
        devices.truncate(count as usize);
        Self { ze, devices, context }
    }

    fn take(&self, step: &str) {
        match step {
            "leak" => _ = self.pool(),
            "leak-elsewhere" => self.leak_elsewhere(),
            "leak-many" => (0..60_000).for_each(|_| _ = self.pool()),
            "destroy-twice" => self.destroy_twice(),
            "destroy-twice-everywhere" => self.destroy_twice_below(10),
            "misalign" => self.misalign(),
            "destroy-parent" => self.destroy_parent(),
            "describe" => self.describe(),
            "allocate" => self.allocate(),
            "copy" => self.copy(),
            "overrun-for-hours" => self.launch(c"number", 60_000_000, |_| {}),
            "number" => self.launch(c"number", 1, |_| {}),
            "free-under-a-kernel" | "free-behind-a-pointer" => {
                let name = if step.ends_with("kernel") { c"number" } else { c"number_through" };
                self.launch(name, 1, |unnamed| self.free(unnamed.take().unwrap()));
            }
            "deadlock" => self.deadlock(),
            "careless" => self.careless(),
            "fork-and-use" => fork(|| _ = self.pool()),
            "fork-and-start" => fork(|| run(&["copy".to_owned()])),
            "fork-and-leak" => fork(|| run(&["leak".to_owned()])),
            "destroy-last" => Self::start().destroy_last(),
            "close" => close(),
            "count-alive" => self.count_alive(),
            "old-table" => old_table(),
            "tools" => println!("{:?}", symbol::<Taking<usize>>(c"zetDebugDetach")(0)),
            "wait" => wait(),
            "exit-in-a-call" => self.exit_in_a_call(),
            // Only root can, and anyone else has nothing to lose.
            "become-nobody" => _ = unsafe { libc::setuid(65534) },
            "no-files" => limit_open_files(|_| 0),
            "files" => limit_open_files(|most| most),
            "abort" => process::abort(),
            "_exit" => unsafe { libc::_exit(0) },
            _ => self.take_edge(step),
        }
    }

    fn pool(&self) -> Result<ze_event_pool_handle_t, ze_result_t> {
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
        let desc = ze_event_pool_desc_t { flags, count: 1, ..Default::default() };
        let mut pool = Handle::NULL;
        match unsafe {
            self.ze.zeEventPoolCreate(self.context, &desc, 0, ptr::null_mut(), &mut pool)
        } {
            ZE_RESULT_SUCCESS => Ok(pool),
            error => Err(error),
        }
    }

    fn memory(&self) -> Result<*mut c_void, ze_result_t> {
        let (desc, mut memory) = (Default::default(), ptr::null_mut());
        let device = self.devices[0];
        match unsafe { self.ze.zeMemAllocDevice(self.context, &desc, 4096, 8, device, &mut memory) }
        {
            ZE_RESULT_SUCCESS => Ok(memory),
            error => Err(error),
        }
    }

    fn free(&self, memory: *mut c_void) {
        unsafe { self.ze.zeMemFree(self.context, memory) };
    }

    fn leak_elsewhere(&self) {
        self.pool().unwrap();
    }

    /// From `2^depth` different backtraces.
    #[inline(never)]
    fn destroy_twice_below(&self, depth: u32) {
        let Some(depth) = depth.checked_sub(1) else { return self.destroy_twice() };
        self.destroy_twice_below(depth);
        self.destroy_twice_below(depth);
        // The second call needs a frame too.
        std::hint::black_box(depth);
    }

    /// Tests look for its frame, so it must keep one when optimised.
    #[inline(never)]
    fn destroy_twice(&self) {
        let pool = self.pool().unwrap();
        for _ in 0..2 {
            std::hint::black_box(unsafe { self.ze.zeEventPoolDestroy(pool) });
        }
    }

    fn misalign(&self) {
        let (desc, mut memory) = (Default::default(), ptr::null_mut());
        let result = unsafe { self.ze.zeMemAllocHost(self.context, &desc, 64, 24, &mut memory) };
        println!("{result:?}");
        (!memory.is_null()).then(|| self.free(memory));
    }

    fn destroy_parent(&self) {
        let pool = self.pool().unwrap();
        must(unsafe { self.ze.zeEventCreate(pool, &Default::default(), &mut Default::default()) });
        println!("{:?}", unsafe { self.ze.zeEventPoolDestroy(pool) });
    }

    fn describe(&self) {
        let (mut properties, mut parts) = (ze_device_properties_t::default(), 0);
        must(unsafe { self.ze.zeDeviceGetProperties(self.devices[0], &mut properties) });
        must(unsafe {
            self.ze.zeDeviceGetSubDevices(self.devices[0], &mut parts, ptr::null_mut())
        });
        println!("{} devices, {parts} parts, id {:#x}", self.devices.len(), properties.deviceId);
    }

    /// Prints how three allocations fare, and whether a fourth gets the address of a freed one.
    fn allocate(&self) {
        let three = [(); 3].map(|()| self.memory());
        three.iter().flatten().for_each(|&memory| self.free(memory));
        let fourth = self.memory().inspect(|&memory| self.free(memory));
        for result in three {
            print!("{} ", result.map_or_else(|error| format!("{:#x}", error.0), |_| "ok".into()));
        }
        println!("{}", if fourth.is_ok() && three.contains(&fourth) { "reused" } else { "fresh" });
    }

    /// Calls `work` with an immediate list and an event, and waits for the event.
    fn with_list(&self, work: impl FnOnce(ze_command_list_handle_t, ze_event_handle_t)) {
        let Self { ze, context, devices } = self;
        let (pool, mut list, mut event) = (self.pool().unwrap(), Handle::NULL, Handle::NULL);
        let mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
        let desc = ze_command_queue_desc_t { mode, ..Default::default() };
        unsafe {
            must(ze.zeCommandListCreateImmediate(*context, devices[0], &desc, &mut list));
            must(ze.zeEventCreate(pool, &Default::default(), &mut event));
            work(list, event);
            ze.zeEventHostSynchronize(event, u64::MAX);
            ze.zeCommandListDestroy(list);
            ze.zeEventDestroy(event);
            ze.zeEventPoolDestroy(pool);
        }
    }

    /// Prints whether a copy has run before anything waits for it.
    fn copy(&self) {
        let mut byte = 0_u8;
        let (target, one) = (&raw mut byte, ptr::from_ref(&1_u8).cast());
        self.with_list(|list, event| unsafe {
            let none = ptr::null_mut();
            must(self.ze.zeCommandListAppendMemoryCopy(
                list,
                target.cast(),
                one,
                1,
                event,
                0,
                none,
            ));
            println!("{}", if target.read_volatile() == 1 { "early" } else { "late" });
        });
    }

    /// Runs a kernel with indirect access, and gives `meanwhile` memory that it does not name.
    /// Its argument holds a pointer to that memory, which only `number_through` follows.
    fn launch(&self, name: &CStr, groups: u32, meanwhile: impl FnOnce(&mut Option<*mut c_void>)) {
        const KERNELS: &[u8] = include_bytes!("../../../../tests/cases/kernels.spv");
        let Self { ze, context, devices } = self;
        let (target, unnamed) = (self.memory().unwrap(), self.memory().unwrap());
        let (mut module, mut kernel) = Default::default();
        let desc = ze_module_desc_t {
            inputSize: KERNELS.len(),
            pInputModule: KERNELS.as_ptr(),
            ..Default::default()
        };
        let groups = ze_group_count_t { groupCountX: groups, groupCountY: 1, groupCountZ: 1 };
        unsafe {
            must(ze.zeModuleCreate(*context, devices[0], &desc, &mut module, ptr::null_mut()));
            let desc = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
            must(ze.zeKernelCreate(module, &desc, &mut kernel));
            must(ze.zeKernelSetGroupSize(kernel, 64, 1, 1));
            must(ze.zeKernelSetArgumentValue(kernel, 0, 8, (&raw const target).cast()));
            must(ze.zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
            self.with_list(|list, event| {
                let (source, none) = ((&raw const unnamed).cast(), ptr::null_mut());
                must(ze.zeCommandListAppendMemoryCopy(list, target, source, 8, event, 0, none));
            });
            let mut unnamed = Some(unnamed);
            self.with_list(|list, event| {
                let none = ptr::null_mut();
                must(ze.zeCommandListAppendLaunchKernel(list, kernel, &groups, event, 0, none));
                meanwhile(&mut unnamed);
            });
            unnamed.into_iter().chain([target]).for_each(|memory| self.free(memory));
            ze.zeKernelDestroy(kernel);
            ze.zeModuleDestroy(module);
        }
    }

    /// Waits for an event that nothing signals, while another thread exists.
    fn deadlock(&self) {
        thread::spawn(thread::park);
        self.with_list(|_, _| {});
    }

    /// Has four allocations, whose error paths are right, leak, crash and hang.
    fn careless(&self) {
        let Ok(first) = self.memory() else { return };
        let Ok(second) = self.memory() else { return };
        let third = self.memory().unwrap_or_else(|_| process::abort());
        let fourth = self.memory().unwrap_or_else(|_| {
            loop {
                thread::park();
            }
        });
        [first, second, third, fourth].into_iter().for_each(|memory| self.free(memory));
    }

    /// Destroys the context from an ELF destructor, which runs after the exit handlers.
    fn destroy_last(self) {
        static PROGRAM: std::sync::OnceLock<Program> = std::sync::OnceLock::new();
        #[used]
        #[unsafe(link_section = ".fini_array")]
        static DESTRUCTOR: extern "C" fn() = {
            extern "C" fn destroy() {
                PROGRAM.get().inspect(|it| must(unsafe { it.ze.zeContextDestroy(it.context) }));
            }
            destroy
        };
        PROGRAM.get_or_init(|| self);
    }

    /// Calls `exit` from a signal handler, in the middle of a call.
    fn exit_in_a_call(&self) {
        extern "C" fn leave(_: i32) {
            process::exit(5);
        }
        unsafe {
            libc::signal(libc::SIGXFSZ, leave as *const () as usize);
            // The journal is written under the fake's lock, and this makes that write signal.
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        }
        self.destroy_twice();
    }

    fn count_alive(&self) {
        let checkpoint = symbol::<extern "C" fn() -> u64>(c"zeCheckCheckpoint")();
        let pool = self.pool().unwrap();
        let count = symbol::<extern "C" fn(u64, *const u8) -> i64>(c"zeCheckCountAlive");
        let of = |kind: &CStr| count(checkpoint, kind.as_ptr().cast());
        let all = [count(0, ptr::null()), count(checkpoint, ptr::null())];
        println!("{all:?} {:?}", [c"event-pool", c"event", c"pool"].map(of));

        let describe =
            symbol::<extern "C" fn(u64, *mut u8, usize) -> usize>(c"zeCheckDescribeAlive");
        let mut text = [b'#'; 8];
        assert!(describe(checkpoint, text.as_mut_ptr(), 6) > 6);
        println!("{}", text.escape_ascii());
        unsafe { self.ze.zeEventPoolDestroy(pool) };
    }
}

type Taking<T> = extern "C" fn(T) -> ze_result_t;

fn symbol<F: Copy>(name: &CStr) -> F {
    unsafe { *Library::new(LOADER).unwrap().get(name.to_bytes_with_nul()).unwrap() }
}

fn fork(child: impl FnOnce()) {
    match unsafe { libc::fork() } {
        0 => {
            child();
            process::exit(0);
        }
        pid => {
            let mut status = -1;
            unsafe { libc::waitpid(pid, &mut status, 0) };
            assert_eq!(status, 0);
        }
    }
}

/// Sets the soft limit from the hard one.
fn limit_open_files(soft: fn(libc::rlim_t) -> libc::rlim_t) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur = soft(limit.rlim_max);
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}

/// Gives up more references to the library than the program holds.
fn close() {
    let library = unsafe { libc::dlopen(c"libze_loader.so".as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null());
    for _ in 0..4 {
        unsafe { libc::dlclose(library) };
    }
}

/// Prints how many entries of the event table the loaders of some versions get.
fn old_table() {
    type Getter = extern "C" fn(u32, *mut usize) -> ze_result_t;
    let filled = [0x1_0004, 0x1_0006, 0x1_0063, 0x2_0000].map(|version| {
        let mut table = [0; 32];
        symbol::<Getter>(c"zeGetEventProcAddrTable")(version, table.as_mut_ptr());
        table.iter().filter(|&&entry| entry != 0).count()
    });
    println!("{filled:?}");
}

/// Prints the process's id, and waits for the end of the standard input.
fn wait() {
    println!("{}", process::id());
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
}
