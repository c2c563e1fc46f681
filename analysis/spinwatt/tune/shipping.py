"""The chosen setting as code, or as a command line."""

import shlex
from textwrap import indent

from spinwatt.advice.offered_code import Code, offered_code
from spinwatt.advice.snippets import rust_lock_line, rust_lock_program
from spinwatt.model.flags import Flags
from spinwatt.tune.answer import Answer
from spinwatt.tune.families import Knob


def how_to_ship(answer: Answer) -> Code:
    best, advised = answer.best, answer.trial.experiment.advised
    is_oversubscribed = Flags.oversubscribed.is_on(best.row)
    if isinstance(family := answer.family, Knob):
        if family.flag == "env":
            return Code(f"In a shell:\n  export {shlex.quote(best.word)}")
        return Code(f"In the command, put {answer.value:.0f} for {{{family.variable}}}.")
    if advised:
        return offered_code(best.name, advised.shares_word, is_oversubscribed, answer.trial.results.manifest)
    program = indent(rust_lock_program(best.name, is_oversubscribed), "  ")
    text = f"In Rust, for a lock, with the spinwatt-loops crate:\n{program}"
    return Code(text, rust_lock_line(best.name, is_oversubscribed))
