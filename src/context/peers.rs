//! Direct access between two devices.

use super::Context;
use crate::driver::{Current, DeviceAttribute, has_address_limit};
use crate::error::{Code, Error, Result};

impl Context {
    /// Lets this context's device and `peer`'s reach each other's memory directly, in both directions. Copies work
    /// without this, but those of pool memory, which is most, then go through the host.
    ///
    /// It opens each device's memory pool to the other, for every library in the process and for good. That is why it is
    /// never done unasked. For two contexts on one device it does nothing.
    ///
    /// This has run only on the simulator, **not on two physical GPUs**. On some machines direct copies are
    /// reported to lose data silently, so check one copy on yours.
    ///
    /// # Errors
    /// If the devices cannot reach each other. Nothing has changed then.
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        let (here, there) = (self.device(), peer.device());
        peer.run(|_| Ok(()))?;
        let are_peers = |current: Current<'_>| {
            Ok(current.can_access_peer(here.raw, there.raw)? != 0 && current.can_access_peer(there.raw, here.raw)? != 0)
        };
        if here == there {
            return self.run(|_| Ok(()));
        }
        if !self.run(are_peers)? {
            return Err(Error::invalid(format!(
                "devices {} and {} cannot reach each other directly: see `nvidia-smi topo -p2p r`; copies still work, through the host",
                here.ordinal(),
                there.ordinal()
            )));
        }
        self.reach(peer)?;
        peer.reach(self)
    }

    /// One direction of [`Self::enable_peer_access`].
    fn reach(&self, owner: &Self) -> Result<()> {
        let has_pool = owner.device().attribute(DeviceAttribute::MEMORY_POOLS_SUPPORTED)? != 0;
        self.run(|current| {
            // SAFETY: `owner` keeps its handle from being destroyed.
            match unsafe { current.enable_peer_access(owner.context_ref().raw(), 0) } {
                Err(error) if !error.is(Code::PEER_ACCESS_ALREADY_ENABLED) => return Err(error),
                _ if !has_pool => return Ok(()),
                _ => {}
            }
            match current.device_pool(owner.device().raw) {
                // Under `ulimit -v` the pool cannot be made, and all memory is plain.
                Err(error) if error.is(Code::OUT_OF_MEMORY) && has_address_limit() => Ok(()),
                // SAFETY: a device's current pool is alive.
                pool => unsafe { current.let_device_use_pool(pool?, self.device().raw) },
            }
        })
    }

    /// Lets this context, which is current, reach `peer`'s plain allocations directly, if a copy is about
    /// to read one and the devices allow it. Copies work without that, so a refusal is no error.
    pub(crate) fn try_peer_access(&self, current: Current<'_>, peer: &Self, reads_plain_memory: impl FnOnce() -> bool) {
        let Ok(mut tried) = self.0.peers.lock() else { return };
        if self.device() == peer.device() || tried.contains(&peer.id()) || !reads_plain_memory() {
            return;
        }
        tried.push(peer.id());
        if matches!(current.can_access_peer(self.device().raw, peer.device().raw), Ok(1..)) {
            // SAFETY: `peer` keeps its handle from being destroyed.
            let _ = unsafe { current.enable_peer_access(peer.context_ref().raw(), 0) };
        }
    }
}
