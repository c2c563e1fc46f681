/*
 * A wait loop of your own: poll for a while, then sleep on the futex.
 *
 *   cc -O2 -shared -fPIC -o libmine.so examples/plugin/spin_then_sleep.c
 *   spinwatt measure --loop plugin=./libmine.so --loop futex
 */
#define _DEFAULT_SOURCE
#include <linux/futex.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    POLLS = 200,
    /* Bit 0 of the word. While it is set, the waker follows its store with FUTEX_WAKE_PRIVATE. */
    SLEEPING = 1,
};

static inline void relax(void)
{
#if defined(__x86_64__)
    __asm__ volatile("pause");
#else
    __asm__ volatile("isb");
#endif
}

/* Returns once *word != seen. Every waiter thread calls it, each with a word of its own. */
void spinwatt_wait(_Atomic uint32_t *word, uint32_t seen)
{
    for (int poll = 0; poll < POLLS; poll++) {
        if (atomic_load_explicit(word, memory_order_relaxed) != seen)
            return;
        relax();
    }

    /* If the exchange fails, the signal has just come. */
    uint32_t asleep = seen | SLEEPING;
    if (!atomic_compare_exchange_strong(word, &seen, asleep))
        return;
    while (atomic_load_explicit(word, memory_order_relaxed) == asleep)
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, asleep, NULL);
}
