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

macro_rules! shaders {
    ($($(#[$doc:meta])* $constant:ident = $name:literal, $path:tt $(, $lanes:ident)?;)*) => {
        $(
            $(#[$doc])*
            pub static $constant: Shader = Shader {
                name: $name,
                spirv: vk_shader_macros::include_glsl!($path, target: vulkan1_2),
                one_subgroup: shaders!(@has $($lanes)?),
                emulated: shaders!(@emulated $path $($lanes)?),
            };
        )*
    };
    (@has) => { false };
    (@has $lanes:ident) => { true };
    (@emulated $path:tt) => { None };
    (@emulated $path:tt $lanes:ident) => {
        cfg_if_emulation!(vk_shader_macros::include_glsl!($path, target: vulkan1_2, define: EMULATE "1"))
    };
}

#[cfg(feature = "emulation")]
macro_rules! cfg_if_emulation {
    ($spirv:expr) => {
        Some($spirv)
    };
}

#[cfg(not(feature = "emulation"))]
macro_rules! cfg_if_emulation {
    ($spirv:expr) => {
        None
    };
}

shaders! {
    /// Any layout to planes. Constants: the layout, and whether samples are 16-bit.
    IMPORT = "import", "glsl/import.comp";
    /// One split of the transform. Constants: whether it is the first, narrow, and of 16-bit samples.
    FORWARD = "forward", "glsl/forward.comp";
    /// Estimates sizes, and finds the tiles that changed. Constant: whether the syntax is PyroWave's.
    SURVEY = "survey", "glsl/survey.comp";
    /// Chooses the ladder of steps.
    AIM = "aim", "glsl/aim.comp";
    /// Sizes tiles exactly.
    COUNT = "count", "glsl/count.comp", one_subgroup;
    /// Finds the blocks that changed, and sizes blocks. Further constants: whether samples are 16-bit,
    /// and the planes in a block.
    COUNT_BLOCKS = "count_blocks", "glsl/count_blocks.comp", one_subgroup;
    /// Fills the budget and places the records.
    ALLOCATE = "allocate", "glsl/allocate.comp";
    /// Writes tiles.
    PACK = "pack", "glsl/pack.comp", one_subgroup;
    /// Writes blocks. Constants as for [`COUNT_BLOCKS`].
    PACK_BLOCKS = "pack_blocks", "glsl/pack_blocks.comp", one_subgroup;
    /// Reads tiles.
    UNPACK = "unpack", "glsl/unpack.comp", one_subgroup;
    /// One split of the inverse transform. Constants as for [`FORWARD`].
    INVERSE = "inverse", "glsl/inverse.comp";
    /// YCbCr planes back to an RGB format's. Constant: whether samples are 16-bit.
    RESTORE_RGB = "restore_rgb", "glsl/restore_rgb.comp";
    /// Reads blocks over the picture. Constants as for [`COUNT_BLOCKS`].
    UNPACK_BLOCKS = "unpack_blocks", "glsl/unpack_blocks.comp", one_subgroup;
    /// Takes the place of [`COUNT`] in PyroWave's syntax.
    PYROWAVE_COUNT = "pyrowave_count", "glsl/pyrowave_count.comp";
    /// Takes the place of [`PACK`] in PyroWave's syntax.
    PYROWAVE_PACK = "pyrowave_pack", "glsl/pyrowave_pack.comp";
    /// Takes the place of [`UNPACK`] in PyroWave's syntax.
    PYROWAVE_UNPACK = "pyrowave_unpack", "glsl/pyrowave_unpack.comp";
    /// Planes to an image's texels. Constant: whether samples are 16-bit.
    EXPORT = "export", "glsl/export.comp";
    /// A decoded picture to upright RGB for a display. Constants: the sampling, whether samples are
    /// 16-bit, the transfer to map from, and whether the primaries are BT.2020's.
    PRESENT_COLOUR = "present_colour", "glsl/present_colour.comp";
    /// Scales that into a window's pixels, under an overlay.
    PRESENT_SCALE = "present_scale", "glsl/present_scale.comp";
}
