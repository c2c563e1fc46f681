//! Threads that share all usable CPUs, and may outnumber them.

use crate::design::{Block, BlockBuilder};
use crate::vocabulary::{Count, Flag, Key, Whole};

pub const THREADS: Key<Count> = Key::sweep("threads", "threads");
const OVERSUBSCRIBED: Flag = Flag::Own("oversubscribed");
const SPREAD_BY_RIG: Flag = Flag::Own("spread_by_rig");

pub fn block(builder: &mut BlockBuilder, threads: usize, is_pinned: bool) -> Block {
    let mut block = builder.blank.clone();
    block.keys.set(&THREADS, Whole(threads));
    (block.threads, block.cpus) = (threads, builder.target.cpus.spread());
    block.is_pinned = is_pinned || !builder.target.cpus.is_balanced;
    if block.is_pinned && !is_pinned {
        builder.warn("the kernel moves no thread between isolated CPUs, so unpinned threads are pinned in turn: their rows are flagged spread_by_rig");
        block.flags.push(SPREAD_BY_RIG);
    }
    block
        .flags
        .extend((threads > block.cpus.len()).then_some(OVERSUBSCRIBED));
    block
}
