"""Builds the wheel and uses it as a user would: in another folder, with no extra.

`python -m tests.installed [--git] [--local] [--python PROGRAM]`
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.samples import people
from tests.stubs import ProviderStub

ROOT = Path(__file__).resolve().parent.parent
OWN_DATA = "defaults: [table, _self_]\nname: loans\npath: loans.csv\n"
OWN_DATA += "label: approved\npositive: Y\nprotected: sex\n"


def install(folder: Path, args: argparse.Namespace) -> Path:
    # Older pips refuse a git URL with no host.
    source = ROOT.as_uri().replace("file://", "git+file://localhost")
    if not args.git:
        build = [sys.executable, "-m", "build", "--outdir", folder, ROOT]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        source = next(folder.glob("*.whl")).as_uri()
    subprocess.run([args.python, "-m", "venv", folder / "venv"], check=True)
    programs = folder / "venv" / "bin"
    pip = [programs / "pip", "install", "--quiet", "--no-compile", "-c", ROOT / "requirements.lock"]
    subprocess.run([*pip, f"fairicl{'[local]' * args.local} @ {source}"], check=True)
    return programs / "fairicl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="from this clone's URL, not a wheel")
    parser.add_argument("--local", action="store_true", help="with the extra `local`")
    parser.add_argument("--python", default=sys.executable)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, ProviderStub() as stub:
        folder = Path(scratch)
        program = install(folder, args)
        people(300).to_csv(folder / "loans.csv", index=False)
        (folder / "my-conf" / "data").mkdir(parents=True)
        (folder / "my-conf" / "data" / "loans.yaml").write_text(OWN_DATA)
        ours = ("FAIRICL_", "MLFLOW_", "PYTHON")
        env = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
        env |= stub.environment | {"FAIRICL_CACHE_DIR": str(folder / "cache")}

        def expect(line: str, code: int, words: str) -> None:
            done = subprocess.run(
                [program, *line.split()], cwd=folder, env=env, capture_output=True, text=True
            )
            said = " ".join((done.stdout + done.stderr).split())
            assert done.returncode == code and words in said, f"fairicl {line}\n{said}"
            print(f"ok: fairicl {line}")

        loans = "--config-dir my-conf data=loans split.test_size=12"
        hosted = f"model=gpt4 model.base_url={stub.openai_url} retriever=openai"
        hosted += f" retriever.base_url={stub.openai_url}"
        expect("--help", 0, "openai_compatible")
        expect("--info plugins", 0, "OnePlanSweeper")
        expect(loans, *((0, "SmolLM2") if args.local else (2, "[local]")))
        expect(f"{loans} -m {hosted} fairness=none,generic hydra.sweep.dir=sweep", 0, "report.html")
        expect(f"{loans} model=gemini model.base_url={stub.gemini_url}", 0, "report.html")
        expect(f"{loans} model=knn mitigation=calibrate hydra.run.dir=run", 0, "report.html")
        expect("predict run loans.csv --out labelled.csv", 0, "300 rows")
        expect("audit labelled.csv --prediction prediction --protected sex --positive Y", 0, "Male")
        expect("report run sweep --out all.html", 0, "all.html")
        expect("store info", 0, "gpt-4.1")


if __name__ == "__main__":
    main()
