//! Patterns that move whole columns of the grid.

use commlayer::Pattern;
use spectral::Transform;

use crate::Result;

/// The grid's row and longitude index of each of this rank's columns, in their order in memory.
pub(super) fn own_columns(transform: &Transform) -> impl Iterator<Item = (usize, usize)> + '_ {
    let layout = transform.layout();
    layout.latitudes().iter().flat_map(|&row| layout.longitudes().map(move |lon| (row, lon)))
}

/// Collective. The pattern whose roots are the ranks' own columns, and whose leaves are `wanted`:
/// each is a place in an array of columns, with the row and the longitude index to copy there.
pub(super) fn pattern(
    transform: &Transform,
    wanted: impl Iterator<Item = (usize, (usize, usize))>,
) -> Result<Pattern> {
    let id = |(row, lon)| (row * transform.problem().nlon() + lon) as u64;
    let owned: Vec<_> = own_columns(transform).map(id).collect();
    let wanted = wanted.map(|(place, column)| (place, id(column)));
    Ok(Pattern::from_global_ids_with_leaf_indices(transform.comm(), &owned, wanted)?)
}
