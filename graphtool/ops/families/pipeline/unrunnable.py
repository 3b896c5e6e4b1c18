"""Shapes of the ops that need TensorFlow's readers, datasets or Python process. Feed their outputs to run a graph."""

from graphtool.ops.common_rules import scalar
from graphtool.ops.facts import Fact
from graphtool.ops.families.state.handles import no_outputs, pair
from graphtool.ops.registry import shape_rule
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

_READERS = ("FixedLengthRecordReader", "IdentityReader", "TextLineReader", "TFRecordReader", "WholeFileReader")
_READER_QUERIES = ("ReaderNumRecordsProduced", "ReaderNumWorkUnitsCompleted", "ReaderSerializeState")
_ITERATOR_SCALARS = """
    AnonymousIterator AnonymousIteratorV3 AnonymousMultiDeviceIteratorV3 DummyIterationCounter DummyMemoryCache
    DummySeedGenerator Iterator IteratorFromStringHandle IteratorFromStringHandleV2 IteratorGetDevice
    IteratorGetNextAsOptional IteratorToStringHandle IteratorV2 MultiDeviceIterator MultiDeviceIteratorFromStringHandle
    MultiDeviceIteratorInit MultiDeviceIteratorToStringHandle OneShotIterator DatasetCardinality DatasetToGraph
    DatasetToGraphV2
"""
_DATASETS = """
    AssertCardinalityDataset BatchDataset BatchDatasetV2 CSVDataset CSVDatasetV2 CacheDataset CacheDatasetV2
    ConcatenateDataset ExperimentalMapAndBatchDataset ExperimentalParallelInterleaveDataset FilterDataset
    FinalizeDataset FixedLengthRecordDataset FixedLengthRecordDatasetV2 FlatMapDataset GeneratorDataset
    GroupByWindowDataset IgnoreErrorsDataset InterleaveDataset LegacyParallelInterleaveDatasetV2 MapAndBatchDataset
    MapDataset MaxIntraOpParallelismDataset ModelDataset OptimizeDataset OptimizeDatasetV2 OptionsDataset
    PaddedBatchDataset PaddedBatchDatasetV2 ParallelBatchDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2
    ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4 ParallelMapDataset ParallelMapDatasetV2
    ParseExampleDataset ParseExampleDatasetV2 PrefetchDataset PrivateThreadPoolDataset RandomDataset RandomDatasetV2
    RangeDataset RepeatDataset ScanDataset ShardDataset ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2
    ShuffleDataset ShuffleDatasetV2 ShuffleDatasetV3 SkipDataset SparseTensorSliceDataset TFRecordDataset
    TFRecordDatasetV2 TakeDataset TakeWhileDataset TensorDataset TensorSliceDataset TextLineDataset UnbatchDataset
    WindowDataset ZipDataset
"""


def _second_versions(ops: tuple[str, ...]) -> list[str]:
    return [f"{op}V2" for op in ops]


@shape_rule("ReaderRead", "ReaderReadV2", "AnonymousIteratorV2", "AnonymousMultiDeviceIterator")
def two_scalars(*_inputs: Fact) -> tuple[Shape, Shape]:
    return (), ()


@shape_rule("ReaderReadUpTo", "ReaderReadUpToV2")
def two_vectors(*_inputs: Fact) -> tuple[Shape, Shape]:
    return (None,), (None,)


@shape_rule(
    "DatasetToSingleElement",
    "IteratorGetNext",
    "IteratorGetNextSync",
    "MultiDeviceIteratorGetNextFromShard",
    "ReduceDataset",
)
def stated_shapes(*_inputs: Fact | list[Fact], output_shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return output_shapes


@shape_rule("PyFunc", "PyFuncStateless", "EagerPyFunc")
def callback_shapes(_inputs: list[Fact], *, Tout: tuple[DType, ...]) -> list[Shape]:
    return [None] * len(Tout)


shape_rule(*_READERS, "LMDBReader", "FakeQueue")(pair)
shape_rule(*_second_versions(_READERS), *_READER_QUERIES, *_second_versions(_READER_QUERIES))(scalar)
shape_rule(*_ITERATOR_SCALARS.split(), *_DATASETS.split())(scalar)
shape_rule("ReaderReset", "ReaderResetV2", "ReaderRestoreState", "ReaderRestoreStateV2")(no_outputs)
shape_rule("MakeIterator", "DeleteIterator", "DeserializeIterator")(no_outputs)
