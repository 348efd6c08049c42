//! The name of a group of ranks.

use super::exit;
use super::library::{RawId, nccl};
use crate::context::Context;
use crate::error::{Error, Result};
use std::fmt;

/// Where the ranks of a new group meet. One rank makes it, and sends its bytes to the others by any means.
///
/// It has the address of a socket that the maker listens on until the group has formed, so it serves for one group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(pub(super) RawId);

impl Id {
    /// A new id, unless `NCCL_COMM_ID` names one. NCCL may start the context that is current as it loads, so this takes
    /// the rank's own.
    ///
    /// # Errors
    /// [`Error::NcclNotFound`] if the library is missing.
    pub fn new(context: &Context) -> Result<Self> {
        let (nccl, _scope, mut id) = (nccl()?, context.enter()?, RawId([0; 128]));
        // SAFETY: `id` is writable.
        let status = context.run(|_| Ok(unsafe { (nccl.new_id)(&mut id) }))?;
        exit::get_ahead_of_nccl();
        nccl.check("ncclGetUniqueId", status).map(|_| Self(id)).map_err(|reason| Error::Communication { reason })
    }

    /// The id that NCCL's own variable `NCCL_COMM_ID` names. Every rank calls this, and rank 0 listens there.
    ///
    /// # Errors
    /// If the variable is not set, or is no `address:port`.
    pub fn from_environment(context: &Context) -> Result<Self> {
        if std::env::var_os("NCCL_COMM_ID").is_none_or(|address| address.is_empty()) {
            return Err(Error::invalid("NCCL_COMM_ID is not set: set it to rank 0's `address:port` for every rank"));
        }
        Self::new(context)
    }

    /// The bytes to send.
    pub fn to_bytes(self) -> [u8; 128] {
        self.0.0
    }

    /// The id that these bytes were made from.
    ///
    /// # Errors
    /// If there are not 128 of them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let wrong_length = |_| {
            Error::invalid(format!("an id has 128 bytes, not {}: send all of `Id::to_bytes`, as they are", bytes.len()))
        };
        bytes.try_into().map(RawId).map(Self).map_err(wrong_length)
    }
}

/// It does not show the bytes, since whoever has them can join.
impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Id").finish_non_exhaustive()
    }
}
