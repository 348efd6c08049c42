//! Where memory is allocated.

use super::BufferPool;
use super::free_list::Shard;
use crate::context::Context;
use crate::error::Result;
use crate::stream::{GreenContext, Partition, Stream};
use sealed::{Kind, PlaceKind};
use std::sync::Arc;

/// Where to allocate: a [`Context`] (on its default stream), a [`Stream`], a [`BufferPool`] or a [`Partition`]
/// (on its own stream).
///
/// The constructors that end in `_in` take one. Use them in thread pools, where a waiting worker may
/// run other jobs inside the scope that it has open.
pub trait Place: PlaceKind {}

impl<P: PlaceKind> Place for P {}

pub(super) mod sealed {
    use super::{Arc, Context, Shard, Stream};

    #[derive(Clone, Copy)]
    #[allow(missing_debug_implementations)]
    pub enum Kind<'a> {
        Context(&'a Context),
        Stream(&'a Stream),
        Pool(&'a Arc<Shard>),
    }

    pub trait PlaceKind {
        fn kind(&self) -> Kind<'_>;
    }
}

/// A place that is kept alive, as a scope keeps it.
#[derive(Clone)]
pub(crate) enum HeldPlace {
    Context(Context),
    Stream(Stream),
    Pool(Arc<Shard>),
}

impl HeldPlace {
    #[inline(always)]
    pub(crate) fn into_stream(self) -> Result<Stream> {
        match self {
            Self::Context(context) => context.into_default_stream(),
            Self::Stream(stream) => Ok(stream),
            Self::Pool(pool) => Ok(pool.stream.clone()),
        }
    }
}

impl<'a> Kind<'a> {
    #[inline]
    pub(crate) fn context(self) -> &'a Context {
        match self {
            Self::Context(context) => context,
            Self::Stream(stream) => stream.context(),
            Self::Pool(pool) => pool.stream.context(),
        }
    }

    pub(crate) fn partition(self) -> Option<&'a GreenContext> {
        match self {
            Self::Context(_) => None,
            Self::Stream(stream) => stream.partition(),
            Self::Pool(pool) => pool.stream.partition(),
        }
    }

    #[inline]
    pub(crate) fn hold(self) -> HeldPlace {
        match self {
            Self::Context(context) => HeldPlace::Context(context.clone()),
            Self::Stream(stream) => HeldPlace::Stream(stream.clone()),
            Self::Pool(pool) => HeldPlace::Pool(pool.clone()),
        }
    }
}

impl PlaceKind for HeldPlace {
    #[inline]
    fn kind(&self) -> Kind<'_> {
        match self {
            Self::Context(context) => Kind::Context(context),
            Self::Stream(stream) => Kind::Stream(stream),
            Self::Pool(pool) => Kind::Pool(pool),
        }
    }
}

impl PlaceKind for Context {
    fn kind(&self) -> Kind<'_> {
        Kind::Context(self)
    }
}

impl PlaceKind for Stream {
    fn kind(&self) -> Kind<'_> {
        Kind::Stream(self)
    }
}

impl PlaceKind for Partition {
    fn kind(&self) -> Kind<'_> {
        Kind::Stream(self.stream())
    }
}

impl PlaceKind for BufferPool {
    #[inline]
    fn kind(&self) -> Kind<'_> {
        Kind::Pool(self.free_list.shard_of_this_thread())
    }
}

impl<P: PlaceKind> PlaceKind for &P {
    fn kind(&self) -> Kind<'_> {
        P::kind(self)
    }
}

impl<P: PlaceKind> PlaceKind for Arc<P> {
    fn kind(&self) -> Kind<'_> {
        P::kind(self)
    }
}
