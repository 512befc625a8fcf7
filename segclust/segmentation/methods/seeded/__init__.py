"""`auto` with marks. They teach a model how classes look, and a marked image also grows regions. See docs/marks.md.

Applying a model needs neither training nor graphs, so those are imported only when there are marks.
"""

from dataclasses import replace

from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Fitted, Job, Scene, TileLabeller
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.methods.seeded.recogniser import Recogniser


def fit(job: Job) -> Fit:
    from segclust.segmentation.methods.seeded.teaching import teach

    taught = teach(job)
    if len(job.scenes) == 1:
        job.scenes[0].once(("taught", job.deep), lambda: taught)
    return taught.fit


def adapt(fitted: Fitted, scene: Scene, workers: Workers) -> Fit:
    if marked_values(scene):
        from segclust.segmentation.methods.seeded.own_marks import follow

        return follow(fitted, scene, workers)
    recogniser = Recogniser.of(fitted, scene.image, workers)
    state = {**fitted.fit.state, "labeller": recogniser, "strangeness": recogniser.strangeness}
    return replace(fitted.fit, state=state)


def labeller(fitted: Fitted, scene: Scene) -> TileLabeller:
    return fitted.fit.state["labeller"]
