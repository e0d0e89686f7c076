//! Which build flags are for the front end. The others tune the code for a GPU.

/// The flags that take a value, which may be the next word.
const WITH_VALUE: [&str; 3] = ["-D", "-U", "-I"];

/// Those of the OpenCL specification that change what a source means.
const PLAIN: [&str; 9] = [
    "-w",
    "-Werror",
    "-cl-single-precision-constant",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-unsafe-math-optimizations",
    "-cl-no-signed-zeros",
    "-cl-mad-enable",
    "-cl-uniform-work-group-size",
];

/// Each flag as one word, or else a build log.
pub(super) fn for_compiler(flags: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(flags).ok_or("error: the build flags have an open quote")?;
    let (mut words, mut kept) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if WITH_VALUE.contains(&word.as_str()) {
            let value =
                words.next().ok_or_else(|| format!("error: the flag {word} has no value"))?;
            kept.push(word + &value);
        } else if PLAIN.contains(&word.as_str())
            || WITH_VALUE.iter().chain(&["-cl-std="]).any(|it| word.starts_with(it))
        {
            kept.push(word);
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_changes_the_source() {
        let flags = "-ze-opt-level=2 -D N=4  -DM -I \"my headers\" -cl-std=CL3.0\n-cl-intel-256-GRF-per-thread -o x -w";
        assert_eq!(
            for_compiler(flags).unwrap(),
            ["-DN=4", "-DM", "-Imy headers", "-cl-std=CL3.0", "-w"]
        );
        assert_eq!(for_compiler("-D").unwrap_err(), "error: the flag -D has no value");
        assert!(for_compiler("-I \"open").is_err());
    }
}
