"""Making and judging one seeded sequence of commands."""

import shutil
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tools.differential.choices import Unsuitable
from tools.differential.models import editing_steps, joining_steps, rewriting_steps
from tools.differential.models.judging import Judge
from tools.differential.models.pool import CONVERTS, SAVES_AGAIN
from tools.differential.models.report import Report
from tools.differential.models.session import Session
from tools.differential.sides import Difference

# Each with its weight. Those that few models are fit for weigh more.
STEPS = joining_steps.STEPS | editing_steps.STEPS | rewriting_steps.STEPS
_SHARE_OF_SLOW_CHECKS = 0.12
_DRAWS = 40


def _take_step(session: Session, steps: list[str], skipped: Collection[str]) -> None:
    for name in session.choices.choices(list(STEPS), [weight for _, weight in STEPS.values()], k=_DRAWS):
        if name not in skipped:
            steps.append(name)
            with suppress(Unsuitable):
                STEPS[name][0](session)
                session.is_untouched = False
                return
            steps.pop()


def try_sequence(
    seed: int, pool: Path, pool_size: int, keep: Path | None = None, skipped: Collection[str] = ()
) -> Report:
    """Run 1 to 4 steps, and judge the last model. The files of a finding stay in `keep`, if that is given."""
    folder = Path(tempfile.mkdtemp()) if keep is None else keep / str(seed)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    session, steps, checks, found = Session(seed, pool, pool_size, folder), list[str](), list[str](), (None, "")
    session.model = session.base(session.first)
    start = time.process_time()
    try:
        session.model.path = session.servable(session.model)
        for _ in range(session.choices.randint(1, 4)):
            _take_step(session, steps, skipped)
        judge = Judge(session.model, seed)
        checks = judge.checks
        judge.check_in_tensorflow()
        judge.check_in_graphtool()
        for ability, check in ((SAVES_AGAIN, judge.check_saving_again), (CONVERTS, judge.check_converting)):
            if session.choices.chance(_SHARE_OF_SLOW_CHECKS) and ability in session.model.abilities:
                check()
    except Difference as difference:
        found = difference.kind, difference.detail
    if keep is None or not found[0]:
        shutil.rmtree(folder)
    return Report(
        f"seed {seed}", steps, session.model.kinds, checks, session.commands, *found, time.process_time() - start
    )
