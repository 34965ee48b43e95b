"""The learners and label policies that `Options` can name."""

from collections.abc import Callable
from functools import partial

from calibration.learning.aos_elm import AosElm, DuOsElm, FosElm, OsElm, SequentialLearner
from calibration.learning.interfaces import Learner, Policy
from calibration.learning.margin_policy import MarginPolicy
from calibration.learning.odaelm_s import OdaelmS
from calibration.learning.odaelm_t import OdaelmT
from calibration.learning.options import Options
from calibration.learning.paper_policies import Equation6Policy, KennardStonePolicy

LEARNERS: dict[str, Callable[[int, Options], Learner]] = {
    "odaelm-s": OdaelmS,
    "odaelm-t": OdaelmT,
    "aos-elm": partial(SequentialLearner, AosElm),
    "os-elm": partial(SequentialLearner, OsElm),
    "fos-elm": partial(SequentialLearner, FosElm),
    "du-os-elm": partial(SequentialLearner, DuOsElm),
}

POLICIES: dict[str, Callable[[int, Options], Policy]] = {
    "margin": MarginPolicy,
    "kennard-stone": KennardStonePolicy,
    "equation-6": Equation6Policy,
    "equation-6-feedback": partial(Equation6Policy, feedback=True),
}
