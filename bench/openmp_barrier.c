// The load of `spinwatt measure barrier`, at a real OpenMP barrier.
//
//   openmp_barrier THREADS TASK_NS LAG_NS [WINDOW_MS]
//
// Prints the episodes a second and the CPUs kept busy. The runtime takes its policy from the
// environment, and which runtime it is depends on what the program is linked with.
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TRIAL_ROUNDS = 20000, TRIALS = 500 };
static const double SETTLE_S = 0.05;

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// The same chain of dependent additions as the collector's.
static inline uint64_t add_chain(uint64_t rounds, uint64_t a) {
    uint64_t b = rounds;
    if (rounds == 0) return a;
#ifdef __x86_64__
    __asm__ volatile("1: .rept 8; add %0, %1; add %1, %0; .endr; dec %2; jnz 1b"
                     : "+&r"(a), "+&r"(b), "+&r"(rounds)::"cc");
#else
    __asm__ volatile("1: .rept 8; add %1, %1, %0; add %0, %0, %1; .endr; subs %2, %2, 1; b.ne 1b"
                     : "+&r"(a), "+&r"(b), "+&r"(rounds)::"cc");
#endif
    return a;
}

static double rounds_per_ns(void) {
    double fastest_s = 1e9;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start_s = seconds(CLOCK_MONOTONIC_RAW);
        add_chain(TRIAL_ROUNDS, trial);
        double took_s = seconds(CLOCK_MONOTONIC_RAW) - start_s;
        if (took_s < fastest_s) fastest_s = took_s;
    }
    return TRIAL_ROUNDS / (fastest_s * 1e9);
}

typedef struct { double wall_s, cpu_s; int64_t episodes; } Edge;

static Edge edge_at(int64_t episodes) {
    return (Edge){seconds(CLOCK_MONOTONIC_RAW), seconds(CLOCK_PROCESS_CPUTIME_ID), episodes};
}

// Thread 0 writes it once, before the barrier of that episode. It has a cache line to itself.
static struct { _Alignas(128) _Atomic int64_t episode; } last = {INT64_MAX};

int main(int count, char **words) {
    if (count < 4 || count > 5 || atoi(words[1]) < 1) {
        fprintf(stderr, "usage: openmp_barrier THREADS TASK_NS LAG_NS [WINDOW_MS]\n");
        return 2;
    }
    int threads = atoi(words[1]);
    double task_ns = atof(words[2]), lag_ns = atof(words[3]);
    double window_s = (count == 5 ? atof(words[4]) : 200) / 1e3, speed = rounds_per_ns();
    Edge opened = {0}, closed = {0};

#pragma omp parallel num_threads(threads)
    {
        int lags = omp_get_thread_num() == 0;
        uint64_t rounds = (task_ns + lags * lag_ns) * speed + 0.5, carry = 1;
        double started_s = seconds(CLOCK_MONOTONIC_RAW);
        int64_t next_look = 1;
        for (int64_t episode = 0; episode <= last.episode; episode++) {
            // Each look at the clock comes after 2% more episodes, so that quick ones bear none of it.
            if (lags && episode == next_look) {
                next_look += 1 + episode / 50;
                Edge now = edge_at(episode);
                if (opened.episodes == 0) {
                    if (now.wall_s > started_s + SETTLE_S) opened = now;
                } else if (closed.episodes == 0 && now.wall_s > opened.wall_s + window_s) {
                    closed = now;
                    last.episode = episode;
                }
            }
            carry = add_chain(rounds, carry);
#pragma omp barrier
        }
    }
    double wall_s = closed.wall_s - opened.wall_s;
    printf("%.9g %.9g\n", (closed.episodes - opened.episodes) / wall_s, (closed.cpu_s - opened.cpu_s) / wall_s);
    return 0;
}
