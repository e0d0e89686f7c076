//! Writes what the specification demands of the callers of each function, for the checker.
//!
//! The header says it only in the comment above the function: a sentence about threads, and a
//! list of the conditions under which each error is returned.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::api::{Api, Function, Type};

/// The ways in which the header forbids a call from several threads. What they must not share
/// comes next.
const FORBIDS: &[&str] = &[
    "the application must not call this function from simultaneous threads with the same ",
    "this function may not be called from simultaneous threads with the same ",
    "this function must not be called from simultaneous threads with the same ",
];

/// The beginnings of the sentences about threads that put no handle of the call out of bounds.
const ALLOWS: &[&str] = &[
    "the application may call this function from simultaneous threads",
    "this function may be called from simultaneous threads",
    "the implementation of this function must be thread-safe",
    "the implementation of this function should be thread-safe",
    "string returned is thread local",
    "the command lists are submitted to the device in the order they are received",
    "acceleration structure construction may be parallelized",
    "\"if no parallel operation handle is provided",
    "all worker threads return the same error code",
];

pub(crate) fn generate(api: &Api, header: &Path) -> Result<()> {
    let text = fs::read_to_string(header)?;
    let mut code = String::from(
        "#[allow(clippy::too_many_lines, reason = \"a table\")]\nconst fn specified(function: Function) -> Specified {\n    match function {\n",
    );
    for function in &api.functions {
        let name = &function.name;
        let demands = Comment::above(name, &text).and_then(|comment| {
            Ok((comment.exclusive(function, api)?, comment.required(function)?))
        });
        let (exclusive, required) =
            demands.with_context(|| format!("cannot understand the comment of `{name}`"))?;
        if !(exclusive.is_empty() && required.is_empty()) {
            let fields = format!("exclusive: &{exclusive:?}, required: &{required:?}");
            writeln!(code, "        Function::{name} => Specified {{ {fields} }},")?;
        }
    }
    code.push_str("        _ => Specified { exclusive: &[], required: &[] },\n    }\n}\n");
    crate::write("crates/ze-validate/src/generated/specification.rs", &code)
}

/// The items of the lists in a function's comment, each on one line and without its emphasis.
struct Comment(Vec<String>);

impl Comment {
    fn above(function: &str, header: &str) -> Result<Self> {
        let (before, _) = header.split_once(&format!("\n{function}(")).context("it is missing")?;
        // The line before the name has the return type.
        let lines: Vec<_> =
            before.lines().rev().skip(1).map_while(|line| line.strip_prefix("///")).collect();
        let mut items = Vec::new();
        for paragraph in lines.rsplit(|line| line.trim().is_empty()) {
            let mut words = paragraph.iter().rev().flat_map(|line| line.split_whitespace());
            if words.any(|word| matches!(word, "@details" | "@returns")) {
                let text = words.collect::<Vec<_>>().join(" ").replace("**", "");
                let text = format!(" {text}").replace(" + ", " - ");
                items.extend(text.split(" - ").map(str::to_owned));
            }
        }
        Ok(Self(items))
    }

    /// The positions of the handles and pointers that two threads may not pass at once.
    fn exclusive(&self, function: &Function, api: &Api) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for sentence in self.0.iter().map(|item| item.to_lowercase()) {
            if !sentence.contains("thread") || ALLOWS.iter().any(|it| sentence.starts_with(it)) {
                continue;
            }
            let shared = FORBIDS.iter().find_map(|words| sentence.strip_prefix(words));
            match shared.and_then(|shared| shared.split([',', '.']).next()) {
                // It is a value, and no handle of an object.
                Some("ipc handle") => {}
                Some("pointer") => {
                    let position = function.parameters.iter().position(|it| it.name == "ptr");
                    positions.push(position.context("it has no parameter `ptr`")?);
                }
                Some(shared) if let Some(kind) = shared.strip_suffix(" handle") => {
                    positions.push(handle_of_kind(kind, function, api)?);
                }
                _ => bail!("an unknown sentence about threads: {sentence}"),
            }
        }
        positions.sort_unstable();
        positions.dedup();
        Ok(positions)
    }

    /// The positions of the parameters that may never be null. A condition on a member, or one
    /// that depends on a count, does not make a parameter so.
    fn required(&self, function: &Function) -> Result<Vec<usize>> {
        let names = (self.0.iter())
            .filter_map(|item| item.strip_prefix("`nullptr == ")?.strip_suffix('`'))
            .filter(|name| !name.contains("->"));
        let positions = names.map(|name| {
            let position = function.parameters.iter().position(|it| it.name == name);
            position.with_context(|| format!("it has no parameter `{name}`"))
        });
        let mut positions = positions.collect::<Result<Vec<_>>>()?;
        positions.sort_unstable();
        positions.dedup();
        Ok(positions)
    }
}

/// The position of the one parameter that "the `kind` handle" can mean: `hModuleBuildLog` for
/// "build log".
fn handle_of_kind(kind: &str, function: &Function, api: &Api) -> Result<usize> {
    let suffix = kind.replace(' ', "");
    let mut matches = function.parameters.iter().enumerate().filter(|(_, parameter)| {
        matches!(&parameter.ty, Type::Named(ty) if api.handles.contains(ty))
            && parameter.name.to_lowercase().ends_with(&suffix)
    });
    match (matches.next(), matches.next()) {
        (Some((position, _)), None) => Ok(position),
        _ => bail!("it does not have exactly one {kind} handle"),
    }
}
