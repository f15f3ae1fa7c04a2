"""A local worker: pickled tasks on standard input, pickled answers on standard output."""

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any

from planner.errors import PlannerError

from .hardware import processor


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever libraries print goes to the log.
    threading.Thread(target=processor, daemon=True).start()  # It takes a second, which the import below hides.
    # Before anything reads the pipe: on Windows, that would hang the import of SciPy.
    from .worker import perform

    calls: queue.Queue[Any] = queue.Queue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            # The command is gone, perhaps by kill -9. An orphan would disturb the resumed run's timings.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        answer: object
        try:
            answer = perform(*calls.get())
        except PlannerError as error:
            traceback.print_exc()
            answer = error
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    serve()
