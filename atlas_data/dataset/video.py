"""Encoding a camera's frames, and decoding them from video or from single pictures."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from atlas_core.arrays import Floats, Pixels
from atlas_data.dataset.layout import DatasetError

# Colour at full resolution, since a part may be two pixels wide. No frame waits for a later one,
# so closing a file is quick, and a seek decodes less than one group.
PIXEL_FORMAT, QUALITY, GROUP = "yuv444p", 8, 10
_OPTIONS = {"crf": str(QUALITY), "g": str(GROUP), "preset": "veryfast", "tune": "zerolatency,psnr"}
_PICTURE_CODECS = {b"\x89P": "png", b"\xff\xd8": "mjpeg", b"II": "tiff", b"MM": "tiff"}


class VideoEncoder:
    """Streams one camera's frames into an H.264 file."""

    def __init__(self, path: Path, fps: float, size: tuple[int, int]) -> None:
        self._file = av.open(str(path.absolute()), "w", format="mp4")
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._file.add_stream("libx264", rate=rate, options=_OPTIONS)
        codec = self._stream.codec_context
        (codec.height, codec.width), codec.pix_fmt = size, PIXEL_FORMAT
        codec.thread_count = 1  # the control loop has the other cores
        self._frames = 0

    def add(self, image: Pixels) -> None:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
        frame.pts = self._frames
        self._file.mux(self._stream.encode(frame))
        self._frames += 1

    def finish(self) -> None:
        self._file.mux(self._stream.encode(None))
        self._file.close()

    def abandon(self) -> None:
        with suppress(av.FFmpegError, OSError):
            self._file.close()


def video_feature(fps: float, size: tuple[int, int]) -> dict[str, Any]:
    """How `meta/info.json` describes what `VideoEncoder` writes."""
    facts = {"height": size[0], "width": size[1], "channels": 3, "fps": fps}
    facts_of_codec = {"codec": "h264", "pix_fmt": PIXEL_FORMAT, "crf": QUALITY, "g": GROUP}
    info = {f"video.{name}": value for name, value in (facts | facts_of_codec).items()}
    return {
        "dtype": "video",
        "shape": [*size, 3],
        "names": ["height", "width", "channels"],
        "info": {**info, "video.is_depth_map": False, "has_audio": False},
    }


@contextmanager
def _opened(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    try:
        file = av.open(str(path.absolute()), format="mp4")
    except UnicodeDecodeError:
        raise DatasetError(f"{path}: has a tag that is not UTF-8, which needs PyAV 19") from None
    with file:
        if not (file.streams.video and file.streams.video[0].codec_context):
            raise DatasetError(f"{path}: holds no video that can be decoded")
        yield file, file.streams.video[0]


def frame_times(path: Path) -> Floats:
    """The time of each of a video's frames (s), found without decoding any."""
    try:
        with _opened(path) as (file, stream):
            stamps = [p.pts for p in file.demux(stream) if p.pts is not None and not p.is_discard]
            return np.sort(stamps) * float(stream.time_base or 1)
    except av.FFmpegError as error:
        raise DatasetError(f"{path}: cut short or damaged: {error.strerror}") from None


def decode_video(path: Path, origin: float, fps: float, wanted: range) -> Iterator[Pixels]:
    """The `wanted` frames, counted from `origin` seconds into the file. A gap is an error."""
    due = wanted.start
    try:
        with _opened(path) as (file, stream):
            stream.codec_context.thread_count = 1
            file.seek(int((origin + (due + 0.25) / fps) / (stream.time_base or 1)), stream=stream)
            scaler = av.video.reformatter.VideoReformatter()
            for frame in file.decode(stream):
                if frame.time is None:
                    raise DatasetError(f"{path}: has a frame without a time", frame=due)
                number = round((frame.time - origin) * fps)
                if number > due:
                    raise DatasetError(f"{path}: skips frame {due}", "dropped_frames", due)
                if number == due:
                    yield scaler.reformat(frame, format="rgb24").to_ndarray()  # type: ignore[misc]
                    if (due := due + 1) == wanted.stop:
                        return
    except av.FFmpegError as error:
        raise DatasetError(f"{path}: cut short or damaged: {error.strerror}", frame=due) from None
    raise DatasetError(f"{path}: ends before frame {due} of {wanted.stop}", "dropped_frames", due)


def decode_picture(content: bytes, source: Path) -> Pixels:
    """Decode a PNG, JPEG or TIFF image to RGB. `source` names its file in errors."""
    codec = _PICTURE_CODECS.get(content[:2])
    if codec is None:
        raise DatasetError(f"{source}: holds a picture that is not PNG, JPEG or TIFF")
    try:
        decoder: Any = av.CodecContext.create(codec, "r")
        decoder.thread_count = 1
        (frame,) = decoder.decode(av.Packet(content))
    except (av.FFmpegError, ValueError):
        raise DatasetError(f"{source}: holds a picture that is cut short or damaged") from None
    return frame.to_ndarray(format="rgb24")
