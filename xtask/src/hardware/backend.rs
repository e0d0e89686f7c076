//! The backends, and finding the one that is present.

use std::fmt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use super::process::{Ending, run_limited};
use super::programs::{Profile, Programs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Backend {
    /// The software driver
    Fake,
    /// The installed Level Zero loader, on an Intel GPU
    System,
    /// Intel's loader and driver with no GPU; nothing executes
    IntelSim,
    /// An NVIDIA GPU, through ze-cuda
    Cuda,
}

impl Backend {
    fn requirement(self) -> &'static str {
        match self {
            Self::Fake => "nothing",
            Self::System => "an Intel GPU, its Level Zero driver and libze_loader.so.1",
            Self::IntelSim => "Debian's packages libze1 and intel-opencl-icd",
            Self::Cuda => "an NVIDIA GPU and its driver",
        }
    }

    pub(super) fn uses_loader(self) -> bool {
        matches!(self, Self::System | Self::IntelSim)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no backend is hidden").get_name())
    }
}

/// The options that say what to run on.
#[derive(Debug, clap::Args)]
pub(crate) struct Choice {
    /// What to run on [default: the GPU that is present]
    #[arg(long, value_name = "NAME")]
    backend: Option<Backend>,
    /// The Level Zero loader for `system` and `intel-sim`, in place of the installed one
    #[arg(long, value_name = "PATH")]
    loader: Option<PathBuf>,
    /// Take the programs from this bundle
    #[arg(long, value_name = "DIR", hide = true)]
    prebuilt: Option<PathBuf>,
}

impl Choice {
    pub(crate) fn programs(&self, profile: Profile) -> Result<Programs> {
        // Programs run in folders of their own, so every path to them is absolute.
        Ok(match &self.prebuilt {
            Some(folder) => Programs::Bundle(path::absolute(folder)?),
            None => Programs::Checkout(profile),
        })
    }

    /// Opens the chosen backend, or else the first GPU that works, and says which.
    pub(crate) fn target(&self, programs: &Programs) -> Result<Target> {
        let candidates = match (self.backend, &self.loader) {
            (Some(backend), loader) => {
                ensure!(loader.is_none() || backend.uses_loader(), "`{backend}` takes no --loader");
                vec![backend]
            }
            (None, Some(_)) => vec![Backend::System],
            (None, None) => vec![Backend::System, Backend::Cuda],
        };
        let loader = self.loader.as_ref().map(|path| {
            path.canonicalize()
                .with_context(|| format!("cannot find the loader {}", path.display()))
        });
        let loader = loader.transpose()?;
        let probe = programs.probe()?;

        let mut missing = String::new();
        for backend in candidates {
            let mut target = Target { backend, loader: loader.clone(), device: String::new() };
            match target.device_name(&probe) {
                Ok(device) => {
                    target.device = device;
                    println!("Running on {target}");
                    return Ok(target);
                }
                Err(cause) => {
                    missing += &format!("\n  {backend} needs {}: {cause:#}", backend.requirement());
                }
            }
        }
        if self.backend.is_some() {
            bail!("the backend is not available{missing}");
        }
        bail!(
            "found no GPU{missing}\nWithout a GPU, use `--backend fake` or `--backend intel-sim`."
        )
    }
}

/// A backend that is known to work.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) backend: Backend,
    pub(crate) device: String,
    loader: Option<PathBuf>,
}

impl Target {
    /// A command that runs `program` on this backend.
    pub(crate) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("ZE_TEST_BACKEND", self.backend.to_string());
        if let Some(loader) = &self.loader {
            command.env("ZE_TEST_LOADER", loader);
        }
        command
    }

    fn device_name(&self, probe: &Path) -> Result<String> {
        let (ending, output) = run_limited(self.command(probe), Duration::from_secs(60))?;
        let name = output.lines().find_map(|line| line.strip_prefix("device: "));
        match (ending, name) {
            (Ending::Succeeded, Some(name)) => Ok(name.to_owned()),
            (ending, _) if output.trim().is_empty() => bail!("looking for it {ending}"),
            _ => bail!("{}", output.trim()),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.backend, self.device)
    }
}
