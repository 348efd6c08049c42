//! The procedural macros of `cuscope`. Use them through that crate.

use proc_macro::TokenStream;

mod awaits;
mod shared_library;
#[cfg(feature = "test")]
mod test_attribute;

/// Expands to a compile error for each `.await` in its input that is outside `async` code.
#[doc(hidden)]
#[proc_macro]
pub fn forbid_await(body: TokenStream) -> TokenStream {
    awaits::forbid(body)
}

/// Compiles a file, given by its path in the package, as `libcuda.so.1`, and expands to that library's bytes.
#[doc(hidden)]
#[proc_macro]
pub fn shared_library(root: TokenStream) -> TokenStream {
    shared_library::expand(root)
}

// Documented where `cuscope` exports it.
#[cfg(feature = "test")]
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    test_attribute::expand(options.into(), function.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
