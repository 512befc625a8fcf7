"""One call of `segclust try`: run each suggestion, and show them side by side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from segclust.batch.call import Call
from segclust.batch.report_file import Report
from segclust.batch.request import Request
from segclust.batch.single import InputRun
from segclust.batch.summary_table import SUMMARY
from segclust.core.errors import SegclustError
from segclust.io.files import write_bytes
from segclust.parallel.workers import Workers
from segclust.plots.contact_sheet import SIGNATURE, contact_sheet
from segclust.plots.review import PAGE, PAGE_START, Card, write_page
from segclust.segmentation.engine import LazySequence, Suggestion
from segclust.segmentation.suggestions import suggestions

COLUMNS = ("options", "clusters", "doubt")


class SuggestionRuns:
    """`request_for` makes a request from the options of `run` that a suggestion adds."""

    def __init__(self, arguments: Sequence[str], request_for: Callable[[Sequence[str]], Request]) -> None:
        self.arguments, self.request_for = arguments, request_for
        call = Call(arguments, request_for(()))
        if len(call.tasks) > 1:
            raise SegclustError(
                f"{arguments[0]}: this is {len(call.tasks)} images. Try one, and run the rest as you chose."
            )
        self.task, self.request = call.tasks[0], call.request
        self.sheet = self.task.base.with_name(f"{self.task.base.name}_try.png")
        has_batch = (self.request.out / SUMMARY).exists()  # whose page must stay
        self.page = self.request.out / (f"{self.task.base.name}_try.html" if has_batch else PAGE)

    def run(self, workers: Workers) -> Iterator[Report]:
        """Each suggestion's report, with its `suggestion` and the options that it has `added`."""
        opened = InputRun(self.task, self.request).opened
        read = {path.resolve() for paths in opened.files.values() for path in paths}
        for path, sign in ((self.sheet, SIGNATURE), (self.page, PAGE_START.encode())):
            ours = not path.exists() or self.request.force or sign in path.read_bytes()
            if path.resolve() in read or not ours:
                raise SegclustError(
                    f"{path}: it is there already, and is not segclust's. Choose another folder with -o."
                )
        scenes = LazySequence(opened.scene, range(len(opened.images))) if len(opened.images) > 1 else [opened.scene(0)]
        for suggestion in suggestions(scenes, self.request.settings, workers):
            yield self._segment(suggestion, workers)

    def _segment(self, suggestion: Suggestion, workers: Workers) -> Report:
        call = Call(self.arguments, self.request_for(suggestion.options))
        base = self.task.base.with_name(f"{self.task.base.name}_{suggestion.name}")
        call.tasks = [replace(self.task, base=base, is_trial=True)]
        ((_, report),) = call.run(workers)
        return report | {"suggestion": suggestion.title, "name": suggestion.name, "added": list(suggestion.options)}

    def show(self, reports: Sequence[Report]) -> list[Path]:
        """The contact sheet and the page, of reports whose `options` are complete."""
        write_bytes(self.sheet, contact_sheet(reports))
        cards = [
            Card(
                report["suggestion"],
                report,
                Path(report["outputs"]["preview"]).relative_to(self.request.out),
                report | {"options": " ".join(report["options"]), "objects": report.get("objects", {}).get("count")},
            )
            for report in reports
        ]
        columns = (*COLUMNS, "objects") if self.request.objects else COLUMNS
        write_page(self.page, self.task.path.name, cards, columns, by_doubt=False)
        return [self.sheet, self.page]
