//! Short forms of names and paths, for text that has to fit a terminal.

/// A demangled name without what only makes it long: anonymous namespaces, the parameters inside
/// a C++ lambda's name and, if it is still long, the template arguments.
pub fn short_name(name: &str) -> String {
    const LONG: usize = 80;
    let mut short = name.replace("(anonymous namespace)::", "");
    if name.contains("{lambda") {
        short = without_groups(&short, ['(', ')'], "").replace(" const::", "::");
        short = short.replace("}::operator::", "}::");
        short = short.strip_suffix("::operator").unwrap_or(&short).to_owned();
    }
    // Rust's `<T as Trait>::f` would lose its type.
    match short.len() <= LONG || short.starts_with('<') {
        true => short,
        false => bare_lambda(without_groups(&short, ['<', '>'], "<...>")),
    }
}

/// A lambda in a template is named with that template's return type, and any generic lambda's operator.
fn bare_lambda(name: String) -> String {
    let Some((function, _)) = name.split_once("::{lambda") else { return name };
    let start = function.rfind(' ').map_or(0, |space| space + 1);
    name[start..].replace("}::operator<...>", "}")
}

/// Puts `mark` in the place of each outermost pair of brackets and its content.
fn without_groups(text: &str, [open, close]: [char; 2], mark: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0_u32);
    for character in text.chars() {
        match depth {
            0 if character == open => short.push_str(mark),
            0 => short.push(character),
            _ => {}
        }
        depth =
            (depth + u32::from(character == open)).saturating_sub(u32::from(character == close));
    }
    short
}

/// Drops a name's outer scopes until it fits.
pub(crate) fn scopes(name: &str, room: usize) -> String {
    ending(name, "::", room)
}

/// A dependency of Cargo's from its own folder on, and a long path without its first folders.
pub(crate) fn path(file: &str, room: usize) -> String {
    let in_registry = || Some(file.split_once("/registry/src/")?.1.split_once('/')?.1);
    let in_checkout = || Some(file.split_once("/git/checkouts/")?.1);
    let in_cargo = in_registry().or_else(in_checkout).filter(|_| file.ends_with(".rs"));
    ending(in_cargo.unwrap_or(file), "/", room)
}

/// The longest ending of whole parts that fits, or else the last part.
fn ending(text: &str, separator: &str, room: usize) -> String {
    let fits = |text: &str| text.chars().count() <= room;
    let mut endings = text.match_indices(separator).map(|(at, _)| format!("...{}", &text[at..]));
    let last = endings.clone().last().filter(|_| !fits(text));
    last.map_or_else(|| text.to_owned(), |last| endings.find(|it| fits(it)).unwrap_or(last))
}

/// The start of any text, as one line that cannot steer a terminal.
pub(crate) fn line(text: &str, room: usize) -> String {
    let mut characters = text.chars().map(|it| if it.is_control() { ' ' } else { it });
    let start: String = characters.by_ref().take(room).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lambda_is_named_by_its_function_and_its_number() {
        for (name, short) in [
            ("main::{lambda(sycl::_V1::id<1>)#1}", "main::{lambda#1}"),
            ("main::{lambda(int (*)())#2}::operator()", "main::{lambda#2}"),
            (
                "(anonymous namespace)::run(int)::{lambda(handler&)#2}::operator()(handler&) const::{lambda()#1}",
                "run::{lambda#2}::{lambda#1}",
            ),
            (
                "auto void sycl::detail::Reduction<(strategy)1>::run<Name, 1>(handler&)::{lambda(auto:1)#1}::operator()<float*>(float*) const::{lambda(item<1>)#2}",
                "sycl::detail::Reduction<...>::run<...>::{lambda#1}::{lambda#2}",
            ),
            ("Task::operator()", "Task::operator()"),
        ] {
            assert_eq!(short_name(name), short);
        }
    }

    #[test]
    fn a_dependencys_path_starts_at_its_crate() {
        for (file, short) in [
            (
                "/home/me/.cargo/registry/src/index-1949cf8c/gpu-1.2.0/src/lib.rs",
                "gpu-1.2.0/src/lib.rs",
            ),
            ("/home/me/.cargo/git/checkouts/gpu-1a2b/3c4d/src/lib.rs", "gpu-1a2b/3c4d/src/lib.rs"),
            ("/app/registry/src/deep/main.c", "/app/registry/src/deep/main.c"),
        ] {
            assert_eq!(path(file, 60), short);
        }
    }
}
