//! The shelf: the maps that no edge named when the graph was laid out. A later edge may, so the host keeps them.

use super::encode::Source;
use crate::core::alloc;
use crate::core::error::Result;

/// Each map's number and stored form, in order. Once a map has been given room in the table, that is the one to read.
pub struct Shelf(Vec<(u32, Vec<u32>)>);

impl Shelf {
    /// `describe` gives a map's number, its length, and what writes it. The numbers rise.
    pub fn of<T, Encode: FnOnce(&mut [u32])>(
        maps: impl Iterator<Item = T>,
        describe: impl Fn(T) -> (u32, usize, Encode),
    ) -> Result<Self> {
        let mut all = Vec::new();
        for (number, words, encode) in maps.map(describe) {
            let mut words = alloc::filled(0, words)?;
            encode(&mut words);
            alloc::push(&mut all, (number, words))?;
        }
        Ok(Self(all))
    }

    fn place(&self, number: u32) -> usize {
        self.0.partition_point(|entry| entry.0 < number)
    }

    pub fn get(&self, number: u32) -> Option<&[u32]> {
        self.0.get(self.place(number)).filter(|entry| entry.0 == number).map(|entry| &entry.1[..])
    }

    /// Takes new values for maps that it has.
    pub fn replace(&mut self, new: Self) {
        for entry in new.0 {
            let place = self.place(entry.0);
            self.0[place] = entry;
        }
    }
}

impl Source for Shelf {
    fn words(&self, number: u32) -> usize {
        self.0[self.place(number)].1.len()
    }

    fn encode(&self, number: u32, to: &mut [u32]) {
        let words = &self.0[self.place(number)].1;
        to[..words.len()].copy_from_slice(words);
    }
}
