"""The learners and label policies that `Options` can name."""

from collections.abc import Callable

from calibration.learning.interfaces import Learner, Policy
from calibration.learning.margin_policy import MarginPolicy
from calibration.learning.odaelm_s import OdaelmS
from calibration.learning.options import Options

LEARNERS: dict[str, Callable[[int, Options], Learner]] = {
    "odaelm-s": OdaelmS,
}

POLICIES: dict[str, Callable[[int, Options], Policy]] = {
    "margin": MarginPolicy,
}
