//! Profiles spelled out as text, for tests.

use crate::Profile;
use crate::profile::{Event, Function, FunctionId, FunctionKind, Module, Sample, Thread};

/// A profile with a sample for each pair of a stack (outermost first, split by spaces) and a weight.
/// The samples are a nanosecond apart.
pub(crate) fn profile(stacks: &[(&str, u64)]) -> Profile {
    let mut profile = Profile::default();
    let module = profile.modules.push(Module { name: "app".into(), ..Module::default() });
    let thread = profile.threads.push(Thread { name: "worker".into(), ..Thread::default() });
    let mut event = Event { has_stacks: true, has_time: true, has_cpu: true, ..Event::default() };
    for &(stack, weight) in stacks {
        let mut frames = Vec::new();
        for name in stack.rsplit(' ') {
            if !profile.functions.rows().iter().any(|function| function.name == name) {
                profile.functions.push(Function {
                    name: name.into(),
                    module,
                    kind: FunctionKind::Named,
                });
            }
            let function = function(&profile, name);
            frames.push(profile.frames.intern(&[function]));
        }
        let stack = profile.stacks.intern(&frames);
        let time_ns = event.samples.len() as u64;
        event.samples.push(Sample {
            time_ns,
            thread,
            stack,
            count: 1,
            weight,
            ..Sample::default()
        });
    }
    profile.events.push(event);
    profile
}

pub(crate) fn function(profile: &Profile, name: &str) -> FunctionId {
    profile.functions.iter().find(|(_, function)| function.name == name).unwrap().0
}

pub(crate) fn spell(profile: &Profile, path: &[FunctionId]) -> String {
    path.iter().map(|&id| profile.functions[id].name.as_str()).collect::<Vec<_>>().join(" ")
}
