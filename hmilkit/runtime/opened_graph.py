"""A copy of an exported graph in which the pooled results of bags can be read and replaced."""

import re
from collections import defaultdict
from typing import Any

_POOLED = re.compile(r"level(\d+)\.pooled\.(sum|max)\d+")
_FLOAT, _BOOL = 1, 9

# The few fields of ONNX's messages that are needed, since the base install has no onnx package.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Model": {"graph": (7, "Graph")},
    "Graph": {"node": (1, "Node"), "input": (11, "Value"), "output": (12, "Value")},
    "Node": {"input": (1, "STRING"), "output": (2, "STRING"), "op_type": (4, "STRING")},
    "Value": {"name": (1, "STRING"), "type": (2, "Type")},
    "Type": {"tensor_type": (1, "Tensor")},
    "Tensor": {"elem_type": (1, "INT32")},
}


def pooled_name(level: str, kind: str, number: int) -> str:
    """The name by which an export marks a "sum" or "max" whose pieces can be merged."""
    return f"{level}.pooled.{kind}{number}"


def opened(content: bytes) -> tuple[bytes, dict[int, dict[str, str]]]:
    """The new model, and for each level the name and kind of its pooled results.

    Each result is also an output, and takes the rows of `{name}.given` where `level{n}.is_given` is true.
    """
    model = _model_class().FromString(content)
    graph, pooled = model.graph[0], defaultdict[int, dict[str, str]](dict)
    for node in list(graph.node):
        for position, name in enumerate(node.output):
            if match := _POOLED.fullmatch(name):
                pooled[int(match[1])][name] = match[2]
                node.output[position] = f"{name}.own"
                choices = [f"level{match[1]}.is_given", f"{name}.given", f"{name}.own"]
                graph.node.add(op_type=["Where"], input=choices, output=[name])
                graph.input.add(**_value(f"{name}.given", _FLOAT))
                graph.output.add(**_value(name, _FLOAT))
    for level in pooled:
        graph.input.add(**_value(f"level{level}.is_given", _BOOL))
    return model.SerializeToString(), dict(pooled)


def _value(name: str, element: int) -> dict[str, Any]:
    return {"name": [name], "type": [{"tensor_type": [{"elem_type": [element]}]}]}


def _model_class() -> Any:
    """Every field is declared as repeated, which reads and writes a single value alike."""
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="onnx_parts.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            typed = {"type_name": f".{kind}"} if kind in _MESSAGES else {"type": f"TYPE_{kind}"}
            message.field.add(name=name, number=number, label="LABEL_REPEATED", **typed)
    return message_factory.GetMessages([file])["Model"]
