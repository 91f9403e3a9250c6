"""The built-in kinds of model. Reading results imports them all, so they import torch inside functions only."""
