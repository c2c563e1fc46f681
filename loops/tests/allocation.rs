//! Waiting, notifying, snoozing and stepping never allocate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use spinwatt_loops::{Loop, catalog, default_set};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps `dealloc`'s contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[test]
fn no_loop_allocates() {
    assert_eq!(allocations(|| drop(std::hint::black_box(Box::new(0)))), 1);
    // parking_lot builds its table of threads when a thread first parks.
    #[cfg(feature = "libraries")]
    parking_lot::Condvar::new().wait_for(
        &mut parking_lot::Mutex::new(()).lock(),
        Duration::from_millis(1),
    );

    let listed = catalog().iter().map(|entry| entry.example.parse().unwrap());
    let runnable: Vec<Loop> = listed
        .chain(default_set())
        .chain("like=libomp".parse())
        .filter_map(|spec| Loop::new(&spec).ok())
        .collect();
    // Every CPU and build runs 13 of the catalog and 9 of the default set.
    assert!(runnable.len() >= 13 + 9, "{runnable:?}");
    for offered in runnable {
        let (mut notifier, mut waiter) = offered.channel();
        let sender = std::thread::spawn(move || {
            allocations(|| {
                for _ in 0..3 {
                    std::thread::sleep(Duration::from_millis(2));
                    notifier.notify();
                }
            })
        });
        let (step, backoff) = (offered.step(), offered.backoff());
        let (word, lock) = (offered.shared_word(), offered.lock(()));
        let by_waiter = allocations(|| {
            if let (Ok(word), Ok(lock)) = (&word, &lock) {
                lock.with(|()| word.wake_all());
                word.wait(0);
            }
            while waiter.wait() != 3 {}
            step.map(|step| step.repeat(1));
            backoff.map(|mut backoff| backoff.snooze(&AtomicU32::new(0), 0));
        });
        assert_eq!((by_waiter, sender.join().unwrap()), (0, 0), "{offered:?}");
    }
}
