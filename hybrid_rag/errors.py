"""The errors that the library raises on purpose."""


class HybridRagError(Exception):
    """Base of every error below."""


class InputError(HybridRagError, ValueError):
    """An argument, document or file cannot be used as given."""


class InputTypeError(InputError, TypeError):
    """An argument has the wrong type."""


class FilterError(InputError):
    """A filter cannot be understood."""


class SettingsError(HybridRagError, ValueError):
    """A call disagrees with the settings that the index was built with."""


class StorageError(HybridRagError):
    """The index is closed, read-only, damaged, of a newer format, or not an index."""


class ModelError(HybridRagError):
    """A model cannot be loaded, or gave an answer that cannot be used."""


class MissingDependencyError(HybridRagError, ImportError):
    """An optional package is needed and not installed."""


class SnapshotExpiredError(StorageError):
    """A compaction or a new embedder overtook a running call. All but iteration start again."""
