//! What the native instruction sets define their operations with.

/// Methods whose bodies are intrinsics.
macro_rules! operations {
    ($result:ty: $($name:ident($($argument:ident: $type:ty),*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            #[cfg(target_feature = "simd128")]
            { $body }
            #[cfg(not(target_feature = "simd128"))]
            // SAFETY: `self` proves that the instructions exist, and none reads or writes memory.
            unsafe { $body }
        }
    )*};
}

/// For vectors that are two registers: computes `value` once for each half of the named vectors, which
/// are cast to whatever type it takes.
macro_rules! each_half {
    ($($vector:ident),* => $value:expr) => {
        [
            { $(let $vector = bytemuck::cast($vector[0]);)* bytemuck::cast($value) },
            { $(let $vector = bytemuck::cast($vector[1]);)* bytemuck::cast($value) },
        ]
    };
}

/// Operations that are one intrinsic on each half, for each of their one or two results.
macro_rules! by_halves {
    ($($name:ident = $intrinsic:ident;)*) => {
        operations!(V: $($name(a: V, b: V) = each_half!(a, b => $intrinsic(a, b));)*);
    };
    ($($name:ident = $first:ident, $second:ident;)*) => {
        operations!([V; 2]: $($name(a: V, b: V) =
            [each_half!(a, b => $first(a, b)), each_half!(a, b => $second(a, b))];)*);
    };
}
