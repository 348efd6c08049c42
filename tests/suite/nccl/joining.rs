//! Making communicators.

use super::*;

#[cuscope::test]
fn bad_groups_are_refused() -> Result<()> {
    stay_on_loopback();
    let (gpu, created, limit) = (Context::primary(0)?, Context::create(0)?, Duration::from_secs(5));
    refused(Communicator::all(&[]), &["at least one"]);
    refused(Communicator::all(&[created]), &["primary"]);
    refused(Communicator::all(&[gpu.clone(), gpu.clone()]), &["ranks 0 and 1 are both on device 0"]);
    refused(Communicator::join(&gpu, Id::new(&gpu)?, 2, 2, limit), &["no rank 2"]);
    refused(Id::from_bytes(&[0; 129]), &["128 bytes, not 129"]);
    refused(Id::from_environment(&gpu), &["NCCL_COMM_ID is not set"]);
    assert_failed(Communicator::join(&gpu, Id::from_bytes(&[0; 128])?, 0, 2, limit));
    assert_eq!(
        Stream::new_in(&gpu)?.capture(|| Communicator::all(std::slice::from_ref(&gpu))).err(),
        Some(Error::Capturing)
    );
    Communicator::all(&[gpu])?.remove(0).close()
}

#[cuscope::test]
fn a_join_ends_at_its_time_limit_and_a_later_one_works() {
    ranks(2, |rank| {
        if rank.number == 0 {
            let alone = Communicator::join(&rank.gpu, Id::new(&rank.gpu)?, 0, 2, Duration::from_millis(300));
            refused(alone, &["rank 0 of 2", "not all ranks have joined within 300ms"]);
            assert_current(None);
        }
        connected(rank).map(drop)
    });
}

#[cuscope::test]
fn ranks_meet_at_the_address_in_the_environment() {
    if std::env::var_os("NCCL_COMM_ID").is_none() {
        let free_address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        // SAFETY: the test has its process to itself, and has started no thread.
        unsafe { std::env::set_var("NCCL_COMM_ID", free_address.to_string()) };
    }
    ranks(2, |rank| {
        let id = Id::from_environment(&rank.gpu)?;
        let (communicator, mut one) =
            (Communicator::join(&rank.gpu, id, rank.number, 2, Duration::from_secs(60))?, rank.buffer(&[1])?);
        communicator.all_reduce(&mut one, Reduce::Sum, &rank.stream)?;
        one.to_vec().map(|sum| assert_eq!(sum, [2]))
    });
}

#[cuscope::test(devices = 40)]
fn forty_ranks_have_a_thread_each() -> Result<()> {
    let communicators = Communicator::all(&(0..40).map(Context::primary).collect::<Result<Vec<_>>>()?)?;
    let add = |communicator: Communicator| {
        let mut own = DeviceBuffer::from_slice_in(&[communicator.rank() as u32], communicator.context())?;
        communicator.all_reduce(&mut own, Reduce::Sum, &communicator.context().default_stream()?)?;
        own.to_vec()
    };
    let threads: Vec<_> =
        communicators.into_iter().map(|communicator| std::thread::spawn(move || add(communicator))).collect();
    threads.into_iter().try_for_each(|thread| thread.join().unwrap().map(|sum| assert_eq!(sum, [780])))
}

#[cuscope::test(simulator)]
fn a_setting_that_would_let_nccl_hang_is_refused() -> Result<()> {
    // SAFETY: the test has a process of its own, in which no other thread reads the environment yet.
    unsafe { std::env::set_var("NCCL_COMM_BLOCKING", "1") };
    refused(Communicator::all(&[Context::primary(0)?]), &["NCCL_COMM_BLOCKING", "unset"]);
    Ok(())
}
