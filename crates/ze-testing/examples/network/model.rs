//! A network of two layers, over any backend that has six operations.

use anyhow::Result;

const SAMPLES: usize = 30;
const INPUTS: usize = 8;
const HIDDEN: usize = 24;
const OUTPUTS: usize = 3;
const RATE: f32 = 0.1 / SAMPLES as f32;

/// What a framework asks of a device. Each operation but `descend` allocates its result.
pub(crate) trait Backend {
    type Tensor;

    fn upload(&self, values: &[f32]) -> Result<Self::Tensor>;

    fn download(&self, tensor: &Self::Tensor) -> Result<Vec<f32>>;

    fn matmul(&self, a: Matrix<Self::Tensor>, b: Matrix<Self::Tensor>) -> Result<Self::Tensor>;

    /// `x` where `test` is positive, and zero elsewhere.
    fn where_positive(&self, x: &Self::Tensor, test: &Self::Tensor) -> Result<Self::Tensor>;

    fn subtract(&self, a: &Self::Tensor, b: &Self::Tensor) -> Result<Self::Tensor>;

    fn descend(&self, weights: &mut Self::Tensor, gradient: &Self::Tensor, rate: f32)
    -> Result<()>;
}

/// A tensor seen as rows and columns.
pub(crate) struct Matrix<'a, T> {
    pub(crate) tensor: &'a T,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// From one row to the next, and from one column to the next.
    pub(crate) steps: [u32; 2],
}

impl<'a, T> Matrix<'a, T> {
    fn new(tensor: &'a T, rows: usize, columns: usize) -> Self {
        Self { tensor, rows, columns, steps: [columns as u32, 1] }
    }

    fn transposed(self) -> Self {
        let [row, column] = self.steps;
        Self { rows: self.columns, columns: self.rows, steps: [column, row], ..self }
    }
}

/// The weights, and the samples that they are to fit.
pub(crate) struct Network<T> {
    inputs: T,
    targets: T,
    first: T,
    second: T,
}

impl<T> Network<T> {
    /// The same network on every backend.
    pub(crate) fn new(backend: &impl Backend<Tensor = T>) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |len| Vec::from_iter((0..len).map(|_| random.f32() - 0.5));
        let inputs = noise(SAMPLES * INPUTS);
        let target = |row: &[f32]| [row[0].abs(), row[1] - row[2], row[3].max(row[4])];
        Ok(Self {
            targets: backend.upload(&Vec::from_iter(inputs.chunks(INPUTS).flat_map(target)))?,
            inputs: backend.upload(&inputs)?,
            first: backend.upload(&noise(INPUTS * HIDDEN))?,
            second: backend.upload(&noise(HIDDEN * OUTPUTS))?,
        })
    }

    /// One step of gradient descent: ten launches and eight temporaries. Nothing waits.
    pub(crate) fn step(&mut self, backend: &impl Backend<Tensor = T>) -> Result<()> {
        let (hidden, error) = self.forward(backend)?;
        let error = || Matrix::new(&error, SAMPLES, OUTPUTS);
        let of_second =
            backend.matmul(Matrix::new(&hidden, SAMPLES, HIDDEN).transposed(), error())?;
        let of_hidden =
            backend.matmul(error(), Matrix::new(&self.second, HIDDEN, OUTPUTS).transposed())?;
        let of_sums = backend.where_positive(&of_hidden, &hidden)?;
        let of_first = backend.matmul(
            Matrix::new(&self.inputs, SAMPLES, INPUTS).transposed(),
            Matrix::new(&of_sums, SAMPLES, HIDDEN),
        )?;
        backend.descend(&mut self.first, &of_first, RATE)?;
        backend.descend(&mut self.second, &of_second, RATE)
    }

    /// The mean squared error. This waits for the steps so far.
    pub(crate) fn loss(&self, backend: &impl Backend<Tensor = T>) -> Result<f32> {
        let errors = backend.download(&self.forward(backend)?.1)?;
        Ok(errors.iter().map(|error| error * error).sum::<f32>() / errors.len() as f32)
    }

    /// The hidden layer, and how far the outputs are from the targets.
    fn forward(&self, backend: &impl Backend<Tensor = T>) -> Result<(T, T)> {
        let sums = backend.matmul(
            Matrix::new(&self.inputs, SAMPLES, INPUTS),
            Matrix::new(&self.first, INPUTS, HIDDEN),
        )?;
        let hidden = backend.where_positive(&sums, &sums)?;
        let outputs = backend.matmul(
            Matrix::new(&hidden, SAMPLES, HIDDEN),
            Matrix::new(&self.second, HIDDEN, OUTPUTS),
        )?;
        Ok((hidden, backend.subtract(&outputs, &self.targets)?))
    }
}
