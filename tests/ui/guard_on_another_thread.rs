fn goes_to_another_thread(_: impl Send) {}

fn main() {
    let guard = cuscope::Context::primary(0).unwrap().enter().unwrap();
    goes_to_another_thread(guard);
}
