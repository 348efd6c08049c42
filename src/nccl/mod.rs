//! Collectives across devices and machines, on NVIDIA's NCCL, which is loaded at run time.
//!
//! ```
//! # cuscope::sim::install()?;
//! use cuscope::nccl::{Communicator, Group, Reduce};
//! use cuscope::{Context, DeviceBuffer};
//!
//! let gpus = [Context::primary(0)?, Context::primary(1)?];
//! let ranks = Communicator::all(&gpus)?;
//! let streams = [gpus[0].default_stream()?, gpus[1].default_stream()?];
//! let mut a = DeviceBuffer::from_slice_in(&[1.0f32, 2.0], &gpus[0])?;
//! let mut b = DeviceBuffer::from_slice_in(&[10.0f32, 20.0], &gpus[1])?;
//!
//! // One thread drives both ranks, so their calls go in a group.
//! let mut group = Group::new();
//! group.all_reduce(&ranks[0], &mut a, Reduce::Sum, &streams[0])?;
//! group.all_reduce(&ranks[1], &mut b, Reduce::Sum, &streams[1])?;
//! group.launch()?;
//! assert_eq!(a.to_vec()?, [11.0, 22.0]);
//! # Ok::<(), cuscope::Error>(())
//! ```
//!
//! A collective is an ordinary use of its buffers, and can be captured in a [`Graph`](crate::Graph). If a peer dies or
//! does not come in time, waits end with [`Error::Communication`](crate::Error::Communication).
//!
//! NCCL's sockets are **not authenticated**. Choose a trusted interface with `NCCL_SOCKET_IFNAME`.

mod calls;
mod communicator;
mod element;
mod exit;
mod failure;
mod group;
mod id;
mod library;
mod rank;
mod watch;

pub use communicator::Communicator;
pub use element::{Element, Reduce};
pub use group::Group;
pub use id::Id;
