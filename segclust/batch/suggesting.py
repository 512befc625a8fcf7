"""One call of `segclust try`: run each suggestion, and show them side by side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from segclust.batch.call import DEFAULT_BUDGET, Call
from segclust.batch.failures import failed
from segclust.batch.many import LARGE
from segclust.batch.opened import OpenedInput
from segclust.batch.report_file import ReportJson
from segclust.batch.request import Request
from segclust.batch.single import InputRun
from segclust.batch.summary_table import SUMMARY
from segclust.core.errors import SegclustError
from segclust.io.files import write_bytes
from segclust.parallel.machine import usable_memory
from segclust.parallel.workers import Workers, own_threads_only
from segclust.plots.contact_sheet import SIGNATURE, contact_sheet
from segclust.plots.review import PAGE, PAGE_START, Card, write_page
from segclust.segmentation.engine import Suggestion
from segclust.segmentation.model import Model
from segclust.segmentation.suggestions import suggestions

COLUMNS = ("options", "clusters", "doubt")


class SuggestionRuns:
    """`request_for` makes a request from the options of `run` that a suggestion adds."""

    def __init__(self, arguments: Sequence[str], request_for: Callable[[Sequence[str]], Request]) -> None:
        self.request_for = cache(request_for)
        call = Call(arguments, self.request_for(()))
        if len(call.tasks) > 1:
            raise SegclustError(
                f"{arguments[0]}: this is {len(call.tasks)} images. Try one, and run the rest as you chose."
            )
        self.task, self.request = call.tasks[0], call.request
        self.sheet = self.task.base.with_name(f"{self.task.base.name}_try.png")
        has_batch = (self.request.out / SUMMARY).exists()  # whose page must stay
        self.page = self.request.out / (f"{self.task.base.name}_try.html" if has_batch else PAGE)

    def run(self, workers: Workers) -> Iterator[ReportJson]:
        """Each suggestion's report, with its `suggestion` and the options that it has `added`."""
        first = InputRun(self.task, self.request)
        opened = first.opened
        read = {path.resolve() for paths in opened.files.values() for path in paths}
        for path, sign in ((self.sheet, SIGNATURE), (self.page, PAGE_START.encode())):
            ours = not path.exists() or self.request.force or sign in path.read_bytes()
            if path.resolve() in read or not ours:
                raise SegclustError(
                    f"{path}: it is there already, and is not segclust's. Choose another folder with -o."
                )
        budget = workers.memory or int(DEFAULT_BUDGET * usable_memory())
        with own_threads_only(), first.unchanging():
            first.needs.require(budget, self.request.settings)
            fitted = list(suggestions(opened.scenes(), lambda added: self.request_for(added).settings, workers))
            # Small results are made side by side, and large ones in turn with their tiles side by side.
            count = min(workers.jobs, len(fitted), max(budget // first.needs.total, 1))
            count = 1 if opened.images[0].pixels >= LARGE else count
            team = replace(workers, jobs=count).over(opened.images[0], len(fitted) * len(opened.images))
            each = Workers(workers.jobs // count, budget // count, may_fork=workers.may_fork and count == 1)
            yield from team.map(lambda pair: self._segment(*pair, opened, each), fitted)

    def _segment(self, suggestion: Suggestion, model: Model, opened: OpenedInput, workers: Workers) -> ReportJson:
        base = self.task.base.with_name(f"{self.task.base.name}_{suggestion.name}")
        task = replace(self.task, base=base, is_trial=True)
        try:
            report = InputRun(task, self.request_for(suggestion.options), opened).segment(workers, fitted=model)
        except Exception as error:
            report = failed(task.path, error)
        return report | {"suggestion": suggestion.title, "name": suggestion.name, "added": list(suggestion.options)}

    def show(self, reports: Sequence[ReportJson]) -> list[Path]:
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
