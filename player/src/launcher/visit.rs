//! The launcher's connection to one host, from looking its name up to the list of its apps.

use std::thread::JoinHandle;

use ondine_stream::discovery;
use ondine_transport::{Player, PlayerConfig, Refusal, State};

use crate::Error;
use crate::connection::Connection;

pub enum Visit {
    LookingUp(Option<JoinHandle<ondine_transport::Result<Player>>>),
    Open(Box<Connection>),
    /// With a sentence for the user.
    Failed(String),
    /// The same, where the address itself is at fault.
    Mistyped(String),
}

impl Visit {
    pub fn start(config: PlayerConfig) -> Self {
        Self::LookingUp(Some(std::thread::spawn(|| discovery::connect(config))))
    }

    pub fn failed(error: &Error) -> Self {
        use ondine_transport::Error::{Port, Resolve};
        match error {
            Error::Transport(Resolve { name, .. }) => {
                let name = name
                    .split_once(':')
                    .filter(|(_, port)| !port.contains(':'))
                    .map_or(&**name, |it| it.0);
                Self::Mistyped(format!(
                    "No machine is called “{name}”. Check the spelling, or give its IP address."
                ))
            }
            Error::Transport(Port(port)) => Self::Mistyped(format!(
                "“{port}” is not a port. After the colon comes a number from 1 to 65535."
            )),
            _ => Self::Failed(explain(error)),
        }
    }

    pub fn advance(&mut self) {
        match self {
            Self::LookingUp(lookup) => {
                let Some(lookup) = lookup.take_if(|lookup| lookup.is_finished()) else { return };
                *self = match lookup.join().unwrap_or_else(|it| std::panic::resume_unwind(it)) {
                    Ok(player) => Self::Open(Box::new(Connection::new(player))),
                    Err(error) => Self::failed(&error.into()),
                };
            }
            Self::Open(connection) => {
                connection.read();
                match connection.player.state() {
                    // A PIN is the cure for these.
                    State::Refused(Refusal::WrongPin | Refusal::NotPaired | Refusal::Removed) => {}
                    State::Refused(refusal) => *self = Self::failed(&refusal.into()),
                    State::Ended => *self = Self::Failed("The host's stream has ended.".into()),
                    _ => {}
                }
            }
            Self::Failed(_) | Self::Mistyped(_) => {}
        }
    }
}

/// The error as a sentence, with what a user of the launcher can do about it.
fn explain(error: &Error) -> String {
    let advice = match error {
        Error::Refused(Refusal::NoAnswer { .. }) => {
            "Check that it is switched on, that “ondine host” runs there, and that its firewall lets that UDP port through."
        }
        Error::Refused(Refusal::OtherHost { wanted, .. }) => {
            // The sentence would start with the name, which must keep its case.
            return format!(
                "{error}. Switch {wanted} on, or forget it if that host has replaced it."
            );
        }
        Error::Refused(Refusal::Version { .. } | Refusal::Protocol) | Error::Stream(_) => {
            "Run the same version of Ondine at both ends."
        }
        Error::Refused(Refusal::Full) => "Try again when another player has left.",
        Error::App { .. } => "Check its entry in the host's settings.toml.",
        _ => "",
    };
    format!("{}. {advice}", error.sentence())
}
