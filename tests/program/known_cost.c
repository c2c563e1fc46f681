/* known_cost BUSY_MS LIFE_MS: a grandchild keeps one CPU busy for the first, and the whole lives for the second. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

/* By the clock that the testbed charges for, so that other work on the host changes nothing. */
static void keep_busy(double busy_ms) {
    struct perf_event_attr event = {.size = sizeof event, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};
    int clock = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    unsigned long long busy_ns = 0;
    while (busy_ns < busy_ms * 1e6 && read(clock, &busy_ns, sizeof busy_ns) > 0) {}
}

int main(int argc, char **argv) {
    double started = now_ms();
    if (argc != 3)
        return 2;
    if (fork() == 0) {
        if (fork() == 0)
            keep_busy(atof(argv[1]));
        wait(NULL);
        return 0;
    }
    wait(NULL);
    double left_ms = started + atof(argv[2]) - now_ms();
    if (left_ms > 0)
        usleep(left_ms * 1e3);
    puts("50 units");
    return 0;
}
