//! Verifies packets by their framing alone, whatever the stream's version: `COBS(contents crc)`,
//! where `contents` starts with `0xC0` plus the version.

use profcodec::wire::Crc32;

/// The maximum length of a packet between its NUL delimiters.
pub(super) const MAX_PACKET_LEN: usize = 255;

/// A COBS code, the version, the image tag, the time and the CRC.
pub(super) const MIN_PACKET_LEN: usize = 8;

/// The CRC-32 of any bytes followed by their own little-endian CRC-32.
pub(super) const CRC32_RESIDUE: u32 = 0x2144_df1c;

pub(super) fn is_version_byte(byte: u8) -> bool {
    byte & 0xf0 == 0xc0
}

/// Returns the length of the valid packet at the start of `bytes`, which contain no NUL.
pub(super) fn measure_packet(bytes: &[u8]) -> Option<usize> {
    bytes.get(1).filter(|&&byte| is_version_byte(byte))?;
    let bytes = &bytes[..bytes.len().min(MAX_PACKET_LEN)];
    let (mut crc, mut len) = (Crc32::EMPTY, 0);
    loop {
        let block_end = len + usize::from(*bytes.get(len)?);
        crc = bytes.get(len + 1..block_end)?.iter().copied().fold(crc, Crc32::push);
        len = block_end;
        if crc.value() == CRC32_RESIDUE && len >= MIN_PACKET_LEN {
            return Some(len);
        }
        crc = crc.push(0);
    }
}

pub(super) fn is_packet(segment: &[u8]) -> bool {
    measure_packet(segment) == Some(segment.len())
}

/// Returns `bytes` with a NUL before and after each valid packet.
pub(super) fn insert_delimiters(mut bytes: &[u8]) -> Vec<u8> {
    let mut stream = Vec::with_capacity(bytes.len());
    while let [first, rest @ ..] = bytes {
        if let Some(len) = measure_packet(bytes) {
            stream.push(0);
            stream.extend_from_slice(&bytes[..len]);
            stream.push(0);
            bytes = &bytes[len..];
        } else {
            stream.push(*first);
            bytes = rest;
        }
    }
    stream
}
