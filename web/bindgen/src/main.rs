//! Runs wasm-bindgen on a module. The generator's version must equal that of the module's `wasm-bindgen`.
//! As a library of this workspace, it is held to that by `Cargo.lock`, and nobody has to install it.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else {
        return Err("usage: ondine-bindgen MODULE.wasm FOLDER".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).out_name("ondine").web(true)?.typescript(true);
    // The functions' names would be over a third of the module. A profiler needs them, but a panic's message
    // says where it happened without them.
    bindgen.remove_name_section(true);
    Ok(bindgen.omit_default_module_path(true).remove_producers_section(true).generate(folder)?)
}
