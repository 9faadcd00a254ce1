"""Adds to an unpacked, repaired wheel the licences of the code in it that is not hecache's.

The texts are those of the packages that the code came from, so they suit the versions in the wheel.
"""

import json
import platform
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

HEAD = """\
hecache's own code is under the licence in LICENSE. This wheel also holds the code below, each
with its copyright notice and licences in the folder of its name.

pybind11 {pybind11} is compiled into hecache/_core.

hecache.libs holds shared libraries from {system}, changed only in
their names and search paths. You may replace one with a compatible build under the same file name.
GMP is used under the GNU Lesser General Public License, version 3. That system's archive has the
source of each, which `apt-get source` fetches:

"""


def bundled_packages(info: Path) -> list[str]:
    """The system packages that auditwheel took a library from, once for each library."""
    bill = json.loads((info / "sboms" / "auditwheel.cdx.json").read_text())
    return [each["name"] for each in bill["components"] if each["purl"].startswith("pkg:deb/")]


def copy_licences(package: str, folder: Path) -> None:
    """A Debian copyright file names the common licences in place of quoting them."""
    notice = Path("/usr/share/doc", package, "copyright")
    folder.mkdir(exist_ok=True)
    for path in (notice, *re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text())):
        shutil.copy(path, folder)


def source_of(package: str) -> str:
    form = "--showformat=${source:Package}=${source:Version}\n"
    return subprocess.check_output(["dpkg-query", "--show", form, package], text=True).split()[0]


def main(wheel: Path) -> None:
    [info] = wheel.glob("*.dist-info")
    licences = info / "licenses"
    packages = bundled_packages(info)
    libraries = sorted(path.name for path in (wheel / "hecache.libs").iterdir())
    if len(packages) != len(libraries):
        sys.exit(f"No licence is known for some of {libraries}; build against Debian's or Ubuntu's")

    pybind11 = metadata.distribution("pybind11")
    [licence] = [file for file in pybind11.files or () if file.name == "LICENSE"]
    (licences / "pybind11").mkdir()
    (licences / "pybind11" / "LICENSE").write_bytes(licence.read_binary())

    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    notice = HEAD.format(pybind11=pybind11.version, system=system)
    for package in sorted(set(packages)):
        copy_licences(package, licences / package)
        notice += f"    {package}: {source_of(package)}\n"
    (licences / "NOTICE").write_text(notice)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
