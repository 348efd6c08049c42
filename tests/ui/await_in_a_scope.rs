use cuscope::{Context, with_context};

async fn one() -> u32 {
    1
}

async fn awaits(gpu: Context) {
    let _ = with_context!(gpu, { one().await });
    let _ = with_context!(gpu, {
        let later = async || one().await;
        assert_eq!(later().await, 1);
    });
}

fn main() {
    let _ = awaits;
}
