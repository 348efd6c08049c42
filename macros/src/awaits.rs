//! Finds the `.await`s that would suspend a `with_context!` body.
//!
//! It walks tokens and not a syntax tree, so that it also sees into the arguments of other macros.

use proc_macro::{Delimiter, Group, Ident, Literal, Punct, Spacing, Span, TokenStream, TokenTree};

const MESSAGE: &str = "cannot `.await` inside `with_context!`: other tasks would run in the scope. \
    Use `async { .. }.in_context(&context).await`, from `cuscope::FutureExt`";

pub fn forbid(body: TokenStream) -> TokenStream {
    let mut found = Vec::new();
    search(body, &mut found);
    found.into_iter().flat_map(error_at).collect()
}

fn is_punct(token: &TokenTree, c: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == c)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}

fn search(tokens: TokenStream, found: &mut Vec<Span>) {
    let mut tokens = tokens.into_iter();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Group(group) => search(group.stream(), found),
            _ if is_word(&token, "await") => found.push(token.span()),
            _ if is_word(&token, "async") => skip_async(&mut tokens),
            _ => {}
        }
    }
}

/// Skips the block, function or closure that follows `async`.
fn skip_async(tokens: &mut impl Iterator<Item = TokenTree>) {
    // An invisible group is a `$block` that another macro passed in.
    let is_block = |token: &TokenTree| matches!(token, TokenTree::Group(group) if matches!(group.delimiter(), Delimiter::Brace | Delimiter::None));
    let Some(first) = tokens.find(|token| !is_word(token, "move")) else { return };
    if !is_punct(&first, '|') {
        std::iter::once(first).chain(tokens).find(|token| is_block(token) || is_punct(token, ';'));
        return;
    }
    tokens.find(|token| is_punct(token, '|'));
    // A closure's body ends at a semicolon, or at a comma that is not in `::<..>` or `-> T<..>`.
    let (mut generics, mut previous, mut in_return_type) = (0usize, ' ', false);
    for token in tokens {
        let c = if let TokenTree::Punct(punct) = &token { punct.as_char() } else { ' ' };
        match c {
            '>' if previous == '-' => in_return_type = true,
            '<' if previous == ':' || generics > 0 || in_return_type => generics += 1,
            '>' => generics = generics.saturating_sub(1),
            ',' if generics == 0 => return,
            ';' => return,
            _ if in_return_type && is_block(&token) => return,
            _ => {}
        }
        previous = c;
    }
}

fn error_at(span: Span) -> [TokenTree; 4] {
    let mut tokens: [TokenTree; 4] = [
        Ident::new("compile_error", span).into(),
        Punct::new('!', Spacing::Alone).into(),
        Group::new(Delimiter::Parenthesis, TokenTree::from(Literal::string(MESSAGE)).into()).into(),
        Punct::new(';', Spacing::Alone).into(),
    ];
    tokens.iter_mut().for_each(|token| token.set_span(span));
    tokens
}
