//! Turns addresses into functions, files and lines, and hides the frames that are not the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use addr2line::Loader;
use ze_report::Frame;

use crate::system::unwind;

/// The crates whose frames are hidden, as they are spelled in paths to their functions.
const HIDDEN_CRATES: &[&str] = &[
    "ze_validate",
    "ze_fake",
    "ze_runtime",
    "ze_testing",
    "level_zero_sys",
    "std",
    "core",
    "alloc",
    "test",
];
/// The same crates as folders, which have a version behind them in a registry.
const HIDDEN_FOLDERS: &[&str] =
    &["ze-validate", "fake-driver", "ze-fake", "ze-runtime", "ze-testing", "level-zero-sys"];
const HIDDEN_LIBRARIES: &[&str] = &[
    "libze_loader",
    "libze_validation_layer",
    "libze_tracing_layer",
    "libc.so",
    "libasan.so",
    "libtsan.so",
    "ld-linux",
];
/// Frames of the program's own file that it did not write.
const HIDDEN_FUNCTIONS: &[&str] = &["_start", "__rust_try"];

static SYMBOLS: Mutex<Symbols> =
    Mutex::new(Symbols { files: BTreeMap::new(), frames: BTreeMap::new() });

static HIDES_OWN_LIBRARY: AtomicBool = AtomicBool::new(false);

/// Says that the shared library that this code is in, whatever its name, holds none of the user's.
pub fn hide_own_library() {
    HIDES_OWN_LIBRARY.store(true, Ordering::Relaxed);
}

pub(crate) fn lock() -> MutexGuard<'static, Symbols> {
    SYMBOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first `depth` of the program's own frames with these return addresses.
pub fn frames_at(addresses: &[usize], depth: usize) -> Vec<Frame> {
    let stack = Vec::from_iter(addresses.iter().filter_map(|&it| Location::of_call(it)));
    lock().frames(&stack, depth)
}

/// An instruction in a file of machine code.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Location {
    /// Empty for the program itself.
    file: Arc<Path>,
    address: u64,
    /// Where its function starts, or 0 if that is not known.
    function: u64,
}

impl Location {
    /// The call that returns to `address`, unless it is in a library that is hidden as a whole.
    pub(super) fn of_call(address: usize) -> Option<Self> {
        let into_function = (address - 1).saturating_sub(unwind::function_start(address));
        let (file, address) = unwind::locate(address - 1)?;
        let function = address.saturating_sub(into_function as u64);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_ours = HIDES_OWN_LIBRARY.load(Ordering::Relaxed)
            && !name.is_empty()
            && unwind::locate(lock as *const () as usize).is_some_and(|(ours, _)| ours == file);
        let is_hidden = is_ours || HIDDEN_LIBRARIES.iter().any(|hidden| name.starts_with(hidden));
        (!is_hidden).then(|| Self { file: file.into(), address, function })
    }
}

/// The process's cache of debug information.
pub(crate) struct Symbols {
    files: BTreeMap<Arc<Path>, Option<Loader>>,
    frames: BTreeMap<Location, Vec<Frame>>,
}

impl Symbols {
    pub(super) fn frames(&mut self, stack: &[Location], depth: usize) -> Vec<Frame> {
        let mut shown = Vec::new();
        for location in stack {
            let frames = self.frames.entry(location.clone()).or_insert_with(|| {
                let is_program = location.file.as_os_str().is_empty();
                let path = if is_program { program() } else { location.file.to_path_buf() };
                let loader = self.files.entry(location.file.clone());
                let loader = loader.or_insert_with(|| Loader::new(&path).ok());
                let library = is_program.then(|| path.read_link().ok()).flatten().or(Some(path));
                resolve(loader.as_ref(), location, library)
            });
            shown.extend(frames.iter().cloned());
            // A Rust program has two: its own, and the one that C calls.
            let is_main = |name: &str| name == "main" || name.ends_with("::main");
            let outermost = frames.last().and_then(|frame| frame.function.as_deref());
            if shown.len() >= depth || outermost.is_some_and(is_main) {
                break;
            }
        }
        shown.truncate(depth);
        shown
    }
}

/// The program's own file. The kernel names the dynamic linker instead if that was run directly.
fn program() -> PathBuf {
    let link = Path::new("/proc/self/exe");
    let is_linker = link.read_link().is_ok_and(|file| file.to_string_lossy().contains("/ld-linux"));
    std::env::args_os().next().filter(|_| is_linker).map_or_else(|| link.into(), PathBuf::from)
}

/// The frames to show for one address: the functions inlined there, then the one around them.
fn resolve(loader: Option<&Loader>, location: &Location, library: Option<PathBuf>) -> Vec<Frame> {
    let &Location { address, function, .. } = location;
    let mut frames = Vec::new();
    if let Some(mut found) = loader.and_then(|loader| loader.find_frames(address).ok()) {
        while let Ok(Some(inlined)) = found.next() {
            let mut frame = Frame::default();
            frame.function = inlined.function.and_then(|name| Some(name.demangle().ok()?.into()));
            if let Some(place) = inlined.location {
                (frame.file, frame.line) = (place.file.map(shorten), place.line);
            }
            frames.push(frame);
        }
    }
    if frames.is_empty() {
        frames.push(Frame::default());
    }
    // Line tables alone give short names, and the symbol has the whole path.
    let symbol = loader.and_then(|loader| loader.find_symbol_info(address));
    // In a stripped file the nearest symbol may be that of an earlier function.
    let symbol = symbol.filter(|symbol| symbol.address() >= function).map(|symbol| symbol.name());
    if let (Some(symbol), Some(outermost)) = (symbol, frames.last_mut()) {
        outermost.function = Some(addr2line::demangle_auto(symbol.into(), None).into());
    }
    frames.retain(|frame| !is_hidden(frame));
    let library = library.and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    frames.iter_mut().for_each(|frame| frame.library.clone_from(&library));
    frames
}

/// `file` from the working folder, if it is inside it.
fn shorten(file: &str) -> String {
    let folder = std::env::current_dir().ok().filter(|folder| folder.parent().is_some());
    let inside = folder.and_then(|folder| Path::new(file).strip_prefix(folder).ok());
    let short = inside.map(|path| path.to_string_lossy().into_owned());
    short.filter(|_| !is_hidden_file(file)).unwrap_or_else(|| file.to_owned())
}

fn is_hidden(frame: &Frame) -> bool {
    let function = frame.function.as_deref().unwrap_or_default();
    HIDDEN_FUNCTIONS.contains(&function)
        || match &frame.file {
            Some(file) => is_hidden_file(file),
            None => {
                let first = function.trim_start_matches(['<', '&']).split_once("::");
                first.is_some_and(|(name, _)| HIDDEN_CRATES.contains(&name))
                    && !function.contains('(') // which is C++
            }
        }
}

fn is_hidden_file(file: &str) -> bool {
    let is_ours = |(root, _): (&str, &str)| {
        let folder = root.rsplit('/').next().unwrap_or(root);
        let name = folder.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        HIDDEN_FOLDERS.contains(&name.trim_end_matches('-'))
    };
    let is_standard = file.starts_with("/rustc/") || file.contains("/rustlib/src/rust/library/");
    file.ends_with(".rs") && (is_standard || file.rsplit_once("/src/").is_some_and(is_ours))
}
