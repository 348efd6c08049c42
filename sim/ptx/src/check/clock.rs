//! A vector clock that stays cheap with a million threads.
//!
//! It maps keys to times, and leaves out the keys that it knows nothing of. It is a binary trie that is never
//! changed in place, so clocks share the parts in which they agree, and a join visits only where they differ.

use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

struct Node {
    /// Any one of the keys under this node. They all agree, except in the lowest `free_bits`.
    key: u64,
    free_bits: u32,
    content: Content,
}

enum Content {
    Time(u64),
    /// Those whose highest free bit is 0, and those where it is 1.
    Halves([Rc<Node>; 2]),
}

impl Node {
    fn half_for(&self, key: u64) -> usize {
        (key >> (self.free_bits - 1) & 1) as usize
    }
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The time of a key, or 0.
    pub fn get(&self, key: u64) -> u64 {
        let Some(mut node) = self.0.as_ref() else { return 0 };
        loop {
            match &node.content {
                &Content::Time(time) => return if node.key == key { time } else { 0 },
                Content::Halves(halves) => node = &halves[node.half_for(key)],
            }
        }
    }

    /// Raises the time of a key, which must be below 2^63.
    pub fn include(&mut self, key: u64, time: u64) {
        if self.get(key) < time {
            self.join(&Self(Some(Rc::new(Node { key, free_bits: 0, content: Content::Time(time) }))));
        }
    }

    /// Raises each time to the other clock's.
    pub fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) => self.0 = Some(join(theirs, ours)),
            (None, Some(_)) => *self = other.clone(),
            (_, None) => {}
        }
    }
}

/// Gives `a` or `b` itself where that has all of the result, which keeps the sharing.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let (wide, narrow) = if a.free_bits >= b.free_bits { (a, b) } else { (b, a) };
    let differing_bits = 64 - (a.key ^ b.key).leading_zeros();
    if differing_bits > wide.free_bits {
        let halves = if a.key < b.key { [a.clone(), b.clone()] } else { [b.clone(), a.clone()] };
        return Rc::new(Node { key: a.key, free_bits: differing_bits, content: Content::Halves(halves) });
    }
    let halves = match (&wide.content, &narrow.content) {
        (Content::Time(first), Content::Time(second)) if first < second => return narrow.clone(),
        (Content::Time(_), _) => return wide.clone(),
        (Content::Halves(first), Content::Halves(second)) if a.free_bits == b.free_bits => {
            [join(&first[0], &second[0]), join(&first[1], &second[1])]
        }
        (Content::Halves(halves), _) => {
            let (mut halves, half) = (halves.clone(), wide.half_for(narrow.key));
            halves[half] = join(&halves[half], narrow);
            halves
        }
    };
    let has_them = |node: &&Rc<Node>| matches!(&node.content, Content::Halves(own) if own.iter().zip(&halves).all(|(a, b)| Rc::ptr_eq(a, b)));
    match [wide, narrow].into_iter().find(has_them) {
        Some(node) => node.clone(),
        None => Rc::new(Node { key: wide.key, free_bits: wide.free_bits, content: Content::Halves(halves) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_an_array() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys = [(); 40].map(|()| random.u64(0..1 << 63) >> random.u32(0..56));
        let mut clocks = vec![(Clock::default(), [0; 40]); 8];
        for step in 1..3000 {
            let (other, other_times) = clocks[random.usize(0..8)].clone();
            let (clock, times) = &mut clocks[random.usize(0..8)];
            if random.bool() {
                clock.join(&other);
                *times = std::array::from_fn(|index| times[index].max(other_times[index]));
            } else {
                let (index, time) = (random.usize(0..40), random.u64(0..step));
                clock.include(keys[index], time);
                times[index] = times[index].max(time);
            }
            assert_eq!(keys.map(|key| clock.get(key)), *times);
        }
    }
}
