"""A whole kind of model, with no torch in it: k nearest neighbours on the mean of a row's tokens."""

import numpy as np
from scipy.spatial import KDTree

from hyt_core.models.one_pass import Fitted, OnePassKind


class Neighbours(OnePassKind):
    name = "neighbours"
    description = "nearest neighbours"
    tasks = ("holder", "regress", "classify")
    settings = ("model.options.k", "model.dim")
    defaults = {"model.options.k": 5, "model.dim": 6}  # noqa: RUF012

    def fit(self, cell, task, corpus, runtime):
        model = cell.settings.model
        vectors = np.random.default_rng(0).normal(size=(task.vocab_size or task.inputs.shape[1], model.dim))
        tokens = vectors[task.inputs] if task.vocab_size else np.tanh(task.inputs @ vectors)
        means = np.add.reduceat(tokens, task.offsets[:-1]) / np.diff(task.offsets)[:, None]
        tree = KDTree(means[task.train])
        targets = task.targets.values(task.train)
        ranks = np.arange(min(model.options["k"], len(targets))) + 1

        def predict(rows):
            nearest = targets[tree.query(means[rows], ranks)[1]]  # [rows, k, 1]
            if task.prior is None:
                return nearest.mean(1)
            votes = (nearest == np.arange(task.outputs)).sum(1)
            return np.log(votes + task.prior)

        return Fitted(predict)
