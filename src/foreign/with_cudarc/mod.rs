//! Our streams and buffers in cudarc's cuBLAS, cuRAND, launches and copies.
//!
//! The application chooses cudarc's CUDA version, and the libraries that it needs:
//!
//! ```toml
//! cuscope = { path = "../cuscope", features = ["cudarc"] }
//! cudarc = { version = "0.19.10", features = ["cuda-13000"] }
//! ```
//!
//! A [`CudarcStream`] gives cudarc one of our streams. Its [`foreign_work`](CudarcStream::foreign_work) lends buffers:
//!
//! ```no_run
//! use cudarc::curand::CudaRng;
//! use cuscope::with_cudarc::CudarcStream;
//! use cuscope::{Context, ContextBound, DeviceBuffer, Stream};
//! type Failure = Box<dyn std::error::Error>;
//!
//! let stream = Stream::new_in(&Context::primary(0)?)?;
//! let shared = CudarcStream::new(&stream)?;
//! let random = ContextBound::try_new(stream.context(), || Ok::<_, Failure>(CudaRng::new(7, shared.as_cudarc().clone())?))?;
//! let mut noise = DeviceBuffer::<f32>::zeroed_in(1024, &stream)?;
//! shared.foreign_work(|work| Ok::<_, Failure>(random.get()?.fill_with_uniform(&mut work.writes(&mut noise)?)?))?;
//! println!("{:?}", noise.to_vec()?);
//! # Ok::<(), Failure>(())
//! ```
//!
//! cudarc's own objects keep none of cuscope's promises. They switch the thread's context, and their drops can crash
//! after a reset. Hold them in a [`ContextBound`](crate::ContextBound), as above.

mod lent;
mod stream;

pub use lent::{CudarcScope, Lent, LentMut};
pub use stream::CudarcStream;
