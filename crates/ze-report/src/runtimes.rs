//! Tells a program's own frames from those of the runtimes between it and the driver.

use crate::{Frame, Site};

/// How the file names of those runtimes begin.
const LIBRARIES: &[&str] = &[
    "libiomp",
    "libomp",
    "libpthread.so",
    "libpython",
    "libstdc++.so",
    "libsycl",
    "libumf",
    "libur_",
    "python3",
];

/// Likewise for Python's ways of calling C.
const GLUE: &[&str] = &["_cffi_backend.", "_ctypes.", "libffi"];

/// How the names of the functions that Cython generates begin.
const CYTHON: &str = "__pyx_";

/// Where their templates and inline functions live.
const HEADERS: &[&str] = &["include/c++/", "include/sycl/"];

/// How the names of those begin, for a program without debug information.
const NAMESPACES: &[&str] = &["sycl::", "std::"];

impl Frame {
    /// The function's name with its namespaces, but without a C++ template's return type or a
    /// list of parameters.
    pub fn bare_function(&self) -> Option<&str> {
        let function = self.function.as_deref()?;
        let (mut start, mut depth) = (0, 0);
        for (at, character) in function.char_indices() {
            match character {
                '<' | '{' => depth += 1,
                '>' | '}' | ')' => depth -= 1,
                '(' if depth > 0 || function[at..].starts_with("(anonymous") => depth += 1,
                '(' if !function[..at].ends_with("operator") => return Some(&function[start..at]),
                '(' => depth += 1,
                ' ' if depth == 0 => start = at + 1,
                _ => {}
            }
        }
        Some(function)
    }

    fn is_in_runtime(&self) -> bool {
        let begins = |text: Option<&str>, prefixes: &[&str]| {
            text.is_some_and(|text| prefixes.iter().any(|prefix| text.starts_with(prefix)))
        };
        begins(self.library.as_deref(), LIBRARIES)
            || match &self.file {
                Some(file) => HEADERS.iter().any(|folder| file.contains(folder)),
                None => begins(self.bare_function(), NAMESPACES),
            }
    }
}

impl Site {
    /// The frames outside SYCL, OpenMP, Python and the C++ library, so that the first is
    /// the user's line. If there are none, the innermost few.
    pub fn program_frames(&self) -> impl Iterator<Item = &Frame> {
        let none = self.frames.iter().all(Frame::is_in_runtime);
        let frames = self.frames.iter().filter(move |frame| none || !frame.is_in_runtime());
        frames.take(if none { 3 } else { usize::MAX })
    }

    /// Like [`Self::program_frames`], and without the glue between a script and C. Suppressions
    /// that users have stored may name that glue, so only the text leaves it out.
    pub(crate) fn frames_to_show(&self) -> Vec<&Frame> {
        let is_glue = |frame: &&Frame| {
            let Frame { function, file, library, .. } = frame;
            library.as_ref().is_some_and(|name| GLUE.iter().any(|it| name.starts_with(it)))
                || (file.is_none() && function.as_ref().is_some_and(|it| it.starts_with(CYTHON)))
        };
        let all = Vec::from_iter(self.program_frames());
        let own = Vec::from_iter(all.iter().copied().filter(|frame| !is_glue(frame)));
        if own.is_empty() { all.into_iter().take(1).collect() } else { own }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_has_no_return_type_or_parameters() {
        for (function, bare) in [
            ("main", "main"),
            ("app::run(int, char const*)", "app::run"),
            ("int* sycl::malloc<int, void (*)()>(unsigned long)", "sycl::malloc<int, void (*)()>"),
            ("(anonymous namespace)::leak(sycl::queue&)", "(anonymous namespace)::leak"),
            ("Task::operator()(int) const", "Task::operator()"),
            ("<T as app::Run>::run", "<T as app::Run>::run"),
        ] {
            assert_eq!(Frame::new(function).bare_function(), Some(bare));
        }
    }

    #[test]
    fn the_users_line_comes_first_unless_there_is_none() {
        let user = Frame::new("main").with_source("app.cpp", 7).with_library("app");
        let runtime = vec![
            Frame::new("urUSMFree").with_library("libur_loader.so.0"),
            Frame::new("free").with_source("/opt/include/sycl/usm.hpp", 1),
            Frame::new("void sycl::free<int>(int*)").with_library("app"),
        ];
        let mut site = Site { label: String::new(), frames: runtime };
        assert_eq!(site.program_frames().count(), 3);
        site.frames.push(user.clone());
        assert_eq!(Vec::from_iter(site.program_frames()), [&user]);
    }
}
