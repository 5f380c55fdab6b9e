"""A job that fails, without a word, unless it can start CUDA."""

import sys

import torch

if __name__ == "__main__":
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError):
        sys.exit(1)
