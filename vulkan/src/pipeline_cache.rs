//! Compiled pipelines on disk, so that a driver compiles each of them only once.
//!
//! Each variant of a shader has a file for each model of GPU. A new driver or a new shader replaces
//! that file, so the folder does not grow with updates. Drivers are known to crash on damaged data, so a
//! file starts with a checksum of the data, the driver's version and the shader, and is ignored unless
//! that matches.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ash::vk;

use crate::{Adapter, PipelineDesc};

/// The largest pipelines take a few hundred kilobytes.
const MOST_BYTES: u64 = 16 << 20;

/// The place of one pipeline on disk.
pub(crate) struct CacheFile {
    path: PathBuf,
    /// Has taken in all that the data depends on.
    checksum: crc32fast::Hasher,
}

impl CacheFile {
    /// The file for this pipeline, if the adapter has a folder for them.
    pub fn new(adapter: &Adapter, desc: &PipelineDesc<'_>) -> Option<Self> {
        let vk::PhysicalDeviceProperties { vendor_id, device_id, .. } = adapter.properties;
        let constants: &[u8] = bytemuck::cast_slice(desc.constants);
        let folder = adapter.pipeline_cache.as_ref()?;
        let name = format!("{}-{:08x}", desc.name, crc32fast::hash(constants));
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&adapter.properties.pipeline_cache_uuid);
        checksum.update(&adapter.properties.driver_version.to_le_bytes());
        checksum.update(bytemuck::cast_slice(desc.spirv));
        Some(Self {
            path: folder.join(format!("{vendor_id:04x}-{device_id:04x}")).join(name),
            checksum,
        })
    }

    fn checksum_of(&self, data: &[u8]) -> [u8; 4] {
        let mut checksum = self.checksum.clone();
        checksum.update(data);
        checksum.finalize().to_le_bytes()
    }

    /// What this driver saved for this shader, if that is there and whole.
    pub fn load(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(&self.path).ok()?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
        let (checksum, data) = bytes.split_first_chunk()?;
        (*checksum == self.checksum_of(data)).then(|| data.to_vec())
    }

    /// Replaces the file in one step, so that another process reads either the old one or the new.
    pub fn save(&self, data: &[u8]) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&[&self.checksum_of(data), data].concat())?;
        file.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_file_of_the_same_driver_and_shader_is_loaded() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("gpu/shader");
        let of_driver = |version| CacheFile {
            path: path.clone(),
            checksum: crc32fast::Hasher::new_with_initial(version),
        };
        let file = of_driver(1);
        assert_eq!(file.load(), None);
        file.save(b"machine code").unwrap();
        assert_eq!(file.load().unwrap(), b"machine code");
        assert_eq!(of_driver(2).load(), None);

        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for damaged in [&whole[..at], &changed] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(file.load(), None);
            }
        }
    }

    #[test]
    fn a_reader_never_sees_a_file_that_is_being_written() {
        let folder = tempfile::tempdir().unwrap();
        let file = CacheFile { path: folder.path().join("shader"), checksum: Default::default() };
        std::thread::scope(|scope| {
            for byte in [1, 2] {
                let file = &file;
                scope.spawn(move || {
                    for _ in 0..50 {
                        file.save(&[byte; 20_000]).unwrap();
                        assert_eq!(file.load().unwrap().len(), 20_000);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
