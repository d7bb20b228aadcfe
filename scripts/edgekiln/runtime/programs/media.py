"""Where `detect` gets its frames, and where it puts the drawn ones."""

import contextlib
import os
import re
from pathlib import Path
from typing import Callable, Iterator, List, NamedTuple, Sequence, Tuple

import cv2

from ..arrays import Array
from ..errors import KilnError
from ..tasks.pictures import SUFFIXES, read_picture

CODECS = {".avi": "MJPG", ".mkv": "mp4v", ".mov": "mp4v", ".mp4": "mp4v"}
_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,3})")
_USUAL_RATE = 30.0


class MediaSource(NamedTuple):
    name: str
    kind: str  # picture, video or camera


def find_sources(names: Sequence[str]) -> List[MediaSource]:
    sources = []
    for name in names:
        path = Path(name)
        if path.is_dir():
            pictures = [p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES and p.name[0] != "."]
            if not pictures:
                raise KilnError(f"The folder {name} holds no picture ({', '.join(SUFFIXES)}).")
            sources += [MediaSource(str(picture), "picture") for picture in pictures]
        elif path.is_file():
            sources.append(MediaSource(name, "picture" if path.suffix.lower() in SUFFIXES else "video"))
        elif _CAMERA.fullmatch(name):
            sources.append(MediaSource(name, "camera"))
        else:
            raise KilnError(f"{name} does not exist. Give a picture, a folder, a video, or a camera's number.")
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
    return ("camera-" if source.kind == "camera" else "") + Path(source.name).stem


@contextlib.contextmanager
def open_frames(source: MediaSource) -> Iterator[Tuple[Iterator[Array], float]]:
    """A source's BGR frames, and how many come in a second."""
    if source.kind == "picture":
        yield iter([read_picture(Path(source.name))]), 0
        return
    camera = _CAMERA.fullmatch(source.name) if source.kind == "camera" else None
    capture = cv2.VideoCapture(int(camera.group(1))) if camera else cv2.VideoCapture(_for_opencv(Path(source.name)))
    try:
        rate = capture.get(cv2.CAP_PROP_FPS)
        yield _captured(capture, source), rate if 0 < rate <= 1000 else _USUAL_RATE
    finally:
        capture.release()


def _captured(capture: cv2.VideoCapture, source: MediaSource) -> Iterator[Array]:
    read, frame = capture.read()
    if not read and source.kind == "camera":
        raise KilnError(f"Camera {source.name} gives no frame. Is it plugged in, free, and open to the group 'video'?")
    if not read:
        raise KilnError(f"{source.name} is not a video that OpenCV can read, nor a picture ({', '.join(SUFFIXES)}).")
    while read:
        yield frame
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
