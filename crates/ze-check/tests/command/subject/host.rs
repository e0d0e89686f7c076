//! The steps in which the host itself uses memory wrongly. A comment names each line that a finding
//! may show.

use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::{self, null_mut};

use level_zero_sys::*;

use super::{Program, must};

const SIZE: usize = 4096;

impl Program {
    pub(super) fn take_on_host(&self, step: &str) {
        let (device, shared) = (self.memory().unwrap(), self.shared(SIZE));
        let (context, ze) = (self.context, &self.ze);
        let list = self.in_order_list();
        let copy = |to: *mut c_void, from: *mut c_void, size, event| unsafe {
            must(ze.zeCommandListAppendMemoryCopy(list, to, from, size, event, 0, null_mut())); // copy
        };
        let finish = || must(unsafe { ze.zeCommandListHostSynchronize(list, u64::MAX) }); // wait
        let load = |memory: *mut c_void, at| black_box(unsafe { *memory.cast::<u8>().add(at) }); // load
        let store = |memory: *mut c_void, at| unsafe { *memory.cast::<u8>().add(at) = 1 }; // store
        let jump = |code| unsafe { std::mem::transmute::<*mut c_void, fn()>(code)() }; // call
        let mut own = vec![0_u8; 64];
        let heap = own.as_mut_ptr().cast();
        match step {
            "read-early" => _ = (copy(shared, device, SIZE, Handle::NULL), load(shared, 9)),
            "write-early" => _ = (copy(device, shared, SIZE, Handle::NULL), store(shared, 9)),
            "change-early" => _ = (copy(device, shared, 64, Handle::NULL), store(shared, 9)),
            "free-early" => _ = (copy(device, heap, 64, Handle::NULL), drop(own)), // drop
            "read-device" => _ = load(device, 9),
            "store-past-the-page" => store(shared, SIZE),
            "store-past-the-end" => {
                let short = self.shared(100);
                store(short, 104);
                must(unsafe { ze.zeMemFree(context, short) }); // free
            }
            "read-freed" => {
                let freed = self.shared(SIZE);
                must(unsafe { ze.zeMemFree(context, freed) }); // free
                load(freed, 9);
            }
            "read-unflushed" | "read-queried" | "read-awaited" => {
                let event = self.counter(step != "read-unflushed");
                copy(shared, device, SIZE, event);
                while unsafe { ze.zeEventQueryStatus(event) } == ZE_RESULT_NOT_READY {}
                if step == "read-awaited" {
                    must(unsafe { ze.zeEventHostSynchronize(event, u64::MAX) });
                }
                load(shared, 9);
                must(unsafe { ze.zeEventDestroy(event) });
            }
            "poll" => self.with_list(|_, event| {
                loop {
                    unsafe { ze.zeEventHostSynchronize(event, 10_000_000) }; // poll
                }
            }),
            "crash" => _ = load(ptr::without_provenance_mut(8), 0),
            "call-into-memory" => jump(shared),
            "call-to-nowhere" => jump(ptr::without_provenance_mut(8)),
            _ => panic!("there is no step `host:{step}`"),
        }
        finish();
        unsafe { ze.zeCommandListDestroy(list) };
        [device, shared].into_iter().for_each(|memory| self.free(memory));
    }

    fn shared(&self, size: usize) -> *mut c_void {
        let (Self { ze, context, devices }, mut memory) = (self, null_mut());
        let (near, far) = (&Default::default(), &Default::default());
        must(unsafe { ze.zeMemAllocShared(*context, near, far, size, 0, devices[0], &mut memory) }); // allocate
        memory
    }

    fn in_order_list(&self) -> ze_command_list_handle_t {
        let (flags, mode) = (ZE_COMMAND_QUEUE_FLAG_IN_ORDER, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        let (desc, mut list) =
            (ze_command_queue_desc_t { flags, mode, ..Default::default() }, Handle::NULL);
        must(unsafe {
            self.ze.zeCommandListCreateImmediate(self.context, self.devices[0], &desc, &mut list)
        });
        list
    }

    fn counter(&self, has_host_scope: bool) -> ze_event_handle_t {
        let signal = if has_host_scope { ZE_EVENT_SCOPE_FLAG_HOST } else { 0 };
        let (desc, mut event) =
            (ze_event_counter_based_desc_t { signal, ..Default::default() }, Handle::NULL);
        must(unsafe {
            self.ze.zeEventCounterBasedCreate(self.context, self.devices[0], &desc, &mut event)
        });
        event
    }
}
