//! `#[cuscope::test]`.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Expr, Ident, LitInt, LitStr, Meta, Result, Signature, Visibility};

pub fn expand(options: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let cuscope = match crate_name("cuscope") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("cuscope"),
    };
    let mut settings = parse_options(options, &cuscope)?;
    // The body stays as tokens, so that the compiler and not this macro reports mistakes in it.
    let parts = |input: ParseStream<'_>| {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        Ok((attributes, input.parse::<Signature>()?, input.parse::<TokenStream>()?))
    };
    let (attributes, signature, body) = parts.parse2(function)?;
    if !signature.inputs.is_empty() || !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(&signature, "a test takes no arguments and no generic parameters"));
    }
    // The runner judges `should_panic` itself, or a leak or a crash would count as the expected panic.
    let (should_panic, outer): (Vec<_>, Vec<_>) =
        attributes.into_iter().partition(|attribute| attribute.path().is_ident("should_panic"));
    for attribute in &should_panic {
        let expected = expected_message(attribute)?;
        settings.push(quote!(should_panic = ::core::option::Option::Some(#expected)));
    }

    let name = &signature.ident;
    let call = match signature.asyncness {
        Some(_) => quote!(::#cuscope::__private::block_on(#name())),
        None => quote!(#name()),
    };
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#outer)*
        fn #name() {
            #signature #body
            #[allow(unused_mut)]
            let mut __test = ::#cuscope::__private::Test::new(::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)));
            #(__test.#settings;)*
            __test.run(|| {
                #[allow(unused_imports)]
                use ::#cuscope::__private::Outcome as _;
                ::#cuscope::__private::Returned(#call).failure()
            });
        }
    })
}

/// Turns each option into an assignment to a field of the runner's `Test`.
fn parse_options(options: TokenStream, cuscope: &Ident) -> Result<Vec<TokenStream>> {
    let mut settings = Vec::new();
    let mut driver = None;
    let mut allowed = Vec::new();
    let parser = syn::meta::parser(|option| {
        let name = &option.path;
        settings.push(match name.get_ident().map(ToString::to_string).as_deref() {
            Some("devices" | "repeat") => {
                let count: LitInt = option.value()?.parse()?;
                if count.base10_parse::<usize>()? == 0 {
                    return Err(Error::new(count.span(), "this must be at least 1"));
                }
                quote!(#name = ::core::option::Option::Some(#count))
            }
            Some(wanted @ ("simulator" | "gpu")) => {
                if driver.replace(wanted.to_owned()).is_some_and(|earlier| earlier != wanted) {
                    return Err(option.error("a test cannot need both the `simulator` and a real `gpu`"));
                }
                quote!(#name = true)
            }
            Some("allow") => {
                if !option.input.peek(syn::token::Paren) {
                    return Err(option.error("expected kinds of violation, as in `allow(Race, WrongContext)`"));
                }
                option.parse_nested_meta(|kind| {
                    allowed.push(kind.path.require_ident()?.clone());
                    Ok(())
                })?;
                quote!(#name = &[#(::#cuscope::sim::ViolationKind::#allowed),*])
            }
            Some("allow_leaks") => quote!(#name = true),
            Some("stderr") => {
                let check: Expr = option.value()?.parse()?;
                quote!(#name = #check)
            }
            _ => {
                return Err(option.error(
                    "expected `devices = N`, `simulator`, `gpu`, `allow(Kind, ..)`, `allow_leaks`, `repeat = N` or \
                     `stderr = function`",
                ));
            }
        });
        Ok(())
    });
    parser.parse2(options)?;
    Ok(settings)
}

fn expected_message(attribute: &Attribute) -> Result<TokenStream> {
    let mut expected = quote!("");
    match &attribute.meta {
        Meta::Path(_) => {}
        Meta::NameValue(pair) => expected = quote::ToTokens::to_token_stream(&pair.value),
        Meta::List(_) => attribute.parse_nested_meta(|item| {
            if !item.path.is_ident("expected") {
                return Err(item.error("expected `expected = \"..\"`"));
            }
            let text: LitStr = item.value()?.parse()?;
            expected = quote!(#text);
            Ok(())
        })?,
    }
    Ok(expected)
}
