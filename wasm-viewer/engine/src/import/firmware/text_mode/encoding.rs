//! Reverses a transcoding from a single-byte code page to Unicode, as PowerShell's `>` applies it.

use foldhash::HashMap;

/// The characters of the bytes 0x80 to 0xFF.
pub(super) type CodePage = &'static str;

pub(super) const CODE_PAGES: [CodePage; 3] = [
    // 437
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒ\
     áíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
     └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀\
     αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}",
    // 850
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒ\
     áíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐\
     └┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀\
     ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}",
    // Windows-1252. `encode_code_page` makes it cover Latin-1 too.
    "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ\
     \u{a0}¡¢£¤¥¦§¨©ª«¬\u{ad}®¯°±²³´µ¶·¸¹º»¼½¾¿\
     ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖ×ØÙÚÛÜÝÞß\
     àáâãäåæçèéêëìíîïðñòóôõö÷øùúûüýþÿ",
];

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub(super) const ALL: [Self; 3] = [Self::Utf8, Self::Utf16Le, Self::Utf16Be];

    /// Returns whether `head` is valid in this encoding, apart from a truncated last character.
    pub(super) fn is_valid(self, head: &[u8]) -> bool {
        match self {
            Self::Utf8 => {
                str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none())
            }
            _ => char::decode_utf16(self.read_utf16_units(head))
                .skip_while(Result::is_ok)
                .nth(1)
                .is_none(),
        }
    }

    /// Returns the text of `bytes`, without a byte order mark.
    pub(super) fn decode_text(self, bytes: &[u8]) -> String {
        let text = match self {
            Self::Utf8 => String::from_utf8_lossy(bytes).into_owned(),
            _ => String::from_utf16_lossy(&Vec::from_iter(self.read_utf16_units(bytes))),
        };
        text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text)
    }

    fn read_utf16_units(self, bytes: &[u8]) -> impl Iterator<Item = u16> {
        bytes.as_chunks().0.iter().map(move |&unit| match self {
            Self::Utf16Be => u16::from_be_bytes(unit),
            _ => u16::from_le_bytes(unit),
        })
    }
}

/// A character that `code_page` lacks is encoded as Latin-1 if possible, and otherwise as `?`.
pub(super) fn encode_code_page(text: &str, code_page: CodePage) -> Vec<u8> {
    let bytes: HashMap<char, u8> = code_page.chars().zip(0x80..=0xff).collect();
    let encode = |character: char| match character.is_ascii() {
        true => character as u8,
        false => bytes.get(&character).copied().or(character.try_into().ok()).unwrap_or(b'?'),
    };
    text.chars().map(encode).collect()
}
