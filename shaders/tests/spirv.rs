//! What the compiled shaders must contain.

use std::collections::{BTreeMap, BTreeSet};

use ondine_shaders::layout::*;
use ondine_shaders::*;

const OP_TYPE_POINTER: u32 = 32;
const OP_MEMBER_DECORATE: u32 = 72;
const OP_GROUP_NON_UNIFORM_ANY: u32 = 335;
const OP_GROUP_NON_UNIFORM_BALLOT: u32 = 339;
const DECORATION_OFFSET: u32 = 35;
const STORAGE_PUSH_CONSTANT: u32 = 9;

/// Each instruction's opcode and operands.
fn instructions(shader: &Shader) -> impl Iterator<Item = (u32, &'static [u32])> {
    let mut rest = &shader.spirv[5..];
    std::iter::from_fn(move || {
        let (instruction, after) = rest.split_at((*rest.first()? >> 16) as usize);
        rest = after;
        Some((instruction[0] & 0xffff, &instruction[1..]))
    })
}

/// The offsets of each struct's members, by the struct's id.
fn structs(shader: &Shader) -> BTreeMap<u32, Vec<usize>> {
    let mut structs = BTreeMap::<u32, Vec<usize>>::new();
    for instruction in instructions(shader) {
        if let (OP_MEMBER_DECORATE, &[id, _, DECORATION_OFFSET, offset]) = instruction {
            structs.entry(id).or_default().push(offset as usize);
        }
    }
    structs
}

fn assert_pushes<T: Shared>(shaders: &[&Shader]) {
    for shader in shaders {
        let mut structs = structs(shader);
        // The block itself is the first struct that push constants point to.
        let block = instructions(shader).find_map(|instruction| match instruction {
            (OP_TYPE_POINTER, &[_, STORAGE_PUSH_CONSTANT, pointee]) => structs.remove(&pointee),
            _ => None,
        });
        assert_eq!(block.as_deref(), Some(T::OFFSETS), "{}", shader.name);
    }
}

fn assert_declares<T: Shared>(shader: &Shader) {
    let found = structs(shader).into_values().any(|offsets| offsets == T::OFFSETS);
    assert!(found, "{} has no struct like {}", shader.name, std::any::type_name::<T>());
}

#[test]
fn rust_and_glsl_agree_on_every_offset() {
    assert_pushes::<ImportPass>(&[&IMPORT, &IMPORT_IMAGE]);
    assert_pushes::<ReadBackPass>(&[&READ_BACK]);
    assert_pushes::<ExportPass>(&[&EXPORT]);
    assert_pushes::<TransformPass>(&[&FORWARD, &INVERSE]);
    assert_pushes::<CoarsePass>(&[&FORWARD_COARSE, &INVERSE_COARSE]);
    assert_pushes::<TilePass>(&[&SURVEY, &COUNT, &PACK, &PYROWAVE_COUNT, &PYROWAVE_PACK]);
    assert_pushes::<AllocatePass>(&[&TABULATE, &ALLOCATE]);
    assert_pushes::<BlockPass>(&[&COUNT_BLOCKS, &PACK_BLOCKS]);
    assert_pushes::<ResolvePass>(&[&RESOLVE]);
    assert_pushes::<ExtendPass>(&[&EXTEND]);
    assert_pushes::<PyramidPass>(&[&PYRAMID]);
    assert_pushes::<SearchPass>(&[&SEARCH_COARSEST, &SEARCH_COARSE, &SEARCH_WHOLE]);
    assert_pushes::<SearchPass>(&[&SEARCH_SPREAD, &SEARCH_REFINE, &SEARCH_CHOOSE]);
    assert_pushes::<MotionPass>(&[&QUANTISE_MOTION, &PACK_MOTION]);
    assert_pushes::<CompensatePass>(&[&COMPENSATE]);
    assert_pushes::<SubtractPass>(&[&SUBTRACT]);
    assert_pushes::<ReconstructPass>(&[&RECONSTRUCT]);
    assert_pushes::<UnpackPass>(&[&UNPACK, &PYROWAVE_UNPACK]);
    assert_pushes::<RestoreRgbPass>(&[&RESTORE_RGB]);
    assert_pushes::<UnpackBlocksPass>(&[&UNPACK_BLOCKS]);
    assert_pushes::<PresentColourPass>(&[&PRESENT_COLOUR]);
    assert_pushes::<PresentAcrossPass>(&[&PRESENT_ACROSS]);
    assert_pushes::<PresentWindowPass>(&[&PRESENT_IMAGE, &PRESENT_BUFFER]);
    assert_declares::<ShownPicture>(&PRESENT_COLOUR);
    assert_declares::<ShownLayer>(&PRESENT_IMAGE);
    assert_declares::<Plane>(&FORWARD);
    assert_declares::<Split>(&FORWARD);
    assert_declares::<CoarsePlane>(&FORWARD_COARSE);
    assert_declares::<ToRgb>(&RESTORE_RGB);
    assert_declares::<Tile>(&SURVEY);
    assert_declares::<TileStats>(&SURVEY);
    assert_declares::<Totals>(&SURVEY);
    assert_declares::<Plan>(&SURVEY);
}

#[test]
fn the_entropy_coders_lanes_share_a_tile_by_ballot_and_vote() {
    for shader in [&PACK, &UNPACK, &PACK_BLOCKS, &UNPACK_BLOCKS, &PACK_MOTION] {
        let opcodes: BTreeSet<u32> = instructions(shader).map(|(opcode, _)| opcode).collect();
        assert!(opcodes.contains(&OP_GROUP_NON_UNIFORM_BALLOT), "{} has no ballot", shader.name);
        assert!(opcodes.contains(&OP_GROUP_NON_UNIFORM_ANY), "{} has no vote", shader.name);
    }
}
