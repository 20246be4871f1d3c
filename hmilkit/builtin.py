"""The built-in components, registered through the same hooks as any plugin's."""

from hmilkit.plugin.hooks import hookimpl


@hookimpl
def hmilkit_formats() -> list[type]:
    """Input with no known suffix has the first that recognises it. Each imports its library when it reads."""
    from hmilkit.formats.arrow.adapter import ArrowFormat, ParquetFormat
    from hmilkit.formats.csv.adapter import CsvFormat, TsvFormat
    from hmilkit.formats.json.adapter import JsonFormat, JsonLinesFormat
    from hmilkit.formats.msgpack import MessagePackFormat
    from hmilkit.formats.protobuf.adapter import DelimitedProtobufFormat, ProtobufFormat, SingleProtobufFormat
    from hmilkit.formats.xml.adapter import XmlFormat

    protobuf = [ProtobufFormat, DelimitedProtobufFormat, SingleProtobufFormat]
    nested = [JsonFormat, JsonLinesFormat, XmlFormat, *protobuf, MessagePackFormat]
    return [ParquetFormat, ArrowFormat, *nested, CsvFormat, TsvFormat]


@hookimpl
def hmilkit_inputs() -> list[type]:
    from hmilkit.inputs.standard import STANDARD_INPUTS

    return list(STANDARD_INPUTS)


@hookimpl
def hmilkit_leaves() -> list[type]:
    from hmilkit.leaves.categorical import CategoricalLeaf
    from hmilkit.leaves.date import DateLeaf
    from hmilkit.leaves.fragments import FragmentsLeaf, PrefixLeaf
    from hmilkit.leaves.known import KnownValuesLeaf
    from hmilkit.leaves.marker import MarkerLeaf
    from hmilkit.leaves.ngram import NgramLeaf
    from hmilkit.leaves.numeric import NumericLeaf
    from hmilkit.leaves.presence import PresenceLeaf
    from hmilkit.leaves.relations import ComparedLeaf, RelationLeaf
    from hmilkit.leaves.text_details import PairsLeaf, SignsLeaf, TrigramsLeaf
    from hmilkit.leaves.vector import VectorLeaf
    from hmilkit.leaves.weight import WeightLeaf

    scalars = [CategoricalLeaf, DateLeaf, MarkerLeaf, NgramLeaf, NumericLeaf, PresenceLeaf, WeightLeaf]
    on_trial = [FragmentsLeaf, KnownValuesLeaf, PairsLeaf, PrefixLeaf, SignsLeaf, TrigramsLeaf]
    return [*scalars, VectorLeaf, *on_trial, ComparedLeaf, RelationLeaf]


@hookimpl
def hmilkit_aggregations() -> list[type]:
    from hmilkit.nn.aggregations import AGGREGATIONS

    return list(AGGREGATIONS)


@hookimpl
def hmilkit_layers() -> list[type]:
    from hmilkit.nn.layers import LAYERS

    return list(LAYERS)
