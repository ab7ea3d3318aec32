//! Rewrites an FB file for another machine.

use std::io::Write;

use profcodec::fb::{File, Layout};

use super::load;
use crate::import::platform::platform;
use crate::input::Recording;
use crate::{Error, Inputs, Result};

/// The layout that FB files have on the architecture `name`, such as `mips` or `i386`.
pub fn fb_layout(name: &str) -> Result<Layout> {
    let platform = platform(name)?;
    Ok(Layout { order: platform.order, is_padded: platform.u64_align == 8 })
}

/// Writes the FB file among `inputs` again, with its reserved fields and unknown sections, and by
/// default in its own layout.
pub fn rewrite_fb(inputs: &Inputs, layout: Option<Layout>, out: &mut dyn Write) -> Result<()> {
    let Recording::Fb(input) = inputs.recording()? else {
        return Err(Error::Unavailable("the profile is no FB file".into()));
    };
    let bytes = load(input)?;
    let file = File::parse(&bytes).map_err(|error| input.error(error))?;
    let layout = layout.unwrap_or(file.layout());
    // Only sections that overlap can need more.
    let len = file.encoded_len(layout).unwrap_or_default().min(2 * bytes.len() as u64);
    let mut buffer = vec![0; len as usize];
    out.write_all(file.encode(layout, &mut buffer).map_err(|error| input.error(error))?)?;
    Ok(())
}
