//! Launches.

use crate::check::{self, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::handle::{FunctionHandle, KnownStream, StreamHandle};
use crate::model::hardware::LaunchShape;
use crate::model::kernel::{Behaviour, Entry, Launch, Program};
use crate::model::work::Work;
use cuscope_ptx::View;
use std::sync::Arc;

impl Call {
    /// Resolves a launch's stream and its function, once no other thread is in a call that holds up launches there.
    pub fn begin_launch(
        &mut self,
        stream: StreamHandle,
        function: FunctionHandle,
    ) -> Answer<(KnownStream, FunctionHandle)> {
        let context = self.find_stream(stream)?.owner.handle;
        self.wait_until(|model| model.objects.get(context).is_none_or(|context| context.launch_blockers == 0));
        let stream = self.stream(stream)?;
        Ok((stream, self.function_in(function, Ok(stream.owner))?))
    }

    /// It gives the shape that the kernel really runs with.
    pub fn check_launch(
        &self,
        function: FunctionHandle,
        stream: KnownStream,
        mut shape: LaunchShape,
    ) -> Answer<LaunchShape> {
        require(self.objects[function].owner == stream.owner, Code::INVALID_HANDLE)?;
        let profile = self.profile(function);
        if let Some(required) = profile.entry.kernel().required_block() {
            // The driver takes a block of one thread to mean the one that is required.
            require(shape.block == required || shape.block == [1; 3], Code::INVALID_VALUE)?;
            shape.block = required;
        }
        shape.check_fits_the_device()?;
        let resident = self.resident_blocks(function, shape, stream);
        require(resident > 0 && shape.threads() <= profile.max_threads(), Code::INVALID_VALUE)?;
        let blocks: u64 = shape.grid.map(u64::from).iter().product();
        require(!shape.is_cooperative || blocks <= resident, Code::COOPERATIVE_LAUNCH_TOO_LARGE).map(|()| shape)
    }

    /// How many blocks the multiprocessors that a stream can use hold at once.
    fn resident_blocks(&self, function: FunctionHandle, shape: LaunchShape, stream: KnownStream) -> u64 {
        let on_each = self.profile(function).resident_blocks(shape.threads(), shape.shared_bytes.into());
        u64::from(on_each) * self.multiprocessors(stream.green).len() as u64
    }

    /// A launch that is refused ruins the capture that its stream takes part in.
    pub fn abandon_launch(&mut self, stream: KnownStream) {
        let _ = self.check_not_capturing(stream.handle);
    }

    /// For a launch that `check_launch` has passed. `parameters` has the bytes of all arguments, each in its place.
    pub fn launch(
        &mut self,
        function: FunctionHandle,
        stream: KnownStream,
        shape: LaunchShape,
        mut parameters: Vec<u8>,
    ) -> Answer {
        let (module, entry) = (self.objects[function].module, self.objects[function].entry.clone());
        let name: Arc<str> = format!("kernel `{}`", entry.kernel().name()).into();
        let (given, needed) = (parameters.len(), entry.kernel().parameter_bytes());
        if given < needed {
            self.violation(
                ViolationKind::Argument,
                format_args!("{name} takes {needed} bytes of arguments, and got {given}"),
            );
            parameters.resize(needed, 0);
        }
        let behaviour = match (self.kernels.get(entry.kernel().name()), entry.kernel().unsupported()) {
            (Some(body), _) => Behaviour::Closure(body.clone()),
            (None, Some(unsupported)) => {
                self.violation(
                    ViolationKind::NotSimulated,
                    format_args!("{name} has {unsupported}, which is not simulated"),
                );
                return Err(Code::NOT_SUPPORTED);
            }
            (None, None) => Behaviour::Ptx(Program {
                entry: entry.clone(),
                data_address: self.objects[module].data_address.unwrap_or(0),
                multiprocessors: self.multiprocessors(stream.green),
                resident_blocks: self.resident_blocks(function, shape, stream),
                instruction_limit: self.config.instruction_limit,
            }),
        };
        let (layout, views) = (entry.kernel().parameters().to_vec(), self.views(&entry, &parameters));
        self.submit(
            stream,
            Work::Kernel(Arc::new(Launch { name, module, behaviour, shape, parameters, layout, views })),
        )
    }

    /// The views that the caller has announced. A plain pointer among the other arguments, into an allocation that has
    /// a view, allows all of that allocation.
    fn views(&self, entry: &Entry, parameters: &[u8]) -> Vec<View> {
        let announced = check::next_views();
        let mut views = announced.clone();
        let is_announced = |argument: usize| announced.iter().any(|view| view.argument == argument);
        for (argument, at) in entry.kernel().parameters().iter().enumerate().filter(|(index, _)| !is_announced(*index))
        {
            for word in parameters[at.offset..][..at.size].chunks_exact(8).map(bytemuck::pod_read_unaligned) {
                let range = self.allocation_holding(word, 0).map(|allocation| allocation.range());
                let range = range.filter(|range| announced.iter().any(|view| range.contains(&view.range.start)));
                views.extend(range.map(|range| View { argument, range, is_writable: true }));
            }
        }
        views
    }
}
