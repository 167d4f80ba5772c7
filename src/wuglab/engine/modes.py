"""Keeping the caller's torch modes out of wuglab's arithmetic."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def exact(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Run a public call outside `torch.autocast`, which would round its scores, and outside
    `torch.inference_mode`, which would deny it gradients."""

    @wraps(function)
    def call(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        with ExitStack() as modes:
            for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
                modes.enter_context(torch.autocast(device, enabled=False))
            if torch.is_inference_mode_enabled():
                modes.enter_context(torch.inference_mode(False))
            return function(*arguments, **options)

    return call
