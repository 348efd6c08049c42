//! Reads the names and parameters of the entries in a PTX text. Instructions are not checked.

use crate::code::Code;

#[derive(Clone)]
pub(crate) struct Entry {
    pub name: String,
    /// The offset and size of each parameter.
    pub parameters: Vec<(usize, usize)>,
    /// Its body is only `ret`.
    pub is_empty: bool,
}

/// The entries, or the driver's answer and the compiler's log.
pub(crate) fn parse(text: &str) -> Result<Vec<Entry>, (Code, String)> {
    let text = without_comments(text);
    if !text.trim_start().starts_with(".version") {
        return Err((Code::INVALID_IMAGE, String::new()));
    }
    let syntax_error = |at: usize| {
        let line = text[..at].matches('\n').count() + 1;
        (Code::INVALID_PTX, format!("cuscope-sim, line {line}; fatal : syntax error"))
    };
    if !text.contains(".target") || text.matches('{').count() != text.matches('}').count() {
        return Err(syntax_error(text.trim_end().len()));
    }
    let entries = text.match_indices(".entry");
    entries.map(|(at, keyword)| entry(&text[at + keyword.len()..]).ok_or_else(|| syntax_error(at))).collect()
}

/// Removes comments and the contents of strings, and keeps the line breaks.
fn without_comments(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some(at) = text.find(['/', '"']) {
        let (before, rest) = text.split_at(at);
        kept += before;
        let end_of =
            |open: usize, close: &str| rest[open..].find(close).map_or(rest.len(), |end| open + end + close.len());
        let end = match rest.as_bytes() {
            [b'/', b'/', ..] => end_of(2, "\n"),
            [b'/', b'*', ..] => end_of(2, "*/"),
            [b'"', ..] => end_of(1, "\""),
            _ => 1,
        };
        kept.extend(rest[..end].matches('\n').chain([" "]));
        text = &rest[end..];
    }
    kept + text
}

fn entry(text: &str) -> Option<Entry> {
    let (head, body) = text.split_once('{')?;
    let name =
        head.trim_start().split(|c: char| c.is_whitespace() || c == '(').next().filter(|name| !name.is_empty())?;
    let list = match head.split_once('(') {
        Some((_, rest)) => rest.split_once(')')?.0,
        None => "",
    };
    let mut end = 0usize;
    let mut parameters = Vec::new();
    for declaration in list.split(',').filter(|declaration| !declaration.trim().is_empty()) {
        let (align, size) = parameter(declaration)?;
        let offset = end.checked_next_multiple_of(align)?;
        parameters.push((offset, size));
        end = offset.checked_add(size)?;
    }
    let is_empty = matches!(body.split_once('}')?.0.trim(), "" | "ret;");
    Some(Entry { name: name.to_owned(), parameters, is_empty })
}

/// The alignment and size in a declaration such as `.param .align 8 .b8 name[24]`.
fn parameter(declaration: &str) -> Option<(usize, usize)> {
    let declaration = declaration.trim().strip_prefix(".param")?;
    let (mut align, mut size) = (None, None);
    let mut words = declaration.split(|c: char| c.is_whitespace() || c == '.').filter(|word| !word.is_empty());
    // An `.align` after the type belongs to `.ptr`, and describes what is pointed to.
    while size.is_none() {
        match words.next()? {
            "align" => align = Some(words.next()?.parse().ok()?),
            word => size = Some(word.strip_prefix(['b', 'u', 's', 'f'])?.parse::<usize>().ok()? / 8),
        }
    }
    let count: usize = match declaration.split_once('[') {
        Some((_, rest)) => rest.split_once(']')?.0.trim().parse().ok()?,
        None => 1,
    };
    Some((align.or(size)?, size?.checked_mul(count)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_parameters_as_nvcc_writes_them() {
        let text = "// .entry no(\n.version 8.0\n.target sm_80\n.file 1 \"a//{\"\n/* { */ .visible .entry k(\n\
            .param .u8 a,\n.param .u64 .ptr .global .align 1 b,\n.param .align 4 .b8 c[12],\n.param .f32 d)\n\
            .maxntid 256, 1, 1\n{\nexit;\n}\n.entry bare { ret; }";
        let entries = parse(text).unwrap();
        assert_eq!(entries.iter().map(|e| (&*e.name, e.is_empty)).collect::<Vec<_>>(), [("k", false), ("bare", true)]);
        assert_eq!(entries[0].parameters, [(0, 1), (8, 8), (16, 12), (28, 4)]);
    }

    #[test]
    fn names_the_line_of_a_broken_entry() {
        let (code, log) = parse(".version 7.0\n.target sm_52\n.entry k(.param x) {}").err().unwrap();
        assert_eq!(code, Code::INVALID_PTX);
        assert!(log.contains("line 3"), "{log}");
    }
}
