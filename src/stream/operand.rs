//! What an operation reads, writes or needs alive.

use super::Stream;
use crate::context::Context;
use crate::error::Result;
use crate::order::{Access, Claim, Usage, mark};
use crate::util::KeptAlive;

/// A buffer, a module or an event.
pub(crate) trait Resource {
    /// What errors call it.
    fn name(&self) -> &'static str;

    /// A handle by which a graph keeps it alive.
    fn keep(&self) -> Result<KeptAlive>;
}

#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    /// A resource and its context, which must be the stream's. Without one, the operand serves any context, and no graph.
    pub(super) owner: Option<(&'a Context, &'a dyn Resource)>,
    pub(super) memory: Option<Claim<'a>>,
}

impl<'a> Operand<'a> {
    /// A resource whose use is not noted. A module's release waits for all of the context's queued work,
    /// and the driver keeps an event for as long as work needs it.
    #[inline]
    pub fn new(context: &'a Context, resource: &'a dyn Resource) -> Self {
        Self { owner: Some((context, resource)), memory: None }
    }

    /// Pinned memory, or what a replay uses.
    #[inline]
    pub fn without_owner() -> Self {
        Self { owner: None, memory: None }
    }

    /// The same access, by a stream that is not of the resource's context.
    pub fn for_another_context(self) -> Self {
        Self { owner: None, ..self }
    }

    /// Adds an access to memory that the caller has borrowed for it.
    #[inline]
    pub fn borrowed(self, usage: &'a Usage, access: Access) -> Self {
        Self { memory: Some(Claim { usage, access, is_borrowed: true }), ..self }
    }

    /// Adds an access to memory that the caller has no borrow of. Its record is shared.
    #[inline]
    pub fn unborrowed(self, usage: &'a Usage, access: Access) -> Self {
        Self { memory: Some(Claim { usage, access, is_borrowed: false }), ..self }
    }

    #[inline]
    pub fn has_memory(self) -> bool {
        self.memory.is_some()
    }

    #[inline]
    pub(super) fn check_not_spoiled(self) -> Result<()> {
        self.memory.map_or(Ok(()), |claim| claim.usage.check_not_spoiled())
    }

    /// For work that other code may still queue after its call has failed.
    #[cfg(feature = "nccl")]
    pub fn keep(self) -> Option<KeptAlive> {
        self.owner?.1.keep().ok()
    }
}

impl Stream {
    /// Notes that other code has queued its accesses, which were claimed with `Operation::Loan`.
    pub(crate) fn end_loans<'a>(&self, operands: impl Iterator<Item = Operand<'a>> + Clone) -> Result<()> {
        let claims = operands.filter_map(|operand| operand.memory);
        claims.clone().try_for_each(|claim| claim.usage.confirm(self.open(), claim.access))?;
        let memory = claims.map(|claim| claim.usage);
        if memory.clone().any(Usage::expects_a_takeover) {
            self.context().run(|current| {
                mark(current, self.open(), memory);
                Ok(())
            })?;
        }
        Ok(())
    }
}
