/* Bare reference loops, which share no code with spinwatt. Each mode prints its figures on stdout.
 *
 *   bare MODE LEAD_CPU WAITER_CPU      latency, rate, clock, hint, yield, storm
 *   bare usage COMMAND...              the command's seconds and peak resident megabytes
 */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#define HINT() __asm__ volatile("pause")
static inline uint64_t stamp(void) {
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high)::"memory");
    return (uint64_t)high << 32 | low;
}
#else
#define HINT() __asm__ volatile("isb")
static inline uint64_t stamp(void) {
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks)::"memory");
    return ticks;
}
#endif

enum { LATENCY_SIGNALS = 4000, LATENCY_RATE_HZ = 20000, FLOOD_SIGNALS = 3000000, STEPS = 64 };
static const double SPAN_NS = 2e8;

static struct { _Alignas(128) _Atomic uint32_t value; char rest[124]; } word, ready;
static uint64_t *due, *sent, *seen;
static uint32_t signals;
static int lead_cpu, waiter_cpu, waits_with_hint;
static double ticks_per_ns;

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void pin(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set)) perror("pin"), exit(1);
}

static int rising(const void *a, const void *b) {
    return (*(uint64_t *)a > *(uint64_t *)b) - (*(uint64_t *)a < *(uint64_t *)b);
}

static void *wait_for_signals(void *unused) {
    pin(waiter_cpu);
    ready.value = 1;
    for (uint32_t last = 0, value; last != signals; last = value) {
        if (waits_with_hint)
            while ((value = atomic_load_explicit(&word.value, memory_order_acquire)) == last) HINT();
        else
            while ((value = atomic_load_explicit(&word.value, memory_order_acquire)) == last) {}
        seen[value] = stamp();
    }
    return unused;
}

/* Sends Poisson signals, stamped at both ends. Returns the nanoseconds that it took. */
static double wake(uint32_t count, double rate_hz) {
    size_t bytes = (count + 1) * sizeof(uint64_t);
    signals = count;
    due = malloc(bytes), sent = memset(malloc(bytes), 0xff, bytes), seen = memset(malloc(bytes), 0xff, bytes);
    due[0] = 0;
    for (uint32_t n = 1; n <= count; n++) due[n] = due[n - 1] - log1p(-drand48()) / rate_hz * 1e9 * ticks_per_ns;
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_for_signals, NULL);
    pin(lead_cpu);
    while (!ready.value) {}
    uint64_t start = stamp(), time;
    for (uint32_t n = 1; n <= count; n++) {
        if ((time = stamp()) < start + due[n]) {
            while (stamp() < start + due[n]) {}
            time = stamp();
        }
        atomic_store_explicit(&word.value, n, memory_order_release);
        sent[n] = time;
    }
    double took_ns = (stamp() - start) / ticks_per_ns;
    pthread_join(waiter, NULL);
    return took_ns;
}

/* The mean of the middle half. */
static double middle_latency_ns(void) {
    waits_with_hint = 1;
    wake(LATENCY_SIGNALS, LATENCY_RATE_HZ);
    for (uint32_t n = signals; n > 0; n--) {
        if (seen[n] == UINT64_MAX) seen[n] = seen[n + 1];
        due[n] = seen[n] - sent[n];
    }
    qsort(due + 1, signals, sizeof *due, rising);
    double total = 0;
    for (uint32_t n = 1; n <= signals / 2; n++) total += due[signals / 4 + n];
    return total / (signals / 2) / ticks_per_ns;
}

static void *spin_for_ever(void *unused) {
    for (pin(lead_cpu);;) stamp();
    return unused;
}

#define NS_PER_STEP(step) ({ \
    double start = now_ns(), steps = 0; \
    for (pin(waiter_cpu); now_ns() < start + SPAN_NS; steps += 16 * STEPS) \
        for (int round = 0; round < 16; round++) { _Pragma("GCC unroll 64") for (int n = 0; n < STEPS; n++) step; } \
    (now_ns() - start) / steps; })

static int report_usage(char **command) {
    double start = now_ns();
    struct rusage usage;
    int status;
    pid_t child = fork();
    if (child == 0) freopen("/dev/null", "w", stdout), execvp(command[0], command), _exit(127);
    wait4(child, &status, 0, &usage);
    printf("%f %f\n", (now_ns() - start) / 1e9, usage.ru_maxrss * 1024 / 1e6);
    return status != 0;
}

int main(int count, char **words) {
    if (count > 2 && !strcmp(words[1], "usage")) return report_usage(words + 2);
    if (count != 4) return 2;
    const char *mode = words[1];
    lead_cpu = atoi(words[2]), waiter_cpu = atoi(words[3]);
    now_ns();
    double start_ns = now_ns(), figure;
    uint64_t start = stamp();
    usleep(20000);
    ticks_per_ns = (stamp() - start) / (now_ns() - start_ns);

    /* In `cost` the lead spins, and in `storm` it sleeps. */
    pthread_t lead;
    if (!strcmp(mode, "hint") || !strcmp(mode, "yield")) pthread_create(&lead, NULL, spin_for_ever, NULL);

    if (!strcmp(mode, "latency")) figure = middle_latency_ns();
    else if (!strcmp(mode, "rate")) figure = FLOOD_SIGNALS / wake(FLOOD_SIGNALS, 1e12) * 1e9;
    else if (!strcmp(mode, "clock")) figure = NS_PER_STEP(stamp());
    else if (!strcmp(mode, "hint")) figure = NS_PER_STEP(HINT());
    else if (!strcmp(mode, "yield")) figure = NS_PER_STEP(sched_yield());
    else if (!strcmp(mode, "storm")) figure = 1e9 / NS_PER_STEP(sched_yield());
    else return 2;
    printf("%f\n", figure);
}
