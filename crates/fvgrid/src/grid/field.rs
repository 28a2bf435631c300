//! The element types and arrays that the library works on.

use ndarray::{ArrayBase, ArrayView4, ArrayViewMut4, Axis, Data, DataMut, Ix2, Ix3, Ix4};

mod sealed {
    pub trait Value {
        /// The value with its sign changed.
        fn negated(self) -> Self;

        /// The sum; integers wrap around.
        fn plus(self, other: Self) -> Self;

        /// The same number, exactly.
        fn widened(self) -> f64;

        /// The reverse of [`Self::widened`].
        fn narrowed(wide: f64) -> Self;
    }

    pub trait Field {}
}

/// The element of a field: `f64`, `f32` or `i32`.
pub trait Value: bytemuck::Pod + Send + Sync + PartialEq + sealed::Value {}

macro_rules! value {
    ($type:ty, $negate:path, $add:path) => {
        impl Value for $type {}

        impl sealed::Value for $type {
            fn negated(self) -> Self {
                $negate(self)
            }

            #[inline]
            fn plus(self, other: Self) -> Self {
                $add(self, other)
            }

            fn widened(self) -> f64 {
                self.into()
            }

            fn narrowed(wide: f64) -> Self {
                wide as Self
            }
        }
    };
}

value!(f64, std::ops::Neg::neg, std::ops::Add::add);
value!(f32, std::ops::Neg::neg, std::ops::Add::add);
value!(i32, i32::wrapping_neg, i32::wrapping_add);

/// An ndarray array or view of two, three or four axes, the last two being latitude and longitude.
///
/// It may have any strides; rows that are contiguous and in order are copied fastest.
pub trait Field<T>: sealed::Field {
    /// The array with axes of length one in front, up to four.
    #[doc(hidden)]
    fn four_axes(&self) -> ArrayView4<'_, T>;
}

/// A [`Field`] that can be written to.
pub trait FieldMut<T>: Field<T> {
    /// The array with axes of length one in front, up to four.
    #[doc(hidden)]
    fn four_axes_mut(&mut self) -> ArrayViewMut4<'_, T>;
}

macro_rules! field {
    ($dimension:ty $(, $new_axis:literal)*) => {
        impl<S: Data> sealed::Field for ArrayBase<S, $dimension> {}

        impl<T, S: Data<Elem = T>> Field<T> for ArrayBase<S, $dimension> {
            fn four_axes(&self) -> ArrayView4<'_, T> {
                self.view()$(.insert_axis(Axis($new_axis)))*
            }
        }

        impl<T, S: DataMut<Elem = T>> FieldMut<T> for ArrayBase<S, $dimension> {
            fn four_axes_mut(&mut self) -> ArrayViewMut4<'_, T> {
                self.view_mut()$(.insert_axis(Axis($new_axis)))*
            }
        }
    };
}

field!(Ix2, 0, 1);
field!(Ix3, 0);
field!(Ix4);
