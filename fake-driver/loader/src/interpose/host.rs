//! The functions through which a program gives memory back, hands it to the system, or sets a handler
//! for faults. The host's checks hear of each call first.

use std::ffi::{c_int, c_void};
use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ze_fake::embed;
use ze_guard::signals;
use ze_validate::system::foreign;

use super::next::{Arguments, Next};

interpose! {
    static WATCHED;
    frees_block = [free, realloc];
    frees_pages = [munmap, mremap];
    fills_buffer = [read, pread, pread64, recv, recvfrom, __read_chk];
    sends_buffer = [write, pwrite, pwrite64, send, sendto];
    protects_pages = [mprotect];
    fills_vector = [readv, preadv, preadv64];
    sends_vector = [writev, pwritev, pwritev64];
    fills_items = [fread];
    sends_items = [fwrite];
}

/// Exports each name, which takes a signal and up to two more words, and reads or sets its handler.
macro_rules! share_signals {
    ($($name:ident),*) => {
        $(mod $name {
            use super::*;

            type Function = unsafe extern "C" fn(c_int, usize, usize) -> usize;

            // SAFETY: It is only compared with other addresses.
            const OURS: unsafe extern "C" fn() = unsafe { mem::transmute($name as Function) };
            pub(super) static NEXT: Next = Next::new(concat!(stringify!($name), "\0"), OURS);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(signal: c_int, second: usize, third: usize) -> usize {
                // SAFETY: The C library has this function, which ignores the registers that it does not take.
                let next = unsafe { mem::transmute::<*mut c_void, Function>(NEXT.address()) };
                // SAFETY: These are the caller's arguments.
                signals::step_aside(signal, || unsafe { next(signal, second, third) })
            }
        })*

        static SIGNALS: &[&Next] = &[$(&$name::NEXT),*];
    };
}

share_signals!(sigaction, signal, bsd_signal, sysv_signal, __sysv_signal);

/// Whether `malloc_usable_size` knows the blocks that `free` gets. Another allocator may lack it.
static CAN_MEASURE: AtomicBool = AtomicBool::new(false);

fn library_of(function: *mut c_void) -> *mut c_void {
    // SAFETY: The description is plain data, which the call only writes.
    unsafe {
        let mut description: libc::Dl_info = mem::zeroed();
        libc::dladdr(function, &mut description);
        description.dli_fbase
    }
}

/// A signal handler may call most of these, and must not look anything up.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn look_up() {
        WATCHED.iter().chain(SIGNALS).for_each(|next| _ = next.address());
        let measure = libc::malloc_usable_size as *mut c_void;
        CAN_MEASURE.store(library_of(measure) == library_of(free::NEXT.address()), Relaxed);
    }
    look_up
};

fn bytes(start: usize, size: usize) -> Range<usize> {
    start..start.saturating_add(size)
}

/// `realloc` counts too, since it may move the block.
#[inline]
fn frees_block(&mut [block, ..]: &mut Arguments) {
    if block != 0 && CAN_MEASURE.load(Relaxed) && embed::wants_frees() {
        // SAFETY: The program is about to free this block, so it is the allocator's.
        let size =
            unsafe { libc::malloc_usable_size(std::ptr::with_exposed_provenance_mut(block)) };
        embed::freeing(bytes(block, size));
    }
}

fn frees_pages(&mut [start, size, ..]: &mut Arguments) {
    embed::freeing(bytes(start, size));
}

fn protects_pages(&mut [start, size, ..]: &mut Arguments) {
    embed::unguard(bytes(start, size));
}

fn fills_vector(&mut [_, vector, count, _]: &mut Arguments) {
    // The later buffers are filled only if there is enough to read.
    buffers(vector, count).enumerate().for_each(|(index, buffer)| match index {
        0 => embed::passing(buffer, true),
        _ => embed::unguard(buffer),
    });
}

fn sends_vector(&mut [_, vector, count, _]: &mut Arguments) {
    buffers(vector, count).for_each(|buffer| embed::passing(buffer, false));
}

/// The buffers of `count` of the program's `iovec`s, as far as those can be read.
fn buffers(vector: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    let count = if embed::is_watching() { (count as c_int).clamp(0, libc::UIO_MAXIOV) } else { 0 };
    (0..count as usize).map_while(move |index| {
        let mut words = [[0; size_of::<usize>()]; 2];
        let address = vector.wrapping_add(index * size_of::<libc::iovec>());
        let is_readable = foreign::read(address, words.as_flattened_mut());
        let [start, size] = words.map(usize::from_ne_bytes);
        is_readable.then(|| bytes(start, size))
    })
}

fn fills_buffer(&mut [_, start, size, _]: &mut Arguments) {
    embed::passing(bytes(start, size), true);
}

fn sends_buffer(&mut [_, start, size, _]: &mut Arguments) {
    embed::passing(bytes(start, size), false);
}

fn fills_items(&mut [start, size, count, _]: &mut Arguments) {
    embed::passing(bytes(start, size.saturating_mul(count)), true);
}

fn sends_items(&mut [start, size, count, _]: &mut Arguments) {
    embed::passing(bytes(start, size.saturating_mul(count)), false);
}
