//! Recognizes a stream in which no packet has a valid CRC, by the prefix that its packets share.

use foldhash::HashMap;

use super::framing::{MAX_PACKET_LEN, MIN_PACKET_LEN, is_version_byte};

/// Fewer segments with the same prefix may be a coincidence.
const MIN_SIGNATURE_COUNT: usize = 8;

/// Returns whether `text` is a stream, even if its bytes above 0x7F were replaced: three quarters
/// of its binary data must be segments of a packet's length, with the same two characters after the
/// COBS code. Those stand for the version and the image tag.
pub(super) fn has_stream_signature(text: &str) -> bool {
    let is_binary = |character| matches!(character, '\x01'..='\x06' | '\x0e'..='\x1a');
    let (mut lens_by_prefix, mut binary_len) = (HashMap::<_, Vec<usize>>::default(), 0);
    for segment in text.split('\0').filter(|segment| segment.contains(is_binary)) {
        let len = segment.chars().filter(|&character| character != '\r').count();
        binary_len += len;
        let mut characters = segment.chars().skip(1);
        if let (Some(version), Some(tag)) = (characters.next(), characters.next())
            && matches!(version, '?' | '\u{80}'..)
            && (MIN_PACKET_LEN..=MAX_PACKET_LEN).contains(&len)
        {
            lens_by_prefix.entry((version, tag)).or_default().push(len);
        }
    }
    lens_by_prefix.values().any(|lens| {
        lens.len() >= MIN_SIGNATURE_COUNT && 4 * lens.iter().sum::<usize>() >= 3 * binary_len
    })
}

/// Like [`has_stream_signature`], for bytes that were not transcoded.
pub(super) fn has_raw_signature(bytes: &[u8]) -> bool {
    has_stream_signature(&String::from_iter(bytes.iter().copied().map(char::from)))
}

/// Like [`has_raw_signature`], for `bytes` without NULs. Packets are assumed to start one byte
/// before the most frequent combination of a version byte and a two-byte image tag.
pub(super) fn has_undelimited_signature(bytes: &[u8]) -> bool {
    // Non-ASCII text repeats such combinations too.
    if str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none()) {
        return false;
    }
    let mut prefix_counts = HashMap::<_, usize>::default();
    for prefix in bytes.array_windows::<3>().filter(|prefix| is_version_byte(prefix[0])) {
        *prefix_counts.entry(prefix).or_default() += 1;
    }
    let Some((prefix, _)) =
        prefix_counts.into_iter().max_by_key(|&(prefix, count)| (count, prefix))
    else {
        return false;
    };
    let mut delimited = Vec::with_capacity(bytes.len());
    for window in bytes.array_windows::<4>() {
        delimited.extend(window.ends_with(prefix).then_some(0));
        delimited.push(window[0]);
    }
    has_raw_signature(&delimited)
}
