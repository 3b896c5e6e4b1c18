"""The ops that reach beyond the graph, by what they can do. A test holds the whole registry against these tables."""

from enum import Enum


class Effect(Enum):
    """The value says what such an op does, for messages."""

    READS = "reads files"
    WRITES = "writes files"
    LISTS = "lists files"
    NETWORK = "talks to other machines"
    PYTHON = "calls back into the Python program that made the graph"
    FOREIGN_CODE = "runs code that the graph does not show"


CHECKPOINT_READERS = frozenset({"Restore", "RestoreSlice", "RestoreV2", "DTensorRestoreV2"})
CHECKPOINT_WRITERS = frozenset({"Save", "SaveSlices", "SaveV2", "MergeV2Checkpoints"})

# The readers that a model may point at its own assets, with the input slots of their paths.
PATH_SLOTS = {
    "CSVDataset": (0,),
    "CSVDatasetV2": (0,),
    "FixedLengthRecordDataset": (0,),
    "FixedLengthRecordDatasetV2": (0,),
    "GenerateVocabRemapping": (0, 1),
    "InitializeTableFromTextFile": (1,),
    "InitializeTableFromTextFileV2": (1,),
    "ReadFile": (0,),
    "TFRecordDataset": (0,),
    "TFRecordDatasetV2": (0,),
    "TextLineDataset": (0,),
}

_NAMES = {
    Effect.READS: """
        ExperimentalCSVDataset ExperimentalLMDBDataset ExperimentalSqlDataset FixedLengthRecordReader
        FixedLengthRecordReaderV2 FixedUnigramCandidateSampler ImmutableConst LMDBDataset LMDBReader LoadAndRemapMatrix
        LoadDataset RecordInput Skipgram SnapshotChunkDataset SnapshotDatasetReader SqlDataset TFRecordReader
        TFRecordReaderV2 TextLineReader TextLineReaderV2 WholeFileReader WholeFileReaderV2 SequenceFileDataset
    """,
    Effect.WRITES: """
        CacheDataset CacheDatasetV2 CalibrationStatisticsSaver CreateSummaryDbWriter CreateSummaryFileWriter
        DatasetToTFRecord DebugIdentity DebugIdentityV2 DebugIdentityV3 DebugNanCount DebugNumericSummary DumpTensor
        ExperimentalDatasetToTFRecord FileSystemSetConfiguration PrintV2 SaveDataset SaveDatasetV2 SnapshotDataset
        SnapshotDatasetV2 WriteFile
    """,
    Effect.LISTS: "ExperimentalMatchingFilesDataset ListSnapshotChunksDataset MatchingFiles MatchingFilesDataset",
    Effect.NETWORK: """
        DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3 DataServiceDatasetV4 DistributedSave Recv
        RegisterDataset RegisterDatasetV2 RemoteCall RpcCall RpcClient RpcServer RpcServerRegister RpcServerStart Send
        WorkerHeartbeat
        BigQueryReader BigtableClient BigtableLookupDataset BigtablePrefixKeyDataset BigtableRangeKeyDataset
        BigtableSampleKeyPairsDataset BigtableSampleKeysDataset BigtableScanDataset BigtableTable DatasetToBigtable
        GcsConfigureBlockCache GcsConfigureCredentials GenerateBigQueryReaderPartitions IgniteDataset KafkaDataset
        KinesisDataset Rpc TryRpc
    """,
    Effect.PYTHON: "EagerPyFunc PyFunc PyFuncStateless",
    Effect.FOREIGN_CODE: """
        DecodeAudio DecodeAudioV2 DecodeVideo EncodeAudio EncodeAudioV2 RemoteFusedGraphExecute TfLiteSubgraphExecute
        XlaCustomCall XlaCustomCallV2
    """,
}

EFFECTS = {op: effect for effect, names in _NAMES.items() for op in names.split()}
EFFECTS |= dict.fromkeys([*PATH_SLOTS, *CHECKPOINT_READERS], Effect.READS)
EFFECTS |= dict.fromkeys(CHECKPOINT_WRITERS, Effect.WRITES)
