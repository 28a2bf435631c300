//! Where in its cell a field's value lies.

/// Where in its cell each value of a field lies. Nothing here is collective.
///
/// Arrays have the same shape at every position: element `[j, i]` is the point of cell `[j, i]`.
/// The face on the other side of a rank's outermost cell is therefore its first ghost cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Position {
    /// The cell's centre, where tracers lie.
    #[default]
    Centre,
    /// The middle of its eastern face, as u on the C grid of NEMO or MOM6.
    East,
    /// The middle of its northern face, as v on that grid.
    North,
    /// Its north-eastern corner, as u and v on the B grid of POP.
    NorthEast,
    /// The middle of its western face, as u on the C grid of MITgcm or FV3.
    West,
    /// The middle of its southern face, as v on that grid.
    South,
    /// Its south-western corner.
    SouthWest,
}

impl Position {
    /// The half cells in x and in y from the cell's south-western corner to the point.
    pub(crate) fn offsets(self) -> [isize; 2] {
        match self {
            Self::Centre => [1, 1],
            Self::East => [2, 1],
            Self::North => [1, 2],
            Self::NorthEast => [2, 2],
            Self::West => [0, 1],
            Self::South => [1, 0],
            Self::SouthWest => [0, 0],
        }
    }

    /// The position with x and y exchanged.
    pub(crate) fn transposed(self) -> Self {
        match self {
            Self::East => Self::North,
            Self::North => Self::East,
            Self::West => Self::South,
            Self::South => Self::West,
            Self::Centre | Self::NorthEast | Self::SouthWest => self,
        }
    }
}
