"""The learners that `fit` trains and blends, by the name that a model file gives them."""

from hmilkit.learners.contract import Learner
from hmilkit.learners.network.learner import NetworkLearner

LEARNERS: dict[str, type[Learner]] = {"network": NetworkLearner}
"""The network comes first: it gives a model its embedding."""
