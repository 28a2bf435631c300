//! Names for the fields of a list, which a pass otherwise knows by their numbers.

/// Declares a struct that names the fields of one list of a pass, in their order.
///
/// The struct is generic over what it holds for each field: a number, values on the grid or a
/// coefficient. It costs nothing at run time. It has:
///
/// | Item | Gives |
/// |---|---|
/// | `COUNT` | the number of fields, for [`Coefficients::zeros`](crate::pass::Coefficients::zeros) |
/// | `INDEX` | each field's number, for an [`Input`](crate::pass::Input) or a [`Tendency`](crate::pass::Tendency) |
/// | `of(array)` | names for what a kernel is given |
/// | `array()` | what a kernel returns |
///
/// ```
/// use spectral::pass::{Grid, Input, Kernel, divergence, fields};
///
/// fields! { struct State { vorticity, divergence, tracer } }
/// fields! { struct OnGrid { u, v, tracer } }
/// fields! { struct Flux { east, north } }
///
/// let State { vorticity, divergence: d, tracer } = State::INDEX;
/// let inputs = [Input::Wind(vorticity, d), Input::Value(tracer)];
/// let tendencies = [-divergence(Flux::INDEX.east)];
/// assert_eq!((inputs[1], State::COUNT), (Input::Value(2), 3));
///
/// struct Advection;
///
/// impl Kernel for Advection {
///     #[inline(always)]
///     fn on_grid(&self, mut grid: Grid<'_>) {
///         for k in grid.levels {
///             let OnGrid { u, v, tracer } = OnGrid::of(grid.input.level(k));
///             grid.output.fill(k, |i| Flux { east: tracer[i] * u[i], north: tracer[i] * v[i] }.array());
///         }
///     }
/// }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __pass_fields {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident { $($(#[$field_meta:meta])* $field:ident),+ $(,)? }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        $visibility struct $name<T = usize> {
            $($(#[$field_meta])* pub $field: T),+
        }

        #[allow(dead_code)]
        impl $name {
            /// The number of fields.
            pub const COUNT: usize = [$(stringify!($field)),+].len();

            /// The number of each field.
            pub const INDEX: Self = {
                let mut count = 0;
                Self { $($field: { count += 1; count - 1 }),+ }
            };
        }

        #[allow(dead_code)]
        impl<T> $name<T> {
            /// Names the fields of an array.
            #[inline(always)]
            pub fn of([$($field),+]: [T; <$name>::COUNT]) -> Self {
                Self { $($field),+ }
            }

            /// The fields in their order.
            #[inline(always)]
            pub fn array(self) -> [T; <$name>::COUNT] {
                [$(self.$field),+]
            }
        }
    };
}
