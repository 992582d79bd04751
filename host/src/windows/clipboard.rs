//! Reading the clipboard only when it has changed. While one program has it open, no other can copy or paste.

#![expect(unsafe_code, reason = "calls Windows")]

use std::sync::Mutex;

use windows::Win32::System::DataExchange::GetClipboardSequenceNumber;

use crate::{Error, lock};

/// The clipboard's text, with the count of the clipboard's changes at which it was read.
#[derive(Default)]
pub struct LastRead(Mutex<Option<(u32, Option<String>)>>);

impl LastRead {
    pub fn get_or_read(
        &self,
        read: impl FnOnce() -> Result<Option<String>, Error>,
    ) -> Result<Option<String>, Error> {
        // SAFETY: the function has no arguments.
        let changes = unsafe { GetClipboardSequenceNumber() };
        let mut last = lock(&self.0);
        match &*last {
            Some((read_at, text)) if *read_at == changes => Ok(text.clone()),
            _ => Ok(last.insert((changes, read()?)).1.clone()),
        }
    }
}
