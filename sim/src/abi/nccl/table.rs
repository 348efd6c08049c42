//! Every function of `nccl.h` 2.28. The simulator's entry points and the shared library's exports are made from this table.

/// Calls `$consumer!` with the table: the functions that give text, those that are simulated, and the others.
#[doc(hidden)]
#[macro_export]
macro_rules! with_nccl_entry_points {
    ($consumer:ident) => {
        $consumer! {
            texts {
                ncclGetErrorString = error_text;
                ncclGetLastError = last_error;
            }
            simulated {
                ncclGetVersion(out: Ptr<i32>) = version;
                ncclGetUniqueId(out: Ptr<UniqueId>) = new_id;
                ncclCommInitRank(out: Ptr<Comm>, size: i32, id: UniqueId, rank: i32) = init;
                ncclCommInitRankConfig(out: Ptr<Comm>, size: i32, id: UniqueId, rank: i32, config: Ptr<Config>) = init_with_config;
                ncclCommInitAll(out: Ptr<Comm>, count: i32, devices: Ptr<i32>) = init_all;
                ncclCommFinalize(comm: Comm) = finalize;
                ncclCommDestroy(comm: Comm) = destroy;
                ncclCommAbort(comm: Comm) = abort;
                ncclCommGetAsyncError(comm: Comm, out: Ptr<i32>) = state;
                ncclCommCount(comm: Comm, out: Ptr<i32>) = size;
                ncclCommCuDevice(comm: Comm, out: Ptr<i32>) = device;
                ncclCommUserRank(comm: Comm, out: Ptr<i32>) = rank;

                ncclGroupStart() = start_group;
                ncclGroupEnd() = end_group;
                ncclAllReduce(from: Address, to: Address, count: usize, element: i32, how: i32, comm: Comm, stream: StreamHandle) = all_reduce;
                ncclBroadcast(from: Address, to: Address, count: usize, element: i32, root: i32, comm: Comm, stream: StreamHandle) = broadcast;
                ncclBcast(buffer: Address, count: usize, element: i32, root: i32, comm: Comm, stream: StreamHandle) = broadcast_in_place;
                ncclReduce(from: Address, to: Address, count: usize, element: i32, how: i32, root: i32, comm: Comm, stream: StreamHandle) = reduce;
                ncclAllGather(from: Address, to: Address, count: usize, element: i32, comm: Comm, stream: StreamHandle) = all_gather;
                ncclReduceScatter(from: Address, to: Address, count: usize, element: i32, how: i32, comm: Comm, stream: StreamHandle) = reduce_scatter;
                ncclSend(from: Address, count: usize, element: i32, peer: i32, comm: Comm, stream: StreamHandle) = send;
                ncclRecv(to: Address, count: usize, element: i32, peer: i32, comm: Comm, stream: StreamHandle) = receive;
            }
            stubs {
                ncclAlltoAll ncclGather ncclScatter ncclMemAlloc ncclMemFree ncclRedOpCreatePreMulSum ncclRedOpDestroy
                ncclCommInitRankScalable ncclCommSplit ncclCommShrink ncclCommRevoke ncclCommRegister ncclCommDeregister
                ncclCommWindowRegister ncclCommWindowDeregister ncclGroupSimulateEnd ncclResetDebugInit
            }
        }
    };
}
