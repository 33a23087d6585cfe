//! Dependency graphs: of steps through `needs`, and of workflows through `after`.

use std::collections::{BTreeMap, HashMap};

use crate::{After, StepKind, Workflow};

/// Sorts the nodes that need no cycle, and counts for each of the others the needs that are left.
fn partial_order(needs: &[Vec<usize>]) -> (Vec<usize>, Vec<usize>) {
    let mut waiting: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut followers = vec![Vec::new(); needs.len()];
    for (node, needed) in needs.iter().enumerate() {
        needed.iter().for_each(|need| followers[*need].push(node));
    }
    let mut ordered: Vec<usize> = (0..needs.len()).filter(|node| waiting[*node] == 0).collect();
    let mut next = 0;
    while let Some(&node) = ordered.get(next) {
        next += 1;
        for &follower in &followers[node] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ordered.push(follower);
            }
        }
    }
    (ordered, waiting)
}

/// Sorts nodes so that each comes after those that it needs. The error is one cycle.
pub(crate) fn order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let (ordered, waiting) = partial_order(needs);
    // Every node that still waits needs another that does, so following those needs finds a cycle.
    let stuck = |node: &usize| waiting[*node] > 0;
    let (mut walk, mut places) = (Vec::new(), vec![None; needs.len()]);
    let mut at = (0..needs.len()).find(stuck);
    while let Some(node) = at {
        if let Some(place) = places[node].replace(walk.len()) {
            return Err(walk.split_off(place));
        }
        walk.push(node);
        at = needs[node].iter().copied().find(stuck);
    }
    Ok(ordered)
}

/// For each node, the set of those that it needs, directly or not.
pub(crate) struct Upstream(Vec<Vec<u64>>);

impl Upstream {
    pub fn new(needs: &[Vec<usize>], order: &[usize]) -> Self {
        let mut sets = vec![vec![0_u64; needs.len().div_ceil(64)]; needs.len()];
        for &node in order {
            let mut set = std::mem::take(&mut sets[node]);
            for &need in &needs[node] {
                set.iter_mut().zip(&sets[need]).for_each(|(word, more)| *word |= more);
                set[need / 64] |= 1 << (need % 64);
            }
            sets[node] = set;
        }
        Self(sets)
    }

    pub fn contains(&self, node: usize, earlier: usize) -> bool {
        self.0[node][earlier / 64] >> (earlier % 64) & 1 == 1
    }
}

/// Finds a loop among pairs of a workflow and one that it runs `after`, or one that it calls.
///
/// In the result, each workflow is paired with the next one, and the last with the first.
pub fn find_loop<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Vec<&'a str>> {
    let (mut names, mut places, mut needs) = (Vec::new(), HashMap::new(), Vec::new());
    for pair in pairs {
        let [follower, followed] = <[&str; 2]>::from(pair).map(|name| {
            *places.entry(name).or_insert_with(|| {
                names.push(name);
                needs.push(Vec::new());
                names.len() - 1
            })
        });
        needs[follower].push(followed);
    }
    order(&needs).err().map(|cycle| cycle.into_iter().map(|node| names[node]).collect())
}

/// Sorts workflows into waves that can each be deployed at once, after the workflows that they
/// join. `links` gives a workflow's name and those that it joins. A loop comes last, to be refused.
pub fn in_waves<T>(items: Vec<T>, links: impl Fn(&T) -> (String, Vec<String>)) -> Vec<Vec<T>> {
    let (names, joins): (Vec<_>, Vec<_>) = items.iter().map(links).unzip();
    let places: HashMap<String, usize> = names.into_iter().zip(0..).collect();
    let place = |name: &String| places.get(name).copied();
    let needs = Vec::from_iter(joins.iter().map(|it| Vec::from_iter(it.iter().filter_map(place))));
    let mut depths = vec![items.len(); items.len()];
    for node in partial_order(&needs).0 {
        depths[node] = needs[node].iter().map(|need| depths[*need] + 1).max().unwrap_or(0);
    }
    let mut waves = BTreeMap::<usize, Vec<T>>::new();
    for (item, depth) in items.into_iter().zip(depths) {
        waves.entry(depth).or_default().push(item);
    }
    waves.into_values().collect()
}

impl Workflow {
    /// Pairs this workflow's name with each workflow that it runs `after`, for [`find_loop`].
    pub fn follows(&self) -> impl Iterator<Item = (&str, &str)> {
        let after = self.triggers.iter().filter_map(|trigger| trigger.after());
        after.flat_map(After::upstream).map(|upstream| (self.name.as_str(), upstream.as_str()))
    }

    /// The workflows that its joins name, which must exist.
    pub fn joins(&self) -> impl Iterator<Item = &String> {
        self.triggers.iter().filter_map(|trigger| trigger.after()).flat_map(|after| &after.all)
    }

    /// Pairs this workflow's name with each workflow that a step calls by a plain name.
    pub fn calls(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::Workflow(child) if !crate::is_template(&child.name) => {
                Some((self.name.as_str(), child.name.as_str()))
            }
            _ => None,
        })
    }

    /// For each step, whether it can start only after the step at `first` has ended.
    pub fn steps_after(&self, first: usize) -> Vec<bool> {
        let needs: Vec<_> = self.steps.iter().map(|step| step.needs.clone()).collect();
        let mut follows = vec![false; needs.len()];
        for step in order(&needs).unwrap_or_default() {
            follows[step] = needs[step].iter().any(|need| *need == first || follows[*need]);
        }
        follows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waves_follow_the_joins_and_a_loop_comes_last() {
        let joins = ["e:d", "d:e", "c:ab", "b:az", "a:", "f:"];
        let links = |it: &&str| (it[..1].into(), it[2..].chars().map(String::from).collect());
        let waves = [vec!["a:", "f:"], vec!["b:az"], vec!["c:ab"], vec!["e:d", "d:e"]];
        assert_eq!(in_waves(joins.into(), links), waves);
    }
}
