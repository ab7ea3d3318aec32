//! Tables of cost by address and by block, which are finer than lines.

use std::hash::Hash;

use foldhash::HashMap;

use super::groups::Groups;
use super::{Cost, Filter, Report, Row};
use crate::profile::{CodeAddress, Format, FunctionId, Id, Location, Module, Sample};
use crate::{Error, Profile, Result};

/// A row for each sampled address, named `0x1a4 (function)`. Rows of different modules that would
/// have the same name end with `in MODULE`.
pub(super) fn by_address(profile: &Profile, filter: &Filter, limit: usize) -> Result<Report> {
    if profile.format == Format::Fb {
        return Err(Error::Unavailable("an FB file has no addresses, but lines and blocks".into()));
    }
    let costs = sum_by_key(profile, filter, |sample| sample.leaf_offset);
    let modules_by_row = group_homonym_modules(profile, &costs);
    Ok(rank_rows(profile, costs, limit, |id, leaf_offset| {
        let (function, address) =
            (&profile.functions[id], profile.resolve_address(id, leaf_offset));
        let (name, module) = (&function.name, &profile.modules[function.module]);
        match modules_by_row.get(&(name.as_str(), address)).filter(|modules| modules.len() > 1) {
            None => format!("{address} ({name})"),
            Some(modules) => {
                let is_name_unique =
                    modules.iter().filter(|other| other.name == module.name).count() == 1;
                let module = if is_name_unique { &module.name } else { &module.path };
                format!("{address} ({name}) in {module}")
            }
        }
    }))
}

/// Returns the modules of the rows with each function name and address. Names that only one
/// function has are omitted, which keeps the map small.
fn group_homonym_modules<'a>(
    profile: &'a Profile,
    costs: &Costs<u64>,
) -> HashMap<(&'a str, CodeAddress), Vec<&'a Module>> {
    let functions = profile.functions.rows();
    let mut name_counts: HashMap<&str, u32> = HashMap::default();
    functions.iter().for_each(|function| *name_counts.entry(&function.name).or_default() += 1);
    let has_homonym =
        Vec::from_iter(functions.iter().map(|function| name_counts[&*function.name] > 1));
    let mut modules: HashMap<_, Vec<_>> = HashMap::default();
    for &((id, leaf_offset), _) in costs.iter().filter(|((id, _), _)| has_homonym[id.index()]) {
        let function = &profile.functions[id];
        let key = (function.name.as_str(), profile.resolve_address(id, leaf_offset));
        modules.entry(key).or_default().push(&profile.modules[function.module]);
    }
    modules
}

/// A row for each line and column, named `file:line:column (function)`. Blocks that never ran
/// have a row too.
pub(super) fn by_block(profile: &Profile, filter: &Filter, limit: usize) -> Report {
    let costs =
        sum_by_key(profile, filter, |sample| profile.lines.list(sample.lines).first()?.known());
    rank_rows(profile, costs, limit, |id, location| {
        let name = &profile.functions[id].name;
        match location {
            Some(Location { file, line, column }) => {
                format!("{}:{line}:{column} ({name})", profile.lines.paths()[file])
            }
            None => name.clone(),
        }
    })
}

/// The blocks of one function, in the order of their lines and columns.
pub fn blocks(profile: &Profile, filter: &Filter, function: FunctionId) -> Vec<(Location, Cost)> {
    let mut blocks = Vec::new();
    filter.for_each(profile, |sample| {
        if let Some((leaf, Some(at))) = profile.locations_of(sample.stack, sample.lines).next()
            && leaf == function
        {
            blocks.push((at, Cost::from(sample)));
        }
    });
    blocks.sort_by_key(|&(at, _)| at);
    blocks
}

/// The self cost of each innermost function and key.
type Costs<K> = Vec<((FunctionId, K), Cost)>;

fn sum_by_key<K: Copy + Hash + Eq>(
    profile: &Profile,
    filter: &Filter,
    get_key: impl Fn(Sample) -> K,
) -> Costs<K> {
    let mut costs: Groups<_, Cost> = Groups::with_capacity(0);
    filter.for_each(profile, |sample| {
        if let Some(function) = profile.functions_of(sample.stack).next() {
            *costs.value(function.index() / 16, (function, get_key(sample))) += sample.into();
        }
    });
    costs.rows
}

fn rank_rows<K: Copy>(
    profile: &Profile,
    costs: Costs<K>,
    limit: usize,
    format_name: impl Fn(FunctionId, K) -> String,
) -> Report {
    let total = costs.iter().map(|&(_, cost)| cost).sum();
    let label = |&((id, key), _): &_| Row::in_function(profile, id, format_name(id, key));
    Report::ranked(total, costs, limit, |&(_, cost)| (cost, cost), label)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::testing::{function, profile};

    #[test]
    fn only_rows_with_equal_names_include_their_module() {
        let mut profile = profile(&[("main", 4), ("second", 3), ("third", 2), ("unique", 1)]);
        let mut functions = profile.functions.rows().to_vec();
        for (name, path) in [("second", "/a/tool"), ("third", "/b/tool")] {
            let module = Module { name: "tool".into(), path: path.into(), ..Module::default() };
            let homonym = &mut functions[function(&profile, name).index()];
            (homonym.name, homonym.module) = ("main".into(), profile.modules.push(module));
        }
        profile.functions = Default::default();
        functions.into_iter().for_each(|function| _ = profile.functions.push(function));
        let rows = by_address(&profile, &Filter::default(), usize::MAX).unwrap().rows;
        let expected =
            ["0x0 (main) in app", "0x0 (main) in /a/tool", "0x0 (main) in /b/tool", "0x0 (unique)"];
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.name)), expected);
    }
}
