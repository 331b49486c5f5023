"""For `torchrun`: runs each command of a JSON list, and notes how it ended in each process.

A command is `[words, step]`. With a step, both processes are interrupted there, as Ctrl-C would.
"""

import contextlib
import io
import json
import os
import sys
from pathlib import Path

from accelerate import Accelerator

from oysterforge.trainer.cli import main
from oysterforge.trainer.training import loop
from oysterforge.trainer.training.stepper import Stepper


def ending(words, last_step):
    def interrupted(stepper, batch, step, steps):
        if step == last_step:
            raise KeyboardInterrupt
        return take_step(stepper, batch, step, steps)

    Stepper.__call__ = interrupted
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            main(words)
        except SystemExit:
            return errors.getvalue().splitlines()[-1]
    return "done"


if __name__ == "__main__":
    commands, take_step, end_training = Path(sys.argv[1]), Stepper.__call__, Accelerator.end_training
    loop.CHECKPOINT_SECONDS = 0
    Accelerator.end_training = lambda _: None  # One group of processes serves all the commands.
    endings = [ending(*command) for command in json.loads(commands.read_text())]
    commands.with_name(f"endings-{os.environ['RANK']}.json").write_text(json.dumps(endings))
    end_training(Accelerator(cpu=True))
