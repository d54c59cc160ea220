"""A script: (unpack | unpack-all) PLATFORM SPECIFICATION FOLDER.

It keeps rattler's native threads out of the callers, which fork, handle signals and may run an event loop of their own.
"""

import asyncio
import importlib
import os
import sys
from pathlib import Path


async def main(action: str, platform: str, specification: str, folder: str) -> None:
    rattler = importlib.import_module("rattler")
    streaming = importlib.import_module("rattler.package_streaming")
    gateway = rattler.Gateway(cache_dir=Path(os.environ["RATTLER_CACHE_DIR"]))
    platforms = [platform, "noarch"]
    if action == "unpack-all":
        records = await rattler.solve(["conda-forge"], [specification], gateway=gateway, platforms=platforms)
    else:
        found = await gateway.query(["conda-forge"], platforms, [specification], recursive=False)
        builds = [record for source in found for record in source]
        if not builds:
            sys.exit(f"conda-forge has no {specification} for {platform}")
        # The smallest build is the one without optional back ends, such as CUDA.
        records = [min(builds, key=lambda record: (record.size, record.file_name))]
    client = rattler.Client()
    for record in records:
        await streaming.download_and_extract(client, record.url, Path(folder), record.sha256)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
    # Shutting the interpreter down under rattler's threads can abort it.
    os._exit(0)
