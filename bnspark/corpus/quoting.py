"""Where the records of a CSV file end, given that quoted cells hold line breaks and quotes go missing."""

import numpy as np

from bnspark.corpus.source import MAX_RECORD_BYTES
from bnspark.corpus.text_file import Frames
from bnspark.jit import leaf

UNCLOSED = "a quotation mark opens a cell and none closes it"
_QUOTE, _CR, _LF, _SPACE = b'"\r\n '


@leaf
def _find_records(
    data: np.ndarray, terminator: int, delimiter: int, final: bool, limit: int, found: np.ndarray
) -> int:
    """Fill a row of `found` for each whole record: its end, its lines, and whether a quote stays open.

    A quoted cell may span lines only if it closes properly. Otherwise its line is broken, and the next line
    starts a new record: one stray quote must not swallow the records that follow it.
    """
    size = len(data)
    count = start = at = lines = unclosed = 0
    cell_starts = True
    while at < size:
        byte = data[at]
        at += 1
        if byte == terminator:
            found[count, 0], found[count, 1], found[count, 2] = at, lines + 1, unclosed
            count, start, lines, unclosed, cell_starts = count + 1, at, 0, 0, True
        elif byte == _QUOTE and cell_starts and not unclosed:
            end, breaks, closed = at, 0, False
            while not closed and end + 1 < size and end - start < limit:
                breaks += data[end] == terminator
                if data[end] == _QUOTE:
                    closed = data[end + 1] != _QUOTE
                    end += not closed
                end += 1
            if not closed and not final and end - start < limit:
                break
            if closed and (not breaks or data[end] == delimiter or data[end] == _CR or data[end] == _LF):
                at, lines, cell_starts = end, lines + breaks, False
            else:
                unclosed = 1
        else:
            cell_starts = byte == delimiter or (cell_starts and byte == _SPACE and delimiter != _SPACE)
    return count


def frame_rows(delimiter: str, data: np.ndarray, terminator: int, final: bool) -> Frames:
    found = np.empty((np.count_nonzero(data == terminator), 3), np.int64)
    found = found[: _find_records(data, terminator, ord(delimiter), final, MAX_RECORD_BYTES, found)]
    return Frames(found[:, 0], found[:, 1], dict.fromkeys(np.flatnonzero(found[:, 2]).tolist(), UNCLOSED))
