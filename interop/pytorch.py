"""cuscope and PyTorch in one process. Usage: python3 pytorch.py PATH/libcuscope_interop.so

It needs a GPU. It passes if it exits with 0 and prints nothing on stderr.
"""

import atexit
import ctypes
import sys

import torch

ours = ctypes.CDLL(sys.argv[1])
ours.add_to_tensor.argtypes = [ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint32, ctypes.c_uint32]
ours.keep_buffer.argtypes = [ctypes.c_void_p]
driver = ctypes.CDLL("libcuda.so.1")


def state():
    context = ctypes.c_void_p()
    assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0
    return context.value, torch.cuda.current_device(), torch.cuda.current_stream()


def call(function, *args):
    before = state()
    assert function(*args) == 0
    assert state() == before


side = torch.cuda.Stream()
for stream in (torch.cuda.default_stream(), side, side):
    with torch.cuda.stream(stream):
        tensor = torch.arange(1 << 24, dtype=torch.int32, device="cuda")
        torch.cuda._sleep(200_000_000)  # our kernel must wait for this and the doubling
        tensor *= 2
        call(ours.add_to_tensor, stream.cuda_stream, tensor.data_ptr(), tensor.numel(), 5)
        tensor *= 3  # and this must wait for our kernel
        assert torch.equal(tensor.cpu(), (torch.arange(1 << 24, dtype=torch.int32) * 2 + 5) * 3)
print("a kernel ran on a tensor, in order with PyTorch's work, on the null stream and on another")

counter = torch.zeros(4, device="cuda")
graph = torch.cuda.CUDAGraph()
call(ours.keep_buffer, side.cuda_stream)
call(ours.keep_buffer, None)
with torch.cuda.graph(graph, stream=side):
    counter += 1
    call(ours.drop_buffer)  # allocated on the null stream
    call(ours.drop_buffer)  # allocated on the stream that is capturing, so it has to wait
    assert ours.releases_are_waiting(20) == 1
    counter += 1
assert ours.releases_are_waiting(10_000) == 0
for _ in range(3):
    graph.replay()
assert counter.tolist() == [6] * 4
print("two buffers were dropped inside torch.cuda.graph, and the graph replays")


class DropsLast:
    """Drops a buffer while the interpreter takes its modules apart."""

    def __del__(self, drop=ours.drop_buffer, out=sys.stdout):
        assert drop() == 0
        out.write("a buffer was dropped during the interpreter's teardown\n")


call(ours.keep_buffer, side.cuda_stream)
call(ours.keep_buffer, None)
atexit.register(lambda: (call(ours.drop_buffer), print("a buffer was dropped in an atexit handler")))
last = DropsLast()
