//! The stack against a plain model, under random entries, drops, leaks, foreign sets and pushes.

use crate::support::cu::Handle;
use crate::support::foreign::{self, handle};
use crate::support::other_context;
use cuscope::{Context, ContextGuard, Result};

/// Something that is open: one of our scopes, or a foreign push.
struct Level {
    scope: Option<Context>,
    /// `None` for a foreign push, and for a guard that was leaked.
    guard: Option<ContextGuard>,
    /// What the driver has current while this level is the innermost.
    current: Handle,
}

fn one_case(contexts: &[Context], seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let base: Vec<Handle> = (0..random.usize(..3)).map(|_| handle(&contexts[random.usize(..3)])).collect();
    base.iter().copied().for_each(foreign::push);
    let may_leak = seed.is_multiple_of(8);
    let mut levels: Vec<Level> = Vec::new();

    for step in 0.. {
        // A push is balanced if no older guard is dropped before its pop.
        let reach = levels.iter().rposition(|level| level.scope.is_none()).map_or(0, |push| push + 1);
        let droppable: Vec<usize> = (reach..levels.len()).filter(|&at| levels[at].guard.is_some()).collect();
        let context = &contexts[random.usize(..3)];
        let action = if step < 150 { random.u8(..20) } else { 8 };
        match action {
            0..8 => levels.push(Level {
                scope: Some(context.clone()),
                guard: Some(context.enter().unwrap()),
                current: handle(context),
            }),
            8..16 if !droppable.is_empty() => drop(levels.remove(droppable[random.usize(..droppable.len())])),
            8..16 if reach > 0 && reach == levels.len() => {
                assert_eq!(foreign::pop(), levels.pop().unwrap().current, "seed {seed}")
            }
            8..16 if step >= 150 => break,
            16 if !levels.is_empty() => {
                foreign::set(handle(context));
                levels.last_mut().unwrap().current = handle(context);
            }
            17 => {
                foreign::push(handle(context));
                levels.push(Level { scope: None, guard: None, current: handle(context) });
            }
            18 if may_leak && !droppable.is_empty() => std::mem::forget(levels[droppable[0]].guard.take()),
            _ => {}
        }
        let expected = levels.last().map(|level| level.current).or(base.last().copied());
        assert_eq!(foreign::current(), expected.unwrap_or(0), "seed {seed}, step {step}");
        assert_eq!(
            Context::current(),
            levels.iter().rev().find_map(|level| level.scope.clone()),
            "seed {seed}, step {step}"
        );
    }
    if levels.is_empty() {
        assert_eq!(foreign::take_stack(), base, "seed {seed}");
    } else {
        assert!(may_leak && foreign::take_stack().starts_with(&base[..base.len().saturating_sub(1)]), "seed {seed}");
        std::mem::forget(levels);
    }
}

#[cuscope::test(allow_leaks)]
fn the_stack_matches_the_model() -> Result<()> {
    let contexts = [Context::primary(0)?, other_context()?, Context::create(0)?];
    for seed in 0..600 {
        // A thread each, since a leak stays on its thread.
        std::thread::scope(|scope| scope.spawn(|| one_case(&contexts, seed)).join().unwrap());
    }
    Ok(())
}
