#![deny(unused_must_use)]

fn main() {
    cuscope::Context::primary(0).unwrap().enter().unwrap();
}
