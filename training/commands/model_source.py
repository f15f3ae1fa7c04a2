"""Taking a user's model into the store as one artifact, wherever its parts lie."""

from pathlib import Path

from planner.errors import InputError, require_extra
from planner.files import read_bytes
from planner.paths import HUB_PREFIX

from ..artifacts.digests import Digest
from ..model_kinds import HUB_CONFIG, as_archive, is_function, is_hugging_face, kind_of
from ..tasks.definitions import PackFunction
from ..tasks.executor import Executor

_MAX_MODEL_BYTES = 2**30
_HUB_FILES = (HUB_CONFIG, "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json")
_DAY = 86_400


def stored_model(source: str, executor: Executor) -> Digest:
    if kind_of(source) == "torch":
        require_extra("torch", "torch", "safetensors", *(["transformers"] if is_hugging_face(source) else []))
    if is_function(source):
        return executor.run(PackFunction(source))
    if is_hugging_face(source):
        return executor.store.put(_hugging_face_files(source))
    path = Path(source)
    if not path.is_file():
        cause = f"this folder has no {HUB_CONFIG}, and a SavedModel cannot be read" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}; name a Keras, PyTorch or ONNX file, or a Hugging Face folder")
    content = read_bytes(path, _MAX_MODEL_BYTES)
    return executor.store.put(_with_its_weights(path) if kind_of(source) == "onnx" else content)


def _with_its_weights(path: Path) -> bytes:
    """PyTorch's exporter leaves them in a second file."""
    require_extra("onnx", "onnx", "onnxruntime")
    import onnx
    from google.protobuf.message import Error

    try:
        return onnx.load(path, "protobuf").SerializeToString(deterministic=True)
    except (Error, OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: not a whole ONNX model: {error}") from error


def _hugging_face_files(source: str) -> bytes:
    folder = _downloaded(source) if source.startswith(HUB_PREFIX) else Path(source).parent
    paths = [path for pattern in _HUB_FILES for path in folder.glob(pattern)]
    if not any(path.suffix == ".safetensors" for path in paths):
        raise InputError(f"{source}: it has no model.safetensors; load the model, and write it with save_pretrained")
    if sum(path.stat().st_size for path in paths) > _MAX_MODEL_BYTES:
        raise InputError(f"{source}: larger than the limit of {_MAX_MODEL_BYTES // 2**20} MB")
    return as_archive({path.name: read_bytes(path, _MAX_MODEL_BYTES) for path in paths})


def _downloaded(source: str) -> Path:
    from huggingface_hub import constants, snapshot_download

    # A far longer wait, which some mirrors ask for, overflows the system's timer.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    try:
        return Path(snapshot_download(source.removeprefix(HUB_PREFIX), allow_patterns=list(_HUB_FILES)))
    except (OSError, ValueError) as error:
        raise InputError(f"{source}: cannot be downloaded: {' '.join(str(error).split())[:300]}") from error
