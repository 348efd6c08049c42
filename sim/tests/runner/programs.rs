//! Programs that know nothing of the simulator, and load `libcuda` as cudarc does. The other tests run them.

use libloading::Library;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::LazyLock;

// SAFETY: under the runner, the library of this name is the simulator.
static LIBCUDA: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libcuda.so") }.unwrap());

/// Calls a driver function, and gives its result code. Every argument is an integer or a pointer.
macro_rules! cu {
    ($symbol:ident($($argument:expr),*)) => {{
        let arguments = [$($argument as usize),*];
        call(stringify!($symbol), &arguments)
    }};
}

fn call(symbol: &str, arguments: &[usize]) -> i32 {
    type Function = unsafe extern "C" fn(N, N, N, N, N, N, N, N, N, N, N) -> i32;
    type N = usize;
    let at = |index| arguments.get(index).copied().unwrap_or(0);
    // SAFETY: each caller passes what `cuda.h` asks for, and a C function ignores the arguments after those.
    unsafe {
        let function = LIBCUDA.get::<Function>(symbol).unwrap();
        function(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7), at(8), at(9), at(10))
    }
}

/// Calls a function whose first argument is its result.
fn get(symbol: &str, arguments: &[usize]) -> usize {
    let mut out = 0usize;
    assert_eq!(call(symbol, &[&[&raw mut out as usize], arguments].concat()), 0, "{symbol}");
    out
}

fn enter(device: usize) {
    assert_eq!(cu!(cuInit(0)), 0);
    assert_eq!(cu!(cuCtxSetCurrent(get("cuDevicePrimaryCtxRetain", &[device]))), 0);
}

fn launch(ptx: &CStr) {
    launch_and_go_on(ptx);
    call("cuCtxSynchronize", &[]);
}

fn launch_and_go_on(ptx: &CStr) {
    let module = get("cuModuleLoadData", &[ptx.as_ptr() as usize]);
    let function = get("cuModuleGetFunction", &[module, c"kernel".as_ptr() as usize]);
    assert_eq!(cu!(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1)), 0);
}

fn use_stale_events(count: usize) {
    (0..count).for_each(|number| assert_ne!(cu!(cuEventQuery(0x1000 + number)), 0));
}

macro_rules! programs {
    ($($name:ident $body:block)*) => {$(
        #[test]
        #[ignore = "the other tests run it"]
        fn $name() $body
    )*};
}

programs! {
    frees_shared_memory_under_another_context {
        enter(0);
        let (portable, managed) = (get("cuMemHostAlloc", &[8, 1]), get("cuMemAllocManaged", &[8, 1]));
        let (pooled, pool) = (get("cuMemAllocAsync", &[8, 0]), get("cuDeviceGetDefaultMemPool", &[0]));
        let for_device_1 = [1i32, 1, 3];
        assert_eq!([cu!(cuMemPoolSetAccess(pool, for_device_1.as_ptr(), 1)), call("cuCtxSynchronize", &[])], [0; 2]);
        enter(1);
        assert_eq!([cu!(cuMemFreeHost(portable)), cu!(cuMemFree_v2(managed)), cu!(cuMemFreeAsync(pooled, 0))], [0; 3]);
    }

    ends_before_its_kernel_faults {
        enter(0);
        launch_and_go_on(c".version 7.0\n.target sm_70\n.address_size 64\n.entry kernel() { .reg .b64 now; .reg .pred p;
            again: mov.u64 now, %globaltimer; setp.lt.u64 p, now, 100000000; @p bra again; st.global.u64 [8], now; }");
    }

    describes_the_machine {
        enter(0);
        let [major, minor] = [75, 76].map(|attribute| get("cuDeviceGetAttribute", &[attribute, 0]));
        let (devices, bytes) = (get("cuDeviceGetCount", &[]), get("cuDeviceTotalMem_v2", &[0]));
        println!("{devices} devices, {bytes} bytes, sm_{major}{minor}, driver {}", get("cuDriverGetVersion", &[]));
    }
    calls_a_function_of_cuda_12 {
        enter(0);
        println!("code {}", cu!(cuCtxGetId(0, &raw mut *Box::new(0u64))));
    }
    loops_forever {
        enter(0);
        launch(c".version 7.0\n.target sm_50\n.address_size 64\n.entry kernel() {\nagain: bra again;\n}");
    }
    needs_what_is_not_simulated {
        enter(0);
        launch(c".version 8.0\n.target sm_90\n.address_size 64\n.entry kernel() {\nbarrier.cluster.arrive;\nret;\n}");
    }
    uses_a_stale_event {
        enter(0);
        use_stale_events(1);
    }
    uses_5000_stale_events {
        enter(0);
        use_stale_events(5000);
    }
    releases_twice {
        enter(0);
        assert_eq!(cu!(cuDevicePrimaryCtxRelease_v2(0)), 0);
        cu!(cuDevicePrimaryCtxRelease_v2(0));
    }
    destroys_an_event_under_another_context {
        enter(0);
        let event = get("cuEventCreate", &[0]);
        enter(1);
        assert_eq!(cu!(cuEventDestroy_v2(event)), 0);
    }
    is_killed_after_a_mistake {
        enter(0);
        use_stale_events(1);
        // SAFETY: it only ends this process.
        unsafe { libc::raise(libc::SIGKILL) };
    }
    makes_a_mistake_in_a_forked_child {
        get("cuDriverGetVersion", &[]);
        // SAFETY: the only other thread waits for this test, and holds no lock that the child needs.
        unsafe {
            if libc::fork() == 0 {
                enter(0);
                use_stale_events(1);
                libc::_exit(0);
            }
            libc::wait(null_mut());
        }
    }
    forks_after_starting_the_driver {
        enter(0);
        let mut status = 0;
        // SAFETY: as above, and `status` is writable.
        unsafe {
            if libc::fork() == 0 {
                libc::_exit(cu!(cuEventQuery(0x1000)));
            }
            libc::wait(&mut status);
        }
        println!("the child got {}", libc::WEXITSTATUS(status));
    }
}
