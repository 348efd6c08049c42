#[cuscope::test(gpus = 2)]
fn unknown_option() {}

#[cuscope::test(devices = 0)]
fn no_devices() {}

fn main() {}
