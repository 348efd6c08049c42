//! The clients: 64 at once. One request in ten hangs up without reading its answer.

use crate::common::{numbers, on_cpu};
use crate::{INPUTS, OUTPUTS, Outcome};
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

const CLIENTS: usize = 64;

pub async fn run(address: SocketAddr, weights: &[f32], requests: usize) -> Outcome {
    let case = |seed| (numbers(INPUTS, seed), on_cpu(weights, &numbers(INPUTS, seed)));
    let cases: Arc<[_]> = (1..=251).map(case).collect();
    let clients =
        (0..CLIENTS).map(|first| tokio::spawn(client(address, cases.clone(), (first..requests).step_by(CLIENTS))));
    for client in clients.collect::<Vec<_>>() {
        client.await??;
    }
    Ok(())
}

async fn client(
    address: SocketAddr,
    cases: Arc<[(Vec<f32>, Vec<f32>)]>,
    requests: impl Iterator<Item = usize>,
) -> Outcome {
    let mut connection = BufReader::new(TcpStream::connect(address).await?);
    for request in requests {
        let (input, expected) = &cases[request % cases.len()];
        let head = format!("POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", 4 * INPUTS);
        connection.write_all(&[head.as_bytes(), bytemuck::cast_slice(input)].concat()).await?;
        if request % 10 == 3 {
            connection = BufReader::new(TcpStream::connect(address).await?);
            continue;
        }
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && connection.read_line(&mut head).await? > 0 {}
        if !head.starts_with("HTTP/1.1 200") {
            return Err(format!("request {request} failed: {head}").into());
        }
        let mut answer = [0f32; OUTPUTS];
        connection.read_exact(bytemuck::cast_slice_mut(&mut answer)).await?;
        if answer != **expected {
            return Err(format!("request {request} got a wrong answer").into());
        }
    }
    Ok(())
}
