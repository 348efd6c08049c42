//! The service. `POST /` takes a vector of `f32` and answers with the weights times that vector.

use crate::common::MatVec;
use crate::{INPUTS, OUTPUTS};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use cuscope::{BufferPool, Context, DeviceBuffer, PinnedBuffer, Result, Stream};
use std::sync::Arc;
use tokio::sync::{Mutex, MutexGuard};

const LANES: usize = 16;

/// What is too slow to make for each request.
struct Lane {
    stream: Stream,
    pool: Option<BufferPool>,
    request: PinnedBuffer<f32>,
    answer: PinnedBuffer<f32>,
}

struct Model {
    kernel: MatVec,
    weights: DeviceBuffer<f32>,
    lanes: Vec<Mutex<Lane>>,
}

impl Lane {
    fn buffer(&self, len: usize) -> Result<DeviceBuffer<f32>> {
        match &self.pool {
            Some(pool) => DeviceBuffer::zeroed_in(len, pool),
            None => DeviceBuffer::zeroed_in(len, &self.stream),
        }
    }
}

impl Model {
    async fn lane(&self) -> MutexGuard<'_, Lane> {
        self.lanes[fastrand::usize(..LANES)].lock().await
    }

    /// If the client leaves, this is dropped at an `.await`, with its work in flight. That is safe.
    async fn infer(&self, body: &[u8]) -> Result<Vec<u8>> {
        let lane = &mut *self.lane().await;
        if !lane.stream.is_done()? {
            // A cancelled request's copy is still running, and `as_mut_slice` would block for it.
            lane.stream.done().await?;
        }
        bytemuck::cast_slice_mut(lane.request.as_mut_slice()?).copy_from_slice(body);
        let (mut input, mut output) = (lane.buffer(INPUTS)?, lane.buffer(OUTPUTS)?);
        input.copy_from_pinned(&lane.request, &lane.stream)?;
        self.kernel.queue(&lane.stream, &self.weights, input.view(), &mut output)?;
        output.copy_to_pinned(&mut lane.answer, &lane.stream)?;
        drop((input, output));
        lane.stream.done().await?;
        Ok(bytemuck::cast_slice(lane.answer.as_slice()?).to_vec())
    }
}

async fn handle(State(model): State<Arc<Model>>, body: Bytes) -> std::result::Result<Vec<u8>, (StatusCode, String)> {
    if body.len() != 4 * INPUTS {
        return Err((StatusCode::BAD_REQUEST, format!("send {INPUTS} values of four bytes")));
    }
    model.infer(&body).await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

pub fn router(gpu: &Context, weights: &[f32], with_pool: bool) -> Result<axum::Router> {
    let _scope = gpu.enter()?;
    let lane = |_| {
        let stream = Stream::new()?;
        let pool = with_pool.then(|| BufferPool::new(&stream, 1 << 20));
        Ok(Mutex::new(Lane {
            stream,
            pool,
            request: PinnedBuffer::zeroed(INPUTS)?,
            answer: PinnedBuffer::zeroed(OUTPUTS)?,
        }))
    };
    let lanes = (0..LANES).map(lane).collect::<Result<_>>()?;
    let model = Model { kernel: MatVec::load(gpu)?, weights: DeviceBuffer::from_slice(weights)?, lanes };
    Ok(axum::Router::new().route("/", axum::routing::post(handle)).with_state(Arc::new(model)))
}
