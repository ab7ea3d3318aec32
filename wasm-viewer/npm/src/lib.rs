//! The engine for JavaScript. wasm-bindgen turns these comments into those of the TypeScript types.
#![cfg(target_arch = "wasm32")]

mod input;

use js_sys::JSON;
use profcodec_engine::query::{self, Direction, Filter, Key};
use profcodec_engine::{Inputs, LineDetail, Options, export, import};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");

/// A recording, ready for questions. `free()` gives back its memory.
#[wasm_bindgen]
pub struct Profile {
    inputs: Inputs,
    options: Options,
    profile: profcodec_engine::Profile,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OpenOptions {
    no_inline: bool,
    accept_unverified: bool,
    session: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Folded,
    Pprof,
    Speedscope,
    Svg,
}

/// Opens the profile among `files`, and names its addresses from the others.
/// Throws if nothing can be read. Damage that leaves a result is in the summary's warnings.
#[wasm_bindgen]
pub fn open(
    files: Vec<input::File>,
    #[wasm_bindgen(unchecked_optional_param_type = "OpenOptions")] options: JsValue,
) -> Result<Profile, JsError> {
    let OpenOptions { no_inline, accept_unverified, session } =
        from_js::<Option<_>>(&options)?.unwrap_or_default();
    let options = Options { no_inline, accept_unverified, session, ..Options::default() };
    let mut inputs = Inputs::default();
    inputs.add(files.into_iter().map(input::File::into_input).collect::<Result<Vec<_>, _>>()?)?;
    let profile = pollster::block_on(import(&inputs, &options, &mut |_| {}))?;
    Ok(Profile { inputs, options, profile })
}

#[wasm_bindgen]
impl Profile {
    /// What was recorded and where, as `profcodec info --json` prints it.
    #[wasm_bindgen(unchecked_return_type = "Summary")]
    pub fn summary(&self) -> Result<JsValue, JsError> {
        to_js(&query::summary(&self.profile))
    }

    /// A table of costs, by function unless `by` says otherwise.
    #[wasm_bindgen(unchecked_return_type = "Report")]
    pub fn report(
        &mut self,
        #[wasm_bindgen(unchecked_optional_param_type = "Key")] by: JsValue,
        #[wasm_bindgen(unchecked_optional_param_type = "Filter")] filter: JsValue,
    ) -> Result<JsValue, JsError> {
        let key = from_js::<Option<Key>>(&by)?.unwrap_or_default();
        // Only this table needs the line of every call, which costs time and memory.
        if key == Key::Line && self.options.lines != LineDetail::CallSites {
            let options = Options { lines: LineDetail::CallSites, ..self.options.clone() };
            self.profile = pollster::block_on(import(&self.inputs, &options, &mut |_| {}))?;
            self.options = options;
        }
        to_js(&query::report(&self.profile, &self.filter(&filter)?, key)?)
    }

    /// The bytes of a file for another tool.
    pub fn convert(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Format")] format: JsValue,
        #[wasm_bindgen(unchecked_optional_param_type = "Filter")] filter: JsValue,
    ) -> Result<Vec<u8>, JsError> {
        let (profile, filter, mut file) = (&self.profile, &self.filter(&filter)?, Vec::new());
        match from_js(&format)? {
            Format::Folded => export::folded(profile, filter, &mut file),
            Format::Pprof => export::pprof(profile, filter, &mut file),
            Format::Speedscope => export::speedscope(profile, filter, &mut file),
            Format::Svg => export::svg(profile, filter, Direction::TopDown, &[], &mut file),
        }?;
        Ok(file)
    }

    fn filter(&self, given: &JsValue) -> Result<Filter, JsError> {
        let mut fields = serde_json::to_value(Filter::event(self.profile.default_event()))?;
        for (name, value) in from_js::<Option<serde_json::Map<_, _>>>(given)?.unwrap_or_default() {
            let unknown = || JsError::new(&format!("a filter has no field called {name}"));
            *fields.get_mut(&name).ok_or_else(unknown)? = value;
        }
        let filter: Filter = serde_json::from_value(fields)?;
        match self.profile.events.get(filter.event) {
            Some(_) => Ok(filter),
            None => Err(JsError::new(&format!("the profile has no event {}", filter.event.0))),
        }
    }
}

fn from_js<T: DeserializeOwned>(value: &JsValue) -> Result<T, JsError> {
    let text = JSON::stringify(value).map_err(|_| JsError::new("an argument is not plain data"))?;
    Ok(serde_json::from_str(&text.as_string().unwrap_or("null".into()))?)
}

fn to_js(value: &impl Serialize) -> Result<JsValue, JsError> {
    Ok(JSON::parse(&serde_json::to_string(value)?).expect("serde_json writes JSON"))
}
