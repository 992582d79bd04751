//! The parts of the capture that Wine can run: all of Direct3D but duplicating and sharing. Each test
//! needs a screen.

use ondine_codec::vulkan::{Device, Instance};
use ondine_codec::{Colour, Layout};
use ondine_stream::Size;
use windows::Win32::Graphics::Direct3D11::D3D11_BIND_SHADER_RESOURCE;
use windows::Win32::Graphics::Dxgi::Common::{
    DXGI_FORMAT, DXGI_FORMAT_B8G8R8A8_UNORM, DXGI_FORMAT_R16G16B16A16_FLOAT,
};
use windows::Win32::Graphics::Dxgi::CreateDXGIFactory1;
use windows::Win32::UI::WindowsAndMessaging::{IDC_ARROW, IDC_IBEAM, LoadCursorW};

use super::compose::DesktopImage;
use super::direct3d::{Direct3d, describe_texture};
use super::output::{DesktopCopy, find_output};
use super::target::Target;
use super::*;
use crate::source::{Cursor, Pixels};
use crate::windows_screen::{PlacedPointer, Rotation};

fn direct3d() -> Arc<Direct3d> {
    // SAFETY: it takes nothing.
    let factory = unsafe { CreateDXGIFactory1() }.unwrap();
    let (adapter, _) = find_output(&factory, &monitor(None).unwrap()).unwrap();
    Arc::new(Direct3d::new(&adapter).unwrap())
}

/// What a duplication makes of a frame with these texels. SDR white is 4 in scRGB.
fn desktop<T>(
    direct3d: &Direct3d,
    format: DXGI_FORMAT,
    width: u32,
    texels: &[T],
    rotation: Rotation,
) -> DesktopImage {
    let size = Size { width, height: texels.len() as u32 / width };
    let description = describe_texture(size, format, D3D11_BIND_SHADER_RESOURCE.0);
    let mut copy = DesktopCopy::default();
    copy.update(direct3d, &direct3d.filled_texture(&description, texels).unwrap()).unwrap();
    copy.image(rotation, || 4.0).unwrap()
}

fn words(target: &Target) -> Vec<Vec<u32>> {
    let Pixels::Memory(picture, _) = target.pixels().unwrap() else { panic!("it is shared") };
    let words = |row: &[u8]| row.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    picture.rows(0).map(words).collect()
}

fn pointer(pixels: &[[u8; 4]], corner: (i32, i32)) -> PlacedPointer {
    let cursor = Cursor { width: pixels.len(), hotspot: (0, 0), pixels: pixels.to_vec() };
    PlacedPointer { cursor: Arc::new(cursor), corner }
}

#[test]
fn a_rotated_desktop_comes_out_upright_and_exact_with_the_pointer_in_its_place() {
    let direct3d = direct3d();
    let texels: [u32; 6] = [0x00_01_02, 0x10_80_ff, 0x7f_fe_03, 0xff_00_00, 0x00_ff_00, 0x20_40_60];
    let [a, b, c, d, e, f] = texels.map(|it| it | 0xff << 24);
    for (rotation, mut expected) in [
        (Rotation::None, vec![vec![a, b, c], vec![d, e, f]]),
        (Rotation::Quarter, vec![vec![d, a], vec![e, b], vec![f, c]]),
        (Rotation::Half, vec![vec![f, e, d], vec![c, b, a]]),
        (Rotation::ThreeQuarters, vec![vec![c, f], vec![b, e], vec![a, d]]),
    ] {
        let desktop = desktop(&direct3d, DXGI_FORMAT_B8G8R8A8_UNORM, 3, &texels, rotation);
        let mut target = Target::new(&direct3d, &desktop, None).unwrap();
        target.draw(&desktop, None).unwrap();
        assert_eq!(words(&target), expected, "{rotation:?}");

        // Its first pixel hangs over the left edge, and its last is clear.
        let pointer = pointer(&[[9, 9, 9, 255], [1, 2, 3, 255], [0; 4]], (-1, 1));
        target.draw(&desktop, Some(&pointer)).unwrap();
        expected[1][0] = 0xff_01_02_03;
        assert_eq!(words(&target), expected, "{rotation:?}");
    }
}

#[test]
fn an_hdr_desktop_becomes_hdr10_with_sdr_white_at_203_nits() {
    // Half-precision numbers.
    let [zero, minus_quarter, four, sixteen, huge] = [0u16, 0xb400, 0x4400, 0x4c00, 0x7000];
    let texels = [
        [zero; 4],
        [four; 4],
        [sixteen; 4],
        [huge; 4],
        [four, zero, zero, zero],
        [minus_quarter, four, zero, zero],
        [sixteen; 4],
    ];
    // By BT.2087 and ST 2084. The last is the pointer's white.
    let expected =
        [[0; 3], [594; 3], [746; 3], [1023; 3], [545, 334, 225], [466, 585, 354], [594; 3]];
    let direct3d = direct3d();
    let desktop = desktop(&direct3d, DXGI_FORMAT_R16G16B16A16_FLOAT, 7, &texels, Rotation::None);
    let mut target = Target::new(&direct3d, &desktop, None).unwrap();
    target.draw(&desktop, Some(&pointer(&[[255; 4]], (6, 0)))).unwrap();
    let (format, layout) = target.pixels().unwrap().kind();
    assert_eq!((layout, format.depth), (Layout::Rgb10, 10));
    assert_eq!(Colour { range: Colour::HDR10.range, ..format.colour }, Colour::HDR10);
    for (word, expected) in words(&target)[0].iter().zip(expected) {
        let codes = [0, 10, 20].map(|shift| word >> shift & 1023);
        let is_near = codes.iter().zip(expected).all(|(code, it)| code.abs_diff(it) <= 1);
        assert!(is_near, "{codes:?} is not {expected:?}");
    }
}

#[test]
fn a_picture_is_copied_for_a_gpu_that_cannot_share_it() {
    let direct3d = direct3d();
    let desktop = desktop(&direct3d, DXGI_FORMAT_B8G8R8A8_UNORM, 1, &[0x12_34_56], Rotation::None);
    let mut adapter = Instance::new().unwrap().adapters().unwrap().remove(0);
    // First it is another GPU. Then it is the same, and Wine refuses to share.
    for luid in [Some(direct3d.luid.map(|byte| !byte)), Some(direct3d.luid)] {
        adapter.luid = luid;
        let device = Device::open(adapter.clone()).unwrap();
        let mut target = Target::new(&direct3d, &desktop, Some(&device)).unwrap();
        target.draw(&desktop, None).unwrap();
        assert_eq!(words(&target), [[0xff_12_34_56]]);
        assert!(target.suits(&desktop, Some(&device)) && !target.suits(&desktop, None));
    }
}

#[test]
fn the_systems_own_pointers_are_read_with_their_hot_spots() {
    for name in [IDC_ARROW, IDC_IBEAM] {
        // SAFETY: the name is one of the system's.
        let cursor = cursor::read_shape(unsafe { LoadCursorW(None, name) }.unwrap()).unwrap();
        assert_eq!(cursor.pixels.len(), cursor.width * cursor.width);
        let (x, y) = (cursor.hotspot.0 as usize, cursor.hotspot.1 as usize);
        assert_ne!(cursor.pixels[y * cursor.width + x][3], 0, "the hot spot is clear");
        let mut solid = cursor.pixels.iter().filter(|&&[.., alpha]| alpha > 200);
        assert!(solid.clone().any(|&[red, ..]| red < 50), "nothing is dark");
        assert!(solid.any(|&[red, ..]| red > 200), "nothing is light");
        assert_eq!(cursor.pixels.last(), Some(&[0; 4]));
    }
}
