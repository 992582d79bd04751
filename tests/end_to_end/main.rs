//! Tests of the real `ondine` binary, one module a topic.

mod bench_stream;
mod command_line;
mod files;
