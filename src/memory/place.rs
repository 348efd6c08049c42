//! Where memory is allocated.

use super::BufferPool;
use crate::context::Context;
use crate::error::Result;
use crate::stream::Stream;
use sealed::{Kind, Sealed};
use std::sync::Arc;

/// Where to allocate: a [`Context`] (on its default stream), a [`Stream`] or a [`BufferPool`].
///
/// The constructors that end in `_in` take one. Use them in thread pools, where a waiting worker may
/// run other jobs inside the scope that it has open.
pub trait Place: Sealed {}

impl<P: Sealed> Place for P {}

pub(super) mod sealed {
    use super::{BufferPool, Context, Stream};

    #[derive(Clone, Copy, Debug)]
    pub enum Kind<'a> {
        Context(&'a Context),
        Stream(&'a Stream),
        Pool(&'a BufferPool),
    }

    pub trait Sealed {
        fn kind(&self) -> Kind<'_>;
    }
}

impl<'a> Kind<'a> {
    #[inline]
    pub(super) fn stream(self) -> Result<Stream> {
        match self {
            Self::Context(context) => context.default_stream(),
            Self::Stream(stream) => Ok(stream.clone()),
            Self::Pool(pool) => Ok(pool.stream().clone()),
        }
    }

    #[inline]
    pub(super) fn context(self) -> &'a Context {
        match self {
            Self::Context(context) => context,
            Self::Stream(stream) => stream.context(),
            Self::Pool(pool) => pool.stream().context(),
        }
    }
}

impl Sealed for Context {
    fn kind(&self) -> Kind<'_> {
        Kind::Context(self)
    }
}

impl Sealed for Stream {
    fn kind(&self) -> Kind<'_> {
        Kind::Stream(self)
    }
}

impl Sealed for BufferPool {
    fn kind(&self) -> Kind<'_> {
        Kind::Pool(self)
    }
}

impl<P: Sealed> Sealed for &P {
    fn kind(&self) -> Kind<'_> {
        P::kind(self)
    }
}

impl<P: Sealed> Sealed for Arc<P> {
    fn kind(&self) -> Kind<'_> {
        P::kind(self)
    }
}
