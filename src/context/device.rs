//! A GPU, and what can be asked about it without starting a context.

use crate::driver::{DeviceAttribute, RawDevice, held_driver};
use crate::error::{Code, Error, Result};
use std::fmt;

/// A GPU. Holding one starts no context and reserves nothing.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::Device;
///
/// for ordinal in 0..Device::count()? {
///     let device = Device::get(ordinal)?;
///     println!("{}: {} MiB", device.name()?, device.total_memory()? >> 20);
/// }
/// # Ok::<(), cuscope::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Device {
    ordinal: u32,
    pub(crate) raw: RawDevice,
}

impl Device {
    /// How many devices are visible.
    ///
    /// # Errors
    /// With no usable driver or no device the answer is an error that says why, and never zero.
    pub fn count() -> Result<usize> {
        usize::try_from(held_driver()?.0.device_count()?).ok().filter(|&count| count > 0).ok_or(Error::NoDevice)
    }

    /// The device with this ordinal, counted from 0 among the visible ones.
    ///
    /// # Errors
    /// [`Error::InvalidOrdinal`] if there are not so many.
    pub fn get(ordinal: usize) -> Result<Self> {
        let count = Self::count()?;
        if ordinal >= count {
            return Err(Error::InvalidOrdinal { ordinal, count });
        }
        Ok(Self { ordinal: ordinal as u32, raw: held_driver()?.0.device(ordinal as i32)? })
    }

    pub(crate) fn from_raw(raw: RawDevice) -> Result<Self> {
        let mut devices = (0..Self::count()?).map(Self::get);
        devices.find(|device| !matches!(device, Ok(device) if device.raw != raw)).unwrap_or(Err(Error::NoDevice))
    }

    /// The device's position among the visible ones.
    pub fn ordinal(self) -> usize {
        self.ordinal as usize
    }

    /// The `CUdevice`, for other libraries.
    pub fn as_raw(self) -> i32 {
        self.raw.0
    }

    /// The product name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(self) -> Result<String> {
        held_driver()?.0.device_name(self.raw)
    }

    /// The identifier that stays the same whatever `CUDA_VISIBLE_DEVICES` says.
    pub fn uuid(self) -> Result<[u8; 16]> {
        held_driver()?.0.device_uuid(self.raw)
    }

    /// The size of the device's memory in bytes. See also [`Context::free_memory`](crate::Context::free_memory).
    pub fn total_memory(self) -> Result<usize> {
        held_driver()?.0.device_memory(self.raw)
    }

    /// The compute capability, major and minor.
    pub fn compute_capability(self) -> Result<(u32, u32)> {
        Ok((
            self.limit(DeviceAttribute::COMPUTE_CAPABILITY_MAJOR)?,
            self.limit(DeviceAttribute::COMPUTE_CAPABILITY_MINOR)?,
        ))
    }

    /// The value of any attribute, such as [`DeviceAttribute::MULTIPROCESSOR_COUNT`].
    ///
    /// # Errors
    /// If this driver has no such attribute.
    pub fn attribute(self, attribute: DeviceAttribute) -> Result<i32> {
        held_driver()?.0.device_attribute(attribute, self.raw).map_err(|error| match error.is(Code::INVALID_VALUE) {
            true => Error::invalid(format!("this driver has no device attribute {}: see `cuda.h`", attribute.0)),
            false => error,
        })
    }

    /// An attribute that is never negative.
    pub(crate) fn limit(self, attribute: DeviceAttribute) -> Result<u32> {
        self.attribute(attribute).map(i32::unsigned_abs)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.ordinal).finish()
    }
}
