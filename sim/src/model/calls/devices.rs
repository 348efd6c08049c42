//! Starting the driver, and what it knows of devices.

use crate::code::{Answer, Code, require};
use crate::model::attributes::{device_attribute, pci_address};
use crate::model::call::Call;
use crate::model::config::uuid_of;
use crate::model::exit::finish_queued_work;
use crate::model::handle::ContextHandle;
use crate::model::pool::Usage;
use crate::model::state::Device;
use crate::process;

impl Call {
    pub fn start(&mut self) -> Answer {
        if !self.devices.is_empty() {
            return Ok(());
        }
        let visible = self.config.visible_devices()?;
        require(!visible.is_empty(), Code::NO_DEVICE)?;
        for physical in visible {
            let primary = ContextHandle(self.objects.new_number());
            self.devices.push(Device {
                physical,
                primary,
                primary_flags: 0,
                retains: 0,
                used_memory: 0,
                graph_usage: Usage::default(),
                given_up: Vec::new(),
                operations_queued: 0,
            });
        }
        process::start();
        if self.config.as_library {
            process::at_exit(finish_queued_work);
        }
        Ok(())
    }

    pub fn device_count(&self) -> usize {
        self.devices.len()
    }

    pub fn device_name(&self, device: usize) -> String {
        format!("cuscope simulated GPU {}", self.devices[device].physical)
    }

    pub fn device_uuid(&self, device: usize) -> [u8; 16] {
        uuid_of(self.devices[device].physical)
    }

    /// `attribute` is a `CUdevice_attribute`.
    pub fn device_attribute(&self, device: usize, attribute: i32) -> Answer<i32> {
        device_attribute(&self.config, self.devices[device].physical, attribute).ok_or(Code::INVALID_VALUE)
    }

    /// The device's PCI domain and bus. Its device and function numbers are 0.
    pub fn pci_address(&self, device: usize) -> (u32, u32) {
        pci_address(self.devices[device].physical)
    }

    pub fn free_memory(&self, device: usize) -> usize {
        self.config.device_memory.saturating_sub(self.devices[device].used_memory)
    }

    pub fn can_access_peer(&self, device: usize, peer: usize) -> bool {
        device != peer && self.config.peer_access
    }
}
