//! Memory pools, and allocating and freeing in a stream's order.

use super::memory::FREEABLE;
use crate::check::Origin;
use crate::code::{Answer, Code, require};
use crate::model::call::{Call, Elsewhere};
use crate::model::config::has_addresses_for_a_pool;
use crate::model::handle::{Address, KnownStream, PoolHandle};
use crate::model::memory::MemoryKind;
use crate::model::pool::{Location, Place, Pool};
use crate::model::work::Work;
use std::sync::Arc;

impl Call {
    fn add_pool(&mut self, pool: Pool, origin: Origin) -> Answer<PoolHandle> {
        let is_on_device = matches!(pool.place, Place::Pinned(Location::Device(_)));
        require(
            if is_on_device { self.config.memory_pools } else { self.config.has_host_pools() },
            Code::NOT_SUPPORTED,
        )?;
        require(has_addresses_for_a_pool(), Code::OUT_OF_MEMORY)?;
        let handle = self.objects.insert(pool, origin);
        self.pools.insert(handle);
        Ok(handle)
    }

    pub fn create_pool(&mut self, place: Place, max_bytes: u64) -> Answer<PoolHandle> {
        self.add_pool(Pool::new(place, max_bytes), Origin::here())
    }

    /// Its first use makes it.
    pub fn default_pool(&mut self, place: Place) -> Answer<PoolHandle> {
        if let Some(&pool) = self.default_pools.get(&place) {
            return Ok(pool);
        }
        let origin = Origin::Source(std::panic::Location::caller());
        let pool = self.add_pool(Pool { is_default: true, ..Pool::new(place, 0) }, origin)?;
        self.default_pools.insert(place, pool);
        Ok(pool)
    }

    pub fn current_pool(&mut self, place: Place) -> Answer<PoolHandle> {
        match self.current_pools.get(&place) {
            Some(&chosen) => Ok(chosen),
            None => self.default_pool(place),
        }
    }

    pub fn set_current_pool(&mut self, place: Place, pool: PoolHandle) -> Answer {
        require(self.pool(pool)?.place == place, Code::INVALID_VALUE)?;
        self.current_pools.insert(place, pool);
        Ok(())
    }

    pub fn pool(&mut self, pool: PoolHandle) -> Answer<&mut Pool> {
        self.check_exists(pool).or(Err(Code::INVALID_VALUE))?;
        Ok(&mut self.objects[pool])
    }

    /// What was allocated from the pool stays valid until it is freed.
    pub fn destroy_pool(&mut self, pool: PoolHandle) -> Answer {
        require(!self.pool(pool)?.is_default, Code::INVALID_VALUE)?;
        self.objects.remove(pool);
        self.pools.remove(&pool);
        self.current_pools.retain(|_, current| *current != pool);
        Ok(())
    }

    pub fn has_pool_access(&mut self, pool: PoolHandle, from: Location) -> Answer<bool> {
        let pool = self.pool(pool)?;
        Ok(match (pool.place, from) {
            (Place::Managed(_), _) => true,
            (_, Location::Device(device)) => pool.devices_with_access.contains(&device),
            (Place::Pinned(home), _) => !matches!(home, Location::Device(_)),
        })
    }

    /// It holds for what has been allocated from the pool already, too.
    pub fn set_pool_access(&mut self, handle: PoolHandle, device: usize, is_granted: bool) -> Answer {
        if let Place::Pinned(Location::Device(home)) = self.pool(handle)?.place {
            let is_possible =
                if home == device { is_granted } else { !is_granted || self.can_access_peer(device, home) };
            require(is_possible, Code::INVALID_DEVICE)?;
        }
        let devices = &mut self.objects[handle].devices_with_access;
        let has_changed = if is_granted { devices.insert(device) } else { devices.remove(&device) };
        if has_changed {
            let devices = devices.clone();
            for allocation in self.objects.allocations().filter(|allocation| allocation.pool == Some(handle)) {
                allocation.devices_with_access.clone_from(&devices);
            }
        }
        Ok(())
    }

    /// Allocates for the work that is queued on a stream from now on. The default is its device's current pool.
    pub fn allocate_on_stream(&mut self, stream: KnownStream, len: usize, pool: Option<PoolHandle>) -> Answer<Address> {
        let is_captured = self.capture_of(stream.handle)?.is_some();
        if !is_captured {
            self.check_potentially_unsafe()?;
            self.check_null_stream_is_usable(stream)?;
        }
        let handle =
            pool.map_or_else(|| self.current_pool(Place::Pinned(Location::Device(stream.owner.device))), Ok)?;
        if is_captured {
            return self.allocate_in_graph(stream, len, handle);
        }
        let pool = self.pool(handle)?;
        require(pool.has_room_for(len as u64), Code::OUT_OF_MEMORY)?;
        let devices_with_access = pool.devices_with_access.clone();
        let (kind, device) = match pool.place {
            Place::Pinned(Location::Device(device)) => (MemoryKind::DevicePool, device),
            Place::Pinned(_) => (MemoryKind::HostPool, stream.owner.device),
            Place::Managed(_) => (MemoryKind::ManagedPool, stream.owner.device),
        };
        let mut allocation = self.find_memory(stream.owner, device, len, kind, Origin::here())?;
        (allocation.pool, allocation.devices_with_access) = (Some(handle), devices_with_access);
        let addresses = allocation.range();
        self.add_allocation(allocation);
        self.submit(stream, Work::Allocate(Arc::new(addresses.clone()))).map(|()| addresses.start)
    }

    pub fn free_on_stream(&mut self, stream: KnownStream, address: Address) -> Answer {
        if self.capture_of(stream.handle)?.is_some() {
            return self.free_in_graph(stream, address);
        }
        let handle = self.find_to_free(address, FREEABLE, Code::INVALID_VALUE)?;
        // Here the stream stands for the context. Pool memory belongs to none, but to the devices that have access.
        let allocation = &self.objects[handle];
        let has_access =
            !allocation.kind.is_on_device() || allocation.devices_with_access.contains(&stream.owner.device);
        let is_legal = allocation.owner == stream.owner || has_access;
        self.check_use(handle, if is_legal { Elsewhere::Legal } else { Elsewhere::Illegal })?;
        self.check_potentially_unsafe()?;
        self.check_null_stream_is_usable(stream)?;
        self.begin_freeing(handle);
        let allocation = &self.objects[handle];
        self.submit(stream, Work::Free(Arc::new(allocation.range()), allocation.kind))
    }
}
