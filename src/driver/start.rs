//! Starts the driver on first use, from the source that was chosen.

use super::exit::{self, ExitHold};
use super::table::Driver;
use super::{installed, process};
use crate::error::{Code, Error, Result};
use crate::sync::Lock;
use std::ffi::c_void;
use std::sync::OnceLock;

const OLDEST: i32 = 12000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Installed,
    #[cfg(feature = "sim")]
    Simulator,
}

static DRIVER: OnceLock<Driver> = OnceLock::new();
/// Held while the driver starts.
static SOURCE: Lock<Source> = Lock::new(Source::Installed);

/// The running driver, which will not shut down while the hold lives. Everything goes through this
/// that does more than look at or change the thread's current context.
#[inline(always)]
pub(crate) fn held_driver() -> Result<(&'static Driver, ExitHold)> {
    Ok((driver()?, ExitHold::take()?))
}

/// The running driver. A forked child gets an error, and has touched no lock.
#[inline(always)]
pub(crate) fn driver() -> Result<&'static Driver> {
    running().map_or_else(start, Ok)
}

/// The driver, if it has started and is not about to end.
#[inline(always)]
pub(crate) fn running() -> Option<&'static Driver> {
    DRIVER.get().filter(|_| !exit::is_ending())
}

/// A failure is not remembered, so that a program can go on to choose the simulator.
#[cold]
fn start() -> Result<&'static Driver> {
    exit::refuse_ending()?;
    let starting = process::Starting::begin();
    let source = SOURCE.lock()?;
    if let Some(driver) = DRIVER.get() {
        return Ok(driver);
    }
    let driver = source.open()?;
    if *source == Source::Installed {
        installed::load_compiler();
    }
    starting.succeed();
    Ok(DRIVER.get_or_init(|| driver))
}

impl Source {
    fn find(self, symbol: &str) -> Result<*const c_void> {
        let address = match self {
            Self::Installed => installed::find(symbol)?,
            #[cfg(feature = "sim")]
            Self::Simulator => cuscope_sim::symbol(symbol),
        };
        address.ok_or_else(|| Error::DriverNotFound { reason: format!("the library has no {symbol}") })
    }

    /// Fills a table and initializes its driver.
    pub fn open(self) -> Result<Driver> {
        type GetVersion = unsafe extern "C" fn(*mut i32) -> Code;
        let get_version = self.find("cuDriverGetVersion")?;
        let mut version = 0;
        // SAFETY: that is the signature in `cuda.h`, and `version` is writable.
        let code = unsafe { std::mem::transmute::<*const c_void, GetVersion>(get_version)(&mut version) };
        if code != Code::SUCCESS {
            return Err(Error::from_driver("cuDriverGetVersion", code));
        }
        if version < OLDEST {
            return Err(Error::too_old(version, OLDEST, "cuscope"));
        }
        // SAFETY: every source gives the driver's functions under their symbols in `cuda.h`.
        let driver = unsafe { Driver::fill(version, |symbol| self.find(symbol)) }?;
        driver.init(0)?;
        Ok(driver)
    }
}

#[cfg(feature = "sim")]
pub(crate) fn choose(wanted: Source) -> Result<()> {
    let mut source = SOURCE.lock()?;
    if is_started() && *source != wanted {
        return Err(Error::DriverAlreadyStarted);
    }
    *source = wanted;
    Ok(())
}

#[cfg(feature = "sim")]
pub(crate) fn chosen() -> Result<Source> {
    Ok(*SOURCE.lock()?)
}

#[cfg(feature = "sim")]
pub(crate) fn is_started() -> bool {
    DRIVER.get().is_some()
}
