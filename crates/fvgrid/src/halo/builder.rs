//! Plans a halo: a list of fields becomes patterns, which travel together.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::marker::PhantomData;

use commlayer::{Broadcast, Error, FieldShape, Options, Pattern, Result};

use super::fields::Shapes;
use super::pack::Packer;
use super::sources::{Doubled, Geometry, Mirror};
use super::{Halo, Parts, Route};
use crate::grid::domain::Domain;
use crate::grid::ghosts::check_widths;
use crate::{Blocks, Boxes, Decomposition, Field, Ghosts, Position, Region, Value};

/// The fields of a [`Halo`] that is still to be planned. Updates take them in the order in which
/// they are listed here. Only [`plan`](Self::plan) is collective.
///
/// ```
/// use fvgrid::Position::{Centre, East, North};
/// use fvgrid::commlayer::{Comm, Options};
/// use fvgrid::{Decomposition, Ghosts, Grid};
///
/// let cells = Decomposition::by_latitude(&Comm::solo(), Grid::tripolar(36, 20))?;
/// let ghosts = Ghosts::all(1).with_corners();
/// let [mut h, mut u, mut v] = [(); 3].map(|()| cells.filled(1, ghosts, 1.0).unwrap());
/// let fields = cells.halo(ghosts).scalar(&h, Centre).vector((&u, East), (&v, North));
/// fields.plan(Options::default())?.update(&mut [&mut h, &mut u, &mut v])?;
/// // Beyond the fold, the grid's east and north point the other way.
/// assert_eq!([h[[0, 21, 5]], u[[0, 21, 5]], v[[0, 21, 5]]], [1.0, -1.0, -1.0]);
/// # Ok::<(), fvgrid::Error>(())
/// ```
#[must_use]
pub struct HaloBuilder<'a, T> {
    list: List<'a>,
    element: PhantomData<T>,
}

#[derive(Debug)]
struct List<'a> {
    domain: Domain<'a>,
    ghosts: Ghosts,
    ghost_levels: [usize; 2],
    shapes: Vec<[usize; 4]>,
    roles: Vec<Role>,
}

/// What a field is to the geometry.
#[derive(Clone, Copy, Debug)]
struct Role {
    position: Position,
    /// The field that it becomes where x and y change places.
    partner: usize,
    /// Whether it is a component of a vector.
    is_signed: bool,
}

impl Decomposition {
    /// Starts the list of a halo's fields, which may be staggered. Not collective.
    pub fn halo<T: Value>(&self, ghosts: Ghosts) -> HaloBuilder<'_, T> {
        HaloBuilder::new(Domain::Rectangles(self), ghosts, [0; 2])
    }
}

impl Boxes {
    /// Starts the list of a halo's fields, which may be staggered in the horizontal. The arrays
    /// are as for [`Halo::for_boxes`]. Not collective.
    pub fn halo<T: Value>(&self, ghosts: Ghosts, ghost_levels: [usize; 2]) -> HaloBuilder<'_, T> {
        HaloBuilder::new(Domain::Boxes(self), ghosts, ghost_levels)
    }
}

impl Blocks {
    /// Starts the list of a halo's fields. The halo may be wider than a block, and leaves alone the
    /// ghost cells that lie in no block. Not collective.
    pub fn halo<T: Value>(&self, ghosts: Ghosts) -> HaloBuilder<'_, T> {
        HaloBuilder::new(Domain::Blocks(self), ghosts, [0; 2])
    }
}

impl<'a, T: Value> HaloBuilder<'a, T> {
    fn new(domain: Domain<'a>, ghosts: Ghosts, ghost_levels: [usize; 2]) -> Self {
        let list = List { domain, ghosts, ghost_levels, shapes: Vec::new(), roles: Vec::new() };
        Self { list, element: PhantomData }
    }

    /// Adds a field whose values do not depend on the directions of the grid.
    pub fn scalar(self, field: &dyn Field<T>, position: Position) -> Self {
        let partner = self.list.roles.len();
        self.with(field, Role { position, partner, is_signed: false })
    }

    /// Adds a vector's components along the grid's x and y. They change sign across a pole or a
    /// fold, and change places where a tile's x runs along its neighbour's y.
    ///
    /// The two have the same shape, and positions that mirror each other: the same centre or corner,
    /// or `East` and `North`, or `West` and `South`, in either order.
    pub fn vector(self, x: (&dyn Field<T>, Position), y: (&dyn Field<T>, Position)) -> Self {
        self.with_two(x, y, true)
    }

    /// As [`vector`](Self::vector), for two fields that change places but keep their signs, such as
    /// the lengths of a cell's faces.
    pub fn pair(self, x: (&dyn Field<T>, Position), y: (&dyn Field<T>, Position)) -> Self {
        self.with_two(x, y, false)
    }

    /// Plans the update. Collective: the ghosts, the list and the options must agree on all ranks.
    pub fn plan(self, options: impl Into<Options>) -> Result<Halo<T>> {
        let (comm, options) = (self.list.domain.comm(), options.into());
        let parts = self.list.lay_out(std::any::type_name::<T>())?;
        let forward = Broadcast::joined(comm, &parts.lanes(), options)?;
        Ok(Halo { forward, reverse: None, options, parts })
    }

    fn with_two(
        self,
        x: (&dyn Field<T>, Position),
        y: (&dyn Field<T>, Position),
        is_signed: bool,
    ) -> Self {
        let first = self.list.roles.len();
        self.with(x.0, Role { position: x.1, partner: first + 1, is_signed })
            .with(y.0, Role { position: y.1, partner: first, is_signed })
    }

    fn with(mut self, field: &dyn Field<T>, role: Role) -> Self {
        self.list.shapes.push(field.four_axes().dim().into());
        self.list.roles.push(role);
        self
    }
}

impl List<'_> {
    /// Checks the list, and finds its patterns. Collective.
    fn lay_out(self, element: &str) -> Result<Parts> {
        let Self { domain, ghosts, ghost_levels, shapes, roles } = self;
        let comm = domain.comm();
        let kind = (ghosts, ghost_levels, &roles, element);
        comm.require_same("a halo's ghosts, fields and element type", &kind)?;
        let mut geometry = Geometry::new(domain, ghosts, ghost_levels);
        let slab = match domain {
            Domain::Rectangles(cells) => Some(cells),
            Domain::Boxes(boxes) => Some(boxes.slab()),
            Domain::Blocks(_) => None,
        };
        match slab {
            Some(slab) => {
                comm.agree(check_widths(&slab.grid(), ghosts, comm.rank(), slab.share()))?
            }
            None => geometry.plane = shapes.first().map(|shape| [shape[2], shape[3]]),
        }
        let extents = geometry.layer();
        let shapes = Shapes::new(domain, ghosts, extents[0], shapes)?;
        let exchanges_axes = geometry.mosaic.exchanges_axes();
        check_roles(&roles, &shapes, exchanges_axes)?;

        let mut doubled = vec![Doubled::default(); geometry.own().count()];
        let mut by_position = HashMap::new();
        for position in roles.iter().map(|role| role.position).chain([Position::Centre]) {
            if let Entry::Vacant(entry) = by_position.entry(position) {
                let mirrors = geometry.mirrors(position, &mut doubled);
                entry.insert(Patterns::new(domain, extents, &mirrors)?);
            }
        }
        let mut routes = Vec::new();
        for (target, role) in roles.iter().enumerate() {
            for (turn, pattern) in by_position[&role.position].by_turn.iter().cloned() {
                // The x component is minus x after two right angles, and minus y after three.
                let other_turn = if role.partner < target { 1 } else { 3 };
                let reverses = turn == 2 || turn == other_turn;
                let source = if turn % 2 == 1 { role.partner } else { target };
                let shape = FieldShape::layers(shapes.layers[target]);
                routes.push(Route { source, target, reverses, pattern, shape });
            }
        }
        let regions = geometry.own().zip(doubled);
        let regions =
            Vec::from_iter(regions.map(|(own, at)| geometry.owned_and_interior(&own, at)));
        let flat = |[_, lat, lon]: [_; 3]| Region { lat, lon };
        Ok(Parts {
            routes,
            is_signed: roles.iter().map(|role| role.is_signed).collect(),
            exchanges_axes,
            centres: by_position[&Position::Centre].whole.clone(),
            shapes,
            packer: Packer { extents, threads: comm.threads().clone() },
            interior_levels: matches!(domain, Domain::Boxes(_)).then(|| regions[0][1][0].clone()),
            regions: regions.into_iter().map(|pair| pair.map(flat)).collect(),
        })
    }
}

/// The patterns of the fields at one position.
struct Patterns {
    whole: Pattern,
    /// Its parts, one for each turn that occurs on any rank.
    by_turn: Vec<(usize, Pattern)>,
}

impl Patterns {
    /// Collective.
    fn new(domain: Domain, layer: [usize; 3], mirrors: &[Mirror]) -> Result<Self> {
        let pattern = |turns: usize| {
            let mirrors = mirrors.iter().filter(|mirror| turns >> mirror.turn & 1 == 1);
            let leaves = mirrors.map(|mirror| (mirror.leaf, mirror.root));
            Pattern::with_leaf_indices(domain.comm(), layer.iter().product(), leaves)
        };
        let own_turns = mirrors.iter().fold(0, |turns, mirror| turns | 1 << mirror.turn);
        let turns: usize = domain.comm().reduce(own_turns, |a, b| a | b)?;
        let whole = pattern(turns)?;
        let part = |turn: usize| match turns == 1 << turn {
            true => Ok((turn, whole.clone())),
            false => Ok((turn, pattern(1 << turn)?)),
        };
        let by_turn =
            (0..4).filter(|turn| turns >> turn & 1 == 1).map(part).collect::<Result<_>>()?;
        Ok(Self { whole, by_turn })
    }
}

/// Checks that each field has a partner to become, if the mosaic can ask for one.
fn check_roles(roles: &[Role], shapes: &Shapes, exchanges_axes: bool) -> Result<()> {
    for (index, &Role { position, partner, .. }) in roles.iter().enumerate() {
        let (other, needed) = (roles[partner].position, position.transposed());
        let fault = if partner == index && other != needed && exchanges_axes {
            format!(
                "field {index} lies at {position:?}, which becomes {needed:?} on a turned tile; \
                 list it together with the field at {needed:?}, as a `pair` or a `vector`"
            )
        } else if partner != index && other != needed {
            format!(
                "fields {index} and {partner} belong together, but lie at {position:?} and \
                 {other:?}; the partner of {position:?} is {needed:?}"
            )
        } else if shapes.layers[index] != shapes.layers[partner] {
            format!("fields {index} and {partner} belong together, and so need the same levels")
        } else {
            continue;
        };
        return Err(Error::Invalid(fault));
    }
    Ok(())
}

impl<T> fmt::Debug for HaloBuilder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HaloBuilder").field(&self.list).finish()
    }
}
