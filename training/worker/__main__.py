"""A local worker: pickled jobs on standard input, pickled answers on standard output."""

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any

from planner.errors import PlannerError

from .protocol import perform


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever libraries print goes to the log.
    jobs: queue.Queue[Any] = queue.Queue()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            # The coordinator is gone, perhaps by kill -9. An orphan would disturb the resumed run's timings.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            answer = perform(*jobs.get())
        except PlannerError as error:
            traceback.print_exc()
            answer = error
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    serve()
