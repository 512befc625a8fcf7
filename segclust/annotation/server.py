"""The page's server. It listens on the loopback address alone, and answers only requests that carry its token."""

import asyncio
import hmac
import json
import re
import secrets
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from segclust.annotation import page_data
from segclust.annotation.pictures import TilePlace
from segclust.annotation.session import Busy, Session
from segclust.annotation.small_pictures import input_thumbnail
from segclust.annotation.store import COLOUR, COUNTED, MOST_CLASSES
from segclust.annotation.updater import Focus
from segclust.batch.failures import explain
from segclust.core.errors import SegclustError
from segclust.io.formats.png import png_bytes
from segclust.plots import review
from segclust.plots.detail import jpeg_bytes

ADDRESS = "127.0.0.1"
# Any port will do, since an SSH tunnel may end on another. A name that DNS could point here will not.
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
MOST_BODY, MOST_HEADER, PATIENCE = 1 << 19, 1 << 15, 60  # bytes, bytes and seconds
MOST_POINTS, WIDEST_BRUSH, FARTHEST, LONGEST_NAME = 20_000, 4001, 1 << 24, 100
POLL_SECONDS, MOST_POLLS = 20, 64
WEB = Path(__file__).parent / "web"
FILES = {path.name: path for folder in (review.WEB, WEB) for path in folder.iterdir() if path.suffix != ".html"}
TYPES = {
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
}
POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
REVIEW_POLICY = f"{POLICY}; script-src 'self' 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'none'"


class Server:
    """Listens from the moment that it is made, in the running event loop. Port 0 takes any that is free."""

    def __init__(self, session: Session, port: int) -> None:
        self.session, self.token = session, secrets.token_hex(24)
        self.answers: OrderedDict[str, asyncio.Future[Any]] = OrderedDict()  # to the last changes, by their ids
        # The token is part of every path, and so of every relative link. A cookie would reach all of this host's ports.
        routes = [
            (r"/", PageHandler),
            (r"/\w+/static/([\w.]+)", StaticHandler),
            (r"/\w+/state", StateHandler),
            (r"/\w+/image/(\d{1,9})", HeaderHandler),
            (r"/\w+/thumbnail/(\d{1,9})(?:/(\d))?", ThumbnailHandler),
            (r"/\w+/tile/(picture|strokes|outlines|classes|objects|unsure)/(\d{1,9})", TileHandler),
            (r"/\w+/do/(\w+)", ActionHandler),
            (r"/\w+/results/(.+)", ResultFileHandler),
            (r".*", GuardedHandler),
        ]
        application = Application([(*route, {"server": self}) for route in routes], log_function=lambda handler: None)
        try:
            self.sockets = bind_sockets(port, ADDRESS)
        except OSError as error:
            raise SegclustError(
                f"port {port} cannot be used ({error.strerror}). Choose another with --port."
            ) from error
        limits = {"max_body_size": MOST_BODY, "max_header_size": MOST_HEADER, "max_buffer_size": 2 * MOST_BODY}
        self._http = HTTPServer(application, body_timeout=PATIENCE, idle_connection_timeout=PATIENCE, **limits)
        self._http.add_sockets(self.sockets)
        self.url = f"http://{ADDRESS}:{self.sockets[0].getsockname()[1]}/?token={self.token}"

    async def close(self) -> None:
        self._http.stop()
        await self._http.close_all_connections()
        while self.session.updater.listeners:  # requests that wait for news
            for wake in list(self.session.updater.listeners):
                wake()
            await asyncio.sleep(0)


class GuardedHandler(RequestHandler):
    def initialize(self, server: Server) -> None:
        self.server, self.session = server, server.session

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        self.set_header("Cache-Control", "no-store")
        self.set_header("Content-Security-Policy", POLICY)
        self.set_header("Cross-Origin-Resource-Policy", "same-origin")
        self.set_header("Referrer-Policy", "same-origin")
        self.set_header("X-Content-Type-Options", "nosniff")

    def prepare(self) -> None:
        headers, path = self.request.headers, self.request.path
        if not LOOPBACK_HOST.fullmatch(host := headers.get("Host", "")):
            raise HTTPError(403, "open this page as 127.0.0.1 or localhost.")
        if headers.get("Origin", f"http://{host}").lower() != f"http://{host}".lower():
            raise HTTPError(403, "this request comes from another site.")
        token = self.get_query_argument("token", "") if path == "/" else path[1:].partition("/")[0]
        if not hmac.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            raise HTTPError(403, "the token is missing or wrong. Open the whole address that 'segclust teach' printed.")

    def get(self, *parts: str) -> Any:
        raise HTTPError(404, "there is no such page.")

    def compute_etag(self) -> None:
        return None

    def log_exception(self, *error: Any) -> None:
        """The page is told of it instead."""

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details["exc_info"][1] if details else HTTPError(status_code)  # none if the server is stopping
        if isinstance(error, SegclustError):
            self.set_status(409 if isinstance(error, Busy) else 400)
        text = (error.log_message or str(error)) if isinstance(error, HTTPError) else explain(error)
        self.send(text.encode(errors="backslashreplace"), "text/plain; charset=utf-8")

    def send(self, data: bytes, kind: str) -> None:
        self.set_header("Content-Type", kind)
        self.finish(data)

    def send_json(self, value: Any) -> None:
        self.send(json.dumps(value, allow_nan=False).encode(), "application/json")

    def query(self, name: str, high: float, low: float = 0, default: float = 0) -> float:
        return _number(self.get_query_argument(name, None) or default, name, low, high)

    def image_number(self, given: Any) -> int:
        return int(_number(given, "image", 0, len(self.session.names) - 1))


class PageHandler(GuardedHandler):
    def get(self, *parts: str) -> None:
        page = (WEB / "teach.html").read_text(encoding="utf-8").replace('"static/', f'"/{self.server.token}/static/')
        self.send(page.encode(), TYPES[".html"])


class StaticHandler(GuardedHandler):
    def get(self, *parts: str) -> None:
        if not (path := FILES.get(parts[0])):
            raise HTTPError(404, "there is no such file.")
        self.send(path.read_bytes(), TYPES[path.suffix])


class StateHandler(GuardedHandler):
    """Answers as soon as the state is newer than `since`. `lead` says that this page is the one in use."""

    def initialize(self, server: Server) -> None:
        super().initialize(server)
        self.news = asyncio.Event()

    async def get(self, *parts: str) -> None:
        updater, loop, since = self.session.updater, asyncio.get_running_loop(), int(self.query("since", 1 << 53))
        point = self.query("z", FARTHEST), self.query("y", FARTHEST), self.query("x", FARTHEST)
        focus = Focus(self.image_number(self.query("image", FARTHEST)), int(self.query("frame", FARTHEST)), point)
        if len(updater.listeners) >= MOST_POLLS:
            raise HTTPError(429, "too many pages are open. Close some.")

        def wake() -> None:
            loop.call_soon_threadsafe(self.news.set)

        if self.query("lead", 1):
            updater.look_at(focus)
        updater.listeners.add(wake)
        try:
            with updater.watching(focus), suppress(TimeoutError):
                if updater.version == since and not self.query("now", 1):
                    await asyncio.wait_for(self.news.wait(), POLL_SECONDS)
        finally:
            updater.listeners.discard(wake)
        self.send_json(page_data.state(self.session, focus, since))

    def on_connection_close(self) -> None:
        self.news.set()


class HeaderHandler(GuardedHandler):
    async def get(self, *parts: str) -> None:
        self.send_json(await asyncio.to_thread(page_data.header, self.session, self.image_number(parts[0])))


class ThumbnailHandler(GuardedHandler):
    """Of an input, or of one of its alternative results."""

    async def get(self, *parts: str) -> None:
        image, session = self.image_number(parts[0]), self.session
        if parts[1] is None:
            data = await asyncio.to_thread(lambda: input_thumbnail(session.inputs.open(image, keep=False)))
        else:
            found = session.updater.alternatives.get(image, [])
            data = found[int(_number(parts[1], "result", 0, len(found) - 1))].thumbnail
        self.set_header("Cache-Control", "private, max-age=86400")
        self.send(data, "image/jpeg")


class TileHandler(GuardedHandler):
    async def get(self, *parts: str) -> None:
        layer, image = parts[0], self.image_number(parts[1])
        numbers = {name: int(self.query(name, FARTHEST)) for name in ("frame", "z", "row", "column")}
        place = TilePlace(level=int(self.query("level", 20)), **numbers)
        if layer != "picture":
            make = page_data.drawn_tile if layer in ("strokes", "outlines") else page_data.result_tile
            return self.send(await asyncio.to_thread(make, self.session, layer, image, place), "image/png")
        self.send(await asyncio.to_thread(self._picture, image, place), "image/jpeg" if place.level else "image/png")

    def _picture(self, image: int, place: TilePlace) -> bytes:
        """At full size it is exact."""
        own, given = self.session.inputs.open(image), self.get_query_argument("bands").split(",")
        bands = tuple(int(_number(band, "channel", 0, own.source.channels - 1)) for band in given[:3])
        _number(place.frame, "time point", 0, own.frames - 1)
        picture = own.pictures.tile(place, bands, self.query("black", 0.99, -1), self.query("gain", 1000, 0.001, 1))
        return jpeg_bytes(picture) if place.level else png_bytes(picture)


class ActionHandler(GuardedHandler):
    """A change that is sent again, because its answer was lost, is made only once."""

    async def post(self, name: str) -> None:
        try:
            body = json.loads(self.request.body)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise HTTPError(400, "the request is not a JSON object.")
        answers, key = self.server.answers, str(body.get("id") or secrets.token_hex())[:64]
        if key not in answers or (answers[key].done() and answers[key].exception()):
            answers[key] = asyncio.ensure_future(asyncio.to_thread(self._action(name, body)))
            while len(answers) > MOST_POLLS:
                answers.popitem(last=False)
        changed = await answers[key]
        self.send_json({"changed": changed, "revision": self.session.store.revision})

    def _action(self, name: str, body: dict[str, Any]) -> Callable[[], Any]:
        session = self.session

        def whole(field: str, high: int, low: int = 0) -> int:
            return int(_number(body.get(field, low), field, low, high))

        def text(field: str, pattern: str) -> Any:
            value = body.get(field)
            if value is not None and not (isinstance(value, str) and re.fullmatch(pattern, value)):
                raise HTTPError(400, f"this {field} will not do.")
            return value

        if name in ("brush", "eraser", "outline"):
            points = _points(body.get("points"))
            point = whole("z", FARTHEST), float(points[-1, 1]), float(points[-1, 0])
            focus = Focus(self.image_number(body.get("image")), whole("frame", FARTHEST), point)
            width, number = whole("width", WIDEST_BRUSH, 1) | 1, whole("number", MOST_CLASSES)
            return lambda: session.draw(focus, name, points, width, number)
        if name == "class":
            number, colour = whole("number", MOST_CLASSES), text("colour", COLOUR)
            title = text("name", rf"[^\x00-\x1f\ud800-\udfff]{{0,{LONGEST_NAME}}}")
            return lambda: session.edit_classes(lambda state: state.with_class(title, colour, number))
        actions: dict[str, Callable[[], Any]] = {
            "remove_class": lambda: session.edit_classes(
                lambda state: state.without_class(whole("number", MOST_CLASSES))
            ),
            "undo": session.undo,
            "redo": lambda: session.undo(again=True),
            "alternative": lambda: session.choose_alternative(self.image_number(body.get("image")), whole("place", 99)),
            "objects": lambda: session.choose_objects(text("which", COUNTED)),
            "label_all": lambda: session.label_all(force=body.get("force") is True),
            "stop": session.stop_labelling,
            "rest": lambda: session.updater.rest(5),
        }
        if name not in actions:
            raise HTTPError(404, "there is no such action.")
        return actions[name]


class ResultFileHandler(GuardedHandler):
    async def get(self, *parts: str) -> None:
        if "\0" in parts[0] or not (path := self.session.result_file(parts[0])):
            raise HTTPError(404, "there is no such result.")
        self.set_header("Content-Security-Policy", REVIEW_POLICY)
        self.send(await asyncio.to_thread(path.read_bytes), TYPES.get(path.suffix, "image/png"))


def _number(given: Any, name: str, low: float, high: float) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if low <= (number := float(given)) <= high:
            return number
    raise HTTPError(400, f"there is no such {name}.")


def _points(given: Any) -> Any:
    """Parse (n, 2) whole x and y."""
    with suppress(TypeError, ValueError, OverflowError):
        points = np.array(given, float)
        if points.ndim == 2 and points.shape[1] == 2 and len(points) <= MOST_POINTS and abs(points).max() <= FARTHEST:
            return np.floor(points).astype(np.int64)
    raise HTTPError(400, f"a stroke has from 1 to {MOST_POINTS} points, each with its x and y.")
