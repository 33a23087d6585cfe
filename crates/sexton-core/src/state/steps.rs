//! The states of a run's steps, kept as stretches of neighbours that are in the same state.
//!
//! A long run is mostly steps that have succeeded, followed by steps that have not begun. So neither
//! a decision nor the stored record need grow with the number of steps.

use std::ops::{Index, IndexMut, Range};

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::StepState;

/// Its serde form is a list of states. A number after one says how many more steps are in it.
#[derive(Clone, Debug, Default)]
pub struct StepStates {
    /// Each state, with the position after its last step.
    stretches: Vec<(usize, StepState)>,
}

impl StepStates {
    /// Steps of which none has begun.
    pub(crate) fn new(count: usize) -> Self {
        Self { stretches: Vec::from_iter((count > 0).then(|| (count, StepState::default()))) }
    }

    pub fn len(&self) -> usize {
        self.stretches.last().map_or(0, |(end, _)| *end)
    }

    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    pub fn get(&self, step: usize) -> Option<&StepState> {
        self.stretches.get(self.stretch_of(step)).map(|(_, state)| state)
    }

    /// The state of each step.
    pub fn iter(&self) -> impl Iterator<Item = &StepState> {
        self.matching(|_| true).map(|(_, state)| state)
    }

    /// The steps whose state passes a test, with their positions. It tests each stretch once.
    pub(crate) fn matching(
        &self,
        test: impl Fn(&StepState) -> bool,
    ) -> impl Iterator<Item = (usize, &StepState)> {
        let passed = self.stretches_from(0).filter(move |(_, state)| test(state));
        passed.flat_map(|(steps, state)| steps.map(move |step| (step, state)))
    }

    /// The stretch that has `step`, and those after it.
    pub(crate) fn stretches_from(
        &self,
        step: usize,
    ) -> impl Iterator<Item = (Range<usize>, &StepState)> {
        (self.stretch_of(step)..self.stretches.len()).map(|at| {
            let (end, state) = &self.stretches[at];
            (self.start_of(at)..*end, state)
        })
    }

    pub(crate) fn change_all(&mut self, change: impl FnMut(&mut StepState)) {
        self.stretches.iter_mut().map(|(_, state)| state).for_each(change);
    }

    /// Joins the neighbours that changes have left in the same state.
    pub(crate) fn join(&mut self) {
        self.stretches.dedup_by(|(next_end, next), (end, state)| {
            let is_same = next == state;
            *end = if is_same { *next_end } else { *end };
            is_same
        });
    }

    fn stretch_of(&self, step: usize) -> usize {
        self.stretches.partition_point(|(end, _)| *end <= step)
    }

    fn start_of(&self, stretch: usize) -> usize {
        stretch.checked_sub(1).map_or(0, |before| self.stretches[before].0)
    }

    /// Makes a stretch begin at `step`, and returns it.
    fn split_at(&mut self, step: usize) -> usize {
        let at = self.stretch_of(step);
        if self.start_of(at) == step {
            return at;
        }
        self.stretches.insert(at, (step, self.stretches[at].1.clone()));
        at + 1
    }
}

impl Index<usize> for StepStates {
    type Output = StepState;

    fn index(&self, step: usize) -> &StepState {
        &self.stretches[self.stretch_of(step)].1
    }
}

impl IndexMut<usize> for StepStates {
    fn index_mut(&mut self, step: usize) -> &mut StepState {
        self.split_at(step + 1);
        let at = self.split_at(step);
        &mut self.stretches[at].1
    }
}

impl PartialEq for StepStates {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl FromIterator<StepState> for StepStates {
    fn from_iter<I: IntoIterator<Item = StepState>>(states: I) -> Self {
        Self { stretches: (1..).zip(states).collect() }
    }
}

impl Serialize for StepStates {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for (steps, state) in self.stretches_from(0) {
            list.serialize_element(state)?;
            if steps.len() > 1 {
                list.serialize_element(&(steps.len() - 1))?;
            }
        }
        list.end()
    }
}

impl<'de> Deserialize<'de> for StepStates {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let list = Vec::deserialize(deserializer)?;
        let mut all = Self { stretches: Vec::with_capacity(list.len()) };
        for stored in list {
            match stored {
                Stored::State(state) => all.stretches.push((all.len() + 1, state)),
                Stored::More(count) => match all.stretches.last_mut() {
                    Some((end, _)) => *end += usize::from(count),
                    None => return Err(Error::custom("a count of steps has no state before it")),
                },
            }
        }
        Ok(all)
    }
}

/// Read by hand, as `#[serde(untagged)]` cannot pass on the raw JSON in a state.
enum Stored {
    State(StepState),
    More(u16),
}

impl<'de> Deserialize<'de> for Stored {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StoredVisitor)
    }
}

struct StoredVisitor;

impl<'de> Visitor<'de> for StoredVisitor {
    type Value = Stored;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a step's state, or a count of steps")
    }

    fn visit_u64<E: Error>(self, count: u64) -> Result<Stored, E> {
        count.try_into().map(Stored::More).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Stored, A::Error> {
        StepState::deserialize(MapAccessDeserializer::new(map)).map(Stored::State)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_behave_as_a_plain_list_does() {
        const COUNT: usize = 5;
        // Every order of four changes, each of which gives one step one of three states.
        for mut choices in 0..(COUNT * 3).pow(4) {
            let (mut states, mut plain) = (StepStates::new(COUNT), [0; COUNT]);
            for round in 0..4 {
                let (step, executions) = (choices % COUNT, (choices / COUNT % 3) as u32);
                choices /= COUNT * 3;
                (states[step].executions, plain[step]) = (executions, executions);
                if round % 2 == 1 {
                    states.join();
                }
            }
            assert!(states.iter().map(|state| state.executions).eq(plain));
            assert!((0..COUNT).map(|step| states[step].executions).eq(plain));
            assert_eq!(states.stretches.len(), plain.chunk_by(u32::eq).count());
            assert_eq!(states.get(COUNT), None);
        }
    }

    #[test]
    fn a_list_without_counts_is_read_too() {
        let read = serde_json::from_str::<StepStates>;
        let mut states = read(r#"[{"executions":1},{"executions":1},{},{},{}]"#).unwrap();
        states.join();
        let stored = serde_json::to_string(&states).unwrap();
        assert_eq!(stored, r#"[{"executions":1},1,{},2]"#);
        assert_eq!(read(&stored).unwrap(), states);
        assert!(read("[2]").is_err());
    }
}
