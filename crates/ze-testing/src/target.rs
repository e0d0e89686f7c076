//! The backends that a test can run on.

use std::str::FromStr;
use std::{env, fmt};

use ze_fake::{Fake, Settings};
use ze_runtime::Backend;
use ze_runtime::sys::{self, Table};

use crate::checker::Checker;

/// Which backend to open. It parses from, and prints as, its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// `fake`: the software driver.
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

    /// A real driver gets a checker only if it `is_checked`.
    pub(crate) fn open(
        self,
        settings: Settings,
        is_checked: bool,
    ) -> Result<(Backend, Option<Checker>), OpenError> {
        let (checker, name) = match self.driver()? {
            None => (Checker::Fake(Fake::new(settings)), self.to_string()),
            Some((driver, name)) if is_checked => {
                // SAFETY: a driver is never unloaded.
                (unsafe { Checker::over(driver, &settings) }, name)
            }
            Some((driver, name)) => {
                // SAFETY: as above.
                let backend = unsafe { Backend::from_table(name, driver) };
                return Ok((backend.map_err(self.failed())?, None));
            }
        };
        Ok((checker.backend(&name).map_err(self.failed())?, Some(checker)))
    }

    /// The functions of a real driver, and the name of its backend.
    fn driver(self) -> Result<Option<(Table, String)>, OpenError> {
        match self {
            Self::Fake => Ok(None),
            Self::System | Self::IntelSim => {
                let path = env::var_os("ZE_TEST_LOADER").filter(|path| !path.is_empty());
                let name = path.as_ref().map_or("system".into(), |path| path.to_string_lossy());
                // SAFETY: whoever runs the tests has a Level Zero loader under that name.
                let table = unsafe { sys::load(path.as_deref().unwrap_or(sys::LOADER.as_ref())) };
                Ok(Some((table.map_err(self.failed())?, name.into_owned())))
            }
            #[cfg(feature = "cuda")]
            Self::Cuda => Ok(Some((ze_cuda::table().map_err(self.failed())?, self.to_string()))),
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
