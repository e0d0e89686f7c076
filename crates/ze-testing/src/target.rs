//! The backends that a test can run on.

use std::str::FromStr;
use std::{env, fmt};

use ze_fake::{Fake, Settings};
use ze_runtime::Backend;

/// Which backend to open. It parses from, and prints as, its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// `fake`: the software driver, which checks every lifetime.
    #[default]
    Fake,
    /// `system`: the installed loader, or the one that `ZE_TEST_LOADER` names.
    System,
    /// `intel-sim`: the same, with Intel's driver set to run without a GPU. It accepts commands and
    /// executes none. The driver's variables are set only if `ZE_TEST_BACKEND` names this.
    IntelSim,
    /// `cuda`: an NVIDIA GPU. It needs this crate's feature `cuda`.
    Cuda,
}

/// Why a backend could not be opened.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct OpenError(String);

impl Target {
    const ALL: [Self; 4] = [Self::Fake, Self::System, Self::IntelSim, Self::Cuda];

    /// The one that `ZE_TEST_BACKEND` names, or the fake if it is unset.
    ///
    /// # Errors
    ///
    /// If it names no backend.
    pub fn from_env() -> Result<Self, OpenError> {
        let name = env::var_os("ZE_TEST_BACKEND").filter(|name| !name.is_empty());
        let target = name.map_or(Ok(Self::Fake), |name| name.to_string_lossy().parse());
        target.map_err(|failure| OpenError(format!("ZE_TEST_BACKEND: {failure}")))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Fake => "fake",
            Self::System => "system",
            Self::IntelSim => "intel-sim",
            Self::Cuda => "cuda",
        }
    }

    /// The fake must outlive everything that is made from the backend.
    pub(crate) fn open(self, settings: Settings) -> Result<(Backend, Option<Fake>), OpenError> {
        match self {
            Self::Fake => {
                let fake = Fake::new(settings);
                // SAFETY: the fake implements Level Zero, and the caller keeps it long enough.
                let open = || unsafe { Backend::from_table(self.name(), Fake::table().clone()) };
                Ok((fake.enter(open).map_err(self.failed())?, Some(fake)))
            }
            Self::System | Self::IntelSim => {
                let backend = match env::var_os("ZE_TEST_LOADER").filter(|path| !path.is_empty()) {
                    // SAFETY: whoever runs the tests names a Level Zero loader there.
                    Some(path) => unsafe { Backend::load(path) },
                    None => Backend::system(),
                };
                Ok((backend.map_err(self.failed())?, None))
            }
            #[cfg(feature = "cuda")]
            Self::Cuda => {
                let table = ze_cuda::table().map_err(self.failed())?;
                // SAFETY: the table implements Level Zero for the life of the process.
                let backend = unsafe { Backend::from_table(self.name(), table) };
                Ok((backend.map_err(self.failed())?, None))
            }
            #[cfg(not(feature = "cuda"))]
            Self::Cuda => Err(self.failed()("ze-testing was built without its feature `cuda`")),
        }
    }

    pub(crate) fn failed<E: fmt::Display>(self) -> impl FnOnce(E) -> OpenError {
        move |failure| OpenError(format!("cannot open the backend `{self}`: {failure}"))
    }
}

impl FromStr for Target {
    type Err = OpenError;

    fn from_str(name: &str) -> Result<Self, OpenError> {
        Self::ALL.into_iter().find(|target| target.name() == name.trim()).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            OpenError(format!("unknown backend `{name}`; expected one of {known}"))
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The same as `Display`, because that is what `unwrap` and a failing `main` print.
impl fmt::Debug for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_back() {
        for target in Target::ALL {
            assert_eq!(target.to_string().parse::<Target>().unwrap(), target);
        }
    }

    #[test]
    fn an_unknown_name_is_refused_with_the_known_ones() {
        assert_eq!(
            "gpu".parse::<Target>().unwrap_err().to_string(),
            "unknown backend `gpu`; expected one of fake, system, intel-sim, cuda"
        );
    }
}
