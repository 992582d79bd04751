//! Running pipelines, in this process or in GStreamer's own tools, and reading their output.

use std::process::Command;

use gst::prelude::*;
use gst_video::prelude::*;
use ondine_tests::{Run, Sandbox};

/// How long anything may take before it counts as a hang.
const PATIENCE: gst::ClockTime = gst::ClockTime::from_seconds(120);

/// The end of a description, from which [`Pipeline`] takes samples.
pub const SINK: &str = "appsink name=sink sync=false wait-on-eos=false";
/// The start of a description, into which [`Pipeline`] puts samples.
pub const SOURCE: &str = "appsrc name=input format=time max-bytes=0";
pub const ENCODER: &str = "ondineenc name=encoder backend=cpu threads=1";
pub const DECODER: &str = "ondinedec name=decoder backend=cpu threads=1";

/// Starts GStreamer. The tests and the plugin each have a copy of its Rust bindings, and two copies
/// that make their allocators at the same moment collide, so this one's is made before the plugin loads.
pub fn init() {
    gst::init().unwrap();
    gst::rust_allocator();
}

pub struct Pipeline(pub gst::Pipeline);

/// What a pipeline gave until it ended.
#[derive(Debug, Default)]
pub struct Output {
    pub samples: Vec<gst::Sample>,
    pub warnings: Vec<String>,
    pub dropped_as_late: usize,
    pub error: Option<String>,
}

impl Pipeline {
    pub fn new(description: &str) -> Self {
        init();
        Self(gst::parse::launch(description).unwrap().downcast().unwrap())
    }

    pub fn playing(description: &str) -> Self {
        let pipeline = Self::new(description);
        pipeline.play();
        pipeline
    }

    pub fn element(&self, name: &str) -> gst::Element {
        self.0.by_name(name).unwrap()
    }

    /// A failure shows as an error message.
    pub fn play(&self) {
        let _ = self.0.set_state(gst::State::Playing);
    }

    /// Pauses, and waits until the sink has a frame or the end.
    #[track_caller]
    pub fn preroll(&self) {
        self.0.set_state(gst::State::Paused).unwrap();
        assert_eq!(self.0.state(PATIENCE).0, Ok(gst::StateChangeSuccess::Success));
    }

    /// The frame that a paused pipeline shows, or none at the end of the video.
    #[track_caller]
    pub fn shown(&self) -> Option<gst::Sample> {
        self.preroll();
        self.element("sink").emit_by_name("try-pull-preroll", &[&PATIENCE.nseconds()])
    }

    pub fn push(&self, sample: &gst::Sample) {
        // The sample's segment is that of the pipeline that made it, and appsrc should make its own.
        let source = self.element("input");
        source.set_property("caps", sample.caps_owned());
        // A failure shows as an error message.
        let _ = source
            .emit_by_name::<gst::FlowReturn>("push-buffer", &[&sample.buffer_owned().unwrap()]);
    }

    /// Pushes one sample, and waits for the one that comes of it.
    #[track_caller]
    pub fn exchange(&self, sample: &gst::Sample) -> gst::Sample {
        self.push(sample);
        let sink = self.element("sink");
        sink.emit_by_name::<Option<_>>("try-pull-sample", &[&PATIENCE.nseconds()]).unwrap()
    }

    /// Plays to the end or to the first error.
    #[track_caller]
    pub fn finish(&self) -> Output {
        self.play();
        if let Some(source) = self.0.by_name("input") {
            let _ = source.emit_by_name::<gst::FlowReturn>("end-of-stream", &[]);
        }
        let (bus, mut output) = (self.0.bus().unwrap(), Output::default());
        while output.error.is_none() {
            match bus.timed_pop(PATIENCE).expect("the pipeline hangs").view() {
                gst::MessageView::Eos(_) => break,
                gst::MessageView::Error(it) => output.error = Some(it.error().to_string()),
                gst::MessageView::Warning(it) => output.warnings.push(it.error().to_string()),
                gst::MessageView::Qos(_) => output.dropped_as_late += 1,
                _ => {}
            }
        }
        if let Some(sink) = self.0.by_name("sink") {
            let pull = || sink.emit_by_name::<Option<gst::Sample>>("try-pull-sample", &[&0u64]);
            output.samples.extend(std::iter::from_fn(pull));
        }
        output
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.0.set_state(gst::State::Null).unwrap();
    }
}

impl Output {
    /// The samples of a pipeline that had no complaint.
    #[track_caller]
    pub fn clean(self) -> Vec<gst::Sample> {
        assert_eq!((self.error, self.warnings), (None, vec![]));
        self.samples
    }
}

/// The samples that `description` gives.
#[track_caller]
pub fn run(description: &str) -> Vec<gst::Sample> {
    Pipeline::new(&format!("{description} ! {SINK}")).finish().clean()
}

/// What `elements` make of `samples`.
#[track_caller]
pub fn through(samples: &[gst::Sample], elements: &str) -> Output {
    let pipeline = Pipeline::playing(&format!("{SOURCE} ! {elements} ! {SINK}"));
    samples.iter().for_each(|sample| pipeline.push(sample));
    pipeline.finish()
}

/// A moving picture at 30 fps. `fields` are added to its caps.
pub fn video(frames: usize, fields: &str) -> Vec<gst::Sample> {
    let source = format!("videotestsrc num-buffers={frames} horizontal-speed=3");
    run(&format!("{source} ! video/x-raw,framerate=30/1,{fields}"))
}

/// The same in a small and ordinary format.
pub fn small_video(frames: usize) -> Vec<gst::Sample> {
    video(frames, "format=I420,width=96,height=64")
}

/// One of GStreamer's tools.
///
/// `gst-launch-1.0` hangs if a streaming thread fails before its main loop runs. Tests that expect such
/// an error use [`Pipeline`].
pub fn tool(sandbox: &Sandbox, name: &str, words: &str) -> Command {
    sandbox.command(format!("gst-{name}-1.0"), words)
}

/// A source that reads the file `name`.
pub fn file(sandbox: &Sandbox, name: &str) -> String {
    format!("filesrc location={}", sandbox.path(name).display())
}

/// Has `ondine encode` write `name`, from FFmpeg's moving test picture at 30 fps.
pub fn encode(sandbox: &Sandbox, name: &str, ffmpeg_options: &str, options: &str) {
    let picture = "-f lavfi -i testsrc2=s=96x64:r=30";
    sandbox.ffmpeg(&format!("{picture} {ffmpeg_options} -c:v ffv1 source.mkv"));
    sandbox
        .ondine(&format!("encode source.mkv -o {name} --force --backend cpu {options}"))
        .succeeds();
}

/// The frames that `ondine decode` makes of `name`, damaged or not, each as Y4M holds it.
pub fn decoded_by_ondine(sandbox: &Sandbox, name: &str) -> Vec<Vec<u8>> {
    y4m_frames(&sandbox.ondine(&format!("decode {name} -o - --backend cpu")).start().wait().stdout)
}

/// The frames of a Y4M file.
pub fn y4m_frames(y4m: &[u8]) -> Vec<Vec<u8>> {
    let marks: Vec<_> = (0..y4m.len()).filter(|&at| y4m[at..].starts_with(b"FRAME\n")).collect();
    assert!(!marks.is_empty());
    let ends = marks.iter().copied().skip(1).chain([y4m.len()]);
    marks.iter().zip(ends).map(|(start, end)| y4m[start + 6..end].to_vec()).collect()
}

pub fn bytes(sample: &gst::Sample) -> Vec<u8> {
    sample.buffer().unwrap().map_readable().unwrap().to_vec()
}

/// The same sample with other bytes.
pub fn with_bytes(sample: &gst::Sample, bytes: Vec<u8>) -> gst::Sample {
    let mut buffer = sample.buffer().unwrap().copy();
    buffer.make_mut().replace_all_memory(gst::Memory::from_mut_slice(bytes));
    gst::Sample::builder().buffer(&buffer).caps(&sample.caps_owned().unwrap()).build()
}

pub fn has_flag(sample: &gst::Sample, flag: gst::BufferFlags) -> bool {
    sample.buffer().unwrap().flags().contains(flag)
}

/// In milliseconds, to the nearest.
pub fn time(sample: &gst::Sample) -> u64 {
    (sample.buffer().unwrap().pts().unwrap().useconds() + 500) / 1000
}

/// A field of the sample's caps, as text.
#[track_caller]
pub fn field(sample: &gst::Sample, name: &str) -> String {
    let value = sample.caps().unwrap().structure(0).unwrap().value(name).unwrap();
    value.get::<String>().unwrap_or_else(|_| value.serialize().unwrap().into())
}

/// The stored bytes of a raw frame's components but alpha, one after another and without padding.
pub fn pixels(sample: &gst::Sample) -> Vec<u8> {
    let info = gst_video::VideoInfo::from_caps(sample.caps().unwrap()).unwrap();
    let buffer = sample.buffer().unwrap();
    let frame = gst_video::VideoFrameRef::from_buffer_ref_readable(buffer, &info).unwrap();
    let mut pixels = Vec::new();
    for component in 0..frame.n_components().min(3) {
        let size = frame.comp_depth(component).div_ceil(8) as usize;
        // GStreamer misstates the offset of Cr in P010.
        let offset = (frame.comp_poffset(component) as usize).next_multiple_of(size);
        let data = &frame.plane_data(frame.comp_plane(component)).unwrap()[offset..];
        for y in 0..frame.comp_height(component) as i32 {
            for x in 0..frame.comp_width(component) as i32 {
                let at = y * frame.comp_stride(component) + x * frame.comp_pstride(component);
                pixels.extend(&data[at as usize..][..size]);
            }
        }
    }
    pixels
}

pub fn all_pixels(samples: &[gst::Sample]) -> Vec<Vec<u8>> {
    samples.iter().map(pixels).collect()
}
