//! Text files, as editors and shells save them.

use std::borrow::Cow;

/// Without a byte order mark. Windows PowerShell saves a program's output as UTF-16.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => {
            let units = rest.as_chunks().0.iter().copied().map(u16::from_le_bytes);
            String::from_utf16_lossy(&Vec::from_iter(units)).into()
        }
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    }
}

/// The lines that are not blank, trimmed, whatever ends them.
pub(crate) fn rows(text: &str) -> impl Iterator<Item = &str> {
    // A search for one character is several times faster than one for either.
    text.split('\n').flat_map(|row| row.split('\r')).map(str::trim).filter(|row| !row.is_empty())
}
