//! Streams through a modelled link, to test and to measure.
//!
//! [`run`] drives the real host, player and QUIC on a virtual clock, and gives the same result for
//! the same scenario. [`run_on_sockets`] runs the same scenario in real time on loopback.
//!
//! ```
//! use std::time::Duration;
//! use ondine_transport::sim::{self, Noise, Scenario};
//!
//! let mut scenario = Scenario::named("loss-1").unwrap().scaled(0.1);
//! scenario.duration = Duration::from_secs(2);
//! let report = sim::run(&scenario, &mut Noise::new(640, 360));
//! assert!(report.whole_share() > 0.9);
//! ```

mod cubic;
mod link;
mod media;
mod relay;
mod report;
mod scenario;
mod sockets;
pub(crate) mod stream;
pub(crate) mod world;

pub use link::{Link, Loss, Radio, TokenBucket};
pub use media::{Coded, Media, Noise};
pub use relay::Relay;
pub use report::{FrameRecord, Report, Shown, Stages};
pub use scenario::{Change, Motion, Rival, Scenario};
pub use sockets::run_on_sockets;
pub use stream::run;
