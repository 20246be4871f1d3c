"""A pytest plugin for an environment with no torch.

The serving tests compare a `Predictor` with the model that it was exported from. Here that model lives in a
process of the full environment, whose Python is `FULL_PYTHON`. A test that needs torch itself is skipped.
"""

import os
import pickle
import subprocess
import sys
from functools import cache, partial


class FullModel:
    """Forwards each method call to the trained model."""

    def __init__(self):
        command = [os.environ["FULL_PYTHON"], __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.path = pickle.load(self._process.stdout)

    def _call(self, name, *arguments, **options):
        pickle.dump((name, arguments, options), self._process.stdin)
        self._process.stdin.flush()
        result = pickle.load(self._process.stdout)
        if isinstance(result, Exception):
            raise result
        return result

    def __getattr__(self, name):
        return partial(self._call, name)


@cache
def served_from_afar():
    model = FullModel()
    return model, model.path


def answer_calls():
    from tests.export.served import served

    output, sys.stdout = sys.stdout.buffer, sys.stderr
    model, result = served()
    while True:
        pickle.dump(result, output)
        output.flush()
        try:
            name, arguments, options = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            result = getattr(model, name)(*arguments, **options)
        except Exception as error:
            result = error


if __name__ == "__main__":
    answer_calls()
else:
    import pytest

    from hmilkit.errors import MissingExtraError
    from tests.export import served

    served.served = served_from_afar

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup():
        try:
            return (yield)
        except MissingExtraError:
            pytest.skip("needs torch")

    pytest_runtest_call = pytest_runtest_setup
