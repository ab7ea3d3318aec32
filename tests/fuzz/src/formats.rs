//! The codec's readers of OProfile, FB and the firmware stream.

use profcodec::oprofile::{self, Abi, PathParts, SamplePath};
use profcodec::{fb, wire};

/// A sample file without its descriptor.
pub fn oprofile_file(bytes: &[u8]) {
    let Ok(file) = oprofile::File::parse(bytes) else { return };
    file.seems_to_hold_arcs();
    let table = file.encode(vec![0; bytes.len()], *file.layout(), file.header()).unwrap();
    if let Ok(again) = oprofile::File::parse_with(table.as_bytes(), file.layout()) {
        assert!(again.nodes().eq(file.nodes()));
    }
}

/// A descriptor, and a real file that is read and written by it.
pub fn oprofile_abi(bytes: &[u8]) {
    const SAMPLES: &[u8] = include_bytes!("../../fixtures/oprofile/v11-ppc.samples");
    Abi::is_likely(bytes);
    let Ok(abi) = Abi::parse(bytes) else { return };
    assert_eq!(Abi::parse(abi.to_string().as_bytes()), Ok(abi));
    let Ok(layout) = oprofile::Layout::new(&abi) else { return };
    _ = oprofile::File::parse_with(SAMPLES, &layout).map(|file| file.nodes().last());
    let file = oprofile::File::parse(SAMPLES).unwrap();
    _ = file.encode([0; 1 << 14], layout, file.header());
}

/// The path of a sample file.
pub fn oprofile_path(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    PathParts::of(&text);
    if let Some(path) = SamplePath::parse(&text) {
        assert_eq!(SamplePath::parse(&path.to_string()), Some(path));
    }
}

/// An FB file, which is encoded in each layout.
pub fn fb_file(bytes: &[u8]) {
    let Ok(file) = fb::File::parse(bytes) else { return };
    for procedure in file.procedures().iter().map_while(Result::ok) {
        _ = file.callers_of(&procedure).map(|calls| calls.iter().next());
        _ = file.blocks_of(&procedure).map(|blocks| blocks.iter().next());
    }
    let mut buffer = vec![0; 2 * bytes.len()];
    if file.check().is_ok() {
        assert_eq!(file.encode(file.layout(), &mut buffer), Ok(bytes));
    }
    for layout in [fb::Layout::MIPS, fb::Layout::X86_64, fb::Layout::I386] {
        _ = file.encode(layout, &mut buffer);
    }
}

/// A firmware capture, which must give the same counts wherever it is cut.
pub fn stream(bytes: &[u8]) {
    let counts = |chunks: &mut dyn Iterator<Item = &[u8]>| {
        let mut decoder = wire::Decoder::new();
        chunks.for_each(|chunk| decoder.feed(chunk, |_, _| {}));
        decoder.finish(|_, _| {});
        *decoder.counts()
    };
    assert_eq!(counts(&mut [bytes].into_iter()), counts(&mut crate::chunks(bytes)));
    wire::RecorderDump::find(bytes);
}
