//! A list of u32 that takes no memory for as long as its values rise evenly, as most lists of a graph's do.

use crate::core::alloc;
use crate::core::error::Result;

/// In a list of maps, scopes or edges: there is none.
pub const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Numbers {
    /// How many values there are from `first` on, `step` apart.
    even: usize,
    first: u32,
    step: u32,
    rest: Vec<u32>,
}

impl Numbers {
    pub fn collect(values: impl IntoIterator<Item = u32>) -> Result<Self> {
        let mut numbers = Self::default();
        values.into_iter().try_for_each(|value| numbers.push(value))?;
        numbers.rest.shrink_to_fit();
        Ok(numbers)
    }

    pub fn len(&self) -> usize {
        self.even + self.rest.len()
    }

    /// The distance between neighbours, if there are any and it is the same throughout.
    pub fn step(&self) -> Option<u32> {
        (self.even > 1 && self.rest.is_empty()).then_some(self.step)
    }

    pub fn get(&self, index: usize) -> u32 {
        if index < self.even { self.continued(index) } else { self.rest[index - self.even] }
    }

    fn continued(&self, index: usize) -> u32 {
        self.first.wrapping_add(self.step.wrapping_mul(index as u32))
    }

    pub fn push(&mut self, value: u32) -> Result<()> {
        match self.even {
            0 => self.first = value,
            1 => self.step = value.wrapping_sub(self.first),
            even if self.rest.is_empty() && value == self.continued(even) => {}
            _ => return alloc::push(&mut self.rest, value),
        }
        self.even += 1;
        Ok(())
    }

    /// Adds `count` values, `step` apart. That takes no time if they go on as the list does.
    pub fn push_evenly(&mut self, first: u32, step: u32, count: usize) -> Result<()> {
        let mut values = (0..count).map(|done| first + step * done as u32);
        while self.rest.is_empty() {
            let Some(value) = values.next() else { break };
            self.push(value)?;
            if self.step() == Some(step) {
                self.even += values.len();
                return Ok(());
            }
        }
        alloc::reserve(&mut self.rest, values.len()).map(|()| self.rest.extend(values))
    }

    pub fn truncate(&mut self, len: usize) {
        self.rest.truncate(len.saturating_sub(self.even));
        self.even = self.even.min(len);
    }
}

#[cfg(test)]
mod tests {
    use super::Numbers;

    #[test]
    fn a_run_gives_the_list_that_its_values_do() {
        for start in [&[][..], &[0], &[0, 3], &[0, 2, 4], &[0, 1, 3]] {
            for (first, step, count) in [(3, 3, 0), (3, 3, 1), (3, 3, 5), (6, 3, 5), (6, 2, 5), (7, 2, 5)] {
                let mut numbers = Numbers::collect(start.iter().copied()).unwrap();
                numbers.push_evenly(first, step, count).unwrap();
                let run = (0..count as u32).map(|done| first + step * done);
                let expected = Numbers::collect(start.iter().copied().chain(run)).unwrap();
                let all = |list: &Numbers| (list.step(), Vec::from_iter((0..list.len()).map(|place| list.get(place))));
                assert_eq!(all(&numbers), all(&expected));
            }
        }
    }
}
