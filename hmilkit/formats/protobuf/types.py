"""Protocol Buffers message types, from a descriptor set, a `.proto` file or a generated class."""

import os
import subprocess
import sys
import tempfile
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from hmilkit.display import closest, printable
from hmilkit.errors import ReadError, require_extra

_REMEDY = "make one with protoc --include_imports --descriptor_set_out=FILE"


def load_descriptor(descriptor: Any, message: Any) -> tuple[bytes, str | None]:
    """A checked, serialised descriptor set and a message name, from whatever the caller gave."""
    label = "the descriptor"
    if hasattr(message, "DESCRIPTOR"):
        descriptor = descriptor or message
        message = message.DESCRIPTOR.full_name
    if isinstance(descriptor, descriptor_pb2.FileDescriptorSet):
        data = descriptor.SerializeToString()
    elif hasattr(descriptor, "DESCRIPTOR"):
        data = _from_generated(descriptor.DESCRIPTOR)
        message = message or getattr(descriptor.DESCRIPTOR, "full_name", None)
    elif isinstance(descriptor, str | os.PathLike):
        label = str(descriptor)
        data = _from_file(Path(descriptor))
    elif isinstance(descriptor, bytes):
        data = descriptor
    else:
        raise ReadError("descriptor must be a descriptor set, a .proto file or a generated class")
    try:
        _pool(data)
        if message:
            message = message_class(data, message).DESCRIPTOR.full_name
    except ReadError as error:
        raise ReadError(printable(f"{label}: {error}")) from None
    return data, message


@lru_cache(maxsize=32)
def message_class(descriptor: bytes, name: str | None) -> Any:
    """The class of the type `name`. The package may be left out, and so may the name of an only type."""
    pool, names = _pool(descriptor)
    if name:
        name = name.removeprefix(".")
        found = [name] if name in names else [known for known in names if known.endswith(f".{name}")]
    else:
        found = [known for known in names if not known.startswith("google.protobuf.")]
    if len(found) == 1:
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(found[0]))
    if name and not found:
        raise ReadError(f"there is no message type '{printable(name)}'; closest: {closest(name, names)}")
    raise ReadError(f"name the message type with message= or --message, such as {', '.join(found[:8])}")


@lru_cache(maxsize=32)
def _pool(descriptor: bytes) -> tuple[Any, list[str]]:
    try:
        files = {file.name: file for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor).file}
    except DecodeError:
        files = {}
    if not files or not all(name and isinstance(name, str) for name in files):
        raise ReadError(f"not a descriptor set; {_REMEDY}")
    pool = descriptor_pool.DescriptorPool()
    names: list[str] = []
    try:
        for name in TopologicalSorter({name: file.dependency for name, file in files.items()}).static_order():
            if name not in files:
                raise ReadError(f"the descriptor set lacks the import {name}; {_REMEDY}")
            added = pool.AddSerializedFile(files[name].SerializeToString())
            names += [known.full_name for known in _message_types(added)]
    except (TypeError, CycleError) as error:
        raise ReadError(f"the descriptor set is damaged: {error}") from None
    return pool, names


def _message_types(file: Any) -> list[Any]:
    found = list(file.message_types_by_name.values())
    for known in found:
        found += [nested for nested in known.nested_types if not nested.GetOptions().map_entry]
    return found


@lru_cache(maxsize=32)
def _from_generated(descriptor: Any) -> bytes:
    """The file of a generated class or module, its imports, and the loaded files that extend them."""
    files = [getattr(descriptor, "file", descriptor)]
    for file in files:
        extensions = [field for known in _message_types(file) for field in file.pool.FindAllExtensions(known)]
        needed = dict.fromkeys([*file.dependencies, *(field.file for field in extensions)])
        files += [other for other in needed if other not in files]
    parsed = [descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb) for file in files]
    return descriptor_pb2.FileDescriptorSet(file=parsed).SerializeToString()


def _from_file(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ReadError(printable(f"cannot open {path}: {error.strerror}")) from None
    return _compile(path.absolute()) if path.suffix.lower() == ".proto" else data


def _compile(path: Path) -> bytes:
    """Imports are looked for in the file's folder, then in each folder above it."""
    require_extra("proto", "grpc_tools")
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "set.desc")
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc"]
        command += [f"-I{folder}" for folder in path.parents]
        command += ["--include_imports", f"--descriptor_set_out={output}", str(path)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise ReadError(printable(f"cannot compile {path}: {' '.join(result.stderr.splitlines()[:3])}"))
        return output.read_bytes()
