//! Loops that apply one operation to many lanes with the host's vector instructions.

/// Columns are padded to a multiple of so many lanes, so that no loop has a remainder.
pub(crate) const LINE: usize = 16;

pub(crate) type Loop<From, To> = fn(&mut [To], [&[From]; 3]);

/// An operation's loop, by the columns that it reads and writes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Columns {
    Narrow(Loop<u32, u32>),
    Wide(Loop<u64, u64>),
    Narrowing(Loop<u64, u32>),
    Widening(Loop<u32, u64>),
}

/// What a column holds for each lane.
pub(crate) trait Element: bytemuck::Pod + Default + Into<u64> {
    fn truncate(value: u64) -> Self;
}

macro_rules! elements {
    ($($element:ty),*) => {$(
        impl Element for $element {
            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }
        }
    )*};
}
elements!(u8, u16, u32, u64);

/// Compiles a function for AVX-512, for AVX2 and for any processor, and picks one at run time.
macro_rules! vectorized {
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        $(#[$attribute])*
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $visibility fn $($rest)*
    };
}
pub(crate) use vectorized;

vectorized! {
    pub(crate) fn map<From: Element, To: Element, F: Fn(u64, u64, u64) -> u64>(
        results: &mut [To],
        operands: [&[From]; 3],
        formula: F,
    ) {
        let results = results.as_chunks_mut::<LINE>().0;
        let count = results.len();
        let [a, b, c] = operands;
        let (a, b, c) = (
            &a.as_chunks::<LINE>().0[..count],
            &b.as_chunks::<LINE>().0[..count],
            &c.as_chunks::<LINE>().0[..count],
        );
        // Unlike iterators, these loops are also quick in an unoptimised build.
        let mut line = 0;
        while line < count {
            let (a, b, c) = (a[line], b[line], c[line]);
            let (mut values, mut lane) = ([To::default(); LINE], 0);
            while lane < LINE {
                values[lane] = To::truncate(formula(a[lane].into(), b[lane].into(), c[lane].into()));
                lane += 1;
            }
            results[line] = values;
            line += 1;
            // Keeps the compiler from vectorising across lines, which needs gathers.
            std::hint::black_box(());
        }
    }
}

/// An operation with loops of its own, for those that kernels spend their time in.
///
/// Each listed pair of widths gets a loop in which the shape is a constant. Common lists have names:
/// `same` and `word` keep the width, `number` may change it, and `test` gives one bit. `bits` and
/// `unsigned` are for formulas that ignore the width.
macro_rules! hot {
    (same $($formula:tt)*) => {
        hot!([Narrow 32 => 32, Wide 64 => 64, Narrow 16 => 16, Narrow 8 => 8] $($formula)*)
    };
    (word $($formula:tt)*) => { hot!([Narrow 32 => 32, Wide 64 => 64] $($formula)*) };
    (number $($formula:tt)*) => {
        hot!([Narrow 32 => 32, Wide 64 => 64, Widening 32 => 64, Narrowing 64 => 32] $($formula)*)
    };
    (bits $($formula:tt)*) => { hot!(@ |shape, one| match shape.from {
        ..=32 => Some(hot!(@ one, Narrow, 32, 32)),
        _ => Some(hot!(@ one, Wide, 64, 64)),
    }, $($formula)*) };
    (unsigned $($formula:tt)*) => { hot!(@ |shape, one| match shape.from {
        ..=32 => Some(hot!(@ one, Narrow, 32, 1)),
        _ => Some(hot!(@ one, Narrowing, 64, 1)),
    }, $($formula)*) };
    (test $($formula:tt)*) => { hot!([Narrow 32 => 1, Narrowing 64 => 1] $($formula)*) };
    ([$($kind:ident $from:literal => $to:literal),*] $($formula:tt)*) => {
        hot!(@ |shape, one| match (shape.from, shape.to, shape.rounding, shape.saturated) {
            $(($from, $to, None, false) => Some(hot!(@ one, $kind, $from, $to)),)*
            _ => None,
        }, $($formula)*)
    };
    (@ $one:ident, $kind:ident, $from:literal, $to:literal) => {
        $crate::ops::Columns::$kind(|results, operands| {
            $crate::ops::columns::map(results, operands, #[inline(always)] |a, b, c| {
                $one(a, b, c, const { $crate::ops::Shape::converting($from, $to) })
            });
        })
    };
    (@ |$shape:ident, $one:ident| $columns:expr,
        |$a:pat_param, $b:pat_param, $c:pat_param, $s:pat_param| $body:expr) => {{
        #[inline(always)]
        fn $one($a: u64, $b: u64, $c: u64, $s: $crate::ops::Shape) -> u64 {
            $body
        }
        $crate::ops::Formula { one: $one, columns: |$shape| $columns }
    }};
}
