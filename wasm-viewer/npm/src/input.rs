//! The caller's files as the engine's sources. Their bytes stay outside WebAssembly's memory.

use std::io;
use std::sync::Arc;

use js_sys::Uint8Array;
use profcodec_engine::{InputFile, Source};
use send_wrapper::SendWrapper;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// See `InputFile` in types.d.ts.
    #[wasm_bindgen(typescript_type = "InputFile")]
    pub type File;

    #[wasm_bindgen(method, getter)]
    fn name(this: &File) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn data(this: &File) -> JsValue;
    #[wasm_bindgen(method, getter)]
    fn size(this: &File) -> Option<f64>;
    #[wasm_bindgen(method, catch)]
    fn read(this: &File, position: f64, length: usize) -> Result<JsValue, js_sys::Error>;
}

struct CallersFile {
    file: SendWrapper<File>,
    size: u64,
}

impl File {
    pub(crate) fn into_input(self) -> Result<InputFile, JsError> {
        let size =
            self.data().dyn_ref().map(|data: &Uint8Array| data.length().into()).or(self.size());
        let (path, size) = self.name().zip(size).ok_or_else(|| {
            JsError::new("a file is { name, data } with a Uint8Array, or { name, size, read }")
        })?;
        let source = CallersFile { file: SendWrapper::new(self), size: size as u64 };
        Ok(InputFile { path, source: Arc::new(source) })
    }
}

impl Source for CallersFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = match self.file.data().dyn_ref::<Uint8Array>() {
            Some(data) => data.subarray(offset.min(self.size) as u32, data.length()),
            None => (self.file.read(offset as f64, buffer.len()))
                .map_err(|error| io::Error::other(String::from(error.to_string())))?
                .dyn_into()
                .map_err(|_| io::Error::other("read() must return a Uint8Array"))?,
        };
        let len = buffer.len().min(bytes.length() as usize);
        bytes.subarray(0, len as u32).copy_to(&mut buffer[..len]);
        Ok(len)
    }
}
