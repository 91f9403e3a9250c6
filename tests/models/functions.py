"""Training functions as users write them."""

import ctypes
import json
import os
import subprocess
import sys
import time
import zlib

import numpy as np


def by_the_rows(train, validation, test, report, dropout=0.0):
    """Each score depends on all that its split holds."""
    scores = {}
    for name, rows in {"test": test, "validation": validation, "train": train}.items():
        level = rows.target.mean() if "target" in rows and len(rows) else 0
        others = rows.drop(columns="target", errors="ignore")
        scores[f"{name}_rmse"] = abs(level) + zlib.crc32(others.to_csv().encode()) / 2**32 + dropout
    report(1, scores)
    return scores


def power_law(train_size, seed, exponent=0.4, speed=1):
    """It needs 1/speed of the data for any error. Each run has 1% of noise."""
    noise = np.random.default_rng([seed, train_size, round(10 * speed)]).normal(1, 0.01)
    return (speed * train_size) ** -exponent * noise


def accuracy(train_size, seed, speed=1):
    return {"test_accuracy": 1 - power_law(train_size, seed, 0.5, speed)}


def failing(train_size, seed, how):
    print(f"epoch 1 of seed {seed}")
    if seed == 1:
        return 0.5
    if how == "shapes":
        np.ones((2, 3)) @ np.ones((2, 3))
    if how == "segfault":
        ctypes.string_at(0)
    if how == "exit":
        os._exit(3)
    if how == "program":
        subprocess.run([sys.executable, "-c", "print('x' * 10**6); raise SystemExit('no such flag')"], check=True)
    raise KeyboardInterrupt


def instant(train_size, seed):
    return 1 / train_size


def in_steps(train_size, seed, report, checkpoint_dir, saves="before", seconds=0.0):
    """Takes a step for each example, and saves its state before its report, after it, or at every fourth."""
    path = checkpoint_dir / "run" / "state.json"
    done, value = json.loads(path.read_text()) if path.exists() else (0, seed + 1.0)

    def save():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps([step, value]))

    for step in range(done + 1, train_size + 1):
        time.sleep(seconds)
        value = (value * 3.7 + step) % 1
        if saves == "before" or (saves == "rarely" and step % 4 == 1):
            save()
        report(step, {"train_loss": value})
        if saves == "after":
            save()
    return value + 1
