use cuscope::{DeviceBuffer, DeviceViewMut, KernelArg, PinnedBuffer, Stream, args};

fn copy_into_a_borrowed_slice(device: DeviceBuffer<u8>, mut host: PinnedBuffer<u8>, stream: Stream) -> u8 {
    let values = host.as_slice().unwrap();
    device.copy_to_pinned(&mut host, &stream).unwrap();
    values[0]
}

fn write_through_a_shared_borrow(view: &DeviceViewMut<'_, u8>, launch: fn(&[&dyn KernelArg])) {
    launch(args![*view]);
}

fn main() {
    let _ = (copy_into_a_borrowed_slice, write_through_a_shared_borrow);
}
