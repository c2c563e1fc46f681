"""The Rust and the C that `advise` prints: each compiles, and runs where this CPU can run it."""

import json
import platform
import shutil
import subprocess

import pytest
from spinwatt.advice.c_snippet import c_source, why_no_c
from spinwatt.advice.snippets import rust_lock_program, rust_program
from support.command import BUILD, require

HINT = "isb" if platform.machine() == "aarch64" else "pause"
RUN_HERE = (
    *("spin", HINT, f"{HINT}=8", f"{HINT}=1..64", "sched_yield", "select0", "futex", "pthread-cond"),
    *("sleep=0", "sleep=50us", "sleep.tick=1.5ms", "intel-backoff", "mpich=1000", "spin:1us+mpich=10"),
    *(f"{HINT}:2us+futex", f"{HINT}=2..8:3x+sched_yield:7x+futex", f"{HINT}:10us+sched_yield:1x"),
    *("futex:300us+spin:100x", "sleep=1s:1ms+futex", "spin:100x+pthread-cond", f"{HINT}=4:1ms+sleep=1ms"),
    *("(spin:256x+sched_yield:1x):1ms+futex", "((spin:9x):2x+futex:9s+sleep=1s:1x):1ms+futex"),
    *("(spin:1000000000000x):1ms+futex", "spin:9x+(spin:9x+select0:1x)", "sleep=1us..1ms", "like=agrona"),
)
POLICY = f"{HINT}:10x+sched_yield:5x+sleep=1us..1ms"
BLOCKING = (
    *("(spin:256x+sched_yield:1x):1ms+futex", "(spin:1000000000000x):1ms+futex", "like=agrona"),
    *("futex", "pthread-cond", f"{HINT}:2us+futex", f"{HINT}=2..8:3x+sched_yield:7x+futex"),
    *("sleep=1s:1ms+futex", "spin:100x+pthread-cond", "sleep.tick=1.5ms", "futex:300us+spin:100x"),
)
ONLY_COMPILED = {
    "x86_64": ("pause", "mfence", "tpause.c01=1us", "tpause.c02=1us", "umwait.c01", "umwait.c02", "mwaitx"),
    "aarch64": ("arm_yield", "isb", "sb", "wfe", "wfet=10us"),
}
NO_C = ("crossbeam", "parking_lot", "std-condvar", "std-park", "spin:2us+crossbeam", "plugin=./a+b:1x.so")
STRICT = ("-std=c11", "-O2", "-Wall", "-Wextra", "-Werror")

# The waiter must stay away for a signal that is 30 ms late, then keep up with a strict ping-pong.
HARNESS = r"""
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static _Atomic uint32_t word, answered;
static long first_wait_cpu_us;

static void *waiter(void *unused)
{
    for (uint32_t seen = 0; seen < 40;) {
        uint32_t value = wait_for_signal(&word, seen);
        struct timespec used;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
        if (seen == 0)
            first_wait_cpu_us = used.tv_sec * 1000000 + used.tv_nsec / 1000;
        if (value != seen + 2)
            _exit(2);
        answered = seen = value;
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, waiter, NULL);
    usleep(30000);
    for (uint32_t value = 2; value <= 40; value += 2) {
        send_signal(&word, value);
        while (answered != value)
            usleep(20);
    }
    pthread_join(thread, NULL);
    printf("%ld", first_wait_cpu_us);
}
"""
# Three threads meet 200 times, so a lost wakeup stops them all.
BARRIER = r"""
#include <pthread.h>

static _Atomic uint32_t word, arrived;

static void *meet(void *unused)
{
    for (uint32_t episode = 0; episode < 200; episode++) {
        if (++arrived == 3 * (episode + 1))
            send_signal(&word, 1);
        else if (wait_for_signal(&word, 2 * episode) != 2 * episode + 2)
            __builtin_trap();
    }
    return unused;
}

int main(void)
{
    pthread_t others[2];
    for (int each = 0; each < 2; each++)
        pthread_create(&others[each], NULL, meet, NULL);
    meet(NULL);
    return pthread_join(others[0], NULL) || pthread_join(others[1], NULL);
}
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_loop_of_the_catalog_is_tried_here(spinwatt):
    tried = [*RUN_HERE, *NO_C, *ONLY_COMPILED["x86_64"], *ONLY_COMPILED["aarch64"]]
    names = {each["name"] for each in json.loads(spinwatt("loops", "--json").stdout)}
    assert names <= {loop.partition("=")[0] for loop in tried}


@pytest.mark.slow
@pytest.mark.parametrize("loop", RUN_HERE)
def test_the_c_waits_and_is_woken(tmp_path, loop):
    require(shutil.which("cc"), "needs a C compiler")
    source = c_source(loop, 2.1e9, HINT, POLICY) + HARNESS
    run("cc", *STRICT, "-pthread", "-xc", "-", "-o", tmp_path / "wait", input=source)
    cpu_us = int(run(tmp_path / "wait"))
    assert cpu_us < 15_000 or loop not in BLOCKING


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["futex", "(spin:9x+futex:5us):2x+futex", "spin:9x+pthread-cond", "sleep=0"])
def test_the_c_for_a_shared_word_holds_a_barrier_together(tmp_path, loop):
    require(shutil.which("cc"), "needs a C compiler")
    source = c_source(loop, 2.1e9, HINT, shares_word=True) + BARRIER
    run("cc", *STRICT, "-pthread", "-xc", "-", "-o", tmp_path / "meet", input=source)
    run(tmp_path / "meet")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", sorted({platform.machine(), "aarch64"}))
def test_the_c_of_each_instruction_compiles_with_each_kind_of_budget(tmp_path, architecture):
    compiler = "cc" if architecture == platform.machine() else f"{architecture}-linux-gnu-gcc"
    require(shutil.which(compiler), f"needs {compiler}")
    for stage in ONLY_COMPILED[architecture]:
        for loop in (stage, f"{stage}:20us+{stage}:3x+futex"):
            source = c_source(loop, 2.1e9, HINT)
            run(compiler, *STRICT, "-c", "-xc", "-", "-o", tmp_path / "wait.o", input=source)
            assert stage.removeprefix("arm_").partition("=")[0].partition(".")[0] in source


def test_budgets_and_states_reach_the_c():
    source = c_source("pause=2..8:3x+tpause.c01=1.5us:2.5ms+umwait.c02", 2.1e9, "pause")
    for part in ("checks = 3, burst = 2", "< 8 ?", "+ 2500000;", "(end, 1500)", "_tpause(1,", "_umwait(0,"):
        assert part in source
    assert "TICKS_PER_NS 2.1 " in source


@pytest.mark.parametrize("loop", NO_C)
def test_a_loop_without_c_says_why(loop):
    assert c_source(loop, 2.1e9, HINT) is None
    assert ("spinwatt_wait" if "plugin" in loop else "Rust library") in why_no_c(loop)


@pytest.mark.slow
def test_the_rust_compiles_and_runs(tmp_path):
    require(shutil.which("rustc"), "needs rustc")
    ran = [*RUN_HERE, *NO_C[:-1]]
    loops = [*ran, 'plugin=./a "b"\\\x01é.so', *ONLY_COMPILED["aarch64"]]
    modules = [f"mod m{index} {{ pub {rust_program(loop)} }}" for index, loop in enumerate(loops)]
    modules.append(f"mod many {{ pub {rust_program('like=libgomp', True, True)} }}")
    modules.append(f"mod lock {{ pub {rust_lock_program('spin:2us+futex')} }}")
    names = [*(f"m{index}" for index in range(len(ran))), "many", "lock"]
    calls = "".join(f"{name}::main().unwrap();" for name in names)
    (tmp_path / "all.rs").write_text(
        "\n".join(["#![allow(dead_code)]", *modules, f"fn main() {{ {calls} }}"])
    )
    # The collector's own build of the crate has every feature. Others may lie beside it.
    built = sorted((BUILD / "deps").glob("libspinwatt_loops-*.rlib"), key=lambda path: -path.stat().st_mtime)
    library = next(path for path in built if b"libloading" in path.read_bytes())
    flags = ["--edition=2021", "-Dwarnings", "-L", BUILD / "deps", f"--extern=spinwatt_loops={library}"]
    run("rustc", *flags, "all.rs", cwd=tmp_path)
    run(tmp_path / "all")
    assert 'feature "libraries"' in rust_program("spin:2us+crossbeam")
