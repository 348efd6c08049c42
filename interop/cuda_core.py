"""NVIDIA's cuda.core, used as any program would use it. It knows nothing of cuscope.

Usage: python3 cuda_core.py [-v]. It needs a CUDA driver, real or simulated. `scripts/check-suites cuda-core` installs
the packages and runs it on the simulator. With one device, the tests that need two are skipped.

`Device.pci_bus_id` is left out: it calls NVIDIA's runtime library, which does not start on the simulator.
"""

import ctypes
import unittest
from collections.abc import Sequence

import numpy
from cuda.core import (
    PER_THREAD_DEFAULT_STREAM,
    Buffer,
    CUDAError,
    Device,
    DeviceMemoryResource,
    DeviceMemoryResourceOptions,
    EventOptions,
    GraphMemoryResource,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    ManagedMemoryResource,
    ObjectCode,
    Stream,
    StreamOptions,
    launch,
)
from cuda.core.graph import GraphBuilder

LENGTH = 256
SIZE = LENGTH * ctypes.sizeof(ctypes.c_uint32)
NUMBERS = list(range(LENGTH))

# add(values, amount): each thread adds `amount` to one element.
PTX = b"""
.version 7.0
.target sm_70
.address_size 64

.visible .entry add(.param .u64 values, .param .u32 amount)
{
    .reg .b32 %block, %width, %thread, %index, %value, %amount;
    .reg .b64 %address;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %index, %block, %width, %thread;
    ld.param.u64 %address, [values];
    ld.param.u32 %amount, [amount];
    cvta.to.global.u64 %address, %address;
    mad.wide.u32 %address, %index, 4, %address;
    ld.global.u32 %value, [%address];
    add.u32 %value, %value, %amount;
    st.global.u32 [%address], %value;
    ret;
}
"""


def elements(pinned: Buffer) -> "ctypes.Array[ctypes.c_uint32]":
    return (ctypes.c_uint32 * LENGTH).from_address(int(pinned.handle))


def upload(values: Sequence[int], buffer: Buffer, stream: Stream) -> None:
    pinned = LegacyPinnedMemoryResource().allocate(SIZE)
    elements(pinned)[:] = values
    buffer.copy_from(pinned, stream=stream)
    stream.sync()
    pinned.close()


def download(buffer: Buffer, stream: Stream) -> list[int]:
    pinned = LegacyPinnedMemoryResource().allocate(SIZE)
    buffer.copy_to(pinned, stream=stream)
    stream.sync()
    values = list(elements(pinned))
    pinned.close()
    return values


def plus(amount: int) -> list[int]:
    return [number + amount for number in NUMBERS]


class OnDeviceZero(unittest.TestCase):
    """Gives each test a stream, and a buffer that holds NUMBERS."""

    def setUp(self) -> None:
        self.device = Device(0)
        self.device.set_current()
        self.stream = self.new_stream()
        self.buffer = self.device.allocate(SIZE, stream=self.stream)
        self.addCleanup(self.buffer.close, self.stream)
        upload(NUMBERS, self.buffer, self.stream)

    def new_stream(self, options: StreamOptions | None = None) -> Stream:
        stream = self.device.create_stream(options=options)
        self.addCleanup(stream.close)
        return stream

    def second_device(self) -> Device:
        if len(Device.get_all_devices()) < 2:
            self.skipTest("it needs two devices")
        return Device(1)


class WithKernel(OnDeviceZero):
    def setUp(self) -> None:
        super().setUp()
        self.kernel = ObjectCode.from_ptx(PTX).get_kernel("add")
        # The kernel must outlive the work that uses it.
        self.addCleanup(self.device.sync)

    def add(self, stream: Stream | GraphBuilder, buffer: Buffer, amount: int) -> None:
        launch(stream, LaunchConfig(grid=LENGTH // 64, block=64), self.kernel, buffer, numpy.uint32(amount))


class Devices(OnDeviceZero):
    def test_a_device_describes_itself(self) -> None:
        properties = self.device.properties
        self.assertTrue(self.device.name)
        self.assertGreaterEqual(self.device.compute_capability, (7, 0))
        self.assertEqual((properties.warp_size, properties.max_threads_per_block), (32, 1024))
        self.assertGreater(properties.l2_cache_size, 0)

    def test_two_devices_are_told_apart(self) -> None:
        other = self.second_device()
        self.assertNotEqual(other.uuid, self.device.uuid)
        self.assertNotEqual(other.properties.pci_bus_id, self.device.properties.pci_bus_id)
        other.set_current()
        self.addCleanup(self.device.set_current)
        self.assertEqual((Device().device_id, self.stream.device.device_id), (1, 0))


class StreamsAndEvents(OnDeviceZero):
    def test_a_stream_keeps_its_options(self) -> None:
        urgent = self.new_stream(StreamOptions(nonblocking=False, priority=-1))
        # A stream that is made from a handle has to ask the driver.
        asked = Stream.from_handle(int(urgent.handle))
        self.assertEqual((asked.is_nonblocking, asked.priority, asked.device.device_id), (False, -1, 0))

    def test_a_stream_waits_for_an_event_of_another(self) -> None:
        other = self.new_stream()
        self.buffer.fill(1, stream=self.stream)
        other.wait(self.stream.record())
        self.assertEqual(download(self.buffer, other), [0x01010101] * LENGTH)

    def test_the_per_thread_default_stream_runs_work(self) -> None:
        self.buffer.fill(2, stream=PER_THREAD_DEFAULT_STREAM)
        self.assertEqual(download(self.buffer, PER_THREAD_DEFAULT_STREAM), [0x02020202] * LENGTH)

    def test_events_measure_time_if_asked_to(self) -> None:
        timed = EventOptions(timing_enabled=True)
        start = self.stream.record(options=timed)
        self.buffer.fill(0, stream=self.stream)
        end, untimed = self.stream.record(options=timed), self.stream.record()
        untimed.sync()
        self.assertTrue(start.is_done and end.is_done)
        self.assertGreater(end - start, 0)
        with self.assertRaisesRegex(RuntimeError, "timing"):
            _ = untimed - start


class Memory(OnDeviceZero):
    def test_a_copy_has_its_own_memory(self) -> None:
        copy = self.buffer.copy_to(stream=self.stream)
        self.buffer.fill(numpy.uint32(7), stream=self.stream)
        self.assertEqual(download(copy, self.stream), NUMBERS)
        self.assertEqual(download(self.buffer, self.stream), [7] * LENGTH)
        copy.close(self.stream)

    def test_the_driver_knows_where_an_address_is(self) -> None:
        pinned = LegacyPinnedMemoryResource().allocate(SIZE)
        self.addCleanup(pinned.close)
        on_device, on_host = (Buffer.from_handle(int(buffer.handle), SIZE) for buffer in (self.buffer, pinned))
        self.assertEqual((on_device.is_device_accessible, on_device.is_host_accessible), (True, False))
        self.assertEqual((on_host.is_device_accessible, on_host.is_host_accessible), (True, True))
        self.assertEqual(on_device.device_id, 0)

    def test_a_pool_counts_what_is_in_use(self) -> None:
        pool = DeviceMemoryResource(self.device, DeviceMemoryResourceOptions())
        self.addCleanup(pool.close)
        buffer = pool.allocate(SIZE, stream=self.stream)
        self.stream.sync()
        self.assertEqual(pool.attributes.used_mem_current, SIZE)
        buffer.close(self.stream)
        self.stream.sync()
        self.assertEqual((pool.attributes.used_mem_current, pool.attributes.used_mem_high), (0, SIZE))

    def test_a_copy_reaches_another_device(self) -> None:
        other = self.second_device()
        other.set_current()
        self.addCleanup(self.device.set_current)
        stream = other.create_stream()
        self.addCleanup(stream.close)
        copy = other.allocate(SIZE, stream=stream)
        self.addCleanup(copy.close, stream)
        copy.copy_from(self.buffer, stream=stream)
        self.assertEqual(download(copy, stream), NUMBERS)
        self.assertEqual(Buffer.from_handle(int(copy.handle), SIZE).device_id, 1)


class Launches(WithKernel):
    def test_a_kernel_runs_from_ptx(self) -> None:
        self.add(self.stream, self.buffer, 5)
        self.assertEqual(download(self.buffer, self.stream), plus(5))

    def test_a_kernel_shares_managed_memory_with_the_host(self) -> None:
        shared = ManagedMemoryResource().allocate(SIZE, stream=self.stream)
        self.addCleanup(shared.close, self.stream)
        self.stream.sync()
        elements(shared)[:] = NUMBERS
        self.add(self.stream, shared, 2)
        self.stream.sync()
        self.assertEqual(list(elements(shared)), plus(2))

    def test_a_kernel_describes_itself(self) -> None:
        self.assertEqual([(info.offset, info.size) for info in self.kernel.arguments_info], [(0, 8), (8, 4)])
        self.assertEqual(self.kernel.attributes.max_threads_per_block, 1024)
        resident = self.device.properties.max_threads_per_multiprocessor
        self.assertEqual(self.kernel.occupancy.max_active_blocks_per_multiprocessor(256, 0), resident // 256)

    def test_an_unknown_kernel_is_refused(self) -> None:
        with self.assertRaisesRegex(CUDAError, "CUDA_ERROR_NOT_FOUND"):
            ObjectCode.from_ptx(PTX).get_kernel("subtract")


class Graphs(WithKernel):
    def begin_capture(self) -> GraphBuilder:
        builder = self.device.create_graph_builder()
        self.addCleanup(builder.close)
        return builder.begin_building()

    def capture_add(self, amount: int) -> GraphBuilder:
        builder = self.begin_capture()
        self.add(builder, self.buffer, amount)
        return builder.end_building()

    def test_a_graph_runs_once_for_each_launch(self) -> None:
        graph = self.capture_add(3).complete()
        graph.upload(self.stream)
        self.assertEqual(download(self.buffer, self.stream), NUMBERS)
        graph.launch(self.stream)
        graph.launch(self.stream)
        self.assertEqual(download(self.buffer, self.stream), plus(6))

    def test_an_update_changes_the_next_launch(self) -> None:
        graph = self.capture_add(1).complete()
        graph.launch(self.stream)
        graph.update(self.capture_add(10))
        graph.launch(self.stream)
        self.assertEqual(download(self.buffer, self.stream), plus(11))

    def test_a_graph_splits_and_joins(self) -> None:
        trunk, branch = self.begin_capture().split(2)
        self.add(branch, self.buffer, 1)
        builder = GraphBuilder.join(trunk, branch)
        self.add(builder, self.buffer, 2)
        builder.end_building().complete().launch(self.stream)
        self.assertEqual(download(self.buffer, self.stream), plus(3))

    def test_a_graph_allocates_and_frees(self) -> None:
        builder = self.begin_capture()
        scratch = GraphMemoryResource(self.device).allocate(SIZE, stream=builder)
        scratch.copy_from(self.buffer, stream=builder)
        self.add(builder, scratch, 4)
        self.buffer.copy_from(scratch, stream=builder)
        scratch.close(builder)
        graph = builder.end_building().complete()
        graph.launch(self.stream)
        graph.launch(self.stream)
        self.assertEqual(download(self.buffer, self.stream), plus(8))


if __name__ == "__main__":
    unittest.main()
