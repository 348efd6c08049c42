//! The special registers, such as `%tid.x`.

use super::RESERVED_SHARED;

/// A special register. An axis is 0 for x, 1 for y and 2 for z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    ThreadIndex(usize),
    BlockSize(usize),
    BlockIndex(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The mask of the lanes below, at and above this one, for each of those that is true.
    LaneMask([bool; 3]),
    Multiprocessor,
    Multiprocessors,
    /// The time, shifted right by so many bits.
    Time(u32),
    /// The address of a cooperative launch's workspace, shifted right by so many bits.
    Workspace(u32),
    DynamicShared,
    TotalShared,
    Fixed(u64),
    /// One of those that describe a cluster or a graph.
    Unsupported,
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix('%')?;
        if let Some((vector, element)) = name.split_once('.') {
            let axis = ["x", "y", "z", "w"].iter().position(|&axis| axis == element)?;
            return Some(match vector {
                "tid" | "ntid" | "ctaid" | "nctaid" if axis == 3 => Self::Fixed(0),
                "tid" => Self::ThreadIndex(axis),
                "ntid" => Self::BlockSize(axis),
                "ctaid" => Self::BlockIndex(axis),
                "nctaid" => Self::GridSize(axis),
                "clusterid" | "nclusterid" | "cluster_ctaid" | "cluster_nctaid" => Self::Unsupported,
                _ => return None,
            });
        }
        let is_numbered = |prefix: &str, count: u32| {
            name.strip_prefix(prefix)
                .and_then(|rest| rest.trim_end_matches("_64").parse::<u32>().ok())
                .is_some_and(|n| n < count)
        };
        Some(match name {
            "laneid" => Self::Lane,
            "warpid" => Self::Warp,
            "nwarpid" => Self::Fixed(64),
            "lanemask_lt" => Self::LaneMask([true, false, false]),
            "lanemask_le" => Self::LaneMask([true, true, false]),
            "lanemask_eq" => Self::LaneMask([false, true, false]),
            "lanemask_ge" => Self::LaneMask([false, true, true]),
            "lanemask_gt" => Self::LaneMask([false, false, true]),
            "smid" => Self::Multiprocessor,
            "nsmid" => Self::Multiprocessors,
            "gridid" => Self::Fixed(1),
            "clock" | "clock64" | "globaltimer" | "globaltimer_lo" => Self::Time(0),
            "clock_hi" | "globaltimer_hi" => Self::Time(32),
            // Cooperative groups read these two.
            "envreg1" => Self::Workspace(32),
            "envreg2" => Self::Workspace(0),
            "dynamic_smem_size" => Self::DynamicShared,
            "total_smem_size" | "aggr_smem_size" => Self::TotalShared,
            "reserved_smem_offset_begin" | "reserved_smem_offset_0" | "reserved_smem_offset_1" => {
                Self::Fixed(RESERVED_SHARED.start)
            }
            "reserved_smem_offset_end" => Self::Fixed(RESERVED_SHARED.end),
            "reserved_smem_offset_cap" => Self::Fixed(1024),
            "is_explicit_cluster" | "cluster_ctarank" | "cluster_nctarank" | "current_graph_exec" => Self::Unsupported,
            _ if is_numbered("envreg", 32) || is_numbered("pm", 8) => Self::Fixed(0),
            _ => return None,
        })
    }
}
