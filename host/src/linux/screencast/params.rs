//! What is offered to a compositor, and what it answers.

use std::sync::Arc;

use ondine_codec::vulkan::Device;
use ondine_codec::vulkan::ash::vk;
use ondine_codec::{Format, Layout};
use ondine_stream::Size;
use pipewire::spa::param::ParamType;
use pipewire::spa::param::format::{FormatProperties, MediaSubtype, MediaType};
use pipewire::spa::param::video::{VideoFormat, VideoInfoRaw};
use pipewire::spa::pod::{ChoiceValue, Object, Pod, Property, PropertyFlags, Value, property};
use pipewire::spa::sys;
use pipewire::spa::utils::{Choice, ChoiceEnum, ChoiceFlags, Fraction, Id, SpaTypes};

use super::linear::LINEAR;
use crate::source::screen_format;

/// The formats that can be coded, best first, each with the Vulkan format of a dma-buf that holds it.
const FORMATS: [(VideoFormat, Layout, Option<vk::Format>); 10] = [
    (VideoFormat::BGRx, Layout::Bgra, Some(vk::Format::B8G8R8A8_UNORM)),
    (VideoFormat::BGRA, Layout::Bgra, Some(vk::Format::B8G8R8A8_UNORM)),
    (VideoFormat::RGBx, Layout::Rgba, Some(vk::Format::R8G8B8A8_UNORM)),
    (VideoFormat::RGBA, Layout::Rgba, Some(vk::Format::R8G8B8A8_UNORM)),
    (VideoFormat::xRGB_210LE, Layout::Bgr10, Some(vk::Format::A2R10G10B10_UNORM_PACK32)),
    (VideoFormat::ARGB_210LE, Layout::Bgr10, Some(vk::Format::A2R10G10B10_UNORM_PACK32)),
    (VideoFormat::xBGR_210LE, Layout::Rgb10, Some(vk::Format::A2B10G10R10_UNORM_PACK32)),
    (VideoFormat::ABGR_210LE, Layout::Rgb10, Some(vk::Format::A2B10G10R10_UNORM_PACK32)),
    (VideoFormat::BGR, Layout::Bgr, None),
    (VideoFormat::RGB, Layout::Rgb, None),
];
/// A rate of zero means that frames come whenever the screen changes.
const VARIABLE_RATE: Fraction = Fraction { num: 0, denom: 1 };
/// The side of the largest cursor that there is room for. Mutter asks for 384.
const MAX_CURSOR_SIDE: usize = 1024;
/// The capture holds one buffer while the next waits for it, and the compositor needs a third to draw in.
/// The portal of wlroots would make only two.
const BUFFER_COUNTS: ChoiceEnum<i32> = ChoiceEnum::Range { default: 8, min: 3, max: 32 };

/// The dma-bufs that are offered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offer {
    modifiers: Vec<(vk::Format, u64)>,
}

impl Offer {
    /// All that `device` can import, or with none, all that can be mapped.
    pub fn new(device: Option<&Arc<Device>>) -> Self {
        let mut formats: Vec<_> = FORMATS.iter().filter_map(|&(.., format)| format).collect();
        formats.dedup();
        let modifiers = formats.into_iter().flat_map(|format| {
            let modifiers = device.map(|device| device.dma_buf_modifiers(format));
            modifiers.unwrap_or(vec![LINEAR]).into_iter().map(move |modifier| (format, modifier))
        });
        Self { modifiers: modifiers.collect() }
    }

    /// Takes back one that could not be imported after all, and returns whether it was offered.
    pub fn withdraw(&mut self, dma_buf: (vk::Format, u64)) -> bool {
        self.modifiers.extract_if(.., |offered| *offered == dma_buf).count() > 0
    }

    /// The formats, with dma-bufs before shared memory. That is not only for speed: while a game's
    /// buffers go straight to the display, Mutter records nothing into memory.
    pub fn to_params(&self) -> Vec<Object> {
        let dma_bufs = FORMATS.iter().filter_map(|&(format, _, vulkan)| {
            let modifiers = self.modifiers.iter().filter(|&&(it, _)| Some(it) == vulkan);
            let alternatives: Vec<_> = modifiers.map(|&(_, modifier)| modifier as i64).collect();
            let choice = ChoiceEnum::Enum { default: *alternatives.first()?, alternatives };
            // The compositor picks the modifier, since only it knows which it can allocate.
            let modifier = Property {
                key: FormatProperties::VideoModifier.as_raw(),
                flags: PropertyFlags::MANDATORY
                    | PropertyFlags::from_bits_retain(sys::SPA_POD_PROP_FLAG_DONT_FIXATE),
                value: Value::Choice(ChoiceValue::Long(Choice(ChoiceFlags::empty(), choice))),
            };
            Some(vec![property!(FormatProperties::VideoFormat, Id, format), modifier])
        });
        let alternatives = FORMATS.map(|(format, ..)| Id(format.as_raw())).to_vec();
        let any = Choice(
            ChoiceFlags::empty(),
            ChoiceEnum::Enum { default: alternatives[0], alternatives },
        );
        let memory = Property::new(
            FormatProperties::VideoFormat.as_raw(),
            Value::Choice(ChoiceValue::Id(any)),
        );
        dma_bufs.chain([vec![memory]]).flat_map(with_rates).collect()
    }
}

/// A format with no limit on its rate, and then with whatever limit the compositor likes.
///
/// Under a limit, Mutter skips a frame that comes the least bit early. One range for both would not do,
/// because some versions of PipeWire would settle on its lowest rate above zero.
fn with_rates(mut properties: Vec<Property>) -> [Object; 2] {
    let kind = [
        property!(FormatProperties::MediaType, Id, MediaType::Video),
        property!(FormatProperties::MediaSubtype, Id, MediaSubtype::Raw),
    ];
    properties.splice(..0, kind);
    let (type_, id) = (SpaTypes::ObjectParamFormat.as_raw(), ParamType::EnumFormat.as_raw());
    let limited = Object { type_, id, properties };
    let mut unlimited = limited.clone();
    unlimited.properties.extend([
        property!(FormatProperties::VideoFramerate, Fraction, VARIABLE_RATE),
        property!(FormatProperties::VideoMaxFramerate, Fraction, VARIABLE_RATE),
    ]);
    [unlimited, limited]
}

/// The format that was agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agreed {
    pub format: Format,
    pub layout: Layout,
    /// The Vulkan format and the modifier, if buffers are dma-bufs.
    pub dma_buf: Option<(vk::Format, u64)>,
}

impl Agreed {
    pub fn parse(pod: &Pod) -> Option<Self> {
        let mut info = VideoInfoRaw::new();
        info.parse(pod).ok()?;
        let &(_, layout, vulkan) = FORMATS.iter().find(|&&(format, ..)| format == info.format())?;
        let has_modifier =
            pod.as_object().ok()?.find_prop(Id(FormatProperties::VideoModifier.as_raw())).is_some();
        let size = Size { width: info.size().width, height: info.size().height };
        let dma_buf = vulkan.filter(|_| has_modifier).map(|format| (format, info.modifier()));
        Some(Self { format: screen_format(size, layout), layout, dma_buf })
    }

    /// The kind of buffer that goes with it, and the metadata that is wanted.
    pub fn buffer_params(&self) -> Vec<Object> {
        let types = match self.dma_buf {
            Some(_) => 1 << sys::SPA_DATA_DmaBuf,
            None => 1 << sys::SPA_DATA_MemFd | 1 << sys::SPA_DATA_MemPtr,
        };
        let int = |choice| Value::Choice(ChoiceValue::Int(Choice(ChoiceFlags::empty(), choice)));
        let types = int(ChoiceEnum::Flags { default: types, flags: Vec::new() });
        let buffers = Object {
            type_: SpaTypes::ObjectParamBuffers.as_raw(),
            id: ParamType::Buffers.as_raw(),
            properties: vec![
                Property::new(sys::SPA_PARAM_BUFFERS_buffers, int(BUFFER_COUNTS)),
                Property::new(sys::SPA_PARAM_BUFFERS_dataType, types),
            ],
        };
        let meta = |kind, size| Object {
            type_: SpaTypes::ObjectParamMeta.as_raw(),
            id: ParamType::Meta.as_raw(),
            properties: vec![
                Property::new(sys::SPA_PARAM_META_type, Value::Id(Id(kind))),
                Property::new(sys::SPA_PARAM_META_size, size),
            ],
        };
        let cursor = |side: usize| {
            (size_of::<sys::spa_meta_cursor>()
                + size_of::<sys::spa_meta_bitmap>()
                + 4 * side * side) as i32
        };
        let cursors = ChoiceEnum::Range {
            default: cursor(256),
            min: cursor(1),
            max: cursor(MAX_CURSOR_SIDE),
        };
        vec![
            buffers,
            meta(sys::SPA_META_Header, Value::Int(size_of::<sys::spa_meta_header>() as i32)),
            meta(
                sys::SPA_META_VideoTransform,
                Value::Int(size_of::<sys::spa_meta_videotransform>() as i32),
            ),
            meta(sys::SPA_META_Cursor, int(cursors)),
        ]
    }
}
