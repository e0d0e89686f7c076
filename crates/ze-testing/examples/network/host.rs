//! The operations on the CPU, to check the device against.

use std::iter::zip;

use anyhow::Result;

use crate::model::{Backend, Matrix};

pub(crate) struct Host;

type Tensor = Vec<f32>;

impl Backend for Host {
    type Tensor = Tensor;

    fn upload(&self, values: &[f32]) -> Result<Tensor> {
        Ok(values.to_vec())
    }

    fn download(&self, tensor: &Tensor) -> Result<Vec<f32>> {
        Ok(tensor.clone())
    }

    fn matmul(&self, a: Matrix<Tensor>, b: Matrix<Tensor>) -> Result<Tensor> {
        let at = |it: &Matrix<Tensor>, row: usize, column: usize| {
            it.tensor[row * it.steps[0] as usize + column * it.steps[1] as usize]
        };
        let dot =
            |i| (0..a.columns).map(|k| at(&a, i / b.columns, k) * at(&b, k, i % b.columns)).sum();
        Ok((0..a.rows * b.columns).map(dot).collect())
    }

    fn where_positive(&self, x: &Tensor, test: &Tensor) -> Result<Tensor> {
        Ok(zip(x, test).map(|(&x, &test)| if test > 0.0 { x } else { 0.0 }).collect())
    }

    fn subtract(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        Ok(zip(a, b).map(|(a, b)| a - b).collect())
    }

    fn descend(&self, weights: &mut Tensor, gradient: &Tensor, rate: f32) -> Result<()> {
        zip(weights, gradient).for_each(|(weight, slope)| *weight -= rate * slope);
        Ok(())
    }
}
