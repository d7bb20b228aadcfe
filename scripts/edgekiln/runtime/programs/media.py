"""Where `detect` gets its frames, and where it puts the drawn ones."""

import contextlib
import os
import re
from pathlib import Path
from typing import Callable, Iterator, List, NamedTuple, Sequence, Tuple

import cv2

from ..arrays import Array
from ..errors import KilnError
from ..redaction import redacted
from ..tasks.pictures import SUFFIXES, read_picture

CODECS = {".avi": "MJPG", ".mkv": "mp4v", ".mov": "mp4v", ".mp4": "mp4v"}
KINDS_OF_SOURCE = "a picture, a folder, a video, a camera's number, a URL such as rtsp://..., or a GStreamer pipeline"
_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,3})")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_USUAL_RATE = 30.0
_NO_FRAME = {
    "video": f"{{}} is not a video that OpenCV can read, nor a picture ({', '.join(SUFFIXES)}).",
    "camera": "Camera {} gives no frame. Is it plugged in, free, and open to the group 'video'?",
    "stream": "{} gives no frame. Check the address, the user and the password, as with ffplay.",
    "pipeline": "{} gives no frame. Try it in gst-launch-1.0, with fakesink in place of appsink.",
}


class MediaSource(NamedTuple):
    name: str  # as it may be shown
    kind: str  # picture, video, camera, stream (a URL) or pipeline (GStreamer's)
    address: str = ""  # of a stream or a pipeline, with any password

    @property
    def is_live(self) -> bool:
        return self.kind not in ("picture", "video")


def find_sources(names: Sequence[str]) -> List[MediaSource]:
    sources: List[MediaSource] = []
    for name in names:
        path = Path(name)
        if re.search(r"!\s*appsink\b", name) or (" ! " in name and not os.path.exists(name)):
            sources.append(MediaSource(f"pipeline-{len(sources) + 1}", "pipeline", name))
        elif _URL.match(name):
            sources.append(MediaSource(redacted(name), "stream", name))
        elif path.is_dir():
            pictures = [p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES and p.name[0] != "."]
            if not pictures:
                raise KilnError(f"The folder {name} holds no picture ({', '.join(SUFFIXES)}).")
            sources += [MediaSource(str(picture), "picture") for picture in pictures]
        elif path.is_file():
            sources.append(MediaSource(name, "picture" if path.suffix.lower() in SUFFIXES else "video"))
        elif _CAMERA.fullmatch(name):
            sources.append(MediaSource(name, "camera"))
        else:
            raise KilnError(f"{name} does not exist. Give {KINDS_OF_SOURCE}.")
    return sources


def plan_drawings(sources: Sequence[MediaSource], output: Path) -> List[Path]:
    """The drawn file for each source. `output` is that file if it is named like one, and otherwise a folder."""
    if output.suffix.lower() in (*SUFFIXES, *CODECS) and not output.is_dir():
        if len(sources) > 1:
            raise KilnError(f"--output {output} names one file, but there are {len(sources)} sources. Name a folder.")
        suffixes = SUFFIXES if sources[0].kind == "picture" else tuple(CODECS)
        if output.suffix.lower() not in suffixes:
            raise KilnError(f"--output {output} cannot hold a {sources[0].kind}. Use one of {', '.join(suffixes)}.")
        paths = [output]
    else:
        names = [Path(source.name).name if source.kind == "picture" else f"{stem_of(source)}.mp4" for source in sources]
        paths = [output / name for name in names]
    refuse_overwriting(sources, paths, "Drawing")
    return paths


def refuse_overwriting(sources: Sequence[MediaSource], paths: Sequence[Path], action: str) -> None:
    taken = {Path(source.name).resolve() for source in sources}
    for path in paths:
        if path.resolve() in taken:
            raise KilnError(f"{action} to {path} would overwrite a source or another result. Choose another --output.")
        taken.add(path.resolve())


def stem_of(source: MediaSource) -> str:
    if source.kind == "stream":
        return re.sub(r"[^A-Za-z0-9]+", "-", source.name).strip("-")[:100]
    return ("camera-" if source.kind == "camera" else "") + Path(source.name).stem


@contextlib.contextmanager
def open_frames(source: MediaSource) -> Iterator[Tuple[Iterator[Array], float]]:
    """A source's BGR frames, and how many come in a second."""
    if source.kind == "picture":
        yield iter([read_picture(Path(source.name))]), 0
        return
    capture = _open_capture(source)
    try:
        rate = capture.get(cv2.CAP_PROP_FPS)
        yield _captured(capture, source), rate if 0 < rate <= 1000 else _USUAL_RATE
    finally:
        capture.release()


def _open_capture(source: MediaSource) -> cv2.VideoCapture:
    if source.kind == "video":
        return cv2.VideoCapture(_for_opencv(Path(source.name)))
    if source.kind == "camera":
        return cv2.VideoCapture(int(source.name.replace("/dev/video", "")))
    # One back end is named, since those that OpenCV would try after it print the address, password and all.
    if source.kind == "stream" and _opencv_has("FFMPEG"):
        return cv2.VideoCapture(source.address, cv2.CAP_FFMPEG)
    if not _opencv_has("GStreamer"):
        raise KilnError(
            f"{source.name} needs GStreamer, and this OpenCV was built without it, as pip's are. "
            "Use the system's own: apt install python3-opencv."
        )
    if source.kind == "pipeline" and "appsink" not in source.address:
        raise KilnError(f"{source.name} has no appsink. End it with: ! videoconvert ! video/x-raw,format=BGR ! appsink")
    return cv2.VideoCapture(source.address, cv2.CAP_GSTREAMER)


def _opencv_has(library: str) -> bool:
    return bool(re.search(library + r":\s+YES", cv2.getBuildInformation()))


def _captured(capture: cv2.VideoCapture, source: MediaSource) -> Iterator[Array]:
    read, frame = capture.read()
    if not read:
        raise KilnError(_NO_FRAME[source.kind].format(source.name))
    while read:
        yield frame if frame.ndim == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)  # a pipeline may give grey
        read, frame = capture.read()


@contextlib.contextmanager
def open_drawing(path: Path, rate: float) -> Iterator[Callable[[Array], None]]:
    """A function that takes the drawn frames. The file appears when they have all come."""
    path.parent.mkdir(parents=True, exist_ok=True)
    suffix = path.suffix.lower()
    partial = path.with_name(f".drawing-{os.getpid()}{suffix}")
    video = cv2.VideoWriter()

    def add(frame: Array) -> None:
        if suffix not in CODECS:
            partial.write_bytes(_encode(frame, path))
            return
        codec = int.from_bytes(CODECS[suffix].encode(), "little")
        if not (video.isOpened() or video.open(_for_opencv(partial), codec, rate, (frame.shape[1], frame.shape[0]))):
            raise KilnError(f"OpenCV cannot write {path}. Check that the folder is writable, or try a .avi file.")
        video.write(frame)

    try:
        yield add
        video.release()
        if partial.exists():
            partial.replace(path)
    finally:
        video.release()
        if partial.exists():
            partial.unlink()


def _encode(frame: Array, path: Path) -> bytes:
    suffix = path.suffix.lower()
    try:
        return cv2.imencode(suffix, cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) if suffix == ".pgm" else frame)[1].tobytes()
    except cv2.error:
        raise KilnError(f"OpenCV cannot write {path}. Try a .png file.") from None


def _for_opencv(path: Path) -> str:
    """OpenCV takes UTF-8 names, whatever the locale, and would read a relative name with a colon as an address."""
    try:
        return os.fsencode(path.absolute()).decode("utf-8")
    except UnicodeDecodeError:
        raise KilnError(f"OpenCV cannot open {path}, as its name is not UTF-8. Rename it.") from None
