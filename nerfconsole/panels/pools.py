"""Public pools of questions: downloaded on request, checked by hash, never shipped."""

import hashlib
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from nerfconsole.config import Home
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.layouts import KNOWN_COLUMNS
from nerfconsole.panels.own_items import Questions
from nerfconsole.panels.questions import table_questions
from nerfconsole.records import Progress
from nerfconsole.tables.source import Source
from nerfconsole.tables.tables import read_table
from nerfconsole.text import one_line

MAX_DOWNLOAD_BYTES = 50_000_000
_DEADLINE_SECONDS = 900
_SILENCE_SECONDS = 30


class Pool(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    url: str
    sha256: str
    suffix: str


POOLS = {
    pool.name: pool
    for pool in (
        Pool(
            name="gpqa-diamond",
            description="GPQA Diamond (Rein et al.): graduate-level science, four options",
            url="https://openaipublic.blob.core.windows.net/simple-evals/gpqa_diamond.csv",
            sha256="41d1213cd7a4998605a26c2798500652572007161b3a92817ba46b35befcd305",
            suffix=".csv",
        ),
        Pool(
            name="mmlu-pro",
            description="MMLU-Pro (Wang et al.): 14 subjects, up to ten options",
            url="https://huggingface.co/datasets/TIGER-Lab/MMLU-Pro/resolve/"
            "b189ec765aa7ed75c8acfea42df31fdae71f97be/data/test-00000-of-00001.parquet",
            sha256="0e24a191921c2f453518a537a8b2117bd137e7714d4ef1565e9ba06c1ecb9ad8",
            suffix=".parquet",
        ),
    )
}


def fetch_pool(
    home: Home, pool: Pool, *, url: str | None = None, progress: Progress | None = None
) -> Questions:
    """Downloads a pool and reads it. `url` is a mirror, which must serve the very same bytes."""
    content = _download(pool, url or pool.url, progress)
    digest = hashlib.sha256(content).hexdigest()
    if digest != pool.sha256:
        raise NerfError(
            f"The download is not {pool.name}: its SHA-256 hash is {digest[:12]}…, not"
            f" {pool.sha256[:12]}…. Nothing was added.\n"
            "A proxy may have changed it. Try another network, or a mirror with --url."
        )
    with TemporaryDirectory(dir=home.folder()) as folder:
        path = Path(folder) / f"{pool.name}{pool.suffix}"
        path.write_bytes(content)
        # The user cannot mend a file that is pinned by its hash.
        source = Source.of(path)
        return table_questions(source, read_table(source, KNOWN_COLUMNS), skip_bad_rows=True)


def _download(pool: Pool, url: str, progress: Progress | None) -> bytearray:
    import httpx

    content, deadline = bytearray(), time.monotonic() + _DEADLINE_SECONDS
    # Uncompressed, so that the limit on size is a limit on memory.
    headers = {"Accept-Encoding": "identity"}
    try:
        with httpx.stream(
            "GET", url, headers=headers, follow_redirects=True, timeout=_SILENCE_SECONDS
        ) as response:
            if not response.is_success:
                raise _failure(pool, f"the server answered {response.status_code}")
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_raw():
                content += chunk
                if max(total, len(content)) > MAX_DOWNLOAD_BYTES:
                    raise _failure(pool, f"the file is over {MAX_DOWNLOAD_BYTES:,} bytes")
                if time.monotonic() > deadline:
                    raise _failure(pool, f"it took over {_DEADLINE_SECONDS // 60} minutes")
                if progress:
                    progress(len(content), total or None, "bytes")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        raise InputError("--url must be a whole address that begins with http or https.") from None
    except httpx.HTTPError as error:
        raise _failure(pool, one_line(str(error) or type(error).__name__)) from None
    return content


def _failure(pool: Pool, cause: str) -> NerfError:
    return NerfError(
        f"Cannot download {pool.name}: {cause.rstrip('.')}.\n"
        "Try again, give a mirror with --url, or fetch the file yourself and add it by its path."
    )
