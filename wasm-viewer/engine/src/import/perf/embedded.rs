//! The symbols that simpleperf writes into its recordings.

use foldhash::HashMap;
use profcodec::perf::{SimpleperfFile, SimpleperfFileKind};

use super::features::Features;
use crate::profile::Warning;
use crate::symbols::{Base, Embedded};

/// By the path of their image.
pub(super) fn symbols(
    features: &Features,
    warnings: &mut Vec<Warning>,
) -> HashMap<String, Embedded> {
    let mut all = HashMap::default();
    for file in features.raw().flat_map(|raw| SimpleperfFile::all_in(&raw)) {
        match file.and_then(|file| Ok((file.path, embedded(&file)?))) {
            Ok((_, embedded)) if embedded.symbols.is_empty() => {}
            Ok((path, embedded)) => {
                _ = all.insert(String::from_utf8_lossy(path).into_owned(), embedded)
            }
            Err(error) => {
                warnings.push(Warning::new(format!(
                    "The rest of simpleperf's symbols are left out: {error}."
                )));
                break;
            }
        }
    }
    all
}

fn embedded(file: &SimpleperfFile<'_>) -> profcodec::Result<Embedded> {
    let (base, address) = match (file.kind, file.min_address_offset) {
        (SimpleperfFileKind::ELF, Some(offset)) => (Base::Offset(offset), file.min_address),
        (SimpleperfFileKind::ELF | SimpleperfFileKind::KERNEL_MODULE, offset) => {
            (Base::IntoMapping(offset.unwrap_or_default()), file.min_address)
        }
        _ => (Base::Offset(0), 0),
    };
    let symbols = file.symbols().map(|symbol| {
        symbol.map(|it| (it.address..it.address.saturating_add(it.len.into()), it.name.to_vec()))
    });
    Ok(Embedded { base, address, symbols: symbols.collect::<Result<_, _>>()? })
}
