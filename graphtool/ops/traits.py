"""What kind of op each one is. Every such question has its answer here, as a set of names.

This imports nothing, so asking costs no kernel's import. An op's record lists its traits, as does `graphtool ops NAME`.
What follows from an op's signature or a node's attrs is in `graph/effects.py`.
"""

from collections.abc import Iterable
from typing import NamedTuple


class Trait(NamedTuple):
    """`meaning` completes the sentence "It ...", and holds for every one of the `ops`."""

    name: str
    meaning: str
    ops: frozenset[str]


TRAITS: list[Trait] = []


def _trait(name: str, meaning: str, words: str, *more: Iterable[str]) -> frozenset[str]:
    TRAITS.append(Trait(name, meaning, frozenset(words.split()).union(*more)))
    return TRAITS[-1].ops


# Sources.

CONSTANTS = _trait("constant", "gives the tensor in its attr `value`", "Const HostConst")
NEEDS_FEED = _trait("needs-feed", "fails unless it is fed", "Placeholder PlaceholderV2")
PLACEHOLDERS = _trait("placeholder", "marks an input of the graph", "PlaceholderWithDefault", NEEDS_FEED)

# Handing a value on.

COPIES = _trait("copy", "gives a value that no later update in place can reach", "DeepCopy Snapshot")
GRADIENT_MARKS = _trait("gradient-mark", "keeps gradients from its input", "PreventGradient StopGradient")
IDENTITIES = _trait(
    "identity",
    "gives each input as the output of the same number, and does nothing else",
    "DebugGradientIdentity DebugGradientRefIdentity GuaranteeConst Identity IdentityN RefIdentity",
    COPIES,
    GRADIENT_MARKS,
)
RESHAPES = _trait(
    "reshape",
    "gives its first input's elements in their order, with a shape that it sets or checks",
    "EnsureShape ExpandDims Reshape Squeeze",
)
SAME_ELEMENTS = IDENTITIES | RESHAPES
WEIGHT_READS = frozenset({"Identity", "ReadVariableOp"})  # What TensorFlow puts behind a ref or a resource variable.

# Control flow and calls.

SWITCHES = _trait("switch", "sends its first input into one v1 branch", "Switch RefSwitch _SwitchN")
MERGES = _trait("merge", "gives the input from the v1 branch that ran", "Merge RefMerge")
ENTERS = _trait("enter", "takes a value into a v1 loop", "Enter RefEnter")
EXITS = _trait("exit", "takes a value out of a v1 loop", "Exit RefExit")
NEXT_ITERATIONS = _trait("next-iteration", "takes a value round a v1 loop", "NextIteration RefNextIteration")
V1_CONTROL_FLOW = SWITCHES | MERGES | ENTERS | EXITS | NEXT_ITERATIONS | {"LoopCond"}
FORWARDERS = IDENTITIES | V1_CONTROL_FLOW  # They hand a variable on as they got it.

MOVERS = _trait(
    "mover",
    "selects, regroups or casts the elements of some inputs, or puts them in a list or takes them out",
    """
    Cast ConcatV2 Gather GatherV2 Pack Slice Split SplitV StridedSlice TensorArrayGatherV3 TensorArrayReadV3
    TensorArrayScatterV3 TensorArrayWriteV3 TensorListFromTensor TensorListGetItem TensorListStack Tile Transpose Unpack
    """,
    V1_CONTROL_FLOW,
)

CALLS = _trait("call", "calls one function once", "PartitionedCall StatefulPartitionedCall")
IFS = _trait("if", "calls one of two functions", "If StatelessIf _If")
CASES = _trait("case", "calls one of a list of functions", "Case StatelessCase")
WHILES = _trait("while", "calls a function for as long as another says so", "While StatelessWhile _While")

# Arithmetic.

_SPECIAL_UNARY = """
    BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1
    Dawsn Digamma Erf Erfc Erfinv Expint FresnelCos FresnelSin Lgamma Ndtri Spence
"""
_SPECIAL_BINARY = "Igamma IgammaGradA Igammac Polygamma RandomGammaGrad Zeta"
SPECIAL_FUNCTIONS = _trait(
    "special-function", "approximates a special function", f"Betainc {_SPECIAL_UNARY} {_SPECIAL_BINARY}"
)
UNARY = _trait(
    "unary",
    "computes each element from the one in the same place of its only input",
    f"""
    Abs Acos Acosh Angle Asin Asinh Atan Atanh Cast Ceil ComplexAbs Conj Cos Cosh Elu Exp Expm1 Floor Imag Inv Invert
    IsFinite IsInf IsNan LeakyRelu Log Log1p LogicalNot Neg OnesLike PopulationCount Real Reciprocal Relu Relu6 Rint
    Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh ZerosLike {_SPECIAL_UNARY}
    """,
)
SQUARE_ROOTS = _trait("square-root", "gives the square root of each element, or its reciprocal", "Rsqrt Sqrt")
ADDITIONS = _trait("addition", "adds its two inputs", "Add AddV2")
DIVISIONS = _trait("division", "gives the plain quotient of floats, unless the divisor is 0", "Div DivNoNan RealDiv")
COMMUTATIVE = _trait(
    "commutative",
    "gives equal numbers if its two inputs are swapped",  # An OpDef's own `is_commutative` is unset for some.
    "BitwiseAnd BitwiseOr BitwiseXor Equal LogicalAnd LogicalOr Maximum Minimum Mul NotEqual SquaredDifference",
    ADDITIONS,
)
BINARY = _trait(
    "binary",
    "broadcasts its two inputs, and computes each element from the two in the same place",
    f"""
    Atan2 Complex FloorDiv FloorMod Greater GreaterEqual LeftShift Less LessEqual Mod MulNoNan NextAfter Pow RightShift
    Sub TruncateDiv TruncateMod Xdivy Xlog1py Xlogy {_SPECIAL_BINARY}
    """,
    COMMUTATIVE,
    DIVISIONS,
)
ELEMENTWISE = UNARY | BINARY
SELECTS = _trait("select", "picks from its second or third input, as the first says", "Select SelectV2")
ORDERINGS = _trait("ordering", "tells which of two inputs is the larger", "Greater GreaterEqual Less LessEqual")
REDUCTIONS = _trait(
    "reduction",
    "combines its first input's elements along the axes in its second",
    "All Any EuclideanNorm Max Mean Min Prod Sum",
)
SHAPE_READERS = _trait("shape-reader", "looks only at the shapes of its inputs", "Rank Shape ShapeN Size")
MATRIX_PRODUCTS = _trait(
    "matrix-product", "multiplies matrices, or batches of them", "BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul"
)
CONVOLUTIONS = _trait("convolution", "convolves images with a filter", "Conv2D DepthwiseConv2dNative")
LAYERS = _trait(
    "layer",
    "sums products of its data and its weights, as a dense, convolutional or recurrent layer does",
    """
    BlockLSTM BlockLSTMV2 Conv Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 CudnnRNN CudnnRNNV2 CudnnRNNV3 Einsum
    FusedPadConv2D FusedResizeAndPadConv2D GRUBlockCell LSTMBlockCell QuantizedConv2D QuantizedMatMul SparseMatMul
    SparseTensorDenseMatMul _FusedConv2D _FusedConv3D _FusedDepthwiseConv2dNative _FusedMatMul
    """,
    MATRIX_PRODUCTS,
    CONVOLUTIONS,
)
LOSSES = _trait(
    "loss",
    "gives a loss, and then its gradient",
    "CTCLoss CTCLossV2 SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
)
FUSED_BATCH_NORMS = _trait(
    "fused-batch-norm",
    "normalizes by the batch's statistics or by given ones, as its attr `is_training` says",
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
)
NUMERIC_CHECKS = _trait(
    "numeric-check", "gives its input, or fails if that is not finite", "CheckNumerics CheckNumericsV2"
)
EXAMPLE_PARSERS = _trait(
    "example-parser", "parses its first input as tf.Examples", "ParseExample ParseExampleV2 ParseSingleExample"
)
SEQUENCE_PARSERS = _trait(
    "sequence-parser",
    "parses its first input as tf.SequenceExamples",
    "ParseSequenceExample ParseSequenceExampleV2 ParseSingleSequenceExample",
)

IMAGE_DECODERS = _trait(
    "image-decoder",
    "decodes the image file in its first input",
    "DecodeAndCropJpeg DecodeBmp DecodeGif DecodeImage DecodeJpeg DecodePng",
)

# Watching a graph.

SCALAR_SUMMARIES = _trait("scalar-summary", "records a number for TensorBoard", "ScalarSummary WriteScalarSummary")
SUMMARIES = _trait(
    "summary",
    "makes a record for TensorBoard",
    """
    AudioSummary AudioSummaryV2 HistogramSummary ImageSummary MergeSummary TensorSummary TensorSummaryV2
    WriteAudioSummary WriteGraphSummary WriteHistogramSummary WriteImageSummary WriteRawProtoSummary WriteSummary
    """,
    SCALAR_SUMMARIES,
)
WATCHERS = _trait("watcher", "prints or asserts, and computes nothing", "Assert Print PrintV2")

# Random numbers.

UNIFORMS = _trait(
    "uniform",
    "draws floats from 0 to 1, and changes no variable",
    "RandomUniform StatelessRandomUniform StatelessRandomUniformV2",
)
STREAM_DRAWS = _trait(
    "stream-draw",
    "draws random numbers from a stream that belongs to the node",
    """
    FixedUnigramCandidateSampler FractionalAvgPool FractionalMaxPool LearnedUnigramCandidateSampler
    LogUniformCandidateSampler Multinomial NonDeterministicInts ParameterizedTruncatedNormal RandomCrop RandomGamma
    RandomPoisson RandomPoissonV2 RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt
    SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 ThreadUnsafeUnigramCandidateSampler TruncatedNormal
    UniformCandidateSampler
    """,
)
STATELESS_DRAWS = _trait(
    "stateless-draw",
    "draws random numbers that follow from a seed among its inputs",
    """
    RandomIndexShuffle StatelessMultinomial StatelessParameterizedTruncatedNormal StatelessRandomBinomial
    StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomPoisson
    StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 StatelessRandomUniformInt
    StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessSampleDistortedBoundingBox StatelessShuffle
    StatelessTruncatedNormal StatelessTruncatedNormalV2
    """,
)
GENERATOR_DRAWS = _trait(
    "generator-draw",
    "draws random numbers from a generator in a variable, and advances it",
    """
    StatefulRandomBinomial StatefulStandardNormal StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform
    StatefulUniformFullInt StatefulUniformInt
    """,
)
DRAWS = STREAM_DRAWS | STATELESS_DRAWS | GENERATOR_DRAWS

# Variables.

REF_VARIABLES = _trait("ref-variable", "gives a ref to a variable", "Variable VariableV2")
VARIABLES = _trait("variable", "stands for a variable that outlasts the step", "VarHandleOp", REF_VARIABLES)
VALUE_READS = _trait(
    "value-read",
    "gives elements of the variable whose handle it takes",
    "ReadVariableOp ResourceGather ResourceGatherNd _ReadVariablesOp",
)
INITIALIZATION_TESTS = _trait(
    "initialization-test", "tells whether a variable has a value", "IsVariableInitialized VarIsInitializedOp"
)
VARIABLE_READS = VALUE_READS | INITIALIZATION_TESTS | {"VariableShape"}
ASSIGNMENTS = _trait("assignment", "gives a whole variable the value of its second input", "Assign AssignVariableOp")
WHOLE_REF_UPDATES = _trait(
    "whole-ref-update", "sets, adds to or subtracts from a whole ref variable", "Assign AssignAdd AssignSub"
)
_OPTIMIZERS = "Adadelta Adagrad AdagradDA AdagradV2 CenteredRMSProp Ftrl FtrlV2 Momentum ProximalAdagrad"
_OPTIMIZERS += " ProximalGradientDescent RMSProp"
_REF_UPDATES = [
    *(f"{kind}Apply{rule}" for kind in ("", "Sparse") for rule in _OPTIMIZERS.split()),
    *(f"Apply{rule}" for rule in ("AdaMax", "Adam", "AddSign", "GradientDescent", "PowerSign")),
    *(f"Scatter{kind}{how}" for kind in ("", "Nd") for how in ("Add", "Max", "Min", "Sub", "Update")),
    *("ScatterDiv", "ScatterMul", "StridedSliceAssign"),
]
UPDATES = _trait(
    "update",
    "changes the variables that it takes, and gives nothing but a ref to the first",
    """
    AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp AssignVariableXlaConcatND DestroyResourceOp
    ResourceApplyAdamWithAmsgrad ResourceApplyKerasMomentum ResourceSparseApplyKerasMomentum ScatterAddNdim
    """,
    ASSIGNMENTS,
    _REF_UPDATES,
    (f"Resource{op}" for op in _REF_UPDATES),
)

# Tables, queues and other containers.

STATIC_TABLES = _trait("static-table", "stands for a table that is filled once", "HashTable HashTableV2")
MUTABLE_TABLES = _trait(
    "mutable-table",
    "stands for a table that takes inserts, and that a checkpoint holds",
    """
    MutableDenseHashTable MutableDenseHashTableV2 MutableHashTable MutableHashTableOfTensors MutableHashTableOfTensorsV2
    MutableHashTableV2
    """,
)
ANONYMOUS_TABLES = _trait(
    "anonymous-table",
    "makes a new, empty table each time it runs",
    "AnonymousHashTable AnonymousMutableDenseHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors",
)
TABLE_READS = _trait(
    "table-read",
    "looks at a table, and leaves it as it is",
    "LookupTableExport LookupTableExportV2 LookupTableFind LookupTableFindV2 LookupTableSize LookupTableSizeV2",
)
TABLE_UPDATES = _trait(
    "table-update",
    "adds or removes some entries of a table",
    "LookupTableInsert LookupTableInsertV2 LookupTableRemoveV2",
)
TABLE_IMPORTS = _trait("table-import", "replaces a table's entries", "LookupTableImport LookupTableImportV2")
FILE_INITIALIZERS = _trait(
    "file-initializer",
    "fills a table from the file that its second input names",
    "InitializeTableFromTextFile InitializeTableFromTextFileV2",
)
TABLE_INITIALIZERS = _trait(
    "table-initializer",
    "gives a table all its entries",
    "InitializeTable InitializeTableV2",
    TABLE_IMPORTS,
    FILE_INITIALIZERS,
)
STEP_RESOURCES = _trait(
    "step-resource",
    "makes state that lasts for one step",
    "Stack StackV2 TemporaryVariable TensorArray TensorArrayV2 TensorArrayV3",
)
STACKS = _trait(
    "stack",
    "makes or uses a stack, on which a v1 loop keeps values for its gradient",
    "Stack StackClose StackCloseV2 StackPop StackPopV2 StackPush StackPushV2 StackV2",
)
BATCH_TAKERS = _trait(
    "batch-taker",
    "takes the next elements from a queue or an iterator",
    """
    IteratorGetNext IteratorGetNextSync QueueDequeue QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo
    QueueDequeueUpToV2 QueueDequeueV2
    """,
)
BATCH_GIVERS = _trait(
    "batch-giver",
    "supplies a queue or an iterator with elements",
    "MakeIterator QueueEnqueue QueueEnqueueMany QueueEnqueueManyV2 QueueEnqueueV2",
)
QUEUE_CONTROLS = _trait(
    "queue-control",
    "closes a queue or asks how it stands",
    "QueueClose QueueCloseV2 QueueIsClosed QueueIsClosedV2 QueueSize QueueSizeV2",
)
RECEIVES = _trait("receive", "takes a tensor from another part of a partitioned graph", "_HostRecv _Recv")
SENDS = _trait("send", "gives a tensor to another part of a partitioned graph", "_HostSend _Send")

# Reaching beyond the graph. A test holds every op that takes a path or an address to these.

V1_RESTORES = _trait(
    "v1-restore", "reads one tensor, as savers did before checkpoints had an index", "Restore RestoreSlice"
)
RESTORES = _trait("restore", "reads the tensors of a checkpoint that its second input names", "RestoreV2", V1_RESTORES)
SAVES = _trait("save", "writes tensors to a checkpoint", "Save SaveSlices SaveV2")
CHECKPOINT_READERS = RESTORES | {"DTensorRestoreV2"}
CHECKPOINT_WRITERS = SAVES | {"MergeV2Checkpoints"}

# The readers that a model may point at its own assets, with the input slots of their paths.
PATH_SLOTS = {
    **dict.fromkeys(("CSVDataset", "CSVDatasetV2", "FixedLengthRecordDataset", "FixedLengthRecordDatasetV2"), (0,)),
    **dict.fromkeys(("ReadFile", "TFRecordDataset", "TFRecordDatasetV2", "TextLineDataset"), (0,)),
    **dict.fromkeys(FILE_INITIALIZERS, (1,)),
    "GenerateVocabRemapping": (0, 1),
}
FILE_READERS = _trait(
    "file-reader",
    "reads files",
    """
    ExperimentalCSVDataset ExperimentalLMDBDataset ExperimentalSqlDataset FixedLengthRecordReader
    FixedLengthRecordReaderV2 FixedUnigramCandidateSampler ImmutableConst LMDBDataset LMDBReader LoadAndRemapMatrix
    LoadDataset RecordInput Skipgram SnapshotChunkDataset SnapshotDatasetReader SqlDataset TFRecordReader
    TFRecordReaderV2 TextLineReader TextLineReaderV2 WholeFileReader WholeFileReaderV2 SequenceFileDataset
    """,
    PATH_SLOTS,
    CHECKPOINT_READERS,
)
FILE_WRITERS = _trait(
    "file-writer",
    "writes files",
    """
    CacheDataset CacheDatasetV2 CalibrationStatisticsSaver CreateSummaryDbWriter CreateSummaryFileWriter
    DatasetToTFRecord DebugIdentity DebugIdentityV2 DebugIdentityV3 DebugNanCount DebugNumericSummary DumpTensor
    ExperimentalDatasetToTFRecord FileSystemSetConfiguration PrintV2 SaveDataset SaveDatasetV2 SnapshotDataset
    SnapshotDatasetV2 WriteFile
    """,
    CHECKPOINT_WRITERS,
)
FILE_LISTERS = _trait(
    "file-lister",
    "lists files",
    "ExperimentalMatchingFilesDataset ListSnapshotChunksDataset MatchingFiles MatchingFilesDataset",
)
NETWORK_OPS = _trait(
    "network",
    "talks to other machines",
    """
    DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3 DataServiceDatasetV4 DistributedSave Recv
    RegisterDataset RegisterDatasetV2 RemoteCall RpcCall RpcClient RpcServer RpcServerRegister RpcServerStart Send
    WorkerHeartbeat
    BigQueryReader BigtableClient BigtableLookupDataset BigtablePrefixKeyDataset BigtableRangeKeyDataset
    BigtableSampleKeyPairsDataset BigtableSampleKeysDataset BigtableScanDataset BigtableTable DatasetToBigtable
    GcsConfigureBlockCache GcsConfigureCredentials GenerateBigQueryReaderPartitions IgniteDataset KafkaDataset
    KinesisDataset Rpc TryRpc
    """,
)
PYTHON_CALLBACKS = _trait(
    "python-callback", "calls back into the Python program that made the graph", "EagerPyFunc PyFunc PyFuncStateless"
)
FOREIGN_CODE = _trait(
    "foreign-code",
    "runs code that the graph does not show",
    """
    DecodeAudio DecodeAudioV2 DecodeVideo EncodeAudio EncodeAudioV2 RemoteFusedGraphExecute TfLiteSubgraphExecute
    XlaCustomCall XlaCustomCallV2
    """,
)
_OUTSIDE = (FILE_READERS, FILE_WRITERS, FILE_LISTERS, NETWORK_OPS, PYTHON_CALLBACKS, FOREIGN_CODE)
OUTSIDE_EFFECTS = {op: trait for trait in TRAITS if trait.ops in _OUTSIDE for op in trait.ops}

# How many of a fused op's further inputs each step in its `fused_ops` takes. An activation takes none.
FUSED_STEP_ARGUMENTS = {"BiasAdd": 1, "FusedBatchNorm": 4, "Add": 1, "Prelu": 1, "LeakyRelu": 0}
