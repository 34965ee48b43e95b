"""Each learner and label policy on the lifetime protocol: python -m benchmarks.choices"""

from functools import partial

from benchmarks.uci import uci_batches
from calibration import Recognizer
from calibration.evaluation.lifetime import measure
from calibration.learning.choices import LEARNERS, POLICIES


def main():
    source, *batches = uci_batches()
    print("| setting | correct | labels | file order | labels |")
    for key, names in (("learner", LEARNERS), ("policy", POLICIES)):
        for name in names:
            new = partial(Recognizer.fit, source.features, source.gases, **{key: name})
            scores = (measure(new, batches, trial) for trial in ("shuffled", "file order"))
            figures = " | ".join(f"{share:.2%} | {labels:.0f}" for share, labels in scores)
            print(f'| `{key} = "{name}"` | {figures} |', flush=True)


if __name__ == "__main__":
    main()
