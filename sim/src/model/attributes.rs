//! The attributes of a device: a real card's recorded answers, and those that follow from the configuration.

use super::config::Config;
use super::hardware::Multiprocessor;
use std::collections::HashMap;
use std::sync::LazyLock;

/// The name and the value of each attribute, by its number.
static RECORDED: LazyLock<HashMap<i32, (&str, i32)>> = LazyLock::new(|| {
    let number = |word: &str| word.parse().expect("attributes.txt has a number there");
    let lines = include_str!("attributes.txt").lines().filter(|line| !line.starts_with('#'));
    let parse = |line: &'static str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let value = if words.get(3) == Some(&"absent") { 0 } else { number(words[2]) };
        (number(words[0]), (words[1], value))
    };
    lines.map(parse).collect()
});

/// `physical` is the device's number among all that are installed.
pub(super) fn device_attribute(config: &Config, physical: usize, attribute: i32) -> Option<i32> {
    let &(name, recorded) = RECORDED.get(&attribute)?;
    let capability = config.compute_capability;
    let multiprocessor = Multiprocessor::of(capability);
    let (domain, bus) = pci_address(physical);
    let value = match name {
        "COMPUTE_CAPABILITY_MAJOR" => capability / 10,
        "COMPUTE_CAPABILITY_MINOR" => capability % 10,
        "MAX_THREADS_PER_MULTIPROCESSOR" => multiprocessor.threads,
        "MAX_BLOCKS_PER_MULTIPROCESSOR" => multiprocessor.blocks,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR" => multiprocessor.shared_bytes,
        "RESERVED_SHARED_MEMORY_PER_BLOCK" => multiprocessor.reserved_bytes,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN" => multiprocessor.max_shared_bytes_of_a_block(),
        "MEMORY_POOLS_SUPPORTED" => config.memory_pools.into(),
        "HOST_NUMA_MEMORY_POOLS_SUPPORTED" | "HOST_MEMORY_POOLS_SUPPORTED" => config.has_host_pools().into(),
        "PCI_DOMAIN_ID" => domain,
        "PCI_BUS_ID" => bus,
        "MULTI_GPU_BOARD_GROUP_ID" => physical as u32,
        "PCI_DEVICE_ID" | "HOST_NUMA_ID" => 0,
        _ => return Some(recorded),
    };
    Some(value as i32)
}

/// A device's PCI domain and bus. Each has a bus to itself.
pub(super) fn pci_address(physical: usize) -> (u32, u32) {
    let number = physical as u32 + 1;
    (number / 256, number % 256)
}
