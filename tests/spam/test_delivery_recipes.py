import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "delivery.md"


@pytest.mark.parametrize(("agent", "options"), [("procmail", ["-m"]), ("maildrop", [])])
def test_the_manuals_recipe_sorts_mail(agent, options, taught, invented, tmp_path):
    if not shutil.which(agent):
        pytest.skip(f"{agent} is not installed")
    recipe = re.search(rf"## {agent}\n.*?```text\n(.*?)```", MANUAL.read_text(), re.S)[1]
    command = f"{sys.executable} -m likeliest spam filter --db {taught.path}"
    recipe = recipe.replace("$HOME/.local/bin/likeliest spam filter", command)
    rules = tmp_path / "rules"
    rules.write_text(recipe.replace("$HOME", str(tmp_path)))
    rules.chmod(0o600)
    for folder in ("", ".Junk", ".Unsure"):
        for part in ("cur", "new", "tmp"):
            (tmp_path / "Maildir" / folder / part).mkdir(parents=True)
    forged = b"X-Likeliest: spam\n" + invented.new_ham
    torn = b"Subject: lottery agenda\n\nwinner meeting\n"
    for folder, message in (("", forged), (".Junk", invented.new_spam), (".Unsure", torn)):
        subprocess.run([agent, *options, rules], input=message, check=True, cwd=tmp_path)
        (delivered,) = (tmp_path / "Maildir" / folder / "new").iterdir()
        assert message.removeprefix(b"X-Likeliest: spam\n") in delivered.read_bytes()
        assert taught.classify(delivered).log_odds == taught.classify(message).log_odds
