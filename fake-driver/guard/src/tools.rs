//! AddressSanitizer and Valgrind, which see each access of the program, and can be told of bytes
//! that it must leave alone.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;
use std::ops::Range;
use std::sync::OnceLock;

use crate::index::Index;
use crate::signals::Fault;
use crate::stack::Backtrace;

type Marker = extern "C" fn(usize, usize);

#[derive(Default)]
struct Tools {
    poison: Option<Marker>,
    unpoison: Option<Marker>,
    has_valgrind: bool,
    has_leak_sanitizer: bool,
}

/// What the sanitizers tell of.
#[derive(Clone, Copy, Debug)]
pub struct Listener {
    /// While there are none, it need not be told of frees.
    pub claims: &'static Index,
    /// AddressSanitizer has reported an access, and will most likely end the process.
    pub reported: fn(&Fault),
    /// A sanitizer's allocator, which no other library can stand in for, is freeing these bytes.
    pub freeing: fn(Range<usize>),
}

static TOOLS: OnceLock<Tools> = OnceLock::new();
static LISTENER: OnceLock<Listener> = OnceLock::new();

/// A function of a sanitizer's, if the program was built with one.
///
/// # Safety
///
/// `F` is the type of that function.
unsafe fn find<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    // SAFETY: the caller vouches for the type.
    (!address.is_null()).then(|| unsafe { mem::transmute_copy(&address) })
}

/// Looks for the tools. It takes the dynamic linker's lock, so it comes before any other.
pub fn connect(listener: Listener) {
    if LISTENER.set(listener).is_err() {
        return;
    }
    type OnMalloc = extern "C" fn(*const c_void, usize);
    type SetHooks = extern "C" fn(OnMalloc, extern "C" fn(*const c_void)) -> c_int;
    type SetCallback = extern "C" fn(extern "C" fn(*const c_char));
    // SAFETY: these are the types in the sanitizers' headers.
    unsafe {
        TOOLS.get_or_init(|| Tools {
            poison: find(c"__asan_poison_memory_region"),
            unpoison: find(c"__asan_unpoison_memory_region"),
            has_valgrind: valgrind(RUNNING_ON_VALGRIND, 0..0) != 0,
            has_leak_sanitizer: find::<extern "C" fn()>(c"__lsan_do_leak_check").is_some(),
        });
        if let Some(set) = find::<SetCallback>(c"__asan_set_error_report_callback") {
            set(on_report);
        }
        if let Some(size) = find(c"__sanitizer_get_allocated_size")
            && let Some(owns) = find(c"__sanitizer_get_ownership")
            && let Some(set) = find::<SetHooks>(c"__sanitizer_install_malloc_and_free_hooks")
        {
            ALLOCATOR.get_or_init(|| Allocator { owns, size });
            set(on_malloc, on_free);
        }
    }
}

struct Allocator {
    owns: extern "C" fn(*const c_void) -> c_int,
    size: extern "C" fn(*const c_void) -> usize,
}

static ALLOCATOR: OnceLock<Allocator> = OnceLock::new();

/// Whether a sanitizer tells of each free.
pub fn tells_of_frees() -> bool {
    ALLOCATOR.get().is_some()
}

extern "C" fn on_malloc(_: *const c_void, _: usize) {}

extern "C" fn on_free(block: *const c_void) {
    if let Some((allocator, listener)) = ALLOCATOR.get().zip(LISTENER.get())
        && !listener.claims.is_empty()
        && (allocator.owns)(block) != 0
    {
        (listener.freeing)(block.addr()..block.addr() + (allocator.size)(block));
    }
}

extern "C" fn on_report(_: *const c_char) {
    // SAFETY: each takes nothing, and returns an address or an `int`.
    let ask = |name| unsafe { find::<extern "C" fn() -> usize>(name) }.map_or(0, |it| it());
    let fault = Fault {
        address: ask(c"__asan_get_report_address"),
        is_write: ask(c"__asan_get_report_access_type") as c_int != 0,
        backtrace: Backtrace::here().outside(ask(c"__asan_get_report_pc")),
    };
    LISTENER.get().inspect(|listener| (listener.reported)(&fault));
}

/// Whether the program's heap is searched for pointers at its end, and so has to stay readable.
pub(crate) fn reads_the_heap() -> bool {
    TOOLS.get().is_some_and(|tools| tools.has_leak_sanitizer)
}

/// Whether [`forbid`] does anything.
pub(crate) fn can_forbid() -> bool {
    TOOLS.get().is_some_and(|tools| tools.poison.is_some() || tools.has_valgrind)
}

/// Has the tools report any access to `range`.
pub fn forbid(range: Range<usize>) {
    mark(range, |tools| tools.poison, MAKE_MEM_NOACCESS);
}

/// Undoes [`forbid`].
pub fn permit(range: Range<usize>) {
    mark(range, |tools| tools.unpoison, MAKE_MEM_DEFINED);
}

fn mark(range: Range<usize>, marker: fn(&Tools) -> Option<Marker>, request: usize) {
    let Some(tools) = TOOLS.get() else { return };
    marker(tools).inspect(|marker| marker(range.start, range.len()));
    if tools.has_valgrind {
        valgrind(request, range);
    }
}

const RUNNING_ON_VALGRIND: usize = 0x1001;
const MAKE_MEM_NOACCESS: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16;
const MAKE_MEM_DEFINED: usize = MAKE_MEM_NOACCESS + 2;

/// Makes a client request. Valgrind knows one by rotations that add up to nothing.
fn valgrind(request: usize, range: Range<usize>) -> usize {
    let (words, mut answer) = ([request, range.start, range.len(), 0, 0, 0], 0);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: on a processor it changes only the flags, and Valgrind only reads the words.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &words, inout("rdx") answer, options(nostack),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: on a processor it changes nothing, and Valgrind only reads the words.
    unsafe {
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
            "orr x10, x10, x10",
            in("x4") &words, inout("x3") answer, options(nostack),
        );
    }
    answer
}
