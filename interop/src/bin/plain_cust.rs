//! A cust program that knows nothing of cuscope, to run on the simulator's `libcuda`.

use cust::event::{Event, EventFlags};
use cust::memory::{AsyncCopyDestination, LockedBuffer};
use cust::prelude::*;

fn main() -> cust::error::CudaResult<()> {
    let _context = cust::quick_init()?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let (start, end) = (Event::new(EventFlags::DEFAULT)?, Event::new(EventFlags::DEFAULT)?);
    let (source, mut target) = (DeviceBuffer::from_slice(&[1u32, 2, 3])?, DeviceBuffer::from_slice(&[0; 3])?);
    let mut host = LockedBuffer::new(&0, 3)?;
    start.record(&stream)?;
    // SAFETY: nothing touches the three buffers until the event has been waited for.
    unsafe {
        target.async_copy_from(&*source, &stream)?;
        target.async_copy_to(&mut host, &stream)?;
    }
    end.record(&stream)?;
    end.synchronize()?;
    assert!(*host == [1, 2, 3] && end.elapsed_time_f32(&start)? >= 0.0);
    println!("cust ran on {}", Device::get_device(0)?.name()?);
    Ok(())
}
