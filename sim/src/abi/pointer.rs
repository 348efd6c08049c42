//! The pointers of the C interface.
//!
//! `Ptr`'s field is private, so a pointer in one has come from the caller of an `unsafe` entry point,
//! who promised what `cuda.h` asks for that argument.

use crate::code::{Answer, Code, require};
use crate::model::{Address, StreamHandle, UserData};
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

/// `CUhostFn`.
pub type HostFn = Option<unsafe extern "C" fn(UserData)>;
/// `CUstreamCallback`.
pub type StreamCallback = Option<unsafe extern "C" fn(StreamHandle, i32, UserData)>;

/// A pointer to the caller's values.
#[derive(Debug)]
#[repr(transparent)]
pub struct Ptr<T>(*mut T);

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T: Copy> Ptr<T> {
    pub(crate) const NULL: Self = Self(ptr::null_mut());

    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub(crate) fn address(self) -> Address {
        self.0.expose_provenance() as Address
    }

    pub(crate) fn check_not_null(self) -> Answer {
        require(!self.is_null(), Code::INVALID_VALUE)
    }

    /// Stores the call's result.
    pub(crate) fn put(self, value: T) -> Answer {
        self.check_not_null()?;
        // SAFETY: `cuda.h` has the caller pass a writable result, and it is not null.
        unsafe { self.0.write(value) };
        Ok(())
    }

    /// Stores a result that the caller need not ask for.
    pub(crate) fn put_unless_null(self, value: T) -> Answer {
        if self.is_null() { Ok(()) } else { self.put(value) }
    }

    /// Reads the value that the pointer points to.
    pub(crate) fn get(self) -> Answer<T> {
        self.check_not_null()?;
        // SAFETY: `cuda.h` has the caller pass a readable argument, and it is not null.
        Ok(unsafe { self.0.read() })
    }

    /// The same pointer, for a `void *` that holds another type of value for each attribute.
    ///
    /// # Safety
    /// The call's other arguments must say that it points to a `U`.
    pub(crate) unsafe fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    /// The element at `index`.
    ///
    /// # Safety
    /// The call's other arguments must say that the array has that element.
    pub(crate) unsafe fn at(self, index: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }

    /// Stores values one after another.
    ///
    /// # Safety
    /// The call's other arguments must say that the array has room for them all.
    pub(crate) unsafe fn put_all(self, values: impl IntoIterator<Item = T>) -> Answer {
        // SAFETY: the caller's promise.
        values.into_iter().enumerate().try_for_each(|(index, value)| unsafe { self.at(index) }.put(value))
    }

    /// Copies `len` elements out.
    ///
    /// # Safety
    /// The call's other arguments must say that the array has that many.
    pub(crate) unsafe fn to_vec(self, len: usize) -> Answer<Vec<T>> {
        self.check_not_null()?;
        // SAFETY: not null, and `len` elements long by the caller's word.
        Ok(unsafe { std::slice::from_raw_parts(self.0, len) }.to_vec())
    }
}

impl Ptr<c_char> {
    /// Reads a string argument.
    pub(crate) fn text(self) -> Answer<String> {
        self.c_string().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Reads the bytes before the first NUL.
    pub(crate) fn c_string(self) -> Answer<Vec<u8>> {
        self.check_not_null()?;
        // SAFETY: `cuda.h` has the caller end every string argument with a NUL.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes().to_vec())
    }

    /// Stores as much of `text` as fits, and a NUL.
    ///
    /// # Safety
    /// The call's other arguments must say that the buffer holds `capacity` bytes.
    pub(crate) unsafe fn put_text(self, text: &str, capacity: usize) -> Answer {
        require(!self.is_null() && capacity > 0, Code::INVALID_VALUE)?;
        let len = text.len().min(capacity - 1);
        // SAFETY: `len + 1 <= capacity`, the buffer's size by the caller's word.
        unsafe {
            ptr::copy_nonoverlapping(text.as_ptr().cast(), self.0, len);
            self.0.add(len).write(0);
        }
        Ok(())
    }
}

/// A `const void *` result.
pub type Opaque = *const c_void;

/// `CUgraphEdgeData`. It is all zeros for an ordinary edge.
pub type EdgeData = [u8; 8];
