//! Real recordings, built into the test.

use profcodec::perf::{Events, File, Record};
use profcodec_engine::query::{Filter, Key, report};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::{file, fixture, import};

#[wasm_bindgen_test]
fn the_codec_writes_back_what_it_read_in_both_byte_orders() {
    for bytes in [fixture!("perf/v72-fp.data"), fixture!("perf/s390x/fp.data")] {
        let file = File::parse(bytes).unwrap();
        let mut events: Events<8, 256> = file.events().unwrap();
        let (mut buffer, mut count) = (vec![0; 1 << 16], 0);
        for raw in file.records().map(Result::unwrap) {
            let layout = events.layout_for(&raw).unwrap();
            let len =
                Record::parse(&raw, layout).unwrap().emit(layout, raw.order, &mut buffer).unwrap();
            assert_eq!(buffer[..len], bytes[raw.offset as usize..][..8 + raw.body.len()]);
            count += 1;
        }
        assert!(count > 365);
    }
}

#[wasm_bindgen_test]
async fn a_recording_with_its_program_gives_the_counts_of_perf_report() {
    let recording = file("perf.data", fixture!("render/before.data").to_vec());
    let program = file("render", fixture!("render/before.elf").to_vec());
    let profile = import([recording, program]).await.unwrap();
    let rows = report(&profile, &Filter::default(), Key::Function).unwrap().rows;
    // They call nothing, so their totals with what was inlined are perf's own counts.
    let period_ns = rows[0].self_weight / rows[0].samples;
    let hottest: Vec<_> =
        rows.iter().take(2).map(|row| (&*row.name, row.total_weight / period_ns)).collect();
    assert_eq!(hottest, [("hit_spheres", 312), ("enters_box", 213)]);
}

#[wasm_bindgen_test]
async fn a_recording_that_is_cut_short_keeps_its_first_samples() {
    let whole = fixture!("perf/s390x/fp.data");
    let profile = import([file("cut.data", whole[..whole.len() / 2].to_vec())]).await.unwrap();
    assert!((100..365).contains(&profile.sample_records), "{}", profile.sample_records);
    assert!(profile.warnings.iter().any(|warning| warning.message.contains("cut short")));
}
