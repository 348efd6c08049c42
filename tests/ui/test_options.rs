#[cuscope::test(gpus = 2)]
fn unknown_option() {}

#[cuscope::test(devices = 0)]
fn no_devices() {}

#[cuscope::test(simulator, gpu)]
fn both_drivers() {}

#[cuscope::test(allow = "race")]
fn kinds_as_text() {}

fn main() {}
