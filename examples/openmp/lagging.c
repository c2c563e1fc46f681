/* An OpenMP program in which one thread has more to do than the others.
 *
 *     cc -O2 -fopenmp lagging.c -o lagging
 *     ./lagging [STEPS [LAG]]
 *
 * In each step the first thread does LAG times the work of any other. The others wait for it at
 * the step's barrier, in whichever way OMP_WAIT_POLICY asks for. See docs/program.md.
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { TERMS_PER_SHARE = 100000 };

/* A sum that takes time, and that the compiler cannot work out in advance. */
static double work(long terms, double start) {
    double sum = start;
    for (long term = 1; term <= terms; term++)
        sum += 1.0 / (sum + (double)term);
    return sum;
}

int main(int argc, char **argv) {
    long steps = argc > 1 ? atol(argv[1]) : 200;
    long lag = argc > 2 ? atol(argv[2]) : 8;
    if (steps < 1 || lag < 1) {
        fprintf(stderr, "usage: %s [STEPS [LAG]], both above zero\n", argv[0]);
        return 2;
    }
    double total = 0;
#pragma omp parallel reduction(+ : total)
    for (long step = 0; step < steps; step++) {
        long shares = omp_get_thread_num() == 0 ? lag : 1;
        total += work(shares * TERMS_PER_SHARE, (double)step);
#pragma omp barrier
    }
    printf("%ld steps, total %.3f\n", steps, total);
    return 0;
}
