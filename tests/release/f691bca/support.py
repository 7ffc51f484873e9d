"""What release f691bca wrote and said. `make_f691bca.py` recorded it; none may be made anew."""

import json
from pathlib import Path

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text("utf-8"))
RUNS = RECORDED["runs"]
