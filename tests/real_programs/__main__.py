"""Runs nerfconsole through pinned copies of the real programs, each against a loopback mock.

    python -m tests.real_programs FOLDER [--capture] [pytest's options]

It installs what FOLDER lacks, which needs micromamba and uv. The checks then run on Linux, in a
network namespace that has only loopback, with no variable or home folder of the user's.
`--capture` rewrites the fixtures that the ordinary tests replay. Ollama and llama.cpp are checked
if NERFCONSOLE_TEST_GGUF names a model's file.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CONDA = {"node": "nodejs=22", "ollama": "ollama=0.24.0=cpu*", "llama": "llama.cpp=9222=cpu*"}
NPM = (
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "@google/gemini-cli@0.72.0",
    "opencode-ai@1.19.5",
)
LITELLM = "litellm[proxy]==1.108.22"
PROGRAMS = {
    "node": "node/bin/node",
    "ollama": "ollama/bin/ollama",
    "llama-server": "llama/bin/llama-server",
    "litellm": "litellm/bin/litellm",
    "claude": "npm/node_modules/@anthropic-ai/claude-code-linux-x64/claude",
    "codex": "npm/node_modules/.bin/codex",
    "gemini": "npm/node_modules/.bin/gemini",
    "opencode": "npm/node_modules/opencode-linux-x64/bin/opencode",
}


def install(folder):
    def fetch(name, *command):
        if not (folder / name).exists():
            path = f"{folder}/node/bin:{os.environ['PATH']}"
            subprocess.run(command, check=True, env=os.environ | {"PATH": path})

    for name, package in CONDA.items():
        fetch(name, "micromamba", "create", "-y", "-p", folder / name, "-c", "conda-forge", package)
    fetch("npm", "npm", "install", "--prefix", folder / "npm", "--ignore-scripts", *NPM)
    fetch("litellm", "uv", "venv", folder / "litellm")
    fetch(PROGRAMS["litellm"], "uv", "pip", "install", "-p", folder / "litellm", LITELLM)
    (folder / "bin").mkdir(exist_ok=True)
    for name, path in PROGRAMS.items():
        if not (folder / "bin" / name).exists():
            (folder / "bin" / name).symlink_to(folder / path)


def check(folder, options):
    with tempfile.TemporaryDirectory() as home:
        variables = {
            "HOME": home,
            "LANG": "C.UTF-8",
            "PATH": f"{folder}/bin:{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin:/sbin",
            "NERFCONSOLE_TEST_PROGRAMS": "capture" if "--capture" in options else "check",
            "NERFCONSOLE_TEST_GGUF": os.environ.get("NERFCONSOLE_TEST_GGUF", ""),
        }
        tests = [sys.executable, "-m", "pytest", "-o", "python_files=check_*.py"]
        tests += [Path(__file__).parent, *(option for option in options if option != "--capture")]
        shut_in = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        return subprocess.run([*shut_in, *tests], env=variables).returncode


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    install(place := Path(sys.argv[1]).absolute())
    sys.exit(check(place, sys.argv[2:]))
