//! Running `ondine` on a driver with the faults of `faulty_driver.c`.

use std::process::Command;

use ondine_tests::{Run, Sandbox};

const NAME: &str = "VK_LAYER_ONDINE_faulty_driver";

/// The layer, built in a sandbox.
pub struct FaultyDriver<'a>(&'a Sandbox);

impl<'a> FaultyDriver<'a> {
    /// Builds it with these compiler flags.
    pub fn new(sandbox: &'a Sandbox, flags: &str) -> Self {
        sandbox.write("layer.c", include_str!("faulty_driver.c"));
        let words = format!("-shared -fPIC -Wall -Werror {flags} layer.c -o layer.so");
        sandbox.command("cc", &words).succeeds();
        let manifest = serde_json::json!({
            "file_format_version": "1.0.0",
            "layer": {
                "name": NAME,
                "type": "GLOBAL",
                "library_path": "./layer.so",
                "api_version": "1.3.0",
                "implementation_version": "1",
                "description": "A faulty driver, for tests",
                "functions": {
                    "vkGetInstanceProcAddr": "layer_instance_function",
                    "vkGetDeviceProcAddr": "layer_device_function",
                },
            },
        });
        sandbox.write("layer.json", manifest.to_string());
        Self(sandbox)
    }

    /// `command`, set to run on this driver, beneath any layers that it has already.
    pub fn with(&self, mut command: Command) -> Command {
        let others = command.get_envs().find(|(name, _)| *name == "VK_INSTANCE_LAYERS");
        let others = others.and_then(|(_, layers)| layers?.to_str());
        let layers = others.into_iter().chain([NAME]).collect::<Vec<_>>().join(":");
        command.env("VK_ADD_LAYER_PATH", self.0.path("layer.json"));
        command.env("VK_INSTANCE_LAYERS", layers);
        command
    }

    pub fn ondine(&self, words: &str) -> Command {
        self.with(self.0.ondine(words))
    }

    /// Loses the device that next submits work.
    pub fn lose_device(&self) {
        self.0.write("lose-device", "");
    }

    /// Lets no device be opened from now on.
    pub fn keep_device_away(&self) {
        self.0.write("no-device", "");
    }

    /// Makes the swapchain that next presents suboptimal, for as long as it lives.
    pub fn spoil_swapchain(&self) {
        self.0.write("spoil-swapchain", "");
    }
}

/// The calls in the output of a program that ran on a driver built with `-DTRACE`.
pub fn traced_calls(output: &str) -> Vec<&str> {
    output.lines().filter_map(|line| line.strip_prefix("vulkan call: ")).collect()
}
