from calibration.learning.options import Options
from calibration.learning.recognizer import Recognizer
from edge.config import Config
from edge.daemon.warm_up import warm_up


def test_it_teaches_the_configured_learner_even_if_that_allows_few_gases(monkeypatch):
    taught, teach = [], Recognizer.teach

    def spy(self, *args):
        teach(self, *args)
        taught.append(self.options.learner)

    monkeypatch.setattr(Recognizer, "teach", spy)
    warm_up(Config(learner=Options(learner="odaelm-t", max_gases=2)))
    assert set(taught) == {"odaelm-t"}
