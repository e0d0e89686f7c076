//! The steps at the edges of a process: its tests, its disk, and the ways in which it can end.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};
use std::{env, fs, ptr};

use ze_report::protocol::{REQUEST_VARIABLE, Request, UNWRITTEN_ERRORS};

use super::{Program, symbol};

unsafe extern "C" {
    fn quick_exit(status: c_int) -> !;
}

impl Program {
    pub(super) fn take_edge(&self, step: &str) {
        match step.split_once(':').unwrap_or((step, "")) {
            ("begin", name) => {
                let name = CString::new(name).unwrap();
                symbol::<extern "C" fn(*const c_char)>(c"zeCheckBeginTest")(name.as_ptr());
            }
            ("host", step) => self.take_on_host(step),
            ("end", counted) => end_test(counted == "leaks"),
            ("open-by-path", _) => {
                let ze = unsafe { level_zero_sys::load("/no/such/folder/libze_loader.so.1") };
                Self { ze: ze.unwrap(), ..self.clone() }.destroy_twice();
            }
            ("number-in-a-constructor", _) => in_a_constructor(|| {
                super::run(&["number".to_owned()]);
                println!("done");
            }),
            // An unrolled loop would have a call site for each round.
            ("churn", _) => (0..std::hint::black_box(10)).for_each(|_| self.on_failure(|| {})),
            ("abort-on-failure", _) => self.on_failure(|| process::abort()),
            // SAFETY: It only ends the process.
            ("trap-on-failure", _) => self.on_failure(|| _ = unsafe { libc::raise(libc::SIGTRAP) }),
            ("fault-on-failure", _) => self.on_failure(fault),
            ("_exit-on-failure", _) => self.on_failure(|| unsafe { libc::_exit(2) }),
            ("lose-an-error-on-failure", _) => self.on_failure(|| {
                ["no-files", "destroy-twice", "_exit"].into_iter().for_each(|it| self.take(it));
            }),
            // The kernel's second half has no memory.
            ("overrun-and", ending) => self.launch(c"number", 32, |_| self.take(ending)),
            ("quick_exit", _) => unsafe { quick_exit(0) },
            ("exec", _) => panic!("{}", Command::new("true").exec()),
            ("fill-disk", _) => limit_file_size(fs::metadata(journal()).unwrap().len() + 20),
            ("free-disk", _) => limit_file_size(libc::RLIM_INFINITY),
            // No new name can be made either, which this imitates by taking the one that is needed.
            ("fill-folder", _) => {
                fs::create_dir(journal().with_extension(UNWRITTEN_ERRORS)).unwrap();
                self.take("fill-disk");
            }
            _ => panic!("there is no step `{step}`"),
        }
    }

    /// Allocates and frees.
    fn on_failure(&self, handler: impl FnOnce()) {
        self.memory().map_or_else(|_| handler(), |memory| self.free(memory));
    }
}

/// Prints the first line of the test's errors.
fn end_test(counts_leaks: bool) {
    let errors =
        symbol::<extern "C" fn(c_int) -> *const c_char>(c"zeCheckEndTest")(counts_leaks.into());
    let text = if errors.is_null() { c"passed" } else { unsafe { CStr::from_ptr(errors) } };
    println!("{}", text.to_str().unwrap().split(':').next().unwrap());
}

/// Loads the test's library, whose constructor calls `body`.
fn in_a_constructor(body: fn()) {
    unsafe { env::set_var("CALLBACK", (body as usize).to_string()) };
    unsafe { libloading::Library::new("./libplugin.so") }.unwrap();
}

fn fault() {
    unsafe { ptr::without_provenance_mut::<u8>(8).write_volatile(0) };
}

fn journal() -> PathBuf {
    let request: Request = serde_json::from_str(&env::var(REQUEST_VARIABLE).unwrap()).unwrap();
    let mut files = fs::read_dir(request.journals).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.to_str().unwrap().ends_with(&process::id().to_string())).unwrap()
}

/// A write past the limit is cut short and then fails, as on a full disk.
fn limit_file_size(bytes: u64) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
}
