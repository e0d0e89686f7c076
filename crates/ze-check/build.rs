//! Builds `libze_loader.so` for the command to embed.
//!
//! `cargo install` installs only binaries, and stable Cargo cannot depend on a `cdylib`, so a
//! second Cargo builds the library, in a target folder of its own.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    // Clippy links nothing, and keeps its own copy of this script's output.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        return Ok(());
    }

    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let library = build(&workspace)?;
    for input in inputs(&workspace, &fs::read_to_string(library.with_extension("d"))?) {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    println!("cargo::rustc-env=ZE_CHECK_LIBRARY={}", library.display());
    Ok(())
}

fn build(workspace: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let target = env::var("TARGET")?;
    let target_dir = Path::new(&env::var("OUT_DIR")?).join("target");
    let profile = if env::var("PROFILE")? == "release" { "embedded" } else { "embedded-dev" };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(workspace)
        .args(["build", "--locked", "--package", "ze-fake-loader"])
        .args(["--profile", profile, "--target", &target])
        .env("CARGO_TARGET_DIR", &target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        // The library is loaded into programs that have no sanitizer or coverage runtime.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(format!("building ze-fake-loader failed with {status}").into());
    }
    Ok(target_dir.join(target).join(profile).join("libze_loader.so"))
}

/// The sources that Cargo's Makefile `rule` lists for the library, and the manifests above them.
fn inputs(workspace: &Path, rule: &str) -> BTreeSet<PathBuf> {
    let prerequisites = rule.split_once(": ").map_or("", |(_, list)| list).replace("\\ ", "\0");
    let mut inputs = BTreeSet::from([workspace.join("Cargo.lock")]);
    for word in prerequisites.split_whitespace() {
        let source = workspace.join(word.replace('\0', " "));
        let folders = source.ancestors().take_while(|folder| folder.starts_with(workspace));
        inputs.extend(folders.map(|folder| folder.join("Cargo.toml")).filter(|path| path.exists()));
        inputs.insert(source);
    }
    inputs
}
