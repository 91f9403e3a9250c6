"""The engines that train a model: `reference`, `compiled` and `cohort`. `interface` says what they share."""
