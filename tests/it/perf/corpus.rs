//! Real recordings against counts that an independent walk of each file gave.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use profcodec::perf::{Body, Decoder, Env, Feature, File, Piece, Record, RecordType};
use profcodec_engine::{InputFile, Source};

use super::recordings::{check_all, for_each_record, head_bytes, recordings, same};
use crate::support::{files_at, import};

/// Gives at most `most` bytes at a time.
struct Trickle {
    source: Arc<dyn Source>,
    most: usize,
}

impl Source for Trickle {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.most);
        self.source.read_at(offset, &mut buffer[..len])
    }
}

#[test]
fn every_recording_has_the_listed_counts_at_any_chunk_size() {
    check_all(&recordings("sample and record counts"), |file| {
        let expected: BTreeMap<String, u64> = (file.columns["records"].split(' '))
            .map(|count| count.split_once(':').unwrap())
            .map(|(kind, count)| {
                (
                    kind.parse().map_or(kind.into(), |number| format!("{:?}", RecordType(number))),
                    count.parse().unwrap(),
                )
            })
            .collect();
        let files = files_at(&file.path);
        let smallest = if files[0].source.size() < 100_000 { 1 } else { 61 };
        [smallest, 4093, usize::MAX].into_iter().try_for_each(|most| {
            let trickle = |file: &InputFile| InputFile {
                path: file.path.clone(),
                source: Arc::new(Trickle { source: file.source.clone(), most }),
            };
            let profile =
                import(files.iter().map(trickle).collect()).map_err(|error| error.to_string())?;
            same([profile.sample_records.to_string()], [file.columns["sample_records"].clone()])?;
            same(&profile.record_counts, &expected)?;
            let is_damaged = file.columns["notes"].contains("stops");
            let complaints = profile.warnings.iter().filter(|warning| {
                ["left out", "is damaged", "cut short"]
                    .iter()
                    .any(|words| warning.message.contains(words))
            });
            same(complaints.skip(is_damaged.into()), [])
        })
    });
}

/// No padding is exempt: text, spare fields and tails all keep the bytes that they came with.
#[test]
fn every_record_parses_to_its_typed_form_and_encodes_back_to_the_same_bytes() {
    check_all(&recordings("records round trip"), |file| {
        let (mut result, mut buffer) = (Ok(()), Vec::new());
        for_each_record(&file.path, |raw, bytes, layout, _| {
            let record = Record::parse(raw, layout).unwrap();
            assert_eq!(matches!(record.body, Body::Unknown(_)), raw.kind.name().is_none());
            buffer.resize(bytes.len() + 8, 0xaa);
            let len = record.emit(layout, raw.order, &mut buffer).unwrap();
            if buffer[..len] != *bytes {
                result = Err(format!("{:?} at {} changed", raw.kind, raw.offset));
            }
            // More than padding would be a field that the typed form lacks.
            if record.tail.iter().any(|&byte| byte != 0) && record.tail.len() >= 8 {
                result = Err(format!(
                    "{:?} at {} has a tail of {}",
                    raw.kind,
                    raw.offset,
                    record.tail.len()
                ));
            }
        });
        result
    });
}

#[test]
fn every_header_and_feature_parses_to_its_typed_form_and_encodes_back_to_the_same_bytes() {
    check_all(&recordings("features round trip"), |recording| {
        let bytes = head_bytes(&recording.path);
        let file = File::parse(&bytes).unwrap();
        let mut buffer = vec![0xaa; bytes.len()];
        let len = file.header.emit(&mut buffer).unwrap();
        same(&buffer[..len], &bytes[..len])?;
        let mut env = Env::default();
        file.features().try_for_each(|raw| {
            let raw = raw.map_err(|error| error.to_string())?;
            let section = env.absorb(&raw).map_err(|error| error.to_string())?;
            // `perf inject` wrote this file's attrs over the start of its build ids.
            let is_overwritten = recording.name().ends_with("v72-injected.data");
            if raw.id.name().is_some()
                && !is_overwritten
                && !raw.bytes.is_empty()
                && (matches!(section.feature, Feature::Other(_)) || section.tail.len() >= 8)
            {
                return Err(format!("{:?} has a tail of {}", raw.id, section.tail.len()));
            }
            let len = section.emit(raw.order, &mut buffer).unwrap();
            same(&buffer[..len], raw.bytes)
        })
    });
}

#[test]
fn the_chunk_decoder_finds_the_same_records_wherever_chunks_are_cut() {
    let mut carry = vec![0; 8 << 20];
    for recording in recordings("chunk decoder") {
        let bytes = head_bytes(&recording.path);
        let whole: Vec<_> = File::parse(&bytes).unwrap().records().collect();
        for chunk_len in [if bytes.len() < 100_000 { 1 } else { 61 }, 4093, bytes.len()] {
            let (mut decoder, mut expected, mut seen) = (Decoder::new(&mut carry), whole.iter(), 0);
            let fed = bytes.chunks(chunk_len).try_for_each(|chunk| {
                decoder.feed(chunk, |piece| {
                    seen += match piece {
                        Piece::Header(header) => header.encoded_len(),
                        Piece::Payload(bytes) | Piece::Other { bytes, .. } => bytes.len(),
                        Piece::Record(record) => {
                            assert_eq!(Some(&Ok(record)), expected.next());
                            record.size()
                        }
                    }
                })
            });
            let end = fed.and_then(|()| decoder.finish());
            assert_eq!(
                end.err(),
                expected.next().map(|rest| rest.unwrap_err()),
                "{}",
                recording.name()
            );
            assert!(end.is_err() || seen == bytes.len(), "{}", recording.name());
        }
    }
}
