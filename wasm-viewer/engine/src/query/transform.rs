//! Reshapes call stacks.

use serde::{Deserialize, Serialize};

use super::{Filter, matching_functions};
use crate::Profile;
use crate::profile::{FunctionId, Id, StackId};

/// A change to every stack. Functions are given by their whole name, which stays the same when
/// a profile is imported again and across builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transform {
    /// Keeps the stacks that hold the function, and starts them at its outermost call.
    Focus(String),
    /// Charges the function's cost to its caller. It stays where it has none.
    Merge(String),
    /// Leaves out the stacks that hold the function.
    Drop(String),
    /// Joins the calls that a function makes to itself, directly or through others.
    CollapseRecursion,
}

impl Transform {
    /// The name of the function that it acts on.
    pub fn function(&self) -> Option<&str> {
        match self {
            Self::Focus(name) | Self::Merge(name) | Self::Drop(name) => Some(name),
            Self::CollapseRecursion => None,
        }
    }

    pub(super) fn drops_samples(&self) -> bool {
        matches!(self, Self::Focus(_) | Self::Drop(_))
    }
}

/// Applies a filter's search and transforms to one stack at a time.
pub(crate) struct Shaper<'a> {
    profile: &'a Profile,
    searched: Option<Vec<bool>>,
    /// Each transform, with whether it acts on each function.
    steps: Vec<(&'a Transform, Vec<bool>)>,
    path: Vec<FunctionId>,
}

impl<'a> Shaper<'a> {
    pub(crate) fn new(profile: &'a Profile, filter: &'a Filter) -> Self {
        let step = |transform: &'a Transform| {
            let names = profile.functions.rows().iter().map(|function| function.name.as_str());
            (transform, names.map(|name| Some(name) == transform.function()).collect())
        };
        Self {
            profile,
            searched: (!filter.search.is_empty())
                .then(|| matching_functions(profile, &filter.search)),
            steps: filter.transforms.iter().map(step).collect(),
            path: Vec::new(),
        }
    }

    /// What becomes of `stack`, outermost function first, or `None` if it is left out.
    pub(crate) fn path(&mut self, stack: StackId) -> Option<&[FunctionId]> {
        let path = &mut self.path;
        path.clear();
        for &frame in self.profile.stacks[stack].iter().rev() {
            match self.profile.frames[frame] {
                [only] => path.push(only),
                ref inlined => path.extend(inlined.iter().rev()),
            }
        }
        if self.searched.as_ref().is_some_and(|found| !path.iter().any(|id| found[id.index()])) {
            return None;
        }
        for (transform, marked) in &mut self.steps {
            let is_marked = |id: &FunctionId| marked[id.index()];
            match transform {
                Transform::Focus(_) => drop(path.drain(..path.iter().position(is_marked)?)),
                Transform::Merge(_) if path.iter().all(is_marked) => path.truncate(1),
                Transform::Merge(_) => path.retain(|id| !is_marked(id)),
                Transform::Drop(_) if path.iter().any(is_marked) => return None,
                Transform::Drop(_) => {}
                Transform::CollapseRecursion => collapse(path, marked),
            }
        }
        Some(path)
    }
}

/// Cuts out each stretch of `path` that returns to a function. `on_path` starts and ends all false.
fn collapse(path: &mut Vec<FunctionId>, on_path: &mut [bool]) {
    let mut kept = 0;
    for index in 0..path.len() {
        let function = path[index];
        while on_path[function.index()] {
            kept -= 1;
            on_path[path[kept].index()] = false;
        }
        on_path[function.index()] = true;
        path[kept] = function;
        kept += 1;
    }
    path.truncate(kept);
    path.iter().for_each(|function| on_path[function.index()] = false);
}

#[cfg(test)]
mod tests {
    use super::Transform::{self, *};
    use crate::query::testing::{profile, spell};
    use crate::query::{Filter, Selection};

    fn reshape(transforms: Vec<Transform>) -> Vec<String> {
        let profile = profile(&[("main eval call eval add", 1), ("main print", 1), ("eval", 1)]);
        let selection = Selection::new(&profile, &Filter { transforms, ..Filter::default() });
        selection.paths().map(|(path, _)| spell(&profile, path)).collect()
    }

    #[test]
    fn each_transform_reshapes_the_stacks() {
        let eval = || "eval".to_owned();
        assert_eq!(reshape(vec![Focus(eval())]), ["eval call eval add", "eval"]);
        assert_eq!(reshape(vec![Merge(eval())]), ["main call add", "main print", "eval"]);
        assert_eq!(reshape(vec![Drop(eval())]), ["main print"]);
        assert_eq!(reshape(vec![CollapseRecursion]), ["main eval add", "main print", "eval"]);
    }

    #[test]
    fn a_transform_sees_what_the_one_before_left() {
        assert_eq!(reshape(vec![Focus("call".into()), Drop("main".into())]), ["call eval add"]);
    }
}
