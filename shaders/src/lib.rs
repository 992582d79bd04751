//! Ondine's compute shaders, one GLSL file for each pass, and the structs that they share with Rust.

pub mod layout;

/// A compiled pass.
#[derive(Debug)]
pub struct Shader {
    /// Its file's name, without the extension.
    pub name: &'static str,
    /// Its code.
    pub spirv: &'static [u32],
    /// Whether a workgroup is one subgroup, whose size is specialisation constant 0.
    pub one_subgroup: bool,
    /// Such a shader with its subgroup operations done in shared memory, so that it runs at any size.
    /// It is there only with the `emulation` feature.
    pub emulated: Option<&'static [u32]>,
}

/// The words of a file that the build script compiled.
macro_rules! spirv {
    ($($name:expr),+) => {
        &include!(concat!(env!("OUT_DIR"), "/", $($name,)+ ".in"))
    };
}

macro_rules! shaders {
    ($($(#[$doc:meta])* $constant:ident = $name:literal $(, $lanes:ident)?;)*) => {
        $(
            $(#[$doc])*
            pub static $constant: Shader = Shader {
                name: $name,
                spirv: spirv!($name),
                one_subgroup: shaders!(@has $($lanes)?),
                emulated: shaders!(@emulated $name $($lanes)?),
            };
        )*
    };
    (@has) => { false };
    (@has $lanes:ident) => { true };
    (@emulated $name:literal) => { None };
    (@emulated $name:literal $lanes:ident) => { emulated!($name) };
}

#[cfg(feature = "emulation")]
macro_rules! emulated {
    ($name:literal) => {
        Some(spirv!($name, ".emulated"))
    };
}

#[cfg(not(feature = "emulation"))]
macro_rules! emulated {
    ($name:literal) => {
        None
    };
}

shaders! {
    /// Any layout to planes. Constants: the layout, whether samples are 16-bit, and whether it scales.
    IMPORT = "import";
    /// The same from sampled images.
    IMPORT_IMAGE = "import_image";
    /// Copies the bytes of a frame that were written to the host.
    READ_BACK = "read_back";
    /// The luma that the search looks at, and its smaller copies. Constants: whether samples are 16-bit,
    /// and the planes in an exact block.
    PYRAMID = "pyramid";
    /// Repeats the ends of rows.
    EXTEND = "extend";
    /// The full search in the smallest copy.
    SEARCH_COARSEST = "search_coarsest";
    /// The search in one of the other copies.
    SEARCH_COARSE = "search_coarse", one_subgroup;
    /// The search for whole pixels.
    SEARCH_WHOLE = "search_whole", one_subgroup;
    /// Spreads vectors, and estimates their fractions.
    SEARCH_SPREAD = "search_spread", one_subgroup;
    /// The search for quarter pixels.
    SEARCH_REFINE = "search_refine", one_subgroup;
    /// Chooses each block's mode. Further constant: whether samples are 16-bit.
    SEARCH_CHOOSE = "search_choose", one_subgroup;
    /// Makes the motion field cheap to code.
    QUANTISE_MOTION = "quantise_motion";
    /// Writes motion tiles, and gives the verdict on them.
    PACK_MOTION = "pack_motion", one_subgroup;
    /// Makes the prediction. Constant: whether samples are 16-bit.
    COMPENSATE = "compensate", one_subgroup;
    /// Decides which exact blocks there is room for.
    RESOLVE = "resolve";
    /// Makes the residual. Constants as for [`PYRAMID`].
    SUBTRACT = "subtract";
    /// Adds the residual to the prediction. Constants as for [`PYRAMID`].
    RECONSTRUCT = "reconstruct";
    /// One of splits 0 to 2 of the transform. Constants: the split, whether split 0 is narrow, and
    /// whether samples are 16-bit.
    FORWARD = "forward";
    /// Splits 3 and 4.
    FORWARD_COARSE = "forward_coarse";
    /// Estimates sizes, and chooses the ladder of steps. Constant: whether
    /// tiles are coded as bit planes, and not as trees.
    SURVEY = "survey";
    /// Sizes tiles exactly.
    COUNT = "count", one_subgroup;
    /// Finds the blocks that changed, and sizes blocks. Further constants: whether samples are 16-bit,
    /// the planes in a block, and whether frames are of version 2.
    COUNT_BLOCKS = "count_blocks", one_subgroup;
    /// Finds the frame's size at every position on the ladder.
    TABULATE = "tabulate";
    /// Fills the budget and places the records.
    ALLOCATE = "allocate";
    /// Writes tiles. Further constant: whether frames are of version 2.
    PACK = "pack", one_subgroup;
    /// Writes blocks. Constants as for [`COUNT_BLOCKS`].
    PACK_BLOCKS = "pack_blocks", one_subgroup;
    /// Reads tiles.
    UNPACK = "unpack", one_subgroup;
    /// Splits 4 and 3 of the inverse transform.
    INVERSE_COARSE = "inverse_coarse";
    /// One of splits 2 to 0 of the inverse transform. Constants as for [`FORWARD`].
    INVERSE = "inverse";
    /// YCbCr planes back to an RGB format's. Constant: whether samples are 16-bit.
    RESTORE_RGB = "restore_rgb";
    /// Reads blocks over the picture. Further constants as for [`PYRAMID`].
    UNPACK_BLOCKS = "unpack_blocks", one_subgroup;
    /// Takes the place of [`COUNT`] in PyroWave's syntax.
    PYROWAVE_COUNT = "pyrowave_count";
    /// Takes the place of [`PACK`] in PyroWave's syntax.
    PYROWAVE_PACK = "pyrowave_pack";
    /// Takes the place of [`UNPACK`] in PyroWave's syntax.
    PYROWAVE_UNPACK = "pyrowave_unpack";
    /// Planes to an image's texels. Constant: whether samples are 16-bit.
    EXPORT = "export";
    /// A decoded picture to upright RGB for a display. Constants: the sampling, whether samples are
    /// 16-bit, and the transfer and the primaries to map from.
    PRESENT_COLOUR = "present_colour";
    /// Scales the rows of that.
    PRESENT_ACROSS = "present_across";
    /// Fills a window's image with a picture and the layers over it. Constants: those of [`PRESENT_COLOUR`] for a
    /// decoded picture at its own size, whether it takes scaled rows instead, and whether it is HDR10.
    PRESENT_IMAGE = "present_image";
    /// The same into a buffer. Further constants: the bits in a component, and whether red is the lowest.
    PRESENT_BUFFER = "present_buffer";
}
