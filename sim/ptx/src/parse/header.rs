//! The `.version`, `.target` and `.address_size` with which a module begins.

use crate::program::{Target, Version};
use crate::syntax::{ParseError, ParseErrorKind, Parsed, Token, Tokens};

pub fn parse(tokens: &mut Tokens<'_>) -> Parsed<(Version, Target)> {
    let version = version(tokens)?;
    let target = target(tokens, version)?;
    let line = tokens.line();
    if tokens.take_if(Token::Directive("address_size")) && tokens.count()? != 64 {
        return Err(ParseError::invalid(line, "`.address_size` must be 64"));
    }
    Ok((version, target))
}

fn version(tokens: &mut Tokens<'_>) -> Parsed<Version> {
    if !tokens.take_if(Token::Directive("version")) {
        return Err(ParseError { kind: ParseErrorKind::NotPtx, ..tokens.expected("`.version`") });
    }
    let parse = |text: &str| {
        let (major, minor) = text.split_once('.')?;
        Some(Version(major.parse().ok()?, minor.parse().ok()?))
    };
    let version = if let Token::Number(text) = tokens.peek() { parse(text) } else { None };
    let version = version.ok_or_else(|| tokens.expected("a version such as 8.0"))?;
    if !version.exists() {
        let error = tokens.error(format!("unsupported .version {version}"));
        return Err(ParseError { kind: ParseErrorKind::UnknownVersion, ..error });
    }
    tokens.take();
    Ok(version)
}

fn target(tokens: &mut Tokens<'_>, version: Version) -> Parsed<Target> {
    let line = tokens.line();
    let invalid = |message: String| Err(ParseError::invalid(line, message));
    if !tokens.take_if(Token::Directive("target")) {
        return Err(tokens.expected("`.target`"));
    }
    let name = tokens.name()?;
    let Some((target, first)) = Target::named(name).and_then(|target| Some((target, target.first_version()?))) else {
        return invalid(format!("unsupported .target `{name}`"));
    };
    if version < first {
        return invalid(format!("PTX .version {version} does not support .target {name}, which needs {first}"));
    }
    while tokens.take_sign(",") {
        let option = tokens.name()?;
        if !["debug", "texmode_unified", "texmode_independent"].contains(&option) {
            return invalid(format!("unsupported .target option `{option}`"));
        }
    }
    Ok(target)
}
