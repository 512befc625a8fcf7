"""`auto` with marks. They teach a model how classes look, and a marked image also grows regions. See docs/marks.md.

Applying a model needs neither training nor graphs, so those are imported only when there are marks.
"""

from dataclasses import replace

from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Fitted, Job, Scene, TileLabeller
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.methods.seeded.appearance import Appearance


def fit(job: Job) -> Fit:
    from segclust.segmentation.methods.seeded.teaching import teach

    taught = teach(job)
    if len(job.scenes) == 1:  # it need not be taught again to follow its own marks
        job.scenes[0].memo["taught", job.deep] = taught
    return taught.fit


def adapt(fitted: Fitted, scene: Scene, workers: Workers) -> Fit:
    if len(marked_values(scene)) > 1 and not fitted.fit.state["objects"]:  # objects are alike in every image
        from segclust.segmentation.methods.seeded.own_marks import follow_marks

        return follow_marks(fitted, scene, workers)
    appearance = Appearance.of(fitted, scene.image, workers)
    own = {"labeller": appearance, "novelty": appearance.novelty, "warning": appearance.warning}
    return replace(fitted.fit, state={**fitted.fit.state, **own})


def labeller(fitted: Fitted, scene: Scene) -> TileLabeller:
    return fitted.fit.state["labeller"]
