"""What an application needs beside `gna` and `gna.cli`: files, figures, messages and limits.

docs/applications.md shows how to write one.
"""

from gna.base.cached import cached_property
from gna.base.errors import warn
from gna.base.figures import BLUE, GREEN, RED, new_figure, paper_figure, save_figure
from gna.base.optional import optional_module
from gna.base.paths import PathLike, as_path, check_writable, known_suffix, write_atomically
from gna.base.progress import Progress, progress_bar
from gna.base.resources import current_device, free_memory, in_threads
from gna.base.spelling import ByName, advice
from gna.base.text import TextTable
from gna.base.versions import stamp
from gna.fitting.p_value import chi2_tail
from gna.graph.axes import Array, as_array, as_numbers
from gna.graph.dlpack import is_on_gpu
from gna.graph.ranges import require_number
from gna.inspection.spectrum import Spectrum
from gna.io.archives import HDF5_SUFFIXES, is_archive, open_archive
from gna.io.column_names import Form
from gna.io.documents import read_document, require_keys, write_document
from gna.io.files import FileColumns, read_matrix, read_rows, read_table, require_finite
from gna.io.hdf5_reading import open_datasets
from gna.io.hdf5_writing import write_hdf5
from gna.io.reading import blaming, read_text
from gna.io.records import BLOCK_ROWS, Block, has_header, read_block, read_blocks
from gna.io.table_files import write_tables
from gna.io.yaml_reading import read_yaml

__all__ = [
    "Array",
    "BLUE",
    "Block",
    "ByName",
    "FileColumns",
    "Form",
    "GREEN",
    "HDF5_SUFFIXES",
    "PathLike",
    "Progress",
    "RED",
    "BLOCK_ROWS",
    "Spectrum",
    "TextTable",
    "advice",
    "as_array",
    "as_numbers",
    "as_path",
    "blaming",
    "cached_property",
    "check_writable",
    "chi2_tail",
    "current_device",
    "free_memory",
    "has_header",
    "in_threads",
    "is_archive",
    "is_on_gpu",
    "known_suffix",
    "new_figure",
    "open_archive",
    "open_datasets",
    "optional_module",
    "paper_figure",
    "progress_bar",
    "read_block",
    "read_blocks",
    "read_document",
    "read_matrix",
    "read_rows",
    "read_table",
    "read_text",
    "read_yaml",
    "require_finite",
    "require_keys",
    "require_number",
    "save_figure",
    "stamp",
    "warn",
    "write_atomically",
    "write_document",
    "write_hdf5",
    "write_tables",
]
