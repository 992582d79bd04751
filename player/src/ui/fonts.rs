//! The built-in fonts, and the system's for names in other scripts.

use std::collections::HashSet;
use std::sync::Arc;

use egui::epaint::ClippedShape;
use egui::{Context, FontData, FontDefinitions, FontFamily, Shape};
use skrifa::{FontRef, MetadataProvider};

/// Anyone on the network can announce a name, and each search may open every font on the machine.
const MOST_SEARCHES: usize = 24;
/// What the names of the system's plain fonts have in common, such as Noto Sans or Yu Gothic UI.
const SANS_MARK: &str = if cfg!(windows) { "UI" } else { "Sans" };

pub struct Fonts {
    definitions: FontDefinitions,
    /// Listed only once a letter is missing.
    system: Option<fontdb::Database>,
    /// The letters that the system's fonts were searched for.
    searched: HashSet<char>,
}

impl Fonts {
    pub fn install(context: &Context) -> Self {
        let definitions = FontDefinitions::empty();
        let mut fonts = Self { definitions, system: None, searched: HashSet::new() };
        fonts.add(FontData::from_static(epaint_default_fonts::UBUNTU_LIGHT));
        fonts.add(FontData::from_static(epaint_default_fonts::HACK_REGULAR));
        fonts.definitions.families.entry(FontFamily::Monospace).or_default().reverse();
        context.set_fonts(fonts.definitions.clone());
        fonts
    }

    /// Adds fonts for the letters in `shapes` that have none, and returns whether it found any.
    pub fn cover(&mut self, context: &Context, shapes: &[ClippedShape]) -> bool {
        let texts = shapes.iter().filter_map(|clipped| match &clipped.shape {
            Shape::Text(text) => Some(text.galley.text()),
            _ => None,
        });
        let before = self.definitions.font_data.len();
        for text in texts {
            let is_missing = |&letter: &char| {
                let mut loaded = self.definitions.font_data.values();
                !letter.is_ascii()
                    && !self.searched.contains(&letter)
                    && !loaded.any(|data| has_outline(&data.font, data.index, letter))
            };
            let missing: Vec<_> = text.chars().filter(is_missing).collect();
            if let Some(&first) = missing.first()
                && self.searched.len() < MOST_SEARCHES
            {
                self.searched.insert(first);
                // A name looks best in one font. The next pass finds any letters that are left.
                let font = self.search(&missing).or_else(|| self.search(&[first]));
                font.into_iter().for_each(|font| self.add(font));
            }
        }
        let has_grown = self.definitions.font_data.len() > before;
        if has_grown {
            context.set_fonts(self.definitions.clone());
        }
        has_grown
    }

    /// The plainest of the system's fonts that has all of `letters`.
    fn search(&mut self, letters: &[char]) -> Option<FontData> {
        let system = self.system.get_or_insert_with(|| {
            let mut system = fontdb::Database::new();
            system.load_system_fonts();
            system
        });
        let mut faces: Vec<_> = system.faces().collect();
        faces.sort_by_key(|face| {
            let is_sans = face.post_script_name.contains(SANS_MARK) && !face.monospaced;
            let boldness = face.weight.0.abs_diff(fontdb::Weight::NORMAL.0);
            (face.style != fontdb::Style::Normal, boldness, !is_sans, face.post_script_name.len())
        });
        faces.into_iter().find_map(|face| {
            system.with_face_data(face.id, |bytes, index| {
                letters
                    .iter()
                    .all(|&letter| has_outline(bytes, index, letter))
                    .then(|| FontData { index, ..FontData::from_owned(bytes.to_vec()) })
            })?
        })
    }

    /// Makes `font` the last resort of both families.
    fn add(&mut self, font: FontData) {
        let name = self.definitions.font_data.len().to_string();
        for family in [FontFamily::Proportional, FontFamily::Monospace] {
            self.definitions.families.entry(family).or_default().push(name.clone());
        }
        self.definitions.font_data.insert(name, Arc::new(font));
    }
}

/// egui draws only outlines, which a font of coloured emoji lacks.
fn has_outline(bytes: &[u8], index: u32, letter: char) -> bool {
    let Ok(font) = FontRef::from_index(bytes, index) else { return false };
    font.charmap().map(letter).and_then(|glyph| font.outline_glyphs().get(glyph)).is_some()
}
