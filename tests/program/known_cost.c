/* known_cost BUSY_MS LIFE_MS: a grandchild keeps one CPU busy for the first, and the whole lives for the second. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    double started = now_ms();
    if (argc != 3)
        return 2;
    if (fork() == 0) {
        if (fork() == 0)
            for (double until = now_ms() + atof(argv[1]); now_ms() < until;) {}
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
