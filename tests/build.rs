//! Turns each Rust block of the manual into a module, so that its tests run as a user would paste them.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const PAGES: [&str; 3] = ["../README.md", "../docs/runtime.md", "../docs/testing-your-code.md"];

fn main() -> Result<(), Box<dyn Error>> {
    let mut modules = String::new();
    for (number, page) in PAGES.iter().enumerate() {
        println!("cargo::rerun-if-changed={page}");
        let text = fs::read_to_string(page)?;
        for (index, block) in text.split("```rust").skip(1).enumerate() {
            let (code, _) = block.split_once("```").ok_or(format!("{page} has an open block"))?;
            writeln!(modules, "mod page_{number}_block_{index} {{{code}}}")?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("manual.rs"), modules)?)
}
