//! `cargo xtask codegen`: runs the generator in `xtask/codegen`.

use std::path::{self, PathBuf};

use anyhow::Result;

use crate::workspace;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The folder that holds `ze_api.h`
    #[arg(long, value_name = "DIR")]
    headers: PathBuf,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let headers = path::absolute(&options.headers)?;
    workspace::run(workspace::cargo().args(["run", "--package", "ze-codegen", "--"]).arg(headers))
}
