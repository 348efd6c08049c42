//! `CUmemLocation`.

use crate::code::{Answer, Code};
use crate::model::{Call, Location};

const DEVICE: i32 = 1;
const HOST: i32 = 2;
const HOST_NUMA: i32 = 3;
const HOST_NUMA_CURRENT: i32 = 4;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawLocation {
    pub kind: i32,
    pub id: i32,
}

impl RawLocation {
    /// As a pool takes it.
    pub(super) fn check(self, call: &Call) -> Answer<Location> {
        match (self.kind, self.id) {
            (DEVICE, device) => call.device(device).map(Location::Device),
            (HOST, _) => Ok(Location::Host),
            (HOST_NUMA, 0) => Ok(Location::HostNode),
            _ => Err(Code::INVALID_VALUE),
        }
    }

    /// As managed memory takes it, which can also be sent to the node that the calling thread runs on.
    pub(super) fn check_for_managed(self, call: &Call) -> Answer<Location> {
        if self.kind == HOST_NUMA_CURRENT { Ok(Location::HostNode) } else { self.check(call) }
    }

    /// The older calls take a `CUdevice`, in which -1 is the host.
    pub(super) fn of_device_or_host(device: i32) -> Self {
        Self { kind: if device == -1 { HOST } else { DEVICE }, id: device }
    }

    /// No location has the id -2, `CU_DEVICE_INVALID`.
    pub(super) fn of(location: Option<Location>) -> Self {
        match location {
            None => Self { kind: 0, id: -2 },
            Some(Location::Device(device)) => Self { kind: DEVICE, id: device as i32 },
            Some(Location::Host) => Self { kind: HOST, id: -1 },
            Some(Location::HostNode) => Self { kind: HOST_NUMA, id: 0 },
        }
    }

    pub(super) fn as_device_or_host(self) -> i32 {
        if self.kind == HOST_NUMA { -1 } else { self.id }
    }
}
