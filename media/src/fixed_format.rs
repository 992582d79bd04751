//! Converting pictures to the single format of a file that has only one, and warning of what that loses.

use ondine_codec::{Colour, Format, PictureRef, Sampling};

use crate::{Converter, Result, describe};

/// `format`, with the chroma and the depth of `other` where those hold more. The size stays.
pub(crate) fn widened(format: Format, other: &Format) -> Format {
    let depth = format.depth.max(other.depth);
    // The samplings are numbered in order of how much colour detail they hold.
    if other.sampling as u8 <= format.sampling as u8 {
        return Format { depth, ..format };
    }
    // The old colour tags cannot describe the new sampling if it was grey, which has no matrix or
    // siting, or if it becomes RGB, which has no limited range.
    let is_other_kind = format.sampling == Sampling::Grey || other.sampling == Sampling::Rgb;
    let colour = if is_other_kind { other.colour } else { format.colour };
    Format { depth, sampling: other.sampling, colour, ..format }
}

/// What a picture of the format `own` loses when it is converted to the format `file`.
fn losses(own: &Format, file: &Format) -> impl Iterator<Item = &'static str> {
    let is_grey = |format: &Format| format.sampling == Sampling::Grey;
    let is_rgb = |format: &Format| format.sampling == Sampling::Rgb;
    let light = |colour: Colour| (colour.primaries, colour.transfer);
    let codes = |colour: Colour| (colour.range, (!is_grey(own)).then_some(colour.matrix));
    let is_recoded =
        codes(own.colour) != codes(file.colour) || is_rgb(own) != is_rgb(file) && !is_grey(own);
    let losses = [
        ((own.width, own.height) != (file.width, file.height), "its size"),
        (is_grey(file) && !is_grey(own), "its colour"),
        (!is_grey(file) && own.sampling as u8 > file.sampling as u8, "detail in its colour"),
        (own.depth > file.depth, "its depth"),
        (light(own.colour) != light(file.colour), "its primaries and transfer"),
        (is_recoded && !is_grey(file), "its exact samples"),
    ];
    losses.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what))
}

/// Converts pictures to one format.
pub(crate) struct FixedFormat {
    /// The format to convert to. If none was given, it is that of the first picture.
    format: Option<Format>,
    /// Ends the warning, by naming a kind of file that would keep each picture as it is.
    alternative: &'static str,
    warned_of: Vec<&'static str>,
    converter: Converter,
}

impl FixedFormat {
    pub fn new(format: Option<Format>, alternative: &'static str) -> Self {
        Self { format, alternative, warned_of: Vec::new(), converter: Converter::default() }
    }

    /// Whether a picture of `own` format would lose chroma or depth.
    pub fn is_too_narrow(&self, own: &Format) -> bool {
        self.format.is_some_and(|format| widened(format, own) != format)
    }

    /// Converts the picture of frame `number` to what [`FixedFormat::format_for`] gives.
    pub fn convert<'a>(
        &'a mut self,
        picture: &PictureRef<'a>,
        own: Format,
        number: u64,
    ) -> Result<PictureRef<'a>> {
        let format = self.format_for(own, number);
        self.converter.convert(picture, format)
    }

    /// The format to convert frame `number` to. Its losses are judged against `own`, the format in
    /// which the file would store this picture if it were alone. Each kind of loss gets one
    /// warning.
    pub fn format_for(&mut self, own: Format, number: u64) -> Format {
        let format = *self.format.get_or_insert(own);
        let lost: Vec<_> =
            losses(&own, &format).filter(|what| !self.warned_of.contains(what)).collect();
        if !lost.is_empty() {
            tracing::warn!(
                "the size or format changes at frame {number} ({}), which is converted to the file's ({}) and loses {}; {}",
                describe(&own),
                describe(&format),
                lost.join(" and "),
                self.alternative
            );
            self.warned_of.extend(lost);
        }
        format
    }
}
