//! Reads bytes back from a hex dump, as `xxd`, `hexdump`, `od`, a debugger or a log prints it.
//!
//! Nothing here has to be sure: what is misread fails the stream's checksums.

/// The order of the bytes in a group of more than two digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Groups {
    AsWritten,
    /// Each is a little-endian word, as plain `hexdump` and debuggers print memory.
    Words,
}

pub(super) fn decode(text: &[u8], groups: Groups) -> Vec<u8> {
    let (mut bytes, mut usual_width) = (Vec::new(), None);
    for line in text.split(|&byte| matches!(byte, b'\n' | b'\r')) {
        let line = as_shown(line);
        if let Some(list) = bracketed_list(&line) {
            bytes.extend(list);
            continue;
        }
        let tokens = line.split([' ', ',', '{', '}']).filter(|token| !token.is_empty());
        let tokens: Vec<_> = tokens.collect();
        // The data is the longest run of numbers of one width. Offsets and times are other widths.
        let runs = tokens.chunk_by(|a, b| digits(a).map(str::len) == digits(b).map(str::len));
        let runs = runs.filter_map(|run| Some((run, digits(run[0])?.len())));
        let best = runs.max_by_key(|&(run, width)| (run.len(), Some(width) == usual_width, width));
        let Some((run, width)) = best else { continue };
        let is_last_offset = run.len() == 1 && usual_width.is_some_and(|usual| usual < width);
        let is_prose =
            run.len() * width < 8 && tokens.len() > run.len() + 1 && usual_width != Some(width);
        if is_last_offset && width <= 8 || is_prose {
            continue;
        }
        if run.len() > 1 {
            usual_width = Some(width);
        }
        for group in run.iter().filter_map(|token| hex::decode(digits(token)?).ok()) {
            match groups {
                Groups::AsWritten => bytes.extend(group),
                Groups::Words => bytes.extend(group.iter().rev()),
            }
        }
    }
    bytes
}

/// The line as a terminal would show it: without colour codes and NULs, and with a space for
/// whatever else cannot be part of a number.
fn as_shown(line: &[u8]) -> String {
    const ESCAPE: u8 = 0x1b;
    let (mut shown, mut rest) = (String::new(), line.iter().copied().filter(|&byte| byte != 0));
    while let Some(byte) = rest.next() {
        match byte {
            ESCAPE => _ = rest.find(u8::is_ascii_alphabetic),
            _ if byte.is_ascii_graphic() => shown.push(byte.into()),
            _ => shown.push(' '),
        }
    }
    shown
}

/// Bytes as Rust and defmt print a slice in hex: `[0, 1a]`, `[00, 1a]` or `[0x0, 0x1a]`.
fn bracketed_list(line: &str) -> Option<Vec<u8>> {
    let mut lists = line.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
    let byte = |item: &str| u8::from_str_radix(without_prefix(item.trim()), 16).ok();
    // Without a comma it is more likely a counter or a core's number.
    lists.find_map(|list| list.contains(',').then(|| list.split(',').map(byte).collect())?)
}

fn without_prefix(token: &str) -> &str {
    token.strip_prefix("0x").or(token.strip_prefix("0X")).unwrap_or(token)
}

fn digits(token: &str) -> Option<&str> {
    let digits = without_prefix(token);
    let is_bytes = !digits.is_empty() && digits.len().is_multiple_of(2);
    (is_bytes && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_layouts_give_the_same_bytes() {
        let bytes = [0x00, 0x1a, 0xc1, 0x05, 0x61, 0x62, 0xfe, 0x00];
        let dumps = [
            "00000000: 001a c105 6162 fe00                      ....ab..\n",
            "00000000  00 1a c1 05  61 62 fe  |....ab.|\n00000007  00  |.|\n00000008\n",
            "000000 00 1a c1 05 61 62 fe\n000007 00\n000008\n",
            "001ac1056162fe\n00\n",
            "booting 2 cores at 64 MHz\r\n\r\n00 1A C1 05\r\n61 62 FE 00\r\n",
            "[12:00:01.250] <inf> profile: 00 1a c1 05 61 62\n[12:00:01.251] <inf> profile: fe 00\n",
            "{0x00, 0x1a, 0xc1, 0x05,\n 0x61, 0x62, 0xfe, 0x00}",
            "\x1b[0;32mI (52) app: 00 1a c1 05\x1b[0m\n\x1b[1m61 62 fe 00\x1b[m\n",
            "00\u{a0}1a\u{a0}c1\t05\0\n61 62 fe 00\0\n",
            "[INFO ] [00, 1a, c1, 05] (app src/main.rs:30)\n[12] [0x61, 0x62, 0xfe, 0x0]\n",
        ];
        for dump in dumps {
            assert_eq!(decode(dump.as_bytes(), Groups::AsWritten), bytes, "{dump}");
        }
        let from_powershell = "\u{feff}00 1a c1 05\r\n61 62 fe 00\r\n".encode_utf16();
        let from_powershell: Vec<u8> = from_powershell.flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode(&from_powershell, Groups::AsWritten), bytes);
        for dump in ["0000000 1a00 05c1 6261 00fe\n0000008\n", "0x20000000: 05c11a00 00fe6261\n"] {
            assert_eq!(decode(dump.as_bytes(), Groups::Words), bytes, "{dump}");
        }
    }
}
