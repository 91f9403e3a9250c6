"""Stands for your own training program: ridge regression, whose excess squared error falls as 1/n."""

import argparse
import json
from pathlib import Path

import numpy as np

FEATURES = 20

parser = argparse.ArgumentParser(description=__doc__)
for flag, kind in {"--examples": int, "--seed": int, "--penalty": float, "--output": Path}.items():
    parser.add_argument(flag, type=kind, required=True)
arguments = parser.parse_args()

draws = np.random.default_rng(arguments.seed).normal(size=(arguments.examples, FEATURES + 1))
inputs, noise = draws[:, :-1], draws[:, -1]
true_weights = np.ones(FEATURES)
targets = inputs @ true_weights + noise
weights = np.linalg.solve(inputs.T @ inputs + arguments.penalty * np.eye(FEATURES), inputs.T @ targets)
arguments.output.write_text(json.dumps({"test_excess_mse": np.sum((weights - true_weights) ** 2)}))
