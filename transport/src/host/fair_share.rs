//! Divides a host's ceiling among its players by max-min fairness: the shares are equal, and what
//! one player cannot use goes to the others. Rates are in bytes a second.

use super::client::ClientId;

/// The highest rate that a player could use soon.
pub(super) struct Demand {
    pub id: ClientId,
    pub rate: f64,
}

pub(super) struct Allocation {
    pub id: ClientId,
    /// What the player may send now.
    pub ceiling: f64,
    /// What it would get if it could use it.
    pub fair_share: f64,
}

/// A player with no demand gets no allocation, and so keeps the one it had. That is a silent player,
/// which cannot send anyway until its feedback returns, and then goes on at its old rate.
pub(super) fn allocate(ceiling: f64, mut demands: Vec<Demand>) -> impl Iterator<Item = Allocation> {
    demands.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let (mut left, count) = (ceiling, demands.len());
    demands.into_iter().enumerate().filter_map(move |(rank, Demand { id, rate })| {
        let fair_share = left / (count - rank) as f64;
        left -= rate.min(fair_share);
        let ceiling = if rank + 1 == count { fair_share } else { rate.min(fair_share) };
        (rate > 0.0).then_some(Allocation { id, ceiling, fair_share })
    })
}
